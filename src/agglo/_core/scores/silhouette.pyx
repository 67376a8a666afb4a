"""The two measures behind each point's silhouette (Rousseeuw 1987).

They are its total distance to its own cluster, and its least mean distance to another
cluster.

Cluster c holds positions starts[c] to starts[c + 1] - 1. Sums follow a fixed
order, so neither the threads nor the CPU change them.
"""

from libc.math cimport INFINITY

from agglo._core.distance.source cimport Source
from agglo._core.kmeans.points cimport ScaledRows, count_blocks, round_up
from agglo._core.runtime.buffers cimport Buffers
from agglo._core.runtime.simd cimport LANES, doubles, lane, load, spread, store
from agglo._core.runtime.threads cimport Team
from agglo._core.scores.gram cimport (
    STRIPE,
    Gram,
    multiply_tile,
    pack_rows,
    tile_of,
    to_distances,
)

import numpy as np

cdef enum:
    BAND = 128  # points that are compared together with a stripe of later points
    WIDEST = 1024  # stripe, whose distances then fit the first cache


cdef struct Job:
    # Distances come from one of these two.
    void* source
    const Gram* gram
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
    const Py_ssize_t* order  # the point at each position
    double* rows  # for unsorted points, one for each thread


cdef inline double add_both_ways(
    const double* distances, double* running, Py_ssize_t count
) noexcept nogil:
    """Add distances to `running`, and return their sum, in 16 parts on any CPU."""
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
    cdef Py_ssize_t bottom = min(job.top + BAND, right - 1)
    cdef double[WIDEST] filled
    cdef double* distances = filled
    cdef double share
    if job.gram:
        multiply_tile(job.gram, job.top, bottom, left, right, worker)
    for i in range(job.top, bottom):
        first, end = max(left, i + 1), job.starts[job.clusters[i] + 1]
        if job.gram:
            distances = tile_of(job.gram, worker) + (i - job.top) * STRIPE
            distances += first - left
            to_distances(job.gram, i, first, right - first, distances, worker)
        else:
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
    cdef Py_ssize_t points = (<Source>job.source).n  # some may be in no cluster
    cdef double* row = job.rows + worker * points
    cdef const Py_ssize_t* order = job.order
    cdef Py_ssize_t c, j, low, high
    cdef double total, odd
    (<Source>job.source).fill(order[i], 0, points, row)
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


cdef open_job(Job* job, clusters):
    """Return room for the results: `own`, `other` and `running`."""
    cdef const Py_ssize_t[::1] starts = clusters.starts, codes = clusters.codes
    cdef const Py_ssize_t[::1] order = clusters.order
    job.n, job.k, job.gram = len(codes), len(starts) - 1, NULL
    job.starts, job.clusters, job.order = &starts[0], &codes[0], &order[0]
    result = np.zeros((3, job.n))
    result[1] = INFINITY
    cdef double[:, ::1] out = result
    job.own, job.other, job.running = &out[0, 0], &out[1, 0], &out[2, 0]
    return result


cdef int meet_all(Job* job, Py_ssize_t stripe, Team team) except -1:
    """Read each distance once, in bands of points that meet stripes of later ones."""
    cdef Buffers buffers = Buffers()
    cdef Py_ssize_t top, stripes = count_blocks(job.n, stripe)
    job.stripe, job.pieces = stripe, buffers.reals((stripes + job.k) * BAND)
    with nogil:
        for top from 0 <= top < job.n by BAND:
            job.top, team.done = top, 1 - (1 - <double>top / job.n) ** 2
            team.run(meet_stripe, job, stripes - top // stripe)
            join_pieces(job)
            team.poll()
    return 0


def by_rows(Source source, clusters, Team team):
    """Return the two measures by position, reading each point's whole row."""
    cdef Job job
    cdef Buffers buffers = Buffers()
    result = open_job(&job, clusters)
    job.source, job.rows = <void*>source, buffers.reals(team.size * source.n)
    with nogil:
        team.run(score_point, &job, job.n)
    return result[:2]


def by_bands(Source source, clusters, Team team):
    """Return the two measures of points that are in the clusters' order."""
    cdef Job job
    result = open_job(&job, clusters)
    job.source = <void*>source
    # The points of a stripe should stay in the first cache: some 3,000 values.
    cdef Py_ssize_t stripe = <Py_ssize_t>(3000 / source.cost) // 16 * 16
    meet_all(&job, min(max(stripe, 16), WIDEST), team)
    return result[:2]


def by_products(
    ScaledRows points, const double[::1] origin, bint squared, clusters, Team team
):
    """Return the two measures by position, for (`squared`) Euclidean distances.

    They come multiplied by some factor. `origin` should lie among the rows.
    """
    cdef Job job
    cdef Gram gram
    cdef Buffers buffers = Buffers()
    cdef Py_ssize_t d = points.view.d, padded = round_up(points.view.n, 16)
    result = open_job(&job, clusters)
    gram.view, gram.order, gram.origin = points.view, job.order, &origin[0]
    gram.panels, gram.norms = buffers.reals(padded * d), buffers.reals(padded)
    gram.squared, gram.tile_size = squared, BAND * STRIPE
    gram.spare_size = round_up(gram.tile_size + 2 * d, 8)
    gram.spare, job.gram = buffers.reals(team.size * gram.spare_size), &gram
    with nogil:
        team.run(pack_rows, &gram, padded // 16)
    # A block stays short however wide the rows.
    meet_all(&job, min(round_up(2**17 // d + 1, 16), <Py_ssize_t>STRIPE), team)
    return result[:2]
