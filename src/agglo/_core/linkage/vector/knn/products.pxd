"""Dot products of rows of 16-bit integers, which are exact on every CPU.

A *word* is 32 bits that hold two neighbouring features. Columns are packed in panels,
word by word, so that one row or six can be multiplied by all of them with no further
packing, and the caller can go through each tile while it is in the cache.
"""

from libc.stdint cimport int32_t

from agglo._core.distance.tile_product cimport PairProducts, add_tile
from agglo._core.runtime.simd cimport (
    FLOAT_LANES,
    ints,
    load_ints,
    spread_ints,
    store_ints,
)

cdef extern from * nogil:
    """
    #ifdef __AVX512F__
    #define AGGLO_FUSES_PAIRS __builtin_cpu_supports("avx512vnni")
    /* No x86-64 level has this instruction, so the compiler will not emit it. */
    #define agglo_add_pairs(total, a, b) \\
        __asm__("vpdpwssd %2, %1, %0" : "+v"(*(total)) : "v"(a), "v"(b))
    #else
    #define AGGLO_FUSES_PAIRS 0
    #define agglo_add_pairs(total, a, b)
    #endif
    """
    # Whether one instruction does the step of PairProducts, with the same result.
    bint FUSES_PAIRS "AGGLO_FUSES_PAIRS"
    void add_pairs "agglo_add_pairs"(ints* total, ints a, ints b)
    enum:
        PANEL "(AGGLO_BYTES / 2)"  # two vectors

cdef enum:
    ROWS = 6  # their twelve sums, and three operands, fit in sixteen registers
    TILE = 256  # columns in a tile, whose products then fit the first cache


cdef inline void multiply_rows(
    int many, const int32_t* rows, const int32_t* panel, Py_ssize_t count,
    Py_ssize_t words, int32_t* out,
) noexcept nogil:
    cdef ints[2 * ROWS] sums
    cdef ints total
    cdef Py_ssize_t first, k
    cdef int r
    for first from 0 <= first < count by PANEL:
        for r in range(2 * many):
            sums[r] = spread_ints(0)
        if many > 1 and FUSES_PAIRS:  # a lone row would wait for each sum in turn
            for k in range(words):
                for r in range(2 * many):
                    total = sums[r]
                    add_pairs(
                        &total, spread_ints(rows[k * ROWS + r // 2]),
                        load_ints(panel + k * PANEL + r % 2 * FLOAT_LANES),
                    )
                    sums[r] = total
        else:
            add_tile(
                <PairProducts*>NULL, &sums[0], many, rows, 1, ROWS, panel, words, NULL
            )
        panel += words * PANEL
        for r in range(many):
            store_ints(out + r * TILE + first, sums[2 * r])
            store_ints(out + r * TILE + first + FLOAT_LANES, sums[2 * r + 1])


cdef inline void multiply(
    Py_ssize_t many, const int32_t* rows, const int32_t* panel, Py_ssize_t count,
    Py_ssize_t words, int32_t* out,
) noexcept nogil:
    """Write row · column for up to ROWS rows and `count` columns, into rows of TILE.

    Word k of row r is rows[k * ROWS + r].
    """
    # A constant keeps the sums in registers.
    if many == 1:
        multiply_rows(1, rows, panel, count, words, out)
    elif many <= 4:
        multiply_rows(4, rows, panel, count, words, out)
    else:
        multiply_rows(ROWS, rows, panel, count, words, out)
