"""Exact sums of the rows of each cluster.

A value is cut into limbs: whole multiples of ever smaller powers of two, which add
up as integers. Integer sums do not depend on their order, so neither threads nor
chunks can change a mean, and a row that leaves a cluster leaves no rounding behind.
Most values end within two limbs; the rest serve tables with wild outliers.
"""

from libc.math cimport fma, ldexp
from libc.stdint cimport int64_t, uint64_t

from agglo._core.kmeans.points cimport TOP, Table
from agglo._core.runtime.simd cimport (
    LANES,
    as_words,
    doubles,
    load,
    spread,
    store,
    word_lane,
    words,
)

cdef enum:
    LIMBS = 6


cdef struct Grid:
    Py_ssize_t k, d
    # Columns in use (the weight follows the d values), and with padding.
    Py_ssize_t columns, width
    # Powers of two that bring values below 2 ** TOP and weights below 1.
    double unit, weight_unit
    double[LIMBS] quantum


cdef struct Ledger:
    # One thread's additions and removals. Only the total over threads has meaning.
    uint64_t* limbs  # [LIMBS][k][width]
    int64_t* counts
    char* touched
    double* values
    int depth
    char[64] apart


cdef inline void space_limbs(Grid* grid, n):
    """Make limbs as wide as n rows allow without overflow."""
    cdef int limb, bits = min(50, 62 - n.bit_length())
    for limb in range(LIMBS):
        grid.quantum[limb] = ldexp(1, TOP - bits * (limb + 1))


cdef inline void add_words(uint64_t* total, words amount) noexcept nogil:
    (<words*>total)[0] += amount


cdef inline void fill_values(
    const Grid* grid, const Table* table, Py_ssize_t i, double* values
) noexcept nogil:
    cdef const char* row = table.data + i * table.row_bytes
    cdef double weight = 1, unit = grid.unit
    cdef Py_ssize_t j
    if table.weights:
        # The floor keeps even a negligible row within reach of the limbs.
        weight = max(table.weights[i] * grid.weight_unit, ldexp(1, -100))
        values[grid.d] = weight * ldexp(1, TOP)
    if table.single:
        for j in range(grid.d):
            values[j] = (<const float*>row)[j] * unit * weight
    else:
        for j in range(grid.d):
            values[j] = (<const double*>row)[j] * unit * weight


cdef inline void move_row(
    const Grid* grid, Ledger* ledger, const Table* table, Py_ssize_t i, int old, int new
) noexcept nogil:
    """Move row i from cluster `old`, or from nowhere if that is -1, to `new`."""
    cdef Py_ssize_t j, width = grid.width
    cdef double* values = ledger.values
    cdef uint64_t* limbs = ledger.limbs
    cdef doubles rounder, rounded, rest
    cdef words amount, left
    cdef uint64_t any_left
    cdef int limb
    fill_values(grid, table, i, values)
    for limb in range(LIMBS):
        # Adding this rounds to the quantum, and leaves the multiple in the low bits.
        rounder = spread(grid.quantum[limb] * 6755399441055744.0)
        left = as_words(spread(0))
        for j in range(width // LANES):
            rest = load(values + j * LANES)
            rounded = rest + rounder
            amount = as_words(rounded) - as_words(rounder)
            add_words(limbs + new * width + j * LANES, amount)
            if old >= 0:
                add_words(limbs + old * width + j * LANES, -amount)
            rest -= rounded - rounder
            store(values + j * LANES, rest)
            left |= as_words(rest)
        any_left = 0
        for j in range(LANES):
            any_left |= word_lane(left, j)
        if any_left << 1 == 0:
            break
        limbs += grid.k * width
    ledger.depth = max(ledger.depth, limb + 1)
    ledger.counts[new] += 1
    ledger.touched[new] = True
    if old >= 0:
        ledger.counts[old] -= 1
        ledger.touched[old] = True


cdef inline void accumulate(double* high, double* low, double term) noexcept nogil:
    """Add to a sum kept as two doubles, by Knuth's error-free addition."""
    cdef double total = high[0] + term, share = total - high[0]
    low[0] += (high[0] - (total - share)) + (term - share)
    high[0] = total


cdef inline double write_mean(
    const Grid* grid,
    const Ledger* ledger,
    Py_ssize_t cluster,
    double* spare,
    double* mean,
) noexcept nogil:
    """Write a cluster's mean and return its weight. `spare` holds 2 * width.

    The division is refined once, so that the mean of equal rows is that row.
    """
    cdef double* high = spare
    cdef double* low = spare + grid.width
    cdef const uint64_t* limbs
    cdef double quantum, guess, weight = ledger.counts[cluster]
    cdef Py_ssize_t j, limb
    for j in range(2 * grid.width):
        spare[j] = 0
    for limb in range(ledger.depth):
        limbs = ledger.limbs + (limb * grid.k + cluster) * grid.width
        quantum = grid.quantum[limb]
        for j in range(grid.columns):
            accumulate(high + j, low + j, <int>(limbs[j] >> 32) * quantum * 2.0 ** 32)
            accumulate(high + j, low + j, <unsigned int>limbs[j] * quantum)
    if grid.columns > grid.d:
        weight = (high[grid.d] + low[grid.d]) * ldexp(1, -TOP)
    cdef double share = 1 / weight, back = 1 / grid.unit
    for j in range(grid.d):
        guess = (high[j] + low[j]) * share
        mean[j] = (guess + (fma(-guess, weight, high[j]) + low[j]) * share) * back
    return weight / grid.weight_unit
