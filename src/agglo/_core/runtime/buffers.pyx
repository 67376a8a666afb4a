"""Work arrays that Python objects own, for kernels that index them by pointer.

Getting one takes much less time than making a memoryview, which matters on small
inputs.
"""

from cpython.buffer cimport PyBUF_SIMPLE, PyBuffer_Release, PyObject_GetBuffer
from cpython.bytes cimport PyBytes_AsString, PyBytes_FromStringAndSize

import numpy as np

cdef object empty = np.empty, BYTE = np.dtype(np.uint8)
# From this size NumPy asks for huge pages. Below it, `bytes` are quicker to make.
cdef Py_ssize_t LARGE = 1 << 22


cdef class Buffers:
    """Hands out uninitialised arrays that live as long as it does."""

    def __cinit__(self):
        self.arrays = []

    cdef void* take(self, Py_ssize_t count, Py_ssize_t size) except NULL:
        """Return room for `count` items, starting on a cache line."""
        cdef Py_buffer view
        cdef size_t address
        size = count * size + 63
        if size < LARGE:
            array = PyBytes_FromStringAndSize(NULL, size)
            address = <size_t>PyBytes_AsString(array)
        else:
            array = empty(size, BYTE)
            PyObject_GetBuffer(array, &view, PyBUF_SIMPLE)
            address = <size_t>view.buf
            PyBuffer_Release(&view)
        self.arrays.append(array)
        return <void*>((address + 63) // 64 * 64)

    cdef double* reals(self, Py_ssize_t count) except NULL:
        return <double*>self.take(count, sizeof(double))

    cdef Py_ssize_t* indices(self, Py_ssize_t count) except NULL:
        return <Py_ssize_t*>self.take(count, sizeof(Py_ssize_t))

    cdef int* ints(self, Py_ssize_t count) except NULL:
        return <int*>self.take(count, sizeof(int))
