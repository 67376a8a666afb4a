"""Keep each centre's nearest neighbours, and a radius that excludes all other centres.

A row within half that radius of its centre can move only to one of those neighbours. So
only their moves reduce its slack (see `bounds.pxd`), and only they are measured when
the slack is used up (after Ryšavý and Hamerly 2016). This helps with many centres in
few dimensions: the time for a row no longer grows with k.
"""

from libc.math cimport INFINITY, sqrtf
from libc.stdint cimport INT32_MAX, int32_t

from agglo._core.kmeans.points cimport Arena, RowData, round_up
from agglo._core.kmeans.quantized cimport add_difference, rounding
from agglo._core.kmeans.screen cimport Centres
from agglo._core.kmeans.transpose cimport MAX_TILE, TILE, least_float
from agglo._core.runtime.simd cimport (
    FLOAT_LANES,
    as_ints,
    first_lane,
    float_lane,
    floats,
    ints,
    load_floats,
    lowest_bit,
    not_above,
    smaller_ints,
    spread_floats,
    store_floats,
)

cdef enum:
    NEAR = 16  # a centre and its neighbours
    LAST = NEAR - 1


cdef struct Neighbours:
    Py_ssize_t span  # k, padded
    int32_t* members  # [k][NEAR]; the last is the one at the radius
    float* coords  # [k][d][NEAR]: float32 coordinates of it, then its members
    float* limits  # half of each radius
    float* columns  # [d][span]: every centre's approx coords
    float* costs  # [span]


cdef inline int start_neighbours(
    Neighbours* near, Py_ssize_t k, Py_ssize_t d, Arena arena
) except -1:
    cdef Py_ssize_t c, rank
    near.span = round_up(k, FLOAT_LANES)
    near.members = <int32_t*>arena.zeros(4 * k * NEAR)
    near.coords = <float*>arena.zeros(4 * k * d * NEAR)
    near.limits = <float*>arena.zeros(4 * k)
    near.columns = <float*>arena.zeros(4 * d * near.span)
    near.costs = <float*>arena.zeros(4 * near.span)
    for c in range(k):
        for rank in range(NEAR):
            near.members[c * NEAR + rank] = (c + 1 + rank) % k
    return 0


cdef inline int farthest_rank(const float* costs) noexcept nogil:
    cdef int rank, worst = LAST
    cdef float most = costs[LAST]
    for rank in range(LAST):
        if costs[rank] > most:
            worst, most = rank, costs[rank]
    return worst


cdef inline float choose_members(
    Neighbours* near, const Centres* centres, const RowData* view, Py_ssize_t c
) noexcept nogil:
    """Bring centre c's list up to date, and return the cost at its radius."""
    cdef int32_t* members = near.members + c * NEAR
    cdef const float* centre = centres.approx + c * centres.stride
    cdef float* costs = near.costs
    cdef float[NEAR] kept
    cdef Py_ssize_t part, j, other
    cdef unsigned int closer
    cdef floats total
    cdef int rank, worst
    for part in range(near.span // FLOAT_LANES):
        total = spread_floats(0)
        for j in range(view.d):
            total = add_difference(
                total,
                load_floats(near.columns + j * near.span + part * FLOAT_LANES)
                - spread_floats(centre[j]),
                view.cityblock,
            )
        store_floats(costs + part * FLOAT_LANES, total)
    for rank in range(NEAR):
        kept[rank], costs[members[rank]] = costs[members[rank]], INFINITY
    costs[c] = INFINITY
    worst = farthest_rank(kept)
    for part in range(near.span // FLOAT_LANES):
        closer = not_above(
            load_floats(costs + part * FLOAT_LANES), spread_floats(kept[worst])
        )
        while closer:
            other = part * FLOAT_LANES + lowest_bit(closer)
            closer &= closer - 1
            if other < centres.k and costs[other] < kept[worst]:
                members[worst], kept[worst] = other, costs[other]
                worst = farthest_rank(kept)
    members[worst], members[LAST] = members[LAST], members[worst]
    return kept[worst]


cdef inline void update_neighbours(
    Neighbours* near,
    const Centres* centres,
    const RowData* view,
    const float* drifts,
    float* approaches,
) noexcept nogil:
    """Follow the centres' moves. Write how much nearer each one's neighbours are."""
    cdef Py_ssize_t c, j, rank, other, d = view.d
    cdef float limit, approach
    for c in range(centres.k):
        for j in range(d):
            near.columns[j * near.span + c] = centres.approx[c * centres.stride + j]
    for c in range(centres.k):
        limit = choose_members(near, centres, view, c)
        limit = limit if view.cityblock else sqrtf(limit)
        limit = (limit * (1 - centres.gamma) - rounding(centres.lengths[c])) / 2
        approach, near.limits[c] = near.limits[c] - limit, limit
        for rank in range(NEAR):
            other = near.members[c * NEAR + rank - 1] if rank else c
            approach = max(approach, drifts[other] if rank else 0)
            for j in range(d):
                near.coords[(c * d + j) * NEAR + rank] = near.columns[
                    j * near.span + other
                ]
        approaches[c] = approach


cdef inline void slack_among_neighbours(
    const Neighbours* near,
    const Centres* centres,
    const float* columns,
    const int32_t* labels,
    Py_ssize_t d,
    bint cityblock,
    float* slack,
) noexcept nogil:
    """Write the slack of a tile of float32 rows. It is positive for a sure label."""
    cdef Py_ssize_t r, pair, j, part
    cdef const float* coords[2]
    cdef floats[2][4] totals
    cdef floats value
    cdef float error
    cdef ints nearest, own_lane = first_lane(INT32_MAX)
    cdef float[MAX_TILE] own, rival, limits, lengths
    for pair in range(TILE // 2):
        for r in range(2):
            coords[r] = near.coords + labels[2 * pair + r] * d * NEAR
            for part in range(NEAR // FLOAT_LANES):
                totals[r][part] = spread_floats(0)
        for j in range(d):
            for r in range(2):
                value = spread_floats(columns[j * TILE + 2 * pair + r])
                for part in range(NEAR // FLOAT_LANES):
                    totals[r][part] = add_difference(
                        totals[r][part],
                        value - load_floats(coords[r] + j * NEAR + part * FLOAT_LANES),
                        cityblock,
                    )
        for r in range(2):
            nearest = as_ints(totals[r][0]) | own_lane
            for part in range(1, NEAR // FLOAT_LANES):
                nearest = smaller_ints(nearest, as_ints(totals[r][part]))
            own[2 * pair + r] = float_lane(totals[r][0], 0)
            rival[2 * pair + r] = least_float(nearest)
            limits[2 * pair + r] = near.limits[labels[2 * pair + r]]
            lengths[2 * pair + r] = centres.lengths[labels[2 * pair + r]]
    for r in range(TILE):
        if not cityblock:
            own[r], rival[r] = sqrtf(own[r]), sqrtf(rival[r])
        rival[r] = min(rival[r], limits[r])
        error = (rival[r] + own[r]) * centres.gamma + 2 * rounding(lengths[r])
        slack[r] = rival[r] - own[r] - error
