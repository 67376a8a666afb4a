"""Hartigan's rule: move a single row whenever that lowers the sum of squares.

Taking a row of weight w out of a cluster of weight W saves w·W/(W - w) times its
cost there, and adding it to another costs w·W/(W + w) times its cost there
(Hartigan and Wong 1979). So a row may gain by leaving its nearest centre.
"""

from libc.math cimport fabs, sqrt
from libc.stdint cimport int32_t, int64_t
from libc.string cimport memcpy

from agglo._core.kmeans.means cimport Means, refresh
from agglo._core.kmeans.points cimport (
    Arena,
    RowData,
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
    const float* upper
    Py_ssize_t span
    double* centres
    Norm* norms
    double* weights
    int64_t* counts
    double lightest
    int32_t* targets  # the cluster to which each row moves, or -1
    double* spare  # [threads][d, padded]


cdef inline double cost_in(
    const Sweep* sweep, Py_ssize_t c, Py_ssize_t i, const double* x
) noexcept nogil:
    return cost_at(&sweep.view, i, x, sweep.centres + c * sweep.view.d, sweep.norms[c])


cdef inline bint must_stay(
    const Sweep* sweep, Py_ssize_t i, double distance
) noexcept nogil:
    """Say whether the slack proves that row i gains nothing by a move.

    `distance` is an upper bound on the distance to its own centre.
    """
    cdef double w = weight_of(&sweep.view, i), own = sweep.weights[sweep.labels[i]]
    cdef double other = distance + max(sweep.slack[i], 0), lightest = sweep.lightest
    return (
        other * other * lightest * (own - w)
        > distance * distance * own * (lightest + w)
    )


cdef inline Py_ssize_t better_cluster(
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
    cdef double bound, saving = here * sweep.weights[own]
    if sweep.slack and must_stay(sweep, i, sqrt(here)):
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


cdef inline void screen_block(
    void* context, Py_ssize_t block, int worker
) noexcept nogil:
    cdef Sweep* sweep = <Sweep*>context
    cdef double* spare = sweep.spare + worker * round_up(sweep.view.d, 8)
    cdef Py_ssize_t i, start = block * sweep.block_rows
    for i in range(start, min(start + sweep.block_rows, sweep.view.n)):
        if sweep.slack and must_stay(sweep, i, sweep.upper[i]):
            sweep.targets[i] = -1
        else:
            sweep.targets[i] = better_cluster(sweep, i, row_of(&sweep.view, i, spare))


cdef inline void join(
    Sweep* sweep, Py_ssize_t c, const double* x, double w
) noexcept nogil:
    """Add a row to cluster c, or with a negative weight take it out."""
    cdef double* centre = sweep.centres + c * sweep.view.d
    cdef Py_ssize_t j
    sweep.counts[c] += 1 if w > 0 else -1
    sweep.weights[c] += w
    for j in range(sweep.view.d):
        centre[j] += (x[j] - centre[j]) * (w / sweep.weights[c])
    sweep.norms[c] = norm_of(&sweep.view, centre)


cdef inline int start_sweep(
    Sweep* sweep, const RowData* view, Py_ssize_t k, const int32_t* labels, int threads,
    Arena arena,
) except -1:
    sweep.view, sweep.k, sweep.labels = view[0], k, labels
    sweep.block_rows = min(2**23 // (k * view.d) + 1, 2048)
    sweep.slack = sweep.lower = sweep.upper = NULL
    sweep.centres = <double*>arena.zeros(8 * k * view.d)
    sweep.weights = <double*>arena.zeros(8 * k)
    sweep.counts = <int64_t*>arena.zeros(8 * k)
    sweep.norms = <Norm*>arena.zeros(k * sizeof(Norm))
    sweep.targets = <int32_t*>arena.zeros(4 * view.n)
    sweep.spare = <double*>arena.zeros(8 * threads * round_up(view.d, 8))
    return 0


cdef inline Py_ssize_t find_transfers(
    Sweep* sweep, Means* means, Team team
) except -1 nogil:
    """Fill `targets` with moves that, in order, each lower the total. Count them.

    The labels and the bounds must be those of `means`.
    """
    cdef const RowData* view = &sweep.view
    cdef Py_ssize_t i, c, count = 0
    refresh(means, sweep.centres, team)
    memcpy(sweep.weights, means.weights, 8 * sweep.k)
    memcpy(sweep.counts, means.partials.counts, 8 * sweep.k)
    sweep.lightest = sweep.weights[0]
    for c in range(sweep.k):
        sweep.norms[c] = norm_of(view, sweep.centres + c * view.d)
        sweep.lightest = min(sweep.lightest, sweep.weights[c])
    team.run(screen_block, sweep, count_blocks(view.n, sweep.block_rows))
    sweep.slack = sweep.lower = NULL
    for i in range(view.n):
        if sweep.targets[i] < 0:
            continue
        team.poll()
        c = sweep.targets[i] = better_cluster(sweep, i, row_of(view, i, sweep.spare))
        if c >= 0:
            write_row(view, i, sweep.spare)
            join(sweep, sweep.labels[i], sweep.spare, -weight_of(view, i))
            join(sweep, c, sweep.spare, weight_of(view, i))
            count += 1
    return count
