"""The interface through which algorithms read distances, stored or computed."""

# Ctrl-C has to wait for a block of work, so none should take longer than this.
cdef double LONGEST_BLOCK_NANOSECONDS = 3e7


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
        """Return the distances to later points, in place or in `spare`.

        This works only before the first call of `keep`.
        """
        self.fill(column, start, stop, spare)
        return spare

    cdef void gather(
        self, const int* these, const int* those, Py_ssize_t count, double* out
    ) noexcept nogil:
        """Write the distances of some pairs of different points, before any `keep`."""
        cdef Py_ssize_t i
        for i in range(count):
            self.fill(these[i], those[i], those[i] + 1, out + i)

    cdef void retire(self, Py_ssize_t column) noexcept nogil:
        """Allow `fill` to write any distance at all for this column."""

    cdef void keep(self, const Py_ssize_t* columns, Py_ssize_t count) noexcept nogil:
        """Drop all but these ascending columns, and number them from 0."""

    def rows_per_block(self):
        """Count the whole rows that one block of work may read."""
        return 1 + int(LONGEST_BLOCK_NANOSECONDS / (max(self.cost, 1) * self.n))

    def row(self, Py_ssize_t column, Py_ssize_t start, double[::1] out not None):
        """Call `fill` for as many columns from `start` as `out` holds."""
        if not (0 <= column < self.n and 0 <= start <= self.n - out.shape[0]):
            raise IndexError(f"columns must be less than {self.n}")
        if out.shape[0]:
            self.fill(column, start, start + out.shape[0], &out[0])
