"""The layout of `candidate_graph.pyx`, and how to score and merge its clusters."""

from agglo._core.distance.rows cimport Rows
from agglo._core.linkage.approximate.entries cimport LENGTH, Entry
from agglo._core.linkage.approximate.positions cimport read_position, square_between
from agglo._core.linkage.space cimport Merge
from agglo._core.runtime.buffers cimport Buffers
from agglo._core.runtime.simd cimport prefetch
from agglo._core.runtime.threads cimport Team

cdef extern from * nogil:
    """
    #define agglo_keep_call() __asm__ __volatile__("")
    """
    # Without this, GCC removes a call that only prefetches, since it has no effect.
    void keep_call "agglo_keep_call"()

cdef enum:
    AHEAD = 3  # centroids that are prefetched ahead of their use


cdef struct Cluster:
    double size, variance
    double factor  # of its row, while it is a single point
    int mean_row  # -1 while it is a single point
    int changed  # the number of merges made when it was formed


cdef struct Graph:
    Rows rows, means
    Py_ssize_t d, itemsize, mean_itemsize
    const char* row_bytes
    char* mean_bytes
    Cluster* clusters
    int* parent
    Entry* lists
    bint grows_with_size, has_variance
    double* scratch  # two positions for each worker
    Merge* merges
    int made
    # The rows of `means` that can be used again, their number, and the rows ever used.
    int* free_rows
    int rows_free, rows_made


cdef class CandidateGraph:
    cdef Graph graph
    cdef readonly object parents, merges
    cdef object rows, means
    cdef Team team
    cdef Buffers buffers


cdef inline Entry* list_of(const Graph* graph, Py_ssize_t slot) noexcept nogil:
    return graph.lists + slot * LENGTH


cdef inline double* scratch_of(const Graph* graph, int worker) noexcept nogil:
    return graph.scratch + 2 * graph.d * worker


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
    return 0.5 / graph.clusters[slot].size if graph.grows_with_size else 0.5


cdef inline double score(
    const Graph* graph, int a, int b, double* positions
) noexcept nogil:
    """Score two clusters. `positions` holds a's centroid, and then room for b's."""
    locate(graph, b, positions + graph.d)
    return (
        square_between(positions, positions + graph.d, graph.d)
        + (graph.clusters[a].variance + graph.clusters[b].variance)
    ) / (half_inverse_size(graph, a) + half_inverse_size(graph, b))


cdef inline void join(Graph* graph, int a, int b) noexcept nogil:
    """Merge a into b."""
    cdef Cluster* first = graph.clusters + a
    cdef Cluster* joined = graph.clusters + b
    cdef Py_ssize_t k, d = graph.d
    cdef double* x = graph.scratch
    cdef double* y = x + d
    cdef double share = first.size / (first.size + joined.size)
    locate(graph, a, x)
    locate(graph, b, y)
    if graph.has_variance:
        joined.variance += share * (
            first.variance - joined.variance + (1 - share) * square_between(x, y, d)
        )
    if first.mean_row >= 0:
        graph.free_rows[graph.rows_free] = first.mean_row
        graph.rows_free += 1
    if joined.mean_row < 0 and graph.rows_free:
        graph.rows_free -= 1
        joined.mean_row = graph.free_rows[graph.rows_free]
    elif joined.mean_row < 0:
        joined.mean_row = graph.rows_made
        graph.rows_made += 1
    cdef char* mean = graph.mean_bytes + joined.mean_row * d * graph.mean_itemsize
    if graph.mean_itemsize == sizeof(double):
        for k in range(d):
            (<double*>mean)[k] = y[k] + share * (x[k] - y[k])
    else:
        for k in range(d):
            (<float*>mean)[k] = y[k] + share * (x[k] - y[k])
    graph.merges[graph.made] = Merge(a, b, 0, 0)
    graph.made += 1
    joined.size += first.size
    joined.changed, graph.parent[a] = graph.made, b
