"""The sums behind a profile: moments by group, cross tables and exact tests."""

import numpy as np

from libc.math cimport (
    INFINITY, NAN, exp, fabs, frexp, ldexp, lgamma, log, log1p, sqrt
)
from libc.stdint cimport int8_t, int16_t, int32_t, int64_t

ctypedef fused code:
    int8_t
    int16_t
    int32_t
    int64_t


cdef enum:
    # Neighbouring rows add to different copies of a sum, so that none waits.
    COPIES = 4


cdef inline double gather(const double* copies) noexcept nogil:
    return (copies[0] + copies[1]) + (copies[2] + copies[3])


def moments(
    const double[::1] values,
    const double[::1] weights=None,
    const int32_t[::1] groups=None,
    Py_ssize_t k=0,
):
    """Return the weight, mean and population deviation, skipping NaN.

    There is a column for each of k groups, and a last one for all the rows.
    """
    copies = np.zeros((3, max(k, 1), COPIES))
    result = np.zeros((3, k + 1))
    cdef double[:, :, ::1] sums = copies
    cdef double[:, ::1] found = result
    cdef bint weighted = weights is not None, grouped = groups is not None
    cdef Py_ssize_t i, g, n = values.shape[0]
    cdef double largest = 0, origin = NAN, shrink, weight, step
    cdef double total = 0, mean = 0, squares = 0
    cdef int exponent
    with nogil:
        for i in range(n):
            if fabs(values[i]) > largest:
                largest = fabs(values[i])
            if origin != origin:
                origin = values[i]
        # Working near 1, and from a member, avoids overflow and cancellation.
        frexp(largest, &exponent)
        # The floor keeps the scale of subnormal values finite.
        shrink = ldexp(1, -max(exponent, -1000))
        origin *= shrink
        for i in range(n):
            if values[i] == values[i]:
                g = groups[i] if grouped else 0
                weight = weights[i] if weighted else 1
                sums[0, g, i % COPIES] += weight
                sums[1, g, i % COPIES] += weight * (values[i] * shrink - origin)
        for g in range(sums.shape[1]):
            found[0, g], step = gather(&sums[0, g, 0]), gather(&sums[1, g, 0])
            found[1, g] = step / found[0, g]
            total, mean = total + found[0, g], mean + step
        mean /= total
        for i in range(n):
            if values[i] == values[i]:
                g = groups[i] if grouped else 0
                step = values[i] * shrink - origin - found[1, g]
                sums[2, g, i % COPIES] += (weights[i] if weighted else 1) * step * step
        for g in range(sums.shape[1]):
            found[2, g] = gather(&sums[2, g, 0])
            if found[0, g] > 0:
                squares += found[2, g] + found[0, g] * (found[1, g] - mean) ** 2
        found[0, k], found[1, k], found[2, k] = total, mean, squares
        for g in range(k + 1):
            found[1, g] = (found[1, g] + origin) / shrink
            found[2, g] = sqrt(found[2, g] / found[0, g]) / shrink
    return result


def extent(const double[::1] values):
    """Return the least and the greatest value, and the count of NaN."""
    cdef double[COPIES] low, high
    cdef Py_ssize_t i, j, missing = 0, n = values.shape[0]
    cdef double value
    with nogil:
        for j in range(COPIES):
            low[j], high[j] = INFINITY, -INFINITY
        for i in range(n):
            value, j = values[i], i % COPIES
            missing += value != value
            low[j] = value if value < low[j] else low[j]
            high[j] = value if value > high[j] else high[j]
        for j in range(1, COPIES):
            low[0], high[0] = min(low[0], low[j]), max(high[0], high[j])
    return low[0], high[0], missing


def cross_table(
    const code[::1] codes,
    Py_ssize_t levels,
    const double[::1] weights=None,
    const int32_t[::1] groups=None,
    Py_ssize_t k=1,
):
    """Return the weight of each level in each group, skipping negative codes."""
    copies = np.zeros((COPIES, k, levels))
    cdef double[:, :, ::1] cells = copies
    cdef bint weighted = weights is not None, grouped = groups is not None
    cdef Py_ssize_t i, g
    with nogil:
        for i in range(codes.shape[0]):
            if codes[i] >= 0:
                g = groups[i] if grouped else 0
                cells[i % COPIES, g, codes[i]] += weights[i] if weighted else 1
    return copies.sum(axis=0)


cdef inline double log_choose(double n, double r) noexcept nogil:
    return lgamma(n + 1) - lgamma(r + 1) - lgamma(n - r + 1)


cdef double log_mid_p(double a, double b, double c, double d) noexcept nogil:
    """Two-sided mid-p (Lancaster 1961) of [[a, b], [c, d]], given its margins."""
    if a * d < b * c:
        a, b, c, d = b, a, d, c
    cdef double log_here = (
        log_choose(a + b, a) + log_choose(c + d, c) - log_choose(a + b + c + d, a + c)
    )
    # The tail beyond a, in units of P(a), so that nothing underflows. It is summed
    # until a term no longer changes a double.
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
