"""Merge two clusters of sparse rows, and remove the places that merges leave empty."""

from agglo._core.distance.inverted cimport renumber
from agglo._core.linkage.sparse.clusters cimport Clusters, coordinate, set_bounds
from agglo._core.linkage.sparse.means cimport (
    Blend,
    Coordinate,
    difference,
    join_means,
    moved,
)
from agglo._core.structures.ragged cimport Ragged


cdef inline void merge_means(
    Clusters* clusters, Py_ssize_t a, Py_ssize_t b, Py_ssize_t place
) noexcept nogil:
    """Put the union's centroid and size in slot b and in `place`."""
    cdef Py_ssize_t heavy = a if clusters.size[a] > clusters.size[b] else b
    cdef Py_ssize_t k, light = a + b - heavy
    cdef double step, size = clusters.size[a] + clusters.size[b]
    cdef double share = clusters.size[light] / size
    cdef Coordinate x
    cdef Blend joined = join_means(
        <Ragged>clusters.means, clusters.index.d, heavy, light, share, b
    )
    for k in range(clusters.frequent):
        x = coordinate(clusters, k, clusters.place[heavy])
        step = difference(coordinate(clusters, k, clusters.place[light]), x)
        x = moved(x, share * step)
        clusters.values[k * clusters.stride + place] = x.value
        clusters.errors[k * clusters.stride + place] = x.error
        joined.distance += step * step
    if clusters.averages:
        clusters.variance[b] = share * clusters.variance[light] + (1 - share) * (
            clusters.variance[heavy] + share * joined.distance
        )
    clusters.size[b], clusters.inverse[place] = size, 1 / size
    clusters.least_inverse = min(clusters.least_inverse, 1 / size)
    if not clusters.are_unit:
        clusters.square[place] = joined.square + clusters.variance[b]


cdef inline void compact(Clusters* clusters, int* places) noexcept nogil:
    """Drop the empty places. `places` is a buffer with an int for each place."""
    cdef Py_ssize_t k, p, at, live = 0
    for p in range(clusters.width):
        places[p] = live
        if clusters.inverse[p] == clusters.inverse[p]:
            clusters.slot[live], clusters.place[clusters.slot[p]] = (
                clusters.slot[p], live
            )
            clusters.square[live] = clusters.square[p]
            clusters.inverse[live] = clusters.inverse[p]
            for k in range(clusters.frequent):
                at = k * clusters.stride
                clusters.values[at + live] = clusters.values[at + p]
                clusters.errors[at + live] = clusters.errors[at + p]
            live += 1
    renumber(&clusters.index, places)
    clusters.width = live
    set_bounds(clusters)
