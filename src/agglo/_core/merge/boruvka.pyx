"""Single linkage by Borůvka's algorithm, on any index.

In each round every group of points finds its shortest edge to another group, and
those edges join the tree. Each point remembers a few near outsiders and a floor
under all the rest, so most points need no search in most rounds. Of equal edges the
one between the lowest points is taken, which leaves nothing to the threads' timing.
"""

cimport cython
from libc.math cimport INFINITY, sqrt
from libc.stdint cimport int64_t

from agglo._core.merge.clusters cimport Clusters
from agglo._core.merge.forest cimport find_root
from agglo._core.merge.index cimport Index, Query
from agglo._core.merge.space cimport Merge
from agglo._core.simd cimport bits_of, from_bits

cdef extern from * nogil:
    int RELAXED "__ATOMIC_RELAXED"
    int64_t peek "__atomic_load_n"(int64_t*, int)
    void poke "__atomic_store_n"(int64_t*, int64_t, int)

cdef enum:
    MOST_KNOWN = 8
    BLOCK = 64


cdef struct Search:
    void* forest
    int wanted, count
    int[MOST_KNOWN + 1] points
    double[MOST_KNOWN + 1] scores


@cython.final
cdef class Forest:
    cdef Index index
    cdef Clusters clusters
    cdef Py_ssize_t n, known
    cdef bint thorough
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

    def __init__(self, Index index, Py_ssize_t known):
        cdef Py_ssize_t i, n = index.clusters.n
        self.index, self.clusters, self.n, self.known = index, index.clusters, n, known
        self.group, self.parent = index.buffers.ints(n), index.buffers.ints(n)
        self.near, self.queue = index.buffers.ints(n * known), index.buffers.ints(n)
        self.score, self.floor = index.buffers.reals(n), index.buffers.reals(n)
        self.best = <int64_t*>index.buffers.take(n, sizeof(int64_t))
        self.champion = index.buffers.ints(n)
        for i in range(n):
            self.group[i] = self.parent[i] = self.queue[i] = i
            self.near[i * known], self.floor[i] = -1, 0
            self.best[i] = bits_of(INFINITY)

    cdef inline void propose(self, int group, double score) noexcept nogil:
        # A lost update only leaves a looser limit, so no lock is needed.
        if bits_of(score) < peek(self.best + group, RELAXED):
            poke(self.best + group, bits_of(score), RELAXED)

    cdef void recall(self, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
        """Drop the neighbours that are no longer outsiders."""
        cdef Py_ssize_t i, j, kept
        cdef int* near
        cdef int first
        for i in range(start, stop):
            near, kept = self.near + i * self.known, 0
            first = near[0]
            if first < 0:
                continue
            for j in range(self.known):
                if near[j] < 0:
                    break
                near[kept] = near[j]
                kept += self.group[near[j]] != self.group[i]
            if kept < self.known:
                near[kept] = -1
            if kept:
                if near[0] != first:
                    self.score[i] = self.clusters.gap(i, near[0])
                self.propose(self.group[i], self.score[i])

    cdef inline double limit_for(self, Py_ssize_t i) noexcept nogil:
        return from_bits(peek(self.best + self.group[i], RELAXED))

    cdef inline bint is_waiting(self, Py_ssize_t i) noexcept nogil:
        return self.near[i * self.known] < 0 and self.floor[i] <= self.limit_for(i)

    cdef int look(self, Py_ssize_t i) except -1 nogil:
        """Search from a point that might have its group's best edge."""
        cdef Search found
        cdef Py_ssize_t j, kept = 0
        if not self.is_waiting(i):
            return 0
        found.forest, found.wanted, found.count = <void*>self, self.known, 0
        cdef Query query = Query(i, self.limit_for(i), offer, &found)
        cdef double seen = INFINITY
        if self.thorough:
            self.index.search(&query)
        else:
            # Looking further than this round needs raises the floor for the next.
            query.limit *= 2.5
            seen = self.index.glance(&query)
        for j in range(found.count):
            self.near[i * self.known + j] = found.points[j]
            kept += found.scores[j] < seen
        if kept < self.known:
            self.near[i * self.known + kept] = -1
        self.floor[i] = min(query.limit, seen)
        if found.count:
            self.score[i] = found.scores[0]
            self.propose(self.group[i], found.scores[0])
        return 0

    cdef int find_edges(self) except -1 nogil:
        """Leave each group's best edge first among some point's neighbours."""
        cdef Py_ssize_t i, attempt, count
        self.thorough = False
        self.index.team.run(look_block, <void*>self, (self.n + BLOCK - 1) // BLOCK)
        if not self.index.quadratic:
            return 0
        for attempt in range(2):
            count = 0
            for i in range(self.n):
                self.queue[count] = i
                count += self.is_waiting(i)
            if attempt == 0 and count:
                self.index.prepare(self.queue, count)
                self.index.team.run(
                    look_block, <void*>self, (self.n + BLOCK - 1) // BLOCK
                )
        self.thorough = True
        for i in range(count):
            self.look(self.queue[i])
            self.index.team.poll()
        return 0

    cdef Py_ssize_t join(self, Merge* out) noexcept nogil:
        """Add each group's best edge, and count those that joined two groups."""
        cdef Py_ssize_t i, count = 0
        cdef int a, b, group, rival
        for i in range(self.n):
            self.champion[i] = -1
        for i in range(self.n):
            group = self.group[i]
            if self.near[i * self.known] >= 0:
                rival = self.champion[group]
                if rival < 0 or self.score[i] < self.score[rival]:
                    self.champion[group] = i
        for group in range(self.n):
            i = self.champion[group]
            if i >= 0:
                a = find_root(self.parent, group)
                b = find_root(self.parent, self.group[self.near[i * self.known]])
                if a != b:
                    self.parent[max(a, b)] = min(a, b)
                    out[count] = Merge(i, self.near[i * self.known], self.score[i], 0)
                    count += 1
                self.best[group] = bits_of(INFINITY)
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
        found.count = min(found.count + 1, found.wanted)
        if found.count == found.wanted:
            query.limit = found.scores[found.count - 1]
    return score


cdef void recall_block(void* forest, Py_ssize_t block, int worker) noexcept nogil:
    cdef Py_ssize_t start = 64 * BLOCK * block
    (<Forest>forest).recall(start, min(start + 64 * BLOCK, (<Forest>forest).n))


cdef void look_block(void* forest, Py_ssize_t block, int worker) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(BLOCK * block, min(BLOCK * (block + 1), (<Forest>forest).n)):
        (<Forest>forest).look(i)


def span(Index index not None, double[:, ::1] merges not None, int known):
    """Fill `merges` with a minimum spanning tree's edges.

    Each point remembers up to `known` neighbours, which is at most 8.
    """
    cdef Forest forest = Forest(index, min(known, <int>MOST_KNOWN))
    cdef Py_ssize_t i, n = forest.n, done = 0
    cdef Merge* out = <Merge*>&merges[0, 0]
    cdef double began = index.team.done
    with nogil:
        while done < n - 1:
            if done:
                index.regroup(forest.group)
                index.team.run(recall_block, <void*>forest, n // (64 * BLOCK) + 1)
            forest.find_edges()
            done += forest.join(out + done)
            index.team.done = began + (1 - began) * done / n
            index.team.poll()
        if not index.clusters.squared:
            for i in range(done):
                out[i].height = sqrt(out[i].height)
