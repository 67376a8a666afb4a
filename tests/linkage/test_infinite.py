"""Given distances of +inf, against fastcluster and the definition."""

import numpy as np
import pytest
from scipy.spatial.distance import pdist, squareform

from agglo import hierarchy, linkage
from support.graphs import assert_merges_follow_the_graph

METHODS = ["single", "complete", "average", "weighted"]


def assert_follows_the_definition(Z, d, method, weights=None):
    D = squareform(d).astype(float)
    assert_merges_follow_the_graph(Z, D, np.ones_like(D), method, weights=weights)


@pytest.mark.parametrize("seed", range(60))
def test_every_merge_joins_a_closest_pair(seed):
    rng = np.random.default_rng(seed)
    n, method = int(rng.integers(2, 40)), METHODS[seed % 4]
    d = pdist(rng.integers(rng.choice([3, 1000]), size=(n, 3)))
    d = d.astype(np.float32) if seed % 5 == 0 else d * rng.choice([1, 1e-300, 1e300])
    d[rng.random(len(d)) < rng.choice([0.05, 0.5, 0.95, 1])] = d[0] = np.inf
    weights = rng.uniform(0.01, 100, n) if seed % 3 == 0 else None
    before, Z = d.copy(), linkage(d, method, weights=weights)
    assert_follows_the_definition(Z, d, method, weights)
    np.testing.assert_array_equal(d, before)
    square = linkage(squareform(d), method, "precomputed", weights=weights)
    np.testing.assert_array_equal(square, Z)


@pytest.mark.parametrize("method", METHODS)
def test_the_finite_merges_of_a_large_matrix_are_fastclusters(method):
    fastcluster = pytest.importorskip("fastcluster")
    d = pdist(np.random.default_rng(0).normal(size=(3000, 5)))
    d[d > 1.5] = np.inf
    Z, expected = linkage(d, method), fastcluster.linkage(d, method)
    np.testing.assert_allclose(Z[:, 2], expected[:, 2], rtol=1e-9)
    finite = np.isfinite(Z[:, 2])
    np.testing.assert_array_equal(Z[finite, :2], expected[finite, :2])
    assert not finite.all()


@pytest.mark.parametrize("as_square", [False, True])
def test_no_depth_of_weighted_linkage_dilutes_an_infinity(as_square):
    n = 340
    D = np.maximum.outer(np.arange(n), np.arange(n)) * (1 - np.eye(n))
    D[0, -1] = D[-1, 0] = np.inf
    Z = linkage(D if as_square else squareform(D), "weighted", "precomputed")
    assert Z[:, 2].tolist() == [*range(1, n - 1), np.inf]
    assert Z[:, 3].tolist() == [*range(2, n + 1)]


@pytest.mark.parametrize("method", METHODS)
def test_the_form_is_that_of_a_graph_in_parts(method):
    X = np.array([[0], [10], [1], [20], [12]])
    d = np.where(pdist(X) < 5, pdist(X), np.inf)
    expected = linkage(X, connectivity=squareform(d < np.inf))
    np.testing.assert_array_equal(linkage(d, method), expected)
    ordered = linkage(d, method, optimal_ordering=True)
    np.testing.assert_array_equal(np.sort(ordered[:, :2]), expected[:, :2])


@pytest.mark.parametrize(
    ("y", "method", "message"),
    [
        ([1, np.inf, 2], "ward", "inf for observations 0 and 2. Only single, "),
        ([1, np.inf, 2], "centroid", "inf for observations 0 and 2"),
        ([1, np.inf, 2], "flexible", "inf for observations 0 and 2"),
        ([1, np.inf, np.nan], "average", "nan for observations 1 and 2"),
        ([1, np.inf, -np.inf], "single", "-inf for observations 1 and 2"),
        ([-1, np.inf, 2], "single", "-1.0 for observations 0 and 1"),
        ([[0, np.inf], [1, 0]], "single", r"symmetric, but y\[0, 1\] is inf"),
        ([[np.inf, 1], [1, 0]], "single", r"diagonal .* is inf"),
    ],
)
def test_other_faults_are_still_refused(y, method, message):
    with pytest.raises(ValueError, match=message):
        linkage(y, method, "precomputed")


def test_scipys_entry_and_overflow_from_rows_refuse_infinity():
    with pytest.raises(ValueError, match="must be finite"):
        hierarchy.linkage([1, np.inf, 2])
    with pytest.raises(ValueError, match="too large"):
        linkage([[-1e308], [1e308]])
