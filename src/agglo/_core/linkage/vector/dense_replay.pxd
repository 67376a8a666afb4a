"""Replay the distance between two large clusters a row at a time, in flat loops.

The larger cluster's points are the columns. Each point of the other gets a row of
distances to them. Before two rows merge, the earlier merges of the columns are applied
to each row. These are SciPy's updates in SciPy's order, several times as fast as a
recursion over pairs.
"""

from agglo._core.distance.metrics cimport Metric, Squares, advance, finish
from agglo._core.distance.rows cimport Rows, cell
from agglo._core.linkage.lance_williams cimport Method, Union, merged, update_row
from agglo._core.runtime.buffers cimport Buffers
from agglo._core.runtime.simd cimport LANES, doubles, load, spread, store
from agglo._core.structures.priority_queue cimport PriorityQueue, Queued, pop, push

cdef enum:
    # The larger part of a cluster is done first, so at most log₂ n rows wait.
    MOST_ROWS = 33


cdef struct Node:
    # A point, or a union. Nodes are numbered in the order in which they were made.
    int left, right, count
    # The first of the rows, if all of a node's rows are identical; else -1.
    int copy_of
    # Whether a distance from this node or any part of it was slow enough to be worth
    # reusing.
    bint has_slow_part
    double height  # SciPy's, or -1 until it is asked for


cdef struct ColumnMerge:
    int node
    int gone, stays  # the columns of its left and right parts
    Union joining


cdef struct Dense:
    const Node* nodes
    const Rows* rows
    Method method
    Metric metric
    int top  # the node that the columns were laid out for, or -1
    Py_ssize_t width, stride
    double* features  # of the columns' points, feature by feature
    ColumnMerge* merges  # in order
    # The waiting rows, each followed by the sizes of its columns' clusters.
    double* stack
    Py_ssize_t[MOST_ROWS] applied  # how many of the merges each has been through
    int* pending


cdef inline Union union_at(const Node* nodes, int at, Method method) noexcept nogil:
    cdef const Node* node = nodes + at
    return Union(
        nodes[node.left].count, nodes[node.right].count, node.height, method.parameter
    )


cdef inline int lay_out(Dense* self, int top, Buffers buffers) except -1:
    """Make the points of `top` the columns. `buffers` must outlive their use."""
    cdef Py_ssize_t k, width = self.nodes[top].count, step = width - 1, used = 1
    cdef Py_ssize_t stride = (width + 7) // 8 * 8
    self.top, self.width, self.stride = top, width, stride
    self.features = buffers.reals(self.rows.d * stride)
    self.merges = <ColumnMerge*>buffers.take(width, sizeof(ColumnMerge))
    self.stack = buffers.reals(2 * MOST_ROWS * stride)
    self.pending = buffers.ints(2 * width)
    # Undo the merges from the newest. The stamp of a node is its column.
    cdef PriorityQueue queue = PriorityQueue(
        <Queued*>buffers.take(width, sizeof(Queued)), 0
    )
    cdef Queued part
    cdef const Node* node
    push(&queue, Queued(-top, top, 0))
    while queue.entries.item >= self.rows.n:
        part = pop(&queue)
        node, step = self.nodes + part.item, step - 1
        self.merges[step] = ColumnMerge(
            part.item, used, part.stamp, union_at(self.nodes, part.item, self.method)
        )
        push(&queue, Queued(-node.left, node.left, used))
        push(&queue, Queued(-node.right, node.right, part.stamp))
        used += 1
    for step in range(stride):
        part = queue.entries[step] if step < width else Queued(0, 0, step)
        for k in range(self.rows.d):
            self.features[k * stride + part.stamp] = cell(self.rows, part.item, k)
    return 0


cdef inline void start_row(Dense* self, int depth, int point) noexcept nogil:
    cdef double* row = self.stack + 2 * depth * self.stride
    cdef const double* feature
    cdef Py_ssize_t c, k, stride = self.stride
    cdef doubles own, total
    for k in range(self.rows.d):
        own, feature = spread(cell(self.rows, point, k)), self.features + k * stride
        for c from 0 <= c < stride by LANES:
            total = load(row + c) if k else spread(0)
            store(row + c, advance(<Squares*>NULL, total, own, load(feature + c)))
    finish(self.metric, row, row, self.width, self.rows.d, 0, NULL)
    for c in range(self.width if self.method.euclidean else 0):
        row[stride + c] = 1
    self.applied[depth] = 0


cdef inline double* catch_up(Dense* self, int depth, int own, int until) noexcept nogil:
    """Put the row of node `own` through the columns' merges before node `until`."""
    cdef double* row = self.stack + 2 * depth * self.stride
    cdef double* sizes = row + self.stride
    cdef const ColumnMerge* step = self.merges + self.applied[depth]
    cdef const ColumnMerge* end = self.merges + self.width - 1
    cdef double size = self.nodes[own].count
    cdef Method method = self.method
    while step < end and step.node < until:
        row[step.stays] = merged(
            method.formula, step.joining, row[step.gone], row[step.stays], size
        )
        if method.euclidean:
            sizes[step.stays] = step.joining.size_a + step.joining.size_b
        step += 1
    self.applied[depth] = step - self.merges
    return row


cdef inline double replay_rows(Dense* self, int top) noexcept nogil:
    """Return the distance from the columns' cluster to `top`, which is no larger.

    If the formula uses heights, those within both clusters must be known.
    """
    cdef int* pending = self.pending
    cdef int at, first, second, depth = 0
    cdef const Node* node
    cdef double* row
    cdef Union joining
    pending[0] = top
    while pending >= self.pending:
        at, pending = pending[0], pending - 1
        if 0 <= at < self.rows.n:
            start_row(self, depth, at)
            depth += 1
            continue
        node = self.nodes + (at if at >= 0 else ~at)
        first, second = node.right, node.left
        if self.nodes[second].count > self.nodes[first].count:
            first, second = second, first
        if at >= 0:
            pending[1], pending[2], pending[3] = ~at, second, first
            pending += 3
            continue
        # Both parts of node ~at have rows. The formulas treat the two parts alike.
        depth -= 1
        joining = union_at(self.nodes, ~at, self.method)
        joining.size_a = self.nodes[second].count
        joining.size_b = self.nodes[first].count
        row = catch_up(self, depth - 1, first, ~at)
        update_row(
            self.method.formula, joining, catch_up(self, depth, second, ~at), row,
            row + self.stride, self.width,
        )
    return catch_up(self, 0, top, self.top + 1)[0]
