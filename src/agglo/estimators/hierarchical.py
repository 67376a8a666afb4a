"""The estimators that cut a tree of the rows, or of the columns."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import gen_batches
from sklearn.utils.validation import check_is_fitted

from agglo._base.checks import as_array
from agglo.estimators.agglomeration import Agglomeration
from agglo.estimators.arguments import WeightedClusterMixin, read_weights, select_rows
from agglo.estimators.neighbours import nearest_rows

# A user's pooling function is given about this many cells of sparse rows at a time.
_CELLS = 2**22


class AgglomerativeClustering(WeightedClusterMixin, Agglomeration):
    """Cut the tree of `agglo.linkage`, with scikit-learn's parameters.

    Parameters
    ----------
    n_clusters : int or None
        The number of clusters. It must be None if `distance_threshold` is given.
    metric : str or callable
        Any metric of `agglo.linkage`, or "l1", "l2", "manhattan" or "precomputed".
        As in scikit-learn, a function takes the whole table and returns the square
        matrix of its distances. `predict` calls the function with two tables: the new
        rows and the fitted rows. With `connectivity`, the function takes two rows.
    metric_params : dict, optional
        The options of the metric, such as ``{"p": 3}`` or ``{"missing": "pairwise"}``.
        If `metric` is a function, it receives them as keyword arguments.
    memory : str or joblib.Memory, optional
        Where to cache the tree. A later fit on the same rows then reuses the tree.
    connectivity : array_like, sparse matrix or callable, optional
        An adjacency matrix, or a function of `X` that returns one. Only adjacent
        clusters merge. If the graph has several components, there is a warning, and
        each pair of components is joined by an edge between their closest rows.
    compute_full_tree : "auto" or bool
        Matters only with `connectivity`, and saves no time. If False, `children_` and
        `distances_` end at the cut, and the clusters are numbered differently. "auto"
        means False if `n_clusters` is at least 100 and at least 2% of the rows.
    linkage : str
        Any method of `agglo.linkage`.
    distance_threshold : float, optional
        Merges at this height or above are not made. The number of clusters is the
        number of such merges, plus one. The threshold can be negative only if the
        distances are negated similarities.
    compute_distances : bool
        Has no effect, because `distances_` is always set.
    n_jobs : int, optional
        The number of threads. By default, all available cores are used. The result
        does not depend on it.

    Attributes
    ----------
    labels_, n_clusters_, n_leaves_, n_connected_components_, children_, distances_
        As in scikit-learn. The clusters have the same numbers as there.
    linkage_matrix_ : ndarray
        The whole tree of the rows whose weight is not zero.

    Notes
    -----
    `fit` takes the same time and memory as `agglo.linkage`, and keeps a copy of the
    rows. `predict` gives each new row the cluster of the nearest fitted row. It uses a
    k-d tree if there are many fitted rows with few columns. Otherwise it compares each
    new row with all fitted rows.

    Examples
    --------
    >>> model = AgglomerativeClustering(2).fit([[0], [1], [10], [12]])
    >>> model.labels_.tolist(), model.predict([[9]]).tolist()
    ([1, 1, 0, 0], [0])
    """

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Build and cut the tree. A weight of 2 counts a row twice."""
        rows = self._read(X, fitting=True)
        if (n := rows.shape[0]) < 2:
            raise ValueError("A tree needs two rows or more, but n_samples=1.")
        kept, weights = read_weights(sample_weight, n)
        self._labels, self._kept = self._agglomerate(rows, kept, weights), kept
        is_precomputed = self._metric == "precomputed"
        self._rows = None if is_precomputed else select_rows(rows, kept).copy()
        labels = self._labels
        if len(labels) < n:
            labels, ignored = np.empty(n, labels.dtype), np.delete(np.arange(n), kept)
            labels[kept], labels[ignored] = self._labels, self._nearest(rows[ignored])
        self.labels_ = labels
        return self

    def predict(self, X: Any) -> np.ndarray:
        """Return the cluster of the nearest fitted row, for each new row.

        With ``metric="precomputed"``, `X` holds the distances to the fitted rows.
        """
        return self._nearest(self._read(X, fitting=False))

    def _nearest(self, rows: Any) -> np.ndarray:
        if self._rows is None:
            rows = rows[:, self._kept]
        return self._labels[nearest_rows(rows, self._rows, self._metric, self.n_jobs)]


class FeatureAgglomeration(
    ClassNamePrefixFeaturesOutMixin, TransformerMixin, Agglomeration
):
    """Cluster the columns of a table, and pool each cluster into one column.

    Parameters
    ----------
    pooling_func : callable
        Called as ``pooling_func(columns, axis=1)`` on each cluster's columns.
        For rows with missing values, use `numpy.nanmean`.
    n_clusters, metric, metric_params, memory, connectivity, compute_full_tree, linkage
        As for `AgglomerativeClustering`, but they apply to the columns.
    distance_threshold, compute_distances, n_jobs
        As for `AgglomerativeClustering`.

    Attributes
    ----------
    labels_ : ndarray of shape (d,)
        Each column's cluster. The other attributes are as for
        `AgglomerativeClustering`.

    Notes
    -----
    `fit` takes the same time and memory as `agglo.linkage` on the transposed table.
    If the input of `transform` is sparse, so is its result.

    Examples
    --------
    >>> FeatureAgglomeration(2).fit_transform([[1, 3, 50], [2, 4, 70]]).tolist()
    [[2.0, 50.0], [3.0, 70.0]]
    """

    def __init__(
        self,
        n_clusters: int | None = 2,
        *,
        metric: Any = "euclidean",
        metric_params: dict[str, Any] | None = None,
        memory: Any = None,
        connectivity: Any = None,
        compute_full_tree: str | bool = "auto",
        linkage: str = "ward",
        pooling_func: Callable[..., Any] = np.mean,
        distance_threshold: float | None = None,
        compute_distances: bool = False,
        n_jobs: int | None = None,
    ) -> None:
        super().__init__(
            n_clusters,
            metric=metric,
            metric_params=metric_params,
            memory=memory,
            connectivity=connectivity,
            compute_full_tree=compute_full_tree,
            linkage=linkage,
            distance_threshold=distance_threshold,
            compute_distances=compute_distances,
            n_jobs=n_jobs,
        )
        self.pooling_func = pooling_func

    def fit(self, X: Any, y: Any = None) -> Self:
        """Build and cut the tree of the columns."""
        if not callable(self.pooling_func):
            raise ValueError(
                "pooling_func must be a function, such as numpy.median, not "
                f"{self.pooling_func!r}."
            )
        columns = self._read(X, fitting=True).T
        if columns.shape[0] < 2:
            raise ValueError("A tree needs two columns or more, but n_features=1.")
        columns = columns.tocsr() if sparse.issparse(columns) else columns
        self.labels_ = self._agglomerate(columns, slice(None), None)
        self._n_features_out = self.n_clusters_
        return self

    def transform(self, X: Any) -> Any:
        """Return a column for each cluster."""
        rows = self._read(X, fitting=False)
        (n, d), sizes = rows.shape, np.bincount(self.labels_)
        if self.pooling_func is np.mean:
            members = np.ones(d), self.labels_, np.arange(d + 1)
            sums = rows @ sparse.csr_array(members, (d, len(sizes)))
            if not sparse.issparse(sums):
                return sums / sizes
            sums.data /= sizes[sums.indices]
            return sums
        groups = np.split(np.argsort(self.labels_, kind="stable"), sizes.cumsum()[:-1])

        def pool(table: np.ndarray) -> np.ndarray:
            pooled = [self.pooling_func(table[:, group], axis=1) for group in groups]
            return np.column_stack(pooled)

        if not sparse.issparse(rows):
            return pool(rows)
        bands = (rows[band].toarray() for band in gen_batches(n, _CELLS // d + 1))
        return sparse.vstack([sparse.csr_array(pool(band)) for band in bands], "csr")

    def inverse_transform(self, X: Any) -> Any:
        """Give each of the original columns the value of its cluster."""
        check_is_fitted(self)
        pooled = X.tocsr() if sparse.issparse(X) else as_array(X, "X")
        if pooled.shape[-1:] != (self.n_clusters_,):
            raise ValueError(
                f"X must have a column for each of the {self.n_clusters_} clusters, "
                f"but has shape {pooled.shape}."
            )
        return pooled[..., self.labels_]
