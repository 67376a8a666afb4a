"""Clusters of sparse rows, and their scores under Ward's and average linkage.

The score of clusters a and b is

    (square[a] + square[b] - 2 * centroid[a] . centroid[b]) / (scale[a] + scale[b]).

For Ward's linkage, `square` is the centroid's squared length and `scale` is half the
inverse size, which gives the squared height. For average linkage, `square` adds the
variance and `scale` is a half, which gives the members' mean squared distance.

The index holds each cluster's sum of rows, so a merge changes only the entries of one
part. The frequent columns are held in full, and are not counted in `square`.
"""

from libc.math cimport INFINITY, NAN

from agglo._core.distance.inverted cimport Inverted
from agglo._core.linkage.sparse.means cimport (
    Coordinate,
    Mean,
    blend,
    difference,
    mean_in,
)
from agglo._core.runtime.simd cimport (
    LANES,
    doubles,
    larger,
    least_lane,
    load,
    smaller,
    spread,
)
from agglo._core.structures.ragged cimport Ragged

cdef enum:
    BLOCK = 128  # places that share a `Bound`


cdef struct Bound:
    # Over a block's clusters: the least square / scale, and the range of the scales.
    double ratio, least_scale, most_scale


cdef struct Clusters:
    bint averages
    # Whether the rows have length 1 by definition. Every `square` is then exactly 1,
    # frequent columns included, and clusters with no column in common score exactly 2.
    bint are_unit
    bint is_signed  # whether a product can be negative
    Inverted index
    # By slot.
    void* means  # a Ragged of entries
    double* size
    double* variance
    int* place
    # By place, padded from `width` to a whole block. An empty place's `inverse` is NaN.
    Py_ssize_t width
    int* slot
    double* square
    double* inverse  # of the size
    Bound* bounds
    # The least ratio, as in a Bound, and the range of the inverses. They cover all
    # places, and may still include places that are now empty.
    double least_ratio, least_inverse, most_inverse
    # The frequent columns' coordinates: [column][place], with `stride` places.
    double* values
    double* errors
    Py_ssize_t frequent, stride


cdef inline Mean mean_of(const Clusters* clusters, Py_ssize_t slot) noexcept nogil:
    return mean_in(<Ragged>clusters.means, slot)


cdef inline Coordinate coordinate(
    const Clusters* clusters, Py_ssize_t k, Py_ssize_t place
) noexcept nogil:
    cdef Py_ssize_t at = k * clusters.stride + place
    return Coordinate(clusters.values[at], clusters.errors[at])


cdef inline double scale_of(const Clusters* clusters, double inverse) noexcept nogil:
    """Multiplying by 0 keeps the NaN of an empty place."""
    return 0.5 + 0 * inverse if clusters.averages else 0.5 * inverse


cdef inline doubles scales_of(const Clusters* clusters, doubles inverse) noexcept nogil:
    if clusters.averages:
        return spread(0.5) + spread(0) * inverse
    return spread(0.5) * inverse


cdef inline double by_differences(
    const Clusters* clusters, Py_ssize_t a, Py_ssize_t b
) noexcept nogil:
    """Return the numerator of the score of two places, with no cancellation."""
    cdef Py_ssize_t k, first = clusters.slot[a], second = clusters.slot[b]
    cdef double step, total = clusters.variance[first] + clusters.variance[second]
    for k in range(clusters.frequent):
        step = difference(coordinate(clusters, k, a), coordinate(clusters, k, b))
        total += step * step
    return total + blend(
        mean_of(clusters, first), mean_of(clusters, second), 0, NULL
    ).distance


cdef inline void set_bound(Clusters* clusters, Py_ssize_t block) noexcept nogil:
    cdef doubles scale, ratio = spread(INFINITY), least = ratio, most = spread(0)
    cdef Py_ssize_t p
    for p from block * BLOCK <= p < (block + 1) * BLOCK by LANES:
        scale = scales_of(clusters, load(clusters.inverse + p))
        ratio = smaller(load(clusters.square + p) / scale, ratio)
        least, most = smaller(scale, least), larger(scale, most)
    clusters.bounds[block] = Bound(
        least_lane(ratio), least_lane(least), -least_lane(spread(0) - most)
    )
    clusters.least_ratio = min(clusters.least_ratio, clusters.bounds[block].ratio)


cdef inline void set_bounds(Clusters* clusters) noexcept nogil:
    """Compute all bounds, after the places have got new numbers."""
    cdef Py_ssize_t k, blocks = (clusters.width + BLOCK - 1) // BLOCK
    clusters.least_ratio = clusters.least_inverse = INFINITY
    clusters.most_inverse = 0
    for k in range(clusters.width):
        clusters.least_inverse = min(clusters.least_inverse, clusters.inverse[k])
        clusters.most_inverse = max(clusters.most_inverse, clusters.inverse[k])
    for k in range(clusters.width, blocks * BLOCK):
        clusters.inverse[k] = NAN
    for k in range(blocks):
        set_bound(clusters, k)
