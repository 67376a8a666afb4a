"""Which cluster each column of the lazy rows stands for, and when it last changed.

Columns are in the order of their slots, so the first column of a tie is the lowest
slot. Time is counted in merges.
"""

from libc.math cimport INFINITY

from agglo._core.linkage.matrix.spans cimport PADDING, padded
from agglo._core.runtime.buffers cimport Buffers
from agglo._core.runtime.simd cimport (
    FLOAT_LANES,
    floats,
    floats_at_most,
    load_floats,
    spread_floats,
)

cdef extern from * nogil:
    """
    static inline int agglo_list_bits(unsigned bits, int first, int* out) {
        int count = 0;
    #ifdef __AVX512F__
        agglo_ints lanes = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
        for (int k = 0; k < 32; k += 16) {
            __mmask16 some = bits >> k;
            __m512i all = (__m512i)(lanes + first + k);
            /* On AMD CPUs, the form that zeroes lanes waits for its last result. */
            all = _mm512_mask_compress_epi32(all, some, all);
            _mm512_storeu_si512(out + count, all);
            count += __builtin_popcount(some);
        }
    #else
        for (; bits; bits &= bits - 1) out[count++] = first + __builtin_ctz(bits);
    #endif
        return count;
    }
    """
    # List first + k for each set bit k, and count them. `out` needs room for 32.
    int list_bits "agglo_list_bits"(unsigned int bits, int first, int* out)


cdef struct Columns:
    Py_ssize_t width, time
    int* of_slot  # -1 once the slot's column is dropped
    int* merged  # the two slots of each merge
    # The rest go by column.
    int* slot
    double* size
    float* mask  # infinite if dead or past the end, else minus infinity
    double* key  # see Space.overtaken
    # When a live union was made, else 0. A float holds any time exactly.
    float* born
    double** row  # NULL if it has none
    int* seen  # the time at which its row was last up to date


cdef inline int open_columns(Columns* columns, Py_ssize_t n, Buffers buffers) except -1:
    """Give each of n points a column, and a size of 1."""
    cdef Py_ssize_t c, room = padded(n)
    columns.width, columns.time = n, 0
    columns.size = buffers.reals(2 * room)
    columns.key = columns.size + room
    columns.of_slot = buffers.ints(5 * n)
    columns.slot, columns.seen = columns.of_slot + n, columns.of_slot + 2 * n
    columns.merged = columns.of_slot + 3 * n
    columns.born = <float*>buffers.take(2 * room, sizeof(float))
    columns.mask = columns.born + room
    columns.row = <double**>buffers.take(n, sizeof(double*))
    for c in range(n):
        columns.of_slot[c] = columns.slot[c] = c
        columns.row[c], columns.seen[c] = NULL, 0
    for c in range(room):
        columns.size[c], columns.key[c], columns.born[c] = 1, 0, 0
        columns.mask[c] = -INFINITY if c < n else INFINITY
    return 0


cdef inline void record_merge(
    Columns* columns, Py_ssize_t dead, Py_ssize_t joined
) noexcept nogil:
    columns.merged[2 * columns.time] = columns.slot[dead]
    columns.merged[2 * columns.time + 1] = columns.slot[joined]
    columns.time += 1
    columns.size[joined] += columns.size[dead]
    columns.mask[dead], columns.born[dead] = INFINITY, 0
    columns.born[joined] = columns.seen[joined] = columns.time


cdef inline Py_ssize_t list_unions(
    Columns* columns, Py_ssize_t since, Py_ssize_t start, Py_ssize_t stop, int* out
) noexcept nogil:
    """List and count the live unions in a span that were made after time `since`."""
    cdef const float* born = columns.born
    cdef floats then = spread_floats(since)
    cdef Py_ssize_t first, count = 0
    cdef unsigned int older
    cdef int k
    for first from start <= first < stop by PADDING:
        older = 0
        for k from 0 <= k < PADDING by FLOAT_LANES:
            older |= floats_at_most(load_floats(born + first + k), then) << k
        count += list_bits(~older, first, out + count)
    return count


cdef inline void drop_dead(Columns* columns, Py_ssize_t* kept) noexcept nogil:
    """Number the live columns from 0, and leave their old numbers in `kept`."""
    cdef Py_ssize_t c, old, count = 0
    for old in range(columns.width):
        kept[count], columns.of_slot[columns.slot[old]] = old, -1
        count += columns.mask[old] < 0
    for c in range(count):
        old = kept[c]
        columns.slot[c], columns.size[c] = columns.slot[old], columns.size[old]
        columns.key[c], columns.born[c] = columns.key[old], columns.born[old]
        columns.row[c], columns.seen[c] = columns.row[old], columns.seen[old]
        columns.of_slot[columns.slot[c]], columns.mask[c] = c, -INFINITY
    for c in range(count, padded(count)):
        columns.mask[c], columns.born[c] = INFINITY, 0
    columns.width = count
