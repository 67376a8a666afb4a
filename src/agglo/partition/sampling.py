"""Pick a bounded number of rows in one pass: the farthest, or a weighted sample.

Each row gets a priority that depends only on the row and its position, and the
highest are kept. So the choice is the same however the table is cut into pieces.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from agglo._core.partition import assignment, seeding
from agglo._core.partition.points import Points
from agglo._core.team import Team
from agglo.partition.backend import Backend
from agglo.partition.centres import label_once


class Picks(NamedTuple):
    """Rows in the table's order. `odds` is a priority before its random factor."""

    priorities: np.ndarray
    odds: np.ndarray
    weights: np.ndarray
    rows: np.ndarray


def _highest(count: int, priorities: np.ndarray) -> np.ndarray:
    """Return the positions of the `count` highest in order, the first in a tie."""
    if len(priorities) <= count:
        return np.arange(len(priorities))
    bar = np.partition(priorities, -count)[-count]
    reached = np.flatnonzero(priorities >= bar)
    tied = np.flatnonzero(priorities[reached] == bar)
    return np.delete(reached, tied[count - len(reached) + len(tied) :])


def _join(count: int, parts: list[Picks]) -> Picks:
    columns = [np.concatenate(column) for column in zip(*parts, strict=True)]
    kept = _highest(count, columns[0])
    return Picks(*(column[kept] for column in columns))


def _costs(points: Points, centres: np.ndarray, team: Team) -> np.ndarray:
    labels = label_once(points, centres, team)
    assert labels is not None, "the table has been checked"
    return assignment.row_costs(points, labels, centres, team)


def _pick_farthest(
    count: int, centres: np.ndarray, points: Points, first_row: int, team: Team
) -> Picks:
    costs = _costs(points, centres, team)
    kept = _highest(count, costs)
    return Picks(costs[kept], costs[kept], np.ones(len(kept)), points.rows[kept])


def farthest_rows(table: Backend, centres: np.ndarray, count: int) -> np.ndarray:
    """Return up to `count` distinct rows that are not at a centre, farthest first."""
    picks = table.fold(partial(_pick_farthest, count, centres), partial(_join, count))
    order = np.argsort(-picks.priorities, kind="stable")
    rows = picks.rows[order[: np.count_nonzero(picks.priorities)]]
    return rows[np.sort(np.unique(rows, axis=0, return_index=True)[1])]


def _pick_at_random(
    count: int,
    seed: int,
    guide: tuple[np.ndarray, float] | None,
    points: Points,
    first_row: int,
    team: Team,
) -> Picks:
    n = len(points.rows)
    odds = weights = (
        np.broadcast_to(1.0, n) if points.weights is None else points.weights
    )
    if guide is not None:
        centres, usual_cost = guide
        odds = (_costs(points, centres, team) / usual_cost + 1) * weights
    priorities = odds / seeding.uniforms(seed, first_row, n)
    kept = _highest(count, priorities)
    return Picks(priorities[kept], odds[kept], weights[kept], points.rows[kept])


def draw_sample(
    table: Backend, size: int, seed: int, guide: tuple[np.ndarray, float] | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Return up to `size` rows, with weights that make their sums unbiased.

    This is priority sampling (Duffield, Lund and Thorup 2007), with odds in
    proportion to the rows' weights. A `guide` of centres and a usual cost raises
    the odds of rows far from every centre, so that small groups are not missed.
    """
    task = partial(_pick_at_random, size + 1, seed, guide)
    priorities, odds, weights, rows = table.fold(task, partial(_join, size + 1))
    if len(rows) <= size:
        return rows, weights
    bar = priorities.argmin()
    weights = weights * np.maximum(priorities[bar] / odds, 1)
    return np.delete(rows, bar, axis=0), np.delete(weights, bar)


def summarise(table: Backend, size: int, k: int, seed: int) -> tuple[np.ndarray, ...]:
    """Return a weighted sample that stands for the table in k-means, in two passes."""
    rows, weights = draw_sample(table, size, seed)
    if size >= table.n:
        return rows, weights
    pilot = Points(rows, weights, table.reach, table.cityblock)
    centres = seeding.plus_plus(pilot, k, seed, table.team)
    # With no spread in the first sample, any row off a centre is sure to be drawn.
    usual_cost = np.average(_costs(pilot, centres, table.team), weights=weights)
    return draw_sample(table, size, seed ^ 1, (centres, max(float(usual_cost), 1e-60)))
