"""Every metric, and missing values, against SciPy or the definition."""

import re

import numpy as np
import pytest
from scipy.cluster import hierarchy
from scipy.spatial import distance
from scipy.stats import rankdata

import agglo
from agglo._base.metrics import BOOLEAN_METRICS, PAIRWISE_METRICS
from support import METHODS
from support.fuzzing import pick, seeded, some_count, some_table
from support.platforms import needs_x86_scipy
from support.replay import assert_follows_updates
from support.tables import assert_same_tree

pytestmark = pytest.mark.filterwarnings(
    "ignore::scipy.cluster.hierarchy.ClusterWarning", "ignore::RuntimeWarning"
)
SCIPYS = [
    *("braycurtis", "canberra", "chebyshev", "cityblock", "correlation", "cosine"),
    *("euclidean", "hamming", "jensenshannon", "mahalanobis", "minkowski"),
    *("seuclidean", "sqeuclidean", *BOOLEAN_METRICS),
]
UNWEIGHTED = ["jensenshannon", "mahalanobis", "seuclidean", "correlation", "cosine"]


@needs_x86_scipy
@seeded(8)
def test_scipys_metrics_give_its_distances_and_its_tree(rng):
    metric, options = pick(rng, SCIPYS), {}
    X = some_table(rng, some_count(rng), (1, 2, 3, 7, 16, 35, 64, 130))
    d = X.shape[1]
    if metric in BOOLEAN_METRICS or rng.integers(6) == 0:
        X = (np.quantile(X, rng.random()) < X).astype(
            pick(rng, [bool, float, np.uint8])
        )
    elif metric == "jensenshannon" or rng.integers(4) == 0:
        X = np.abs(X)
    if metric == "minkowski":
        options["p"] = pick(rng, [1, 2, 3, 1.5, np.inf])
    elif metric == "mahalanobis":
        options["VI"] = np.diag(rng.random(d) + 0.1)
    if metric not in UNWEIGHTED and rng.integers(4) == 0:
        options["w"] = rng.integers(1, 4, d) / pick(rng, [1, 7])
    y = distance.pdist(X, metric, **options)
    np.testing.assert_array_equal(agglo.pdist(X, metric, **options), y)
    method = pick(rng, METHODS[:4])
    if not np.isfinite(y).all():
        with pytest.raises(ValueError, match=r"\b(row|column|observation)s? "):
            agglo.linkage(X, method, metric, **options)
    elif X.dtype != np.float32:  # SciPy takes some means and variances in that type
        Z = agglo.linkage(X, method, metric, **options)
        assert_same_tree(Z, hierarchy.linkage(y, method))


@seeded(1)
def test_haversine_is_the_angle_between_two_places(rng):
    n, spread = some_count(rng, most=60), pick(rng, [1, 1e-3, 1e-7])
    X = rng.uniform(-1, 1, (n, 2)) * spread + (1 - spread) * rng.uniform(-1, 1, 2)
    X = (X if rng.integers(3) else X.round(1)) * [np.pi / 2, np.pi]
    i, j = np.triu_indices(n, 1)
    halves = np.sin((X[i] - X[j]) / 2) ** 2
    sines = np.sqrt(halves[:, 0] + np.cos(X[i, 0]) * np.cos(X[j, 0]) * halves[:, 1])
    y = agglo.pdist(X, "haversine")
    np.testing.assert_allclose(np.sin(y / 2), sines, 1e-9, 1e-15)
    Z = agglo.linkage(X, method := pick(rng, METHODS[:4]), "haversine")
    assert_follows_updates(Z, y, method, noise=1e-15)


def on_shared_columns(X, metric):
    """Return the distances by the definition, with NaN for a pair that has none."""
    pairs = X.astype(np.longdouble)[np.array(np.triu_indices(len(X), 1))]
    shared = ~np.isnan(pairs).any(axis=0)
    if metric == "spearman":
        pairs = rankdata(np.where(shared, pairs, np.inf), axis=2)
    if metric in ("correlation", "spearman"):
        pairs = pairs - np.take_along_axis(
            pairs, shared.argmax(axis=1)[None, :, None], 2
        )
        pairs -= pairs.sum(axis=2, where=shared, keepdims=True) / shared.sum(1)[:, None]
    x, y = np.where(shared, pairs, 0)
    if metric in ("correlation", "spearman", "cosine"):
        return 1 - (x * y).sum(1) / np.sqrt((x * x).sum(1) * (y * y).sum(1))
    total = (abs(x - y) ** (1 if metric == "cityblock" else 2)).sum(1) / shared.mean(1)
    return np.sqrt(total) if metric == "euclidean" else total


@seeded(5, reaches=["defined", "undefined"])
def test_missing_values_leave_the_shared_columns(rng):
    X = some_table(rng, n := some_count(rng, most=25), (3, 8, 17, 64, 70))
    X[rng.random(X.shape) < pick(rng, [0.01, 0.1, 0.5])] = np.nan
    X[rng.integers(n), 0] = np.nan
    metric = pick(rng, PAIRWISE_METRICS)
    expected = on_shared_columns(X, metric).astype(float)
    if np.isnan(expected).any():
        with pytest.raises(ValueError, match=re.compile(r"\brows? \d", re.I)):
            agglo.pdist(X, metric, missing="pairwise")
        return ["undefined"]
    y = agglo.pdist(X, metric, missing="pairwise")
    np.testing.assert_allclose(
        y, expected, 1e-12, 1e-12 * (metric in PAIRWISE_METRICS[:3])
    )
    method = pick(rng, METHODS[: 5 if metric == "euclidean" else 4])
    Z = agglo.linkage(X, method, metric, missing="pairwise")
    assert_same_tree(Z, hierarchy.linkage(y, method))
    return ["defined"]
