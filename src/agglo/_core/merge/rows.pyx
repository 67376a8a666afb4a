"""Lazy rows: clusters under any metric, without copying or writing the input.

A cluster gets a contiguous row of distances when it is first needed. Columns are
never written. Instead a log lists the columns that merges have changed, and a row
catches up, from the rows of those columns, just before it is used. A dead column
points at a row of infinities, so catching up also masks it. When enough are dead,
all rows are compacted in order, which keeps the lowest slot first.
"""

cimport cython
from libc.math cimport INFINITY

from agglo._core.distances cimport Source
from agglo._core.merge.rules cimport (
    AVERAGE,
    CENTROID,
    COMPLETE,
    MEDIAN,
    WARD,
    WEIGHTED,
    Method,
    Union,
    merged,
    ward_factor,
)
from agglo._core.merge.space cimport Neighbour, Space
from agglo._core.merge.stripes cimport (
    MOST_SHARES,
    PADDING,
    STRIPE,
    Finding,
    count_shares,
    first_minimum,
    least_of,
    locate,
    note_stripe,
    padded,
)
from agglo._core.simd cimport LANES, at_most, load, lowest_bit, prefetch
from agglo._core.team cimport Team

cdef enum:
    # Only this many unmerged points keep a row, which bounds a long chain's memory.
    POINT_ROWS = 32
    AHEAD = 32
    # A point that has no row, or a scratch row that must be filled.
    EMPTY = -1


cdef struct Row:
    double* values
    Py_ssize_t column
    Py_ssize_t seen  # how much of the log it has caught up with, or EMPTY


cdef inline Py_ssize_t stride_for(Py_ssize_t width) noexcept nogil:
    # An odd number of cache lines spreads a column over all the cache's sets.
    return padded(width) + 8


def room_needed(n):
    """Count the distances that the rows of n points can take at worst.

    That is n / 2 pairs, with a quarter of the columns dead.
    """
    return (min(n, POINT_ROWS) + 4) * (n + 64) + n * (n + 256) // 3


@cython.final
cdef class LazyRows(Space):
    """The clusters of a source's points. `weights` is None or their starting sizes."""

    cdef Source source
    cdef Method method
    cdef bint weigh_ward
    cdef Py_ssize_t width, live, stride, logged, rows_made, rows_free, points_loaded
    # By slot.
    cdef Py_ssize_t* column_of
    # By column. `born` is a union's place in the log, and -1 for a point.
    cdef Py_ssize_t* slot_at
    cdef Py_ssize_t* seen
    cdef Py_ssize_t* born
    cdef double** row
    cdef double* size
    cdef double* bound
    cdef Py_ssize_t* log
    cdef double* blank
    cdef double* scratch
    cdef double* arena
    cdef double** free
    cdef Py_ssize_t[POINT_ROWS] recent_points
    # The job in hand.
    cdef Row first, second
    cdef Union joining
    cdef Py_ssize_t start, moved
    cdef int shares
    cdef Finding[MOST_SHARES] findings
    cdef Neighbour* candidates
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
        self.size = self.buffers.reals(4 * room)
        self.bound, self.blank = self.size + room, self.size + 2 * room
        self.scratch = self.size + 3 * room
        self.arena = self.buffers.reals(room_needed(n))
        for c in range(n):
            self.column_of[c] = self.slot_at[c] = c
            self.row[c], self.born[c] = NULL, -1
        for c in range(room):
            self.size[c], self.bound[c], self.blank[c] = 1, 0, INFINITY
        if weights is not None:
            sizes = weights
            self.weigh_ward = method == WARD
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
        if self.rows_free:
            self.rows_free -= 1
            self.row[column] = self.free[self.rows_free]
        else:
            self.row[column] = self.arena + self.rows_made * self.stride
            self.rows_made += 1
        return Row(self.row[column], column, EMPTY)

    cdef inline void release(self, Py_ssize_t column, double* instead) noexcept nogil:
        if self.row[column] != NULL:
            self.free[self.rows_free] = self.row[column]
            self.rows_free += 1
        self.row[column] = instead

    cdef inline double cost_of(self, Row row) noexcept nogil:
        """Estimate the nanoseconds it takes to bring a row up to date."""
        if row.seen == EMPTY:
            return (self.width - self.start) * self.source.cost + 2 * self.logged
        return 2 * (self.logged - row.seen)

    cdef void catch_up(self, Row row, Py_ssize_t share) noexcept nogil:
        """Bring a share's stripes of a row up to date, from column `start` on."""
        cdef Py_ssize_t c, stop, first = self.first_stripe(share)
        if row.seen == EMPTY:
            while first < self.width:
                stop = min(first + STRIPE, self.width)
                self.source.fill(row.column, first, stop, row.values + first)
                if self.weigh_ward:
                    for c in range(first, stop):
                        row.values[c] *= ward_factor(self.size[row.column], self.size[c])
                if first <= row.column < stop:
                    row.values[row.column] = INFINITY
                for c in range(stop, padded(stop)):
                    row.values[c] = INFINITY
                first += self.shares * STRIPE
        self.replay_log(row, share)

    cdef inline Py_ssize_t first_stripe(self, Py_ssize_t share) noexcept nogil:
        cdef Py_ssize_t stripe = self.start // STRIPE
        return (stripe + ((share - stripe) & (self.shares - 1))) * STRIPE

    cdef inline void replay_log(self, Row row, Py_ssize_t share) noexcept nogil:
        cdef Py_ssize_t[STRIPE] mine
        cdef Py_ssize_t i, c, count, entry = max(row.seen, 0), end = self.logged
        cdef Py_ssize_t start = self.start, mask = self.shares - 1
        cdef double** rows = self.row
        if end - entry < 8 * AHEAD and mask == 0:
            for i in range(entry, end):
                row.values[self.log[i]] = rows[self.log[i]][row.column]
            return
        while entry < end:
            count = 0
            while entry < end and count < STRIPE:
                mine[count] = c = self.log[entry]
                count += ((<size_t>c // STRIPE & mask) == <size_t>share) & (c >= start)
                entry += 1
            for i in range(min(count, AHEAD)):
                prefetch(rows[mine[i]] + row.column, 0, 2)
            for i in range(count):
                if i + AHEAD < count:
                    prefetch(rows[mine[i + AHEAD]] + row.column, 0, 2)
                row.values[mine[i]] = rows[mine[i]][row.column]

    cdef int search(self, Neighbour* found) except -1 nogil:
        """Find the first minimum of row `first`, from column `start` on."""
        cdef double cost = self.cost_of(self.first) + 0.25 * (self.width - self.start)
        self.shares = count_shares(self.team.size, self.width - self.start, cost)
        self.team.run(search_share, <void*>self, self.shares)
        found[0] = first_minimum(self.findings, self.shares, self.first.values)
        found.slot = self.slot_at[found.slot]
        return 0

    cdef void search_stripes(self, Py_ssize_t share) noexcept nogil:
        cdef Py_ssize_t c, first = self.first_stripe(share), start = self.start
        cdef Neighbour best = Neighbour(0, INFINITY)
        cdef double* values = self.first.values
        self.catch_up(self.first, share)
        if first < start:  # the stripe that a one-sided search starts inside
            for c in range(start, min(padded(start), self.width)):
                if values[c] < best.distance:
                    best = Neighbour(c, values[c])
            note_stripe(&best, values, padded(start), min(first + STRIPE, self.width))
            first += self.shares * STRIPE
        while first < self.width:
            note_stripe(&best, values, first, min(first + STRIPE, self.width))
            first += self.shares * STRIPE
        self.findings[share].best = best

    cdef int nearest(
        self, Py_ssize_t slot, Py_ssize_t previous, Neighbour* found
    ) except -1 nogil:
        self.start, self.first.column = 0, -1
        self.first = self.open_row(self.column_of[slot])
        self.search(found)
        if previous >= 0:
            if self.first.values[self.column_of[previous]] == found.distance:
                found.slot = previous
        return 0

    cdef int candidate(self, Py_ssize_t slot, Neighbour* found) except -1 nogil:
        cdef Py_ssize_t column = self.column_of[slot]
        self.start = column + 1
        if self.row[column] == NULL:
            self.first = Row(self.scratch, column, EMPTY)
        else:
            self.first = Row(self.row[column], column, self.seen[column])
        self.search(found)
        self.bound[column] = found.distance
        return 0

    cdef int first_candidates(self, Neighbour* found) except -1 nogil:
        self.candidates = found
        if self.n * self.n * self.source.cost < 1e6:
            self.find_first(0, self.n - 1)
            return 0
        return self.team.run(first_candidates_block, <void*>self, (self.n + 6) // 8)

    cdef void find_first(self, Py_ssize_t low, Py_ssize_t high) noexcept nogil:
        cdef double[STRIPE] run
        cdef Py_ssize_t column, start, count, c
        cdef double least
        cdef Neighbour best
        for column in range(low, min(high, self.n - 1)):
            best = Neighbour(0, INFINITY)
            for start from column + 1 <= start < self.n by STRIPE:
                count = min(self.n - start, STRIPE)
                self.source.fill(column, start, start + count, run)
                for c in range(count, padded(count)):
                    run[c] = INFINITY
                least = least_of(run, count)
                if least < best.distance:
                    best = Neighbour(start + locate(run, 0, least), least)
            self.candidates[column], self.bound[column] = best, best.distance

    cdef double distance(self, Py_ssize_t a, Py_ssize_t b) except -1 nogil:
        cdef double value
        a, b = self.column_of[a], self.column_of[b]
        if self.born[a] < self.born[b]:
            a, b = b, a
        if self.born[a] >= 0:
            return self.row[a][b]
        self.source.fill(a, b, b + 1, &value)
        return value

    cdef Py_ssize_t overtaken(self, Py_ssize_t slot, Neighbour* found) noexcept nogil:
        cdef Py_ssize_t c, start = 0, count = 0, column = self.column_of[slot]
        cdef const double* values = self.row[column]
        cdef unsigned int hits
        cdef int k
        for start from 0 <= start < column by PADDING:
            hits = 0
            for k in range(PADDING // LANES):
                c = start + k * LANES
                hits |= at_most(load(self.bound + c), load(values + c)) << k * LANES
            hits = ~hits
            while hits:
                c = start + lowest_bit(hits)
                hits &= hits - 1
                if c < column:
                    self.bound[c] = values[c]
                    found[count] = Neighbour(self.slot_at[c], values[c])
                    count += 1
        return count

    cdef int merge(self, Py_ssize_t a, Py_ssize_t b, double height) except -1 nogil:
        cdef Py_ssize_t gone = self.column_of[a], stays = self.column_of[b]
        self.start, self.first.column = 0, stays
        self.first = self.open_row(gone)
        self.second = self.open_row(stays)
        self.joining = Union(self.size[gone], self.size[stays], height)
        cdef double cost = self.cost_of(self.first) + self.cost_of(self.second)
        cost += self.width * (1 if self.method >= WARD else 0.4)
        self.shares = count_shares(self.team.size, self.width, cost)
        self.team.run(merge_share, <void*>self, self.shares)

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
        if 4 * (self.width - self.live) > self.width + 32:
            self.compact()
        return 0

    cdef void merge_stripes(self, Py_ssize_t share) noexcept nogil:
        # Each row is infinite at its own column, so the union's is at both.
        cdef Py_ssize_t first = share * STRIPE
        self.catch_up(self.first, share)
        self.catch_up(self.second, share)
        while first < self.width:
            update(
                self.method, self.joining, self.first.values + first,
                self.second.values + first, self.size + first,
                min((self.width - first + 7) // 8 * 8, STRIPE),
            )
            first += self.shares * STRIPE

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
            self.size[c], self.bound[c] = self.size[old], self.bound[old]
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
            if wave < 2 or self.width < 4 * STRIPE:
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
        for c in range(self.width, padded(self.width)):
            new[c] = INFINITY
        self.row[column] = new


cdef inline void update_by(
    Method method, Union u, const double* a, double* b, const double* size,
    Py_ssize_t count,
) noexcept nogil:
    cdef Py_ssize_t c
    for c in range(count):
        b[c] = merged(method, u, a[c], b[c], size[c])


cdef void update(
    Method method, Union u, const double* a, double* b, const double* size,
    Py_ssize_t count,
) noexcept nogil:
    # A constant method gives each formula its own vectorised loop.
    if method == COMPLETE:
        update_by(COMPLETE, u, a, b, size, count)
    elif method == AVERAGE:
        update_by(AVERAGE, u, a, b, size, count)
    elif method == WEIGHTED:
        update_by(WEIGHTED, u, a, b, size, count)
    elif method == WARD:
        update_by(WARD, u, a, b, size, count)
    elif method == CENTROID:
        update_by(CENTROID, u, a, b, size, count)
    else:
        update_by(MEDIAN, u, a, b, size, count)


cdef void search_share(void* rows, Py_ssize_t share, int worker) noexcept nogil:
    (<LazyRows>rows).search_stripes(share)


cdef void merge_share(void* rows, Py_ssize_t share, int worker) noexcept nogil:
    (<LazyRows>rows).merge_stripes(share)


cdef void move_row_block(void* rows, Py_ssize_t block, int worker) noexcept nogil:
    (<LazyRows>rows).move_row((<LazyRows>rows).moved + block)


cdef void first_candidates_block(
    void* rows, Py_ssize_t block, int worker
) noexcept nogil:
    (<LazyRows>rows).find_first(8 * block, 8 * block + 8)
