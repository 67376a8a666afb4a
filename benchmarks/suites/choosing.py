"""The choice of k on tables with known classes, and the verdict on made-up tables."""

from collections import Counter
from functools import cache

import numpy as np
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score

import agglo
from agglo.partition import choose_k, group_means
from benchmarks import datasets, labelled, shapes
from benchmarks.harness import Bench, measure

COUNTS = np.arange(2, 11)
_REPLICATES = 20


def _log_inertia(X: np.ndarray) -> np.ndarray:
    found = agglo.suggest_k(agglo.linkage(X, "ward"), "inertia")
    return np.log(found.evidence["within"])


def by_gap_statistic(X: np.ndarray) -> int:
    """Tibshirani, Walther and Hastie (2001), with a box along the principal axes."""
    rng = np.random.default_rng(0)
    X = rng.permutation(X)[:1000]
    left, lengths, _ = np.linalg.svd(X - X.mean(axis=0), full_matrices=False)
    sides = np.ptp(left * lengths, axis=0)
    boxes = (rng.random((len(X), len(sides))) * sides for _ in range(_REPLICATES))
    logs = np.array([_log_inertia(box) for box in boxes])
    gaps = logs.mean(axis=0) - _log_inertia(X)
    errors = logs.std(axis=0) * (1 + 1 / _REPLICATES) ** 0.5
    return COUNTS[np.append(gaps[:-1] >= (gaps - errors)[1:], True).argmax()]


def by_stability(X: np.ndarray) -> int:
    rows = np.random.default_rng(0).permutation(X)[:1000]
    found = agglo.stability(rows, COUNTS, n_boot=_REPLICATES)
    return COUNTS[np.argmax([np.mean(jaccard) for jaccard in found.jaccard])]


def best_by_silhouette(X: np.ndarray, labellings: list) -> np.ndarray:
    distances = agglo.pdist(X)
    return max(labellings, key=lambda each: agglo.silhouette(distances, each).mean())


@cache
def judge(name: str) -> tuple[dict[str, float], str | None]:
    """Return each rule's adjusted Rand index on a table, and our verdict."""
    table, classes = labelled.load(name)
    X = labelled.scaled(table)
    Z = agglo.linkage(X, "ward")
    found = choose_k(Z, y=X)
    counts = {
        "choose_k": found.k,
        "silhouette": best_by_silhouette(X, list(agglo.cut(Z, COUNTS).T)).max() + 1,
        "heights alone": choose_k(Z).k,
        "stability": by_stability(X),
        "gap statistic": by_gap_statistic(X),
        "inertia": agglo.suggest_k(Z, "inertia").k,
        "inertia from 3": agglo.suggest_k(Z, "inertia", 3).k,
    }
    labellings = {
        rule: agglo.kmeans(X, k, init=group_means(X, agglo.cut(Z, k))[0]).labels
        for rule, k in counts.items()
    }
    labellings["choose_k, the plain cut"] = agglo.cut(Z, found.k)
    labellings["mixed"] = agglo.mixed(X).labels
    fits = [KMeans(k, n_init=10, random_state=0).fit_predict(X) for k in COUNTS]
    labellings["scikit-learn"] = best_by_silhouette(X, fits)
    scores = {
        rule: adjusted_rand_score(classes, each) for rule, each in labellings.items()
    }
    return scores, found.verdict


def count_verdicts(make: shapes.Maker, seed: int, rows: tuple, stored: bool) -> Counter:
    verdicts: Counter = Counter()
    for n in rows:
        for d in shapes.COLUMNS:
            X = make(np.random.default_rng([seed, n, d]), n, d)
            Z = agglo.linkage(X, "ward", "euclidean")
            y = agglo.pdist(X) if stored else X
            verdicts[choose_k(Z, y=y, metric="euclidean").verdict] += 1
    return verdicts


def run(bench: Bench) -> None:
    for half in "choosing", "reporting":
        if bench.wants(work := f"{half} half"):
            names = getattr(labelled, half.upper())[: bench.size(100, 2)]
            scores, verdicts = zip(*map(judge, names), strict=True)
            for rule in scores[0]:
                mean = np.mean([each[rule] for each in scores])
                bench.note(f"{work}: {rule}", f"adjusted Rand index {mean:.3f}")
            bench.note(f"{work}: verdicts", str(dict(Counter(verdicts))))

    rows = shapes.ROWS[: bench.size(100, 1)]
    for form in "rows", "distances":
        for seed, (kind, make) in enumerate(shapes.KINDS.items(), 100):
            if bench.wants(work := f"verdict from {form}: {kind}"):
                verdicts = count_verdicts(make, seed, rows, form == "distances")
                bench.note(work, str(dict(verdicts)))

    for load, n in (datasets.diamonds, 10_000), (datasets.cities, 200_000):
        if bench.wants(work := f"time: {bench.size(n, 2000):,} {load.__name__}"):
            Z = agglo.linkage(X := load(bench.size(n, 2000)), "ward")
            took = measure(lambda Z=Z, X=X: choose_k(Z, y=X)).seconds
            bench.note(work, f"{took * 1e3:.3g} ms")
