"""Ward's linkage on a graph, with scikit-learn's arithmetic and its order of ties.

On a graph, a union can be nearer to a cluster than its parts were. So each merge must
join the closest pair of all. In a tie, the pair whose newer cluster has the lowest
label in Z wins. If that ties too, the older cluster's label decides.

Each cluster is therefore queued with its nearest older neighbour. Older neighbours
can disappear but never change, so the cost in the queue stays a lower bound. If that
neighbour has merged when the entry comes first, the cluster searches again, as in
Müllner's generic algorithm.

A cluster is stored in the slot of one of its members, so that neighbours in an image
stay close in memory.
"""

cimport cython
from libc.math cimport INFINITY, sqrt
from libc.string cimport memcpy

from agglo._core.distance.rows cimport Rows, cell, open_rows
from agglo._core.linkage.graph.pace cimport POLL_EVERY, pace
from agglo._core.linkage.space cimport Merge
from agglo._core.linkage.sparse.mean_distances cimport MeanDistances
from agglo._core.runtime.buffers cimport Buffers
from agglo._core.runtime.simd cimport prefetch
from agglo._core.runtime.threads cimport Team
from agglo._core.structures.priority_queue cimport Queued, pop, push
from agglo._core.structures.radix_queue cimport (
    RadixQueue,
    enqueue,
    next_batch,
    open_queue,
)
from agglo._core.structures.ragged cimport Ragged, run_of

cdef enum:
    # Neighbours that are prefetched. The CPU overlaps the cache misses of further ones.
    PREFETCHED = 16


# The sum of the cluster's rows follows it in memory.
cdef struct Cluster:
    double size
    int nearest
    int seen_by  # the label of the last union that listed it


def bytes_needed(Py_ssize_t n, Py_ssize_t edges, Py_ssize_t d):
    # Ragged takes two and a half times its items, and 12 bytes for a slot.
    cdef Py_ssize_t lists = 10 * (2 * edges + n) + 12 * n
    return (sizeof(Cluster) + 8 * d + 8 + sizeof(Queued)) * n + lists


cdef inline double* sum_of(Cluster* cluster) noexcept nogil:
    return <double*>(cluster + 1)


@cython.final
cdef class Ward:
    cdef Buffers buffers
    cdef Team team
    cdef Py_ssize_t n, d, stride, work
    cdef char* clusters
    # For each slot, the label of its cluster. After a merge, ~slot of the union.
    cdef int* labels
    # For each cluster, members of its neighbours. One neighbour may appear twice.
    cdef Ragged neighbours
    cdef int* gathered
    cdef double* mean
    # The centroids of sparse rows, for which d is 0; else None.
    cdef MeanDistances sparse
    cdef RadixQueue queue

    cdef inline Cluster* at(self, int slot) noexcept nogil:
        return <Cluster*>(self.clusters + slot * self.stride)

    cdef inline int* list_of(self, int slot) noexcept nogil:
        return <int*>run_of(self.neighbours, slot)

    cdef inline int find(self, int slot) noexcept nogil:
        cdef int root = slot, above
        while self.labels[root] < 0:
            root = ~self.labels[root]
        while slot != root:
            above, self.labels[slot] = ~self.labels[slot], ~root
            slot = above
        return root

    cdef inline bint is_older(self, int slot, int label) noexcept nogil:
        """Say whether a slot still holds a cluster from before `label`."""
        return <unsigned int>self.labels[slot] < <unsigned int>label

    cdef int start(
        self, const Rows* rows, const double* sizes, const int[::1] low,
        const int[::1] high,
    ) except -1 nogil:
        cdef Py_ssize_t i, k, e
        cdef int* count = self.neighbours.count
        for e in range(low.shape[0]):
            count[low[e]] += 1
            count[high[e]] += 1
            pace(self.team, e)
        for i in range(self.n):
            self.neighbours.assign(i, count[i])
            count[i], self.labels[i] = 0, i
        for e in range(low.shape[0]):
            self.list_of(low[e])[count[low[e]]] = high[e]
            self.list_of(high[e])[count[high[e]]] = low[e]
            count[low[e]] += 1
            count[high[e]] += 1
            pace(self.team, e)
        for i in range(self.n):
            self.at(i)[0] = Cluster(sizes[i] if sizes else 1, 0, 0)
            for k in range(self.d):
                sum_of(self.at(i))[k] = self.at(i).size * cell(rows, i, k)
            self.search_older(i)
        return 0

    cdef inline int queue_nearest(self, int slot, int count) except -1 nogil:
        """Queue a cluster with the nearest of the first `count` in `gathered`."""
        cdef Cluster* own = self.at(slot)
        cdef Cluster* other
        cdef double* mean = self.mean
        cdef double cost, difference, least = INFINITY
        cdef Py_ssize_t k, d = self.d
        cdef int i, neighbour, nearest = slot
        for k in range(d):
            mean[k] = sum_of(own)[k] / own.size
        if self.sparse is not None:
            self.work += (count + 1) * (1 + self.sparse.select(slot))
        for i in range(count):
            neighbour = self.gathered[i]
            other, cost = self.at(neighbour), 0
            if self.sparse is not None:
                cost = self.sparse.to(neighbour)
            # Rounding decides ties, so keep this order of operations.
            for k in range(d):
                difference = mean[k] - sum_of(other)[k] / other.size
                cost += difference * difference
            cost *= own.size * other.size / (own.size + other.size)
            if cost == least and self.labels[neighbour] < self.labels[nearest]:
                nearest = neighbour
            nearest ^= (nearest ^ neighbour) & -<int>(cost < least)
            least = min(cost, least)
        if count:
            own.nearest = nearest
            enqueue(&self.queue, Queued(least, self.labels[slot], slot))
        self.work += (count + 1) * d
        if self.work > POLL_EVERY:
            self.work = 0
            self.team.poll()
        return 0

    cdef int search_older(self, int slot) except -1 nogil:
        cdef int* members = self.list_of(slot)
        cdef int i, count = 0, label = self.labels[slot]
        for i in range(self.neighbours.count[slot]):
            self.gathered[count] = members[i]
            count += self.is_older(members[i], label)
        return self.queue_nearest(slot, count)

    cdef inline int gather(self, int slot, int label, int count) noexcept nogil:
        """Add to `gathered` the neighbours of a part that the union has not seen."""
        cdef int* members = self.list_of(slot)
        cdef int i, neighbour
        for i in range(self.neighbours.count[slot]):
            neighbour = self.gathered[count] = self.find(members[i])
            count += self.at(neighbour).seen_by != label
            self.at(neighbour).seen_by = label
        return count

    cdef int join(self, int a, int b, int label) except -1 nogil:
        if self.at(a).size < self.at(b).size:
            a, b = b, a
        cdef Cluster* whole = self.at(a)
        cdef Py_ssize_t k
        whole.size += self.at(b).size
        if self.sparse is not None:
            self.sparse.join(a, b, self.at(b).size / whole.size)
        for k in range(self.d):
            sum_of(whole)[k] += sum_of(self.at(b))[k]
        self.labels[a], self.labels[b], whole.seen_by = label, ~a, label
        cdef int count = self.gather(b, label, self.gather(a, label, 0))
        self.neighbours.count[b] = 0
        if count <= self.neighbours.count[a]:
            self.neighbours.count[a] = count
        else:
            self.neighbours.count[a] = 0
            self.neighbours.reserve(count)
            self.neighbours.assign(a, count)
        memcpy(self.list_of(a), self.gathered, count * sizeof(int))
        return self.queue_nearest(a, count)

    cdef inline void prefetch_cluster(self, int slot) noexcept nogil:
        prefetch(self.labels + slot, 0, 3)
        prefetch(self.at(slot), 0, 3)
        prefetch(<char*>self.at(slot + 1) - 1, 0, 3)

    cdef inline void prefetch_part(self, int slot) noexcept nogil:
        self.prefetch_cluster(slot)
        prefetch(self.neighbours.start + slot, 0, 3)
        prefetch(self.neighbours.count + slot, 0, 3)

    cdef inline void prefetch_neighbours(self, int slot) noexcept nogil:
        cdef int* members = self.list_of(slot)
        cdef int i
        for i in range(min(self.neighbours.count[slot], <int>PREFETCHED)):
            self.prefetch_cluster(members[i])

    cdef bint refill(self) noexcept nogil:
        """Bring the next live entries to the front. Return False if the queue is empty.

        Each loop prefetches data for the next loop. The last does so for the merges.
        """
        cdef Py_ssize_t i, kept = 0, count = next_batch(&self.queue)
        cdef Queued* batch = self.queue.front.entries
        cdef Queued entry
        for i in range(count):
            entry = batch[kept] = batch[i]
            kept += self.labels[entry.stamp] == entry.item
        for i in range(kept):
            self.prefetch_part(batch[i].stamp)
        for i in range(kept):
            self.prefetch_part(self.at(batch[i].stamp).nearest)
            prefetch(self.list_of(batch[i].stamp), 0, 3)
        for i in range(kept):
            prefetch(self.list_of(self.at(batch[i].stamp).nearest), 0, 3)
            self.prefetch_neighbours(batch[i].stamp)
        for i in range(kept):
            self.prefetch_neighbours(self.at(batch[i].stamp).nearest)
            push(&self.queue.front, batch[i])
        return count > 0

    cdef int merge_all(self, Merge* Z, double ceiling) except -1 nogil:
        cdef int slot, nearest, made = 0
        cdef Queued entry
        while self.queue.front.count or self.refill():
            if not self.queue.front.count:
                continue
            entry = pop(&self.queue.front)
            slot = entry.stamp
            if self.labels[slot] != entry.item:
                continue
            nearest = self.at(slot).nearest
            if self.is_older(nearest, entry.item):
                Z[made] = Merge(slot, nearest, sqrt(2 * entry.key), 0)
                if Z[made].height > ceiling:
                    break
                self.join(slot, nearest, self.n + made)
                made += 1
                self.team.done = <double>made / self.n
            else:
                self.search_older(slot)
        return made


def merge(
    const int[::1] low not None, const int[::1] high not None, rows,
    const double[::1] sizes, double[:, ::1] merges not None, Team team not None,
    double ceiling,
):
    """Write and count the merges, until one is above `ceiling`. `sizes` may be None."""
    cdef Rows table
    table.wide, table.narrow, table.n, table.d = NULL, NULL, len(rows), 0
    cdef const double* weights = NULL if sizes is None else &sizes[0]
    cdef Ward ward = Ward()
    cdef Buffers buffers = Buffers()
    cdef int made
    if hasattr(rows, "starts"):  # SparseRows
        ward.sparse = MeanDistances(rows)
    else:
        open_rows(&table, rows)
    ward.buffers, ward.team, ward.n, ward.d = buffers, team, table.n, table.d
    ward.stride = sizeof(Cluster) + table.d * sizeof(double)
    ward.clusters = <char*>buffers.take(table.n, ward.stride)
    ward.labels, ward.gathered = buffers.ints(table.n), buffers.ints(table.n + 1)
    ward.mean = buffers.reals(table.d)
    # The total length of the lists never grows. The extra room makes packing them rare.
    ward.neighbours = Ragged(table.n, sizeof(int), 2 * low.shape[0] + table.n)
    # A merge takes one entry out before it adds one.
    open_queue(&ward.queue, buffers, table.n)
    with nogil:
        ward.start(&table, weights, low, high)
        made = ward.merge_all(<Merge*>&merges[0, 0], ceiling)
    return made
