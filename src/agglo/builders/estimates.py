"""Estimate how long each route would take on some rows.

The estimates are in nanoseconds for each row, fitted on two cores. They depend
on the data and never on a clock, because routes may settle ties differently.
"""

import numpy as np

from agglo._core.linkage.vector.kdtree import kd_tree
from agglo.builders.methods import INVERTING, METHODS
from agglo.builders.spatial import Layout

# What merging takes on the matrix route, for each pair of points in the cache.
_PAIR_TIMES = dict(zip(METHODS, [0.5, 3, 2.6, 2.6, 4.5, 4.5, 4.5], strict=False))


def quickest(layout: Layout, matrix_time: float) -> str:
    """Name the quickest route, given the time of the matrix route."""
    d = layout.shape[1]
    times = {"lists": _lists_time(layout), "matrix": matrix_time}
    best = min(times.values())
    is_hopeful = d <= kd_tree.WIDEST and _tree_time(layout, effort=4) < best
    # Planting takes long on many columns. Unless it is cheap, try a sample first.
    is_cheap = d <= 8 or 100 + 15 * d < 0.2 * best
    if is_hopeful and (is_cheap or _tree_time(layout, _least_effort(layout)) < best):
        searches = min(max(layout.shape[0] // 150, 24), 400)  # a few take far longer
        times["tree"] = _tree_time(layout, layout.plant_tree().effort(searches))
    return min(times, key=times.__getitem__)


def time_to_beat(layout: Layout) -> float:
    """Return the matrix route's time, for each of the layout's distinct rows."""
    n, d = layout.points.rows.shape
    if layout.recovered:  # columns of the input are read, and the others must check it
        getting = min(n / 2000, 2.5) - (0.4 + 0.06 * d)
    else:
        getting = min(0.12 * d, 5 + 0.036 * d)
    pair = _PAIR_TIMES[layout.method] * (1 + min(n / 25_000, 1)) + getting
    # A matrix must win clearly to be worth its memory.
    return 1.1 * (400 + n / 2 * pair) * n / layout.shape[0]


def ties_abound(layout: Layout) -> bool:
    """Say whether most of many distinct rows are equally far apart, as one-hots are."""
    n, d = layout.shape
    if d < 64 or n * d < 8 * len(layout.rows):
        return False
    return bool(np.mean(layout.gaps == np.median(layout.gaps)) > 0.5)


def _least_effort(layout: Layout) -> float:
    """Guess low how many tests a search takes, from a tree of a sample."""
    sample = layout.sample(min(len(layout.rows) // 8, 2000) + 1)
    effort, full = sample.plant_tree().effort(10), len(sample.rows) / 10
    # A search that sees most of the sample would see much of the whole.
    return effort * (len(layout.rows) / len(sample.rows)) ** min(effort / full / 2, 0.5)


def _lists_time(layout: Layout) -> float:
    n, d = layout.shape
    if layout.is_one_sided:
        return np.inf
    if layout.method in ("single", *INVERTING) and _has_remote_groups(layout):
        return n * (5 + 0.3 * d)
    if layout.method == "single":
        return 1700 + 5 * d + n * (0.45 + 0.0095 * d)
    if layout.by_members:
        return 3000 + n * (4.5 + 0.05 * d)
    # A centroid or median union has no list to inherit.
    rescreening = 1.4 if layout.method in INVERTING else 1
    columns = rescreening * min(d, 50 + 0.6 * d)
    return 3200 + min(0.35 * n, 2000 + 0.06 * n) + columns * (30 + 0.021 * n)


def _has_remote_groups(layout: Layout) -> bool:
    """Say whether groups lie too far apart for one float32 origin to serve them."""
    gaps = layout.gaps
    return bool(np.mean(gaps > 4e4 * gaps[:, 1:2]) > 0.2)


def _tree_time(layout: Layout, effort: float) -> float:
    """`effort` counts the tests in a typical search."""
    n, d = layout.shape
    if layout.method == "single":
        # Between groups in many true dimensions, the last searches prune nothing.
        return 400 + d * (40 + effort * (10 if d > 32 and effort > 15 else 2))
    if d >= 10 and len(np.unique(layout.gaps)) < 20:
        effort *= 2.5  # so many distances tie that little is pruned
    if not layout.by_members:
        slowing = 1.35 if layout.method == "ward" else 1
        slowing *= 1.4 + d / 14 if layout.is_one_sided else 1
        return slowing * (600 + effort * (48 + 5 * d))
    if layout.wants_ledger(effort):
        return effort * 17 * d + n * (0.8 + 0.027 * d)
    pairs = 0.09 * n * d
    if layout.method == "complete":
        return effort * (290 + 1.6 * d * d) + 0.45 * pairs
    pairs = min(pairs, 900) if d == 2 else pairs  # a series sums the far ones
    return 770 + 45 * d + effort * (95 + 0.42 * d * d) + pairs
