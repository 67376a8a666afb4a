"""Exact sums of the rows of each cluster.

A value is cut into *limbs*, which are whole multiples of smaller and smaller powers of
two. Limbs are added as integers. Integer sums do not depend on the order, so threads
and chunks cannot change a mean. A row that leaves a cluster also leaves no rounding
error behind.

Most values need only two limbs. The others are for tables with extreme outliers. This
is the binned summation of Demmel and Nguyen (2013), with integer accumulators.
"""

from libc.math cimport fma, ldexp
from libc.stdint cimport int64_t, uint64_t

from agglo._core.kmeans.points cimport TOP, RowData, load_columns
from agglo._core.runtime.simd cimport (
    LANES,
    as_words,
    bits_of,
    counting,
    doubles,
    if_less,
    load,
    spread,
    store,
    word_lane,
    words,
)

cdef enum:
    LIMBS = 6  # each holds up to 50 bits; any lower bits of a value are dropped


cdef extern from *:
    # Doubles from 2 ** 52 to 2 ** 53 are whole numbers. So adding the middle of that
    # range rounds a value of either sign, and leaves the integer in the low bits.
    const double ROUND_TO_INTEGER "0x1.8p52"


cdef struct FixedPoint:
    # The fixed-point format of a table's sums.
    Py_ssize_t k, d
    # Columns in use (the weight follows the d values), and with padding.
    Py_ssize_t columns, width
    # Powers of two that bring values below 2 ** TOP and weights below 1.
    double unit, weight_unit
    double[LIMBS] quantum


cdef struct PartialSums:
    # One thread's additions and removals. Only the total over threads has meaning.
    uint64_t* limbs  # [LIMBS][k][width]
    int64_t* counts
    char* touched
    double* values
    int depth
    char[64] padding  # keeps threads off each other's cache lines


cdef inline void space_limbs(FixedPoint* fixed, n):
    """Make limbs as wide as n rows allow in 63 bits, and ROUND_TO_INTEGER in 51."""
    cdef int limb, bits = min(50, 62 - n.bit_length())
    for limb in range(LIMBS):
        fixed.quantum[limb] = ldexp(1, TOP - bits * (limb + 1))


cdef inline void add_words(uint64_t* total, words amount) noexcept nogil:
    (<words*>total)[0] += amount


cdef inline double fixed_weight(
    const FixedPoint* fixed, const RowData* view, Py_ssize_t i
) noexcept nogil:
    # The floor keeps even a negligible row within reach of the limbs.
    return max(view.weights[i] * fixed.weight_unit, ldexp(1, -100))


cdef inline void fill_values(
    const FixedPoint* fixed, const RowData* view, Py_ssize_t i, double* values
) noexcept nogil:
    """Write row i times its weight, then the weight.

    The end is written as one vector, since a load after scalar stores would stall.
    """
    cdef const char* row = view.data + i * view.row_bytes
    cdef double weight = fixed_weight(fixed, view, i) if view.weights else 1
    cdef double unit = fixed.unit
    cdef Py_ssize_t j, whole = fixed.d - fixed.d % LANES
    cdef doubles tail, after = spread(0)
    if view.is_float32:
        for j in range(whole):
            values[j] = (<const float*>row)[j] * unit * weight
    else:
        for j in range(whole):
            values[j] = (<const double*>row)[j] * unit * weight
    if whole == fixed.width:
        return
    cdef doubles places = counting() - spread(fixed.d - whole)
    if view.weights:
        after = if_less(after, places, after, spread(weight * ldexp(1, TOP)))
    tail = load_columns(view, i, whole) * spread(unit) * spread(weight)
    store(values + whole, if_less(places, spread(0), tail, after))


cdef inline void count_move(PartialSums* partial, int old, int new) noexcept nogil:
    partial.counts[new] += 1
    partial.touched[new] = True
    if old >= 0:
        partial.counts[old] -= 1
        partial.touched[old] = True


cdef inline void move_row(
    const FixedPoint* fixed, PartialSums* partial, const RowData* view,
    Py_ssize_t i, int old, int new,
) noexcept nogil:
    """Move row i from cluster `old`, or from nowhere if that is -1, to `new`."""
    cdef Py_ssize_t j, width = fixed.width
    cdef double* values = partial.values
    cdef uint64_t* limbs = partial.limbs
    cdef doubles rounder, rounded, rest
    cdef words amount, left
    cdef uint64_t any_left
    cdef int limb
    fill_values(fixed, view, i, values)
    for limb in range(LIMBS):
        # Adding this rounds to the quantum, and leaves the multiple in the low bits.
        rounder = spread(fixed.quantum[limb] * ROUND_TO_INTEGER)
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
        if any_left << 1 == 0:  # the shift drops the sign of -0.0
            break
        limbs += fixed.k * width
    partial.depth = max(partial.depth, limb + 1)
    count_move(partial, old, new)


cdef inline void move_value(
    const FixedPoint* fixed, PartialSums* partial, Py_ssize_t column, double rest,
    int old, int new,
) noexcept nogil:
    """Do for one value what a lane of `move_row` does."""
    cdef uint64_t* limbs = partial.limbs + column
    cdef double rounder, rounded
    cdef uint64_t amount
    cdef int limb
    for limb in range(LIMBS):
        rounder = fixed.quantum[limb] * ROUND_TO_INTEGER
        rounded = rest + rounder
        amount = bits_of(rounded) - bits_of(rounder)
        limbs[new * fixed.width] += amount
        if old >= 0:
            limbs[old * fixed.width] -= amount
        rest -= rounded - rounder
        if rest == 0:
            break
        limbs += fixed.k * fixed.width
    partial.depth = max(partial.depth, limb + 1)


cdef inline void move_sparse_row(
    const FixedPoint* fixed, PartialSums* partial, const RowData* view,
    Py_ssize_t i, int old, int new,
) noexcept nogil:
    """Do as `move_row` does, in time proportional to the row's entries."""
    cdef double value, weight = 1
    cdef Py_ssize_t e
    if view.weights:
        weight = fixed_weight(fixed, view, i)
        move_value(fixed, partial, fixed.d, weight * ldexp(1, TOP), old, new)
    for e in range(view.sparse.starts[i], view.sparse.starts[i + 1]):
        value = view.sparse.values[e] * fixed.unit * weight
        move_value(fixed, partial, view.sparse.columns[e], value, old, new)
    count_move(partial, old, new)


cdef inline void accumulate(double* high, double* low, double term) noexcept nogil:
    """Add to a sum kept as two doubles, by Knuth's error-free addition."""
    cdef double total = high[0] + term, share = total - high[0]
    low[0] += (high[0] - (total - share)) + (term - share)
    high[0] = total


cdef inline double write_mean(
    const FixedPoint* fixed,
    const PartialSums* partial,
    Py_ssize_t cluster,
    double* spare,
    double* mean,
) noexcept nogil:
    """Write a cluster's mean and return its weight. `spare` holds 2 * width.

    The division is refined once, so that the mean of equal rows is that row.
    """
    cdef double* high = spare
    cdef double* low = spare + fixed.width
    cdef const uint64_t* limbs
    cdef double quantum, guess, weight = partial.counts[cluster]
    cdef Py_ssize_t j, limb
    for j in range(2 * fixed.width):
        spare[j] = 0
    for limb in range(partial.depth):
        limbs = partial.limbs + (limb * fixed.k + cluster) * fixed.width
        quantum = fixed.quantum[limb]
        for j in range(fixed.columns):
            accumulate(high + j, low + j, <int>(limbs[j] >> 32) * quantum * 2.0 ** 32)
            accumulate(high + j, low + j, <unsigned int>limbs[j] * quantum)
    if fixed.columns > fixed.d:
        weight = (high[fixed.d] + low[fixed.d]) * ldexp(1, -TOP)
    cdef double share = 1 / weight, back = 1 / fixed.unit
    for j in range(fixed.d):
        guess = (high[j] + low[j]) * share
        mean[j] = (guess + (fma(-guess, weight, high[j]) + low[j]) * share) * back
    return weight / fixed.weight_unit
