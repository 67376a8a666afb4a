"""The estimator that cuts a tree of the rows."""

from numbers import Real
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator

from agglo._base.checks import check_finite
from agglo._base.metrics import metric_name
from agglo.builders.agglomerative import link_as_scipy
from agglo.estimators.arguments import (
    WeightedClusterMixin,
    count_clusters,
    read_rows,
    read_weights,
    refuse_unless,
)
from agglo.estimators.neighbours import nearest_rows
from agglo.tables.frames import column_names
from agglo.tree import cut


class AgglomerativeClustering(WeightedClusterMixin, BaseEstimator):
    """Cut the tree of `agglo.linkage`, with scikit-learn's parameters.

    Parameters
    ----------
    n_clusters : int or None
        None if `distance_threshold` is given.
    metric : str or callable
        Any metric of `agglo.linkage`, "l1", "l2", "manhattan" or "precomputed". As
        in scikit-learn, a function takes the whole table and returns the square matrix
        of its distances. `predict` gives it the new rows and the fitted ones.
    linkage : str
        Any method of `agglo.linkage`.
    distance_threshold : float, optional
        Clusters at this distance or more are not merged. It can be negative only for
        negated similarities.
    compute_distances : bool
        `distances_` costs nothing, so it is set in either case.
    memory, connectivity, compute_full_tree
        There is no cache or constraint, and the tree is always full. Other values
        than the defaults (or ``compute_full_tree=True``) are refused.

    Attributes
    ----------
    labels_, n_clusters_, n_leaves_, n_connected_components_, children_, distances_
        As in scikit-learn, though the clusters may have other numbers.
    linkage_matrix_ : ndarray
        The tree of the rows whose weight is not zero.

    Notes
    -----
    `fit` costs what `agglo.linkage` does. `predict` gives a row the cluster of the
    nearest fitted row, so the estimator keeps a copy of those. It scans them all,
    unless they are many and have few columns, when it builds a k-d tree.

    Examples
    --------
    >>> model = AgglomerativeClustering(2).fit([[0], [1], [10], [11]])
    >>> model.labels_.tolist(), model.predict([[9]]).tolist()
    ([0, 0, 1, 1], [1])
    """

    def __init__(
        self,
        n_clusters: int | None = 2,
        *,
        metric: Any = "euclidean",
        memory: None = None,
        connectivity: None = None,
        compute_full_tree: str | bool = "auto",
        linkage: str = "ward",
        distance_threshold: float | None = None,
        compute_distances: bool = False,
    ) -> None:
        self.n_clusters = n_clusters
        self.metric = metric
        self.memory = memory
        self.connectivity = connectivity
        self.compute_full_tree = compute_full_tree
        self.linkage = linkage
        self.distance_threshold = distance_threshold
        self.compute_distances = compute_distances

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self.metric == "precomputed"
        tags.input_tags.allow_nan = callable(self.metric)
        return tags

    def fit(self, X: ArrayLike, y: Any = None, sample_weight: Any = None) -> Self:
        """Build and cut the tree. A weight of 2 counts a row twice."""
        refuse_unless(self, "memory", None)
        refuse_unless(self, "connectivity", None)
        refuse_unless(self, "compute_full_tree", "auto", True)
        threshold = self.distance_threshold
        if (self.n_clusters is None) == (threshold is None):
            raise ValueError(
                "Give either n_clusters or distance_threshold, and None for the other."
            )
        if threshold is not None and not isinstance(threshold, Real):
            raise ValueError(f"distance_threshold must be a number, not {threshold!r}.")
        rows = self._read(X, fitting=True)
        if len(rows) < 2:
            raise ValueError("A tree needs two rows or more, but n_samples=1.")
        self._kept, weights = read_weights(sample_weight, len(rows))
        self._metric = (
            self.metric if callable(self.metric) else metric_name(self.metric)
        )
        precomputed = self._metric == "precomputed"
        used = rows[self._kept][:, self._kept] if precomputed else rows[self._kept]
        if callable(self._metric):
            given = self._metric(used), "metric(X)", self.linkage, "precomputed"
        else:
            given = used, "X", self.linkage, self._metric
        Z = link_as_scipy(*given, weights=weights)
        if threshold is None:
            labels = cut(Z, count_clusters(self.n_clusters, len(used)))
        elif threshold >= 0 or (threshold < 0 and Z[0, 2] < 0):
            labels = cut(Z, height=np.nextafter(threshold, -np.inf))
        else:
            raise ValueError(
                f"distance_threshold must be 0 or more, not {threshold!r}."
            )
        self._rows = None if precomputed else used.copy()
        self._labels = labels if precomputed else _number_by_position(labels, used)
        self.labels_ = self._labels if len(used) == len(rows) else self._nearest(rows)
        self.linkage_matrix_, self.distances_ = Z, Z[:, 2]
        self.children_, self.n_clusters_ = (
            Z[:, :2].astype(np.intp),
            int(labels.max()) + 1,
        )
        self.n_leaves_, self.n_connected_components_ = len(used), 1
        return self

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Label new rows; if precomputed, `X` holds distances to the fitted rows."""
        return self._nearest(self._read(X, fitting=False))

    def _read(self, X: ArrayLike, *, fitting: bool) -> np.ndarray:
        rows = read_rows(self, X, fitting=fitting)
        if not callable(self.metric):  # a function may handle missing values
            check_finite(rows, "X", column_names(X))
        return rows

    def _nearest(self, rows: np.ndarray) -> np.ndarray:
        if self._rows is None:
            return self._labels[rows[:, self._kept].argmin(axis=1)]
        return self._labels[nearest_rows(rows, self._rows, self._metric)]


def _number_by_position(labels: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Number clusters by their lowest values, which no order of rows can change."""
    leading = rows[:, :3]
    lowest = np.full((labels.max() + 1, leading.shape[1]), np.inf, rows.dtype)
    np.fmin.at(lowest, labels, leading)
    return np.argsort(np.lexsort(lowest.T[::-1]))[labels]
