"""Give the k-means kernels their checked rows and their working memory."""

from cpython.buffer cimport PyBUF_C_CONTIGUOUS, PyBuffer_Release, PyObject_GetBuffer
from libc.math cimport frexp, ldexp
from libc.string cimport memcmp, memset

from agglo._core.distance.sparse_rows cimport open_sparse_rows

import numpy as np

cdef object ndarray = np.ndarray

# In bytes. Small buffers share arrays of at least PAGE; a LARGE one has its own.
cdef Py_ssize_t CACHE_LINE = 64, PAGE = 16384, LARGE = 2**20


cdef void* address(array) except NULL:
    """Return where a contiguous array starts, at a tenth of a memoryview's cost."""
    cdef Py_buffer view
    PyObject_GetBuffer(array, &view, PyBUF_C_CONTIGUOUS)
    cdef void* start = view.buf
    PyBuffer_Release(&view)
    return start


cpdef double scale_for(double largest) noexcept nogil:
    """Return the power of two that brings `largest` just below 2 ** TOP."""
    cdef int exponent
    frexp(largest, &exponent)
    return ldexp(1, min(TOP - exponent, 1023))


def are_identical(a, b):
    """Say whether two contiguous arrays of one shape and type hold the same bits."""
    return memcmp(address(a), address(b), a.nbytes) == 0


cdef class ScaledRows:
    """Contiguous float32 or float64 rows, or `SparseRows`; float64 weights or None.

    `largest` is the largest magnitude among the rows and any centres they will meet.
    """

    def __init__(self, rows, weights, double largest, bint cityblock=False):
        self.rows, self.weights = rows, weights
        self.view.weights = NULL if weights is None else <double*>address(weights)
        self.view.n, self.view.d = rows.shape
        self.view.is_sparse = not isinstance(rows, ndarray)
        if self.view.is_sparse:
            open_sparse_rows(&self.view.sparse, rows)
        else:
            self.view.data = <const char*>address(rows)
            self.view.is_float32 = rows.itemsize == 4
            self.view.row_bytes = self.view.d * (4 if self.view.is_float32 else 8)
        self.view.cityblock = cityblock
        self.view.scale = scale_for(largest)


cdef class Arena(Buffers):
    """Takes many small buffers from one array, which saves time on small tables."""

    cdef void* zeros(self, Py_ssize_t size) except NULL:
        """Return `size` zero bytes, on cache lines of their own."""
        size = round_up(max(size, 1), CACHE_LINE)
        if size >= LARGE:  # the system supplies its pages only as they are used
            self.arrays.append(array := np.zeros(size + CACHE_LINE, np.uint8))
            return <void*>round_up(<Py_ssize_t>address(array), CACHE_LINE)
        if size > self.room:
            self.room = max(size, PAGE)
            self.free = <char*>self.take(self.room, 1)
        self.free += size
        self.room -= size
        return memset(self.free - size, 0, size)
