"""A k-d tree of centroids, for few columns.

A merge moves one centroid and widens its boxes, and the tree is rebuilt when most of
its entries have merged. `nodes.pxd` has the layout.
"""

cimport cython
from libc.math cimport INFINITY

import numpy as np

from agglo._core.linkage.vector.capsule cimport fit_capsule
from agglo._core.linkage.vector.centroids cimport Clusters, variance_of
from agglo._core.linkage.vector.index cimport Batch, Index, Query
from agglo._core.linkage.vector.kdtree.batch cimport search_from
from agglo._core.linkage.vector.kdtree.build cimport split_node
from agglo._core.linkage.vector.kdtree.nodes cimport (
    CHUNK,
    FAN,
    MOST_COLUMNS,
    MOST_ENTRIES,
    Node,
    Tree,
    move,
    remove,
    tighten_h,
    widen,
)
from agglo._core.linkage.vector.kdtree.query cimport AnyWidth, Plane, walk_from
from agglo._core.runtime.simd cimport lowest_bit

# The tree is rebuilt when one entry in this many is left.
cdef Py_ssize_t REBUILD = 3

# Late searches cover more space than a point's search for its nearest. They are about
# as wide as a search up to this many times the nearest score.
cdef double WIDENING = 1.8
# A stored centroid is off by half a unit in the last place, and so is the query's.
# This is two units, which also covers the rounding of the query's box.
cdef double ROUNDING = 2.0**-51

# Capsules are fitted if searches would take more work than this for each point, which
# is a few times the work of fitting. In more columns, points hardly ever form lines.
cdef int LONG_SEARCH = 100, CAPSULE_COLUMNS = 4
# Nodes, or entries, in one block of work.
cdef Py_ssize_t NODES = 128, ENTRIES = 16384

WIDEST = MOST_COLUMNS


@cython.final
cdef class KdTree(Index):
    """The clusters, indexed by position."""

    cdef Tree tree
    cdef Py_ssize_t built, live

    def __init__(self, Clusters clusters not None):
        cdef Tree* tree = &self.tree
        cdef Py_ssize_t n = clusters.n
        if clusters.d > MOST_COLUMNS:
            raise ValueError(f"A k-d tree takes at most {WIDEST} columns.")
        self.clusters, self.team, tree.d = clusters, clusters.team, clusters.d
        tree.rounding = 0 if clusters.method.spanning else ROUNDING
        tree.weighted = clusters.method.grows_with_size or clusters.variance != NULL
        # A batch of searches fills its vectors however long a leaf is.
        is_narrow = tree.d < 4 and not clusters.method.spanning
        tree.leaf_size = CHUNK if is_narrow else MOST_ENTRIES
        # An odd number of cache lines spreads an entry over all the cache's sets.
        tree.stride = (n + 2 * CHUNK) // 16 * 16 + 8
        tree.box_size = 2 * FAN * (tree.d + 2)
        tree.entries = self.buffers.reals((tree.d + 2) * tree.stride)
        # A node has FAN children, or more entries than a leaf and only leaves.
        cdef Py_ssize_t most = n // (FAN - 1) + 2
        tree.nodes = <Node*>self.buffers.take(most, sizeof(Node))
        tree.boxes = self.buffers.reals(most * tree.box_size)
        tree.queue = self.buffers.ints(most)
        tree.slot_at, tree.link_at = self.buffers.ints(n), self.buffers.ints(n)
        tree.position_of = self.buffers.ints(n)
        self.live = n
        with nogil:
            self.team.run(place_block, <void*>self, (n - 1) // ENTRIES + 1)
            self.build()

    def order(self):
        """Return the slots in the tree's order, in which near ones are close."""
        cdef Tree* tree = &self.tree
        return np.array(<int[:self.live]>tree.slot_at)

    def adopt(self, Clusters clusters not None):
        """Switch to the same clusters, put in `order`."""
        cdef Tree* tree = &self.tree
        cdef Py_ssize_t i
        self.clusters = clusters
        for i in range(self.live):
            tree.slot_at[i] = tree.position_of[i] = i

    cdef inline void place(self, Py_ssize_t slot, Py_ssize_t at) noexcept nogil:
        cdef Tree* tree = &self.tree
        self.clusters.locate(slot, NULL, tree.entries + at, tree.stride)
        tree.entries[tree.d * tree.stride + at] = self.clusters.half_inverse_size(slot)
        tree.entries[(tree.d + 1) * tree.stride + at] = variance_of(self.clusters, slot)
        tree.slot_at[at], tree.position_of[slot] = slot, at

    cdef int build(self) except -1 nogil:
        """Build from the first `live` positions, large nodes a level at a time."""
        cdef Tree* tree = &self.tree
        cdef int end
        self.built, tree.nodes_made, tree.queued, tree.level_start = self.live, 1, 1, 0
        tree.nodes[0].parent, tree.queue[0] = -1, 0
        tree.nodes[0].start, tree.nodes[0].stop = 0, self.live
        while tree.level_start < tree.queued:
            end = tree.queued
            self.team.run(divide_block, tree, end - tree.level_start)
            tree.level_start = end
            self.team.poll()
        return 0

    cdef int search(self, Query* query) except -1 nogil:
        cdef int tests
        if self.tree.d == 2:
            tests = walk_from(<Plane*>NULL, &self.tree, query)
        else:
            tests = walk_from(<AnyWidth*>NULL, &self.tree, query)
        query.work += tests * self.clusters.work.costs.node
        return 0

    def probe(self, Py_ssize_t searches):
        """Return the mean work of some searches: how well the tree prunes."""
        cdef Py_ssize_t i, at
        cdef Query query
        cdef double total = 0
        with nogil:
            for i in range(searches):
                at = (2 * i + 1) * self.live // (2 * searches)
                query = Query(
                    self.tree.slot_at[at], INFINITY, keep_nearest,
                    <void*>self.clusters, 0,
                )
                self.search(&query)
                query.limit, query.offer, query.work = WIDENING * query.limit, ignore, 0
                self.search(&query)
                total += query.work
                self.team.poll()
        return total / searches

    cdef int set_components(self, const int* component) except -1 nogil:
        cdef Tree* tree = &self.tree
        cdef const double* below
        cdef int index, lane, link
        cdef bint mixed
        if tree.component == NULL:
            with gil:
                tree.component_under = self.buffers.reals(tree.nodes_made * FAN)
            for link in range(tree.nodes_made * FAN):
                tree.component_under[link] = -1
        tree.component = component
        self.team.run(mark_leaves, tree, (tree.nodes_made - 1) // NODES + 1)
        for index in range(tree.nodes_made - 1, 0, -1):  # children before parents
            below, mixed = tree.component_under + index * FAN, False
            for lane in range(1, lowest_bit(~tree.nodes[index].live)):
                mixed |= below[lane] != below[0]
            tree.component_under[tree.nodes[index].parent] = -1 if mixed else below[0]
        return 0

    cdef int search_batch(self, Batch* batch, bint quickly) except -1 nogil:
        cdef Py_ssize_t tests
        if self.tree.d == 2:
            tests = search_from(<Plane*>NULL, &self.tree, batch)
        else:
            tests = search_from(<AnyWidth*>NULL, &self.tree, batch)
        # These tests take an eighth of the time of those in `search`.
        batch.work += tests * self.clusters.work.costs.node / 8
        return 0

    cdef int expect(self, double work) except -1 nogil:
        cdef Tree* tree = &self.tree
        cdef Py_ssize_t links = tree.nodes_made * FAN
        if tree.capsules == NULL and tree.d <= CAPSULE_COLUMNS and (
            work > LONG_SEARCH * self.live
        ):
            with gil:
                tree.capsules = self.buffers.reals(links * (2 * tree.d + 1))
            self.team.run(fit_block, tree, (tree.nodes_made - 1) // FAN + 1)
        return 0

    cdef int merge(self, Py_ssize_t a, Py_ssize_t b, double score) except -1 nogil:
        cdef Tree* tree = &self.tree
        cdef Py_ssize_t stays = tree.position_of[b], gone = tree.position_of[a]
        # The union is nearer to its heavier part.
        if self.clusters.size[a] > self.clusters.size[b]:
            stays, gone = gone, stays
        self.clusters.merge(a, b)
        self.place(b, stays)
        widen(tree, stays)
        cdef int grown = tree.link_at[stays], shrunk = tree.link_at[gone]
        remove(tree, gone)
        self.live -= 1
        if REBUILD * self.live < self.built and self.live > tree.leaf_size:
            self.rebuild()
        elif self.clusters.method.grows_with_size:
            tighten_h(tree, grown)
            if shrunk != grown:
                tighten_h(tree, shrunk)
        return 0

    cdef void note_growth(self, Py_ssize_t slot) noexcept nogil:
        self.place(slot, self.tree.position_of[slot])
        tighten_h(&self.tree, self.tree.link_at[self.tree.position_of[slot]])

    cdef int rebuild(self) except -1 nogil:
        cdef Tree* tree = &self.tree
        cdef Py_ssize_t at, count = 0
        for at in range(self.built):
            if tree.slot_at[at] >= 0:
                move(tree, at, count)
                count += 1
        return self.build()


cdef void place_block(void* index, Py_ssize_t block, int worker) noexcept nogil:
    cdef Py_ssize_t slot, start = block * ENTRIES
    for slot in range(start, min(start + ENTRIES, (<KdTree>index).live)):
        (<KdTree>index).place(slot, slot)


cdef void divide_block(void* context, Py_ssize_t block, int worker) noexcept nogil:
    cdef Tree* tree = <Tree*>context
    split_node(tree, tree.queue[tree.level_start + block])


cdef void mark_leaves(void* context, Py_ssize_t block, int worker) noexcept nogil:
    """Set the components of the leaves of a few nodes."""
    cdef Tree* tree = <Tree*>context
    cdef Py_ssize_t index, lane, i, nodes = tree.nodes_made
    cdef const int* slots
    cdef double* under
    cdef Node* node
    cdef int first
    for index in range(block * NODES, min((block + 1) * NODES, nodes)):
        node, under = tree.nodes + index, tree.component_under + index * FAN
        for lane in range(lowest_bit(~node.live)):
            if node.child[lane] >= 0:
                continue
            slots = tree.slot_at + ~node.child[lane]
            first = tree.component[slots[0]]
            for i in range(node.count[lane] if under[lane] < 0 else 0):
                first = first if tree.component[slots[i]] == first else -1
            under[lane] = first


cdef void fit_block(void* context, Py_ssize_t block, int worker) noexcept nogil:
    """Fit the capsules of the children of a few nodes."""
    cdef Tree* tree = <Tree*>context
    cdef Py_ssize_t index, lane, start, nodes = tree.nodes_made
    cdef Node* node
    for index in range(block * FAN, min((block + 1) * FAN, nodes)):
        node = tree.nodes + index
        for lane in range(lowest_bit(~node.live)):
            start = node.child[lane]
            start = ~start if start < 0 else tree.nodes[start].start
            fit_capsule(
                tree.entries + start, tree.stride, node.count[lane], tree.d,
                tree.capsules + (index * FAN + lane) * (2 * tree.d + 1),
            )


cdef double keep_nearest(Query* query, Py_ssize_t other) except -1 nogil:
    cdef double score = (<Clusters>query.context).score(query.slot, other, INFINITY)
    query.limit = min(query.limit, score)
    return score


cdef double ignore(Query* query, Py_ssize_t other) except -1 nogil:
    return 0
