"""Linkage on a graph, against scikit-learn or the definition."""

import numpy as np
import pytest
from scipy import sparse
from scipy.spatial.distance import pdist, squareform
from sklearn.cluster import linkage_tree, ward_tree

from agglo import linkage
from support.fuzzing import pick, seeded, some_count, some_table, some_weights
from support.graphs import (
    GRAPH_METHODS,
    SHAPES,
    assert_merges_follow_the_graph,
    connected,
    from_edges,
)
from support.platforms import needs_x86_scipy

pytestmark = pytest.mark.filterwarnings(
    "ignore::scipy.cluster.hierarchy.ClusterWarning"
)


@seeded(5)
def test_any_graph_is_followed_by_the_definition(rng):
    """The graphs have loops, repeats, one-way edges, stored zeros and several parts."""
    X = some_table(rng, n := some_count(rng, most=25))
    method, weights = pick(rng, GRAPH_METHODS), some_weights(rng, n)
    metric = pick(rng, ["euclidean", "cityblock", "chebyshev", "minkowski"])
    metric = "euclidean" if method == "ward" else metric
    D = squareform(y := pdist(X.astype(float), metric))
    ends = rng.integers(n, size=(2, int(n * pick(rng, [0, 0.5, 1, 3, n]))))
    graph = from_edges(n, *ends, rng.choice([1, 1, 1, 0, 2.5], ends.shape[1]))
    stored = graph.asformat(
        pick(rng, ["coo", "csr", "csc", "lil", "dok", "bsr", "array"])
    )
    given = {"y": X, "metric": metric, "connectivity": stored}
    if method != "ward" and (form := rng.integers(5)) < 2:
        given["y"], given["metric"] = pick(rng, [(y, None), (D, "precomputed")])
    elif method != "ward" and form == 2:
        ends = graph.toarray().nonzero()
        given = {"y": from_edges(n, *ends, D[ends]).tocsr(), "metric": "precomputed"}
    elif metric == "euclidean" and rng.integers(4) == 0:
        given["y"] = sparse.csr_array(X)
    Z, top = linkage(method=method, weights=weights, **given), np.inf
    if rng.integers(3) == 0:
        top = pick(rng, Z[:, 2]) * (1 + 1e-9)
        Z = linkage(method=method, weights=weights, max_height=top, **given)
        assert ((Z[:, 2] <= top) | (Z[:, 2] == np.inf)).all()
    # Ward's means are rounded as scikit-learn's are, which loses digits far from 0.
    if method != "ward" or np.abs(X).max() < 1e4 * np.median(y):
        assert_merges_follow_the_graph(Z, D, graph, method, X, weights, top)


@needs_x86_scipy
@seeded(1)
def test_the_tree_is_scikit_learns(rng):
    """Only Ward's ties are promised to be the same."""
    method, n = pick(rng, GRAPH_METHODS), 4 * some_count(rng, 1, 15)
    kinds = ["normal", "blobs", "heavy tails"]
    kinds += ["ratings", "decimals", "grid", "repeated"] if method == "ward" else []
    X = some_table(rng, n, (2, 3, 16, 35), kinds)
    graph = connected(pick(rng, SHAPES), X, rng)
    options = {"connectivity": graph, "return_distance": True}
    if method == "ward":
        children, *_, heights = ward_tree(X, **options)
    else:
        children, *_, heights = linkage_tree(X, linkage=method, **options)
    Z = linkage(X, method, "euclidean", connectivity=graph)
    np.testing.assert_array_equal(Z[:, :2], np.sort(children))
    np.testing.assert_allclose(Z[:, 2], heights, 1e-9)
