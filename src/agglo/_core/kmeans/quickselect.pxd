"""The weighted median of one column of a cluster, by quickselect (Hoare 1961)."""

from libc.math cimport INFINITY, sqrt

from agglo._core.kmeans.points cimport RowData, uniform, weight_of


cdef struct Item:
    double value, weight


cdef struct Cluster:
    const RowData* view
    const Py_ssize_t* members
    Py_ssize_t count
    Item* items  # room for `count`, and two more for each column of a group


cdef inline Py_ssize_t keep_side(
    Item* items, Py_ssize_t count, double pivot, double sign
) noexcept nogil:
    cdef Py_ssize_t i, kept = 0
    cdef Item item
    for i in range(count):
        item = items[i]
        items[kept] = item
        kept += sign * (item.value - pivot) > 0
    return kept


cdef inline double select(
    Item* items, Py_ssize_t count, double pivot, double lower, double higher
) noexcept nogil:
    """Quickselect from a first pivot, overwriting `items`.

    `lower` and `higher` are the weights of values on either side of them all.
    """
    cdef double below, above, equal, next_up, next_down, value
    # The nearest value that has been dropped on either side.
    cdef double floor = -INFINITY, ceiling = INFINITY
    cdef Py_ssize_t i
    while True:
        below, above, equal = lower, higher, 0
        for i in range(count):
            value = items[i].value
            below += items[i].weight * (value < pivot)
            above += items[i].weight * (value > pivot)
            equal += items[i].weight * (value == pivot)
        if below > above + equal:
            count = keep_side(items, count, pivot, -1)
            higher = above + equal
            ceiling = pivot if equal else ceiling
        elif above > below + equal:
            count = keep_side(items, count, pivot, 1)
            lower = below + equal
            floor = pivot if equal else floor
        else:
            break
        if count == 0:  # only rounding of the weights can empty a side
            return pivot
        pivot = items[<Py_ssize_t>(uniform(0, count) * count)].value
    if below < above + equal and above < below + equal:
        return pivot
    next_down, next_up = floor, ceiling
    for i in range(count):
        value = items[i].value
        next_down = max(next_down, value if value < pivot else -INFINITY)
        next_up = min(next_up, value if value > pivot else INFINITY)
    return (
        (next_down if below == above + equal else pivot)
        + (next_up if above == below + equal else pivot)
    ) / 2


cdef inline double value_at(
    const RowData* view, Py_ssize_t i, Py_ssize_t j
) noexcept nogil:
    if view.is_float32:
        return (<const float*>view.data)[i * view.d + j]
    return (<const double*>view.data)[i * view.d + j]


cdef inline double quantile(
    Cluster cluster, Py_ssize_t j, double guess, Py_ssize_t step, double errors
) noexcept nogil:
    """Return the median of every `step`-th row, moved by some standard errors."""
    cdef Py_ssize_t r, i, count = cluster.count // step
    cdef double total = 0
    for r in range(count):
        i = cluster.members[r * step]
        cluster.items[r].value = value_at(cluster.view, i, j)
        cluster.items[r].weight = weight_of(cluster.view, i)
        total += cluster.items[r].weight
    cdef double shift = errors * total / sqrt(count)
    return select(cluster.items, count, guess, max(-shift, 0), max(shift, 0))
