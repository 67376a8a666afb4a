"""Euclidean distances among wide rows, as |x|² + |y|² - 2xy.

The rows are centred and packed once, column by column, in panels that are two vectors
wide. Each tile of products is then made by the thread that uses it, and stays in its
cache. The multiplications are not fused with the additions, so every CPU gives the same
bits.
"""

from libc.math cimport sqrt
from libc.string cimport memset

from agglo._core.distance.metrics cimport Products
from agglo._core.distance.tile_product cimport add_tile, place_in_panels
from agglo._core.kmeans.points cimport RowData, cost, row_of
from agglo._core.runtime.simd cimport LANES, doubles, load, store

cdef enum:
    # Rows that are multiplied by a panel at a time. AVX-512 has registers for more.
    ROWS = 4 + 4 * (LANES == 8)
    DEPTH = 256  # columns in one pass: that much of a panel fits the first cache
    STRIPE = 256  # the width of a tile


cdef struct Gram:
    RowData view
    const Py_ssize_t* order  # the row at each position
    const double* origin
    double* panels
    double* norms
    bint squared
    double* spare  # [threads][spare_size]: a tile, then two rows
    Py_ssize_t spare_size, tile_size


cdef inline double* place_of(const Gram* gram, Py_ssize_t i) noexcept nogil:
    """Return a position's first value. The next is a panel's width further on."""
    return place_in_panels(gram.panels, gram.view.d, i)


cdef inline double* tile_of(const Gram* gram, int worker) noexcept nogil:
    return gram.spare + worker * gram.spare_size


cdef inline void pack_rows(void* context, Py_ssize_t block, int worker) noexcept nogil:
    """Pack 16 positions. Those past the end repeat the last."""
    cdef const Gram* gram = <Gram*>context
    cdef RowData part = gram.view  # a few columns, so that the panel stays in the cache
    cdef const double* x
    cdef const double* origin
    cdef double* place
    cdef Py_ssize_t i, j, first, d = gram.view.d
    memset(gram.norms + 16 * block, 0, 16 * sizeof(double))
    for first from 0 <= first < d by DEPTH:
        part.data = gram.view.data + first * (4 if part.is_float32 else 8)
        part.d, origin = min(<Py_ssize_t>DEPTH, d - first), gram.origin + first
        for i in range(16 * block, 16 * block + 16):
            x = row_of(&part, gram.order[min(i, part.n - 1)], tile_of(gram, worker))
            gram.norms[i] += cost(&part, x, origin)
            place = place_of(gram, i) + 2 * LANES * first
            for j in range(part.d):
                place[2 * LANES * j] = (x[j] - origin[j]) * part.scale


cdef inline void add_products(
    const double* rows, const double* panel, Py_ssize_t depth, double* out
) noexcept nogil:
    cdef doubles[2 * ROWS] sums
    cdef Py_ssize_t v
    for v in range(2 * ROWS):
        sums[v] = load(out + v // 2 * STRIPE + v % 2 * LANES)
    add_tile(
        <Products*>NULL, &sums[0], ROWS, rows, 1, 2 * LANES, panel, depth, NULL
    )
    for v in range(2 * ROWS):
        store(out + v // 2 * STRIPE + v % 2 * LANES, sums[v])


cdef inline void multiply_tile(
    const Gram* gram, Py_ssize_t top, Py_ssize_t bottom, Py_ssize_t left,
    Py_ssize_t right, int worker,
) noexcept nogil:
    """Write the products that lie on or above the diagonal."""
    cdef double* tile = tile_of(gram, worker)
    cdef Py_ssize_t i, j, first, d = gram.view.d
    memset(tile, 0, gram.tile_size * sizeof(double))
    for first from 0 <= first < d by DEPTH:
        for j from max(left, top) <= j < right by 2 * LANES:
            for i from top <= i < min(bottom, j + 2 * LANES) by ROWS:
                add_products(
                    place_of(gram, i) + 2 * LANES * first,
                    place_of(gram, j) + 2 * LANES * first,
                    min(<Py_ssize_t>DEPTH, d - first),
                    tile + (i - top) * STRIPE + j - left,
                )


cdef inline void to_distances(
    const Gram* gram, Py_ssize_t i, Py_ssize_t first, Py_ssize_t count,
    double* products, int worker,
) noexcept nogil:
    """Turn position i's products with the positions from `first` into distances."""
    cdef const RowData* view = &gram.view
    cdef const double* norms = gram.norms + first
    cdef double* spare = tile_of(gram, worker) + gram.tile_size
    cdef double square, norm = gram.norms[i]
    cdef Py_ssize_t j, doubts = 0
    for j in range(count):
        square = norm + norms[j] - 2 * products[j]
        # Below this it has lost four digits to cancellation.
        products[j] = square if square > 1e-4 * (norm + norms[j]) else 0
        doubts += products[j] == 0
    cdef const double* x = row_of(view, gram.order[i], spare) if doubts else NULL
    for j in range(count if doubts else 0):
        if products[j] == 0:
            products[j] = cost(
                view, x, row_of(view, gram.order[first + j], spare + view.d)
            )
    for j in range(0 if gram.squared else count):
        products[j] = sqrt(products[j])
