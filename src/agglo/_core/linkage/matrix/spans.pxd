"""Share a row of distances among threads, and scan it.

Each thread gets one contiguous span. With interleaved spans, each core's prefetcher
would keep stealing the lines that the others write.
"""

from libc.math cimport INFINITY

from agglo._core.runtime.simd cimport (
    LANES,
    at_most,
    doubles,
    least_lane,
    load,
    lowest_bit,
    smaller,
    spread,
)
from agglo._core.runtime.threads cimport Team

cdef enum:
    LINE = 8  # distances in a cache line, and in the widest vector
    RUN = 512  # columns that are worked on while they are in the first cache
    # Spans are whole blocks. A block is short enough to scan again after one change,
    # and long enough that its minima add only 3% to a row.
    BLOCK = 256
    MOST_SPANS = 15  # so that their edges fit in a cache line
    # Rows are padded to a multiple of this with values that never win.
    PADDING = 32


cdef struct Spans:
    int count
    int[MOST_SPANS + 1] edges


cdef inline Py_ssize_t padded(Py_ssize_t width) noexcept nogil:
    return (width + PADDING - 1) & -PADDING


cdef inline void cut(
    Spans* spans, int count, Py_ssize_t start, Py_ssize_t middle, Py_ssize_t stop,
    double before, double after,
) noexcept nogil:
    """Cut start..stop into up to `count` spans of equal work.

    A column takes `before` nanoseconds if it is below `middle`, else `after`.
    """
    cdef double left = (middle - start) * before, total = left + (stop - middle) * after
    cdef double work, edge
    cdef int i
    spans.count = count = min(count, <int>MOST_SPANS)
    spans.edges[0], spans.edges[count] = start - start % BLOCK, stop
    for i in range(1, count):
        work = total * i / count
        edge = start + work / before if work < left else middle + (work - left) / after
        spans.edges[i] = min(<Py_ssize_t>edge + BLOCK // 2, stop) // BLOCK * BLOCK


cdef inline int cut_for_team(
    Spans* spans, Team team, Py_ssize_t start, Py_ssize_t middle, Py_ssize_t stop,
    double before, double after,
) except -1 nogil:
    """Do as `cut` does, into as many spans as are worth handing over."""
    cdef int count = team.worth((middle - start) * before + (stop - middle) * after)
    cut(spans, count, start, middle, stop, before, after)
    return 0


cdef inline doubles least_lanes(const double* values, Py_ssize_t count) noexcept nogil:
    """Return each lane's minimum over a padded run, passing over NaN."""
    cdef doubles a = spread(INFINITY), b = a, c = a, d = a
    cdef const double* end = values + count
    while values < end:
        a, b = smaller(load(values), a), smaller(load(values + LANES), b)
        c = smaller(load(values + 2 * LANES), c)
        d = smaller(load(values + 3 * LANES), d)
        values += 4 * LANES
    return smaller(smaller(a, b), smaller(c, d))


cdef inline double least_of(const double* values, Py_ssize_t count) noexcept nogil:
    return least_lane(least_lanes(values, count))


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


cdef inline unsigned int under(
    const double* values, const double* limits, Py_ssize_t count
) noexcept nogil:
    """Flag the values, of the first PADDING or `count`, that are under their limits."""
    cdef unsigned int hits = 0
    cdef int k
    for k in range(PADDING // LANES):
        hits |= at_most(load(limits + k * LANES), load(values + k * LANES)) << k * LANES
    return ~hits & 0xFFFFFFFFU >> max(PADDING - count, 0)
