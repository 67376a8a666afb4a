"""The declarations of `index.pyx`, and the records of searches."""

from agglo._core.linkage.vector.centroids cimport Clusters
from agglo._core.runtime.buffers cimport Buffers
from agglo._core.runtime.threads cimport Team

cdef enum:
    BATCH = 8  # points that search together; they fill the widest vector
    NEAREST = 5  # neighbours that each of them lists


cdef struct Query:
    Py_ssize_t slot
    # Every cluster that scores at most this must be offered.
    double limit
    # Scores one cluster, and may lower `limit`. Returns the score or a lower bound.
    double (*offer)(Query* query, Py_ssize_t other) except -1 nogil
    void* context
    # The search adds its work to this, for the caller to spend.
    double work


cdef struct Batch:
    # Searches from `count` points, for their nearest points in other components.
    int count
    int[BATCH] slots
    # Before the search, only scores below these are wanted. After it, every point that
    # is not listed scores at least this.
    double[BATCH] limits
    # The results, nearest first. An empty place has the first limit, and the point -1.
    # Points are doubles, to be moved in vectors.
    double[NEAREST][BATCH] scores, points
    double work


cdef class Index:
    cdef Clusters clusters
    cdef Team team
    cdef Buffers buffers
    # Whether a search looks at every cluster now and then.
    cdef bint quadratic

    cdef int search(self, Query* query) except -1 nogil
    cdef int merge(self, Py_ssize_t a, Py_ssize_t b, double score) except -1 nogil
    cdef void note_growth(self, Py_ssize_t slot) noexcept nogil
    # For Borůvka's algorithm.
    cdef int set_components(self, const int* component) except -1 nogil
    cdef int search_batch(self, Batch* batch, bint quickly) except -1 nogil
    cdef int expect(self, double work) except -1 nogil
    cdef double search_quickly(self, Query* query) except -1 nogil
    cdef int prepare(self, int* slots, Py_ssize_t count) except -1 nogil
