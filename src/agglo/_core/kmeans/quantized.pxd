"""Approximate rows in float32, relative to an origin.

They give estimates, which are later either proved or computed exactly. Fetching a long
float64 row takes several times as long as computing a distance to it. So at its first
use, such a row is also stored as 16-bit *codes*: whole multiples of a step that is
chosen for that row. They take a quarter of the bytes.
"""

from cython cimport floating
from libc.math cimport sqrt
from libc.stdint cimport INT32_MAX, int16_t, int32_t
from libc.string cimport memcpy, memset

from agglo._core.kmeans.points cimport Arena, RowData
from agglo._core.runtime.simd cimport abs_floats, floats, multiply_add, prefetch


cdef extern from *:
    # Added to a float32 bound, this covers all that may have underflowed to zero.
    const double UNDERFLOW "1e-30"


cdef struct Quantized:
    const double* origin
    int16_t* codes  # [n][d], or NULL if the rows are read in place
    float* steps  # 0 for a row not yet coded
    float error_per_step


cdef inline int start_quantized(
    Quantized* quantized, const RowData* view, const double* origin, bint coded,
    Arena arena,
) except -1:
    quantized.origin, quantized.codes, quantized.steps = origin, NULL, NULL
    if coded and not view.is_float32:
        quantized.codes = <int16_t*>arena.take(view.n * view.d, sizeof(int16_t))
        quantized.steps = <float*>arena.zeros(4 * view.n)
        # A code is off by half a step in each column, and a little for float32.
        quantized.error_per_step = 0.52 * (view.d if view.cityblock else sqrt(view.d))
    return 0


cdef inline void forget_codes(Quantized* quantized, const RowData* view) noexcept nogil:
    """Call this when the origin changes."""
    if quantized.codes:
        memset(quantized.steps, 0, 4 * view.n)


cdef inline float rounding(float length) noexcept nogil:
    """How far float32 can move two points that are about `length` from the origin.

    That is five roundings of 2 ** -24. The constant is the root of UNDERFLOW.
    """
    return length * <float>3e-7 + <float>1e-15


cdef inline floats add_difference(
    floats total, floats difference, bint cityblock
) noexcept nogil:
    """Add one column to an estimate of a squared or cityblock distance."""
    if cityblock:
        return total + abs_floats(difference)
    return multiply_add(difference, difference, total)


cdef inline void approximate(
    const RowData* view, const double* origin, const floating* x, float* approx
) noexcept nogil:
    cdef Py_ssize_t j
    cdef double scale = view.scale
    for j in range(view.d):
        approx[j] = <float>((x[j] - origin[j]) * scale)


cdef inline float encode(
    const float* approx, Py_ssize_t d, int16_t* codes
) noexcept nogil:
    """Write a row's codes, and return its step."""
    cdef Py_ssize_t j
    cdef int32_t bits, most = 0
    cdef float step, inverse
    for j in range(d):
        memcpy(&bits, approx + j, 4)
        most = max(most, bits & INT32_MAX)
    memcpy(&step, &most, 4)
    step = step / 32767 + UNDERFLOW  # the largest value gets the largest code
    inverse = 1 / step
    for j in range(d):
        # The offset makes the value positive, so that truncation rounds it.
        codes[j] = <int32_t>(approx[j] * inverse + <float>32768.5) - 32768
    return step


cdef inline float approx_row(
    const Quantized* quantized, const RowData* view, Py_ssize_t i, float* approx
) noexcept nogil:
    """Write row i, scaled and less the origin. Return how far coding has moved it."""
    cdef const char* row = view.data + i * view.row_bytes
    cdef int16_t* codes
    cdef Py_ssize_t j
    cdef float step
    if quantized.codes and quantized.steps[i]:
        codes, step = quantized.codes + i * view.d, quantized.steps[i]
        for j in range(view.d):
            approx[j] = codes[j] * step
        return step * quantized.error_per_step
    if view.is_float32:
        approximate(view, quantized.origin, <const float*>row, approx)
    else:
        approximate(view, quantized.origin, <const double*>row, approx)
    if quantized.codes:
        quantized.steps[i] = encode(approx, view.d, quantized.codes + i * view.d)
    return 0


cdef inline void prefetch_approx(
    const Quantized* quantized, const RowData* view, Py_ssize_t i
) noexcept nogil:
    cdef Py_ssize_t j
    if quantized.codes:
        for j in range(0, view.d, 32):  # codes in a cache line
            prefetch(quantized.codes + i * view.d + j, 0, 2)
    else:
        for j in range(0, view.row_bytes, 64):
            prefetch(view.data + i * view.row_bytes + j, 0, 2)
