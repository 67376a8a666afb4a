"""Compute the centroids and scores of a given tree from its rows, in float64.

The walk takes the larger child first, so its stack holds at most log2(n) + 1 centroids.
A centroid is stored as a member's position plus an offset. It therefore loses no digits
if it is far from the origin.
"""

cimport cython
from libc.string cimport memset

import numpy as np

from agglo._core.distance.rows cimport Rows, open_rows
from agglo._core.linkage.approximate.positions cimport (
    cosine_factor,
    read_position,
    square_between,
)
from agglo._core.runtime.buffers cimport Buffers
from agglo._core.runtime.threads cimport Team

cdef enum:
    DEEPEST = 34  # the depth of the stack, for any n that an int can hold


def post_order(const double[:, ::1] Z not None):
    """List the nodes of a valid tree: a larger child, the smaller, then their parent.

    Also return the number of leaves under each node.
    """
    cdef Py_ssize_t i, a, b, n = Z.shape[0] + 1
    nodes, leaves = np.empty(2 * n - 1, np.intp), np.ones(2 * n - 1, np.intp)
    cdef Py_ssize_t[::1] order = nodes, count = leaves, place = np.empty_like(nodes)
    with nogil:
        for i in range(n - 1):
            count[n + i] = count[<Py_ssize_t>Z[i, 0]] + count[<Py_ssize_t>Z[i, 1]]
        place[2 * n - 2] = 2 * n - 2
        for i in range(n - 2, -1, -1):
            a, b = <Py_ssize_t>Z[i, 0], <Py_ssize_t>Z[i, 1]
            if count[a] < count[b]:
                a, b = b, a
            place[a], place[b] = place[n + i] - 2 * count[b], place[n + i] - 1
        for i in range(2 * n - 1):
            order[place[i]] = i
    return nodes, leaves


@cython.final
cdef class Subtrees:
    """A walk through the nodes in `post_order`. `weights` is None for ones.

    `scores` gets a value for each merge, as `vector/centroids.pyx` defines it.
    """

    cdef readonly object scores
    cdef object array
    cdef Rows rows
    cdef Team team
    cdef Buffers buffers
    cdef const Py_ssize_t[::1] order
    cdef const double[::1] weights
    cdef bint is_cosine, grows_with_size, has_variance, uses_sizes
    cdef Py_ssize_t done, depth
    # For each cluster on the stack: a position, an offset, its size and its variance.
    cdef double* stack
    cdef double[DEEPEST] size, variance

    def __init__(
        self, rows, method, bint is_cosine, const double[::1] weights,
        const Py_ssize_t[::1] order not None, Team team not None,
    ):
        self.array, self.order, self.weights, self.team = rows, order, weights, team
        open_rows(&self.rows, rows)
        if order.shape[0] != 2 * self.rows.n - 1:
            raise ValueError("the tree must have a leaf for each row")
        self.is_cosine, self.grows_with_size = is_cosine, method.grows_with_size
        self.has_variance, self.uses_sizes = method.averages, method.uses_sizes
        self.buffers, self.scores = Buffers(), np.empty(self.rows.n - 1)
        self.stack = self.buffers.reals(2 * DEEPEST * self.rows.d)

    def advance(self, Py_ssize_t count, double[:, ::1] out=None):
        """Visit the next nodes. A row of `out` gets a centroid, size and variance."""
        cdef Py_ssize_t i, k, node, n = self.rows.n, d = self.rows.d
        cdef double[::1] scores = self.scores
        cdef double* top
        if self.done + count > 2 * n - 1 or (
            out is not None and (out.shape[0] < count or out.shape[1] != d + 2)
        ):
            raise ValueError("the walk or its output is too short")
        with nogil:
            for i in range(count):
                node = self.order[self.done + i]
                if node < n:
                    self.push(node)
                else:
                    scores[node - n] = self.merge()
                if out is not None:
                    top = self.stack + 2 * d * (self.depth - 1)
                    for k in range(d):
                        out[i, k] = top[k] + top[d + k]
                    out[i, d] = self.size[self.depth - 1]
                    out[i, d + 1] = self.variance[self.depth - 1]
                self.team.poll()
        self.done += count

    cdef void push(self, Py_ssize_t leaf) noexcept nogil:
        cdef Py_ssize_t d = self.rows.d
        cdef double* top = self.stack + 2 * d * self.depth
        read_position(&self.rows, leaf, 1, top)
        if self.is_cosine:
            read_position(&self.rows, leaf, cosine_factor(top, d), top)
        memset(top + d, 0, d * sizeof(double))
        self.size[self.depth] = 1 if self.weights is None else self.weights[leaf]
        self.variance[self.depth] = 0
        self.depth += 1

    cdef double merge(self) noexcept nogil:
        self.depth -= 1
        cdef Py_ssize_t k, d = self.rows.d, a = self.depth - 1, b = self.depth
        cdef double* kept = self.stack + 2 * d * a
        cdef double* apart = self.stack + 2 * d * b
        cdef double size_a = self.size[a], size_b = self.size[b]
        cdef double share = size_b / (size_a + size_b) if self.uses_sizes else 0.5
        cdef double rest = size_a / (size_a + size_b) if self.uses_sizes else 0.5
        for k in range(d):
            apart[k] = (apart[k] - kept[k]) + (apart[d + k] - kept[d + k])
            kept[d + k] += share * apart[k]
        cdef double square = square_between(apart, NULL, d)
        cdef double score = square + (self.variance[a] + self.variance[b])
        if self.has_variance:
            self.variance[a] = (
                rest * self.variance[a] + share * (self.variance[b] + rest * square)
            )
        self.size[a] = size_a + size_b
        return 2 * size_a * share * square if self.grows_with_size else score
