"""Distances with missing values against pandas, R and scikit-learn, and of places."""

import tempfile
from functools import partial
from pathlib import Path

import fastcluster
import numpy as np
import pandas as pd
from scipy.spatial.distance import squareform
from sklearn.metrics.pairwise import haversine_distances, nan_euclidean_distances

import agglo
from benchmarks import datasets
from benchmarks.harness import Bench
from benchmarks.rscript import HAS_R, run_r

# R's cor compares columns, and its dist rows. Only that call is timed.
IN_R = """
a <- commandArgs(TRUE); n <- as.integer(a[2]); d <- as.integer(a[3])
x <- matrix(readBin(a[1], "double", n * d), d); x[is.nan(x)] <- NA
is_cor <- a[4] %in% c("pearson", "spearman"); if (!is_cor) x <- t(x)
seconds <- system.time(
  y <- if (is_cor) cor(x, use = "pairwise", method = a[4]) else dist(x, a[4])
)[["elapsed"]]
writeBin(as.vector(if (is_cor) as.dist(1 - y) else y), a[1]); cat(seconds)
"""


def _check(peer: str, ours: np.ndarray, theirs: np.ndarray) -> None:
    if peer == "pandas":
        theirs = 1 - np.asarray(theirs)
    if theirs.ndim > ours.ndim:
        theirs = squareform(theirs, checks=False)
    np.testing.assert_allclose(ours, theirs, rtol=1e-9, atol=1e-12, err_msg=peer)


def _in_r(X: np.ndarray, metric: str) -> tuple[float, np.ndarray]:
    with tempfile.TemporaryDirectory() as folder:
        X.tofile(path := Path(folder) / "values")
        printed = run_r(IN_R, path, *X.shape, metric)
        return float(printed), np.fromfile(path)


def _pairwise(bench: Bench, metric: str, X: np.ndarray, share: float) -> None:
    work = f"{metric}, {len(X):,} x {X.shape[1]:,}, {share:.0%} missing"
    X = np.where(np.random.default_rng(0).random(X.shape) < share, np.nan, X)
    peers = {}
    if metric in ("pearson", "spearman"):
        peers["pandas"] = partial(pd.DataFrame(X.T).corr, metric)
    elif metric == "euclidean":
        peers["scikit-learn"] = partial(nan_euclidean_distances, X)
    ours = partial(agglo.pdist, X, metric, missing="pairwise")
    row = bench.compare(work, ours, peers, _check)
    if row and HAS_R and not bench.alone:
        seconds, theirs = _in_r(X, metric)
        _check("R", row["agglo"].result, theirs)
        bench.note(work, row["agglo"].against("R", seconds))


def _places(bench: Bench) -> None:
    cities = np.radians(datasets.cities(bench.size(234_908, 20_000)))
    few = cities[: bench.size(5000, 1000)]
    ours = partial(agglo.pdist, few, "haversine")
    peers = {"scikit-learn": partial(haversine_distances, few)}
    bench.compare(f"haversine, {len(few):,} cities", ours, peers, _check)

    def by_matrix() -> np.ndarray:
        return fastcluster.single(squareform(haversine_distances(few), checks=False))

    def same_heights(peer: str, ours: np.ndarray, theirs: np.ndarray) -> None:
        _check(peer, ours[:, 2], theirs[:, 2])

    for X, rivals in (few, {"scikit-learn and fastcluster": by_matrix}), (cities, {}):
        ours = partial(agglo.linkage, X, "single", "haversine")
        bench.compare(f"single linkage, {len(X):,} cities", ours, rivals, same_heights)


def run(bench: Bench) -> None:
    rng = np.random.default_rng(0)
    tall = rng.normal(size=(bench.size(5000, 1000), 100))
    wide = rng.normal(size=(50, bench.size(20_000, 2000)))
    genes = datasets.genes(bench.size(2000, 500))
    for metric in ("pearson", "euclidean", "manhattan"):
        _pairwise(bench, metric, tall, 0.1)
    _pairwise(bench, "spearman", tall[: len(tall) // 5], 0.1)
    for metric, n in ("pearson", len(genes)), ("spearman", len(genes) // 4):
        for X, share in (genes[:n], 0.01), (tall[:n], 0.5), (wide, 0.1):
            _pairwise(bench, metric, X, share)
    _places(bench)
