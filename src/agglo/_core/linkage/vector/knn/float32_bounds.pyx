"""Screen all clusters with float32 products, less their rounding bound.

A column stands for a centroid or, if clusters are scored by their members, for a
point. Values are taken from an origin among the data, and scaled to suit float32.
"""

cimport cython
from libc.math cimport INFINITY, sqrtf
from libc.string cimport memset

from agglo._core.distance.rows cimport cell
from agglo._core.linkage.lance_williams cimport COMPLETE
from agglo._core.linkage.vector.centroids cimport Clusters, Roster
from agglo._core.linkage.vector.knn.products cimport (
    PANEL,
    ROWS,
    TILE,
    OneRow,
    SixRows,
    column_at,
    multiply,
)
from agglo._core.linkage.vector.knn.screen cimport Screen
from agglo._core.runtime.simd cimport (
    FLOAT_LANES,
    floats,
    floats_at_most,
    load_floats,
    lowest_bit,
    multiply_add,
    spread_floats,
)
from agglo._core.structures.top_k cimport Entry, TopK, add

cdef enum:
    BAND = 8 * ROWS  # rows that pass over the columns together
    MOST_SHARES = 16
    SIDE = 4 * BAND  # of the squares in which all pairs are screened

# Values are clipped to this, which only shortens distances, so no key overflows.
cdef double LARGEST = 2.0**38


@cython.final
cdef class Float32Bounds(Screen):
    """Values are first taken from `origin`, and multiplied by `factor`."""

    cdef Py_ssize_t d, width, run, band
    cdef double factor, error
    cdef double* origin
    cdef float* panels
    cdef float* base  # a column's squared length plus its extra, less the error
    cdef float* ease
    cdef float* cutoffs  # of each column's list, while all are made
    cdef int* slot_at
    cdef int* column_of
    # For each worker: a band of rows, and one centroid.
    cdef float* bands
    cdef double* centroids
    # The job in hand.
    cdef const int* slots
    cdef TopK* lists
    cdef Py_ssize_t count, span, turn
    cdef TopK[MOST_SHARES] partial
    cdef Entry* entries
    cdef Roster members
    cdef double* totals

    def __init__(self, Clusters clusters not None, double[::1] origin, double factor):
        cdef Py_ssize_t slot, k, d = clusters.d, workers = clusters.team.size
        cdef Py_ssize_t room = (clusters.n + PANEL - 1) // PANEL * PANEL
        self.clusters, self.d, self.factor = clusters, d, factor
        self.scale = factor * factor
        self.error = min((2 * d + 16) * 2.0**-24, 1.0)
        self.run = max(min(24576 // d, <Py_ssize_t>TILE) // PANEL, 1) * PANEL
        self.band = max(min(2**30 // (room * d), <Py_ssize_t>BAND) // ROWS, 1) * ROWS
        self.origin, self.totals = self.buffers.reals(d), self.buffers.reals(room)
        self.panels = <float*>self.buffers.take(room * d, sizeof(float))
        self.base = <float*>self.buffers.take(room, sizeof(float))
        self.ease = <float*>self.buffers.take(room, sizeof(float))
        self.cutoffs = <float*>self.buffers.take(room, sizeof(float))
        self.slot_at, self.column_of = self.buffers.ints(room), self.buffers.ints(room)
        self.bands = <float*>self.buffers.take(workers * BAND * d, sizeof(float))
        self.centroids = self.buffers.reals(workers * (d + 8))
        self.entries = <Entry*>self.buffers.take(2 * room + 64, sizeof(Entry))
        memset(self.bands, 0, workers * BAND * d * sizeof(float))
        for k in range(d):
            self.origin[k] = origin[k]
        for slot in range(room):
            self.base[slot], self.ease[slot], self.cutoffs[slot] = INFINITY, 0, 0
            if slot < clusters.n and clusters.is_indexed(slot):
                self.slot_at[self.width], self.column_of[slot] = slot, self.width
                self.width += 1
        memset(
            column_at(self.panels, d, (self.width - 1) // PANEL * PANEL), 0,
            PANEL * d * sizeof(float),
        )
        with nogil:
            clusters.team.run(write_block, <void*>self, (self.width + TILE - 1) // TILE)

    cdef void write(self, Py_ssize_t column, int worker) noexcept nogil:
        cdef Py_ssize_t k, slot = self.slot_at[column]
        cdef double* centroid = self.centroids + worker * (self.d + 8)
        cdef float* place = column_at(self.panels, self.d, column)
        cdef double value, length = 0
        if self.clusters.by_members:
            for k in range(self.d):
                centroid[k] = cell(&self.clusters.table, slot, k) - self.origin[k]
        else:
            self.clusters.locate(slot, self.origin, centroid, 1)
            length = min(self.clusters.extra(slot) * self.scale, LARGEST * LARGEST)
        for k in range(self.d):
            value = max(min(centroid[k] * self.factor, LARGEST), -LARGEST)
            place[k * PANEL] = <float>value
            length += value * value
        self.base[column] = <float>(length * (1 - self.error) - 1e-30)
        self.ease[column] = <float>self.clusters.ease(slot)

    cdef inline Py_ssize_t column_for(self, Py_ssize_t slot) noexcept nogil:
        if self.clusters.by_members:
            slot = <Py_ssize_t>self.clusters.roster(slot).points[0]
        return self.column_of[slot]

    cdef double blur(self, Py_ssize_t slot) noexcept nogil:
        cdef Py_ssize_t column = self.column_for(slot)
        return self.error * self.base[column] / self.ease[column]

    cdef int centre_on(self, Py_ssize_t slot) except -1 nogil:
        self.clusters.locate(slot, NULL, self.origin, 1)
        return self.clusters.team.run(
            write_block, <void*>self, (self.width + TILE - 1) // TILE
        )

    cdef void merged(self, Py_ssize_t a, Py_ssize_t b, bint twins) noexcept nogil:
        cdef Py_ssize_t k, gone = self.column_of[a]
        cdef float* hole = column_at(self.panels, self.d, gone)
        cdef const float* last = column_at(self.panels, self.d, self.width - 1)
        if self.clusters.by_members:
            return
        if twins:
            self.slot_at[gone], self.column_of[b] = b, gone
        else:
            self.width -= 1
            for k in range(self.d):
                hole[k * PANEL] = last[k * PANEL]
            self.base[gone] = self.base[self.width]
            self.ease[gone] = self.ease[self.width]
            self.slot_at[gone] = self.slot_at[self.width]
            self.column_of[self.slot_at[gone]] = gone
            self.base[self.width] = INFINITY
        self.write(self.column_of[b], 0)

    cdef inline void take_row(
        self, float* band, int row, Py_ssize_t column
    ) noexcept nogil:
        cdef const float* place = column_at(self.panels, self.d, column)
        cdef Py_ssize_t k
        band += row // ROWS * ROWS * self.d + row % ROWS
        for k in range(self.d):
            band[k * ROWS] = -2 * place[k * PANEL]

    cdef inline void fill_tile(
        self, const float* rows, Py_ssize_t many, Py_ssize_t first, Py_ssize_t count,
        float* tile,
    ) noexcept nogil:
        cdef const float* panel = column_at(self.panels, self.d, first)
        if many == 1:
            multiply(<OneRow*>NULL, rows, panel, self.base + first, count, self.d, tile)
        else:
            multiply(
                <SixRows*>NULL, rows, panel, self.base + first, count, self.d, tile
            )

    cdef void sift(
        self, const float* tile, Py_ssize_t first, Py_ssize_t count, Py_ssize_t slot,
        TopK* kept,
    ) noexcept nogil:
        """Add the columns whose key, (tile + own base) / (both eases), is in reach."""
        cdef Py_ssize_t i, j, other, column = self.column_of[slot]
        cdef float key, base = self.base[column], ease = self.ease[column]
        cdef const float* eases = self.ease + first
        cdef floats scale = spread_floats(-kept.cutoff)
        cdef floats reach = spread_floats(kept.cutoff * ease - base)
        cdef unsigned int hits
        cdef int v
        for i from 0 <= i < count by PANEL:
            hits = 0
            for v in range(2):
                j = i + v * FLOAT_LANES
                hits |= floats_at_most(
                    multiply_add(scale, load_floats(eases + j), load_floats(tile + j)),
                    reach,
                ) << v * FLOAT_LANES
            if hits:
                while hits:
                    j = i + lowest_bit(hits)
                    hits &= hits - 1
                    other = self.slot_at[first + j]
                    if other != slot and (
                        self.group == NULL or self.group[other] != self.group[slot]
                    ):
                        key = max(tile[j] + base, <float>0) / (eases[j] + ease)
                        add(kept, other, key)
                scale = spread_floats(-kept.cutoff)
                reach = spread_floats(kept.cutoff * ease - base)

    cdef void sift_back(
        self, const float* tile, Py_ssize_t first, Py_ssize_t count, Py_ssize_t row
    ) noexcept nogil:
        """Add a row to the lists of the columns that have it in reach."""
        cdef float base = self.base[row], ease = self.ease[row], key
        cdef Py_ssize_t i, j
        cdef unsigned int hits
        cdef floats eases
        for i from 0 <= i < count by FLOAT_LANES:
            eases = load_floats(self.ease + first + i) + spread_floats(ease)
            hits = floats_at_most(
                load_floats(tile + i) + spread_floats(base),
                load_floats(self.cutoffs + first + i) * eases,
            )
            while hits:
                j = i + lowest_bit(hits)
                hits &= hits - 1
                if j < count:
                    key = max(tile[j] + base, <float>0) / (self.ease[first + j] + ease)
                    add(self.lists + first + j, self.slot_at[row], key)
                    self.cutoffs[first + j] = self.lists[first + j].cutoff

    cdef void rank_band(
        self, const int* slots, Py_ssize_t many, TopK* lists, Py_ssize_t first,
        Py_ssize_t stop, int worker, bint both_ways,
    ) noexcept nogil:
        cdef float[ROWS * TILE] tile
        cdef const float* products
        cdef float* band = self.bands + worker * BAND * self.d
        cdef Py_ssize_t top, row, count, column
        for row in range(many):
            self.take_row(band, row, self.column_of[slots[row]])
        while first < stop:
            count = min(self.run, stop - first)
            for top from 0 <= top < many by ROWS:
                self.fill_tile(band + top * self.d, many - top, first, count, tile)
                for row in range(top, min(top + ROWS, many)):
                    products = &tile[(row - top) * TILE]
                    self.sift(products, first, count, slots[row], lists + row)
                    if both_ways:
                        column = self.column_of[slots[row]]
                        self.sift_back(products, first, count, column)
            first += count

    cdef int rank_all(self, TopK* lists) except -1 nogil:
        # Each product serves both its ends. In a turn, the squares (i, j) with the
        # same i + j, modulo their number, touch no list twice. The diagonal goes
        # first, in turn -1: in a sorted table it gives the lists tight cutoffs.
        cdef Py_ssize_t turn, sides = (self.width + SIDE - 1) // SIDE
        self.lists, self.count = lists, sides
        for turn in range(-1, sides):
            self.turn, self.clusters.team.done = turn, 0.4 * (turn + 1) / (sides + 1)
            self.clusters.team.run(square_block, <void*>self, sides)
        return 0

    cdef void rank_square(self, Py_ssize_t i, int worker) noexcept nogil:
        cdef Py_ssize_t top, j = (self.turn + self.count - i) % self.count
        cdef Py_ssize_t stop = min((i + 1) * SIDE, self.width)
        if self.turn < 0:
            j = i
        elif i >= j:
            return
        for top from i * SIDE <= top < stop by BAND:
            self.rank_band(
                self.slot_at + top, min(stop - top, BAND), self.lists + top, j * SIDE,
                min((j + 1) * SIDE, self.width), worker, i != j,
            )
        for top in range(i * SIDE, stop):
            self.cutoffs[top] = self.lists[top].cutoff

    cdef inline Py_ssize_t share_columns(
        self, Py_ssize_t rows, Py_ssize_t most
    ) except -1 nogil:
        """Cut the columns into equal spans that are each worth a thread's while."""
        cdef double work = self.width * (0.3 + 0.05 * self.d) * rows
        cdef Py_ssize_t shares = max(min(most, self.clusters.team.worth(work)), 1)
        self.span = (self.width + shares * PANEL - 1) // (shares * PANEL) * PANEL
        return (self.width + self.span - 1) // self.span

    cdef int rank(
        self, const int* slots, Py_ssize_t count, TopK* lists
    ) except -1 nogil:
        cdef Py_ssize_t share, shares, i, room = 2 * lists.wanted
        self.slots, self.lists, self.count = slots, lists, count
        if count > 1:
            return self.clusters.team.run(
                band_block, <void*>self, (count + self.band - 1) // self.band
            )
        if self.clusters.by_members:
            return self.rank_by_members(slots[0], lists)
        shares = self.share_columns(1, min(2 * self.width // room, <int>MOST_SHARES))
        if shares == 1:
            self.rank_band(slots, 1, lists, 0, self.width, 0, False)
            return 0
        for share in range(shares):
            self.partial[share] = TopK(
                self.entries + share * room, 0, lists.wanted, lists.cutoff
            )
        self.clusters.team.run(span_block, <void*>self, shares)
        for share in range(shares):
            lists.cutoff = min(lists.cutoff, self.partial[share].cutoff)
        for share in range(shares):
            for i in range(share * room, share * room + self.partial[share].count):
                add(lists, self.entries[i].slot, self.entries[i].key)
        return 0

    cdef void rank_span(self, Py_ssize_t share, int worker) noexcept nogil:
        cdef TopK kept = self.partial[share]
        cdef Py_ssize_t first = share * self.span
        self.rank_band(
            self.slots, 1, &kept, first, min(first + self.span, self.width), worker,
            False,
        )
        self.partial[share] = kept

    cdef int rank_by_members(self, Py_ssize_t slot, TopK* kept) except -1 nogil:
        """Total the bounds from each member to each point, then by cluster."""
        cdef Roster roster = self.clusters.roster(slot)
        cdef Py_ssize_t other, i, row, top = 0
        cdef Py_ssize_t shares = self.share_columns(roster.count, self.width)
        cdef bint longest = self.clusters.method == COMPLETE
        cdef double key, value
        memset(self.totals, 0, self.width * sizeof(double))
        while top < roster.count:
            self.members = Roster(
                min(self.band, roster.count - top), roster.points + top,
                roster.shares + top,
            )
            for row in range(self.members.count):
                self.take_row(
                    self.bands, row, self.column_of[<int>self.members.points[row]]
                )
            self.clusters.team.run(members_block, <void*>self, shares)
            self.clusters.team.poll()
            top += self.members.count
        for other in range(self.clusters.n):
            roster, key = self.clusters.roster(other), 0
            if roster.count and other != slot and self.clusters.is_indexed(other):
                for i in range(roster.count):
                    value = self.totals[self.column_of[<int>roster.points[i]]]
                    key = max(key, value) if longest else key + roster.shares[i] * value
                add(kept, other, <float>(key * key))
        return 0

    cdef void total_members(self, Py_ssize_t share) noexcept nogil:
        cdef float[ROWS * TILE] tile
        cdef Py_ssize_t first = share * self.span, top, row, count, j
        cdef Py_ssize_t stop = min(first + self.span, self.width)
        cdef Py_ssize_t many = self.members.count
        cdef bint longest = self.clusters.method == COMPLETE
        cdef double weight, value
        cdef double* totals
        cdef float base
        while first < stop:
            count, totals = min(self.run, stop - first), self.totals + first
            for top from 0 <= top < many by ROWS:
                self.fill_tile(
                    self.bands + top * self.d, many - top, first, count, tile
                )
                for row in range(top, min(top + ROWS, many)):
                    base = self.base[self.column_of[<int>self.members.points[row]]]
                    weight = self.members.shares[row]
                    for j in range(count):
                        value = sqrtf(
                            max(tile[(row - top) * TILE + j] + base, <float>0)
                        )
                        totals[j] = (
                            max(totals[j], value) if longest
                            else totals[j] + weight * value
                        )
            first += count

    cdef void rank_block(self, Py_ssize_t block, int worker) noexcept nogil:
        cdef Py_ssize_t top = block * self.band
        self.rank_band(
            self.slots + top, min(self.band, self.count - top), self.lists + top, 0,
            self.width, worker, False,
        )


cdef void write_block(void* rough, Py_ssize_t block, int worker) noexcept nogil:
    cdef Py_ssize_t column
    for column in range(block * TILE, min((block + 1) * TILE, (<Float32Bounds>rough).width)):
        (<Float32Bounds>rough).write(column, worker)


cdef void band_block(void* rough, Py_ssize_t block, int worker) noexcept nogil:
    (<Float32Bounds>rough).rank_block(block, worker)


cdef void square_block(void* rough, Py_ssize_t block, int worker) noexcept nogil:
    (<Float32Bounds>rough).rank_square(block, worker)


cdef void span_block(void* rough, Py_ssize_t share, int worker) noexcept nogil:
    (<Float32Bounds>rough).rank_span(share, worker)


cdef void members_block(void* rough, Py_ssize_t share, int worker) noexcept nogil:
    (<Float32Bounds>rough).total_members(share)
