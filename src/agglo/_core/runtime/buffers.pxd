"""The declarations of `buffers.pyx`."""

cdef class Buffers:
    cdef list arrays

    cdef void* take(self, Py_ssize_t count, Py_ssize_t size) except NULL
    cdef double* reals(self, Py_ssize_t count) except NULL
    cdef Py_ssize_t* indices(self, Py_ssize_t count) except NULL
    cdef int* ints(self, Py_ssize_t count) except NULL
