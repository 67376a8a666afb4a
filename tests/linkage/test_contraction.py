"""Contraction and sifting, which read the distances in order, give SciPy's tree."""

import numpy as np
import pytest
from scipy.cluster import hierarchy
from scipy.sparse.csgraph import minimum_spanning_tree
from scipy.spatial.distance import pdist, squareform

import agglo
from agglo import linkage
from agglo._core.distance import precomputed
from agglo._core.linkage.assemble import assemble
from agglo._core.linkage.mst import filtered_prim, prim
from agglo._core.runtime.threads import Team
from agglo.builders import contraction, sifting
from agglo.builders.methods import METHODS
from support.platforms import needs_x86_scipy
from support.routes import traced
from support.tables import KINDS, assert_same_tree, awkward

CHAINED = ("complete", "average", "weighted", "ward")
STREAMED = ("single", *CHAINED)


@pytest.fixture
def forced(monkeypatch):
    """Stream at any size, and however many distances tie or points are left."""
    monkeypatch.setattr(contraction, "_FEWEST", 12)
    monkeypatch.setattr(contraction, "_FEWEST_AGAIN", 12)
    monkeypatch.setattr(contraction, "_MOST_EQUAL", 1)
    monkeypatch.setattr(contraction, "_MOST_LEFT", 3)
    monkeypatch.setattr(sifting, "_FEWEST", 2)


def measured(n, seed=0, d=8):
    return np.random.default_rng(seed).normal(size=(n, d))


def streamed(y, method, *metric, **options):
    """Return Z, having checked that no other route made it."""
    Z, _, outcome = traced(y, method, *metric, **options)
    assert outcome.route == ("sifting" if method == "single" else "contraction")
    return Z


def blemished(rng):
    """Return distances that are untied but for one kind of blemish."""
    n, d = int(rng.integers(12, 400)), int(rng.integers(3, 12))
    X = rng.normal(size=(n, d)) * rng.lognormal(size=(n, 1)) ** rng.integers(2)
    for _ in range(rng.choice([0, 1, 3, n // 10])):
        X[rng.integers(n, size=rng.choice([1, 1, 1, 2, 4]))] = X[rng.integers(n)]
    if rng.random() < 0.2:
        X = X[np.argsort(X[:, 0])]
    y = pdist(X, rng.choice(["cityblock", "correlation", "cosine", "euclidean"]))
    if rng.random() < 0.5:  # on a grid, so that some distances and heights are equal
        grid = 2.0 ** rng.integers(8, 17) if rng.random() < 0.5 else 10.0**4
        y = np.round(y * grid) / grid
    return y.astype(rng.choice([np.float32, np.float64]))


@pytest.mark.parametrize("method", CHAINED)
def test_a_few_ties_fall_as_scipys_do_and_keep_the_route(method, forced):
    rng, routes = np.random.default_rng(CHAINED.index(method)), []
    for _ in range(150):
        y = blemished(rng)
        Z, _, outcome = traced(y, method)
        assert_same_tree(Z, hierarchy.linkage(y, method))
        if len(np.unique(Z[:, 2])) < len(Z):
            routes.append(outcome.route)
    assert routes.count("contraction") > 0.7 * len(routes) > 40


@pytest.mark.parametrize("method", STREAMED)
@pytest.mark.parametrize("kind", KINDS)
@needs_x86_scipy
def test_awkward_rows_give_scipys_tree(kind, method, forced):
    for n, d in (2, 1), (33, 2), (70, 2), (290, 3), (530, 8):
        y = pdist(awkward(kind, n, d), "cityblock")
        assert_same_tree(traced(y, method)[0], hierarchy.linkage(y, method))


@pytest.mark.parametrize("method", STREAMED)
def test_large_matrices_stream_in_every_form(method):
    X = measured(3000)
    X[[5, 900, 2000]] = X[[1700, 30, 2999]]
    y = pdist(X, "correlation")
    Z = streamed(y, method)
    assert_same_tree(Z, hierarchy.linkage(y, method))
    for threads in 1, 3:
        np.testing.assert_array_equal(streamed(y, method, n_jobs=threads), Z)
    np.testing.assert_array_equal(streamed(squareform(y), method, "precomputed"), Z)
    narrow = y.astype(np.float32)
    assert_same_tree(streamed(narrow, method), hierarchy.linkage(narrow, method))


@pytest.mark.parametrize("method", CHAINED)
@needs_x86_scipy
def test_the_matrix_route_still_gives_scipys_bits(method):
    y = pdist(measured(3000), "cosine")
    Z = linkage(y, method, algorithm="matrix")
    np.testing.assert_array_equal(Z, hierarchy.linkage(y, method))


@pytest.mark.parametrize(
    ("method", "d"),
    [("single", 100), ("complete", 6), ("average", 6), ("average", 100)],
)
def test_rows_stream_too(method, d):
    X = measured(3000, d=6) @ measured(6, d=d)
    expected = hierarchy.linkage(X, method, "cityblock")
    assert_same_tree(streamed(X, method, "cityblock"), expected)


@pytest.mark.parametrize("method", ["average", "ward"])
def test_a_weight_counts_as_that_many_copies(method, forced):
    X, weights = measured(400), np.random.default_rng(1).integers(1, 6, 400)
    copies = hierarchy.linkage(pdist(np.repeat(X, weights, axis=0)), method)
    Z = streamed(pdist(X), method, weights=weights)
    np.testing.assert_allclose(Z[:, 2], copies[-399:, 2], rtol=1e-9)


@pytest.mark.parametrize("method", ["average", "ward"])
@pytest.mark.parametrize("spread", [1, 8])
def test_uneven_weights_give_the_matrix_routes_tree(method, spread, forced):
    y, weights = pdist(measured(400)), np.exp(spread * measured(400, 1, 1).ravel())
    expected = linkage(y, method, weights=weights, algorithm="matrix")
    assert_same_tree(linkage(y, method, weights=weights), expected)


@pytest.mark.parametrize("method", STREAMED[:-1])
def test_negated_similarities_stream(method, forced):
    y = -np.exp(-pdist(measured(500)))
    assert_same_tree(streamed(y, method), hierarchy.linkage(y, method))


@pytest.mark.parametrize("method", STREAMED)
def test_rounding_below_zero_is_read_as_zero(method, forced):
    y = pdist(measured(300))
    y[[7, 5000]] = -1e-17, -3e-17
    assert_same_tree(streamed(y, method), hierarchy.linkage(y.clip(0), method))


@pytest.mark.parametrize("method", STREAMED)
@pytest.mark.parametrize("power", [-700, -140, -126, 60, 125, 700])
def test_any_scale_gives_the_same_tree(method, power, forced):
    y = pdist(measured(200))
    expected = hierarchy.linkage(y, method)
    expected[:, 2] *= 2.0**power
    assert_same_tree(traced(y * 2.0**power, method)[0], expected)


@pytest.mark.parametrize("method", ["single", "average"])
@pytest.mark.parametrize("value", [np.nan, -np.nan, np.inf, -np.inf, -1])
@pytest.mark.parametrize("pair", [(0, 1), (64, 65), (3, 299), (298, 299)])
def test_the_first_pass_finds_a_bad_distance(method, value, pair, forced):
    (i, j), square = pair, squareform(pdist(measured(300)))
    square[j, i] = value
    with pytest.raises(ValueError, match=f"{j} and {i}|symmetric.*{j}, {i}"):
        agglo.hierarchy.linkage(square, method, "precomputed")
    square[i, j] = value
    with pytest.raises(ValueError, match=f"observations {i} and {j}"):
        agglo.hierarchy.linkage(squareform(square, checks=False), method)


@pytest.mark.parametrize("method", CHAINED)
@pytest.mark.parametrize("shape", ["hubs", "chain", "tied"])
@needs_x86_scipy
def test_matrices_that_prove_little_go_to_the_chain(method, shape):
    radii = np.random.default_rng(0).random(3000)
    if shape == "hubs":
        y = squareform(radii + radii[:, None], checks=False)
    elif shape == "chain":
        y = pdist(np.cumsum(np.sort(radii))[:, None]) ** 0.5
    else:
        y = pdist(np.round(measured(3000)), "cityblock")
    Z, _, outcome = traced(y, method)
    assert outcome.route == "matrix"
    np.testing.assert_array_equal(Z, hierarchy.linkage(y, method))


@pytest.mark.parametrize("method", STREAMED)
@pytest.mark.parametrize("rows", [1, 3])
def test_slow_distances_are_read_in_short_blocks_for_the_same_tree(method, rows):
    asked = []

    class Slow(precomputed.Precomputed):
        def rows_per_block(self):
            asked.append(rows)
            return rows

    y = pdist(measured(500, d=3))
    with Team(2) as team:
        if method == "single":
            begun = sifting.Sifting(Slow(y, 500), team)
        else:
            begun = contraction.Contraction(Slow(y, 500), METHODS[method], None, team)
        assemble(Z := begun.merge(), True, team)
    assert asked
    assert begun.range[:2] == (y.min(), y.max())
    assert_same_tree(Z, hierarchy.linkage(y, method))


def test_single_linkage_copes_when_every_edge_ties():
    y = np.ones(1500 * 1499 // 2)
    Z, _, outcome = traced(y, "single")
    assert outcome.route == "matrix"
    np.testing.assert_array_equal(Z, hierarchy.linkage(y))


@pytest.mark.parametrize("sifted", [False, True])
@pytest.mark.parametrize("digits", [1, 12])
def test_prim_returns_the_edges_of_a_minimum_spanning_tree(sifted, digits):
    y = pdist(measured(700, d=3)).round(digits) + 1
    source, edges = precomputed.Precomputed(y, 700), np.empty((699, 4))
    with Team(2) as team:
        if sifted:
            filtered_prim.Sieve(source, team).grow_tree(edges)
        else:
            prim.grow_tree(source, edges, team, False)
    parents, points = edges[:, :2].astype(int).T
    np.testing.assert_array_equal(squareform(y)[parents, points], edges[:, 2])
    joined = np.argsort(np.r_[0, points])
    assert sorted(points) == list(range(1, 700))
    assert (joined[parents] < joined[points]).all()
    assert edges[:, 2].sum() == pytest.approx(
        minimum_spanning_tree(squareform(y)).sum()
    )


@pytest.mark.parametrize("method", ["single", "average"])
@pytest.mark.parametrize("period", [32, 96])
def test_data_with_a_period_stream(method, period):
    X = 20 * measured(period, 1, 4)[np.arange(3000) % period] + measured(3000, d=4)
    y = pdist(X, "cityblock")
    assert_same_tree(streamed(y, method), hierarchy.linkage(y, method))
