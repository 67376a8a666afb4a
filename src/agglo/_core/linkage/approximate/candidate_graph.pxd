"""The layout of `candidate_graph.pyx`, and how to read and score its clusters."""

from agglo._core.distance.rows cimport Rows
from agglo._core.linkage.approximate.entries cimport LENGTH, Entry
from agglo._core.linkage.approximate.positions cimport read_position, square_between
from agglo._core.runtime.buffers cimport Buffers
from agglo._core.runtime.simd cimport prefetch
from agglo._core.runtime.threads cimport Team

cdef extern from * nogil:
    """
    #define agglo_keep_call() __asm__ __volatile__("")
    """
    # GCC drops a call that only prefetches, as one without effect.
    void keep_call "agglo_keep_call"()


cdef struct Cluster:
    double size, variance
    double factor  # of its row, while it is a single point
    int mean_row  # -1 while it is a single point
    int changed  # the number of merges made, just after its last


cdef struct Graph:
    Rows rows, means
    Py_ssize_t d, itemsize, mean_itemsize
    const char* row_bytes
    char* mean_bytes
    Cluster* clusters
    int* parent
    Entry* lists
    bint is_ward, has_variance


cdef class CandidateGraph:
    cdef Graph graph
    cdef readonly object parents, merges
    cdef readonly int made
    cdef object rows, means
    cdef Team team
    cdef Buffers buffers
    cdef double* scratch  # two positions for each worker
    cdef int* free_rows
    cdef int rows_made, rows_free


cdef inline Entry* list_of(const Graph* graph, Py_ssize_t slot) noexcept nogil:
    return graph.lists + slot * LENGTH


cdef inline void locate(const Graph* graph, int slot, double* out) noexcept nogil:
    cdef const Cluster* cluster = graph.clusters + slot
    if cluster.mean_row < 0:
        read_position(&graph.rows, slot, cluster.factor, out)
    else:
        read_position(&graph.means, cluster.mean_row, 1, out)


cdef inline void fetch(const Graph* graph, int slot) noexcept nogil:
    """Prefetch the start of a centroid. The CPU fetches the rest ahead by itself."""
    cdef Py_ssize_t k, row = graph.clusters[slot].mean_row
    cdef Py_ssize_t size = graph.itemsize if row < 0 else graph.mean_itemsize
    size *= graph.d
    cdef const char* start = (
        graph.row_bytes + slot * size if row < 0 else graph.mean_bytes + row * size
    )
    for k from 0 <= k < min(size, 2048) by 64:
        prefetch(start + k, 0, 2)
    keep_call()


cdef inline double half_inverse_size(const Graph* graph, int slot) noexcept nogil:
    return 0.5 / graph.clusters[slot].size if graph.is_ward else 0.5


cdef inline double score(
    const Graph* graph, int a, int b, double* positions
) noexcept nogil:
    """Score two clusters. `positions` holds a's centroid, and then room for b's."""
    locate(graph, b, positions + graph.d)
    return (
        square_between(positions, positions + graph.d, graph.d)
        + (graph.clusters[a].variance + graph.clusters[b].variance)
    ) / (half_inverse_size(graph, a) + half_inverse_size(graph, b))
