"""The distances between rows under many resamples of their columns at once.

Most metrics add up a term for each column, and a resample only says how often each term
counts. So the totals of all resamples are one matrix product, of the counts and the
terms. The terms are computed once for them all. Sums run in the order of the columns.
"""

from libc.string cimport memset

from agglo._core.distance.metrics cimport (
    CANBERRA,
    CITYBLOCK,
    HAMMING,
    AbsoluteDifferences,
    Metric,
    Mismatches,
    Products,
    RelativeDifferences,
    Squares,
    advance,
    finish,
    is_from_products,
)
from agglo._core.distance.panels cimport HEIGHT, MOST_HEIGHT, WIDTH
from agglo._core.distance.tile_product cimport add_tile
from agglo._core.runtime.buffers cimport Buffers
from agglo._core.runtime.simd cimport LANES, doubles, load, spread, store
from agglo._core.runtime.threads cimport Team

cdef enum:
    DEPTH = 128  # columns of terms that are made at a time; they fit the first cache

# The number of resamples must be a multiple of this.
TILE = MOST_HEIGHT


cdef inline doubles term(Metric metric, doubles x, doubles y) noexcept nogil:
    if is_from_products(metric):
        return advance(<Products*>NULL, spread(0), x, y)
    if metric == CITYBLOCK:
        return advance(<AbsoluteDifferences*>NULL, spread(0), x, y)
    if metric == HAMMING:
        return advance(<Mismatches*>NULL, spread(0), x, y)
    if metric == CANBERRA:
        return advance(<RelativeDifferences*>NULL, spread(0), x, y)
    return advance(<Squares*>NULL, spread(0), x, y)


cdef inline void make_terms(
    Metric metric, const double* columns, Py_ssize_t n, Py_ssize_t depth,
    const int* first, const int* second, double* panel,
) noexcept nogil:
    """Fill a panel with the terms of WIDTH pairs of rows."""
    cdef double[2 * MOST_HEIGHT] x, y
    cdef Py_ssize_t k, p
    for k in range(depth):
        for p in range(WIDTH):
            x[p], y[p] = columns[k * n + first[p]], columns[k * n + second[p]]
        for p from 0 <= p < WIDTH by LANES:
            store(panel + k * WIDTH + p, term(metric, load(&x[p]), load(&y[p])))


cdef inline void add_panel(
    const double* counts, Py_ssize_t d, const double* panel, Py_ssize_t depth,
    double* out, Py_ssize_t stride, Py_ssize_t width,
) noexcept nogil:
    """Add the products of a tile of resamples with `width` pairs of a panel."""
    cdef doubles[2 * MOST_HEIGHT] totals
    cdef double[2 * MOST_HEIGHT] line
    cdef Py_ssize_t r, p
    for r in range(2 * HEIGHT):
        totals[r] = spread(0)
    add_tile(<Products*>NULL, &totals[0], HEIGHT, counts, d, 1, panel, depth, NULL)
    for r in range(HEIGHT):
        store(&line[0], totals[2 * r])
        store(&line[LANES], totals[2 * r + 1])
        for p in range(width):
            out[r * stride + p] += line[p]


def total_terms(
    int metric, const double[:, ::1] columns not None, const int[::1] first not None,
    const int[::1] second not None, const double[:, ::1] counts not None,
    double[:, ::1] out not None, Team team not None,
):
    """Write out[b, p]: the total of rows first[p] and second[p] in resample b.

    `columns` is the table transposed, and column k counts counts[b, k] times.
    """
    cdef Py_ssize_t d = columns.shape[0], n = columns.shape[1]
    cdef Py_ssize_t resamples = out.shape[0], pairs = out.shape[1]
    if not (
        first.shape[0] == second.shape[0] == pairs > 0 and counts.shape[1] == d
        and counts.shape[0] == resamples > 0 and resamples % MOST_HEIGHT == 0
    ):
        raise ValueError("the arrays must agree, and hold whole tiles of resamples")
    cdef Buffers buffers = Buffers()
    cdef double* panel = buffers.reals(DEPTH * WIDTH)
    cdef int[2 * MOST_HEIGHT] these, those
    cdef Py_ssize_t top, left, depth, width, b, p
    with nogil:
        memset(&out[0, 0], 0, resamples * pairs * sizeof(double))
        for top from 0 <= top < d by DEPTH:
            depth = min(d - top, DEPTH)
            for left from 0 <= left < pairs by WIDTH:
                width = min(pairs - left, WIDTH)
                for p in range(WIDTH):  # the last pair pads the last panel
                    these[p] = first[left + min(p, width - 1)]
                    those[p] = second[left + min(p, width - 1)]
                make_terms(
                    <Metric>metric, &columns[top, 0], n, depth, these, those, panel
                )
                for b from 0 <= b < resamples by HEIGHT:
                    add_panel(
                        &counts[b, top], d, panel, depth, &out[b, left], pairs, width
                    )
            team.poll()


def finish_totals(
    int metric, double[:, ::1] totals not None, Py_ssize_t drawn,
    const double[:, ::1] norms not None, const double[:, ::1] offsets,
):
    """Turn each resample's totals over `drawn` columns into condensed distances.

    `norms` has each row's norm in each resample, as `finish` takes them. If there are
    `offsets`, the product of the two rows' offsets is first subtracted from each total.
    """
    cdef Py_ssize_t b, i, j, n = norms.shape[1]
    cdef double own
    cdef double* row
    cdef const double* others
    if totals.shape[0] != norms.shape[0] or totals.shape[1] != n * (n - 1) // 2:
        raise ValueError("totals must have a value for each resample and pair")
    with nogil:
        for b in range(totals.shape[0]):
            row = &totals[b, 0]
            for i in range(n - 1):
                if offsets is not None:
                    own, others = offsets[b, i], &offsets[b, i + 1]
                    for j in range(n - 1 - i):
                        row[j] -= own * others[j]
                finish(
                    <Metric>metric, row, row, n - 1 - i, drawn, norms[b, i],
                    &norms[b, i + 1],
                )
                row += n - 1 - i
