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
from libc.math cimport sqrt

from agglo._core.linkage.space cimport Merge
from agglo._core.linkage.vector.index cimport BATCH, NEAREST, Batch, Index
from agglo._core.linkage.vector.work cimport Work
from agglo._core.runtime.atomics cimport atomic_load, compare_and_swap, fetch_add
from agglo._core.runtime.buffers cimport Buffers
from agglo._core.runtime.simd cimport bits_of, from_bits
from agglo._core.structures.union_find cimport find_root

cdef enum:
    NONE = -1
    BLOCK = 512  # points that one thread searches from, in order
    SPAN = 32 * BLOCK  # points that one thread takes in a pass without searches
    # Before all points search, two samples of them do. The edges that a sample finds
    # shorten the later searches. Each pass has this many times the points of the last.
    SAMPLING = 64  # BLOCK / BATCH
    RECENT = 64  # components whose best edge a block remembers


cdef struct Edges:
    # From one point. The shortest comes last.
    double[NEAREST] scores
    int[NEAREST] points


cdef struct Best:
    int component
    double score


ctypedef void (*Pass)(Forest forest, Py_ssize_t start, Py_ssize_t stop) noexcept nogil


cdef inline void lower(Py_ssize_t* shared, Py_ssize_t value) noexcept nogil:
    """Lower a number that other threads may lower too."""
    cdef Py_ssize_t old = atomic_load(shared)
    while value < old and not compare_and_swap(shared, old, value):
        old = atomic_load(shared)


@cython.final
cdef class Forest:
    cdef Index index
    cdef Work work
    cdef Py_ssize_t n, components
    cdef Py_ssize_t too_high  # the bits of a score that no edge may reach
    # The largest component looks for no edge: the others' edges still join them all.
    cdef int largest
    # By point: the first `listed` of its `edges` may lead to other components. Every
    # other such edge scores at least `lower_bound`.
    cdef int* component
    cdef Edges* edges
    cdef unsigned char* listed
    cdef double* lower_bound
    # By component. `best` has the bits of its best score, which threads lower at any
    # time. `limit` is a copy from before the pass. `champion` is the lowest point that
    # has an edge with the best score, or n.
    cdef int* parent
    cdef int* size
    cdef Py_ssize_t* best
    cdef double* limit
    cdef Py_ssize_t* champion
    # The current pass of `for_all`, over `count` points or components.
    cdef Pass task
    cdef Py_ssize_t count
    # The current pass of `search_all`, and the work that it has done and may do.
    cdef Py_ssize_t step, spent
    cdef double allowed
    cdef int* waiting

    def __init__(self, Index index, double too_high):
        cdef Py_ssize_t n = index.clusters.n
        cdef Buffers buffers = index.buffers
        self.index, self.work, self.n = index, index.clusters.work, n
        self.components, self.too_high = n, bits_of(too_high)
        self.component, self.lower_bound = buffers.ints(n), buffers.reals(n)
        self.edges = <Edges*>buffers.take(n, sizeof(Edges))
        self.listed = <unsigned char*>buffers.take(n, 1)
        self.parent, self.size = buffers.ints(n), buffers.ints(n)
        self.best, self.limit = buffers.indices(n), buffers.reals(n)
        self.champion, self.waiting = buffers.indices(n), buffers.ints(n)
        with nogil:
            self.for_all(n, open_points)

    cdef int for_all(self, Py_ssize_t count, Pass task) except -1 nogil:
        """Share out a pass over all points, or over all components."""
        self.task, self.count = task, count
        return self.index.team.run(do_span, <void*>self, (count - 1) // SPAN + 1)

    cdef inline bint needs_search(self, Py_ssize_t i) noexcept nogil:
        return self.lower_bound[i] < self.limit[self.component[i]]

    cdef void keep(self, const Batch* batch) noexcept nogil:
        """Remember what a batch of searches found, and propose its shortest edges."""
        cdef int i, j, q, other
        for q in range(batch.count):
            i = batch.slots[q]
            self.lower_bound[i] = batch.limits[q]
            if batch.points[0][q] == NONE:
                continue
            for j in range(NEAREST):  # an empty place leads to the point itself
                other = <int>batch.points[NEAREST - 1 - j][q]
                self.edges[i].scores[j] = batch.scores[NEAREST - 1 - j][q]
                self.edges[i].points[j] = i if other == NONE else other
            self.listed[i] = NEAREST
            lower(self.best + self.component[i], bits_of(batch.scores[0][q]))

    cdef void search_block(self, Py_ssize_t block) noexcept nogil:
        # An edge that this block finds lowers the block's limits at once. A small cache
        # is enough for these edges, since neighbouring points belong to few components.
        cdef Best[RECENT] recent
        cdef Best* find
        cdef Batch batch
        cdef Py_ssize_t q, i = block * BLOCK * max(self.step // SAMPLING, 1)
        cdef Py_ssize_t stop = min(i + BLOCK, self.n)
        cdef double limit
        cdef int component
        if atomic_load(&self.spent) > self.allowed:
            return
        for q in range(RECENT):
            recent[q].component = NONE
        batch.work = 0
        while i < stop:
            batch.count = 0
            while i < stop and batch.count < BATCH:
                component = self.component[i]
                limit, find = self.limit[component], &recent[component % RECENT]
                limit = find.score if find.component == component else limit
                batch.slots[batch.count], batch.limits[batch.count] = i, limit
                batch.count += self.lower_bound[i] < limit
                i += 1
            if batch.count:
                self.index.search_batch(&batch, True)
                self.keep(&batch)
            if self.step > 1:  # a sample takes only one batch from a block
                break
            for q in range(batch.count):
                component = self.component[batch.slots[q]]
                find = &recent[component % RECENT]
                if find.component != component or batch.scores[0][q] < find.score:
                    find[0] = Best(component, batch.scores[0][q])
        fetch_add(&self.spent, <Py_ssize_t>batch.work)

    cdef int search_all(self, Py_ssize_t step) except -1 nogil:
        """Search quickly from about one point in `step`, a power of SAMPLING."""
        cdef Py_ssize_t blocks = (self.n - 1) // (BLOCK * max(step // SAMPLING, 1)) + 1
        self.step, self.spent = step, 0
        self.allowed = self.work.allowed - self.work.spent
        self.index.team.run(search_block, <void*>self, blocks)
        # How far a pass overshoots its budget depends on the threads' timing.
        self.work.spend(min(<double>self.spent, self.allowed + 1))
        if step > 1:
            self.index.expect(<double>self.spent * SAMPLING)
            self.for_all(self.components, update_limits)
        return 0

    cdef Py_ssize_t list_waiting(self) except -1 nogil:
        cdef Py_ssize_t i, count = 0
        self.for_all(self.components, update_limits)
        for i in range(self.n):
            self.waiting[count] = i
            count += self.needs_search(i)
        return count

    cdef int find_edges(self) except -1 nogil:
        """Make each component's shortest edge the last edge of one of its points."""
        cdef Py_ssize_t i, count
        cdef Batch batch
        cdef int component
        self.for_all(self.components, update_limits)
        if self.components * BLOCK < self.n:  # so components reach across blocks
            self.search_all(SAMPLING * SAMPLING)
            self.search_all(SAMPLING)
        self.search_all(1)
        count = self.list_waiting() if self.index.quadratic else 0
        if not count:
            return 0
        self.index.prepare(self.waiting, count)
        self.search_all(1)
        for i in range(self.list_waiting()):
            if self.needs_search(self.waiting[i]):
                component = self.component[self.waiting[i]]
                batch.slots[0], batch.limits[0] = self.waiting[i], self.limit[component]
                batch.count, batch.work = 1, 0
                self.index.search_batch(&batch, False)
                self.keep(&batch)
                self.work.spend(batch.work)
                self.limit[component] = from_bits(self.best[component])
            self.index.team.poll()
        return 0

    cdef int join(self, Merge* out) except -1 nogil:
        """Add each component's shortest edge, unless equal edges close a cycle."""
        cdef Py_ssize_t i, c, count = 0
        cdef int a, b, other, last
        self.for_all(self.n, find_champions)
        for c in range(self.components):
            self.parent[c] = c
        for c in range(self.components):
            i = self.champion[c]
            if c == self.largest or i == self.n:
                continue
            last = self.listed[i] - 1
            other = self.edges[i].points[last]
            a = find_root(self.parent, c)
            b = find_root(self.parent, self.component[other])
            if a != b:
                self.parent[max(a, b)] = min(a, b)
                out[0] = Merge(i, other, self.edges[i].scores[last], 0)
                out += 1
        # Number the new components in `parent`. A parent is lower, so it is done first.
        for c in range(self.components):
            a, b = self.parent[c], self.size[c]
            self.parent[c], self.size[c] = count, 0
            count += a == c
            self.parent[c] = self.parent[a]
            self.size[self.parent[c]] += b
        self.components, self.largest = count, 0
        for c in range(count):
            self.best[c], self.champion[c] = self.too_high, self.n
            if self.size[c] > self.size[self.largest]:
                self.largest = c
        return self.for_all(self.n, renumber)


cdef void open_points(Forest self, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(start, stop):
        self.component[i], self.listed[i], self.lower_bound[i] = i, 0, 0
        self.best[i], self.size[i], self.champion[i] = self.too_high, 1, self.n


cdef void update_limits(Forest self, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
    cdef Py_ssize_t c
    for c in range(start, stop):
        self.limit[c] = 0 if c == self.largest else from_bits(self.best[c])


cdef void reuse_edges(Forest self, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
    """Drop the edges that now lead into a point's own component. Propose the next."""
    cdef Py_ssize_t i
    cdef int j, count, own, other
    for i in range(start, stop):
        count, own = self.listed[i], self.component[i]
        if count:
            count = 0
            for j in range(NEAREST):  # a fixed loop, with no branch to predict
                other = self.component[self.edges[i].points[j]]
                count = count if other == own else j + 1
            self.listed[i] = count
            if count:
                lower(self.best + own, bits_of(self.edges[i].scores[count - 1]))


cdef void find_champions(Forest self, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
    cdef Py_ssize_t i
    cdef int count, own
    for i in range(start, stop):
        count, own = self.listed[i], self.component[i]
        if count and bits_of(self.edges[i].scores[count - 1]) == self.best[own]:
            lower(self.champion + own, i)


cdef void renumber(Forest self, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(start, stop):
        self.component[i] = self.parent[self.component[i]]


cdef void do_span(void* forest, Py_ssize_t block, int worker) noexcept nogil:
    cdef Py_ssize_t start = SPAN * block, count = (<Forest>forest).count
    (<Forest>forest).task(<Forest>forest, start, min(start + SPAN, count))


cdef void search_block(void* forest, Py_ssize_t block, int worker) noexcept nogil:
    (<Forest>forest).search_block(block)


def grow_tree(Index index not None, double[:, ::1] merges not None, double ceiling):
    """Write a minimum spanning tree's edges, leaving out those above `ceiling`."""
    ceiling = max(ceiling, 1e-150)  # whose square is still a number
    # Only scores below the limit are found, so raise it by more than rounding.
    ceiling *= (1 if index.clusters.squared else ceiling) * (1 + 2.0**-40)
    cdef Forest forest = Forest(index, ceiling)
    cdef Py_ssize_t i, n = forest.n, before = n + 1
    cdef Merge* out = <Merge*>&merges[0, 0]
    cdef double share = 0.3  # of the budget, for the first round's searches
    cdef double began = index.team.done
    with nogil:
        while 1 < forest.components < before:
            before = forest.components
            forest.work.note_progress(share)
            index.set_components(forest.component)
            forest.for_all(n, reuse_edges)
            forest.find_edges()
            forest.join(out + n - forest.components)
            share = 1 - forest.components / <double>n
            index.team.done = began + (1 - began) * share
            index.team.poll()
        if not index.clusters.squared:
            for i in range(n - forest.components):
                out[i].height = sqrt(out[i].height)
