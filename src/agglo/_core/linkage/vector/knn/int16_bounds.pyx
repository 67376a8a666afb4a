"""Compute lower bounds on the scores of all clusters, from 16-bit products.

`int16_columns.pxd` holds the rounded clusters. This file arranges the passes over them,
and shares each pass among the threads.
"""

cimport cython
from libc.stdint cimport int32_t
from libc.string cimport memcpy, memset

from agglo._core.linkage.vector.centroids cimport Clusters, MemberList
from agglo._core.linkage.vector.knn.brute_force cimport BruteForce
from agglo._core.linkage.vector.knn.int16_columns cimport (
    Columns,
    bounds,
    collect,
    drop_column,
    fill_tile,
    filter_for,
    open_columns,
    take_row,
    write_column,
)
from agglo._core.linkage.vector.knn.member_totals cimport (
    Totals,
    add_squares,
    list_clusters,
    note_members,
    open_totals,
)
from agglo._core.linkage.vector.knn.products cimport PANEL, ROWS, TILE
from agglo._core.runtime.simd cimport FLOAT_LANES, floats, spread_floats, store_floats
from agglo._core.structures.top_k cimport Entry, TopK, add

cdef enum:
    BAND = 8 * ROWS  # rows that pass over the columns together
    MOST_SHARES = 16  # of one row's columns, among threads
    RUN_WORDS = 24576  # in the columns that stay in the cache while a band passes
    TASK_WORDS = 1 << 30  # multiplied between two looks for Ctrl-C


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

    cdef Columns columns
    cdef int32_t* bands  # for each worker, a band of rows
    cdef Py_ssize_t run, band
    cdef Py_ssize_t side  # of the squares in which all pairs are ranked
    # The current job.
    cdef const int* slots
    cdef TopK* lists
    cdef Py_ssize_t count, span, turn
    # Passes alternate in direction, so each one starts with the columns that are still
    # in the cache.
    cdef bint backwards
    cdef TopK[MOST_SHARES * ROWS] partial
    cdef Entry* entries
    cdef MemberList members
    cdef Totals totals

    def __init__(self, Clusters clusters not None, double[::1] origin, double magnify):
        open_columns(&self.columns, clusters, &origin[0], magnify, self.buffers)
        cdef Py_ssize_t words = self.columns.words, room = self.columns.room
        cdef Py_ssize_t in_bands = clusters.team.size * BAND * words
        self.clusters, self.scale = clusters, magnify * magnify
        self.run = max(min(RUN_WORDS // words, <Py_ssize_t>TILE) // PANEL, 1) * PANEL
        self.band = min(max(TASK_WORDS // (room * words * ROWS), 1) * ROWS, BAND)
        if clusters.by_members:
            open_totals(
                &self.totals, clusters.n, clusters.method.takes_maximum, self.buffers
            )
        self.bands = <int32_t*>self.buffers.ints(in_bands)
        memset(self.bands, 0, in_bands * sizeof(int32_t))
        self.entries = <Entry*>self.buffers.take(2 * room + 64, sizeof(Entry))
        with nogil:
            self.write_all()

    cdef int write_all(self) except -1 nogil:
        cdef Py_ssize_t blocks = (self.columns.width + TILE - 1) // TILE
        return self.clusters.team.run(write_block, <void*>self, blocks)

    cdef void write_tile(self, Py_ssize_t block, int worker) noexcept nogil:
        cdef Py_ssize_t column, width = self.columns.width
        for column in range(block * TILE, min((block + 1) * TILE, width)):
            write_column(&self.columns, self.clusters, column, worker)

    cdef double error_at(self, Py_ssize_t slot) noexcept nogil:
        if self.clusters.by_members:
            slot = <Py_ssize_t>self.clusters.members_of(slot).points[0]
        cdef int column = self.columns.column_of[slot]
        return self.columns.error[column] / self.columns.h[column]

    cdef int centre_on(self, Py_ssize_t slot) except -1 nogil:
        cdef double each = self.clusters.work.costs.quantizing
        self.clusters.work.spend(self.columns.width * each)
        self.clusters.locate(slot, NULL, self.columns.origin, 1)
        return self.write_all()

    cdef void update(self, Py_ssize_t slot) noexcept nogil:
        if self.clusters.by_members:
            note_members(&self.totals, slot, self.clusters.members_of(slot))
        else:
            write_column(&self.columns, self.clusters, self.columns.column_of[slot], 0)

    cdef void remove(self, Py_ssize_t slot) noexcept nogil:
        if self.clusters.by_members:
            self.update(slot)
        else:
            drop_column(&self.columns, slot)

    cdef inline Py_ssize_t run_at(
        self, Py_ssize_t step, Py_ssize_t first, Py_ssize_t stop
    ) noexcept nogil:
        """Return the start of the next run, after `step` columns have been done."""
        if self.backwards:
            return first + (stop - first - 1) // self.run * self.run - step
        return first + step

    cdef void rank_band(
        self, const int* slots, Py_ssize_t many, TopK* lists, Py_ssize_t first,
        Py_ssize_t stop, int worker, bint both_ways,
    ) noexcept nogil:
        cdef int32_t[ROWS * TILE] tile
        cdef int32_t* band = self.bands + worker * BAND * self.columns.words
        cdef Py_ssize_t top, row, count, step, start = first
        for row in range(many):
            take_row(&self.columns, band, row, self.columns.column_of[slots[row]])
        for step from 0 <= step < stop - start by self.run:
            first = self.run_at(step, start, stop)
            count = min(self.run, stop - first)
            for top from 0 <= top < many by ROWS:
                fill_tile(&self.columns, band, top, many, first, count, tile)
                for row in range(top, min(top + ROWS, many)):
                    collect(
                        &self.columns, &tile[(row - top) * TILE], first, count,
                        self.columns.column_of[slots[row]], lists + row,
                        self.lists if both_ways else NULL, self.component,
                    )

    cdef int rank_all(self, TopK* lists) except -1 nogil:
        # Each product is used for both of its clusters. The matrix of pairs is cut into
        # squares. One turn takes the squares (i, j) with the same i + j, modulo their
        # number, so no two threads write the same list. The diagonal goes first, in
        # turn -1: in a sorted table it gives the lists tight cutoffs. Long sides pay
        # for copying the rows, and many sides keep the threads busy.
        self.side = min(max(self.columns.width // (64 * BAND), 1), 4) * 4 * BAND
        cdef Py_ssize_t turn, sides = (self.columns.width + self.side - 1) // self.side
        self.lists, self.count = lists, sides
        for turn in range(-1, sides):
            self.turn, self.clusters.team.done = turn, 0.4 * (turn + 1) / (sides + 1)
            self.clusters.team.run(square_block, <void*>self, sides)
        return 0

    cdef void rank_square(self, Py_ssize_t i, int worker) noexcept nogil:
        cdef Py_ssize_t top, j = (self.turn + self.count - i) % self.count
        cdef Py_ssize_t stop = min((i + 1) * self.side, self.columns.width)
        if self.turn < 0:
            j = i
        elif i >= j:
            return
        for top from i * self.side <= top < stop by BAND:
            self.rank_band(
                self.columns.slot_at + top, min(stop - top, BAND), self.lists + top,
                j * self.side, min((j + 1) * self.side, self.columns.width), worker,
                i != j,
            )
        for top in range(i * self.side, stop):
            self.columns.filters[top] = filter_for(self.lists[top].cutoff)

    cdef inline Py_ssize_t share_columns(
        self, double work, Py_ssize_t most
    ) except -1 nogil:
        """Count some work, and cut the columns into one span for each useful thread."""
        self.clusters.work.spend(work)
        self.backwards = not self.backwards
        cdef Py_ssize_t shares = max(min(most, self.clusters.team.worth(work)), 1)
        cdef Py_ssize_t width = self.columns.width
        self.span = (width + shares * PANEL - 1) // (shares * PANEL) * PANEL
        return (width + self.span - 1) // self.span

    cdef int rank(
        self, const int* slots, Py_ssize_t count, TopK* lists
    ) except -1 nogil:
        cdef Py_ssize_t row, part, shares, room = 2 * lists.k
        cdef double each = count * self.clusters.work.costs.product
        self.slots, self.lists, self.count = slots, lists, count
        if count > ROWS:
            self.clusters.work.spend(self.columns.width * each)
            return self.clusters.team.run(
                band_block, <void*>self, (count + self.band - 1) // self.band
            )
        if self.clusters.by_members and count == 1:
            return self.rank_by_members(slots[0], lists)
        shares = self.share_columns(
            self.columns.width * max(each, self.clusters.work.costs.lone_product),
            min(2 * self.columns.width // (room * count), <int>MOST_SHARES),
        )
        if shares == 1:
            self.rank_band(slots, count, lists, 0, self.columns.width, 0, False)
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
            self.slots, self.count, kept, first,
            min(first + self.span, self.columns.width), worker, False,
        )
        memcpy(parts, kept, self.count * sizeof(TopK))

    cdef int rank_by_members(self, Py_ssize_t slot, TopK* kept) except -1 nogil:
        """Total the bounds from each member to each point, then by cluster."""
        cdef MemberList members = self.clusters.members_of(slot)
        cdef Py_ssize_t row, top = 0
        cdef double each = 2 * self.clusters.work.costs.product
        each = members.count * each + 2 * self.clusters.work.costs.lone_product
        cdef Py_ssize_t width = self.columns.width
        cdef Py_ssize_t shares = self.share_columns(width * each, width)
        while top < members.count:
            self.members = MemberList(
                min(self.band, members.count - top), members.points + top,
                members.shares + top,
            )
            for row in range(self.members.count):
                take_row(&self.columns, self.bands, row, <int>self.members.points[row])
            self.clusters.team.run(members_block, <void*>self, shares)
            self.clusters.team.poll()
            top += self.members.count
        list_clusters(&self.totals, slot, kept)
        return 0

    cdef void total_members(self, Py_ssize_t share) noexcept nogil:
        cdef int32_t[ROWS * TILE] tile
        cdef Py_ssize_t start = share * self.span, first, step, top, row, count
        cdef Py_ssize_t stop = min(start + self.span, self.columns.width)
        cdef Py_ssize_t many = self.members.count
        for step from 0 <= step < stop - start by self.run:
            first = self.run_at(step, start, stop)
            count = min(self.run, stop - first)
            for top from 0 <= top < many by ROWS:
                fill_tile(&self.columns, self.bands, top, many, first, count, tile)
                for row in range(top, min(top + ROWS, many)):
                    self.add_member(row, &tile[(row - top) * TILE], first, count)

    cdef inline void add_member(
        self, Py_ssize_t member, const int32_t* products, Py_ssize_t first,
        Py_ssize_t count,
    ) noexcept nogil:
        cdef Py_ssize_t j, column = <int>self.members.points[member]
        cdef floats base = spread_floats(self.columns.base[column])
        cdef floats factor = spread_floats(self.columns.factor[column])
        cdef float[TILE] squares
        for j from 0 <= j < count by FLOAT_LANES:
            store_floats(
                &squares[j],
                bounds(&self.columns, products + j, first + j, base, factor),
            )
        add_squares(&self.totals, squares, self.members.shares[member], first, count)

    cdef void rank_block(self, Py_ssize_t block, int worker) noexcept nogil:
        cdef Py_ssize_t top = block * self.band
        self.rank_band(
            self.slots + top, min(self.band, self.count - top), self.lists + top, 0,
            self.columns.width, worker, False,
        )


cdef void write_block(void* job, Py_ssize_t block, int worker) noexcept nogil:
    (<Int16Bounds>job).write_tile(block, worker)


cdef void band_block(void* job, Py_ssize_t block, int worker) noexcept nogil:
    (<Int16Bounds>job).rank_block(block, worker)


cdef void square_block(void* job, Py_ssize_t block, int worker) noexcept nogil:
    (<Int16Bounds>job).rank_square(block, worker)


cdef void span_block(void* job, Py_ssize_t share, int worker) noexcept nogil:
    (<Int16Bounds>job).rank_span(share, worker)


cdef void members_block(void* job, Py_ssize_t share, int worker) noexcept nogil:
    (<Int16Bounds>job).total_members(share)
