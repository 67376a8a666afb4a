"""Share a row of distances among threads, and find its first minimum.

A row is cut into stripes, which are dealt in turn to a number of shares. A thread
tends to get the same share each time, so its stripes stay in its cache.
"""

from libc.math cimport INFINITY

from agglo._core.merge.space cimport Neighbour
from agglo._core.simd cimport (
    LANES,
    at_most,
    doubles,
    least_lane,
    load,
    lowest_bit,
    smaller,
    spread,
)

cdef enum:
    STRIPE = 512
    MOST_SHARES = 16
    # Rows are padded to a multiple of this with values that never win.
    PADDING = 32


cdef struct Finding:
    Neighbour best
    char[48] rest_of_cache_line


cdef inline Py_ssize_t padded(Py_ssize_t width) noexcept nogil:
    return (width + PADDING - 1) // PADDING * PADDING


cdef inline int count_shares(
    int threads, Py_ssize_t width, double nanoseconds
) noexcept nogil:
    """Choose a power of two, so that each share is worth handing over."""
    cdef int shares = 1
    while (
        2 * shares <= min(threads, <int>MOST_SHARES)
        and 2 * shares * STRIPE <= width
        and nanoseconds > 1500 * shares * shares
    ):
        shares *= 2
    return shares


cdef inline double least_of(const double* values, Py_ssize_t count) noexcept nogil:
    """Return the minimum of a padded run, passing over NaN."""
    cdef doubles a = spread(INFINITY), b = a, c = a, d = a
    cdef const double* end = values + count
    while values < end:
        a, b = smaller(load(values), a), smaller(load(values + LANES), b)
        c = smaller(load(values + 2 * LANES), c)
        d = smaller(load(values + 3 * LANES), d)
        values += 4 * LANES
    return least_lane(smaller(smaller(a, b), smaller(c, d)))


cdef inline void note_stripe(
    Neighbour* best, const double* row, Py_ssize_t start, Py_ssize_t stop
) noexcept nogil:
    """Keep in `best` the first stripe that holds the least value so far."""
    cdef double least = least_of(row + start, stop - start)
    if least < best.distance:
        best[0] = Neighbour(start, least)


cdef inline Neighbour first_minimum(
    const Finding* findings, int shares, const double* row
) noexcept nogil:
    """Return the column and value of the minimum, from each share's best stripe."""
    cdef Neighbour other, best = findings[0].best
    cdef int share
    for share in range(1, shares):
        other = findings[share].best
        if other.distance < best.distance or (
            other.distance == best.distance and other.slot < best.slot
        ):
            best = other
    if row[best.slot] != best.distance:
        best.slot = locate(row, best.slot, best.distance)
    return best


cdef inline Py_ssize_t locate(
    const double* row, Py_ssize_t start, double value
) noexcept nogil:
    """Return the first column from `start` that holds a padded row's minimum."""
    cdef int k
    cdef unsigned int hits
    cdef doubles wanted = spread(value)
    while True:
        hits = 0
        for k in range(PADDING // LANES):
            hits |= at_most(load(row + start + k * LANES), wanted) << k * LANES
        if hits:
            return start + lowest_bit(hits)
        start += PADDING
