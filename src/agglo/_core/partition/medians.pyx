"""Weighted medians of each cluster's columns.

Where exactly half the weight lies on either side of a gap, the median is the
middle of the gap, so whole weights act as repeated rows.
"""

from libc.math cimport INFINITY
from libc.stdint cimport int32_t

from agglo._core.team cimport Team
from agglo._core.partition.points cimport (
    Arena, Points, Table, address, uniform, weight_of
)

import numpy as np


cdef struct Item:
    double value, weight


cdef struct Job:
    Table table
    const Py_ssize_t* members  # rows, by cluster
    const Py_ssize_t* starts  # where each cluster begins in `members`
    const int32_t* clusters  # the ones to do
    const double* guesses
    double* medians
    Item* items  # [threads][longest]
    Py_ssize_t longest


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


cdef double select(Item* items, Py_ssize_t count, double pivot) noexcept nogil:
    """Quickselect from a first pivot, overwriting `items`."""
    cdef double below, above, next_up, next_down, value
    # The weight and the nearest value of what has been dropped on either side.
    cdef double dropped_below = 0, dropped_above = 0
    cdef double floor = -INFINITY, ceiling = INFINITY, equal
    cdef Py_ssize_t i
    while True:
        below, above, equal = dropped_below, dropped_above, 0
        for i in range(count):
            value = items[i].value
            below += items[i].weight * (value < pivot)
            above += items[i].weight * (value > pivot)
            equal += items[i].weight * (value == pivot)
        if below > above + equal:
            count = keep_side(items, count, pivot, -1)
            dropped_above = above + equal
            ceiling = pivot if equal else ceiling
        elif above > below + equal:
            count = keep_side(items, count, pivot, 1)
            dropped_below = below + equal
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


cdef void median_block(void* context, Py_ssize_t block, int worker) noexcept nogil:
    cdef Job* job = <Job*>context
    cdef const Table* table = &job.table
    cdef Py_ssize_t r, i, d = table.d, c = job.clusters[block // d], j = block % d
    cdef Py_ssize_t count = job.starts[c + 1] - job.starts[c]
    cdef Item* items = job.items + worker * job.longest
    for r in range(count):
        i = job.members[job.starts[c] + r]
        items[r].weight = weight_of(table, i)
        if table.single:
            items[r].value = (<const float*>table.data)[i * d + j]
        else:
            items[r].value = (<const double*>table.data)[i * d + j]
    job.medians[c * d + j] = select(items, count, job.guesses[c * d + j])


def update_medians(Points points, labels, clusters, centres, Team team):
    """Return `centres` with the listed, non-empty clusters moved to their medians."""
    cdef Job job
    cdef Arena arena = Arena()
    cdef Py_ssize_t i, c, k = len(centres), n = points.table.n
    cdef const int32_t* label = <int32_t*>address(labels)
    cdef Py_ssize_t* members = <Py_ssize_t*>arena.zeros(n * sizeof(Py_ssize_t))
    cdef Py_ssize_t* starts = <Py_ssize_t*>arena.zeros((k + 2) * sizeof(Py_ssize_t))
    medians, clusters = centres.copy(), np.asarray(clusters, np.int32)
    job.table, job.members, job.starts = points.table, members, starts
    job.clusters, job.longest = <int32_t*>address(clusters), 0
    job.guesses, job.medians = <double*>address(centres), <double*>address(medians)
    with nogil:
        for i in range(n):
            starts[label[i] + 2] += 1
        for c in range(k):
            job.longest = max(job.longest, starts[c + 2])
            starts[c + 2] += starts[c + 1]
        for i in range(n):
            members[starts[label[i] + 1]] = i
            starts[label[i] + 1] += 1
    job.items = <Item*>arena.zeros(team.size * job.longest * sizeof(Item))
    cdef Py_ssize_t blocks = len(clusters) * job.table.d
    with nogil:
        team.run(median_block, &job, blocks)
    return medians
