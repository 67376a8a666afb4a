"""For silhouettes: each point's total distance within its cluster, and its least
mean distance to another.

Cluster c holds positions starts[c] to starts[c + 1] - 1. Sums follow a fixed
order, so neither the threads nor the CPU change them. Only `Products` may differ in
its last digits from one BLAS to another.
"""

from libc.math cimport INFINITY, sqrt

from agglo._core.buffers cimport Buffers
from agglo._core.distances cimport Source
from agglo._core.simd cimport LANES, doubles, lane, load, spread, store
from agglo._core.team cimport Team

import numpy as np

cdef enum:
    BAND = 64  # points that meet a stripe of later ones together
    WIDEST = 1024

# A square below this share of the two norms has lost four digits to cancellation.
cdef double DOUBTFUL = 1e-4


cdef class Products(Source):
    """Distances as |x|² + |y|² - 2xy, or their `root`, for one band of points.

    `multiply(top)` returns the products of a band of points from `top` with all the
    points from `top`. Its height is a multiple of BAND, unless it is the last.
    Doubtful distances come from `exact` instead.
    """

    cdef Source exact
    cdef const double[::1] norms
    cdef const double[:, ::1] band
    cdef object multiply
    cdef Py_ssize_t top, bottom
    cdef bint root

    def __init__(self, Source exact, const double[::1] norms, multiply, bint root):
        self.exact, self.norms, self.multiply, self.root = exact, norms, multiply, root
        # The cost is set for narrow stripes, in case `exact` has most of the work.
        self.n, self.cost = exact.n, 40

    cdef int reach(self, Py_ssize_t top) except -1:
        """Make ready for the next BAND points, which start at `top`."""
        if top >= self.bottom:
            self.band = self.multiply(top)
            self.top, self.bottom = top, top + self.band.shape[0]
        return 0

    cdef void fill(
        self, Py_ssize_t column, Py_ssize_t start, Py_ssize_t stop, double* out
    ) noexcept nogil:
        cdef const double* products = &self.band[column - self.top, start - self.top]
        cdef const double* norms = &self.norms[start]
        cdef double norm = self.norms[column], square
        cdef Py_ssize_t j, first, count = stop - start
        cdef bint root = self.root
        for j in range(count):
            square = norm + norms[j] - 2 * products[j]
            square = square if square > DOUBTFUL * (norm + norms[j]) else 0
            out[j] = sqrt(square) if root else square
        j = 0
        while j < count:
            first = j
            while j < count and out[j] == 0:
                j += 1
            if j > first:
                self.exact.fill(column, start + first, start + j, out + first)
            j += 1


cdef struct Job:
    void* source
    const Py_ssize_t* starts
    const Py_ssize_t* clusters  # of each position
    double* own
    double* other
    Py_ssize_t n, k
    # For sorted points: the band's first, and the width of a stripe.
    Py_ssize_t top, stripe
    # Each later point's distance to the members so far of the band's cluster.
    double* running
    # [stripe number + cluster][BAND]: the band's distances to that piece of a cluster.
    double* pieces
    # For unsorted points: the point at each position, and a row for each thread.
    const Py_ssize_t* order
    double* rows


cdef inline double add_both_ways(
    const double* distances, double* running, Py_ssize_t count
) noexcept nogil:
    """Add distances to `running`, and return their sum."""
    cdef Py_ssize_t j, part, whole = count // 16 * 16
    cdef doubles[8] parts
    cdef doubles vector
    cdef double total = 0
    for part in range(16 // LANES):
        parts[part] = spread(0)
    for j in range(0, whole, 16):
        for part in range(16 // LANES):
            vector = load(distances + j + part * LANES)
            parts[part] += vector
            store(running + j + part * LANES, load(running + j + part * LANES) + vector)
    for part in range(8 // LANES if whole else 0):
        vector = parts[part] + parts[part + 8 // LANES]
        for j in range(LANES):
            total += lane(vector, j)
    for j in range(whole, count):
        total += distances[j]
        running[j] += distances[j]
    return total


cdef void meet_stripe(void* context, Py_ssize_t block, int worker) noexcept nogil:
    cdef Job* job = <Job*>context
    cdef Py_ssize_t stripe = job.top // job.stripe + block
    cdef Py_ssize_t left = stripe * job.stripe, right = min(left + job.stripe, job.n)
    cdef Py_ssize_t i, j, c, first, low, high, end
    cdef double[WIDEST] distances
    cdef double share
    for i in range(job.top, min(job.top + BAND, right - 1)):
        first, end = max(left, i + 1), job.starts[job.clusters[i] + 1]
        (<Source>job.source).fill(i, first, right, distances)
        for c in range(job.clusters[first], job.clusters[right - 1] + 1):
            low, high = max(job.starts[c], first), min(job.starts[c + 1], right)
            job.pieces[(stripe + c) * BAND + i - job.top] = add_both_ways(
                distances + low - first,
                (job.own if low < end else job.running) + low,
                high - low,
            )
        if i + 1 == end:
            share = 1.0 / (end - job.starts[job.clusters[i]])
            for j in range(first, right):
                job.other[j] = min(job.other[j], job.running[j] * share)
                job.running[j] = 0


cdef void join_pieces(Job* job) noexcept nogil:
    """Total the band's distances to the later members of each cluster."""
    cdef Py_ssize_t i, c, stripe, low, high
    cdef double total
    for c in range(job.clusters[job.top], job.k):
        high = job.starts[c + 1]
        for i in range(job.top, min(job.top + BAND, high - 1)):
            low, total = max(job.starts[c], i + 1), 0
            for stripe in range(low // job.stripe, (high - 1) // job.stripe + 1):
                total += job.pieces[(stripe + c) * BAND + i - job.top]
            if c == job.clusters[i]:
                job.own[i] += total
            else:
                job.other[i] = min(job.other[i], total / (high - low))


cdef void score_point(void* context, Py_ssize_t i, int worker) noexcept nogil:
    cdef Job* job = <Job*>context
    cdef double* row = job.rows + worker * job.n
    cdef const Py_ssize_t* order = job.order
    cdef Py_ssize_t c, j, low, high
    cdef double total, odd
    (<Source>job.source).fill(order[i], 0, job.n, row)
    for c in range(job.k):
        low, high = job.starts[c], job.starts[c + 1]
        total, odd = 0, row[order[high - 1]] if (high - low) % 2 else 0
        for j in range(low, high - 1, 2):
            total += row[order[j]]
            odd += row[order[j + 1]]
        if c == job.clusters[i]:
            job.own[i] = total + odd
        else:
            job.other[i] = min(job.other[i], (total + odd) / (high - low))


def own_and_other(
    Source source,
    const Py_ssize_t[::1] starts,
    const Py_ssize_t[::1] clusters,
    const Py_ssize_t[::1] order,
    Team team,
):
    """Return the two measures by position.

    `order` gives the point at each position. If it is None the points are sorted
    already, and each distance is then read once instead of twice.
    """
    cdef Job job
    cdef Buffers buffers = Buffers()
    cdef Py_ssize_t top, stripes, n = source.n
    result = np.zeros((3, n))
    result[1] = INFINITY
    cdef double[:, ::1] out = result
    job.source, job.n, job.k = <void*>source, n, len(starts) - 1
    job.starts, job.clusters = &starts[0], &clusters[0]
    job.own, job.other, job.running = &out[0, 0], &out[1, 0], &out[2, 0]
    if order is not None:
        job.order, job.rows = &order[0], buffers.reals(team.size * n)
        with nogil:
            team.run(score_point, &job, n)
        return result[:2]
    # The points of a stripe should stay in the cache.
    job.stripe = min(max(<Py_ssize_t>(3000 / source.cost) // 16 * 16, 16), WIDEST)
    stripes = (n + job.stripe - 1) // job.stripe
    job.pieces = buffers.reals((stripes + job.k) * BAND)
    for top in range(0, n, BAND):
        if isinstance(source, Products):
            (<Products>source).reach(top)
        job.top = top
        team.done = 1 - (1 - <double>top / n) ** 2
        with nogil:
            team.run(meet_stripe, &job, stripes - top // job.stripe)
            join_pieces(&job)
    return result[:2]
