"""`linkage` on more tables, sizes, metrics and input forms; the choice of route."""

from functools import partial

import fastcluster
import numpy as np
import quitefastmst
from scipy.cluster import hierarchy
from scipy.spatial.distance import pdist, squareform

import agglo
from benchmarks import datasets
from benchmarks.harness import Bench, measure
from benchmarks.trees import VECTOR_METHODS, WIDE, check_against

# Weighted and median linkage take the time of average and centroid.
METHODS = ("single", "complete", "average", "ward", "centroid")
ROWS = {
    "quakes": (20, 150, 1000),
    "survey": (2436,),
    "caravan": (5822,),
    "genes": (6830,),
    "digits": (3000,),
    "flights": (1500, 15_000),
    "movies": (10_000,),
}
METRICS = (
    *("cityblock", "chebyshev", "correlation", "hamming", "canberra", "braycurtis"),
    *("jaccard", "dice", "seuclidean", "jensenshannon"),
)


def _peers(X: np.ndarray, method: str) -> dict:
    peers = {"fastcluster": partial(fastcluster.linkage, X, method)}
    if X.shape[1] < WIDE and method in VECTOR_METHODS:
        peers["linkage_vector"] = partial(fastcluster.linkage_vector, X, method)
    if X.shape[1] < WIDE and method == "single":
        peers["quitefastmst"] = partial(quitefastmst.mst_euclid, X)
    if len(X) > 5000 and len(peers) > 1:  # its matrix only slows it down
        del peers["fastcluster"]
    return peers


def _table(bench: Bench, name: str, n: int) -> list[float]:
    """Time each method; return how many times the best route's time each took."""
    title = f"{n:,} {name}"
    if not (methods := [m for m in METHODS if bench.wants(f"{title}, {m}")]):
        return []
    X, ratios, regrets = getattr(datasets, name)(n), [], []
    for method in methods:
        ours = partial(agglo.linkage, X, method)
        peers = _peers(X, method)
        row = bench.compare(f"{title}, {method}", ours, peers, _check_roughly)
        mine = row.pop("agglo")
        if row:
            ratios.append(min(peer.seconds for peer in row.values()) / mine.seconds)
        if n <= 2000 or method not in ("single", "centroid"):
            exact = agglo.linkage(X, method, algorithm="matrix")
            check_against("SciPy", mine.result, exact)
        if n > 2000:
            # A k-d tree of many columns can take minutes.
            routes = ("matrix", "lists", "tree")[: 2 + (X.shape[1] < WIDE)]
            forced = [measure(partial(ours, algorithm=route), 0.2) for route in routes]
            regrets.append(mine.seconds / min(each.seconds for each in forced))
    bench.summarise(f"{title}, against the fastest peer", ratios)
    return regrets


def _check_roughly(peer: str, ours: np.ndarray, theirs: np.ndarray) -> None:
    if peer == "quitefastmst":
        check_against(peer, ours, theirs)
    else:  # on small tables full of ties, another valid tree can differ this much
        np.testing.assert_allclose(ours[:, 2].sum(), theirs[:, 2].sum(), rtol=0.02)


def _beside_both(bench: Bench, work: str, ours: tuple, theirs: tuple) -> None:
    peers = {
        "fastcluster": partial(fastcluster.linkage, *theirs),
        "SciPy": partial(hierarchy.linkage, *theirs),
    }
    bench.compare(work, partial(agglo.linkage, *ours), peers, check_against)


def run(bench: Bench) -> None:
    regrets = []
    for name, sizes in ROWS.items():
        for n in sizes[: bench.size(3, 1)]:
            regrets += _table(bench, name, min(n, bench.size(n, 300)))
    if regrets:
        within = sum(regret <= 1.3 for regret in regrets)
        text = f"{within} of {len(regrets)} within 1.3x; at worst {max(regrets):.2f}x"
        bench.note('"auto" against the best route', text)

    X = datasets.caravan(n := bench.size(2000, 300))
    X = X.compress(X.std(axis=0) > 0, axis=1)
    for metric in METRICS:
        call = (X > 1 if metric in ("jaccard", "dice") else X, "average", metric)
        _beside_both(bench, f"{n:,} caravan, average, {metric}", call, call)

    y = pdist(datasets.genes(n := bench.size(5000, 300)), "correlation")
    for form, given, metric in [
        ("condensed", y, "euclidean"),
        ("float32", y.astype(np.float32), "euclidean"),
        ("square", squareform(y), "precomputed"),
    ]:
        work = f"{n:,} genes' correlations, average, {form}"
        condensed = given if given.ndim == 1 else y
        _beside_both(bench, work, (given, "average", metric), (condensed, "average"))
