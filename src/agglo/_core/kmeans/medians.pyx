"""Weighted medians of each cluster's columns.

If two neighbouring values divide the weight exactly in half, the median is midway
between them. Whole weights therefore act as repeated rows.

Columns are read one cache line at a time. A *bracket* is an interval that probably
contains the median, and only the values inside it are kept (after Floyd and Rivest
1975). A large cluster takes its brackets from a sample, and a small one tries its last
median. If the median is outside the bracket, the column is read again.
"""

from cython cimport floating
from libc.math cimport INFINITY, sqrt
from libc.stdint cimport int32_t
from libc.string cimport memset

from agglo._core.kmeans.points cimport (
    Arena,
    ScaledRows,
    RowData,
    address,
    count_blocks,
    uniform,
    weight_of,
)
from agglo._core.runtime.simd cimport (
    LANES,
    at_most,
    doubles,
    if_less,
    load,
    lowest_bit,
    prefetch,
    spread,
    store,
    widened,
)
from agglo._core.runtime.threads cimport Team

import numpy as np

cdef enum:
    GROUP = 8  # columns that are read together: one cache line of float64
    AHEAD = 12  # rows between a prefetch and its use
    # A cluster of more rows takes its brackets from every SAMPLE_STEP-th row. Their
    # ends are two standard errors to either side of that sample's median.
    SAMPLED_ROWS = 2000
    SAMPLE_STEP = 24


cdef struct Item:
    double value, weight


cdef struct Cluster:
    const RowData* view
    const Py_ssize_t* members
    Py_ssize_t count
    Item* items  # room for `count`, and two more for each column of a group


cdef struct Brackets:
    double[GROUP] low, high
    # The weight below, at and above the two ends, and of the whole cluster.
    double[GROUP] below, at_low, at_high, above
    double total
    Py_ssize_t[GROUP] inside  # values strictly between the ends


cdef struct Job:
    RowData view
    const Py_ssize_t* members  # rows, by cluster
    const Py_ssize_t* starts  # where each cluster begins in `members`
    const int32_t* clusters  # the ones to do
    double* medians  # the last ones, to begin with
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


cdef double select(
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


cdef double quantile(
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


cdef inline void add_to(double* totals, doubles weights) noexcept nogil:
    store(totals, load(totals) + weights)


cdef inline unsigned int weigh(
    Brackets* b, Py_ssize_t j, doubles x, doubles weight
) noexcept nogil:
    """Count a vector of columns from j; return a bit for each that is inside."""
    cdef doubles low = load(b.low + j), high = load(b.high + j), zero = spread(0)
    cdef doubles below = if_less(x, low, weight, zero)
    cdef doubles above = if_less(high, x, weight, zero)
    add_to(b.below + j, below)
    add_to(b.above + j, above)
    add_to(b.at_low + j, if_less(low, x, zero, weight - below))
    add_to(b.at_high + j, if_less(x, high, zero, weight - above))
    return (at_most(x, low) | at_most(high, x)) ^ (1 << LANES) - 1


cdef inline void sift(
    Cluster cluster, const floating* data, Py_ssize_t first, Brackets* b,
    Py_ssize_t room,
) noexcept nogil:
    """Weigh a group of columns against their brackets; keep up to `room` of each.

    Lanes past the last column read on into the next row. Their brackets are empty.
    """
    cdef Py_ssize_t r, i, j, d = cluster.view.d, size = cluster.view.n * d
    cdef floating[GROUP] last
    cdef const floating* x
    cdef double weight
    cdef unsigned int inside
    for r in range(cluster.count):
        x = data + cluster.members[min(r + AHEAD, cluster.count - 1)] * d + first
        prefetch(x, 0, 3)
        prefetch(x + GROUP - 1, 0, 3)
        i, inside = cluster.members[r], 0
        x, weight = data + i * d + first, weight_of(cluster.view, i)
        if i * d + first + GROUP > size:
            for j in range(GROUP):
                last[j] = data[min(i * d + first + j, size - 1)]
            x = last
        b.total += weight
        for j from 0 <= j < GROUP by LANES:
            inside |= weigh(b, j, widened(x + j), spread(weight)) << j
        while inside:
            j = lowest_bit(inside)
            inside &= inside - 1
            cluster.items[j * (room + 2) + min(b.inside[j], room)] = Item(x[j], weight)
            b.inside[j] += 1


cdef void median_block(void* context, Py_ssize_t block, int worker) noexcept nogil:
    cdef Job* job = <Job*>context
    cdef Py_ssize_t j, count, d = job.view.d, groups = count_blocks(d, GROUP)
    cdef Py_ssize_t c = job.clusters[block // groups], first = block % groups * GROUP
    cdef Cluster cluster = Cluster(
        &job.view, job.members + job.starts[c], job.starts[c + 1] - job.starts[c],
        job.items + worker * job.longest,
    )
    cdef Py_ssize_t room = cluster.count // GROUP if cluster.count > SAMPLED_ROWS else 0
    cdef Py_ssize_t width = min(<Py_ssize_t>GROUP, d - first)
    cdef double* medians = job.medians + c * d + first
    cdef Item* items
    cdef unsigned int missed = 0
    cdef Brackets b
    memset(&b, 0, sizeof(b))
    for j in range(width):
        b.low[j] = b.high[j] = medians[j]
        if room:
            b.low[j] = quantile(cluster, first + j, medians[j], SAMPLE_STEP, -2)
            b.high[j] = quantile(cluster, first + j, medians[j], SAMPLE_STEP, 2)
    if job.view.is_float32:
        sift(cluster, <const float*>job.view.data, first, &b, room)
    else:
        sift(cluster, <const double*>job.view.data, first, &b, room)
    for j in range(width):
        items, count = cluster.items + j * (room + 2), b.inside[j]
        # Near half of the weight, rounding may hide a tie, so read the column again.
        if count > room or max(b.below[j], b.above[j]) > 0.499999 * b.total:
            missed |= 1 << j
        elif b.low[j] == b.high[j]:
            medians[j] = b.low[j]
        else:
            items[count] = Item(b.low[j], b.at_low[j])
            items[count + 1] = Item(b.high[j], b.at_high[j])
            medians[j] = select(items, count + 2, medians[j], b.below[j], b.above[j])
    for j in range(width):
        if missed >> j & 1:
            medians[j] = quantile(cluster, first + j, medians[j], 1, 0)


def update_medians(ScaledRows points, labels, clusters, centres, Team team):
    """Return `centres` with the listed, non-empty clusters moved to their medians."""
    cdef Job job
    cdef Arena arena = Arena()
    cdef Py_ssize_t i, c, k = len(centres), n = points.view.n
    cdef const int32_t* label = <int32_t*>address(labels)
    cdef Py_ssize_t* members = arena.indices(n)
    cdef Py_ssize_t* starts = <Py_ssize_t*>arena.zeros((k + 2) * sizeof(Py_ssize_t))
    medians, clusters = centres.copy(), np.asarray(clusters, np.int32)
    job.view, job.members, job.starts = points.view, members, starts
    job.clusters, job.longest = <int32_t*>address(clusters), 0
    job.medians = <double*>address(medians)
    with nogil:
        for i in range(n):
            starts[label[i] + 2] += 1
        for c in range(k):
            job.longest = max(job.longest, starts[c + 2] + 2 * GROUP)
            starts[c + 2] += starts[c + 1]
        for i in range(n):
            members[starts[label[i] + 1]] = i
            starts[label[i] + 1] += 1
    job.items = <Item*>arena.take(team.size * job.longest, sizeof(Item))
    cdef Py_ssize_t blocks = len(clusters) * count_blocks(job.view.d, GROUP)
    with nogil:
        team.run(median_block, &job, blocks)
    return medians
