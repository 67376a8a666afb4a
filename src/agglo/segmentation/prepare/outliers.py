"""Tell a few wild values, which are reined in, from a small group, which is not."""

import math
from typing import NamedTuple

import numpy as np

from agglo._core.table import table_sums

# However large the table, this many distinct values beyond a gap are a group, unless
# gaps part them too, as they do typing slips. A code such as 9999 is a single value.
FEWEST_ALIKE = 10


class Limits(NamedTuple):
    """What to clip a column to; infinite on a side with no wild value."""

    low: float = -math.inf
    high: float = math.inf
    # Whether far values were spared for being alike, though under a smallest group.
    spared: bool = False


def smallest_group(n: int) -> int:
    """Return the fewest of `n` rows that make a group, rather than a few strays."""
    return max(min(n // 10, max(6, math.isqrt(n) // 4)), 2)


def find_limits(
    values: np.ndarray, weights: np.ndarray | None, deviations: float
) -> Limits:
    """Return the limits to clip a column to.

    The body of a column is all that a group of rows reaches. The mean and deviation
    are the body's, so that a wild value cannot hide by inflating them. A side's
    limit is at `deviations`, or at the body's edge if that is farther, and it
    applies only if some value is twice as far.
    """
    if (gaps := np.isnan(values)).any():
        values, weights = values[~gaps], None if weights is None else weights[~gaps]
    if len(values) < 10:
        return Limits()
    bottom, top = -_group_reach(-values, weights), _group_reach(values, weights)
    _, mean, sd = table_sums.moments(values.clip(bottom, top), weights)[:, 0].tolist()
    low, spared_low = _upper_limit(-values, -mean, sd, -bottom, deviations)
    high, spared_high = _upper_limit(values, mean, sd, top, deviations)
    return Limits(-low, high, spared_low or spared_high)


def _upper_limit(
    values: np.ndarray, mean: float, sd: float, edge: float, deviations: float
) -> tuple[float, bool]:
    """Return the limit above a body, and whether a far group has moved it."""
    # Distances from the mean are halved, since they can overflow.
    reach = max(deviations * sd / 2, edge / 2 - mean / 2)
    far = values[values > mean + 2 * reach] / 2 - mean / 2
    if not (far / 2 > reach).any():
        return math.inf, False
    far = np.unique(far)
    runs = np.split(far, np.flatnonzero(far / 2 > np.append(reach, far[:-1])))
    groups = [run for run in runs[1:] if len(run) >= FEWEST_ALIKE]
    if groups:
        reach = float(groups[-1][-FEWEST_ALIKE])
        edge = mean + 2 * reach
    # The margin keeps any row's own value out of a saved model.
    limit = max(mean + deviations * sd, edge + sd / 8)
    return limit if (far / 2 > reach).any() else math.inf, bool(groups)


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
