"""A k-d tree of centroids, for few columns.

A merge moves one centroid and widens its boxes, and the tree is rebuilt when most
of it is dead. `boxes.pxd` has the layout.
"""

cimport cython
from libc.math cimport INFINITY

import numpy as np

from agglo._core.linkage.lance_williams cimport SINGLE, WARD
from agglo._core.linkage.vector.centroids cimport Clusters, are_twins
from agglo._core.linkage.vector.index cimport Index, Query
from agglo._core.linkage.vector.kdtree.build cimport divide
from agglo._core.linkage.vector.kdtree.nodes cimport (
    FAN,
    GROUP,
    MOST_COLUMNS,
    Node,
    Tree,
    box_of,
    lower_ease,
    move,
    remove,
    widen,
)
from agglo._core.linkage.vector.kdtree.query cimport AnyWidth, Plane, walk_from
from agglo._core.runtime.simd cimport lowest_bit

# The tree is rebuilt when one entry in this many is left.
cdef Py_ssize_t REBUILD = 3

WIDEST = MOST_COLUMNS


@cython.final
cdef class KdTree(Index):
    """The clusters, indexed by position. `origin` is a point among them."""

    cdef Tree tree
    cdef Py_ssize_t built, live
    cdef double[MOST_COLUMNS] origin

    def __init__(self, Clusters clusters not None, const double[::1] origin not None):
        cdef Tree* tree = &self.tree
        cdef Py_ssize_t k, slot, n = clusters.n
        if clusters.d > MOST_COLUMNS:
            raise ValueError(f"A k-d tree takes at most {WIDEST} columns.")
        self.clusters, self.team, tree.d = clusters, clusters.team, clusters.d
        # Points need no rounding, but a centroid's grows with its distance from here.
        for k in range(tree.d):
            self.origin[k] = 0 if clusters.method == SINGLE else origin[k]
        tree.rounding = 0 if clusters.method == SINGLE else 4e-16
        tree.weighted = clusters.method == WARD or clusters.spreading
        tree.eases_vary = tree.weighted or clusters.reach != NULL
        tree.leaf_size = GROUP if tree.d < 4 else 2 * GROUP
        tree.stride = (n + 2 * GROUP) // 16 * 16 + 8
        tree.box_size = 2 * FAN * (tree.d + 2)
        tree.entries = self.buffers.reals((tree.d + 2) * tree.stride)
        # A node has FAN children, or more entries than a leaf and only leaves.
        cdef Py_ssize_t most = n // (FAN - 1) + 2
        tree.nodes = <Node*>self.buffers.take(most, sizeof(Node))
        tree.boxes = self.buffers.reals(most * tree.box_size)
        tree.queue = self.buffers.ints(most)
        tree.slot_at, tree.link_at = self.buffers.ints(n), self.buffers.ints(n)
        tree.position_of = self.buffers.ints(n)
        with nogil:
            for slot in range(n):
                if clusters.is_indexed(slot):
                    self.place(slot, self.live)
                    self.live += 1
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
        self.clusters.locate(slot, self.origin, tree.entries + at, tree.stride)
        tree.entries[tree.d * tree.stride + at] = self.clusters.ease(slot)
        tree.entries[(tree.d + 1) * tree.stride + at] = self.clusters.extra(slot)
        tree.slot_at[at], tree.position_of[slot] = slot, at

    cdef int build(self) except -1 nogil:
        """Build from the first `live` positions, large nodes a level at a time."""
        cdef Tree* tree = &self.tree
        cdef int end
        self.built, tree.nodes_made, tree.queued, tree.wave = self.live, 1, 1, 0
        tree.nodes[0].parent, tree.queue[0] = -1, 0
        tree.nodes[0].start, tree.nodes[0].stop = 0, self.live
        while tree.wave < tree.queued:
            end = tree.queued
            self.team.run(divide_block, tree, end - tree.wave)
            tree.wave = end
            self.team.poll()
        return 0

    cdef inline Py_ssize_t walk(self, Query* query, bint back) except -1 nogil:
        cdef Tree* tree = &self.tree
        # With the number of columns a constant, the compiler unrolls the loops.
        if tree.d == 2:
            return walk_from(<Plane*>NULL, tree, query, back)
        return walk_from(<AnyWidth*>NULL, tree, query, back)

    cdef int search(self, Query* query) except -1 nogil:
        self.walk(query, False)
        return 0

    cdef int search_reaching(self, Query* query) except -1 nogil:
        self.walk(query, True)
        return 0

    def effort(self, Py_ssize_t searches):
        """Return the mean number of tests in a search somewhat past a point's nearest.

        Searches late in a clustering are about that wide.
        """
        cdef Tree* tree = &self.tree
        cdef Py_ssize_t i, total = 0
        cdef Query query
        for i in range(searches):
            query = Query(
                tree.slot_at[(2 * i + 1) * self.live // (2 * searches)], INFINITY,
                keep_nearest, <void*>self.clusters,
            )
            self.walk(&query, False)
            query.limit, query.offer = 1.8 * query.limit, ignore
            total += self.walk(&query, False)
        return total / <double>searches

    cdef int regroup(self, const int* group) except -1 nogil:
        """Keep each entry's group as its extra, and a child's if it has only one."""
        cdef Tree* tree = &self.tree
        cdef double* groups = tree.entries + (tree.d + 1) * tree.stride
        cdef const double* below
        cdef Node* node
        cdef int index, lane, i, count
        cdef bint mixed
        tree.grouped = True
        for i in range(self.live):
            groups[i] = group[tree.slot_at[i]]
        for index in range(tree.nodes_made - 1, -1, -1):
            node = tree.nodes + index
            for lane in range(lowest_bit(~node.live)):
                if node.child[lane] < 0:
                    below, count = groups + ~node.child[lane], node.count[lane]
                else:
                    below = box_of(tree, node.child[lane] * FAN) + 2 * (
                        tree.d + 1
                    ) * FAN
                    count = lowest_bit(~tree.nodes[node.child[lane]].live)
                mixed = False
                for i in range(1, count):
                    mixed |= below[i] != below[0]
                box_of(tree, index * FAN + lane)[2 * (tree.d + 1) * FAN] = (
                    -1 if mixed else below[0]
                )
        return 0

    cdef int merge(self, Py_ssize_t a, Py_ssize_t b, double score) except -1 nogil:
        cdef Tree* tree = &self.tree
        cdef Py_ssize_t stays = tree.position_of[a], gone = stays
        cdef bint twins = are_twins(self.clusters, a, b)
        if not twins:
            # The union lies nearer to its heavier part.
            if self.clusters.size[a] > self.clusters.size[b]:
                gone = tree.position_of[b]
            else:
                stays = tree.position_of[b]
        self.clusters.merge(a, b)
        self.place(b, stays)
        widen(tree, stays)
        if twins:
            return 0
        cdef int grown = tree.link_at[stays], shrunk = tree.link_at[gone]
        remove(tree, gone)
        self.live -= 1
        if REBUILD * self.live < self.built and self.live > tree.leaf_size:
            self.rebuild()
        elif self.clusters.method == WARD or self.clusters.reach != NULL:
            lower_ease(tree, grown)
            if shrunk != grown:
                lower_ease(tree, shrunk)
        return 0

    cdef void note_reach(self, Py_ssize_t slot) noexcept nogil:
        cdef Tree* tree = &self.tree
        cdef Py_ssize_t at = tree.position_of[slot]
        tree.entries[tree.d * tree.stride + at] = self.clusters.reach[slot]
        widen(tree, at)
        lower_ease(tree, tree.link_at[at])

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
    divide(tree, tree.queue[tree.wave + block])


cdef double keep_nearest(Query* query, Py_ssize_t other) except -1 nogil:
    cdef double score = (<Clusters>query.context).score(query.slot, other, INFINITY)
    query.limit = min(query.limit, score)
    return score


cdef double ignore(Query* query, Py_ssize_t other) except -1 nogil:
    return 0
