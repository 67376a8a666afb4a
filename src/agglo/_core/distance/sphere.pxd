"""The angle between two points of the unit sphere, from the chord between them."""

from libc.math cimport M_PI, sqrt

cdef enum:
    # For arguments up to 1/2, each term of the arcsine's series is less than a quarter
    # of the one before. After this many terms, the rest is smaller than the rounding
    # error.
    TERMS = 24
    CHUNK = 64  # values whose series are summed together, in loops that vectorise


cdef inline void chords_to_angles(double* values, Py_ssize_t count) noexcept nogil:
    """Replace each chord c by 2 asin(c / 2).

    The C library's arcsine rounds differently from CPU to CPU, and is not vectorised.
    """
    cdef double[CHUNK] squares, series
    cdef double half, ratio, arcsine
    cdef Py_ssize_t start, size, j
    cdef int k
    for start from 0 <= start < count by CHUNK:
        size = min(count - start, <Py_ssize_t>CHUNK)
        for j in range(size):
            # Above 1/2, asin(x) is pi / 2 - 2 asin(sqrt((1 - x) / 2)).
            half = min(values[start + j] / 2, 1.0)
            squares[j], series[j] = (1 - half) / 2 if half > 0.5 else half * half, 1
        for k in range(TERMS, 0, -1):
            ratio = (2.0 * k - 1) * (2 * k - 1) / (2 * k * (2 * k + 1))
            for j in range(size):
                series[j] = 1 + ratio * squares[j] * series[j]
        for j in range(size):
            arcsine = sqrt(squares[j]) * series[j]
            half = values[start + j] / 2
            values[start + j] = M_PI - 4 * arcsine if half > 0.5 else 2 * arcsine
