"""A hash table from unordered pairs of different items to values, by linear probing."""

from libc.stdint cimport uint64_t
from libc.string cimport memset

from agglo._core.runtime.buffers cimport Buffers
from agglo._core.structures.pair_cache cimport scramble


cdef struct Pair:
    uint64_t key  # 0 in an empty place
    double value


cdef struct PairTable:
    Pair* first
    Pair* end


cdef inline int open_table(
    PairTable* table, Buffers buffers, Py_ssize_t most
) except -1:
    """Make room for `most` pairs at a time. The table is then half full."""
    cdef Py_ssize_t size = 2 * most + 1
    table.first = <Pair*>buffers.take(size, sizeof(Pair))
    table.end = table.first + size
    with nogil:
        memset(table.first, 0, size * sizeof(Pair))
    return 0


cdef inline uint64_t key_of(int a, int b) noexcept nogil:
    return <uint64_t>min(a, b) << 32 | <uint64_t>max(a, b)


cdef inline Pair* home_of(const PairTable* table, uint64_t key) noexcept nogil:
    cdef uint64_t size = table.end - table.first
    return table.first + ((scramble(scramble(key)) >> 32) * size >> 32)


cdef inline Pair* _after(const PairTable* table, Pair* place) noexcept nogil:
    return table.first if place + 1 == table.end else place + 1


cdef inline Pair* find_pair(const PairTable* table, uint64_t key) noexcept nogil:
    """Return the place of a key, or else the empty place where it may be written."""
    cdef Pair* place = home_of(table, key)
    while place.key != key and place.key:
        place = _after(table, place)
    return place


cdef inline void remove_pair(const PairTable* table, Pair* hole) noexcept nogil:
    """Empty a place, and move back the keys whose probes had passed it."""
    cdef Pair* place = _after(table, hole)
    while place.key:
        # Unsigned differences compare distances in the circular table.
        if <size_t>(place - home_of(table, place.key)) >= <size_t>(place - hole):
            hole[0] = place[0]
            hole = place
        place = _after(table, place)
    hole.key = 0
