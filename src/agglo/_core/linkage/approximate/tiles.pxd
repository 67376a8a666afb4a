"""Estimate the squared distances of a few rounded positions to a panel of others."""

from libc.stdint cimport int32_t, uint8_t, uint64_t

from agglo._core.linkage.approximate.byte_products cimport (
    HAS_VNNI,
    MOST_PANEL,
    MOST_ROWS,
    PANEL,
    ROWS,
    add_products,
)
from agglo._core.linkage.approximate.entries cimport equal_lanes
from agglo._core.runtime.simd cimport (
    FLOAT_LANES,
    floats,
    floats_at_most,
    if_less_floats,
    ints,
    load_floats,
    load_ints,
    spread_floats,
    spread_ints,
    store_floats,
    to_floats,
)


cdef struct Block:
    # Rounded positions, padded with zeros to whole panels.
    uint8_t* rows
    int32_t* panel
    float* base
    float* factor
    float* error
    float* h  # half the inverse size under Ward linkage, otherwise a half
    float* cutoff  # no higher estimate can enter its list
    int32_t* offset
    int32_t* parent


cdef struct Tile:
    float[MOST_ROWS * MOST_PANEL] squares
    uint64_t[MOST_ROWS] hits  # a bit for each column


cdef inline uint64_t fill_tile(
    Tile* tile, const Block* rows, Py_ssize_t top, const Block* columns,
    Py_ssize_t left, Py_ssize_t words,
) noexcept nogil:
    """Estimate a tile's squared distances. Return 0 if none is under its cutoff."""
    cdef ints[2 * MOST_ROWS] sums
    cdef floats squares, own, other
    cdef Py_ssize_t r, half, i, j
    cdef uint64_t hits, any_hits = 0
    for r in range(ROWS):
        for half in range(2):
            sums[2 * r + half] = spread_ints(rows.offset[top + r]) + load_ints(
                columns.offset + left + half * FLOAT_LANES
            )
    if HAS_VNNI:
        add_products(sums, rows.rows + 4 * words * top, columns.panel, words, True)
    else:
        add_products(sums, rows.rows + 4 * words * top, columns.panel, words, False)
    for r in range(ROWS):
        i, hits = top + r, 0
        for half in range(2):
            j = left + half * FLOAT_LANES
            squares = (spread_floats(rows.base[i]) + load_floats(columns.base + j)) - (
                to_floats(sums[2 * r + half])
                * (spread_floats(rows.factor[i]) * load_floats(columns.factor + j))
            )
            store_floats(&tile.squares[r * PANEL + half * FLOAT_LANES], squares)
            own, other = spread_floats(rows.cutoff[i]), load_floats(columns.cutoff + j)
            hits |= <uint64_t>floats_at_most(
                squares,
                if_less_floats(own, other, other, own)
                * (spread_floats(rows.h[i]) + load_floats(columns.h + j)),
            ) << half * FLOAT_LANES
        tile.hits[r] = hits
        any_hits |= hits
    return any_hits


cdef inline uint64_t same_parents(
    const Block* block, Py_ssize_t row, Py_ssize_t left
) noexcept nogil:
    cdef uint64_t same = 0
    cdef Py_ssize_t j
    for j from 0 <= j < PANEL by FLOAT_LANES:
        same |= <uint64_t>equal_lanes(block.parent + left + j, block.parent[row]) << j
    return same
