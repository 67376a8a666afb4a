"""The base class of the estimators that build a tree and cut it."""

from collections.abc import Mapping
from functools import partial
from numbers import Real
from typing import Any

import numpy as np
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_memory

from agglo._base.checks import check_finite
from agglo._base.distances import as_points
from agglo._base.metrics import (
    advice_on_missing,
    check_options,
    metric_name,
    read_missing,
)
from agglo._base.observations import read_observations, refuse_options
from agglo._core.runtime.threads import Team
from agglo.builders.agglomerative import link_as_scipy
from agglo.builders.spanning import link_with_edges
from agglo.estimators.arguments import count_clusters, read_rows, select_rows
from agglo.estimators.connectivity import join_parts, read_connectivity
from agglo.estimators.neighbours import WithOptions, split_options
from agglo.estimators.numbering import label_clusters, order_by_edges
from agglo.tables.frames import column_names
from agglo.tree.forests import count_parts

# Under these metrics scikit-learn takes its single linkage tree from SciPy.
_BY_SCIPY = ("precomputed", "cosine", "correlation", "sqeuclidean", "yule")
# With compute_full_tree="auto", scikit-learn stops early if there are at least this
# many clusters, and their number is at least this share of the observations.
_MANY_CLUSTERS, _MANY_SHARE = 100, 0.02


class Agglomeration(BaseEstimator):
    """Holds scikit-learn's parameters for a tree, and sets the fitted attributes."""

    # A pickle from version 1.0 does not have these attributes.
    n_jobs: int | None = None
    metric_params: dict[str, Any] | None = None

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
        distance_threshold: float | None = None,
        compute_distances: bool = False,
        n_jobs: int | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.metric = metric
        self.metric_params = metric_params
        self.memory = memory
        self.connectivity = connectivity
        self.compute_full_tree = compute_full_tree
        self.linkage = linkage
        self.distance_threshold = distance_threshold
        self.compute_distances = compute_distances
        self.n_jobs = n_jobs

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self.metric == "precomputed"
        tags.input_tags.allow_nan = self._takes_nan()
        tags.input_tags.sparse = callable(self.metric) or not self._takes_nan()
        return tags

    def _takes_nan(self) -> bool:
        """Say whether the metric may accept NaN. The metric can still be invalid."""
        params = self.metric_params if isinstance(self.metric_params, Mapping) else {}
        is_named = str(self.metric).lower() == "nan_euclidean"
        return callable(self.metric) or is_named or params.get("missing") is not None

    def _read_metric(self) -> Any:
        """Return a function, a name, or a name with its options."""
        params = {} if self.metric_params is None else self.metric_params
        if not isinstance(params, Mapping):
            raise ValueError(f"metric_params must be a dict or None, not {params!r}.")
        if callable(self.metric):
            return partial(self.metric, **params) if params else self.metric
        kind, options = read_missing(metric_name(self.metric), dict(params))
        if kind != "precomputed":
            check_options(kind, options)
        elif options:
            refuse_options(options)
        return WithOptions(kind, options) if options else kind

    def _read(self, X: Any, *, fitting: bool) -> Any:
        is_graph = self.metric == "precomputed"
        rows = read_rows(self, X, fitting=fitting, keep_zeros=is_graph)
        if callable(self.metric) or sparse.issparse(rows):  # sparse rows are checked
            return rows
        known = np.where(np.isnan(rows), 0, rows) if self._takes_nan() else rows
        option = 'metric_params={"missing": "pairwise"}'
        advice = advice_on_missing(metric_name(self.metric), option)
        check_finite(known, "X", column_names(X), 0, advice)
        return rows

    def _check_cut(self) -> None:
        threshold, full = self.distance_threshold, self.compute_full_tree
        if (self.n_clusters is None) == (threshold is None):
            raise ValueError(
                "Exactly one of n_clusters and distance_threshold must be given. Set "
                "the other one to None."
            )
        if threshold is not None and not isinstance(threshold, Real):
            raise ValueError(f"distance_threshold must be a number, not {threshold!r}.")
        if not (isinstance(full, bool | np.bool_) or full == "auto"):
            raise ValueError(
                f'compute_full_tree must be "auto", True or False, not {full!r}.'
            )
        if threshold is not None and not full:
            raise ValueError(
                'compute_full_tree must be True or "auto" with a distance_threshold.'
            )

    def _agglomerate(self, rows: Any, kept: Any, weights: Any) -> np.ndarray:
        """Build and cut the tree of the `kept` rows, and return their clusters."""
        self._check_cut()
        metric = self._read_metric()
        if metric == "precomputed" and rows.shape[0] != rows.shape[1]:
            raise ValueError(
                'With metric="precomputed", X must be a square matrix of distances, '
                f"but has shape {rows.shape}."
            )
        used = select_rows(rows, kept, square=metric == "precomputed")
        n, threshold = used.shape[0], self.distance_threshold
        k = count_clusters(self.n_clusters, n) if threshold is None else 0
        graph = parts = None
        if self.connectivity is not None:
            graph, parts = read_connectivity(self.connectivity, rows, kept)
        build = (
            _build if self.memory is None else check_memory(self.memory).cache(_build)
        )
        Z, children = build(
            used, self.linkage, metric, graph, parts, weights, self.n_jobs
        )
        self._metric = _between_tables(metric, graph)

        if threshold is not None:
            if not (threshold >= 0 or (threshold < 0 and Z[0, 2] < 0)):
                raise ValueError(
                    f"distance_threshold must be 0 or more, not {threshold!r}."
                )
            k = int(np.count_nonzero(Z[:, 2] >= threshold)) + 1
        elif k < (trees := count_parts(Z)):
            raise ValueError(
                f"n_clusters is {k}, but the distances in X form {trees:,} parts that "
                f"are not connected. Ask for at least {trees:,} clusters, or store "
                "more distances."
            )
        is_full = graph is None or threshold is not None or self._wants_full_tree(k, n)
        labels = label_clusters(Z, children, k, is_full)
        shown = n - 1 if is_full or self.linkage == "single" else n - k
        self.linkage_matrix_, self.n_clusters_, self.n_leaves_ = Z, k, n
        self.children_, self.distances_ = children[:shown], Z[:shown, 2]
        self.n_connected_components_ = (
            count_parts(Z) if parts is None else int(parts.max()) + 1
        )
        return labels

    def _wants_full_tree(self, k: int, n: int) -> bool:
        if self.compute_full_tree == "auto":
            return k < max(_MANY_CLUSTERS, _MANY_SHARE * n)
        return bool(self.compute_full_tree)


def _between_tables(metric: Any, graph: Any) -> Any:
    """Return the metric in a form that takes two tables.

    On a graph, scikit-learn calls a function with two rows. Otherwise it passes tables.
    """
    is_of_rows = callable(metric) and graph is not None
    return partial(cdist, metric=metric) if is_of_rows else metric


def _build(
    rows: Any,
    method: str,
    metric: Any,
    graph: Any,
    parts: Any,
    weights: Any,
    n_jobs: int | None,
) -> tuple[np.ndarray, np.ndarray]:
    """Return Z, and its children in scikit-learn's order. `memory` caches this."""
    name, (kind, params) = "X", split_options(metric)
    is_stored = metric == "precomputed" and sparse.issparse(rows)
    # A sparse matrix of distances has no distance between its components.
    if graph is not None and not is_stored:
        if parts.any() and metric != "precomputed":
            # Check the rows now, so that an error gives the row's number in X.
            as_points(read_observations(rows, kind, params, "X"), Team())
        graph = join_parts(graph, parts, rows, _between_tables(metric, graph), n_jobs)
    elif callable(metric):
        rows, name, kind = metric(rows), "metric(X)", "precomputed"
    if method == "single" and (graph is not None or kind not in _BY_SCIPY):
        Z, ends = link_with_edges(rows, kind, params, graph, n_jobs)
        return Z, order_by_edges(Z, ends, from_first=graph is None)
    options = {"connectivity": graph, "weights": weights, "n_jobs": n_jobs}
    Z = link_as_scipy(rows, name, method, kind, **options, **params)
    return Z, Z[:, :2].astype(np.intp)
