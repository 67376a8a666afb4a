"""Greedy k-means++ (Arthur and Vassilvitskii 2007).

Each round draws TRIALS rows, with probabilities exactly proportional to their weighted
costs. The row that lowers the total cost most becomes the next seed. `trials.pxd` finds
that row.
"""

from libc.math cimport INFINITY
from libc.stdint cimport int32_t, uint64_t
from libc.string cimport memcpy

from agglo._core.kmeans.points cimport (
    Arena,
    ScaledRows,
    RowData,
    address,
    as_distance,
    cost,
    count_blocks,
    prefetch_row,
    round_up,
    row_of,
    uniform,
    weight_of,
    write_row,
)
from agglo._core.kmeans.quantized cimport (
    rounding,
    approx_row,
    approximate,
    start_quantized,
)
from agglo._core.kmeans.queues cimport enqueue
from agglo._core.kmeans.sparse_costs cimport cost_at, norm_of, start_transposed
from agglo._core.kmeans.trials cimport (
    BATCH,
    LONGEST_BLOCK,
    TRIALS,
    WIDTH,
    Seeding,
    lay_dense_trials,
    lay_sparse_trials,
    try_block,
    try_sparse_block,
)
from agglo._core.runtime.threads cimport Team

import numpy as np


cdef inline Py_ssize_t list_nearer(
    const Seeding* seeding, Py_ssize_t block, int32_t* queue
) noexcept nogil:
    cdef const unsigned char* nearer = seeding.nearer + block * seeding.block_rows
    cdef Py_ssize_t first, r, count = 0, tried = seeding.tried_count[block]
    cdef uint64_t chosen, eight
    for first in range(0, tried, 64):
        chosen = 0
        for r in range(8):
            # The product gathers one bit of each of eight bytes, in their order.
            memcpy(&eight, nearer + first + 8 * r, 8)
            eight = eight >> seeding.winner & 0x0101010101010101ULL
            chosen |= (eight * 0x0102040810204080ULL >> 56) << 8 * r
        if tried - first < 64:
            chosen &= (<uint64_t>1 << tried - first) - 1
        count = enqueue(queue, count, first, chosen)
    for r in range(count):
        queue[r] = seeding.tried[block * seeding.block_rows + queue[r]]
    return count


cdef void reassign_block(void* context, Py_ssize_t block, int worker) noexcept nogil:
    """Give the newest seed the rows that are nearer to it."""
    cdef Seeding* seeding = <Seeding*>context
    cdef const RowData* view = &seeding.view
    cdef double* spare = seeding.spare + worker * seeding.spare_size
    cdef int32_t newest = seeding.count - 1
    cdef const double* seed = seeding.seeds + newest * view.d
    cdef Py_ssize_t i, r, start = block * seeding.block_rows
    cdef Py_ssize_t stop = min(start + seeding.block_rows, view.n), count = stop - start
    cdef int32_t[LONGEST_BLOCK] queue
    cdef double[4] totals = [0, 0, 0, 0]
    cdef double value
    if newest == 0:
        for r in range(count):
            queue[r], seeding.costs[start + r] = r, INFINITY
    elif (count := list_nearer(seeding, block, queue)) == 0:
        return
    for r in range(count):
        i = start + queue[r]
        prefetch_row(view, start + queue[min(r + 8, count - 1)])
        value = cost_at(view, i, row_of(view, i, spare), seed, seeding.norm)
        if value < seeding.costs[i]:
            seeding.labels[i], seeding.costs[i] = newest, value
        # Quantize the row while it is in the cache.
        if newest == 0 and seeding.quantized.codes:
            approx_row(&seeding.quantized, view, i, <float*>spare)
    for i in range(start, stop - 3, 4):
        for r in range(4):
            totals[r] += weight_of(view, i + r) * seeding.costs[i + r]
    for i in range(stop - (stop - start) % 4, stop):
        totals[0] += weight_of(view, i) * seeding.costs[i]
    seeding.totals[block] = (totals[0] + totals[1]) + (totals[2] + totals[3])


cdef Py_ssize_t draw(
    const double* odds, const double* weights, Py_ssize_t n, double* target
) noexcept nogil:
    """Find where the running total passes `target`, and keep the remainder.

    If rounding leaves the total short, take the last item that has any odds.
    """
    cdef Py_ssize_t i, last = 0
    cdef double share, left = target[0]
    for i in range(n):
        share = odds[i] * weights[i] if weights else odds[i]
        if share > 0:
            last = i
            if left < share:
                break
            left -= share
    target[0] = left
    return last


cdef Py_ssize_t draw_row(const Seeding* seeding, double target) noexcept nogil:
    cdef const RowData* view = &seeding.view
    cdef Py_ssize_t start = seeding.block_rows * draw(
        seeding.totals, NULL, count_blocks(view.n, seeding.block_rows), &target
    )
    return start + draw(
        seeding.costs + start,
        view.weights + start if view.weights else NULL,
        min(seeding.block_rows, view.n - start),
        &target,
    )


cdef double add_up(const double* values, Py_ssize_t n, Py_ssize_t step) noexcept nogil:
    cdef double total = 0
    cdef Py_ssize_t i
    for i in range(n):
        total += values[i * step]
    return total


cdef void add_seed(Seeding* seeding, Py_ssize_t row) noexcept nogil:
    """Make a row the next seed. The first seed is the origin of the float32 rows."""
    cdef const RowData* view = &seeding.view
    cdef Py_ssize_t at = seeding.count * view.d
    cdef double* seed = seeding.seeds + at
    write_row(view, row, seed)
    seeding.norm = norm_of(view, seed)
    if not view.is_sparse:
        approximate(view, seeding.seeds, seed, seeding.approx_seeds + at)
        seeding.rounding_errors[seeding.count] = rounding(
            as_distance(view, cost(view, seed, seeding.seeds))
        )
    seeding.count += 1


cdef Py_ssize_t next_seed(Seeding* seeding, uint64_t seed, Team team) except -2 nogil:
    """Run one round; return the chosen row, or -1 if every row is at a seed."""
    cdef const RowData* view = &seeding.view
    cdef Py_ssize_t trial, blocks = count_blocks(view.n, seeding.block_rows)
    cdef double saving, best = -1, total = add_up(seeding.totals, blocks, 1)
    cdef Py_ssize_t[TRIALS] rows
    if total == 0:
        return -1
    for trial in range(TRIALS):
        rows[trial] = draw_row(
            seeding, total * uniform(seed, seeding.count * TRIALS + trial)
        )
    if view.is_sparse:
        lay_sparse_trials(seeding, rows, 1)
        team.run(try_sparse_block, seeding, blocks)
        lay_sparse_trials(seeding, rows, 0)
    else:
        lay_dense_trials(seeding, rows)
        team.run(try_block, seeding, blocks)
    for trial in range(TRIALS):
        saving = add_up(seeding.savings + trial, blocks, TRIALS)
        if saving > best:
            seeding.winner, best = trial, saving
    return rows[seeding.winner]


def plus_plus(ScaledRows points, Py_ssize_t k, uint64_t seed, Team team):
    """Return k distinct rows in float64, or all of them if there are fewer."""
    cdef Seeding seeding
    cdef Arena arena = Arena()
    cdef const RowData* view = &points.view
    cdef Py_ssize_t row, n = view.n, d = view.d
    cdef Py_ssize_t length = view.sparse.starts[n] // n + 1 if view.is_sparse else d
    seeding.block_rows = min(
        round_up(2**17 // length + 1, 64), <Py_ssize_t>LONGEST_BLOCK
    )
    cdef Py_ssize_t blocks = count_blocks(n, seeding.block_rows)
    cdef double target = uniform(seed, 0)
    seeds = np.empty((k, d))
    seeding.view, seeding.seeds = points.view, <double*>address(seeds)
    seeding.count = seeding.winner = 0
    seeding.labels = <int32_t*>arena.zeros(4 * n)
    seeding.costs = <double*>arena.zeros(8 * n)
    seeding.tried = <int32_t*>arena.zeros(4 * n)
    seeding.tried_count = <int32_t*>arena.zeros(4 * blocks)
    seeding.nearer = <unsigned char*>arena.zeros(round_up(n, 64))
    if view.is_sparse:
        start_transposed(&seeding.sparse_trials, TRIALS, d, arena)
    else:
        seeding.trials = <float*>arena.zeros(4 * d * WIDTH)
        seeding.approx_seeds = <float*>arena.zeros(4 * k * d)
    seeding.rounding_errors = <float*>arena.zeros(4 * k)
    seeding.safe = <double*>arena.zeros(8 * k)
    seeding.totals = <double*>arena.zeros(8 * blocks)
    seeding.savings = <double*>arena.zeros(8 * blocks * TRIALS)
    seeding.spare_size = round_up(d * BATCH // 2, 16)
    seeding.spare = <double*>arena.zeros(8 * team.size * seeding.spare_size)
    # Quantizing saves time on long rows that are read several times.
    cdef bint coded = d >= 64 and k > 4 and not view.is_sparse
    start_quantized(&seeding.quantized, view, seeding.seeds, coded, arena)
    with nogil:
        row = <Py_ssize_t>(target * n)
        if view.weights:
            seeding.weight_unit = 1 / add_up(view.weights, n, 1)
            target /= seeding.weight_unit
            row = draw(view.weights, NULL, n, &target)
        while row >= 0:
            add_seed(&seeding, row)
            if seeding.count == k:
                break
            team.run(reassign_block, &seeding, blocks)
            team.poll()
            row = next_seed(&seeding, seed, team)
    return seeds if seeding.count == k else seeds[:seeding.count]


def uniforms(uint64_t seed, uint64_t first, Py_ssize_t count):
    """Return `count` numbers of a random stream, starting with number `first`."""
    values = np.empty(count)
    cdef double* out = <double*>address(values)
    cdef Py_ssize_t i
    with nogil:
        for i in range(count):
            out[i] = uniform(seed, first + i)
    return values
