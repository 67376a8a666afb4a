"""Compute the costs or distances of rows to their own centres, or to all centres."""

from libc.stdint cimport int32_t
from libc.string cimport memcpy

from agglo._core.distance.metrics cimport AbsoluteDifferences, Squares
from agglo._core.distance.tile_product cimport add_tile
from agglo._core.kmeans.points cimport (
    Arena,
    ScaledRows,
    RowData,
    address,
    count_blocks,
    round_up,
    row_of,
    weight_of,
)
from agglo._core.kmeans.sparse_costs cimport Norm, cost_at, norm_of
from agglo._core.runtime.simd cimport LANES, doubles, root, spread, store
from agglo._core.runtime.threads cimport Team

import numpy as np

cdef enum:
    ROWS = 4  # compared with two vectors of centres at a time


cdef struct Scoring:
    RowData view
    const int32_t* labels
    const double* centres
    const double* middle
    Norm* norms  # of the centres, then the middle
    Py_ssize_t k, block_rows
    double* spare  # [threads][d, padded]
    double* out


cdef void total_block(void* context, Py_ssize_t block, int worker) noexcept nogil:
    cdef Scoring* job = <Scoring*>context
    cdef const RowData* view = &job.view
    cdef Py_ssize_t i, start = block * job.block_rows
    cdef double* within = job.out + block * round_up(job.k + 1, 8)
    cdef double* spare = job.spare + worker * round_up(view.d, 8)
    cdef const double* x
    cdef double weight, total = 0
    cdef int32_t c
    for i in range(start, min(start + job.block_rows, view.n)):
        x, weight, c = row_of(view, i, spare), weight_of(view, i), job.labels[i]
        within[c] += weight * cost_at(
            view, i, x, job.centres + c * view.d, job.norms[c]
        )
        total += weight * cost_at(view, i, x, job.middle, job.norms[job.k])
    within[job.k] = total


cdef void cost_block(void* context, Py_ssize_t block, int worker) noexcept nogil:
    cdef Scoring* job = <Scoring*>context
    cdef const RowData* view = &job.view
    cdef Py_ssize_t i, start = block * job.block_rows
    cdef double* spare = job.spare + worker * round_up(view.d, 8)
    cdef int32_t c
    for i in range(start, min(start + job.block_rows, view.n)):
        c = job.labels[i]
        job.out[i] = cost_at(
            view, i, row_of(view, i, spare), job.centres + c * view.d, job.norms[c]
        )


cdef void norm_block(void* context, Py_ssize_t c, int worker) noexcept nogil:
    cdef Scoring* job = <Scoring*>context
    job.norms[c] = norm_of(&job.view, job.centres + c * job.view.d)


cdef Scoring scoring(ScaledRows points, labels, centres, Arena arena, Team team):
    cdef Scoring job
    job.view, job.k = points.view, len(centres)
    job.labels, job.centres = <int32_t*>address(labels), <double*>address(centres)
    job.block_rows = max(2**16 // job.view.d, 16 * job.k)
    job.spare = <double*>arena.zeros(8 * team.size * round_up(job.view.d, 8))
    job.norms = <Norm*>arena.zeros((job.k + 1) * sizeof(Norm))
    if job.view.is_sparse:
        with nogil:
            team.run(norm_block, &job, job.k)
    return job


def total_costs(ScaledRows points, labels, centres, middle, Team team):
    """Return k + 1 weighted, scaled sums of costs.

    The first k are the clusters' costs at their centres. The last is the cost of all
    rows at `middle`.
    """
    cdef Arena arena = Arena()
    cdef Scoring job = scoring(points, labels, centres, arena, team)
    cdef Py_ssize_t c, block, blocks = count_blocks(job.view.n, job.block_rows)
    cdef Py_ssize_t width = round_up(job.k + 1, 8)
    job.middle = <double*>address(middle)
    job.norms[job.k] = norm_of(&job.view, job.middle)
    job.out = <double*>arena.zeros(8 * max(blocks, 1) * width)
    with nogil:
        team.run(total_block, &job, blocks)
        for block in range(1, blocks):
            for c in range(job.k + 1):
                job.out[c] += job.out[block * width + c]
    totals = np.empty(job.k + 1)
    memcpy(address(totals), job.out, 8 * (job.k + 1))
    return totals


def row_costs(ScaledRows points, labels, centres, Team team):
    """Return each row's unweighted, scaled cost at its own centre."""
    cdef Arena arena = Arena()
    cdef Scoring job = scoring(points, labels, centres, arena, team)
    costs = np.empty(job.view.n)
    job.out = <double*>address(costs)
    with nogil:
        team.run(cost_block, &job, count_blocks(job.view.n, job.block_rows))
    return costs


cdef inline void measure_panel(
    bint cityblock, const double* rows, const double* panel, Py_ssize_t d, double* out
) noexcept nogil:
    """Write [ROWS][2 * LANES] distances to a panel of centres."""
    cdef doubles[2 * ROWS] totals
    cdef Py_ssize_t v
    for v in range(2 * ROWS):
        totals[v] = spread(0)
    if cityblock:
        add_tile(
            <AbsoluteDifferences*>NULL, &totals[0], ROWS, rows, d, 1, panel, d, NULL
        )
    else:
        add_tile(<Squares*>NULL, &totals[0], ROWS, rows, d, 1, panel, d, NULL)
    for v in range(2 * ROWS):
        store(out + v * LANES, totals[v] if cityblock else root(totals[v]))


cdef void distance_block(void* context, Py_ssize_t block, int worker) noexcept nogil:
    cdef Scoring* job = <Scoring*>context
    cdef const RowData* view = &job.view
    cdef Py_ssize_t top, first, r, c, at, d = view.d, k = job.k, width = 2 * LANES
    cdef Py_ssize_t stop = min((block + 1) * job.block_rows, view.n)
    cdef double* spare = job.spare + worker * round_up(ROWS * d, 8)
    cdef const double* rows
    cdef double[ROWS * 16] found
    for top from block * job.block_rows <= top < stop by ROWS:
        if view.is_float32 or top + ROWS > stop:
            for r in range(ROWS):
                rows = row_of(view, min(top + r, stop - 1), spare + r * d)
                if not view.is_float32:
                    memcpy(spare + r * d, rows, d * sizeof(double))
            rows = spare
        else:
            rows = row_of(view, top, spare)
        for first from 0 <= first < k by width:
            measure_panel(view.cityblock, rows, job.centres + first * d, d, found)
            for r in range(min(<Py_ssize_t>ROWS, stop - top)):
                at = (top + r) * k + first
                for c in range(min(width, k - first)):
                    if view.is_float32:
                        (<float*>job.out)[at + c] = found[r * width + c]
                    else:
                        job.out[at + c] = found[r * width + c]


def distances(ScaledRows points, centres, Team team):
    """Return each row's distance to each centre, unscaled and in the rows' type."""
    cdef Arena arena = Arena()
    cdef Scoring job
    cdef Py_ssize_t width = 2 * LANES, n = points.view.n, d = points.view.d
    job.view, job.k = points.view, len(centres)
    padded = np.zeros((round_up(job.k, width), d))
    padded[:job.k] = centres
    panels = padded.reshape(-1, width, d).transpose(0, 2, 1).copy()
    result = np.empty((n, job.k), points.rows.dtype)
    job.centres, job.out = <double*>address(panels), <double*>address(result)
    job.block_rows = round_up(2**20 // padded.size + 1, ROWS)
    job.spare = <double*>arena.zeros(8 * team.size * round_up(ROWS * d, 8))
    with nogil:
        team.run(distance_block, &job, count_blocks(n, job.block_rows))
    return result
