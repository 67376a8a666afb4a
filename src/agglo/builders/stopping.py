"""Stop a tree at `max_height`, which leaves a forest."""

import math
from numbers import Real
from typing import Any

import numpy as np

from agglo._core.linkage.forests import join_parts, keep_low
from agglo._core.runtime.threads import Team
from agglo.builders.coordinates import METRICS
from agglo.builders.problem import Problem

# Most routes add up a height in another order than SciPy does. A height that exceeds
# max_height by at most this relative error counts as equal to it.
_ROUNDING = 1e-13
# A cosine is subtracted from 1, so its rounding error does not shrink with the
# distance.
_COSINE_ROUNDING = 2e-15
# From this many columns, `Clusters` adds up even one distance in another order.
_SUMMED_IN_PARTS = 16


def as_max_height(value: Any) -> float:
    """Check a `max_height` that is not None."""
    is_number = isinstance(value, float | Real) and not isinstance(value, bool)
    if not is_number or math.isnan(value):
        raise ValueError(f"max_height must be a number or None, not {value!r}.")
    return float(value)


def _scaled(problem: Problem, exponent: int) -> float:
    try:
        return math.ldexp(problem.max_height, exponent + problem.size_exponent)
    except OverflowError:
        return math.copysign(math.inf, problem.max_height)


def ceiling(problem: Problem, exponent: int) -> float:
    """Return the height above which a route need not merge.

    The height allows for rounding. It is multiplied by 2 ** exponent, as distances are.
    """
    if problem.max_height == math.inf:
        return math.inf
    height = _scaled(problem, exponent)
    is_cosine = problem.points is not None and problem.points.metric == "cosine"
    if height >= 0 and is_cosine:
        height += _COSINE_ROUNDING
    return height * (1 + math.copysign(_ROUNDING, height))


def unmerged(n: int) -> np.ndarray:
    """Return an array for the merges of n points. `stop` drops its unwritten rows."""
    merges = np.zeros((n - 1, 4))
    merges[:, 2] = np.inf
    return merges


def stop(
    merges: np.ndarray,
    problem: Problem,
    exponent: int,
    route: str,
    will_sort: bool,
    team: Team,
) -> None:
    """Replace the merges above `max_height` by infinite ones, before `assemble`.

    Merges that will not be sorted stop at the first that is too high.
    """
    method, limit = problem.method, _scaled(problem, exponent)
    is_exact, points = route == "matrix" or method.picks_a_distance, problem.points
    if (
        points
        and points.metric in METRICS
        and route in ("tree", "lists", "close pairs")
    ):
        is_exact &= points.rows.shape[1] < _SUMMED_IN_PARTS
    if points and points.metric == "cosine":
        is_exact = False  # so that copies merge at a max_height of 0
    top = limit if is_exact else ceiling(problem, exponent)
    join_parts(merges, keep_low(merges, top, limit, will_sort), team)
