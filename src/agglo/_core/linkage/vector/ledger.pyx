"""Finish complete, average and weighted linkage of wide rows on the matrix route.

Scoring large clusters from their members waits for memory, and goes over some pairs
many times. So once few enough clusters are left, one pass over all pairs of points
fills a condensed matrix of the clusters. Each cluster is a *line* of that ledger.
"""

cimport cython
from libc.math cimport sqrt
from libc.string cimport memset

import numpy as np

from agglo._core.distance.metrics cimport EUCLIDEAN, SQEUCLIDEAN
from agglo._core.distance.source cimport row_offset
from agglo._core.linkage.lance_williams cimport COMPLETE
from agglo._core.linkage.space cimport Neighbour
from agglo._core.linkage.vector.centroids cimport Clusters, Roster, are_twins
from agglo._core.linkage.vector.index cimport Index, Query

from agglo._core.distance import from_rows
from agglo._core.distance import precomputed
from agglo._core.linkage.matrix import lazy_rows


@cython.final
cdef class Ledger(Index):
    """The `inner` index of clusters scored by members, until `most` are left."""

    cdef Index inner
    cdef object record
    cdef Py_ssize_t live, most
    cdef bint longest
    cdef int* slot_of  # each line
    cdef Neighbour* near

    def __init__(self, Index inner not None, Py_ssize_t most, record):
        cdef Py_ssize_t slot
        self.inner, self.clusters, self.team = inner, inner.clusters, inner.team
        self.record = record
        self.most, self.quadratic = most, True
        self.longest = self.clusters.method == COMPLETE
        for slot in range(self.clusters.n):
            self.live += self.clusters.is_indexed(slot)

    cdef int take_over(self) except -1:
        cdef Clusters clusters = self.clusters
        cdef Py_ssize_t slot, i, twin, count = 0, m = 0, n = clusters.n
        cdef Roster roster
        self.inner = None
        self.slot_of, clusters.line_of = self.buffers.ints(n), clusters.buffers.ints(n)
        self.near = <Neighbour*>self.buffers.take(self.live, sizeof(Neighbour))
        cdef int[::1] points = np.empty(n, np.intc)
        cdef double[::1] sizes = np.zeros(self.live)
        cdef int* line = self.buffers.ints(n)
        cdef double* share = self.buffers.reals(n)
        for slot in range(n):
            roster = clusters.roster(slot)
            if not (roster.count and clusters.is_indexed(slot)):
                continue
            for i in range(roster.count):
                points[count], share[count] = <int>roster.points[i], roster.shares[i]
                line[count], count = m, count + 1
            self.slot_of[m] = twin = slot
            while twin >= 0:  # rows that wait to join it count already
                clusters.line_of[twin] = m
                sizes[m] += clusters.size[twin]
                twin = -1 if clusters.twin == NULL else (
                    clusters.twin[slot] if twin == slot else clusters.next_twin[twin]
                )
            m += 1
        metric = SQEUCLIDEAN if self.longest else EUCLIDEAN
        values = self.add_up(
            from_rows.FromRows(clusters.rows, metric, self.team, points[:count]), line, share
        )
        clusters.ledger = lazy_rows.LazyRows(
            precomputed.Precomputed(values, m), self.record, sizes, self.team
        )
        return 0

    cdef add_up(self, source, const int* line, const double* share):
        """Return the lines' distances, from their points', which come line by line."""
        cdef Py_ssize_t i, j, top = 0, end = 0, n = source.n, m = self.live
        values = np.zeros(m * (m - 1) // 2)
        cdef double[::1] ledger = values
        cdef double[:, ::1] band = np.empty((min(from_rows.BAND_ROWS, n), n))
        cdef double* totals = self.buffers.reals(n)
        cdef double* entry
        cdef double began = self.team.done
        with nogil:
            for i in range(n):
                if i == end:
                    while end < n and line[end] == line[i]:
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
                if i + 1 == end:  # the line's last point
                    for j in range(end, n):
                        entry = &ledger[row_offset(m, line[i]) + line[j]]
                        entry[0] = self.fold(entry[0], totals[j], share[j])
                self.team.poll()
        return values

    cdef inline double fold(
        self, double total, double value, double share
    ) noexcept nogil:
        return max(total, value) if self.longest else total + share * value

    cdef int search(self, Query* query) except -1 nogil:
        if self.inner is not None:
            return self.inner.search(query)
        cdef Py_ssize_t i, line = self.clusters.line_of[query.slot]
        cdef Neighbour best
        self.clusters.ledger.nearest(line, -1, &best)
        query.offer(query, self.slot_of[best.slot])
        cdef double limit = query.limit if self.longest else sqrt(query.limit)
        for i in range(self.clusters.ledger.within(line, limit, self.near)):
            if self.near[i].slot != best.slot:
                query.offer(query, self.slot_of[self.near[i].slot])
        return 0

    cdef int merge(self, Py_ssize_t a, Py_ssize_t b, double score) except -1 nogil:
        cdef bint twins = are_twins(self.clusters, a, b)
        cdef const int* line_of = self.clusters.line_of
        if self.inner is None:
            if not twins:
                self.clusters.ledger.merge(line_of[a], line_of[b], 0)
            self.slot_of[line_of[b]] = b
            Clusters.merge(self.clusters, a, b)
            return 0
        self.inner.merge(a, b, score)
        self.live -= not twins
        if 1 < self.live <= self.most:
            with gil:
                self.take_over()
        return 0
