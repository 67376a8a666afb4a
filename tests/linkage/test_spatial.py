"""The routes without a matrix give the same trees."""

import os
import subprocess
import sys

import numpy as np
import pytest
from scipy.cluster import hierarchy
from sklearn.datasets import load_digits, load_iris

from agglo import linkage
from support import METHODS, ROOT
from support.platforms import needs_x86_scipy
from support.replay import assert_merges_are_closest
from support.tables import KINDS, assert_same_tree, awkward

CHAIN = ["complete", "average", "weighted", "ward"]
OTHERS = ["single", "centroid", "median"]
routes = pytest.mark.parametrize("route", ["tree", "lists"])


@routes
@pytest.mark.parametrize("method", CHAIN)
@pytest.mark.parametrize("kind", KINDS)
@needs_x86_scipy
def test_chain_methods_give_scipys_tree_ties_included(kind, method, route):
    for seed, (n, d) in enumerate(
        [(2, 1), (5, 2), (70, 1), (900, 2), (500, 5), (300, 41)]
    ):
        X = awkward(kind, n, d, seed)
        Z = linkage(X, method, algorithm=route)
        assert_same_tree(Z, hierarchy.linkage(X, method))


@pytest.mark.parametrize("method", ["average", "weighted"])
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("d", [1, 2])
@needs_x86_scipy
def test_means_on_a_line_and_in_a_plane_need_not_visit_each_pair(d, kind, method):
    X = awkward(kind, 2500, d)
    Z, expected = linkage(X, method, algorithm="tree"), hierarchy.linkage(X, method)
    assert_same_tree(Z, expected)
    np.testing.assert_allclose(Z[:, 2], expected[:, 2], rtol=2e-11)


@routes
@pytest.mark.parametrize("method", ["complete", "average", "weighted"])
@pytest.mark.parametrize("kind", ["ratings", "repeated", "blobs"])
def test_the_last_clusters_of_wide_rows_keep_their_ties_and_weights(
    kind, method, route
):
    X = awkward(kind, 1300, 20)
    assert_same_tree(linkage(X, method, algorithm=route), hierarchy.linkage(X, method))
    X, weights = awkward("blobs", 600, 40), np.arange(600) % 7 + 0.5
    expected = linkage(X, method, weights=weights, algorithm="matrix")
    assert_same_tree(linkage(X, method, weights=weights, algorithm=route), expected)


def test_a_speck_far_from_another_group():
    X = awkward("normal", 400, 2) * np.repeat([1e-100, 1e90], 200)[:, None]
    X[200:] += 1e95
    Z = linkage(X, "average", algorithm="tree")
    assert_same_tree(Z, hierarchy.linkage(X, "average"))


@routes
@pytest.mark.parametrize("method", OTHERS)
@pytest.mark.parametrize("kind", KINDS)
def test_other_methods_join_a_closest_pair_at_each_step(kind, method, route):
    for seed, (n, d) in enumerate([(2, 1), (5, 2), (70, 2), (50, 41)]):
        X = awkward(kind, n, d, seed)
        assert_merges_are_closest(linkage(X, method, algorithm=route), X, method)


@routes
@pytest.mark.parametrize("method", OTHERS)
@pytest.mark.parametrize("kind", ["blobs", "heavy tails", "float32"])
def test_other_methods_give_scipys_tree_without_ties(kind, method, route):
    for d in (2, 6, 41):
        X = awkward(kind, 1200, d)
        Z = linkage(X, method, algorithm=route)
        assert_same_tree(Z, hierarchy.linkage(X, method))


@routes
@pytest.mark.parametrize("kind", KINDS)
def test_single_linkage_has_scipys_cophenetic_distances(kind, route):
    X = awkward(kind, 1500, 3)
    ours = hierarchy.cophenet(linkage(X, algorithm=route))
    np.testing.assert_allclose(ours, hierarchy.cophenet(hierarchy.linkage(X)), 1e-9)


def test_single_linkage_of_many_points_on_a_line_joins_each_to_the_next():
    along = np.random.default_rng(0).random(200_000)
    Z = linkage(np.outer(along, [1, 2, 2]))
    np.testing.assert_allclose(Z[:, 2], 3 * np.sort(np.diff(np.sort(along))), 1e-12)


@pytest.mark.parametrize("d", [1, 2, 3, 6])
def test_single_linkage_of_long_lines_has_prims_heights(d):
    # Whole leaves and nodes soon belong to one component, and the last searches
    # between the slanted lines are long enough to need capsules.
    r, n = np.random.default_rng(d), 9000
    lines = r.normal(0, 100, (4, d))[r.integers(4, size=n)] + r.random((n, 1))
    for X in lines, lines + r.lognormal(-8, 2, (n, d)):
        Z = linkage(X, algorithm="tree", n_jobs=3)
        np.testing.assert_allclose(Z[:, 2], linkage(X, algorithm="matrix")[:, 2], 1e-12)
        np.testing.assert_array_equal(Z, linkage(X, algorithm="tree", n_jobs=1))


# A split at the middle separates only one of these rows, so 500 levels would follow.
DEEP_TREE = """
import threading, numpy as np
from agglo import linkage
X = np.vstack([np.eye(40) * 3.0**-power for power in range(100)])
trees = [linkage(X, algorithm="matrix")]
threading.stack_size(400 * 1024)
thread = threading.Thread(target=lambda: trees.append(linkage(X, algorithm="tree")))
thread.start()
thread.join()
print(np.allclose(trees[0][:, 2], trees[1][:, 2], rtol=1e-12, atol=0))
"""


@pytest.mark.skipif("asan" in os.environ.get("LD_PRELOAD", ""), reason="larger frames")
def test_single_linkage_in_a_deep_tree_fits_a_small_stack():
    assert subprocess.check_output([sys.executable, "-c", DEEP_TREE]).strip() == b"True"


@routes
@pytest.mark.parametrize("method", CHAIN)
@needs_x86_scipy
def test_real_tables_give_scipys_tree(method, route):
    letter = np.load(ROOT / "benchmarks/data/letter.npz")["X"][:2500]
    for X in load_iris().data, load_digits().data[:800], letter:
        Z = linkage(X, method, algorithm=route)
        assert_same_tree(Z, hierarchy.linkage(X, method))


@routes
@pytest.mark.parametrize("metric", ["sqeuclidean", "cosine", "correlation"])
@pytest.mark.parametrize("method", ["single", "complete", "average", "weighted"])
def test_squared_metrics_share_the_routes(method, metric, route):
    tables = [awkward("blobs", 500, 9), awkward("float32", 300, 50)]
    for X in tables + [load_digits().data[:500]] * (method != "single"):
        Z = linkage(X, method, metric, algorithm=route)
        assert_same_tree(Z, hierarchy.linkage(X, method, metric))


@routes
@pytest.mark.parametrize("method", METHODS)
def test_weights_act_as_on_the_matrix_route(method, route):
    weights = np.random.default_rng(0).lognormal(0, 3, size=600)
    for d in (3, 41):
        X = awkward("blobs", 600, d)
        Z = linkage(X, method, weights=weights, algorithm=route)
        assert_same_tree(Z, linkage(X, method, weights=weights, algorithm="matrix"))


@routes
@pytest.mark.parametrize("method", METHODS)
def test_the_thread_count_changes_nothing_when_ties_are_free(method, route):
    X = awkward("ratings", 6000, 6)
    weights = np.full(len(X), 2)
    trees = [
        linkage(X, method, weights=weights, algorithm=route, n_jobs=n_jobs)
        for n_jobs in (1, 3)
    ]
    np.testing.assert_array_equal(*trees)
