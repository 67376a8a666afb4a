"""Silhouettes against scikit-learn, and divisive trees against R and scikit-learn."""

import tempfile
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from scipy.spatial.distance import pdist, squareform
from sklearn.cluster import BisectingKMeans
from sklearn.metrics import silhouette_samples

import agglo
from agglo.partition import group_means
from benchmarks import datasets
from benchmarks.harness import Bench, measure
from benchmarks.rscript import HAS_R, run_r

# Prints the time of the call alone, then the heights.
DIANA_IN_R = """
X <- as.matrix(read.csv(commandArgs(TRUE)[1], header = FALSE))
invisible(loadNamespace("cluster"))
seconds <- system.time(tree <- cluster::diana(X, keep.diss = FALSE))[["elapsed"]]
cat(sprintf("%.17g", c(seconds, sort(tree$height))))
"""


def _silhouette(bench: Bench, name: str, n: int, metric: str) -> None:
    if not bench.wants(work := f"silhouette, {n:,} {name}, {metric}"):
        return
    y = getattr(datasets, name)(n)
    labels = agglo.kmeans(y, 8).labels
    y = squareform(pdist(y)) if metric == "precomputed" else y

    def check(peer: str, ours: Any, theirs: Any) -> None:
        np.testing.assert_allclose(ours, theirs, atol=1e-6)

    peers = {"scikit-learn": partial(silhouette_samples, y, labels, metric=metric)}
    bench.compare(work, partial(agglo.silhouette, y, labels, metric), peers, check)


def _diana(bench: Bench, name: str, n: int) -> None:
    if not bench.wants(work := f"DIANA, {n:,} {name}"):
        return
    X = getattr(datasets, name)(n)
    ours = measure(partial(agglo.divisive, X))
    text = str(ours)
    if HAS_R and not bench.alone:
        with tempfile.TemporaryDirectory() as folder:
            np.savetxt(path := Path(folder, "rows.csv"), X, delimiter=",")
            printed = run_r(DIANA_IN_R, path)
        seconds, *heights = map(float, printed.split())
        np.testing.assert_allclose(ours.result[:, 2], heights, rtol=1e-9)
        text += f"; {ours.against('R', seconds)}"
    bench.note(work, text)


def check_bisect(X: Any, peer: str, Z: np.ndarray, theirs: BisectingKMeans) -> None:
    """With as many clusters, our inertia may be at most 10% above the peer's."""
    labels = agglo.cut(Z, theirs.n_clusters)
    inertia = np.square(X - group_means(X, labels)[0][labels]).sum()
    assert inertia < 1.1 * theirs.inertia_


def _bisect(bench: Bench, name: str, n: int) -> None:
    if not bench.wants(work := f"bisect, whole tree against 100 clusters, {name}"):
        return
    X = getattr(datasets, name)(n)
    check = partial(check_bisect, X)
    peers = {"scikit-learn": lambda: BisectingKMeans(100, random_state=0).fit(X)}
    bench.compare(work, partial(agglo.divisive, X, "bisect"), peers, check)


def run(bench: Bench) -> None:
    _silhouette(bench, "diamonds", bench.size(20_000, 2000), "euclidean")
    _silhouette(bench, "diamonds", bench.size(8000, 1000), "precomputed")
    _silhouette(bench, "fashion", bench.size(5000, 500), "euclidean")
    for name in "diamonds", "cities":
        _diana(bench, name, bench.size(2000, 300))
        _bisect(bench, name, bench.size(250_000, 3000))
