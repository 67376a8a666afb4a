"""The estimators whose clusters have centres."""

import copy
import warnings
from collections.abc import Callable
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import (
    BaseEstimator,
    ClassNamePrefixFeaturesOutMixin,
    TransformerMixin,
)
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state

from agglo._base.checks import as_count, check_choice, check_finite
from agglo._base.work import start_team
from agglo.estimators.arguments import (
    WeightedClusterMixin,
    count_clusters,
    read_rows,
    read_weights,
    refuse_unless,
)
from agglo.partition import Partition, TooFewRows, kmeans, kmedians, mixed
from agglo.partition.centres import (
    all_distances,
    as_centres,
    check_width,
    label_rows,
    least_costs,
)
from agglo.partition.driver import too_few_rows
from agglo.tables.alignment import align_columns
from agglo.tables.frames import column_names

# Up to this many rows, it costs little to merge repeats and sort.
_MOST_SORTED_ROWS = 1000


def _merge_repeats(rows: np.ndarray, weights: Any) -> tuple[np.ndarray, np.ndarray]:
    """Return the distinct rows, in the order of their bytes, and their weights."""
    rows = rows + 0.0  # -0.0 has other bytes than 0.0
    keys = rows.view(f"V{rows[0].nbytes}").ravel()
    _, first, inverse = np.unique(keys, return_index=True, return_inverse=True)
    return rows[first], np.bincount(inverse, weights)


class _CentreClustering(
    ClassNamePrefixFeaturesOutMixin,
    TransformerMixin,
    WeightedClusterMixin,
    BaseEstimator,
):
    """What the estimators share whose clusters have centres."""

    _cityblock: ClassVar[bool] = False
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

    def _options(self, X: ArrayLike) -> dict[str, Any]:
        """Return the parameters in agglo's own terms."""
        init, state = self.init, self.random_state
        if callable(init):
            raise ValueError(
                "agglo does not support a callable init. Pass its centres."
            )
        if isinstance(init, str):
            check_choice(init, "init", ("k-means++", "random"))
            init = "forgy" if init == "random" else init
        else:
            init = align_columns(init, X)
        return {
            "init": init,
            "n_init": self.n_init,
            "max_iter": self.max_iter,
            # Elkan's method takes Lloyd's steps, and skips distances as ours does.
            "algorithm": "lloyd" if self.algorithm == "elkan" else self.algorithm,
            "random_state": check_random_state(None) if state is None else state,
            "progress": bool(self.verbose),
        }

    def fit(self, X: ArrayLike, y: Any = None, sample_weight: Any = None) -> Self:
        """Find the clusters. A weight of 2 counts a row twice."""
        rows = read_rows(self, X, fitting=True)
        check_finite(rows, "X", column_names(X))
        kept, weights = read_weights(sample_weight, len(rows))
        used = rows[kept]
        relabel, k = len(used) < len(rows), self.n_clusters
        count_clusters(2 if k is None else k, len(used))
        if len(used) <= _MOST_SORTED_ROWS:
            # scikit-learn expects repeats and weights to give the very same fit.
            (used, weights), relabel = _merge_repeats(used, weights), True
        options = self._options(X) | {"weights": weights}
        try:
            if k and k > len(used):
                raise too_few_rows(k, len(used))
            result = self._partition(used, k, **options)
        except TooFewRows as error:
            if k is None or k <= error.found:  # too few only for a first stage
                raise
            options["init"] = "k-means++"  # each distinct row will be a centre
            result = self._partition(used, error.found, **options)
        if k and result.k < k:
            # scikit-learn's checks require a fit here, where `kmeans` refuses.
            message = f"X has only {result.k} distinct rows, and so as many clusters."
            warnings.warn(message, ConvergenceWarning, stacklevel=2)
        self.labels_ = result.predict(rows) if relabel else result.labels
        self.cluster_centers_, self.inertia_ = result.centers, result.inertia
        self.n_iter_, self._n_features_out = result.n_iter, result.k
        return self

    def _against_centres(self, measure: Callable[..., np.ndarray], X: Any) -> Any:
        rows, columns = read_rows(self, X, fitting=False), column_names(X)
        # Users may set other centres, as scikit-learn allows.
        centres = as_centres(self.cluster_centers_, "cluster_centers_")[0]
        check_width(rows.shape[1], centres, "cluster_centers_")
        with start_team(type(self).__name__, None, False) as team:
            return measure(rows, centres, self._cityblock, team, columns)

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Return the cluster of each new row."""
        return self._against_centres(label_rows, X)

    def transform(self, X: ArrayLike) -> np.ndarray:
        """Return each row's distance to each centre."""
        return self._against_centres(all_distances, X)

    def fit_transform(
        self, X: ArrayLike, y: Any = None, sample_weight: Any = None
    ) -> np.ndarray:
        """Fit, and return each row's distance to each centre."""
        return self.fit(X, y, sample_weight).transform(X)

    def score(self, X: ArrayLike, y: Any = None, sample_weight: Any = None) -> float:
        """Return the negative of the inertia of these rows."""
        costs = self._against_centres(least_costs, X)
        kept, weights = read_weights(sample_weight, len(costs))
        return -float(np.sum(costs if weights is None else costs[kept] * weights))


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
        refuse_unless(self, "tol", 0)
        k = as_count(k, "n_clusters")
        method = kmedians if self._cityblock else kmeans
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
        As in scikit-learn, but the centres are float64 for float32 rows too.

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

    _cityblock = True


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
        rows = read_rows(self, X, fitting=False)
        return self._result.predict(rows)
