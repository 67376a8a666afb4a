"""The sums behind a profile: moments by group, cross tables and exact tests."""

import numpy as np

from libc.math cimport (
    INFINITY, NAN, exp, fabs, frexp, ldexp, lgamma, log, log1p, sqrt
)
from libc.stdint cimport int8_t, int16_t, int32_t, int64_t

from agglo._core.runtime.simd cimport (
    LANES, doubles, if_less, lane, larger, load, smaller, spread, store
)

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


cdef struct Range:
    double low, high
    Py_ssize_t missing


cdef Range find_range(const double* values, Py_ssize_t n) noexcept nogil:
    cdef doubles[COPIES] lows, highs, seen
    cdef doubles some
    cdef Py_ssize_t i = 0, j
    cdef int k
    cdef Range found = Range(INFINITY, -INFINITY, n)
    for j in range(COPIES):
        lows[j], highs[j], seen[j] = spread(INFINITY), spread(-INFINITY), spread(0)
    while i + COPIES * LANES <= n:
        for j in range(COPIES):
            some = load(values + i)
            lows[j], highs[j] = smaller(some, lows[j]), larger(some, highs[j])
            seen[j] = seen[j] + if_number(some, spread(1))
            i += LANES
    for j in range(COPIES):
        for k in range(LANES):
            found.low = min(found.low, lane(lows[j], k))
            found.high = max(found.high, lane(highs[j], k))
            found.missing -= <Py_ssize_t>lane(seen[j], k)
    for j in range(i, n):
        if values[j] == values[j]:
            found.low = min(found.low, values[j])
            found.high = max(found.high, values[j])
            found.missing -= 1
    return found


cdef inline doubles if_number(doubles test, doubles values) noexcept nogil:
    """Return `values`, but 0 in the lanes where `test` is NaN."""
    return if_less(smaller(spread(0), test), spread(1), values, spread(0))


cdef struct Terms:
    # Each value is first multiplied by `shrink`, and measured from `origin`.
    const double* values
    const double* weights
    const int32_t* groups
    Py_ssize_t n
    double shrink, origin


cdef inline void add_terms(
    Terms terms, const double* means, double* sums
) noexcept nogil:
    """Add up each group's weights and values, or its squares if `means` is given.

    A group has the copies of those three sums, in that order.
    """
    cdef Py_ssize_t i, g, start = 0
    cdef double weight, step
    cdef double* copy
    if terms.groups == NULL and terms.weights == NULL and <int>LANES <= COPIES:
        start = add_plain_terms(terms, means, sums)
    for i in range(start, terms.n):
        if terms.values[i] == terms.values[i]:
            g = terms.groups[i] if terms.groups != NULL else 0
            weight = terms.weights[i] if terms.weights != NULL else 1
            step = terms.values[i] * terms.shrink - terms.origin
            copy = sums + 3 * COPIES * g + (i & (COPIES - 1))
            if means == NULL:
                copy[0] += weight
                copy[COPIES] += weight * step
            else:
                step -= means[g]
                copy[2 * COPIES] += weight * step * step


cdef inline Py_ssize_t add_plain_terms(
    Terms terms, const double* means, double* sums
) noexcept nogil:
    """Do most rows of `add_terms` in vectors, for one group. Return how many."""
    cdef doubles[COPIES] counts, totals
    cdef doubles steps, mean = spread(0 if means == NULL else means[0])
    cdef Py_ssize_t i = 0, j
    for j in range(COPIES // LANES):
        counts[j] = totals[j] = spread(0)
    while i + COPIES <= terms.n:
        for j in range(COPIES // LANES):
            steps = load(terms.values + i) * spread(terms.shrink) - spread(terms.origin)
            counts[j] = counts[j] + if_number(steps, spread(1))
            steps = steps if means == NULL else (steps - mean) * (steps - mean)
            totals[j] = totals[j] + if_number(steps, steps)
            i += LANES
    for j in range(COPIES // LANES):
        if means == NULL:
            store(sums + j * LANES, counts[j])
        store(sums + (1 if means == NULL else 2) * COPIES + j * LANES, totals[j])
    return i


def moments(
    const double[::1] values,
    const double[::1] weights=None,
    const int32_t[::1] groups=None,
    Py_ssize_t k=0,
):
    """Return the weight, mean and population deviation, skipping NaN.

    There is a column for each of k groups, and a last one for all the rows.
    """
    result = np.zeros((3, k + 1))
    cdef double[:, :, ::1] sums = np.zeros((max(k, 1), 3, COPIES))
    cdef double[:, ::1] found = result
    cdef Py_ssize_t i, g, n = values.shape[0]
    cdef Terms terms = Terms(NULL, NULL, NULL, n, 1, NAN)
    cdef Range ends
    cdef double step, total = 0, mean = 0, squares = 0
    cdef int exponent
    if n:
        terms.values = &values[0]
        terms.weights = NULL if weights is None else &weights[0]
        terms.groups = NULL if groups is None else &groups[0]
    with nogil:
        # Working near 1, and from a member, avoids overflow and cancellation.
        ends = find_range(terms.values, n)
        frexp(max(-ends.low, ends.high, 0), &exponent)
        # The floor keeps the scale of subnormal values finite.
        terms.shrink = ldexp(1, -max(exponent, -1000))
        for i in range(n):
            if values[i] == values[i]:
                terms.origin = values[i] * terms.shrink
                break
        add_terms(terms, NULL, &sums[0, 0, 0])
        for g in range(sums.shape[0]):
            found[0, g], step = gather(&sums[g, 0, 0]), gather(&sums[g, 1, 0])
            found[1, g] = step / found[0, g]
            total, mean = total + found[0, g], mean + step
        mean /= total
        add_terms(terms, &found[1, 0], &sums[0, 0, 0])
        for g in range(sums.shape[0]):
            found[2, g] = gather(&sums[g, 2, 0])
            if found[0, g] > 0:
                squares += found[2, g] + found[0, g] * (found[1, g] - mean) ** 2
        found[0, k], found[1, k], found[2, k] = total, mean, squares
        for g in range(k + 1):
            found[1, g] = (found[1, g] + terms.origin) / terms.shrink
            found[2, g] = sqrt(found[2, g] / found[0, g]) / terms.shrink
    return result


def extent(const double[::1] values):
    """Return the least and the greatest value, and the count of NaN."""
    cdef const double* start = &values[0] if values.shape[0] else NULL
    cdef Range found
    with nogil:
        found = find_range(start, values.shape[0])
    return found.low, found.high, found.missing


def note_far_rows(
    const double[::1] values, double mean, double sd, double reach, double[::1] farthest
):
    """Raise `farthest` to the absolute z-score, for the values beyond `reach`."""
    cdef Py_ssize_t i
    cdef double low = mean - reach, high = mean + reach
    with nogil:
        for i in range(values.shape[0]):
            if values[i] < low or values[i] > high:
                farthest[i] = max(farthest[i], fabs(values[i] - mean) / sd)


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


def guessing_errors(
    const int32_t[:, ::1] codes,
    const int32_t[::1] groups,
    const int64_t[::1] rows,
    const double[::1] weights,
    Py_ssize_t levels,
):
    """Return the errors in guessing each line of `codes`, with and without `groups`.

    The guess is the commonest level, in the row's group or overall. An error counts as
    its row's weight. Only `rows` are read, which must be sorted by their groups.
    """
    result = np.zeros((2, codes.shape[0]))
    cdef double[:, ::1] errors = result
    cdef double[::1] inside = np.zeros(levels), overall = np.zeros(levels)
    cdef int32_t[::1] last_group = np.empty(levels, np.int32)
    cdef Py_ssize_t line, i, row, level
    cdef double total, right, best, commonest
    with nogil:
        for line in range(codes.shape[0]):
            total = right = best = commonest = 0
            overall[:] = 0
            last_group[:] = -1
            for i in range(rows.shape[0]):
                row = rows[i]
                if i and groups[row] != groups[rows[i - 1]]:
                    right, best = right + best, 0
                level = codes[line, row]
                if level < 0:
                    continue
                inside[level] *= last_group[level] == groups[row]
                last_group[level] = groups[row]
                inside[level] += weights[row]
                overall[level] += weights[row]
                total += weights[row]
                best = max(best, inside[level])
                commonest = max(commonest, overall[level])
            errors[0, line], errors[1, line] = total - right - best, total - commonest
    return result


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
