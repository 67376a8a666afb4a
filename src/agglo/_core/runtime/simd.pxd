"""The compiler's vector types, as wide as the instruction set allows.

A vector holds several numbers, each in one *lane*. Cython treats these types as
scalars, so + - * / work lane by lane. Never mix vectors and scalars in one expression:
first `spread` the scalar to all lanes.

LANES depends on the CPU, and results must not. So give each lane an item of its own,
such as one pair of rows.
"""

from cython cimport floating
from libc.stdint cimport int32_t, int64_t, uint64_t
from libc.string cimport memcpy

cdef extern from *:
    """
    #include <stdint.h>
    #if defined(__AVX512F__)
    #include <immintrin.h>
    #define AGGLO_BYTES 64
    #define agglo_x86(name) _mm512_##name
    #define agglo_on_ints(f, a, b) ((agglo_ints)_mm512_##f((__m512i)(a), (__m512i)(b)))
    #define agglo_at_most(a, b) _mm512_cmp_pd_mask(a, b, _CMP_LE_OQ)
    #define agglo_compare_floats _mm512_cmp_ps_mask
    #elif defined(__AVX2__)
    #include <immintrin.h>
    #define AGGLO_BYTES 32
    #define agglo_x86(name) _mm256_##name
    #define agglo_on_ints(f, a, b) ((agglo_ints)_mm256_##f((__m256i)(a), (__m256i)(b)))
    #define agglo_at_most(a, b) _mm256_movemask_pd((__m256d)((a) <= (b)))
    #define agglo_compare_floats(a, b, how) _mm256_movemask_ps(_mm256_cmp_ps(a, b, how))
    #endif

    #ifdef agglo_x86
    #define agglo_min agglo_x86(min_pd)
    #define agglo_max agglo_x86(max_pd)
    #define agglo_min_ints(a, b) agglo_on_ints(min_epi32, a, b)
    #define agglo_max_ints(a, b) agglo_on_ints(max_epi32, a, b)
    #define agglo_floats_at_most(a, b) agglo_compare_floats(a, b, _CMP_LE_OQ)
    #define agglo_not_above(a, b) agglo_compare_floats(a, b, _CMP_NGT_UQ)
    #define agglo_multiply_add agglo_x86(fmadd_ps)
    #define agglo_multiply_add_doubles agglo_x86(fmadd_pd)
    #define agglo_root agglo_x86(sqrt_pd)
    #define agglo_dot_pairs(a, b) agglo_on_ints(madd_epi16, a, b)
    #else
    #define AGGLO_BYTES 16
    #define agglo_min(a, b) agglo_if_less(a, b, a, b)
    #define agglo_max(a, b) agglo_if_less(b, a, a, b)
    #define agglo_min_ints agglo_min
    #define agglo_max_ints agglo_max
    #define agglo_four_bits(m) \\
        (((m)[0] & 1) | ((m)[1] & 2) | ((m)[2] & 4) | ((m)[3] & 8))
    #define agglo_at_most(a, b) (((a)[0] <= (b)[0]) | ((a)[1] <= (b)[1]) << 1)
    #define agglo_floats_at_most(a, b) agglo_four_bits((a) <= (b))
    #define agglo_not_above(a, b) agglo_four_bits(~((a) > (b)))
    #define agglo_multiply_add(a, b, c) ((a) * (b) + (c))
    #define agglo_multiply_add_doubles agglo_multiply_add
    #define agglo_root(a) ((agglo_doubles){sqrt((a)[0]), sqrt((a)[1])})
    #ifdef __SSE2__
    #include <emmintrin.h>
    #define agglo_dot_pairs(a, b) \\
        ((agglo_ints)_mm_madd_epi16((__m128i)(a), (__m128i)(b)))
    #else
    #define agglo_low_half(a) ((((a) & 0xFFFF) ^ 0x8000) - 0x8000)
    #define agglo_dot_pairs(a, b) \\
        (agglo_low_half(a) * agglo_low_half(b) + ((a) >> 16) * ((b) >> 16))
    #endif
    #endif

    typedef double agglo_doubles __attribute__((vector_size(AGGLO_BYTES), aligned(8)));
    typedef float agglo_floats __attribute__((vector_size(AGGLO_BYTES), aligned(4)));
    typedef uint64_t agglo_words __attribute__((vector_size(AGGLO_BYTES), aligned(8)));
    typedef int32_t agglo_ints __attribute__((vector_size(AGGLO_BYTES), aligned(4)));
    #define agglo_select(mask, a, b) \\
        ((__typeof__(a))(((__typeof__(mask))(a) & (mask)) \\
                       | ((__typeof__(mask))(b) & ~(mask))))
    #define agglo_if_less(x, y, a, b) agglo_select((x) < (y), a, b)
    #define agglo_lane(vector, index) (vector)[index]
    #define agglo_spread(type, value) ((value) - (type){0})
    #define agglo_spread_doubles(value) agglo_spread(agglo_doubles, (double)(value))
    #define agglo_spread_floats(value) agglo_spread(agglo_floats, (float)(value))
    #define agglo_spread_ints(value) agglo_spread(agglo_ints, (int32_t)(value))
    #define agglo_to_floats(a) __builtin_convertvector(a, agglo_floats)
    #define agglo_first_lane(value) ((agglo_ints){value})
    #define agglo_abs_doubles(a) ((agglo_doubles)((agglo_words)(a) & INT64_MAX))
    #define agglo_abs_floats(a) ((agglo_floats)((agglo_ints)(a) & INT32_MAX))
    """
    ctypedef double doubles "agglo_doubles"
    ctypedef float floats "agglo_floats"
    ctypedef uint64_t words "agglo_words"
    ctypedef int32_t ints "agglo_ints"
    enum:
        LANES "(AGGLO_BYTES / 8)"
        FLOAT_LANES "(AGGLO_BYTES / 4)"

    doubles spread "agglo_spread_doubles"(double value) noexcept nogil
    floats spread_floats "agglo_spread_floats"(float value) noexcept nogil
    ints spread_ints "agglo_spread_ints"(int32_t value) noexcept nogil
    # `value` in lane 0, and 0 in the others.
    ints first_lane "agglo_first_lane"(int32_t value) noexcept nogil
    double lane "agglo_lane"(doubles vector, int index) noexcept nogil
    float float_lane "agglo_lane"(floats vector, int index) noexcept nogil
    uint64_t word_lane "agglo_lane"(words vector, int index) noexcept nogil
    # The same bits under another type.
    words as_words "(agglo_words)"(doubles vector) noexcept nogil
    ints as_ints "(agglo_ints)"(floats vector) noexcept nogil
    floats as_floats "(agglo_floats)"(ints vector) noexcept nogil
    # The same numbers under another type.
    floats to_floats "agglo_to_floats"(ints vector) noexcept nogil
    # Each lane holds two 16-bit integers; this gives their dot product.
    ints dot_pairs "agglo_dot_pairs"(ints a, ints b) noexcept nogil

    # In each lane, a if x < y else b.
    doubles if_less "agglo_if_less"(
        doubles x, doubles y, doubles a, doubles b
    ) noexcept nogil
    floats if_less_floats "agglo_if_less"(
        floats x, floats y, floats a, floats b
    ) noexcept nogil

    # If a lane of either is NaN, these give b's.
    doubles smaller "agglo_min"(doubles a, doubles b) noexcept nogil
    doubles larger "agglo_max"(doubles a, doubles b) noexcept nogil
    ints smaller_ints "agglo_min_ints"(ints a, ints b) noexcept nogil
    ints larger_ints "agglo_max_ints"(ints a, ints b) noexcept nogil
    doubles abs_doubles "agglo_abs_doubles"(doubles vector) noexcept nogil
    floats abs_floats "agglo_abs_floats"(floats vector) noexcept nogil
    doubles root "agglo_root"(doubles vector) noexcept nogil
    # These round differently from CPU to CPU, so they must decide no tie.
    doubles multiply_add_doubles "agglo_multiply_add_doubles"(
        doubles a, doubles b, doubles c
    ) noexcept nogil
    floats multiply_add "agglo_multiply_add"(
        floats a, floats b, floats c
    ) noexcept nogil
    # Bit k is set if a <= b in lane k.
    unsigned int at_most "(unsigned int)agglo_at_most"(
        doubles a, doubles b
    ) noexcept nogil
    unsigned int floats_at_most "(unsigned int)agglo_floats_at_most"(
        floats a, floats b
    ) noexcept nogil
    # The same, but set for a NaN too.
    unsigned int not_above "(unsigned int)agglo_not_above"(
        floats a, floats b
    ) noexcept nogil
    int lowest_bit "__builtin_ctzll"(uint64_t bits) noexcept nogil

    # Call with literals: prefetch(address, 0, 3) reads into L1, (address, 0, 2) L2.
    void prefetch "__builtin_prefetch"(const void*, int write, int level) noexcept nogil


cdef inline doubles load(const double* address) noexcept nogil:
    return (<const doubles*>address)[0]


cdef inline void store(double* address, doubles vector) noexcept nogil:
    (<doubles*>address)[0] = vector


cdef inline floats load_floats(const float* address) noexcept nogil:
    return (<const floats*>address)[0]


cdef inline void store_floats(float* address, floats vector) noexcept nogil:
    (<floats*>address)[0] = vector


cdef inline ints load_ints(const int32_t* address) noexcept nogil:
    return (<const ints*>address)[0]


cdef inline void store_ints(int32_t* address, ints vector) noexcept nogil:
    (<ints*>address)[0] = vector


cdef inline doubles widened(const floating* address) noexcept nogil:
    """Load float32 or float64 values as doubles."""
    cdef double[8] wide
    cdef int k
    if floating is double:
        return load(address)
    else:
        for k in range(LANES):
            wide[k] = address[k]
        return load(wide)


cdef inline doubles counting() noexcept nogil:
    """Return 0, 1, 2 and so on."""
    cdef double[8] numbers
    cdef int k
    for k in range(LANES):
        numbers[k] = k
    return load(numbers)


cdef inline double least_lane(doubles vector) noexcept nogil:
    cdef int k
    cdef double least = lane(vector, 0)
    for k in range(1, LANES):
        least = min(least, lane(vector, k))
    return least


cdef inline int64_t bits_of(double value) noexcept nogil:
    """Non-negative doubles sort as their bits do, and integer minima vectorise."""
    cdef int64_t bits
    memcpy(&bits, &value, 8)
    return bits


cdef inline double from_bits(int64_t bits) noexcept nogil:
    cdef double value
    memcpy(&value, &bits, 8)
    return value
