"""Single linkage by Prim's algorithm, from point 0, the lowest index winning a tie."""

from libc.math cimport INFINITY, NAN, sqrt

from agglo._core.distance.source cimport Source
from agglo._core.linkage.matrix.spans cimport (
    MOST_SPANS,
    RUN,
    Spans,
    divide,
    least_of,
    locate,
    padded,
)
from agglo._core.linkage.space cimport Merge, Neighbour, report
from agglo._core.runtime.simd cimport bits_of, from_bits
from agglo._core.runtime.threads cimport Team


cdef struct Finding:
    Neighbour best
    char[112] room  # so that threads do not share a cache line


cdef struct Frontier:
    void* source
    # Each column's distance to the tree. NaN, which loses every comparison,
    # marks the columns that have joined it.
    double* reach
    bint squared
    Py_ssize_t width, newest
    Spans spans
    Finding[MOST_SPANS] findings


cdef inline double last_square(double root) noexcept nogil:
    """Return the largest number that has this square root. Up to three share one."""
    cdef double square = from_bits(bits_of(root * root) + 2)
    while sqrt(square) > root:
        square = from_bits(bits_of(square) - 1)
    return square


cdef void relax(void* context, Py_ssize_t span, int worker) noexcept nogil:
    cdef Frontier* job = <Frontier*>context
    cdef double[RUN] fresh
    cdef double* reach
    cdef double least
    cdef Neighbour best = Neighbour(0, INFINITY)
    cdef Py_ssize_t c, count, start, end = job.spans.edges[span + 1]
    for start from job.spans.edges[span] <= start < end by RUN:
        count, reach = min(end - start, RUN), job.reach + start
        (<Source>job.source).fill(job.newest, start, start + count, fresh)
        for c in range(count):
            reach[c] = fresh[c] if fresh[c] < reach[c] else reach[c]
        least = least_of(reach, count)
        least = sqrt(least) if job.squared else least
        if least < best.distance:
            best = Neighbour(start, least)
    if best.distance < INFINITY:
        least = last_square(best.distance) if job.squared else best.distance
        best.slot = locate(job.reach, best.slot, least)
    job.findings[span].best = best


def grow_tree(
    Source source not None, double[:, ::1] merges not None, Team team, bint squared
):
    """Fill `merges` with each point, the one before it, and its distance to the tree.

    Sorted by height, these join the same clusters as the tree's own edges would.
    If the source gives `squared` distances, only the least of them are rooted.
    """
    cdef Py_ssize_t n = source.n, step, c, live
    cdef Py_ssize_t* point = source.buffers.indices(2 * n)
    cdef Py_ssize_t* kept = point + n
    cdef Frontier job
    job.source, job.reach = <void*>source, source.buffers.reals(padded(n))
    job.width, job.newest, job.squared = n, 0, squared
    cdef Merge* out = <Merge*>&merges[0, 0]
    cdef Neighbour found = Neighbour(0, 0)
    cdef double began = team.done
    with nogil:
        for c in range(padded(n)):
            job.reach[c] = INFINITY if c < n else NAN
        for c in range(n):
            point[c] = c
        for step in range(n - 1):
            if 8 * (job.width - (n - step)) > job.width + 128:
                live = 0
                for c in range(job.width):
                    if c == job.newest:
                        found.slot = live
                    kept[live] = c
                    point[live], job.reach[live] = point[c], job.reach[c]
                    live += job.reach[c] == job.reach[c]
                for c in range(live, padded(live)):
                    job.reach[c] = NAN
                source.keep(kept, live)
                job.width, job.newest = live, found.slot
            job.reach[job.newest] = NAN
            divide(
                &job.spans, team, 0, job.newest, job.width, source.cost_before,
                source.cost,
            )
            team.run(relax, &job, job.spans.count)
            found = job.findings[0].best
            for c in range(1, job.spans.count):
                if job.findings[c].best.distance < found.distance:
                    found = job.findings[c].best
            out[step] = Merge(point[job.newest], point[found.slot], found.distance, 0)
            source.retire(job.newest)
            job.newest = found.slot
            if step % 16 == 15:
                report(team, began, step, n, True)
