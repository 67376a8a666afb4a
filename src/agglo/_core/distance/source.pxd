"""The declarations of `source.pyx`, and the layout of a condensed matrix."""

from agglo._core.runtime.buffers cimport Buffers


cdef class Source:
    cdef readonly Py_ssize_t n
    # Distances come multiplied by 2 ** exponent, so that squaring them is safe.
    cdef public int exponent
    # Roughly how many nanoseconds one distance takes, and one to an earlier column.
    cdef readonly double cost, cost_before
    cdef Buffers buffers

    cdef void fill(
        self, Py_ssize_t column, Py_ssize_t start, Py_ssize_t stop, double* out
    ) noexcept nogil
    cdef const double* view(
        self, Py_ssize_t column, Py_ssize_t start, Py_ssize_t stop, double* spare
    ) noexcept nogil
    cdef void gather(
        self, const int* these, const int* those, Py_ssize_t count, double* out
    ) noexcept nogil
    cdef void retire(self, Py_ssize_t column) noexcept nogil
    cdef void keep(self, const Py_ssize_t* columns, Py_ssize_t count) noexcept nogil


cdef inline Py_ssize_t row_offset(Py_ssize_t n, Py_ssize_t i) noexcept nogil:
    """Return k such that pair (i, j), i < j, is at k + j in a condensed matrix."""
    return i * (2 * n - i - 3) // 2 - 1
