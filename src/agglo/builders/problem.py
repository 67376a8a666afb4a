"""What a call of `linkage` asks for, once its arguments have been checked."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from agglo._base import distances
from agglo._base.checks import as_weights
from agglo._base.in_place import points_in_place
from agglo._base.metrics import metric_name
from agglo._base.observations import Observations
from agglo._base.points import Points
from agglo._core.runtime.threads import Team
from agglo.builders.edges import Edges
from agglo.builders.methods import Method

# The largest ratio of two weights. They are used in float32 bounds, which must not
# overflow.
_WIDEST_WEIGHTS = 1e30


class Problem(NamedTuple):
    """The observations and the method. Nothing here says how to build the tree."""

    given: Observations
    method: Method
    # The rows, if they are given under a metric that the kernels compute.
    points: Points | None = None
    # The row weights, scaled to be near 1; None if they do not matter.
    sizes: np.ndarray | None = None
    # That scaling makes the heights 2 ** size_exponent times too large.
    size_exponent: int = 0
    # The pairs that are adjacent, if only adjacent clusters may merge.
    edges: Edges | None = None
    # No merge above this height is wanted. It is in the units of the result.
    max_height: float = math.inf
    # How many buckets an approximate search puts a cluster in; None for the default.
    n_probes: int | None = None


def pose(
    given: Observations,
    method: Method,
    weights: ArrayLike | None,
    team: Team,
    in_place: bool = False,
) -> Problem:
    """Check rows and weights. Distances are checked by the route that reads them.

    With `in_place`, the rows of the points may be a `RowView`.
    """
    points = None
    if not given.are_distances:
        _check_rows(given, method)
        points = points_in_place(given, team) if in_place else None
        points = points or distances.as_points(given, team)
        if points and is_by_chords(given, method):
            points = points._replace(metric="euclidean")
    if weights is None:
        return Problem(given, method, points)
    return Problem(given, method, points, *_scale_weights(weights, given.n, method))


def is_by_chords(given: Observations, method: Method) -> bool:
    """Say whether to link places on a sphere by their straight-line distances.

    That needs no matrix. It is valid for single and complete linkage, which depend only
    on the order of the distances. `run` turns the heights into angles.
    """
    return given.metric == "haversine" and method.picks_a_distance


def _check_rows(given: Observations, method: Method) -> None:
    if given.n < 2:
        raise ValueError(
            f"At least two observations are needed, but {given.name} has {given.n}."
        )
    if method.euclidean and metric_name(given.metric) != "euclidean":
        raise ValueError(
            f"method={method.name!r} requires the distance metric to be Euclidean, "
            f"not {metric_name(given.metric)!r}."
        )


def _scale_weights(
    weights: ArrayLike, n: int, method: Method
) -> tuple[np.ndarray | None, int]:
    sizes = as_weights(weights, n)
    if not method.takes_weights:
        raise ValueError(
            f"method={method.name!r} takes no weights, because a row's distances "
            "change each time that two of its copies merge. Repeat the rows instead."
        )
    if not method.uses_sizes or (sizes == 1).all():
        return None, 0
    least, most = float(sizes.min()), float(sizes.max())
    if most > _WIDEST_WEIGHTS * least:
        raise ValueError(
            f"weights run from {least} (row {sizes.argmin()}) to {most} (row "
            f"{sizes.argmax()}), but they may differ by a factor of 1e30 at most."
        )
    half = -(math.frexp(most)[1] // 2)
    return np.ldexp(sizes, 2 * half), half if method.grows_with_size else 0
