"""Record the merges of a contraction, and mark those that a tie makes uncertain.

A cluster is *inexact* if a merge inside it was proved from the lists. Its distances are
then summed in another order than SciPy's. Clusters that the chain has built from single
points have SciPy's distances bit for bit, so their ties are settled as in SciPy.
"""

cimport cython
from libc.math cimport fabs

from agglo._core.linkage.space cimport Merge, Neighbour, Space

import numpy as np


@cython.final
cdef class History:
    """The `count` merges so far among n points. A union takes the higher slot."""

    cdef readonly object merges, inexact, doubted
    cdef readonly Py_ssize_t count
    cdef double[:, ::1] rows
    cdef unsigned char[::1] is_inexact, is_doubted  # by merge
    cdef int[::1] maker  # by slot: the merge that made its cluster if inexact, or -1

    def __init__(self, Py_ssize_t n):
        self.rows = self.merges = np.empty((n - 1, 4))
        self.is_inexact = self.inexact = np.zeros(n - 1, np.uint8)
        self.is_doubted = self.doubted = np.zeros(n - 1, np.uint8)
        self.maker = np.full(n, -1, np.intc)

    cdef void record(self, int a, int b, double height, bint proved) noexcept nogil:
        (<Merge*>&self.rows[self.count, 0])[0] = Merge(a, b, height, 0)
        if proved or self.maker[a] >= 0 or self.maker[b] >= 0:
            self.maker[b], self.is_inexact[self.count] = self.count, True
        self.count += 1

    def add(self, const double[:, ::1] merges, const int[::1] slots):
        """Record merges among the clusters in `slots` as proved."""
        cdef Py_ssize_t i
        for i in range(merges.shape[0]):
            self.record(
                slots[<int>merges[i, 0]], slots[<int>merges[i, 1]], merges[i, 2], True
            )


def find_members(const double[:, ::1] merges, const unsigned char[::1] chosen, n):
    """Flag the points, out of n, that are under any of the `chosen` merges."""
    flags = np.zeros(n, bool)
    cdef unsigned char[::1] under = flags.view(np.uint8)
    cdef Py_ssize_t i, a, b
    for i in range(merges.shape[0] - 1, -1, -1):
        a, b = <Py_ssize_t>merges[i, 0], <Py_ssize_t>merges[i, 1]
        under[a] = under[b] = under[b] | chosen[i]
    return flags


@cython.final
cdef class Watched(Space):
    """Passes the chain's questions to `space`, whose clusters have these `slots`.

    It adds the merges to `history`. If the chain chooses between distances within a
    relative `margin`, each inexact cluster in that choice is marked as doubted. A
    margin of 0 turns this off.
    """

    cdef Space space
    cdef History history
    cdef const int[::1] slots
    cdef double margin
    cdef Neighbour* near
    # A cluster with two nearest, and those two. If they are merged next, then the
    # choice between them changed nothing. That is how the chain meets a duplicate.
    cdef Py_ssize_t[3] tied
    cdef bint is_tied

    def __init__(
        self, Space space not None, History history not None, slots, double margin
    ):
        self.space, self.history = space, history
        self.slots, self.margin = slots, margin
        self.n, self.team, self.quadratic = space.n, space.team, space.quadratic
        self.near = <Neighbour*>self.buffers.take(self.n, sizeof(Neighbour))

    cdef void doubt(self, Py_ssize_t slot) noexcept nogil:
        cdef int maker = self.history.maker[self.slots[slot]]
        if maker >= 0:
            self.history.is_doubted[maker] = True

    cdef void doubt_tied(self) noexcept nogil:
        cdef int i
        for i in range(3 if self.is_tied else 0):
            self.doubt(self.tied[i])
        self.is_tied = False

    cdef int nearest(
        self, Py_ssize_t slot, Py_ssize_t previous, Neighbour* found
    ) except -1 nogil:
        self.space.nearest(slot, previous, found)
        if self.margin == 0:
            return 0
        cdef double limit = found.distance + self.margin * fabs(found.distance)
        cdef Py_ssize_t i, count = self.space.within(slot, limit, self.near)
        if count > 1:
            self.doubt_tied()
        if count == 2:
            self.tied[0], self.is_tied = slot, True
            self.tied[1], self.tied[2] = self.near[0].slot, self.near[1].slot
        elif count > 2:
            self.doubt(slot)
            for i in range(count):
                self.doubt(self.near[i].slot)
        return 0

    cdef int merge(self, Py_ssize_t a, Py_ssize_t b, double height) except -1 nogil:
        if self.tied[1] == a and self.tied[2] == b:
            self.is_tied = False
        self.doubt_tied()
        self.history.record(self.slots[a], self.slots[b], height, False)
        return self.space.merge(a, b, height)
