"""Integer vectors, and the few operations that compilers do not find unaided."""

from libc.stdint cimport int32_t, uint64_t

from agglo._core.simd cimport (
    FLOAT_LANES, doubles, float_lane, floats, load_floats, spread_floats
)

cdef extern from *:
    """
    typedef int32_t agglo_ints __attribute__((vector_size(AGGLO_BYTES), aligned(4)));
    typedef uint64_t agglo_words __attribute__((vector_size(AGGLO_BYTES), aligned(8)));
    #if AGGLO_BYTES == 16
    #define agglo_multiply_add(a, b, c) ((a) * (b) + (c))
    #define agglo_least(a, b) agglo_if_less(a, b, a, b)
    #define agglo_most(a, b) agglo_if_less(a, b, b, a)
    #define agglo_bit(mask, lane) ((mask)[lane] & 1 << (lane))
    #define agglo_bits(m) \\
        (agglo_bit(m, 0) | agglo_bit(m, 1) | agglo_bit(m, 2) | agglo_bit(m, 3))
    #define agglo_not_above(a, b) agglo_bits(~((a) > (b)))
    #else
    #include <immintrin.h>
    #if AGGLO_BYTES == 32
    #define agglo_multiply_add _mm256_fmadd_ps
    #define agglo_not_above(a, b) _mm256_movemask_ps(_mm256_cmp_ps(a, b, _CMP_NGT_UQ))
    #define agglo_pair(f, a, b) ((agglo_ints)_mm256_##f((__m256i)(a), (__m256i)(b)))
    #else
    #define agglo_multiply_add _mm512_fmadd_ps
    #define agglo_not_above(a, b) _mm512_cmp_ps_mask(a, b, _CMP_NGT_UQ)
    #define agglo_pair(f, a, b) ((agglo_ints)_mm512_##f((__m512i)(a), (__m512i)(b)))
    #endif
    #define agglo_least(a, b) agglo_pair(min_epi32, a, b)
    #define agglo_most(a, b) agglo_pair(max_epi32, a, b)
    #endif
    static inline agglo_ints agglo_fold_least(agglo_ints a) {
        for (int step = AGGLO_BYTES / 8; step; step /= 2) {
            agglo_ints b;
            for (int k = 0; k < AGGLO_BYTES / 4; k++) b[k] = a[k ^ step];
            a = agglo_least(a, b);
        }
        return a;
    }
    #define agglo_first_lane() ((agglo_ints){INT32_MAX})
    #define agglo_spread_ints(value) agglo_spread(agglo_ints, (int32_t)(value))
    #define agglo_abs_floats(a) ((agglo_floats)((agglo_ints)(a) & INT32_MAX))
    #define agglo_abs_doubles(a) ((agglo_doubles)((agglo_words)(a) & INT64_MAX))
    """
    ctypedef int32_t ints "agglo_ints"
    ctypedef uint64_t words "agglo_words"

    # Fused on some CPUs only: for estimates, never for results.
    floats multiply_add "agglo_multiply_add"(floats, floats, floats) noexcept nogil
    ints least "agglo_least"(ints, ints) noexcept nogil
    ints most "agglo_most"(ints, ints) noexcept nogil
    # The least lane, in every lane.
    ints fold_least "agglo_fold_least"(ints) noexcept nogil
    # The largest integer in lane 0, and 0 in the others.
    ints first_lane "agglo_first_lane"() noexcept nogil
    ints spread_ints "agglo_spread_ints"(int32_t) noexcept nogil
    floats abs_floats "agglo_abs_floats"(floats) noexcept nogil
    doubles abs_doubles "agglo_abs_doubles"(doubles) noexcept nogil
    # Bit k is set unless a > b in lane k.
    unsigned int not_above "agglo_not_above"(floats a, floats b) noexcept nogil
    int lowest_of_64 "__builtin_ctzll"(uint64_t) noexcept nogil
    uint64_t word_lane "agglo_lane"(words, int) noexcept nogil

    # The same bits under another type.
    floats as_floats "(agglo_floats)"(ints) noexcept nogil
    ints as_ints "(agglo_ints)"(floats) noexcept nogil
    words as_words "(agglo_words)"(doubles) noexcept nogil


cdef inline void store_ints(int32_t* address, ints vector) noexcept nogil:
    (<ints*>address)[0] = vector


cdef inline floats add_gap(floats total, floats gap, bint cityblock) noexcept nogil:
    """Add one column to an estimate of a squared or cityblock distance."""
    return total + abs_floats(gap) if cityblock else multiply_add(gap, gap, total)


cdef inline float least_float(ints bits) noexcept nogil:
    """Return the least of some non-negative floats, or else a negative one."""
    return float_lane(as_floats(fold_least(bits)), 0)


cdef inline Py_ssize_t enqueue(
    int32_t* queue, Py_ssize_t count, Py_ssize_t first, uint64_t chosen
) noexcept nogil:
    """Append first + k for each bit k of `chosen`, and return the new count."""
    while chosen:
        queue[count] = first + lowest_of_64(chosen)
        count += 1
        chosen &= chosen - 1
    return count


cdef inline Py_ssize_t list_not_above(
    const float* values, Py_ssize_t size, float bar, int32_t* queue
) noexcept nogil:
    """List where `values` is not above `bar`, and return the count.

    Masks of 64 values are faster than a branch or a conditional store for each.
    """
    cdef Py_ssize_t first, run, part, k, count = 0
    cdef uint64_t chosen
    for first in range(0, size, 64):
        chosen, run = 0, min(size - first, 64)
        for part in range(run // FLOAT_LANES):
            k = part * FLOAT_LANES
            chosen |= <uint64_t>not_above(
                load_floats(values + first + k), spread_floats(bar)
            ) << k
        for k in range(run - run % FLOAT_LANES, run):
            chosen |= <uint64_t>(not values[first + k] > bar) << k
        count = enqueue(queue, count, first, chosen)
    return count
