"""Turn (a, b, height) merges, where a and b are any point of each side, into Z."""

from libc.math cimport INFINITY
from libc.stdint cimport int64_t
from libc.string cimport memcpy, memset

from agglo._core.linkage.space cimport Merge
from agglo._core.runtime.arrays cimport rows_of_tree
from agglo._core.runtime.buffers cimport Buffers
from agglo._core.runtime.simd cimport bits_of, from_bits, prefetch
from agglo._core.runtime.threads cimport Team
from agglo._core.structures.union_find cimport find_root

cdef enum:
    MOST_BUCKETS = 2048  # their counts stay in the first cache
    FEW = 24  # up to this many edges, insertion is the quickest sort
    AHEAD = 16  # rows, enough to hide a cache miss
    # The first check for Ctrl-C is at row MOST_BUCKETS, so that small jobs never read
    # the clock. Later checks are about a millisecond apart.
    POLL_EVERY = 1 << 16


cdef struct Edge:
    int64_t height  # from `sort_key`
    int a, b


cdef struct Cluster:
    int label, count


cdef inline int64_t sort_key(double height) noexcept nogil:
    """Return a whole number that sorts as the height does. -0.0 counts as 0.0."""
    return -bits_of(-height) if height < 0 else bits_of(height + 0.0)


cdef inline double height_of(int64_t key) noexcept nogil:
    return -from_bits(-key) if key < 0 else from_bits(key)


cdef int sort_edges(Edge* edges, Edge* spare, Py_ssize_t n, Team team) except -1 nogil:
    """Sort stably by the leading bits in which heights differ, then each bucket.

    NumPy's stable sort takes five times as long, and cannot be interrupted.
    """
    cdef Py_ssize_t i, j, start = 0, buckets = min(n, MOST_BUCKETS)
    cdef int64_t low = edges[0].height, high = low
    cdef int[MOST_BUCKETS + 1] ends
    cdef int shift = 0
    cdef Edge edge
    if n > FEW:
        for i in range(n):
            low, high = min(low, edges[i].height), max(high, edges[i].height)
        if low == high:
            return 0
        while (high - low) >> shift >= buckets:
            shift += 1
        memset(ends, 0, (buckets + 1) * sizeof(int))
        for i in range(n):
            ends[((edges[i].height - low) >> shift) + 1] += 1
        for j in range(buckets):
            ends[j + 1] += ends[j]
        for i in range(n):
            j = (edges[i].height - low) >> shift
            spare[ends[j]] = edges[i]
            ends[j] += 1
            if i % POLL_EVERY == MOST_BUCKETS:
                team.poll()
        memcpy(edges, spare, n * sizeof(Edge))
        for j in range(buckets):
            if ends[j] - start > FEW:
                sort_edges(edges + start, spare, ends[j] - start, team)
            start = ends[j]
    for i in range(1, n):
        edge, j = edges[i], i
        while j and edges[j - 1].height > edge.height:
            edges[j] = edges[j - 1]
            j -= 1
        edges[j] = edge
    return 0


def assemble(merges, bint sort, Team team not None):
    """Rewrite the n - 1 rows (a, b, height, anything) of a tree as Z, in place.

    Finite heights must not have both signs, and infinite ones must come last. With
    `sort`, rows are first put in order of height, and equal heights keep their order.
    """
    cdef Py_ssize_t i, rows = len(merges), n = rows + 1, finite = rows
    if rows == 0:
        return
    cdef Buffers buffers = Buffers()
    cdef Merge* Z = <Merge*>rows_of_tree(merges, n)
    cdef Edge* edges = <Edge*>buffers.take(n, sizeof(Edge) + 3 * sizeof(int))
    cdef int* parent = <int*>(edges + n)
    cdef Cluster* cluster = <Cluster*>(parent + n)
    cdef Cluster left, right
    cdef int a, b
    with nogil:
        for i in range(rows):
            edges[i] = Edge(sort_key(Z[i].height), <int>Z[i].a, <int>Z[i].b)
            if i % POLL_EVERY == MOST_BUCKETS:
                team.poll()
        while finite and edges[finite - 1].height == bits_of(INFINITY):
            finite -= 1
        if sort and finite:
            sort_edges(edges, <Edge*>Z, finite, team)
        for i in range(n):
            parent[i], cluster[i] = i, Cluster(i, 1)
        for i in range(rows):
            if i + 2 * AHEAD < rows:
                prefetch(parent + edges[i + 2 * AHEAD].a, 0, 3)
                prefetch(parent + edges[i + 2 * AHEAD].b, 0, 3)
                a, b = parent[edges[i + AHEAD].a], parent[edges[i + AHEAD].b]
                prefetch(parent + a, 0, 3)
                prefetch(parent + b, 0, 3)
                prefetch(cluster + a, 0, 3)
                prefetch(cluster + b, 0, 3)
            a, b = find_root(parent, edges[i].a), find_root(parent, edges[i].b)
            left, right = cluster[a], cluster[b]
            Z[i] = Merge(
                min(left.label, right.label), max(left.label, right.label),
                height_of(edges[i].height), left.count + right.count,
            )
            # The root is b, the slot that later merges name, unless a is far larger.
            if left.count > 8 * <Py_ssize_t>right.count:
                a, b = b, a
            parent[a] = b
            cluster[b] = Cluster(n + i, left.count + right.count)
            if i % POLL_EVERY == MOST_BUCKETS:
                team.poll()


def rename(double[:, ::1] merges not None, const int[::1] names, Team team not None):
    """Replace each point in `merges` by its name, in place."""
    cdef Py_ssize_t i
    with nogil:
        for i in range(merges.shape[0]):
            merges[i, 0] = names[<Py_ssize_t>merges[i, 0]]
            merges[i, 1] = names[<Py_ssize_t>merges[i, 1]]
            if i % POLL_EVERY == MOST_BUCKETS:
                team.poll()
