"""The last phase of complete, average and weighted linkage on many columns.

Scoring large clusters from their members waits for memory, and goes over some pairs
many times. So once few enough clusters are left, one pass over all pairs of points
fills a condensed matrix of the clusters, and the run goes on in that.
"""

cimport cython
from libc.string cimport memset

import numpy as np

from agglo._core.distance.metrics cimport EUCLIDEAN, SQEUCLIDEAN
from agglo._core.distance.source cimport row_offset
from agglo._core.linkage.lance_williams cimport COMPLETE
from agglo._core.linkage.space cimport Neighbour, Space
from agglo._core.linkage.vector.centroids cimport Clusters, MemberList
from agglo._core.linkage.vector.inexact_space cimport InexactSpace, Margin, raised
from agglo._core.linkage.vector.work cimport Work

from agglo._core.distance import from_rows, precomputed
from agglo._core.linkage.matrix import lazy_rows


@cython.final
cdef class ClusterMatrix(InexactSpace):
    """The live `clusters`, which are scored by members, in the slots that they had.

    With `is_exact`, the rows are SciPy's, and the method takes no sums.
    """

    cdef Space matrix
    cdef Work work
    cdef bint takes_maximum
    # The matrix numbers the clusters from 0, in the order of their slots.
    cdef int* row_of
    cdef int* slot_of

    def __init__(self, Clusters clusters not None, method, bint is_exact):
        cdef Py_ssize_t slot, i, count = 0, n = clusters.n
        cdef MemberList members
        self.n, self.team, self.work = n, clusters.team, clusters.work
        self.quadratic, self.is_exact = True, is_exact
        self.takes_maximum = clusters.method.formula == COMPLETE
        self.slot_of, self.row_of = self.buffers.ints(n), self.buffers.ints(n)
        # The points, cluster by cluster, with the matrix row and the share of each.
        cdef int[::1] points = np.empty(n, np.intc)
        cdef int* owner = self.buffers.ints(n)
        cdef double* share = self.buffers.reals(n)
        cdef double[::1] sizes = np.empty(n)
        for slot in range(n):
            members = clusters.members_of(slot)
            for i in range(members.count):
                points[count], share[count] = <int>members.points[i], members.shares[i]
                owner[count], count = self.live, count + 1
            if members.count:
                self.slot_of[self.live], self.row_of[slot] = slot, self.live
                sizes[self.live] = clusters.size[slot]
                self.live += 1
        metric = SQEUCLIDEAN if clusters.squared else EUCLIDEAN
        source = from_rows.FromRows(clusters.array, metric, self.team, points)
        values = self.reduce(source, owner, share)
        self.matrix = lazy_rows.LazyRows(
            precomputed.Precomputed(values, self.live), method,
            np.asarray(sizes[:self.live]), self.team,
        )

    cdef reduce(self, source, const int* owner, const double* share):
        """Return the clusters' condensed distances, from those of their points."""
        cdef Py_ssize_t i, j, top = 0, end = 0, n = source.n, m = self.live
        values = np.zeros(m * (m - 1) // 2)
        cdef double[::1] condensed = values
        cdef double[:, ::1] band = np.empty((min(from_rows.BAND_ROWS, n), n))
        # From the cluster in hand to each later point.
        cdef double* totals = self.buffers.reals(n)
        cdef double* entry
        cdef double began = self.team.done
        with nogil:
            for i in range(n):
                if i == end:
                    while end < n and owner[end] == owner[i]:
                        end += 1
                    if end == n:
                        break
                    memset(totals + end, 0, (n - end) * sizeof(double))
                if i % band.shape[0] == 0:
                    top = i
                    with gil:
                        source.band(top, end, band, self.team)
                    self.team.done = 1 - (1 - began) * (1 - i / <double>n) ** 2
                for j in range(end, n):
                    totals[j] = self.fold(totals[j], band[i - top, j], share[i])
                if i + 1 == end:  # the cluster's last point
                    for j in range(end, n):
                        entry = &condensed[row_offset(m, owner[i]) + owner[j]]
                        entry[0] = self.fold(entry[0], totals[j], share[j])
                self.team.poll()
        return values

    cdef inline double fold(
        self, double total, double value, double share
    ) noexcept nogil:
        return max(total, value) if self.takes_maximum else total + share * value

    cdef int nearest(
        self, Py_ssize_t slot, Py_ssize_t previous, Neighbour* found
    ) except -1 nogil:
        previous = -1 if previous < 0 else self.row_of[previous]
        self.matrix.nearest(self.row_of[slot], previous, found)
        found.slot = self.slot_of[found.slot]
        return 0

    cdef Py_ssize_t near_ties(
        self, Py_ssize_t slot, Py_ssize_t previous, Margin margin, Neighbour* found
    ) except -1 nogil:
        cdef Py_ssize_t i, count, row = self.row_of[slot]
        self.matrix.nearest(row, -1, found)
        count = self.matrix.within(row, raised(found.distance, margin), found)
        for i in range(count):
            found[i].slot = self.slot_of[found[i].slot]
        return count

    cdef double distance(self, Py_ssize_t a, Py_ssize_t b) except -1 nogil:
        return self.matrix.distance(self.row_of[a], self.row_of[b])

    cdef int merge(self, Py_ssize_t a, Py_ssize_t b, double height) except -1 nogil:
        self.live -= 1
        self.work.note_progress(1 - self.live / <double>self.n)
        return self.matrix.merge(self.row_of[a], self.row_of[b], height)
