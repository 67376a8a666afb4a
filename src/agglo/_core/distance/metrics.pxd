"""The metrics that the kernels compute.

Rounding decides ties, so the arithmetic is exactly that of SciPy's `pdist`. A metric
applies one *step* to each column in order, which gives a total. `finish` turns the
total into a distance.

Cosine and seuclidean keep separate totals for the even and the odd columns, as SciPy's
x86-64 wheels do. Bray-Curtis divides the total of the differences by the total of the
sums. NaN and infinity give the same results as in SciPy.
"""

from libc.math cimport sqrt

from agglo._core.distance.sphere cimport chords_to_angles
from agglo._core.runtime.simd cimport abs_doubles, doubles, if_less, larger, spread

cdef extern from * nogil:
    """
    #define agglo_if_unequal(x, y, a, b) agglo_select((x) != (y), a, b)
    """
    # In each lane, a if x != y else b.
    doubles if_unequal "agglo_if_unequal"(doubles x, doubles y, doubles a, doubles b)

# Numbered as in FAST_METRICS of _base/points.py.
cdef enum Metric:
    EUCLIDEAN, SQEUCLIDEAN, CITYBLOCK, CHEBYSHEV, HAMMING, CANBERRA, BRAYCURTIS, COSINE
    JACCARD, DICE, ROGERSTANIMOTO, RUSSELLRAO, SOKALSNEATH, YULE
    SEUCLIDEAN, WEIGHTED_EUCLIDEAN, WEIGHTED_SQEUCLIDEAN, WEIGHTED_CITYBLOCK
    HAVERSINE  # of unit vectors

# Each step is a type, so that each gets its own compiled loop.
cdef struct Squares:
    char unused
cdef struct AbsoluteDifferences:
    char unused
cdef struct LargestDifference:
    char unused
cdef struct Mismatches:
    char unused
cdef struct RelativeDifferences:
    char unused
cdef struct AbsoluteSums:
    char unused
cdef struct Products:
    char unused

ctypedef fused Step:
    Squares
    AbsoluteDifferences
    LargestDifference
    Mismatches
    RelativeDifferences
    AbsoluteSums
    Products


cdef inline doubles advance(
    Step* step, doubles total, doubles x, doubles y
) noexcept nogil:
    cdef doubles size, difference = x - y
    if Step is Squares:
        return total + difference * difference
    elif Step is AbsoluteDifferences:
        return total + abs_doubles(difference)
    elif Step is LargestDifference:
        return larger(abs_doubles(difference), total)  # this ignores NaN
    elif Step is Mismatches:
        return total + if_unequal(x, y, spread(1), spread(0))
    elif Step is RelativeDifferences:
        size = abs_doubles(x) + abs_doubles(y)
        size = if_less(spread(0), size, size, spread(1))
        return total + abs_doubles(difference) / size
    elif Step is AbsoluteSums:
        return total + abs_doubles(x + y)
    else:
        return total + x * y


# Steps with a number for each column. SciPy's two weighted squares round differently.
cdef struct StandardisedSquares:
    char unused
cdef struct SquaresTimesWeight:
    char unused
cdef struct WeightedTimesDifference:
    char unused
cdef struct WeightedDifferences:
    char unused

ctypedef fused WeightedStep:
    StandardisedSquares
    SquaresTimesWeight
    WeightedTimesDifference
    WeightedDifferences


cdef inline doubles advance_weighted(
    WeightedStep* step, doubles total, doubles difference, doubles weight
) noexcept nogil:
    if WeightedStep is StandardisedSquares:  # the number is a variance
        return total + difference * difference / weight
    elif WeightedStep is SquaresTimesWeight:
        return total + weight * (difference * difference)
    elif WeightedStep is WeightedTimesDifference:
        return total + (weight * difference) * difference
    else:
        return total + weight * abs_doubles(difference)


cdef inline bint is_from_counts(Metric metric) noexcept nogil:
    return metric in (JACCARD, DICE, ROGERSTANIMOTO, RUSSELLRAO, SOKALSNEATH, YULE)


cdef inline bint is_from_products(Metric metric) noexcept nogil:
    """Say whether the totals are dot products, which need the rows' norms."""
    return metric == COSINE or is_from_counts(metric)


cdef inline void from_counts(
    Metric metric, const double* both, double* out, Py_ssize_t count, double columns,
    double own, const double* others,
) noexcept nogil:
    """Compare Boolean rows, by the ones that are in both and the ones in each.

    Jaccard and Yule take 0 / 0 for 0. Each formula has its own loop, which vectorises.
    """
    cdef Py_ssize_t j
    cdef double differ, discordant, neither
    if metric == JACCARD:
        for j in range(count):
            differ = own + others[j] - 2 * both[j]
            out[j] = differ / max(both[j] + differ, 1.0)
    elif metric == DICE:
        for j in range(count):
            differ = own + others[j] - 2 * both[j]
            out[j] = differ / (2 * both[j] + differ)
    elif metric == ROGERSTANIMOTO:
        for j in range(count):
            differ = own + others[j] - 2 * both[j]
            out[j] = 2 * differ / (columns + differ)
    elif metric == RUSSELLRAO:
        for j in range(count):
            out[j] = (columns - both[j]) / columns
    elif metric == SOKALSNEATH:
        for j in range(count):
            differ = own + others[j] - 2 * both[j]
            out[j] = 2 * differ / (both[j] + 2 * differ)
    else:
        for j in range(count):
            discordant = (own - both[j]) * (others[j] - both[j])
            neither = columns - own - others[j] + both[j]
            out[j] = 2 * discordant / max(both[j] * neither + discordant, 1.0)


cdef inline void finish(
    Metric metric, const double* totals, double* out, Py_ssize_t count,
    Py_ssize_t columns, double own, const double* others,
) noexcept nogil:
    """Turn totals into distances.

    `own` and `others` are the rows' norms for cosine, and their sums if Boolean.
    """
    cdef Py_ssize_t j
    if metric in (EUCLIDEAN, SEUCLIDEAN, WEIGHTED_EUCLIDEAN, HAVERSINE):
        for j in range(count):
            out[j] = sqrt(totals[j])
        if metric == HAVERSINE:
            chords_to_angles(out, count)
    elif metric == HAMMING:
        for j in range(count):
            out[j] = totals[j] / columns
    elif metric == COSINE:
        for j in range(count):
            out[j] = 1 - max(min(totals[j] / (own * others[j]), 1.0), -1.0)
    elif is_from_counts(metric):
        from_counts(metric, totals, out, count, columns, own, others)
    else:
        for j in range(count):
            out[j] = totals[j]
