"""Each centre's nearest fellows, and the horizon beyond which all the others lie.

A row within half the horizon of its centre can only be lost to one of those
neighbours. So only their moves use up its slack, and only they need measuring when
it runs out (after Ryšavý and Hamerly 2016). This pays with many centres in few
dimensions, where the cost of a row no longer grows with k.
"""

from cython cimport floating
from libc.math cimport INFINITY, fabsf, sqrtf
from libc.stdint cimport int32_t

from agglo._core.simd cimport (
    FLOAT_LANES, floats, load_floats, lowest_bit, spread_floats, store_floats
)
from agglo._core.partition.lanes cimport (
    add_gap, as_ints, ints, least, least_float, not_above
)
from agglo._core.partition.points cimport Arena, Table, round_up
from agglo._core.partition.screen cimport Centres

cdef enum:
    NEAR = 16


cdef struct Neighbours:
    Py_ssize_t span  # k, padded
    int32_t* members  # [k][NEAR + 1]; the last is the one at the horizon
    float* points  # [k][d][NEAR]: the members' rough coordinates
    float* limits  # half of each horizon
    float* columns  # [d][span]: every centre's rough coordinates
    float* gaps  # [span]


cdef inline int start_neighbours(
    Neighbours* near, Py_ssize_t k, Py_ssize_t d, Arena arena
) except -1:
    cdef Py_ssize_t c, slot
    near.span = round_up(k, FLOAT_LANES)
    near.members = <int32_t*>arena.take(4 * k * (NEAR + 1))
    near.points = <float*>arena.take(4 * k * d * NEAR)
    near.limits = <float*>arena.take(4 * k)
    near.columns = <float*>arena.take(4 * d * near.span)
    near.gaps = <float*>arena.take(4 * near.span)
    for c in range(k):
        for slot in range(NEAR + 1):
            near.members[c * (NEAR + 1) + slot] = (c + 1 + slot) % k
    return 0


cdef inline float blur_near(const Centres* centres, Py_ssize_t c) noexcept nogil:
    """How far rounding to float32 can move two points near centre c."""
    return centres.lengths[c] * <float>3e-7 + <float>1e-15


cdef inline int farthest_slot(const float* gaps) noexcept nogil:
    cdef int slot, worst = NEAR
    cdef float most = gaps[NEAR]
    for slot in range(NEAR):
        if gaps[slot] > most:
            worst, most = slot, gaps[slot]
    return worst


cdef inline float choose_members(
    Neighbours* near, const Centres* centres, const Table* table, Py_ssize_t c
) noexcept nogil:
    """Bring centre c's list up to date, and return the cost at its horizon."""
    cdef int32_t* members = near.members + c * (NEAR + 1)
    cdef const float* centre = centres.rough + c * centres.stride
    cdef float* gaps = near.gaps
    cdef float[NEAR + 1] kept
    cdef Py_ssize_t part, j, other
    cdef unsigned int closer
    cdef floats total
    cdef int slot, worst
    for part in range(near.span // FLOAT_LANES):
        total = spread_floats(0)
        for j in range(table.d):
            total = add_gap(
                total,
                load_floats(near.columns + j * near.span + part * FLOAT_LANES)
                - spread_floats(centre[j]),
                table.cityblock,
            )
        store_floats(gaps + part * FLOAT_LANES, total)
    for slot in range(NEAR + 1):
        kept[slot], gaps[members[slot]] = gaps[members[slot]], INFINITY
    gaps[c] = INFINITY
    worst = farthest_slot(kept)
    for part in range(near.span // FLOAT_LANES):
        closer = not_above(
            load_floats(gaps + part * FLOAT_LANES), spread_floats(kept[worst])
        )
        while closer:
            other = part * FLOAT_LANES + lowest_bit(closer)
            closer &= closer - 1
            if other < centres.k and gaps[other] < kept[worst]:
                members[worst], kept[worst] = other, gaps[other]
                worst = farthest_slot(kept)
    members[worst], members[NEAR] = members[NEAR], members[worst]
    return kept[worst]


cdef inline void update_neighbours(
    Neighbours* near,
    const Centres* centres,
    const Table* table,
    const float* moves,
    float* threats,
) noexcept nogil:
    """Follow the centres' moves. Write how much nearer each one's rivals have come."""
    cdef Py_ssize_t c, j, slot, other, d = table.d
    cdef float limit, threat
    for c in range(centres.k):
        for j in range(d):
            near.columns[j * near.span + c] = centres.rough[c * centres.stride + j]
    for c in range(centres.k):
        limit = choose_members(near, centres, table, c)
        limit = limit if table.cityblock else sqrtf(limit)
        limit = (limit * (1 - centres.g) - blur_near(centres, c)) / 2
        threat, near.limits[c] = near.limits[c] - limit, limit
        for slot in range(NEAR):
            other = near.members[c * (NEAR + 1) + slot]
            threat = max(threat, moves[other])
            for j in range(d):
                near.points[(c * d + j) * NEAR + slot] = near.columns[
                    j * near.span + other
                ]
        threats[c] = threat


cdef inline float slack_among_neighbours(
    const Neighbours* near,
    const Centres* centres,
    const Table* table,
    const floating* x,
    Py_ssize_t c,
    bint cityblock,
) noexcept nogil:
    """Return a row's slack at centre c; it is positive only if c is surely nearest."""
    cdef Py_ssize_t j, part, d = table.d
    cdef const float* points = near.points + c * d * NEAR
    cdef const float* centre = centres.rough + c * centres.stride
    cdef float value, gap, rival, own = 0
    cdef floats[4] totals
    for part in range(NEAR // FLOAT_LANES):
        totals[part] = spread_floats(0)
    for j in range(d):
        value = <float>((x[j] - centres.origin[j]) * table.scale)
        gap = value - centre[j]
        own += fabsf(gap) if cityblock else gap * gap
        for part in range(NEAR // FLOAT_LANES):
            totals[part] = add_gap(
                totals[part],
                load_floats(points + j * NEAR + part * FLOAT_LANES)
                - spread_floats(value),
                cityblock,
            )
    cdef ints nearest = as_ints(totals[0])
    for part in range(1, NEAR // FLOAT_LANES):
        nearest = least(nearest, as_ints(totals[part]))
    rival = least_float(nearest)
    if not cityblock:
        own, rival = sqrtf(own), sqrtf(rival)
    rival = min(rival, near.limits[c])
    return rival - own - (rival + own) * centres.g - 2 * blur_near(centres, c)
