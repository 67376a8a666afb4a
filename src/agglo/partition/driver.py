"""The k-means loop, its starts and its repair of empty clusters, for any backend."""

import math
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np

from agglo._core.kmeans import costs as measures
from agglo._core.kmeans import kmeans_plus_plus, lloyd
from agglo._core.kmeans.starts import Starts
from agglo.partition.backend import Backend, T
from agglo.partition.centres import label_once
from agglo.partition.memory import InMemory
from agglo.partition.options import Options
from agglo.partition.rotation import is_worth_rotating, rotate
from agglo.partition.rows import as_dense
from agglo.partition.sampling import draw_sample, farthest_rows, summarise

# Starts are tried on a sample of this many rows, plus some for each cluster.
_SAMPLE_ROWS, _SAMPLE_ROWS_PER_CLUSTER = 4000, 40
# This many steps on the sample are enough to rank the starts.
_STEPS_ON_SAMPLE = 30
# On a small table, n_init="auto" makes starts until they have read this many rows in
# all, or this many values.
_ROWS_FOR_STARTS, _VALUES_FOR_STARTS = 3000, 150_000
_FEWEST_STARTS, _MOST_STARTS = 3, 10
# algorithm="auto" makes Hartigan's moves while n * k * d is at most this.
_CHEAP_SWEEP = 10**6
# Starting a thread takes about as long as a whole start whose step has this size. The
# size of a step is what `_count_products` returns.
_WORTH_A_THREAD = 400_000
# A step up to this size is too short to share well, so each thread makes whole starts.
_SHORT_STEP = 2**24
# Ctrl-C must wait for a helper thread to end its start. So a start that needs more
# steps than this is made again by `iterate`, which can stop at any step.
_MOST_SHORT_STEPS = 500


class _Schedule(NamedTuple):
    """How many starts to make, and the arguments of `iterate` for them."""

    starts: int
    max_iter: int
    hartigan: bool
    share: float = 1
    least_shift: float = 0


class Run(NamedTuple):
    """Where one start ended. `costs` is as `total_costs` returns it."""

    centres: np.ndarray
    labels: Any
    sums: lloyd.Sums
    costs: np.ndarray
    n_iter: int
    converged: bool


class TooFewRows(ValueError):
    """The table has fewer distinct rows than the number of clusters."""

    found: int


def too_few_rows(k: int, found: int) -> TooFewRows:
    """Return the error for k clusters of only `found` distinct rows."""
    error = TooFewRows(
        f"X has only {found} distinct row{'s' * (found > 1)}, too few for {k} "
        f"clusters. Ask for at most {found}."
    )
    error.found = found
    return error


def _fill_empty(
    table: Backend, centres: np.ndarray, sums: lloyd.Sums
) -> tuple[np.ndarray, lloyd.Sums]:
    """If a centre has no row, move it to a far row and label the rows again.

    Such a centre keeps that row, so each round leaves fewer clusters empty.
    """
    while empty := sums.empty():
        rows = farthest_rows(table, centres, len(empty))
        if len(rows) == 0:
            raise too_few_rows(len(centres), len(centres) - len(empty))
        centres = centres.copy()
        centres[empty[: len(rows)]] = rows
        sums = table.assign(centres)
    return centres, sums


def iterate(
    table: Backend,
    centres: np.ndarray,
    max_iter: int,
    hartigan: bool = False,
    share: float = 1,
    least_shift: float = 0,
) -> Run:
    """Alternate labels and centres until neither changes, or for `max_iter` steps.

    Sums are exact, so the centres stop moving exactly when the labels do. The labels
    returned are those of the nearest centre in either case. This run fills a `share` of
    the rest of the progress bar. The run also ends once the squares of the centres'
    scaled moves add up to no more than `least_shift`.
    """
    team = table.team
    goal = team.done + share * (1 - team.done)
    table.hartigan = hartigan
    table.start(len(centres))
    centres, sums = _fill_empty(table, centres, table.assign(centres))
    n_iter, converged = 0, False
    while n_iter < max_iter and not converged:
        steps = table.advance(centres, sums, max_iter - n_iter, least_shift)
        centres, sums = _fill_empty(table, steps.centres, steps.sums)
        n_iter, converged = n_iter + steps.taken, steps.converged
        # The count of steps is not known, so each fills 3% of what is left.
        team.report(goal - (goal - team.done) * 0.97**steps.taken)
    team.done = goal
    labels, costs = table.finish(centres, table.middle(sums))
    return Run(centres, labels, sums, costs, n_iter, converged)


def least_shift_for(table: Backend, tol: float) -> float:
    """Return `tol` times the columns' mean variance, in the kernels' scaled units."""
    if not tol:
        return 0
    whole = iterate(table, np.zeros((1, table.d)), 1, share=0)
    mean = float(whole.costs[-1] / whole.sums.weights()[0]) / table.given_columns
    return tol * (mean * mean if table.cityblock else mean)


def _seed(source: InMemory, k: int, init: str, seed: int) -> np.ndarray:
    if init == "forgy":
        centres = as_dense(draw_sample(source, k, seed)[0]).astype(np.float64)
    else:
        centres = kmeans_plus_plus.plus_plus(source.points, k, seed, source.team)
    # A repeated centre gets no rows. The repair of empty clusters then finds other
    # rows, or proves that there are none.
    return centres if len(centres) == k else np.resize(centres, (k, source.d))


def _count_products(table: Backend, k: int) -> int:
    """Estimate the work of a step. Fixed costs count as 8 more columns and centres."""
    return table.n * (table.d + 8) * (k + 8)


def _make_start(
    table: Backend,
    source: InMemory,
    k: int,
    options: Options,
    schedule: _Schedule,
    start: int,
    share: float,
) -> Run:
    centres = _seed(source, k, options.init, options.seed_for(start))
    return iterate(
        table,
        centres if source is table else source.widen(centres),
        schedule.max_iter,
        schedule.hartigan,
        share,
        schedule.least_shift,
    )


def _make_short_starts(
    table: InMemory, k: int, options: Options, schedule: _Schedule
) -> Iterator[tuple[float, np.ndarray, int, bool]]:
    """Yield what `Starts.make` returns. Batches limit the memory, and move the bar."""
    team, count, before = table.team, schedule.starts, table.team.done
    # One more thread saves about time / threads², and must save more than it costs.
    useful = math.isqrt(count * _count_products(table, k) // _WORTH_A_THREAD) + 1
    parts = [
        (
            kmeans_plus_plus.PlusPlus(table.points, k, 1),
            table.new_assignment(k, schedule.hartigan, 1),
        )
        for _ in range(min(team.size, count, useful))
    ]
    max_iter = min(schedule.max_iter, _MOST_SHORT_STEPS)
    starts = Starts(parts, (k, table.d), max_iter, schedule.least_shift)
    size = _MOST_STARTS * len(parts)
    for first in range(0, count, size):
        batch = range(first, min(first + size, count))
        ends = starts.make([*map(options.seed_for, batch)], team)
        team.report(before + schedule.share * batch.stop / count * (1 - before))
        for start, end in zip(batch, ends, strict=True):
            total, _, n_iter, converged = end
            # The total is NaN if a cluster became empty, which only `iterate` repairs.
            if math.isnan(total) or not (converged or n_iter == schedule.max_iter):
                run = _make_start(table, table, k, options, schedule, start, 0)
                end = _total(run), run.centres, run.n_iter, run.converged
            yield end


def _total(run: Run) -> float:
    return sum(run.costs.tolist()[:-1])


def _least(items: Iterable[T], total_of: Callable[[T], float]) -> T:
    best, least = None, math.inf
    for item in items:
        # The margin keeps the first of equal partitions, whatever the rounding.
        if (total := total_of(item)) < least * (1 - 1e-12):
            best, least = item, total
    assert best is not None
    return best


def _best_start(
    table: Backend, source: InMemory, k: int, options: Options, schedule: _Schedule
) -> Run:
    """Run on `table` from each of several seedings of `source`; return the best."""
    count = schedule.starts
    if (
        source is table
        and source.steps_in_kernel
        and options.init == "k-means++"
        and count > 1
        and _count_products(table, k) <= _SHORT_STEP
    ):
        ends = _make_short_starts(source, k, options, schedule)
        _, centres, n_iter, converged = _least(ends, itemgetter(0))
        centres = centres.copy()  # a view would keep the whole batch in memory
        run = iterate(table, centres, 0, share=0)  # only labels the rows
        return run._replace(n_iter=n_iter, converged=converged)
    make = partial(_make_start, table, source, k, options, schedule)
    runs = (make(start, schedule.share / (count - start)) for start in range(count))
    return _least(runs, _total)


def _fit_rotated(table: Backend, k: int, options: Options, shift: float) -> Run | None:
    """Make the starts on a rotated copy, if the table is short and very wide."""
    if not (
        isinstance(table, InMemory)
        and isinstance(table.source, np.ndarray)
        and table.metric == "euclidean"
        and is_worth_rotating(table.n, table.d)
    ):
        return None
    rotated = rotate(table.source, table.largest, table.team)
    try:
        run = fit(InMemory(rotated, table.points.weights, table.team), k, options)
    except TooFewRows:  # rounding may have made distinct rows equal
        return None
    sums = table.new_sums(k)
    sums.add(table.points, run.labels, table.team)
    centres, hartigan = sums.means(), options.algorithm == "hartigan"
    labels = label_once(table.points, centres, table.team)
    if hartigan or labels is None or (labels != run.labels).any():
        return iterate(table, centres, options.max_iter, hartigan, 1, shift)
    middle = table.middle(sums)
    costs = measures.total_costs(table.points, run.labels, centres, middle, table.team)
    return Run(centres, run.labels, sums, costs, 1, True)


def fit(table: Backend, k: int, options: Options, rough: bool = False) -> Run:
    """Cluster the table as the options ask.

    With n_init="auto", a `rough` fit makes only one start. If that start is on a
    sample, it is followed by only one step over all the rows.
    """
    max_iter, hartigan = options.max_iter, options.algorithm == "hartigan"
    table.check_room(k)
    size = _SAMPLE_ROWS + _SAMPLE_ROWS_PER_CLUSTER * k
    is_on_dask = not isinstance(table, InMemory)
    if is_on_dask and table.n <= 2 * size and options.centres is None:
        run = fit(summarise(table, table.n, k, 0), k, options, rough)
        labelled = iterate(table, run.centres, 0)
        return labelled._replace(n_iter=run.n_iter, converged=run.converged)
    shift, d = least_shift_for(table, options.tol), table.given_columns
    if options.centres is not None:
        return iterate(table, options.centres, max_iter, hartigan, 1, shift)

    def count_starts(affordable: int) -> int:
        return 1 if rough else min(max(affordable, _FEWEST_STARTS), _MOST_STARTS)

    is_automatic = not (rough or options.n_init)
    if is_automatic and (best := _fit_rotated(table, k, options, shift)) is not None:
        return best
    if table.n <= 2 * size:
        cheap = table.n * k * d <= _CHEAP_SWEEP and table.metric == "euclidean"
        polish = hartigan or (options.algorithm == "auto" and cheap)
        rows = min(_ROWS_FOR_STARTS, _VALUES_FOR_STARTS // d)
        starts = options.n_init or count_starts(rows // table.n)
        size, schedule = table.n, _Schedule(starts, max_iter, polish, 1, shift)
    elif options.n_init:
        schedule = _Schedule(options.n_init, max_iter, hartigan, 1, shift)
    else:
        starts = count_starts(table.n // (4 * size))
        schedule = _Schedule(starts, min(max_iter, _STEPS_ON_SAMPLE), False, 0.1, shift)
        max_iter = 1 if rough else max_iter

    if isinstance(table, InMemory) and (options.n_init or size == table.n):
        return _best_start(table, table, k, options, schedule)
    sample = summarise(table, size, k, options.seed_for(-1))
    if options.n_init:
        return _best_start(table, sample, k, options, schedule)
    try:
        centres = _best_start(sample, sample, k, options, schedule).centres
    except TooFewRows:  # the table may have more distinct rows than the sample
        centres = _seed(sample, k, "k-means++", options.seed_for(0))
    return iterate(table, sample.widen(centres), max_iter, hartigan, 1, shift)
