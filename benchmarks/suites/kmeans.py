"""k-means against scikit-learn, scikit-learn-intelex, faiss and pyfuel.

A peer that is not installed is left out.
"""

from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from typing import Any

import numpy as np
from sklearn.cluster import KMeans, kmeans_plusplus
from sklearn.datasets import load_iris
from sklearn.metrics import pairwise_distances_argmin_min

import agglo
from agglo._base.work import start_team
from agglo._core.kmeans import kmeans_plus_plus
from agglo.partition.memory import InMemory
from benchmarks import datasets
from benchmarks.harness import Bench, measure

CASES = [
    ("cities", 100),
    ("diamonds", 8),
    ("diamonds", 50),
    ("letter", 26),
    ("fashion", 10),
    ("fashion", 100),
]
STEPS = 50


def _total(X: np.ndarray, centres: np.ndarray) -> float:
    distances = pairwise_distances_argmin_min(X, centres.astype(float))[1]
    return float(distances @ distances)


def _lloyd_peers(X: np.ndarray, start: np.ndarray) -> dict[str, Callable[[], Any]]:
    """Return calls that give the centres after STEPS steps."""
    k, d = start.shape

    def estimator(kind: Any, algorithm: str) -> np.ndarray:
        model = kind(
            k, init=start, n_init=1, max_iter=STEPS, tol=0, algorithm=algorithm
        )
        return model.fit(X).cluster_centers_

    peers: dict[str, Callable[[], Any]] = {
        "Lloyd": partial(estimator, KMeans, "lloyd"),
        "Elkan": partial(estimator, KMeans, "elkan"),
    }
    if find_spec("sklearnex"):
        from sklearnex.cluster import KMeans as Intel

        peers["intelex"] = partial(estimator, Intel, "lloyd")
    if find_spec("faiss"):
        import faiss

        single = X.astype(np.float32)

        def with_faiss() -> np.ndarray:
            model = faiss.Kmeans(
                d,
                k,
                niter=STEPS,
                max_points_per_centroid=len(X),
                min_points_per_centroid=1,
            )
            model.train(single, init_centroids=start.astype(np.float32))
            return model.centroids

        peers["faiss"] = with_faiss
    if find_spec("fuel") and d < 100:
        from fuel.cluster import kmeans

        def with_fuel() -> np.ndarray:
            return kmeans(X, k=k, variant="shallot", max_iter=STEPS, init=start).centers

        peers["pyfuel"] = with_fuel
    return peers


def _lloyd(bench: Bench, work: str, X: np.ndarray, start: np.ndarray) -> float | None:
    def check(peer: str, ours: Any, centres: np.ndarray) -> None:
        # Peers break ties by their own rounding, which on the letters can lead
        # to another local optimum, and faiss works in float32.
        tolerance = 2e-2 if "letter" in work else 5e-3
        np.testing.assert_allclose(ours.inertia, _total(X, centres), rtol=tolerance)

    ours = partial(agglo.kmeans, X, len(start), init=start, max_iter=STEPS)
    row = bench.compare(work, ours, _lloyd_peers(X, start), check)
    mine = row.pop("agglo").seconds
    return min((peer.seconds / mine for peer in row.values()), default=None)


def _seeding(bench: Bench, work: str, X: np.ndarray, k: int) -> None:
    def ours() -> np.ndarray:
        with start_team("seeding", None, False) as team:
            return kmeans_plus_plus.plus_plus(
                InMemory(X, None, team).points, k, 0, team
            )

    def check(peer: str, centres: np.ndarray, theirs: Any) -> None:
        assert _total(X, centres) < 1.15 * _total(X, theirs[0])

    peer = partial(kmeans_plusplus, X, k, random_state=0)
    bench.compare(work, ours, {"scikit-learn": peer}, check)


def _predict(bench: Bench, work: str, X: np.ndarray, start: np.ndarray) -> None:
    def check(peer: str, labels: np.ndarray, theirs: np.ndarray) -> None:
        assert np.mean(labels != theirs) < 1e-4

    ours = agglo.kmeans(X, len(start), init=start, max_iter=1)
    peer = KMeans(len(start), init=start, n_init=1, max_iter=1).fit(X)
    peer.cluster_centers_ = ours.centers
    peers = {"scikit-learn": partial(peer.predict, X)}
    bench.compare(work, partial(ours.predict, X), peers, check)


def _defaults(bench: Bench, work: str, X: np.ndarray, k: int) -> None:
    """Compare the totals and times of default calls, over many seeds."""
    seeds = range(bench.size(20, 2))
    fits = {
        "agglo": lambda: [agglo.kmeans(X, k, random_state=s).inertia for s in seeds],
        "peer": lambda: [KMeans(k, random_state=s).fit(X).inertia_ for s in seeds],
    }
    ours = measure(fits["agglo"])
    text = f"{ours.seconds / len(seeds) * 1e3:.3g} ms, total {np.mean(ours.result):.6g}"
    if not bench.alone:
        peer = measure(fits["peer"])
        text += (
            f", {np.mean(ours.result) / np.mean(peer.result) - 1:+.2%} on "
            f"scikit-learn's, **{peer.seconds / ours.seconds:.3g}x**"
        )
    bench.note(work, text)


def _documents(bench: Bench) -> None:
    """Sparse rows. The peer keeps them in float32, and agglo works in float64."""
    k, steps = 50, 20
    lloyd, defaults = (
        f"{steps} Lloyd steps, tf-idf, k = {k}",
        f"defaults, tf-idf, k = {k}",
    )
    if not (bench.wants(lloyd) or bench.wants(defaults)):
        return
    X = datasets.documents()[: bench.size(200_000, 3000)]
    start = X[np.random.default_rng(0).choice(X.shape[0], k, replace=False)].toarray()

    def check(peer: str, ours: Any, theirs: Any) -> None:
        # Most rows share no word with any starting centre, so rounding places them.
        total = _total(X.astype(float), theirs.cluster_centers_)
        assert ours.inertia < total * (1 + 5e-3)
        assert np.isclose(ours.inertia, _total(X.astype(float), ours.centers))
        assert ours.n_iter >= steps or theirs.max_iter > steps or bench.quick

    peer = KMeans(k, init=start, n_init=1, max_iter=steps, tol=0)
    ours = partial(agglo.kmeans, X, k, init=start, max_iter=steps)
    bench.compare(lloyd, ours, {"scikit-learn": partial(peer.fit, X)}, check)
    peers = {"scikit-learn": partial(KMeans(k, random_state=0).fit, X)}
    bench.compare(defaults, partial(agglo.kmeans, X, k), peers, check)


def _iris(bench: Bench) -> None:
    X = load_iris().data

    def check(peer: str, ours: Any, theirs: Any) -> None:
        assert ours.inertia <= theirs.inertia_ * (1 + 1e-9)

    peers = {"scikit-learn": lambda: KMeans(3, n_init=1, random_state=0).fit(X)}
    bench.compare("iris, one start", lambda: agglo.kmeans(X, 3, n_init=1), peers, check)
    bench.compare(
        "iris, ten starts against one", lambda: agglo.kmeans(X, 3), peers, check
    )


def _mixed(bench: Bench) -> None:
    n = bench.size(10_000_000, 200_000)
    if not bench.wants(work := f"mixed, {n:,} x 10"):
        return
    rng = np.random.default_rng(0)
    X = rng.standard_normal((n, 10))
    for group, centre in enumerate(rng.normal(scale=4, size=(5, 10))):
        X[group::5] += centre
    agglo.mixed(X[:1000])
    ours = measure(partial(agglo.mixed, X))
    assert ours.result.k == 5 and np.ptp(ours.result.sizes) < n / 100
    share = ours.extra_bytes / X.nbytes
    bench.note(work, f"{ours.seconds:.3g} s, extra memory **{share:.0%}** of the input")


def run(bench: Bench) -> None:
    ratios = []
    for job in ["Lloyd", "seeding", "predict", "defaults"]:
        for name, k in CASES:
            if not bench.wants(work := f"{job}, {name}, k = {k}"):
                continue
            X = getattr(datasets, name)(3000 if bench.quick else None)
            start = X[np.random.default_rng(0).choice(len(X), k, replace=False)]
            if job == "Lloyd":
                ratios.append(_lloyd(bench, work, X, start))
            elif job == "seeding":
                _seeding(bench, work, X, k)
            elif job == "predict":
                _predict(bench, work, X, start)
            elif name != "fashion":
                _defaults(bench, work, X, k)
            elif k == 10:  # on all the rows, the peer's 20 fits take over a minute
                n = bench.size(10_000, 1000)
                _defaults(bench, f"{work}, {n:,} rows", datasets.fashion(n), k)
        if job == "Lloyd":
            bench.summarise("Lloyd, against each fastest peer", filter(None, ratios))
    _documents(bench)
    _iris(bench)
    _mixed(bench)
