"""Greedy k-means++ (Arthur and Vassilvitskii 2007).

Each round draws TRIALS rows, with probabilities exactly proportional to their weighted
costs. The row that lowers the total cost most becomes the next seed. `trials.pxd` finds
that row.
"""

from libc.math cimport INFINITY
from libc.stdint cimport int32_t, uint16_t, uint64_t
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
    forget_codes,
    start_quantized,
)
from agglo._core.kmeans.queues cimport enqueue
from agglo._core.kmeans.sparse_costs cimport cost_at, norm_of, start_transposed
from agglo._core.kmeans.starts cimport Seeder
from agglo._core.kmeans.trials cimport (
    BATCH,
    CHUNK,
    LONGEST_BLOCK,
    TRIALS,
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
    cdef const uint16_t* nearer = seeding.nearer + block * seeding.block_rows
    cdef Py_ssize_t first, r, count = 0, tried = seeding.tried_count[block]
    cdef uint64_t chosen, four
    for first in range(0, tried, 64):
        chosen = 0
        for r in range(16):
            # The product gathers one bit of each of four 16-bit words, in their order.
            memcpy(&four, nearer + first + 4 * r, 8)
            four = four >> 2 * seeding.winner & 0x0001000100010001ULL
            chosen |= (four * 0x1000200040008000ULL >> 60) << 4 * r
        if tried - first < 64:
            chosen &= (<uint64_t>1 << tried - first) - 1
        count = enqueue(queue, count, first, chosen)
    for r in range(count):
        queue[r] = seeding.tried[block * seeding.block_rows + queue[r]]
    return count


cdef inline double add_costs(
    const Seeding* seeding, Py_ssize_t start, Py_ssize_t stop
) noexcept nogil:
    cdef const RowData* view = &seeding.view
    cdef double[4] totals = [0, 0, 0, 0]
    cdef Py_ssize_t i, r
    for i in range(start, stop - 3, 4):
        for r in range(4):
            totals[r] += weight_of(view, i + r) * seeding.costs[i + r]
    for i in range(stop - (stop - start) % 4, stop):
        totals[0] += weight_of(view, i) * seeding.costs[i]
    return (totals[0] + totals[1]) + (totals[2] + totals[3])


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
    seeding.totals[block] = 0
    for i from start <= i < stop by CHUNK:
        value = add_costs(seeding, i, min(i + CHUNK, stop))
        seeding.subtotals[i // CHUNK] = value
        seeding.totals[block] += value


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
    cdef Py_ssize_t size = min(seeding.block_rows, view.n - start)
    start += CHUNK * draw(
        seeding.subtotals + start // CHUNK, NULL, count_blocks(size, CHUNK), &target
    )
    return start + draw(
        seeding.costs + start,
        view.weights + start if view.weights else NULL,
        min(<Py_ssize_t>CHUNK, view.n - start),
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
    cdef Py_ssize_t at = seeding.count * seeding.stride
    cdef double* seed = seeding.seeds + seeding.count * view.d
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


cdef class PlusPlus(Seeder):
    """Room to choose k seeds among `points`, again and again."""

    cdef Seeding seeding
    cdef Arena arena
    cdef ScaledRows points
    cdef Py_ssize_t k
    cdef object centres

    def __init__(self, ScaledRows points, Py_ssize_t k, int threads):
        cdef Seeding* seeding = &self.seeding
        cdef Arena arena = Arena()
        cdef const RowData* view = &points.view
        cdef Py_ssize_t n = view.n, d = view.d
        cdef Py_ssize_t length = view.sparse.starts[n] // n + 1 if view.is_sparse else d
        seeding.block_rows = min(
            round_up(2**17 // length + 1, 64), <Py_ssize_t>LONGEST_BLOCK
        )
        cdef Py_ssize_t blocks = count_blocks(n, seeding.block_rows)
        self.points, self.k, self.arena = points, k, arena
        self.centres = np.empty((k, d))
        seeding.view = points.view
        self.seeds = seeding.seeds = <double*>address(self.centres)
        seeding.labels = <int32_t*>arena.zeros(4 * n)
        seeding.costs = <double*>arena.zeros(8 * n)
        seeding.tried = <int32_t*>arena.zeros(4 * n)
        seeding.tried_count = <int32_t*>arena.zeros(4 * blocks)
        seeding.nearer = <uint16_t*>arena.zeros(2 * round_up(n, 64))
        seeding.stride = round_up(d, 2)
        if view.is_sparse:
            start_transposed(&seeding.sparse_trials, TRIALS, d, arena)
        else:
            seeding.trials = <float*>arena.zeros(4 * seeding.stride * TRIALS)
            seeding.approx_seeds = <float*>arena.zeros(4 * k * seeding.stride)
        seeding.rounding_errors = <float*>arena.zeros(4 * k)
        seeding.safe = <double*>arena.zeros(8 * k)
        seeding.totals = <double*>arena.zeros(8 * blocks)
        seeding.subtotals = <double*>arena.zeros(8 * count_blocks(n, CHUNK))
        seeding.savings = <double*>arena.zeros(8 * blocks * TRIALS)
        seeding.spare_size = round_up(seeding.stride * BATCH // 2, 16)
        seeding.spare = <double*>arena.zeros(8 * threads * seeding.spare_size)
        # Quantizing saves time on long rows that are read several times.
        cdef bint coded = d >= 64 and k > 4 and not view.is_sparse
        start_quantized(&seeding.quantized, view, seeding.seeds, coded, arena)

    cdef Py_ssize_t draw(self, uint64_t seed, Team team) except -1 nogil:
        cdef Seeding* seeding = &self.seeding
        cdef const RowData* view = &seeding.view
        cdef double target = uniform(seed, 0)
        cdef Py_ssize_t row = <Py_ssize_t>(target * view.n)
        seeding.count = seeding.winner = 0
        forget_codes(&seeding.quantized, view)
        if view.weights:
            seeding.weight_unit = 1 / add_up(view.weights, view.n, 1)
            target /= seeding.weight_unit
            row = draw(view.weights, NULL, view.n, &target)
        while row >= 0:
            add_seed(seeding, row)
            if seeding.count == self.k:
                break
            team.run(reassign_block, seeding, count_blocks(view.n, seeding.block_rows))
            team.poll()
            row = next_seed(seeding, seed, team)
        return seeding.count


def plus_plus(ScaledRows points, Py_ssize_t k, uint64_t seed, Team team):
    """Return k distinct rows in float64, or all of them if there are fewer."""
    cdef PlusPlus seeder = PlusPlus(points, k, team.size)
    cdef Py_ssize_t count
    with nogil:
        count = seeder.draw(seed, team)
    return seeder.centres[:count]


def uniforms(uint64_t seed, uint64_t first, Py_ssize_t count):
    """Return `count` numbers of a random stream, starting with number `first`."""
    values = np.empty(count)
    cdef double* out = <double*>address(values)
    cdef Py_ssize_t i
    with nogil:
        for i in range(count):
            out[i] = uniform(seed, first + i)
    return values
