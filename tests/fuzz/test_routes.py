"""Rows on the matrix, the k-d tree and the lists, against SciPy or the definition."""

import numpy as np
import pytest
from scipy.cluster import hierarchy
from scipy.spatial.distance import pdist

from agglo import linkage
from agglo._base import row_view
from agglo.builders import indexes, scipy_order
from support import METHODS
from support.fuzzing import pick, replaced, seeded, some_count, some_table, some_weights
from support.platforms import needs_x86_scipy
from support.replay import assert_follows_updates, assert_merges_are_closest
from support.routes import favouring
from support.tables import assert_same_tree

pytestmark = [
    needs_x86_scipy,
    pytest.mark.filterwarnings("ignore::scipy.cluster.hierarchy.ClusterWarning"),
]
CHAINED = ["complete", "average", "weighted", "ward"]


@seeded(12)
def test_every_route_agrees_with_scipy_or_the_definition(rng):
    X = some_table(rng, n := some_count(rng, most=600))
    method, metric = pick(rng, METHODS), "euclidean"
    if method in METHODS[:4] and rng.random() < 0.3:
        metric = "cosine" if X.any(axis=1).all() and rng.integers(2) else "sqeuclidean"
    y = pdist(X.astype(float), metric)
    expected = hierarchy.linkage(y, method)

    power = int(rng.choice([0, 0, -450, 450])) if X.dtype == np.float64 else 0
    exponent = 0 if metric == "cosine" else power
    power //= 2 if metric == "sqeuclidean" else 1
    given = np.ldexp(np.asfortranarray(X) if rng.integers(3) else X, power)

    def tree(data, algorithm):
        Z = linkage(data, method, metric, algorithm=algorithm)
        Z[:, 2] = np.ldexp(Z[:, 2], -exponent)
        return Z

    assert_same_tree(tree(np.ldexp(y, exponent), "auto"), expected)
    assert_same_tree(tree(given, "matrix"), expected)
    # The routes that larger inputs take, with a budget that may run out at any point.
    budget = 10 ** rng.uniform(1, 7) if rng.integers(2) else np.inf
    with favouring("tree" if rng.integers(5) else "lists", budget):
        assert_same_tree(linkage(y, method), expected)
        assert_same_tree(tree(given, "auto"), expected)
    for route in ("tree", "lists"):
        Z = tree(given, route)
        if method in ("complete", "average", "weighted", "ward"):
            assert_same_tree(Z, expected)
        elif method == "single":
            ours, theirs = hierarchy.cophenet(Z), hierarchy.cophenet(expected)
            np.testing.assert_allclose(ours, theirs, 1e-9, 1e-14 * (metric == "cosine"))
        elif n < 40 and not np.allclose(Z, expected, rtol=1e-9, atol=0):
            assert_merges_are_closest(Z, X, method)


@seeded(8)
def test_rows_that_are_read_in_place_give_scipys_tree(rng):
    X = some_table(rng, some_count(rng), (33, 40, 64, 67, 130))
    dtype = pick(rng, [np.float16, np.float32, np.float64])
    X = X.astype(dtype) if np.abs(X).max() < 6e4 else X
    method, metric = pick(rng, CHAINED), "euclidean"
    if method != "ward" and np.ptp(X, axis=1).all():
        metric = pick(rng, ["euclidean", "sqeuclidean", "cosine", "correlation"])
    with replaced(row_view, _LEAST_SIZE=0, _BAND=pick(rng, [300, 2**17])):
        route = pick(
            rng, ["lists", "lists", "tree", "matrix"][: 4 if X.shape[1] < 99 else 2]
        )
        Z = linkage(X, method, metric, algorithm=route)
    assert_same_tree(Z, hierarchy.linkage(pdist(X.astype(float), metric), method))


@seeded(8)
def test_rounds_and_the_last_matrix_may_begin_and_end_anywhere(rng):
    X = some_table(rng, some_count(rng, 4), (2, 5, 17, 40))
    method, metric = pick(rng, CHAINED[:3]), "euclidean"
    if method == "complete" and X.any(axis=1).all():
        metric = pick(rng, ["euclidean", "sqeuclidean", "cosine"])
    share, count_last = rng.random(), indexes.Indexed.count_last
    floor = pick(
        rng,
        [scipy_order._floor_of_ties, lambda _, rows: scipy_order.imprecise_below(rows)],
    )

    def fewer(indexed, method):
        return max(int(share * count_last(indexed, method)), 1)

    with (
        replaced(indexes.Indexed, count_last=fewer),
        replaced(scipy_order, _floor_of_ties=floor),
    ):
        Z = linkage(X, method, metric, algorithm="lists")
    assert_same_tree(Z, hierarchy.linkage(pdist(X.astype(float), metric), method))


@seeded(4)
def test_weighted_rows_merge_by_the_definition(rng):
    X = some_table(rng, n := some_count(rng, most=60))
    method, weights = pick(rng, METHODS), some_weights(rng, n)
    weights = np.arange(1.0, n + 1) if weights is None else weights
    route = pick(rng, ["matrix", "tree", "lists"])
    Z = linkage(X, method, "euclidean", weights=weights, algorithm=route)
    assert_follows_updates(Z, pdist(X.astype(float)), method, weights)
