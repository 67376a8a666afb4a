"""Distances between rows with missing values, on the columns that both rows have."""

from libc.math cimport fabs, isnan, sqrt
from libc.stdint cimport uint64_t
from libc.string cimport memset

from agglo._core.distance.metrics cimport AbsoluteDifferences, Products, Squares
from agglo._core.distance.shared_ranks cimport (
    Ranking,
    compare_groups,
    compare_pair,
    rank_row,
)
from agglo._core.distance.shared_sums cimport (
    SUMS,
    CentredProducts,
    SharedStep,
    add_shared,
    finish_shared,
    measure_angle,
    measure_differences,
    scale_to_one,
)
from agglo._core.distance.source cimport row_offset
from agglo._core.runtime.buffers cimport Buffers
from agglo._core.runtime.simd cimport LANES, at_most, doubles, root, store

# Numbered as in PAIRWISE_METRICS of _base/metrics.py.
cdef enum:
    CORRELATION, SPEARMAN, COSINE, EUCLIDEAN, SQEUCLIDEAN, CITYBLOCK

cdef enum:
    STRIP = 16  # rows whose sums with a panel stay in the first cache

STRIP_ROWS = STRIP


# A rectangle of pairs, and the place for their distances.
cdef struct Block:
    Py_ssize_t top, bottom, left, right
    double* out
    Py_ssize_t stride  # of the rows from `top`, or 0 for a whole condensed matrix
    Py_ssize_t undefined  # the least i * n + j whose distance is NaN, or else n * n


cdef class FromIncomplete:
    """Rows that are finite or NaN. `pack` them all before asking for distances.

    Threads may call the methods at the same time. An undefined distance is NaN.
    """

    cdef const double[:, ::1] rows
    cdef Py_ssize_t n, d, words
    cdef int metric
    cdef Buffers buffers
    # Groups of LANES rows, column by column. `present` is 1, or 0 for a missing value.
    cdef double* values
    cdef double* present
    cdef uint64_t* bits  # the same row by row, in `words` words each
    cdef Ranking* rankings

    def __init__(self, const double[:, ::1] rows not None, int metric):
        self.rows, self.n, self.d = rows, rows.shape[0], rows.shape[1]
        self.metric, self.words, self.buffers = metric, (self.d + 63) // 64, Buffers()
        cdef Py_ssize_t i, d = self.d, padded = round_up(self.n, STRIP)
        cdef int* room
        self.present = self.buffers.reals(padded * d)
        if metric != SPEARMAN:
            self.values = self.buffers.reals(padded * d)
            self.bits = <uint64_t*>self.buffers.take(self.n * self.words, 8)
            return
        self.rankings = <Ranking*>self.buffers.take(padded, sizeof(Ranking))
        room = self.buffers.ints(4 * d * (self.n + 1))
        memset(room + 4 * d * self.n, 0, 4 * d * sizeof(int))
        for i in range(padded):  # the padding is one row without values
            self.rankings[i] = Ranking(room, 0, room + d, room + 3 * d, 0)
            room += 4 * d * (i < self.n)

    def pack(self, Py_ssize_t top, Py_ssize_t bottom, const Py_ssize_t[:, ::1] order):
        """Pack whole strips of rows.

        Spearman's metric needs the `order` that sorts each row.
        """
        cdef Py_ssize_t i, d = self.d
        if not 0 <= top < bottom <= self.n or top % STRIP:
            raise IndexError("the rows must be strips of the table")
        if self.metric == SPEARMAN and (
            order is None or order.shape[0] != bottom - top or order.shape[1] != d
        ):
            raise ValueError("order must have the shape of the rows")
        with nogil:
            for i from top <= i < round_up(bottom, STRIP) by LANES:
                self.pack_group(i)
            for i in range(top, bottom if self.metric == SPEARMAN else top):
                rank_row(&self.rankings[i], &self.rows[i, 0], &order[i - top, 0], d)

    cdef void pack_group(self, Py_ssize_t first) noexcept nogil:
        cdef Py_ssize_t start, k, r, d = self.d
        cdef Py_ssize_t count = max(min(self.n - first, <Py_ssize_t>LANES), 0)
        cdef double* present = self.present + first * d
        cdef double* values = self.values + first * d if self.values else NULL
        cdef double[8] scales, origins
        cdef const double* row
        cdef uint64_t word
        cdef double value
        if count < LANES:
            memset(present, 0, LANES * d * sizeof(double))
            if values:
                memset(values, 0, LANES * d * sizeof(double))
        for r in range(count):
            row, scales[r], origins[r] = &self.rows[first + r, 0], 1, 0
            if self.metric in (CORRELATION, COSINE):
                scales[r] = scale_to_one(largest_magnitude(row, d))
            if self.metric == CORRELATION:
                origins[r] = central_value(row, d) * scales[r]
        for start from 0 <= start < d by 64:
            for r in range(count):
                row, word = &self.rows[first + r, 0], 0
                for k in range(start, min(start + 64, d)):
                    present[k * LANES + r] = row[k] == row[k]
                    word |= <uint64_t>(row[k] == row[k]) << (k - start)
                if not values:
                    continue
                self.bits[(first + r) * self.words + start // 64] = word
                for k in range(start, min(start + 64, d)):
                    value = row[k] * scales[r] - origins[r]
                    values[k * LANES + r] = value if value == value else 0

    def write(
        self, Py_ssize_t top, Py_ssize_t bottom, Py_ssize_t left, Py_ssize_t right,
        double[::1] out not None, bint is_condensed,
    ):
        """Write the distances of some rows to some others, from the start of a strip.

        `out` is that rectangle, or else the whole condensed matrix. Return the first
        pair whose distance is undefined, or None.
        """
        cdef Py_ssize_t n = self.n, stride = 0 if is_condensed else right - left
        if not (0 <= top < bottom <= n and 0 <= left < right <= n) or left % STRIP:
            raise IndexError("the rows must be in the table")
        if out.shape[0] != ((bottom - top) * stride or n * (n - 1) // 2):
            raise ValueError("out must have room for each pair")
        cdef Block block = Block(top, bottom, left, right, &out[0], stride, n * n)
        cdef Buffers buffers = Buffers()
        cdef doubles* room = NULL
        if self.metric == SPEARMAN:
            room = <doubles*>buffers.reals(2 * LANES * LANES * (self.d + 1))
        with nogil:
            if self.metric == SPEARMAN:
                self.write_by_ranks(&block, room)
            elif self.metric == CORRELATION:
                write_by_sums(<CentredProducts*>NULL, self, &block)
            elif self.metric == COSINE:
                write_by_sums(<Products*>NULL, self, &block)
            elif self.metric == CITYBLOCK:
                write_by_sums(<AbsoluteDifferences*>NULL, self, &block)
            else:
                write_by_sums(<Squares*>NULL, self, &block)
        return divmod(block.undefined, n) if block.undefined < n * n else None

    cdef void write_by_ranks(self, Block* block, doubles* room) noexcept nogil:
        cdef doubles[8] found
        cdef Py_ssize_t top, left, i, d = self.d
        for top from block.top - block.top % LANES <= top < block.bottom by LANES:
            for left from first_column(block, top) <= left < block.right by LANES:
                compare_groups(
                    self.rankings + top, self.present + top * d, self.rankings + left,
                    self.present + left * d, d, room, found,
                )
                for i in range(max(top, block.top), min(top + LANES, block.bottom)):
                    deliver(self, block, i, left, found[i - top])

    def paired(
        self, const int[::1] first not None, const int[::1] second not None,
        double[::1] out not None,
    ):
        """Write the distance of each rows[first[k]] from rows[second[k]]."""
        if not first.shape[0] == second.shape[0] == out.shape[0]:
            raise ValueError("out must have room for each pair")
        cdef Buffers buffers = Buffers()
        cdef Py_ssize_t k, d = self.d
        cdef double* room = buffers.reals(2 * (d + 1))
        with nogil:
            for k in range(out.shape[0]):
                if self.metric == SPEARMAN:
                    out[k] = compare_pair(
                        self.rankings + first[k], self.rankings + second[k], d, room
                    )
                else:
                    out[k] = self.measure(first[k], second[k])

    cdef double measure(self, Py_ssize_t i, Py_ssize_t j) noexcept nogil:
        cdef const double* x = &self.rows[i, 0]
        cdef const double* y = &self.rows[j, 0]
        if self.metric in (CORRELATION, COSINE):
            return measure_angle(x, y, self.d, self.metric == CORRELATION)
        cdef double total = measure_differences(x, y, self.d, self.metric != CITYBLOCK)
        return sqrt(total) if self.metric == EUCLIDEAN else total


def centre_ranks(
    const double[:, ::1] rows not None, const Py_ssize_t[:, ::1] order not None,
    double[:, ::1] out not None,
):
    """Write each value's rank in its row, less the mean. `order` sorts the rows."""
    cdef Py_ssize_t i, k, d = rows.shape[1]
    for k in range(2):
        if not rows.shape[k] == order.shape[k] == out.shape[k]:
            raise ValueError("order and out must have the shape of the rows")
    cdef Buffers buffers = Buffers()
    cdef int* room = buffers.ints(4 * d)
    cdef Ranking ranking = Ranking(room, 0, room + d, room + 3 * d, 0)
    cdef const int* bounds = ranking.bounds
    with nogil:
        for i in range(rows.shape[0]):
            rank_row(&ranking, &rows[i, 0], &order[i, 0], d)
            for k in range(d):
                out[i, k] = (bounds[2 * k] - d + bounds[2 * k + 1]) / 2.0


cdef inline Py_ssize_t round_up(Py_ssize_t count, Py_ssize_t step) noexcept nogil:
    return (count + step - 1) // step * step


cdef inline double largest_magnitude(const double* row, Py_ssize_t d) noexcept nogil:
    cdef double largest = 0
    cdef Py_ssize_t k
    for k in range(d):
        largest = fabs(row[k]) if fabs(row[k]) > largest else largest
    return largest


cdef inline double central_value(const double* row, Py_ssize_t d) noexcept nogil:
    """Return the median of three values. Unlike the mean, it ignores an outlier."""
    cdef double[3] found
    cdef Py_ssize_t third, k
    for third in range(3):
        for k in range(d):
            found[third] = row[(third * d // 3 + k) % d]
            if not isnan(found[third]):
                break
    return max(min(found[0], found[1]), min(max(found[0], found[1]), found[2]))


cdef inline Py_ssize_t first_column(const Block* block, Py_ssize_t top) noexcept nogil:
    return block.left if block.stride else max(block.left, top)


cdef void write_by_sums(
    SharedStep* step, FromIncomplete table, Block* block
) noexcept nogil:
    cdef doubles[STRIP * 2 * SUMS] sums
    cdef doubles found
    cdef Py_ssize_t top, left, word, i, at, start, stop, half, d = table.d
    for top from block.top - block.top % STRIP <= top < block.bottom by STRIP:
        start, stop = max(top, block.top), min(top + STRIP, block.bottom)
        for left from first_column(block, top) <= left < block.right by 2 * LANES:
            for word in range(table.words):
                at = 64 * LANES * word
                for i in range(start, stop):
                    add_shared(
                        step, &sums[(i - top) * 2 * SUMS], word == 0,
                        table.bits[i * table.words + word],
                        table.values + (i - i % LANES) * d + i % LANES + at,
                        table.values + left * d + at, table.present + left * d + at,
                        LANES * d,
                    )
            for i in range(start, stop):
                for half in range(2):
                    found = finish_shared(step, &sums[((i - top) * 2 + half) * SUMS], d)
                    if table.metric == EUCLIDEAN:
                        found = root(found)
                    deliver(table, block, i, left + half * LANES, found)


cdef inline void deliver(
    FromIncomplete table, Block* block, Py_ssize_t i, Py_ssize_t left, doubles found
) noexcept nogil:
    """Write the distances of row i to a group. Measure again any that are NaN."""
    cdef Py_ssize_t j, n = table.n, start = first_column(block, i + 1)
    cdef Py_ssize_t row = (i - block.top) * block.stride - block.left
    cdef double[8] lanes
    cdef bint is_whole = start <= left <= block.right - LANES
    if not block.stride:
        row = row_offset(n, i)
    if is_whole and at_most(found, found) == (1u << LANES) - 1:
        store(block.out + row + left, found)
        return
    store(lanes, found)
    for j in range(max(left, start), min(left + LANES, block.right)):
        if isnan(lanes[j - left]) and table.metric in (CORRELATION, COSINE):
            lanes[j - left] = table.measure(i, j)
        if isnan(lanes[j - left]):
            block.undefined = min(block.undefined, i * n + j)
        block.out[row + j] = lanes[j - left]
