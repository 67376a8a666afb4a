"""A geometry in which the generic algorithm takes exactly SciPy's steps.

Centroid and median ties follow the whole history of SciPy's heap. So here, as
there, each cluster answers for the higher slots, and a union tells every lower
slot whose key it undercuts. Keys come from the geometry, and are recomputed in
SciPy's arithmetic only when a comparison is close.
"""

cimport cython
from libc.math cimport fabs, sqrt

from agglo._core.linkage.space cimport Neighbour
from agglo._core.linkage.vector.index cimport Query
from agglo._core.linkage.vector.vector_space cimport VectorSpace


cdef struct Key:
    double distance
    int own, other  # the nodes of the history that it lies between
    bint is_exact


@cython.final
cdef class OneSided(VectorSpace):
    """The index must be a k-d tree of clusters that have `reach`."""

    cdef Key* keys

    def __init__(self, *arguments):
        VectorSpace.__init__(self, *arguments)
        if self.history is None or self.clusters.reach == NULL:
            raise ValueError("OneSided needs a history, and clusters with a reach")
        self.one_sided = True
        self.keys = <Key*>self.buffers.take(self.n, sizeof(Key))

    cdef inline double doubt_in(self, double distance) noexcept nogil:
        return self.relative * distance + self.absolute

    cdef void set_key(self, Py_ssize_t slot, Key key) noexcept nogil:
        cdef double reach = key.distance + self.doubt_in(key.distance)
        self.keys[slot], self.clusters.reach[slot] = key, reach * reach
        self.index.note_reach(slot)

    cdef inline Key key_between(
        self, Py_ssize_t a, Py_ssize_t b, double distance
    ) noexcept nogil:
        return Key(distance, self.history.node_in[a], self.history.node_in[b], False)

    cdef inline double settle(self, Key* key) except -1 nogil:
        if not key.is_exact:
            key.distance, key.is_exact = self.history.replay(key.own, key.other), True
        return key.distance

    cdef double exact_key(self, Py_ssize_t slot) except -1 nogil:
        return self.settle(self.keys + slot)

    cdef inline int make_comparable(self, Key* new, Key* old) except -1 nogil:
        if fabs(new.distance - old.distance) <= self.doubt_in(old.distance):
            self.settle(new)
            self.settle(old)
        return 0

    cdef int candidate(self, Py_ssize_t slot, Neighbour* found) except -1 nogil:
        self.nearest(slot, -1, found)
        self.set_key(slot, self.key_between(slot, found.slot, found.distance))
        return 0

    cdef void accept(self, Neighbour found, Py_ssize_t slot) noexcept nogil:
        self.set_key(found.slot, self.key_between(found.slot, slot, found.distance))

    cdef int confirms(self, Py_ssize_t a, Py_ssize_t b, double key) except -1 nogil:
        if self.keys[a].other == self.history.node_in[b]:
            return True
        cdef Key now = self.key_between(a, b, self.distance(a, b))
        self.make_comparable(&now, self.keys + a)
        return now.distance == self.keys[a].distance

    cdef inline void note(self, Py_ssize_t slot, Py_ssize_t other) noexcept nogil:
        self.close[self.count] = Neighbour(other, sqrt(self.clusters.gap(slot, other)))
        self.count += 1

    cdef Py_ssize_t overtaken(self, Py_ssize_t slot, Neighbour* found) except -1 nogil:
        cdef Query query = Query(slot, 1, note_lower, <void*>self)
        cdef Py_ssize_t i, at, other, count = 0
        cdef Key key
        self.count = 0
        self.index.search_reaching(&query)
        for i in range(self.count):
            other = self.close[i].slot
            key = self.key_between(other, slot, self.close[i].distance)
            self.make_comparable(&key, self.keys + other)
            if key.distance < self.keys[other].distance:
                at, count = count, count + 1
                while at and found[at - 1].slot > other:
                    found[at] = found[at - 1]
                    at -= 1
                found[at] = Neighbour(other, key.distance)
        return count


cdef double note_lower(Query* query, Py_ssize_t other) except -1 nogil:
    if other < query.slot:
        (<OneSided>query.context).note(query.slot, other)
    return 0
