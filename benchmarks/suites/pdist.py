"""`pdist` against SciPy's, whose results it must equal bit for bit."""

from functools import partial
from typing import Any

import numpy as np
from scipy.spatial import distance

import agglo
from benchmarks import datasets
from benchmarks.harness import Bench, check_equal

HEADLINE = ("euclidean", "cityblock", "correlation", "jaccard")


def _ratios(bench: Bench, X: np.ndarray, metric: str, **options: Any) -> list[float]:
    """Print a row; return SciPy's time over ours, on every core and on one."""
    if metric in ("jaccard", "dice"):
        X = np.median(X, axis=0) < X
    work = f"{' with '.join([metric, *options])}, {len(X):,} x {X.shape[1]}"
    ours = partial(agglo.pdist, X, metric, **options)
    peers = {
        "SciPy": partial(distance.pdist, X, metric, **options),
        "one thread": partial(ours, n_jobs=1),
    }
    row = bench.compare(work, ours, peers, check_equal)
    if "SciPy" not in row:
        return []
    return [
        row["SciPy"].seconds / row[name].seconds for name in ("agglo", "one thread")
    ]


def _headline(bench: Bench, work: str, tables: list[np.ndarray]) -> None:
    found = [_ratios(bench, X, metric) for X in tables for metric in HEADLINE]
    bench.summarise(work, [ratios[0] for ratios in found if ratios])
    bench.summarise(f"{work}, one thread", [ratios[1] for ratios in found if ratios])


def run(bench: Bench) -> None:
    n = bench.size(5000, 1000)
    narrow = np.ascontiguousarray(datasets.flights(n)[:, -10:])
    # The middle of each picture.
    wide = np.ascontiguousarray(datasets.digits(n)[:, 142:642])
    _headline(bench, f"{n:,} rows", [narrow, wide])
    _headline(bench, "small tables", [narrow[:20], narrow[:200]])

    genes = datasets.genes(bench.size(2000, 500))
    others = ("cosine", "chebyshev", "canberra", "braycurtis", "hamming", "dice")
    for metric in (*others, "seuclidean"):
        _ratios(bench, genes, metric)
    _ratios(bench, genes, "euclidean", w=genes.std(axis=0))
    _ratios(bench, genes[:1000], "minkowski", p=3)
