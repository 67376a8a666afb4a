"""`audit`, against the definition, on exact trees and on inexact ones."""

import numpy as np
import pytest
from scipy.cluster import hierarchy
from scipy.spatial.distance import pdist, squareform
from scipy.stats import binomtest

from agglo import audit, linkage
from agglo.builders import brute_force
from support import METHODS

CASES = [
    *((method, "euclidean") for method in METHODS),
    *((method, "cosine") for method in METHODS[:4]),
    ("average", "correlation"),
    ("weighted", "sqeuclidean"),
    ("complete", "minkowski"),
]
X = np.random.default_rng(0).normal(size=(70, 5))


def by_definition(Z, X, method, metric):
    """Return each merge's height and ratio, from the shares of the members."""
    n, D = len(X), squareform(pdist(X, metric))
    live, heights, ratios = dict(enumerate(np.eye(n))), [], []

    def apart(p, q):
        block = D[np.ix_(p > 0, q > 0)]
        if method in ("single", "complete"):
            return block.min() if method == "single" else block.max()
        if method in ("average", "weighted"):
            return p @ D @ q
        factor = 2 / (1 / len(block) + 1 / len(block.T)) if method == "ward" else 1
        return np.sqrt(factor) * np.linalg.norm((p - q) @ X)

    for new, (a, b) in enumerate(Z[:, :2].astype(int), n):
        least = min(apart(live[s], live[c]) for s in (a, b) for c in live if c != s)
        p, q = live.pop(a), live.pop(b)
        heights.append(apart(p, q))
        ratios.append(heights[-1] / least)
        is_member, halves = p + q > 0, method in ("weighted", "median")
        live[new] = (p + q) / 2 if halves else is_member / is_member.sum()
    return np.array(heights), np.array(ratios)


@pytest.mark.parametrize(("method", "metric"), CASES)
def test_scipys_trees_are_exact(method, metric):
    Z = hierarchy.linkage(X, method, metric)
    found = audit(Z, X, method, metric)
    assert found.exact == found.within_5_percent == 1
    assert found.exact_bounds == (1, 1)
    np.testing.assert_allclose(found.heights, Z[:, 2], rtol=1e-9)


@pytest.mark.parametrize(("method", "metric"), CASES)
@pytest.mark.parametrize("noise", [0.2, 10])
def test_a_tree_of_other_rows_gets_the_true_ratios(method, metric, noise, monkeypatch):
    monkeypatch.setattr(brute_force, "_CHUNK_NODES", 50)
    monkeypatch.setattr(brute_force, "_BATCH", 16)
    moved = X + noise * np.random.default_rng(1).normal(size=X.shape)
    Z = hierarchy.linkage(moved, method, metric)
    heights, ratios = by_definition(Z, X, method, metric)
    found = audit(Z, X, method, metric, n_samples=40)
    np.testing.assert_allclose(found.heights, heights[found.merges], rtol=1e-9)
    np.testing.assert_allclose(found.ratios, ratios[found.merges], rtol=1e-9)
    assert found.exact == (ratios[found.merges] < 1 + 1e-9).mean() < 1
    assert found.within_5_percent == (ratios[found.merges] <= 1.05).mean()
    expected = binomtest(round(40 * found.exact), 40).proportion_ci()
    np.testing.assert_allclose(found.exact_bounds, expected, atol=1e-9)


@pytest.mark.parametrize("scale", [1e-6, 1e-60])
def test_faults_are_seen_among_rows_far_closer_than_the_rest(scale):
    rows = np.r_[scale * X[:30], X[30:] + 9]
    Z = hierarchy.linkage(np.r_[scale * X[29::-1], rows[30:]], "ward")
    expected = by_definition(Z, rows, "ward", "euclidean")[1]
    np.testing.assert_allclose(audit(Z, rows, "ward").ratios, expected, rtol=1e-7)


@pytest.mark.parametrize("method", ["ward", "single"])
def test_zero_over_zero_is_exact_and_more_over_zero_is_infinite(method):
    rows = [[0.0], [0], [0], [5]]
    Z = [[0, 1, 0, 2], [2, 3, 0, 2], [4, 5, 0, 4]]
    assert audit(Z, rows, method).ratios.tolist() == [1, np.inf, 1]


def test_distances_are_accepted_and_a_forest_is_checked_up_to_its_roots():
    Z = linkage(X, "average", max_height=1.5)
    found = audit(Z, pdist(X), "average")
    assert found.merges.tolist() == np.flatnonzero(Z[:, 2] <= 1.5).tolist()
    assert "100.0% (100.0% to 100.0%) exact" in repr(found)


@pytest.mark.parametrize(
    ("rows", "method", "options", "message"),
    [
        (X[1:], "ward", {}, "70 leaves, but X has 69"),
        (X, "ward", {"metric": "cosine"}, "Euclidean"),
        (X, "ward", {"n_samples": 0}, "n_samples"),
        (X, "flexible", {}, "cannot be audited"),
        (pdist(X), "ward", {}, "dense table"),
    ],
)
def test_bad_arguments_are_refused(rows, method, options, message):
    with pytest.raises(ValueError, match=message):
        audit(hierarchy.linkage(X), rows, method, **options)
