"""Move values between lanes: transpose rows into a tile, or find the least lane."""

from cython cimport floating
from libc.stdint cimport int32_t
from libc.string cimport memcpy

from agglo._core.runtime.simd cimport (
    FLOAT_LANES,
    LANES,
    as_floats,
    as_ints,
    doubles,
    float_lane,
    floats,
    ints,
    load,
    smaller_ints,
    spread,
    store_floats,
    widened,
)

cdef extern from * nogil:
    """
    #define agglo_zip2(i) i, i + AGGLO_BYTES / 4, i + 1, i + 1 + AGGLO_BYTES / 4
    #define agglo_zip4(i) agglo_zip2(i), agglo_zip2(i + 2)
    #if AGGLO_BYTES == 64
    #define agglo_zipped(half) agglo_zip4(8 * half), agglo_zip4(8 * half + 4)
    #elif AGGLO_BYTES == 32
    #define agglo_zipped(half) agglo_zip4(4 * half)
    #else
    #define agglo_zipped(half) agglo_zip2(2 * half)
    #endif
    #ifdef __clang__
    #define agglo_zip(a, b, half) __builtin_shufflevector(a, b, agglo_zipped(half))
    #else
    #define agglo_zip(a, b, half) \\
        __builtin_shuffle(a, b, (agglo_ints){agglo_zipped(half)})
    #endif

    static inline agglo_floats agglo_narrow(agglo_doubles a, agglo_doubles b) {
        typedef double both __attribute__((vector_size(2 * AGGLO_BYTES)));
        union { agglo_doubles halves[2]; both whole; } lanes = {{a, b}};
        return __builtin_convertvector(lanes.whole, agglo_floats);
    }
    """
    enum:
        TILE "(AGGLO_BYTES / 2)"  # two vectors of rows

    # Alternate the lanes of one half of a and b. `half` must be the literal 0 or 1.
    floats interleave "agglo_zip"(floats a, floats b, int half)
    # The lanes of a and then b, rounded to float32.
    floats narrowed "agglo_narrow"(doubles a, doubles b)

cdef enum:
    # The largest FLOAT_LANES and TILE of any build, for the sizes of arrays.
    MAX_LANES = 16
    MAX_TILE = 32


cdef inline float least_float(ints bits) noexcept nogil:
    """Return the least of some non-negative floats, or else a negative one.

    Each round compares the two halves. A loop over the lanes is slow with AVX-512.
    """
    cdef floats values = as_floats(bits)
    cdef int _
    for _ in range(2 + (FLOAT_LANES > 4) + (FLOAT_LANES > 8)):
        values = as_floats(
            smaller_ints(
                as_ints(interleave(values, values, 0)),
                as_ints(interleave(values, values, 1)),
            )
        )
    return float_lane(values, 0)


cdef inline void interleave_all(floats* square) noexcept nogil:
    """Doing this log2(FLOAT_LANES) times transposes a square of lanes."""
    cdef floats[MAX_LANES] old
    cdef int r
    for r in range(FLOAT_LANES):
        old[r] = square[r]
    for r in range(FLOAT_LANES // 2):
        square[2 * r] = interleave(old[r], old[r + FLOAT_LANES // 2], 0)
        square[2 * r + 1] = interleave(old[r], old[r + FLOAT_LANES // 2], 1)


cdef inline void transpose_square(
    const double* origin,
    const floating* data,
    Py_ssize_t d,
    const int32_t* rows,
    double factor,
    float* columns,
) noexcept nogil:
    """Transpose FLOAT_LANES rows and columns in registers."""
    cdef floats[MAX_LANES] square
    cdef doubles left = load(origin), right = load(origin + LANES)
    cdef const floating* x
    cdef Py_ssize_t r, j
    for r in range(FLOAT_LANES):
        x = data + rows[r] * d
        square[r] = narrowed(
            (widened(x) - left) * spread(factor),
            (widened(x + LANES) - right) * spread(factor),
        )
    interleave_all(square)
    interleave_all(square)
    if FLOAT_LANES > 4:
        interleave_all(square)
    if FLOAT_LANES > 8:
        interleave_all(square)
    for j in range(FLOAT_LANES):
        store_floats(columns + j * TILE, square[j])


cdef inline void transpose(
    const double* origin,
    const floating* data,
    Py_ssize_t d,
    const int32_t* rows,
    double factor,
    float* columns,
) noexcept nogil:
    """Write (x - origin) * factor for TILE rows, as [d][TILE].

    The columns after the last whole square are written for four rows at a time.
    """
    cdef Py_ssize_t r, j, whole = d - d % FLOAT_LANES
    cdef double shift
    cdef const floating* x[4]
    cdef float[4] four
    cdef int lane
    for r from 0 <= r < TILE by FLOAT_LANES:
        for j from 0 <= j < whole by FLOAT_LANES:
            transpose_square(
                origin + j, data + j, d, rows + r, factor, columns + j * TILE + r,
            )
    for r in range(TILE // 4):
        for lane in range(4):
            x[lane] = data + rows[4 * r + lane] * d
        for j in range(whole, d):
            shift = origin[j]
            for lane in range(4):
                four[lane] = <float>((x[lane][j] - shift) * factor)
            memcpy(columns + j * TILE + 4 * r, four, sizeof(four))
