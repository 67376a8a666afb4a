"""What the two steps of a search share: the scale, and blocks of rounded positions."""

from libc.stdint cimport int32_t, uint8_t
from libc.string cimport memset

from agglo._core.linkage.approximate.byte_products cimport (
    MOST_PANEL,
    Rounded,
    round_to_bytes,
)
from agglo._core.linkage.approximate.candidate_graph cimport Graph
from agglo._core.linkage.approximate.entries cimport Entry, score_in
from agglo._core.linkage.approximate.tiles cimport Block
from agglo._core.runtime.buffers cimport Buffers

cdef enum:
    # An estimate below this many times its error is replaced by the exact score.
    DOUBTFUL = 4


cdef struct Search:
    Graph* graph
    double magnify  # the factor of the positions before they are rounded
    double unit  # the factor that turns an estimate into a score
    Py_ssize_t words  # of four bytes, in a rounded position
    Block* blocks  # one for each worker
    char* locks  # one for each list


cdef inline Block new_block(
    const Search* search, Buffers buffers, Py_ssize_t count
) except *:
    """Return room for `count` positions, with a panel and seven values for each."""
    cdef Py_ssize_t room = (count // MOST_PANEL + 1) * MOST_PANEL
    cdef Py_ssize_t total = (room + MOST_PANEL) * search.words + 7 * room
    cdef int32_t* at = <int32_t*>buffers.ints(total)
    memset(at, 0, total * sizeof(int32_t))
    cdef int32_t* rows = at + 7 * room
    return Block(
        <uint8_t*>rows, rows + room * search.words, <float*>at, <float*>at + room,
        <float*>at + 2 * room, <float*>at + 3 * room, <float*>at + 4 * room,
        at + 5 * room, at + 6 * room,
    )


cdef inline void put(
    const Search* search, Block* block, Py_ssize_t i, double* position,
    const double* origin, double variance,
) noexcept nogil:
    cdef Rounded rounded = round_to_bytes(
        position, origin, search.magnify, variance, search.graph.d,
        block.rows + 4 * search.words * i,
    )
    block.base[i], block.factor[i] = rounded.base, rounded.factor
    block.error[i], block.offset[i] = rounded.error, rounded.offset
    block.h[i] = 0.5


cdef inline float cutoff_for(const Search* search, Entry last) noexcept nogil:
    # The margin allows for the rounding of an entry, and of the test in `fill_tile`.
    cdef double scaled = score_in(last) * search.magnify * search.magnify
    return scaled * (1 + 2.0**-18) + 2.0**-120
