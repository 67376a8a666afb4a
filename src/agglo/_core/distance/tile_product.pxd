"""The inner loop of every kernel that compares many rows with many others.

The loop is a matrix product, arranged as in BLAS libraries, but any step can replace
the multiplication and addition. One side is packed in *panels*. A panel has as many
rows as two vectors have lanes, and is stored column by column. A *tile* is the
comparison of a few rows with one panel. Its totals stay in registers.

Each lane follows one pair through the columns in order, so the result does not depend
on the width of the vectors.
"""

from libc.stdint cimport int32_t, uint64_t

from agglo._core.distance.metrics cimport (
    AbsoluteDifferences,
    AbsoluteSums,
    LargestDifference,
    Mismatches,
    Products,
    RelativeDifferences,
    Squares,
    SquaresTimesWeight,
    StandardisedSquares,
    Step,
    WeightedDifferences,
    WeightedStep,
    WeightedTimesDifference,
    advance,
    advance_weighted,
)
from agglo._core.runtime.simd cimport (
    LANES,
    abs_floats,
    dot_pairs,
    doubles,
    floats,
    ints,
    multiply_add,
    multiply_add_doubles,
    spread,
    spread_floats,
    spread_ints,
    words,
)

cdef extern from * nogil:
    """
    #define agglo_spread_words(value) agglo_spread(agglo_words, (uint64_t)(value))

    /* A value that the compiler cannot see through. */
    static inline double agglo_minus_one(void) {
        double value = -1;
    #ifdef agglo_x86
        __asm__("" : "+x"(value));
    #endif
        return value;
    }

    static inline agglo_words agglo_popcount(agglo_words bits) {
    #ifdef agglo_x86
        /* Look up each half of each byte in a table, and add up. */
        typedef __typeof__(agglo_x86(set1_epi8)(0)) bytes;
        const uint64_t nibbles = 0x0f0f0f0f0f0f0f0f;
        agglo_words table;
        for (int k = 0; k < AGGLO_BYTES / 8; k++)  /* the bits in 0 to 7, and 8 to 15 */
            table[k] = k % 2 ? 0x0403030203020201 : 0x0302020102010100;
        bytes low = (bytes)(bits & nibbles), high = (bytes)(bits >> 4 & nibbles);
        low = agglo_x86(shuffle_epi8)((bytes)table, low);
        high = agglo_x86(shuffle_epi8)((bytes)table, high);
        return (agglo_words)agglo_x86(sad_epu8)(low + high, (bytes){0});
    #else
        for (int k = 0; k < AGGLO_BYTES / 8; k++)
            bits[k] = __builtin_popcountll(bits[k]);
        return bits;
    #endif
    }
    """
    enum:
        PANEL_BYTES "(2 * AGGLO_BYTES)"  # of one column

    words spread_words "agglo_spread_words"(uint64_t value)
    words popcount "agglo_popcount"(words bits)
    double minus_one "agglo_minus_one"()

# The height of a tile, as a type, for callers that compile a loop for each.
cdef struct OneRow:
    char unused
cdef struct WholeTile:
    char unused
ctypedef fused Height:
    OneRow
    WholeTile

# Products that round differently from CPU to CPU, so they must decide no tie.
cdef struct FusedProducts:
    char unused
# Exact products of 16-bit integers, two columns to a 32-bit lane.
cdef struct PairProducts:
    char unused
# Boolean rows, 64 columns to a word.
cdef struct CommonBits:
    char unused
cdef struct DifferentBits:
    char unused

ctypedef fused AnyStep:
    Squares
    AbsoluteDifferences
    LargestDifference
    Mismatches
    RelativeDifferences
    AbsoluteSums
    Products
    StandardisedSquares
    SquaresTimesWeight
    WeightedTimesDifference
    WeightedDifferences
    FusedProducts
    PairProducts
    CommonBits
    DifferentBits

ctypedef fused Vector:
    doubles
    floats
    ints
    words

ctypedef fused Element:
    double
    int32_t


cdef inline Element* place_in_panels(
    Element* panels, Py_ssize_t d, Py_ssize_t row
) noexcept nogil:
    """Return the place of a row's first value. The next is PANEL_BYTES further on."""
    cdef Py_ssize_t lane = <size_t>row % (PANEL_BYTES // sizeof(Element))
    return panels + (row - lane) * d + lane


cdef inline void add_tile(
    AnyStep* step, Vector* totals, int height, const void* rows, Py_ssize_t row_stride,
    Py_ssize_t column_stride, const void* panel, Py_ssize_t d, const double* weights,
) noexcept nogil:
    """Take `d` steps for each pair of `height` rows and the rows of a panel.

    Row r's totals are totals[2 * r] and totals[2 * r + 1], and its value in column k is
    rows[r * row_stride + k * column_stride]. `rows` and `panel` hold what the lanes of
    `totals` do. `height` must be a constant, or the totals leave the registers. Only a
    WeightedStep reads `weights`.
    """
    cdef const Vector* column = <const Vector*>panel
    cdef Vector x, y, total
    cdef Py_ssize_t k, at
    cdef int r, half
    for k in range(d):
        for r in range(height):
            at = r * row_stride + k * column_stride
            for half in range(2):
                y, total = column[2 * k + half], totals[2 * r + half]
                if Vector is doubles:
                    x = spread((<const double*>rows)[at])
                    if AnyStep is Squares or AnyStep is AbsoluteDifferences:
                        if half and LANES > 2:
                            # The multipliers give exactly the same difference. On AMD
                            # CPUs the adders are already busy.
                            x = multiply_add_doubles(y, spread(minus_one()), x)
                            y = spread(0)
                    if AnyStep in Step:
                        total = advance(step, total, x, y)
                    elif AnyStep in WeightedStep:
                        total = advance_weighted(step, total, x - y, spread(weights[k]))
                    elif AnyStep is FusedProducts:
                        total = multiply_add_doubles(x, y, total)
                elif Vector is floats:
                    x = spread_floats((<const float*>rows)[at])
                    if AnyStep is FusedProducts:
                        total = multiply_add(x, y, total)
                    elif AnyStep is AbsoluteDifferences:
                        total = total + abs_floats(x - y)
                elif Vector is ints:
                    x = spread_ints((<const int32_t*>rows)[at])
                    if AnyStep is PairProducts:
                        total = total + dot_pairs(x, y)
                elif Vector is words:
                    x = spread_words((<const uint64_t*>rows)[at])
                    if AnyStep is CommonBits:
                        total = total + popcount(x & y)
                    elif AnyStep is DifferentBits:
                        total = total + popcount(x ^ y)
                totals[2 * r + half] = total
