"""The declarations of `brute_force.pyx`."""

from agglo._core.linkage.vector.centroids cimport Clusters
from agglo._core.runtime.buffers cimport Buffers
from agglo._core.structures.top_k cimport TopK


cdef class BruteForce:
    cdef Clusters clusters
    cdef Buffers buffers
    # Unless NULL, points of the same component are passed over.
    cdef const int* component
    # A key is a lower bound on a score, times this.
    cdef double scale

    cdef int rank(self, const int* slots, Py_ssize_t count, TopK* lists) except -1 nogil
    cdef int rank_all(self, TopK* lists) except -1 nogil
    cdef double error_at(self, Py_ssize_t slot) noexcept nogil
    cdef int centre_on(self, Py_ssize_t slot) except -1 nogil
    cdef void update(self, Py_ssize_t slot) noexcept nogil
    cdef void remove(self, Py_ssize_t slot) noexcept nogil
