"""Choose the route for rows of observations."""

import numpy as np

from agglo._base.distances import open_points
from agglo._base.metrics import Points
from agglo._core.team import Team
from agglo.builders import matrix, spatial

ALGORITHMS = ("auto", "matrix", "tree", "lists")


def check_route(algorithm: str, metric: str, allowed: bool) -> None:
    """Refuse a route that was asked for by name but cannot serve the metric."""
    if not allowed and algorithm not in ("auto", "matrix"):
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
    if algorithm in ('tree','lists'):
        return spatial.Layout(points, method, sizes, team).merge(algorithm)
    store = d > 32
    matrix.check_room(n, method, store)
    return matrix.merge_source(open_points(points, team, store), method, sizes, team)
