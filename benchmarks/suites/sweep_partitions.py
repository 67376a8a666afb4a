"""Each call that makes or judges a partition, on other tables and in other forms.

The peer is scikit-learn, and for k-means scikit-learn-intelex too if it is installed.
"""

from collections.abc import Callable
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import numpy as np
import pandas as pd
from numpy.testing import assert_allclose
from scipy.cluster.hierarchy import is_isomorphic
from sklearn import cluster, metrics, neighbors
from sklearn.datasets import load_digits

import agglo
from agglo.partition import group_means
from benchmarks import datasets
from benchmarks.harness import Bench
from benchmarks.suites.partitions import check_bisect

K = 8
FORMS: dict[str, Callable[[np.ndarray], Any]] = {
    "array": np.asarray,
    "float32": np.float32,
    "Fortran order": np.asfortranarray,
    "DataFrame": lambda X: pd.DataFrame(X).rename(columns=str).copy(),
    "weights": np.asarray,
}
Case = tuple[Callable[[], Any], dict[str, Callable[[], Any]], Callable[..., None]]


def _table(name: str, n: int) -> np.ndarray:
    """Return n rows; past the table's own, its rows again with a little noise."""
    if name == "small digits":
        return load_digits().data[:n]
    if name == "samples":  # far more columns than rows
        return datasets.genes().T[:n].copy()
    rows, rng = getattr(datasets, name)(n), np.random.default_rng(0)
    if n > len(rows):
        rows = rows[rng.integers(len(rows), size=n)]
        rows += rng.normal(scale=0.05, size=rows.shape)
    return rows


def _peers(make: Callable[[Any], Callable[[], Any]]) -> dict[str, Any]:
    """Return `make` of each library's KMeans."""
    return {
        peer: make(import_module(f"{package}.cluster").KMeans)
        for peer, package in [("scikit-learn", "sklearn"), ("intelex", "sklearnex")]
        if find_spec(package)
    }


def _close(peer: str, ours: Any, theirs: Any) -> None:
    assert_allclose(ours, theirs, rtol=1e-3, atol=1e-3 * np.abs(theirs).max())


def _agree(peer: str, ours: np.ndarray, theirs: np.ndarray) -> None:
    assert np.mean(ours != theirs) < 1e-3


def _as_good(peer: str, ours: Any, theirs: Any) -> None:
    assert np.all(ours < 1.1 * np.asarray(theirs))


def _fit(X: Any, w: Any, kind: Any, n_init: Any = "auto") -> Callable[[], float]:
    model = kind(K, n_init=n_init, random_state=0)
    return lambda: model.fit(X, sample_weight=w).inertia_


def _kmeans(n_init: Any, X: Any, w: Any) -> Case:
    def ours() -> float:
        return agglo.kmeans(X, K, n_init=n_init, weights=w).inertia

    return ours, _peers(partial(_fit, X, w, n_init=n_init)), _as_good


def _kmeans_estimator(X: Any, w: Any) -> Case:
    return _fit(X, w, agglo.KMeans), _peers(partial(_fit, X, w)), _as_good


def _fitted(method: str, check: Callable[..., None], X: Any, w: Any) -> Case:
    """Time a method of KMeans, with the same centres in each library."""
    centres = agglo.kmeans(X, K).centers

    def call(kind: Any) -> Callable[[], Any]:
        model = kind(K, init=centres, n_init=1, max_iter=1).fit(X)
        return partial(getattr(model, method), X)

    return call(agglo.KMeans), _peers(call), check


def _kmedians(X: Any, w: Any) -> Case:
    """No maintained library has k-medians, so k-means stands in."""

    def check(peer: str, ours: Any, theirs: Any) -> None:
        differences = np.abs(np.asarray(X) - theirs.cluster_centers_[theirs.labels_])
        _as_good(peer, ours.inertia_, differences.sum())

    peers = {"k-means": lambda: cluster.KMeans(K, random_state=0).fit(X)}
    return lambda: agglo.KMedians(K, random_state=0).fit(X), peers, check


def _mixed(X: Any, w: Any) -> Case:
    leaves = len(agglo.mixed(X, K).leaf_sizes)

    def by_parts() -> float:
        first = cluster.MiniBatchKMeans(leaves, random_state=0).fit(X).cluster_centers_
        groups = cluster.AgglomerativeClustering(K).fit_predict(first)
        start = group_means(first, groups)[0]
        return cluster.KMeans(K, init=start).fit(X).inertia_

    peers = {"MiniBatchKMeans, Ward, KMeans": by_parts}
    return _fit(X, w, agglo.MixedClustering), peers, _as_good


def _bisect(X: Any, w: Any) -> Case:
    k, check = min(100, len(X) // 5), partial(check_bisect, X)
    peer = partial(cluster.BisectingKMeans(k, random_state=0).fit, X)
    return partial(agglo.divisive, X, "bisect"), {f"{k} clusters": peer}, check


def _silhouette(metric: str, X: Any, w: Any) -> Case:
    labels = agglo.kmeans(X, K).labels
    peer = partial(metrics.silhouette_samples, X, labels, metric=metric)
    return partial(agglo.silhouette, X, labels, metric), {"scikit-learn": peer}, _close


def _elbow(X: Any, w: Any) -> Case:
    ks = range(2, 7)

    def measure(k: int) -> float:
        model = cluster.KMeans(k, random_state=0).fit(X)
        metrics.calinski_harabasz_score(X, model.labels_)
        metrics.silhouette_score(X, model.labels_, sample_size=5000, random_state=0)
        return model.inertia_

    peers = {"scikit-learn": lambda: [*map(measure, ks)]}
    return lambda: agglo.elbow(X, ks).inertia, peers, _as_good


def _agglomerative(X: Any, w: Any) -> Case:
    def call(kind: Any) -> Callable[[], Any]:
        return partial(kind(K).fit_predict, X)

    def check(peer: str, ours: np.ndarray, theirs: np.ndarray) -> None:
        assert is_isomorphic(ours, theirs)

    peers = {"scikit-learn": call(cluster.AgglomerativeClustering)}
    return call(agglo.AgglomerativeClustering), peers, check


def _nearest_row(X: Any, w: Any) -> Case:
    old, new = X[::2].copy(), X[1::2].copy()
    model = agglo.AgglomerativeClustering(K).fit(old)
    peer = neighbors.KNeighborsClassifier(1).fit(old, model.labels_)
    peers = {"KNeighborsClassifier": partial(peer.predict, new)}
    return partial(model.predict, new), peers, _agree


TINY, SMALL, USUAL = ("quakes", 50), ("quakes", 1000), ("movies", 58_788)
LARGE, WIDE, FLAT = ("flights", 1_000_000), ("digits", 5000), ("samples", 64)
JOBS: dict[str, tuple[Callable[..., Case], list[Any]]] = {
    "kmeans": (
        partial(_kmeans, "auto"),
        [TINY, SMALL, USUAL, LARGE, WIDE, FLAT, (*WIDE, "float32")]
        + [("quakes", 300), ("small digits", 1797)]
        + [(*USUAL, form) for form in ("DataFrame", "Fortran order", "weights")],
    ),
    "kmeans, one start each": (
        partial(_kmeans, 1),
        [TINY, SMALL, FLAT, (*WIDE, "float32")],
    ),
    "kmeans, ten starts each": (partial(_kmeans, 10), [TINY, SMALL, FLAT]),
    "KMeans.fit": (_kmeans_estimator, [SMALL, FLAT, (*USUAL, "float32")]),
    "KMeans.predict": (
        partial(_fitted, "predict", _agree),
        [TINY, USUAL, WIDE, (*USUAL, "DataFrame")],
    ),
    "KMeans.transform": (partial(_fitted, "transform", _close), [USUAL, WIDE]),
    "KMeans.score": (partial(_fitted, "score", _close), [USUAL, WIDE]),
    "KMedians.fit": (_kmedians, [SMALL, USUAL, WIDE, FLAT]),
    "MixedClustering.fit": (_mixed, [SMALL, USUAL, WIDE]),
    "bisect": (_bisect, [USUAL, ("flights", 327_346), WIDE]),
    "silhouette": (partial(_silhouette, "euclidean"), [TINY, ("caravan", 5822), FLAT]),
    "silhouette, cosine": (partial(_silhouette, "cosine"), [WIDE]),
    "silhouette, cityblock": (partial(_silhouette, "cityblock"), [SMALL]),
    "elbow": (_elbow, [USUAL]),
    "AgglomerativeClustering.fit": (_agglomerative, [TINY, ("genes", 5000)]),
    "AgglomerativeClustering.predict": (_nearest_row, [("flights", 50_000), WIDE]),
}


def _compare(bench: Bench, job: str, name: str, n: int, form: str = "array") -> None:
    n = bench.size(n, min(n, 500))
    if bench.wants(work := f"{job}, {n:,} {name}, {form}"):
        weights = np.arange(n) % 5 + 1.0 if form == "weights" else None
        bench.compare(work, *JOBS[job][0](FORMS[form](_table(name, n)), weights))


def run(bench: Bench) -> None:
    for job, (_, inputs) in JOBS.items():
        for described in inputs:
            _compare(bench, job, *described)
