"""Divide every cluster in two by 2-means, down to single rows.

A cluster is a run of `order`. Large ones are split one at a time, with the threads
sharing their rows; each small one is then taken apart by a single thread. Lloyd's
steps start from the plane through the mean that faces the farthest row, and skip
a row until the plane between the centres has travelled far enough to reach it.
"""

from libc.math cimport fabs, sqrt
from libc.stdint cimport uint64_t
from libc.string cimport memcpy, memset

from agglo._core.kmeans.points cimport (
    Arena,
    Points,
    Table,
    address,
    cost,
    count_blocks,
    prefetch_row,
    round_up,
    row_of,
)
from agglo._core.runtime.simd cimport LANES, at_most, load, lowest_bit, spread, store
from agglo._core.runtime.threads cimport Task, Team

import numpy as np

cdef enum:
    MOST_STEPS = 300


cdef struct Part:
    # What one block of a cluster's rows reports.
    double squares, farthest_cost
    Py_ssize_t farthest, gained, changed


cdef struct Tree:
    Table table
    Py_ssize_t block_rows, stride
    # By position:
    Py_ssize_t* order
    Py_ssize_t* spare_order
    double* expiry  # the travel at which the row's side must be checked
    double* radius  # the distance from the cluster's mean
    char* side
    double* merges  # the split between positions p - 1 and p is row p - 1


cdef struct Split:
    const Tree* tree
    Py_ssize_t start, stop
    # The plane is where (x - mean) · normal = offset. A unit of travel moves it at
    # most radius + `usual_radius` at any row.
    double offset, travel, usual_radius
    # Vectors. Sums are taken about `mean`, so that a far origin costs no digits.
    double* mean
    double* total
    double* second_sum
    double* normal  # of length `scale`
    double* gap  # from the first centre to the second
    double* spare  # one for each thread
    double* sums  # one for each block
    Part* parts


cdef struct Pending:
    Py_ssize_t start, stop
    double ceiling  # its parent's height


cdef struct Forest:
    Split* splits  # one for each thread
    Pending* pending


cdef inline const double* row_at(
    const Split* split, Py_ssize_t p, int worker
) noexcept nogil:
    cdef const Tree* tree = split.tree
    return row_of(&tree.table, tree.order[p], split.spare + worker * tree.stride)


cdef inline void add_offset(
    double* sums, double sign, const double* x, const double* mean, Py_ssize_t d
) noexcept nogil:
    cdef Py_ssize_t j, whole = d - d % LANES
    for j from 0 <= j < whole by LANES:
        store(sums + j, load(sums + j) + spread(sign) * (load(x + j) - load(mean + j)))
    for j in range(d % LANES):
        sums[whole + j] += sign * (x[whole + j] - mean[whole + j])


cdef inline double height_of(const Split* split, const double* x) noexcept nogil:
    """Return how far x lies on the second side of the plane."""
    cdef Py_ssize_t j, k, d = split.tree.table.d, whole = d - d % 4
    cdef double[4] parts = [0, 0, 0, 0]
    cdef double total = -split.offset
    for j from 0 <= j < whole by 4:
        for k in range(4):
            parts[k] += split.normal[j + k] * (x[j + k] - split.mean[j + k])
    for k in range(d % 4):
        total += split.normal[whole + k] * (x[whole + k] - split.mean[whole + k])
    return total + ((parts[0] + parts[2]) + (parts[1] + parts[3]))


cdef void sum_block(void* context, Py_ssize_t block, int worker) noexcept nogil:
    """Add up the rows' offsets from `mean`."""
    cdef Split* split = <Split*>context
    cdef const Tree* tree = split.tree
    cdef Py_ssize_t p, start = split.start + block * tree.block_rows
    cdef double* sums = split.sums + block * tree.stride
    for p in range(start, min(start + tree.block_rows, split.stop)):
        prefetch_row(&tree.table, tree.order[min(p + 8, split.stop - 1)])
        add_offset(sums, 1, row_at(split, p, worker), split.mean, tree.table.d)


cdef void survey_block(void* context, Py_ssize_t block, int worker) noexcept nogil:
    """Add up the rows' offsets from `mean` and their squares; find the farthest."""
    cdef Split* split = <Split*>context
    cdef const Tree* tree = split.tree
    cdef Py_ssize_t p, start = split.start + block * tree.block_rows
    cdef double* sums = split.sums + block * tree.stride
    cdef Part part = Part(0, -1, start, 0, 0)
    cdef const double* x
    cdef double square
    for p in range(start, min(start + tree.block_rows, split.stop)):
        prefetch_row(&tree.table, tree.order[min(p + 8, split.stop - 1)])
        x = row_at(split, p, worker)
        add_offset(sums, 1, x, split.mean, tree.table.d)
        square = cost(&tree.table, x, split.mean)
        part.squares += square
        if square > part.farthest_cost:
            part.farthest, part.farthest_cost = p, square
        tree.side[p], tree.expiry[p], tree.radius[p] = 0, 0, sqrt(square)
    split.parts[block] = part


cdef inline uint64_t mask_due(
    const double* expiry, Py_ssize_t count, double travel
) noexcept nogil:
    """Set a bit for each of up to 64 rows whose side must be checked."""
    cdef uint64_t due = 0
    cdef Py_ssize_t r, whole = count - count % LANES
    for r from 0 <= r < whole by LANES:
        due |= <uint64_t>at_most(load(expiry + r), spread(travel)) << r
    for r in range(whole, count):
        due |= <uint64_t>(expiry[r] <= travel) << r
    return due


cdef void side_block(void* context, Py_ssize_t block, int worker) noexcept nogil:
    """Put rows on their side of the plane; total what the second side gains.

    Masks of 64 rows take the place of branches, which would often be mistaken.
    """
    cdef Split* split = <Split*>context
    cdef const Tree* tree = split.tree
    cdef Py_ssize_t p, first, start = split.start + block * tree.block_rows
    cdef Py_ssize_t stop = min(start + tree.block_rows, split.stop)
    cdef double* sums = split.sums + block * tree.stride
    cdef Part part = Part(0, 0, 0, 0, 0)
    cdef double height, speed, travel = split.travel
    cdef uint64_t due, crossed
    cdef int change
    for first from start <= first < stop by 64:
        due, crossed = mask_due(tree.expiry + first, min(stop - first, 64), travel), 0
        while due:
            p = first + lowest_bit(due)
            height = height_of(split, row_at(split, p, worker))
            speed = tree.radius[p] + split.usual_radius
            tree.expiry[p] = travel + fabs(height) / speed
            crossed |= <uint64_t>((height > 0) != tree.side[p]) << p - first
            due &= due - 1
        while crossed:
            p = first + lowest_bit(crossed)
            change = 1 - 2 * tree.side[p]
            tree.side[p] += change
            part.gained += change
            part.changed += 1
            add_offset(sums, change, row_at(split, p, worker), split.mean, tree.table.d)
            crossed &= crossed - 1
    split.parts[block] = part


cdef int sweep(Split* split, Task task, void* team, double* sums) except -1 nogil:
    """Run `task` on the cluster; add its blocks into `sums` and the first part."""
    cdef const Tree* tree = split.tree
    cdef Py_ssize_t j, block
    cdef Py_ssize_t blocks = count_blocks(split.stop - split.start, tree.block_rows)
    cdef Part* total = split.parts
    cdef Part* part
    memset(split.sums, 0, 8 * blocks * tree.stride)
    if team:
        (<Team>team).run(task, split, blocks)
    else:
        task(split, 0, 0)
    for block in range(blocks):
        for j in range(tree.table.d):
            sums[j] += split.sums[block * tree.stride + j]
    for part in split.parts[1:blocks]:
        total.squares += part.squares
        total.gained += part.gained
        total.changed += part.changed
        if part.farthest_cost > total.farthest_cost:
            total.farthest, total.farthest_cost = part.farthest, part.farthest_cost
    return 0


cdef void turn_plane(Split* split, double share) noexcept nogil:
    """Put the plane across the gap, at that `share` of it from the mean."""
    cdef const double* gap = split.gap
    cdef const Table* table = &split.tree.table
    cdef Py_ssize_t j
    cdef double old, unit, turn = 0, length = 0
    for j in range(table.d):
        length += (gap[j] * table.scale) * (gap[j] * table.scale)
    length = sqrt(length)
    cdef double shrink = 1 / length if length else 0
    for j in range(table.d):
        unit, old = gap[j] * table.scale * shrink, split.normal[j] * (1 / table.scale)
        turn += (unit - old) * (unit - old)
        split.normal[j] = unit * table.scale
    old, split.offset = split.offset, share * length
    split.travel += 1.000001 * max(
        sqrt(turn), fabs(split.offset - old) / split.usual_radius
    )


cdef Py_ssize_t two_means(Split* split, Part survey, void* team) except -1 nogil:
    """Set each row's side, and return how many are on the second."""
    cdef Py_ssize_t j, _, count = 0, size = split.stop - split.start
    cdef Py_ssize_t d = split.tree.table.d
    cdef double first, second
    cdef const double* x = row_at(split, survey.farthest, 0)
    for j in range(d):
        split.gap[j], split.second_sum[j] = x[j] - split.mean[j], 0
    split.usual_radius = sqrt(survey.squares / size)
    turn_plane(split, 0)
    split.travel = 0
    for _ in range(MOST_STEPS):
        sweep(split, side_block, team, split.second_sum)
        count += split.parts.gained
        if split.parts.changed == 0 or not 0 < count < size:
            break
        # The mean divides the gap between the two centres as their sizes do.
        first, second = 1.0 / (size - count), 1.0 / count
        for j in range(d):
            split.gap[j] = split.second_sum[j] * second - first * (
                split.total[j] - split.second_sum[j]
            )
        turn_plane(split, 0.5 - <double>count / size)
    return count


cdef Py_ssize_t separate(
    const Tree* tree, Py_ssize_t start, Py_ssize_t stop
) noexcept nogil:
    """Put the second side after the first, keeping each in order; return its start."""
    cdef Py_ssize_t p, row, first = start, second = start
    for p in range(start, stop):
        row = tree.order[p]
        tree.order[first] = tree.spare_order[second] = row
        first += 1 - tree.side[p]
        second += tree.side[p]
    memcpy(tree.order + first, tree.spare_order + start, (stop - first) * sizeof(row))
    return first


cdef Py_ssize_t divide(Split* split, Pending* cluster, void* team) except -1 nogil:
    """Split a cluster, and lower its ceiling to its height. Return the boundary."""
    cdef const Tree* tree = split.tree
    cdef Py_ssize_t j, middle, size = cluster.stop - cluster.start
    split.start, split.stop = cluster.start, cluster.stop
    memcpy(split.mean, row_at(split, split.start, 0), 8 * tree.table.d)
    memset(split.total, 0, 8 * tree.table.d)
    sweep(split, sum_block, team, split.total)
    for j in range(tree.table.d):
        split.mean[j] += split.total[j] / size
        split.total[j] = 0
    sweep(split, survey_block, team, split.total)
    cluster.ceiling = min(cluster.ceiling, sqrt(2 * split.parts.squares))
    middle = split.start + size // 2  # for equal rows, or those a rounding apart
    if size > 2 and split.parts.squares:
        if 0 < two_means(split, split.parts[0], team) < size:
            middle = separate(tree, split.start, split.stop)
    cdef double* merge = tree.merges + 4 * (middle - 1)
    merge[0], merge[1] = tree.order[middle - 1], tree.order[middle]
    merge[2] = cluster.ceiling / tree.table.scale
    return middle


cdef void take_apart(Split* split, Pending cluster) noexcept nogil:
    """Recurring only into the smaller side keeps the depth logarithmic."""
    cdef Pending smaller
    cdef Py_ssize_t middle
    while cluster.stop - cluster.start > 1:
        middle = divide(split, &cluster, NULL)
        smaller = cluster
        if middle - cluster.start < cluster.stop - middle:
            smaller.stop = cluster.start = middle
        else:
            smaller.start = cluster.stop = middle
        take_apart(split, smaller)


cdef void finish_block(void* context, Py_ssize_t block, int worker) noexcept nogil:
    cdef Forest* forest = <Forest*>context
    take_apart(forest.splits + worker, forest.pending[block])


cdef int equip(Split* split, const Tree* tree, threads, blocks, Arena arena) except -1:
    split.tree = tree
    split.mean = <double*>arena.zeros(8 * tree.stride * (5 + threads + blocks))
    split.total = split.mean + tree.stride
    split.second_sum = split.total + tree.stride
    split.normal = split.second_sum + tree.stride
    split.gap = split.normal + tree.stride
    split.spare = split.gap + tree.stride
    split.sums = split.spare + <Py_ssize_t>threads * tree.stride
    split.parts = <Part*>arena.zeros(blocks * sizeof(Part))
    return 0


def split_all(Points points, Team team):
    """Return rows (a, b, height, 0), where height is √(2 · sum of squares)."""
    cdef Tree tree
    cdef Arena arena = Arena()
    cdef Py_ssize_t i, middle, count = 1, n = points.table.n
    cdef double done = 0
    merges, order = np.zeros((n - 1, 4)), np.arange(n, dtype=np.intp)
    tree.table, tree.stride = points.table, round_up(points.table.d, 8)
    tree.block_rows = max(2**15 // tree.stride, 16)
    tree.order, tree.merges = <Py_ssize_t*>address(order), <double*>address(merges)
    tree.spare_order = <Py_ssize_t*>arena.zeros(n * sizeof(Py_ssize_t))
    tree.expiry, tree.side = <double*>arena.zeros(8 * n), <char*>arena.zeros(n)
    tree.radius = <double*>arena.zeros(8 * n)
    cdef Forest forest
    forest.splits = <Split*>arena.zeros(team.size * sizeof(Split))
    forest.pending = <Pending*>arena.zeros(n * sizeof(Pending))
    equip(forest.splits, &tree, team.size, count_blocks(n, tree.block_rows), arena)
    for i in range(1, team.size):
        equip(forest.splits + i, &tree, 1, 1, arena)
    cdef Pending* cluster = forest.pending
    cluster[0] = Pending(0, n, np.inf)
    with nogil:
        while cluster < forest.pending + count:
            while cluster.stop - cluster.start > tree.block_rows:
                middle = divide(forest.splits, cluster, <void*>team)
                forest.pending[count] = Pending(middle, cluster.stop, cluster.ceiling)
                cluster.stop = middle
                count += 1
            done += cluster.stop - cluster.start
            team.done = 0.7 * done / n
            cluster += 1
        team.run(finish_block, &forest, count)
    return merges
