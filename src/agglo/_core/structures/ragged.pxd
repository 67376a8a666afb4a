"""The declarations of `ragged.pyx`."""

from agglo._core.runtime.buffers cimport Buffers


cdef class Ragged:
    cdef Buffers buffers
    cdef Py_ssize_t slots, item, capacity, used
    cdef char* current
    cdef char* backup  # packing copies the runs here, and then swaps the two
    cdef Py_ssize_t* start
    cdef int* count

    cdef void* reserve(self, Py_ssize_t count) noexcept nogil
    cdef void assign(self, Py_ssize_t slot, Py_ssize_t count) noexcept nogil


cdef inline void* run_of(Ragged ragged, Py_ssize_t slot) noexcept nogil:
    return ragged.current + ragged.start[slot] * ragged.item
