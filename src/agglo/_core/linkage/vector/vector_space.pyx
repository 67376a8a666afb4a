"""The space of clusters that an index finds and their geometry scores."""

from libc.math cimport INFINITY, sqrt

from agglo._core.linkage.lance_williams cimport WARD
from agglo._core.linkage.space cimport Neighbour, Space
from agglo._core.linkage.vector.index cimport Index, Query
from agglo._core.linkage.vector.tie_replay cimport TieReplay


cdef class VectorSpace(Space):
    """The clusters of an index.

    With a `history`, ties go as SciPy's do: distances that come within `relative`
    of the best, or within `absolute`, are recomputed in its arithmetic. For Ward,
    `absolute` is for each row of the cluster that is searched from.
    """

    def __init__(
        self, Index index not None, TieReplay history, double relative, double absolute
    ):
        self.index, self.clusters, self.history = index, index.clusters, history
        self.n, self.team = self.clusters.n, index.team
        self.quadratic = index.quadratic or self.clusters.by_members
        self.relative, self.absolute = relative, absolute
        self.close = <Neighbour*>self.buffers.take(2 * self.n + 64, sizeof(Neighbour))

    cdef int nearest(
        self, Py_ssize_t slot, Py_ssize_t previous, Neighbour* found
    ) except -1 nogil:
        cdef Query query = Query(slot, INFINITY, offer, <void*>self)
        cdef Py_ssize_t i, count = 0
        cdef Neighbour other
        if self.clusters.twin != NULL and self.clusters.twin[slot] >= 0:
            found[0] = Neighbour(self.clusters.twin[slot], 0)
            return 0
        self.previous, self.count, self.best = previous, 0, INFINITY
        self.margin = self.absolute
        if self.margin and self.clusters.method == WARD:
            self.margin *= 4 * self.clusters.size[slot]
        if previous >= 0:
            self.to_previous = consider(self, &query, previous)
        self.index.search(&query)

        for i in range(self.count):
            self.close[count] = self.close[i]
            count += self.close[i].distance <= query.limit
        found[0] = Neighbour(self.close[0].slot, height_of(self, self.best))
        if count > 1:
            found.distance = INFINITY
            for i in range(count):
                other = self.close[i]
                other.distance = height_of(self, other.distance)
                if self.history is not None:
                    other.distance = self.history.distance(slot, other.slot)
                if other.distance < found.distance or (
                    other.distance == found.distance
                    and found.slot != previous
                    and (other.slot == previous or other.slot < found.slot)
                ):
                    found[0] = other
        return 0

    cdef int first_candidates(self, Neighbour* found) except -1 nogil:
        cdef Py_ssize_t slot
        for slot in range(self.n - self.one_sided):
            self.candidate(slot, found + slot)
            if slot % 16 == 0:
                self.team.poll()
        return 0

    cdef double distance(self, Py_ssize_t a, Py_ssize_t b) except -1 nogil:
        return height_of(self, self.clusters.score(a, b, INFINITY))

    cdef int merge(self, Py_ssize_t a, Py_ssize_t b, double height) except -1 nogil:
        if self.history is not None:
            self.history.record(a, b)
        return self.index.merge(a, b, height * (1 if self.clusters.squared else height))


cdef inline double height_of(VectorSpace self, double score) noexcept nogil:
    return score if self.clusters.squared else sqrt(score)


cdef inline double consider(
    VectorSpace self, Query* query, Py_ssize_t other
) except -1 nogil:
    cdef double score = self.clusters.score(query.slot, other, query.limit)
    if score <= query.limit:
        self.close[self.count] = Neighbour(other, score)
        self.count += 1
        if score < self.best:
            self.best = score
            query.limit = score * (1 + self.relative)
            if self.clusters.squared:
                query.limit += self.margin
            elif self.margin:
                query.limit += self.margin * (2 * sqrt(score) + self.margin)
    return score


cdef double offer(Query* query, Py_ssize_t other) except -1 nogil:
    return offer_with_twin(<VectorSpace>query.context, query, other)


cdef inline double offer_with_twin(
    VectorSpace self, Query* query, Py_ssize_t other
) except -1 nogil:
    if other == self.previous:
        return self.to_previous
    if self.one_sided and other < query.slot:
        return INFINITY
    cdef double score = consider(self, query, other)
    if self.clusters.twin != NULL and self.clusters.twin[other] >= 0:
        return min(score, consider(self, query, self.clusters.twin[other]))
    return score
