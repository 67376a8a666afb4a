"""Find each point's nearest among the later points, in one pass over a source."""

from libc.math cimport INFINITY

from agglo._core.distance.source cimport Source
from agglo._core.linkage.matrix.spans cimport RUN, least_of, locate, padded
from agglo._core.linkage.space cimport Neighbour
from agglo._core.runtime.threads cimport Team

cdef enum:
    # A block of work lasts about this long, which dwarfs a hand-over between threads.
    BLOCK_NANOSECONDS = 500_000


cdef struct Search:
    void* source
    Neighbour* found
    Py_ssize_t each  # points in a block


cdef inline void search_block(
    void* context, Py_ssize_t block, int worker
) noexcept nogil:
    cdef Search* job = <Search*>context
    cdef Py_ssize_t point, start, count, c, n = (<Source>job.source).n
    cdef double[RUN] spare
    cdef const double* run
    cdef Neighbour best
    cdef double least
    for point in range(block * job.each, min((block + 1) * job.each, n - 1)):
        best = Neighbour(0, INFINITY)
        for start from point + 1 <= start < n by RUN:
            count = min(n - start, RUN)
            if count == RUN:
                run = (<Source>job.source).view(point, start, start + count, spare)
            else:
                run = spare
                (<Source>job.source).fill(point, start, start + count, spare)
                for c in range(count, padded(count)):
                    spare[c] = INFINITY
            least = least_of(run, count)
            if least < best.distance:
                best = Neighbour(start + locate(run, 0, least), least)
        job.found[point] = best


cdef inline int find_first_candidates(
    Source source, Team team, bint shares, Neighbour* found
) except -1 nogil:
    """Fill `found` for every point but the last. The lowest point wins a tie.

    Unless the team `shares` the work, the caller does all of it.
    """
    cdef Py_ssize_t each = 1 + <int>(BLOCK_NANOSECONDS / (source.n * source.cost))
    cdef Py_ssize_t block, blocks = (source.n + each - 1) // each
    cdef Search job = Search(<void*>source, found, each)
    if shares:
        return team.run(search_block, &job, blocks)
    for block in range(blocks):
        search_block(&job, block, 0)
        team.poll()
    return 0
