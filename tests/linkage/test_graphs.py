"""Linkage on a graph, against scikit-learn and the definition."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.cluster import hierarchy as scipy_hierarchy
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import pdist, squareform
from sklearn.cluster import linkage_tree, ward_tree
from sklearn.datasets import load_sample_image
from sklearn.feature_extraction.image import grid_to_graph, img_to_graph

from agglo import hierarchy, linkage
from agglo._base import limits
from support.graphs import (
    GRAPH_METHODS,
    SHAPES,
    assert_merges_follow_the_graph,
    connected,
    from_edges,
)
from support.platforms import interrupted_after, needs_x86_scipy

BY_EDGES = GRAPH_METHODS[:3]
PATH = from_edges(4, [0, 1, 2], [1, 2, 3])
ROWS = np.array([[0.0], [5], [1], [3]])


def assert_is_sklearns(Z, X, graph, method, metric="euclidean"):
    options = {"connectivity": graph, "return_distance": True}
    if method == "ward":
        children, *_, heights = ward_tree(X, **options)
        np.testing.assert_array_equal(Z[:, 2], heights)
    else:
        children, *_, heights = linkage_tree(
            X, linkage=method, affinity=metric, **options
        )
        np.testing.assert_allclose(Z[:, 2], heights, rtol=1e-9, atol=1e-14)
    np.testing.assert_array_equal(Z[:, :2], np.sort(children))


def sample(shape, n=40, d=3, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, d))
    return X, connected(shape, X, rng)


@pytest.mark.parametrize("method", GRAPH_METHODS)
@pytest.mark.parametrize("shape", SHAPES)
@needs_x86_scipy
def test_the_tree_is_sklearns_where_nothing_ties(shape, method):
    X, graph = sample(shape, 60 if shape == "full" else 400, 11)
    assert_is_sklearns(linkage(X, method, connectivity=graph), X, graph, method)


@pytest.mark.parametrize("method", GRAPH_METHODS)
@needs_x86_scipy
def test_the_tree_is_sklearns_with_enough_edges_to_split_the_queues_buckets(method):
    X, graph = sample("grid", 6000)
    assert_is_sklearns(linkage(X, method, connectivity=graph), X, graph, method)


@pytest.mark.parametrize("levels", [1, 2, 5])
@pytest.mark.parametrize("shape", SHAPES)
def test_wards_ties_are_sklearns(shape, levels):
    rng = np.random.default_rng(levels)
    X = rng.integers(levels, size=(60 if shape == "full" else 400, 2)) / 10
    graph = connected(shape, X, rng)
    assert_is_sklearns(linkage(X, "ward", connectivity=graph), X, graph, "ward")


@pytest.mark.parametrize("dtype", [np.uint8, np.float32])
@needs_x86_scipy
def test_wards_tree_of_a_photograph_is_sklearns(dtype):
    X = load_sample_image("china.jpg")[60:130, 200:280].reshape(-1, 3).astype(dtype)
    Z = linkage(X, "ward", connectivity=(graph := grid_to_graph(70, 80)))
    assert_is_sklearns(Z, X, graph, "ward")
    assert (np.diff(Z[:, 2]) < 0).any()


@pytest.mark.parametrize("method", GRAPH_METHODS)
@needs_x86_scipy
def test_each_component_gets_sklearns_tree_and_they_join_last(method):
    parts = [sample(shape, 20, seed=k) for k, shape in enumerate(SHAPES[:4])]
    if method == "ward":
        parts = [(X.round(), graph) for X, graph in parts]
    graph = sparse.block_diag([graph for _, graph in parts])
    Z = linkage(np.vstack([X for X, _ in parts]), method, connectivity=graph)
    assert Z[-3:, 2:].tolist() == [[np.inf, 40], [np.inf, 60], [np.inf, 80]]
    for k, (X, own) in enumerate(parts):
        names, rows = {20 * k + i: i for i in range(20)}, []
        for new, (a, b, height, _) in enumerate(Z[:-3], 80):
            if a in names:
                rows.append([names[a], names[b], height])
                names[new] = len(names)
        assert_is_sklearns(np.array(rows), X, own, method)


@pytest.mark.parametrize("seed", range(120))
def test_every_merge_joins_a_closest_adjacent_pair(seed):
    rng = np.random.default_rng(seed)
    n, method = int(rng.integers(2, 45)), GRAPH_METHODS[seed % 4]
    X = rng.integers(rng.choice([2, 4, 1000]), size=(n, rng.integers(1, 10)))
    graph = rng.random((n, n)) < rng.choice([0, 1 / n, 3 / n, 0.5])
    weights = rng.uniform(0.1, 50, n) if seed % 3 == 0 else None
    scale = 2.0 ** rng.choice([0, 0, -600, 600])
    Z = linkage(X * scale, method, "euclidean", connectivity=graph, weights=weights)
    Z[:, 2] /= scale
    D = squareform(pdist(X))
    assert_merges_follow_the_graph(Z, D, graph, method, X, weights)
    assert np.isinf(Z[:, 2]).sum() == connected_components(graph)[0] - 1


@pytest.mark.parametrize("method", GRAPH_METHODS)
def test_a_complete_graph_constrains_nothing(method):
    X, graph = sample("full")
    Z = linkage(X, method, connectivity=graph)
    np.testing.assert_allclose(Z, scipy_hierarchy.linkage(X, method), rtol=1e-9)


@pytest.mark.parametrize("metric", ["cosine", "l1", "l2", "manhattan", "cityblock"])
def test_sklearns_metrics_give_its_tree(metric):
    X, graph = sample("random", d=9)
    Z = linkage(X, "average", metric, connectivity=graph)
    assert_is_sklearns(Z, X, graph, "average", metric)


BY_COUNTS = ["dice", "yule", "russellrao", "sokalsneath", "rogerstanimoto"]
WEIGHABLE = ["euclidean", "sqeuclidean", "cityblock", "cosine"]
OTHERS = ["chebyshev", "correlation", "seuclidean", "canberra", "braycurtis", "hamming"]


@pytest.mark.parametrize(
    ("metric", "options"),
    [
        *((name, {}) for name in (*BY_COUNTS, *WEIGHABLE, *OTHERS, "jaccard")),
        *((name, {"w": np.arange(1.0, 10)}) for name in WEIGHABLE),
        ("mahalanobis", {}),
        ("minkowski", {"p": 3}),
    ],
)
@pytest.mark.parametrize("dtype", [bool, np.float32, float])
def test_the_heights_on_a_path_are_scipys_distances(metric, options, dtype):
    rng = np.random.default_rng(0)
    X = rng.integers(4, size=(36, 9))
    X[::2, :2], X[1::2, 2:4] = (0, 3), (3, 0)  # no row is constant
    X = (X > 1 if metric in BY_COUNTS or dtype is bool else X).astype(dtype)
    Z = linkage(X, "single", metric, connectivity=connected("path", X, rng), **options)
    expected = squareform(pdist(X.astype(float), metric, **options)).diagonal(1)
    np.testing.assert_allclose(Z[:, 2], np.sort(expected), rtol=1e-12, atol=1e-15)


def test_a_function_is_called_once_for_each_edge():
    seen = []

    def metric(u, v):
        seen.append((u[0], v[0]))
        return abs(u - v).sum()

    Z = linkage(ROWS, "complete", metric, connectivity=PATH + PATH.T)
    assert seen == [(0, 5), (5, 1), (1, 3)]
    assert Z[:, 2].tolist() == [2, 4, 5]


FORMATS = ["coo", "csr", "csc", "lil", "dok", "bsr", "dia"]


@pytest.mark.parametrize("method", GRAPH_METHODS)
def test_only_the_pattern_of_the_connectivity_matters(method):
    X, graph = sample("random", 20)
    X, dense = X.round(), graph.toarray()
    expected = linkage(X, method, connectivity=graph)
    rows, columns = np.indices(dense.shape).reshape(2, -1)[:, ::-1]
    with_zeros = from_edges(20, rows, columns, dense[rows, columns])
    others = [dense, dense.T > 0, (-dense).tolist(), dense + np.eye(20), with_zeros]
    for other in others + [sparse.coo_matrix(graph).asformat(f) for f in FORMATS]:
        np.testing.assert_array_equal(linkage(X, method, connectivity=other), expected)
    assert with_zeros.nnz == 400
    np.testing.assert_array_equal(
        hierarchy.linkage(X, method, connectivity=graph), expected
    )


def test_a_labelled_connectivity_is_matched_with_the_table():
    X, graph = sample("random", 20)
    names, order = [f"row {i}" for i in range(20)], np.roll(np.arange(20), 3)
    frame = pd.DataFrame(graph.toarray(), names, names)
    shuffled = frame.iloc[order, order]
    for other in (shuffled, frame.iloc[:, order], shuffled.set_axis(range(20), axis=1)):
        np.testing.assert_array_equal(
            linkage(pd.DataFrame(X, names), "ward", connectivity=other),
            linkage(X, "ward", connectivity=graph),
        )


@pytest.mark.parametrize("method", BY_EDGES)
@needs_x86_scipy
def test_given_distances_in_any_form_give_the_rows_tree(method):
    X, graph = sample("random")
    expected, D = linkage(X, method, connectivity=graph), squareform(pdist(X))
    is_edge = (graph + graph.T).toarray() != 0
    for y in (pdist(X), D, np.where(is_edge, D, np.nan), sparse.csr_array(D)):
        Z = linkage(y, method, "precomputed", connectivity=graph)
        np.testing.assert_array_equal(Z, expected)
    for stored in (D * is_edge, np.tril(D * is_edge), D * (graph.toarray() != 0)):
        for form in FORMATS:
            y = sparse.coo_array(stored).asformat(form)
            np.testing.assert_array_equal(linkage(y, method, "precomputed"), expected)


@pytest.mark.parametrize("method", BY_EDGES)
@pytest.mark.parametrize("form", FORMATS[:3])
def test_a_stored_zero_is_an_edge_and_infinity_is_none(method, form):
    y = from_edges(5, [1, 2, 3], [0, 1, 2], [0, 4, np.inf]).asformat(form)
    Z = linkage(y, method, "precomputed")
    assert Z.tolist() == [
        [0, 1, 0, 2],
        [2, 5, 4, 3],
        [3, 6, np.inf, 4],
        [4, 7, np.inf, 5],
    ]
    assert y.nnz == 3


@pytest.mark.parametrize("method", BY_EDGES)
def test_negated_similarities_and_extreme_distances_are_taken(method):
    X, graph = sample("random")
    D, graph = squareform(pdist(X)), graph.toarray() != 0
    graph[-1] = graph[:, -1] = False
    for values in (D - D.max() - 1, D / D.max() * 1.7e308):
        Z = linkage(sparse.csr_array(values * graph), method, "precomputed")
        assert_merges_follow_the_graph(Z, values, graph, method)


def test_the_diagonal_of_an_images_gradients_is_ignored():
    image = np.random.default_rng(0).random((5, 6))
    np.testing.assert_array_equal(
        linkage(img_to_graph(image), "average", "precomputed"),
        linkage(image.reshape(-1, 1), "average", connectivity=grid_to_graph(5, 6)),
    )


def stored(*values, rows=(0, 1, 2), columns=(1, 2, 3)):
    return from_edges(4, rows, columns, values)


GIVEN = {"metric": "precomputed", "connectivity": None}


@pytest.mark.parametrize(
    ("y", "options", "message"),
    [
        (ROWS, {"method": "centroid"}, "must be one of 'single', .*'ward', not"),
        (ROWS, {"method": "weighted"}, "On a graph, method"),
        (ROWS, {"algorithm": "matrix"}, "algorithm='matrix' cannot be used on a graph"),
        (ROWS, {"method": "ward", "metric": "cosine"}, "Euclidean"),
        (ROWS, {"method": "ward", "w": [2]}, "no options of the metric"),
        (pdist(ROWS), {"method": "ward"}, "needs rows"),
        (PATH, GIVEN | {"method": "ward"}, "needs rows"),
        (PATH, GIVEN | {"optimal_ordering": True}, "every pair"),
        (ROWS, {"connectivity": np.eye(3)}, r"shape \(4, 4\).* has shape \(3, 3\)"),
        (ROWS, {"connectivity": grid_to_graph}, "is of type function"),
        (ROWS, {"connectivity": PATH * 1j}, "real numbers"),
        (ROWS, {"connectivity": stored(1, np.nan, 1)}, "NaN.* observations 1 and 2"),
        (ROWS * 3e307 - [[1e308], [0], [0], [0]], {}, "too large"),
        (ROWS, {"metric": lambda u, v: np.inf}, "must be finite"),
        (sparse.csr_array((4, 3)), GIVEN, "square"),
        (stored(1, np.nan, 1), GIVEN, "nan for observations 1 and 2"),
        (stored(1, 1, -1), GIVEN, "-1.* for observations 2 and 3"),
        (PATH + 2 * PATH.T, GIVEN, r"y\[0, 1\] is 1.0 and y\[1, 0\] is 2.0"),
        (PATH / 2 + sparse.eye_array(4), GIVEN, "similarities"),
        (ROWS @ ROWS.T, {"metric": "precomputed"}, r"y\[1, 1\] is 25"),
        (PATH, GIVEN | {"connectivity": np.ones((4, 4))}, "0 and 2, but y stores no"),
    ],
)
def test_a_refusal_names_its_cause(y, options, message):
    with pytest.raises(ValueError, match=message):
        linkage(y, **{"connectivity": PATH} | options)


def test_the_leaves_can_be_ordered():
    X, graph = sample("random")
    Z = linkage(X, "average", connectivity=graph)
    np.testing.assert_array_equal(
        linkage(X, "average", optimal_ordering=True, connectivity=graph),
        hierarchy.optimal_leaf_ordering(Z, X),
    )


@pytest.mark.parametrize("method", GRAPH_METHODS)
def test_the_threads_change_nothing(method):
    X, graph = sample("grid", 4000, 200)
    np.testing.assert_array_equal(
        *(linkage(X.round(), method, connectivity=graph, n_jobs=k) for k in (1, 3))
    )


@pytest.mark.parametrize("method", ["average", "ward"])
def test_a_graph_that_cannot_fit_is_refused_at_once(method, monkeypatch):
    monkeypatch.setattr(limits, "_TRIVIAL_BYTES", 0)
    monkeypatch.setattr(limits, "available_memory", lambda: 40_000)
    X, graph = sample("path", 400)
    with pytest.raises(MemoryError, match="400 observations and 399 edges"):
        linkage(X, method, connectivity=graph)


def test_a_signal_stops_ward_on_a_hub():
    X, graph = sample("star", 200_000)

    with interrupted_after(0.3) as caught:
        linkage(X, "ward", connectivity=graph)
    assert any("constrained_ward" in str(entry.path) for entry in caught.traceback)
