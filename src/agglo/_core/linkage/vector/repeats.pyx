"""Spare an index the searches that the chain repeats.

A remote cluster can lie at the foot of the chain for thousands of merges. Its
search is wide, and is repeated whenever the chain shrinks back to it. So such a
cluster gets a list of its nearest. The method is reducible, so each listed score
bounds whatever that cluster becomes part of, and the last bounds all the rest.
"""

cimport cython
from libc.math cimport INFINITY
from libc.string cimport memset

from agglo._core.linkage.space cimport Neighbour
from agglo._core.linkage.vector.centroids cimport Clusters
from agglo._core.linkage.vector.index cimport Index, Query
from agglo._core.structures.union_find cimport find_root

cdef enum:
    PATIENCE = 8  # searches from one cluster before it gets a list
    LISTS = 16
    LONGEST = 24

# Far wider than the rounding of a score.
cdef double MARGIN = 1e-6


cdef struct Nearest:
    void* clusters
    Py_ssize_t slot, count, wanted
    double floor
    Neighbour[LONGEST + 1] items  # in order of score


@cython.final
cdef class Repeats(Index):
    """The `inner` index of Ward clusters, with lists in front of it."""

    cdef Index inner
    cdef int* heir
    cdef int* asked
    cdef Nearest[LISTS] lists

    def __init__(self, Index inner not None):
        cdef Py_ssize_t i, n = inner.clusters.n
        self.inner, self.clusters, self.team = inner, inner.clusters, inner.team
        self.heir, self.asked = self.buffers.ints(n), self.buffers.ints(n)
        memset(self.asked, 0, n * sizeof(int))
        for i in range(n):
            self.heir[i] = i

    cdef int search(self, Query* query) except -1 nogil:
        cdef Nearest* near = &self.lists[query.slot % LISTS]
        cdef Py_ssize_t i, asked = self.asked[query.slot]
        cdef Query wide
        self.asked[query.slot] += 1
        if asked < PATIENCE:
            return self.inner.search(query)
        if asked == PATIENCE or near.slot != query.slot or not self.renew(near):
            near.clusters, near.slot, near.count = <void*>self.clusters, query.slot, 0
            near.wanted = min(asked, <Py_ssize_t>LONGEST)
            wide = Query(query.slot, INFINITY, collect, near)
            self.inner.search(&wide)
            near.floor = wide.limit * (1 - MARGIN)
            if not self.renew(near):  # they all tie
                return self.inner.search(query)
        for i in range(near.count):
            if near.items[i].distance * (1 - MARGIN) > query.limit:
                break
            query.offer(query, find_root(self.heir, near.items[i].slot))
        return 0 if query.limit < near.floor else self.inner.search(query)

    cdef int renew(self, Nearest* near) except -1 nogil:
        """Rescore the head of a list until it is current; say if it beats the floor."""
        cdef Neighbour* items = near.items
        cdef Py_ssize_t i = 0, j, kept, slot
        cdef double score
        while i < near.count and (
            items[i].distance <= items[0].distance * (1 + 3 * MARGIN)
        ):
            slot = find_root(self.heir, items[i].slot)
            score = least_score(self.clusters, near.slot, slot)
            if slot == items[i].slot and score == items[i].distance:
                i += 1
                continue
            kept = 0
            for j in range(near.count):
                items[kept] = items[j]
                kept += find_root(self.heir, items[j].slot) != slot
            near.count, i = kept, 0
            insert(near, Neighbour(slot, score))
        return items[0].distance * (1 + MARGIN) < near.floor

    cdef int merge(self, Py_ssize_t a, Py_ssize_t b, double score) except -1 nogil:
        self.heir[a], self.asked[b] = b, 0
        return self.inner.merge(a, b, score)


cdef inline void insert(Nearest* near, Neighbour item) noexcept nogil:
    cdef Py_ssize_t at = near.count
    while at and item.distance < near.items[at - 1].distance:
        near.items[at] = near.items[at - 1]
        at -= 1
    near.items[at] = item
    near.count = min(near.count + 1, near.wanted)


cdef inline double least_score(
    Clusters clusters, Py_ssize_t slot, Py_ssize_t other
) except -1 nogil:
    if clusters.twin != NULL and clusters.twin[other] >= 0:
        other = clusters.twin[other]  # a single row scores less than several
    return clusters.score(slot, other, INFINITY)


cdef double collect(Query* query, Py_ssize_t other) except -1 nogil:
    cdef Nearest* near = <Nearest*>query.context
    cdef double score = least_score(<Clusters>near.clusters, query.slot, other)
    insert(near, Neighbour(other, score))
    if near.count == near.wanted:
        query.limit = near.items[near.count - 1].distance
    return score
