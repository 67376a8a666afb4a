import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.cluster.hierarchy import linkage
from scipy.spatial.distance import cdist
from sklearn import cluster
from sklearn.datasets import load_iris, make_blobs
from sklearn.metrics import adjusted_rand_score
from sklearn.metrics.pairwise import manhattan_distances
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

from agglo import (
    AgglomerativeClustering,
    FeatureAgglomeration,
    KMeans,
    KMedians,
    MixedClustering,
)

ALL = [AgglomerativeClustering, KMeans, KMedians, MixedClustering]
X, TRUTH = make_blobs(150, centers=[[0, 0], [9, 1], [3, 9]], random_state=0)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("estimator", [*ALL, FeatureAgglomeration])
def test_scikit_learn_accepts_the_estimator(estimator):
    results = check_estimator(estimator(), on_fail=None)
    failures = [
        (x["check_name"], x["exception"]) for x in results if x["status"] == "failed"
    ]
    assert failures == []


@pytest.mark.parametrize("estimator", ALL)
def test_a_pipeline_labels_new_rows(estimator):
    pipeline = make_pipeline(StandardScaler(), estimator(3)).fit(X[:100])
    assert adjusted_rand_score(pipeline.predict(X), TRUTH) == 1
    np.testing.assert_array_equal(pipeline.predict(X[:100]), pipeline[-1].labels_)


@pytest.mark.parametrize(
    "options",
    [
        {"n_clusters": 5},
        {"n_clusters": 4, "linkage": "average", "metric": "manhattan"},
        {"n_clusters": 4, "linkage": "complete", "metric": "cosine"},
        {"n_clusters": 6, "linkage": "average", "metric": manhattan_distances},
        {"n_clusters": None, "linkage": "single", "distance_threshold": 0.7},
    ],
)
def test_the_tree_and_its_cut_are_scikit_learns(options):
    ours = AgglomerativeClustering(**options).fit(X)
    theirs = cluster.AgglomerativeClustering(compute_distances=True, **options).fit(X)
    np.testing.assert_array_equal(ours.labels_, theirs.labels_)
    assert ours.n_clusters_ == theirs.n_clusters_
    np.testing.assert_allclose(ours.distances_, theirs.distances_, atol=1e-12)
    np.testing.assert_array_equal(ours.predict(X), ours.labels_)


def test_clusters_exactly_at_the_threshold_stay_apart():
    model = AgglomerativeClustering(None, linkage="single", distance_threshold=2)
    assert model.fit_predict([[0], [1], [3]]).tolist() == [0, 0, 1]


def test_precomputed_distances_with_an_ignored_row():
    model = AgglomerativeClustering(3, metric="precomputed", linkage="average")
    model.fit(cdist(X, X), sample_weight=np.arange(150) > 0)
    np.testing.assert_allclose(model.linkage_matrix_, linkage(X[1:], "average"))
    assert adjusted_rand_score(model.labels_, TRUTH) == 1
    np.testing.assert_array_equal(
        model.predict(cdist(X[:9] + 0.01, X)), model.labels_[:9]
    )


@pytest.mark.parametrize("n", [150, 3000])
def test_kmeans_ends_where_scikit_learns_does_from_the_same_start(n):
    rng = np.random.default_rng(0)
    rows, weights = rng.normal(size=(n, 3)), rng.integers(4, size=n)
    options = {"n_clusters": 4, "init": rows[:4], "n_init": 1, "tol": 0}
    ours = KMeans(**options).fit(rows, sample_weight=weights)
    theirs = cluster.KMeans(**options).fit(rows, sample_weight=weights)
    np.testing.assert_array_equal(ours.labels_, theirs.labels_)
    np.testing.assert_allclose(ours.transform(rows), theirs.transform(rows))
    assert ours.inertia_ == pytest.approx(theirs.inertia_)
    assert ours.score(rows) == pytest.approx(theirs.score(rows))


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("n", [200, 1500])
@pytest.mark.parametrize("kind", [KMeans, MixedClustering])
def test_sparse_rows_give_the_fit_of_dense_ones(kind, n, dtype):
    rows = sparse.random_array((n, 30), density=0.3, dtype=dtype, rng=0, format="csr")
    rows, weights = sparse.vstack([rows, rows[:50]]), np.arange(n + 50) % 4
    options = {"n_centers": 12} if kind is MixedClustering else {}
    ours, dense = (
        kind(5, random_state=0, **options).fit(x, sample_weight=weights)
        for x in (rows, rows.toarray())
    )
    np.testing.assert_array_equal(ours.labels_, dense.labels_)
    np.testing.assert_array_equal(ours.predict(rows), dense.labels_)
    expected = dense.transform(rows.toarray())
    np.testing.assert_allclose(ours.transform(rows), expected, rtol=1e-6, strict=True)
    assert ours.score(rows) == pytest.approx(dense.score(rows.toarray()))


@pytest.mark.parametrize("n_init", ["auto", 3])
def test_a_callable_init_makes_scikit_learns_starts(n_init):
    def init(rows, k, random_state):
        return rows[random_state.choice(len(rows), k, replace=False)]

    options = {"init": init, "n_init": n_init, "random_state": 0, "tol": 1e-4}
    ours, theirs = KMeans(9, **options).fit(X), cluster.KMeans(9, **options).fit(X)
    np.testing.assert_array_equal(ours.labels_, theirs.labels_)
    assert ours.n_iter_ == theirs.n_iter_
    assert adjusted_rand_score(MixedClustering(**options).fit_predict(X), TRUTH) == 1


def test_default_kmeans_finds_the_best_partition_of_iris():
    totals = [
        KMeans(3, random_state=s).fit(load_iris().data).inertia_ for s in range(20)
    ]
    assert totals == pytest.approx([78.851] * 20, abs=1e-3)


@pytest.mark.parametrize(
    ("model", "name"),
    [
        (AgglomerativeClustering(connectivity=np.eye(149)), "connectivity"),
        (AgglomerativeClustering(memory=5), "memory"),
        (AgglomerativeClustering(compute_full_tree="yes"), "compute_full_tree"),
        (AgglomerativeClustering(n_jobs=0), "n_jobs"),
        (FeatureAgglomeration(pooling_func="mean"), "pooling_func"),
        (AgglomerativeClustering(distance_threshold=1), "distance_threshold"),
        (KMeans(tol=-1), "tol"),
        (KMeans(init=lambda *args, **options: X[:2]), "init"),
        (KMedians(algorithm="hartigan"), "algorithm"),
    ],
)
def test_a_bad_option_is_refused_by_name(model, name):
    with pytest.raises(ValueError, match=name):
        model.fit(X)


@pytest.mark.parametrize("repeats", [5, 500])
@pytest.mark.parametrize("init", ["random", X[:5]])
def test_too_few_distinct_rows_warn_as_in_scikit_learn(repeats, init):
    with pytest.warns(UserWarning, match="only 3 distinct rows"):
        assert KMeans(5, init=init).fit(X[:3].repeat(repeats, axis=0)).inertia_ == 0


@pytest.mark.parametrize(
    "metric", ["euclidean", "cityblock", "correlation", "seuclidean", "chebyshev"]
)
@pytest.mark.parametrize("n", [60, 3300])
def test_a_new_row_takes_the_cluster_of_the_nearest_fitted_row(metric, n):
    old, new = np.split(np.random.default_rng(0).normal(size=(n + 500, 3)), [n])
    model = AgglomerativeClustering(20, metric=metric, linkage="single").fit(old)
    scales = {"V": old.var(axis=0)} if metric == "seuclidean" else {}
    closest = cdist(new, old, metric, **scales).argmin(axis=1)
    np.testing.assert_array_equal(model.predict(new), model.labels_[closest])


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize(("kind", "power"), [(KMeans, 2), (KMedians, 1)])
def test_transform_and_score_measure_the_distances(kind, power, dtype):
    rows = np.random.default_rng(0).normal(size=(2003, 70)).astype(dtype) + 1000
    model, weights = kind(19, max_iter=2, random_state=0).fit(rows), np.arange(2003)
    expected = cdist(rows, model.cluster_centers_, "minkowski", p=power)
    np.testing.assert_allclose(model.transform(rows), expected.astype(dtype))
    total = expected.min(axis=1) ** power @ weights
    assert model.score(rows, sample_weight=weights) == pytest.approx(-total)


@pytest.mark.parametrize("estimator", ALL)
def test_a_frame_is_checked_by_name_and_a_missing_value_is_located(estimator):
    frame = pd.DataFrame(X, columns=["a", "b"], copy=True)
    model = estimator(3).fit(frame)
    with pytest.raises(ValueError, match="same order"):
        model.predict(frame[["b", "a"]])
    with pytest.warns(UserWarning, match="feature names"):
        model.predict(X)
    frame.loc[7, "b"] = np.nan
    for method in {"fit", "predict", "transform", "score"} & {*dir(model)}:
        with pytest.raises(ValueError, match="row 7, column 1"):
            getattr(model, method)(frame)


def test_starting_centres_are_matched_by_name():
    frame = pd.DataFrame(X, columns=["a", "b"])
    starts = frame[:3], frame[["b", "a"]][:3]
    fits = [KMeans(3, init=start, max_iter=1).fit(frame) for start in starts]
    np.testing.assert_array_equal(*(fit.cluster_centers_ for fit in fits))


def test_kmedians_refuses_sparse_rows_with_scikit_learns_type_of_error():
    with pytest.raises(TypeError, match="sparse"):
        KMedians(2).fit(sparse.csr_array(X))


def test_tiny_distances_do_not_vanish():
    model = KMeans(2, init=[[0], [1e-200]]).fit([[0], [1e-200]])
    np.testing.assert_allclose(model.transform([[3e-200]]), [[3e-200, 2e-200]])


def test_dask_rows_are_not_gathered_unasked():
    array = pytest.importorskip("dask.array")
    with pytest.raises(ValueError, match="cannot run on Dask"):
        KMeans().fit(array.from_array(X))


def test_too_few_rows_for_the_first_stage_do_not_change_n_clusters():
    with pytest.raises(ValueError, match="only 20 distinct rows"):
        MixedClustering(3, init=X[:30]).fit(X[:20].repeat(100, axis=0))


def test_a_negative_zero_repeats_zero():
    with pytest.warns(UserWarning, match="only 2 distinct rows"):
        assert KMeans(4).fit(np.round([[0.1], [-0.1], [1], [1]])).inertia_ == 0


def test_the_cluster_of_a_tied_row_does_not_depend_on_the_other_new_rows():
    rng = np.random.default_rng(0)
    model = AgglomerativeClustering(30).fit(2 * rng.integers(60, size=(2000, 2)))
    new = rng.integers(120, size=(1000, 2))
    np.testing.assert_array_equal(model.predict(new[:300]), model.predict(new)[:300])
