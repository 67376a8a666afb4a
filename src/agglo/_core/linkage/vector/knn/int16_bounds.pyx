"""Bound the scores of all clusters from below, by 16-bit products.

A *column* stands for a centroid or, if clusters are scored by their members, for a
point. Values are taken from an origin among the data. Integer products and unfused
float32 arithmetic give the same keys on every CPU.
"""

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport int16_t, int32_t, uint64_t
from libc.string cimport memcpy, memset

from agglo._core.distance.rows cimport read_values
from agglo._core.distance.tile_product cimport place_in_panels
from agglo._core.linkage.lance_williams cimport COMPLETE
from agglo._core.linkage.vector.centroids cimport Clusters, MemberList, variance_of
from agglo._core.linkage.vector.knn.brute_force cimport BruteForce
from agglo._core.linkage.vector.knn.member_totals cimport (
    Totals,
    add_squares,
    list_clusters,
    note_members,
    open_totals,
)
from agglo._core.linkage.vector.knn.products cimport PANEL, ROWS, TILE, multiply
from agglo._core.linkage.vector.knn.quantize cimport Rounded, quantize
from agglo._core.runtime.simd cimport (
    FLOAT_LANES,
    floats,
    floats_at_most,
    if_less_floats,
    load_floats,
    load_ints,
    lowest_bit,
    spread_floats,
    store_floats,
    to_floats,
)
from agglo._core.structures.top_k cimport Entry, TopK, add

cdef enum:
    BAND = 8 * ROWS  # rows that pass over the columns together
    MOST_SHARES = 16  # of one row's columns, among threads
    FLAG_WORDS = TILE >> 6  # with a bit for each column of a tile
    RUN_WORDS = 24576  # in the columns that stay in the cache while a band passes
    TASK_WORDS = 1 << 30  # multiplied between two looks for Ctrl-C


cdef inline float filter_for(float cutoff) noexcept nogil:
    """Return a cutoff for the quick test, which rounds otherwise than a key does."""
    return cutoff * <float>(1 + 2.0**-20) if cutoff > 0 else -INFINITY


cdef inline void join_parts(
    TopK* whole, const TopK* parts, Py_ssize_t count, Py_ssize_t step
) noexcept nogil:
    """Add the lists of some spans of columns, which are `step` apart, to the whole."""
    cdef Py_ssize_t part, i
    for part from 0 <= part < count * step by step:
        whole.cutoff = min(whole.cutoff, parts[part].cutoff)
    for part from 0 <= part < count * step by step:
        for i in range(parts[part].count):
            add(whole, parts[part].entries[i].slot, parts[part].entries[i].key)


@cython.final
cdef class Int16Bounds(BruteForce):
    """Values are first taken from `origin`, and multiplied by `magnify`."""

    cdef Py_ssize_t d, words, width, run, band
    cdef Py_ssize_t side  # of the squares in which all pairs are ranked
    cdef double magnify
    cdef double* origin
    cdef int* column_of
    # By column. `quantize.pxd` explains the first four, and `centroids.pyx` h.
    cdef int32_t* panels
    cdef float* base
    cdef float* factor
    cdef float* error
    cdef float* h
    cdef float* filters  # of each column's list, while all are made
    cdef int* slot_at
    # For each worker: a band of rows, and room to round one row.
    cdef int32_t* bands
    cdef double* scratch
    # The job in hand.
    cdef const int* slots
    cdef TopK* lists
    cdef Py_ssize_t count, span, turn
    # Passes go to and fro, so each starts with the columns that are still in the cache.
    cdef bint backwards
    cdef TopK[MOST_SHARES * ROWS] partial
    cdef Entry* entries
    cdef MemberList members
    cdef Totals totals

    def __init__(self, Clusters clusters not None, double[::1] origin, double magnify):
        cdef Py_ssize_t slot, d = clusters.d, workers = clusters.team.size
        cdef Py_ssize_t room = (clusters.n + PANEL - 1) // PANEL * PANEL
        cdef Py_ssize_t words = (d + 1) // 2
        self.clusters, self.d, self.words, self.width = clusters, d, words, clusters.n
        self.magnify, self.scale = magnify, magnify * magnify
        self.run = max(min(RUN_WORDS // words, <Py_ssize_t>TILE) // PANEL, 1) * PANEL
        self.band = min(max(TASK_WORDS // (room * words * ROWS), 1) * ROWS, BAND)
        self.origin = self.buffers.reals(d)
        if clusters.by_members:
            is_complete = clusters.method.formula == COMPLETE
            open_totals(&self.totals, clusters.n, is_complete, self.buffers)
        self.panels = <int32_t*>self.buffers.ints(room * words)
        self.base = <float*>self.buffers.take(5 * room, sizeof(float))
        self.factor, self.error = self.base + room, self.base + 2 * room
        self.h, self.filters = self.base + 3 * room, self.base + 4 * room
        self.slot_at, self.column_of = self.buffers.ints(room), self.buffers.ints(room)
        self.bands = <int32_t*>self.buffers.ints(workers * BAND * words)
        self.scratch = self.buffers.reals(workers * 2 * (d + 16))
        self.entries = <Entry*>self.buffers.take(2 * room + 64, sizeof(Entry))
        memset(self.base, 0, 5 * room * sizeof(float))
        memset(self.bands, 0, workers * BAND * words * sizeof(int32_t))
        memset(self.scratch, 0, workers * 2 * (d + 16) * sizeof(double))
        memset(self.panels + (room - PANEL) * words, 0, PANEL * words * sizeof(int32_t))
        memcpy(self.origin, &origin[0], d * sizeof(double))
        for slot in range(clusters.n):
            self.slot_at[slot] = self.column_of[slot] = slot
        with nogil:
            self.write_all()

    cdef int write_all(self) except -1 nogil:
        cdef Py_ssize_t blocks = (self.width + TILE - 1) // TILE
        return self.clusters.team.run(write_block, <void*>self, blocks)

    cdef void write(self, Py_ssize_t column, int worker) noexcept nogil:
        cdef Py_ssize_t k, slot = self.slot_at[column]
        cdef double* row = self.scratch + worker * 2 * (self.d + 16)
        cdef int16_t* integers = <int16_t*>(row + self.d + 16)
        cdef int32_t* place = place_in_panels(self.panels, self.words, column)
        cdef double variance = 0
        if self.clusters.by_members:
            read_values(&self.clusters.rows, slot, 0, self.d, row)
            for k in range(self.d):
                row[k] -= self.origin[k]
        else:
            self.clusters.locate(slot, self.origin, row, 1)
            variance = variance_of(self.clusters, slot) * self.scale
        for k in range(self.d):
            row[k] *= self.magnify
        cdef Rounded rounded = quantize(row, self.d, variance, integers)
        for k in range(self.words):
            memcpy(place + k * PANEL, integers + 2 * k, sizeof(int32_t))
        self.base[column], self.factor[column] = rounded.base, rounded.factor
        self.error[column] = rounded.error
        self.h[column] = <float>self.clusters.half_inverse_size(slot)

    cdef double error_at(self, Py_ssize_t slot) noexcept nogil:
        if self.clusters.by_members:
            slot = <Py_ssize_t>self.clusters.members_of(slot).points[0]
        return self.error[self.column_of[slot]] / self.h[self.column_of[slot]]

    cdef int centre_on(self, Py_ssize_t slot) except -1 nogil:
        self.clusters.work.spend(self.width * self.clusters.work.costs.quantizing)
        self.clusters.locate(slot, NULL, self.origin, 1)
        return self.write_all()

    cdef void update(self, Py_ssize_t slot) noexcept nogil:
        if self.clusters.by_members:
            note_members(&self.totals, slot, self.clusters.members_of(slot))
        else:
            self.write(self.column_of[slot], 0)

    cdef void remove(self, Py_ssize_t slot) noexcept nogil:
        if self.clusters.by_members:
            self.update(slot)
            return
        self.width -= 1
        cdef Py_ssize_t k, gone = self.column_of[slot], last = self.width
        cdef int32_t* hole = place_in_panels(self.panels, self.words, gone)
        cdef const int32_t* moved = place_in_panels(self.panels, self.words, last)
        for k in range(self.words):
            hole[k * PANEL] = moved[k * PANEL]
        self.base[gone], self.factor[gone] = self.base[last], self.factor[last]
        self.error[gone], self.h[gone] = self.error[last], self.h[last]
        self.slot_at[gone] = self.slot_at[last]
        self.column_of[self.slot_at[gone]] = gone

    cdef inline void take_row(
        self, int32_t* band, int row, Py_ssize_t column
    ) noexcept nogil:
        cdef const int32_t* place = place_in_panels(self.panels, self.words, column)
        cdef Py_ssize_t k
        band += row // ROWS * ROWS * self.words + row % ROWS
        for k in range(self.words):
            band[k * ROWS] = place[k * PANEL]

    cdef inline void fill_tile(
        self, const int32_t* rows, Py_ssize_t many, Py_ssize_t first, Py_ssize_t count,
        int32_t* tile,
    ) noexcept nogil:
        cdef const int32_t* panel = place_in_panels(self.panels, self.words, first)
        multiply(many, rows, panel, count, self.words, tile)

    cdef inline Py_ssize_t run_at(
        self, Py_ssize_t step, Py_ssize_t first, Py_ssize_t stop
    ) noexcept nogil:
        """Return the start of the run to take when `step` columns have been."""
        if self.backwards:
            return first + (stop - first - 1) // self.run * self.run - step
        return first + step

    cdef inline floats bounds(
        self, const int32_t* products, Py_ssize_t first, floats base, floats factor
    ) noexcept nogil:
        """Bound the squared distances from a row to a vector of columns."""
        return (load_floats(self.base + first) + base) - (
            to_floats(load_ints(products)) * load_floats(self.factor + first) * factor
        )

    cdef void collect(
        self, const int32_t* products, Py_ssize_t first, Py_ssize_t count,
        Py_ssize_t column, TopK* kept, bint both_ways,
    ) noexcept nogil:
        """Add the columns to a row's list; with `both_ways`, the row to theirs too."""
        cdef floats base = spread_floats(self.base[column]), squares, sums
        cdef floats factor = spread_floats(self.factor[column])
        cdef floats h = spread_floats(self.h[column])
        cdef floats own = spread_floats(filter_for(kept.cutoff)), limit = own
        cdef const float* others_h = self.h + first
        cdef const float* filters = self.filters + first
        cdef float[TILE] all_squares
        cdef uint64_t[FLAG_WORDS] flags
        cdef uint64_t hits = 0
        cdef Py_ssize_t i, j
        cdef int slot = self.slot_at[column], other
        cdef float key
        # Few columns pass, so they are first flagged in a loop without branches.
        for i in range(FLAG_WORDS):
            flags[i] = 0
        for i from 0 <= i < count by FLOAT_LANES:
            squares = self.bounds(products + i, first + i, base, factor)
            sums = load_floats(others_h + i) + h
            if both_ways:
                limit = if_less_floats(
                    own, load_floats(filters + i), load_floats(filters + i), own
                )
            store_floats(&all_squares[i], squares)
            hits = floats_at_most(squares, limit * sums)
            flags[i // 64] |= hits << i % 64
        for i from 0 <= i < count by 64:
            hits = flags[i // 64]
            while hits:
                j = i + lowest_bit(hits)
                hits &= hits - 1
                if j >= count:
                    return
                other = self.slot_at[first + j]
                if other == slot or (
                    self.component != NULL
                    and self.component[other] == self.component[slot]
                ):
                    continue
                key = max(all_squares[j], <float>0) / (others_h[j] + self.h[column])
                add(kept, other, key)
                if both_ways and key <= filters[j]:
                    add(self.lists + first + j, slot, key)
                    self.filters[first + j] = filter_for(self.lists[first + j].cutoff)

    cdef void rank_band(
        self, const int* slots, Py_ssize_t many, TopK* lists, Py_ssize_t first,
        Py_ssize_t stop, int worker, bint both_ways,
    ) noexcept nogil:
        cdef int32_t[ROWS * TILE] tile
        cdef int32_t* band = self.bands + worker * BAND * self.words
        cdef Py_ssize_t top, row, count, step, start = first
        for row in range(many):
            self.take_row(band, row, self.column_of[slots[row]])
        for step from 0 <= step < stop - start by self.run:
            first = self.run_at(step, start, stop)
            count = min(self.run, stop - first)
            for top from 0 <= top < many by ROWS:
                self.fill_tile(band + top * self.words, many - top, first, count, tile)
                for row in range(top, min(top + ROWS, many)):
                    self.collect(
                        &tile[(row - top) * TILE], first, count,
                        self.column_of[slots[row]], lists + row, both_ways,
                    )

    cdef int rank_all(self, TopK* lists) except -1 nogil:
        # Each product serves both its ends. In a turn, the squares (i, j) with the
        # same i + j, modulo their number, touch no list twice. The diagonal goes
        # first, in turn -1: in a sorted table it gives the lists tight cutoffs.
        # Long sides pay for copying the rows, and many sides keep the threads busy.
        self.side = min(max(self.width // (64 * BAND), 1), 4) * 4 * BAND
        cdef Py_ssize_t turn, sides = (self.width + self.side - 1) // self.side
        self.lists, self.count = lists, sides
        for turn in range(-1, sides):
            self.turn, self.clusters.team.done = turn, 0.4 * (turn + 1) / (sides + 1)
            self.clusters.team.run(square_block, <void*>self, sides)
        return 0

    cdef void rank_square(self, Py_ssize_t i, int worker) noexcept nogil:
        cdef Py_ssize_t top, j = (self.turn + self.count - i) % self.count
        cdef Py_ssize_t stop = min((i + 1) * self.side, self.width)
        if self.turn < 0:
            j = i
        elif i >= j:
            return
        for top from i * self.side <= top < stop by BAND:
            self.rank_band(
                self.slot_at + top, min(stop - top, BAND), self.lists + top,
                j * self.side, min((j + 1) * self.side, self.width), worker, i != j,
            )
        for top in range(i * self.side, stop):
            self.filters[top] = filter_for(self.lists[top].cutoff)

    cdef inline Py_ssize_t share_columns(
        self, double work, Py_ssize_t most
    ) except -1 nogil:
        """Spend some work, and cut the columns into spans that are worth a thread."""
        self.clusters.work.spend(work)
        self.backwards = not self.backwards
        cdef Py_ssize_t shares = max(min(most, self.clusters.team.worth(work)), 1)
        self.span = (self.width + shares * PANEL - 1) // (shares * PANEL) * PANEL
        return (self.width + self.span - 1) // self.span

    cdef int rank(
        self, const int* slots, Py_ssize_t count, TopK* lists
    ) except -1 nogil:
        cdef Py_ssize_t row, part, shares, room = 2 * lists.k
        cdef double each = count * self.clusters.work.costs.product
        self.slots, self.lists, self.count = slots, lists, count
        if count > ROWS:
            self.clusters.work.spend(self.width * each)
            return self.clusters.team.run(
                band_block, <void*>self, (count + self.band - 1) // self.band
            )
        if self.clusters.by_members and count == 1:
            return self.rank_by_members(slots[0], lists)
        shares = self.share_columns(
            self.width * max(each, self.clusters.work.costs.lone_product),
            min(2 * self.width // (room * count), <int>MOST_SHARES),
        )
        if shares == 1:
            self.rank_band(slots, count, lists, 0, self.width, 0, False)
            return 0
        for part in range(shares * count):
            self.partial[part] = TopK(
                self.entries + part * room, 0, lists.k, lists[part % count].cutoff
            )
        self.clusters.team.run(span_block, <void*>self, shares)
        for row in range(count):
            join_parts(lists + row, &self.partial[row], shares, count)
        return 0

    cdef void rank_span(self, Py_ssize_t share, int worker) noexcept nogil:
        cdef TopK[ROWS] kept  # a copy, away from the other threads' cache lines
        cdef TopK* parts = &self.partial[share * self.count]
        cdef Py_ssize_t first = share * self.span
        memcpy(kept, parts, self.count * sizeof(TopK))
        self.rank_band(
            self.slots, self.count, kept, first, min(first + self.span, self.width),
            worker, False,
        )
        memcpy(parts, kept, self.count * sizeof(TopK))

    cdef int rank_by_members(self, Py_ssize_t slot, TopK* kept) except -1 nogil:
        """Total the bounds from each member to each point, then by cluster."""
        cdef MemberList members = self.clusters.members_of(slot)
        cdef Py_ssize_t row, top = 0
        cdef double each = 2 * self.clusters.work.costs.product
        each = members.count * each + 2 * self.clusters.work.costs.lone_product
        cdef Py_ssize_t shares = self.share_columns(self.width * each, self.width)
        while top < members.count:
            self.members = MemberList(
                min(self.band, members.count - top), members.points + top,
                members.shares + top,
            )
            for row in range(self.members.count):
                self.take_row(self.bands, row, <int>self.members.points[row])
            self.clusters.team.run(members_block, <void*>self, shares)
            self.clusters.team.poll()
            top += self.members.count
        list_clusters(&self.totals, slot, kept)
        return 0

    cdef void total_members(self, Py_ssize_t share) noexcept nogil:
        cdef int32_t[ROWS * TILE] tile
        cdef Py_ssize_t start = share * self.span, first, step, top, row, count
        cdef Py_ssize_t stop = min(start + self.span, self.width)
        cdef Py_ssize_t many = self.members.count
        for step from 0 <= step < stop - start by self.run:
            first = self.run_at(step, start, stop)
            count = min(self.run, stop - first)
            for top from 0 <= top < many by ROWS:
                self.fill_tile(
                    self.bands + top * self.words, many - top, first, count, tile
                )
                for row in range(top, min(top + ROWS, many)):
                    self.add_member(row, &tile[(row - top) * TILE], first, count)

    cdef inline void add_member(
        self, Py_ssize_t member, const int32_t* products, Py_ssize_t first,
        Py_ssize_t count,
    ) noexcept nogil:
        cdef Py_ssize_t j, column = <int>self.members.points[member]
        cdef floats base = spread_floats(self.base[column])
        cdef floats factor = spread_floats(self.factor[column])
        cdef float[TILE] squares
        for j from 0 <= j < count by FLOAT_LANES:
            store_floats(
                &squares[j], self.bounds(products + j, first + j, base, factor)
            )
        add_squares(&self.totals, squares, self.members.shares[member], first, count)

    cdef void rank_block(self, Py_ssize_t block, int worker) noexcept nogil:
        cdef Py_ssize_t top = block * self.band
        self.rank_band(
            self.slots + top, min(self.band, self.count - top), self.lists + top, 0,
            self.width, worker, False,
        )


cdef void write_block(void* job, Py_ssize_t block, int worker) noexcept nogil:
    cdef Py_ssize_t column, width = (<Int16Bounds>job).width
    for column in range(block * TILE, min((block + 1) * TILE, width)):
        (<Int16Bounds>job).write(column, worker)


cdef void band_block(void* job, Py_ssize_t block, int worker) noexcept nogil:
    (<Int16Bounds>job).rank_block(block, worker)


cdef void square_block(void* job, Py_ssize_t block, int worker) noexcept nogil:
    (<Int16Bounds>job).rank_square(block, worker)


cdef void span_block(void* job, Py_ssize_t share, int worker) noexcept nogil:
    (<Int16Bounds>job).rank_span(share, worker)


cdef void members_block(void* job, Py_ssize_t share, int worker) noexcept nogil:
    (<Int16Bounds>job).total_members(share)
