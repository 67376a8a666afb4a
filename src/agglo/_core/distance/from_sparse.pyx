"""Distances computed from sparse rows.

The *overlap* of two rows is a sum over the columns that both have. Their distance
follows from that and from their norms. If the subtraction loses too many digits, the
distance is computed again from the differences. Columns that many rows have are stored
densely, and are always compared by differences.
"""

cimport cython
from libc.math cimport fabs, sqrt
from libc.string cimport memset

from agglo._core.distance.inverted cimport (
    CANCELS,
    Inverted,
    Postings,
    invert,
    position,
    renumber,
)
from agglo._core.distance.metrics cimport (
    CITYBLOCK,
    COSINE,
    Metric,
    finish,
    is_from_products,
)
from agglo._core.distance.source cimport Source, row_offset
from agglo._core.distance.sparse_rows cimport SparseRows, open_sparse_rows
from agglo._core.runtime.threads cimport Team

import numpy as np

cdef enum:
    RUN = 2048  # distances that are made together, in the first cache
    # Up to this many, pairs are quicker one by one than by a search of each column.
    FEW = 4
    BLOCK_NANOSECONDS = 1_000_000  # worth a thread, and short enough for Ctrl-C


@cython.final
cdef class FromSparse(Source):
    """The distances of rows that `split_frequent` has split. It takes over `frequent`.

    `metric` is Euclidean, its square, cityblock, cosine, or Jaccard on values of 1.
    One distance takes about `cost` nanoseconds.
    """

    cdef object owners
    cdef Metric metric
    cdef SparseRows rows
    cdef Inverted index
    cdef double* frequent  # [column][place]
    cdef Py_ssize_t frequent_count
    # By place. Under a metric of differences, a norm leaves out the frequent columns.
    cdef int* point
    cdef double* norms
    cdef Py_ssize_t width
    cdef int* spare

    def __init__(
        self, rows, double[:, ::1] frequent not None, int metric, double cost,
        Team team not None,
    ):
        cdef Py_ssize_t i, k
        cdef double norm
        open_sparse_rows(&self.rows, rows)
        self.owners, self.metric = (rows, frequent), <Metric>metric
        self.n = self.width = self.rows.n
        self.cost = self.cost_before = cost
        if frequent.shape[1] != self.n:
            raise ValueError("frequent must have a value for each row")
        self.frequent_count = frequent.shape[0]
        self.frequent = &frequent[0, 0] if self.frequent_count else NULL
        self.point, self.spare = self.buffers.ints(self.n), self.buffers.ints(self.n)
        self.norms = self.buffers.reals(self.n)
        invert(&self.index, &self.rows, NULL, self.buffers, team)
        with nogil:
            for i in range(self.n):
                self.point[i] = i
                norm = self.overlap(i, i)
                for k in range(self.frequent_count * is_from_products(self.metric)):
                    norm += frequent[k, i] * frequent[k, i]
                self.norms[i] = sqrt(norm) if self.metric == COSINE else norm

    cdef double overlap(self, Py_ssize_t a, Py_ssize_t b) noexcept nogil:
        """Return what `add_overlaps` does for one pair, bit for bit."""
        cdef const SparseRows* rows = &self.rows
        cdef Py_ssize_t i = rows.starts[self.point[a]], j = rows.starts[self.point[b]]
        cdef Py_ssize_t i_end = rows.starts[self.point[a] + 1]
        cdef Py_ssize_t j_end = rows.starts[self.point[b] + 1]
        cdef double total = 0
        cdef int first, second
        while i < i_end and j < j_end:
            first, second = rows.columns[i], rows.columns[j]
            if first == second:
                total += shared(self.metric, rows.values[i], rows.values[j])
            i += first <= second
            j += second <= first
        return total

    cdef double differences(self, Py_ssize_t a, Py_ssize_t b) noexcept nogil:
        """Sum one pair's differences, except in the frequent columns."""
        cdef const SparseRows* rows = &self.rows
        cdef Py_ssize_t i = rows.starts[self.point[a]], j = rows.starts[self.point[b]]
        cdef Py_ssize_t i_end = rows.starts[self.point[a] + 1]
        cdef Py_ssize_t j_end = rows.starts[self.point[b] + 1]
        cdef Py_ssize_t first, second
        cdef double x, y, total = 0
        while i < i_end or j < j_end:
            first = rows.columns[i] if i < i_end else rows.d
            second = rows.columns[j] if j < j_end else rows.d
            x = rows.values[i] if first <= second else 0
            y = rows.values[j] if second <= first else 0
            total += fabs(x - y) if self.metric == CITYBLOCK else (x - y) * (x - y)
            i += first <= second
            j += second <= first
        return total

    cdef void add_overlaps(
        self, Py_ssize_t own, Py_ssize_t start, Py_ssize_t stop, double* out
    ) noexcept nogil:
        """Add the overlap with each place p from `start` to out[p - start]."""
        cdef Py_ssize_t at, entry, point = self.point[own]
        cdef Metric metric = self.metric
        cdef Postings column
        cdef double x
        for entry in range(self.rows.starts[point], self.rows.starts[point + 1]):
            column = self.index.columns[self.rows.columns[entry]]
            x, at = self.rows.values[entry], position(&column, start)
            while at < column.count and column.places[at] < stop:
                out[column.places[at] - start] += shared(metric, x, column.values[at])
                at += 1

    cdef void add_frequent(
        self, Py_ssize_t own, Py_ssize_t start, Py_ssize_t count, double* out
    ) noexcept nogil:
        cdef Py_ssize_t j, k
        cdef const double* y
        cdef double x
        for k in range(self.frequent_count):
            x, y = self.frequent[k * self.n + own], self.frequent + k * self.n + start
            if self.metric == CITYBLOCK:
                for j in range(count):
                    out[j] += fabs(x - y[j])
            elif not is_from_products(self.metric):
                for j in range(count):
                    out[j] += (x - y[j]) * (x - y[j])
            elif x:
                for j in range(count):
                    out[j] += x * y[j]

    cdef void subtract(
        self, Py_ssize_t own, Py_ssize_t start, Py_ssize_t count, double* totals
    ) noexcept nogil:
        """Turn overlaps into totals of differences."""
        cdef const double* norms = self.norms + start
        cdef double both, norm = self.norms[own]
        cdef Py_ssize_t j, accurate = 0
        for j in range(count):
            both = norm + norms[j]
            totals[j] = both - 2 * totals[j]
            accurate += (totals[j] > CANCELS * both) | (both == 0)
        for j in range(count if accurate < count else 0):
            both = norm + norms[j]
            if not (totals[j] > CANCELS * both or both == 0):  # NaN too, from overflow
                totals[j] = self.differences(own, start + j)

    cdef void fill(
        self, Py_ssize_t column, Py_ssize_t start, Py_ssize_t stop, double* out
    ) noexcept nogil:
        cdef double[RUN] totals
        cdef Py_ssize_t j, first, count
        for first from start <= first < stop by RUN:
            count = min(stop - first, <Py_ssize_t>RUN)
            if count <= FEW:
                for j in range(count):
                    totals[j] = self.overlap(column, first + j)
            else:
                memset(totals, 0, count * sizeof(double))
                self.add_overlaps(column, first, first + count, totals)
            if not is_from_products(self.metric):
                self.subtract(column, first, count, totals)
            self.add_frequent(column, first, count, totals)
            finish(
                self.metric, totals, out + first - start, count, 0, self.norms[column],
                self.norms + first,
            )
        if start <= column < stop:
            out[column - start] = 0

    cdef void keep(self, const Py_ssize_t* columns, Py_ssize_t count) noexcept nogil:
        cdef Py_ssize_t c, k
        cdef double* values
        memset(self.spare, -1, self.width * sizeof(int))
        for c in range(count):
            self.spare[columns[c]] = c
            self.point[c] = self.point[columns[c]]
            self.norms[c] = self.norms[columns[c]]
        for k in range(self.frequent_count):
            values = self.frequent + k * self.n
            for c in range(count):
                values[c] = values[columns[c]]
        renumber(&self.index, self.spare)
        self.width = count

    def condense(self, double[::1] out not None, Team team not None, double share):
        """Write the condensed matrix, which is `share` of the whole call's work."""
        if out.shape[0] != self.n * (self.n - 1) // 2 or self.n < 2:
            raise ValueError("out must have room for each pair")
        cdef Py_ssize_t height = 1 + <int>(BLOCK_NANOSECONDS / self.cost / self.n)
        cdef Writing job = Writing(
            <void*>self, <void*>team, &out[0], self.n, height, team.done, share
        )
        with nogil:
            team.run(write_block, &job, (self.n + height - 1) // height)

    def paired(
        self, const int[::1] first not None, const int[::1] second not None,
        Team team not None,
    ):
        """Return the distance between rows first[e] and second[e], for each e."""
        cdef Py_ssize_t count = first.shape[0]
        cdef double[::1] out = np.empty(count)
        cdef Pairing job
        if count:
            job = Pairing(<void*>self, &first[0], &second[0], &out[0], count)
            with nogil:
                team.run(pair_block, &job, (count + RUN - 1) // RUN)
        return out.base


cdef inline double shared(Metric metric, double x, double y) noexcept nogil:
    """Return one column's overlap.

    Both |x - y| and (x - y)² equal the sum of the two norms minus twice the overlap.
    """
    if metric != CITYBLOCK:
        return x * y
    return min(fabs(x), fabs(y)) if (x < 0) == (y < 0) else 0


cdef struct Writing:
    void* source
    void* team
    double* out
    Py_ssize_t n, height
    double began, share


cdef void write_block(void* context, Py_ssize_t block, int worker) noexcept nogil:
    cdef Writing* job = <Writing*>context
    cdef Py_ssize_t i, first, top = block * job.height, n = job.n
    cdef double left = 1 - top / <double>n
    # A run of the frequent columns stays in the cache for all of the block's rows.
    for first from top + 1 <= first < n by RUN:
        for i in range(top, min(top + job.height, first + RUN - 1, n - 1)):
            (<FromSparse>job.source).fill(
                i, max(first, i + 1), min(first + RUN, n),
                job.out + row_offset(n, i) + max(first, i + 1),
            )
    if worker == 0:
        (<Team>job.team).done = job.began + job.share * (1 - left * left)


cdef struct Pairing:
    void* source
    const int* first
    const int* second
    double* out
    Py_ssize_t count


cdef void pair_block(void* context, Py_ssize_t block, int worker) noexcept nogil:
    cdef Pairing* job = <Pairing*>context
    cdef Py_ssize_t e
    for e in range(block * RUN, min((block + 1) * RUN, job.count)):
        (<FromSparse>job.source).fill(
            job.first[e], job.second[e], job.second[e] + 1, job.out + e
        )
