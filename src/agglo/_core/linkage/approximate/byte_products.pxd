"""Round positions to a byte for each feature, and estimate distances from products.

A position x, taken from a nearby origin, becomes s q, where s is its own step and q
holds integers from -63 to 63. They are stored plus 64. With seven bits no instruction
saturates, so the products are exact, and the same on every CPU.

Rounding adds d S / 12 to a squared distance D² on average, with S = s(x)² + s(y)².
The standard deviation is D √(S / 3). For any t, three standard deviations are at most
t D² + 3 S / (4 t). So the true squared distance is very likely

    at least base(x) + base(y) - factor(x) factor(y) q(x) · q(y),

with base = (1 - t) |s q|² - (d / 12 + 3 / (4 t)) s² and factor = s √(2 (1 - t)).
"""

from libc.math cimport fabs, sqrt
from libc.stdint cimport int32_t, int64_t, uint8_t
from libc.string cimport memcpy

from agglo._core.runtime.simd cimport (
    FLOAT_LANES,
    bits_of,
    from_bits,
    ints,
    load_ints,
    spread_ints,
)

cdef extern from * nogil:
    """
    #if defined(__AVX512F__)
    #define AGGLO_HAS_VNNI __builtin_cpu_supports("avx512vnni")
    #else
    #define AGGLO_HAS_VNNI 0
    #endif

    static inline agglo_ints agglo_add_quads(
        agglo_ints total, agglo_ints a, agglo_ints b, int has_vnni
    ) {
    #if defined(__AVX512F__)
        if (has_vnni) {  /* no x86-64 level has it, so the compiler will not emit it */
            __asm__("vpdpbusd %2, %1, %0" : "+v"(total) : "v"(a), "v"(b));
            return total;
        }
    #endif
    #ifdef agglo_x86
        a = agglo_on_ints(maddubs_epi16, a, b);
        return total + agglo_dot_pairs(a, agglo_spread_ints(0x00010001));
    #else
        return total + agglo_dot_pairs(a & 0x00FF00FF, b & 0x00FF00FF)
            + agglo_dot_pairs(a >> 8 & 0x00FF00FF, b >> 8 & 0x00FF00FF);
    #endif
    }
    """
    bint HAS_VNNI "AGGLO_HAS_VNNI"
    # Each lane holds four bytes under 128; this adds their dot product to the total.
    ints add_quads "agglo_add_quads"(ints total, ints a, ints b, bint has_vnni)
    enum:
        # A tile has this many rows and columns. Its sums fill half the registers.
        ROWS "(AGGLO_BYTES == 64 ? 8 : 4)"
        PANEL "(AGGLO_BYTES / 2)"

cdef enum:
    # The largest ROWS and PANEL of any build, for the sizes of arrays.
    MOST_ROWS = 8
    MOST_PANEL = 32


cdef struct Rounded:
    float base, factor
    float error  # how much lower the base is than (1 - t) |s q|²
    int32_t offset  # subtracts this position's part of what the 64s add to a product


cdef inline Rounded round_to_bytes(
    double* x, const double* origin, double magnify, double variance, Py_ssize_t d,
    uint8_t* out,
) noexcept nogil:
    """Write q + 64 for (x - origin) * magnify. This overwrites x."""
    cdef double trade = 2.0**-8  # t, near the best for typical neighbours
    # Adding this leaves the nearest integer, plus 64, in the lowest bits.
    cdef double to_integer = 1.5 * 2.0**52 + 64
    cdef double limit = 2.0**38  # clipping only shortens, and float32 holds the squares
    cdef int64_t largest = bits_of(2.0**-45)  # so that a step is never 0
    cdef int32_t q, total = 0, square = 0
    cdef Py_ssize_t k
    for k in range(d):
        x[k] = max(min((x[k] - origin[k]) * magnify, limit), -limit)
        largest = max(largest, bits_of(fabs(x[k])))
    cdef double step = from_bits(largest) / 63, inverse = 1 / step
    for k in range(d):
        out[k] = <uint8_t>bits_of(x[k] * inverse + to_integer)
    for k in range(d):
        q = <int32_t>out[k] - 64
        total += q
        square += q * q
    cdef double error = (d / 12.0 + 0.75 / trade) * step * step
    variance = min(variance * magnify * magnify, limit * limit)
    return Rounded(
        (1 - trade) * square * step * step + variance - error,
        step * sqrt(2 * (1 - trade)), error, -64 * total - 64 * 32 * d,
    )


cdef inline void pack_panel(
    const uint8_t* rows, Py_ssize_t words, int32_t* panel
) noexcept nogil:
    """Lay PANEL rows out by words of four features."""
    cdef Py_ssize_t j, k
    for j in range(PANEL):
        for k in range(words):
            memcpy(panel + k * PANEL + j, rows + 4 * (j * words + k), 4)


cdef inline void add_products(
    ints* sums, const uint8_t* rows, const int32_t* panel, Py_ssize_t words,
    bint has_vnni,
) noexcept nogil:
    """Multiply ROWS rows by a panel. Row r has sums[2 * r] and sums[2 * r + 1]."""
    cdef Py_ssize_t k, r
    cdef int32_t word
    cdef ints left, right, row
    for k in range(words):
        left = load_ints(panel + k * PANEL)
        right = load_ints(panel + k * PANEL + FLOAT_LANES)
        for r in range(ROWS):
            memcpy(&word, rows + 4 * (r * words + k), 4)
            row = spread_ints(word)
            sums[2 * r] = add_quads(sums[2 * r], left, row, has_vnni)
            sums[2 * r + 1] = add_quads(sums[2 * r + 1], right, row, has_vnni)
