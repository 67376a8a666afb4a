"""Dot products of rows of 16-bit integers, which are exact on every CPU.

A *word* is 32 bits that hold two neighbouring features. Columns are packed in panels,
word by word, so that one row or six can be multiplied by all of them with no further
packing, and the caller can go through each tile while it is in the cache.
"""

from libc.stdint cimport int32_t

from agglo._core.distance.tile_product cimport Height, OneRow, PairProducts, add_tile
from agglo._core.runtime.simd cimport FLOAT_LANES, ints, spread_ints, store_ints

cdef extern from *:
    enum:
        PANEL "(AGGLO_BYTES / 2)"  # two vectors

cdef enum:
    ROWS = 6  # their twelve sums, and three operands, fit in sixteen registers
    TILE = 256


cdef inline void multiply(
    Height* height, const int32_t* rows, const int32_t* panel, Py_ssize_t count,
    Py_ssize_t words, int32_t* out,
) noexcept nogil:
    """Write row · column for `count` columns, into rows of TILE.

    Word k of row r is rows[k * ROWS + r].
    """
    cdef int r, many = 1 if Height is OneRow else ROWS
    cdef ints[2 * ROWS] sums
    cdef Py_ssize_t first
    for first from 0 <= first < count by PANEL:
        for r in range(2 * many):
            sums[r] = spread_ints(0)
        add_tile(<PairProducts*>NULL, &sums[0], many, rows, 1, ROWS, panel, words, NULL)
        panel += words * PANEL
        for r in range(many):
            store_ints(out + r * TILE + first, sums[2 * r])
            store_ints(out + r * TILE + first + FLOAT_LANES, sums[2 * r + 1])
