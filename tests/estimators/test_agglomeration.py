"""The estimators that cut a tree give scikit-learn's attributes, number for number."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn import cluster
from sklearn.feature_extraction.image import grid_to_graph
from sklearn.neighbors import kneighbors_graph

import agglo

LINKAGES = ["ward", "complete", "average", "single"]
r = np.random.default_rng(0)
X = r.normal(size=(240, 4))
APART = X + 30 * r.normal(size=(5, 4))[r.integers(5, size=240)]
WORDS = sparse.random_array((120, 400), density=0.1, rng=0, format="csr")


def neighbours(rows):
    return kneighbors_graph(rows, 8)


def assert_as_scikit_learn(rows, name="AgglomerativeClustering", **options):
    ours = getattr(agglo, name)(**options).fit(rows)
    dense = rows.toarray() if sparse.issparse(rows) else rows
    theirs = getattr(cluster, name)(compute_distances=True, **options).fit(dense)
    assert_allclose(ours.distances_, theirs.distances_, atol=1e-12)
    for each in "children_", "labels_", "n_clusters_", "n_connected_components_":
        assert_array_equal(getattr(ours, each), getattr(theirs, each), each)
    return ours, theirs


@pytest.mark.parametrize("linkage", LINKAGES)
@pytest.mark.parametrize("connectivity", [None, neighbours])
@pytest.mark.parametrize(
    "options",
    [
        {"n_clusters": 1},
        {"n_clusters": 13},
        {"n_clusters": 130},
        {"n_clusters": 240, "compute_full_tree": True},
        {"n_clusters": 9, "compute_full_tree": False},
        {"n_clusters": None, "distance_threshold": 1.1},
    ],
)
def test_clusters_have_scikit_learns_numbers(linkage, connectivity, options):
    assert_as_scikit_learn(X, linkage=linkage, connectivity=connectivity, **options)


@pytest.mark.parametrize("shape", [(1600, 3), (3000, 2), (2500, 40)])
@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "cosine"])
def test_single_linkage_is_numbered_alike_on_every_route(shape, metric):
    rows = np.random.default_rng(1).normal(size=shape)
    assert_as_scikit_learn(rows, n_clusters=40, linkage="single", metric=metric)


def test_a_threshold_counts_merges_where_the_tree_has_inversions():
    rows, path = [[0], [10], [0.1], [3]], np.eye(4, k=1)
    options = {"n_clusters": None, "distance_threshold": 6, "connectivity": path}
    model, _ = assert_as_scikit_learn(np.array(rows), **options)
    assert (np.diff(model.distances_) < 0).any()


@pytest.mark.filterwarnings("ignore:the number of connected")
@pytest.mark.parametrize(
    ("linkage", "metric"),
    [
        *((linkage, "euclidean") for linkage in LINKAGES),
        ("average", "manhattan"),
        ("complete", "cosine"),
        ("average", "precomputed"),
        ("average", lambda u, v: abs(u - v).max()),
    ],
)
def test_separate_components_are_joined_as_scikit_learn_joins_them(linkage, metric):
    rows = cdist(APART, APART) if metric == "precomputed" else APART
    graph = neighbours(APART)
    with pytest.warns(UserWarning, match="connectivity matrix is 5"):
        model, _ = assert_as_scikit_learn(
            rows, n_clusters=7, linkage=linkage, metric=metric, connectivity=graph
        )
    assert_array_equal(model.predict(rows[:20]), model.labels_[:20])


@pytest.mark.filterwarnings("ignore:.he number of connected")
def test_ward_on_a_masked_image_with_ties():
    mask = np.ones((40, 40), bool)
    mask[25], mask[:25, 20] = False, False
    pixels = np.random.default_rng(0).integers(4, size=(mask.sum(), 2)).astype(float)
    graph = grid_to_graph(40, 40, mask=mask)
    assert_as_scikit_learn(pixels, n_clusters=12, connectivity=graph)


@pytest.mark.filterwarnings("ignore:The number of connected")
def test_bad_input_is_named_before_components_are_joined():
    rows = APART.copy()
    options = {"linkage": "average", "connectivity": neighbours(APART)}
    rows[200] = 0
    with pytest.raises(ValueError, match="undefined for row 200"):
        agglo.AgglomerativeClustering(metric="cosine", **options).fit(rows)
    with pytest.raises(ValueError, match="must be a square matrix"):
        agglo.AgglomerativeClustering(metric="precomputed", **options).fit(rows)


def test_rows_of_no_weight_leave_the_graph():
    weights, graph = np.arange(240) % 9 > 0, neighbours(X)
    model = agglo.AgglomerativeClustering(6, connectivity=graph)
    theirs = cluster.AgglomerativeClustering(6, connectivity=graph[weights][:, weights])
    labels = model.fit_predict(X, sample_weight=weights)
    assert_array_equal(labels[weights], theirs.fit_predict(X[weights]))
    assert_array_equal(labels[~weights], model.predict(X[~weights]))


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"linkage": "single"},
        {"linkage": "average", "metric": "cosine"},
        {"linkage": "complete", "metric": "manhattan"},
        {"connectivity": neighbours(WORDS)},
        {"connectivity": np.eye(120, k=3), "linkage": "average", "metric": "cosine"},
    ],
)
@pytest.mark.filterwarnings("ignore:.he number of connected")
def test_sparse_rows_are_clustered_and_predicted_as_dense_ones(options):
    model, _ = assert_as_scikit_learn(WORDS, n_clusters=9, **options)
    new = sparse.random_array((30, 400), density=0.1, rng=1)
    metric = options.get("metric", "euclidean").replace("manhattan", "cityblock")
    closest = cdist(new.toarray(), WORDS.toarray(), metric).argmin(axis=1)
    for rows in new, new.toarray():
        assert_array_equal(model.predict(rows), model.labels_[closest])


def test_a_sparse_matrix_of_distances_is_its_own_graph():
    graph = kneighbors_graph(APART, 8, mode="distance")
    model = agglo.AgglomerativeClustering(9, metric="precomputed", linkage="single")
    expected = cluster.AgglomerativeClustering(9, linkage="single").fit_predict(APART)
    assert len({*zip(model.fit_predict(graph), expected, strict=True)}) == 9
    assert model.n_connected_components_ == 5
    new = sparse.csr_array(([3.0, 0.0], ([0, 0], [4, 77])), (2, 240))
    assert model.predict(new[:1]) == model.labels_[77]
    with pytest.raises(ValueError, match="no distance for row 1"):
        model.predict(new)
    with pytest.raises(ValueError, match=r"n_clusters is 4, but .* X form 5 parts"):
        model.set_params(n_clusters=4).fit(graph)


def test_memory_reuses_the_tree_for_another_cut(tmp_path, monkeypatch):
    model = agglo.AgglomerativeClustering(3, memory=str(tmp_path)).fit(X)
    monkeypatch.setattr("agglo.estimators.agglomeration.link_as_scipy", None)
    labels = model.set_params(n_clusters=8).fit_predict(X)
    assert_array_equal(labels, cluster.AgglomerativeClustering(8).fit_predict(X))


@pytest.mark.parametrize("pooling_func", [np.mean, np.median])
@pytest.mark.parametrize("connectivity", [None, np.eye(400, k=1)])
@pytest.mark.parametrize("rows", [WORDS, WORDS.toarray()])
def test_columns_are_pooled_as_in_scikit_learn(rows, connectivity, pooling_func):
    options = {"connectivity": connectivity, "pooling_func": pooling_func}
    ours, theirs = assert_as_scikit_learn(
        rows, "FeatureAgglomeration", n_clusters=60, **options
    )
    pooled, expected = ours.transform(rows), theirs.transform(WORDS.toarray())
    assert sparse.issparse(pooled) == sparse.issparse(rows)
    assert_allclose(sparse.csr_array(pooled).toarray(), expected)
    back = sparse.csr_array(ours.inverse_transform(pooled)).toarray()
    assert_allclose(back, theirs.inverse_transform(expected))
    assert_array_equal(ours.get_feature_names_out(), theirs.get_feature_names_out())
