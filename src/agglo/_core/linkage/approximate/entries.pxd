"""Sorted lists of candidates, each packed in 64 bits that sort as its score does.

From the top, an entry has the leading 32 bits of the score, a flag for an exact score,
and the candidate's slot. The slot is XORed with that of the list's owner, or else ties
would make every list name the same few clusters.
"""

from libc.math cimport INFINITY
from libc.stdint cimport UINT64_MAX, int32_t, uint64_t

from agglo._core.runtime.simd cimport (
    FLOAT_LANES,
    bits_of,
    floats_at_most,
    from_bits,
    ints,
    load_ints,
    lowest_bit,
    spread_floats,
    spread_ints,
    to_floats,
)

ctypedef uint64_t Entry

cdef enum:
    LENGTH = 16  # of a cluster's list, which is then two cache lines
    SLOT_BITS = 0x7FFFFFFF


cdef inline Entry make_entry(
    double score, bint is_exact, int slot, int owner
) noexcept nogil:
    cdef Entry leading = <Entry>bits_of(score) >> 31
    return leading << 32 | <Entry>is_exact << 31 | <Entry>(slot ^ owner)


cdef inline bint is_empty(Entry entry) noexcept nogil:
    return entry == UINT64_MAX


cdef inline double score_in(Entry entry) noexcept nogil:
    """Return the score, which has been rounded down by a relative 2⁻²¹ at most."""
    return INFINITY if is_empty(entry) else from_bits(entry >> 32 << 31)


cdef inline bint is_exact(Entry entry) noexcept nogil:
    return entry >> 31 & 1


cdef inline int slot_in(Entry entry, int owner) noexcept nogil:
    return <int>(entry & SLOT_BITS) ^ owner


cdef inline void clear(Entry* entries, int length) noexcept nogil:
    cdef int i
    for i in range(length):
        entries[i] = UINT64_MAX


cdef inline void drop_first(Entry* entries) noexcept nogil:
    cdef int i
    for i in range(LENGTH - 1):
        entries[i] = entries[i + 1]
    clear(entries + LENGTH - 1, 1)


cdef inline unsigned int equal_lanes(const int32_t* slots, int slot) noexcept nogil:
    """Load a vector, and set a bit for each lane with `slot` in its lower 31 bits."""
    cdef ints differences = load_ints(slots) ^ spread_ints(slot)
    differences = differences & spread_ints(SLOT_BITS)
    return floats_at_most(to_floats(differences), spread_floats(0))


cdef inline int place_for(const Entry* entries, Entry entry) noexcept nogil:
    """Return the place in a list that has the same slot as `entry`, or the last."""
    cdef uint64_t same = 0
    cdef int i
    for i from 0 <= i < 2 * LENGTH by FLOAT_LANES:
        same |= <uint64_t>equal_lanes(<const int32_t*>entries + i, <int>entry) << i
    # On a little-endian CPU, the even words hold the slots.
    return lowest_bit(same & 0x55555555 | <uint64_t>1 << 2 * LENGTH - 2) // 2


cdef inline void replace(Entry* entries, int at, Entry entry) noexcept nogil:
    """If `entry` is lower than entries[at], drop that one and insert `entry`."""
    if entry < entries[at]:
        while at and entry < entries[at - 1]:
            entries[at] = entries[at - 1]
            at -= 1
        entries[at] = entry


cdef inline void insert(Entry* entries, Entry entry) noexcept nogil:
    """Keep the lowest entries, and one for each slot, in whatever order they come."""
    replace(entries, place_for(entries, entry), entry)
