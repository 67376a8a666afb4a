"""Weighted medians of each cluster's columns.

If two neighbouring values divide the weight exactly in half, the median is midway
between them. Whole weights therefore act as repeated rows.

Columns are read one cache line at a time. Those of a small cluster are copied, and go
to `lane_medians.pxd`. A large cluster takes a *bracket* from a sample. That is an
interval that probably contains the median, and only the values inside it are kept
(after Floyd and Rivest 1975). If either method fails, quickselect reads the column
again.
"""

from libc.math cimport INFINITY
from libc.stdint cimport int32_t
from libc.string cimport memcpy, memset

from agglo._core.kmeans.lane_medians cimport find_medians
from agglo._core.kmeans.points cimport (
    Arena,
    ScaledRows,
    RowData,
    address,
    count_blocks,
    load_columns,
    round_up,
    weight_of,
)
from agglo._core.kmeans.quickselect cimport Cluster, Item, quantile, select
from agglo._core.kmeans.starts cimport MedianFinder
from agglo._core.runtime.simd cimport (
    LANES,
    at_most,
    counting,
    doubles,
    if_less,
    larger,
    load,
    lowest_bit,
    prefetch,
    smaller,
    spread,
    store,
)
from agglo._core.runtime.threads cimport Team

cdef enum:
    GROUP = 8  # columns that are read together: one cache line of float64
    SPAN = 64  # columns of a small cluster in one block
    AHEAD = 12  # rows between a prefetch and its use
    # A cluster of more rows takes its brackets from every SAMPLE_STEP-th row. Their
    # ends are two standard errors to either side of that sample's median.
    SAMPLED_ROWS = 2000
    SAMPLE_STEP = 24


cdef struct Brackets:
    double[GROUP] low, high
    # The weight below, at and above the two ends, and of the whole cluster.
    double[GROUP] below, at_low, at_high, above
    double total
    Py_ssize_t[GROUP] inside  # values strictly between the ends


cdef struct Job:
    RowData view
    Py_ssize_t* members  # rows, by cluster
    Py_ssize_t* starts  # where each cluster begins in `members`
    Py_ssize_t* clusters  # the ones to do
    double* medians  # the last ones, to begin with
    Item* items  # [threads][longest]
    Py_ssize_t longest
    Py_ssize_t span  # columns in a block
    double* copies  # [threads][copy_size]: a vector and a weight for each row
    Py_ssize_t copy_size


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
    Cluster cluster, Py_ssize_t first, Brackets* b, Py_ssize_t room
) noexcept nogil:
    """Weigh a group of columns against their brackets; keep up to `room` of each.

    Lanes past the last column read on into the next row. Their brackets are empty.
    """
    cdef const RowData* view = cluster.view
    cdef Py_ssize_t r, i, j, size = 4 if view.is_float32 else 8
    cdef const char* later
    cdef double[GROUP] x
    cdef double weight
    cdef unsigned int inside
    for r in range(cluster.count):
        i = cluster.members[min(r + AHEAD, cluster.count - 1)]
        later = view.data + i * view.row_bytes + first * size
        prefetch(later, 0, 3)
        prefetch(later + (GROUP - 1) * size, 0, 3)
        i, inside = cluster.members[r], 0
        weight = weight_of(view, i)
        b.total += weight
        for j from 0 <= j < GROUP by LANES:
            store(x + j, load_columns(view, i, first + j))
            inside |= weigh(b, j, load(x + j), spread(weight)) << j
        while inside:
            j = lowest_bit(inside)
            inside &= inside - 1
            cluster.items[j * (room + 2) + min(b.inside[j], room)] = Item(x[j], weight)
            b.inside[j] += 1


cdef inline void find_in_lanes(
    Cluster cluster, Py_ssize_t first, double* copy, double* medians
) noexcept nogil:
    """Find a small cluster's medians in up to LANES columns from `first`.

    `copy` has room for a vector of each row, and their weights follow.
    """
    cdef const RowData* view = cluster.view
    cdef Py_ssize_t r, j, width = min(<Py_ssize_t>LANES, view.d - first)
    cdef doubles values, low = spread(INFINITY), high = spread(-INFINITY)
    cdef doubles places = counting() - spread(width), zero = spread(0)
    cdef double[GROUP] found
    # The cache line after the next is fetched for a later call.
    cdef const char* later = view.data + first * (4 if view.is_float32 else 8) + 128
    for r in range(cluster.count):
        prefetch(later + cluster.members[r] * view.row_bytes, 0, 2)
        values = load_columns(view, cluster.members[r], first)
        values = if_less(places, zero, values, zero)
        store(copy + r * LANES, values)
        low, high = smaller(low, values), larger(high, values)
    for j in range(LANES):
        found[j] = medians[j] if j < width else 0
    cdef unsigned int missed = find_medians(
        copy, copy + cluster.count * LANES, cluster.count, low, high, found
    )
    for j in range(width):
        medians[j] = found[j]
        if missed >> j & 1:
            medians[j] = quantile(cluster, first + j, found[j], 1, 0)


cdef void find_in_brackets(
    Cluster cluster, Py_ssize_t first, double* medians
) noexcept nogil:
    """Find a large cluster's medians in the group of columns from `first`."""
    cdef const RowData* view = cluster.view
    cdef Py_ssize_t j, count, room = cluster.count // GROUP
    cdef Py_ssize_t width = min(<Py_ssize_t>GROUP, view.d - first)
    cdef Item* items
    cdef unsigned int missed = 0
    cdef Brackets b
    memset(&b, 0, sizeof(b))
    for j in range(width):
        b.low[j] = quantile(cluster, first + j, medians[j], SAMPLE_STEP, -2)
        b.high[j] = quantile(cluster, first + j, medians[j], SAMPLE_STEP, 2)
    sift(cluster, first, &b, room)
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


cdef void median_block(void* context, Py_ssize_t block, int worker) noexcept nogil:
    cdef Job* job = <Job*>context
    cdef const RowData* view = &job.view
    cdef Py_ssize_t j, r, spans = count_blocks(view.d, job.span)
    cdef Py_ssize_t c = job.clusters[block // spans], first = block % spans * job.span
    cdef Py_ssize_t stop = min(first + job.span, view.d)
    cdef Cluster cluster = Cluster(
        view, job.members + job.starts[c], job.starts[c + 1] - job.starts[c],
        job.items + worker * job.longest,
    )
    cdef double* medians = job.medians + c * view.d
    cdef double* copy = job.copies + worker * job.copy_size
    if cluster.count > SAMPLED_ROWS:
        for j from first <= j < stop by GROUP:
            find_in_brackets(cluster, j, medians + j)
        return
    for r in range(cluster.count):
        copy[cluster.count * LANES + r] = weight_of(view, cluster.members[r])
    for j from first <= j < stop by LANES:
        find_in_lanes(cluster, j, copy, medians + j)


cdef void sort_rows(Job* job, const int32_t* labels, Py_ssize_t k) noexcept nogil:
    """List the rows by cluster."""
    cdef Py_ssize_t i, c
    cdef Py_ssize_t* starts = job.starts
    memset(starts, 0, (k + 2) * sizeof(Py_ssize_t))
    for i in range(job.view.n):
        starts[labels[i] + 2] += 1
    for c in range(k):
        starts[c + 2] += starts[c + 1]
    for i in range(job.view.n):
        job.members[starts[labels[i] + 1]] = i
        starts[labels[i] + 1] += 1


cdef class Medians(MedianFinder):
    """Room to find the medians of k clusters of `points`, again and again."""

    cdef Job job
    cdef Arena arena, arena_of_items
    cdef ScaledRows points
    cdef Py_ssize_t k
    cdef int threads

    def __init__(self, ScaledRows points, Py_ssize_t k, int threads):
        cdef Job* job = &self.job
        cdef Py_ssize_t n = points.view.n
        self.points, self.k, self.threads, self.arena = points, k, threads, Arena()
        job.view, job.span = points.view, GROUP if n > k * SAMPLED_ROWS else SPAN
        job.members, job.starts = self.arena.indices(n), self.arena.indices(k + 2)
        job.clusters = self.arena.indices(k)
        job.medians = self.arena.reals(k * job.view.d)
        job.copy_size = (LANES + 1) * round_up(min(n, <Py_ssize_t>SAMPLED_ROWS), 8)
        job.copies = self.arena.reals(threads * job.copy_size)
        self.make_room(min(n, <Py_ssize_t>SAMPLED_ROWS))

    cdef int make_room(self, Py_ssize_t count) except -1:
        """Make room for each thread to select among `count` rows."""
        self.arena_of_items = Arena()
        self.job.longest = count + 2 * GROUP
        self.job.items = <Item*>self.arena_of_items.take(
            self.threads * self.job.longest, sizeof(Item)
        )
        return 0

    cdef const double* update(
        self, const int32_t* labels, const char* touched, const double* old, Team team
    ) except NULL nogil:
        cdef Job* job = &self.job
        cdef Py_ssize_t c, count = 0, most = 0
        sort_rows(job, labels, self.k)
        memcpy(job.medians, old, 8 * self.k * job.view.d)
        for c in range(self.k):
            if touched[c]:
                job.clusters[count] = c
                count += 1
                most = max(most, job.starts[c + 1] - job.starts[c])
        if most + 2 * GROUP > job.longest:
            with gil:
                self.make_room(most + most // 8)  # the cluster may grow further
        team.run(median_block, job, count * count_blocks(job.view.d, job.span))
        return job.medians


def overall_median(ScaledRows points, guess, Team team):
    """Return the median of each column. A close `guess` saves time."""
    cdef Medians finder = Medians(points, 1, team.size)
    cdef const int32_t* labels = <int32_t*>finder.arena.zeros(4 * points.view.n)
    cdef char touched = True
    median = guess.copy()
    cdef double* out = <double*>address(median)
    with nogil:
        memcpy(out, finder.update(labels, &touched, out, team), 8 * points.view.d)
    return median
