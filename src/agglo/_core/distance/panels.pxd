"""Pack rows in panels, and compute a metric's totals between them.

`tile_product.pxd` defines panels and tiles, and `metrics.pxd` defines totals.
"""

from libc.math cimport sqrt
from libc.stdint cimport uint8_t, uint64_t

from agglo._core.distance.metrics cimport (
    BRAYCURTIS,
    CANBERRA,
    CHEBYSHEV,
    CITYBLOCK,
    COSINE,
    HAMMING,
    SEUCLIDEAN,
    WEIGHTED_CITYBLOCK,
    WEIGHTED_EUCLIDEAN,
    WEIGHTED_SQEUCLIDEAN,
    AbsoluteDifferences,
    AbsoluteSums,
    LargestDifference,
    Metric,
    Mismatches,
    Products,
    RelativeDifferences,
    Squares,
    SquaresTimesWeight,
    StandardisedSquares,
    WeightedDifferences,
    WeightedStep,
    WeightedTimesDifference,
    is_from_products,
)
from agglo._core.distance.tile_product cimport (
    AnyStep,
    CommonBits,
    DifferentBits,
    Height,
    OneRow,
    WholeTile,
    add_tile,
    place_in_panels,
)
from agglo._core.runtime.simd cimport LANES, as_words, doubles, spread, store, words

cdef extern from * nogil:
    enum:
        WIDTH "(AGGLO_BYTES / 4)"  # rows in a panel
        # Rows in a tile, whose totals take half of the registers. AVX-512 has 32.
        HEIGHT "(AGGLO_BYTES == 64 ? 8 : 4)"

    doubles as_doubles "(agglo_doubles)"(words vector)

cdef enum:
    MOST_HEIGHT = 8  # the largest HEIGHT of any build, for the sizes of arrays
    RUN = 256  # totals of one row that are made at a time; a tile's fit the first cache

ctypedef fused Value:
    double
    float
    uint8_t


cdef struct Panels:
    Metric metric
    bint are_bits
    # `depth` values stand for a row's `d` columns: as many, or a word for every 64.
    Py_ssize_t d, depth
    double* data
    double* norms
    double* weights


cdef inline double* place_of(const Panels* panels, Py_ssize_t row) noexcept nogil:
    return place_in_panels(panels.data, panels.depth, row)


cdef inline void add_columns(
    AnyStep* step, doubles* totals, int rows, const Panels* panels, const double* own,
    const double* panel, Py_ssize_t start, Py_ssize_t stop,
) noexcept nogil:
    add_tile(
        step, totals, rows, own + start * WIDTH, 1, WIDTH, panel + start * WIDTH,
        stop - start, panels.weights + start if AnyStep in WeightedStep else NULL,
    )


cdef inline void total_by(
    AnyStep* step, Height* height, const Panels* panels, const double* own,
    const double* panel, Py_ssize_t count, double* out,
) noexcept nogil:
    cdef int v, rows = 1 if Height is OneRow else HEIGHT
    cdef Py_ssize_t _, d = panels.depth, half = d // 2
    cdef doubles[2 * MOST_HEIGHT] totals, others
    cdef words[2 * MOST_HEIGHT] counts
    # Adding a count to the bits of 2 ** 52 also adds it to the value. This converts the
    # count to a double, for which AVX2 has no instruction.
    cdef doubles offset = spread(2.0**52)
    for _ in range((count + WIDTH - 1) // WIDTH):
        for v in range(2 * rows):
            totals[v], others[v], counts[v] = spread(0), spread(0), as_words(offset)
        if AnyStep is CommonBits or AnyStep is DifferentBits:
            add_tile(step, &counts[0], rows, own, 1, WIDTH, panel, d, NULL)
            for v in range(2 * rows):
                totals[v] = as_doubles(counts[v]) - offset
        elif AnyStep is Products or AnyStep is StandardisedSquares:
            # The even columns, the odd ones, then any that is left.
            add_columns(step, &others[0], rows, panels, own, panel, 0, half)
            add_columns(step, &totals[0], rows, panels, own, panel, half, 2 * half)
            for v in range(2 * rows):
                totals[v] = totals[v] + others[v]
            add_columns(step, &totals[0], rows, panels, own, panel, 2 * half, d)
        elif AnyStep is AbsoluteSums:
            add_columns(step, &others[0], rows, panels, own, panel, 0, d)
            add_columns(
                <AbsoluteDifferences*>NULL, &totals[0], rows, panels, own, panel, 0, d
            )
            for v in range(2 * rows):
                totals[v] = totals[v] / others[v]
        else:
            add_columns(step, &totals[0], rows, panels, own, panel, 0, d)
        for v in range(2 * rows):
            store(out + v // 2 * RUN + v % 2 * LANES, totals[v])
        panel += d * WIDTH
        out += WIDTH


cdef inline void total(
    Height* height, const Panels* panels, Py_ssize_t row, Py_ssize_t first,
    Py_ssize_t count, double* out,
) noexcept nogil:
    """Total the rows from `row` against `count` rows from `first`, into lines of RUN.

    `first` starts a panel.
    """
    cdef const double* x = place_of(panels, row)
    cdef const double* y = place_of(panels, first)
    cdef Metric metric = panels.metric
    if panels.are_bits and is_from_products(metric):
        total_by(<CommonBits*>NULL, height, panels, x, y, count, out)
    elif panels.are_bits:
        total_by(<DifferentBits*>NULL, height, panels, x, y, count, out)
    elif metric == COSINE:
        total_by(<Products*>NULL, height, panels, x, y, count, out)
    elif metric == CITYBLOCK:
        total_by(<AbsoluteDifferences*>NULL, height, panels, x, y, count, out)
    elif metric == CHEBYSHEV:
        total_by(<LargestDifference*>NULL, height, panels, x, y, count, out)
    elif metric == HAMMING:
        total_by(<Mismatches*>NULL, height, panels, x, y, count, out)
    elif metric == CANBERRA:
        total_by(<RelativeDifferences*>NULL, height, panels, x, y, count, out)
    elif metric == BRAYCURTIS:
        total_by(<AbsoluteSums*>NULL, height, panels, x, y, count, out)
    elif metric == SEUCLIDEAN:
        total_by(<StandardisedSquares*>NULL, height, panels, x, y, count, out)
    elif metric == WEIGHTED_EUCLIDEAN:
        total_by(<SquaresTimesWeight*>NULL, height, panels, x, y, count, out)
    elif metric == WEIGHTED_SQEUCLIDEAN:
        total_by(<WeightedTimesDifference*>NULL, height, panels, x, y, count, out)
    elif metric == WEIGHTED_CITYBLOCK:
        total_by(<WeightedDifferences*>NULL, height, panels, x, y, count, out)
    else:
        total_by(<Squares*>NULL, height, panels, x, y, count, out)


cdef inline uint64_t as_word(const uint8_t* values, Py_ssize_t count) noexcept nogil:
    cdef uint64_t k, word = 0
    for k in range(<uint64_t>count):
        word |= <uint64_t>(values[k] != 0) << k
    return word


cdef inline void pack_values(
    const Panels* panels, const Value* values, double* place, Py_ssize_t stride
) noexcept nogil:
    """Copy a row, or the weights, in the order in which `total` reads the columns."""
    cdef Py_ssize_t k, d = panels.d
    cdef Py_ssize_t half = d // 2 if panels.metric in (COSINE, SEUCLIDEAN) else 0
    if Value is uint8_t:
        for k in range(panels.depth):
            (<uint64_t*>place)[k * stride] = as_word(
                values + 64 * k, min(d - 64 * k, 64)
            )
    else:
        for k in range(half):
            place[k * stride] = values[2 * k]
            place[(half + k) * stride] = values[2 * k + 1]
        for k in range(2 * half, d):
            place[k * stride] = values[k]


cdef inline void set_norms(const Panels* panels, Py_ssize_t first) noexcept nogil:
    """Find the norms of a panel's rows, on the diagonal of its product with itself."""
    cdef double[MOST_HEIGHT * RUN] products
    cdef double square
    cdef Py_ssize_t top, r
    for top from 0 <= top < WIDTH by HEIGHT:
        total(<WholeTile*>NULL, panels, first + top, first, WIDTH, products)
        for r in range(HEIGHT):
            square = products[r * RUN + top + r]
            panels.norms[first + top + r] = (
                sqrt(square) if panels.metric == COSINE else square
            )
