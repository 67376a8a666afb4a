"""Single linkage by Prim's algorithm on every distance, a row at each step."""

from libc.math cimport INFINITY, NAN, sqrt

from agglo._core.distance.source cimport Source
from agglo._core.linkage.matrix.spans cimport (
    MOST_SPANS,
    RUN,
    Spans,
    cut_for_team,
    least_of,
    locate,
    padded,
)
from agglo._core.linkage.mst.frontier cimport Frontier, grow, open_frontier
from agglo._core.linkage.space cimport Merge, Neighbour
from agglo._core.runtime.arrays cimport rows_of_tree
from agglo._core.runtime.simd cimport bits_of, from_bits
from agglo._core.runtime.threads cimport Team


cdef struct Finding:
    Neighbour best
    char[112] room  # so that threads do not share a cache line


cdef struct Complete:
    # The graph of all pairs.
    void* source
    void* team
    Frontier* frontier
    bint squared
    Py_ssize_t width, joined, column  # `joined` of the `width` columns are in the tree
    Py_ssize_t* kept
    Spans spans
    Finding[MOST_SPANS] findings


cdef inline double last_square(double root) noexcept nogil:
    """Return the largest number that has this square root. Up to three share one."""
    cdef double square = from_bits(bits_of(root * root) + 2)
    while sqrt(square) > root:
        square = from_bits(bits_of(square) - 1)
    return square


cdef void relax(void* context, Py_ssize_t span, int worker) noexcept nogil:
    cdef Complete* job = <Complete*>context
    cdef double[RUN] fresh
    cdef double* reach
    cdef Py_ssize_t* parent
    cdef double least
    cdef Neighbour best = Neighbour(0, INFINITY)
    cdef Py_ssize_t c, count, start, end = job.spans.edges[span + 1]
    cdef Py_ssize_t newest = job.frontier.newest
    for start from job.spans.edges[span] <= start < end by RUN:
        count = min(end - start, RUN)
        reach, parent = job.frontier.reach + start, job.frontier.parent + start
        (<Source>job.source).fill(job.column, start, start + count, fresh)
        for c in range(count, padded(count)):
            fresh[c] = INFINITY
        for c in range(padded(count)):
            parent[c] = newest if fresh[c] < reach[c] else parent[c]
            reach[c] = fresh[c] if fresh[c] < reach[c] else reach[c]
        least = least_of(reach, count)
        least = sqrt(least) if job.squared else least
        if least < best.distance:
            best = Neighbour(start, least)
    if best.distance < INFINITY:
        least = last_square(best.distance) if job.squared else best.distance
        best.slot = locate(job.frontier.reach, best.slot, least)
    job.findings[span].best = best


cdef void compact(Complete* job, Frontier* frontier) noexcept nogil:
    """Drop the columns that are in the tree, except the newest."""
    cdef Py_ssize_t c, live = 0, column = job.column
    for c in range(job.width):
        if c == column:
            job.column = live
        job.kept[live], frontier.point[live] = c, frontier.point[c]
        frontier.parent[live] = frontier.parent[c]
        frontier.reach[live] = frontier.reach[c]
        live += frontier.reach[c] == frontier.reach[c] or c == column
    for c in range(live, padded(live)):
        frontier.reach[c] = NAN
    (<Source>job.source).keep(job.kept, live)
    job.width, job.joined = live, 0


cdef int advance(
    void* graph, Frontier* frontier, Py_ssize_t column, Neighbour* found
) except -1 nogil:
    cdef Complete* job = <Complete*>graph
    cdef int span
    job.column = column
    if 8 * job.joined > job.width + 128:
        compact(job, frontier)
    cut_for_team(
        &job.spans, <Team>job.team, 0, job.column, job.width,
        (<Source>job.source).cost_before, (<Source>job.source).cost,
    )
    (<Team>job.team).run(relax, job, job.spans.count)
    found[0] = job.findings[0].best
    for span in range(1, job.spans.count):
        if job.findings[span].best.distance < found.distance:
            found[0] = job.findings[span].best
    (<Source>job.source).retire(job.column)
    job.joined += 1
    return 0


def grow_tree(Source source not None, merges, Team team, bint squared):
    """Fill `merges` with the edges of a minimum spanning tree, in Prim's order.

    If the source gives `squared` distances, square roots are taken only of the least
    ones.
    """
    cdef Frontier frontier = open_frontier(source.buffers, source.n, source.n)
    cdef Merge* edges = <Merge*>rows_of_tree(merges, source.n)
    cdef Complete job
    job.source, job.team, job.frontier = <void*>source, <void*>team, &frontier
    job.width, job.joined, job.squared = source.n, 0, squared
    job.kept = source.buffers.indices(source.n)
    with nogil:
        grow(&frontier, advance, &job, edges, source.n, team)
