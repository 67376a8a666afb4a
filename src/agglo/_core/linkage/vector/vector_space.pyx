"""A space that finds near clusters by an index, and scores them from coordinates."""

cimport cython
from libc.math cimport INFINITY, sqrt

from agglo._core.linkage.space cimport Neighbour
from agglo._core.linkage.vector.centroids cimport Clusters
from agglo._core.linkage.vector.index cimport Index, Query
from agglo._core.linkage.vector.inexact_space cimport InexactSpace, Margin

# Where ties need not follow SciPy, a cluster must be nearer than the best so far by
# more than rounding. An index can then skip any number of clusters that tie.
cdef Margin NO_TIES = Margin(-2.0**-49, 0)


cdef struct Search:
    void* clusters
    Margin margin
    Py_ssize_t previous
    double to_previous
    Neighbour best  # here and in `close`, a score stands in place of the distance
    # Unless NULL, this lists each cluster that was within the limit when offered.
    Neighbour* close
    Py_ssize_t count


@cython.final
cdef class VectorSpace(InexactSpace):
    """The clusters of an index.

    `is_exact` says that their distances are SciPy's bit for bit.
    """

    cdef Index index
    cdef Clusters clusters

    def __init__(self, Index index not None, bint is_exact=False):
        self.index, self.clusters, self.team = index, index.clusters, index.team
        self.n = self.live = self.clusters.n
        self.quadratic = index.quadratic or self.clusters.by_members
        self.is_exact = is_exact

    cdef inline double distance_for(self, double score) noexcept nogil:
        return score if self.clusters.squared else sqrt(score)

    cdef inline double search(self, Py_ssize_t slot, Search* search) except? -1 nogil:
        """Carry out a search, and return its final limit."""
        cdef Query query = Query(slot, INFINITY, offer, search, 0)
        search.clusters, search.count = <void*>self.clusters, 0
        search.best = Neighbour(-1, INFINITY)
        if search.previous >= 0:
            search.to_previous = consider(self.clusters, &query, search.previous)
        self.index.search(&query)
        self.clusters.work.spend(query.work)
        return query.limit

    cdef int nearest(
        self, Py_ssize_t slot, Py_ssize_t previous, Neighbour* found
    ) except -1 nogil:
        cdef Search search
        search.margin, search.previous, search.close = NO_TIES, previous, NULL
        if self.search(slot, &search) < 0:  # the index could not prove any
            search.best = Neighbour(-1, INFINITY)
        found[0] = Neighbour(search.best.slot, self.distance_for(search.best.distance))
        return 0

    cdef Py_ssize_t near_ties(
        self, Py_ssize_t slot, Py_ssize_t previous, Margin margin, Neighbour* found
    ) except -1 nogil:
        cdef Search search
        cdef Py_ssize_t i, count = 0
        search.margin, search.previous, search.close = margin, previous, found
        cdef double limit = self.search(slot, &search)
        for i in range(search.count):
            if found[i].distance <= limit:
                found[count].slot = found[i].slot
                found[count].distance = self.distance_for(found[i].distance)
                count += 1
        return count

    cdef int first_candidates(self, Neighbour* found) except -1 nogil:
        cdef Py_ssize_t slot
        for slot in range(self.n):
            self.nearest(slot, -1, found + slot)
            if slot % 16 == 0:
                self.clusters.work.note_progress(0.3 * slot / self.n)
                self.team.poll()
        return 0

    cdef double distance(self, Py_ssize_t a, Py_ssize_t b) except -1 nogil:
        return self.distance_for(self.clusters.score(a, b, INFINITY))

    cdef double lower_bound(self, Py_ssize_t a, Py_ssize_t b) except -1 nogil:
        return self.distance_for(self.clusters.lower_bound(a, b))

    cdef void set_size(self, Py_ssize_t slot, double size) noexcept nogil:
        self.clusters.size[slot] = size
        self.index.note_growth(slot)

    cdef int merge(self, Py_ssize_t a, Py_ssize_t b, double height) except -1 nogil:
        self.live -= 1
        self.clusters.work.note_progress(1 - self.live / <double>self.n)
        return self.index.merge(a, b, height * (1 if self.clusters.squared else height))

    def nearest_distances(self, const int[::1] slots, double[::1] out):
        """Write the distance from each of these slots to its nearest cluster."""
        cdef Py_ssize_t i
        cdef Neighbour found
        with nogil:
            for i in range(min(slots.shape[0], out.shape[0])):
                self.nearest(slots[i], -1, &found)
                out[i] = found.distance
                self.team.poll()


cdef inline double consider(
    Clusters clusters, Query* query, Py_ssize_t other
) except -1 nogil:
    """Score a cluster. If it is the best so far, lower the limit to match."""
    cdef Search* search = <Search*>query.context
    cdef Margin margin = search.margin
    cdef double score = clusters.score(query.slot, other, query.limit)
    query.work += clusters.work.costs.centroids
    if score > query.limit:
        return score
    if search.close != NULL:
        search.close[search.count] = Neighbour(other, score)
        search.count += 1
    if score < search.best.distance:
        search.best = Neighbour(other, score)
        if clusters.squared:
            query.limit = score * (1 + margin.relative) + margin.absolute
        else:
            query.limit = score * (1 + 2 * margin.relative)
            if margin.absolute:
                query.limit += margin.absolute * (2 * sqrt(score) + margin.absolute)
    return score


cdef double offer(Query* query, Py_ssize_t other) except -1 nogil:
    cdef Search* search = <Search*>query.context
    if other == search.previous:
        return search.to_previous
    return consider(<Clusters>search.clusters, query, other)
