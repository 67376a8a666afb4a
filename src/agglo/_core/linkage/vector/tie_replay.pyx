"""Recompute a distance between clusters exactly as SciPy would have rounded it.

Routes without a matrix compute distances from coordinates, so the last digits differ
from SciPy's. Where that could decide a tie, the newer cluster is split into its two
parts and the update formula is applied, down to distances between points.
"""

cimport cython
from libc.math cimport sqrt

from agglo._core.distance.metrics cimport (
    COSINE,
    Products,
    Squares,
    Step,
    advance,
    finish,
)
from agglo._core.distance.rows cimport cell, open_rows
from agglo._core.linkage.lance_williams cimport merged, read_method
from agglo._core.linkage.vector.dense_replay cimport lay_out, replay_rows, union_at
from agglo._core.runtime.buffers cimport Buffers
from agglo._core.runtime.simd cimport doubles, lane, spread
from agglo._core.structures.pair_cache cimport look_up, open_cache, remember

cdef enum:
    # Less work than this, in pairs times columns, is quicker to redo than to look up.
    WORTH_CACHING = 200
    # A distance over this many pairs is slow, and worth `dense_replay.pxd`.
    SLOW = 1024
    # A union is lopsided if one part has less than 1 / LOPSIDED of its points.
    LOPSIDED = 4
    # Arranging the columns for a dense replay costs about as much as this many rows.
    LAYING_OUT = 12
    # A dense replay takes at most this many pairs times columns, since Ctrl-C has to
    # wait for it,
    MOST_DENSE = 1 << 25
    # and copies at most this many values.
    MOST_COPIED = 1 << 22


cdef inline double fold(
    Step* step, const Rows* rows, int i, int j, Py_ssize_t k, Py_ssize_t stop, int by
) noexcept nogil:
    cdef doubles total = spread(0)
    while k < stop:
        total = advance(
            step, total, spread(cell(rows, i, k)), spread(cell(rows, j, k))
        )
        k += by
    return lane(total, 0)


cdef inline double dot(const Rows* rows, int i, int j) noexcept nogil:
    cdef Py_ssize_t even = rows.d - rows.d % 2
    cdef Products* step = NULL
    return (
        fold(step, rows, i, j, 0, even, 2) + fold(step, rows, i, j, 1, even, 2)
        + fold(step, rows, i, j, even, rows.d, 1)
    )


cdef inline double between(
    const Rows* rows, Metric metric, int i, int j
) noexcept nogil:
    cdef double total, own = 0, other = 0
    if metric == COSINE:
        total = dot(rows, i, j)
        own, other = sqrt(dot(rows, i, i)), sqrt(dot(rows, j, j))
    else:
        total = fold(<Squares*>NULL, rows, i, j, 0, rows.d, 1)
    finish(metric, &total, &total, 1, rows.d, own, &other)
    return total


@cython.final
cdef class TieReplay:
    """The merges so far, of `rows` under `metric`, or of `stored` distances if given.

    `first` is None, or gives each row's first identical row.
    """

    def __init__(
        self, rows, method, int metric, const int[::1] first, Source stored,
        Team team not None, Work work not None,
    ):
        cdef int i
        self.array, self.team, self.work, self.buffers = rows, team, work, Buffers()
        self.method, self.metric = read_method(method), <Metric>metric
        self.stored = stored
        open_rows(&self.rows, rows)
        self.made = self.rows.n
        self.nodes = <Node*>self.buffers.take(2 * self.made, sizeof(Node))
        self.node_in = self.buffers.ints(self.made)
        self.stack = <Frame*>self.buffers.take(2 * self.made, sizeof(Frame))
        for i in range(self.made):
            # Identical rows share a node, and so share what is remembered of it.
            self.node_in[i] = i if first is None else first[i]
            self.nodes[i] = Node(-1, -1, 1, i, False, 0)
        self.dense.nodes, self.dense.rows = self.nodes, &self.rows
        self.dense.method, self.dense.metric = self.method, self.metric
        self.dense.top = self.last_larger = -1

    cdef void record(self, Py_ssize_t a, Py_ssize_t b) noexcept nogil:
        cdef int left = self.node_in[a], right = self.node_in[b]
        cdef int copy_of = self.nodes[left].copy_of
        if copy_of != self.nodes[right].copy_of:
            copy_of = -1
        self.nodes[self.made] = Node(
            left, right, self.nodes[left].count + self.nodes[right].count, copy_of,
            self.nodes[left].has_slow_part or self.nodes[right].has_slow_part,
            0 if copy_of >= 0 and self.metric != COSINE else -1,
        )
        self.node_in[a], self.node_in[b] = -1, self.made
        self.made += 1

    cdef double distance(self, Py_ssize_t a, Py_ssize_t b) except -1 nogil:
        """Return SciPy's distance between the clusters in two slots."""
        return self.replay(self.node_in[a], self.node_in[b])

    cdef bint is_cached(self, int u, int v) noexcept nogil:
        cdef Py_ssize_t pairs = <Py_ssize_t>self.nodes[u].count * self.nodes[v].count
        return pairs > 1 and pairs * (self.rows.d + 6) >= WORTH_CACHING

    cdef bint may_reuse_parts(self, int u, int v) noexcept nogil:
        """Say whether cached distances may cover most pairs of u and the older v."""
        cdef Node* node = self.nodes + u
        cdef double value
        if not (node.has_slow_part and self.nodes[v].has_slow_part):
            return False
        cdef int fewer = min(self.nodes[node.left].count, self.nodes[node.right].count)
        return (
            LOPSIDED * fewer < node.count
            or look_up(&self.cache, max(node.left, v), min(node.left, v), &value)
            or look_up(&self.cache, max(node.right, v), min(node.right, v), &value)
        )

    cdef bint suits_dense(self, int u, int v) noexcept nogil:
        """Say whether to replay a pair whole, rather than look for cached parts."""
        cdef Node* a = self.nodes + u
        cdef Node* b = self.nodes + v
        cdef Py_ssize_t pairs = <Py_ssize_t>a.count * b.count
        cdef int larger = u if a.count > b.count else v
        if (
            pairs < SLOW or self.may_reuse_parts(u, v)
            or self.stored is not None or self.metric == COSINE
            or (self.method.euclidean and min(a.height, b.height) < 0)
            or a.copy_of >= 0 and a.count > 1 or b.copy_of >= 0 and b.count > 1
            or pairs * self.rows.d > MOST_DENSE
            or self.nodes[larger].count * self.rows.d > MOST_COPIED
        ):
            return False
        larger, self.last_larger = self.last_larger, larger
        return min(a.count, b.count) >= LAYING_OUT or larger == self.last_larger

    cdef double replay_densely(self, int u, int v) except -1 nogil:
        cdef int larger = self.last_larger, smaller = u + v - larger
        cdef double rows = self.nodes[smaller].count
        if self.dense.top != larger:
            rows += LAYING_OUT
            with gil:
                self.dense_buffers = Buffers()
                lay_out(&self.dense, larger, self.dense_buffers)
        self.work.spend(rows * self.dense.width * self.work.costs.dense_pair)
        self.team.poll()
        return replay_rows(&self.dense, smaller)

    cdef void keep(self, int u, int v, double value) noexcept nogil:
        remember(&self.cache, u, v, value)
        if <Py_ssize_t>self.nodes[u].count * self.nodes[v].count >= SLOW:
            self.nodes[u].has_slow_part = self.nodes[v].has_slow_part = True

    cdef double replay(self, int u, int v) except -1 nogil:
        cdef Frame* frame = self.stack
        cdef Node* nodes = self.nodes
        cdef Node* node
        cdef double value = 0
        cdef bint cached
        cdef unsigned int steps = 0
        cdef double work = 0
        while True:
            # Descend the left parts of (u, v) until a value is known.
            if u < v:
                u, v = v, u
            cached = self.is_cached(u, v)
            if cached and self.cache.pairs == NULL:
                with gil:
                    open_cache(&self.cache, self.buffers, 8 * self.rows.n)
            if nodes[u].copy_of == nodes[v].copy_of >= 0:
                # Not 0 under the cosine metric, by rounding. Each update keeps it.
                u = nodes[u].copy_of
                value = between(&self.rows, self.metric, u, u)
            elif u < self.rows.n and self.stored is not None:
                self.stored.fill(v, u, u + 1, &value)
                work += self.work.costs.stored_pair
            elif u < self.rows.n:
                value = between(&self.rows, self.metric, u, v)
            elif cached and look_up(&self.cache, u, v, &value):
                pass
            elif cached and self.suits_dense(u, v):
                value = self.replay_densely(u, v)
                self.keep(u, v, value)
            else:
                frame[0] = Frame(u, v, 0, 0, 0)
                frame += 1
                u = nodes[u].left
                continue
            steps += 1
            work += self.work.costs.replayed_pair
            if steps % 1024 == 0:
                self.work.spend(work)
                work = 0
                self.team.poll()
            # Hand the value up, until a frame needs another.
            while True:
                if frame == self.stack:
                    self.work.spend(work)
                    return value
                frame -= 1
                node, v = nodes + frame.newer, frame.older
                frame.stage += 1
                if frame.stage == 1:
                    frame.to_left, u = value, node.right
                    break
                if frame.stage == 3:
                    node.height = value
                else:
                    frame.to_right = value
                    if self.method.euclidean and node.height < 0:
                        u, v = node.left, node.right
                        break
                value = merged(
                    self.method.formula, union_at(nodes, frame.newer, self.method),
                    frame.to_left, frame.to_right, nodes[v].count,
                )
                work += self.work.costs.replayed_update
                if self.is_cached(frame.newer, v):
                    self.keep(frame.newer, v, value)
            frame += 1

    def correct_edges(self, double[:, ::1] edges, double below):
        """Give the edges between points that are lower than `below` SciPy's lengths."""
        cdef Py_ssize_t i
        with nogil:
            for i in range(edges.shape[0]):
                if edges[i, 2] < below:
                    edges[i, 2] = self.replay(<int>edges[i, 0], <int>edges[i, 1])
                    self.team.poll()

    def correct(self, double[:, ::1] merges, const Py_ssize_t[::1] steps):
        """Give these merges, in ascending order, exactly SciPy's heights."""
        cdef Py_ssize_t i
        cdef Node* node
        with nogil:
            for i in range(steps.shape[0]):
                node = self.nodes + self.rows.n + steps[i]
                if node.height < 0:
                    node.height = self.replay(node.left, node.right)
                merges[steps[i], 2] = node.height
                self.team.poll()
