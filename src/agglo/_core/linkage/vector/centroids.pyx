"""Clusters of Euclidean rows, known by their centroids, sizes and variances.

The *score* of two clusters is their squared distance; under a squared metric it is
the distance itself. It is at least

    (gap between the centroids + extra(a) + extra(b)) / (ease(a) + ease(b)),

which is what an index prunes by. Here the two are equal.

A centroid is kept as the point in its slot plus an offset, so that it loses no
digits far from the origin.

Identical rows merge first with each other, one at a time and in order, but not
until the chain reaches them. An index holds only the part merged so far, whose
`twin` is the next row to join it.
"""

from cython cimport floating
from libc.string cimport memset

from agglo._core.distance.rows cimport cell, open_rows
from agglo._core.linkage.lance_williams cimport COMPLETE, MEDIAN, WARD, WEIGHTED


cdef inline double gap_between(
    const floating* a, const floating* b, const double* shift_a, const double* shift_b,
    Py_ssize_t d,
) noexcept nogil:
    cdef Py_ssize_t k, j, whole = d - d % 8 if d >= 16 else 0
    cdef double step, total = 0
    cdef double[8] totals
    if whole:
        for j in range(8):
            totals[j] = 0
        for k in range(0, whole, 8):
            for j in range(8):
                step = (<double>a[k + j] - b[k + j]) + (shift_a[k + j] - shift_b[k + j])
                totals[j] += step * step
        for j in range(8):
            total += totals[j]
    for k in range(whole, d):
        step = (<double>a[k] - b[k]) + (shift_a[k] - shift_b[k])
        total += step * step
    return total


cdef class Clusters:
    """One cluster for each row. `first` is None, or each row's first identical row."""

    def __init__(
        self, rows, int method, bint squared, const double[::1] weights,
        const int[::1] first, Team team not None,
    ):
        cdef Py_ssize_t i, n = len(rows)
        self.rows, self.team, self.buffers = rows, team, Buffers()
        open_rows(&self.table, rows)
        self.n, self.d = n, self.table.d
        self.method, self.squared = <Formula>method, squared
        # The mean squared distance between members bounds the largest from below.
        self.spreading = method == COMPLETE or (squared and method > COMPLETE)
        self.size, self.offset_row = self.buffers.reals(n), self.buffers.ints(n)
        for i in range(n):
            self.size[i] = 1 if weights is None else weights[i]
        memset(self.offset_row, 0, n * sizeof(int))
        if self.spreading:
            self.variance = self.buffers.reals(n)
            memset(self.variance, 0, n * sizeof(double))
        # Row 0 is the offset of every single point.
        self.offsets = self.buffers.reals((n // 2 + 1) * self.d)
        memset(self.offsets, 0, self.d * sizeof(double))
        self.free_rows, self.rows_made = self.buffers.ints(n // 2 + 1), 1
        if first is not None:
            self.twin, self.next_twin = self.buffers.ints(n), self.buffers.ints(n)
            memset(self.next_twin, -1, n * sizeof(int))
            for i in range(n - 1, -1, -1):
                if first[i] != i:
                    self.next_twin[i] = self.next_twin[first[i]]
                    self.next_twin[first[i]] = i
            for i in range(n):
                self.twin[i] = self.next_twin[i] if first[i] == i else first[i]

    def give_reach(self):
        """Give each cluster a squared radius, which an index keeps as its ease."""
        cdef Py_ssize_t i
        self.reach = self.buffers.reals(self.n)
        for i in range(self.n):
            self.reach[i] = 1e-300

    cdef double gap(self, Py_ssize_t a, Py_ssize_t b) noexcept nogil:
        """Return the squared distance between two centroids."""
        cdef Py_ssize_t d = self.d
        cdef const double* shift_a = self.offsets + self.offset_row[a] * d
        cdef const double* shift_b = self.offsets + self.offset_row[b] * d
        cdef const double* wide = self.table.wide
        cdef const float* narrow = self.table.narrow
        if wide != NULL:
            return gap_between(wide + a * d, wide + b * d, shift_a, shift_b, d)
        return gap_between(narrow + a * d, narrow + b * d, shift_a, shift_b, d)

    cdef void locate(
        self, Py_ssize_t slot, const double* origin, double* out, Py_ssize_t step
    ) noexcept nogil:
        """Write a centroid, less any `origin`, to out[0], out[step] and so on."""
        cdef const double* shift = self.offsets + self.offset_row[slot] * self.d
        cdef Py_ssize_t k
        for k in range(self.d):
            out[k * step] = (
                cell(&self.table, slot, k) - (0 if origin == NULL else origin[k])
            ) + shift[k]

    cdef double ease(self, Py_ssize_t slot) noexcept nogil:
        if self.reach != NULL:
            return self.reach[slot]
        # A cluster with a twin stands for that single row too.
        if self.method != WARD or (self.twin != NULL and self.twin[slot] >= 0):
            return 0.5
        return 0.5 / self.size[slot]

    cdef double extra(self, Py_ssize_t slot) noexcept nogil:
        return self.variance[slot] if self.spreading else 0

    cdef bint is_indexed(self, Py_ssize_t slot) noexcept nogil:
        """Say whether a live cluster is more than a row waiting to join its twin."""
        return self.twin == NULL or not 0 <= self.twin[slot] < slot

    cdef double share_of(self, Py_ssize_t a, Py_ssize_t b) noexcept nogil:
        """Return how much a counts in the mean of a and b."""
        if self.method == WEIGHTED or self.method == MEDIAN:
            return 0.5
        return self.size[a] / (self.size[a] + self.size[b])

    cdef double score(self, Py_ssize_t a, Py_ssize_t b, double limit) except -1 nogil:
        """Return the score, or any lower bound on it that exceeds `limit`."""
        cdef double gap = Clusters.gap(self, a, b)
        if self.method == WARD:
            return gap * (
                2 * self.size[a] * self.size[b] / (self.size[a] + self.size[b])
            )
        return gap + (self.variance[a] + self.variance[b]) if self.spreading else gap

    cdef Roster roster(self, Py_ssize_t slot) noexcept nogil:
        """List a cluster's points, if clusters are scored `by_members`."""
        return Roster(0, NULL, NULL)

    cdef void merge(self, Py_ssize_t a, Py_ssize_t b) noexcept nogil:
        cdef double share = self.share_of(a, b), rest = self.share_of(b, a), apart
        cdef Py_ssize_t k, d = self.d
        cdef int row_a = self.offset_row[a], row_b = self.offset_row[b], row
        self.size[b] += self.size[a]
        if are_twins(self, a, b):
            self.twin[b] = self.next_twin[b]
            if self.twin[b] >= 0:
                self.twin[self.twin[b]] = b
            return
        if self.spreading:
            self.variance[b] = (
                share * self.variance[a] + rest * self.variance[b]
                + share * rest * Clusters.gap(self, a, b)
            )
        if row_a and row_b:
            row = row_b
            self.free_rows[self.rows_free] = row_a
            self.rows_free += 1
        elif row_a or row_b:
            row = row_a + row_b
        elif self.rows_free:
            self.rows_free -= 1
            row = self.free_rows[self.rows_free]
        else:
            row = self.rows_made
            self.rows_made += 1
        for k in range(d):
            apart = cell(&self.table, a, k) - cell(&self.table, b, k)
            self.offsets[row * d + k] = (
                share * (apart + self.offsets[row_a * d + k])
                + rest * self.offsets[row_b * d + k]
            )
        self.offset_row[b] = row
