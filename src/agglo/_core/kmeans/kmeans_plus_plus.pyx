"""Greedy k-means++ (Arthur and Vassilvitskii 2007).

Each round draws TRIALS rows, with odds in proportion to their weighted cost, and
keeps the one that lowers the total most. One pass tries them all, a trial in each
lane, and skips the rows that the triangle inequality puts out of their reach.
Trials are compared in float32, in an order that no CPU changes. The odds are exact.
"""

from libc.math cimport INFINITY
from libc.stdint cimport int32_t, uint64_t
from libc.string cimport memcpy

from agglo._core.kmeans.points cimport (
    Arena,
    Points,
    Table,
    address,
    as_distance,
    cost,
    count_blocks,
    prefetch_row,
    round_up,
    row_of,
    uniform,
    weight_of,
)
from agglo._core.kmeans.quantized cimport (
    Sketch,
    blur,
    prefetch_rough,
    rough_row,
    roughen,
    start_sketch,
)
from agglo._core.kmeans.queues cimport enqueue
from agglo._core.runtime.simd cimport (
    FLOAT_LANES,
    abs_floats,
    floats,
    if_less_floats,
    load_floats,
    not_above,
    spread_floats,
    store_floats,
)
from agglo._core.runtime.threads cimport Team

import numpy as np

cdef extern from *:
    enum:
        # Vectors that hold the trials, and their lanes. Lanes past TRIALS are idle.
        PARTS "(AGGLO_BYTES == 16 ? 2 : 1)"
        WIDTH "(AGGLO_BYTES == 64 ? 16 : 8)"

cdef enum:
    TRIALS = 8
    LONGEST_BLOCK = 1024
    BATCH = 4  # rows tried together, to hide latency


cdef struct Search:
    Table table
    Sketch sketch
    Py_ssize_t block_rows  # a multiple of 64
    double weight_unit
    int32_t count  # seeds so far
    double* seeds  # [k][d]
    float* rough_seeds
    float* blurs  # for each seed, how far rounding can move two points near it
    double* safe  # for each seed, the cost below which no trial can take its rows
    float* trials  # [d][WIDTH]
    int winner
    # For each row: its nearest seed, and its cost there.
    int32_t* labels
    double* costs
    # For each block: the rows that were tried, their number, and for each of those a
    # bit for every trial that may be nearer; its weighted cost; what each trial saves.
    int32_t* tried
    int32_t* tried_count
    unsigned char* tempted
    double* totals
    double* savings
    double* spare  # [threads][spare_size]
    Py_ssize_t spare_size


cdef inline void try_all(
    const Search* search, const float* rows, int count, bint cityblock, floats* costs
) noexcept nogil:
    """Write the costs of `count` rough rows at each trial, PARTS vectors a row."""
    cdef Py_ssize_t j, r, part, d = search.table.d
    cdef floats gap
    for r in range(count * PARTS):
        costs[r] = spread_floats(0)
    for j in range(d):
        for r in range(count):
            for part in range(PARTS):
                gap = load_floats(search.trials + j * WIDTH + part * FLOAT_LANES)
                gap -= spread_floats(rows[r * d + j])
                costs[r * PARTS + part] += abs_floats(gap) if cityblock else gap * gap


cdef inline Py_ssize_t list_within_reach(
    const Search* search, Py_ssize_t start, Py_ssize_t stop, int32_t* queue
) noexcept nogil:
    cdef Py_ssize_t first, i, count = 0
    cdef uint64_t chosen
    for first in range(start, stop, 64):
        chosen = 0
        for i in range(min(first + 64, stop) - 1, first - 1, -1):
            chosen = 2 * chosen + (search.costs[i] > search.safe[search.labels[i]])
        count = enqueue(queue, count, first - start, chosen)
    return count


cdef void try_block(void* context, Py_ssize_t block, int worker) noexcept nogil:
    cdef Search* search = <Search*>context
    cdef const Table* table = &search.table
    cdef float* rows = <float*>(search.spare + worker * search.spare_size)
    cdef Py_ssize_t i, r, batch, part, first, start = block * search.block_rows
    cdef int32_t* queue = search.tried + start
    cdef Py_ssize_t count = list_within_reach(
        search, start, min(start + search.block_rows, table.n), queue
    )
    cdef floats now, there, gain, zero = spread_floats(0)
    cdef floats[2 * BATCH] costs
    cdef floats[2] savings
    cdef float[BATCH] errors
    cdef float[16] saved
    cdef float error, bar, weight
    cdef unsigned int tempted
    for part in range(PARTS):
        savings[part] = zero
    for batch in range(count_blocks(count, BATCH)):
        first = batch * BATCH
        for r in range(BATCH):
            i = start + queue[min(first + r + BATCH, count - 1)]
            prefetch_rough(&search.sketch, table, i)
            i = start + queue[min(first + r, count - 1)]
            errors[r] = rough_row(&search.sketch, table, i, rows + r * table.d)
        if table.cityblock:
            try_all(search, rows, BATCH, True, costs)
        else:
            try_all(search, rows, BATCH, False, costs)
        for r in range(min(<Py_ssize_t>BATCH, count - first)):
            i = start + queue[first + r]
            error = errors[r] + search.blurs[search.labels[i]]
            # (a + b)² <= 1.01 a² + 101 b², so no nearer trial is missed.
            bar = <float>search.costs[i] * <float>1.02
            bar += error if table.cityblock else <float>101 * error * error
            now, tempted = spread_floats(search.costs[i]), 0
            weight = table.weights[i] * search.weight_unit if table.weights else 1
            for part in range(PARTS):
                there = costs[r * PARTS + part]
                gain = if_less_floats(there, now, now - there, zero)
                savings[part] += gain * spread_floats(weight)
                tempted |= not_above(there, spread_floats(bar)) << part * FLOAT_LANES
            search.tempted[start + first + r] = tempted
    search.tried_count[block] = count
    for part in range(PARTS):
        store_floats(saved + part * FLOAT_LANES, savings[part])
    for r in range(TRIALS):
        search.savings[block * TRIALS + r] = saved[r]


cdef inline Py_ssize_t list_tempted(
    const Search* search, Py_ssize_t block, int32_t* queue
) noexcept nogil:
    cdef const unsigned char* tempted = search.tempted + block * search.block_rows
    cdef Py_ssize_t first, r, count = 0, tried = search.tried_count[block]
    cdef uint64_t chosen, eight
    for first in range(0, tried, 64):
        chosen = 0
        for r in range(8):
            # The product gathers one bit of each of eight bytes, in their order.
            memcpy(&eight, tempted + first + 8 * r, 8)
            eight = eight >> search.winner & 0x0101010101010101ULL
            chosen |= (eight * 0x0102040810204080ULL >> 56) << 8 * r
        if tried - first < 64:
            chosen &= (<uint64_t>1 << tried - first) - 1
        count = enqueue(queue, count, first, chosen)
    for r in range(count):
        queue[r] = search.tried[block * search.block_rows + queue[r]]
    return count


cdef void adopt_block(void* context, Py_ssize_t block, int worker) noexcept nogil:
    """Give the newest seed the rows that are nearer to it."""
    cdef Search* search = <Search*>context
    cdef const Table* table = &search.table
    cdef double* spare = search.spare + worker * search.spare_size
    cdef int32_t newest = search.count - 1
    cdef Py_ssize_t i, r, start = block * search.block_rows
    cdef Py_ssize_t stop = min(start + search.block_rows, table.n), count = stop - start
    cdef int32_t[LONGEST_BLOCK] queue
    cdef double[4] totals = [0, 0, 0, 0]
    cdef double value
    if newest == 0:
        for r in range(count):
            queue[r], search.costs[start + r] = r, INFINITY
    elif (count := list_tempted(search, block, queue)) == 0:
        return
    for r in range(count):
        i = start + queue[r]
        prefetch_row(table, start + queue[min(r + 8, count - 1)])
        value = cost(table, row_of(table, i, spare), search.seeds + newest * table.d)
        if value < search.costs[i]:
            search.labels[i], search.costs[i] = newest, value
        if newest == 0 and search.sketch.codes:  # code the row while it is at hand
            rough_row(&search.sketch, table, i, <float*>spare)
    for i in range(start, stop - 3, 4):
        for r in range(4):
            totals[r] += weight_of(table, i + r) * search.costs[i + r]
    for i in range(stop - (stop - start) % 4, stop):
        totals[0] += weight_of(table, i) * search.costs[i]
    search.totals[block] = (totals[0] + totals[1]) + (totals[2] + totals[3])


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


cdef Py_ssize_t draw_row(const Search* search, double target) noexcept nogil:
    cdef const Table* table = &search.table
    cdef Py_ssize_t start = search.block_rows * draw(
        search.totals, NULL, count_blocks(table.n, search.block_rows), &target
    )
    return start + draw(
        search.costs + start,
        table.weights + start if table.weights else NULL,
        min(search.block_rows, table.n - start),
        &target,
    )


cdef double add_up(const double* values, Py_ssize_t n, Py_ssize_t step) noexcept nogil:
    cdef double total = 0
    cdef Py_ssize_t i
    for i in range(n):
        total += values[i * step]
    return total


cdef void mark_safe(Search* search) noexcept nogil:
    """A row within half the way from its seed to every trial stays with its seed."""
    cdef const Table* table = &search.table
    cdef floats[2] costs
    cdef float[16] gaps
    cdef double nearest
    cdef Py_ssize_t c, trial
    for c in range(search.count):
        try_all(search, search.rough_seeds + c * table.d, 1, table.cityblock, costs)
        for trial in range(PARTS):
            store_floats(gaps + trial * FLOAT_LANES, costs[trial])
        nearest = INFINITY
        for trial in range(TRIALS):
            nearest = min(nearest, gaps[trial])
        nearest = max(0.495 * as_distance(table, nearest) - search.blurs[c], 0)
        search.safe[c] = nearest if table.cityblock else nearest * nearest


cdef void add_seed(Search* search, Py_ssize_t row) noexcept nogil:
    """The first seed is the origin of the rough rows."""
    cdef const Table* table = &search.table
    cdef Py_ssize_t at = search.count * table.d
    cdef double* seed = search.seeds + at
    memcpy(seed, row_of(table, row, search.spare), 8 * table.d)
    roughen(table, search.seeds, seed, search.rough_seeds + at)
    search.blurs[search.count] = blur(
        as_distance(table, cost(table, seed, search.seeds))
    )
    search.count += 1


cdef Py_ssize_t next_seed(Search* search, uint64_t seed, Team team) except -2 nogil:
    """Run one round; return the chosen row, or -1 if every row is at a seed."""
    cdef const Table* table = &search.table
    cdef Py_ssize_t j, trial, blocks = count_blocks(table.n, search.block_rows)
    cdef double saving, best = -1, total = add_up(search.totals, blocks, 1)
    cdef Py_ssize_t[TRIALS] rows
    cdef float* x = <float*>search.spare
    if total == 0:
        return -1
    for trial in range(TRIALS):
        rows[trial] = draw_row(
            search, total * uniform(seed, search.count * TRIALS + trial)
        )
        rough_row(&search.sketch, table, rows[trial], x)
        for j in range(table.d):
            search.trials[j * WIDTH + trial] = x[j]
    mark_safe(search)
    team.run(try_block, search, blocks)
    for trial in range(TRIALS):
        saving = add_up(search.savings + trial, blocks, TRIALS)
        if saving > best:
            search.winner, best = trial, saving
    return rows[search.winner]


def plus_plus(Points points, Py_ssize_t k, uint64_t seed, Team team):
    """Return k distinct rows in float64, or all of them if there are fewer."""
    cdef Search search
    cdef Arena arena = Arena()
    cdef const Table* table = &points.table
    cdef Py_ssize_t row, n = table.n, d = table.d
    search.block_rows = min(round_up(2**17 // d + 1, 64), <Py_ssize_t>LONGEST_BLOCK)
    cdef Py_ssize_t blocks = count_blocks(n, search.block_rows)
    cdef double target = uniform(seed, 0)
    seeds = np.empty((k, d))
    search.table, search.seeds = points.table, <double*>address(seeds)
    search.count = search.winner = 0
    search.labels = <int32_t*>arena.zeros(4 * n)
    search.costs = <double*>arena.zeros(8 * n)
    search.tried = <int32_t*>arena.zeros(4 * n)
    search.tried_count = <int32_t*>arena.zeros(4 * blocks)
    search.tempted = <unsigned char*>arena.zeros(round_up(n, 64))
    search.trials = <float*>arena.zeros(4 * d * WIDTH)
    search.rough_seeds = <float*>arena.zeros(4 * k * d)
    search.blurs = <float*>arena.zeros(4 * k)
    search.safe = <double*>arena.zeros(8 * k)
    search.totals = <double*>arena.zeros(8 * blocks)
    search.savings = <double*>arena.zeros(8 * blocks * TRIALS)
    search.spare_size = round_up(d * BATCH // 2, 16)
    search.spare = <double*>arena.zeros(8 * team.size * search.spare_size)
    start_sketch(&search.sketch, table, search.seeds, d >= 64 and k > 4, arena)
    with nogil:
        row = <Py_ssize_t>(target * n)
        if table.weights:
            search.weight_unit = 1 / add_up(table.weights, n, 1)
            target /= search.weight_unit
            row = draw(table.weights, NULL, n, &target)
        while row >= 0:
            add_seed(&search, row)
            if search.count == k:
                break
            team.run(adopt_block, &search, blocks)
            team.poll()
            row = next_seed(&search, seed, team)
    return seeds if search.count == k else seeds[:search.count]


def uniforms(uint64_t seed, uint64_t first, Py_ssize_t count):
    """Return a stretch of one random stream, the same however it is cut up."""
    values = np.empty(count)
    cdef double* out = <double*>address(values)
    cdef Py_ssize_t i
    with nogil:
        for i in range(count):
            out[i] = uniform(seed, first + i)
    return values
