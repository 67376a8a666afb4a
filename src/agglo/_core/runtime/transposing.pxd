"""Transpose a square of doubles in registers."""

from agglo._core.runtime.simd cimport LANES, doubles

cdef extern from * nogil:
    """
    /* Interleave the first or the second halves of two vectors. */
    static inline agglo_doubles agglo_zip(agglo_doubles a, agglo_doubles b, int half) {
        enum { lanes = AGGLO_BYTES / 8 };
        agglo_words from;
        for (int k = 0; k < lanes; k++)
            from[k] = k % 2 * lanes + (half * lanes + k) / 2;
    #ifdef __clang__
        agglo_doubles both[2] = {a, b}, zipped;
        for (int k = 0; k < lanes; k++) zipped[k] = both[k % 2][from[k] % lanes];
        return zipped;
    #else
        return __builtin_shuffle(a, b, from);
    #endif
    }
    """
    doubles zip_halves "agglo_zip"(doubles a, doubles b, int half)


cdef inline void transpose(doubles* square) noexcept nogil:
    """Transpose LANES vectors in place, by interleaving their halves repeatedly."""
    cdef doubles[8] zipped
    cdef int k, _
    for _ in range(3 if LANES == 8 else LANES // 2):  # the logarithm of LANES
        for k in range(LANES):
            zipped[k] = zip_halves(square[k // 2], square[(LANES + k) // 2], k % 2)
        for k in range(LANES):
            square[k] = zipped[k]
