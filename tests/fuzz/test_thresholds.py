"""Just below and at the real size where each route begins, with nothing patched."""

import numpy as np
import pytest
from scipy import sparse
from scipy.cluster import hierarchy
from scipy.spatial.distance import pdist

import agglo
from agglo._base import row_view
from agglo.builders import (
    buckets,
    contraction,
    matrix,
    plan,
    recovery,
    sifting,
    sketches,
)
from support import METHODS
from support.fuzzing import CASES, FIRST_SEED, pick, some_table
from support.platforms import needs_x86_scipy
from support.routes import traced
from support.tables import KINDS, assert_is_bottom, assert_same_tree

CHAINED = ["complete", "average", "weighted", "ward"]
# The first pair of cases has no ties, so that it must take the route. These cases are
# slow, so only a long run has more.
SEEDS = [0, *range(FIRST_SEED + 1, FIRST_SEED + 1 + CASES // 25_000)]
long_runs_only = pytest.mark.skipif(
    CASES < 25_000, reason="for AGGLO_FUZZ_CASES >= 25000"
)
pytestmark = [
    needs_x86_scipy,
    pytest.mark.parametrize("below", [1, 0]),
    pytest.mark.parametrize("seed", SEEDS),
]


@pytest.fixture
def rng(seed, below):
    return np.random.default_rng([seed, below])


@pytest.fixture
def rows(rng, seed):
    return lambda n, *widths: some_table(
        rng, n, widths, KINDS if seed else ["normal"]
    ).astype(float)


def test_sifting(rows, seed, below):
    y = pdist(rows(sifting._FEWEST - below, 2, 5, 30), "cityblock")
    Z, _, outcome = traced(y, "single")
    assert_same_tree(Z, hierarchy.linkage(y, "single"))
    assert seed or (outcome.route == "sifting") != below


def test_contraction(rows, rng, seed, below):
    y = pdist(rows(contraction._FEWEST - below, 3, 8), "cityblock")
    Z, _, outcome = traced(y, method := pick(rng, CHAINED))
    assert_same_tree(Z, hierarchy.linkage(y, method))
    assert seed or (outcome.route == "contraction") != below


@pytest.mark.parametrize("methods", [CHAINED, METHODS[5:]])
def test_lazy_rows(rows, rng, below, methods):
    X, method = rows(matrix.CACHED + 1 - below, 2, 24, 25), pick(rng, methods)
    Z = agglo.linkage(X, method, algorithm="matrix")
    np.testing.assert_array_equal(Z, hierarchy.linkage(X, method))


def test_close_pairs(rows, rng, seed, below):
    X, method = rows(plan._FEW_ROWS + 1 - below, 70), pick(rng, CHAINED[:3])
    X[:400] = X[400:800] + rng.normal(0, 0.01, (400, 70))
    X += (
        rng.normal(0, 1e-3, X.shape) * np.abs(X).max(axis=1)[:, None]
    )  # so nothing ties
    whole = hierarchy.linkage(X, method)
    Z, _, outcome = traced(X, method, max_height=whole[350, 2])
    assert_is_bottom(Z, whole, whole[350, 2])
    assert seed or (outcome.route == "close pairs") != below


def test_the_inverted_index(rng, below):
    n = plan._FEW_ROWS + 1 - below
    X = sparse.random_array((n, 300), density=0.03, rng=rng) + sparse.eye_array(n, 300)
    X = sparse.hstack([X, sparse.coo_array(rng.random((n, 1)))])
    method, metric = pick(rng, [("single", "cosine"), ("single", "euclidean")])
    Z, _, outcome = traced(X, method, metric)
    assert_same_tree(Z, hierarchy.linkage(X.toarray(), method, metric))
    assert (outcome.route == "inverted") != below


def test_rows_in_place_and_the_last_matrix(rows, rng, below):
    d = 2048
    X = rows(row_view._LEAST_SIZE // d - below, d).astype(np.float32)
    assert row_view.is_large(X) != below
    method, metric = pick(rng, CHAINED[:3]), pick(rng, ["euclidean", "correlation"])
    metric = metric if np.ptp(X, axis=1).all() else "euclidean"
    Z = agglo.linkage(X, method, metric, algorithm="lists")
    assert_same_tree(Z, hierarchy.linkage(X.astype(float), method, metric))


@long_runs_only
def test_recovered_coordinates(rows, rng, seed, below):
    y = pdist(rows(recovery._LEAST_OBSERVATIONS - below, 1, 2, 3))
    Z, chosen, _ = traced(y, method := pick(rng, CHAINED))
    assert_same_tree(Z, hierarchy.linkage(y, method))
    assert seed or (chosen.coordinates is not None) != below


@long_runs_only
def test_close_pairs_by_principal_components(rng, below):
    n, method = sketches._FEWEST_PROJECTED - below, pick(rng, ["single", *CHAINED])
    X = rng.normal(size=(n, 12)) @ rng.normal(size=(12, 100)) + rng.random((n, 100))
    whole = hierarchy.linkage(X, method)
    Z, _, outcome = traced(X, method, max_height=whole[n // 4, 2])
    assert_is_bottom(Z, whole, whole[n // 4, 2])
    assert outcome.route == "close pairs"


@long_runs_only
def test_approximate_buckets(rows, rng, below):
    X, method = rows(buckets.ALL_PAIRS + 1 - below, 40), pick(rng, ["ward", "centroid"])
    Z = agglo.linkage(X, method, algorithm="approximate")
    found = agglo.audit(Z, X, method, n_samples=300)
    np.testing.assert_allclose(Z[found.merges, 2], found.heights, 1e-9)
    assert found.within_5_percent > 0.9
