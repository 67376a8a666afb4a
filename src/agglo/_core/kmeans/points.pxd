"""The rows that the k-means kernels read, and the cost that decides their labels.

The *cost* of a row at a centre is their squared distance, or their cityblock distance
for k-medians.
"""

from libc.math cimport fabs, sqrt
from libc.stdint cimport uint64_t
from libc.string cimport memmove, memset

from agglo._core.distance.sparse_rows cimport SparseRows
from agglo._core.runtime.buffers cimport Buffers
from agglo._core.runtime.simd cimport (
    LANES,
    abs_doubles,
    doubles,
    load,
    prefetch,
    spread,
    store,
    widened,
)

cdef enum:
    # Scaled values are below 2 ** TOP, so sums of their squares fit in float32,
    # whose largest value is near 2 ** 128.
    TOP = 40


cdef struct RowData:
    # What a kernel reads of `ScaledRows`, without the GIL.
    const char* data
    const double* weights  # NULL if all are 1
    Py_ssize_t n, d, row_bytes
    bint is_float32, cityblock
    # Sparse rows are read from `sparse`. They have no `data`, and are never cityblock.
    bint is_sparse
    SparseRows sparse
    # A power of two that multiplies every difference, against underflow.
    double scale


cdef class ScaledRows:
    cdef RowData view
    cdef readonly object rows, weights


cdef class Arena(Buffers):
    cdef char* free
    cdef Py_ssize_t room

    cdef void* zeros(self, Py_ssize_t size) except NULL


cdef void* address(array) except NULL
cpdef double scale_for(double largest) noexcept nogil


cdef inline Py_ssize_t round_up(Py_ssize_t count, Py_ssize_t unit) noexcept nogil:
    return (count + unit - 1) // unit * unit


cdef inline Py_ssize_t count_blocks(Py_ssize_t n, Py_ssize_t size) noexcept nogil:
    return (n + size - 1) // size


cdef inline double weight_of(const RowData* view, Py_ssize_t i) noexcept nogil:
    return view.weights[i] if view.weights else 1


cdef inline const double* row_of(
    const RowData* view, Py_ssize_t i, double* spare
) noexcept nogil:
    """Return row i in float64, which for a float32 table is written to `spare`.

    A sparse row gives NULL.
    """
    cdef const char* row = view.data + i * view.row_bytes
    cdef Py_ssize_t j
    if not view.is_float32:
        return <const double*>row
    for j in range(view.d):
        spare[j] = (<const float*>row)[j]
    return spare


cdef inline doubles load_columns(
    const RowData* view, Py_ssize_t i, Py_ssize_t first
) noexcept nogil:
    """Return LANES values of dense row i. Lanes past its end hold other values."""
    cdef Py_ssize_t j, at = i * view.d + first, last = view.n * view.d - 1
    cdef const float* singles = <const float*>view.data
    cdef const double* values = <const double*>view.data
    cdef double[8] end
    if at + LANES - 1 <= last:
        return widened(singles + at) if view.is_float32 else load(values + at)
    for j in range(LANES):
        end[j] = singles[min(at, last)] if view.is_float32 else values[min(at, last)]
        at += 1
    return load(end)


cdef inline void write_row(
    const RowData* view, Py_ssize_t i, double* out
) noexcept nogil:
    """Write all d values of row i, dense or sparse."""
    cdef Py_ssize_t e
    if not view.is_sparse:
        memmove(out, row_of(view, i, out), 8 * view.d)
        return
    memset(out, 0, 8 * view.d)
    for e in range(view.sparse.starts[i], view.sparse.starts[i + 1]):
        out[view.sparse.columns[e]] = view.sparse.values[e]


cdef inline void prefetch_row(const RowData* view, Py_ssize_t i) noexcept nogil:
    """Prefetch both ends of a short row, or the start of a long one."""
    if view.is_sparse:
        return
    cdef const char* row = view.data + i * view.row_bytes
    prefetch(row, 0, 3)
    prefetch(row + min(view.row_bytes - 1, 127), 0, 3)


cdef inline doubles terms(doubles differences, bint cityblock) noexcept nogil:
    return abs_doubles(differences) if cityblock else differences * differences


cdef inline double cost(
    const RowData* view, const double* x, const double* centre
) noexcept nogil:
    """The scaled squared (or cityblock) distance, with the same bits on any CPU.

    There are always eight partial sums, however many a vector holds.
    """
    cdef Py_ssize_t j, part, whole = view.d // 8 * 8
    cdef double difference, total = 0
    cdef doubles scale = spread(view.scale)
    cdef doubles[4] parts
    cdef double[8] sums
    if whole:
        for part in range(8 // LANES):
            parts[part] = spread(0)
        for j in range(0, whole, 8):
            for part in range(8 // LANES):
                parts[part] += terms(
                    (load(x + j + part * LANES) - load(centre + j + part * LANES))
                    * scale,
                    view.cityblock,
                )
        for part in range(8 // LANES):
            store(sums + part * LANES, parts[part])
        for part in range(4):
            sums[part] += sums[part + 4]
        total = (sums[0] + sums[2]) + (sums[1] + sums[3])
    for j in range(whole, view.d):
        difference = (x[j] - centre[j]) * view.scale
        total += fabs(difference) if view.cityblock else difference * difference
    return total


cdef inline double as_distance(const RowData* view, double cost) noexcept nogil:
    """Turn a cost into a length that obeys the triangle inequality."""
    return cost if view.cityblock else sqrt(cost)


cdef inline double uniform(uint64_t seed, uint64_t index) noexcept nogil:
    """Number `index` of a SplitMix64 stream (Steele et al. 2014), in (0, 1)."""
    cdef uint64_t z = seed + (index + 1) * 0x9E3779B97F4A7C15ULL
    z = (z ^ (z >> 30)) * 0xBF58476D1CE4E5B9ULL
    z = (z ^ (z >> 27)) * 0x94D049BB133111EBULL
    # The middle of one of 2 ** 52 equal intervals, which is never 0 or 1.
    return (((z ^ (z >> 31)) >> 12) + 0.5) / 2.0 ** 52
