"""The fast metrics, with `pdist`'s arithmetic: rounding decides ties.

A metric folds a step over the columns in order, then finishes the total. Dot
products alone keep two totals, of the even and the odd columns, as SciPy does.
Bray-Curtis divides a total of gaps by one of sums.
"""

from libc.math cimport sqrt

from agglo._core.runtime.simd cimport abs_doubles, doubles, if_less, larger, spread

# In the order of FAST_METRICS in _base/metrics.py.
cdef enum Metric:
    EUCLIDEAN, SQEUCLIDEAN, CITYBLOCK, CHEBYSHEV, HAMMING, CANBERRA, BRAYCURTIS
    # From here on the totals are dot products; after COSINE, of zeros and ones.
    COSINE, JACCARD, DICE, ROGERSTANIMOTO, RUSSELLRAO, SOKALSNEATH, YULE

# Each step is a type, so that each gets its own compiled loop.
cdef struct Squares:
    char unused
cdef struct Gaps:
    char unused
cdef struct LargestGap:
    char unused
cdef struct Mismatches:
    char unused
cdef struct RelativeGaps:
    char unused
cdef struct Sums:
    char unused
cdef struct Products:
    char unused

ctypedef fused Step:
    Squares
    Gaps
    LargestGap
    Mismatches
    RelativeGaps
    Sums
    Products


cdef inline doubles advance(
    Step* step, doubles total, doubles x, doubles y
) noexcept nogil:
    cdef doubles size, gap = x - y
    if Step is Squares:
        return total + gap * gap
    elif Step is Gaps:
        return total + abs_doubles(gap)
    elif Step is LargestGap:
        return larger(total, abs_doubles(gap))
    elif Step is Mismatches:
        return total + if_less(spread(0), abs_doubles(gap), spread(1), spread(0))
    elif Step is RelativeGaps:
        size = abs_doubles(x) + abs_doubles(y)
        return total + abs_doubles(gap) / if_less(spread(0), size, size, spread(1))
    elif Step is Sums:
        return total + (x + y)
    else:
        return total + x * y


cdef inline double from_counts(
    Metric metric, double both, double first, double second, double columns
) noexcept nogil:
    """Compare Boolean rows, by the ones in both and in only the first or second."""
    cdef double differ = first + second
    if metric == JACCARD:
        return differ / max(both + differ, 1.0)
    if metric == DICE:
        return differ / (2 * both + differ)
    if metric == ROGERSTANIMOTO:
        return 2 * differ / (columns + differ)
    if metric == RUSSELLRAO:
        return (columns - both) / columns
    if metric == SOKALSNEATH:
        return 2 * differ / (both + 2 * differ)
    return 2 * first * second / max(
        both * (columns - both - differ) + first * second, 1.0
    )


cdef inline void finish(
    Metric metric, const double* totals, double* out, Py_ssize_t count,
    Py_ssize_t columns, double own, const double* others,
) noexcept nogil:
    """Turn totals into distances.

    `own` and `others` are the rows' norms for cosine, and their sums if Boolean.
    """
    cdef Py_ssize_t j
    if metric == EUCLIDEAN:
        for j in range(count):
            out[j] = sqrt(totals[j])
    elif metric == HAMMING:
        for j in range(count):
            out[j] = totals[j] / columns
    elif metric == COSINE:
        for j in range(count):
            out[j] = 1 - max(min(totals[j] / (own * others[j]), 1.0), -1.0)
    elif metric > COSINE:
        for j in range(count):
            out[j] = from_counts(
                metric, totals[j], own - totals[j], others[j] - totals[j], columns
            )
    else:
        for j in range(count):
            out[j] = totals[j]
