"""Relabel a block of rows, skipping those that the triangle inequality protects.

With few columns a row keeps one number, the slack between its nearest and second
nearest centres (after Hamerly 2010), and is scored against every centre once the
slack is used up. With many columns distances are dear, so a row keeps a lower
bound for each centre (Elkan 2003, as simplified by Newling and Fleuret 2016).
Bounds are float32, and always rounded to the safe side.
"""

from libc.math cimport INFINITY, sqrtf
from libc.stdint cimport INT32_MAX, int32_t
from libc.string cimport memcpy

from agglo._core.simd cimport FLOAT_LANES, float_lane, floats, spread_floats
from agglo._core.partition.lanes cimport abs_floats, load_floats, multiply_add
from agglo._core.partition.points cimport Table, prefetch_row, row_of
from agglo._core.partition.screen cimport (
    TILE, Centres, Tile, label_tile, lower_bound, roughen, settle
)
from agglo._core.partition.sums cimport Grid, Ledger, move_row


cdef struct Desk:
    # One thread's scratch.
    Tile tile
    int32_t* queue  # rows of the block that need a look
    float* rough  # one row
    bint finite
    char[64] apart


cdef struct State:
    Table table
    Centres centres
    Py_ssize_t block_rows
    bint fresh  # no row has a label yet
    int32_t* labels
    Desk* desks
    # The rest is NULL where labels are wanted only once.
    const Grid* grid
    Ledger* ledgers
    float* slack
    float* moves  # how far each centre has just moved
    float* closing  # how much slack that costs the rows of each cluster
    # With many columns: a row's upper bound, and [n][span] bounds for its rivals.
    float* upper
    float* lower
    Py_ssize_t span


cdef inline float shrunk(float value) noexcept nogil:
    """Leave room for the rounding of one more operation."""
    return value * <float>0.9999997


cdef inline float grown(float value) noexcept nogil:
    return value * <float>1.0000003


cdef inline void relabel(
    State* state, int worker, Py_ssize_t i, int32_t label
) noexcept nogil:
    cdef int32_t old = -1 if state.fresh else state.labels[i]
    if label != old:
        state.labels[i] = label
        if state.ledgers:
            move_row(state.grid, state.ledgers + worker, &state.table, i, old, label)


cdef inline void keep_all_bounds(
    State* state, const Tile* tile, int r, Py_ssize_t i
) noexcept nogil:
    cdef float* lower = state.lower + i * state.span
    cdef Py_ssize_t c
    for c in range(state.centres.k):
        lower[c] = lower_bound(
            &state.centres,
            tile.scores[c * TILE + r],
            tile.blur[r],
            state.table.cityblock,
        )
    for c in range(state.centres.k, state.span):
        lower[c] = INFINITY
    lower[tile.labels[r]] = INFINITY
    state.upper[i] = tile.upper[r]


cdef inline void label_queue(
    State* state, int worker, Py_ssize_t start, Py_ssize_t count
) noexcept nogil:
    """Score the queued rows against every centre."""
    cdef Desk* desk = state.desks + worker
    cdef Tile* tile = &desk.tile
    cdef int32_t* rows
    cdef Py_ssize_t i, size, done = 0
    cdef int r
    for r in range(2 * TILE if count else 0):
        desk.queue[count + r] = desk.queue[count - 1]
    while done < count:
        rows, size = desk.queue + done, min(count - done, <Py_ssize_t>TILE)
        for r in range(TILE):
            prefetch_row(&state.table, start + rows[TILE + r])
        desk.finite &= label_tile(&state.centres, &state.table, start, rows, size, tile)
        for r in range(size):
            i = start + rows[r]
            relabel(state, worker, i, tile.labels[r])
            if state.slack:
                state.slack[i] = shrunk(tile.lower[r] - tile.upper[r])
            if state.lower:
                keep_all_bounds(state, tile, r, i)
        done += size


cdef inline Py_ssize_t spend_slack(
    State* state, Py_ssize_t start, Py_ssize_t size, int32_t* queue
) noexcept nogil:
    """Charge each row for the centres' moves; queue those left with no slack."""
    cdef float* slack = state.slack + start
    cdef const int32_t* labels = state.labels + start
    cdef const float* closing = state.closing
    cdef Py_ssize_t r, count = 0
    cdef float left
    for r in range(size):
        slack[r] = left = shrunk(slack[r] - closing[labels[r]])
        queue[count] = r
        count += not left > 0
    return count


cdef inline Py_ssize_t loosen_bounds(
    State* state, Py_ssize_t start, Py_ssize_t size, int32_t* queue
) noexcept nogil:
    """Widen each row's bounds by the centres' moves; queue those that overlap."""
    cdef Py_ssize_t r, i, c, count = 0
    cdef const float* moves = state.moves
    cdef float* lower
    cdef float bound
    cdef int32_t bits, nearest
    for r in range(size):
        i = start + r
        lower = state.lower + i * state.span
        nearest = INT32_MAX
        for c in range(state.span):
            # Integer minima vectorise, and any negative bound will do as the least.
            lower[c] = bound = shrunk(lower[c] - moves[c])
            memcpy(&bits, &bound, 4)
            nearest = min(nearest, bits)
        memcpy(&bound, &nearest, 4)
        state.upper[i] = grown(state.upper[i] + moves[state.labels[i]])
        state.slack[i] = shrunk(bound - state.upper[i])
        queue[count] = r
        count += not state.slack[i] > 0
    return count


cdef inline float rough_distance(
    const float* x, const float* centre, Py_ssize_t stride, bint cityblock
) noexcept nogil:
    cdef floats gap
    cdef floats[4] parts
    cdef Py_ssize_t j, part, at
    cdef float total = 0
    for part in range(4):
        parts[part] = spread_floats(0)
    for j in range(stride // (4 * FLOAT_LANES)):
        for part in range(4):
            at = (4 * j + part) * FLOAT_LANES
            gap = load_floats(x + at) - load_floats(centre + at)
            if cityblock:
                parts[part] += abs_floats(gap)
            else:
                parts[part] = multiply_add(gap, gap, parts[part])
    gap = (parts[0] + parts[1]) + (parts[2] + parts[3])
    for j in range(FLOAT_LANES):
        total += float_lane(gap, j)
    return total if cityblock else sqrtf(total)


cdef inline float tighten(
    const State* state, const float* x, Py_ssize_t c, float* lower
) noexcept nogil:
    """Measure the distance to centre c: set `lower[c]`, return an upper bound."""
    cdef const Centres* centres = &state.centres
    cdef float distance = rough_distance(
        x, centres.rough + c * centres.stride, centres.stride, state.table.cityblock
    )
    cdef float error = distance * centres.g + centres.lengths[c] * 3e-7 + 1e-15
    lower[c] = distance - error
    return distance + error


cdef inline void challenge(State* state, int worker, Py_ssize_t i) noexcept nogil:
    """Measure row i against the centres that its bounds do not rule out."""
    cdef Desk* desk = state.desks + worker
    cdef const Table* table = &state.table
    cdef const char* row = table.data + i * table.row_bytes
    cdef float* lower = state.lower + i * state.span
    cdef int32_t c, own = state.labels[i], label = own, close = 0
    cdef float rival, upper
    if table.single:
        roughen(&state.centres, table, <const float*>row, desk.rough)
    else:
        roughen(&state.centres, table, <const double*>row, desk.rough)
    upper = tighten(state, desk.rough, own, lower)
    for c in range(state.centres.k):
        if not lower[c] > upper and c != own:
            rival = tighten(state, desk.rough, c, lower)
            if rival < upper:
                label, upper = c, rival
    for c in range(state.centres.k):
        close += not lower[c] > upper
    if close > 1:
        label = settle(
            &state.centres, table, row_of(table, i, desk.tile.spare), lower, 1, upper
        ).label
    lower[label], state.upper[i], state.slack[i] = INFINITY, upper, 0
    relabel(state, worker, i, label)


cdef inline void label_block(void* context, Py_ssize_t block, int worker) noexcept nogil:
    cdef State* state = <State*>context
    cdef int32_t* queue = state.desks[worker].queue
    cdef Py_ssize_t r, count, start = block * state.block_rows
    cdef Py_ssize_t size = min(state.block_rows, state.table.n - start)
    if state.fresh:
        for r in range(size):
            queue[r] = r
        label_queue(state, worker, start, size)
    elif state.lower:
        count = loosen_bounds(state, start, size, queue)
        for r in range(count):
            prefetch_row(&state.table, start + queue[min(r + 1, count - 1)])
            challenge(state, worker, start + queue[r])
    else:
        label_queue(state, worker, start, spend_slack(state, start, size, queue))
