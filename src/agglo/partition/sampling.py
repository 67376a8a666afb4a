"""Pick a bounded number of rows in one pass: the farthest, or a weighted sample.

Each row gets a priority that depends only on the row and its position, and the
highest are kept. So the choice is the same however the table is cut into pieces.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from agglo._core.kmeans import costs as measures
from agglo._core.kmeans import kmeans_plus_plus
from agglo._core.kmeans.points import ScaledRows
from agglo._core.runtime.threads import Team
from agglo.partition.backend import Backend
from agglo.partition.centres import label_once
from agglo.partition.memory import InMemory
from agglo.partition.rows import Rows, as_dense, take

# More centres than this take time, and improve the sample very little.
_MOST_GUIDES = 50


class Picks(NamedTuple):
    """Rows in the table's order. `odds` is a priority before its random factor."""

    priorities: np.ndarray
    odds: np.ndarray
    weights: np.ndarray
    rows: Rows


class Guide(NamedTuple):
    """A rough clustering, which shows the rows that a sample must not miss."""

    centres: np.ndarray
    usual_cost: float
    rarities: np.ndarray  # the mean weight of a cluster, divided by each one's weight


def _highest(count: int, priorities: np.ndarray) -> np.ndarray:
    """Return the sorted positions of the `count` highest. In a tie the first wins."""
    if len(priorities) <= count:
        return np.arange(len(priorities))
    threshold = np.partition(priorities, -count)[-count]
    reached = np.flatnonzero(priorities >= threshold)
    tied = np.flatnonzero(priorities[reached] == threshold)
    return np.delete(reached, tied[count - len(reached) + len(tied) :])


def _join(count: int, parts: list[Picks]) -> Picks:
    if len(parts) == 1:  # as sparse rows always are
        return parts[0]
    columns = [np.concatenate(column) for column in zip(*parts, strict=True)]
    kept = _highest(count, columns[0])
    return Picks(*(column[kept] for column in columns))


def _nearest(
    points: ScaledRows, centres: np.ndarray, team: Team
) -> tuple[np.ndarray, np.ndarray]:
    """Return each row's nearest centre, and its cost there."""
    labels = label_once(points, centres, team)
    assert labels is not None, "the table has been checked"
    return labels, measures.row_costs(points, labels, centres, team)


def _pick_farthest(
    count: int, centres: np.ndarray, points: ScaledRows, first_row: int, team: Team
) -> Picks:
    costs = _nearest(points, centres, team)[1]
    kept = _highest(count, costs)
    return Picks(costs[kept], costs[kept], np.ones(len(kept)), take(points.rows, kept))


def farthest_rows(table: Backend, centres: np.ndarray, count: int) -> np.ndarray:
    """Return up to `count` distinct rows that are not at a centre, farthest first."""
    picks = table.fold(partial(_pick_farthest, count, centres), partial(_join, count))
    order = np.argsort(-picks.priorities, kind="stable")
    rows = as_dense(picks.rows)[order[: np.count_nonzero(picks.priorities)]]
    return rows[np.sort(np.unique(rows, axis=0, return_index=True)[1])]


def _pick_at_random(
    count: int,
    seed: int,
    guide: Guide | None,
    points: ScaledRows,
    first_row: int,
    team: Team,
) -> Picks:
    n = len(points.rows)
    odds = weights = (
        np.broadcast_to(1.0, n) if points.weights is None else points.weights
    )
    if guide is not None:
        labels, costs = _nearest(points, guide.centres, team)
        odds = (costs / guide.usual_cost + guide.rarities[labels]) * weights
    priorities = odds / kmeans_plus_plus.uniforms(seed, first_row, n)
    kept = _highest(count, priorities)
    return Picks(priorities[kept], odds[kept], weights[kept], take(points.rows, kept))


def draw_sample(
    table: Backend, size: int, seed: int, guide: Guide | None = None
) -> tuple[Rows, np.ndarray]:
    """Return up to `size` rows, with weights that make their sums unbiased.

    This is priority sampling (Duffield, Lund and Thorup 2007), with odds in
    proportion to the rows' weights. A `guide` raises the odds of rows that are far
    from every centre, or in a small cluster.
    """
    task = partial(_pick_at_random, size + 1, seed, guide)
    priorities, odds, weights, rows = table.fold(task, partial(_join, size + 1))
    if len(rows) <= size:
        return rows, weights
    threshold = priorities.argmin()
    weights = weights * np.maximum(priorities[threshold] / odds, 1)
    kept = np.delete(np.arange(len(rows)), threshold)
    return take(rows, kept), weights[kept]


def summarise(table: Backend, size: int, k: int, seed: int) -> InMemory:
    """Return a weighted sample that represents the table in k-means, in two passes."""
    kind = type(table) if isinstance(table, InMemory) else InMemory
    rows, weights = draw_sample(table, size, seed)
    if size >= table.n:
        # Weights of 1 would change the rounding in k-means++, and so decide its ties.
        return kind(rows, weights if table.heaviest else None, table.team, table.reach)
    pilot = kind(rows, weights, table.team, table.reach)
    centres = kmeans_plus_plus.plus_plus(
        pilot.points, min(k, _MOST_GUIDES), seed, table.team
    )
    labels, costs = _nearest(pilot.points, centres, table.team)
    totals = np.bincount(labels, pilot.points.weights, len(centres))
    # If every row of the first sample equals a centre, any other row is always drawn.
    usual_cost = max(np.average(costs, weights=pilot.points.weights), 1e-60)
    guide = Guide(pilot.widen(centres), usual_cost, totals.mean() / totals)
    # The same seed, so that an outlier which became a centre is drawn again.
    return kind(*draw_sample(table, size, seed, guide), table.team, table.reach)
