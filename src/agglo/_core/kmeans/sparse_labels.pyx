"""Compare sparse rows with all centres, to get their labels or their distances."""

from libc.math cimport sqrt
from libc.stdint cimport int32_t

from agglo._core.kmeans.exact_sums cimport accumulate
from agglo._core.kmeans.points cimport Arena, RowData, ScaledRows, address, count_blocks
from agglo._core.kmeans.sparse_costs cimport (
    PANEL,
    Transposed,
    all_costs,
    start_transposed,
)
from agglo._core.runtime.simd cimport LANES, at_most, load, lowest_bit, spread
from agglo._core.runtime.threads cimport Task, Team

import numpy as np


cdef struct Job:
    RowData view
    Transposed centres
    const double* given  # [k][d]
    Py_ssize_t block_rows
    double* costs  # [threads][span]
    void* out


cdef void transpose_panel(void* context, Py_ssize_t panel, int worker) noexcept nogil:
    """Lay out a panel of centres, and sum their norms as `norm_of` does."""
    cdef Job* job = <Job*>context
    cdef Py_ssize_t j, c, first = panel * PANEL, d = job.view.d, k = job.centres.k
    cdef Py_ssize_t span = job.centres.span
    cdef double* column = job.centres.columns + first
    cdef const double* given[PANEL]
    cdef double[PANEL] values, highs, lows
    cdef double scaled, scale = job.view.scale
    for c in range(PANEL):
        given[c], highs[c], lows[c] = job.given + min(first + c, k - 1) * d, 0, 0
    for j in range(d):
        for c in range(PANEL):
            values[c] = given[c][j]
        for c in range(PANEL):
            column[j * span + c], scaled = values[c], values[c] * scale
            accumulate(&highs[c], &lows[c], scaled * scaled)
    for c in range(min(<Py_ssize_t>PANEL, k - first)):
        job.centres.highs[first + c], job.centres.lows[first + c] = highs[c], lows[c]


cdef void label_block(void* context, Py_ssize_t block, int worker) noexcept nogil:
    cdef Job* job = <Job*>context
    cdef double* costs = job.costs + worker * job.centres.span
    cdef Py_ssize_t i, c, label = 0, start = block * job.block_rows
    cdef unsigned int hits
    cdef double least
    for i in range(start, min(start + job.block_rows, job.view.n)):
        least = all_costs(&job.view, i, &job.centres, costs)
        # Going backward finds the first least cost without an unpredictable branch.
        for c from job.centres.span - LANES >= c >= 0 by LANES:
            hits = at_most(load(costs + c), spread(least))
            label = c + lowest_bit(hits | 1 << LANES) if hits else label
        (<int32_t*>job.out)[i] = label


cdef void distance_block(void* context, Py_ssize_t block, int worker) noexcept nogil:
    cdef Job* job = <Job*>context
    cdef double* costs = job.costs + worker * job.centres.span
    cdef Py_ssize_t i, c, k = job.centres.k, start = block * job.block_rows
    for i in range(start, min(start + job.block_rows, job.view.n)):
        all_costs(&job.view, i, &job.centres, costs)
        for c in range(k):
            (<double*>job.out)[i * k + c] = sqrt(costs[c]) / job.view.scale


cdef class Labeller:
    """Room to compare sparse `points` with k float64 centres, again and again."""

    cdef Job job
    cdef Arena arena
    cdef ScaledRows points

    def __init__(self, ScaledRows points, Py_ssize_t k, int threads):
        cdef Job* job = &self.job
        self.points, self.arena, job.view = points, Arena(), points.view
        start_transposed(&job.centres, k, job.view.d, self.arena)
        job.costs = <double*>self.arena.zeros(8 * threads * job.centres.span)
        cdef Py_ssize_t entries = job.view.sparse.starts[job.view.n] // job.view.n + 1
        # A block makes about a million products.
        job.block_rows = 2**20 // (entries * job.centres.span) + 1

    cdef fill(self, out, Task task, centres, Team team):
        cdef Job* job = &self.job
        job.given, job.out = <double*>address(centres), address(out)
        with nogil:
            team.run(transpose_panel, job, job.centres.span // PANEL)
            team.run(task, job, count_blocks(job.view.n, job.block_rows))
        return out

    def labels(self, centres, Team team):
        """Return each row's nearest centre, the first in a tie."""
        labels = np.empty(self.job.view.n, np.int32)
        return self.fill(labels, label_block, centres, team)

    def distances(self, centres, Team team):
        """Return each row's distance to each centre, unscaled."""
        table = np.empty((self.job.view.n, self.job.centres.k))
        return self.fill(table, distance_block, centres, team)
