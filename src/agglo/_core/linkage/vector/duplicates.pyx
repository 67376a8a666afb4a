"""Cluster a table with duplicate rows, by means of a space of its distinct rows.

In SciPy's chain, the copies of a row merge with each other before anything else. They
do so one at a time and in order, but only when the chain reaches them, and that
order decides ties elsewhere. So the copies are merged here, in that order, and the
inner space sees a single point for all of them.
"""

cimport cython
from libc.math cimport sqrt
from libc.string cimport memset

from agglo._core.linkage.lance_williams cimport Method, read_method
from agglo._core.linkage.space cimport Neighbour
from agglo._core.linkage.vector.inexact_space cimport InexactSpace, Margin

cdef enum:
    NONE = -1


cdef struct Copies:
    # The slot of the cluster, or of those copies that have merged so far.
    int merged
    # The next copy to join them, or NONE.
    int waiting


@cython.final
cdef class Duplicates(InexactSpace):
    """A slot for each row. Row i is a copy of the point in slot `inner_slots[i]`.

    For Ward's method the inner points must start at size 1, since a lone copy is
    nearer to any cluster than several are. For the others they have their full sizes.
    """

    cdef InexactSpace inner
    cdef Method method
    # By slot.
    cdef int* inner_slot
    cdef int* next_copy
    cdef int* size
    # By inner slot.
    cdef Copies* copies

    def __init__(self, InexactSpace inner not None, method, const int[::1] inner_slots):
        cdef Py_ssize_t slot, n = inner_slots.shape[0]
        cdef Copies* copies
        self.n = self.live = n
        self.method, self.team = read_method(method), inner.team
        self.switch_to(inner)
        self.inner_slot, self.next_copy = self.buffers.ints(n), self.buffers.ints(n)
        self.size = self.buffers.ints(n)
        self.copies = <Copies*>self.buffers.take(inner.n, sizeof(Copies))
        memset(self.copies, NONE, inner.n * sizeof(Copies))
        for slot in range(n - 1, -1, -1):
            copies = self.copies + inner_slots[slot]
            self.inner_slot[slot], self.size[slot] = inner_slots[slot], 1
            self.next_copy[slot] = copies.merged
            copies[0] = Copies(slot, copies.merged)

    def switch_to(self, InexactSpace inner):
        """Go on in another space of the same clusters, or drop the last with None."""
        self.inner = inner
        if inner is not None:
            self.is_exact, self.quadratic = inner.is_exact, inner.quadratic

    cdef Py_ssize_t near_ties(
        self, Py_ssize_t slot, Py_ssize_t previous, Margin margin, Neighbour* found
    ) except -1 nogil:
        cdef Copies copies = self.copies[self.inner_slot[slot]]
        cdef Py_ssize_t i, count
        if copies.waiting != NONE:
            found[0] = Neighbour(copies.merged + copies.waiting - slot, 0)
            return 1
        previous = NONE if previous == NONE else self.inner_slot[previous]
        count = self.inner.near_ties(self.inner_slot[slot], previous, margin, found)
        for i in range(count):
            copies = self.copies[found[i].slot]
            found[i].slot = copies.merged
            # Copies are equally far, so the lowest slot wins, unless sizes count.
            if copies.waiting == NONE or self.size[copies.merged] == 1:
                continue
            if self.method.grows_with_size:
                found[i].slot = copies.waiting
            elif self.method.uses_sizes:  # a mean of equal distances may round
                found[count] = Neighbour(copies.waiting, found[i].distance)
                count += 1
        return count

    cdef inline double ward_factor(self, Py_ssize_t a, Py_ssize_t b) noexcept nogil:
        """Return how much further b is from a than the inner space's lone copy is."""
        cdef double own = self.size[a], other = self.size[b]
        if not self.method.grows_with_size or (
            self.copies[self.inner_slot[b]].waiting == NONE
        ):
            return 1
        return sqrt(other * (own + 1) / (own + other))

    cdef double distance(self, Py_ssize_t a, Py_ssize_t b) except -1 nogil:
        """Return the distance.

        Here and in `lower_bound`, all copies in a must have merged.
        """
        cdef double lone = self.inner.distance(self.inner_slot[a], self.inner_slot[b])
        return lone * self.ward_factor(a, b)

    cdef double lower_bound(self, Py_ssize_t a, Py_ssize_t b) except -1 nogil:
        return self.inner.lower_bound(self.inner_slot[a], self.inner_slot[b])

    cdef int merge(self, Py_ssize_t a, Py_ssize_t b, double height) except -1 nogil:
        cdef int low = min(self.inner_slot[a], self.inner_slot[b])
        cdef int high = max(self.inner_slot[a], self.inner_slot[b])
        self.size[b] += self.size[a]
        self.inner_slot[b] = high
        self.live -= 1
        if low != high:
            self.copies[high] = Copies(b, NONE)
            return self.inner.merge(low, high, height)
        self.copies[high] = Copies(b, self.next_copy[b])
        if self.next_copy[b] == NONE and self.method.grows_with_size:
            self.inner.set_size(high, self.size[b])
        return 0
