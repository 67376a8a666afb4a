"""Rows as the partition kernels see them, and the distance that decides labels."""

from libc.math cimport fabs, sqrt
from libc.stdint cimport uint64_t

from agglo._core.runtime.buffers cimport Buffers
from agglo._core.runtime.simd cimport (
    LANES,
    abs_doubles,
    doubles,
    load,
    prefetch,
    spread,
    store,
)

cdef enum:
    # Scaled values are below 2 ** TOP, so their squares fit in float32.
    TOP = 40


cdef struct Table:
    const char* data
    const double* weights  # NULL if all are 1
    Py_ssize_t n, d, row_bytes
    bint single, cityblock
    # A power of two that multiplies every difference, against underflow.
    double scale


cdef class Points:
    cdef Table table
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


cdef inline double weight_of(const Table* table, Py_ssize_t i) noexcept nogil:
    return table.weights[i] if table.weights else 1


cdef inline const double* row_of(
    const Table* table, Py_ssize_t i, double* spare
) noexcept nogil:
    """Return row i in float64, which for a float32 table is written to `spare`."""
    cdef const char* row = table.data + i * table.row_bytes
    cdef Py_ssize_t j
    if not table.single:
        return <const double*>row
    for j in range(table.d):
        spare[j] = (<const float*>row)[j]
    return spare


cdef inline void prefetch_row(const Table* table, Py_ssize_t i) noexcept nogil:
    """Ask for both ends of a short row, or the start of a long one."""
    cdef const char* row = table.data + i * table.row_bytes
    prefetch(row, 0, 3)
    prefetch(row + min(table.row_bytes - 1, 127), 0, 3)


cdef inline doubles terms(doubles gaps, bint cityblock) noexcept nogil:
    return abs_doubles(gaps) if cityblock else gaps * gaps


cdef inline double cost(
    const Table* table, const double* x, const double* centre
) noexcept nogil:
    """The scaled squared (or cityblock) distance, with the same bits on any CPU."""
    cdef Py_ssize_t j, part, whole = table.d // 8 * 8
    cdef double gap, total = 0
    cdef doubles scale = spread(table.scale)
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
                    table.cityblock,
                )
        for part in range(8 // LANES):
            store(sums + part * LANES, parts[part])
        for part in range(4):
            sums[part] += sums[part + 4]
        total = (sums[0] + sums[2]) + (sums[1] + sums[3])
    for j in range(whole, table.d):
        gap = (x[j] - centre[j]) * table.scale
        total += fabs(gap) if table.cityblock else gap * gap
    return total


cdef inline double as_distance(const Table* table, double cost) noexcept nogil:
    """Turn a cost into a length that obeys the triangle inequality."""
    return cost if table.cityblock else sqrt(cost)


cdef inline double uniform(uint64_t seed, uint64_t index) noexcept nogil:
    """Number `index` of a SplitMix64 stream (Steele et al. 2014), in (0, 1)."""
    cdef uint64_t z = seed + (index + 1) * 0x9E3779B97F4A7C15ULL
    z = (z ^ (z >> 30)) * 0xBF58476D1CE4E5B9ULL
    z = (z ^ (z >> 27)) * 0x94D049BB133111EBULL
    return (((z ^ (z >> 31)) >> 12) + 0.5) / 4503599627370496.0
