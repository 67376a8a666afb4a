"""The distances on the edges of a graph. No other pair is computed or read."""

from typing import Any

import numpy as np

from agglo._base.distances import open_metric
from agglo._base.forms import (
    MIRROR_SHARE,
    Fault,
    NotDistances,
    has_zero_diagonal,
    is_rounding,
    refusal,
)
from agglo._base.metrics import metric_name
from agglo._base.observations import Observations
from agglo._base.points import Points
from agglo._base.sparse import SparseRows, is_sparse
from agglo._base.sparse_points import pack_sparse
from agglo._core.distance import paired
from agglo._core.linkage.graph.edge_list import locate
from agglo._core.runtime.threads import Team
from agglo.builders.edges import Edges


def edge_distances(
    given: Observations, points: Points | None, edges: Edges, team: Team
) -> tuple[np.ndarray, int]:
    """Return the checked float64 distances, times 2 ** exponent, and the exponent.

    A distance can be +inf only if the user passed distances.
    """
    if points and isinstance(points.rows, SparseRows):
        return pack_sparse(points, team).paired(*edges, team), points.exponent
    if points:
        rows, code, weights = points.rows, points.code, points.weights
        found = paired.paired_distances(rows, code, weights, *edges, team)
        return found, points.exponent
    if given.are_distances:
        found = _look_up(given, edges, team)
        return _check_signs(found, edges, given.name, may_be_negated=True), 0
    metric = open_metric(given, team)
    found = metric.paired(*edges, team)
    name = f"metric {metric_name(given.metric)!r}"
    _refuse(~np.isfinite(found), Fault.NOT_FINITE, found, edges, name)
    return _check_signs(found, edges, name, callable(given.metric)), metric.exponent


def _look_up(given: Observations, edges: Edges, team: Team) -> np.ndarray:
    """Read a condensed, square or sparse matrix, and check that it is symmetric."""
    values, (low, high) = given.values, edges
    if values.ndim == 1:
        i = low.astype(np.intp)
        upper = lower = values[i * (2 * given.n - i - 3) // 2 - 1 + high]
    elif is_sparse(values):
        upper, lower = _stored(values, edges, given.name, team)
    else:
        upper, lower = values[low, high], values[high, low]
    for side in (upper, lower):
        _refuse(~(side > -np.inf), Fault.NOT_FINITE, side, edges, given.name)
    if values.ndim == 2:
        _check_diagonal(given, upper)
        _check_symmetry(upper, lower, edges, given.name)
    return upper


def _stored(
    matrix: Any, edges: Edges, name: str, team: Team
) -> tuple[np.ndarray, np.ndarray]:
    """Return each edge's value in both directions. If one is absent, use the other."""
    structure = [
        np.ascontiguousarray(part, np.intc) for part in (matrix.indptr, matrix.indices)
    ]
    upper = locate(structure[0], structure[1], edges.low, edges.high, team)
    lower = locate(structure[0], structure[1], edges.high, edges.low, team)
    if (is_absent := (upper < 0) & (lower < 0)).any():
        at = is_absent.argmax()
        raise ValueError(
            f"connectivity links observations {edges.low[at]} and {edges.high[at]}, "
            f"but {name} stores no distance between them."
        )
    data = matrix.data
    if data.dtype != np.float32:
        data = data.astype(np.float64, copy=False)
    upper = np.where(upper < 0, lower, upper)
    return data[upper], data[np.where(lower < 0, upper, lower)]


def _largest_finite(values: np.ndarray) -> float:
    return float(np.abs(values).max(initial=0, where=values < np.inf))


def _check_diagonal(given: Observations, found: np.ndarray) -> None:
    """Refuse a matrix of similarities, which has its largest values on the diagonal.

    A sparse matrix may hold other values there. `img_to_graph` stores the pixels there.
    """
    values, name, diagonal = given.values, given.name, given.values.diagonal()
    least, most = float(diagonal.min()), float(diagonal.max())
    if not (0 < most < np.inf and found.max(initial=0) > 0):
        return
    if not is_sparse(values):
        if not has_zero_diagonal(values, _largest_finite(found)):
            i = int(diagonal.argmax())
            raise refusal(Fault.DIAGONAL, values, given.n, (i, i), name)
    elif max(most, found.max()) <= least * (1 + MIRROR_SHARE):
        raise NotDistances(
            f"{name} has {most} in every place of its diagonal and no larger value, so "
            "it seems to hold similarities. Convert them to distances, as in 1 - s.",
            Fault.DIAGONAL,
        )


def _check_symmetry(
    upper: np.ndarray, lower: np.ndarray, edges: Edges, name: str
) -> None:
    if not len(differing := (upper != lower).nonzero()[0]):
        return
    x, y = upper[differing], lower[differing]
    errors = np.abs(x - y)
    errors[errors <= MIRROR_SHARE * np.minimum(np.abs(x), np.abs(y))] = 0
    if not errors.any() or is_rounding(errors.max(), upper, _largest_finite(upper)):
        return
    at = differing[errors.argmax()]
    i, j = int(edges.low[at]), int(edges.high[at])
    raise NotDistances(
        f"A distance matrix must be symmetric, but {name}[{i}, {j}] is {upper[at]} and "
        f"{name}[{j}, {i}] is {lower[at]}. Give both the same value.",
        Fault.ASYMMETRY,
        (i, j),
    )


def _check_signs(
    found: np.ndarray, edges: Edges, name: str, may_be_negated: bool
) -> np.ndarray:
    """Return the distances as float64, with 0 where only rounding changed the sign."""
    if (lowest := float(found.min(initial=0))) < 0:
        largest = _largest_finite(found)
        if is_rounding(-lowest, found, largest):
            found = np.maximum(found, 0)
        elif may_be_negated and is_rounding(float(found.max()), found, largest):
            found = np.minimum(found, 0)
        else:
            _refuse(found == lowest, Fault.NEGATIVE, found, edges, name)
    return found.astype(np.float64, copy=False)


def _refuse(
    is_bad: np.ndarray, fault: Fault, found: np.ndarray, edges: Edges, name: str
) -> None:
    if is_bad.any():
        at = is_bad.argmax()
        i, j = int(edges.low[at]), int(edges.high[at])
        rule = "not be negative" if fault is Fault.NEGATIVE else "be finite"
        raise NotDistances(
            f"Distances must {rule}, but {name} gives {found[at]} for observations {i} "
            f"and {j}.",
            fault,
            (i, j),
        )
