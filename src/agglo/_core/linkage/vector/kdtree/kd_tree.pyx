"""A k-d tree of centroids, for few columns.

A merge moves one centroid and widens its boxes, and the tree is rebuilt when most of
its entries have merged. `nodes.pxd` has the layout.
"""

cimport cython
from libc.math cimport INFINITY
from libc.string cimport memset

import numpy as np

from agglo._core.linkage.vector.capsule cimport fit_capsule
from agglo._core.linkage.vector.centroids cimport Clusters, variance_of
from agglo._core.linkage.vector.index cimport Index, Query
from agglo._core.linkage.vector.kdtree.build cimport split_node
from agglo._core.linkage.vector.kdtree.nodes cimport (
    CHUNK,
    FAN,
    MOST_COLUMNS,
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

# Capsules are fitted once components are this large, since only then can searches
# between them be long. In more columns than this, points hardly ever form lines.
cdef int LARGE_COMPONENT = 512, CAPSULE_COLUMNS = 4

WIDEST = MOST_COLUMNS


@cython.final
cdef class KdTree(Index):
    """The clusters, indexed by position."""

    cdef Tree tree
    cdef Py_ssize_t built, live

    def __init__(self, Clusters clusters not None):
        cdef Tree* tree = &self.tree
        cdef Py_ssize_t slot, n = clusters.n
        if clusters.d > MOST_COLUMNS:
            raise ValueError(f"A k-d tree takes at most {WIDEST} columns.")
        self.clusters, self.team, tree.d = clusters, clusters.team, clusters.d
        tree.rounding = 0 if clusters.method.spanning else ROUNDING
        tree.weighted = clusters.method.grows_with_size or clusters.variance != NULL
        tree.leaf_size = CHUNK if tree.d < 4 else 2 * CHUNK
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
            for slot in range(n):
                self.place(slot, slot)
                if slot % 65536 == 0:
                    self.team.poll()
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
        cdef Node* node
        cdef int index, lane, i, count, large = 0
        cdef bint mixed
        if tree.component_at == NULL:
            with gil:
                tree.component_at = self.buffers.reals(tree.stride)
                tree.component_under = self.buffers.reals(tree.nodes_made * FAN)
            memset(tree.component_at, 0, tree.stride * sizeof(double))
            memset(tree.component_under, 0, tree.nodes_made * FAN * sizeof(double))
        for i in range(self.live):
            tree.component_at[i] = component[tree.slot_at[i]]
        for index in range(tree.nodes_made - 1, -1, -1):  # children before parents
            node = tree.nodes + index
            for lane in range(lowest_bit(~node.live)):
                if node.child[lane] < 0:
                    below = tree.component_at + ~node.child[lane]
                    count = node.count[lane]
                else:
                    below = tree.component_under + node.child[lane] * FAN
                    count = lowest_bit(~tree.nodes[node.child[lane]].live)
                mixed = False
                for i in range(1, count):
                    mixed |= below[i] != below[0]
                tree.component_under[index * FAN + lane] = -1 if mixed else below[0]
                large += not mixed and node.count[lane] >= LARGE_COMPONENT
        if large > 1 and tree.capsules == NULL and tree.d <= CAPSULE_COLUMNS:
            with gil:
                tree.capsules = self.buffers.reals(
                    tree.nodes_made * FAN * (2 * tree.d + 1)
                )
            self.team.run(fit_block, tree, (tree.nodes_made + FAN - 1) // FAN)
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


cdef void divide_block(void* context, Py_ssize_t block, int worker) noexcept nogil:
    cdef Tree* tree = <Tree*>context
    split_node(tree, tree.queue[tree.level_start + block])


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
