"""Single linkage on a graph: its minimum spanning forest, by Borůvka's algorithm.

In each round, every cluster takes its shortest edge, or the first one in a tie. A round
reads the edges in order, and at least halves the number of clusters. Only the edges of
the forest need to be sorted.
"""

from libc.limits cimport INT_MAX
from libc.math cimport INFINITY

from agglo._core.linkage.graph.pace cimport pace
from agglo._core.linkage.space cimport Merge
from agglo._core.runtime.buffers cimport Buffers
from agglo._core.runtime.threads cimport Team
from agglo._core.structures.union_find cimport find_root


cdef struct Edge:
    int a, b  # clusters, which each round numbers from 0
    int index  # among the graph's edges


def bytes_needed(Py_ssize_t n, Py_ssize_t edges):
    return 20 * n + sizeof(Edge) * edges


cdef inline void offer(
    double* least, int* shortest, int cluster, double distance, int edge
) noexcept nogil:
    # A mask, because a branch here cannot be predicted.
    cdef int is_shorter = -<int>(distance < least[cluster])
    shortest[cluster] ^= (shortest[cluster] ^ edge) & is_shorter
    least[cluster] = min(distance, least[cluster])


def merge(
    const int[::1] low not None, const int[::1] high not None,
    const double[::1] distances not None, double[:, ::1] merges not None,
    Team team not None, double ceiling=INFINITY,
):
    """Write the forest's finite edges up to `ceiling`, in no order, and count them."""
    if low.shape[0] > INT_MAX:
        raise ValueError(
            f"Single linkage can use at most {<object>INT_MAX:,} edges, but there are "
            f"{low.shape[0]:,}. Use a sample of the rows."
        )
    cdef int n = merges.shape[0] + 1, clusters = n, count = 0, made = 0
    cdef Buffers buffers = Buffers()
    cdef Edge* edges = <Edge*>buffers.take(low.shape[0], sizeof(Edge))
    cdef double* least = buffers.reals(n)
    cdef int* shortest = buffers.ints(n)
    cdef int* parent = buffers.ints(n)
    cdef int* number = buffers.ints(n)
    cdef Merge* Z = <Merge*>&merges[0, 0]
    cdef int c, e, other, kept
    cdef Edge edge
    with nogil:
        for e in range(low.shape[0]):
            edges[count] = Edge(low[e], high[e], e)
            count += (distances[e] < INFINITY) & (distances[e] <= ceiling)
            pace(team, e)
        while count:
            for c in range(clusters):
                least[c], shortest[c], parent[c] = INFINITY, -1, c
            for e in range(count):
                edge = edges[e]
                offer(least, shortest, edge.a, distances[edge.index], e)
                offer(least, shortest, edge.b, distances[edge.index], e)
                pace(team, e)
            kept = 0
            for c in range(clusters):
                pace(team, c)
                if shortest[c] < 0:
                    continue
                edge = edges[shortest[c]]
                other = edge.a ^ edge.b ^ c
                if (shortest[other] == shortest[c]) & (c < other):
                    number[c] = kept
                    kept += 1
                else:
                    parent[c] = other
                    Z[made] = Merge(low[edge.index], high[edge.index], least[c], 0)
                    made += 1
            for c in range(clusters):
                number[c] = number[find_root(parent, c)]
                pace(team, c)
            clusters, kept = kept, 0
            for e in range(count):
                edge = edges[e]
                edges[kept] = Edge(number[edge.a], number[edge.b], edge.index)
                kept += number[edge.a] != number[edge.b]
                pace(team, e)
            count, team.done = kept, <double>made / n
    return made
