"""Single linkage by Prim's algorithm, from point 0, the lowest index winning a tie."""

from libc.math cimport INFINITY, NAN

from agglo._core.distances cimport Source
from agglo._core.merge.space cimport Merge, Neighbour, report
from agglo._core.merge.stripes cimport (
    MOST_SHARES,
    STRIPE,
    Finding,
    count_shares,
    first_minimum,
    note_stripe,
    padded,
)
from agglo._core.team cimport Team


cdef struct Frontier:
    void* source
    # Each column's distance to the tree. NaN, which loses every comparison,
    # marks the columns that have joined it.
    double* reach
    Py_ssize_t width, newest
    int shares
    Finding* findings


cdef void relax(void* context, Py_ssize_t share, int worker) noexcept nogil:
    cdef Frontier* job = <Frontier*>context
    cdef double[STRIPE] fresh
    cdef double* reach
    cdef Neighbour best = Neighbour(0, INFINITY)
    cdef Py_ssize_t c, stop, start = share * STRIPE
    while start < job.width:
        stop, reach = min(start + STRIPE, job.width), job.reach + start
        (<Source>job.source).fill(job.newest, start, stop, fresh)
        for c in range(stop - start):
            reach[c] = fresh[c] if fresh[c] < reach[c] else reach[c]
        note_stripe(&best, job.reach, start, stop)
        start += job.shares * STRIPE
    job.findings[share].best = best


def grow_tree(Source source not None, double[:, ::1] merges not None, Team team):
    """Fill `merges` with each point, the one before it, and its distance to the tree.

    Sorted by height, these join the same clusters as the tree's own edges would.
    """
    cdef Py_ssize_t n = source.n, step, c, live
    cdef Py_ssize_t* point = source.buffers.indices(2 * n)
    cdef Py_ssize_t* kept = point + n
    cdef Finding[MOST_SHARES] findings
    cdef Frontier job = Frontier(
        <void*>source, source.buffers.reals(padded(n)), n, 0, 1, &findings[0]
    )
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
            job.shares = count_shares(team.size, job.width, job.width * source.cost)
            team.run(relax, &job, job.shares)
            found = first_minimum(findings, job.shares, job.reach)
            out[step] = Merge(point[job.newest], point[found.slot], found.distance, 0)
            source.retire(job.newest)
            job.newest = found.slot
            if step % 16 == 15:
                report(team, began, step, n, True)
