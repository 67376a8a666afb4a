"""Single linkage by Borůvka's algorithm (1926), on any index.

In each round every component of the forest finds its shortest edge to another, and
those edges join the tree. March, Ram and Gray (KDD 2010) do this with a k-d tree.
Here each point also remembers a few near points of other components, and a lower
bound on all the rest, so most points need no search in most rounds.

A search looks only for edges shorter than its component's best, so equal edges cost
nothing. Threads see each other's edges only between passes. The tree and the count
of work therefore do not depend on their timing.
"""

cimport cython
from libc.math cimport INFINITY, sqrt

from agglo._core.linkage.space cimport Merge
from agglo._core.linkage.vector.centroids cimport Clusters
from agglo._core.linkage.vector.index cimport Index, Query
from agglo._core.runtime.atomics cimport atomic_load, compare_and_swap, fetch_add
from agglo._core.runtime.buffers cimport Buffers
from agglo._core.runtime.simd cimport bits_of, from_bits
from agglo._core.structures.union_find cimport find_root

cdef enum:
    NONE = -1
    REMEMBERED = 4  # neighbours of each point
    BLOCK = 256  # points that one thread searches from, in order
    # A first pass searches from one point in this many, to limit the others' searches.
    SAMPLING = 32

# Multiplying by this gives the next number down, or the one after it.
cdef double JUST_BELOW = 1 - 2.0**-52


cdef struct Search:
    void* clusters
    int count
    int[REMEMBERED + 1] points
    double[REMEMBERED + 1] scores


cdef struct Best:
    int component
    double score


@cython.final
cdef class Forest:
    cdef Index index
    cdef Clusters clusters
    cdef Py_ssize_t n
    cdef Py_ssize_t too_high  # the bits of a score that no edge may reach
    # The largest component looks for no edge: the others' edges still join them all.
    cdef int largest
    # By point. `near` lists its nearest in other components, in order, and ends with
    # NONE. All that are not listed score above `lower_bound`.
    cdef int* component
    cdef int* parent
    cdef int* near
    cdef double* lower_bound
    # By point: the other end of its shortest known edge, or NONE, and that score.
    cdef int* partner
    cdef double* score
    # By component. `best` has the bits of its best score, which threads lower at any
    # time. `limit` is a copy from before the pass. `champion` is the point that has it.
    cdef int* size
    cdef Py_ssize_t* best
    cdef double* limit
    cdef int* champion
    cdef int* roots
    cdef Py_ssize_t components
    # The current pass: the step from point to point, the work done and allowed.
    cdef Py_ssize_t step, spent
    cdef double allowed
    cdef int* waiting

    def __init__(self, Index index, double too_high):
        cdef Py_ssize_t i, n = index.clusters.n
        cdef Buffers buffers = index.buffers
        self.index, self.clusters, self.n, self.components = index, index.clusters, n, n
        self.too_high = bits_of(too_high)
        self.component, self.parent = buffers.ints(n), buffers.ints(n)
        self.near, self.lower_bound = buffers.ints(n * REMEMBERED), buffers.reals(n)
        self.partner, self.score = buffers.ints(n), buffers.reals(n)
        self.best, self.limit = buffers.indices(n), buffers.reals(n)
        self.champion, self.size = buffers.ints(n), buffers.ints(n)
        self.roots, self.waiting = buffers.ints(n), buffers.ints(n)
        for i in range(n):
            self.component[i] = self.parent[i] = self.roots[i] = i
            self.near[i * REMEMBERED] = self.partner[i] = self.champion[i] = NONE
            self.best[i], self.size[i], self.lower_bound[i] = self.too_high, 1, -1

    cdef inline void propose(self, int component, double score) noexcept nogil:
        cdef Py_ssize_t* best = self.best + component
        cdef Py_ssize_t old = atomic_load(best)
        while bits_of(score) < old and not compare_and_swap(best, old, bits_of(score)):
            old = atomic_load(best)

    cdef void update_limits(self) noexcept nogil:
        cdef Py_ssize_t i
        for i in range(self.components):
            self.limit[self.roots[i]] = from_bits(self.best[self.roots[i]]) * JUST_BELOW
        self.limit[self.largest] = -1

    cdef void reuse_neighbours(self, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
        """Give points their shortest remembered edges that still leave a component."""
        cdef Py_ssize_t i, j, kept
        cdef int* near
        for i in range(start, stop):
            near, kept = self.near + i * REMEMBERED, 0
            for j in range(REMEMBERED):
                if near[j] == NONE:
                    break
                near[kept] = near[j]
                kept += self.component[near[j]] != self.component[i]
            if kept < REMEMBERED:
                near[kept] = NONE
            if kept:
                if near[0] != self.partner[i]:
                    self.score[i] = self.clusters.squared_distance(i, near[0])
                self.propose(self.component[i], self.score[i])
            self.partner[i] = near[0]

    cdef inline bint needs_search(self, Py_ssize_t i, double limit) noexcept nogil:
        return (self.near[i * REMEMBERED] == NONE) & (self.lower_bound[i] < limit)

    cdef double search(self, Py_ssize_t i, double limit, bint quickly) except -1 nogil:
        """Look for edges from a point that score at most `limit`; return the work."""
        cdef Search found
        cdef Py_ssize_t j, kept = 0
        cdef Query query = Query(i, limit, offer, &found, 0)
        cdef double seen = INFINITY
        found.clusters, found.count = <void*>self.clusters, 0
        if quickly:
            seen = self.index.search_quickly(&query)
        else:
            self.index.search(&query)
        for j in range(found.count):
            self.near[i * REMEMBERED + j] = found.points[j]
            kept += found.scores[j] < seen
        if kept < REMEMBERED:
            self.near[i * REMEMBERED + kept] = NONE
        self.lower_bound[i] = min(query.limit, seen * JUST_BELOW) if seen else -1
        if found.count:
            self.partner[i], self.score[i] = found.points[0], found.scores[0]
            self.propose(self.component[i], found.scores[0])
        return query.work

    cdef void search_block(self, Py_ssize_t block) noexcept nogil:
        # An edge that this block finds lowers the block's limits at once. A small cache
        # is enough for these edges, since neighbouring points belong to few components.
        cdef Best[64] finds
        cdef Best* find
        cdef Py_ssize_t i, start = block * BLOCK * self.step
        cdef double limit, work = 0
        if atomic_load(&self.spent) > self.allowed:
            return
        for i in range(64):
            finds[i].component = NONE
        for i from start <= i < min(start + BLOCK * self.step, self.n) by self.step:
            limit, find = self.limit[self.component[i]], &finds[self.component[i] % 64]
            if not self.needs_search(i, limit):
                continue
            if find.component == self.component[i]:
                limit = min(limit, find.score * JUST_BELOW)
            if self.lower_bound[i] < limit:
                work += self.search(i, limit, True)
                if self.partner[i] != NONE and self.score[i] <= limit:
                    find[0] = Best(self.component[i], self.score[i])
        fetch_add(&self.spent, <Py_ssize_t>work)

    cdef int search_all(self, Py_ssize_t step) except -1 nogil:
        """Search quickly from every point whose number is a multiple of `step`."""
        cdef Py_ssize_t blocks = (self.n - 1) // (BLOCK * step) + 1
        self.step, self.spent = step, 0
        self.allowed = self.clusters.work.allowed - self.clusters.work.spent
        self.index.team.run(search_block, <void*>self, blocks)
        # How far a pass overshoots its budget depends on the threads' timing.
        self.clusters.work.spend(min(<double>self.spent, self.allowed + 1))
        self.update_limits()
        return 0

    cdef Py_ssize_t list_waiting(self) noexcept nogil:
        cdef Py_ssize_t i, count = 0
        for i in range(self.n):
            self.waiting[count] = i
            count += self.needs_search(i, self.limit[self.component[i]])
        return count

    cdef int find_edges(self) except -1 nogil:
        """Make each component's shortest edge the edge of one of its points."""
        cdef Py_ssize_t i, point, count
        cdef double* limit
        self.update_limits()
        if self.components * BLOCK < self.n:  # so components reach across blocks
            self.search_all(SAMPLING)
        self.search_all(1)
        count = self.list_waiting() if self.index.quadratic else 0
        if count:
            self.index.prepare(self.waiting, count)
            self.search_all(1)
            for i in range(self.list_waiting()):
                point = self.waiting[i]
                limit = self.limit + self.component[point]
                if self.needs_search(point, limit[0]):
                    self.clusters.work.spend(self.search(point, limit[0], False))
                    limit[0] = from_bits(self.best[self.component[point]]) * JUST_BELOW
                self.index.team.poll()
        return 0

    cdef void join(self, Merge* out) noexcept nogil:
        """Add each component's shortest edge, unless equal edges close a cycle."""
        cdef Py_ssize_t i, k, count = 0
        cdef int a, b, root, resting = self.largest
        for i in range(self.n - 1, -1, -1):  # so the lowest point wins a tie
            root = self.component[i]
            if (self.partner[i] != NONE) & (bits_of(self.score[i]) == self.best[root]):
                self.champion[root] = i
        for k in range(self.components):
            root = self.roots[k]
            i, self.best[root] = self.champion[root], self.too_high
            self.champion[root] = NONE
            if root == resting or i == NONE:
                continue
            a = find_root(self.parent, root)
            b = find_root(self.parent, self.component[self.partner[i]])
            if a != b:
                a, b = min(a, b), max(a, b)
                self.parent[b] = a
                self.size[a] += self.size[b]
                if self.size[a] > self.size[self.largest]:
                    self.largest = a
                out[count] = Merge(i, self.partner[i], self.score[i], 0)
                count += 1
        self.components = 0
        for i in range(self.n):  # a parent is always lower, and so is done already
            self.parent[i] = self.component[i] = self.parent[self.parent[i]]
            self.roots[self.components] = i
            self.components += self.parent[i] == i


cdef double offer(Query* query, Py_ssize_t other) except -1 nogil:
    cdef Search* found = <Search*>query.context
    cdef double score = (<Clusters>found.clusters).squared_distance(query.slot, other)
    cdef int at = found.count
    query.work += (<Clusters>found.clusters).work.costs.centroids
    if score <= query.limit:
        while at and score < found.scores[at - 1]:
            found.scores[at] = found.scores[at - 1]
            found.points[at] = found.points[at - 1]
            at -= 1
        found.scores[at], found.points[at] = score, other
        found.count = min(found.count + 1, <int>REMEMBERED)
        if found.count == REMEMBERED:
            query.limit = found.scores[found.count - 1] * JUST_BELOW
    return score


cdef void reuse_block(void* forest, Py_ssize_t block, int worker) noexcept nogil:
    cdef Py_ssize_t start = 16 * BLOCK * block, n = (<Forest>forest).n
    (<Forest>forest).reuse_neighbours(start, min(start + 16 * BLOCK, n))


cdef void search_block(void* forest, Py_ssize_t block, int worker) noexcept nogil:
    (<Forest>forest).search_block(block)


def grow_tree(Index index not None, double[:, ::1] merges not None, double ceiling):
    """Write a minimum spanning tree's edges, leaving out those above `ceiling`."""
    ceiling = max(ceiling, 1e-150)  # whose square is still a number
    ceiling *= (1 if index.clusters.squared else ceiling) * (1 + 2.0**-40)
    cdef Forest forest = Forest(index, ceiling)
    cdef Py_ssize_t i, n = forest.n, before = n + 1
    cdef Merge* out = <Merge*>&merges[0, 0]
    cdef double share = 0.3, began = index.team.done  # for the first round's searches
    with nogil:
        while 1 < forest.components < before:
            before = forest.components
            index.clusters.work.note_progress(share)
            if forest.components < n:
                index.set_components(forest.component)
                index.team.run(reuse_block, <void*>forest, n // (16 * BLOCK) + 1)
            forest.find_edges()
            forest.join(out + n - forest.components)
            share = 1 - forest.components / <double>n
            index.team.done = began + (1 - began) * share
            index.team.poll()
        if not index.clusters.squared:
            for i in range(n - forest.components):
                out[i].height = sqrt(out[i].height)
