"""Tell a few wild values, which are reined in, from a small group, which is not."""

import math

import numpy as np

from agglo._core.table import table_sums


def smallest_group(n: int) -> int:
    """Return the fewest of `n` rows that make a group, rather than a few strays."""
    return max(min(n // 10, max(6, math.isqrt(n) // 4)), 2)


def find_limits(
    values: np.ndarray, weights: np.ndarray | None, deviations: float
) -> tuple[float, float]:
    """Return the limits to clip a column to; infinite on a side with no wild value.

    The body of a column is all that a group of rows reaches. The mean and deviation
    are the body's, so that a wild value cannot hide by inflating them. A side's
    limit is at `deviations`, or at the body's edge if that is farther, and it
    applies only if some value is twice as far.
    """
    if (gaps := np.isnan(values)).any():
        values, weights = values[~gaps], None if weights is None else weights[~gaps]
    if len(values) < 10:
        return -math.inf, math.inf
    bottom, top = -_group_reach(-values, weights), _group_reach(values, weights)
    _, mean, sd = table_sums.moments(values.clip(bottom, top), weights)[:, 0].tolist()
    low, high = -math.inf, math.inf
    # The margin keeps any row's own value out of a saved model.
    if values.min() < mean - 2 * max(deviations * sd, mean - bottom):
        low = min(mean - deviations * sd, bottom - sd / 8)
    if values.max() > mean + 2 * max(deviations * sd, top - mean):
        high = max(mean + deviations * sd, top + sd / 8)
    return low, high


def _group_reach(values: np.ndarray, weights: np.ndarray | None) -> float:
    """Return the highest value that a group's worth of rows reaches."""
    group = smallest_group(len(values))
    reach = np.partition(values, -group)[-group]
    if weights is not None:
        highest = np.flatnonzero(values >= reach)
        highest = highest[np.argsort(-values[highest])]
        enough = np.cumsum(weights[highest]) >= group
        reach = values[highest[np.argmax(enough)]] if enough.any() else reach
    return float(reach)
