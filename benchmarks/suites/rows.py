"""`linkage` on rows of observations, without a matrix."""

from collections.abc import Callable
from functools import partial

import fastcluster
import numpy as np
import quitefastmst

import agglo
from benchmarks import datasets
from benchmarks.harness import Bench
from benchmarks.trees import (
    METHODS,
    VECTOR_METHODS,
    WIDE,
    check_against,
    check_by_definition,
)

SETS = {"cities": 30_000, "diamonds": 20_000, "letter": 20_000, "fashion": 5000}


def _beside_peer(bench: Bench, name: str, method: str) -> None:
    n = SETS[name] // bench.size(1, 6)
    if not bench.wants(work := f"{method}, {n:,} {name}"):
        return
    X = getattr(datasets, name)(n)
    if method in VECTOR_METHODS and X.shape[1] < WIDE:
        peer, call = "linkage_vector", partial(fastcluster.linkage_vector, X, method)
    else:
        peer, call = "fastcluster", partial(fastcluster.linkage, X, method)
    ours = partial(agglo.linkage, X, method)
    row = bench.compare(work, ours, {peer: call}, check_against)
    check_by_definition(row["agglo"].result, X, method)


def _single(bench: Bench, work: str, load: Callable[[], np.ndarray]) -> list[float]:
    """Compare with quitefastmst, which is fast enough for large narrow tables."""
    if not bench.wants(work):
        return []
    X = load()
    peers = {"quitefastmst": partial(quitefastmst.mst_euclid, X)}
    if X.shape[1] >= WIDE:
        peers["fastcluster"] = partial(fastcluster.linkage, X, "single")
    row = bench.compare(work, partial(agglo.linkage, X, "single"), peers, check_against)
    check_by_definition(row["agglo"].result, X, "single")
    return [] if bench.alone else [row["quitefastmst"].seconds / row["agglo"].seconds]


def _alone(
    bench: Bench, work: str, load: Callable[[], np.ndarray], method: str
) -> float:
    if not bench.wants(work):
        return np.nan
    X = load()
    ours = bench.compare(work, partial(agglo.linkage, X, method), {}, check_against)
    check_by_definition(ours["agglo"].result, X, method)
    return ours["agglo"].seconds


def _uniform(n: int) -> np.ndarray:
    return np.random.default_rng(0).random((n, 2))


def _normal(n: int, d: int) -> np.ndarray:
    return np.random.default_rng(0).normal(size=(n, d))


def run(bench: Bench) -> None:
    for name in SETS:
        _beside_peer(bench, name, "ward")
    for method in ("centroid", "median", "complete", "average", "weighted"):
        _beside_peer(bench, "cities", method)
    ratios = []
    for name, rows in [*SETS.items(), ("cities", 234_908)]:
        n = rows // bench.size(1, 6)
        load = partial(getattr(datasets, name), n)
        ratios += _single(bench, f"single, {n:,} {name}", load)
    for rows, d in (10_000, 3), (2_000_000, 3), (50_000, 5), (20_000, 10):
        n = rows // bench.size(1, 40)
        ratios += _single(bench, f"single, {n:,} x {d} normal", partial(_normal, n, d))
    bench.summarise("single, against quitefastmst", ratios)

    n = bench.size(234_908, 40_000)
    for method in METHODS:
        if method != "single":
            load = partial(datasets.cities, n)
            _alone(bench, f"{method}, {n:,} cities", load, method)
    n = bench.size(1_000_000, 60_000)
    for method in ("ward", "single"):
        one, ten = (
            _alone(bench, f"{method}, {m:,} x 2 uniform", partial(_uniform, m), method)
            for m in (n, 10 * n)
        )
        if np.isfinite(ten / one):
            bench.note(f"{method}, ten times the rows", f"{ten / one:.3g}x the time")
    n = bench.size(70_000, 3000)
    _alone(bench, f"ward, {n:,} fashion", partial(datasets.fashion, n), "ward")
