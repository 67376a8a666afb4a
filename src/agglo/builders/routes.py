"""Choose the route for rows or distances, by estimating the time of each.

The estimates are in nanoseconds for each row, fitted on two cores. They depend
on the data and never on a clock, because routes may settle ties differently.
"""

import numpy as np

from agglo._base.distances import open_points
from agglo._base.limits import has_room
from agglo._base.metrics import Points
from agglo._core.distances import Source
from agglo._core.merge import kdtree
from agglo._core.team import Team
from agglo.builders import matrix, recovery, spatial
from agglo.builders.methods import INVERTING, METHODS

ALGORITHMS = ("auto", "matrix", "tree", "lists")
# Up to this many rows, every method settles ties as SciPy does.
_SMALL = 2000
# Where a route in linear memory exists, "auto" never asks for more than this.
_MOST_MATRIX_BYTES = 3 * 2**30
# From this many points on, distances are worth a search for coordinates.
_RECOVERABLE = 2500
# What merging takes on the matrix route, for each pair of points.
_PAIR_TIMES = dict(zip(METHODS, [1.7, 5, 4, 4, 7.5, 8, 8], strict=True))


def check_route(algorithm: str, metric: str) -> None:
    """Refuse a route that was asked for by name, for a metric that it cannot serve."""
    if algorithm not in ("auto", "matrix"):
        raise ValueError(
            f"algorithm={algorithm!r} needs rows of observations under the euclidean, "
            "sqeuclidean, cosine or correlation metric, without options, "
            f"not {metric!r}."
        )


def merge_points(
    points: Points, method: str, sizes: np.ndarray | None, algorithm: str, team: Team
) -> np.ndarray:
    """Return the merges of rows under a fast metric."""
    n, d = points.rows.shape
    if points.metric not in spatial.METRICS:
        check_route(algorithm, points.metric)
    elif algorithm in ("tree", "lists") or (
        algorithm == "auto" and not _is_small(n, d, method)
    ):
        layout = spatial.Layout(points, method, sizes, team)
        route = _choose(layout) if algorithm == "auto" else algorithm
        if layout.is_noisy and has_room(matrix.bytes_needed(n, method, store=False)):
            route = "matrix"
        if route != "matrix":
            return layout.merge(route)
        del layout
    store = _is_wide(n, d, method) and has_room(matrix.bytes_needed(n, method, True))
    matrix.check_room(n, method, store)
    return matrix.merge_source(open_points(points, team, store), method, sizes, team)


def merge_stored(
    source: Source, method: str, sizes: np.ndarray | None, algorithm: str, team: Team
) -> np.ndarray:
    """Return the merges of given distances."""
    n, is_wanted = (
        source.n,
        algorithm == "auto" and method != "single" and sizes is None,
    )
    if is_wanted and n >= _RECOVERABLE and (found := recovery.recover(source)):
        points = Points(found.rows, "euclidean", 0)
        layout = spatial.Layout(points, method, None, team, found)
        checking = n / 2 * (0.4 + 0.06 * found.rows.shape[1])
        route = _quickest(layout, _matrix_time(n, 0, method) * 1.15 - checking)
        if route != "matrix" and not layout.is_noisy and found.is_true(team):
            return layout.merge(route)
    return matrix.merge_source(source, method, sizes, team)


def _is_wide(n: int, d: int, method: str) -> bool:
    """Say whether computing all distances at once beats one row at a time."""
    if n <= _SMALL or method in INVERTING:  # these read a row more than once
        return d > 24
    return d > (96 if method == "single" else 56)


def _is_small(n: int, d: int, method: str) -> bool:
    if method in ("single", *INVERTING):
        return n <= _SMALL
    return n <= (500 if method == "ward" else 900)


def _choose(layout: spatial.Layout) -> str:
    method, (n, d) = layout.method, layout.points.rows.shape
    need = matrix.bytes_needed(n, method, store=_is_wide(n, d, method))
    if need > _MOST_MATRIX_BYTES or not has_room(need):
        return _quickest(layout, np.inf)
    if layout.faithful and _ties_abound(layout):
        return "matrix"
    # A matrix must win clearly to be worth its memory, and repeats identical rows.
    return _quickest(layout, 1.1 * _matrix_time(n, d, method) * n / layout.shape[0])


def _quickest(layout: spatial.Layout, matrix_time: float) -> str:
    d = layout.shape[1]
    times = {"lists": _lists_time(layout), "matrix": matrix_time}
    best = min(times.values())
    is_hopeful = d <= kdtree.WIDEST and _tree_time(layout, effort=4) < best
    # Planting takes long on many columns. Unless it is cheap, try a sample first.
    is_cheap = d <= 8 or 100 + 15 * d < 0.2 * best
    if is_hopeful and (is_cheap or _tree_time(layout, _least_effort(layout)) < best):
        times["tree"] = _tree_time(layout, layout.plant_tree().effort(24))
    return min(times, key=times.__getitem__)


def _least_effort(layout: spatial.Layout) -> float:
    """Guess low how many tests a search takes, from a tree of a sample."""
    sample = layout.sample(min(len(layout.rows) // 8, 2000) + 1)
    effort, full = sample.plant_tree().effort(10), len(sample.rows) / 10
    # A search that sees most of the sample would see much of the whole.
    return effort * (len(layout.rows) / len(sample.rows)) ** min(effort / full / 2, 0.5)


def _matrix_time(n: int, d: int, method: str) -> float:
    return n / 2 * (_PAIR_TIMES[method] + min(0.11 * d, 4 + 0.042 * d))


def _lists_time(layout: spatial.Layout) -> float:
    n, d = layout.shape
    if layout.is_one_sided:
        return np.inf
    if layout.method in ("single", *INVERTING) and _has_remote_groups(layout):
        return n * (5 + 0.3 * d)
    if layout.method == "single":
        return 2000 + 20 * d + n * (0.3 + 0.007 * d)
    if layout.by_members:
        return (1.6 if layout.method == "complete" else 1) * (5000 + n * (2 + 0.35 * d))
    # A centroid or median union has no list to inherit.
    each = 0.03 if layout.method in INVERTING else 0.016
    return 3000 + 30 * d + n * (0.2 + each * d)


def _sample_gaps(layout: spatial.Layout) -> np.ndarray:
    """Return some rows' squared distances to each other, each row's in order."""
    sample = layout.probe(20)
    return np.sort([((sample - row) ** 2).sum(axis=1) for row in sample])


def _has_remote_groups(layout: spatial.Layout) -> bool:
    """Say whether groups lie too far apart for one float32 origin to serve them."""
    gaps = _sample_gaps(layout)
    return bool(np.mean(gaps > 4e4 * gaps[:, :2].max(axis=1, keepdims=True)) > 0.2)


def _ties_abound(layout: spatial.Layout) -> bool:
    """Say whether most of many distinct rows are equally far apart, as one-hots are."""
    n, d = layout.shape
    if d < 64 or n * d < 8 * len(layout.rows):
        return False
    gaps = _sample_gaps(layout)
    return bool(np.mean(gaps == np.median(gaps)) > 0.5)


def _tree_time(layout: spatial.Layout, effort: float) -> float:
    """`effort` counts the tests in a typical search."""
    n, d = layout.shape
    tests = (d + 6) * effort * 0.8
    if layout.method == "single":
        return 500 + 2.2 * tests
    if not layout.by_members:
        return (1.6 if layout.is_one_sided else 1) * (900 + 10 * tests)
    pairs = n * (0.2 + 0.035 * d)
    slowing = 1 + d / 20  # as centroids bound the members' distances less well
    if layout.method == "complete":
        # Where distances take only a few values, so many tie that little is pruned.
        slowing *= 10 if d >= 8 and len(np.unique(_sample_gaps(layout))) < 20 else 1
        return 2500 + 14 * slowing * tests + pairs * (min(d / 16, 1) if d <= 32 else 3)
    return 1800 + 7.5 * slowing * tests + pairs * (1 if d <= 32 else 3)
