"""The sums behind a profile: moments by group, cross tables and exact tests."""

import numpy as np

from libc.math cimport NAN, exp, fabs, frexp, ldexp, lgamma, log, log1p, sqrt
from libc.stdint cimport int8_t, int16_t, int32_t, int64_t

ctypedef fused code:
    int8_t
    int16_t
    int32_t
    int64_t


def moments(
    const double[::1] values,
    const double[::1] weights=None,
    const int32_t[::1] groups=None,
    Py_ssize_t k=1,
):
    """Return each group's weight, mean and population deviation, skipping NaN."""
    result = np.zeros((3, k))
    cdef double[::1] total = result[0], mean = result[1], spread = result[2]
    cdef bint weighted = weights is not None, grouped = groups is not None
    cdef Py_ssize_t i, g
    cdef double largest = 0, origin = NAN, shrink, weight, step
    cdef int exponent
    with nogil:
        for i in range(values.shape[0]):
            if fabs(values[i]) > largest:
                largest = fabs(values[i])
            if origin != origin:
                origin = values[i]
        # Working near 1, and from a member, avoids overflow and cancellation.
        frexp(largest, &exponent)
        shrink = ldexp(1, -max(exponent, -1000))
        origin *= shrink
        for i in range(values.shape[0]):
            if values[i] == values[i]:
                g = groups[i] if grouped else 0
                weight = weights[i] if weighted else 1
                total[g] += weight
                mean[g] += weight * (values[i] * shrink - origin)
        for g in range(k):
            mean[g] /= total[g]
        for i in range(values.shape[0]):
            if values[i] == values[i]:
                g = groups[i] if grouped else 0
                step = values[i] * shrink - origin - mean[g]
                spread[g] += (weights[i] if weighted else 1) * step * step
        for g in range(k):
            mean[g] = (mean[g] + origin) / shrink
            spread[g] = sqrt(spread[g] / total[g]) / shrink
    return result


def cross_table(
    const code[::1] codes,
    Py_ssize_t levels,
    const double[::1] weights=None,
    const int32_t[::1] groups=None,
    Py_ssize_t k=1,
):
    """Return the weight of each level in each group, skipping negative codes."""
    result = np.zeros((k, levels))
    cdef double[:, ::1] cells = result
    cdef bint weighted = weights is not None, grouped = groups is not None
    cdef Py_ssize_t i, g
    with nogil:
        for i in range(codes.shape[0]):
            if codes[i] >= 0:
                g = groups[i] if grouped else 0
                cells[g, codes[i]] += weights[i] if weighted else 1
    return result


cdef inline double log_choose(double n, double r) noexcept nogil:
    return lgamma(n + 1) - lgamma(r + 1) - lgamma(n - r + 1)


cdef double log_mid_p(double a, double b, double c, double d) noexcept nogil:
    """Two-sided mid-p of the table [[a, b], [c, d]], given its margins."""
    if a * d < b * c:
        a, b, c, d = b, a, d, c
    cdef double log_here = (
        log_choose(a + b, a) + log_choose(c + d, c) - log_choose(a + b + c + d, a + c)
    )
    # The tail beyond a, in units of P(a), so that nothing underflows.
    cdef double term = 1, tail = 0
    while b > 0 and c > 0 and term > 1e-17 * tail:
        a, d = a + 1, d + 1
        term *= b * c / (a * d)
        b, c = b - 1, c - 1
        tail += term
    cdef double log_p = log_here + log1p(2 * tail)
    return log_p if log_p < 0 else log(2 - exp(log_p))


def log_mid_ps(const double[:, ::1] counts):
    """Test each cell of a table of whole counts against the rest: log of the mid-p."""
    cdef double[::1] rows = np.sum(counts, axis=1), columns = np.sum(counts, axis=0)
    cdef double n = np.sum(rows), a
    result = np.empty_like(counts)
    cdef double[:, ::1] log_p = result
    cdef Py_ssize_t i, j
    for i in range(counts.shape[0]):
        for j in range(counts.shape[1]):
            a = counts[i, j]
            log_p[i, j] = log_mid_p(
                a, rows[i] - a, columns[j] - a, n - rows[i] - columns[j] + a
            )
    return result
