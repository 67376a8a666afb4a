"""The two stages of the hybrid cut of Langfelder, Zhang and Horvath (2008).

A *basic* branch is a list of observations, in the order in which they joined it. Its
*core* is the first few, and its *scatter* is their mean distance. Two branches that
both qualify as clusters make a *composite* branch, and so does all that joins one.
"""

import numpy as np

from libc.math cimport INFINITY, sqrt

from agglo._core.distance.source cimport Source
from agglo._core.runtime.buffers cimport Buffers
from agglo._core.runtime.threads cimport Team
from agglo._core.tree.zrow cimport (
    Merge,
    left_of,
    merges_of,
    poll_sometimes,
    right_of,
    size_of,
)

cdef enum:
    BATCH = 256  # observations whose distances to the clusters are held at a time
    RUN = 1024  # distances that are read at a time, few enough for the first cache


cdef class FromFunction(Source):
    """Distances from `function(point, others)`, which is Python's and may raise.

    Only `gather` works, for one point at a time. Call `check` after use.
    """

    cdef object function, error

    def __init__(self, function, Py_ssize_t n):
        self.function, self.n = function, n

    cdef void gather(
        self, const int* these, const int* those, Py_ssize_t count, double* out
    ) noexcept nogil:
        if count == 0:
            return
        with gil:
            result = np.asarray(<double[:count]>out)
            result[:] = 0
            try:
                if self.error is None:
                    result[:] = self.function(these[0], np.array(<int[:count]>those))
            except BaseException as error:
                self.error = error

    def check(self):
        """Raise what the function raised."""
        if self.error is not None:
            raise self.error


cdef inline double sum_distances(
    Source source, int point, const int* others, Py_ssize_t start, Py_ssize_t stop
) noexcept nogil:
    """Sum a point's distances to others[start:stop], or if NULL to those points."""
    cdef int[RUN] these
    cdef double[RUN] distances
    cdef double[4] parts = [0, 0, 0, 0]
    cdef Py_ssize_t first, count, i, part, own
    for first from start <= first < stop by RUN:
        count = min(stop - first, <Py_ssize_t>RUN)
        if others:
            own = count  # the point's place, since `gather` takes only different points
            for i in range(count):
                these[i] = point
                own = i if others[first + i] == point else own
            source.gather(these, others + first, own, distances)
            if own < count:
                distances[own], i = 0, own + 1
                source.gather(these, others + first + i, count - i, &distances[0] + i)
        else:
            source.fill(point, first, first + count, distances)
        for i in range(0, count - 3, 4):
            for part in range(4):
                parts[part] += distances[i + part]
        for i in range(count - count % 4, count):
            parts[0] += distances[i]
    return (parts[0] + parts[1]) + (parts[2] + parts[3])


cdef enum Standing:
    LOOSE  # too scattered, or too near its neighbour, and so it joins that
    SMALL  # it joins its neighbour only because it is too small or too low
    APART  # no cluster, but it stays apart: it is composite, or exactly on a limit
    CLUSTER


cdef struct Branch:
    # The ends of its list, and the row that began it. `first` is -1 if it is composite.
    int first, last, began


cdef class Branches:
    """The first stage: find the basic branches that are clusters.

    `heights` must not fall toward the root. Merges above `cut_height` are not made.
    Distances are in the same unit as the heights.
    """

    # For each node, the row that began it if it is a cluster, or else -1.
    cdef readonly object clusters
    # The same, if it joined another branch although only its size was at fault.
    cdef readonly object small
    # For each node, the lowest composite branch that holds it, or else -1.
    cdef readonly object composite
    cdef Source source
    cdef Team team
    cdef Buffers buffers
    cdef Branch* branches
    cdef int* following
    cdef int* core
    cdef Py_ssize_t min_size
    cdef double max_scatter, min_gap, min_height

    def __init__(
        self, const double[:, ::1] Z, const double[::1] heights, Source source not None,
        Py_ssize_t min_size, double max_scatter, double min_gap, double min_height,
        double cut_height, Team team not None,
    ):
        cdef Py_ssize_t n = Z.shape[0] + 1
        self.source, self.team, self.buffers = source, team, Buffers()
        self.min_size, self.max_scatter = min_size, max_scatter
        self.min_gap, self.min_height = min_gap, min_height
        self.branches = <Branch*>self.buffers.take(2 * n - 1, sizeof(Branch))
        self.following, self.core = self.buffers.ints(n), self.buffers.ints(n)
        marks = np.full((3, 2 * n - 1), -1, np.intc)
        self.clusters, self.small, self.composite = marks
        cdef int[:, ::1] view = marks
        cdef const Merge* merges = merges_of(Z)
        with nogil:
            self.go_up(merges, n, &heights[0], cut_height, &view[0, 0], &view[1, 0])
            self.go_down(merges, n, &view[1, 0], &view[2, 0])

    cdef double scatter(self, Py_ssize_t node, Py_ssize_t size) except? -1 nogil:
        cdef double base = self.min_size / 2.0 + 1, total = 0
        cdef Py_ssize_t i
        cdef Py_ssize_t count = size
        if size > base:
            count = <Py_ssize_t>(base + sqrt(size - base))
        self.core[0] = self.branches[node].first
        for i in range(1, count):
            self.core[i] = self.following[self.core[i - 1]]
            total += sum_distances(self.source, self.core[i], self.core, 0, i)
        self.team.poll()
        return total / (count * (count - 1) // 2)

    cdef int judge(
        self, Py_ssize_t node, Py_ssize_t size, double height
    ) except -1 nogil:
        """Give the `Standing` of a basic branch that would join another at `height`."""
        cdef double scatter = self.scatter(node, size), gap = height - scatter
        if scatter > self.max_scatter or gap < self.min_gap:
            return LOOSE
        if size < self.min_size or height < self.min_height:
            return SMALL
        return CLUSTER if scatter < self.max_scatter and gap > self.min_gap else APART

    cdef int go_up(
        self, const Merge* merges, Py_ssize_t n, const double* heights,
        double cut_height, int* clusters, int* small,
    ) except -1 nogil:
        cdef Branch* branches = self.branches
        cdef Py_ssize_t row, side, node, size, other
        cdef Py_ssize_t[2] pair
        cdef int[2] standing
        cdef bint is_cut
        cdef double height
        for node in range(n):
            branches[node] = Branch(node, node, -1)
        for row in range(n - 1):
            self.team.done = <double>row / n
            poll_sometimes(self.team, row)
            is_cut, height = heights[row] > cut_height, min(heights[row], cut_height)
            # The smaller child is judged first, or of equals the older. Of two leaves,
            # the later joins the earlier.
            node = min(left_of(merges, row), right_of(merges, row))
            other = max(left_of(merges, row), right_of(merges, row))
            if other < n or size_of(merges, n, node) > size_of(merges, n, other):
                node, other = other, node
            pair[0], pair[1] = node, other
            for side in range(2):
                node, size = pair[side], size_of(merges, n, pair[side])
                if size == 1 or branches[node].first < 0:
                    standing[side] = LOOSE if size == 1 else APART
                else:
                    standing[side] = self.judge(node, size, height)
                if standing[side] < APART and not is_cut:
                    if standing[side] == SMALL:
                        small[node] = branches[node].began
                    self.join(node, pair[1 - side], row, n)
                    break
            else:
                branches[n + row] = Branch(-1, -1, -1 if is_cut else row)
                for side in range(2):
                    if standing[side] == CLUSTER:
                        clusters[pair[side]] = branches[pair[side]].began
        node = 2 * n - 2
        if branches[node].first >= 0 and self.judge(node, n, cut_height) == CLUSTER:
            clusters[node] = branches[node].began
        return 0

    cdef inline void join(
        self, Py_ssize_t node, Py_ssize_t other, Py_ssize_t row, Py_ssize_t n
    ) noexcept nogil:
        """Let a leaf or basic branch join the `other` child of a row, which goes on."""
        cdef Branch* joined = &self.branches[n + row]
        joined[0] = self.branches[other]
        if other < n:
            joined.began = row
        if joined.first >= 0:
            self.following[joined.last] = self.branches[node].first
            joined.last = self.branches[node].last

    cdef int go_down(
        self, const Merge* merges, Py_ssize_t n, int* small, int* composite
    ) except -1 nogil:
        """Pass the marks to the leaves. Of nested small branches, the newer wins."""
        cdef Py_ssize_t row, side, node, child
        for row in range(n - 2, -1, -1):
            poll_sometimes(self.team, row)
            node = n + row
            if self.branches[node].first < 0 <= self.branches[node].began:
                composite[node] = node
            for side in range(2):
                child = right_of(merges, row) if side else left_of(merges, row)
                composite[child] = composite[node]
                small[child] = max(small[child], small[node])
        return 0


cdef struct Batch:
    void* source
    const int* members
    const Py_ssize_t* starts
    const int* points
    const int* ranges
    double* sums  # a row of k for each point
    Py_ssize_t k


cdef void sum_by_cluster(void* context, Py_ssize_t i, int worker) noexcept nogil:
    cdef Batch* job = <Batch*>context
    cdef Py_ssize_t c
    for c in range(job.ranges[2 * i], job.ranges[2 * i + 1]):
        job.sums[i * job.k + c] = sum_distances(
            <Source>job.source, job.points[i], job.members, job.starts[c],
            job.starts[c + 1],
        )


def nearest_clusters(
    Source source not None, const int[::1] members, const Py_ssize_t[::1] starts,
    const int[::1] began, const int[::1] points, const int[::1] groups,
    const int[:, ::1] ranges, Team team not None,
):
    """The second stage: give each point its group's nearest cluster and mean distance.

    Cluster c is members[starts[c]:starts[c + 1]], or that range itself if `members` is
    None. The points of a group are adjacent, and share a range of clusters to try.
    Of clusters that tie, the one that `began` first wins.
    """
    cdef Py_ssize_t top, i, c, best, first = 0, count = points.shape[0]
    cdef Py_ssize_t k = starts.shape[0] - 1
    cdef Buffers buffers = Buffers()
    cdef double[::1] totals = np.zeros(k)
    cdef double mean, least
    results = np.empty(count, np.intp), np.empty(count)
    cdef Py_ssize_t[::1] nearest = results[0]
    cdef double[::1] distances = results[1]
    cdef Batch job
    job.source, job.starts, job.members = <void*>source, &starts[0], NULL
    job.sums, job.k = buffers.reals(BATCH * k), k
    if members is not None:
        job.members = &members[0]
    with nogil:
        for top from 0 <= top < count by BATCH:
            job.points, job.ranges = &points[top], &ranges[top, 0]
            team.done = <double>top / count
            team.run(sum_by_cluster, &job, min(count - top, <Py_ssize_t>BATCH))
            for i in range(top, min(top + BATCH, count)):
                for c in range(ranges[i, 0], ranges[i, 1]):
                    totals[c] += job.sums[(i - top) * k + c]
                if i + 1 < count and groups[i + 1] == groups[i]:
                    continue
                best, least = ranges[i, 0], INFINITY
                for c in range(ranges[i, 0], ranges[i, 1]):
                    mean = totals[c] / ((starts[c + 1] - starts[c]) * (i + 1 - first))
                    if mean < least or (mean == least and began[c] < began[best]):
                        best, least = c, mean
                    totals[c] = 0
                while first <= i:
                    nearest[first], distances[first] = best, least
                    first += 1
    return results
