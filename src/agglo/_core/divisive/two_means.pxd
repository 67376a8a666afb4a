"""2-means on one cluster, whose rows are a contiguous part of `order`.

With two centres, a step of Lloyd's algorithm only asks on which side of a plane each
row is. `travel` is an upper bound on how far the plane has moved in total. A row is
skipped until the plane can have reached it.

Sparse rows are read in the cluster's own columns. Subtracting the mean would make them
dense, so the mean's part of each formula is computed once for all rows.
"""

from libc.math cimport fabs, sqrt
from libc.stdint cimport uint64_t
from libc.string cimport memcpy, memset

from agglo._core.divisive.local_columns cimport Entries, Numbering
from agglo._core.kmeans.points cimport (
    RowData,
    cost,
    count_blocks,
    prefetch_row,
    row_of,
    uniform,
)
from agglo._core.runtime.simd cimport LANES, at_most, load, lowest_bit, spread, store
from agglo._core.runtime.threads cimport Task, Team

cdef enum:
    MOST_STEPS = 300  # the default of `kmeans`


cdef struct BlockTotals:
    # What one block of a cluster's rows reports.
    double squares, farthest_cost
    Py_ssize_t farthest, gained, changed


cdef struct SparseRow:
    const double* values
    const int* columns
    Py_ssize_t count


cdef struct Division:
    RowData view
    Py_ssize_t block_rows, stride
    Entries entries  # of sparse rows
    # By position:
    Py_ssize_t* order
    Py_ssize_t* spare_order
    double* expiry  # the travel at which the row's side must be checked
    double* radius  # the distance from the cluster's mean
    char* side
    double* merges  # the split between positions p - 1 and p is row p - 1


cdef struct Split:
    const Division* division
    Py_ssize_t start, stop
    # The cluster's columns, the room for a block's sums of them, and a block's rows.
    Py_ssize_t d, stride, block_rows
    # For sparse rows: |mean|², and mean · normal.
    double mean_square, mean_level
    Numbering numbering
    # The plane is where (x - mean) · normal = offset. A unit of travel moves it at
    # most radius + `usual_radius` at any row.
    double offset, travel, usual_radius
    # Vectors. Sums are taken about `mean`, so that a far origin costs no digits.
    double* mean
    double* total
    double* second_sum
    double* normal  # of length `scale`
    double* direction  # from the first centre to the second
    double* spare  # one for each thread
    double* sums  # one for each block; for sparse rows, their count follows
    BlockTotals* parts


cdef inline const double* row_at(
    const Split* split, Py_ssize_t p, int worker
) noexcept nogil:
    """Return the dense row at position p."""
    cdef const Division* division = split.division
    cdef double* spare = split.spare + worker * division.stride
    return row_of(&division.view, division.order[p], spare)


cdef inline SparseRow sparse_row_at(const Split* split, Py_ssize_t p) noexcept nogil:
    cdef const Division* division = split.division
    cdef const Py_ssize_t* starts = division.view.sparse.starts + division.order[p]
    return SparseRow(
        division.entries.values + starts[0], division.entries.columns + starts[0],
        starts[1] - starts[0],
    )


cdef inline void copy_row(const Split* split, Py_ssize_t p, double* out) noexcept nogil:
    cdef Py_ssize_t e
    if not split.division.view.is_sparse:
        memcpy(out, row_at(split, p, 0), 8 * split.d)
        return
    cdef SparseRow x = sparse_row_at(split, p)
    memset(out, 0, 8 * split.d)
    for e in range(x.count):
        out[x.columns[e]] = x.values[e]


cdef inline void add_offset(
    double* sums, double sign, const double* x, const double* mean, Py_ssize_t d
) noexcept nogil:
    cdef Py_ssize_t j, whole = d - d % LANES
    for j from 0 <= j < whole by LANES:
        store(sums + j, load(sums + j) + spread(sign) * (load(x + j) - load(mean + j)))
    for j in range(d % LANES):
        sums[whole + j] += sign * (x[whole + j] - mean[whole + j])


cdef inline void add_row(
    const Split* split, double* sums, double sign, Py_ssize_t p, int worker
) noexcept nogil:
    """Add a row's offset from the mean. For sparse rows, `sweep` subtracts the mean."""
    cdef Py_ssize_t e
    if not split.division.view.is_sparse:
        add_offset(sums, sign, row_at(split, p, worker), split.mean, split.d)
        return
    cdef SparseRow x = sparse_row_at(split, p)
    for e in range(x.count):
        sums[x.columns[e]] += sign * x.values[e]
    sums[split.d] += sign


cdef inline double square_from_mean(
    const Split* split, Py_ssize_t p, int worker
) noexcept nogil:
    cdef const RowData* view = &split.division.view
    if not view.is_sparse:
        return cost(view, row_at(split, p, worker), split.mean)
    cdef SparseRow x = sparse_row_at(split, p)
    cdef Py_ssize_t e
    cdef double value, total = split.mean_square
    for e in range(x.count):
        value = x.values[e] * view.scale
        total += value * (value - 2 * (split.mean[x.columns[e]] * view.scale))
    return max(total, 0)


cdef inline double signed_distance(
    const Split* split, Py_ssize_t p, int worker
) noexcept nogil:
    """Return how far a row lies on the second side of the plane."""
    cdef Py_ssize_t j, k, d = split.d, whole = d - d % 4
    cdef double[4] parts = [0, 0, 0, 0]
    cdef double total = -split.offset
    cdef SparseRow entries
    if split.division.view.is_sparse:
        entries = sparse_row_at(split, p)
        for j in range(entries.count):
            total += split.normal[entries.columns[j]] * entries.values[j]
        return total - split.mean_level
    cdef const double* x = row_at(split, p, worker)
    for j from 0 <= j < whole by 4:
        for k in range(4):
            parts[k] += split.normal[j + k] * (x[j + k] - split.mean[j + k])
    for k in range(d % 4):
        total += split.normal[whole + k] * (x[whole + k] - split.mean[whole + k])
    return total + ((parts[0] + parts[2]) + (parts[1] + parts[3]))


cdef inline void sum_block(void* context, Py_ssize_t block, int worker) noexcept nogil:
    """Add up the rows' offsets from `mean`."""
    cdef Split* split = <Split*>context
    cdef const Division* division = split.division
    cdef Py_ssize_t p, start = split.start + block * split.block_rows
    cdef double* sums = split.sums + block * split.stride
    for p in range(start, min(start + split.block_rows, split.stop)):
        prefetch_row(&division.view, division.order[min(p + 8, split.stop - 1)])
        add_row(split, sums, 1, p, worker)


cdef inline void random_sum_block(
    void* context, Py_ssize_t block, int worker
) noexcept nogil:
    """Add up the rows' offsets from `mean`, each with a random sign."""
    cdef Split* split = <Split*>context
    cdef const Division* division = split.division
    cdef Py_ssize_t p, start = split.start + block * split.block_rows
    cdef double* sums = split.sums + block * split.stride
    cdef double sign
    for p in range(start, min(start + split.block_rows, split.stop)):
        sign = 1 if uniform(split.stop - split.start, division.order[p]) < 0.5 else -1
        add_row(split, sums, sign, p, worker)


cdef inline void survey_block(
    void* context, Py_ssize_t block, int worker
) noexcept nogil:
    """Add up the rows' offsets from `mean` and their squares; find the farthest."""
    cdef Split* split = <Split*>context
    cdef const Division* division = split.division
    cdef Py_ssize_t p, start = split.start + block * split.block_rows
    cdef double* sums = split.sums + block * split.stride
    cdef BlockTotals part = BlockTotals(0, -1, start, 0, 0)
    cdef double square
    for p in range(start, min(start + split.block_rows, split.stop)):
        prefetch_row(&division.view, division.order[min(p + 8, split.stop - 1)])
        add_row(split, sums, 1, p, worker)
        square = square_from_mean(split, p, worker)
        part.squares += square
        if square > part.farthest_cost:
            part.farthest, part.farthest_cost = p, square
        division.side[p], division.expiry[p], division.radius[p] = 0, 0, sqrt(square)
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


cdef inline void side_block(void* context, Py_ssize_t block, int worker) noexcept nogil:
    """Put rows on their side of the plane; total what the second side gains.

    Masks of 64 rows take the place of branches, which the CPU would often mispredict.
    """
    cdef Split* split = <Split*>context
    cdef const Division* division = split.division
    cdef Py_ssize_t p, first, start = split.start + block * split.block_rows
    cdef Py_ssize_t stop = min(start + split.block_rows, split.stop)
    cdef double* sums = split.sums + block * split.stride
    cdef BlockTotals part = BlockTotals(0, 0, 0, 0, 0)
    cdef double distance, speed, travel = split.travel
    cdef uint64_t due, crossed
    cdef int change
    for first from start <= first < stop by 64:
        due = mask_due(division.expiry + first, min(stop - first, 64), travel)
        crossed = 0
        while due:
            p = first + lowest_bit(due)
            distance = signed_distance(split, p, worker)
            speed = division.radius[p] + split.usual_radius
            division.expiry[p] = travel + fabs(distance) / speed
            crossed |= <uint64_t>((distance > 0) != division.side[p]) << p - first
            due &= due - 1
        while crossed:
            p = first + lowest_bit(crossed)
            change = 1 - 2 * division.side[p]
            division.side[p] += change
            part.gained += change
            part.changed += 1
            add_row(split, sums, change, p, worker)
            crossed &= crossed - 1
    split.parts[block] = part


cdef inline int sweep(
    Split* split, Task task, void* team, double* sums
) except -1 nogil:
    """Run `task` on the cluster; add its blocks into `sums` and the first part."""
    cdef const Division* division = split.division
    cdef Py_ssize_t j, block
    cdef Py_ssize_t blocks = count_blocks(split.stop - split.start, split.block_rows)
    cdef BlockTotals* total = split.parts
    cdef BlockTotals* part
    cdef const double* added
    memset(split.sums, 0, 8 * blocks * split.stride)
    if team:
        (<Team>team).run(task, split, blocks)
    else:
        task(split, 0, 0)
    for block in range(blocks):
        added = split.sums + block * split.stride
        if division.view.is_sparse:
            for j in range(split.d):
                sums[j] += added[j] - added[split.d] * split.mean[j]
        else:
            for j in range(split.d):
                sums[j] += added[j]
    for part in split.parts[1:blocks]:
        total.squares += part.squares
        total.gained += part.gained
        total.changed += part.changed
        if part.farthest_cost > total.farthest_cost:
            total.farthest, total.farthest_cost = part.farthest, part.farthest_cost
    return 0


cdef inline void turn_plane(Split* split, double share) noexcept nogil:
    """Put the plane across `direction`, at that `share` of it from the mean."""
    cdef const double* direction = split.direction
    cdef const RowData* view = &split.division.view
    cdef Py_ssize_t j
    cdef double old, unit, turn = 0, length = 0
    for j in range(split.d):
        length += (direction[j] * view.scale) * (direction[j] * view.scale)
    length = sqrt(length)
    cdef double shrink = 1 / length if length else 0
    for j in range(split.d):
        unit = direction[j] * view.scale * shrink
        old = split.normal[j] * (1 / view.scale)
        turn += (unit - old) * (unit - old)
        split.normal[j] = unit * view.scale
    split.mean_level = 0
    for j in range(split.d if view.is_sparse else 0):
        split.mean_level += split.normal[j] * split.mean[j]
    old, split.offset = split.offset, share * length
    # The margin makes the travel an upper bound despite rounding.
    split.travel += 1.000001 * max(
        sqrt(turn), fabs(split.offset - old) / split.usual_radius
    )


cdef inline Py_ssize_t two_means(Split* split, void* team) except -1 nogil:
    """Start across `direction`. Set each row's side; return the second side's count."""
    cdef Py_ssize_t j, _, count = 0, size = split.stop - split.start
    cdef Py_ssize_t d = split.d
    cdef double first, second
    memset(split.second_sum, 0, 8 * d)
    turn_plane(split, 0)
    split.travel = 0
    for _ in range(MOST_STEPS):
        sweep(split, side_block, team, split.second_sum)
        count += split.parts.gained
        if split.parts.changed == 0 or not 0 < count < size:
            break
        # The mean divides the line between the two centres as their sizes do.
        first, second = 1.0 / (size - count), 1.0 / count
        for j in range(d):
            split.direction[j] = split.second_sum[j] * second - first * (
                split.total[j] - split.second_sum[j]
            )
        turn_plane(split, 0.5 - <double>count / size)
    return count
