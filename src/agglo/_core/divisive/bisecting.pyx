"""Bisecting k-means (Steinbach, Karypis and Kumar 2000), down to single rows.

A cluster is a contiguous part of `order`. Large clusters are split one at a time, and
the threads share their rows. Each small cluster is then split completely by one thread.
Lloyd's algorithm starts from the plane through the mean that is perpendicular to the
direction of the farthest row.

That start is poor for many groups that are all equally far apart, such as the levels of
a category. It separates one group at a time, which takes quadratic time. So after
several unbalanced splits, a plane in a random direction is tried too. Such a plane
divides the groups into halves.
"""

from libc.math cimport sqrt
from libc.string cimport memcpy, memset

from agglo._core.divisive.local_columns cimport renumber, start_numbering
from agglo._core.divisive.two_means cimport (
    BlockTotals,
    Division,
    Split,
    copy_row,
    random_sum_block,
    sum_block,
    survey_block,
    sweep,
    two_means,
)
from agglo._core.kmeans.points cimport (
    Arena,
    ScaledRows,
    address,
    count_blocks,
    round_up,
)
from agglo._core.runtime.threads cimport Team

import numpy as np

cdef enum:
    # A split is lopsided if one side has less than 1 / LOPSIDED of the rows.
    LOPSIDED = 16
    # After this many lopsided splits above a cluster, a second start is tried.
    PATIENCE = 6
    # If the second start did not help, as on long tails, wait this many splits more.
    BACK_OFF = 24
    # Each block of sparse rows has sums as long as many rows, so the blocks are few.
    MOST_SPARSE_BLOCKS = 4

# The second start is kept if it gains at least this share of the first one's gain.
cdef double NEARLY_AS_GOOD = 0.9


cdef struct Cluster:
    Py_ssize_t start, stop
    double ceiling  # its parent's height
    int lopsided  # splits above it, counted toward a second start


cdef struct SmallClusters:
    Split* splits  # one for each thread
    Cluster* pending


cdef Py_ssize_t from_farthest(
    Split* split, Py_ssize_t farthest, void* team
) except -1 nogil:
    cdef Py_ssize_t j
    copy_row(split, farthest, split.direction)
    for j in range(split.d):
        split.direction[j] -= split.mean[j]
    return two_means(split, team)


cdef void clear_sides(Split* split) noexcept nogil:
    cdef Py_ssize_t size = split.stop - split.start
    memset(split.division.side + split.start, 0, size)
    memset(split.division.expiry + split.start, 0, 8 * size)


cdef double gain_of(const Split* split, Py_ssize_t count) noexcept nogil:
    """Return the sum of squares between the sides that `two_means` has just found."""
    cdef Py_ssize_t j, size = split.stop - split.start
    cdef double scaled, squares = 0
    for j in range(split.d):
        scaled = split.direction[j] * split.division.view.scale
        squares += scaled * scaled
    return squares * count * (size - count) / size


cdef inline bint is_lopsided(Py_ssize_t count, Py_ssize_t size) noexcept nogil:
    return 0 < LOPSIDED * min(count, size - count) < size


cdef Py_ssize_t choose_sides(
    Split* split, Cluster* cluster, BlockTotals survey, void* team
) except -1 nogil:
    """Set each row's side, and return how many are on the second."""
    cdef Py_ssize_t size = split.stop - split.start
    split.usual_radius = sqrt(survey.squares / size)
    cdef Py_ssize_t count = from_farthest(split, survey.farthest, team)
    if not is_lopsided(count, size):
        return count
    cluster.lopsided += 1
    if cluster.lopsided <= PATIENCE:
        return count
    cdef double gain = gain_of(split, count)
    memset(split.direction, 0, 8 * split.d)
    sweep(split, random_sum_block, team, split.direction)
    clear_sides(split)
    count = two_means(split, team)
    cdef bint is_kept = gain_of(split, count) >= NEARLY_AS_GOOD * gain
    if not is_kept or is_lopsided(count, size):
        cluster.lopsided = -BACK_OFF
    if is_kept:
        return count
    clear_sides(split)
    return from_farthest(split, survey.farthest, team)


cdef Py_ssize_t separate(
    const Division* division, Py_ssize_t start, Py_ssize_t stop
) noexcept nogil:
    """Put the second side after the first, keeping each in order; return its start."""
    cdef Py_ssize_t p, row, first = start, second = start
    for p in range(start, stop):
        row = division.order[p]
        division.order[first] = division.spare_order[second] = row
        first += 1 - division.side[p]
        second += division.side[p]
    cdef size_t size = (stop - first) * sizeof(row)
    memcpy(division.order + first, division.spare_order + start, size)
    return first


cdef void open_cluster(Split* split, const Cluster* cluster) noexcept nogil:
    cdef const Division* division = split.division
    cdef Py_ssize_t size = cluster.stop - cluster.start
    split.start, split.stop = cluster.start, cluster.stop
    split.d, split.stride = division.view.d, division.stride
    split.block_rows = division.block_rows
    if division.view.is_sparse:
        split.d = renumber(
            &division.view.sparse, division.order + split.start, size,
            &split.numbering, division.entries,
        )
        split.stride = round_up(split.d + 1, 8)
        split.block_rows = max(split.block_rows, count_blocks(size, MOST_SPARSE_BLOCKS))


cdef Py_ssize_t bisect_one(Split* split, Cluster* cluster, void* team) except -1 nogil:
    """Split a cluster, and lower its ceiling to its height. Return the boundary."""
    cdef const Division* division = split.division
    cdef Py_ssize_t j, middle, size = cluster.stop - cluster.start
    open_cluster(split, cluster)
    copy_row(split, split.start, split.mean)
    memset(split.total, 0, 8 * split.d)
    sweep(split, sum_block, team, split.total)
    for j in range(split.d):
        split.mean[j] += split.total[j] / size
        split.total[j] = 0
    cdef double scaled
    split.mean_square = 0
    for j in range(split.d if division.view.is_sparse else 0):
        scaled = split.mean[j] * division.view.scale
        split.mean_square += scaled * scaled
    sweep(split, survey_block, team, split.total)
    cluster.ceiling = min(cluster.ceiling, sqrt(2 * split.parts.squares))
    middle = split.start + size // 2  # used if the rows differ only by rounding
    if size > 2 and split.parts.squares:
        if 0 < choose_sides(split, cluster, split.parts[0], team) < size:
            middle = separate(division, split.start, split.stop)
    cdef double* merge = division.merges + 4 * (middle - 1)
    merge[0], merge[1] = division.order[middle - 1], division.order[middle]
    merge[2] = cluster.ceiling / division.view.scale
    return middle


cdef void take_apart(Split* split, Cluster cluster) noexcept nogil:
    """Split a cluster completely.

    Recursion only into the smaller side keeps the depth logarithmic.
    """
    cdef Cluster smaller
    cdef Py_ssize_t middle
    while cluster.stop - cluster.start > 1:
        middle = bisect_one(split, &cluster, NULL)
        smaller = cluster
        if middle - cluster.start < cluster.stop - middle:
            smaller.stop = cluster.start = middle
        else:
            smaller.start = cluster.stop = middle
        take_apart(split, smaller)


cdef void finish_block(void* context, Py_ssize_t block, int worker) noexcept nogil:
    cdef SmallClusters* small = <SmallClusters*>context
    take_apart(small.splits + worker, small.pending[block])


cdef int allocate(
    Split* split, const Division* division, threads, blocks, Arena arena
) except -1:
    split.division = division
    split.mean = <double*>arena.zeros(8 * division.stride * (5 + threads + blocks))
    split.total = split.mean + division.stride
    split.second_sum = split.total + division.stride
    split.normal = split.second_sum + division.stride
    split.direction = split.normal + division.stride
    split.spare = split.direction + division.stride
    split.sums = split.spare + <Py_ssize_t>threads * division.stride
    split.parts = <BlockTotals*>arena.zeros(blocks * sizeof(BlockTotals))
    if division.view.is_sparse:
        start_numbering(&split.numbering, division.view.d, arena)
    return 0


def split_all(ScaledRows points, Team team):
    """Return rows (a, b, height, 0), where height is √(2 · sum of squares)."""
    cdef Division division
    cdef Arena arena = Arena()
    cdef Py_ssize_t i, middle, count = 1, n = points.view.n
    cdef double done = 0
    merges, order = np.zeros((n - 1, 4)), np.arange(n, dtype=np.intp)
    division.view = points.view
    division.stride = round_up(points.view.d + points.view.is_sparse, 8)
    cdef Py_ssize_t entries, length = division.stride
    if points.view.is_sparse:
        entries = points.view.sparse.starts[n]
        division.entries.values = <double*>arena.zeros(8 * entries)
        division.entries.columns = <int*>arena.zeros(4 * entries)
        length = entries // n + 1
    # A block of 2 ** 15 values fits the second cache.
    division.block_rows = max(2**15 // length, 16)
    division.order = <Py_ssize_t*>address(order)
    division.merges = <double*>address(merges)
    division.spare_order = <Py_ssize_t*>arena.zeros(n * sizeof(Py_ssize_t))
    division.expiry, division.side = <double*>arena.zeros(8 * n), <char*>arena.zeros(n)
    division.radius = <double*>arena.zeros(8 * n)
    cdef SmallClusters small
    small.splits = <Split*>arena.zeros(team.size * sizeof(Split))
    small.pending = <Cluster*>arena.zeros(n * sizeof(Cluster))
    blocks = count_blocks(n, division.block_rows)
    if points.view.is_sparse:
        blocks = min(blocks, MOST_SPARSE_BLOCKS)
    allocate(small.splits, &division, team.size, blocks, arena)
    for i in range(1, team.size):
        allocate(small.splits + i, &division, 1, 1, arena)
    cdef Cluster* cluster = small.pending
    cluster[0] = Cluster(0, n, np.inf, 0)
    with nogil:
        while cluster < small.pending + count:
            while cluster.stop - cluster.start > division.block_rows:
                middle = bisect_one(small.splits, cluster, <void*>team)
                small.pending[count] = cluster[0]
                small.pending[count].start = cluster.stop = middle
                count += 1
            done += cluster.stop - cluster.start
            team.done = 0.7 * done / n  # the small clusters take about the rest
            cluster += 1
        team.run(finish_block, &small, count)
    return merges
