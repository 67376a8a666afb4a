"""Relabel a block of rows, and skip those whose labels cannot have changed.

The triangle inequality decides which rows to skip. With few columns, a row keeps one
number, its *slack* (after Hamerly 2010). That is a lower bound on the distance to its
second nearest centre minus the distance to its nearest. When the slack is used up, the
row is compared with every centre.

With many columns distances are expensive, so a row keeps a lower bound for each centre
(Elkan 2003, as simplified by Newling and Fleuret 2016). All bounds are float32, and are
rounded in the safe direction.
"""

from libc.math cimport INFINITY, sqrtf
from libc.stdint cimport INT32_MAX, int32_t
from libc.string cimport memcpy

from agglo._core.kmeans.exact_sums cimport FixedPoint, PartialSums, move_row
from agglo._core.kmeans.neighbours cimport Neighbours, slack_among_neighbours
from agglo._core.kmeans.points cimport RowData, count_blocks, row_of
from agglo._core.kmeans.quantized cimport (
    Quantized,
    add_difference,
    rounding,
    prefetch_approx,
    approx_row,
)
from agglo._core.kmeans.queues cimport list_not_above
from agglo._core.kmeans.screen cimport (
    Centres,
    Tile,
    fill_tile,
    label_tile,
    lower_bound,
    compare_exactly,
)
from agglo._core.kmeans.transpose cimport MAX_TILE, TILE, least_float
from agglo._core.runtime.simd cimport (
    FLOAT_LANES,
    as_ints,
    float_lane,
    floats,
    ints,
    load_floats,
    lowest_bit,
    smaller_ints,
    spread_floats,
    spread_ints,
    store_floats,
)


cdef struct Workspace:
    # One thread's scratch.
    Tile tile
    int32_t* queue  # rows of the block that must be checked
    float* approx  # one row
    int32_t* candidates  # centres to compare with one row
    Py_ssize_t outlying  # rows found beyond half their centre's radius
    bint finite
    char[64] padding  # keeps threads off each other's cache lines


cdef struct LloydState:
    RowData view
    Centres centres
    Py_ssize_t block_rows
    bint fresh  # no row has a label yet
    int32_t* labels
    Workspace* workspaces
    # The rest is NULL where labels are wanted only once.
    const FixedPoint* fixed
    PartialSums* partials
    float* slack
    float* drifts  # how far each centre has just moved
    float* slack_losses  # how much slack that costs the rows of each cluster
    Neighbours near  # in use while it has limits
    # With many columns or Hartigan's moves: a bound on each row's own distance.
    float* upper
    # With many columns: [n][span] bounds on the distances to the other centres.
    float* lower
    Py_ssize_t span
    Quantized quantized


cdef inline float rounded_down(float value) noexcept nogil:
    """Leave room for the rounding of one more operation: five times 2 ** -24."""
    return value * <float>0.9999997


cdef inline float rounded_up(float value) noexcept nogil:
    return value * <float>1.0000003


cdef inline void relabel(
    LloydState* state, int worker, Py_ssize_t i, int32_t label
) noexcept nogil:
    cdef int32_t old = -1 if state.fresh else state.labels[i]
    if label != old:
        state.labels[i] = label
        move_row(state.fixed, state.partials + worker, &state.view, i, old, label)


cdef inline void keep_all_bounds(
    LloydState* state, const Tile* tile, int r, Py_ssize_t i
) noexcept nogil:
    cdef float* lower = state.lower + i * state.span
    cdef Py_ssize_t c
    for c in range(state.centres.k):
        lower[c] = lower_bound(
            &state.centres,
            tile.scores[c * TILE + r],
            tile.rounding[r],
            state.view.cityblock,
        )
    for c in range(state.centres.k, state.span):
        lower[c] = INFINITY
    lower[tile.labels[r]] = INFINITY


cdef inline void pad_queue(int32_t* queue, Py_ssize_t count) noexcept nogil:
    """Repeat the last row, to fill its tile and the one that is fetched ahead."""
    cdef int r
    for r in range(2 * TILE if count else 0):
        queue[count + r] = queue[count - 1]


cdef inline void keep_slack(
    LloydState* state, Workspace* work, Py_ssize_t start, const int32_t* rows, int count
) noexcept nogil:
    cdef Tile* tile = &work.tile
    cdef float[MAX_TILE] slack
    cdef float limit
    cdef int r
    if state.near.limits:
        for r in range(count):
            limit = state.near.limits[tile.labels[r]]
            tile.lower[r] = min(tile.lower[r], limit)
            work.outlying += limit < tile.upper[r]
    for r in range(TILE):
        slack[r] = rounded_down(tile.lower[r] - tile.upper[r])
    for r in range(count):
        state.slack[start + rows[r]] = slack[r]
    for r in range(count if state.upper else 0):
        state.upper[start + rows[r]] = tile.upper[r]
    for r in range(count if state.lower else 0):
        keep_all_bounds(state, tile, r, start + rows[r])


cdef inline void label_queue(
    LloydState* state, int worker, Py_ssize_t start, Py_ssize_t count
) noexcept nogil:
    """Score the queued rows against every centre."""
    cdef Workspace* work = state.workspaces + worker
    cdef Tile* tile = &work.tile
    cdef int32_t* labels = state.labels + start
    cdef int32_t* rows
    cdef Py_ssize_t number, size
    cdef unsigned int changed
    cdef int r
    pad_queue(work.queue, count)
    for number in range(count_blocks(count, TILE)):
        rows, size = work.queue + number * TILE, min(count - number * TILE, TILE)
        work.finite &= label_tile(&state.centres, &state.view, start, rows, size, tile)
        if not state.partials:
            memcpy(labels + rows[0], tile.labels, 4 * size)
            continue
        changed = 0
        for r in range(size - 1, -1, -1):
            changed = 2 * changed + (state.fresh or labels[rows[r]] != tile.labels[r])
        keep_slack(state, work, start, rows, size)
        while changed:
            r = lowest_bit(changed)
            changed &= changed - 1
            relabel(state, worker, start + rows[r], tile.labels[r])


cdef inline void reduce_slack(
    LloydState* state, Py_ssize_t start, Py_ssize_t size
) noexcept nogil:
    """Reduce each row's slack by the centres' moves, and raise any upper bound."""
    cdef const int32_t* labels = state.labels + start
    cdef float* slack = state.slack + start
    cdef float* upper
    cdef float[256] charges  # local, so the compiler knows that it overlaps nothing
    cdef Py_ssize_t first, r
    for first in range(0, size, 256):
        for r in range(min(size - first, 256)):
            charges[r] = state.slack_losses[labels[first + r]]
        for r in range(min(size - first, 256)):
            slack[first + r] = rounded_down(slack[first + r] - charges[r])
        if state.upper:
            upper = state.upper + start + first
            for r in range(min(size - first, 256)):
                charges[r] = state.drifts[labels[first + r]]
            for r in range(min(size - first, 256)):
                upper[r] = rounded_up(upper[r] + charges[r])


cdef inline void check_neighbours(
    LloydState* state, Workspace* work, Py_ssize_t start, Py_ssize_t count
) noexcept nogil:
    """Renew the slack of the queued rows from their centres' neighbours alone."""
    cdef const Centres* centres = &state.centres
    cdef const Neighbours* near = &state.near
    cdef int32_t[MAX_TILE] labels
    cdef float[MAX_TILE] slack
    cdef float* columns = work.tile.columns
    cdef Py_ssize_t r, tile, d = state.view.d
    cdef int32_t* rows
    pad_queue(work.queue, count)
    for tile in range(count_blocks(count, TILE)):
        rows = work.queue + tile * TILE
        fill_tile(centres, &state.view, start, rows, 1, columns)
        for r in range(TILE):
            labels[r] = state.labels[start + rows[r]]
        if state.view.cityblock:
            slack_among_neighbours(near, centres, columns, labels, d, True, slack)
        else:
            slack_among_neighbours(near, centres, columns, labels, d, False, slack)
        for r in range(TILE):
            state.slack[start + rows[r]] = slack[r]


cdef inline void loosen_bounds(
    LloydState* state, Py_ssize_t start, Py_ssize_t size
) noexcept nogil:
    """Widen each row's bounds by the centres' moves, and note the slack they leave."""
    cdef Py_ssize_t i, part
    cdef const float* drifts = state.drifts
    cdef float* lower
    cdef floats bounds
    cdef ints nearest
    for i in range(start, start + size):
        lower = state.lower + i * state.span
        nearest = spread_ints(INT32_MAX)
        for part in range(state.span // FLOAT_LANES):
            bounds = load_floats(lower + part * FLOAT_LANES)
            bounds -= load_floats(drifts + part * FLOAT_LANES)
            bounds *= spread_floats(rounded_down(1))
            store_floats(lower + part * FLOAT_LANES, bounds)
            nearest = smaller_ints(nearest, as_ints(bounds))
        state.upper[i] = rounded_up(state.upper[i] + drifts[state.labels[i]])
        state.slack[i] = rounded_down(least_float(nearest) - state.upper[i])


cdef inline float approx_distance(
    const float* x, const float* centre, Py_ssize_t stride, bint cityblock
) noexcept nogil:
    cdef floats[4] parts
    cdef Py_ssize_t j, part, at
    cdef float total = 0
    for part in range(4):
        parts[part] = spread_floats(0)
    for j in range(stride // (4 * FLOAT_LANES)):
        for part in range(4):
            at = (4 * j + part) * FLOAT_LANES
            parts[part] = add_difference(
                parts[part], load_floats(x + at) - load_floats(centre + at), cityblock
            )
    parts[0] = (parts[0] + parts[1]) + (parts[2] + parts[3])
    for j in range(FLOAT_LANES // 2):
        total += float_lane(parts[0], 2 * j) + float_lane(parts[0], 2 * j + 1)
    return total if cityblock else sqrtf(total)


cdef inline float tighten(
    const LloydState* state, const float* x, float error, Py_ssize_t c, float* lower
) noexcept nogil:
    """Measure the distance to centre c: set `lower[c]`, return an upper bound."""
    cdef const Centres* centres = &state.centres
    cdef float distance = approx_distance(
        x, centres.approx + c * centres.stride, centres.stride, state.view.cityblock
    )
    error += distance * centres.gamma + rounding(centres.lengths[c])
    lower[c] = distance - error
    return distance + error


cdef inline void elkan_step(LloydState* state, int worker, Py_ssize_t i) noexcept nogil:
    """Measure row i against the centres that its bounds do not rule out."""
    cdef Workspace* work = state.workspaces + worker
    cdef const RowData* view = &state.view
    cdef float* lower = state.lower + i * state.span
    cdef int32_t c, own = state.labels[i], label = own
    cdef float rival, error = approx_row(&state.quantized, view, i, work.approx)
    cdef float upper = tighten(state, work.approx, error, own, lower)
    cdef Py_ssize_t r, close = 0
    cdef Py_ssize_t count = list_not_above(lower, state.span, upper, work.candidates)
    for r in range(count):
        c = work.candidates[r]
        if c != own and not lower[c] > upper:
            rival = tighten(state, work.approx, error, c, lower)
            if rival < upper:
                label, upper = c, rival
    for r in range(count):
        close += not lower[work.candidates[r]] > upper
    if close > 1:
        label = compare_exactly(
            &state.centres, view, row_of(view, i, work.tile.spare), lower, 1, upper
        ).label
    lower[label], state.upper[i], state.slack[i] = INFINITY, upper, 0
    relabel(state, worker, i, label)


cdef inline void label_block(
    void* context, Py_ssize_t block, int worker
) noexcept nogil:
    cdef LloydState* state = <LloydState*>context
    cdef const RowData* view = &state.view
    cdef int32_t* queue = state.workspaces[worker].queue
    cdef Py_ssize_t r, count, ahead, start = block * state.block_rows
    cdef Py_ssize_t size = min(state.block_rows, view.n - start)
    if state.fresh:
        for r in range(size):
            queue[r] = r
        label_queue(state, worker, start, size)
        return
    if state.lower:
        loosen_bounds(state, start, size)
    else:
        reduce_slack(state, start, size)
    count = list_not_above(state.slack + start, size, 0, queue)
    if state.lower:
        for r in range(count):
            ahead = start + queue[min(r + 1, count - 1)]
            prefetch_approx(&state.quantized, view, ahead)
            elkan_step(state, worker, start + queue[r])
        return
    if state.near.limits:
        check_neighbours(state, state.workspaces + worker, start, count)
        count = list_not_above(state.slack + start, size, 0, queue)
    label_queue(state, worker, start, count)
