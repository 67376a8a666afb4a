"""Trees, distances and silhouettes of sparse rows."""

from functools import partial
from typing import Any

import fastcluster
import numpy as np
import scipy.sparse as sp
from scipy.spatial.distance import squareform
from sklearn.metrics import pairwise_distances, silhouette_samples
from sklearn.preprocessing import normalize

import agglo
from benchmarks import datasets
from benchmarks.harness import Bench
from benchmarks.trees import check_against, members

PAIRS = [("average", "cosine"), ("ward", "euclidean"), ("single", "cosine")]


def _condensed(X: Any, metric: str) -> np.ndarray:
    return squareform(pairwise_distances(X, metric=metric), checks=False)


def _by_peer(X: Any, method: str, metric: str) -> np.ndarray:
    return fastcluster.linkage(_condensed(X, metric), method, preserve_input=False)


def _compare(bench: Bench, name: str, X: Any, method: str, metric: str) -> dict:
    return bench.compare(
        f"{X.shape[0]:,} {name}, {method}, {metric}",
        partial(agglo.linkage, X, method, metric),
        {"scikit-learn and fastcluster": partial(_by_peer, X, method, metric)},
        check_against,
    )


def _check_heights(Z: np.ndarray, X: Any, method: str) -> None:
    """Recompute the heights of merges of all sizes from the rows that they join."""
    rows = X.astype(float) if method == "ward" else normalize(X.astype(float))
    picks = len(Z) - np.geomspace(1, len(Z), 30).astype(int)
    for a, b, height, size in Z[picks]:
        left, right = (rows[members(Z, int(node))[0]] for node in (a, b))
        p, q = (np.ravel(part.mean(axis=0)) for part in (left, right))
        if method == "ward":
            factor = 2 * left.shape[0] * right.shape[0] / size
            expected = np.sqrt(factor) * np.linalg.norm(p - q)
        elif method == "average":
            expected = 1 - p @ q
        else:
            expected = 1 - (left @ right.T).max()
        np.testing.assert_allclose(height, expected, rtol=1e-9, atol=1e-14)


def _check_values(peer: str, ours: np.ndarray, theirs: np.ndarray) -> None:
    assert np.abs(ours - theirs).max() < 1e-3  # the peer works in float32


def _awkward(documents: Any, n: int) -> dict[str, Any]:
    """Return tables of n rows in which an inverted index saves few products."""
    rng, X = np.random.default_rng(0), documents[:n].astype(float)
    owners, levels = np.arange(n), (10, 10, 10, 10, 50)
    joins = sp.csr_array((np.ones(14 * n), (owners.repeat(14), np.arange(14 * n))))
    one_hots = [sp.eye_array(k, format="csr")[rng.integers(k, size=n)] for k in levels]
    return {
        "documents of 14 entries": normalize(joins @ documents[: 14 * n]),
        "documents beside a time": sp.hstack([X, 1e9 + 10 * rng.random((n, 1))], "csr"),
        "rows of five one-hots": sp.hstack(one_hots, "csr"),
        "rows a fifth full": sp.random_array((n, 100), density=0.2, rng=rng).tocsr(),
    }


def run(bench: Bench) -> None:
    documents = datasets.documents()
    X = documents[: bench.size(20_000, 1500)]
    yardstick = _compare(bench, "documents", X, *PAIRS[0])
    for pair in PAIRS[1:]:
        _compare(bench, "documents", X, *pair)

    everything = documents[: bench.size(documents.shape[0], 5000)]
    for method, metric in PAIRS:
        work = f"all {everything.shape[0]:,} documents, {method}, {metric}"
        call = partial(agglo.linkage, everything, method, metric)
        if row := bench.compare(work, call, {}, check_against):
            _check_heights(row["agglo"].result, everything, method)
        if row and (peer := yardstick.get("scikit-learn and fastcluster")):
            share = row["agglo"].seconds / peer.seconds
            bench.note(work, f"**{share:.2g}x** the peers' time in the first row")

    X = documents[: (n := bench.size(8000, 600))]
    _compare(bench, "documents", X, "complete", "cosine")
    for metric in ("cosine", "euclidean", "cityblock"):
        bench.compare(
            f"{n:,} documents, pdist, {metric}",
            partial(agglo.pdist, X, metric),
            {"scikit-learn": partial(_condensed, X, metric)},
            _check_values,
        )
    labels = np.arange(n) % 20
    bench.compare(
        f"{n:,} documents, silhouette, cosine",
        partial(agglo.silhouette, X, labels, "cosine"),
        {"scikit-learn": partial(silhouette_samples, X, labels, metric="cosine")},
        _check_values,
    )
    for name, table in _awkward(documents, n).items():
        _compare(bench, name, table, "average", "cosine")
