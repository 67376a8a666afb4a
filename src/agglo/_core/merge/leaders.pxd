"""For each cluster, its few nearest among the higher slots.

The generic algorithm asks again for a cluster's nearest whenever that one has been
merged. A runner-up usually answers, and saves reading a whole row.
"""

from agglo._core.merge.spans cimport PADDING, least_of
from agglo._core.simd cimport LANES, at_most, load, lowest_bit, spread

cdef enum:
    LEADERS = 3


cdef struct Leader:
    int slot, version
    double distance


cdef struct Leaders:
    Py_ssize_t count
    double key
    Leader[LEADERS + 1] items  # by distance, then by slot


cdef inline void enter(Leaders* leaders, Leader leader, double* floor) noexcept nogil:
    """Add a cluster. No cluster that is left out is nearer than `floor`."""
    cdef Py_ssize_t at = leaders.count
    cdef Leader* items = leaders.items
    while at and leader.distance <= items[at - 1].distance:
        if leader.distance == items[at - 1].distance:
            if leader.slot > items[at - 1].slot:
                break
        items[at] = items[at - 1]
        at -= 1
    items[at] = leader
    if leaders.count == LEADERS:
        floor[0] = items[<int>LEADERS].distance
    else:
        leaders.count += 1


cdef inline void drop_merged(Leaders* leaders, const int* version) noexcept nogil:
    cdef Py_ssize_t i, count = 0
    for i in range(leaders.count):
        leaders.items[count] = leaders.items[i]
        count += leaders.items[i].version == version[leaders.items[i].slot]
    leaders.count = count


cdef inline double first_floor(const double* values, Py_ssize_t count) noexcept nogil:
    """Return a floor with a few of the values under it, which spares most entries."""
    cdef Py_ssize_t part = count // (3 * PADDING) * PADDING
    return 1e-300 + (1 + 1e-15) * max(
        least_of(values, part), least_of(values + part, part),
        least_of(values + 2 * part, part),
    )


cdef inline void enter_run(
    Leaders* leaders, const double* values, const Py_ssize_t* slots, Py_ssize_t start,
    Py_ssize_t stop, const int* version, double* floor,
) noexcept nogil:
    """Enter the values under the floor. `values` is padded, and aligned at 0."""
    cdef Py_ssize_t first, c
    cdef unsigned int hits
    cdef int v
    for first in range(start - start % 16, stop, 16):
        hits = 0
        for v in range(16 // LANES):
            c = first + v * LANES
            hits |= at_most(spread(floor[0]), load(values + c)) << v * LANES
        hits = ~hits & 0xFFFFU & 0xFFFFU << max(start - first, 0)
        while hits:
            c = first + lowest_bit(hits)
            hits &= hits - 1
            if values[c] < floor[0]:
                enter(leaders, Leader(slots[c], version[slots[c]], values[c]), floor)
