"""Sparse rows give the dense rows' results."""

import os
import subprocess
import sys
import tracemalloc
from importlib.util import find_spec

import numpy as np
import pytest
import scipy.sparse as sp
from scipy.cluster import hierarchy
from scipy.spatial import distance
from sklearn.metrics import silhouette_samples

import agglo
from agglo import _core, linkage
from agglo._base import limits
from support import METHODS, ROOT
from support.graphs import from_edges
from support.platforms import interrupted_after, needs_x86_scipy
from support.routes import traced
from support.sparse import TIED, UNTIED, assert_merges_are_reciprocal, sparse_table
from support.tables import assert_same_tree

METRICS = ["euclidean", "sqeuclidean", "cosine", "cityblock", "jaccard"]
WITHOUT_MATRIX = [
    ("ward", "euclidean"), ("average", "cosine"), ("average", "sqeuclidean"),
    ("single", "cosine"), ("single", "cityblock"),
]  # fmt: skip


def random_rows(n, d, each, seed=0):
    rng = np.random.default_rng(seed)
    places = np.arange(n).repeat(each), rng.integers(d, size=n * each)
    return sp.csr_array((rng.random(n * each), places), (n, d))


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("kind", UNTIED + TIED)
def test_distances_are_those_of_the_dense_rows(kind, metric):
    X = sparse_table(kind, 90)
    expected = distance.pdist(
        X.toarray() != 0 if metric == "jaccard" else X.toarray(), metric
    )
    found = agglo.pdist(X, metric)
    slack = 1e-15 if metric == "cosine" else 0
    np.testing.assert_allclose(found, expected, rtol=1e-11, atol=slack)
    if kind in ("counts", "one-hots", "disjoint"):  # whole numbers do not round
        np.testing.assert_array_equal(found, expected)


def test_distances_of_more_rows_than_are_made_at_once():
    X = sp.hstack([random_rows(2200, 30, 2), np.arange(2200)[:, None] / 1e3])
    expected = distance.pdist(X.toarray())
    np.testing.assert_allclose(agglo.pdist(X, n_jobs=2), expected, rtol=1e-11)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("n", [2, 3, 200, 1500])
def test_every_method_gives_scipys_tree(method, n):
    X = sp.hstack([random_rows(n, 40, 4), random_rows(n, 1, 1, seed=1)])
    expected = hierarchy.linkage(X.toarray(), method)
    assert_same_tree(linkage(X, method), expected)
    assert_same_tree(linkage(X, method, algorithm="matrix"), expected)
    assert_same_tree(agglo.linkage_vector(X, method), expected)


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("method", ["single", "complete", "average", "weighted"])
@needs_x86_scipy
def test_the_matrix_keeps_scipys_ties_on_counts(method, metric):
    X = sp.csr_array(random_rows(1450, 40, 3) > 0.0)
    expected = hierarchy.linkage(X.toarray().astype(float), method, metric)
    assert_same_tree(linkage(X, method, metric, algorithm="matrix"), expected)


@pytest.mark.parametrize(
    ("kind", "method", "metric"),
    [
        (kind, method, metric)
        for kind in UNTIED + TIED
        for method, metric in WITHOUT_MATRIX
        if (kind, metric) != ("empty rows", "cosine")
    ],
)
def test_the_index_merges_nearest_clusters(kind, method, metric):
    for seed, n in enumerate((2, 17, 330)):
        X = sparse_table(kind, n, seed)
        weights = 10 ** np.random.default_rng(seed).uniform(-2, 2, n)
        for w in (None, weights):
            Z = linkage(X, method, metric, weights=w, algorithm="lists")
            assert_merges_are_reciprocal(Z, X, method, metric, w)


@pytest.mark.parametrize(("method", "metric"), WITHOUT_MATRIX[:3])
@pytest.mark.parametrize(
    ("d", "each", "sign"), [(3000, 6, 1), (3000, 6, -1), (200, 20, 1)]
)
def test_the_index_gives_the_matrixs_tree_on_any_threads(d, each, sign, method, metric):
    X = random_rows(2500, d, each)
    X.data[::2] *= sign
    Z, plan, _ = traced(X, method, metric, algorithm="lists", n_jobs=1)
    assert plan.route == "inverted"
    expected = linkage(X, method, metric, algorithm="matrix")
    np.testing.assert_allclose(
        hierarchy.cophenet(Z), hierarchy.cophenet(expected), 1e-9
    )
    threaded = linkage(X, method, metric, algorithm="lists", n_jobs=3)
    np.testing.assert_array_equal(threaded, Z)


@pytest.mark.parametrize("seed", range(12))
def test_random_shapes_values_and_weights_merge_nearest_clusters(seed):
    rng = np.random.default_rng(seed)
    n, d = rng.integers(2, 700), int(10 ** rng.uniform(0.8, 3))
    X = random_rows(n, d, rng.integers(1, min(d // 4, 12) + 1), seed)
    if rng.random() < 0.4:
        X.data = np.ceil(3 * X.data)
    if rng.random() < 0.4:
        X.data *= rng.choice([-1, 1], X.nnz)
    if rng.random() < 0.4:
        X = sp.csr_array(X.multiply(10 ** rng.uniform(-4, 4, (n, 1))))
    weights = 10 ** rng.uniform(-4, 4, n) if rng.random() < 0.4 else None
    for method, metric in WITHOUT_MATRIX[:3]:
        Z = linkage(X, method, metric, weights=weights, algorithm="lists")
        assert_merges_are_reciprocal(Z, X, method, metric, weights)


def test_rows_with_nothing_in_common_join_at_exactly_one():
    X = sp.block_diag([sparse_table("words", 200, seed) for seed in range(4)])
    Z = linkage(X, "average", "cosine", algorithm="lists")
    assert Z[-3:, 2].tolist() == [1, 1, 1]


@pytest.mark.parametrize("method", ["ward", "single", "average"])
@pytest.mark.parametrize("n", [2, 600])
def test_rows_without_any_entry_join_at_zero(method, n):
    assert not linkage(sp.csr_array((n, 7)), method)[:, 2].any()


@pytest.mark.parametrize(("method", "metric"), WITHOUT_MATRIX[:4])
def test_memory_follows_the_entries(method, metric):
    X = random_rows(8000, 2**40, 3) + random_rows(8000, 2**40, 1, seed=1)
    X = sp.hstack([X, random_rows(8000, 900, 3)], format="csr")
    tracemalloc.start()
    try:
        linkage(X, method, metric)
        assert tracemalloc.get_traced_memory()[1] < 20e6  # the matrix takes 256e6
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("metric", METRICS)
def test_silhouettes_are_scikit_learns(metric):
    X, labels = sparse_table("bias", 300), np.arange(300) % 7
    square = distance.squareform(agglo.pdist(X.toarray(), metric))
    expected = silhouette_samples(square, labels, metric="precomputed")
    found = agglo.silhouette(X, labels, metric)
    np.testing.assert_allclose(found, expected, atol=1e-12)


def test_diana_and_the_optimal_ordering_are_those_of_the_dense_rows():
    X = sparse_table("words", 120)
    assert_same_tree(agglo.divisive(X), agglo.divisive(X.toarray()))
    Z = linkage(X, "average", optimal_ordering=True)
    assert_same_tree(Z, linkage(X.toarray(), "average", optimal_ordering=True))


@pytest.mark.parametrize(
    "kind", ["words", "rare", "signed", "half full", "hub", "huge"]
)
@pytest.mark.parametrize(
    ("method", "metric"),
    [("ward", "l2"), ("average", "l1"), ("complete", "sqeuclidean"), ("single", "l2")],
)
def test_a_graph_gives_the_dense_rows_forest(kind, method, metric):
    X, rng = sparse_table(kind, 400), np.random.default_rng(1)
    graph = from_edges(400, *rng.integers(400, size=(2, 900)))
    options = {"connectivity": graph, "weights": rng.random(400) + 0.1}
    expected = linkage(X.toarray(), method, metric, **options)
    assert_same_tree(linkage(X, method, metric, **options), expected)


@pytest.mark.parametrize("kind", ["offset", "near copies"])
def test_ward_on_the_complete_graph_does_not_cancel(kind):
    X = sparse_table(kind, 80)
    Z = linkage(X, "ward", connectivity=np.ones((80, 80)))
    assert_same_tree(Z, hierarchy.linkage(X.toarray(), "ward"))


@pytest.mark.parametrize(
    ("method", "metric"), [*WITHOUT_MATRIX, ("complete", "cosine"), ("centroid", "l2")]
)
def test_max_height_gives_the_bottom_of_the_tree(method, metric):
    X = sparse_table("near copies", 2100) + random_rows(2100, 2120, 1) / 10
    whole = linkage(X, method, metric, algorithm="matrix")
    height = whole[:1500, 2].max() * (1 + 1e-7)
    Z = linkage(X, method, metric, max_height=height)
    low = np.logical_and.accumulate(whole[:, 2] <= height)
    np.testing.assert_allclose(Z[low, 2], whole[low, 2], rtol=1e-9, atol=1e-14)
    assert np.isinf(Z[~low, 2]).all()


def test_a_full_table_gives_the_dense_bits():
    X = np.random.default_rng(0).normal(size=(700, 4)) * [1, 0, 1, 1]
    Z, plan, _ = traced(sp.csc_matrix(X), "ward", algorithm="tree")
    assert plan.route == "tree"
    np.testing.assert_array_equal(Z, linkage(X, "ward", algorithm="tree"))


def test_aliases_and_minkowskis_special_cases_are_taken():
    X = sparse_table("words", 30)
    expected = linkage(X, "average", "cityblock")
    assert_same_tree(linkage(X, "average", "minkowski", p=1), expected)
    assert_same_tree(agglo.linkage_vector(X, "average", "minkowski", 1), expected)
    assert agglo.linkage_vector(X[:1]).shape == (0, 4)
    assert agglo.pdist(X[:1]).shape == (0,)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (
            {"metric": "correlation"},
            "must be one of euclidean.*not metric 'correlation'",
        ),
        ({"metric": lambda u, v: 0}, "not a function"),
        ({"metric": "cosine", "w": np.ones(620)}, r"with the options \['w'\]"),
        ({"metric": "cosine"}, "undefined for row 0 of y.*the 150 such rows"),
        ({"method": "ward", "metric": "cosine"}, "requires the distance metric"),
        ({"algorithm": "tree"}, "k-d tree needs dense rows"),
        ({"method": "complete", "algorithm": "lists"}, "except under single"),
    ],
)
def test_what_cannot_be_done_is_named(options, message):
    with pytest.raises(ValueError, match=message):
        linkage(sparse_table("empty rows", 600), **options)


def test_too_wide_a_range_is_refused():
    X = sparse_table("words", 30)
    X.data[X.indptr[4]] = 1e300
    with pytest.raises(ValueError, match=r"1e\+300 in row 4.*range is too wide"):
        linkage(X)


def test_a_graph_of_distances_is_not_taken_for_rows():
    ring = from_edges(30, np.arange(30), (np.arange(30) + 1) % 30)
    with pytest.raises(ValueError, match="like a matrix of distances"):
        linkage(ring + ring.T)
    assert linkage(ring + ring.T, metric="euclidean").shape == (29, 4)
    with pytest.raises(ValueError, match="which is a graph"):
        agglo.silhouette(ring, np.arange(30) % 2, "precomputed")


def test_a_matrix_that_cannot_fit_is_refused_with_a_way_out(monkeypatch):
    monkeypatch.setattr(limits, "available_memory", lambda: 2**27)
    with pytest.raises(MemoryError, match="except under single"):
        linkage(random_rows(50_000, 9000, 2), "complete")


@pytest.mark.parametrize("method", ["ward", "single"])
def test_a_signal_stops_a_long_call(method):
    X = random_rows(150_000, 60, 3)

    with interrupted_after(0.5) as caught:
        linkage(X, method)
    assert any(str(entry.path).endswith(".pyx") for entry in caught.traceback)


EVERY_KIND = """
import hashlib, agglo
from support.sparse import TIED, UNTIED, sparse_table
digest = hashlib.sha256()
for kind in UNTIED + TIED[:3]:
    X = sparse_table(kind, 600)
    for pair in (("ward", "l2"), ("average", "cosine"), ("single", "l1")):
        digest.update(agglo.linkage(X, *pair, algorithm="lists").tobytes())
print(digest.hexdigest())
"""


def test_every_instruction_set_gives_the_same_bits():
    module = "agglo._core.linkage.sparse.sparse_space"
    built = [level for level in _core.USABLE_LEVELS if find_spec(f"{module}_{level}")]
    if len(built) < 2:
        pytest.skip("only one instruction set can run")
    digests = {
        subprocess.check_output(
            [sys.executable, "-c", EVERY_KIND],
            env=os.environ | {"AGGLO_CPU": level},
            cwd=ROOT / "tests",
        )
        for level in built
    }
    assert len(digests) == 1


def test_fclusterdata_takes_sparse_rows():
    X = sp.random_array((60, 50), density=0.2, rng=0)
    options = {"criterion": "maxclust", "method": "ward"}
    expected = hierarchy.fclusterdata(X.toarray(), 5, **options)
    assert (agglo.hierarchy.fclusterdata(X, 5, **options) == expected).all()
