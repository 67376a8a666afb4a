"""A space for any metric, whose rows of distances are made and updated only on use.

The input is neither copied nor changed. A point gets a row when it is first needed, and
a union keeps the row of one of its parts. Writing a union's column would miss the cache
in every row, so the column is never written. Instead, the distance between two clusters
is always correct in the row of the younger one. Just before a row is used, it fetches
its distances from the rows of the unions made since its last use.

A cluster is *dead* once it has merged into another slot. Its column counts as infinite,
and such columns are dropped when there are many. This is the stored matrix approach
(see Müllner, arXiv:1109.2378) in another layout, with the same arithmetic.
"""

cimport cython
from libc.math cimport INFINITY

from agglo._core.distance.source cimport Source
from agglo._core.linkage.lance_williams cimport (
    Method,
    Union,
    read_method,
    update_row,
    weigh_row,
)
from agglo._core.linkage.matrix.block_minima cimport (
    change,
    find_minima,
    first_least,
    mask_row,
    minima_of,
    stride_for,
)
from agglo._core.linkage.matrix.columns cimport (
    Columns,
    drop_dead,
    list_unions,
    open_columns,
    record_merge,
)
from agglo._core.linkage.matrix.first_candidates cimport find_first_candidates
from agglo._core.linkage.matrix.row_pool cimport (
    RowPool,
    give_back,
    pack,
    take_row,
    touch_ahead,
)
from agglo._core.linkage.matrix.spans cimport (
    BLOCK,
    LINE,
    MOST_SPANS,
    PADDING,
    Spans,
    cut,
    padded,
    under,
)
from agglo._core.linkage.space cimport Neighbour, Space
from agglo._core.runtime.simd cimport at_most, load, lowest_bit, prefetch, spread
from agglo._core.runtime.threads cimport Team

cdef enum:
    # Only this many unmerged points keep a row, which bounds a long chain's memory.
    POINT_ROWS = 32
    # A core can wait for about this many cache misses at once.
    AHEAD = 128
    # Rows of up to this many distances in all, or 16 MB, are not worth shrinking early.
    SMALL = 1 << 21

# Rough nanoseconds, which decide only how threads share a row: for a distance from
# another row, for a column of a scan, and for a column of an average step. All steps
# are shared or none, or one thread would have to pull in the others' columns.
cdef double FETCH_COST = 3.5, SCAN_COST = 0.3, STEP_COST = 0.9


cdef struct Refresh:
    double* row
    Py_ssize_t column, seen
    Py_ssize_t start  # the first column that is wanted
    bint is_empty  # it must be filled from the source first


def room_needed(Py_ssize_t n):
    """Count the distances that the rows of n points can take at worst.

    The worst case has n / 2 unions of two points, a sixteenth of the columns dead, and
    the most padding. The rows of the points and of the current merge are added.
    """
    unions = (n // 2 + 1) * (stride_for(8 * n // 15) + 2 * PADDING)
    unions = max(unions, min((n // 2 + 1) * stride_for(n), SMALL))
    return unions + (min(n, POINT_ROWS) + 4) * stride_for(n)


@cython.final
cdef class LazyRows(Space):
    """The clusters of a source's points. `weights` is None or their starting sizes.

    The rows are kept in `room`, if that is given and large enough.
    """

    cdef Source source
    cdef Method method
    cdef bint weighs_points, has_keys
    cdef Columns columns
    cdef RowPool pool
    cdef double[::1] room
    # The slots of the points that were given rows last, in a ring.
    cdef int[POINT_ROWS] loaded
    cdef Py_ssize_t loaded_count
    # Bit k of word i is set if the last union is under the key of column 32 i + k.
    cdef unsigned int* overtakes
    # Room to work in.
    cdef double* spare_row
    cdef Py_ssize_t* spare_columns
    cdef int* unions_by_span
    # What the threads are to do.
    cdef Spans spans
    cdef Refresh refreshing
    cdef Union joining
    cdef const double* row_a
    cdef double* row_b

    def __init__(
        self, Source source, method, weights, Team team not None, double[::1] room=None
    ):
        cdef Py_ssize_t c, n = source.n
        cdef const double[::1] sizes
        self.source, self.team, self.method = source, team, read_method(method)
        self.n, self.one_sided, self.quadratic = n, True, True
        open_columns(&self.columns, n, self.buffers)
        self.pool.stride, self.pool.room = stride_for(n), room_needed(n)
        if room is None or room.shape[0] < self.pool.room + PADDING + LINE:
            self.pool.start = self.buffers.reals(self.pool.room + PADDING)
        else:
            self.room = room
            self.pool.start = &room[0] + -(<size_t>&room[0] // sizeof(double)) % LINE
        self.pool.free = <double**>self.buffers.take(n, sizeof(double*))
        self.overtakes = <unsigned int*>self.buffers.ints(padded(n) // PADDING)
        self.spare_row = self.buffers.reals(stride_for(n) + PADDING)
        self.spare_columns = self.buffers.indices(2 * n)
        self.unions_by_span = self.buffers.ints(min(team.size, MOST_SPANS) * padded(n))
        if weights is not None:
            sizes = weights
            self.weighs_points = self.method.grows_with_size
            for c in range(n):
                self.columns.size[c] = sizes[c]

    cdef double* row_of(self, Py_ssize_t column, Py_ssize_t in_use) except NULL nogil:
        """Return a column's row, up to date. Column `in_use`, or -1, keeps its own."""
        cdef Columns* columns = &self.columns
        cdef double* row = columns.row[column]
        cdef Py_ssize_t i, c, seen = columns.seen[column]
        columns.seen[column] = columns.time
        if row == NULL:
            row = self.make_row(column, in_use)
            self.refresh(Refresh(row, column, 0, 0, True))
        elif (columns.time - seen) * BLOCK > columns.width:
            self.refresh(Refresh(row, column, seen, 0, False))
        else:  # so few merges are new that most blocks need not be read
            for i in range(2 * seen, 2 * columns.time):
                c = columns.of_slot[columns.merged[i]]
                if c >= 0:
                    change(
                        row, columns.width, c,
                        columns.row[c][column] if columns.born[c] else INFINITY,
                    )
        return row

    cdef double* make_row(self, Py_ssize_t column, Py_ssize_t in_use) except NULL nogil:
        """Give a point an empty row, and take away the oldest if there are too many."""
        cdef Columns* columns = &self.columns
        cdef Py_ssize_t oldest, turn = self.loaded_count % POINT_ROWS
        if self.loaded_count >= POINT_ROWS:
            oldest = columns.of_slot[self.loaded[turn]]
            if oldest >= 0 and oldest != in_use and not columns.born[oldest]:
                self.release(oldest)
        self.loaded[turn] = columns.slot[column]
        self.loaded_count += 1
        touch_ahead(&self.pool, self.team)
        columns.row[column] = take_row(&self.pool)
        return columns.row[column]

    cdef inline void release(self, Py_ssize_t column) noexcept nogil:
        if self.columns.row[column] != NULL:
            give_back(&self.pool, self.columns.row[column])
            self.columns.row[column] = NULL

    cdef int refresh(self, Refresh job) except -1 nogil:
        """Bring a row and its minima up to date."""
        cdef Py_ssize_t start = job.start, width = self.columns.width
        cdef Py_ssize_t unions = self.pool.made - self.pool.free_count  # nearly
        cdef double fetched = min(self.columns.time - job.seen, unions) / <double>width
        cdef double points = max(self.n - self.columns.time - unions, 0) / <double>width
        # The time for a column before the row's own, and for one after it.
        cdef double before = SCAN_COST + FETCH_COST * fetched, after = before
        cdef double cost = STEP_COST
        if job.is_empty:
            cost = max(self.source.cost, cost)
            after += self.source.cost
            before = after + points * (self.source.cost_before - self.source.cost)
        cdef int threads = self.team.worth(width * cost)
        cut(&self.spans, threads, start, max(job.column, start), width, before, after)
        self.refreshing = job
        return self.team.run(refresh_block, <void*>self, self.spans.count)

    cdef void refresh_span(self, Py_ssize_t span) noexcept nogil:
        cdef Py_ssize_t edge = self.spans.edges[span], stop = self.spans.edges[span + 1]
        cdef Py_ssize_t start = min(max(edge, self.refreshing.start), stop)
        cdef Py_ssize_t i, column = self.refreshing.column
        cdef double* row = self.refreshing.row
        cdef double** rows = self.columns.row
        cdef const double* size = self.columns.size
        cdef int* unions = self.unions_by_span + span * padded(self.n)
        cdef Py_ssize_t count = list_unions(
            &self.columns, self.refreshing.seen, start - start % PADDING, stop, unions
        )
        for i in range(min(count, AHEAD)):
            prefetch(rows[unions[i]] + column, 0, 3)
        if self.refreshing.is_empty:
            self.source.fill(column, start, stop, row + start)
            if self.weighs_points:
                weigh_row(size[column], row, size, start, stop)
            if start <= column < stop:
                row[column] = INFINITY
        for i in range(count - AHEAD):
            prefetch(rows[unions[i + AHEAD]] + column, 0, 3)
            row[unions[i]] = rows[unions[i]][column]
        for i in range(max(count - AHEAD, 0), count):
            row[unions[i]] = rows[unions[i]][column]
        mask_row(row, self.columns.mask, self.columns.width, edge, stop)

    cdef int nearest(
        self, Py_ssize_t slot, Py_ssize_t previous, Neighbour* found
    ) except -1 nogil:
        cdef const double* row = self.row_of(self.columns.of_slot[slot], -1)
        cdef Py_ssize_t best = first_least(row, self.columns.width, 0)
        found[0] = Neighbour(self.columns.slot[best], row[best])
        if previous >= 0 and row[self.columns.of_slot[previous]] == found.distance:
            found.slot = previous
        return 0

    cdef Py_ssize_t within(
        self, Py_ssize_t slot, double limit, Neighbour* found
    ) except -1 nogil:
        cdef const double* row = self.columns.row[self.columns.of_slot[slot]]
        cdef Py_ssize_t c, first, count = 0, width = self.columns.width
        for first from 0 <= first < width by BLOCK:
            if at_most(load(minima_of(row, width, first)), spread(limit)):
                for c in range(first, min(first + BLOCK, width)):
                    if row[c] <= limit:
                        found[count] = Neighbour(self.columns.slot[c], row[c])
                        count += 1
        return count

    cdef int candidate(self, Py_ssize_t slot, Neighbour* found) except -1 nogil:
        cdef Py_ssize_t column = self.columns.of_slot[slot]
        cdef double* row = self.spare_row
        if self.columns.row[column] == NULL:
            # A point's earlier columns are the slow ones to read, so leave them out.
            self.refresh(Refresh(row, column, 0, column + 1, True))
        else:
            row = self.row_of(column, -1)
        cdef Py_ssize_t best = first_least(row, self.columns.width, column + 1)
        found[0] = Neighbour(self.columns.slot[best], row[best])
        self.columns.key[column] = found.distance
        return 0

    cdef int first_candidates(self, Neighbour* found) except -1 nogil:
        cdef Py_ssize_t c
        find_first_candidates(self.source, self.team, found)
        for c in range(self.n - 1):
            self.columns.key[c] = found[c].distance
        self.has_keys = True
        return 0

    cdef double distance(self, Py_ssize_t a, Py_ssize_t b) except -1 nogil:
        cdef double value
        a, b = self.columns.of_slot[a], self.columns.of_slot[b]
        if self.columns.born[a] < self.columns.born[b]:
            a, b = b, a
        if self.columns.born[a]:
            return self.columns.row[a][b]
        self.source.fill(a, b, b + 1, &value)
        return value

    cdef Py_ssize_t overtaken(self, Py_ssize_t slot, Neighbour* found) except -1 nogil:
        cdef Py_ssize_t c, first, count = 0, column = self.columns.of_slot[slot]
        cdef const double* row = self.columns.row[column]
        cdef unsigned int hits
        for first from 0 <= first < column by PADDING:
            hits = self.overtakes[<size_t>first // PADDING]
            while hits and first + lowest_bit(hits) < column:
                c = first + lowest_bit(hits)
                hits &= hits - 1
                found[count] = Neighbour(self.columns.slot[c], row[c])
                self.columns.key[c] = row[c]
                count += 1
        return count

    cdef int compact_if_due(self) except -1 nogil:
        """Drop the dead columns, once they are a quarter of all.

        That moves every row, so it is not done sooner, unless the rows have grown to
        half of a condensed matrix. Then a sixteenth is enough.
        """
        cdef Columns* columns = &self.columns
        cdef Py_ssize_t* kept = self.spare_columns
        cdef Py_ssize_t dead = columns.width - (self.n - columns.time)
        cdef Py_ssize_t used = self.pool.made * self.pool.stride
        cdef bint is_large = used > max(self.n * self.n // 4, <Py_ssize_t>SMALL)
        if (16 if is_large else 4) * dead > columns.width + PADDING:
            drop_dead(columns, kept)
            self.source.keep(kept, columns.width)
            pack(&self.pool, self.team, columns.row, kept, columns.width, kept + self.n)
        return 0

    cdef int merge(self, Py_ssize_t a, Py_ssize_t b, double height) except -1 nogil:
        cdef Columns* columns = &self.columns
        self.compact_if_due()
        a, b = columns.of_slot[a], columns.of_slot[b]
        self.row_a = self.row_of(a, b)
        self.row_b = self.row_of(b, a)
        self.joining = Union(
            columns.size[a], columns.size[b], height, self.method.parameter
        )
        cdef int threads = self.team.worth(columns.width * STEP_COST)
        cut(&self.spans, threads, 0, 0, columns.width, 1, 1)
        self.team.run(merge_block, <void*>self, self.spans.count)
        self.release(a)
        self.source.retire(a)
        self.source.retire(b)
        record_merge(columns, a, b)
        return 0

    cdef void merge_span(self, Py_ssize_t span) noexcept nogil:
        # Each row is infinite at its own column, so the union's is at both.
        cdef Py_ssize_t first, last, c, stop = padded(self.spans.edges[span + 1])
        cdef double* row = self.row_b
        # A block at a time, so that the scans overlap with the slow square roots.
        for first from self.spans.edges[span] <= first < stop by BLOCK:
            last = min(first + BLOCK, stop)
            update_row(
                self.method.formula, self.joining, self.row_a + first, row + first,
                self.columns.size + first, last - first,
            )
            find_minima(row, self.columns.width, first, last)
            if self.has_keys:
                for c from first <= c < last by PADDING:
                    self.overtakes[<size_t>c // PADDING] = under(
                        row + c, self.columns.key + c, PADDING
                    )


cdef void refresh_block(void* rows, Py_ssize_t span, int worker) noexcept nogil:
    (<LazyRows>rows).refresh_span(span)


cdef void merge_block(void* rows, Py_ssize_t span, int worker) noexcept nogil:
    (<LazyRows>rows).merge_span(span)
