"""A cache of values for pairs of tree nodes. A collision forgets the older pair."""

from libc.stdint cimport uint64_t
from libc.string cimport memset

from agglo._core.runtime.buffers cimport Buffers


cdef struct Note:
    int newer, older
    double value


cdef struct PairCache:
    Note* notes
    int shift


cdef inline int open_memo(PairCache* memo, Buffers buffers, Py_ssize_t size) except -1:
    """Make room for at least `size` pairs. No pair has node 0 as its newer."""
    cdef int bits = 8
    while <Py_ssize_t>1 << bits < size:
        bits += 1
    memo.notes = <Note*>buffers.take(<Py_ssize_t>1 << bits, sizeof(Note))
    memo.shift = 64 - bits
    memset(memo.notes, 0, sizeof(Note) << bits)
    return 0


cdef inline Note* note_for(PairCache* memo, int newer, int older) noexcept nogil:
    cdef uint64_t key = (<uint64_t>newer << 32 | older) * 0x9E3779B97F4A7C15ULL
    return memo.notes + ((key ^ key >> 32) * 0x9E3779B97F4A7C15ULL >> memo.shift)


cdef inline bint recall(PairCache* memo, int newer, int older, double* value) noexcept nogil:
    cdef Note* note = note_for(memo, newer, older)
    if note.newer == newer and note.older == older:
        value[0] = note.value
        return True
    return False


cdef inline void remember(
    PairCache* memo, int newer, int older, double value
) noexcept nogil:
    note_for(memo, newer, older)[0] = Note(newer, older, value)
