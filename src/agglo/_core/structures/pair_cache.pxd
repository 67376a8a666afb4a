"""A cache of values for pairs of tree nodes. A collision forgets the older pair."""

from libc.stdint cimport uint64_t
from libc.string cimport memset

from agglo._core.runtime.buffers cimport Buffers


cdef struct CachedPair:
    int newer, older
    double value


cdef struct PairCache:
    CachedPair* pairs
    int shift


cdef inline uint64_t scramble(uint64_t key) noexcept nogil:
    """Mix a key into its high bits. The factor is 2⁶⁴ divided by the golden ratio."""
    return (key ^ key >> 32) * 0x9E3779B97F4A7C15ULL


cdef inline int open_cache(
    PairCache* cache, Buffers buffers, Py_ssize_t size
) except -1:
    """Make room for at least `size` pairs. No pair has node 0 as its newer."""
    cdef int bits = 8
    while <Py_ssize_t>1 << bits < size:
        bits += 1
    cache.pairs = <CachedPair*>buffers.take(<Py_ssize_t>1 << bits, sizeof(CachedPair))
    cache.shift = 64 - bits
    memset(cache.pairs, 0, sizeof(CachedPair) << bits)
    return 0


cdef inline CachedPair* place_for(
    PairCache* cache, int newer, int older
) noexcept nogil:
    cdef uint64_t key = <uint64_t>newer << 32 | older
    return cache.pairs + (scramble(scramble(key)) >> cache.shift)


cdef inline bint look_up(
    PairCache* cache, int newer, int older, double* value
) noexcept nogil:
    cdef CachedPair* pair = place_for(cache, newer, older)
    if pair.newer == newer and pair.older == older:
        value[0] = pair.value
        return True
    return False


cdef inline void remember(
    PairCache* cache, int newer, int older, double value
) noexcept nogil:
    place_for(cache, newer, older)[0] = CachedPair(newer, older, value)
