"""Rows in float32 about an origin, for estimates that are later proved or redone.

Fetching a long float64 row takes several times as long as measuring a distance
to it. So such a row is also kept, from its first use, as 16-bit multiples of a
step of its own, which is a quarter of the bytes.
"""

from cython cimport floating
from libc.math cimport sqrt
from libc.stdint cimport INT32_MAX, int16_t, int32_t
from libc.string cimport memcpy

from agglo._core.kmeans.points cimport Arena, Table, prefetch_row
from agglo._core.runtime.simd cimport abs_floats, floats, multiply_add, prefetch


cdef struct Sketch:
    const double* origin
    int16_t* codes  # [n][d], or NULL if the rows are read in place
    float* steps  # 0 for a row not yet coded
    float error_per_step


cdef inline int start_sketch(
    Sketch* sketch, const Table* table, const double* origin, bint coded, Arena arena
) except -1:
    sketch.origin, sketch.codes, sketch.steps = origin, NULL, NULL
    if coded and not table.single:
        sketch.codes = <int16_t*>arena.take(table.n * table.d, sizeof(int16_t))
        sketch.steps = <float*>arena.zeros(4 * table.n)
        sketch.error_per_step = 0.52 * (table.d if table.cityblock else sqrt(table.d))
    return 0


cdef inline float blur(float length) noexcept nogil:
    """How far float32 can move two points that are about `length` from the origin."""
    return length * <float>3e-7 + <float>1e-15


cdef inline floats add_gap(floats total, floats gap, bint cityblock) noexcept nogil:
    """Add one column to an estimate of a squared or cityblock distance."""
    return total + abs_floats(gap) if cityblock else multiply_add(gap, gap, total)


cdef inline void roughen(
    const Table* table, const double* origin, const floating* x, float* rough
) noexcept nogil:
    cdef Py_ssize_t j
    cdef double scale = table.scale
    for j in range(table.d):
        rough[j] = <float>((x[j] - origin[j]) * scale)


cdef inline float encode(
    const float* rough, Py_ssize_t d, int16_t* codes
) noexcept nogil:
    """Write a row's codes, and return its step."""
    cdef Py_ssize_t j
    cdef int32_t bits, most = 0
    cdef float step, inverse
    for j in range(d):
        memcpy(&bits, rough + j, 4)
        most = max(most, bits & INT32_MAX)
    memcpy(&step, &most, 4)
    step = step / 32767 + 1e-30
    inverse = 1 / step
    for j in range(d):
        codes[j] = <int32_t>(rough[j] * inverse + <float>32768.5) - 32768
    return step


cdef inline float rough_row(
    const Sketch* sketch, const Table* table, Py_ssize_t i, float* rough
) noexcept nogil:
    """Write row i, scaled and less the origin. Return how far coding has moved it."""
    cdef const char* row = table.data + i * table.row_bytes
    cdef int16_t* codes
    cdef Py_ssize_t j
    cdef float step
    if sketch.codes and sketch.steps[i]:
        codes, step = sketch.codes + i * table.d, sketch.steps[i]
        for j in range(table.d):
            rough[j] = codes[j] * step
        return step * sketch.error_per_step
    if table.single:
        roughen(table, sketch.origin, <const float*>row, rough)
    else:
        roughen(table, sketch.origin, <const double*>row, rough)
    if sketch.codes:
        sketch.steps[i] = encode(rough, table.d, sketch.codes + i * table.d)
    return 0


cdef inline void prefetch_rough(
    const Sketch* sketch, const Table* table, Py_ssize_t i
) noexcept nogil:
    cdef Py_ssize_t j
    if sketch.codes:
        for j in range(0, table.d, 32):
            prefetch(sketch.codes + i * table.d + j, 0, 2)
    else:
        prefetch_row(table, i)
