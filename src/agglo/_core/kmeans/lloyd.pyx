"""The two halves of a Lloyd step: label rows by their centres, and take means."""

from libc.math cimport INFINITY, ldexp
from libc.stdint cimport int32_t, int64_t, uint64_t
from libc.string cimport memcmp, memcpy, memset

from agglo._core.kmeans.bounds cimport Desk, State, grown, label_block, relabel
from agglo._core.kmeans.exact_sums cimport (
    LIMBS,
    Grid,
    Ledger,
    move_row,
    space_limbs,
    write_mean,
)
from agglo._core.kmeans.neighbours cimport NEAR, start_neighbours, update_neighbours
from agglo._core.kmeans.points cimport (
    TOP,
    Arena,
    Points,
    Table,
    address,
    as_distance,
    cost,
    count_blocks,
    round_up,
    scale_for,
)
from agglo._core.kmeans.quantized cimport start_sketch
from agglo._core.kmeans.screen cimport (
    GROUP,
    TILE,
    Centres,
    choose_origin,
    prepare_centre,
    set_precision,
)
from agglo._core.runtime.simd cimport FLOAT_LANES, LANES
from agglo._core.runtime.threads cimport Team

import numpy as np

cdef object empty = np.empty, FLOAT64 = np.dtype(np.float64), INT64 = np.dtype(np.int64)


cdef class Sums:
    """The exact sums of k clusters, drawn from a table of n rows and d columns.

    `largest` and `heaviest` are the table's largest magnitude and weight; the
    latter is 0 without weights. Sums made with equal arguments can be added.
    """

    cdef Grid grid
    cdef Arena arena
    cdef Ledger* ledgers
    cdef int threads
    cdef double* spare
    cdef double* centres
    cdef double* masses

    def __init__(self, k, n, d, double largest, double heaviest, int threads=1):
        cdef Grid* grid = &self.grid
        cdef Arena arena = Arena()
        grid.k, grid.d, grid.columns = k, d, d + (heaviest > 0)
        grid.width = round_up(grid.columns, LANES)
        grid.unit = scale_for(largest)
        grid.weight_unit = ldexp(scale_for(heaviest), -TOP) if heaviest else 1
        space_limbs(grid, n)
        self.arena, self.threads = arena, threads
        self.spare = <double*>arena.zeros(16 * grid.width)
        self.centres = <double*>arena.zeros(8 * grid.k * grid.d)
        self.masses = <double*>arena.zeros(8 * grid.k)
        self.ledgers = <Ledger*>arena.zeros(threads * sizeof(Ledger))
        cdef Ledger* ledger
        for ledger in self.ledgers[:threads]:
            ledger.limbs = <uint64_t*>arena.zeros(8 * LIMBS * grid.k * grid.width)
            ledger.counts = <int64_t*>arena.zeros(8 * grid.k)
            ledger.touched = <char*>arena.zeros(grid.k)
            ledger.values = <double*>arena.zeros(8 * grid.width)

    cdef int gather(self, Team team) except -1 nogil:
        """Empty the helpers' ledgers into the first."""
        cdef Py_ssize_t c, j, limb, at, k = self.grid.k, width = self.grid.width
        cdef Ledger* total = self.ledgers
        cdef Ledger* part
        for part in self.ledgers[1:self.threads]:
            total.depth = max(total.depth, part.depth)
            for c in range(k):
                if not part.touched[c]:
                    continue
                for limb in range(part.depth):
                    at = (limb * k + c) * width
                    for j in range(at, at + width):
                        total.limbs[j] += part.limbs[j]
                    memset(part.limbs + at, 0, 8 * width)
                total.counts[c] += part.counts[c]
                total.touched[c], part.touched[c], part.counts[c] = True, False, 0
                if c % 64 == 63:
                    team.poll()
        return 0

    cdef void refresh(self) noexcept nogil:
        cdef Py_ssize_t c
        for c in range(self.grid.k):
            if self.ledgers.touched[c]:
                self.ledgers.touched[c] = False
                self.masses[c] = write_mean(
                    &self.grid, self.ledgers, c, self.spare,
                    self.centres + c * self.grid.d,
                )

    def add(self, Points points, const int32_t[::1] labels, Team team):
        """Add rows to the clusters that `labels` names."""
        cdef Py_ssize_t i
        with nogil:
            for i in range(points.table.n):
                move_row(&self.grid, self.ledgers, &points.table, i, -1, labels[i])
                if i % 256 == 0:
                    team.poll()

    def empty(self):
        """List the clusters that have no rows."""
        cdef Py_ssize_t c
        return [c for c in range(self.grid.k) if self.ledgers.counts[c] == 0]

    def counts(self):
        """Return the number of rows in each cluster."""
        return copied(self.ledgers.counts, self.grid.k, INT64)

    def means(self):
        """Return the clusters' weighted means, NaN for an empty one."""
        self.refresh()
        return copied(self.centres, (self.grid.k, self.grid.d), FLOAT64)

    def overall_mean(self):
        """Return the mean of all the rows. No cluster may be empty."""
        cdef Py_ssize_t c, j, d = self.grid.d
        cdef double total = 0
        self.refresh()
        for c in range(self.grid.k):
            total += self.masses[c]
        for j in range(d):
            self.spare[j] = 0
        for c in range(self.grid.k):
            for j in range(d):
                self.spare[j] += (self.centres[c * d + j] - self.centres[j]) * (
                    self.masses[c] / total
                )
        for j in range(d):
            self.spare[j] += self.centres[j]
        return copied(self.spare, d, FLOAT64)

    def weights(self):
        """Return the total weight of each cluster."""
        self.refresh()
        return copied(self.masses, self.grid.k, FLOAT64)

    def export(self):
        """Return the counts and the limbs in use, in a form that any CPU can load."""
        shape = self.ledgers.depth, self.grid.k, self.grid.width
        limbs = copied(self.ledgers.limbs, shape, INT64)
        return self.counts(), limbs[:, :, :self.grid.columns].copy()

    def load(self, const int64_t[::1] counts, const int64_t[:, :, ::1] limbs):
        """Add what other sums have exported."""
        cdef Ledger* total = self.ledgers
        cdef Py_ssize_t c, j, limb, k = self.grid.k, width = self.grid.width
        total.depth = max(total.depth, limbs.shape[0])
        for c in range(k):
            total.counts[c] += counts[c]
            total.touched[c] = True
            for limb in range(limbs.shape[0]):
                for j in range(self.grid.columns):
                    total.limbs[(limb * k + c) * width + j] += limbs[limb, c, j]


cdef copied(const void* values, shape, dtype):
    array = empty(shape, dtype)
    memcpy(address(array), values, array.nbytes)
    return array


cdef class Assignment:
    """The labels of some rows, kept up to date as k centres move.

    It holds no rows: pass equal `points` to every call. `bounds` is 0 to label
    once, without `sums`; 1 for one bound a row; or 2 for one a row and centre.
    `sums` follows the labels, and must be made for as many threads.
    """

    cdef State state
    cdef Arena arena
    cdef readonly Sums sums
    cdef readonly object labels, slack, lower

    def __init__(self, Points points, Py_ssize_t k, int bounds, Sums sums, int threads):
        cdef State* state = &self.state
        cdef Centres* centres = &state.centres
        cdef Arena arena = Arena()
        cdef Py_ssize_t c, n = points.table.n, d = points.table.d
        cdef Py_ssize_t padded = round_up(k, GROUP)
        self.arena, self.sums, self.labels = arena, sums, np.empty(n, np.int32)
        state.labels, state.fresh = <int32_t*>address(self.labels), True
        # A block stays short however wide the rows, and however many the centres.
        state.block_rows = round_up(min(2**23 // (max(k, 64) * d) + 1, 2048), TILE)
        state.span = round_up(k, FLOAT_LANES)

        centres.k = k
        centres.stride = round_up(d, 4 * FLOAT_LANES) if bounds == 2 else d
        centres.exact = <double*>arena.zeros(8 * k * d)
        centres.origin = <double*>arena.zeros(8 * d)
        centres.rough = <float*>arena.zeros(4 * padded * centres.stride)
        centres.norms = <float*>arena.zeros(4 * padded)
        centres.lengths = <float*>arena.zeros(4 * k)
        for c in range(k, padded):
            centres.norms[c] = 1e38
        set_precision(centres, d)

        state.moves = <float*>arena.zeros(4 * state.span)
        state.closing = <float*>arena.zeros(4 * k)
        if bounds:
            self.slack = np.empty(n, np.float32)
            state.slack = <float*>address(self.slack)
        if bounds == 2:
            state.upper = <float*>arena.zeros(4 * n)
            self.lower = np.empty((n, state.span), np.float32)
            state.lower = <float*>address(self.lower)
            start_sketch(&state.sketch, &points.table, centres.origin, True, arena)
        elif bounds and d <= 16 and 2 * NEAR <= k <= min(n // 32, 10_000):
            start_neighbours(&state.near, k, d, arena)
        if sums is not None:
            state.grid, state.ledgers = &sums.grid, sums.ledgers
        state.desks = <Desk*>arena.zeros(threads * sizeof(Desk))
        cdef Desk* desk
        for desk in state.desks[:threads]:
            desk.queue = <int32_t*>arena.zeros(
                4 * (min(state.block_rows, n) + 2 * TILE)
            )
            desk.rivals = <int32_t*>arena.zeros(4 * state.span)
            desk.rough = <float*>arena.zeros(4 * centres.stride)
            desk.tile.columns = <float*>arena.zeros(4 * TILE * d)
            desk.tile.scores = <float*>arena.zeros(4 * TILE * padded)
            desk.tile.spare = <double*>arena.zeros(8 * d)

    def assign(self, Points points, centres, Team team):
        """Give each row its nearest of the float64 `centres`, the first in a tie.

        Return False if some row is not finite, or is too far away to measure.
        """
        cdef State* state = &self.state
        cdef const double* new = <double*>address(centres)
        cdef int worker
        cdef bint finite = True
        cdef Py_ssize_t outlying = 0
        state.table = points.table
        with nogil:
            move_centres(state, new, team)
            for worker in range(team.size):
                state.desks[worker].finite, state.desks[worker].outlying = True, 0
            team.run(label_block, state, count_blocks(state.table.n, state.block_rows))
            for worker in range(team.size):
                finite &= state.desks[worker].finite
                outlying += state.desks[worker].outlying
        if outlying > 0.4 * state.table.n:
            state.near.limits = NULL  # the rows spread in too many dimensions
        state.fresh = False
        if self.sums is not None:
            self.sums.gather(team)
        return finite

    def transfer(self, Points points, moves):
        """Apply (row, label) pairs, whether or not the label is the nearest."""
        cdef State* state = &self.state
        cdef Py_ssize_t i
        state.table = points.table
        for i, label in moves:
            if state.lower:
                state.lower[i * state.span + state.labels[i]] = 0
                state.upper[i] = INFINITY
            state.slack[i] = 0
            relabel(state, 0, i, label)


cdef int move_centres(State* state, const double* new, Team team) except -1 nogil:
    """Take the new centres, and work out what their moves do to the bounds."""
    cdef Centres* centres = &state.centres
    cdef const Table* table = &state.table
    cdef Py_ssize_t c, d = table.d
    cdef float move, farthest = 0, runner_up = 0
    if state.fresh:
        memcpy(centres.exact, new, 8 * centres.k * d)
        choose_origin(centres, table)
    for c in range(centres.k):
        move = 0
        if state.fresh or memcmp(centres.exact + c * d, new + c * d, 8 * d):
            move = as_distance(table, cost(table, centres.exact + c * d, new + c * d))
            move = grown(move) + 1e-30
            memcpy(centres.exact + c * d, new + c * d, 8 * d)
            prepare_centre(centres, table, c)
        state.moves[c] = move
        runner_up = max(runner_up, min(farthest, move))
        farthest = max(farthest, move)
        if c % 64 == 63:
            team.poll()
    if state.near.limits:
        update_neighbours(&state.near, centres, table, state.moves, state.closing)
    for c in range(centres.k):
        if not state.near.limits:
            state.closing[c] = runner_up if state.moves[c] == farthest else farthest
        state.closing[c] = grown(state.closing[c] + state.moves[c])
    return 0
