"""Recover coordinates from distances that came from a few Euclidean columns.

Reading a condensed matrix down its columns misses the cache at each step. With
coordinates, a spatial route can build the tree instead: the matrix is then read
once in order, to check them, and again only to settle ties.
"""

from typing import NamedTuple

import numpy as np

from agglo._base.distances import open_points
from agglo._base.metrics import Points
from agglo._core.distance.source import Source
from agglo._core.linkage.matrix import agreement
from agglo._core.runtime.threads import Team

# Beside the largest squared distance, less than this is rounding.
_ROUNDING = 1e-13


class Recovered(NamedTuple):
    """Coordinates whose distances seem to be within `error` of the source's."""

    source: Source
    rows: np.ndarray
    error: float

    def is_true(self, team: Team) -> bool:
        """Check every pair."""
        squares = open_points(Points(self.rows, "sqeuclidean", 0), team)
        return agreement.agree(self.source, squares, self.error, team)


def _row(source: Source, point: int) -> np.ndarray:
    source.row(point, 0, values := np.empty(source.n))
    return values


def has_few_ties(source: Source, share: float) -> bool:
    """Say whether that share of a point's distances differ. Ties are slow to settle."""
    return len(np.unique(_row(source, source.n // 2))) > share * source.n


def recover(source: Source, most_columns: int) -> Recovered | None:
    """Factor the points' inner products by Cholesky's method, with pivoting."""
    if (first := _row(source, 0)).min() < 0:  # negated similarities
        return None
    lengths = first**2
    noise = _ROUNDING * lengths.max()
    if not 1e-100 < noise < 1e100:
        return None
    axes: list[np.ndarray] = []
    unexplained = lengths.copy()
    while unexplained[pivot := int(unexplained.argmax())] > noise:
        if len(axes) == most_columns or unexplained.min() < -noise:
            return None
        products = (lengths + lengths[pivot] - _row(source, pivot) ** 2) / 2
        for axis in axes:
            products -= axis * axis[pivot]
        axes.append(products / np.sqrt(unexplained[pivot]))
        unexplained -= axes[-1] ** 2

    columns, reach = np.array(axes), np.sqrt(lengths.max())
    error = 1e-16 * reach
    for point in {pivot, int(lengths.argmax()), *range(1, source.n, source.n // 3 + 1)}:
        found = np.sqrt(sum((axis - axis[point]) ** 2 for axis in axes))
        error = max(error, np.abs(found - _row(source, point)).max())
    if error > 1e-12 * reach:
        return None
    return Recovered(source, np.ascontiguousarray(columns.T), 12 * error)
