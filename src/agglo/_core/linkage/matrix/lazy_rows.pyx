"""Lazy rows: clusters under any metric, without copying or writing the input.

A cluster gets a contiguous row of distances when it is first needed. Columns are
never written. Instead a log lists the columns that merges have changed, and a row
catches up, from the rows of those columns, just before it is used. A dead column
points at a row of infinities, so catching up also masks it. When enough are dead,
all rows are compacted in order, which keeps the lowest slot first.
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
from agglo._core.linkage.matrix.block_minima cimport (
    find_minima,
    first_least,
    first_least_from,
    mend,
    minima_of,
    pad,
    stride_for,
)
from agglo._core.linkage.matrix.row_pool cimport (
    Arena,
    give_back,
    place_of,
    take_row,
    touch_ahead,
)
from agglo._core.linkage.matrix.spans cimport (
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
from agglo._core.linkage.space cimport Neighbour, Space
from agglo._core.runtime.simd cimport (
    LANES,
    doubles,
    larger,
    least_lane,
    load,
    lowest_bit,
    prefetch,
    smaller,
    spread,
    store,
)
from agglo._core.runtime.threads cimport Team
from agglo._core.structures.sorted_set cimport SortedSet, count_below, discard, insert

cdef enum:
    # Only this many unmerged points keep a row, which bounds a long chain's memory.
    POINT_ROWS = 32
    AHEAD = 32
    CACHED = 1024  # rows narrower than this all stay in the cache
    # A row that is no further behind the log than this is mended in place.
    RECENT = 24
    # A point that has no row, or a scratch row that must be filled.
    EMPTY = -1


cdef struct Row:
    double* values
    Py_ssize_t column
    Py_ssize_t seen  # how much of the log it has caught up with, or EMPTY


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
    cdef Py_ssize_t width, live, logged, points_loaded
    cdef Py_ssize_t* column_of  # by slot
    # By column. `born` is a union's place in the log, and -1 for a point.
    cdef Py_ssize_t* slot_at
    cdef Py_ssize_t* seen
    cdef Py_ssize_t* born
    cdef double** row
    cdef double* size
    cdef double* key  # the distance to each column's candidate, if it has one
    # By block: how far the last union came under the keys, if it did.
    cdef double* undercut
    cdef double* mask  # infinite for a dead column, else minus infinity
    cdef int* log
    cdef SortedSet unions  # the columns of the live ones
    cdef double* blank
    cdef double* scratch
    cdef Arena arena
    cdef Py_ssize_t[POINT_ROWS] recent_points
    # The job in hand.
    cdef Row first, second
    cdef Union joining
    cdef Spans spans
    cdef Neighbour* firsts  # NULL unless clusters have candidates
    cdef Py_ssize_t moved
    cdef Py_ssize_t* kept
    cdef Py_ssize_t* holder

    def __init__(self, Source source, method, weights, Team team not None):
        cdef Py_ssize_t c, n = source.n, room = padded(n)
        cdef const double[::1] sizes
        self.source, self.team, self.method = source, team, read_method(method)
        self.n = self.width = self.live = n
        self.one_sided = self.quadratic = True
        self.arena.stride, self.arena.room = stride_for(n), room_needed(n)
        self.arena.start = self.buffers.reals(self.arena.room + PADDING)
        self.column_of = self.buffers.indices(8 * n + 2)
        self.slot_at, self.seen = self.column_of + n, self.column_of + 2 * n
        self.born, self.holder = self.column_of + 3 * n, self.column_of + 4 * n
        self.kept = self.column_of + 5 * n
        self.log, self.unions.items = self.buffers.ints(2 * n), self.buffers.ints(n)
        self.row = <double**>self.buffers.take(2 * n, sizeof(double*))
        self.arena.spares = self.row + n
        self.size = self.buffers.reals(5 * room + stride_for(n) + PADDING)
        self.key, self.blank = self.size + room, self.size + 2 * room
        self.undercut, self.mask = self.size + 3 * room, self.size + 4 * room
        self.scratch = self.size + 5 * room
        for c in range(n):
            self.column_of[c] = self.slot_at[c] = c
            self.row[c], self.born[c] = NULL, -1
        for c in range(room):
            self.size[c], self.key[c], self.mask[c] = 1, 0, -INFINITY
            self.blank[c] = INFINITY
        if weights is not None:
            sizes = weights
            self.weigh_ward = self.method.formula == WARD
            for c in range(n):
                self.size[c] = sizes[c]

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
        self.row[column] = take_row(&self.arena)
        pad(self.row[column], self.width)
        return Row(self.row[column], column, EMPTY)

    cdef inline void release(self, Py_ssize_t column, double* instead) noexcept nogil:
        if self.row[column] != NULL:
            give_back(&self.arena, self.row[column])
        self.row[column] = instead

    cdef inline int plan(self, Row row, Py_ssize_t start, double each) except -1 nogil:
        """Share out catching a row up from `start`, and `each` nanoseconds a column."""
        cdef double before = each, after = each
        cdef double fetching = 1.5 if self.width < 2000 else 5
        # About half of the log is live, and so far away in memory.
        after += 0.5 * fetching * (self.logged - max(row.seen, 0)) / self.width
        before = after
        if row.seen == EMPTY:
            before = max(self.source.cost_before + each, after + self.source.cost)
            after += self.source.cost
        return divide(
            &self.spans, self.team, start, max(row.column, start), self.width,
            before, after,
        )

    cdef inline void fetch(
        self, Row row, const int* columns, Py_ssize_t count
    ) noexcept nogil:
        """Copy some of a row's distances from the rows of their columns."""
        cdef double** rows = self.row
        cdef Py_ssize_t i, ahead = min(count, AHEAD) if self.width >= CACHED else count
        for i in range(ahead if ahead < count else 0):
            prefetch(rows[columns[i]] + row.column, 0, 2)
        for i in range(count - ahead):
            prefetch(rows[columns[i + AHEAD]] + row.column, 0, 2)
            row.values[columns[i]] = rows[columns[i]][row.column]
        for i in range(count - ahead, count):
            row.values[columns[i]] = rows[columns[i]][row.column]

    cdef void load_point(
        self, Row row, Py_ssize_t start, Py_ssize_t stop
    ) noexcept nogil:
        cdef const double* mask = self.mask
        cdef Py_ssize_t c, low = 0, high = self.unions.count
        self.source.fill(row.column, start, stop, row.values + start)
        if self.weigh_ward:
            weigh_row(self.size[row.column], row.values, self.size, start, stop)
        for c from start <= c < stop by LANES:
            store(row.values + c, larger(load(row.values + c), load(mask + c)))
        if start <= row.column < stop:
            row.values[row.column] = INFINITY
        if start:
            low = count_below(self.unions, start)
        if stop < self.width:
            high = count_below(self.unions, stop)
        self.fetch(row, self.unions.items + low, high - low)

    cdef void catch_up(self, Row row, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
        """Bring a span of a row up to date."""
        cdef int[RUN + 1] mine
        cdef Py_ssize_t i, count, entry, end = self.logged
        cdef const int* log = self.log
        if row.seen == EMPTY:
            self.load_point(row, start, stop)
        elif stop - start == self.width:
            self.fetch(row, log + row.seen, end - row.seen)
        else:
            for entry from row.seen <= entry < end by RUN:
                count = 0
                for i in range(entry, min(entry + RUN, end)):
                    mine[count] = log[i]
                    count += <size_t>(log[i] - start) < <size_t>(stop - start)
                self.fetch(row, mine, count)

    cdef inline bint is_recent(self, Py_ssize_t seen) noexcept nogil:
        """Say whether mending a row's minima is quicker than finding them anew."""
        return self.logged - seen <= min(RECENT, self.width // 64 + 2)

    cdef int refresh(self, Row row, Py_ssize_t start) except -1 nogil:
        """Bring a row and its minima up to date, from column `start` on."""
        cdef Py_ssize_t entry, c
        if row.seen == EMPTY or not self.is_recent(row.seen):
            self.first = row
            self.plan(row, start, 0.25)
            return self.team.run(refresh_block, <void*>self, self.spans.count)
        for entry in range(row.seen, self.logged):
            c = self.log[entry]
            mend(row.values, self.width, c, self.row[c][row.column])
        return 0

    cdef void refresh_span(self, Py_ssize_t span) noexcept nogil:
        cdef Py_ssize_t start = self.spans.edges[span]
        cdef Py_ssize_t stop = self.spans.edges[span + 1]
        self.catch_up(self.first, start, stop)
        find_minima(self.first.values, self.width, start, stop)

    cdef int nearest(
        self, Py_ssize_t slot, Py_ssize_t previous, Neighbour* found
    ) except -1 nogil:
        touch_ahead(&self.arena, self.team)
        self.first.column = -1
        cdef Row row = self.open_row(self.column_of[slot])
        self.refresh(row, 0)
        cdef Py_ssize_t best = first_least(row.values, self.width)
        found[0] = Neighbour(self.slot_at[best], row.values[best])
        if previous >= 0 and row.values[self.column_of[previous]] == found.distance:
            found.slot = previous
        return 0

    cdef Py_ssize_t within(
        self, Py_ssize_t slot, double limit, Neighbour* found
    ) except -1 nogil:
        cdef double* values = self.row[self.column_of[slot]]
        cdef Py_ssize_t c, first, count = 0
        for first from 0 <= first < self.width by BLOCK:
            if minima_of(values, self.width)[first // BLOCK] <= limit:
                for c in range(first, min(first + BLOCK, self.width)):
                    if values[c] <= limit:
                        found[count] = Neighbour(self.slot_at[c], values[c])
                        count += 1
        return count

    cdef int candidate(self, Py_ssize_t slot, Neighbour* found) except -1 nogil:
        cdef Py_ssize_t column = self.column_of[slot]
        cdef Row row = Row(self.scratch, column, EMPTY)
        if self.born[column] < 0:
            pad(self.scratch, self.width)
            self.refresh(row, column + 1)
        else:
            row = self.open_row(column)
            self.refresh(row, 0)
        cdef Py_ssize_t best = first_least_from(row.values, self.width, column + 1)
        found[0] = Neighbour(self.slot_at[best], row.values[best])
        self.key[column] = found.distance
        return 0

    cdef int first_candidates(self, Neighbour* found) except -1 nogil:
        self.firsts = found
        if self.n * self.n * self.source.cost < 3e6:
            self.find_first(0, self.n)
            return 0
        return self.team.run(first_candidates_block, <void*>self, (self.n + 6) // 8)

    cdef void find_first(self, Py_ssize_t low, Py_ssize_t high) noexcept nogil:
        cdef double[RUN] run
        cdef Py_ssize_t column, start, count, c
        cdef Neighbour best
        cdef double least
        for column in range(low, min(high, self.n - 1)):
            best = Neighbour(0, INFINITY)
            for start from column + 1 <= start < self.n by RUN:
                count = min(self.n - start, RUN)
                self.source.fill(column, start, start + count, run)
                for c in range(count, padded(count)):
                    run[c] = INFINITY
                least = least_of(run, count)
                if least < best.distance:
                    best = Neighbour(start + locate(run, 0, least), least)
            self.firsts[column], self.key[column] = best, best.distance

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
        for start from 0 <= start < column by PADDING:
            if not self.undercut[start // BLOCK] < 0:
                continue
            hits = under(values + start, self.key + start, column - start)
            while hits:
                c = start + lowest_bit(hits)
                hits &= hits - 1
                found[count] = Neighbour(self.slot_at[c], values[c])
                self.key[c] = values[c]
                count += 1
        return count

    cdef int merge(self, Py_ssize_t a, Py_ssize_t b, double height) except -1 nogil:
        if 4 * (self.width - self.live) > self.width + 32:
            self.compact()
        cdef Py_ssize_t gone = self.column_of[a], stays = self.column_of[b]
        touch_ahead(&self.arena, self.team)
        self.first.column = stays
        self.first = self.open_row(gone)
        self.second = self.open_row(stays)
        self.joining = Union(
            self.size[gone], self.size[stays], height, self.method.parameter
        )
        # A long way behind, each row needs the threads shared out in its own way.
        if self.width > 2000 and (
            self.first.seen == EMPTY or self.first.seen < self.logged - 8 * RECENT
        ):
            self.refresh(self.first, 0)
            self.first.seen = self.logged
        self.plan(self.second, 0, 1.2 if self.method.euclidean else 0.5)
        self.team.run(merge_block, <void*>self, self.spans.count)

        self.size[stays] += self.size[gone]
        self.release(gone, self.blank)
        self.column_of[a], self.mask[gone] = -1, INFINITY
        if self.born[gone] >= 0:
            discard(&self.unions, gone)
        if self.born[stays] < 0:
            insert(&self.unions, stays)
        self.source.retire(gone)
        self.source.retire(stays)
        # A column is logged again, not moved, so each row's place stays right.
        self.log[self.logged], self.log[self.logged + 1] = gone, stays
        self.born[stays] = self.logged + 1
        self.logged += 2
        self.seen[stays] = self.logged
        self.live -= 1
        return 0

    cdef void merge_span(self, Py_ssize_t span) noexcept nogil:
        # Each row is infinite at its own column, so the union's is at both.
        cdef Py_ssize_t first, count
        cdef Py_ssize_t start = self.spans.edges[span], end = self.spans.edges[span + 1]
        cdef double* values = self.second.values
        cdef double* minima = minima_of(values, self.width)
        self.catch_up(self.first, start, end)
        self.catch_up(self.second, start, end)
        # In blocks this short, the scans run while the square roots are waited for.
        for first from start <= first < end by BLOCK:
            count = min(end - first, BLOCK)
            update_row(
                self.method.formula, self.joining, self.first.values + first,
                values + first, self.size + first, (count + 7) // 8 * 8,
            )
            minima[first // BLOCK] = least_of(values + first, count)
            if self.firsts != NULL and first < self.second.column:
                self.undercut[first // BLOCK] = least_margin(
                    values + first, self.key + first, count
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
        for c in range(self.arena.made):
            self.holder[c] = -1
        for old in range(self.width):
            self.kept[count] = old
            count += self.row[old] != self.blank
        self.unions.count = 0
        for c in range(count):
            old = self.kept[c]
            self.mask[c], self.unions.items[self.unions.count] = -INFINITY, c
            self.unions.count += self.born[old] >= 0
            self.slot_at[c], self.row[c] = self.slot_at[old], self.row[old]
            self.size[c], self.key[c] = self.size[old], self.key[old]
            self.born[c] = new_place[self.born[old]] if self.born[old] >= 0 else -1
            self.column_of[self.slot_at[c]] = c
            if self.row[c] != NULL:
                self.seen[c] = new_place[self.seen[old]]
                self.holder[place_of(&self.arena, self.row[c])] = c
        for entry in range(self.logged):
            self.log[entry] = self.column_of[self.log[entry]]
        for c in range(self.arena.made):
            self.holder[rows] = self.holder[c]
            rows += self.holder[c] >= 0
        self.source.keep(self.kept, count)
        self.width, self.arena.stride = count, stride_for(count)
        self.arena.made, self.arena.spare = rows, 0
        return self.move_rows()

    cdef int move_rows(self) except -1 nogil:
        """Pack the rows at the new stride, in waves that overwrite no unread row."""
        cdef Py_ssize_t wave
        self.moved = 0
        while self.moved < self.arena.made:
            wave = place_of(&self.arena, self.row[self.holder[self.moved]])
            wave = min(wave, self.arena.made) - self.moved
            if wave < 2 or self.width < 4 * RUN:
                wave = 1
            self.team.run(move_row_block, <void*>self, wave)
            self.moved += wave
        return 0

    cdef void move_row(self, Py_ssize_t place) noexcept nogil:
        cdef Py_ssize_t c, column = self.holder[place]
        cdef const Py_ssize_t* kept = self.kept
        cdef const double* old = self.row[column]
        cdef double* new = self.arena.start + place * self.arena.stride
        for c in range(self.width):
            new[c] = old[kept[c]]
        pad(new, self.width)
        if self.is_recent(self.seen[column]):
            find_minima(new, self.width, 0, self.width)
        self.row[column] = new


cdef inline double least_margin(
    const double* values, const double* keys, Py_ssize_t count
) noexcept nogil:
    cdef doubles least = spread(0)
    cdef Py_ssize_t c
    for c from 0 <= c < count by LANES:
        least = smaller(load(values + c) - load(keys + c), least)
    return least_lane(least)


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
