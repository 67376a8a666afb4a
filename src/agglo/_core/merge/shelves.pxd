from agglo._core.buffers cimport Buffers


cdef class Shelves:
    cdef Buffers buffers
    cdef Py_ssize_t slots, item, capacity, used
    cdef char* current
    cdef char* spare
    cdef Py_ssize_t* start
    cdef int* count

    cdef void* reserve(self, Py_ssize_t count) noexcept nogil
    cdef void assign(self, Py_ssize_t slot, Py_ssize_t count) noexcept nogil


cdef inline void* run_of(Shelves shelves, Py_ssize_t slot) noexcept nogil:
    return shelves.current + shelves.start[slot] * shelves.item
