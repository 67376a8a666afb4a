"""The hierarchical estimators against scikit-learn, and calls under `patch`."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy.cluster import hierarchy
from scipy.spatial import distance
from sklearn import cluster

import agglo
from benchmarks.harness import Bench, check_equal, measure


def _close(peer: str, ours: np.ndarray, theirs: np.ndarray) -> None:
    np.testing.assert_allclose(ours, theirs, atol=1e-12)


def _labels(library: Any, X: Any, linkage: str = "ward") -> np.ndarray:
    return library.AgglomerativeClustering(4, linkage=linkage).fit_predict(X)


def _pooled(library: Any, X: np.ndarray) -> np.ndarray:
    return library.FeatureAgglomeration(8).fit_transform(X)


def _estimators(bench: Bench, X: np.ndarray) -> None:
    frame = pd.DataFrame(X).add_prefix("column ")
    for work, call, check in (
        ("Ward", partial(_labels, X=X), check_equal),
        ("Ward, a data frame", partial(_labels, X=frame), check_equal),
        ("single", partial(_labels, X=X, linkage="single"), check_equal),
        ("FeatureAgglomeration of the transpose", partial(_pooled, X=X.T), _close),
    ):
        peers = {"scikit-learn": partial(call, cluster)}
        bench.compare(f"{len(X):,} rows: {work}", partial(call, agglo), peers, check)


def _patched(bench: Bench, X: np.ndarray) -> None:
    calls: dict[str, Callable[[], np.ndarray]] = {
        "pdist": lambda: distance.pdist(X),
        "linkage": lambda: hierarchy.linkage(X, "ward"),
        "fclusterdata": lambda: hierarchy.fclusterdata(X, 4, "maxclust"),
        "scikit-learn's Ward": partial(_labels, cluster, X),
    }
    for name, call in calls.items():
        if bench.wants(work := f"{len(X):,} rows, patched: {name}"):
            with agglo.patch():
                ours = measure(call)
            theirs = measure(call)
            check_equal(name, ours.result, theirs.result)
            bench.note(work, f"{ours}; {ours.against('unpatched', theirs.seconds)}")


def run(bench: Bench) -> None:
    for n in (20, 2000)[: bench.size(2, 1)]:
        X = np.random.default_rng(0).normal(size=(n, 8))
        _estimators(bench, X)
        _patched(bench, X)
