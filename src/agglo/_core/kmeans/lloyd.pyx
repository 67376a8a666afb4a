"""The state of a k-means run, for Python: the clusters' sums, and the rows' labels."""

from libc.stdint cimport int32_t, int64_t
from libc.string cimport memcpy

from agglo._core.kmeans.bounds cimport LloydState
from agglo._core.kmeans.exact_sums cimport (
    FixedPoint,
    PartialSums,
    move_row,
    move_sparse_row,
)
from agglo._core.kmeans.hartigan cimport Sweep, find_transfers, start_sweep
from agglo._core.kmeans.means cimport (
    Means,
    clear,
    gather,
    refresh,
    start_means,
    start_partial,
)
from agglo._core.kmeans.points cimport Arena, RowData, ScaledRows, address
from agglo._core.kmeans.starts cimport End, Limits, MedianFinder, Runner
from agglo._core.kmeans.steps cimport (
    assign_rows,
    has_empty_cluster,
    start_state,
    take_steps,
    total_cost,
)
from agglo._core.runtime.threads cimport Team

import numpy as np

cdef object empty = np.empty, FLOAT64 = np.dtype(np.float64), INT64 = np.dtype(np.int64)


cdef class Sums:
    """The exact sums of k clusters, drawn from a table of n rows and d columns.

    `largest` and `heaviest` are the table's largest magnitude and weight; the
    latter is 0 without weights. Sums made with equal arguments can be added.
    """

    cdef Means state
    cdef Arena arena
    # Parts of `state`.
    cdef const FixedPoint* fixed
    cdef PartialSums* partials

    def __init__(self, k, n, d, double largest, double heaviest, int threads=1):
        self.arena = Arena()
        start_means(&self.state, k, n, d, largest, heaviest, threads, self.arena)
        self.fixed, self.partials = &self.state.fixed, self.state.partials

    def add(self, ScaledRows points, const int32_t[::1] labels, Team team, old=None):
        """Add rows to the clusters that `labels` names, and take them from `old`."""
        cdef const int32_t* sources = NULL if old is None else <int32_t*>address(old)
        cdef const RowData* view = &points.view
        cdef Py_ssize_t i
        cdef int32_t source
        with nogil:
            for i in range(view.n):
                source = sources[i] if sources else -1
                if source == labels[i]:
                    continue
                if view.is_sparse:
                    move_sparse_row(
                        self.fixed, self.partials, view, i, source, labels[i]
                    )
                else:
                    move_row(self.fixed, self.partials, view, i, source, labels[i])
                if i % 256 == 0:
                    team.poll()

    def empty(self):
        """List the clusters that have no rows."""
        cdef Py_ssize_t c
        return [c for c in range(self.fixed.k) if self.partials.counts[c] == 0]

    def counts(self):
        """Return the number of rows in each cluster."""
        return copied(self.partials.counts, self.fixed.k, INT64)

    def means(self, Team team=None):
        """Return the clusters' weighted means, NaN for an empty one."""
        means = empty((self.fixed.k, self.fixed.d))
        cdef double* out = <double*>address(means)
        with nogil:
            refresh(&self.state, out, team)
        return means

    def overall_mean(self):
        """Return the mean of all the rows. No cluster may be empty."""
        cdef Py_ssize_t c, j, d = self.fixed.d
        cdef const double* centres = self.state.centres
        cdef const double* weights = self.state.weights
        cdef double total = 0
        overall = np.zeros(d)
        cdef double* out = <double*>address(overall)
        refresh(&self.state, NULL, None)
        for c in range(self.fixed.k):
            total += weights[c]
        for c in range(self.fixed.k):
            for j in range(d):
                out[j] += (centres[c * d + j] - centres[j]) * (weights[c] / total)
        for j in range(d):
            out[j] += centres[j]
        return overall

    def weights(self):
        """Return the total weight of each cluster."""
        refresh(&self.state, NULL, None)
        return copied(self.state.weights, self.fixed.k, FLOAT64)

    def export(self):
        """Return the counts and the limbs in use, in a form that any CPU can load."""
        shape = self.partials.depth, self.fixed.k, self.fixed.width
        limbs = copied(self.partials.limbs, shape, INT64)
        return self.counts(), limbs[:, :, :self.fixed.columns].copy()

    def load(self, const int64_t[::1] counts, const int64_t[:, :, ::1] limbs):
        """Add what other sums have exported."""
        cdef PartialSums* total = self.partials
        cdef Py_ssize_t c, j, limb, k = self.fixed.k, width = self.fixed.width
        total.depth = max(total.depth, limbs.shape[0])
        for c in range(k):
            total.counts[c] += counts[c]
            total.touched[c] = True
            for limb in range(limbs.shape[0]):
                for j in range(self.fixed.columns):
                    total.limbs[(limb * k + c) * width + j] += limbs[limb, c, j]

    def transfers(self, ScaledRows points, labels, Team team):
        """Return the labels after Hartigan's moves. These sums must be of `labels`."""
        cdef Sweep sweep
        cdef Arena arena = Arena()
        cdef const int32_t* old = <int32_t*>address(labels)
        start_sweep(&sweep, &points.view, self.fixed.k, old, team.size, arena)
        with nogil:
            find_transfers(&sweep, &self.state, team)
        targets = copied(sweep.targets, len(labels), np.int32)
        return np.where(targets < 0, labels, targets)


cdef copied(const void* values, shape, dtype):
    array = empty(shape, dtype)
    memcpy(address(array), values, array.nbytes)
    return array


cdef class Assignment(Runner):
    """The labels of some rows, kept up to date as k centres move.

    It does not store the rows, so pass equal `points` to every call. With `bounds` 0,
    it labels the rows once and takes no `sums`. With 1, it keeps one bound for each
    row. With 2, it keeps one for each row and centre. `sums` is updated with the
    labels, and must be made for the same number of threads.
    """

    cdef LloydState state
    cdef Sweep sweep
    cdef Arena arena
    cdef MedianFinder medians
    cdef readonly Sums sums
    cdef readonly object labels

    def __init__(
        self, ScaledRows points, Py_ssize_t k, int bounds, Sums sums, int threads
    ):
        cdef int helper
        self.arena, self.sums = Arena(), sums
        self.labels = np.empty(points.view.n, np.int32)
        self.state.labels = <int32_t*>address(self.labels)
        start_state(&self.state, &points.view, k, bounds, threads, self.arena)
        if sums is not None:
            self.state.fixed, self.state.partials = sums.fixed, sums.partials
            for helper in range(1, threads):
                start_partial(sums.partials + helper, sums.fixed, sums.arena)

    def assign(self, ScaledRows points, centres, Team team):
        """Give each row its nearest of the float64 `centres`, the first in a tie.

        Return False if some row is not finite, or is too far away to measure.
        """
        cdef const double* new = <double*>address(centres)
        cdef bint finite
        self.state.view = points.view
        with nogil:
            finite = assign_rows(&self.state, new, team)
            if self.state.partials:
                gather(&self.sums.state, team)
        return finite

    def prepare(self, ScaledRows points, MedianFinder medians, bint hartigan, threads):
        """Call this before the first `assign`, if `advance` or `run` will follow.

        `medians` is None for k-means.
        """
        cdef LloydState* state = &self.state
        cdef Py_ssize_t k = state.centres.k
        state.view, self.medians = points.view, medians
        if not hartigan:
            return
        start_sweep(&self.sweep, &state.view, k, state.labels, threads, self.arena)
        if not state.upper:
            state.upper = <float*>self.arena.take(state.view.n, sizeof(float))

    def advance(self, max_iter, double least_shift, Team team):
        """Take up to `max_iter` steps, but stop if a cluster becomes empty.

        Return the centres, the number of steps, and whether the run has converged.
        Return None where `assign` returns False.
        """
        cdef Limits limits = Limits(max_iter, least_shift)
        cdef End end
        cdef bint finite
        with nogil:
            finite = self.iterate(limits, &end, team)
        if not finite:
            return None
        shape = self.state.centres.k, self.state.view.d
        return copied(end.centres, shape, FLOAT64), end.n_iter, end.converged

    cdef bint iterate(self, Limits limits, End* end, Team team) except -1 nogil:
        cdef Sweep* sweep = &self.sweep if self.sweep.targets else NULL
        return take_steps(
            &self.state, &self.sums.state, self.medians, sweep, limits, end, team
        )

    cdef int run(
        self, const double* centres, Limits limits, End* end, Team team
    ) except -1 nogil:
        clear(&self.sums.state)
        self.state.fresh = True
        cdef bint finite = assign_rows(&self.state, centres, team)
        finite &= self.iterate(limits, end, team)
        if finite and not has_empty_cluster(&self.sums.state):
            end.total = total_cost(&self.state)
        return 0
