"""Merge the closest pair of candidates, again and again.

This is Müllner's generic algorithm on the lists of a `CandidateGraph`. A heap holds a
key for each list, and a list is updated only when its key is the lowest.

Under centroid linkage, a large cluster moves nearer to many others as it grows, and
their keys become too high. So a key starts at half the score, and each time that it is
the lowest, it rises by half of the difference. Each such *early look* updates the list.
"""

cimport cython
from libc.math cimport INFINITY
from libc.string cimport memset

import numpy as np

from agglo._core.linkage.approximate.candidate_graph cimport (
    CandidateGraph,
    Graph,
    fetch,
    join,
    keep_call,
    list_of,
)
from agglo._core.linkage.approximate.entries cimport (
    LENGTH,
    Entry,
    clear,
    insert,
    is_empty,
    make_entry,
    score_in,
    slot_in,
)
from agglo._core.linkage.approximate.updates cimport (
    Lists,
    inherit,
    is_current,
    rescore_list,
    update,
)
from agglo._core.linkage.heap cimport Heap, put, remove, set_key, sink
from agglo._core.linkage.space cimport Neighbour
from agglo._core.runtime.buffers cimport Buffers
from agglo._core.runtime.simd cimport prefetch
from agglo._core.runtime.threads cimport Team
from agglo._core.structures.union_find cimport find_root

cdef enum:
    BLOCK = 256  # lists that a thread takes at a time
    # A merge usually updates about three lists. If ties put one cluster at the front of
    # all lists, it would update them all. So after this many updates for each merge,
    # the merges need not be in exact order.
    MOST_UPDATES = 32


cdef inline double approach(double key, double score) noexcept nogil:
    """Return the next key. It is the score if an entry could not tell them apart."""
    return (key + score) / 2 if key < (1 - 2.0**-20) * score else score


@cython.final
cdef class Greedy:
    """Makes the merges of a graph, and records them in it."""

    cdef CandidateGraph owner
    cdef Graph* graph
    cdef Team team
    cdef Buffers buffers
    cdef Heap heap
    cdef Lists lists
    # The current job of `rescore`.
    cdef const int[::1] slots
    cdef int[:, ::1] others
    cdef double[:, ::1] scores

    def __init__(self, CandidateGraph graph not None, bint reducible):
        cdef Py_ssize_t n = graph.graph.rows.n
        cdef Lists* lists = &self.lists
        self.owner, self.graph, self.team = graph, &graph.graph, graph.team
        self.buffers = Buffers()
        self.heap.items = <Neighbour*>self.buffers.take(n, sizeof(Neighbour))
        self.heap.place = self.buffers.indices(n)
        lists.graph, lists.reducible = self.graph, reducible
        lists.updated, lists.gathered = self.buffers.ints(n), self.buffers.ints(n)
        lists.place_of, lists.floors = self.buffers.ints(n), self.buffers.reals(n)
        memset(lists.updated, 0, n * sizeof(int))
        memset(lists.place_of, 0, n * sizeof(int))

    def join_copies(self, const int[::1] first not None):
        """Merge each row into the first row that equals it."""
        cdef int slot
        with nogil:
            for slot in range(first.shape[0]):
                if first[slot] != slot:
                    join(self.graph, slot, first[slot])
                    self.team.poll()

    cdef inline void fetch_list(self, Py_ssize_t slot) noexcept nogil:
        prefetch(list_of(self.graph, slot), 0, 3)
        prefetch(list_of(self.graph, slot) + LENGTH - 1, 0, 3)
        prefetch(self.graph.clusters + slot, 0, 3)
        prefetch(self.lists.updated + slot, 0, 3)
        prefetch(self.lists.floors + slot, 0, 3)
        prefetch(self.heap.place + slot, 0, 3)
        keep_call()

    cdef double look_early(self, int slot) noexcept nogil:
        """Return a list's lowest score. The newest union is a candidate too.

        That union is usually a large cluster, which is near clusters in many buckets.
        """
        cdef Entry* entries = list_of(self.graph, slot)
        cdef int newest
        if self.lists.updated[slot] < self.graph.made:
            newest = <int>self.graph.merges[self.graph.made - 1].b
            insert(entries, make_entry(0, False, newest, slot))
        elif not is_empty(entries[0]):
            return score_in(entries[0])
        return update(&self.lists, slot)

    def merge(
        self, const int[::1] slots not None, const int[::1] members not None,
        const Py_ssize_t[::1] starts not None, const int[::1] home_of not None,
        Py_ssize_t left, double highest, bint exhaustive, double share,
    ):
        """Merge `slots` until `left` remain. Return True if `highest` stops it first.

        A cluster whose list is empty takes a new list from its home bucket. If one
        bucket holds all clusters, `exhaustive` makes each merge join a closest pair.
        """
        cdef Heap* heap = &self.heap
        cdef Lists* lists = &self.lists
        cdef Py_ssize_t i, updates = 0, allowed = 2 * slots.shape[0]
        cdef double size, key = 0, step = share / max(slots.shape[0] - left, 1)
        cdef int a, b
        cdef Entry last
        cdef Entry* entries
        cdef bint looks_early = not (lists.reducible or exhaustive)
        lists.members, lists.starts = &members[0], &starts[0]
        lists.home_of = &home_of[0]
        lists.exhaustive, heap.size = exhaustive, slots.shape[0]
        with nogil:
            for i in range(heap.size):
                entries = list_of(self.graph, slots[i])
                lists.updated[slots[i]] = self.graph.made
                if exhaustive:
                    clear(entries, LENGTH)
                key = 0 if is_empty(entries[0]) else score_in(entries[0])
                last = entries[LENGTH - 1]
                lists.floors[slots[i]] = 0 if is_empty(last) else score_in(last)
                put(heap, i, Neighbour(slots[i], key / 2 if looks_early else key))
            for i in range(heap.size // 2, -1, -1):
                sink(heap, i, heap.items[i])
            while heap.size > left:
                self.team.poll()
                a, key = heap.items[0].slot, heap.items[0].distance
                if key == INFINITY or key > highest:
                    break
                entries = list_of(self.graph, a)
                for i in range(1, min(heap.size, 3)):  # one of these is next
                    self.fetch_list(heap.items[i].slot)
                if looks_early and key < score_in(entries[0]):
                    set_key(heap, a, approach(key, self.look_early(a)))
                    continue
                if is_empty(entries[0]) or not is_current(lists, a, entries[0]):
                    key = update(lists, a)
                    set_key(heap, a, key)
                    updates += 1
                    if exhaustive or updates < allowed or not key < highest:
                        continue
                b = slot_in(entries[0], a)
                self.fetch_list(b)
                fetch(self.graph, a)
                fetch(self.graph, b)
                remove(heap, a)
                size = self.graph.clusters[b].size
                join(self.graph, a, b)
                inherit(lists, a, b, size, key)
                entries = list_of(self.graph, b)
                if lists.reducible and not is_empty(entries[0]):
                    set_key(heap, b, score_in(entries[0]))
                else:
                    set_key(heap, b, update(lists, b))
                allowed += MOST_UPDATES
                self.team.done += step
        return heap.size > left and key < INFINITY

    def rescore(self, const int[::1] slots not None, bint returns_edges=False):
        """Score all candidates of the live `slots`, so that a search can keep them.

        With `returns_edges`, empty the lists instead, and return their candidates and
        scores. A place that was empty has an infinite score.
        """
        cdef Py_ssize_t slot, count = slots.shape[0]
        others = scores = None
        if returns_edges:
            others = np.zeros((count, LENGTH), np.intc)
            scores = np.full((count, LENGTH), np.inf)
        self.slots, self.others, self.scores = slots, others, scores
        with nogil:
            for slot in range(self.graph.rows.n):  # so that threads need only read it
                self.graph.parent[slot] = find_root(self.graph.parent, slot)
            self.team.run(rescore_block, <void*>self, (count + BLOCK - 1) // BLOCK)
        self.others = None
        self.scores = None
        return others, scores

    cdef void rescore_block(self, Py_ssize_t block, int worker) noexcept nogil:
        cdef Py_ssize_t at, stop = min((block + 1) * BLOCK, self.slots.shape[0])
        cdef int* others = NULL
        cdef double* scores = NULL
        for at in range(block * BLOCK, stop):
            if self.others is not None:
                others, scores = &self.others[at, 0], &self.scores[at, 0]
            rescore_list(&self.lists, self.slots[at], worker, others, scores)


cdef void rescore_block(void* job, Py_ssize_t block, int worker) noexcept nogil:
    (<Greedy>job).rescore_block(block, worker)
