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
from agglo._core.linkage.lance_williams cimport Method, Union, read_method
from agglo._core.linkage.matrix.block_minima cimport (
    change,
    first_least,
    minima_of,
    stride_for,
)
from agglo._core.linkage.matrix.columns cimport (
    Columns,
    drop_dead,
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
from agglo._core.linkage.matrix.spans cimport BLOCK, LINE, MOST_SPANS, PADDING, padded
from agglo._core.linkage.matrix.steps cimport Refresh, Step, take_step, threads_for
from agglo._core.linkage.space cimport Neighbour, Space
from agglo._core.runtime.simd cimport at_most, load, lowest_bit, spread
from agglo._core.runtime.threads cimport Team

cdef enum:
    # Only this many unmerged points keep a row, which bounds a long chain's memory.
    POINT_ROWS = 32
    # Rows of up to this many distances in all, or 16 MB, are not worth shrinking early.
    SMALL = 1 << 21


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
    cdef Columns columns
    cdef RowPool pool
    cdef double[::1] room
    # The slots of the points that were given rows last, in a ring.
    cdef int[POINT_ROWS] loaded
    cdef Py_ssize_t loaded_count
    # Room to work in.
    cdef double* spare_row
    cdef Py_ssize_t* spare_columns
    cdef Step step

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
        self.spare_row = self.buffers.reals(stride_for(n) + PADDING)
        self.spare_columns = self.buffers.indices(2 * n)
        cdef Step* step = &self.step
        step.source, step.columns = <void*>source, &self.columns
        step.formula = self.method.formula
        step.overtakes = <unsigned int*>self.buffers.ints(padded(n) // PADDING)
        step.unions_by_span = self.buffers.ints(min(team.size, MOST_SPANS) * padded(n))
        if weights is not None:
            sizes = weights
            step.weighs_points = self.method.grows_with_size
            for c in range(n):
                self.columns.size[c] = sizes[c]

    cdef double* row_of(self, Py_ssize_t column) except NULL nogil:
        """Return a column's row, up to date."""
        cdef double* row = self.request(column, -1)
        if self.step.refresh_count:
            self.run_step()
        return row

    cdef double* request(self, Py_ssize_t column, Py_ssize_t partner) except NULL nogil:
        """Return a column's row, which is up to date after the next step.

        `partner` is the column that it merges with in that step, or -1.
        """
        cdef Columns* columns = &self.columns
        cdef double* row = columns.row[column]
        cdef Py_ssize_t i, c, seen = columns.seen[column]
        cdef double value
        columns.seen[column] = columns.time
        if row == NULL:
            row = self.make_row(column, partner)
            self.add(Refresh(row, column, 0, 0, True))
        elif (columns.time - seen) * BLOCK > columns.width:
            self.add(Refresh(row, column, seen, 0, False))
        else:  # so few merges are new that most blocks need not be read
            for i in range(2 * seen, 2 * columns.time):
                c = columns.of_slot[columns.merged[i]]
                if c >= 0:
                    value = columns.row[c][column] if columns.born[c] else INFINITY
                    if partner < 0:
                        change(row, columns.width, c, value)
                    else:  # the merge renews all minima
                        row[c] = value
        return row

    cdef inline void add(self, Refresh job) noexcept nogil:
        self.step.refreshes[self.step.refresh_count] = job
        self.step.refresh_count += 1

    cdef inline int run_step(self) except -1 nogil:
        return take_step(&self.step, self.team, self.pool.made - self.pool.free_count)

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

    cdef int nearest(
        self, Py_ssize_t slot, Py_ssize_t previous, Neighbour* found
    ) except -1 nogil:
        cdef const double* row = self.row_of(self.columns.of_slot[slot])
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
            self.add(Refresh(row, column, 0, column + 1, True))
            self.run_step()
        else:
            row = self.row_of(column)
        cdef Py_ssize_t best = first_least(row, self.columns.width, column + 1)
        found[0] = Neighbour(self.columns.slot[best], row[best])
        self.columns.key[column] = found.distance
        return 0

    cdef int first_candidates(self, Neighbour* found) except -1 nogil:
        cdef Py_ssize_t c
        self.step.has_keys = True
        # If this thread will take the steps alone, its cache should get the distances.
        cdef int threads = threads_for(&self.step, self.team, self.source.cost)
        find_first_candidates(self.source, self.team, threads > 1, found)
        for c in range(self.n - 1):
            self.columns.key[c] = found[c].distance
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
            hits = self.step.overtakes[<size_t>first // PADDING]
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
        self.step.row_a = self.request(a, b)
        self.step.row_b = self.request(b, a)
        self.step.joining = Union(
            columns.size[a], columns.size[b], height, self.method.parameter
        )
        self.run_step()
        self.release(a)
        self.source.retire(a)
        self.source.retire(b)
        record_merge(columns, a, b)
        return 0
