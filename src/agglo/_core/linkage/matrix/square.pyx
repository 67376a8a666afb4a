"""A few clusters, in a square matrix that stays in the cache.

At this size writing a column costs less than the bookkeeping of lazy rows. Dead
columns are masked, and dropped in order whenever they are half of all.
"""

cimport cython
from libc.math cimport INFINITY

from agglo._core.distance.source cimport Source
from agglo._core.linkage.lance_williams cimport (
    WARD,
    Method,
    Union,
    read_method,
    update_row,
    weigh_row,
)
from agglo._core.linkage.matrix.spans cimport PADDING, locate, padded, under
from agglo._core.linkage.space cimport Neighbour, Space
from agglo._core.runtime.simd cimport (
    LANES,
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


cdef inline Py_ssize_t stride_for(Py_ssize_t width) noexcept nogil:
    # An odd number of cache lines spreads a column over all the cache's sets.
    return (width + 7) // 8 * 8 | 8


@cython.final
cdef class Square(Space):
    """The clusters of a source's points. `weights` is None or their starting sizes."""

    cdef Method method
    cdef Py_ssize_t width, stride, live
    cdef double* matrix
    cdef Py_ssize_t* column_of  # by slot
    cdef Py_ssize_t* living  # the live columns, in no order
    # By column.
    cdef Py_ssize_t* slot_at
    cdef Py_ssize_t* place  # among the living
    cdef double* size
    cdef double* mask  # infinite if dead or past the end, else minus infinity
    cdef double* masked
    cdef double* key  # the distance to its candidate, or 0 if it has none

    def __init__(self, Source source, method, weights, Team team not None):
        cdef Py_ssize_t i, j, n = source.n, room = padded(n) + PADDING
        cdef const double[::1] sizes
        cdef double* row
        self.team, self.method, self.one_sided = team, read_method(method), True
        self.n = self.width = self.live = n
        self.stride = stride_for(n)
        self.size = self.buffers.reals(5 * room + n * self.stride)
        self.mask, self.masked = self.size + room, self.size + 2 * room
        self.key, self.matrix = self.size + 3 * room, self.size + 4 * room
        self.column_of = self.buffers.indices(4 * n)
        self.slot_at, self.living = self.column_of + n, self.column_of + 2 * n
        self.place = self.column_of + 3 * n
        for i in range(room):
            self.size[i], self.key[i] = 1, 0
            self.mask[i] = -INFINITY if i < n else INFINITY
            self.masked[i] = self.matrix[n * self.stride + i] = INFINITY
        for i in range(n):
            self.column_of[i] = self.slot_at[i] = self.living[i] = self.place[i] = i
        if weights is not None:
            sizes = weights
            for i in range(n):
                self.size[i] = sizes[i]
        with nogil:
            for i in range(n):
                row = self.matrix + i * self.stride
                source.fill(i, i + 1, n, row + i + 1)
                if self.method.formula == WARD and weights is not None:
                    weigh_row(self.size[i], row, self.size, i + 1, n)
                for j in range(i - i % 8, i):
                    row[j] = self.matrix[j * self.stride + i]
                if i % 8 == 0:
                    self.mirror(i, min(n - i, 8))
                row[i] = INFINITY
                for j in range(n, self.stride):
                    row[j] = INFINITY
                if source.cost > 100:
                    team.poll()

    cdef inline void mirror(self, Py_ssize_t top, Py_ssize_t rows) noexcept nogil:
        """Fill a band's columns before `top` from above, a cache line at a time."""
        cdef double* matrix = self.matrix
        cdef Py_ssize_t i, j, first, stride = self.stride
        for first in range(0, top, 8):
            for i in range(top, top + rows):
                for j in range(8):
                    matrix[i * stride + first + j] = matrix[(first + j) * stride + i]

    cdef inline double least_from(
        self, Py_ssize_t column, Py_ssize_t start
    ) noexcept nogil:
        """Return the least live distance from column `start` on, left in `masked`."""
        cdef const double* row = self.matrix + column * self.stride
        cdef const double* mask = self.mask
        cdef double* masked = self.masked
        cdef doubles[4] least
        cdef doubles some
        cdef Py_ssize_t c, first, width = self.width
        cdef int v
        for v in range(4):
            least[v] = spread(INFINITY)
        for first from start <= first < width by 4 * LANES:
            for v in range(4):
                c = first + v * LANES
                some = larger(load(row + c), load(mask + c))
                store(masked + c, some)
                least[v] = smaller(some, least[v])
        return least_lane(
            smaller(smaller(least[0], least[1]), smaller(least[2], least[3]))
        )

    cdef int nearest(
        self, Py_ssize_t slot, Py_ssize_t previous, Neighbour* found
    ) except -1 nogil:
        found[0] = Neighbour(previous, self.least_from(self.column_of[slot], 0))
        if previous < 0 or self.masked[self.column_of[previous]] != found.distance:
            found.slot = self.slot_at[locate(self.masked, 0, found.distance)]
        return 0

    cdef int candidate(self, Py_ssize_t slot, Neighbour* found) except -1 nogil:
        cdef Py_ssize_t column = self.column_of[slot]
        found.distance = self.key[column] = self.least_from(column, column + 1)
        found.slot = self.slot_at[locate(self.masked, column + 1, found.distance)]
        return 0

    cdef int first_candidates(self, Neighbour* found) except -1 nogil:
        cdef Py_ssize_t slot
        for slot in range(self.n - 1):
            self.candidate(slot, found + slot)
        return 0

    cdef double distance(self, Py_ssize_t a, Py_ssize_t b) except -1 nogil:
        return self.matrix[self.column_of[a] * self.stride + self.column_of[b]]

    cdef Py_ssize_t overtaken(self, Py_ssize_t slot, Neighbour* found) except -1 nogil:
        cdef Py_ssize_t c, first, count = 0, column = self.column_of[slot]
        cdef const double* row = self.matrix + column * self.stride
        cdef unsigned int hits
        for first from 0 <= first < column by PADDING:
            hits = under(row + first, self.key + first, column - first)
            while hits:
                c = first + lowest_bit(hits)
                hits &= hits - 1
                if self.key[c] > 0:
                    found[count] = Neighbour(self.slot_at[c], row[c])
                    self.key[c] = row[c]
                    count += 1
        return count

    cdef int merge(self, Py_ssize_t a, Py_ssize_t b, double height) except -1 nogil:
        if 2 * self.live + 16 < self.width:
            self.compact()
        a, b = self.column_of[a], self.column_of[b]
        cdef Py_ssize_t i, stride = self.stride
        cdef double* row = self.matrix + b * stride
        cdef double* column = self.matrix + b
        cdef Py_ssize_t* living = self.living
        # Dead columns hold rubbish, even NaN, which the mask then overrides.
        update_row(
            self.method.formula,
            Union(self.size[a], self.size[b], height, self.method.parameter),
            self.matrix + a * stride, row, self.size, (self.width + 7) // 8 * 8,
        )
        self.size[b] += self.size[a]
        self.mask[a], self.key[a] = INFINITY, 0
        self.live -= 1
        living[self.place[a]] = living[self.live]
        self.place[living[self.live]] = self.place[a]
        for i in range(self.live):
            column[living[i] * stride] = row[living[i]]
        return 0

    cdef void compact(self) noexcept nogil:
        cdef Py_ssize_t i, c, count = 0, stride = stride_for(self.live)
        cdef Py_ssize_t* kept = self.place
        cdef const double* old
        cdef double* new
        for c in range(self.width):
            kept[count] = c
            count += self.mask[c] < 0
        for i in range(count):
            old, new = self.matrix + kept[i] * self.stride, self.matrix + i * stride
            for c in range(count):
                new[c] = old[kept[c]]
            self.size[i], self.key[i] = self.size[kept[i]], self.key[kept[i]]
            self.slot_at[i] = self.slot_at[kept[i]]
        for c in range(self.width):
            self.mask[c] = -INFINITY if c < count else INFINITY
            self.masked[c] = INFINITY
        for c in range(count):
            self.column_of[self.slot_at[c]] = self.living[c] = self.place[c] = c
        self.width, self.stride = count, stride
