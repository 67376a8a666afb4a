"""A few clusters, in a square matrix that stays in the cache.

As in `lazy_rows.pyx`, a union's column is not written. A row reads its distances from
the rows of the newer unions when it is used. But here every point has a row from the
start. Dead columns are masked, and dropped in order whenever they are half of all.
This is the stored matrix approach (see Müllner, arXiv:1109.2378).
"""

cimport cython
from libc.math cimport INFINITY
from libc.string cimport memcpy

from agglo._core.distance.source cimport Source, row_offset
from agglo._core.distance.taking cimport take
from agglo._core.linkage.lance_williams cimport (
    SINGLE,
    Method,
    Union,
    read_method,
    update_by,
    update_row,
    weigh_row,
)
from agglo._core.linkage.matrix.spans cimport LINE, PADDING, padded, under
from agglo._core.linkage.nn_chain cimport follow_again
from agglo._core.linkage.space cimport Merge, Neighbour, Space
from agglo._core.runtime.simd cimport (
    LANES,
    at_most,
    doubles,
    larger,
    least_lane,
    load,
    lowest_bit,
    smaller,
    spread,
    store,
)
from agglo._core.runtime.threads cimport Team
from agglo._core.runtime.transposing cimport transpose

from agglo._core.linkage.nn_chain import Chain

cdef enum:
    POLL_ROWS = 32  # filled between two looks at the clock


cdef struct Birth:
    int column, live  # a union, and the number of clusters just after it was made


cdef inline Py_ssize_t whole_lines(Py_ssize_t width) noexcept nogil:
    return (width + LINE - 1) & -LINE


cdef inline Py_ssize_t stride_for(Py_ssize_t width) noexcept nogil:
    # An odd number of cache lines spreads a column over all the cache's sets.
    return whole_lines(width) | LINE


cdef inline doubles masked(
    const double* row, const double* mask, Py_ssize_t column
) noexcept nogil:
    return larger(load(row + column), load(mask + column))


@cython.final
cdef class Square(Space):
    """The clusters of a source's points. `weights` is None or their starting sizes."""

    cdef Method method
    cdef Py_ssize_t width, stride, live, union_count
    cdef double* matrix
    cdef Py_ssize_t* column_of  # by slot
    cdef Birth* unions  # the live ones, oldest first
    cdef Py_ssize_t* kept  # room to work in
    # By column.
    cdef Py_ssize_t* slot_at
    cdef Py_ssize_t* seen  # the number of clusters when its row was last up to date
    cdef Py_ssize_t* is_union
    cdef double* size
    cdef double* mask  # infinite if dead or past the end, else minus infinity
    cdef double* key  # the distance to its candidate, or minus infinity if it has none

    def __init__(self, Source source, method, weights, Team team not None):
        cdef Py_ssize_t n = source.n, room = padded(n) + PADDING
        cdef const double[::1] view
        cdef const double* sizes = NULL
        self.team, self.method, self.one_sided = team, read_method(method), True
        self.n = n
        # `mirror` writes whole tiles, and scans may read past the last row.
        cdef Py_ssize_t cells = whole_lines(n) * stride_for(n) + PADDING
        self.size = self.buffers.reals(9 * room + cells)
        self.mask, self.key = self.size + room, self.size + 2 * room
        self.column_of = <Py_ssize_t*>(self.size + 3 * room)
        self.matrix = self.size + 9 * room
        self.slot_at, self.seen = self.column_of + n, self.column_of + 2 * n
        self.kept, self.is_union = self.column_of + 3 * n, self.column_of + 4 * n
        self.unions = <Birth*>(self.column_of + 5 * n) + 1
        (self.unions - 1)[0] = Birth(-1, n)  # the loop in `row_of` stops here
        if weights is not None:
            view = weights
            sizes = &view[0]
        with nogil:
            self.start(source, sizes)

    cdef int start(self, Source source, const double* sizes) except -1 nogil:
        """Make each point a cluster of its own, whatever has been merged before."""
        cdef Py_ssize_t i, j, n = self.n
        cdef double* row
        self.width = self.live = n
        self.stride, self.union_count = stride_for(n), 0
        for i in range(padded(n) + PADDING):
            self.size[i] = sizes[i] if sizes and i < n else 1
            self.mask[i], self.key[i] = -INFINITY if i < n else INFINITY, -INFINITY
        for i in range(n):
            self.column_of[i], self.slot_at[i], self.seen[i] = i, i, n
            self.is_union[i] = False
        for i in range(n):
            row = self.matrix + i * self.stride
            source.fill(i, i + 1, n, row + i + 1)
            if self.method.grows_with_size and sizes:
                weigh_row(self.size[i], row, self.size, i + 1, n)
            for j in range(i - i % LINE, i):
                row[j] = self.matrix[j * self.stride + i]
            if i % LINE == 0:
                self.mirror(i)
            row[i] = INFINITY
            for j in range(n, self.stride):
                row[j] = INFINITY
            if i % POLL_ROWS == POLL_ROWS - 1:  # very wide rows are slow to fill
                self.team.poll()
        return 0

    cdef inline void mirror(self, Py_ssize_t top) noexcept nogil:
        """Fill the columns before `top` in a band of LINE rows, from above."""
        cdef Py_ssize_t first, row, k, stride = self.stride
        cdef double* matrix = self.matrix
        cdef doubles[LINE] tile
        for first from 0 <= first < top by LANES:
            for row from 0 <= row < LINE by LANES:
                for k in range(LANES):
                    tile[k] = load(matrix + (first + k) * stride + top + row)
                transpose(tile)
                for k in range(LANES):
                    store(matrix + (top + row + k) * stride + first, tile[k])

    cdef inline double* row_of(self, Py_ssize_t column) noexcept nogil:
        """Return a column's row, after it has read the rows of the newer unions."""
        cdef Py_ssize_t stride = self.stride, seen = self.seen[column]
        cdef double* row = self.matrix + column * stride
        cdef const double* above = self.matrix + column
        cdef const Birth* newer = self.unions + self.union_count - 1
        while newer.live < seen:
            row[newer.column] = above[newer.column * stride]
            newer -= 1
        self.seen[column] = self.live
        return row

    cdef inline void forget(self, Py_ssize_t column) noexcept nogil:
        """Take a union out of the list."""
        cdef Birth* newer = self.unions + self.union_count - 1
        cdef Birth moved = newer[0]
        while moved.column != column:
            newer -= 1
            newer[0], moved = moved, newer[0]
        self.union_count -= 1

    cdef inline Py_ssize_t first_least(
        self, const double* row, Py_ssize_t start
    ) noexcept nogil:
        """Return the first live column from `start` on with their least distance."""
        cdef const double* mask = self.mask
        cdef doubles even = spread(INFINITY), odd = even
        cdef Py_ssize_t c, width = self.width
        cdef unsigned int hits
        for c from start <= c < width by 2 * LANES:
            even = smaller(masked(row, mask, c), even)
            odd = smaller(masked(row, mask, c + LANES), odd)
        cdef doubles least = spread(least_lane(smaller(even, odd)))
        while True:
            hits = at_most(masked(row, mask, start), least)
            hits |= at_most(masked(row, mask, start + LANES), least) << LANES
            if hits:
                return start + lowest_bit(hits)
            start += 2 * LANES

    cdef int nearest(
        self, Py_ssize_t slot, Py_ssize_t previous, Neighbour* found
    ) except -1 nogil:
        cdef const double* row = self.row_of(self.column_of[slot])
        cdef Py_ssize_t best = self.first_least(row, 0)
        found[0] = Neighbour(self.slot_at[best], row[best])
        if previous >= 0 and row[self.column_of[previous]] == row[best]:
            found.slot = previous
        return 0

    cdef int candidate(self, Py_ssize_t slot, Neighbour* found) except -1 nogil:
        cdef Py_ssize_t column = self.column_of[slot]
        cdef const double* row = self.row_of(column)
        cdef Py_ssize_t best = self.first_least(row, column + 1)
        found[0] = Neighbour(self.slot_at[best], row[best])
        self.key[column] = found.distance
        return 0

    cdef int first_candidates(self, Neighbour* found) except -1 nogil:
        cdef Py_ssize_t slot
        for slot in range(self.n - 1):
            self.candidate(slot, found + slot)
        return 0

    cdef double distance(self, Py_ssize_t a, Py_ssize_t b) except -1 nogil:
        a, b = self.column_of[a], self.column_of[b]
        if self.seen[b] < self.seen[a]:  # the row that was updated last is correct
            a, b = b, a
        return self.matrix[a * self.stride + b]

    cdef Py_ssize_t overtaken(self, Py_ssize_t slot, Neighbour* found) except -1 nogil:
        cdef Py_ssize_t c, first, count = 0, column = self.column_of[slot]
        cdef const double* row = self.matrix + column * self.stride
        cdef unsigned int hits
        for first from 0 <= first < column by PADDING:
            hits = under(row + first, self.key + first, column - first)
            while hits:
                c = first + lowest_bit(hits)
                hits &= hits - 1
                if self.mask[c] < 0:  # `under` also flags a dead column's NaN
                    found[count] = Neighbour(self.slot_at[c], row[c])
                    self.key[c] = row[c]
                    count += 1
        return count

    cdef int merge(self, Py_ssize_t a, Py_ssize_t b, double height) except -1 nogil:
        if 2 * (self.live + LINE) < self.width:
            self.compact()
        a, b = self.column_of[a], self.column_of[b]
        cdef double* row = self.row_of(b)
        cdef const double* other = self.row_of(a)
        cdef Py_ssize_t width = whole_lines(self.width)
        cdef Union u = Union(self.size[a], self.size[b], height, self.method.parameter)
        # Dead columns may hold any value, even NaN, which the mask then overrides.
        if self.method.spanning:  # only `merge_each` uses this case
            update_by(SINGLE, u, other, row, self.size, width)
            row[b] = INFINITY
        else:
            update_row(self.method.formula, u, other, row, self.size, width)
        self.size[b] += self.size[a]
        self.mask[a], self.key[a] = INFINITY, -INFINITY
        self.live -= 1
        if self.is_union[a]:
            self.forget(a)
        if self.is_union[b]:
            self.forget(b)
        self.unions[self.union_count] = Birth(b, self.live)
        self.union_count += 1
        self.is_union[b], self.seen[b] = True, self.live
        return 0

    cdef void compact(self) noexcept nogil:
        cdef Py_ssize_t i, c, count = 0, stride = stride_for(self.live)
        cdef Py_ssize_t* kept = self.kept
        cdef double* matrix = self.matrix
        for c in range(self.width):
            kept[count] = c
            count += self.mask[c] < 0
        for i in range(self.union_count):  # by slot, until the columns are renumbered
            self.unions[i].column = self.slot_at[self.unions[i].column]
        for i in range(count):
            c = kept[i]
            take(matrix + c * self.stride, kept, count, matrix + i * stride, False)
            self.size[i], self.key[i] = self.size[c], self.key[c]
            self.seen[i], self.is_union[i] = self.seen[c], self.is_union[c]
            self.slot_at[i] = self.slot_at[c]
            self.column_of[self.slot_at[i]] = i
        for i in range(self.union_count):
            self.unions[i].column = self.column_of[self.unions[i].column]
        for c in range(self.width):
            self.mask[c] = -INFINITY if c < count else INFINITY
        self.width, self.stride = count, stride


@cython.final
cdef class Condensed(Source):
    """A condensed matrix that can be replaced without the GIL.

    It gives only the distances to later points.
    """

    cdef const double* values

    cdef void fill(
        self, Py_ssize_t column, Py_ssize_t start, Py_ssize_t stop, double* out
    ) noexcept nogil:
        cdef const double* row = self.values + row_offset(self.n, column) + start
        memcpy(out, row, (stop - start) * sizeof(double))


def merge_each(
    const double[:, ::1] distances not None, method, merges, Team team not None
):
    """Follow the chain on each of many condensed matrices, with no Python between them.

    merges[i] gets those of distances[i]. The method is reducible.
    """
    cdef double[:, :, ::1] out = merges
    cdef Py_ssize_t i, n = out.shape[1] + 1
    if not (
        distances.shape[0] == out.shape[0] and out.shape[2] == 4
        and distances.shape[1] == n * (n - 1) // 2 > 0
    ):
        raise ValueError("merges must have room for the tree of each row of distances")
    if out.shape[0] == 0:
        return
    cdef Condensed source = Condensed()
    source.n, source.values = n, &distances[0, 0]
    cdef Square space = Square(source, method, None, team)
    chain = Chain(merges[0], False)
    with nogil:
        for i in range(out.shape[0]):
            if i:
                source.values = &distances[i, 0]
                space.start(source, NULL)
            follow_again(chain, space, <Merge*>&out[i, 0, 0])
            team.poll()
