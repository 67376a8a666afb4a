"""Given distances, with the sizes lowered at which each way of reading them begins."""

import numpy as np
from scipy.cluster import hierarchy
from scipy.spatial.distance import pdist, squareform

from agglo import linkage
from agglo.builders import contraction, matrix, sifting
from support import METHODS
from support.fuzzing import pick, replaced, seeded, some_count, some_table, some_weights
from support.platforms import needs_x86_scipy
from support.replay import assert_follows_updates
from support.routes import favouring, traced
from support.tables import KINDS, assert_same_tree

pytestmark = needs_x86_scipy
CHAINED = ["complete", "average", "weighted", "ward"]


def some_distances(rng, n):
    """Return distances with no ties, a few, or many. They need not be a metric."""
    X = some_table(rng, n, kinds=pick(rng, [KINDS, ["normal", "blobs"]]))
    for _ in range(pick(rng, [0, 0, 1, 3])):
        X[rng.integers(n)] = X[rng.integers(n)]
    y = pdist(X.astype(float), pick(rng, ["euclidean", "cityblock", "sqeuclidean"]))
    y = y if rng.integers(8) else rng.random(len(y))
    y = y if rng.integers(3) else y.round(rng.integers(1, 5))
    return y if rng.integers(3) or y.max() > 1e30 else y.astype(np.float32)


def in_some_form(rng, y):
    return (y, "euclidean") if rng.integers(3) else (squareform(y), "precomputed")


@seeded(12, reaches=["contraction", "sifting", "matrix"])
def test_contraction_and_sifting_give_scipys_tree(rng):
    y = some_distances(rng, n := some_count(rng, 12))
    method = pick(rng, ["single", *CHAINED])
    y = y if rng.integers(8) or method == "ward" else y - y.max()  # similarities
    weights = None if rng.integers(3) else some_weights(rng, n)
    given, metric = in_some_form(rng, y)
    eager = {"_MOST_EQUAL": 1, "_MOST_LEFT": 3} if rng.integers(4) else {}
    with (
        replaced(contraction, _FEWEST=12, _FEWEST_AGAIN=pick(rng, [12, 700]), **eager),
        replaced(sifting, _FEWEST=2),
    ):
        Z, _, outcome = traced(given, method, metric, weights=weights)
    if weights is None:
        assert_same_tree(Z, hierarchy.linkage(y, method))
    else:
        assert_follows_updates(Z, y, method, weights)
    return [outcome.route]


@seeded(7)
def test_lazy_rows_give_scipys_bits(rng):
    method, n = pick(rng, METHODS[1:]), some_count(rng)
    if rng.integers(2) and method in CHAINED:
        given, metric = in_some_form(rng, y := some_distances(rng, n))
    else:
        given, metric = some_table(rng, n), "euclidean"
        y = pdist(given.astype(float))
    with replaced(matrix, CACHED=0):
        Z = linkage(given, method, metric, algorithm="matrix")
    np.testing.assert_array_equal(Z, hierarchy.linkage(y, method))


@seeded(4, reaches=["tree", "lists", "matrix"])
def test_recovered_coordinates_give_scipys_tree_even_if_a_distance_is_off(rng):
    y = pdist(some_table(rng, some_count(rng, 4), (1, 2, 3, 12, 13)).astype(float))
    y[rng.integers(len(y))] *= pick(rng, [1, 1, 1, 1 + 2e-16, 1 + 1e-14, 1 - 1e-11, 0])
    given, metric = in_some_form(rng, y)
    with favouring(pick(rng, ["tree", "lists"])):
        Z, _, outcome = traced(given, method := pick(rng, CHAINED), metric)
    assert_same_tree(Z, hierarchy.linkage(y, method))
    return [outcome.route]


@seeded(3)
def test_infinite_distances_keep_pairs_apart(rng):
    y = some_distances(rng, n := some_count(rng, most=60))
    y[rng.random(len(y)) < pick(rng, [0.02, 0.3, 0.95])] = np.inf
    method, weights = pick(rng, METHODS[:4]), some_weights(rng, n)
    given, metric = in_some_form(rng, y)
    Z = linkage(given, method, metric, weights=weights)
    assert_follows_updates(Z, y, method, weights)
