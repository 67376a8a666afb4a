"""Single linkage in one pass over the distances, which reads each row in order.

An edge cannot be in the minimum spanning tree if a path of shorter edges joins its
ends. A sample of points, called *pivots*, gives such paths. They go from each end to
its nearest pivot, and between the pivots along their own spanning tree (after Karger,
Klein and Tarjan 1995).

A few dozen edges for each point are kept. They include every edge that Prim's algorithm
could take. So on these edges it takes exactly SciPy's steps.
"""

cimport cython
from libc.math cimport INFINITY
from libc.string cimport memset

from agglo._core.distance.extremes cimport (
    Extremes,
    no_extremes,
    overall_range,
    take_in,
)
from agglo._core.distance.source cimport Source
from agglo._core.linkage.matrix.spans cimport least_of, locate, padded
from agglo._core.linkage.mst.frontier cimport Frontier, grow, open_frontier
from agglo._core.linkage.space cimport Merge, Neighbour
from agglo._core.runtime.atomics cimport fetch_add
from agglo._core.runtime.buffers cimport Buffers
from agglo._core.runtime.simd cimport LANES, at_most, larger, load, lowest_bit, spread
from agglo._core.runtime.threads cimport Team

import numpy as np

from agglo._core.distance import precomputed
from agglo._core.linkage.mst import prim

cdef enum:
    RUN = 256  # distances that are read at a time
    STEP = 32  # and tested at a time
    BAND = 64  # rows in one block of work, unless their distances are slow
    CHUNK = 1024  # edges that a worker claims room for at a time
    GROUP = 64  # points that share a minimum in the frontier


cdef struct Edge:
    int a, b
    double length


cdef struct Cursor:
    Py_ssize_t next, end
    char[112] room  # so that threads do not share a cache line


cdef inline Py_ssize_t spacing_for(Py_ssize_t n) noexcept nogil:
    """Count the points for each pivot. It is a power of two.

    The pivots' rows take n² / spacing reads, and about 2 n spacing edges are kept. So
    the best spacing grows as the root of n. Above 32, the edges' memory would matter.
    """
    cdef Py_ssize_t spacing = 8
    while spacing < 32 and (4 * spacing) * (4 * spacing) < n:
        spacing *= 2
    return spacing


cdef inline Py_ssize_t point_of(Py_ssize_t pivot, Py_ssize_t spacing) noexcept nogil:
    """Pivots come in adjacent pairs, whose columns share their cache lines.

    Multiples of the golden ratio place each pair in its stretch, so that data with a
    period are sampled fairly.
    """
    cdef Py_ssize_t pair = pivot // 2, offset = <Py_ssize_t>(pair * 0.618034 * spacing)
    return 2 * (pair * spacing + (offset & spacing - 1)) + pivot % 2


def most_edges(n):
    """Return how many edges may be kept.

    Without many ties, at most about 64 edges are kept for each point. Keeping more than
    one pair in 32 would take as long as Prim's algorithm on all pairs. The edges are
    numbered in 32 bits, with some room left for the threads' chunks.
    """
    return min(n * max(160, n // 64), 2**30)


def bytes_needed(n):
    """Return the most memory that n points can take."""
    return 24 * most_edges(n) + 100 * n + 16 * (n // spacing_for(n) + 2) ** 2


@cython.final
cdef class Sieve:
    """The edges that survive among a source's points, whose distances may be unchecked.

    `range` is theirs, as from `scan.survey`. It is None if one of them is not finite,
    or if too many edges survive, and then there is no tree to grow.
    """

    cdef readonly object range
    cdef Source source
    cdef Team team
    cdef Buffers buffers
    cdef Py_ssize_t n, band, spacing, pivots, claimed, capacity
    # By point: its pivot, and the distance to it.
    cdef int* pivot
    cdef double* radius
    cdef int* order  # the points, by pivot
    cdef double* between  # the pivots' distances
    cdef double* detour  # the longest step in the tree between each two pivots
    cdef double* limits  # a row for each worker
    cdef Edge* edges
    cdef Cursor* cursors
    cdef Extremes* extremes  # by band
    # For Prim's algorithm: each point's edges, and the least reach of each group.
    cdef Py_ssize_t* ends
    cdef int* touching
    cdef double* minima

    def __init__(self, Source source not None, Team team not None):
        self.band = min(source.rows_per_block(), BAND)
        cdef Py_ssize_t n = source.n, bands = (n + self.band - 1) // self.band
        cdef int worker
        self.source, self.team, self.buffers, self.n = source, team, Buffers(), n
        self.spacing = spacing_for(n)
        while point_of(self.pivots, self.spacing) < n:
            self.pivots += 1
        self.pivot, self.radius = self.buffers.ints(n), self.buffers.reals(n)
        between = np.empty(self.pivots * self.pivots)
        cdef double[::1] room = between
        self.between = &room[0]
        with nogil:
            team.run(pivots_block, <void*>self, (n + RUN - 1) // RUN)
        if not np.isfinite(between).all():
            return
        self.find_detours(between)
        self.sort_points()
        self.capacity = most_edges(n) + CHUNK * team.size
        self.edges = <Edge*>self.buffers.take(self.capacity, sizeof(Edge))
        self.limits = self.buffers.reals(n * team.size)
        self.extremes = <Extremes*>self.buffers.take(bands, sizeof(Extremes))
        self.cursors = <Cursor*>self.buffers.take(team.size, sizeof(Cursor))
        memset(self.cursors, 0, team.size * sizeof(Cursor))
        with nogil:
            team.run(sift_block, <void*>self, bands)
        if self.claimed <= self.capacity:
            self.range = overall_range(self.extremes, bands)
        for worker in range(team.size):
            self.close(self.cursors + worker)

    cdef void find_pivots(self, Py_ssize_t start) noexcept nogil:
        """Give a run of points their nearest pivots."""
        cdef double[RUN] run
        cdef Py_ssize_t p, q, c, point, count = min(self.n - start, RUN)
        cdef Py_ssize_t last = min((start + RUN) // self.spacing, self.pivots)
        cdef double* radius = self.radius + start
        cdef int* pivot = self.pivot + start
        for c in range(count):
            pivot[c], radius[c] = 0, INFINITY
        for p in range(self.pivots):
            point = point_of(p, self.spacing)
            self.source.fill(point, start, start + count, run)
            if start <= point < start + count:
                run[point - start] = -INFINITY  # distances may be negative
            for c in range(count):
                pivot[c] = p if run[c] < radius[c] else pivot[c]
                radius[c] = min(run[c], radius[c])
            for q in range(start // self.spacing, last):
                self.between[p * self.pivots + q] = (
                    run[point_of(q, self.spacing) - start] if p != q else 0
                )

    cdef int find_detours(self, between) except -1:
        cdef Py_ssize_t i, p, q, step, count = self.pivots
        cdef double[:, ::1] tree = np.empty((count - 1, 4))
        square = precomputed.Precomputed(between, count, symmetric=True)
        prim.grow_tree(square, tree, Team(), False)
        cdef double* detour = self.buffers.reals(count * count)
        cdef const double* inherited
        self.detour, detour[0] = detour, -INFINITY  # no step at all
        for step in range(count - 1):
            inherited = detour + <Py_ssize_t>tree[step, 0] * count
            p = <Py_ssize_t>tree[step, 1]
            detour[p * count + p] = -INFINITY
            for i in range(-1, step):
                q = <Py_ssize_t>tree[i, 1] if i >= 0 else 0
                detour[p * count + q] = max(tree[step, 2], inherited[q])
                detour[q * count + p] = detour[p * count + q]
        return 0

    cdef int sort_points(self) except -1:
        cdef int* starts = self.buffers.ints(self.pivots + 1)
        cdef Py_ssize_t i
        self.order = self.buffers.ints(self.n)
        memset(starts, 0, (self.pivots + 1) * sizeof(int))
        for i in range(self.n):
            starts[self.pivot[i] + 1] += 1
        for i in range(self.pivots):
            starts[i + 1] += starts[i]
        for i in range(self.n):
            self.order[starts[self.pivot[i]]] = i
            starts[self.pivot[i]] += 1
        return 0

    cdef void sift_band(self, Py_ssize_t band, int worker) noexcept nogil:
        """Sift some rows. Those of one pivot share their paths to the other points."""
        cdef double* limits = self.limits + worker * self.n
        cdef const double* detour
        cdef Extremes found = no_extremes()
        cdef Py_ssize_t k, i, j, pivot = -1
        for k in range(band * self.band, min((band + 1) * self.band, self.n)):
            i = self.order[k]
            if self.pivot[i] != pivot:
                pivot = self.pivot[i]
                detour = self.detour + pivot * self.pivots
                for j in range(i + 1, self.n):
                    limits[j] = max(self.radius[j], detour[self.pivot[j]])
            if not self.sift(i, limits, self.cursors + worker, &found):
                break
        self.extremes[band] = found

    cdef bint sift(
        self, Py_ssize_t i, const double* limits, Cursor* cursor, Extremes* found
    ) noexcept nogil:
        """Keep the edges to later points that no path beats; False if out of room."""
        cdef double[RUN] spare
        cdef const double* row
        cdef Py_ssize_t start, stop, first, j
        cdef double radius = self.radius[i]
        cdef unsigned int hits
        cdef int v
        for start from i + 1 <= start < self.n by RUN:
            stop = min(start + RUN, self.n)
            row = self.source.view(i, start, stop, spare) - start
            take_in(found, row + start, stop - start)
            for first from start <= first < stop by STEP:
                hits = 0
                if first + STEP <= stop:
                    for v in range(STEP // LANES):
                        j = first + v * LANES
                        hits |= at_most(
                            load(row + j), larger(load(limits + j), spread(radius))
                        ) << v * LANES
                else:
                    for j in range(first, stop):
                        hits |= (row[j] <= max(limits[j], radius)) << (j - first)
                if hits and cursor.next + STEP > cursor.end and not self.renew(cursor):
                    return False
                while hits:
                    j = first + lowest_bit(hits)
                    hits &= hits - 1
                    self.edges[cursor.next] = Edge(i, j, row[j])
                    cursor.next += 1
        return True

    cdef inline void close(self, Cursor* cursor) noexcept nogil:
        while cursor.next < cursor.end:
            self.edges[cursor.next] = Edge(0, 0, INFINITY)
            cursor.next += 1

    cdef bint renew(self, Cursor* cursor) noexcept nogil:
        self.close(cursor)
        cdef Py_ssize_t start = fetch_add(&self.claimed, CHUNK)
        if start + CHUNK <= self.capacity:
            cursor.next, cursor.end = start, start + CHUNK
        return cursor.next < cursor.end

    def grow_tree(self, double[:, ::1] merges not None):
        """Fill `merges` as `prim.grow_tree` does."""
        if self.range is None:
            raise ValueError("the sieve has not kept the edges")
        cdef Py_ssize_t i, e, n = self.n, groups = (n + GROUP - 1) // GROUP
        cdef Frontier frontier = open_frontier(self.buffers, n, groups * GROUP)
        cdef Py_ssize_t* ends = self.buffers.indices(n + 2)
        cdef Edge edge
        self.ends, self.touching = ends, self.buffers.ints(2 * self.claimed)
        self.minima = self.buffers.reals(padded(groups))
        with nogil:
            memset(ends, 0, (n + 2) * sizeof(Py_ssize_t))
            for e in range(self.claimed):
                ends[self.edges[e].a + 2] += 1
                ends[self.edges[e].b + 2] += 1
            for i in range(n):
                ends[i + 2] += ends[i + 1]
            for e in range(self.claimed):
                edge = self.edges[e]
                self.touching[ends[edge.a + 1]] = e
                ends[edge.a + 1] += 1
                self.touching[ends[edge.b + 1]] = e
                ends[edge.b + 1] += 1
            for i in range(padded(groups)):
                self.minima[i] = INFINITY
            grow(&frontier, advance, <void*>self, <Merge*>&merges[0, 0], n, self.team)

    cdef Neighbour relax(self, Frontier* frontier, Py_ssize_t point) noexcept nogil:
        cdef double* reach = frontier.reach
        cdef double* minima = self.minima
        cdef Py_ssize_t e, i
        cdef Edge edge
        minima[point // GROUP] = least_of(reach + point // GROUP * GROUP, GROUP)
        for e in range(self.ends[point], self.ends[point + 1]):
            edge = self.edges[self.touching[e]]
            i = edge.a + edge.b - point
            if edge.length < reach[i]:
                reach[i], frontier.parent[i] = edge.length, point
                minima[i // GROUP] = min(minima[i // GROUP], edge.length)
        cdef double least = least_of(minima, (self.n + GROUP - 1) // GROUP)
        return Neighbour(locate(reach, locate(minima, 0, least) * GROUP, least), least)


cdef int advance(
    void* sieve, Frontier* frontier, Py_ssize_t point, Neighbour* found
) except -1 nogil:
    found[0] = (<Sieve>sieve).relax(frontier, point)
    return 0


cdef void pivots_block(void* sieve, Py_ssize_t block, int worker) noexcept nogil:
    (<Sieve>sieve).find_pivots(block * RUN)


cdef void sift_block(void* sieve, Py_ssize_t band, int worker) noexcept nogil:
    (<Sieve>sieve).sift_band(band, worker)
