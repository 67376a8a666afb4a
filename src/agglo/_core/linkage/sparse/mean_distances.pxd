"""The declarations of `mean_distances.pyx`."""

from agglo._core.runtime.buffers cimport Buffers
from agglo._core.structures.ragged cimport Ragged


cdef class MeanDistances:
    cdef Buffers buffers
    cdef Ragged means
    cdef Py_ssize_t d, own
    cdef double* square  # by slot: the centroid's squared length
    cdef double* scattered  # by column: the centroid of `own`

    cdef Py_ssize_t select(self, Py_ssize_t slot) noexcept nogil
    cdef double to(self, Py_ssize_t other) noexcept nogil
    cdef void join(
        self, Py_ssize_t heavy, Py_ssize_t light, double share
    ) noexcept nogil
