"""Clusters of Euclidean rows, known by their centroids, sizes and variances.

The *score* of two clusters is the square of their distance; under a squared metric
it is the distance itself. With c for a centroid, it is at least

    (|c(a) - c(b)|² + variance(a) + variance(b)) / (h(a) + h(b)),

which is what an index prunes by. h is 1 / (2 size) for Ward, and else 1 / 2. The
variances count for complete linkage and under a squared metric. In this class the
bound is the score itself: the "stored data approach" of Anderberg (1973).

A centroid is kept as the point in its slot plus an offset, so that it loses no
digits far from the origin.
"""

from cython cimport floating
from libc.string cimport memset

from agglo._core.distance.rows cimport CHUNK, cell, open_rows, read_values
from agglo._core.linkage.lance_williams cimport read_method


cdef inline double sum_squares(
    const floating* a, const floating* b, const double* offset_a,
    const double* offset_b, Py_ssize_t d,
) noexcept nogil:
    # Long rows are summed in eight parts, which fill a vector on any CPU.
    cdef Py_ssize_t k, j, whole = d - d % 8 if d >= 16 else 0
    cdef double step, total = 0
    cdef double[8] totals
    if whole:
        for j in range(8):
            totals[j] = 0
        for k in range(0, whole, 8):
            for j in range(8):
                step = <double>a[k + j] - b[k + j]
                step += offset_a[k + j] - offset_b[k + j]
                totals[j] += step * step
        for j in range(8):
            total += totals[j]
    for k in range(whole, d):
        step = (<double>a[k] - b[k]) + (offset_a[k] - offset_b[k])
        total += step * step
    return total


cdef double sum_converted(
    const Rows* rows, Py_ssize_t a, Py_ssize_t b, const double* offset_a,
    const double* offset_b,
) noexcept nogil:
    cdef double[CHUNK] row_a, row_b
    cdef Py_ssize_t k, count
    cdef double total = 0
    for k from 0 <= k < rows.d by CHUNK:
        count = min(rows.d - k, <Py_ssize_t>CHUNK)
        read_values(rows, a, k, count, row_a)
        read_values(rows, b, k, count, row_b)
        total += sum_squares(&row_a[0], &row_b[0], offset_a + k, offset_b + k, count)
    return total


cdef class Clusters:
    """One cluster for each row. `sizes` is None for ones."""

    def __init__(
        self, rows, method, bint squared, const double[::1] sizes, Team team not None,
        Work work not None,
    ):
        cdef Py_ssize_t i, n = len(rows)
        self.array, self.team, self.work, self.buffers = rows, team, work, Buffers()
        open_rows(&self.rows, rows)
        self.n, self.d = n, self.rows.d
        self.method, self.squared = read_method(method), squared
        self.size, self.offset_row = self.buffers.reals(n), self.buffers.ints(n)
        for i in range(n):
            self.size[i] = 1 if sizes is None else sizes[i]
        memset(self.offset_row, 0, n * sizeof(int))
        # The mean squared distance between members bounds the largest from below.
        if self.method.takes_maximum or (
            squared and not self.method.spanning
        ):
            self.variance = self.buffers.reals(n)
            memset(self.variance, 0, n * sizeof(double))
        self.offsets = self.buffers.reals((n // 2 + 1) * self.d)
        memset(self.offsets, 0, self.d * sizeof(double))
        self.free_rows, self.rows_made = self.buffers.ints(n // 2 + 1), 1

    cdef double squared_distance(self, Py_ssize_t a, Py_ssize_t b) noexcept nogil:
        """Return the squared distance between two centroids."""
        cdef Py_ssize_t d = self.d
        cdef const double* offset_a = self.offsets + self.offset_row[a] * d
        cdef const double* offset_b = self.offsets + self.offset_row[b] * d
        cdef const double* wide = self.rows.wide
        cdef const float* narrow = self.rows.narrow
        if wide != NULL:
            return sum_squares(wide + a * d, wide + b * d, offset_a, offset_b, d)
        if narrow != NULL:
            return sum_squares(narrow + a * d, narrow + b * d, offset_a, offset_b, d)
        return sum_converted(&self.rows, a, b, offset_a, offset_b)

    cdef void locate(
        self, Py_ssize_t slot, const double* origin, double* out, Py_ssize_t step
    ) noexcept nogil:
        """Write a centroid, less any `origin`, to out[0], out[step] and so on."""
        cdef const double* offset = self.offsets + self.offset_row[slot] * self.d
        cdef Py_ssize_t k
        if step == 1 and origin != NULL:  # wide rows, in loops that vectorise
            read_values(&self.rows, slot, 0, self.d, out)
            for k in range(self.d):
                out[k] = (out[k] - origin[k]) + offset[k]
            return
        for k in range(self.d):
            out[k * step] = (
                cell(&self.rows, slot, k) - (0 if origin == NULL else origin[k])
            ) + offset[k]

    cdef double half_inverse_size(self, Py_ssize_t slot) noexcept nogil:
        """Return h, for which every cluster has size 1 unless the method is Ward's."""
        return 0.5 / self.size[slot] if self.method.grows_with_size else 0.5

    cdef double share_of(self, Py_ssize_t a, Py_ssize_t b) noexcept nogil:
        """Return how much a counts in the mean of a and b."""
        if self.method.uses_sizes:
            return self.size[a] / (self.size[a] + self.size[b])
        return 0.5

    cdef double lower_bound(self, Py_ssize_t a, Py_ssize_t b) noexcept nogil:
        """Return the bound on the score that the centroids give."""
        cdef double square = Clusters.squared_distance(self, a, b)
        if self.method.grows_with_size:
            return square * (
                2 * self.size[a] * self.size[b] / (self.size[a] + self.size[b])
            )
        return square + (variance_of(self, a) + variance_of(self, b))

    cdef double score(self, Py_ssize_t a, Py_ssize_t b, double limit) except -1 nogil:
        """Return the score, or any lower bound on it that exceeds `limit`."""
        return Clusters.lower_bound(self, a, b)

    cdef MemberList members_of(self, Py_ssize_t slot) noexcept nogil:
        """List a cluster's points, if clusters are scored `by_members`."""
        return MemberList(0, NULL, NULL)

    cdef void merge(self, Py_ssize_t a, Py_ssize_t b) noexcept nogil:
        cdef double share = self.share_of(a, b), rest = self.share_of(b, a), apart
        cdef Py_ssize_t k, d = self.d
        cdef int row_a = self.offset_row[a], row_b = self.offset_row[b], row
        self.size[b] += self.size[a]
        if self.variance != NULL:
            self.variance[b] = (
                share * self.variance[a] + rest * self.variance[b]
                + share * rest * Clusters.squared_distance(self, a, b)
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
            apart = cell(&self.rows, a, k) - cell(&self.rows, b, k)
            self.offsets[row * d + k] = (
                share * (apart + self.offsets[row_a * d + k])
                + rest * self.offsets[row_b * d + k]
            )
        self.offset_row[b] = row
