"""`max_height` gives the bottom of the whole tree, as a forest."""

import numpy as np
import pytest
from scipy import sparse
from scipy.cluster import hierarchy
from scipy.spatial.distance import pdist, squareform

from agglo import linkage
from support import METHODS
from support.platforms import needs_x86_scipy
from support.routes import traced
from support.tables import assert_is_bottom, awkward


@pytest.mark.parametrize("route", ["auto", "matrix", "tree", "lists"])
@pytest.mark.parametrize("method", METHODS)
@needs_x86_scipy
def test_it_is_scipys_tree_up_to_and_at_the_height(method, route):
    for n, d in (2, 1), (40, 3), (700, 2), (700, 40):
        X = awkward("blobs", n, d)
        whole = hierarchy.linkage(X, method)
        for height in -1, 0, *np.quantile(whole[:, 2], [0.1, 0.6, 1], method="lower"):
            Z = linkage(X, method, max_height=height, algorithm=route)
            assert_is_bottom(Z, whole, height)


@pytest.mark.parametrize("power", [-600, 0, 600])
@pytest.mark.parametrize("method", ["single", "average", "ward"])
def test_the_height_is_in_the_units_of_the_result(method, power):
    X, weights = awkward("blobs", 700, 3), np.arange(700) % 5 * 40 + 0.01
    for y in np.ldexp(X, power), np.ldexp(pdist(X), power):
        whole = linkage(y, method, weights=weights, algorithm="matrix")
        Z = linkage(y, method, weights=weights, max_height=whole[200, 2])
        assert_is_bottom(Z, whole, whole[200, 2])


def test_graphs_infinite_distances_and_similarities_stop_too():
    X = awkward("blobs", 600, 3)
    path = sparse.eye_array(600, k=1) + sparse.eye_array(600, k=7)
    barred = np.where(np.arange(600 * 599 // 2) % 7, pdist(X), np.inf)
    words = sparse.random_array((600, 90), density=0.2, rng=0)
    for y, method, options in [
        (X, "ward", {"connectivity": path}),
        (X, "single", {"connectivity": path}),
        (X, "average", {"connectivity": path}),
        (X, "complete", {"connectivity": path}),
        (words, "ward", {"algorithm": "lists"}),
        (words, "average", {"algorithm": "lists", "metric": "cosine"}),
        (X, "flexible", {}),
        (X, "average", {"metric": "minkowski", "p": 3}),
        (barred, "average", {}),
        (squareform(barred), "complete", {"metric": "precomputed"}),
        (-1 / pdist(X), "average", {}),
    ]:
        whole = linkage(y, method, **options)
        Z = linkage(y, method, max_height=whole[150, 2], **options)
        assert_is_bottom(Z, whole, whole[150, 2])


def test_single_linkage_on_a_tree_searches_less_under_a_low_height():
    X = awkward("normal", 5000, 6)
    works = [traced(X, algorithm="tree", max_height=h)[2].work for h in (0.1, 100)]
    assert works[0] < works[1] / 3


def test_the_leaves_of_a_forest_can_be_ordered():
    X = awkward("blobs", 60, 3)
    Z, plain = (linkage(X, "average", None, o, max_height=1) for o in (True, False))
    np.testing.assert_array_equal(np.sort(Z[:, :2], axis=1), plain[:, :2])
    np.testing.assert_array_equal(Z[:, 2:], plain[:, 2:])


@pytest.mark.parametrize("height", [np.nan, "0.5", True, [1]])
def test_a_height_that_is_no_number_is_refused(height):
    with pytest.raises(ValueError, match="max_height must be a number"):
        linkage([[0], [1]], max_height=height)
