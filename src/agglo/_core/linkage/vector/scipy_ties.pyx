"""Make the nearest-neighbour chain take SciPy's steps in an inexact space.

Where several clusters nearly tie for nearest, their distances are replayed in SciPy's
arithmetic, and SciPy's rule chooses among them.

A remote cluster, such as a row with a sentinel value, can stay at the start of the
chain for most of the run. The chain searches from it again after each merge, and from
so far away nearly all clusters tie. So once a cluster's searches have cost as much as
one scan of all clusters, its distances are kept in priority queues.

Merges that no tie affects can be made ahead of the chain, which keeps the others in
their order. The replay then rounds differently from SciPy, so it cannot settle any
later tie.
"""

cimport cython
from libc.math cimport INFINITY
from libc.string cimport memset

from agglo._core.linkage.space cimport Neighbour, Space
from agglo._core.linkage.vector.inexact_space cimport InexactSpace, Margin, raised
from agglo._core.linkage.vector.tie_replay cimport TieReplay
from agglo._core.linkage.vector.work cimport Work
from agglo._core.structures.priority_queue cimport PriorityQueue, Queued, pop, push

cdef enum:
    NONE = -1
    # A search that is repeated no more often than this is not worth queues.
    FEW_SEARCHES = 8

# Updates in another order move a distance by less than this, relatively.
cdef double ROUNDING = 1e-12
REORDERED = ROUNDING


class TiedAboveFloor(Exception):
    """A tie may depend on the merges that were made ahead of the chain."""


cdef struct Searches:
    int count
    float work


@cython.final
cdef class ScipyTies(Space):
    """The clusters of `inner`, whose distances are within a margin of SciPy's.

    For Ward's method, `absolute` is for each row of the cluster searched from.
    Merges above `floor` may have been made ahead of the chain. With `proves`, a
    nearest cluster that has a rival, or is a copy, is given as slot -1.
    """

    cdef bint proves
    cdef double floor
    cdef InexactSpace inner
    cdef TieReplay replay
    cdef Work work
    cdef Margin margin
    cdef Neighbour* close
    cdef Searches* searches  # from each slot, since its last merge
    # The slot whose distances are queued, or NONE. Each other cluster is in one queue:
    # by a lower bound, by the inner space's distance, or by SciPy's.
    cdef Py_ssize_t remote
    cdef PriorityQueue bounded, computed, exact

    def __init__(
        self, InexactSpace inner not None, TieReplay replay not None, double relative,
        double absolute, double floor=INFINITY, bint proves=False,
    ):
        self.floor, self.proves = floor, proves
        self.inner, self.replay, self.work = inner, replay, replay.work
        self.n, self.team, self.quadratic = inner.n, inner.team, inner.quadratic
        self.margin, self.remote = Margin(relative, absolute), NONE
        self.close = <Neighbour*>self.buffers.take(self.n + 1, sizeof(Neighbour))
        self.searches = <Searches*>self.buffers.take(self.n, sizeof(Searches))
        memset(self.searches, 0, self.n * sizeof(Searches))

    cdef inline Margin margin_for(self, Py_ssize_t slot) noexcept nogil:
        cdef Margin margin = self.margin
        if margin.absolute and self.replay.method.grows_with_size:
            margin.absolute *= 4 * self.replay.nodes[self.replay.node_in[slot]].count
        return margin

    cdef inline double settle(self, Py_ssize_t slot, Neighbour other) except -1 nogil:
        """Return SciPy's distance to a cluster, given the inner space's."""
        if self.inner.is_exact:
            return other.distance
        return self.replay.distance(slot, other.slot)

    cdef int nearest(
        self, Py_ssize_t slot, Py_ssize_t previous, Neighbour* found
    ) except -1 nogil:
        cdef Searches* searches = self.searches + slot
        cdef Py_ssize_t i, count
        cdef Neighbour other
        cdef double spent = self.work.spent
        if self.proves:
            count = self.inner.near_ties(slot, -1, self.margin_for(slot), self.close)
            found[0] = self.close[0] if count else Neighbour(NONE, INFINITY)
            found.slot = found.slot if count == 1 and found.distance else NONE
            return 0
        if slot != self.remote and searches.count > FEW_SEARCHES and (
            searches.work > self.inner.live * self.work.costs.centroids
        ):
            self.queue_all(slot)
        if slot == self.remote:
            return self.nearest_queued(previous, found)
        count = self.inner.near_ties(slot, previous, self.margin_for(slot), self.close)
        found[0] = self.close[0]
        if count > 1:
            found.distance = INFINITY
            for i in range(count):
                other = Neighbour(self.close[i].slot, self.settle(slot, self.close[i]))
                self.close[i] = other
                if other.distance < found.distance or (
                    other.distance == found.distance
                    and found.slot != previous
                    and (other.slot == previous or other.slot < found.slot)
                ):
                    found[0] = other
            for i in range(count):
                self.check_rival(found[0], self.close[i])
        searches.count += 1
        searches.work += self.work.spent - spent
        return 0

    cdef inline int check_rival(self, Neighbour best, Neighbour other) except -1 nogil:
        """Raise if they tie above the floor. Copies of a row merge next either way."""
        if best.distance <= self.floor or other.slot == best.slot or (
            other.distance > best.distance * (1 + ROUNDING)
        ):
            return 0
        cdef int row = self.replay.nodes[self.replay.node_in[best.slot]].copy_of
        if row < 0 or row != self.replay.nodes[self.replay.node_in[other.slot]].copy_of:
            with gil:
                raise TiedAboveFloor
        return 0

    def find_nearest(self, Py_ssize_t[::1] slots, double[::1] distances):
        """Write each slot's nearest, and its distance, before any merge."""
        cdef Py_ssize_t slot
        cdef Neighbour found
        with nogil:
            for slot in range(self.n):
                self.nearest(slot, -1, &found)
                slots[slot], distances[slot] = found.slot, found.distance
                self.team.poll()

    cdef int merge(self, Py_ssize_t a, Py_ssize_t b, double height) except -1 nogil:
        self.replay.record(a, b)
        self.inner.merge(a, b, height)
        self.searches[b] = Searches(0, 0)
        if self.remote == a or self.remote == b:
            self.remote = NONE
        elif self.remote != NONE:
            self.queue(b)
        return 0

    cdef int queue_all(self, Py_ssize_t slot) except -1 nogil:
        """Make this slot the remote one."""
        cdef Py_ssize_t other, room = 2 * self.n  # for each point and each union
        if self.bounded.entries == NULL:
            with gil:
                self.bounded.entries = <Queued*>self.buffers.take(
                    3 * room, sizeof(Queued)
                )
            self.computed.entries = self.bounded.entries + room
            self.exact.entries = self.computed.entries + room
        self.bounded.count = self.computed.count = self.exact.count = 0
        self.remote, self.searches[slot] = slot, Searches(0, 0)
        for other in range(self.n):
            if other != slot and self.replay.node_in[other] != NONE:
                self.queue(other)
        return 0

    cdef inline int queue(self, Py_ssize_t slot) except -1 nogil:
        cdef double bound = self.inner.lower_bound(self.remote, slot)
        push(&self.bounded, Queued(bound, slot, self.replay.node_in[slot]))
        return self.work.spend(self.work.costs.centroids)

    cdef inline double least(self, PriorityQueue* queue) noexcept nogil:
        """Return a queue's least key, after dropping clusters that have merged."""
        while queue.count:
            if queue.entries.stamp == self.replay.node_in[queue.entries.item]:
                return queue.entries.key
            pop(queue)
        return INFINITY

    cdef int nearest_queued(
        self, Py_ssize_t previous, Neighbour* found
    ) except -1 nogil:
        cdef Py_ssize_t i, slot = self.remote
        cdef Margin margin = self.margin_for(slot)
        cdef Queued entry
        cdef double limit
        cdef bint has_rival
        while True:
            limit = min(self.least(&self.computed), self.least(&self.exact))
            limit = raised(limit, margin)
            if self.least(&self.bounded) > limit or self.bounded.count == 0:
                break
            entry = pop(&self.bounded)
            entry.key = self.inner.distance(slot, entry.item)
            push(&self.computed, entry)
            self.team.poll()
        if self.least(&self.exact) > limit:  # then the nearest may have no rival
            entry = pop(&self.computed)
            found[0] = Neighbour(entry.item, entry.key)
            has_rival = self.least(&self.computed) <= limit
            push(&self.computed, entry)
            if not has_rival:
                return 0
        while self.least(&self.computed) <= limit:
            entry = pop(&self.computed)
            entry.key = self.settle(slot, Neighbour(entry.item, entry.key))
            push(&self.exact, entry)
        found[0] = Neighbour(self.exact.entries.item, self.exact.entries.key)
        for i in range(self.exact.count if found.distance > self.floor else 0):
            entry = self.exact.entries[i]
            if entry.stamp == self.replay.node_in[entry.item]:
                self.check_rival(found[0], Neighbour(entry.item, entry.key))
        if previous != NONE and previous != found.slot:
            limit = self.inner.distance(slot, previous)
            if limit <= raised(found.distance, margin) and (
                self.settle(slot, Neighbour(previous, limit)) == found.distance
            ):
                found.slot = previous
        return 0
