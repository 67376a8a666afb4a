"""The first step of a search: find the nearest centres of each cluster."""

from libc.math cimport INFINITY
from libc.stdint cimport uint64_t

from agglo._core.linkage.approximate.byte_products cimport (
    MOST_PANEL,
    PANEL,
    ROWS,
    pack_panel,
)
from agglo._core.linkage.approximate.candidate_graph cimport (
    AHEAD,
    fetch,
    locate,
    scratch_of,
)
from agglo._core.linkage.approximate.entries cimport (
    Entry,
    clear,
    make_entry,
    replace,
    slot_in,
)
from agglo._core.linkage.approximate.positions cimport square_between
from agglo._core.linkage.approximate.search cimport DOUBTFUL, Search, cutoff_for, put
from agglo._core.linkage.approximate.tiles cimport Block, Tile, fill_tile
from agglo._core.runtime.simd cimport lowest_bit

cdef enum:
    MOST_PROBES = 32  # the limit on n_probes, so that a panel's lists fit on the stack


cdef struct Probes:
    Block rounded  # the centres
    const double* centres
    const double* origin
    Py_ssize_t count  # of the centres
    int n_probes
    Py_ssize_t stride  # between the rows of the result


cdef inline void probe_panel(
    const Search* search, const Probes* probes, const int* slots, Py_ssize_t count,
    int* nearest, int worker,
) noexcept nogil:
    """Write the nearest centres of at most PANEL clusters, a column for each."""
    cdef Block* block = search.blocks + worker
    cdef double* position = scratch_of(search.graph, worker)
    cdef Py_ssize_t j, r, top, centres = probes.count
    cdef int length = probes.n_probes
    cdef Entry[MOST_PANEL * MOST_PROBES] lists
    cdef const double* centre
    cdef Entry entry
    cdef Tile tile
    cdef uint64_t hits
    cdef double square, error
    for j in range(count):
        if j + AHEAD < count:
            fetch(search.graph, slots[j + AHEAD])
        locate(search.graph, slots[j], position)
        put(search, block, j, position, probes.origin, 0)
        block.cutoff[j] = INFINITY
    clear(lists, count * length)
    pack_panel(block.rows, search.words, block.panel)
    for top from 0 <= top < centres by ROWS:
        if not fill_tile(&tile, &probes.rounded, top, block, 0, search.words):
            continue
        for r in range(min(centres - top, <Py_ssize_t>ROWS)):
            hits = tile.hits[r] & ((<uint64_t>1 << count) - 1)
            while hits:
                j = lowest_bit(hits)
                hits &= hits - 1
                square = tile.squares[r * PANEL + j]
                error = block.error[j] + probes.rounded.error[top + r]
                if square < DOUBTFUL * error:
                    locate(search.graph, slots[j], position)
                    centre = probes.centres + (top + r) * search.graph.d
                    square = square_between(position, centre, search.graph.d)
                else:
                    square = (square + error) * search.unit
                entry = make_entry(square, False, top + r, 0)
                replace(&lists[j * length], length - 1, entry)
                block.cutoff[j] = cutoff_for(search, lists[(j + 1) * length - 1])
    for j in range(count):
        for r in range(length):
            nearest[r * probes.stride + j] = slot_in(lists[j * length + r], 0)
