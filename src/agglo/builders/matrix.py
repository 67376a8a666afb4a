"""Run the plain algorithms on every distance, and say how much memory that takes."""

import math

import numpy as np

from agglo._base.distances import open_points
from agglo._base.limits import has_room, require_memory
from agglo._base.points import Points
from agglo._core.distance.source import Source
from agglo._core.linkage import generic, nn_chain
from agglo._core.linkage.matrix import lazy_rows, square
from agglo._core.linkage.mst import prim
from agglo._core.runtime.threads import Team
from agglo.builders.methods import Method

# The square matrix of this many points takes 14 MB, and so stays in the cache. A larger
# one is slower than lazy rows. The two layouts give the same bits.
CACHED = 1300
# The matrix of up to this many observations needs so little memory that it is not
# checked.
TRIVIAL = 2000
# Tiles of distances are quicker to compute than single rows, but must be stored. That
# saves time above _WIDE columns, and half of the time above _VERY_WIDE. Only then is it
# worth several times the memory.
_WIDE, _VERY_WIDE = 24, 64


def bytes_needed(n: int, method: Method, d: int) -> int:
    """Return the most that n rows of d columns take, if there is room for it."""
    return _bytes_needed(n, method, is_wide(n, d))


def _bytes_needed(n: int, method: Method, store: bool) -> int:
    return store * 4 * n * n + (0 if method.spanning else 8 * lazy_rows.room_needed(n))


def check_room(n: int, method: Method, store: bool, way_out: str) -> None:
    """Refuse at once a job that might not fit, with or without stored distances."""
    require_memory(_bytes_needed(n, method, store), describe(n, method), way_out)


def describe(n: int, method: Method) -> str:
    """Name the job, for a message about memory."""
    return f"{method.name.capitalize()} linkage on the distances of {n:,} observations"


def is_wide(n: int, d: int) -> bool:
    """Say whether to compute all distances at once, rather than a row at a time."""
    return d > (_WIDE if n <= TRIVIAL else _VERY_WIDE)


def open_rows(points: Points, method: Method, team: Team) -> Source:
    """Return the distances of rows. Stored or not, they have the same bits."""
    n, d = len(points.rows), points.depth
    store = is_wide(n, d) and has_room(_bytes_needed(n, method, store=True))
    return open_points(points, team, store)


def merge_points(
    points: Points,
    method: Method,
    weights: np.ndarray | None,
    team: Team,
    ceiling: float = math.inf,
) -> np.ndarray:
    """Return SciPy's merges of rows under a fast metric."""
    n, d = len(points.rows), points.depth
    if method.spanning and points.metric == "euclidean" and not is_wide(n, d):
        squares = open_points(points._replace(metric="sqeuclidean"), team)
        prim.grow_tree(squares, merges := np.empty((n - 1, 4)), team, True)
        return merges
    return merge_source(open_rows(points, method, team), method, weights, team, ceiling)


def merge_source(
    source: Source,
    method: Method,
    weights: np.ndarray | None,
    team: Team,
    ceiling: float = math.inf,
    room: np.ndarray | None = None,
) -> np.ndarray:
    """Return SciPy's merges, in its order of work.

    For methods that are not reducible, the merges end with the first one above
    `ceiling`. A caller that builds many trees may pass `room` to reuse, since new
    memory is slow.
    """
    merges = np.empty((source.n - 1, 4))
    if method.spanning:
        prim.grow_tree(source, merges, team, False)
        return merges
    space = (
        square.Square(source, method, weights, team)
        if source.n <= CACHED
        else lazy_rows.LazyRows(source, method, weights, team, room)
    )
    if method.reducible:
        nn_chain.follow_chain(space, merges)
    else:
        if ceiling < math.inf:
            merges[:] = 0, 0, math.inf, 0
        generic.merge_closest(space, merges, ceiling)
    return merges
