"""Sparse rows give the dense rows' partitions and trees; spherical k-means."""

import pickle
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn import cluster
from sklearn.metrics import silhouette_score

import agglo


def documents(n, d, length=8, seed=0):
    """Return rows whose columns have Zipf's frequencies, and whose values never tie."""
    r = np.random.default_rng(seed)
    topics = r.integers(5, size=(n, 1))
    words = (r.zipf(1.3, (n, length)) * (1 + 2 * topics) + topics) % d
    places = np.arange(n).repeat(length), words.ravel()
    return sparse.csr_array((r.lognormal(0, 0.3, n * length), places), (n, d))


def assert_same(found, expected):
    assert_array_equal(found.labels, expected.labels)
    # Sums are exact, so only the length of a direction can be rounded differently.
    rounding = 1e-15 if found.metric == "cosine" else 0
    assert_allclose(found.centers, expected.centers, rtol=rounding)
    assert_allclose(found.withinss, expected.withinss, rtol=1e-10)
    assert found.totss == pytest.approx(expected.totss, rel=1e-10)
    assert found.n_iter == expected.n_iter


@pytest.mark.parametrize("shape", [(300, 20), (400, 3000), (9500, 150)])
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"init": "forgy", "n_init": 2},
        {"algorithm": "hartigan", "n_init": 1},
        {"metric": "cosine", "n_init": 1},
        {"tol": 0.05},
    ],
)
def test_kmeans_gives_the_dense_rows_result(shape, weighted, options):
    X, new = documents(*shape), documents(50, shape[1], seed=1)
    if "metric" in options:  # rows with no column in common would tie
        X, new = (sparse.hstack([x, 1 + x.sum(axis=1)[:, None]]) for x in (X, new))
    weights = np.random.default_rng(0).uniform(1, 9, shape[0]) if weighted else None
    found = agglo.kmeans(X, 7, weights=weights, **options)
    assert_same(found, agglo.kmeans(X.toarray(), 7, weights=weights, **options))
    assert_array_equal(found.predict(X), found.labels)
    assert_array_equal(found.predict(new), found.predict(new.toarray()))


@pytest.mark.parametrize("k", [1, 8, 9, 70])
@pytest.mark.parametrize("scale", [1, 1e-300, 1e90])
def test_starting_centres_may_use_columns_that_no_row_does(k, scale):
    X = documents(500, 5000) * scale
    start = X[:k].toarray() + np.random.default_rng(0).random((k, 5000)) * scale / 99
    start[-1] += scale  # so far off that it starts empty
    options = {"init": start, "max_iter": 5}
    assert_same(agglo.kmeans(X, k, **options), agglo.kmeans(X.toarray(), k, **options))


@pytest.mark.parametrize("form", ["coo", "csc", "lil", "dok", "bsr"])
def test_any_format_and_type_is_read(form):
    counts = (documents(200, 40) * 1000).astype(np.int32)
    found = agglo.kmeans(sparse.csr_matrix(counts).asformat(form), 4)
    assert_same(found, agglo.kmeans(counts.toarray(), 4))
    started = agglo.kmeans(counts, 4, init=counts[:4].asformat(form))
    assert_same(started, agglo.kmeans(counts, 4, init=counts[:4].toarray()))


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_the_elbow_scores_sparse_rows_in_the_metric_of_the_fit(metric):
    X = documents(200, 40)
    found, labels = (
        agglo.elbow(X, metric=metric),
        agglo.kmeans(X, 3, metric=metric).labels,
    )
    assert found.silhouette[2] == pytest.approx(
        silhouette_score(X, labels, metric=metric)
    )
    assert agglo.elbow(sparse.vstack([X[:3]] * 5)).ks.tolist() == [1, 2, 3]


def test_a_column_far_from_the_origin_costs_no_digits():
    seconds = 1.7e9 + np.random.default_rng(0).random((300, 1))
    X = sparse.hstack([documents(300, 200), seconds])
    assert_same(agglo.kmeans(X, 5), agglo.kmeans(X.toarray(), 5))
    Z = agglo.divisive(X, "bisect")
    assert_allclose(Z, agglo.divisive(X.toarray(), "bisect"), rtol=1e-9)


def test_repeated_and_empty_rows_are_exactly_at_their_centres():
    X = sparse.vstack([documents(6, 50), sparse.csr_array((1, 50))] * 30)
    assert agglo.kmeans(X, 7).inertia == 0
    assert np.count_nonzero(agglo.divisive(X, "bisect")[:, 2]) == 6
    with pytest.raises(ValueError, match="only 7 distinct rows"):
        agglo.kmeans(X, 8)
    nothing = sparse.csr_array((5, 3))
    assert agglo.kmeans(nothing, 1).centers.tolist() == [[0, 0, 0]]
    assert not agglo.divisive(nothing, "bisect")[:, 2].any()


@pytest.mark.parametrize("consolidate", [False, True])
@pytest.mark.parametrize("shape", [(600, 2000), (12_000, 100)])
def test_the_mixed_method_gives_the_dense_rows_result(shape, consolidate):
    X, options = documents(*shape), {"consolidate": consolidate, "n_centers": 20}
    found, expected = (agglo.mixed(x, 5, **options) for x in (X, X.toarray()))
    assert_allclose(found.Z, expected.Z, rtol=1e-10)
    assert_array_equal(found.leaf_centers, expected.leaf_centers)
    assert_same(found, expected)
    assert_same(found.recut(3), expected.recut(3))
    assert_array_equal(pickle.loads(pickle.dumps(found)).predict(X), found.labels)


@pytest.mark.parametrize("shape", [(2, 5), (300, 40), (700, 3000), (12_000, 200)])
def test_bisecting_gives_the_dense_rows_tree(shape):
    X = documents(*shape)
    Z = agglo.divisive(X, "bisect", "euclidean")
    assert_allclose(Z, agglo.divisive(X.toarray(), "bisect", "euclidean"), rtol=1e-9)


def test_threads_change_no_bit_even_where_rows_tie():
    X = documents(20_000, 6000).sign()
    for metric in "euclidean", "cosine":
        one, three = (
            agglo.kmeans(X, 9, metric=metric, max_iter=5, n_jobs=n) for n in (1, 3)
        )
        assert pickle.dumps(one) == pickle.dumps(three)
    assert_array_equal(*(agglo.divisive(X, "bisect", n_jobs=n) for n in (1, 3)))


def test_more_threads_take_no_more_copies_of_the_centres():
    X, peaks = documents(1000, 2000), []
    for jobs in 1, 8:
        tracemalloc.start()
        agglo.kmeans(X, 50, n_init=1, max_iter=1, n_jobs=jobs)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.5 * peaks[0]


def test_rows_that_could_not_be_made_dense_are_clustered_and_printed():
    narrow = documents(20_000, 300)
    parts = narrow.data, narrow.indices * 5000, narrow.indptr
    wide = sparse.csr_array(parts, (20_000, 1_500_000))  # 240 GB as an array
    found = agglo.kmeans(wide, 3, n_init=1)
    assert_array_equal(found.labels, agglo.kmeans(narrow, 3, n_init=1).labels)
    heaviest = found.centers.max(axis=0).argmax()
    assert str(heaviest) in repr(found).splitlines()[3].split()
    assert_array_equal(*(agglo.divisive(x, "bisect") for x in (wide, narrow)))


def test_bad_sparse_rows_are_refused_by_name():
    X = documents(20, 9).tolil()
    with pytest.raises(ValueError, match="kmedians takes no sparse"):
        agglo.kmedians(X, 2)
    with pytest.raises(ValueError, match="X has 9 columns, but init has 8"):
        agglo.kmeans(X, 2, init=np.eye(2, 8))
    X[4] = 0
    for rows in X, X.toarray():
        with pytest.raises(ValueError, match="undefined for row 4 of X"):
            agglo.kmeans(rows, 2, metric="cosine")
    X[3, 5] = np.nan
    with pytest.raises(ValueError, match="row 3, column 5"):
        agglo.kmeans(X, 2)


@pytest.mark.parametrize("n", [200, 9000])
def test_spherical_kmeans_ends_at_a_fixed_point_of_its_definition(n):
    r = np.random.default_rng(0)
    X, weights = r.normal(size=(n, 11)) + 0.3, r.uniform(1, 3, n)
    lengths = 10.0 ** r.uniform(-200, 200, (n, 1))  # which must not matter
    found = agglo.kmeans(X * lengths, 4, metric="cosine", weights=weights)
    distances = cdist(X, found.centers, "cosine")
    assert_array_equal(found.labels, distances.argmin(axis=1))
    assert_array_equal(found.predict(X), found.labels)
    assert found.inertia == pytest.approx(distances.min(axis=1) @ weights)
    units = X * (weights / np.linalg.norm(X, axis=1))[:, None]
    sums = np.eye(4)[found.labels].T @ units
    assert_allclose(found.centers, sums / np.linalg.norm(sums, axis=1)[:, None])
    assert found.totss == pytest.approx(weights.sum() - np.linalg.norm(units.sum(0)))
    assert repr(found).startswith("Spherical k-means with 4 clusters")


def test_opposite_rows_keep_a_centre_of_length_one():
    found = agglo.kmeans([[3, 0], [-1, 0]], 1, metric="cosine", init=[[0, 5]])
    assert (found.centers.tolist(), found.inertia, found.totss) == ([[0, 1]], 2, 2)


@pytest.mark.parametrize("tol", [1e-4, 1e-2, 1])
@pytest.mark.parametrize("dense", [False, True])
def test_a_tolerance_stops_where_scikit_learns_does(tol, dense):
    X = np.random.default_rng(0).normal(size=(3000, 6)).clip(0) * [1, 2, 3, 1, 1, 0]
    start, X = X[:9], X if dense else sparse.csr_matrix(X)
    ours = agglo.kmeans(X, 9, init=start, tol=tol)
    theirs = cluster.KMeans(9, init=start, tol=tol).fit(X)
    assert (ours.n_iter, ours.converged) == (theirs.n_iter_, True)
    assert_array_equal(ours.labels, theirs.labels_)


def test_mixed_holds_no_array_of_all_its_leaves_in_hashed_columns():
    X = documents(300, 64).tocoo()
    hashed = sparse.csr_array((X.data, (X.row, X.col * 1024)), (300, 2**16))
    expected = agglo.mixed(X, 2, n_centers=60, random_state=0)
    tracemalloc.start()
    found = agglo.mixed(hashed, 2, n_centers=60, random_state=0)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    leaves = pickle.loads(pickle.dumps(found)).leaf_centers
    assert peak < leaves.nbytes / 4
    assert_array_equal(leaves[:, ::1024], expected.leaf_centers)
    assert np.count_nonzero(leaves) == np.count_nonzero(expected.leaf_centers)
