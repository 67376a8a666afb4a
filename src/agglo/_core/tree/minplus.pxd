"""The min-plus product: result[i, j] = the least over m of x[m, i] + y[m, j].

In a small tile of the result, most m give the minimum in no cell. Finding these m takes
time proportional to the tile's perimeter, not to its area. This step is called
*sifting* here. Tiles have a fixed size, so the same m are dropped for any CPU and
thread count.
"""

from libc.math cimport INFINITY

from agglo._core.runtime.simd cimport (
    LANES,
    doubles,
    least_lane,
    load,
    smaller,
    spread,
    store,
)

cdef enum:
    TILE = 64  # the longest side of a tile
    # The cells held in registers: ROWS by two vectors.
    ROWS = 4
    # Sifting pays only above these sizes.
    SIFTED_TERMS = 12
    SIFTED_SIDE = 8


cdef struct Product:
    # Blocks of one matrix, whose rows are `stride` apart.
    const double* x
    const double* y
    double* result
    Py_ssize_t stride, terms, height, width


cdef inline Py_ssize_t count_tiles(Py_ssize_t length) noexcept nogil:
    return (length + TILE - 1) // TILE


cdef inline double least_excess(
    const double* a, const double* b, Py_ssize_t count
) noexcept nogil:
    """Return the least a[i] - b[i]. `count` is at least LANES."""
    cdef Py_ssize_t i, last = count - LANES
    cdef doubles least = load(a + last) - load(b + last)
    for i in range((count - 1) // LANES):
        least = smaller(load(a + i * LANES) - load(b + i * LANES), least)
    return least_lane(least)


cdef inline double relax(
    const double* row, Py_ssize_t count, double offset, const double* x, double* least
) noexcept nogil:
    """Lower each least[i] to offset + row[i], and return the least x[i] + row[i].

    So one pass over a row serves a product with its matrix and with the transpose.
    """
    cdef Py_ssize_t i, block
    cdef doubles values, sums = spread(INFINITY)
    for block in range(count // LANES):
        i = block * LANES
        values = load(row + i)
        store(least + i, smaller(spread(offset) + values, load(least + i)))
        sums = smaller(load(x + i) + values, sums)
    cdef double best = least_lane(sums)
    for i in range(count - count % LANES, count):
        least[i] = min(least[i], offset + row[i])
        best = min(best, x[i] + row[i])
    return best


cdef inline Py_ssize_t sift(
    const Product* tile, Py_ssize_t* terms, Py_ssize_t count, Py_ssize_t i, Py_ssize_t j
) noexcept nogil:
    """Drop the terms that nowhere beat the winner of cell (i, j); count the rest."""
    cdef Py_ssize_t t, m, winner = terms[0], kept = 0
    cdef double total, best = INFINITY
    for t in range(count):
        total = tile.x[terms[t] + i] + tile.y[terms[t] + j]
        if total < best:
            best, winner = total, terms[t]
    for t in range(count):
        m = terms[kept] = terms[t]
        total = least_excess(tile.x + m, tile.x + winner, tile.height)
        total += least_excess(tile.y + m, tile.y + winner, tile.width)
        kept += (total < 0) | (m == winner)
    return kept


cdef inline void multiply_in_registers(
    const Product* tile, const Py_ssize_t* terms, Py_ssize_t count,
    Py_ssize_t i, Py_ssize_t j,
) noexcept nogil:
    cdef doubles[ROWS] low, high
    cdef doubles x, y_low, y_high
    cdef Py_ssize_t t, row
    for row in range(ROWS):
        low[row] = high[row] = spread(INFINITY)
    for t in range(count):
        y_low, y_high = load(tile.y + terms[t] + j), load(tile.y + terms[t] + j + LANES)
        for row in range(ROWS):
            x = spread(tile.x[terms[t] + i + row])
            low[row] = smaller(x + y_low, low[row])
            high[row] = smaller(x + y_high, high[row])
    for row in range(ROWS):
        store(tile.result + (i + row) * tile.stride + j, low[row])
        store(tile.result + (i + row) * tile.stride + j + LANES, high[row])


cdef inline void multiply_plainly(
    const Product* tile, const Py_ssize_t* terms, Py_ssize_t count
) noexcept nogil:
    """Compute a thin tile, with its longer side in the inner loop."""
    cdef bint wide = tile.width >= tile.height
    cdef const double* outer = tile.x if wide else tile.y
    cdef const double* inner = tile.y if wide else tile.x
    cdef Py_ssize_t t, i, j, longer = max(tile.height, tile.width)
    cdef double[TILE] least
    for i in range(min(tile.height, tile.width)):
        for j in range(longer):
            least[j] = INFINITY
        for t in range(count):
            for j in range(longer):
                least[j] = min(least[j], outer[terms[t] + i] + inner[terms[t] + j])
        for j in range(longer):
            tile.result[i * tile.stride + j if wide else j * tile.stride + i] = least[j]


cdef inline void multiply_tile(
    const Product* whole, Py_ssize_t number, Py_ssize_t* terms
) noexcept nogil:
    """Compute one tile of the result. `terms` is room for an index for each term."""
    cdef Py_ssize_t down = count_tiles(whole.height), across = count_tiles(whole.width)
    cdef Py_ssize_t i = number // across, j = number % across
    # Tiles share the sides evenly, so that none is very thin.
    cdef Py_ssize_t top = whole.height * i // down, left = whole.width * j // across
    cdef Product tile = Product(
        whole.x + top, whole.y + left, whole.result + top * whole.stride + left,
        whole.stride, whole.terms,
        whole.height * (i + 1) // down - top, whole.width * (j + 1) // across - left,
    )
    cdef Py_ssize_t turn, before, count = tile.terms
    for i in range(count):
        terms[i] = i * tile.stride
    if min(tile.height, tile.width) >= SIFTED_SIDE:
        # Sift by cells spread over the tile, for as long as that drops 15% of the
        # terms. Steps of 3 and 5 eighths visit each eighth of both sides once.
        for turn in range(8):
            if count < SIFTED_TERMS:
                break
            before = count
            i, j = (4 + 3 * turn) % 8, (4 + 5 * turn) % 8
            count = sift(&tile, terms, count, tile.height * i // 8, tile.width * j // 8)
            if count > 0.85 * before:
                break
    if tile.height < ROWS or tile.width < 2 * LANES:
        multiply_plainly(&tile, terms, count)
        return
    # The last block of each side overlaps the one before.
    for j in range((tile.width + 2 * LANES - 1) // (2 * LANES)):
        left = min(j * 2 * LANES, tile.width - 2 * LANES)
        for i in range((tile.height + ROWS - 1) // ROWS):
            top = min(i * ROWS, tile.height - ROWS)
            multiply_in_registers(&tile, terms, count, top, left)
