"""The interface through which algorithms read distances, stored or computed."""


cdef class Source:
    """The distances among `n` points. Point i starts in column i."""

    def __cinit__(self):
        self.buffers = Buffers()

    cdef void fill(
        self, Py_ssize_t column, Py_ssize_t start, Py_ssize_t stop, double* out
    ) noexcept nogil:
        """Write the distances from `column` to columns start..stop-1 into out[0:].

        Its distance to itself is 0. Threads may call this at the same time.
        """

    cdef const double* view(
        self, Py_ssize_t column, Py_ssize_t start, Py_ssize_t stop, double* spare
    ) noexcept nogil:
        """Return the distances to later columns: in place, or else in `spare`."""
        self.fill(column, start, stop, spare)
        return spare

    cdef void gather(
        self, const int* these, int count, const int* those, int other_count,
        double* out,
    ) noexcept nogil:
        """Write the distances between two disjoint sets of columns, row by row."""
        cdef int i, j
        for i in range(count):
            for j in range(other_count):
                self.fill(these[i], those[j], those[j] + 1, out + i * other_count + j)

    cdef void retire(self, Py_ssize_t column) noexcept nogil:
        """Allow `fill` to write any distance at all for this column."""

    cdef void keep(self, const Py_ssize_t* columns, Py_ssize_t count) noexcept nogil:
        """Drop all but these ascending columns, and number them from 0."""

    def row(self, Py_ssize_t column, Py_ssize_t start, double[::1] out not None):
        """Call `fill` for as many columns from `start` as `out` holds."""
        if not (0 <= column < self.n and 0 <= start <= self.n - out.shape[0]):
            raise IndexError(f"columns must lie below {self.n}")
        if out.shape[0]:
            self.fill(column, start, start + out.shape[0], &out[0])
