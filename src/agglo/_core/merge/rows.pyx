"""Lazy rows: clusters under any metric, without copying or writing the input.

A cluster gets a contiguous row of distances when it is first needed. Columns are
never written. Instead a log lists the columns that merges have changed, and a row
catches up, from the rows of those columns, just before it is used. A dead column
points at a row of infinities, so catching up also masks it. When enough are dead,
all rows are compacted in order, which keeps the lowest slot first.

Each row ends with the minima of its blocks, so that after a few merges its nearest
cluster is found without another scan.
"""

cimport cython
from libc.math cimport INFINITY

from agglo._core.distances cimport Source
from agglo._core.merge.leaders cimport (
    Leader,
    Leaders,
    drop_merged,
    enter,
    enter_run,
    first_floor,
)
from agglo._core.merge.rules cimport (
    CENTROID,
    WARD,
    Method,
    Union,
    update_row,
    weigh_row,
)
from agglo._core.merge.space cimport Neighbour, Space
from agglo._core.merge.spans cimport (
    BLOCK,
    PADDING,
    RUN,
    Spans,
    divide,
    least_of,
    locate,
    padded,
    under,
)
from agglo._core.simd cimport (
    LANES,
    doubles,
    least_lane,
    load,
    lowest_bit,
    prefetch,
    smaller,
    spread,
)
from agglo._core.team cimport Team

cdef enum:
    # Only this many unmerged points keep a row, which bounds a long chain's memory.
    POINT_ROWS = 32
    AHEAD = 32
    PAGE = 1 << 18  # distances in a huge page
    # A row that is no further behind the log than this is mended in place.
    RECENT = 24
    # A point that has no row, or a scratch row that must be filled.
    EMPTY = -1


cdef struct Row:
    double* values
    Py_ssize_t column
    Py_ssize_t seen  # how much of the log it has caught up with, or EMPTY


cdef inline Py_ssize_t blocks_in(Py_ssize_t width) noexcept nogil:
    return (width + BLOCK - 1) // BLOCK


cdef inline Py_ssize_t stride_for(Py_ssize_t width) noexcept nogil:
    # An odd number of cache lines spreads a column over all the cache's sets.
    return padded(width) + padded(blocks_in(width)) + 8


def room_needed(n):
    """Count the distances that the rows of n points can take at worst.

    That is n / 2 pairs, with a quarter of the columns dead.
    """
    return (min(n, POINT_ROWS) + 4) * stride_for(n) + n * (stride_for(n) + 192) // 3


@cython.final
cdef class LazyRows(Space):
    """The clusters of a source's points. `weights` is None or their starting sizes."""

    cdef Source source
    cdef Method method
    cdef bint weigh_ward
    cdef Py_ssize_t width, live, stride, logged, rows_made, rows_free, points_loaded
    # By slot.
    cdef Py_ssize_t* column_of
    cdef int* version
    cdef Leaders* leaders
    # By column. `born` is a union's place in the log, and -1 for a point.
    cdef Py_ssize_t* slot_at
    cdef Py_ssize_t* seen
    cdef Py_ssize_t* born
    cdef double** row
    cdef double* size
    cdef double* floor
    # By block: how far the last union came under the floors, if it did.
    cdef double* undercut
    cdef Py_ssize_t* log
    cdef double* blank
    cdef double* scratch
    cdef double* arena
    cdef Py_ssize_t touched, room
    cdef double** free
    cdef Py_ssize_t[POINT_ROWS] recent_points
    # The job in hand.
    cdef Row first, second
    cdef Union joining
    cdef Spans spans
    cdef Py_ssize_t moved
    cdef Py_ssize_t* kept
    cdef Py_ssize_t* holder

    def __init__(self, Source source, int method, weights, Team team not None):
        cdef Py_ssize_t c, n = source.n, room = padded(n)
        cdef const double[::1] sizes
        self.source, self.team, self.method = source, team, <Method>method
        self.n = self.width = self.live = n
        self.one_sided = self.quadratic = True
        self.stride = stride_for(n)
        self.column_of = self.buffers.indices(10 * n + 2)
        self.slot_at, self.seen = self.column_of + n, self.column_of + 2 * n
        self.born, self.holder = self.column_of + 3 * n, self.column_of + 4 * n
        self.log, self.kept = self.column_of + 5 * n, self.column_of + 7 * n
        self.row = <double**>self.buffers.take(2 * n, sizeof(double*))
        self.free = self.row + n
        self.size = self.buffers.reals(4 * room + self.stride)
        self.floor, self.blank = self.size + room, self.size + 2 * room
        self.undercut, self.scratch = self.size + 3 * room, self.size + 4 * room
        self.room = room_needed(n)
        self.arena = self.buffers.reals(self.room)
        for c in range(n):
            self.column_of[c] = self.slot_at[c] = c
            self.row[c], self.born[c] = NULL, -1
        for c in range(room):
            self.size[c], self.floor[c], self.blank[c] = 1, 0, INFINITY
        if method >= CENTROID:
            self.leaders = <Leaders*>self.buffers.take(n, sizeof(Leaders))
            self.version = self.buffers.ints(n)
            for c in range(n):
                self.version[c] = self.leaders[c].count = 0
        if weights is not None:
            sizes = weights
            self.weigh_ward = method == WARD
            for c in range(n):
                self.size[c] = sizes[c]

    cdef int touch_ahead(self) except -1 nogil:
        """Have each thread fault in pages of its own, rather than all the same one."""
        cdef Py_ssize_t pages = 2 * self.team.size
        if self.n > 4000 and self.touched < (self.rows_made + 2) * self.stride:
            self.touched = max(self.touched, self.rows_made * self.stride)
            if self.touched + pages * PAGE <= self.room:
                self.team.run(touch_block, <void*>self, pages)
                self.touched += pages * PAGE
        return 0

    cdef Row open_row(self, Py_ssize_t column) noexcept nogil:
        """Give a column a row if it has none. The caller must bring it up to date."""
        cdef Py_ssize_t oldest, turn = self.points_loaded % POINT_ROWS
        cdef Row opened = Row(self.row[column], column, self.seen[column])
        self.seen[column] = self.logged
        if opened.values != NULL:
            return opened
        if self.points_loaded >= POINT_ROWS:
            oldest = self.column_of[self.recent_points[turn]]
            if oldest >= 0 and self.born[oldest] < 0 and oldest != self.first.column:
                self.release(oldest, NULL)
        self.recent_points[turn] = self.slot_at[column]
        self.points_loaded += 1
        if self.rows_free:
            self.rows_free -= 1
            self.row[column] = self.free[self.rows_free]
        else:
            self.row[column] = self.arena + self.rows_made * self.stride
            self.rows_made += 1
        self.pad(self.row[column])
        return Row(self.row[column], column, EMPTY)

    cdef inline double* minima_of(self, double* values) noexcept nogil:
        return values + padded(self.width)

    cdef inline void pad(self, double* values) noexcept nogil:
        cdef Py_ssize_t c, blocks = blocks_in(self.width)
        for c in range(self.width, padded(self.width)):
            values[c] = INFINITY
        for c in range(blocks, padded(blocks)):
            self.minima_of(values)[c] = INFINITY

    cdef inline void find_minima(
        self, double* values, Py_ssize_t start, Py_ssize_t stop
    ) noexcept nogil:
        cdef double* minima = self.minima_of(values)
        cdef Py_ssize_t first
        for first from start <= first < stop by BLOCK:
            minima[first // BLOCK] = least_of(values + first, min(stop - first, BLOCK))

    cdef inline void release(self, Py_ssize_t column, double* instead) noexcept nogil:
        if self.row[column] != NULL:
            self.free[self.rows_free] = self.row[column]
            self.rows_free += 1
        self.row[column] = instead

    cdef inline void plan(self, Row row, Py_ssize_t start, double each) noexcept nogil:
        """Share out catching a row up from `start`, and `each` nanoseconds a column."""
        cdef double before = each, after = each
        cdef double fetching = 1.5 if self.width < 2000 else 5
        # About half of the log is live, and so far away in memory.
        after += 0.5 * fetching * (self.logged - max(row.seen, 0)) / self.width
        before = after
        if row.seen == EMPTY:
            before = max(self.source.cost_before + each, after + self.source.cost)
            after += self.source.cost
        divide(
            &self.spans, self.team.size, start, max(row.column, start), self.width,
            before, after,
        )

    cdef void catch_up(self, Row row, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
        """Bring a span of a row up to date."""
        cdef int[RUN + 1] mine
        cdef Py_ssize_t i, count, entry = max(row.seen, 0), end = self.logged
        cdef const Py_ssize_t* log = self.log
        cdef double** rows = self.row
        if row.seen == EMPTY:
            self.source.fill(row.column, start, stop, row.values + start)
            if self.weigh_ward:
                weigh_row(self.size[row.column], row.values, self.size, start, stop)
            if start <= row.column < stop:
                row.values[row.column] = INFINITY
        if self.width < 1024 and stop - start == self.width:  # all is in the cache
            for i in range(entry, end):
                row.values[log[i]] = rows[log[i]][row.column]
            return
        while entry < end:
            count = 0
            for i in range(entry, min(entry + RUN, end)):
                mine[count] = log[i]
                count += <size_t>(log[i] - start) < <size_t>(stop - start)
            entry += RUN
            for i in range(count):
                prefetch(rows[mine[i]] + row.column, 0, 2)
                if i >= AHEAD:
                    row.values[mine[i - AHEAD]] = rows[mine[i - AHEAD]][row.column]
            for i in range(max(count - AHEAD, 0), count):
                row.values[mine[i]] = rows[mine[i]][row.column]

    cdef int refresh(self, Row row, Py_ssize_t start) except -1 nogil:
        """Bring a row and its minima up to date, from column `start` on."""
        cdef Py_ssize_t entry, c, first
        cdef double old
        cdef double* minima = self.minima_of(row.values)
        cdef Py_ssize_t few = min(RECENT, self.width // 64 + 2)
        if row.seen == EMPTY or self.logged - row.seen > few:
            self.first = row
            self.plan(row, start, 0.25)
            return self.team.run(refresh_block, <void*>self, self.spans.count)
        for entry in range(row.seen, self.logged):
            c = self.log[entry]
            old, row.values[c] = row.values[c], self.row[c][row.column]
            if row.values[c] <= minima[c // BLOCK]:
                minima[c // BLOCK] = row.values[c]
            elif old == minima[c // BLOCK]:
                first = c - c % BLOCK
                self.find_minima(row.values, first, min(first + BLOCK, self.width))
        return 0

    cdef void refresh_span(self, Py_ssize_t span) noexcept nogil:
        cdef Py_ssize_t start = self.spans.edges[span]
        cdef Py_ssize_t stop = self.spans.edges[span + 1]
        self.catch_up(self.first, start, stop)
        self.find_minima(self.first.values, start, stop)

    cdef int nearest(
        self, Py_ssize_t slot, Py_ssize_t previous, Neighbour* found
    ) except -1 nogil:
        self.touch_ahead()
        self.first.column = -1
        cdef Row row = self.open_row(self.column_of[slot])
        self.refresh(row, 0)
        cdef double* minima = self.minima_of(row.values)
        cdef double least = least_of(minima, blocks_in(self.width))
        cdef Py_ssize_t start
        found[0] = Neighbour(previous, least)
        if previous < 0 or row.values[self.column_of[previous]] != least:
            start = locate(minima, 0, least) * BLOCK
            found.slot = self.slot_at[locate(row.values, start, least)]
        return 0

    cdef int candidate(self, Py_ssize_t slot, Neighbour* found) except -1 nogil:
        cdef Py_ssize_t block, after, column = self.column_of[slot]
        cdef Leaders* leaders = self.leaders + slot
        cdef double floor
        cdef Row row
        drop_merged(leaders, self.version)
        if leaders.count == 0 or leaders.items[0].distance >= self.floor[column]:
            if self.born[column] < 0:
                row = Row(self.scratch, column, EMPTY)
                self.pad(self.scratch)
                self.refresh(row, column + 1)
            else:
                row = self.open_row(column)
                self.refresh(row, 0)
            leaders.count = 0
            after = min(self.width - column - 1, RUN)
            floor = first_floor(row.values + column + 1, after)
            for block in range((column + 1) // BLOCK, blocks_in(self.width)):
                if self.minima_of(row.values)[block] < floor:
                    enter_run(
                        leaders, row.values, self.slot_at,
                        max(block * BLOCK, column + 1),
                        min((block + 1) * BLOCK, self.width), self.version, &floor,
                    )
            self.floor[column] = floor
        found[0] = take_lead(leaders)
        return 0

    cdef int first_candidates(self, Neighbour* found) except -1 nogil:
        cdef Py_ssize_t slot
        if self.n * self.n * self.source.cost < 3e6:
            self.find_first(0, self.n)
        else:
            self.team.run(first_candidates_block, <void*>self, (self.n + 6) // 8)
        for slot in range(self.n - 1):
            found[slot] = take_lead(self.leaders + slot)
        return 0

    cdef void find_first(self, Py_ssize_t low, Py_ssize_t high) noexcept nogil:
        cdef double[RUN] run
        cdef Py_ssize_t column, start, count, c
        cdef double floor
        for column in range(low, min(high, self.n - 1)):
            floor = INFINITY
            for start from column + 1 <= start < self.n by RUN:
                count = min(self.n - start, RUN)
                self.source.fill(column, start, start + count, run)
                for c in range(count, padded(count)):
                    run[c] = INFINITY
                if start == column + 1:
                    floor = first_floor(run, count)
                enter_run(
                    self.leaders + column, run, self.slot_at + start, 0, count,
                    self.version, &floor,
                )
            self.floor[column] = floor

    cdef double distance(self, Py_ssize_t a, Py_ssize_t b) except -1 nogil:
        cdef double value
        a, b = self.column_of[a], self.column_of[b]
        if self.born[a] < self.born[b]:
            a, b = b, a
        if self.born[a] >= 0:
            return self.row[a][b]
        self.source.fill(a, b, b + 1, &value)
        return value

    cdef Py_ssize_t overtaken(self, Py_ssize_t slot, Neighbour* found) except -1 nogil:
        cdef Py_ssize_t c, start, count = 0, column = self.column_of[slot]
        cdef unsigned int hits
        cdef const double* values = self.row[column]
        cdef int version = self.version[slot]
        cdef Leaders* leaders
        for start from 0 <= start < column by PADDING:
            if not self.undercut[start // BLOCK] < 0:
                continue
            hits = under(values + start, self.floor + start, column - start)
            while hits:
                c = start + lowest_bit(hits)
                hits &= hits - 1
                leaders = self.leaders + self.slot_at[c]
                drop_merged(leaders, self.version)
                enter(leaders, Leader(slot, version, values[c]), self.floor + c)
                if values[c] < leaders.key:
                    leaders.key = values[c]
                    found[count] = Neighbour(self.slot_at[c], values[c])
                    count += 1
        return count

    cdef int merge(self, Py_ssize_t a, Py_ssize_t b, double height) except -1 nogil:
        if 4 * (self.width - self.live) > self.width + 32:
            self.compact()
        cdef Py_ssize_t gone = self.column_of[a], stays = self.column_of[b]
        self.touch_ahead()
        self.first.column = stays
        self.first = self.open_row(gone)
        self.second = self.open_row(stays)
        self.joining = Union(self.size[gone], self.size[stays], height)
        # A long way behind, each row needs the threads shared out in its own way.
        if self.width > 2000 and (
            self.first.seen == EMPTY or self.first.seen < self.logged - 8 * RECENT
        ):
            self.refresh(self.first, 0)
            self.first.seen = self.logged
        self.plan(self.second, 0, 1.2 if self.method >= WARD else 0.5)
        self.team.run(merge_block, <void*>self, self.spans.count)

        self.size[stays] += self.size[gone]
        self.release(gone, self.blank)
        self.column_of[a] = -1
        self.source.retire(gone)
        self.source.retire(stays)
        # A column is logged again, not moved, so each row's place stays right.
        self.log[self.logged], self.log[self.logged + 1] = gone, stays
        self.born[stays] = self.logged + 1
        self.logged += 2
        self.seen[stays] = self.logged
        self.live -= 1
        if self.leaders != NULL:
            self.version[a], self.version[b] = -1, self.n - self.live
            self.leaders[b].count = 0
        return 0

    cdef void merge_span(self, Py_ssize_t span) noexcept nogil:
        # Each row is infinite at its own column, so the union's is at both.
        cdef Py_ssize_t c, first, stop
        cdef Py_ssize_t start = self.spans.edges[span], end = self.spans.edges[span + 1]
        cdef double* values = self.second.values
        self.catch_up(self.first, start, end)
        self.catch_up(self.second, start, end)
        for first from start <= first < end by RUN:
            stop = min(first + RUN, end)
            update_row(
                self.method, self.joining, self.first.values + first, values + first,
                self.size + first, (stop - first + 7) // 8 * 8,
            )
            self.find_minima(values, first, stop)
            if self.leaders != NULL:
                for c from first <= c < min(stop, self.second.column) by BLOCK:
                    self.undercut[c // BLOCK] = least_margin(
                        values + c, self.floor + c, min(stop - c, BLOCK)
                    )

    cdef int compact(self) except -1 nogil:
        """Drop the dead columns and the free rows, and shorten the log to match."""
        cdef Py_ssize_t c, old, entry, count = 0, rows = 0
        cdef Py_ssize_t* new_place = self.kept + self.n  # of each entry of the log
        for entry in range(self.logged):
            new_place[entry], old = count, self.log[entry]
            self.log[count] = self.slot_at[old]
            count += self.row[old] != self.blank and self.born[old] == entry
        new_place[self.logged] = count
        self.logged, count = count, 0
        for c in range(self.rows_made):
            self.holder[c] = -1
        for old in range(self.width):
            self.kept[count] = old
            count += self.row[old] != self.blank
        for c in range(count):
            old = self.kept[c]
            self.slot_at[c], self.row[c] = self.slot_at[old], self.row[old]
            self.size[c], self.floor[c] = self.size[old], self.floor[old]
            self.born[c] = new_place[self.born[old]] if self.born[old] >= 0 else -1
            self.column_of[self.slot_at[c]] = c
            if self.row[c] != NULL:
                self.seen[c] = new_place[self.seen[old]]
                self.holder[(self.row[c] - self.arena) // self.stride] = c
        for entry in range(self.logged):
            self.log[entry] = self.column_of[self.log[entry]]
        for c in range(self.rows_made):
            self.holder[rows] = self.holder[c]
            rows += self.holder[c] >= 0
        self.source.keep(self.kept, count)
        self.width, self.stride = count, stride_for(count)
        self.rows_made, self.rows_free = rows, 0
        return self.move_rows()

    cdef int move_rows(self) except -1 nogil:
        """Pack the rows at the new stride, in waves that overwrite no unread row."""
        cdef Py_ssize_t wave
        self.moved = 0
        while self.moved < self.rows_made:
            wave = (self.row[self.holder[self.moved]] - self.arena) // self.stride
            wave = min(wave, self.rows_made) - self.moved
            if wave < 2 or self.width < 4 * RUN:
                wave = 1
            self.team.run(move_row_block, <void*>self, wave)
            self.moved += wave
        return 0

    cdef void move_row(self, Py_ssize_t place) noexcept nogil:
        cdef Py_ssize_t c, column = self.holder[place]
        cdef const Py_ssize_t* kept = self.kept
        cdef const double* old = self.row[column]
        cdef double* new = self.arena + place * self.stride
        for c in range(self.width):
            new[c] = old[kept[c]]
        self.pad(new)
        self.find_minima(new, 0, self.width)
        self.row[column] = new


cdef inline Neighbour take_lead(Leaders* leaders) noexcept nogil:
    leaders.key = leaders.items[0].distance
    return Neighbour(leaders.items[0].slot, leaders.key)


cdef inline double least_margin(
    const double* values, const double* floors, Py_ssize_t count
) noexcept nogil:
    cdef doubles least = spread(0)
    cdef Py_ssize_t c
    for c from 0 <= c < count by LANES:
        least = smaller(load(values + c) - load(floors + c), least)
    return least_lane(least)


cdef void touch_block(void* rows, Py_ssize_t page, int worker) noexcept nogil:
    cdef double* start = (<LazyRows>rows).arena + (<LazyRows>rows).touched + page * PAGE
    cdef Py_ssize_t i
    for i in range(PAGE - 1, 0, -512):
        start[i] = 0


cdef void refresh_block(void* rows, Py_ssize_t span, int worker) noexcept nogil:
    (<LazyRows>rows).refresh_span(span)


cdef void merge_block(void* rows, Py_ssize_t span, int worker) noexcept nogil:
    (<LazyRows>rows).merge_span(span)


cdef void move_row_block(void* rows, Py_ssize_t block, int worker) noexcept nogil:
    (<LazyRows>rows).move_row((<LazyRows>rows).moved + block)


cdef void first_candidates_block(
    void* rows, Py_ssize_t block, int worker
) noexcept nogil:
    (<LazyRows>rows).find_first(8 * block, 8 * block + 8)
