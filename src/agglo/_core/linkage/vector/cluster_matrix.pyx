"""The last phase of complete, average and weighted linkage on many columns.

Scoring large clusters from their members waits for memory, and goes over some pairs
many times. So once few enough clusters are left, one pass over all pairs of points
fills a condensed matrix of the clusters, and the run goes on in that.
"""

cimport cython
from libc.string cimport memset

import numpy as np

from agglo._core.distance.rows cimport read_values
from agglo._core.linkage.space cimport Neighbour, Space
from agglo._core.linkage.vector.centroids cimport Clusters, MemberList
from agglo._core.linkage.vector.cluster_distances cimport (
    CLEARED,
    MOST_CANCELLED,
    MOST_COLUMNS,
    Pass,
    clear_task,
    run_task,
)
from agglo._core.linkage.vector.inexact_space cimport InexactSpace, Margin, raised
from agglo._core.linkage.vector.work cimport Work
from agglo._core.runtime.buffers cimport Buffers
from agglo._core.structures.pair_cache cimport scramble

from agglo._core.distance import precomputed
from agglo._core.linkage.matrix import lazy_rows

cdef enum:
    # Values in a chunk, which stays in the second cache, and in a band, which is long
    # enough to pay for packing the chunk.
    CHUNK_VALUES = 3 << 14
    BAND_VALUES = 3 << 17
    # With fewer columns, dot products save little.
    FEWEST_MULTIPLIED = 33
    # Products are used if at most one of this many sampled pairs cancels, since each
    # such pair has a whole tile computed twice.
    SAMPLED_PAIRS = 1000


cdef double* zeros(Buffers buffers, Py_ssize_t count) except NULL:
    return <double*>memset(buffers.reals(count), 0, count * sizeof(double))


@cython.final
cdef class ClusterMatrix(InexactSpace):
    """The live `clusters`, which are scored by members, in the slots that they had.

    With `is_exact`, the rows are SciPy's, and the method takes no sums.
    """

    cdef Space matrix
    cdef Work work
    # The matrix numbers the clusters from 0, in the order of their slots.
    cdef int* row_of
    cdef int* slot_of

    def __init__(self, Clusters clusters not None, method, bint is_exact):
        cdef Py_ssize_t slot, i, count = 0, n = clusters.n
        cdef MemberList members
        self.n, self.team, self.work = n, clusters.team, clusters.work
        self.quadratic, self.is_exact = True, is_exact
        self.slot_of, self.row_of = self.buffers.ints(n), self.buffers.ints(n)
        # The points, cluster by cluster, with the matrix row and the share of each.
        cdef int* points = self.buffers.ints(n)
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
        values = self.reduce(clusters, points, owner, share)
        self.matrix = lazy_rows.LazyRows(
            precomputed.Precomputed(values, self.live), method,
            np.asarray(sizes[:self.live]), self.team,
        )

    cdef reduce(
        self, Clusters clusters, const int* points, const int* owner,
        const double* share,
    ):
        """Return the clusters' condensed distances, from those of their points."""
        cdef Py_ssize_t i, top, tasks = 0, n = clusters.n, d = clusters.d, m = self.live
        cdef Py_ssize_t band = min(max(BAND_VALUES // d // 8, 4) * 8, 1024)
        cdef double began = self.team.done
        cdef Buffers buffers = Buffers()
        cdef int* starts = buffers.ints(n + 1)
        values = np.empty(m * (m - 1) // 2)
        cdef double[::1] condensed = values
        cdef Pass job
        job.rows, job.points = &clusters.rows, points
        job.owner, job.share = owner, share
        job.squared, job.condensed, job.clusters = clusters.squared, &condensed[0], m
        job.takes_maximum = clusters.method.takes_maximum
        job.chunk = min(max(CHUNK_VALUES // d // 16, 1) * 16, <Py_ssize_t>MOST_COLUMNS)
        job.stride = d + 8  # so that the rows of a tile seldom share a set of the cache
        job.band = zeros(buffers, band * job.stride)
        job.scratch = zeros(buffers, self.team.size * (job.chunk + 8) * d)
        job.squares = NULL
        if d >= FEWEST_MULTIPLIED and not self.is_exact:
            job.squares = self.find_squares(&job, n, buffers)
        # A task has the whole clusters that fill about four chunks.
        starts[0] = 0
        for i in range(1, n):
            if owner[i] != owner[i - 1] and i >= starts[tasks] + 4 * job.chunk - 8:
                tasks += 1
                starts[tasks] = i
        tasks += 1
        starts[tasks], job.starts = n, starts
        with nogil:
            self.team.run(clear_task, &job, condensed.shape[0] // CLEARED + 1)
            for top from 0 <= top < n by band:
                job.top, job.bottom = top, min(top + band, n)
                for i in range(job.top, job.bottom):
                    read_values(
                        job.rows, points[i], 0, d, job.band + (i - job.top) * job.stride
                    )
                while job.starts[1] <= job.top:
                    job.starts, tasks = job.starts + 1, tasks - 1
                self.team.run(run_task, &job, tasks)
                self.team.done = 1 - (1 - began) * (1 - job.bottom / <double>n) ** 2
                self.team.poll()
        return values

    cdef double* find_squares(
        self, const Pass* job, Py_ssize_t n, Buffers buffers
    ) except? NULL:
        """Return the points' squared lengths, or NULL if products would not pay."""
        cdef Py_ssize_t i, j, k, pair, cancelled = 0, d = job.rows.d
        cdef double* squares = zeros(buffers, n + 16)  # a tile may reach past the end
        cdef double* row = job.band
        cdef double* other = job.band + job.stride
        cdef double total
        for i in range(n):
            read_values(job.rows, job.points[i], 0, d, row)
            total = 0
            for k in range(d):
                total += row[k] * row[k]
            squares[i] = total
            self.team.poll()
        for pair in range(SAMPLED_PAIRS):
            i, j = pair * n // SAMPLED_PAIRS, (scramble(pair + 1) >> 32) * n >> 32
            read_values(job.rows, job.points[i], 0, d, row)
            read_values(job.rows, job.points[j], 0, d, other)
            total = 0
            for k in range(d):
                total += (row[k] - other[k]) * (row[k] - other[k])
            cancelled += i != j and total * MOST_CANCELLED <= squares[i] + squares[j]
        return squares if cancelled <= 1 else NULL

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
