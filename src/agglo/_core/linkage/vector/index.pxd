from agglo._core.linkage.vector.centroids cimport Clusters
from agglo._core.runtime.buffers cimport Buffers
from agglo._core.runtime.threads cimport Team


cdef struct Query:
    Py_ssize_t slot
    # Every cluster that scores at most this must be offered.
    double limit
    # Scores one cluster, and may lower `limit`. Returns the score or a lower bound.
    double (*offer)(Query* query, Py_ssize_t other) except -1 nogil
    void* context


cdef class Index:
    cdef Clusters clusters
    cdef Team team
    cdef Buffers buffers
    # If set, a search passes over the points in its own point's group.
    cdef const int* group
    # Whether a search looks at every cluster now and then.
    cdef bint quadratic

    cdef int search(self, Query* query) except -1 nogil
    cdef double glance(self, Query* query) except -1 nogil
    cdef int prepare(self, int* slots, Py_ssize_t count) except -1 nogil
    cdef int regroup(self, const int* group) except -1 nogil
    cdef int search_reaching(self, Query* query) except -1 nogil
    cdef void note_reach(self, Py_ssize_t slot) noexcept nogil
    cdef int merge(self, Py_ssize_t a, Py_ssize_t b, double score) except -1 nogil
