"""Hartigan's rule: move a single row whenever that lowers the sum of squares.

Taking a row of weight w out of a cluster of weight W saves w·W/(W - w) times its
cost there, and adding it to another costs w·W/(W + w) times its cost there
(Hartigan and Wong 1979). So a row may gain by leaving its nearest centre.
"""

from libc.math cimport fabs, sqrt
from libc.stdint cimport int32_t, int64_t

from agglo._core.kmeans.points cimport (
    Arena,
    ScaledRows,
    RowData,
    address,
    count_blocks,
    round_up,
    row_of,
    weight_of,
    write_row,
)
from agglo._core.kmeans.sparse_costs cimport Norm, cost_at, norm_of
from agglo._core.runtime.threads cimport Team


cdef struct Sweep:
    RowData view
    Py_ssize_t k, block_rows
    const int32_t* labels
    # The assignment's bounds, while they hold. They may be NULL from the start.
    const float* slack
    const float* lower
    Py_ssize_t span
    double* centres
    Norm* norms
    double* weights
    int64_t* counts
    double lightest
    char* may_move
    double* spare  # [threads][d, padded]


cdef inline double cost_in(
    const Sweep* sweep, Py_ssize_t c, Py_ssize_t i, const double* x
) noexcept nogil:
    return cost_at(&sweep.view, i, x, sweep.centres + c * sweep.view.d, sweep.norms[c])


cdef Py_ssize_t better_cluster(
    const Sweep* sweep, Py_ssize_t i, const double* x
) noexcept nogil:
    """Return the cluster where row i lowers the total most, or -1 if there is none."""
    cdef const RowData* view = &sweep.view
    cdef Py_ssize_t c, j, own = sweep.labels[i], best = -1
    cdef double w = weight_of(view, i), rest = sweep.weights[own] - w, size = 0
    # What is left of the cluster's weight must be more than rounding.
    if sweep.counts[own] == 1 or rest <= 1e-9 * w:
        return -1
    cdef double increase, share, here = cost_in(sweep, own, i, x)
    cdef double slack = sweep.slack[i] if sweep.slack else 0
    cdef double bound = sqrt(here) + slack, saving = here * sweep.weights[own]
    cdef double lightest = sweep.lightest
    if slack > 0 and bound * bound * lightest * rest > saving * (lightest + w):
        return -1
    # Ignore a gain that may be only rounding, or the row could move back and forth
    # forever. A centre is off by a few times 2 ** -53 of the row's size.
    cdef Py_ssize_t count = view.d
    cdef const double* values = x
    if view.is_sparse:
        values = view.sparse.values + view.sparse.starts[i]
        count = view.sparse.starts[i + 1] - view.sparse.starts[i]
    for j in range(count):
        size += fabs(values[j]) * view.scale
    saving *= (1 - 1e-12 - 2e-15 * size / sqrt(here)) / rest
    for c in range(sweep.k):
        share = sweep.weights[c] / (sweep.weights[c] + w)
        bound = max(sweep.lower[i * sweep.span + c], 0) if sweep.lower else 0
        if c != own and bound * bound * share < saving:
            increase = share * cost_in(sweep, c, i, x)
            if increase < saving:
                best, saving = c, increase
    return best


cdef void screen_block(void* context, Py_ssize_t block, int worker) noexcept nogil:
    cdef Sweep* sweep = <Sweep*>context
    cdef double* spare = sweep.spare + worker * round_up(sweep.view.d, 8)
    cdef Py_ssize_t i, start = block * sweep.block_rows
    for i in range(start, min(start + sweep.block_rows, sweep.view.n)):
        sweep.may_move[i] = 0 <= better_cluster(
            sweep, i, row_of(&sweep.view, i, spare)
        )


cdef void join(Sweep* sweep, Py_ssize_t c, const double* x, double w) noexcept nogil:
    """Add a row to cluster c, or with a negative weight take it out."""
    cdef double* centre = sweep.centres + c * sweep.view.d
    cdef Py_ssize_t j
    sweep.counts[c] += 1 if w > 0 else -1
    sweep.weights[c] += w
    for j in range(sweep.view.d):
        centre[j] += (x[j] - centre[j]) * (w / sweep.weights[c])
    sweep.norms[c] = norm_of(&sweep.view, centre)


def find_transfers(ScaledRows points, assignment, Team team):
    """Return (row, label) moves that, made in order, each lower the total.

    `assignment` must be up to date with the means of its own clusters.
    """
    cdef Sweep sweep
    cdef Arena arena = Arena()
    cdef const RowData* view = &points.view
    cdef Py_ssize_t i, c
    cdef const double* x
    sums = assignment.sums
    centres, weights, counts = sums.means(), sums.weights(), sums.counts()
    sweep.view, sweep.k = points.view, len(centres)
    sweep.block_rows = min(2**23 // (sweep.k * view.d) + 1, 2048)
    sweep.labels = <int32_t*>address(assignment.labels)
    sweep.slack = sweep.lower = NULL
    if assignment.slack is not None:
        sweep.slack = <float*>address(assignment.slack)
    if assignment.lower is not None:
        sweep.lower = <float*>address(assignment.lower)
        sweep.span = assignment.lower.shape[1]
    sweep.centres, sweep.weights = <double*>address(centres), <double*>address(weights)
    sweep.counts = <int64_t*>address(counts)
    sweep.lightest = sweep.weights[0]
    sweep.norms = <Norm*>arena.zeros(sweep.k * sizeof(Norm))
    for c in range(sweep.k):
        sweep.norms[c] = norm_of(view, sweep.centres + c * view.d)
        sweep.lightest = min(sweep.lightest, sweep.weights[c])
    sweep.may_move = <char*>arena.zeros(view.n)
    sweep.spare = <double*>arena.zeros(8 * team.size * round_up(view.d, 8))
    with nogil:
        team.run(screen_block, &sweep, count_blocks(view.n, sweep.block_rows))
    sweep.slack, sweep.lower, moves = NULL, NULL, []
    for i in range(view.n):
        if sweep.may_move[i]:
            team.poll()
            x = row_of(view, i, sweep.spare)
            if (c := better_cluster(&sweep, i, x)) >= 0:
                write_row(view, i, sweep.spare)
                join(&sweep, sweep.labels[i], sweep.spare, -weight_of(view, i))
                join(&sweep, c, sweep.spare, weight_of(view, i))
                moves.append((i, c))
    return moves
