"""A row of `width` distances, padded, and followed by the minima of its blocks.

After a few changes, its least distance is found without another scan.
"""

from libc.math cimport INFINITY

from agglo._core.linkage.matrix.spans cimport BLOCK, least_of, locate, padded


cdef inline Py_ssize_t blocks_in(Py_ssize_t width) noexcept nogil:
    return (width + BLOCK - 1) // BLOCK


cdef inline Py_ssize_t stride_for(Py_ssize_t width) noexcept nogil:
    # An odd number of cache lines spreads a column over all the cache's sets.
    return padded(width) + padded(blocks_in(width)) + 8


cdef inline double* minima_of(double* row, Py_ssize_t width) noexcept nogil:
    return row + padded(width)


cdef inline void pad(double* row, Py_ssize_t width) noexcept nogil:
    cdef Py_ssize_t c
    for c in range(width, padded(width)):
        row[c] = INFINITY
    for c in range(blocks_in(width), padded(blocks_in(width))):
        minima_of(row, width)[c] = INFINITY


cdef inline void find_minima(
    double* row, Py_ssize_t width, Py_ssize_t start, Py_ssize_t stop
) noexcept nogil:
    """Renew the minima from `start`, which begins a block."""
    cdef double* minima = minima_of(row, width)
    cdef Py_ssize_t first
    for first from start <= first < stop by BLOCK:
        minima[first // BLOCK] = least_of(row + first, min(stop - first, BLOCK))


cdef inline void mend(
    double* row, Py_ssize_t width, Py_ssize_t column, double value
) noexcept nogil:
    """Change one distance, and its block's minimum to match."""
    cdef double* least = minima_of(row, width) + column // BLOCK
    cdef double old = row[column]
    cdef Py_ssize_t first = column - column % BLOCK
    row[column] = value
    if value <= least[0]:
        least[0] = value
    elif old == least[0]:
        find_minima(row, width, first, min(first + BLOCK, width))


cdef inline Py_ssize_t first_least(double* row, Py_ssize_t width) noexcept nogil:
    """Return the first column that holds the least distance."""
    cdef const double* minima = minima_of(row, width)
    cdef double least = least_of(minima, blocks_in(width))
    return locate(row, locate(minima, 0, least) * BLOCK, least)


cdef inline Py_ssize_t first_least_from(
    double* row, Py_ssize_t width, Py_ssize_t start
) noexcept nogil:
    """Do the same for the columns from `start` on. May read PADDING past the row."""
    cdef const double* minima = minima_of(row, width)
    cdef Py_ssize_t c, block = start // BLOCK + 1
    cdef double near = INFINITY, far = INFINITY
    for c in range(start, min(block * BLOCK, width)):
        near = min(row[c], near)
    for c in range(block, blocks_in(width)):
        far = min(minima[c], far)
    if far < near:
        return locate(row, locate(minima, block, far) * BLOCK, far)
    return locate(row, start, near)
