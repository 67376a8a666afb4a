"""Compute how much each trial seed would lower the cost, for `kmeans_plus_plus`.

One pass tries all seeds of a round, with the trials in the lanes. It skips the rows
that, by the triangle inequality, cannot be nearer to any trial. Trials are compared in
float32, in the same order on every CPU. Sparse rows are never skipped, and are compared
in float64.
"""

from libc.math cimport INFINITY
from libc.stdint cimport int32_t, uint16_t, uint64_t
from libc.string cimport memcpy, memset

from agglo._core.distance.sparse_rows cimport SparseRows
from agglo._core.kmeans.points cimport RowData, as_distance, count_blocks, weight_of
from agglo._core.kmeans.quantized cimport Quantized, prefetch_approx, approx_row
from agglo._core.kmeans.queues cimport enqueue
from agglo._core.kmeans.sparse_costs cimport Norm, Transposed, add_square, all_costs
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

cdef extern from * nogil:
    """
    #define agglo_spread_pair(bits) ((agglo_floats)agglo_spread(agglo_words, bits))
    #define agglo_swap_pairs(a) \\
        ((agglo_floats)((agglo_words)(a) << 32 | (agglo_words)(a) >> 32))
    """
    enum:
        # Vectors that hold two lanes for each trial.
        PARTS "(64 / AGGLO_BYTES)"

    # Two floats, repeated in all lanes.
    floats spread_pair "agglo_spread_pair"(uint64_t bits)
    floats swap_pairs "agglo_swap_pairs"(floats vector)

cdef enum:
    TRIALS = 8  # one vector of trials takes as long as one trial
    WIDTH = 2 * TRIALS  # a trial has one lane for even columns, and one for odd ones
    CHUNK = 32  # rows whose costs have a subtotal, which shortens a draw
    LONGEST_BLOCK = 1024  # rows, so that a block's queue fits on the stack
    BATCH = 4  # rows tried together, to hide latency


cdef struct Seeding:
    RowData view
    Quantized quantized
    Py_ssize_t block_rows  # a multiple of 64
    double weight_unit
    int32_t count  # seeds so far
    double* seeds  # [k][d]
    Py_ssize_t stride  # of float32 rows: d, and a 0 if d is odd
    float* approx_seeds
    float* rounding_errors  # of two points near each seed
    double* safe  # for each seed, the cost below which no trial can take its rows
    float* trials  # [pairs of columns][TRIALS][2]
    Transposed sparse_trials  # which are 0 between rounds
    Norm norm  # of the newest seed
    int winner
    # For each row: its nearest seed, and its cost there.
    int32_t* labels
    double* costs
    # For each block: the rows that were tried, their number, and for each of those a
    # bit for every lane that may be nearer; its weighted cost; what each trial saves.
    int32_t* tried
    int32_t* tried_count
    uint16_t* nearer
    double* totals
    double* subtotals  # for each chunk
    double* savings
    double* spare  # [threads][spare_size]
    Py_ssize_t spare_size


cdef inline void try_all(
    const Seeding* seeding, const float* rows, int count, bint cityblock, floats* costs
) noexcept nogil:
    """Write the costs of `count` float32 rows at each trial, PARTS vectors a row.

    Both lanes of a trial get its cost.
    """
    cdef Py_ssize_t j, r, part, stride = seeding.stride
    cdef floats delta
    cdef uint64_t pair
    for r in range(count * PARTS):
        costs[r] = spread_floats(0)
    for j in range(stride // 2):
        for r in range(count):
            memcpy(&pair, rows + r * stride + 2 * j, 8)
            for part in range(PARTS):
                delta = load_floats(seeding.trials + j * WIDTH + part * FLOAT_LANES)
                delta -= spread_pair(pair)
                delta = abs_floats(delta) if cityblock else delta * delta
                costs[r * PARTS + part] += delta
    for r in range(count * PARTS):
        costs[r] += swap_pairs(costs[r])


cdef inline Py_ssize_t list_within_reach(
    const Seeding* seeding, Py_ssize_t start, Py_ssize_t stop, int32_t* queue
) noexcept nogil:
    cdef Py_ssize_t first, i, count = 0
    cdef uint64_t chosen
    for first in range(start, stop, 64):
        chosen = 0
        for i in range(min(first + 64, stop) - 1, first - 1, -1):
            chosen = 2 * chosen + (seeding.costs[i] > seeding.safe[seeding.labels[i]])
        count = enqueue(queue, count, first - start, chosen)
    return count


cdef inline void try_block(void* context, Py_ssize_t block, int worker) noexcept nogil:
    cdef Seeding* seeding = <Seeding*>context
    cdef const RowData* view = &seeding.view
    cdef float* rows = <float*>(seeding.spare + worker * seeding.spare_size)
    cdef Py_ssize_t i, r, batch, part, first, start = block * seeding.block_rows
    cdef Py_ssize_t stride = seeding.stride
    cdef int32_t* queue = seeding.tried + start
    cdef Py_ssize_t count = list_within_reach(
        seeding, start, min(start + seeding.block_rows, view.n), queue
    )
    cdef floats now, there, gain, zero = spread_floats(0)
    cdef floats[4 * BATCH] costs
    cdef floats[4] savings
    cdef float[BATCH] errors
    cdef float[WIDTH] saved
    cdef float error, limit, weight
    cdef unsigned int nearer
    for part in range(PARTS):
        savings[part] = zero
    for r in range(BATCH):
        rows[(r + 1) * stride - 1] = 0
    for batch in range(count_blocks(count, BATCH)):
        first = batch * BATCH
        for r in range(BATCH):
            i = start + queue[min(first + r + BATCH, count - 1)]
            prefetch_approx(&seeding.quantized, view, i)
            i = start + queue[min(first + r, count - 1)]
            errors[r] = approx_row(&seeding.quantized, view, i, rows + r * stride)
        if view.cityblock:
            try_all(seeding, rows, BATCH, True, costs)
        else:
            try_all(seeding, rows, BATCH, False, costs)
        for r in range(min(<Py_ssize_t>BATCH, count - first)):
            i = start + queue[first + r]
            error = errors[r] + seeding.rounding_errors[seeding.labels[i]]
            # (a + b)² <= 1.01 a² + 101 b², so no nearer trial is missed. Another
            # hundredth covers the rounding of the sum.
            limit = <float>seeding.costs[i] * <float>1.02
            limit += error if view.cityblock else <float>101 * error * error
            now, nearer = spread_floats(seeding.costs[i]), 0
            weight = view.weights[i] * seeding.weight_unit if view.weights else 1
            for part in range(PARTS):
                there = costs[r * PARTS + part]
                gain = if_less_floats(there, now, now - there, zero)
                savings[part] += gain * spread_floats(weight)
                nearer |= not_above(there, spread_floats(limit)) << part * FLOAT_LANES
            seeding.nearer[start + first + r] = nearer
    seeding.tried_count[block] = count
    for part in range(PARTS):
        store_floats(saved + part * FLOAT_LANES, savings[part])
    for r in range(TRIALS):
        seeding.savings[block * TRIALS + r] = saved[2 * r]


cdef inline void try_sparse_block(
    void* context, Py_ssize_t block, int worker
) noexcept nogil:
    cdef Seeding* seeding = <Seeding*>context
    cdef const RowData* view = &seeding.view
    cdef Py_ssize_t i, trial, start = block * seeding.block_rows
    cdef Py_ssize_t stop = min(start + seeding.block_rows, view.n)
    cdef double[TRIALS] costs, savings
    cdef double now, weight
    cdef unsigned int nearer
    memset(savings, 0, sizeof(savings))
    for i in range(start, stop):
        all_costs(view, i, &seeding.sparse_trials, costs)
        now, weight, nearer = seeding.costs[i], weight_of(view, i), 0
        for trial in range(TRIALS):
            savings[trial] += weight * max(now - costs[trial], 0)
            nearer |= (costs[trial] < now) << 2 * trial
        seeding.tried[i], seeding.nearer[i] = i - start, nearer
    seeding.tried_count[block] = stop - start
    memcpy(seeding.savings + block * TRIALS, savings, sizeof(savings))


cdef inline void mark_safe(Seeding* seeding) noexcept nogil:
    """A row within half the way from its seed to every trial stays with its seed."""
    cdef const RowData* view = &seeding.view
    cdef floats[4] costs
    cdef float[WIDTH] to_trials
    cdef const float* seed
    cdef double nearest
    cdef Py_ssize_t c, trial
    for c in range(seeding.count):
        seed = seeding.approx_seeds + c * seeding.stride
        try_all(seeding, seed, 1, view.cityblock, costs)
        for trial in range(PARTS):
            store_floats(to_trials + trial * FLOAT_LANES, costs[trial])
        nearest = INFINITY
        for trial in range(TRIALS):
            nearest = min(nearest, to_trials[2 * trial])
        # Half, less a hundredth for rounding (Elkan 2003).
        nearest = 0.495 * as_distance(view, nearest) - seeding.rounding_errors[c]
        nearest = max(nearest, 0)
        seeding.safe[c] = nearest if view.cityblock else nearest * nearest


cdef inline void lay_dense_trials(
    Seeding* seeding, const Py_ssize_t* rows
) noexcept nogil:
    cdef float* x = <float*>seeding.spare
    cdef Py_ssize_t j, trial
    for trial in range(TRIALS):
        approx_row(&seeding.quantized, &seeding.view, rows[trial], x)
        for j in range(seeding.view.d):
            seeding.trials[j // 2 * WIDTH + 2 * trial + j % 2] = x[j]
    mark_safe(seeding)


cdef inline void lay_sparse_trials(
    Seeding* seeding, const Py_ssize_t* rows, double factor
) noexcept nogil:
    """Write the trials with a `factor` of 1, and erase them with 0."""
    cdef const SparseRows* table = &seeding.view.sparse
    cdef Transposed* trials = &seeding.sparse_trials
    cdef Py_ssize_t e, trial
    cdef Norm norm
    for trial in range(TRIALS):
        norm = Norm(0, 0)
        for e in range(table.starts[rows[trial]], table.starts[rows[trial] + 1]):
            trials.columns[table.columns[e] * trials.span + trial] = (
                factor * table.values[e]
            )
            add_square(&norm, table.values[e] * seeding.view.scale)
        trials.highs[trial], trials.lows[trial] = norm.high, norm.low
