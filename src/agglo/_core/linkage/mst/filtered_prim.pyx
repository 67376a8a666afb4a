"""Single linkage on stored distances, reading them once and in order.

An edge is useless if some path joins its ends by shorter edges only. A sample of
pivots gives such paths: from each end to its nearest pivot, and between those along
the pivots' own spanning tree. A few dozen edges a point survive, among them every
edge that Prim's algorithm could take, so on those it takes SciPy's very steps.
"""

cimport cython
from libc.math cimport INFINITY, NAN
from libc.string cimport memset

from agglo._core.distance.source cimport Source
from agglo._core.linkage.matrix.spans cimport BLOCK, RUN, least_of, locate, padded
from agglo._core.linkage.space cimport Merge
from agglo._core.runtime.atomics cimport fetch_add
from agglo._core.runtime.buffers cimport Buffers
from agglo._core.runtime.simd cimport LANES, at_most, larger, load, lowest_bit, spread
from agglo._core.runtime.threads cimport Team

cdef enum:
    SPACING = 32  # points for each pivot
    MOST_EDGES = 160  # for each point
    BAND = 8
    CHUNK = 1024  # edges that a worker claims room for at a time


cdef struct Edge:
    int a, b
    double length


cdef struct Cursor:
    Py_ssize_t next, end
    char[112] room  # so that threads do not share a cache line


@cython.final
cdef class Sieve:
    cdef Source source
    cdef Team team
    cdef Buffers buffers
    cdef Py_ssize_t n, pivots, claimed, capacity
    # By point: its pivot, the distance to it, and the longest step to the hub.
    cdef int* pivot
    cdef double* radius
    cdef double* to_hub
    cdef double* detour  # the longest step between each two pivots
    cdef Edge* edges
    cdef Cursor* cursors

    def __init__(self, Source source, Team team):
        self.source, self.team, self.buffers = source, team, Buffers()
        self.n, self.pivots = source.n, (source.n + SPACING - 1) // SPACING
        self.pivot = self.buffers.ints(self.n)
        self.radius = self.buffers.reals(self.n)
        self.to_hub = self.buffers.reals(self.n + 16)
        self.detour = self.buffers.reals(self.pivots * self.pivots)
        self.capacity = MOST_EDGES * self.n + CHUNK * team.size
        self.edges = <Edge*>self.buffers.take(self.capacity, sizeof(Edge))
        self.cursors = <Cursor*>self.buffers.take(team.size, sizeof(Cursor))
        memset(self.cursors, 0, team.size * sizeof(Cursor))

    cdef void find_pivots(self, Py_ssize_t start) noexcept nogil:
        """Give a run of points their nearest pivots."""
        cdef double[RUN] run
        cdef Py_ssize_t p, c, count = min(self.n - start, RUN)
        cdef double* radius = self.radius + start
        cdef int* pivot = self.pivot + start
        for c in range(count):
            radius[c] = INFINITY
        for p in range(self.pivots):
            self.source.fill(p * SPACING, start, start + count, run)
            for c in range(count):
                pivot[c] = p if run[c] < radius[c] else pivot[c]
                radius[c] = min(run[c], radius[c])
            for c from 0 <= c < count by SPACING:
                self.detour[p * self.pivots + (start + c) // SPACING] = run[c]

    cdef int find_detours(self) except -1:
        """Replace the pivots' distances by the longest steps in their spanning tree."""
        cdef Py_ssize_t i, p, q, step, newest = 0, count = self.pivots, hub = 0
        cdef double* reach = self.buffers.reals(count)
        cdef int* order = self.buffers.ints(2 * count)
        cdef int* parent = order + count
        cdef double* row
        for p in range(count):
            order[p], parent[p], reach[p] = p, 0, INFINITY
        for step in range(count):
            order[step], order[newest] = order[newest], order[step]
            p, newest = order[step], step + 1
            row = self.detour + p * count
            row[p] = -INFINITY  # no step at all: distances may be negative
            for i in range(step):
                q = order[i]
                row[q] = max(reach[p], self.detour[parent[p] * count + q])
                self.detour[q * count + p] = row[q]
            for i in range(step + 1, count):
                q = order[i]
                if row[q] < reach[q]:
                    reach[q], parent[q] = row[q], p
                if reach[q] < reach[order[newest]]:
                    newest = i
            if step and (hub == 0 or reach[p] < reach[hub]):
                hub = p  # where the pivots lie closest
        for i in range(self.n):
            p = self.pivot[i]
            self.to_hub[i] = max(self.radius[i], self.detour[hub * count + p])
        return 0

    cdef void sift(self, Py_ssize_t i, Cursor* cursor) noexcept nogil:
        """Keep the edges from a point to later ones that no detour beats."""
        cdef double[RUN] run
        cdef const double* detour = self.detour + self.pivot[i] * self.pivots
        cdef Py_ssize_t start, first, count, j
        cdef double length
        cdef unsigned int hits
        cdef int v
        for start from i + 1 <= start < self.n by RUN:
            count = min(self.n - start, RUN)
            self.source.fill(i, start, start + count, run)
            for first in range(0, count, 16):
                hits = 0  # the path through the hub is the quickest to test
                for v in range(16 // LANES):
                    j = first + v * LANES
                    hits |= at_most(
                        load(&run[j]),
                        larger(load(self.to_hub + start + j), spread(self.to_hub[i])),
                    ) << v * LANES
                hits &= 0xFFFFU >> max(first + 16 - count, 0)
                if hits and cursor.next + 16 > cursor.end and not self.renew(cursor):
                    return
                while hits:
                    j = start + first + lowest_bit(hits)
                    hits &= hits - 1
                    length = run[j - start]
                    self.edges[cursor.next] = Edge(i, j, length)
                    cursor.next += length <= max(
                        self.radius[i], self.radius[j], detour[self.pivot[j]]
                    )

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

    cdef int follow_prim(self, Merge* out) except -1:
        cdef Py_ssize_t i, e, step, block, point = 0, n = self.n
        cdef Py_ssize_t blocks = (n + BLOCK - 1) // BLOCK
        cdef Py_ssize_t* ends = self.buffers.indices(n + 2)
        cdef int* touching = self.buffers.ints(2 * self.claimed)
        cdef double* reach = self.buffers.reals(blocks * BLOCK)  # NaN once in the tree
        cdef double* minima = self.buffers.reals(padded(blocks))
        cdef double least
        cdef Edge edge
        with nogil:
            memset(ends, 0, (n + 2) * sizeof(Py_ssize_t))
            for e in range(self.claimed):
                ends[self.edges[e].a + 2] += 1
                ends[self.edges[e].b + 2] += 1
            for i in range(n):
                ends[i + 2] += ends[i + 1]
            for e in range(self.claimed):
                edge = self.edges[e]
                touching[ends[edge.a + 1]] = e
                ends[edge.a + 1] += 1
                touching[ends[edge.b + 1]] = e
                ends[edge.b + 1] += 1
            for i in range(blocks * BLOCK):
                reach[i] = INFINITY
            for i in range(padded(blocks)):
                minima[i] = INFINITY
            for step in range(n - 1):
                reach[point], block = NAN, point // BLOCK
                minima[block] = least_of(reach + block * BLOCK, BLOCK)
                for e in range(ends[point], ends[point + 1]):
                    edge = self.edges[touching[e]]
                    i = edge.a + edge.b - point
                    least = edge.length if edge.length < reach[i] else INFINITY
                    reach[i] = least if least < reach[i] else reach[i]
                    minima[i // BLOCK] = min(minima[i // BLOCK], least)
                least = least_of(minima, blocks)
                i = locate(reach, locate(minima, 0, least) * BLOCK, least)
                out[step], point = Merge(point, i, least, 0), i
                if step % 256 == 0:
                    self.team.poll()
        return 0


cdef void pivots_block(void* sieve, Py_ssize_t block, int worker) noexcept nogil:
    (<Sieve>sieve).find_pivots(block * RUN)


cdef void sift_block(void* sieve, Py_ssize_t block, int worker) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(block * BAND, min((block + 1) * BAND, (<Sieve>sieve).n)):
        if (<Sieve>sieve).claimed <= (<Sieve>sieve).capacity:
            (<Sieve>sieve).sift(i, (<Sieve>sieve).cursors + worker)


def bytes_needed(n):
    """Return the most memory that n points can take."""
    return n * (24 * MOST_EDGES + 50) + 8 * (n // SPACING + 1) ** 2


def grow_tree(Source source not None, double[:, ::1] merges not None, Team team):
    """Fill `merges` as `prim.grow_tree` does; or return False if too many edges tie."""
    cdef Sieve sieve = Sieve(source, team)
    with nogil:
        team.run(pivots_block, <void*>sieve, (sieve.n + RUN - 1) // RUN)
    sieve.find_detours()
    with nogil:
        team.run(sift_block, <void*>sieve, (sieve.n + BAND - 1) // BAND)
    if sieve.claimed > sieve.capacity:
        return False
    for worker in range(team.size):
        sieve.close(sieve.cursors + <int>worker)
    sieve.follow_prim(<Merge*>&merges[0, 0])
    return True
