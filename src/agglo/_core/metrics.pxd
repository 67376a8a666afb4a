"""The fast metrics, with `pdist`'s arithmetic: rounding decides ties.

A metric folds a step over the columns in order, then finishes the total. Dot
products alone keep two totals, of the even and the odd columns, as SciPy does.
"""

from libc.math cimport sqrt

from agglo._core.simd cimport doubles, if_less, larger, spread

# In the order of FAST_METRICS in _base/metrics.py.
cdef enum Metric:
    EUCLIDEAN, SQEUCLIDEAN, CITYBLOCK, CHEBYSHEV, HAMMING, COSINE, JACCARD

# Each step is a type, so that each gets its own compiled loop.
cdef struct Squares:
    char unused
cdef struct Gaps:
    char unused
cdef struct LargestGap:
    char unused
cdef struct Mismatches:
    char unused
cdef struct Products:
    char unused

ctypedef fused Step:
    Squares
    Gaps
    LargestGap
    Mismatches
    Products


cdef inline doubles advance(
    Step* step, doubles total, doubles x, doubles y
) noexcept nogil:
    cdef doubles gap = x - y
    if Step is Squares:
        return total + gap * gap
    elif Step is Gaps:
        return total + larger(gap, y - x)
    elif Step is LargestGap:
        return larger(total, larger(gap, y - x))
    elif Step is Mismatches:
        return total + if_less(spread(0), larger(gap, y - x), spread(1), spread(0))
    else:
        return total + x * y


cdef inline void finish(
    Metric metric, double* totals, Py_ssize_t count, Py_ssize_t columns,
    double own, const double* others,
) noexcept nogil:
    """Turn totals into distances, in place.

    `own` and `others` are the rows' norms for cosine, and their sums for Jaccard.
    """
    cdef Py_ssize_t j
    cdef double either
    if metric == EUCLIDEAN:
        for j in range(count):
            totals[j] = sqrt(totals[j])
    elif metric == HAMMING:
        for j in range(count):
            totals[j] /= columns
    elif metric == COSINE:
        for j in range(count):
            totals[j] = 1 - max(min(totals[j] / (own * others[j]), 1.0), -1.0)
    elif metric == JACCARD:
        for j in range(count):
            either = own + others[j] - totals[j]
            totals[j] = (either - totals[j]) / max(either, 1.0)
