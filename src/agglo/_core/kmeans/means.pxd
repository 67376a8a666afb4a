"""The means of the clusters, computed from their exact sums when they are needed."""

from libc.math cimport ldexp
from libc.stdint cimport int64_t, uint64_t
from libc.string cimport memcpy, memset

from agglo._core.kmeans.exact_sums cimport (
    LIMBS,
    FixedPoint,
    PartialSums,
    space_limbs,
    write_mean,
)
from agglo._core.kmeans.points cimport TOP, Arena, round_up, scale_for
from agglo._core.runtime.simd cimport LANES
from agglo._core.runtime.threads cimport Team

cdef enum:
    # The mean of this many columns takes microseconds, and is worth giving to a thread.
    LONG_MEAN = 4096


cdef struct Means:
    FixedPoint fixed
    PartialSums* partials  # one for each thread; `gather` adds them into the first
    int threads
    double* spare  # [threads][2 * width]
    # These are up to date after `refresh`.
    double* centres  # [k][d]
    double* weights
    double* copy  # where `refresh` also writes the centres, or NULL


cdef inline int start_partial(
    PartialSums* partial, const FixedPoint* fixed, Arena arena
) except -1:
    partial.limbs = <uint64_t*>arena.zeros(8 * LIMBS * fixed.k * fixed.width)
    partial.counts = <int64_t*>arena.zeros(8 * fixed.k)
    partial.touched = <char*>arena.zeros(fixed.k)
    partial.values = <double*>arena.zeros(8 * fixed.width)
    return 0


cdef inline int start_means(
    Means* means, k, n, d, double largest, double heaviest, int threads, Arena arena
) except -1:
    """Only the first partial sums get memory. The helpers' need `start_partial`."""
    cdef FixedPoint* fixed = &means.fixed
    fixed.k, fixed.d, fixed.columns = k, d, d + (heaviest > 0)
    fixed.width = round_up(fixed.columns, LANES)
    fixed.unit = scale_for(largest)
    fixed.weight_unit = ldexp(scale_for(heaviest), -TOP) if heaviest else 1
    space_limbs(fixed, n)
    means.threads = threads
    means.spare = <double*>arena.zeros(16 * threads * fixed.width)
    means.centres = <double*>arena.zeros(8 * fixed.k * fixed.d)
    means.weights = <double*>arena.zeros(8 * fixed.k)
    means.partials = <PartialSums*>arena.zeros(threads * sizeof(PartialSums))
    return start_partial(means.partials, fixed, arena)


cdef inline void clear(Means* means) noexcept nogil:
    """Take all rows out of gathered sums."""
    cdef PartialSums* total = means.partials
    memset(total.limbs, 0, 8 * total.depth * means.fixed.k * means.fixed.width)
    memset(total.counts, 0, 8 * means.fixed.k)
    total.depth = 0


cdef inline int gather(Means* means, Team team) except -1 nogil:
    """Empty the helpers' partial sums into the first."""
    cdef Py_ssize_t c, j, limb, at, k = means.fixed.k, width = means.fixed.width
    cdef PartialSums* total = means.partials
    cdef PartialSums* part
    for part in means.partials[1:means.threads]:
        total.depth = max(total.depth, part.depth)
        for c in range(k):
            if not part.touched[c]:
                continue
            for limb in range(part.depth):
                at = (limb * k + c) * width
                for j in range(at, at + width):
                    total.limbs[j] += part.limbs[j]
                memset(part.limbs + at, 0, 8 * width)
            total.counts[c] += part.counts[c]
            total.touched[c], part.touched[c], part.counts[c] = True, False, 0
            if c % 64 == 63:
                team.poll()
    return 0


cdef inline void refresh_mean(void* context, Py_ssize_t c, int worker) noexcept nogil:
    cdef Means* means = <Means*>context
    cdef Py_ssize_t d = means.fixed.d
    cdef double* spare = means.spare + 2 * worker * means.fixed.width
    cdef double* mean = means.centres + c * d
    if means.partials.touched[c]:
        means.partials.touched[c] = False
        means.weights[c] = write_mean(&means.fixed, means.partials, c, spare, mean)
    if means.copy:
        memcpy(means.copy + c * d, mean, 8 * d)


cdef inline int refresh(Means* means, double* copy, Team team) except -1 nogil:
    """Bring the means and weights up to date. `copy` may be NULL, and `team` None."""
    cdef Py_ssize_t c
    means.copy = copy
    if team is not None and team.size <= means.threads and means.fixed.d >= LONG_MEAN:
        return team.run(refresh_mean, means, means.fixed.k)
    for c in range(means.fixed.k):
        refresh_mean(means, c, 0)
    return 0
