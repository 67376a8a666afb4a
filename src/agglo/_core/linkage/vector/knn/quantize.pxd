"""Round a row to 16-bit integers, so that products bound its distances from below.

A row x becomes s q, where q holds integers and s is its own step. Each feature moves
by at most s / 2, so the row moves by at most e = s √d / 2. Let D be the distance
between two rounded rows. For any t between 0 and 1, the true squared distance is

    at least (1 - t) D² - 2 (e(x)² + e(y)²) / t
           = base(x) + base(y) - factor(x) factor(y) q(x) · q(y),

with base = (1 - t) |s q|² - 2 e² / t and factor = s √(2 (1 - t)).
"""

from libc.math cimport sqrt
from libc.stdint cimport int16_t, int32_t


cdef struct Rounded:
    float base, factor
    float error  # how much lower the base is than (1 - t) |s q|²


cdef inline double clip(double value) noexcept nogil:
    """Limit a feature, which only shortens distances, so that float32 holds squares."""
    return max(min(value, 2.0**38), -(2.0**38))


cdef inline Rounded quantize(
    double* row, Py_ssize_t d, double variance, int16_t* out
) noexcept nogil:
    """Write q. `row` is padded with zeros to a multiple of 8, and is overwritten."""
    # t. Smaller values would loosen the bounds of near pairs, and larger ones of all.
    cdef double trade = 2.0**-10
    # Adding this, and taking it away, rounds to the nearest integer.
    cdef double round_to_integer = 1.5 * 2.0**52
    cdef double[8] totals
    cdef double length = 0
    cdef int32_t square = 0
    cdef Py_ssize_t k, j
    for j in range(8):
        totals[j] = 0
    for k in range(0, d, 8):
        for j in range(8):
            row[k + j] = clip(row[k + j])
            totals[j] += row[k + j] * row[k + j]
    for j in range(8):
        length += totals[j]
    # With |q| under 2¹⁵ no product overflows. The floor keeps float32 from underflow.
    cdef double step = max(sqrt(length), 2.0**-45) / max(32700 - sqrt(d), 1.0)
    cdef double inverse = 1 / step
    for k in range(d):
        out[k] = <int16_t>((row[k] * inverse + round_to_integer) - round_to_integer)
        square += <int32_t>out[k] * out[k]
    length = (1 - trade) * square * step * step + min(variance, 2.0**76)
    # The second term covers the float32 arithmetic that combines bases and products.
    cdef double error = d * step * step / (2 * trade) + 2.0**-21 * length
    return Rounded(length - error, step * sqrt(2 * (1 - trade)), error)
