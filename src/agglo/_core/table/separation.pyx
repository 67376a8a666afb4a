"""Measure how well a sample's clusters are separated, along the lines between them.

`partition/choosing/valleys.py` and `segmentation/hcpc/scaling.py` explain the tests.
"""

import numpy as np

from libc.math cimport INFINITY, log
from libc.stdint cimport int64_t

cpdef enum:
    # A line is divided into bins, with this many from one centre to the other.
    BINS = 32

cdef enum:
    # A cumulative histogram has a leading 0, and reaches one length beyond each centre.
    ENTRIES = 3 * BINS + 2

# This floor under a count makes an empty interval add nothing to the likelihood.
cdef double FEWEST = 1e-9


def cluster_means(
    const double[:, ::1] points,
    const int64_t[::1] clusters,
    const double[::1] weights=None,
):
    """Return the mean and the weight of each cluster. No cluster may be empty."""
    cdef Py_ssize_t i, j, k = 0, n = points.shape[0], d = points.shape[1]
    for i in range(n):
        k = max(k, clusters[i] + 1)
    found = np.zeros((k, d)), np.zeros(k)
    cdef double[:, ::1] means = found[0]
    cdef double[::1] sizes = found[1]
    cdef double weight
    for i in range(n):
        weight = 1 if weights is None else weights[i]
        sizes[clusters[i]] += weight
        for j in range(d):
            means[clusters[i], j] += weight * points[i, j]
    for i in range(k):
        for j in range(d):
            means[i, j] /= sizes[i]
    return found


cdef inline double square_between(
    const double[:, ::1] centres, Py_ssize_t a, Py_ssize_t b
) noexcept nogil:
    cdef Py_ssize_t j
    cdef double total = 0
    for j in range(centres.shape[1]):
        total += (centres[a, j] - centres[b, j]) * (centres[a, j] - centres[b, j])
    return total


def are_separated(
    const double[:, ::1] points,
    const int64_t[::1] clusters,
    double least_size,
    double deviations,
):
    """Say whether the clusters of `least_size` rows are two or more, and all far apart.

    Each centre must be this many of its cluster's deviations from every other centre.
    The deviation is measured along the line through the two.
    """
    cdef const double[:, ::1] centres
    cdef const double[::1] sizes
    centres, sizes = cluster_means(points, clusters)
    cdef Py_ssize_t i, j, a, b, large = 0, k = sizes.shape[0]
    cdef double[::1] squares = np.empty(k)
    cdef double offset, line, span
    for b in range(k):
        if sizes[b] < least_size:
            continue
        large += 1
        squares[:] = 0
        for i in range(points.shape[0]):
            a, offset = clusters[i], 0
            for j in range(points.shape[1]):
                line = centres[b, j] - centres[a, j]
                offset += (points[i, j] - centres[a, j]) * line
            squares[a] += offset * offset
        for a in range(k):
            span = square_between(centres, a, b) / deviations
            if sizes[a] >= least_size and span * span < squares[a] / sizes[a]:
                return False
    return large > 1


def spanning_tree(const double[:, ::1] centres):
    """Return the edges of Prim's tree from centre 0, as (reached, new), in order."""
    cdef Py_ssize_t step, i, new = 0, k = centres.shape[0]
    result = np.empty((k - 1, 2), np.int64)
    cdef int64_t[:, ::1] edges = result
    cdef int64_t[::1] nearest = np.zeros(k, np.int64)
    # Each centre's squared distance from the tree, or -1 once it is in the tree.
    cdef double[::1] squares = np.full(k, INFINITY)
    cdef Py_ssize_t last
    cdef double square
    for step in range(k - 1):
        last, squares[new] = new, -1
        for i in range(k):
            if squares[i] >= 0:
                square = square_between(centres, last, i)
                if square < squares[i]:
                    squares[i], nearest[i] = square, last
                if new == last or squares[i] < squares[new]:
                    new = i
        edges[step, 0], edges[step, 1] = nearest[new], new
    return result


def count_along(
    const double[:, ::1] squares,
    const double[::1] weights,
    const int64_t[::1] clusters,
    const double[:, ::1] centres,
    const int64_t[:, ::1] edges,
    double tube,
):
    """Return two cumulative histograms of the rows along each edge.

    `squares` has the squared distance from each centre to each row. The first result
    counts the rows in the edge's tube, and the second the rows of its two clusters. The
    centres are at the entries BINS and 2 * BINS. The tube's squared radius is `tube`
    times the mean squared distance from the line to the rows of the two clusters.
    """
    cdef Py_ssize_t edge, i, a, b, entry, n = weights.shape[0]
    result = np.zeros((2, edges.shape[0], ENTRIES))
    cdef double[:, :, ::1] counts = result
    cdef double[::1] along = np.empty(n), across = np.empty(n)
    cdef double[::1] sizes = np.bincount(clusters, weights)
    cdef double span, usual, limit
    with nogil:
        for edge in range(edges.shape[0]):
            a, b, usual = edges[edge, 0], edges[edge, 1], 0
            # Equal centres put every row beyond the histogram's ends.
            span = max(square_between(centres, a, b), 1e-30)
            for i in range(n):
                along[i] = (squares[a, i] - squares[b, i]) / (2 * span) + 0.5
                across[i] = squares[a, i] - span * (along[i] * along[i])
            for i in range(n):
                if clusters[i] == a or clusters[i] == b:
                    usual += weights[i] / sizes[clusters[i]] * across[i] / 2
            # On one axis every row is in the tube. The margin allows for rounding.
            limit = tube * usual + 1e-6 * span
            for i in range(n):
                if -1 < along[i] < 2:
                    entry = <Py_ssize_t>((along[i] + 1) * BINS) + 1
                    counts[0, edge, entry] += weights[i] * (across[i] <= limit)
                    if clusters[i] == a or clusters[i] == b:
                        counts[1, edge, entry] += weights[i]
    return result.cumsum(axis=2)


cdef inline (double, double) compare_with_peaks(
    const double* centre,
    const int64_t[::1] peaks,
    Py_ssize_t room,
    double valley,
    double width,
) noexcept nogil:
    """Return the deviance and the depth against the best interval around one centre."""
    cdef double low = max(valley, FEWEST) / width, best = 0, depth = 0
    cdef double peak, high, flat, deviance
    cdef Py_ssize_t j, half
    for j in range(peaks.shape[0]):
        half = peaks[j]
        peak = centre[half] - centre[-half]
        high = max(peak, FEWEST) / (2 * half)
        if j == 0:
            depth = low / high
        if low < high and half <= room:
            flat = max(valley + peak, FEWEST) / (width + 2 * half)
            deviance = 2 * (valley * log(low / flat) + peak * log(high / flat))
            if deviance > best:
                best, depth = deviance, low / high
    return best, depth


def score_valleys(
    const double[:, ::1] counts, const int64_t[:, ::1] valleys, const int64_t[::1] peaks
):
    """Return the deviance and the depth of each possible valley on each edge.

    `counts` comes from `count_along`. `valleys` has the first and the last bin of each
    valley, and `peaks` the half-widths of the intervals around a centre.
    """
    result = np.empty((2, counts.shape[0], valleys.shape[0]))
    cdef double[:, :, ::1] found = result
    cdef Py_ssize_t edge, j, start, end
    cdef const double* line
    cdef double valley
    cdef (double, double) first, second
    with nogil:
        for edge in range(counts.shape[0]):
            line = &counts[edge, BINS]
            for j in range(valleys.shape[0]):
                start, end = valleys[j, 0], valleys[j, 1]
                valley = line[end] - line[start]
                first = compare_with_peaks(line, peaks, start, valley, end - start)
                second = compare_with_peaks(
                    line + BINS, peaks, BINS - end, valley, end - start
                )
                found[0, edge, j] = min(first[0], second[0])
                found[1, edge, j] = max(first[1], second[1])
    return result
