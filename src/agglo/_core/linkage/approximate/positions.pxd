"""Rows as positions in space, in float64, whatever type they are stored in."""

from libc.math cimport sqrt

from agglo._core.distance.rows cimport Rows, read_values
from agglo._core.runtime.simd cimport LANES, doubles, load, spread, store

cdef enum:
    PARTS = 16  # of a sum, which fill whole vectors on any CPU


cdef inline void read_position(
    const Rows* rows, Py_ssize_t i, double factor, double* out
) noexcept nogil:
    cdef Py_ssize_t k
    read_values(rows, i, 0, rows.d, out)
    for k in range(rows.d if factor != 1 else 0):
        out[k] *= factor


cdef inline double square_between(
    const double* a, const double* b, Py_ssize_t d
) noexcept nogil:
    """Return the squared distance from a to b, or to the origin if b is NULL."""
    cdef Py_ssize_t k, j, whole = d - d % PARTS
    cdef double step, total = 0
    cdef double[PARTS] totals
    cdef doubles[8] sums
    cdef doubles steps
    for j in range(PARTS // LANES):
        sums[j] = spread(0)
    for k from 0 <= k < whole by PARTS:
        for j in range(PARTS // LANES):
            steps = load(a + k + j * LANES)
            if b != NULL:
                steps = steps - load(b + k + j * LANES)
            sums[j] = sums[j] + steps * steps
    for j in range(PARTS // LANES):
        store(&totals[j * LANES], sums[j])
    for j in range(PARTS // 4):
        total += (totals[j] + totals[j + 8]) + (totals[j + 4] + totals[j + 12])
    for k in range(whole, d):
        step = a[k] if b == NULL else a[k] - b[k]
        total += step * step
    return total


cdef inline double cosine_factor(const double* row, Py_ssize_t d) noexcept nogil:
    """Return a row's factor, after which squared distances are cosine distances."""
    return 1 / sqrt(2 * square_between(row, NULL, d))
