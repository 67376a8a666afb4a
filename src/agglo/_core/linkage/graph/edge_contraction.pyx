"""Complete and average linkage on a graph, by contracting its shortest edge.

A merge moves only the edges of the cluster that has fewer edges (Dhulipala and others,
ICML 2021). So m edges take O(m log m) time, even if some nodes have very many edges.

A hash table holds the distance of each pair of adjacent clusters. For each such pair,
the queue has an entry with the distance and a member of each cluster. The queue may
also have outdated entries.
"""

cimport cython
from libc.math cimport INFINITY

from agglo._core.linkage.graph.pace cimport pace
from agglo._core.linkage.space cimport Merge
from agglo._core.runtime.buffers cimport Buffers
from agglo._core.runtime.simd cimport prefetch
from agglo._core.runtime.threads cimport Team
from agglo._core.structures.pair_table cimport (
    Pair,
    PairTable,
    find_pair,
    home_of,
    key_of,
    open_table,
    remove_pair,
)
from agglo._core.structures.priority_queue cimport Queued, pop, push
from agglo._core.structures.radix_queue cimport (
    RadixQueue,
    enqueue,
    next_batch,
    open_queue,
)
from agglo._core.structures.union_find cimport find_root

cdef enum:
    # Edges whose places in the table are prefetched together.
    GROUP = 16


cdef struct Link:
    # A member of the cluster at the far end. Two links may lead to the same cluster.
    int neighbour
    int next


cdef struct Cluster:
    double size
    int first, count  # of its list of links


def bytes_needed(Py_ssize_t n, Py_ssize_t edges):
    return (4 + sizeof(Cluster)) * n + 2 * edges * (
        sizeof(Link) + sizeof(Pair) + sizeof(Queued)
    )


@cython.final
cdef class Contraction:
    cdef Buffers buffers
    cdef Team team
    cdef bint averages
    cdef double ceiling  # no higher distance is queued
    cdef Py_ssize_t steps
    cdef int* parent
    cdef Cluster* clusters
    cdef Link* links
    cdef PairTable table
    cdef RadixQueue queue

    cdef int link(
        self, int n, const int[::1] low, const int[::1] high,
        const double[::1] distances,
    ) except -1 nogil:
        """Store each observation's links together. Fill the table and the queue."""
        cdef int i, e, end = 0, edges = low.shape[0]
        cdef Cluster* clusters = self.clusters
        for e in range(edges):
            clusters[low[e]].count += 1
            clusters[high[e]].count += 1
            pace(self.team, e)
        for i in range(n):
            end += clusters[i].count
            clusters[i].first, self.parent[i] = end, i
        for e in range(edges):
            if e + GROUP < edges:
                self.prefetch_pair(low[e + GROUP], high[e + GROUP])
            self.prepend(low[e], high[e])
            self.prepend(high[e], low[e])
            self.find(low[e], high[e])[0] = Pair(key_of(low[e], high[e]), distances[e])
            if distances[e] <= self.ceiling:
                enqueue(&self.queue, Queued(distances[e], low[e], high[e]))
            pace(self.team, e)
        return 0

    cdef inline void prepend(self, int a, int b) noexcept nogil:
        cdef Cluster* cluster = self.clusters + a
        self.links[cluster.first - 1] = Link(b, cluster.first)
        cluster.first -= 1

    cdef inline Pair* find(self, int a, int b) noexcept nogil:
        return find_pair(&self.table, key_of(a, b))

    cdef inline void prefetch_pair(self, int a, int b) noexcept nogil:
        prefetch(home_of(&self.table, key_of(a, b)), 0, 3)

    cdef inline bint resolve(self, Queued* entry) noexcept nogil:
        """Replace an entry's members by their clusters, and say if these differ."""
        entry.item = find_root(self.parent, entry.item)
        entry.stamp = find_root(self.parent, entry.stamp)
        return entry.item != entry.stamp

    cdef inline bint is_current(self, Queued entry) noexcept nogil:
        return self.find(entry.item, entry.stamp).value == entry.key

    cdef bint refill(self) noexcept nogil:
        """Bring the next valid entries to the front. Return False if none is queued."""
        cdef Py_ssize_t i, kept = 0, count = next_batch(&self.queue)
        cdef Queued* batch = self.queue.front.entries
        cdef Queued entry
        for i in range(count):
            prefetch(self.parent + batch[i].item, 0, 3)
            prefetch(self.parent + batch[i].stamp, 0, 3)
        for i in range(count):
            entry = batch[i]
            if self.resolve(&entry):
                self.prefetch_pair(entry.item, entry.stamp)
                prefetch(self.clusters + entry.item, 0, 3)
                prefetch(self.clusters + entry.stamp, 0, 3)
                batch[kept] = entry
                kept += 1
        for i in range(kept):
            entry = batch[i]
            if self.is_current(entry):
                prefetch(self.links + self.clusters[entry.item].first, 0, 3)
                prefetch(self.links + self.clusters[entry.stamp].first, 0, 3)
                push(&self.queue.front, entry)
        return count > 0

    cdef inline double combined(
        self, double x, double size_x, double y, double size_y
    ) noexcept nogil:
        """Return the distance to a neighbour that is adjacent to both parts."""
        cdef double nearer = min(x, y), farther = max(x, y)
        if not self.averages or nearer == farther:
            return farther
        # In this form the mean cannot overflow, nor round to less than both.
        cdef double share = (size_y if x < y else size_x) / (size_x + size_y)
        return min(nearer + (farther - nearer) * share, farther)

    cdef inline void move(self, int link, int old, int new) noexcept nogil:
        """Give `new` the edge of a link of `old`, unless that was done already."""
        cdef int neighbour = self.links[link].neighbour
        cdef Cluster* grown = self.clusters + new
        cdef Pair* pair = self.find(old, neighbour)
        if not pair.key:
            return
        cdef double own, distance = pair.value
        remove_pair(&self.table, pair)
        if neighbour == new:
            return
        pair = self.find(new, neighbour)
        if not pair.key:
            pair[0] = Pair(key_of(new, neighbour), distance)
            self.links[link].next, grown.first = grown.first, link
            grown.count += 1
            return
        own = pair.value
        pair.value = self.combined(own, grown.size, distance, self.clusters[old].size)
        if pair.value != own and pair.value != distance and pair.value <= self.ceiling:
            enqueue(&self.queue, Queued(pair.value, new, neighbour))

    cdef int absorb(self, int old, int new) except -1 nogil:
        cdef int[GROUP] group
        cdef int i, count, neighbour
        cdef int link = self.clusters[old].first, left = self.clusters[old].count
        while left:
            count = min(left, <int>GROUP)
            for i in range(count):
                neighbour = find_root(self.parent, self.links[link].neighbour)
                self.prefetch_pair(old, neighbour)
                self.prefetch_pair(new, neighbour)
                group[i], self.links[link].neighbour = link, neighbour
                link = self.links[link].next
            for i in range(count):
                self.move(group[i], old, new)
                self.steps += 1
                pace(self.team, self.steps)
            left -= count
        self.parent[old] = new
        self.clusters[new].size += self.clusters[old].size
        return 0

    cdef int contract(self, Merge* Z, int most) except -1 nogil:
        cdef int a, b, made = 0
        cdef Queued entry
        while made < most and (self.queue.front.count or self.refill()):
            if not self.queue.front.count:
                self.team.poll()
                continue
            entry = pop(&self.queue.front)
            if entry.key == INFINITY:
                break
            if self.resolve(&entry) and self.is_current(entry):
                a, b = entry.item, entry.stamp
                if self.clusters[a].count > self.clusters[b].count:
                    a, b = b, a
                self.absorb(a, b)
                Z[made] = Merge(a, b, entry.key, 0)
                made += 1
                self.team.done = <double>made / most
        return made


def merge(
    const int[::1] low not None, const int[::1] high not None,
    const double[::1] distances not None, bint averages, const double[::1] sizes,
    double[:, ::1] merges not None, Team team not None, double ceiling,
):
    """Write the merges of finite height up to `ceiling`, in order, and count them.

    The linkage is average if `averages`, and else complete. `sizes` may be None.
    """
    cdef Py_ssize_t i, n = merges.shape[0] + 1, edges = low.shape[0]
    cdef Contraction graph = Contraction()
    cdef Buffers buffers = Buffers()
    cdef bint is_weighted = sizes is not None
    cdef int made
    graph.buffers, graph.team, graph.averages = buffers, team, averages
    graph.parent, graph.ceiling = buffers.ints(n), ceiling
    graph.clusters = <Cluster*>buffers.take(n, sizeof(Cluster))
    graph.links = <Link*>buffers.take(2 * edges, sizeof(Link))
    open_table(&graph.table, buffers, edges)
    # An entry is added only when two edges become one.
    open_queue(&graph.queue, buffers, (1 + averages) * edges)
    with nogil:
        for i in range(n):
            graph.clusters[i] = Cluster(sizes[i] if is_weighted else 1, 0, 0)
        graph.link(n, low, high, distances)
        made = graph.contract(<Merge*>&merges[0, 0], n - 1)
    return made
