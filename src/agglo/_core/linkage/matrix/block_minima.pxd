"""A row of `width` distances, padded, and followed by the minima of its blocks.

After a few changes, the row's least distance is found without another scan. A
block's minima are a whole vector, one for each lane, because folding the lanes
into one number would take as long as reading the block.
"""

from libc.math cimport INFINITY

from agglo._core.linkage.matrix.spans cimport BLOCK, LINE, least_lanes, locate, padded
from agglo._core.runtime.simd cimport (
    LANES,
    at_most,
    counting,
    doubles,
    if_less,
    larger,
    least_lane,
    load,
    smaller,
    spread,
    store,
    widened,
)


cdef inline Py_ssize_t blocks_in(Py_ssize_t width) noexcept nogil:
    return (width + BLOCK - 1) // BLOCK


cdef inline Py_ssize_t stride_for(Py_ssize_t width) noexcept nogil:
    # An odd number of cache lines spreads a column over all the cache's sets.
    return padded(width) + blocks_in(width) * LINE | LINE


cdef inline double* minima_of(
    const double* row, Py_ssize_t width, size_t column
) noexcept nogil:
    """Return the minima of the block that holds a column."""
    return <double*>row + padded(width) + column // BLOCK * LANES


cdef inline void pad(double* row, Py_ssize_t width) noexcept nogil:
    cdef Py_ssize_t c
    for c in range(width, padded(width)):
        row[c] = INFINITY


cdef inline void find_minima(
    double* row, Py_ssize_t width, Py_ssize_t start, Py_ssize_t stop
) noexcept nogil:
    """Renew the minima from `start`, which begins a block."""
    cdef Py_ssize_t first
    for first from start <= first < stop by BLOCK:
        store(
            minima_of(row, width, first),
            least_lanes(row + first, min(stop - first, BLOCK)),
        )


cdef inline void mask_row(
    double* row, const float* mask, Py_ssize_t width, Py_ssize_t start, Py_ssize_t stop
) noexcept nogil:
    """Raise each distance to its mask, if that is higher, and renew the minima."""
    cdef Py_ssize_t first, c
    cdef doubles even, odd, x, y
    for first from start <= first < stop by BLOCK:
        even = odd = spread(INFINITY)
        for c from first <= c < padded(min(first + BLOCK, stop)) by 2 * LANES:
            x = larger(load(row + c), widened(mask + c))
            y = larger(load(row + c + LANES), widened(mask + c + LANES))
            store(row + c, x)
            store(row + c + LANES, y)
            even, odd = smaller(x, even), smaller(y, odd)
        store(minima_of(row, width, first), smaller(even, odd))


cdef inline void change(
    double* row, Py_ssize_t width, size_t column, double value
) noexcept nogil:
    """Change one distance, and its block's minima to match."""
    cdef Py_ssize_t first = column - column % BLOCK
    row[column] = value
    find_minima(row, width, first, min(first + BLOCK, width))


cdef inline double least_from(
    const double* row, Py_ssize_t start, Py_ssize_t stop
) noexcept nogil:
    """Return the least of a run that ends on a whole vector, but may start anywhere."""
    cdef Py_ssize_t c, first = start & -LANES
    cdef doubles least = if_less(
        counting(), spread(start - first), spread(INFINITY), load(row + first)
    )
    for c from first + LANES <= c < stop by LANES:
        least = smaller(load(row + c), least)
    return least_lane(least)


cdef inline Py_ssize_t first_least(
    const double* row, Py_ssize_t width, Py_ssize_t start
) noexcept nogil:
    """Return the first column from `start` on that holds their least distance.

    It may read PADDING values past the row.
    """
    cdef Py_ssize_t first, whole = blocks_in(start) * BLOCK
    cdef double near = INFINITY
    cdef doubles least = spread(INFINITY)
    # The minima of a block that begins before `start` are of no use.
    if start < whole:
        near = least_from(row, start, padded(min(whole, width)))
    for first from whole <= first < width by BLOCK:
        least = smaller(load(minima_of(row, width, first)), least)
    cdef double far = least_lane(least)
    if near <= far:
        return locate(row, start, near)
    while not at_most(load(minima_of(row, width, whole)), spread(far)):
        whole += BLOCK
    return locate(row, whole, far)
