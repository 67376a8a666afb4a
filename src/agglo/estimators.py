"""scikit-learn estimators over `linkage`, `kmeans`, `kmedians` and `mixed`."""

import copy
import warnings
from numbers import Real
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.distance import cdist

try:
    from sklearn.base import (
        BaseEstimator,
        ClassNamePrefixFeaturesOutMixin,
        ClusterMixin,
        TransformerMixin,
    )
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.utils import check_array, check_random_state, gen_batches
    from sklearn.utils.validation import check_is_fitted, validate_data
except ImportError as error:
    raise ImportError(
        "The estimators need scikit-learn 1.6 or later. "
        "Install agglo with its `tables` extra: agglo[tables]."
    ) from error

from agglo._base.checks import as_count, as_weights
from agglo.builders import linkage
from agglo.partition import Partition, kmeans, kmedians, mixed, nearest
from agglo.partition.driver import TooFewRows
from agglo.tree import cut

_FLOATS = [np.float64, np.float32]
_METRIC_ALIASES = {"l1": "cityblock", "manhattan": "cityblock", "l2": "euclidean"}
# Up to this many rows, it costs little to merge repeats and sort.
_MOST_SORTED_ROWS = 1000


def _refuse_unless(estimator: BaseEstimator, name: str, *allowed: Any) -> None:
    value = getattr(estimator, name)
    if not (value is None or np.isscalar(value)) or value not in allowed:
        raise ValueError(
            f"agglo's {type(estimator).__name__} does not support this {name}. "
            f"Pass {name}={allowed[0]!r}."
        )


def _read_weights(sample_weight: Any, n: int) -> tuple[Any, np.ndarray | None]:
    """Return an index to the rows whose weight is not zero, and their weights."""
    if sample_weight is None:
        return slice(None), None
    weights = check_array(
        np.full(n, sample_weight) if isinstance(sample_weight, Real) else sample_weight,
        ensure_2d=False,
        dtype=np.float64,
        input_name="sample_weight",
    )
    as_weights(np.where(weights == 0, 1, weights), n, "sample_weight")
    if not weights.any():
        raise ValueError("sample_weight is all zero: at least one weight must not be.")
    kept = slice(None) if weights.all() else np.flatnonzero(weights)
    return kept, weights[kept]


def _count_clusters(n_clusters: Any, n: int) -> int:
    if (k := as_count(n_clusters, "n_clusters")) > n:
        raise ValueError(f"n_samples={n} is too few for n_clusters={k}.")
    return k


class AgglomerativeClustering(ClusterMixin, BaseEstimator):
    """Cut the tree of `agglo.linkage`, with scikit-learn's parameters.

    Parameters
    ----------
    n_clusters : int or None
        None if `distance_threshold` is given.
    metric : str or callable
        Any metric of `agglo.linkage`, "l1", "l2", "manhattan" or "precomputed".
    linkage : str
        Any method of `agglo.linkage`.
    distance_threshold : float, optional
        Clusters at this distance or more are not merged.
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
    nearest fitted row, so the estimator keeps a copy of those.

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
        return tags

    def fit(self, X: ArrayLike, y: Any = None, sample_weight: Any = None) -> Self:
        """Build and cut the tree. A weight of 2 counts a row twice."""
        _refuse_unless(self, "memory", None)
        _refuse_unless(self, "connectivity", None)
        _refuse_unless(self, "compute_full_tree", "auto", True)
        threshold = self.distance_threshold
        if (self.n_clusters is None) == (threshold is None):
            raise ValueError(
                "Give either n_clusters or distance_threshold, and None for the other."
            )
        if threshold is not None and not (
            isinstance(threshold, Real) and threshold >= 0
        ):
            raise ValueError(
                f"distance_threshold must be 0 or more, not {threshold!r}."
            )
        rows = validate_data(self, X, dtype=_FLOATS, ensure_min_samples=2)
        self._kept, weights = _read_weights(sample_weight, len(rows))
        self._metric = _METRIC_ALIASES.get(self.metric, self.metric)
        precomputed = self._metric == "precomputed"
        used = rows[self._kept][:, self._kept] if precomputed else rows[self._kept]
        Z = linkage(used, self.linkage, self._metric, weights=weights)
        if threshold is None:
            labels = cut(Z, _count_clusters(self.n_clusters, len(used)))
        else:
            labels = cut(Z, height=np.nextafter(threshold, -np.inf))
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
        check_is_fitted(self, "labels_")
        return self._nearest(validate_data(self, X, dtype=_FLOATS, reset=False))

    def _nearest(self, rows: np.ndarray) -> np.ndarray:
        fitted, metric = self._rows, self._metric
        if fitted is None:
            return self._labels[rows[:, self._kept].argmin(axis=1)]
        if metric in ("euclidean", "cityblock"):
            return self._labels[nearest(rows, fitted, metric)]
        # Left to itself, SciPy would estimate these from the new rows too.
        scales = {}
        if metric == "seuclidean":
            scales["V"] = fitted.var(axis=0, ddof=1)
        elif metric == "mahalanobis":
            scales["VI"] = np.linalg.inv(np.atleast_2d(np.cov(fitted.T)))
        labels = np.empty(len(rows), self._labels.dtype)
        for batch in gen_batches(len(rows), 2**22 // len(fitted) + 1):
            distances = cdist(rows[batch], fitted, metric, **scales)
            if (undefined := np.isnan(distances).any(axis=1)).any():
                row = batch.start + undefined.argmax()
                raise ValueError(f"The {metric} distance of row {row} is undefined.")
            labels[batch] = self._labels[distances.argmin(axis=1)]
        return labels


def _number_by_position(labels: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Number clusters by their lowest values, which no order of rows can change."""
    leading = rows[:, :3]
    lowest = np.full((labels.max() + 1, leading.shape[1]), np.inf, rows.dtype)
    np.minimum.at(lowest, labels, leading)
    return np.argsort(np.lexsort(lowest.T[::-1]))[labels]


class _CentreClustering(
    ClassNamePrefixFeaturesOutMixin, TransformerMixin, ClusterMixin, BaseEstimator
):
    """What the estimators share whose clusters have centres."""

    _metric: ClassVar[str] = "euclidean"
    n_clusters: int | None
    init: Any
    n_init: int | str
    max_iter: int
    algorithm: str
    verbose: int
    random_state: Any

    def _partition(self, rows: np.ndarray, k: Any, **options: Any) -> Partition:
        raise NotImplementedError

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def fit(self, X: ArrayLike, y: Any = None, sample_weight: Any = None) -> Self:
        """Find the clusters. A weight of 2 counts a row twice."""
        if callable(self.init):
            raise ValueError(
                "agglo does not support a callable init. Pass its centres."
            )
        rows = validate_data(self, X, dtype=_FLOATS, order="C")
        kept, weights = _read_weights(sample_weight, len(rows))
        used = rows[kept]
        relabel, k = len(used) < len(rows), self.n_clusters
        _count_clusters(2 if k is None else k, len(used))
        if len(used) <= _MOST_SORTED_ROWS:
            # scikit-learn expects repeats and weights to give the very same fit.
            used, inverse = np.unique(used, axis=0, return_inverse=True)
            weights, relabel = np.bincount(inverse.ravel(), weights), True
        state = self.random_state
        options = dict(
            init="forgy"
            if isinstance(self.init, str) and self.init == "random"
            else self.init,
            n_init=self.n_init,
            max_iter=self.max_iter,
            # Elkan's method takes Lloyd's steps, and skips distances as ours does.
            algorithm="lloyd" if self.algorithm == "elkan" else self.algorithm,
            weights=weights,
            random_state=check_random_state(None) if state is None else state,
            progress=bool(self.verbose),
        )
        try:
            result = self._partition(used, k and min(k, len(used)), **options)
        except TooFewRows as error:
            result = self._partition(used, error.found, **options)
        if k and result.k < k:
            # scikit-learn's checks require a fit here, where `kmeans` refuses.
            message = f"X has only {result.k} distinct rows, and so as many clusters."
            warnings.warn(message, ConvergenceWarning, stacklevel=2)
        self.labels_ = result.predict(rows) if relabel else result.labels
        self.cluster_centers_, self.inertia_ = result.centers, result.inertia
        self.n_iter_, self._n_features_out = result.n_iter, result.k
        return self

    def _check(self, X: ArrayLike) -> np.ndarray:
        check_is_fitted(self, "labels_")
        return validate_data(self, X, dtype=_FLOATS, reset=False)

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Return the cluster of each new row."""
        return nearest(self._check(X), self.cluster_centers_, self._metric)

    def transform(self, X: ArrayLike) -> np.ndarray:
        """Return each row's distance to each centre."""
        rows = self._check(X)
        return cdist(rows, self.cluster_centers_, self._metric).astype(rows.dtype)

    def score(self, X: ArrayLike, y: Any = None, sample_weight: Any = None) -> float:
        """Return the negative of the inertia of these rows."""
        rows = self._check(X)
        kept, weights = _read_weights(sample_weight, len(rows))
        labels = nearest(rows[kept], self.cluster_centers_, self._metric)
        gaps = np.abs(rows[kept] - self.cluster_centers_[labels])
        costs = (gaps if self._metric == "cityblock" else gaps * gaps).sum(axis=1)
        return -float(costs.sum() if weights is None else costs @ weights)


class _FlatClustering(_CentreClustering):
    """scikit-learn's parameters for k-means."""

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        init: Any = "k-means++",
        n_init: int | str = "auto",
        max_iter: int = 300,
        tol: float = 0.0,
        verbose: int = 0,
        random_state: Any = None,
        copy_x: bool = True,
        algorithm: str = "auto",
    ) -> None:
        self.n_clusters = n_clusters
        self.init = init
        self.n_init = n_init
        self.max_iter = max_iter
        self.tol = tol
        self.verbose = verbose
        self.random_state = random_state
        self.copy_x = copy_x
        self.algorithm = algorithm

    def _partition(self, rows: np.ndarray, k: Any, **options: Any) -> Partition:
        _refuse_unless(self, "tol", 0)
        method = kmedians if self._metric == "cityblock" else kmeans
        return method(rows, k, **options)


class KMeans(_FlatClustering):
    """`agglo.kmeans`, with scikit-learn's parameters.

    Parameters
    ----------
    n_clusters : int
    init : {"k-means++", "random"} or array_like
    n_init, max_iter, random_state
        As for `agglo.kmeans`.
    algorithm : {"auto", "lloyd", "elkan", "hartigan"}
        "elkan" is "lloyd": the same steps, with distances skipped by bounds.
    tol : float
        Must be 0: a start runs until no label changes.
    verbose : int
        Whether to show a progress bar.
    copy_x : bool
        `X` is never changed, so either value is met.

    Attributes
    ----------
    cluster_centers_, labels_, inertia_, n_iter_
        As in scikit-learn.

    Notes
    -----
    `fit` costs what `agglo.kmeans` does.

    Examples
    --------
    >>> KMeans(2, init=[[0], [1]]).fit([[0], [1], [10], [11]]).cluster_centers_.tolist()
    [[0.5], [10.5]]
    """


class KMedians(_FlatClustering):
    """`agglo.kmedians`, with the parameters of `KMeans` but no "hartigan".

    `inertia_`, `transform` and `score` use cityblock distance.

    Examples
    --------
    >>> model = KMedians(2, init=[[0], [20]]).fit([[0], [1], [5], [20]])
    >>> model.cluster_centers_.tolist()
    [[1.0], [20.0]]
    """

    _metric = "cityblock"


class MixedClustering(_CentreClustering):
    """`agglo.mixed`: k-means to many centres, Ward's tree, a cut, and k-means again.

    Parameters
    ----------
    n_clusters : int or None
        None chooses from 2 to 8.
    n_centers, consolidate
        As for `agglo.mixed`, whose cost `fit` has.
    init, n_init, max_iter, verbose, random_state, algorithm
        As for `KMeans`.

    Attributes
    ----------
    cluster_centers_, labels_, inertia_, n_iter_, n_clusters_
        As in scikit-learn.
    linkage_matrix_ : ndarray
        The tree of the first k-means' centres.

    Examples
    --------
    >>> rows = np.random.default_rng(0).normal(size=(900, 2))
    >>> rows[:300, 0] += 12
    >>> rows[600:, 1] += 12
    >>> MixedClustering(random_state=0).fit(rows).n_clusters_
    3
    """

    def __init__(
        self,
        n_clusters: int | None = None,
        *,
        n_centers: int | str = "auto",
        consolidate: bool = True,
        init: Any = "k-means++",
        n_init: int | str = "auto",
        max_iter: int = 300,
        verbose: int = 0,
        random_state: Any = None,
        algorithm: str = "auto",
    ) -> None:
        self.n_clusters = n_clusters
        self.n_centers = n_centers
        self.consolidate = consolidate
        self.init = init
        self.n_init = n_init
        self.max_iter = max_iter
        self.verbose = verbose
        self.random_state = random_state
        self.algorithm = algorithm

    def _partition(self, rows: np.ndarray, k: Any, **options: Any) -> Partition:
        options |= {"n_centers": self.n_centers, "consolidate": self.consolidate}
        result = mixed(rows, k, **options)
        self.linkage_matrix_, self.n_clusters_ = result.Z, result.k
        # A copy forgets the rows, which the result keeps for `recut`.
        self._result = copy.copy(result)
        return result

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Return the cluster of each new row; if not consolidated, that of its leaf."""
        rows = self._check(X)
        return self._result.predict(rows)
