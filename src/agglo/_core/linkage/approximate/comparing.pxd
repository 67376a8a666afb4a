"""The second step of a search: offer each pair in a bucket to the lists of both.

Each list keeps the lowest entries that were offered to it, whatever their order. So
threads can share the lists without changing the result.
"""

from libc.stdint cimport int64_t, uint64_t

from agglo._core.linkage.approximate.byte_products cimport PANEL, ROWS, pack_panel
from agglo._core.linkage.approximate.candidate_graph cimport (
    AHEAD,
    Graph,
    fetch,
    half_inverse_size,
    list_of,
    locate,
    score,
    scratch_of,
)
from agglo._core.linkage.approximate.entries cimport (
    LENGTH,
    Entry,
    insert,
    make_entry,
    place_for,
    slot_in,
)
from agglo._core.linkage.approximate.search cimport DOUBTFUL, Search, cutoff_for, put
from agglo._core.linkage.approximate.tiles cimport Block, Tile, fill_tile, same_parents
from agglo._core.runtime.atomics cimport load_relaxed, pause
from agglo._core.runtime.simd cimport lowest_bit, prefetch

cdef extern from * nogil:
    # A lock of one byte. Unlike an exchange, releasing it does not stall the core.
    bint is_taken "__sync_lock_test_and_set"(char* lock, char taken)
    void release "__sync_lock_release"(char* lock)

cdef enum:
    LOCK_BYTES = 8  # between two locks, so that threads seldom want the same cache line


cdef inline Py_ssize_t fetch_member(
    const Search* search, const int* slots, Py_ssize_t i, Py_ssize_t count
) noexcept nogil:
    """Prefetch the data of member i, and return i + 1."""
    prefetch(search.graph.clusters + slots[min(i + AHEAD, count - 1)], 0, 3)
    prefetch(search.graph.parent + slots[i], 0, 2)
    prefetch(search.locks + <Py_ssize_t>slots[i] * LOCK_BYTES, 1, 2)
    prefetch(list_of(search.graph, slots[i]), 0, 2)
    prefetch(list_of(search.graph, slots[i]) + LENGTH - 1, 0, 2)
    fetch(search.graph, slots[i])
    return i + 1


cdef inline void put_member(
    const Search* search, Block* block, Py_ssize_t i, int slot, const double* centre,
    double* scratch,
) noexcept nogil:
    cdef Entry* last = list_of(search.graph, slot) + LENGTH - 1
    locate(search.graph, slot, scratch)
    put(search, block, i, scratch, centre, search.graph.clusters[slot].variance)
    block.cutoff[i] = cutoff_for(search, load_relaxed(<int64_t*>last))
    block.h[i] = half_inverse_size(search.graph, slot)
    block.parent[i] = search.graph.parent[slot]


cdef inline void compare_members(
    const Search* search, const int* slots, Py_ssize_t count, Py_ssize_t at_home,
    const double* centre, int worker,
) noexcept nogil:
    """Compare the members of a bucket. It is the home of the first `at_home`."""
    cdef Graph* graph = search.graph
    cdef Block* block = search.blocks + worker
    cdef double* positions = scratch_of(search.graph, worker)
    cdef Py_ssize_t i, j, left, top, right, located, fetched = 0
    cdef Tile tile
    cdef uint64_t hits, inside
    cdef double square, key
    for left from 0 <= left < count by PANEL:
        right, located = min(left + PANEL, count), -1
        for i in range(left, right):
            while fetched < min(i + AHEAD, count):
                fetched = fetch_member(search, slots, fetched, count)
            put_member(search, block, i, slots[i], centre, positions)
        pack_panel(block.rows + 4 * search.words * left, search.words, block.panel)
        inside = (<uint64_t>1 << right - left) - 1
        for top from 0 <= top < right by ROWS:
            if fetched < min(right + PANEL, count):  # it arrives during the products
                fetched = fetch_member(search, slots, fetched, count)
            if not fill_tile(&tile, block, top, block, left, search.words):
                continue
            for i in range(top, min(top + ROWS, right)):
                if not tile.hits[i - top]:
                    continue
                hits = tile.hits[i - top] & inside & ~same_parents(block, i, left)
                if i >= left:
                    hits &= ~<uint64_t>0 << i - left
                while hits:
                    j = left + lowest_bit(hits)
                    hits &= hits - 1
                    square = tile.squares[(i - top) * PANEL + j - left]
                    key = max(square, 0.0) / (<double>block.h[i] + block.h[j])
                    key *= search.unit
                    if square < DOUBTFUL * (block.error[i] + block.error[j]):
                        # Such a close pair is also compared in the home bucket of
                        # one of the two.
                        if i >= at_home:
                            continue
                        if located != i:
                            located = i
                            locate(graph, slots[i], positions)
                        key = max(key, score(graph, slots[i], slots[j], positions))
                    offer(search, block.cutoff + i, slots[i], slots[j], key)
                    offer(search, block.cutoff + j, slots[j], slots[i], key)


cdef inline void offer(
    const Search* search, float* cutoff, int owner, int slot, double key
) noexcept nogil:
    cdef Entry* entries = list_of(search.graph, owner)
    if key > cutoff[0] * search.unit:
        return
    # Most pairs meet in several buckets, and can be rejected without the lock.
    cdef Entry entry = make_entry(key, False, slot, owner)
    cdef int at = place_for(entries, entry)
    cdef Entry seen = load_relaxed(<int64_t*>entries + at)
    if seen <= entry and (at == LENGTH - 1 or slot_in(seen, owner) == slot):
        return
    while is_taken(search.locks + <Py_ssize_t>owner * LOCK_BYTES, 1):
        pause()
    insert(entries, entry)
    cutoff[0] = cutoff_for(search, entries[LENGTH - 1])
    release(search.locks + <Py_ssize_t>owner * LOCK_BYTES)
