"""Single linkage by Borůvka's algorithm, on any index.

In each round every group of points finds its shortest edge to another group, and
those edges join the tree. Each point remembers a few near outsiders and a floor
under all the rest, so most points need no search in most rounds. Of equal edges the
one between the lowest points is taken, which leaves nothing to the threads' timing.
"""

cimport cython
from libc.math cimport INFINITY, sqrt
from libc.stdint cimport int64_t

from agglo._core.linkage.space cimport Merge
from agglo._core.linkage.vector.centroids cimport Clusters
from agglo._core.linkage.vector.index cimport Index, Query
from agglo._core.runtime.atomics cimport load_relaxed, store_relaxed
from agglo._core.runtime.simd cimport bits_of, from_bits
from agglo._core.structures.union_find cimport find_root

cdef enum:
    KNOWN = 4
    BLOCK = 128


cdef struct Search:
    void* forest
    int count
    int[KNOWN + 1] points
    double[KNOWN + 1] scores


@cython.final
cdef class Forest:
    cdef Index index
    cdef Clusters clusters
    cdef Py_ssize_t n
    cdef bint thorough
    # The largest group looks for no edge: the others' edges still join them all.
    cdef int largest
    cdef int* size
    cdef int* group
    cdef int* parent
    # By point: its nearest outsiders in order, ended by -1; the score of the first;
    # and a floor under the scores of all other outsiders.
    cdef int* near
    cdef double* score
    cdef double* floor
    cdef int* queue
    # By group: the bits of the best score so far, and the point that has it.
    cdef int64_t* best
    cdef int* champion

    def __init__(self, Index index):
        cdef Py_ssize_t i, n = index.clusters.n
        self.index, self.clusters, self.n = index, index.clusters, n
        self.group, self.parent = index.buffers.ints(n), index.buffers.ints(n)
        self.near, self.queue = index.buffers.ints(n * KNOWN), index.buffers.ints(n)
        self.score, self.floor = index.buffers.reals(n), index.buffers.reals(n)
        self.best = <int64_t*>index.buffers.take(n, sizeof(int64_t))
        self.champion, self.size = index.buffers.ints(n), index.buffers.ints(n)
        for i in range(n):
            self.group[i] = self.parent[i] = self.queue[i] = i
            self.near[i * KNOWN], self.floor[i] = -1, 0
            self.best[i], self.size[i], self.champion[i] = bits_of(INFINITY), 1, -1

    cdef inline void propose(self, int group, double score) noexcept nogil:
        # A lost update only leaves a looser limit, so no lock is needed.
        if bits_of(score) < load_relaxed(self.best + group):
            store_relaxed(self.best + group, bits_of(score))

    cdef void recall(self, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
        """Drop the neighbours that are no longer outsiders."""
        cdef Py_ssize_t i, j, kept
        cdef int* near
        cdef int first
        for i in range(start, stop):
            near, kept = self.near + i * KNOWN, 0
            first = near[0]
            if first < 0:
                continue
            for j in range(KNOWN):
                if near[j] < 0:
                    break
                near[kept] = near[j]
                kept += self.group[near[j]] != self.group[i]
            if kept < KNOWN:
                near[kept] = -1
            if kept:
                if near[0] != first:
                    self.score[i] = self.clusters.gap(i, near[0])
                self.propose(self.group[i], self.score[i])

    cdef inline double limit_for(self, Py_ssize_t i) noexcept nogil:
        return from_bits(load_relaxed(self.best + self.group[i]))

    cdef inline bint is_waiting(self, Py_ssize_t i) noexcept nogil:
        return (
            (self.near[i * KNOWN] < 0) & (self.floor[i] <= self.limit_for(i))
            & (self.group[i] != self.largest)
        )

    cdef int look(self, Py_ssize_t i) except -1 nogil:
        """Search from a point that might have its group's best edge."""
        cdef Search found
        cdef Py_ssize_t j, kept = 0
        if not self.is_waiting(i):
            return 0
        found.forest, found.count = <void*>self, 0
        cdef Query query = Query(i, self.limit_for(i), offer, &found)
        cdef double seen = INFINITY
        if self.thorough:
            self.index.search(&query)
        else:
            seen = self.index.glance(&query)
        for j in range(found.count):
            self.near[i * KNOWN + j] = found.points[j]
            kept += found.scores[j] < seen
        if kept < KNOWN:
            self.near[i * KNOWN + kept] = -1
        self.floor[i] = min(query.limit, seen)
        if found.count:
            self.score[i] = found.scores[0]
            self.propose(self.group[i], found.scores[0])
        return 0

    cdef Py_ssize_t list_waiting(self) noexcept nogil:
        cdef Py_ssize_t i, count = 0
        for i in range(self.n):
            self.queue[count] = i
            count += self.is_waiting(i)
        return count

    cdef int find_edges(self) except -1 nogil:
        """Leave each group's best edge first among some point's neighbours."""
        cdef Py_ssize_t i, count, blocks = (self.n + BLOCK - 1) // BLOCK
        self.thorough = False
        self.index.team.run(look_block, <void*>self, blocks)
        count = self.list_waiting() if self.index.quadratic else 0
        if count:
            self.index.prepare(self.queue, count)
            self.index.team.run(look_block, <void*>self, blocks)
            self.thorough = True
            for i in range(self.list_waiting()):
                self.look(self.queue[i])
                self.index.team.poll()
        return 0

    cdef Py_ssize_t join(self, Merge* out) noexcept nogil:
        """Add each group's best edge, and count those that joined two groups."""
        cdef Py_ssize_t i, g, groups = 0, count = 0
        cdef int a, b, group, rival
        for i in range(self.n):
            group = self.group[i]
            if (self.score[i] <= self.limit_for(i)) & (self.near[i * KNOWN] >= 0):
                rival = self.champion[group]
                if rival < 0 or self.score[i] < self.score[rival]:
                    self.champion[group] = i
            self.queue[groups] = i
            groups += (group == i) & (group != self.largest)
        self.best[self.largest], self.champion[self.largest] = bits_of(INFINITY), -1
        for g in range(groups):
            group = self.queue[g]
            i = self.champion[group]
            self.best[group], self.champion[group] = bits_of(INFINITY), -1
            a = find_root(self.parent, group)
            b = find_root(self.parent, self.group[self.near[i * KNOWN]])
            if a != b:
                a, b = min(a, b), max(a, b)
                self.parent[b] = a
                self.size[a] += self.size[b]
                if self.size[a] > self.size[self.largest]:
                    self.largest = a
                out[count] = Merge(i, self.near[i * KNOWN], self.score[i], 0)
                count += 1
        for i in range(self.n):  # a parent is always lower, and so is done already
            self.parent[i] = self.group[i] = self.parent[self.parent[i]]
        return count


cdef double offer(Query* query, Py_ssize_t other) except -1 nogil:
    cdef Search* found = <Search*>query.context
    cdef double score = (<Forest>found.forest).clusters.gap(query.slot, other)
    cdef int at = found.count
    if score <= query.limit:
        while at and (
            score < found.scores[at - 1]
            or (score == found.scores[at - 1] and other < found.points[at - 1])
        ):
            found.scores[at] = found.scores[at - 1]
            found.points[at] = found.points[at - 1]
            at -= 1
        found.scores[at], found.points[at] = score, other
        found.count = min(found.count + 1, <int>KNOWN)
        if found.count == KNOWN:
            query.limit = found.scores[found.count - 1]
    return score


cdef void recall_block(void* forest, Py_ssize_t block, int worker) noexcept nogil:
    cdef Py_ssize_t start = 32 * BLOCK * block
    (<Forest>forest).recall(start, min(start + 32 * BLOCK, (<Forest>forest).n))


cdef void look_block(void* forest, Py_ssize_t block, int worker) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(BLOCK * block, min(BLOCK * (block + 1), (<Forest>forest).n)):
        (<Forest>forest).look(i)


def span(Index index not None, double[:, ::1] merges not None):
    """Fill `merges` with a minimum spanning tree's edges."""
    cdef Forest forest = Forest(index)
    cdef Py_ssize_t i, n = forest.n, done = 0
    cdef Merge* out = <Merge*>&merges[0, 0]
    cdef double began = index.team.done
    with nogil:
        while done < n - 1:
            if done:
                index.regroup(forest.group)
                index.team.run(recall_block, <void*>forest, n // (32 * BLOCK) + 1)
            forest.find_edges()
            done += forest.join(out + done)
            index.team.done = began + (1 - began) * done / n
            index.team.poll()
        if not index.clusters.squared:
            for i in range(done):
                out[i].height = sqrt(out[i].height)
