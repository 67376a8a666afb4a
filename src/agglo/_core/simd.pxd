"""The compiler's vector types, as wide as the instruction set allows.

Cython takes them for scalars, so + - * / work lane by lane. Never mix them with
scalars in one expression: `spread` first. A result that must not depend on the
CPU must not depend on LANES either, so keep one item in each lane.
"""

from libc.stdint cimport int64_t
from libc.string cimport memcpy

cdef extern from *:
    """
    #if defined(__AVX512F__)
    #define AGGLO_BYTES 64
    #elif defined(__AVX2__)
    #define AGGLO_BYTES 32
    #else
    #define AGGLO_BYTES 16
    #endif
    typedef double agglo_doubles __attribute__((vector_size(AGGLO_BYTES), aligned(8)));
    typedef float agglo_floats __attribute__((vector_size(AGGLO_BYTES), aligned(4)));
    #define agglo_select(mask, a, b) \\
        ((__typeof__(a))(((__typeof__(mask))(a) & (mask)) \\
                       | ((__typeof__(mask))(b) & ~(mask))))
    #define agglo_if_less(x, y, a, b) agglo_select((x) < (y), a, b)
    #define agglo_lane(vector, index) (vector)[index]
    #define agglo_spread(type, value) ((value) - (type){0})
    #define agglo_spread_doubles(value) agglo_spread(agglo_doubles, (double)(value))
    #define agglo_spread_floats(value) agglo_spread(agglo_floats, (float)(value))
    """
    ctypedef double doubles "agglo_doubles"
    ctypedef float floats "agglo_floats"
    enum:
        LANES "(AGGLO_BYTES / 8)"
        FLOAT_LANES "(AGGLO_BYTES / 4)"

    doubles spread "agglo_spread_doubles"(double value) noexcept nogil
    floats spread_floats "agglo_spread_floats"(float value) noexcept nogil
    double lane "agglo_lane"(doubles vector, int index) noexcept nogil
    float float_lane "agglo_lane"(floats vector, int index) noexcept nogil
    # In each lane, a if x < y else b.
    doubles if_less "agglo_if_less"(
        doubles x, doubles y, doubles a, doubles b
    ) noexcept nogil
    floats if_less_floats "agglo_if_less"(
        floats x, floats y, floats a, floats b
    ) noexcept nogil

    # Call with literals: prefetch(address, 0, 3) reads into L1, (address, 0, 2) L2.
    void prefetch "__builtin_prefetch"(const void*, int write, int level) noexcept nogil


cdef inline doubles load(const double* address) noexcept nogil:
    cdef doubles vector
    memcpy(&vector, address, sizeof(doubles))
    return vector


cdef inline void store(double* address, doubles vector) noexcept nogil:
    memcpy(address, &vector, sizeof(doubles))


cdef inline floats load_floats(const float* address) noexcept nogil:
    cdef floats vector
    memcpy(&vector, address, sizeof(floats))
    return vector


cdef inline void store_floats(float* address, floats vector) noexcept nogil:
    memcpy(address, &vector, sizeof(floats))


cdef inline int64_t bits_of(double value) noexcept nogil:
    """Non-negative doubles sort as their bits do, and integer minima vectorise."""
    cdef int64_t bits
    memcpy(&bits, &value, 8)
    return bits


cdef inline double from_bits(int64_t bits) noexcept nogil:
    cdef double value
    memcpy(&value, &bits, 8)
    return value
