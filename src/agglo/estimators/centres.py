"""The estimators whose clusters have centres."""

from dataclasses import replace
from typing import Any

import numpy as np

from agglo._base.checks import as_count
from agglo.estimators.arguments import read_rows
from agglo.estimators.centre_base import CentreClustering
from agglo.partition import Partition, kmeans, kmedians, mixed
from agglo.partition.hybrid import count_leaves
from agglo.partition.options import is_auto


class _FlatClustering(CentreClustering):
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
        n_jobs: int | None = None,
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
        self.n_jobs = n_jobs

    def _partition(self, rows: Any, k: Any, **options: Any) -> Partition:
        k = as_count(k, "n_clusters")
        method = kmedians if self._cityblock else kmeans
        return method(rows, k, **options)


class KMeans(_FlatClustering):
    """`agglo.kmeans`, with scikit-learn's parameters.

    Parameters
    ----------
    n_clusters : int
        The number of clusters.
    init : {"k-means++", "random"}, array_like or callable
        The initial centres, or the way to choose them. A function is called as
        ``init(X, n_clusters, random_state=state)`` for each start. With a function,
        ``n_init="auto"`` makes 10 starts.
    n_init, max_iter, random_state, n_jobs
        As for `agglo.kmeans`.
    algorithm : {"auto", "lloyd", "elkan", "hartigan"}
        "elkan" is another name for "lloyd", which also uses bounds to skip distances.
    tol : float
        As in scikit-learn, but the default is 0: a start runs until no label changes.
    verbose : int
        Whether to show a progress bar.
    copy_x : bool
        Has no effect, because `X` is never changed.

    Attributes
    ----------
    cluster_centers_, labels_, inertia_, n_iter_
        As in scikit-learn, but the centres are always float64.

    Notes
    -----
    `fit` takes the same time and memory as `agglo.kmeans`.

    Examples
    --------
    >>> KMeans(2, init=[[0], [1]]).fit([[0], [1], [10], [11]]).cluster_centers_.tolist()
    [[0.5], [10.5]]
    """


class KMedians(_FlatClustering):
    """`agglo.kmedians`, with the parameters of `KMeans`.

    It does not accept sparse rows or ``algorithm="hartigan"``. `inertia_`, `transform`
    and `score` use the cityblock distance.

    Examples
    --------
    >>> model = KMedians(2, init=[[0], [20]]).fit([[0], [1], [5], [20]])
    >>> model.cluster_centers_.tolist()
    [[1.0], [20.0]]
    """

    _cityblock = True


class MixedClustering(CentreClustering):
    """`agglo.mixed` as an estimator.

    It finds many centres by k-means, builds Ward's tree of them, cuts the tree, and
    runs k-means again. `fit` takes the same time and memory as `agglo.mixed`.

    Parameters
    ----------
    n_clusters : int or None
        The number of clusters. With None, it is chosen as in `agglo.mixed`.
    n_centers, consolidate
        As for `agglo.mixed`.
    init, n_init, max_iter, tol, verbose, random_state, algorithm, n_jobs
        As for `KMeans`. `init` is for the first k-means. ``n_init="auto"`` makes one
        start.

    Attributes
    ----------
    cluster_centers_, labels_, inertia_, n_iter_, n_clusters_
        As in scikit-learn.
    linkage_matrix_ : ndarray
        The tree of the centres that the first k-means found.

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
        tol: float = 0.0,
        verbose: int = 0,
        random_state: Any = None,
        algorithm: str = "auto",
        n_jobs: int | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.n_centers = n_centers
        self.consolidate = consolidate
        self.init = init
        self.n_init = n_init
        self.max_iter = max_iter
        self.tol = tol
        self.verbose = verbose
        self.random_state = random_state
        self.algorithm = algorithm
        self.n_jobs = n_jobs

    def _count_starts(self, n: int, k: Any) -> tuple[int, int]:
        if is_auto(self.n_centers):
            return count_leaves(n, k or 2), 1
        return as_count(self.n_centers, "n_centers"), 1

    def _partition(self, rows: Any, k: Any, **options: Any) -> Partition:
        options |= {"n_centers": self.n_centers, "consolidate": self.consolidate}
        return mixed(rows, k, **options)

    def _keep(self, result: Any) -> None:
        super()._keep(result)
        self.linkage_matrix_, self.n_clusters_ = result.Z, result.k
        # Forget the rows, which the result keeps for `recut` and its `suggestion`.
        self._result = replace(result, _stage=None)

    def predict(self, X: Any) -> np.ndarray:
        """Return the cluster of each new row.

        With ``consolidate=False``, this is the cluster of the nearest leaf of the tree.
        """
        rows = read_rows(self, X, fitting=False)
        return self._result.predict(rows, n_jobs=self.n_jobs)
