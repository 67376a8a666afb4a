"""Fit, predict and score, for any estimator whose clusters have centres."""

import warnings
from collections.abc import Callable, Iterator
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import (
    BaseEstimator,
    ClassNamePrefixFeaturesOutMixin,
    TransformerMixin,
)
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state

from agglo._base.checks import as_count, check_choice, check_finite
from agglo._base.sparse import is_sparse
from agglo._base.work import start_team
from agglo.estimators.arguments import (
    WeightedClusterMixin,
    count_clusters,
    read_rows,
    read_weights,
    select_rows,
)
from agglo.estimators.repeats import merge_repeats
from agglo.partition import Partition, TooFewRows
from agglo.partition.centres import (
    all_distances,
    as_centres,
    check_width,
    label_rows,
    least_costs,
)
from agglo.partition.driver import too_few_rows
from agglo.partition.options import is_auto
from agglo.partition.rows import read_table
from agglo.tables.alignment import align_columns
from agglo.tables.frames import column_names

# Up to this many rows, it is cheap to merge duplicate rows and to sort them.
_MOST_SORTED_ROWS = 1000
# With n_init="auto" and a callable `init`, scikit-learn makes this many starts.
_CALLS_OF_INIT = 10


class CentreClustering(
    ClassNamePrefixFeaturesOutMixin,
    TransformerMixin,
    WeightedClusterMixin,
    BaseEstimator,
):
    """The base class of the estimators whose clusters have centres."""

    _cityblock: ClassVar[bool] = False
    n_clusters: int | None
    init: Any
    n_init: int | str
    max_iter: int
    algorithm: str
    verbose: int
    random_state: Any
    # A pickle from version 1.0 may not have these attributes.
    tol: float = 0.0
    n_jobs: int | None = None

    def _partition(self, rows: Any, k: Any, **options: Any) -> Partition:
        raise NotImplementedError

    def _count_starts(self, n: int, k: Any) -> tuple[int, int]:
        """Return the number of centres in a start, and of starts under "auto"."""
        return as_count(k, "n_clusters"), _CALLS_OF_INIT

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        tags.input_tags.sparse = not self._cityblock
        return tags

    def _options(self, X: Any) -> dict[str, Any]:
        """Return the parameters as arguments of `agglo.kmeans`."""
        init, state = self.init, self.random_state
        if isinstance(init, str):
            check_choice(init, "init", ("k-means++", "random"))
            init = "forgy" if init == "random" else init
        elif not callable(init):
            init = align_columns(init, X)
        return {
            "init": init,
            "n_init": self.n_init,
            "max_iter": self.max_iter,
            "tol": self.tol,
            # Elkan's method is Lloyd's with bounds, and our "lloyd" has bounds too.
            "algorithm": "lloyd" if self.algorithm == "elkan" else self.algorithm,
            "random_state": check_random_state(None) if state is None else state,
            "n_jobs": self.n_jobs,
            "progress": bool(self.verbose),
        }

    def _call_init(self, rows: Any, k: Any, distinct: int) -> Iterator[Any]:
        """Yield the centres that a callable `init` gives for each start."""
        state, (count, starts) = self.random_state, self._count_starts(distinct, k)
        if not isinstance(state, np.random.Generator):
            state = check_random_state(state)
        if not is_auto(self.n_init):
            starts = as_count(self.n_init, "n_init")
        for _ in range(starts):
            yield self.init(rows.copy(), count, random_state=state)

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Find the clusters. A weight of 2 counts a row twice."""
        rows = self._read(X, fitting=True)
        if not is_sparse(rows):
            check_finite(rows, "X", column_names(X))
        kept, weights = read_weights(sample_weight, rows.shape[0])
        selected = used = select_rows(rows, kept)
        n, k = used.shape[0], self.n_clusters
        count_clusters(2 if k is None else k, n)
        positions = None
        if n <= _MOST_SORTED_ROWS:
            # scikit-learn expects the same fit from repeated rows as from weights.
            used, weights, positions = merge_repeats(used, weights)
        options = self._options(X) | {"weights": weights}
        try:
            if k and k > used.shape[0]:
                raise too_few_rows(k, used.shape[0])
            starts = (
                self._call_init(selected, k, used.shape[0])
                if callable(self.init)
                else [options["init"]]
            )
            fits = (self._partition(used, k, **options | {"init": x}) for x in starts)
            result = min(fits, key=lambda fit: fit.inertia)
        except TooFewRows as error:
            if k is None or k <= error.found:  # only the first stage lacks rows
                raise
            options["init"] = "k-means++"  # each distinct row will be a centre
            result = self._partition(used, error.found, **options)
        if k and result.k < k:
            # `kmeans` raises an error here, but scikit-learn's checks require a fit.
            message = f"X has only {result.k} distinct rows, so each is one cluster."
            warnings.warn(message, ConvergenceWarning, stacklevel=2)
        if selected is not rows:
            self.labels_ = result.predict(rows, n_jobs=self.n_jobs)
        else:
            labels = result.labels
            self.labels_ = labels if positions is None else labels[positions]
        self._keep(result)
        return self

    def _keep(self, result: Any) -> None:
        self.cluster_centers_, self.inertia_ = result.centers, result.inertia
        self.n_iter_, self._n_features_out = result.n_iter, result.k

    def _read(self, X: Any, *, fitting: bool) -> Any:
        if self._cityblock and is_sparse(X):
            raise TypeError("KMedians does not accept sparse input. Pass X.toarray().")
        return read_rows(self, X, fitting=fitting)

    def _against_centres(self, measure: Callable[..., np.ndarray], X: Any) -> Any:
        rows, columns = self._read(X, fitting=False), column_names(X)
        # As in scikit-learn, the user may have replaced the centres.
        centres = as_centres(self.cluster_centers_, "cluster_centers_")[0]
        check_width(rows.shape[1], centres, "cluster_centers_")
        rows = read_table(rows) if is_sparse(rows) else rows
        with start_team(type(self).__name__, self.n_jobs, False) as team:
            return measure(rows, centres, self._cityblock, team, columns)

    def predict(self, X: Any) -> np.ndarray:
        """Return the cluster of each new row."""
        return self._against_centres(label_rows, X)

    def transform(self, X: Any) -> np.ndarray:
        """Return each row's distance to each centre."""
        found = self._against_centres(all_distances, X)
        is_single = is_sparse(X) and X.dtype == np.float32
        return found.astype(np.float32) if is_single else found

    def fit_transform(
        self, X: Any, y: Any = None, sample_weight: Any = None
    ) -> np.ndarray:
        """Fit, and return each row's distance to each centre."""
        return self.fit(X, y, sample_weight).transform(X)

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Return the negative of the inertia of these rows."""
        costs = self._against_centres(least_costs, X)
        kept, weights = read_weights(sample_weight, len(costs))
        return -float(np.sum(costs if weights is None else costs[kept] * weights))
