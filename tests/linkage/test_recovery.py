"""Distances of a few Euclidean columns take a spatial route, with the same result."""

import pytest
from scipy.cluster import hierarchy
from scipy.spatial.distance import pdist

from agglo import linkage
from support.platforms import needs_x86_scipy
from support.routes import favouring, traced
from support.tables import KINDS, assert_same_tree, awkward


@pytest.mark.parametrize("route", ["tree", "lists"])
@pytest.mark.parametrize("kind", KINDS)
@needs_x86_scipy
def test_recovered_coordinates_give_scipys_tree(kind, route):
    for seed, (n, d) in enumerate([(40, 1), (700, 2), (500, 6)]):
        y = pdist(awkward(kind, n, d, seed))
        for method in "complete", "average", "weighted", "ward":
            with favouring(route):
                assert_same_tree(linkage(y, method), hierarchy.linkage(y, method))


def test_coordinates_are_found_only_for_euclidean_distances():
    X = awkward("blobs", 300, 5)
    with favouring("tree"):
        _, plan, outcome = traced(pdist(X), "ward")
        assert (outcome.route, plan.coordinates.rows.shape) == ("tree", X.shape)
        for y in (
            pdist(X, "cityblock"),
            pdist(X).astype("f4"),
            pdist(awkward("normal", 99, 50)),
        ):
            assert traced(y, "ward")[1].coordinates is None


@pytest.mark.parametrize("factor", [0, 1 + 1e-9])
def test_one_changed_distance_is_noticed(factor):
    y = pdist(awkward("normal", 3000, 2))
    y[len(y) // 2 + 17] *= factor
    with favouring("tree"):
        Z, plan, outcome = traced(y, "ward")
    assert (plan.route, outcome.route) == ("tree", "contraction")
    assert_same_tree(Z, hierarchy.linkage(y, "ward"))
