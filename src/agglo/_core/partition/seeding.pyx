"""Greedy k-means++ (Arthur and Vassilvitskii 2007).

Each round draws TRIALS rows, with odds in proportion to their weighted cost, and
keeps the one that lowers the total most. One pass tries them all, a trial in each
lane, and skips the rows that the triangle inequality puts out of their reach.
"""

from libc.math cimport INFINITY
from libc.stdint cimport int32_t, uint64_t
from libc.string cimport memcpy, memset

from agglo._core.simd cimport LANES, doubles, if_less, spread
from agglo._core.team cimport Team
from agglo._core.partition.lanes cimport as_words, load, store, word_lane, words
from agglo._core.partition.points cimport (
    Arena, Points, Table, address, cost, count_blocks, prefetch_row, round_up, row_of,
    terms, uniform, weight_of,
)

import numpy as np

cdef enum:
    TRIALS = 8
    BLOCK = 1024


cdef struct Search:
    Table table
    double* seeds  # [k][d]
    int32_t count  # seeds so far
    # For each row: its nearest seed, its cost there, and a bit for each nearer trial.
    int32_t* labels
    double* costs
    unsigned char* prefers
    int winner
    double* trials  # [d][TRIALS]
    double* safe  # for each seed, the cost below which no trial can take its rows
    # For each block: its weighted cost, and what each trial would save.
    double* totals
    double* savings
    double* spare  # [threads][d, padded]


cdef inline void try_all(
    const Search* search, const double* x, bint cityblock, doubles* costs
) noexcept nogil:
    """Write x's cost at each trial. Odd columns add up apart, to hide latency."""
    cdef Py_ssize_t j, part, d = search.table.d
    cdef doubles scale = spread(search.table.scale)
    cdef const double* trials
    cdef doubles[4] even, odd
    for part in range(TRIALS // LANES):
        even[part] = odd[part] = spread(0)
    for j in range(0, d - 1, 2):
        for part in range(TRIALS // LANES):
            trials = search.trials + j * TRIALS + part * LANES
            even[part] += terms(spread(x[j]) * scale - load(trials), cityblock)
            odd[part] += terms(
                spread(x[j + 1]) * scale - load(trials + TRIALS), cityblock
            )
    for part in range(TRIALS // LANES):
        if d % 2:
            trials = search.trials + (d - 1) * TRIALS + part * LANES
            even[part] += terms(spread(x[d - 1]) * scale - load(trials), cityblock)
        costs[part] = even[part] + odd[part]


cdef void try_block(void* context, Py_ssize_t block, int worker) noexcept nogil:
    cdef Search* search = <Search*>context
    cdef const Table* table = &search.table
    cdef double* spare = search.spare + worker * round_up(table.d, 8)
    cdef Py_ssize_t i, r, part, count = 0, start = block * BLOCK
    cdef int32_t[BLOCK] queue
    cdef doubles now, zero = spread(0)
    cdef doubles[4] costs, savings
    cdef double[TRIALS] flags
    cdef uint64_t nearer
    cdef words bits
    for r in range(TRIALS):
        nearer = 1 << r
        memcpy(flags + r, &nearer, 8)
    for part in range(TRIALS // LANES):
        savings[part] = zero
    for i in range(start, min(start + BLOCK, table.n)):
        queue[count] = i - start
        count += search.costs[i] > search.safe[search.labels[i]]
    for r in range(count):
        i = start + queue[r]
        prefetch_row(table, start + queue[min(r + 8, count - 1)])
        if table.cityblock:
            try_all(search, row_of(table, i, spare), True, costs)
        else:
            try_all(search, row_of(table, i, spare), False, costs)
        now, bits, nearer = spread(search.costs[i]), as_words(zero), 0
        for part in range(TRIALS // LANES):
            savings[part] += spread(weight_of(table, i)) * if_less(
                costs[part], now, now - costs[part], zero
            )
            bits |= as_words(if_less(costs[part], now, load(flags + part * LANES), zero))
        for part in range(LANES):
            nearer |= word_lane(bits, part)
        search.prefers[i] = nearer
    for part in range(TRIALS // LANES):
        store(search.savings + block * TRIALS + part * LANES, savings[part])


cdef void adopt_block(void* context, Py_ssize_t block, int worker) noexcept nogil:
    """Give the newest seed the rows that prefer it."""
    cdef Search* search = <Search*>context
    cdef const Table* table = &search.table
    cdef double* spare = search.spare + worker * round_up(table.d, 8)
    cdef int32_t newest = search.count - 1
    cdef Py_ssize_t i, r, count = 0, start = block * BLOCK
    cdef Py_ssize_t stop = min(start + BLOCK, table.n)
    cdef int32_t[BLOCK] queue
    cdef double[4] totals = [0, 0, 0, 0]
    cdef int winner = search.winner
    cdef unsigned char* prefers = search.prefers
    if newest and search.savings[block * TRIALS + winner] == 0:
        memset(prefers + start, 0, stop - start)
        return
    for i in range(start, stop):
        queue[count] = i - start
        count += (prefers[i] >> winner & 1) | (newest == 0)
    memset(prefers + start, 0, stop - start)
    for r in range(count):
        i = start + queue[r]
        search.labels[i] = newest
        search.costs[i] = cost(
            table, row_of(table, i, spare), search.seeds + newest * table.d
        )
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
    cdef Py_ssize_t start = BLOCK * draw(
        search.totals, NULL, count_blocks(table.n, BLOCK), &target
    )
    return start + draw(
        search.costs + start,
        table.weights + start if table.weights else NULL,
        min(<Py_ssize_t>BLOCK, table.n - start),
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
    cdef doubles[4] costs
    cdef double[TRIALS] gaps
    cdef double nearest
    cdef Py_ssize_t c, trial
    for c in range(search.count):
        try_all(search, search.seeds + c * table.d, table.cityblock, costs)
        for trial in range(TRIALS // LANES):
            store(gaps + trial * LANES, costs[trial])
        nearest = INFINITY
        for trial in range(TRIALS):
            nearest = min(nearest, gaps[trial])
        search.safe[c] = nearest * (0.5 if table.cityblock else 0.25)


cdef Py_ssize_t next_seed(Search* search, uint64_t seed, Team team) except -2 nogil:
    """Run one round; return the chosen row, or -1 if every row is at a seed."""
    cdef const Table* table = &search.table
    cdef Py_ssize_t j, trial, blocks = count_blocks(table.n, BLOCK)
    cdef double saving, best = -1, total = add_up(search.totals, blocks, 1)
    cdef Py_ssize_t[TRIALS] rows
    cdef const double* x
    if total == 0:
        return -1
    for trial in range(TRIALS):
        rows[trial] = draw_row(
            search, total * uniform(seed, search.count * TRIALS + trial)
        )
        x = row_of(table, rows[trial], search.spare)
        for j in range(table.d):
            search.trials[j * TRIALS + trial] = x[j] * table.scale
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
    cdef Py_ssize_t row, n = table.n, d = table.d, blocks = count_blocks(n, BLOCK)
    cdef double target = uniform(seed, 0)
    seeds = np.empty((k, d))
    search.table, search.seeds = points.table, <double*>address(seeds)
    search.count = search.winner = 0
    search.labels = <int32_t*>arena.take(4 * n)
    search.costs = <double*>arena.take(8 * n)
    search.prefers = <unsigned char*>arena.take(n)
    search.trials = <double*>arena.take(8 * d * TRIALS)
    search.safe = <double*>arena.take(8 * k)
    search.totals = <double*>arena.take(8 * blocks)
    search.savings = <double*>arena.take(8 * blocks * TRIALS)
    search.spare = <double*>arena.take(8 * team.size * round_up(d, 8))
    with nogil:
        row = <Py_ssize_t>(target * n)
        if table.weights:
            target *= add_up(table.weights, n, 1)
            row = draw(table.weights, NULL, n, &target)
        while row >= 0:
            memcpy(search.seeds + search.count * d, row_of(table, row, search.spare), 8 * d)
            search.count += 1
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
