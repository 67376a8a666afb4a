"""Clusters of rows, each with a short list of candidates for its nearest neighbour.

Scores are those of `vector/centroids.pyx`. Here they only choose the merges, so a
centroid is stored with the precision of the rows. That halves the memory and the time
to read it. `subtrees.pyx` gives the heights afterwards.
"""

import numpy as np

from agglo._core.distance.rows cimport address_of, open_rows
from agglo._core.linkage.approximate.entries cimport clear
from agglo._core.linkage.approximate.positions cimport cosine_factor
from agglo._core.runtime.arrays cimport rows_of_tree


cdef class CandidateGraph:
    """One cluster for each row, in the slot of that number. `sizes` is None for ones.

    `parents` is a union-find array. A search lists only slots whose parents differ.
    """

    def __init__(
        self, rows, method, bint is_cosine, const double[::1] sizes, Team team not None
    ):
        cdef Graph* graph = &self.graph
        cdef Py_ssize_t i, n = len(rows), d = rows.shape[1]
        self.rows, self.team, self.buffers = rows, team, Buffers()
        # There are never more unions than this, and pages are mapped only when used.
        unions = 1 if method.spanning else n // 2 + 1
        self.means = np.empty((unions, d), "f8" if rows.itemsize == 8 else "f4")
        self.parents, self.merges = np.arange(n, dtype=np.intc), np.empty((n - 1, 4))
        open_rows(&graph.rows, rows)
        open_rows(&graph.means, self.means)
        graph.d, graph.parent = d, <int*>address_of(self.parents)
        graph.row_bytes, graph.itemsize = <char*>graph.rows.values, rows.itemsize
        graph.mean_bytes = <char*>address_of(self.means)
        graph.mean_itemsize = self.means.itemsize
        graph.grows_with_size = method.grows_with_size
        graph.has_variance = method.averages
        graph.merges = <Merge*>rows_of_tree(self.merges, n)
        graph.clusters = <Cluster*>self.buffers.take(n, sizeof(Cluster))
        graph.lists = <Entry*>self.buffers.take(n * LENGTH, sizeof(Entry))
        graph.free_rows = self.buffers.ints(unions)
        graph.scratch = self.buffers.reals(2 * d * team.size)
        with nogil:
            for i in range(n):
                graph.clusters[i] = Cluster(1, 0, 1, -1, 0)
                if sizes is not None:
                    graph.clusters[i].size = sizes[i]
                clear(list_of(graph, i), LENGTH)
                if is_cosine:
                    locate(graph, i, graph.scratch)
                    graph.clusters[i].factor = cosine_factor(graph.scratch, d)
                team.poll()

    @property
    def made(self):
        """The number of merges so far."""
        return self.graph.made

    def centroids(self, const int[::1] slots not None):
        """Return the centroids of some clusters."""
        cdef Py_ssize_t i
        result = np.empty((slots.shape[0], self.graph.d))
        cdef double[:, ::1] out = result
        for i in range(slots.shape[0]):
            locate(&self.graph, slots[i], &out[i, 0])
        return result
