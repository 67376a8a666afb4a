"""Find the limits for capping. A few extreme values are capped, but a group is not."""

import math
from typing import NamedTuple

import numpy as np

from agglo._core.table import table_sums

# This many distinct extreme values are a group in a table of any size. They must be
# close to each other, which typing errors are not. A code such as 9999 is one value.
FEWEST_ALIKE = 10
# In that count, a row of at least this weight counts as a whole row.
_FULL_ROW = 0.5
# Ten normal columns put 3% of the rows beyond three deviations. With more columns, at
# most this share of the rows is flagged.
_FEW_NUMBERS, _MOST_FLAGGED = 10, 0.05


class Limits(NamedTuple):
    """What to clip a column to; infinite on a side with no extreme value."""

    low: float = -math.inf
    high: float = math.inf


def smallest_group(n: int) -> int:
    """Return the fewest of `n` rows that make a group, rather than a few outliers."""
    return max(min(n // 10, max(6, math.isqrt(n) // 4)), 2)


def may_have_extreme(n: int, farthest: float, deviations: float) -> bool:
    """Rule out extreme values quickly. `farthest` is in deviations."""
    # Clipping a group at each end takes at most this share of the variance.
    moved = 2 * smallest_group(n) / n
    left = 1 - moved * farthest * farthest * (1 + moved)
    return left <= 0 or farthest * (1 + moved) > 2 * deviations * math.sqrt(left)


def flag_rows(
    distances: np.ndarray, deviations: float, numbers: int
) -> tuple[np.ndarray, float]:
    """Return the outliers and their limit, from each row's largest z-score.

    Among many numbers nearly every row has an extreme one, so the limit is raised.
    """
    if numbers > _FEW_NUMBERS:
        usual = np.quantile(distances, 1 - _MOST_FLAGGED, method="higher")
        deviations = max(deviations, float(np.ceil(10 * usual)) / 10)
    return distances > deviations, deviations


def find_limits(
    values: np.ndarray, weights: np.ndarray | None, deviations: float
) -> Limits:
    """Return the limits to clip a column to.

    The body of a column is its range without a smallest group of rows at each end. The
    mean and the deviation come from the body, so extreme values cannot inflate them.
    Each limit is at `deviations`, or at the body's edge if that is farther. It applies
    only if some value is twice as far from the mean. A weight of 1 counts as one row.
    """
    if not (seen := ~np.isnan(values)).all():
        values, weights = values[seen], None if weights is None else weights[seen]
    if (n := len(values) if weights is None else round(weights.sum())) < 10:
        return Limits()
    group = smallest_group(n)
    bottom = -_group_reach(-values, weights, group)
    top = _group_reach(values, weights, group)
    _, mean, sd = table_sums.moments(values.clip(bottom, top), weights)[:, 0].tolist()
    low = _upper_limit(-values, weights, -mean, sd, -bottom, deviations)
    high = _upper_limit(values, weights, mean, sd, top, deviations)
    return Limits(-low, high)


def _upper_limit(
    values: np.ndarray,
    weights: np.ndarray | None,
    mean: float,
    sd: float,
    edge: float,
    deviations: float,
) -> float:
    """Return the limit above a body, or above a far group."""
    # Distances from the mean are halved, since they can overflow.
    reach = max(deviations * sd / 2, edge / 2 - mean / 2)
    beyond = values > mean + 2 * reach
    far = values[beyond] / 2 - mean / 2
    if not (far / 2 > reach).any():
        return math.inf
    far, which = np.unique(far, return_inverse=True)
    # A value counts once however often it occurs, and less if its rows are light.
    counts = np.ones(len(far))
    if weights is not None:
        usual = np.bincount(which, weights[beyond]) / np.bincount(which)
        counts = np.minimum(usual / _FULL_ROW, 1)
    starts = np.flatnonzero(far / 2 > np.append(reach, far[:-1]))
    runs = np.split(np.arange(len(far)), starts)
    groups = [run[::-1] for run in runs[1:] if counts[run].sum() >= FEWEST_ALIKE]
    if groups:
        run = groups[-1]
        reach = float(far[run[np.argmax(counts[run].cumsum() >= FEWEST_ALIKE)]])
        edge = mean + 2 * reach
    # The margin keeps any row's own value out of a saved model.
    limit = max(mean + deviations * sd, edge + sd / 8)
    return limit if (far / 2 > reach).any() else math.inf


def _group_reach(values: np.ndarray, weights: np.ndarray | None, group: int) -> float:
    """Return the highest value that at least `group` rows reach."""
    count = min(group, len(values))
    if weights is None:
        return float(np.partition(values, -count)[-count])
    while True:
        highest = np.argpartition(values, -count)[-count:]
        highest = highest[np.argsort(-values[highest])]
        # The margin is for rows whose weights are just under 1.
        enough = np.cumsum(weights[highest]) >= 0.99 * group
        if enough.any() or count == len(values):
            return float(values[highest[np.argmax(enough)]])
        count = min(8 * count, len(values))
