"""Compute the distances between clusters in one pass over all pairs of points.

The points are sorted by cluster. A band of points is compared with each chunk of the
later points. A chunk is packed in panels just before its use, so the table is never
copied. Each thread takes the chunks of whole clusters, so no two threads write the same
entry. The sizes of bands and chunks depend only on the number of columns, and so does
the order of each sum.

Squared distances come from dot products where that is accurate. This takes two thirds
of the time of differences, or a third on a CPU whose only fast step is a fused
multiply-add.
"""

from libc.math cimport sqrt
from libc.string cimport memset

from agglo._core.distance.metrics cimport Products, Squares
from agglo._core.distance.panels cimport HEIGHT, MOST_HEIGHT, WIDTH
from agglo._core.distance.rows cimport Rows, read_values
from agglo._core.distance.source cimport row_offset
from agglo._core.distance.tile_product cimport FusedProducts, add_tile, place_in_panels
from agglo._core.runtime.simd cimport (
    LANES,
    at_most,
    doubles,
    if_less,
    lane,
    larger,
    load,
    spread,
    store,
)

cdef enum:
    MOST_COLUMNS = 256  # of a chunk
    # A squared distance below the sum of the squared lengths divided by this has lost
    # too many digits.
    MOST_CANCELLED = 128
    CLEARED = 1 << 20  # entries, by one task


cdef struct Pass:
    const Rows* rows
    bint squared, takes_maximum
    # The points in their order, with the cluster of each and its share in that mean.
    const int* points
    const int* owner
    const double* share
    # Their squared lengths; NULL if distances must come from differences.
    const double* squares
    double* condensed
    Py_ssize_t clusters
    # The current band, row by row.
    double* band
    Py_ssize_t top, bottom, stride
    # Task i has the columns from starts[i] to starts[i + 1], `chunk` at a time.
    const int* starts
    Py_ssize_t chunk
    double* scratch  # for each worker, a chunk and a row


cdef inline bint has_exact_products(const Rows* rows) noexcept nogil:
    """Say whether fusing a product with a sum changes no bit, as for float32."""
    return rows.itemsize < 8 and rows.shifts == NULL and rows.scales == NULL


cdef inline void square_tile(
    const Pass* job, Py_ssize_t top, Py_ssize_t first, const double* panel, double* out
) noexcept nogil:
    """Write the squared distances of a tile, into lines of MOST_COLUMNS."""
    cdef const double* rows = job.band + (top - job.top) * job.stride
    cdef Py_ssize_t d = job.rows.d, stride = job.stride
    cdef doubles[2 * MOST_HEIGHT] totals, least
    cdef doubles lengths
    cdef double* place
    cdef unsigned int is_cancelled = 0
    cdef int v
    if job.squares != NULL:
        for v in range(2 * HEIGHT):
            totals[v] = spread(0)
        if has_exact_products(job.rows):
            add_tile(
                <FusedProducts*>NULL, &totals[0], HEIGHT, rows, stride, 1, panel, d,
                NULL,
            )
        else:
            add_tile(
                <Products*>NULL, &totals[0], HEIGHT, rows, stride, 1, panel, d, NULL
            )
        for v in range(2 * HEIGHT):
            lengths = load(job.squares + first + v % 2 * LANES)
            lengths = lengths + spread(job.squares[top + v // 2])
            totals[v] = lengths - (totals[v] + totals[v])
            least[v] = lengths * spread(1.0 / MOST_CANCELLED)
            is_cancelled |= at_most(totals[v], least[v])
            store(out + v // 2 * MOST_COLUMNS + v % 2 * LANES, totals[v])
        if not is_cancelled:
            return
    for v in range(2 * HEIGHT):
        totals[v] = spread(0)
    add_tile(<Squares*>NULL, &totals[0], HEIGHT, rows, stride, 1, panel, d, NULL)
    for v in range(2 * HEIGHT):
        place = out + v // 2 * MOST_COLUMNS + v % 2 * LANES
        if job.squares != NULL:  # each pair for itself, since tiles differ by the CPU
            totals[v] = if_less(least[v], load(place), load(place), totals[v])
        store(place, totals[v])


cdef inline void fold_row(
    const Pass* job, Py_ssize_t i, const double* squares, double* totals,
    Py_ssize_t count,
) noexcept nogil:
    """Add a point's distances to those from the rest of its cluster."""
    cdef Py_ssize_t j
    cdef double share = job.share[i]
    if job.takes_maximum:
        for j from 0 <= j < count by LANES:
            store(totals + j, larger(load(totals + j), load(squares + j)))
    elif job.squared:
        for j in range(count):
            totals[j] += share * squares[j]
    else:
        for j in range(count):
            totals[j] += share * sqrt(squares[j])


cdef inline void fold_columns(
    const Pass* job, int cluster, double* totals, Py_ssize_t first, Py_ssize_t count
) noexcept nogil:
    """Add a cluster's totals to its entries for later clusters, and clear them."""
    cdef double* entries = job.condensed + row_offset(job.clusters, cluster)
    cdef const int* owner = job.owner + first
    cdef Py_ssize_t j, start = 0
    while start < count and owner[start] <= cluster:
        start += 1
    if job.takes_maximum:
        for j in range(start, 0 if job.squared else count):
            totals[j] = sqrt(totals[j])
        for j in range(start, count):  # `max` would be a branch, and unpredictable
            entries[owner[j]] = lane(
                larger(spread(entries[owner[j]]), spread(totals[j])), 0
            )
    else:
        for j in range(start, count):
            entries[owner[j]] += job.share[first + j] * totals[j]
    memset(totals, 0, count * sizeof(double))


cdef inline void pass_over(
    const Pass* job, Py_ssize_t first, Py_ssize_t count, double* panels
) noexcept nogil:
    """Fold the distances from the band to a chunk."""
    cdef double[MOST_HEIGHT * MOST_COLUMNS] squares
    cdef double[MOST_COLUMNS] totals
    cdef Py_ssize_t top, i, j, k, d = job.rows.d
    cdef Py_ssize_t bottom = min(job.bottom, first + count)
    cdef double* row = panels + job.chunk * d
    cdef double* place
    for j in range(count):
        read_values(job.rows, job.points[first + j], 0, d, row)
        place = place_in_panels(panels, d, j)
        for k in range(d):
            place[k * WIDTH] = row[k]
    memset(totals, 0, sizeof(totals))
    for top from job.top <= top < bottom by HEIGHT:
        for j from 0 <= j < count by WIDTH:
            square_tile(job, top, first + j, panels + j * d, &squares[j])
        for i in range(top, min(top + HEIGHT, bottom)):
            fold_row(job, i, &squares[(i - top) * MOST_COLUMNS], totals, count)
            if i + 1 == bottom or job.owner[i + 1] != job.owner[i]:
                fold_columns(job, job.owner[i], totals, first, count)


cdef inline void clear_task(void* context, Py_ssize_t task, int worker) noexcept nogil:
    """Write zeros. A fresh page that is first read would have to be mapped twice."""
    cdef const Pass* job = <Pass*>context
    cdef Py_ssize_t left = job.clusters * (job.clusters - 1) // 2 - task * CLEARED
    memset(
        job.condensed + task * CLEARED, 0,
        min(left, <Py_ssize_t>CLEARED) * sizeof(double),
    )


cdef inline void run_task(void* context, Py_ssize_t task, int worker) noexcept nogil:
    cdef const Pass* job = <Pass*>context
    cdef double* panels = job.scratch + worker * (job.chunk + 8) * job.rows.d
    cdef Py_ssize_t first, stop = job.starts[task + 1]
    for first from job.starts[task] <= first < stop by job.chunk:
        pass_over(job, first, min(job.chunk, stop - first), panels)
