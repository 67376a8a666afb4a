"""Merge the closest pair of candidates, again and again.

This is Müllner's generic algorithm on the lists of a `CandidateGraph`. A heap holds a
lower bound for each list, and entries are scored only when they come to the front. A
union inherits the candidates of both its parts.
"""

cimport cython
from libc.math cimport INFINITY
from libc.string cimport memcpy, memset

import numpy as np

from agglo._core.linkage.approximate.candidate_graph cimport (
    CandidateGraph,
    Cluster,
    Graph,
    fetch,
    keep_call,
    list_of,
    locate,
    score,
)
from agglo._core.linkage.approximate.entries cimport (
    LENGTH,
    Entry,
    clear,
    drop_first,
    insert,
    is_empty,
    is_exact,
    make_entry,
    replace,
    score_in,
    slot_in,
)
from agglo._core.linkage.approximate.positions cimport square_between
from agglo._core.linkage.heap cimport Heap, put, remove, set_key, sink
from agglo._core.linkage.space cimport Merge, Neighbour
from agglo._core.runtime.arrays cimport rows_of_tree
from agglo._core.runtime.buffers cimport Buffers
from agglo._core.runtime.simd cimport prefetch
from agglo._core.runtime.threads cimport Team
from agglo._core.structures.union_find cimport find_root

cdef enum:
    AHEAD = 3  # centroids that are fetched ahead of their use
    BLOCK = 256  # lists that a thread takes at a time
    # A merge usually updates about three lists. If ties put one cluster at the front of
    # all lists, it would update them all. So after this many updates for each merge,
    # the merges need not be in exact order.
    MOST_UPDATES = 32


cdef inline void take_entries(const Graph* graph, int slot, Entry* old) noexcept nogil:
    """Empty a list into `old`, and prefetch the data of its candidates."""
    cdef int i
    memcpy(old, list_of(graph, slot), LENGTH * sizeof(Entry))
    clear(list_of(graph, slot), LENGTH)
    for i in range(LENGTH):
        if not is_empty(old[i]):
            prefetch(graph.parent + slot_in(old[i], slot), 0, 3)
            prefetch(graph.clusters + slot_in(old[i], slot), 0, 3)


@cython.final
cdef class Greedy:
    """Makes the merges of a graph, and records them in it."""

    cdef CandidateGraph owner
    cdef Graph* graph
    cdef Team team
    cdef Buffers buffers
    cdef Merge* merges
    cdef Heap heap
    cdef bint reducible, exhaustive
    # By slot: the number of merges made when its list was last brought up to date.
    cdef int* updated
    # By slot: a lower bound on the scores of unlisted clusters, unless the search
    # missed them.
    cdef double* floors
    # The distinct clusters that are being gathered, and by slot their places, from 1.
    cdef int* gathered
    cdef int* place_of
    cdef Py_ssize_t count
    # The current job.
    cdef const int[::1] slots, members, home_of
    cdef const Py_ssize_t[::1] starts
    cdef int[:, ::1] others
    cdef double[:, ::1] scores

    def __init__(self, CandidateGraph graph not None, bint reducible):
        cdef Py_ssize_t n = graph.graph.rows.n
        self.owner, self.graph, self.team = graph, &graph.graph, graph.team
        self.reducible, self.buffers = reducible, Buffers()
        self.merges = <Merge*>rows_of_tree(graph.merges, n)
        self.heap.items = <Neighbour*>self.buffers.take(n, sizeof(Neighbour))
        self.heap.place = self.buffers.indices(n)
        self.updated, self.gathered = self.buffers.ints(n), self.buffers.ints(n)
        self.place_of, self.floors = self.buffers.ints(n), self.buffers.reals(n)
        memset(self.updated, 0, n * sizeof(int))
        memset(self.place_of, 0, n * sizeof(int))

    cdef void join(self, int a, int b) noexcept nogil:
        """Merge a into b."""
        cdef Graph* graph = self.graph
        cdef Cluster* first = graph.clusters + a
        cdef Cluster* joined = graph.clusters + b
        cdef Py_ssize_t k, d = graph.d
        cdef double* x = self.owner.scratch
        cdef double* y = x + d
        cdef double share = first.size / (first.size + joined.size)
        locate(graph, a, x)
        locate(graph, b, y)
        if graph.has_variance:
            joined.variance += share * (
                first.variance - joined.variance + (1 - share) * square_between(x, y, d)
            )
        if first.mean_row >= 0:
            self.owner.free_rows[self.owner.rows_free] = first.mean_row
            self.owner.rows_free += 1
        if joined.mean_row < 0 and self.owner.rows_free:
            self.owner.rows_free -= 1
            joined.mean_row = self.owner.free_rows[self.owner.rows_free]
        elif joined.mean_row < 0:
            joined.mean_row = self.owner.rows_made
            self.owner.rows_made += 1
        cdef char* mean = graph.mean_bytes + joined.mean_row * d * graph.mean_itemsize
        if graph.mean_itemsize == sizeof(double):
            for k in range(d):
                (<double*>mean)[k] = y[k] + share * (x[k] - y[k])
        else:
            for k in range(d):
                (<float*>mean)[k] = y[k] + share * (x[k] - y[k])
        self.merges[self.owner.made] = Merge(a, b, 0, 0)
        self.owner.made += 1
        joined.size += first.size
        joined.changed, graph.parent[a] = self.owner.made, b

    def join_copies(self, const int[::1] first not None):
        """Merge each row into the first that equals it."""
        cdef int slot
        with nogil:
            for slot in range(first.shape[0]):
                if first[slot] != slot:
                    self.join(slot, first[slot])
                    self.team.poll()

    cdef inline int gather(self, int slot, int other) noexcept nogil:
        """Return the place of `other`'s cluster among those gathered; -1 for `slot`."""
        other = find_root(self.graph.parent, other)
        if other != slot and not self.place_of[other]:
            self.place_of[other], self.gathered[self.count] = self.count + 1, other
            prefetch(self.graph.clusters + other, 0, 3)
            self.count += 1
        return self.place_of[other] - 1

    cdef void list_gathered(self, int slot) noexcept nogil:
        """Make a new list of the best that were gathered."""
        cdef Entry* entries = list_of(self.graph, slot)
        cdef Py_ssize_t i
        cdef int other
        cdef double exact
        for i in range(min(self.count, AHEAD)):
            fetch(self.graph, self.gathered[i])
        clear(entries, LENGTH)
        locate(self.graph, slot, self.owner.scratch)
        for i in range(self.count):
            if i + AHEAD < self.count:
                fetch(self.graph, self.gathered[i + AHEAD])
            other = self.gathered[i]
            exact = score(self.graph, slot, other, self.owner.scratch)
            replace(entries, LENGTH - 1, make_entry(exact, True, other, slot))
            self.place_of[other] = 0
        self.count, self.updated[slot] = 0, self.owner.made

    cdef inline bint is_current(self, int slot, Entry entry) noexcept nogil:
        cdef int other = slot_in(entry, slot)
        return (
            is_exact(entry) and self.graph.parent[other] == other
            and self.graph.clusters[other].changed <= self.updated[slot]
        )

    cdef double update(self, int slot) noexcept nogil:
        """Bring a list's nearest to its front, and return its score."""
        cdef Graph* graph = self.graph
        cdef Entry* entries = list_of(graph, slot)
        cdef Entry[LENGTH] old
        cdef Py_ssize_t i
        cdef int other
        cdef double bound, exact = 0
        fetch(graph, slot)
        take_entries(graph, slot, old)
        for i in range(LENGTH):
            if is_empty(old[i]):
                break
            if self.is_current(slot, old[i]):
                insert(entries, old[i])
            elif not self.exhaustive:  # else the union's own list covers the pair
                other = find_root(graph.parent, slot_in(old[i], slot))
                bound = score_in(old[i])
                if not self.reducible:  # a union may be nearer than its parts were
                    if graph.clusters[other].changed > self.updated[slot]:
                        bound = 0
                if other != slot:
                    insert(entries, make_entry(bound, False, other, slot))
        self.updated[slot] = self.owner.made
        if is_empty(entries[0]):  # as when a tight group has listed only itself
            other = self.home_of[slot]
            for i in range(self.starts[other], self.starts[other + 1]):
                self.gather(slot, self.members[i])
            self.list_gathered(slot)
            if is_empty(entries[0]):
                return INFINITY
        fetch(graph, slot_in(entries[0], slot))
        locate(graph, slot, self.owner.scratch)
        other = -1
        while not is_exact(entries[0]):
            other = slot_in(entries[0], slot)
            if not is_exact(entries[1]):  # an empty place counts as exact
                fetch(graph, slot_in(entries[1], slot))
            exact = score(graph, slot, other, self.owner.scratch)
            drop_first(entries)
            insert(entries, make_entry(exact, True, other, slot))
        if other == slot_in(entries[0], slot):
            return exact
        return score(graph, slot, slot_in(entries[0], slot), self.owner.scratch)

    cdef void inherit(self, int a, int b, double size_b, double height) noexcept nogil:
        """Give the union in slot b the best candidates of its parts a and b.

        Their bounds follow by the Lance-Williams formula. Where a part does not list a
        candidate, its floor stands in for their score.
        """
        cdef Graph* graph = self.graph
        cdef double[2][2 * LENGTH] bounds
        cdef double[2] floors
        cdef double size_a = graph.clusters[a].size, size, bound
        cdef Entry* entries
        cdef int side, part, i, other, at
        for side in range(2):
            part = b if side else a
            entries, floors[side] = list_of(graph, part), max(self.floors[part], height)
            for i in range(2 * LENGTH):
                bounds[side][i] = INFINITY
            for i in range(0 if self.exhaustive else LENGTH):
                if not is_empty(entries[i]):
                    at = self.gather(b, slot_in(entries[i], part))
                    if at >= 0:
                        bounds[side][at] = min(bounds[side][at], score_in(entries[i]))
        if not self.reducible:  # the union may be nearer to any of them
            self.list_gathered(b)
            return
        clear(entries, LENGTH)
        for i in range(self.count):
            other = self.gathered[i]
            self.place_of[other] = 0
            for side in range(2):
                if bounds[side][i] == INFINITY:
                    bounds[side][i] = floors[side]
            size = graph.clusters[other].size if graph.is_ward else 0
            bound = (size_a + size) * bounds[0][i] + (size_b + size) * bounds[1][i]
            bound = max((bound - size * height) / (size_a + size_b + size), 0.0)
            replace(entries, LENGTH - 1, make_entry(bound, False, other, b))
        self.count = 0
        self.floors[b] = min(
            (size_a * floors[0] + size_b * floors[1]) / (size_a + size_b),
            score_in(entries[LENGTH - 1]),
        )

    cdef inline void fetch_list(self, Py_ssize_t slot) noexcept nogil:
        prefetch(list_of(self.graph, slot), 0, 3)
        prefetch(list_of(self.graph, slot) + LENGTH - 1, 0, 3)
        prefetch(self.graph.clusters + slot, 0, 3)
        prefetch(self.updated + slot, 0, 3)
        prefetch(self.floors + slot, 0, 3)
        prefetch(self.heap.place + slot, 0, 3)
        keep_call()

    def merge(
        self, const int[::1] slots not None, const int[::1] members not None,
        const Py_ssize_t[::1] starts not None, const int[::1] home_of not None,
        Py_ssize_t left, double highest, bint exhaustive, double share,
    ):
        """Merge the live `slots` down to `left`. Say whether `highest` stopped that.

        A cluster whose list runs out takes a new one from its home bucket. If that
        holds all, `exhaustive` makes each merge join a closest pair.
        """
        cdef Heap* heap = &self.heap
        cdef Py_ssize_t i, updates = 0, allowed = 2 * slots.shape[0]
        cdef double size, key = 0, step = share / max(slots.shape[0] - left, 1)
        cdef int a, b
        cdef Entry last
        cdef Entry* entries
        self.members, self.starts, self.home_of = members, starts, home_of
        self.exhaustive, heap.size = exhaustive, slots.shape[0]
        with nogil:
            for i in range(heap.size):
                entries = list_of(self.graph, slots[i])
                self.updated[slots[i]] = self.owner.made
                if exhaustive:
                    clear(entries, LENGTH)
                key = 0 if is_empty(entries[0]) else score_in(entries[0])
                last = entries[LENGTH - 1]
                self.floors[slots[i]] = 0 if is_empty(last) else score_in(last)
                put(heap, i, Neighbour(slots[i], key))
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
                if is_empty(entries[0]) or not self.is_current(a, entries[0]):
                    key = self.update(a)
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
                self.join(a, b)
                self.inherit(a, b, size, key)
                entries = list_of(self.graph, b)
                if self.reducible and not is_empty(entries[0]):
                    set_key(heap, b, score_in(entries[0]))
                else:
                    set_key(heap, b, self.update(b))
                allowed += MOST_UPDATES
                self.team.done += step
        self.members = self.home_of = None
        return heap.size > left and key < INFINITY

    def rescore(self, const int[::1] slots not None, bint returns_edges=False):
        """Score all the candidates of the live `slots`, which a new search then keeps.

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

    cdef void rescore_list(self, Py_ssize_t at, int worker) noexcept nogil:
        cdef Graph* graph = self.graph
        cdef int i, other, count = 0, slot = self.slots[at]
        cdef double* positions = self.owner.scratch + 2 * graph.d * worker
        cdef Entry* entries = list_of(graph, slot)
        cdef Entry[LENGTH] old
        cdef int[LENGTH] stale
        cdef double exact
        take_entries(graph, slot, old)
        for i in range(LENGTH):
            if is_empty(old[i]):
                break
            other = slot_in(old[i], slot)
            if self.is_current(slot, old[i]):
                insert(entries, make_entry(score_in(old[i]), False, other, slot))
                continue
            stale[count] = other if self.others is not None else graph.parent[other]
            count += stale[count] != slot
        for i in range(min(count, AHEAD)):
            fetch(graph, stale[i])
        if count:
            locate(graph, slot, positions)
        for i in range(count):
            if i + AHEAD < count:
                fetch(graph, stale[i + AHEAD])
            exact = score(graph, slot, stale[i], positions)
            if self.others is None:
                insert(entries, make_entry(exact, False, stale[i], slot))
            else:
                self.others[at, i], self.scores[at, i] = stale[i], exact


cdef void rescore_block(void* job, Py_ssize_t block, int worker) noexcept nogil:
    cdef Py_ssize_t at, count = (<Greedy>job).slots.shape[0]
    for at in range(block * BLOCK, min((block + 1) * BLOCK, count)):
        (<Greedy>job).rescore_list(at, worker)
