"""Bound squared distances from below, in float32, by |x|² + |y|² - 2xy.

Columns are packed in panels, feature by feature, so that one row or six can be
multiplied by all of them with no further packing. That makes a single row several
times cheaper than a call to BLAS, and lets the caller sift each tile in the cache.
"""

from agglo._core.runtime.simd cimport (
    FLOAT_LANES,
    floats,
    load_floats,
    multiply_add,
    spread_floats,
    store_floats,
)

cdef extern from *:
    enum:
        PANEL "(AGGLO_BYTES / 2)"  # two vectors

cdef enum:
    ROWS = 6
    TILE = 256

cdef struct OneRow:
    char unused
cdef struct SixRows:
    char unused
ctypedef fused Rows:
    OneRow
    SixRows


cdef inline float* column_at(
    float* panels, Py_ssize_t d, Py_ssize_t column
) noexcept nogil:
    """Return the place of a column's first feature. The next is PANEL further on."""
    return panels + column // PANEL * PANEL * d + column % PANEL


cdef inline void multiply(
    Rows* kind, const float* rows, const float* panel, const float* bases,
    Py_ssize_t count, Py_ssize_t d, float* out,
) noexcept nogil:
    """Write base + row · column for `count` columns, into rows of TILE.

    Feature k of row r is rows[k * ROWS + r].
    """
    cdef int r, many = 1 if Rows is OneRow else ROWS
    cdef floats[2 * ROWS] sums
    cdef floats x, left, right
    cdef Py_ssize_t first, k
    for first from 0 <= first < count by PANEL:
        for r in range(many):
            sums[2 * r] = load_floats(bases + first)
            sums[2 * r + 1] = load_floats(bases + first + FLOAT_LANES)
        for k in range(d):
            left, right = load_floats(panel), load_floats(panel + FLOAT_LANES)
            for r in range(many):
                x = spread_floats(rows[k * ROWS + r])
                sums[2 * r] = multiply_add(x, left, sums[2 * r])
                sums[2 * r + 1] = multiply_add(x, right, sums[2 * r + 1])
            panel += PANEL
        for r in range(many):
            store_floats(out + r * TILE + first, sums[2 * r])
            store_floats(out + r * TILE + first + FLOAT_LANES, sums[2 * r + 1])
