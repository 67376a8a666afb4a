"""Enclose points in a *capsule*: all points within some radius of a line segment.

A box or a ball around a slanted line is much larger than the line. So a search between
two such lines can skip nothing. A capsule fits the line closely. It is stored as the
two ends of the segment, of d values each, and then the radius.
"""

from libc.math cimport sqrt


cdef inline double to_segment(
    const double* point, Py_ssize_t stride, const double* capsule, Py_ssize_t d
) noexcept nogil:
    """Return the squared distance from a point, whose features are `stride` apart."""
    cdef double side, along = 0, length = 0, total = 0
    cdef Py_ssize_t k
    for k in range(d):
        side = capsule[d + k] - capsule[k]
        along += side * (point[k * stride] - capsule[k])
        length += side * side
    along = max(min(along / length, 1.0), 0.0) if length else 0
    for k in range(d):
        side = (point[k * stride] - capsule[k]) - along * (capsule[d + k] - capsule[k])
        total += side * side
    return total


cdef inline void fit_capsule(
    const double* values, Py_ssize_t stride, Py_ssize_t count, Py_ssize_t d,
    double* capsule,
) noexcept nogil:
    """Enclose points that are stored feature by feature, in rows `stride` apart."""
    cdef Py_ssize_t i, k, low, high, first = 0, last = 0
    cdef double side = 0, square = 0
    cdef const double* feature
    for k in range(d):  # the ends are the extremes of the longest side
        feature, low, high = values + k * stride, 0, 0
        for i in range(count):
            low = i if feature[i] < feature[low] else low
            high = i if feature[i] > feature[high] else high
        if feature[high] - feature[low] > side:
            side, first, last = feature[high] - feature[low], low, high
    for k in range(d):
        capsule[k] = values[k * stride + first]
        capsule[d + k] = values[k * stride + last]
    for i in range(count):
        square = max(to_segment(values + i, stride, capsule, d), square)
    # The second term covers the rounding of these distances and of later ones.
    capsule[2 * d] = sqrt(square) + 1e-15 * d * side


cdef inline double least_to_capsule(
    const double* point, Py_ssize_t stride, const double* capsule, Py_ssize_t d
) noexcept nogil:
    """Bound the squared distances from a point to those in a capsule from below."""
    cdef double least = sqrt(to_segment(point, stride, capsule, d)) * (1 - 1e-15 * d)
    least = max(least - capsule[2 * d], 0.0)
    return least * least


cdef inline double most_between_capsules(
    const double* a, const double* b, Py_ssize_t d
) noexcept nogil:
    """Bound the squared distances between two capsules' points from above."""
    cdef double step, square, most = 0
    cdef Py_ssize_t k
    cdef int ends
    for ends in range(4):
        square = 0
        for k in range(d):
            step = a[ends // 2 * d + k] - b[ends % 2 * d + k]
            square += step * step
        most = max(square, most)
    most = sqrt(most) * (1 + 1e-15 * d) + a[2 * d] + b[2 * d]
    return most * most
