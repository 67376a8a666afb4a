"""The route that looks at every distance, and so serves any metric."""

import numpy as np

from agglo._base.distances import open_points
from agglo._base.limits import has_room, require_memory
from agglo._base.metrics import Points
from agglo._core.distance.source import Source
from agglo._core.linkage.matrix import lazy_rows, square
from agglo._core.linkage.mst import filtered_prim, prim
from agglo._core.runtime.threads import Team
from agglo.builders.methods import INVERTING, METHODS, agglomerate

# Up to this many points, a whole square matrix is quicker than lazy rows.
# The generic algorithm, which jumps from row to row, gains for longer.
_CACHED, _CACHED_GENERIC = 450, 1100
# From this many on, single linkage gains by sifting a matrix that it reads by columns.
_SIFTED = 3500
_ALTERNATIVE = (
    "Pass rows of observations, with the Euclidean metric and the default algorithm, "
    "which needs no matrix; or use agglo.mixed."
)


def bytes_needed(n: int, method: str, store: bool) -> int:
    """Return the most that n points can take, with or without a stored matrix."""
    return store * 4 * n * n + (
        0 if method == "single" else 8 * lazy_rows.room_needed(n)
    )


def check_room(n: int, method: str, store: bool) -> None:
    """Refuse at once a job that might not fit."""
    if n > 2000:
        job = f"{method.capitalize()} linkage on the distances of {n:,} observations"
        require_memory(bytes_needed(n, method, store), job, _ALTERNATIVE)


def is_wide(n: int, d: int, method: str) -> bool:
    """Say whether computing all distances at once beats one row at a time."""
    if n <= 2000 or method in INVERTING:  # these read a row more than once
        return d > 24
    return d > (96 if method == "single" else 56)


def merge_points(
    points: Points, method: str, weights: np.ndarray | None, team: Team
) -> np.ndarray:
    """Return SciPy's merges of rows under a fast metric."""
    n, d = points.rows.shape
    store = is_wide(n, d, method) and has_room(bytes_needed(n, method, store=True))
    check_room(n, method, store)
    if method == "single" and points.metric == "euclidean" and not store:
        squares = open_points(points._replace(metric="sqeuclidean"), team)
        prim.grow_tree(squares, merges := np.empty((n - 1, 4)), team, True)
        return merges
    return merge_source(open_points(points, team, store), method, weights, team)


def merge_source(
    source: Source, method: str, weights: np.ndarray | None, team: Team
) -> np.ndarray:
    """Return SciPy's merges, in its order of work."""
    if method == "single":
        merges = np.empty((source.n - 1, 4))
        is_strided = source.n >= _SIFTED and source.cost_before > source.cost
        can_sift = is_strided and has_room(filtered_prim.bytes_needed(source.n))
        if not (can_sift and filtered_prim.grow_tree(source, merges, team)):
            prim.grow_tree(source, merges, team, False)
        return merges
    most = _CACHED_GENERIC if method in INVERTING else _CACHED
    kind = square.Square if source.n <= most else lazy_rows.LazyRows
    return agglomerate(kind(source, METHODS[method], weights, team), method)
