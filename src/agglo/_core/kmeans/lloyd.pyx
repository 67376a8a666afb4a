"""The two parts of a step of Lloyd's algorithm (1982): label rows, and take means."""

from libc.math cimport INFINITY, ldexp
from libc.stdint cimport int32_t, int64_t, uint64_t
from libc.string cimport memcmp, memcpy, memset

from agglo._core.kmeans.bounds cimport (
    LloydState,
    Workspace,
    label_block,
    relabel,
    rounded_up,
)
from agglo._core.kmeans.exact_sums cimport (
    LIMBS,
    FixedPoint,
    PartialSums,
    move_row,
    move_sparse_row,
    space_limbs,
    write_mean,
)
from agglo._core.kmeans.neighbours cimport NEAR, start_neighbours, update_neighbours
from agglo._core.kmeans.points cimport (
    TOP,
    Arena,
    ScaledRows,
    RowData,
    address,
    as_distance,
    cost,
    count_blocks,
    round_up,
    scale_for,
)
from agglo._core.kmeans.quantized cimport UNDERFLOW, start_quantized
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

cdef enum:
    # The mean of this many columns takes microseconds, and is worth giving to a thread.
    LONG_MEAN = 4096


cdef struct Averaging:
    void* sums
    double* spare  # [threads][2 * width]
    double* out


cdef class Sums:
    """The exact sums of k clusters, drawn from a table of n rows and d columns.

    `largest` and `heaviest` are the table's largest magnitude and weight; the
    latter is 0 without weights. Sums made with equal arguments can be added.
    """

    cdef FixedPoint fixed
    cdef Arena arena
    cdef PartialSums* partials
    cdef int threads
    cdef double* spare
    cdef double* centres
    cdef double* masses

    def __init__(self, k, n, d, double largest, double heaviest, int threads=1):
        cdef FixedPoint* fixed = &self.fixed
        cdef Arena arena = Arena()
        fixed.k, fixed.d, fixed.columns = k, d, d + (heaviest > 0)
        fixed.width = round_up(fixed.columns, LANES)
        fixed.unit = scale_for(largest)
        fixed.weight_unit = ldexp(scale_for(heaviest), -TOP) if heaviest else 1
        space_limbs(fixed, n)
        self.arena, self.threads = arena, threads
        self.spare = <double*>arena.zeros(16 * fixed.width)
        self.centres = <double*>arena.zeros(8 * fixed.k * fixed.d)
        self.masses = <double*>arena.zeros(8 * fixed.k)
        self.partials = <PartialSums*>arena.zeros(threads * sizeof(PartialSums))
        cdef PartialSums* partial
        for partial in self.partials[:threads]:
            partial.limbs = <uint64_t*>arena.zeros(8 * LIMBS * fixed.k * fixed.width)
            partial.counts = <int64_t*>arena.zeros(8 * fixed.k)
            partial.touched = <char*>arena.zeros(fixed.k)
            partial.values = <double*>arena.zeros(8 * fixed.width)

    cdef int gather(self, Team team) except -1 nogil:
        """Empty the helpers' partial sums into the first."""
        cdef Py_ssize_t c, j, limb, at, k = self.fixed.k, width = self.fixed.width
        cdef PartialSums* total = self.partials
        cdef PartialSums* part
        for part in self.partials[1:self.threads]:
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

    cdef double* mean_of(self, Py_ssize_t c, double* spare) noexcept nogil:
        """Bring a cluster's mean and weight up to date, and return the mean."""
        cdef double* mean = self.centres + c * self.fixed.d
        if self.partials.touched[c]:
            self.partials.touched[c] = False
            self.masses[c] = write_mean(&self.fixed, self.partials, c, spare, mean)
        return mean

    cdef void refresh(self) noexcept nogil:
        cdef Py_ssize_t c
        for c in range(self.fixed.k):
            self.mean_of(c, self.spare)

    def add(self, ScaledRows points, const int32_t[::1] labels, Team team, old=None):
        """Add rows to the clusters that `labels` names, and take them from `old`."""
        cdef const int32_t* sources = NULL if old is None else <int32_t*>address(old)
        cdef const RowData* view = &points.view
        cdef Py_ssize_t i
        cdef int32_t source
        with nogil:
            for i in range(view.n):
                source = sources[i] if sources else -1
                if source == labels[i]:
                    continue
                if view.is_sparse:
                    move_sparse_row(
                        &self.fixed, self.partials, view, i, source, labels[i]
                    )
                else:
                    move_row(&self.fixed, self.partials, view, i, source, labels[i])
                if i % 256 == 0:
                    team.poll()

    def empty(self):
        """List the clusters that have no rows."""
        cdef Py_ssize_t c
        return [c for c in range(self.fixed.k) if self.partials.counts[c] == 0]

    def counts(self):
        """Return the number of rows in each cluster."""
        return copied(self.partials.counts, self.fixed.k, INT64)

    def means(self, Team team=None):
        """Return the clusters' weighted means, NaN for an empty one."""
        cdef Averaging job
        if team is None or self.fixed.d < LONG_MEAN:
            self.refresh()
            return copied(self.centres, (self.fixed.k, self.fixed.d), FLOAT64)
        means = empty((self.fixed.k, self.fixed.d))
        spare = empty((team.size, 2 * self.fixed.width))
        job.sums, job.out = <void*>self, <double*>address(means)
        job.spare = <double*>address(spare)
        with nogil:
            team.run(average_cluster, &job, self.fixed.k)
        return means

    def overall_mean(self):
        """Return the mean of all the rows. No cluster may be empty."""
        cdef Py_ssize_t c, j, d = self.fixed.d
        cdef double total = 0
        self.refresh()
        for c in range(self.fixed.k):
            total += self.masses[c]
        for j in range(d):
            self.spare[j] = 0
        for c in range(self.fixed.k):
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
        return copied(self.masses, self.fixed.k, FLOAT64)

    def export(self):
        """Return the counts and the limbs in use, in a form that any CPU can load."""
        shape = self.partials.depth, self.fixed.k, self.fixed.width
        limbs = copied(self.partials.limbs, shape, INT64)
        return self.counts(), limbs[:, :, :self.fixed.columns].copy()

    def load(self, const int64_t[::1] counts, const int64_t[:, :, ::1] limbs):
        """Add what other sums have exported."""
        cdef PartialSums* total = self.partials
        cdef Py_ssize_t c, j, limb, k = self.fixed.k, width = self.fixed.width
        total.depth = max(total.depth, limbs.shape[0])
        for c in range(k):
            total.counts[c] += counts[c]
            total.touched[c] = True
            for limb in range(limbs.shape[0]):
                for j in range(self.fixed.columns):
                    total.limbs[(limb * k + c) * width + j] += limbs[limb, c, j]


cdef void average_cluster(void* context, Py_ssize_t c, int worker) noexcept nogil:
    cdef Averaging* job = <Averaging*>context
    cdef Py_ssize_t d = (<Sums>job.sums).fixed.d
    cdef double* spare = job.spare + 2 * worker * (<Sums>job.sums).fixed.width
    memcpy(job.out + c * d, (<Sums>job.sums).mean_of(c, spare), 8 * d)


cdef copied(const void* values, shape, dtype):
    array = empty(shape, dtype)
    memcpy(address(array), values, array.nbytes)
    return array


cdef class Assignment:
    """The labels of some rows, kept up to date as k centres move.

    It does not store the rows, so pass equal `points` to every call. With `bounds` 0,
    it labels the rows once and takes no `sums`. With 1, it keeps one bound for each
    row. With 2, it keeps one for each row and centre. `sums` is updated with the
    labels, and must be made for the same number of threads.
    """

    cdef LloydState state
    cdef Arena arena
    cdef readonly Sums sums
    cdef readonly object labels, slack, lower

    def __init__(
        self, ScaledRows points, Py_ssize_t k, int bounds, Sums sums, int threads
    ):
        cdef LloydState* state = &self.state
        cdef Centres* centres = &state.centres
        cdef Arena arena = Arena()
        cdef Py_ssize_t c, n = points.view.n, d = points.view.d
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
        centres.approx = <float*>arena.zeros(4 * padded * centres.stride)
        centres.norms = <float*>arena.zeros(4 * padded)
        centres.lengths = <float*>arena.zeros(4 * k)
        for c in range(k, padded):
            centres.norms[c] = 1e38  # near the largest float32, so padding never wins
        set_precision(centres, d)

        state.drifts = <float*>arena.zeros(4 * state.span)
        state.slack_losses = <float*>arena.zeros(4 * k)
        if bounds:
            self.slack = np.empty(n, np.float32)
            state.slack = <float*>address(self.slack)
        if bounds == 2:
            state.upper = <float*>arena.zeros(4 * n)
            self.lower = np.empty((n, state.span), np.float32)
            state.lower = <float*>address(self.lower)
            start_quantized(&state.quantized, &points.view, centres.origin, True, arena)
        elif bounds and d <= 16 and 2 * NEAR <= k <= min(n // 32, 10_000):
            # Finding the neighbours takes k² time in each step, so it needs many rows
            # to be worthwhile.
            start_neighbours(&state.near, k, d, arena)
        if sums is not None:
            state.fixed, state.partials = &sums.fixed, sums.partials
        state.workspaces = <Workspace*>arena.zeros(threads * sizeof(Workspace))
        cdef Workspace* work
        for work in state.workspaces[:threads]:
            work.queue = <int32_t*>arena.zeros(
                4 * (min(state.block_rows, n) + 2 * TILE)
            )
            work.candidates = <int32_t*>arena.zeros(4 * state.span)
            work.approx = <float*>arena.zeros(4 * centres.stride)
            work.tile.columns = <float*>arena.zeros(4 * TILE * d)
            work.tile.scores = <float*>arena.zeros(4 * TILE * padded)
            work.tile.spare = <double*>arena.zeros(8 * d)

    def assign(self, ScaledRows points, centres, Team team):
        """Give each row its nearest of the float64 `centres`, the first in a tie.

        Return False if some row is not finite, or is too far away to measure.
        """
        cdef LloydState* state = &self.state
        cdef const double* new = <double*>address(centres)
        cdef int worker
        cdef bint finite = True
        cdef Py_ssize_t outlying = 0
        state.view = points.view
        with nogil:
            move_centres(state, new, team)
            for worker in range(team.size):
                state.workspaces[worker].finite = True
                state.workspaces[worker].outlying = 0
            team.run(label_block, state, count_blocks(state.view.n, state.block_rows))
            for worker in range(team.size):
                finite &= state.workspaces[worker].finite
                outlying += state.workspaces[worker].outlying
        # If this many rows are beyond half the radius, the data has too many
        # dimensions. Checking the neighbours first would only add work.
        if outlying > 0.4 * state.view.n:
            state.near.limits = NULL
        state.fresh = False
        if self.sums is not None:
            self.sums.gather(team)
        return finite

    def transfer(self, ScaledRows points, moves):
        """Apply (row, label) pairs, whether or not the label is the nearest."""
        cdef LloydState* state = &self.state
        cdef Py_ssize_t i
        state.view = points.view
        for i, label in moves:
            if state.lower:
                state.lower[i * state.span + state.labels[i]] = 0
                state.upper[i] = INFINITY
            state.slack[i] = 0
            relabel(state, 0, i, label)


cdef int move_centres(LloydState* state, const double* new, Team team) except -1 nogil:
    """Take the new centres, and work out what their moves do to the bounds."""
    cdef Centres* centres = &state.centres
    cdef const RowData* view = &state.view
    cdef Py_ssize_t c, d = view.d
    cdef float drift, farthest = 0, runner_up = 0
    if state.fresh:
        memcpy(centres.exact, new, 8 * centres.k * d)
        choose_origin(centres, view)
    for c in range(centres.k):
        drift = 0
        if state.fresh or memcmp(centres.exact + c * d, new + c * d, 8 * d):
            drift = as_distance(view, cost(view, centres.exact + c * d, new + c * d))
            drift = rounded_up(drift) + UNDERFLOW
            memcpy(centres.exact + c * d, new + c * d, 8 * d)
            prepare_centre(centres, view, c)
        state.drifts[c] = drift
        runner_up = max(runner_up, min(farthest, drift))
        farthest = max(farthest, drift)
        if c % 64 == 63:
            team.poll()
    if state.near.limits:
        update_neighbours(&state.near, centres, view, state.drifts, state.slack_losses)
    for c in range(centres.k):
        if not state.near.limits:
            drift = runner_up if state.drifts[c] == farthest else farthest
            state.slack_losses[c] = drift
        state.slack_losses[c] = rounded_up(state.slack_losses[c] + state.drifts[c])
    return 0
