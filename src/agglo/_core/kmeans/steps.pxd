"""Take steps of Lloyd's algorithm (1982) on dense rows, without the GIL."""

from libc.math cimport INFINITY
from libc.stdint cimport int32_t
from libc.string cimport memcmp, memcpy

from agglo._core.kmeans.bounds cimport (
    LloydState,
    Workspace,
    label_block,
    relabel,
    rounded_up,
)
from agglo._core.kmeans.hartigan cimport Sweep, find_transfers
from agglo._core.kmeans.means cimport Means, gather, refresh
from agglo._core.kmeans.neighbours cimport NEAR, start_neighbours, update_neighbours
from agglo._core.kmeans.points cimport (
    Arena,
    RowData,
    as_distance,
    cost,
    count_blocks,
    round_up,
    row_of,
    weight_of,
)
from agglo._core.kmeans.quantized cimport UNDERFLOW, forget_codes, start_quantized
from agglo._core.kmeans.screen cimport (
    GROUP,
    Centres,
    choose_origin,
    prepare_centre,
    set_precision,
)
from agglo._core.kmeans.starts cimport End, Limits, MedianFinder
from agglo._core.kmeans.transpose cimport TILE
from agglo._core.runtime.simd cimport FLOAT_LANES
from agglo._core.runtime.threads cimport Team


cdef inline int start_state(
    LloydState* state, const RowData* view, Py_ssize_t k, int bounds, int threads,
    Arena arena,
) except -1:
    cdef Centres* centres = &state.centres
    cdef Py_ssize_t c, n = view.n, d = view.d, padded = round_up(k, GROUP)
    state.fresh = True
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
        state.slack = <float*>arena.take(n, sizeof(float))
    if bounds == 2:
        state.upper = <float*>arena.zeros(4 * n)
        state.lower = <float*>arena.take(n * state.span, sizeof(float))
        start_quantized(&state.quantized, view, centres.origin, True, arena)
    elif bounds and d <= 16 and 2 * NEAR <= k <= min(n // 32, 10_000):
        # Finding the neighbours takes k² time in each step, so it needs many rows
        # to be worthwhile.
        start_neighbours(&state.near, k, d, arena)
    state.workspaces = <Workspace*>arena.zeros(threads * sizeof(Workspace))
    cdef Workspace* work
    for work in state.workspaces[:threads]:
        work.queue = <int32_t*>arena.zeros(4 * (min(state.block_rows, n) + 2 * TILE))
        work.candidates = <int32_t*>arena.zeros(4 * state.span)
        work.approx = <float*>arena.zeros(4 * centres.stride)
        work.tile.columns = <float*>arena.zeros(4 * TILE * d)
        work.tile.scores = <float*>arena.zeros(4 * TILE * padded)
        work.tile.spare = <double*>arena.zeros(8 * d)
    return 0


cdef inline int move_centres(
    LloydState* state, const double* new, Team team
) except -1 nogil:
    """Take the new centres, and work out what their moves do to the bounds."""
    cdef Centres* centres = &state.centres
    cdef const RowData* view = &state.view
    cdef Py_ssize_t c, d = view.d
    cdef float drift, farthest = 0, runner_up = 0
    if state.fresh:
        memcpy(centres.exact, new, 8 * centres.k * d)
        choose_origin(centres, view)
        forget_codes(&state.quantized, view)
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


cdef inline bint assign_rows(
    LloydState* state, const double* centres, Team team
) except -1 nogil:
    """Give each row its nearest centre. Return False if a distance is not finite."""
    cdef int worker
    cdef bint finite = True
    cdef Py_ssize_t outlying = 0
    move_centres(state, centres, team)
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
    return finite


cdef inline bint transfer_rows(
    LloydState* state, Means* means, Sweep* sweep, Team team
) except -1 nogil:
    """Make Hartigan's moves, and say whether there were any."""
    cdef Py_ssize_t i
    sweep.slack, sweep.upper = state.slack, state.upper
    sweep.lower, sweep.span = state.lower, state.span
    if find_transfers(sweep, means, team) == 0:
        return False
    for i in range(state.view.n):
        if sweep.targets[i] >= 0:
            if state.lower:
                state.lower[i * state.span + state.labels[i]] = 0
            state.upper[i], state.slack[i] = INFINITY, 0
            relabel(state, 0, i, sweep.targets[i])
    return True


cdef inline bint has_empty_cluster(const Means* means) noexcept nogil:
    cdef Py_ssize_t c
    for c in range(means.fixed.k):
        if means.partials.counts[c] == 0:
            return True
    return False


cdef inline bint take_steps(
    LloydState* state, Means* means, MedianFinder medians, Sweep* sweep, Limits limits,
    End* end, Team team,
) except -1 nogil:
    """Repeat the step of `Backend.advance`, but stop if a cluster becomes empty.

    `medians` is None for k-means, and `sweep` is NULL without Hartigan's moves. Return
    False if a distance is not finite.
    """
    cdef Py_ssize_t c, k = state.centres.k, d = state.view.d
    cdef const double* old = state.centres.exact
    cdef const double* new = means.centres
    cdef double shift
    end.centres, end.n_iter, end.converged = old, 0, False
    while end.n_iter < limits.max_iter and not has_empty_cluster(means):
        end.n_iter += 1
        if medians is not None:
            new = medians.update(state.labels, means.partials.touched, old, team)
        refresh(means, NULL, team)
        if memcmp(new, old, 8 * k * d) == 0:
            if not (sweep and transfer_rows(state, means, sweep, team)):
                end.converged = True
                break
            refresh(means, NULL, team)
        shift = 0
        for c in range(k * d if limits.least_shift else 0):
            shift += ((new[c] - old[c]) * state.view.scale) ** 2
        if not assign_rows(state, new, team):
            return False
        gather(means, team)
        team.poll()
        if limits.least_shift and shift <= limits.least_shift:
            end.converged = True
            break
    return True


cdef inline double total_cost(const LloydState* state) noexcept nogil:
    """Add the weighted costs of all rows at their centres, on one thread."""
    cdef const RowData* view = &state.view
    cdef const double* x
    cdef Py_ssize_t i
    cdef double total = 0
    for i in range(view.n):
        x = row_of(view, i, state.workspaces.tile.spare)
        total += weight_of(view, i) * cost(
            view, x, state.centres.exact + state.labels[i] * view.d
        )
    return total
