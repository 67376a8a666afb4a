"""Find candidates by comparing the clusters that share a bucket.

A bucket holds the clusters that have its centre among their few nearest, as in an
inverted file (Jégou, Douze and Schmid 2011) with multiple assignment. Their
positions are rounded relative to that centre, so a small bucket gives accurate
estimates.
"""

cimport cython
from libc.string cimport memset

import numpy as np

from agglo._core.linkage.approximate.byte_products cimport MOST_PANEL, PANEL
from agglo._core.linkage.approximate.candidate_graph cimport (
    CandidateGraph,
    locate,
    scratch_of,
)
from agglo._core.linkage.approximate.comparing cimport LOCK_BYTES, compare_members
from agglo._core.linkage.approximate.probing cimport MOST_PROBES, Probes, probe_panel
from agglo._core.linkage.approximate.search cimport Search, new_block, put
from agglo._core.linkage.approximate.tiles cimport Block
from agglo._core.runtime.buffers cimport Buffers
from agglo._core.runtime.threads cimport Team

PROBES_LIMIT = MOST_PROBES


@cython.final
cdef class Buckets:
    """Searches among a graph's clusters. `magnify` brings their spread near 1."""

    cdef CandidateGraph owner
    cdef Team team
    cdef Search search
    # The current job.
    cdef Probes probes
    cdef const int[::1] members, homes
    cdef const Py_ssize_t[::1] starts
    cdef double[:, ::1] centres
    cdef int[:, ::1] nearest
    cdef double step  # of the progress bar, for each block

    def __init__(self, CandidateGraph graph not None, double magnify):
        self.owner, self.team = graph, graph.team
        self.search = Search(
            &graph.graph, magnify, 1 / (magnify * magnify), (graph.graph.d + 3) // 4,
            NULL, NULL,
        )

    cdef Buffers new_blocks(self, Py_ssize_t count):
        cdef Buffers buffers = Buffers()
        self.search.blocks = <Block*>buffers.take(self.team.size, sizeof(Block))
        for worker in range(self.team.size):
            self.search.blocks[worker] = new_block(&self.search, buffers, count)
        return buffers

    def find_nearest(
        self, const int[::1] members not None, double[:, ::1] centres not None,
        const double[::1] origin not None, int n_probes, double share,
    ):
        """Return each member's nearest centres, as n_probes rows.

        The first row has the nearest centre, whose bucket is the member's *home*.
        This is `share` of the work that the progress bar shows.
        """
        cdef Py_ssize_t i, count = centres.shape[0], panels
        if not 1 <= n_probes <= min(count, MOST_PROBES):
            raise ValueError("n_probes is out of range")
        buffers = self.new_blocks(MOST_PANEL)
        self.probes = Probes(
            new_block(&self.search, buffers, count), &centres[0, 0], &origin[0], count,
            n_probes, members.shape[0],
        )
        cdef double[:, ::1] copy = np.array(centres)
        for i in range(count):
            put(&self.search, &self.probes.rounded, i, &copy[i, 0], &origin[0], 0)
        self.nearest = nearest = np.empty((n_probes, members.shape[0]), np.intc)
        self.members = members
        panels = (members.shape[0] + PANEL - 1) // PANEL
        self.step = share * self.team.size / panels
        with nogil:
            self.team.run(nearest_block, <void*>self, panels)
        self.nearest = None
        return nearest

    cdef void probe(self, Py_ssize_t first, int worker) noexcept nogil:
        cdef Py_ssize_t count = min(self.members.shape[0] - first, <Py_ssize_t>PANEL)
        probe_panel(
            &self.search, &self.probes, &self.members[first], count,
            &self.nearest[0, first], worker,
        )

    def move_centres(
        self, const int[::1] members not None, const Py_ssize_t[::1] starts not None,
        double[:, ::1] centres not None,
    ):
        """Move each centre to the mean of its bucket, unless that is empty."""
        self.members, self.starts, self.centres = members, starts, centres
        with nogil:
            self.team.run(mean_block, <void*>self, self.centres.shape[0])

    cdef void move_centre(self, Py_ssize_t bucket, int worker) noexcept nogil:
        cdef double* position = scratch_of(self.search.graph, worker)
        cdef double* centre = &self.centres[bucket, 0]
        cdef Py_ssize_t i, k, d = self.centres.shape[1], start = self.starts[bucket]
        cdef double share
        for i in range(start, self.starts[bucket + 1]):
            locate(self.search.graph, self.members[i], position)
            share = 1.0 / (i - start + 1)
            for k in range(d):
                centre[k] += (position[k] - centre[k]) * share

    def compare(
        self, const int[::1] members not None, const Py_ssize_t[::1] starts not None,
        const int[::1] homes not None, double[:, ::1] centres not None, double share,
    ):
        """Offer each pair in a bucket to both their lists.

        Bucket b holds members[starts[b]:starts[b + 1]], and is the home of the first
        homes[b] of them.
        """
        cdef Buffers buffers = self.new_blocks(np.diff(starts).max())
        cdef Py_ssize_t n = self.search.graph.rows.n
        self.search.locks = <char*>buffers.take(n, LOCK_BYTES)
        memset(self.search.locks, 0, n * LOCK_BYTES)
        self.members, self.starts, self.homes = members, starts, homes
        self.centres, self.step = centres, share * self.team.size / centres.shape[0]
        with nogil:
            self.team.run(compare_block, <void*>self, self.centres.shape[0])

    cdef void compare_bucket(self, Py_ssize_t bucket, int worker) noexcept nogil:
        cdef Py_ssize_t start = self.starts[bucket], stop = self.starts[bucket + 1]
        if stop - start > 1:
            compare_members(
                &self.search, &self.members[start], stop - start, self.homes[bucket],
                &self.centres[bucket, 0], worker,
            )

    cdef inline void advance_bar(self, int worker) noexcept nogil:
        if worker == 0:
            self.team.done += self.step


cdef void nearest_block(void* job, Py_ssize_t panel, int worker) noexcept nogil:
    (<Buckets>job).probe(panel * PANEL, worker)
    (<Buckets>job).advance_bar(worker)


cdef void mean_block(void* job, Py_ssize_t bucket, int worker) noexcept nogil:
    (<Buckets>job).move_centre(bucket, worker)


cdef void compare_block(void* job, Py_ssize_t bucket, int worker) noexcept nogil:
    (<Buckets>job).compare_bucket(bucket, worker)
    (<Buckets>job).advance_bar(worker)


def fill(
    const int[::1] slots not None, const int[:, ::1] nearest not None,
    const Py_ssize_t[::1] starts not None,
):
    """Fill the buckets. Clusters to which a bucket is nearest get its first places."""
    cdef Py_ssize_t rank, i, bucket
    cdef Py_ssize_t[::1] ends = np.array(starts)
    result = np.empty(starts[starts.shape[0] - 1], np.intc)
    cdef int[::1] members = result
    with nogil:
        for rank in range(nearest.shape[0]):
            for i in range(nearest.shape[1]):
                bucket = nearest[rank, i]
                if ends[bucket] < starts[bucket + 1]:
                    members[ends[bucket]] = slots[i]
                    ends[bucket] += 1
    return result
