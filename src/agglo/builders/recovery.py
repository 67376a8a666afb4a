"""Recover coordinates from distances that came from a few Euclidean columns.

Reading a condensed matrix down its columns misses the cache at each step. With
coordinates, a spatial route can build the tree instead: the matrix is then read
in order, to check them, and again only to settle ties.
"""

import numpy as np

from agglo._base.distances import open_points
from agglo._base.points import Points
from agglo._core.distance import precomputed
from agglo._core.distance.source import Source
from agglo._core.linkage.matrix import agreement
from agglo._core.runtime.threads import Team
from agglo.builders.coordinates import Coordinates
from agglo.builders.problem import Problem

# Below this many observations, the matrix route is about as quick.
_LEAST_OBSERVATIONS = 8000
# With more columns than this, checking the coordinates costs more than they save.
_MOST_COLUMNS = 12
# Less than this share of the largest squared distance counts as rounding error.
_ROUNDING = 1e-13


def recover(problem: Problem) -> Coordinates | None:
    """Return coordinates that fit a few rows of the given distances, if any do."""
    given = problem.given
    if (
        not (given.are_distances and problem.method.from_coordinates)
        or given.n < _LEAST_OBSERVATIONS
        or problem.sizes is not None
    ):
        return None
    with np.errstate(all="ignore"):  # the distances have not been checked yet
        return _factor(precomputed.Precomputed(given.values.reshape(-1), given.n))


def is_true(coordinates: Coordinates, source: Source, team: Team) -> bool:
    """Check recovered coordinates against every distance."""
    squares = open_points(Points(coordinates.rows, "sqeuclidean", 0), team)
    return agreement.agree(source, squares, coordinates.error, team)


def _row(source: Source, point: int) -> np.ndarray:
    source.row(point, 0, values := np.empty(source.n))
    return values


def _factor(source: Source) -> Coordinates | None:
    """Factor the points' inner products by Cholesky's method, with pivoting."""
    lengths = _row(source, 0) ** 2
    noise = _ROUNDING * lengths.max()
    if not 1e-100 < noise < 1e100:  # so that no square leaves float64
        return None
    axes: list[np.ndarray] = []
    unexplained = lengths.copy()
    while unexplained[pivot := int(unexplained.argmax())] > noise:
        if len(axes) == _MOST_COLUMNS or unexplained.min() < -noise:
            return None
        products = (lengths + lengths[pivot] - _row(source, pivot) ** 2) / 2
        for axis in axes:
            products -= axis * axis[pivot]
        axes.append(products / np.sqrt(unexplained[pivot]))
        unexplained -= axes[-1] ** 2

    # Measure the error on a few rows, and allow for twelve times as much on the rest.
    longest = np.sqrt(lengths.max())
    errors = [1e-16 * longest]
    for point in {pivot, int(lengths.argmax()), *range(1, source.n, source.n // 3 + 1)}:
        found = np.sqrt(sum((axis - axis[point]) ** 2 for axis in axes))
        errors.append(np.abs(found - _row(source, point)).max())
    if not (error := np.max(errors)) <= 1e-12 * longest:
        return None
    rows, names = np.column_stack(axes), np.arange(source.n, dtype=np.intc)
    return Coordinates(
        Points(rows, "euclidean", 0), rows, names, None, None, 12 * error
    )
