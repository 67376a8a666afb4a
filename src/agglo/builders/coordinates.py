"""Observations as distinct points in Euclidean space, for routes without a matrix."""

from typing import Any, NamedTuple

import numpy as np

from agglo._base.points import Points, unit_rows
from agglo._base.row_view import RowView, as_view, is_large
from agglo._core.linkage.assemble import rename
from agglo._core.linkage.vector.equal_rows import first_copies
from agglo._core.linkage.vector.kdtree import kd_tree
from agglo._core.runtime.threads import Team
from agglo.builders.methods import Method
from agglo.builders.problem import Problem

# Each is the Euclidean distance or its square, between the rows or their directions.
METRICS = ("euclidean", "sqeuclidean", "cosine")


class Coordinates(NamedTuple):
    """The distinct points among some observations."""

    # The observations' rows, from which SciPy computes its distances.
    points: Points
    # A row for each point, and the observation that it was taken from. The rows of
    # a large table are a `RowView`, unless they are the table itself.
    rows: Any
    observations: np.ndarray
    # For each observation, the first one at the same point; None if all differ.
    first: np.ndarray | None
    # The weight that each point's cluster starts with; None for ones.
    sizes: np.ndarray | None
    # How far SciPy's distances may be from these points', however short they are.
    error: float

    @property
    def squared(self) -> bool:
        """Whether the metric is the squared distance between the points."""
        return self.points.metric != "euclidean"

    def are_scored_by_members(self, method: Method) -> bool:
        """Say whether a distance between clusters needs more than their centroids."""
        if method.averages:
            # A mean of squares follows from centroids and variances. On a line,
            # clusters do not overlap, so a mean distance is that of the centroids.
            return not self.squared and self.rows.shape[1] > 1
        return not (method.spanning or method.euclidean)

    def take(self, order: np.ndarray) -> "Coordinates":
        """Return a copy of the points, in another order."""
        return self._replace(
            rows=np.asarray(self.rows.take(order, axis=0)),
            observations=self.observations.take(order),
            sizes=None if self.sizes is None else self.sizes.take(order),
        )

    def slots(self) -> np.ndarray:
        """Return the number of each observation's point."""
        slots = np.empty(len(self.points.rows), np.intc)
        slots[self.observations] = np.arange(len(self.rows), dtype=np.intc)
        return slots if self.first is None else slots[self.first]

    def of_observations(self, merges: np.ndarray, team: Team) -> np.ndarray:
        """Turn merges of points into those of observations. Copies merge first."""
        return with_copies(merges, self.observations, self.first, team)


def with_copies(
    merges: np.ndarray, observations: np.ndarray, first: np.ndarray | None, team: Team
) -> np.ndarray:
    """Name each point by its observation, and merge each copy with its `first` at 0."""
    rename(merges, observations, team)
    if first is None:
        return merges
    later = np.flatnonzero(first != np.arange(len(first), dtype=first.dtype))
    at_zero = np.zeros((len(later), 4))
    at_zero[:, 0], at_zero[:, 1] = later, first[later]
    return np.concatenate([at_zero, merges])


def embed(
    problem: Problem, scipy_ties: bool, team: Team, apart: np.ndarray | None = None
) -> Coordinates:
    """Return the distinct points of rows under one of METRICS.

    An observation that is flagged in `apart` is not treated as a copy of another.
    """
    points, sizes = problem.points, problem.sizes
    assert points is not None
    is_cosine = points.metric == "cosine"
    rows: Any = points.rows
    # A cosine distance is half the squared distance between unit vectors.
    if is_cosine and is_large(rows):
        rows = as_view(rows).with_squared_length(0.5)
    elif is_cosine:
        rows = unit_rows(rows, shrinking=2)
    elif not isinstance(rows, RowView):
        rows = _without_constant_columns(rows)
    # Rows of one direction may differ in how SciPy rounds their distances.
    first = first_copies(points.rows if is_cosine and scipy_ties else rows, team)
    observations = np.arange(len(rows), dtype=np.intc)
    if first is not None:
        if apart is not None:
            first = np.where(apart, observations, first)
        observations = np.flatnonzero(first == observations).astype(np.intc)
        rows = (as_view(rows) if is_large(rows) else rows).take(observations, axis=0)
        if problem.method.spanning:
            sizes = None  # they do not change a spanning tree
        elif not (scipy_ties and problem.method.grows_with_size):
            # In SciPy's order, `Duplicates` grows a Ward cluster as its copies merge.
            sizes = np.bincount(first, sizes).take(observations).astype(np.float64)
    # SciPy subtracts a cosine from 1, after about d + 4 roundings of values up to 1.
    error = 1e-15 * (rows.shape[1] + 4) if is_cosine else 0.0
    return Coordinates(points, rows, observations, first, sizes, error)


def _without_constant_columns(rows: np.ndarray) -> np.ndarray:
    """Drop constant columns, which only slow a k-d tree.

    A few rows are tested first.
    """
    if rows.shape[1] > kd_tree.WIDEST:
        return rows
    constant = (rows[:: max(len(rows) // 16, 1)] == rows[0]).all(axis=0)
    for k in np.flatnonzero(constant):
        constant[k] = (rows[:, k] == rows[0, k]).all()
    if 0 < constant.sum() < len(constant):
        return rows.compress(~constant, axis=1)
    return rows
