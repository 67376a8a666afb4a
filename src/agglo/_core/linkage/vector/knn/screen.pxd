from agglo._core.linkage.vector.centroids cimport Clusters
from agglo._core.runtime.buffers cimport Buffers
from agglo._core.structures.top_k cimport TopK


cdef class Screen:
    cdef Clusters clusters
    cdef Buffers buffers
    cdef const int* group
    # Keys are scores times this.
    cdef double scale

    cdef int rank(
        self, const int* slots, Py_ssize_t count, TopK* lists
    ) except -1 nogil
    cdef int rank_all(self, TopK* lists) except -1 nogil
    cdef double blur(self, Py_ssize_t slot) noexcept nogil
    cdef int centre_on(self, Py_ssize_t slot) except -1 nogil
    cdef void merged(self, Py_ssize_t a, Py_ssize_t b, bint twins) noexcept nogil
