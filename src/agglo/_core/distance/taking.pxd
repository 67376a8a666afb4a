"""Copy the columns of a row that are still in use."""

from cython cimport floating

from agglo._core.runtime.simd cimport LANES, doubles, prefetch, store, widened

cdef extern from * nogil:
    """
    #ifdef __AVX512F__
    #define AGGLO_PERMUTES 1
    #define agglo_permute(low, high, places, first) _mm512_permutex2var_pd( \\
        low, _mm512_loadu_si512(places) - _mm512_set1_epi64(first), high)
    #else
    #define AGGLO_PERMUTES 0
    #define agglo_permute(low, high, places, first) (low)
    #endif
    """
    # Whether one instruction can pick any lanes of two vectors.
    bint PERMUTES "AGGLO_PERMUTES"
    # Lane k is lane places[k] - first of `low` and `high` together.
    doubles permute "agglo_permute"(
        doubles low, doubles high, const Py_ssize_t* places, Py_ssize_t first
    )

cdef enum:
    GROUP = 8  # columns that are taken at a time
    # Prefetch this many columns ahead. The CPU's own prefetching stops at a page's end.
    LEAD = 256


cdef inline void take(
    const floating* row, const Py_ssize_t* columns, Py_ssize_t count, double* out,
    bint prefetches,
) noexcept nogil:
    """Set out[i] to row[columns[i]]. The columns ascend, so `out` may be `row`."""
    if count <= 0:
        return
    cdef Py_ssize_t i, k, first = columns[0], last = columns[count - 1]
    if last - first == count - 1 and not prefetches:
        for i in range(count):
            out[i] = row[first + i]
        return
    for i from 0 <= i <= count - GROUP by GROUP:
        first = columns[i]
        if prefetches:
            k = min(i + LEAD, count - GROUP)
            prefetch(row + columns[k], 0, 3)
            prefetch(row + columns[k + GROUP // 2], 0, 3)
        if PERMUTES and columns[i + GROUP - 1] < first + 2 * LANES <= last:
            store(
                out + i,
                permute(
                    widened(row + first), widened(row + first + LANES), columns + i,
                    first,
                ),
            )
        else:
            for k in range(GROUP):
                out[i + k] = row[columns[i + k]]
    for i in range(count - count % GROUP, count):
        out[i] = row[columns[i]]
