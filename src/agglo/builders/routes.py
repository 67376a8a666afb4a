"""Take the route that was asked for, or the one that seems quickest."""

import numpy as np

from agglo._base.limits import has_room
from agglo._base.metrics import Points
from agglo._core.distance.source import Source
from agglo._core.runtime.threads import Team
from agglo.builders import estimates, matrix, recovery, spatial
from agglo.builders.methods import GEOMETRIC, INVERTING

ALGORITHMS = ("auto", "matrix", "tree", "lists")
# Up to this many rows, every method settles ties as SciPy does.
_SMALL = 2000
# Up to this many, the chain's methods do.
_FAITHFUL_ROWS = 50_000
# Where a route in linear memory exists, "auto" never asks for more than this.
_MOST_MATRIX_BYTES = 3 * 2**30
# From this many points on, distances are worth a search for coordinates.
_RECOVERABLE = 2500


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
        algorithm == "auto" and not _is_small(n, d, method, sizes is not None)
    ):
        if method in ("single", *INVERTING):
            faithful = algorithm == "auto" and n <= _SMALL
        else:
            faithful = n <= _FAITHFUL_ROWS and sizes is None
        layout = spatial.Layout(points, method, sizes, team, faithful)
        if layout.is_noisy and has_room(matrix.bytes_needed(n, method, store=False)):
            route = "matrix"
        else:
            route = _choose(layout) if algorithm == "auto" else algorithm
        if route != "matrix":
            return layout.merge(route)
        del layout
    return matrix.merge_points(points, method, sizes, team)


def merge_stored(
    source: Source, method: str, sizes: np.ndarray | None, algorithm: str, team: Team
) -> np.ndarray:
    """Return the merges of given distances."""
    is_wanted = (
        algorithm == "auto" and method not in ("single", *INVERTING) and sizes is None
    )
    # The more points there are, the more columns a spatial route can win on.
    columns = min(max(source.n // 250, 8), 32)
    if (
        is_wanted
        and source.n >= _RECOVERABLE
        and recovery.has_few_ties(source, 0.1 if method in GEOMETRIC else 0.6)
        and (found := recovery.recover(source, columns))
    ):
        points = Points(found.rows, "euclidean", 0)
        layout = spatial.Layout(points, method, None, team, True, found)
        if not layout.is_noisy:
            route = estimates.quickest(layout, estimates.time_to_beat(layout))
            if route != "matrix" and found.is_true(team):
                return layout.merge(route)
    return matrix.merge_source(source, method, sizes, team)


def _is_small(n: int, d: int, method: str, is_weighted: bool) -> bool:
    """Say whether the matrix is surely quickest, or alone settles ties as it must."""
    if method in ("single", *INVERTING):
        return n <= _SMALL
    return n <= (500 if method == "ward" else 900)


def _choose(layout: spatial.Layout) -> str:
    method, (n, d) = layout.method, layout.points.rows.shape
    need = matrix.bytes_needed(n, method, store=matrix.is_wide(n, d, method))
    if need > _MOST_MATRIX_BYTES or not has_room(need):
        return estimates.quickest(layout, np.inf)
    if layout.faithful and estimates.ties_abound(layout):
        return "matrix"
    return estimates.quickest(layout, estimates.time_to_beat(layout))
