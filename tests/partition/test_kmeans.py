"""k-means and k-medians against R, their definitions and a plain Lloyd loop."""

import os
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist
from sklearn.datasets import load_iris

import agglo
from agglo.partition import backend, group_means, nearest
from support import reference, reference_file
from support.platforms import needs_fork

DTYPES = [np.float64, np.float32]
PAIRS = np.array([[0.0], [1], [10], [11]])


@pytest.fixture(autouse=True)
def bounds_for_each_centre_from_64_columns(monkeypatch):
    """Reach Elkan's bounds on tables that are small enough for a slow reference."""
    monkeypatch.setattr(backend, "_MANY_PRODUCTS", 0)


def blobs(n, d, seed=0, groups=6):
    rng = np.random.default_rng(seed)
    return rng.normal(size=(n, d)) + rng.normal(size=(groups, d))[np.arange(n) % groups]


def plain_lloyd(X, centres, steps, metric="sqeuclidean", average=np.mean):
    X = X.astype(float)
    labels = cdist(X, centres, metric).argmin(axis=1)
    for _ in range(steps):
        centres = np.array([average(X[labels == c], 0) for c in range(len(centres))])
        labels = cdist(X, centres, metric).argmin(axis=1)
    return labels, centres


@pytest.mark.parametrize(
    "name",
    [
        *["tutorial_lloyd", "near_optimum_lloyd", "scaled_lloyd"],
        *["tutorial", "scaled_hartigan"],
    ],
)
def test_matches_r(name):
    case = reference("kmeans")["cases"][name]
    X = pd.read_csv(reference_file(case["input"]))[case["columns"]].to_numpy()
    lloyd = case["algorithm"] == "Lloyd"
    start = X[case["start_rows"]]
    result = agglo.kmeans(
        X, len(start), init=start, algorithm="lloyd" if lloyd else "hartigan"
    )
    assert (result.labels + 1).tolist() == case["cluster"]
    assert result.sizes.tolist() == case["size"]
    np.testing.assert_allclose(result.centers, case["centers"], rtol=1e-12)
    np.testing.assert_allclose(result.withinss, case["withinss"], rtol=1e-12)
    assert result.totss == pytest.approx(case["totss"], rel=1e-12)
    assert result.betweenss == pytest.approx(case["betweenss"], rel=1e-12)
    assert result.converged and (not lloyd or result.n_iter == case["iter"])


@pytest.mark.parametrize("dtype", DTYPES)
def test_defaults_find_the_best_partition_of_iris_for_every_seed(dtype):
    X = load_iris().data.astype(dtype)
    for seed in range(500):
        result = agglo.kmeans(X, 3, random_state=seed)
        assert sorted(result.sizes) == [38, 50, 62]
        assert sorted(result.withinss.round(3)) == [15.151, 23.879, 39.821]


def test_summary_names_columns_and_gives_the_explained_share():
    text = repr(agglo.kmeans(load_iris(as_frame=True).data, 3))
    for part in ["petal width (cm)", "5.006", "15.151", "39.821", "88.4%"]:
        assert part in text


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize(
    ("n", "d", "k"),
    [(5000, 1, 7), (9000, 2, 150), (5000, 7, 33), (3000, 19, 5), (2500, 70, 21)],
)
def test_bounds_change_nothing_in_lloyds_steps(n, d, k, dtype):
    X = blobs(n, d).astype(dtype)
    for fit, *rule in [(agglo.kmeans,), (agglo.kmedians, "cityblock", np.median)]:
        labels, centres = plain_lloyd(X, X[:k], 12, *rule)
        result = fit(X, k, init=X[:k], max_iter=12)
        np.testing.assert_array_equal(result.labels, labels)
        np.testing.assert_allclose(result.centers, centres, atol=1e-12)
        np.testing.assert_array_equal(result.predict(X), labels)


@pytest.mark.parametrize("seed", range(12))
def test_every_row_ends_at_its_nearest_centre_on_awkward_data(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(2500, [2, 9, 64][seed % 3]))
    X = [X.round(), 1 / X**3, X + 1e9 * (X[:, :1] > 0), X.cumsum(axis=0)][seed % 4]
    weights = 10 ** rng.uniform(-6, 6, len(X))
    for fit, metric in [(agglo.kmeans, "sqeuclidean"), (agglo.kmedians, "cityblock")]:
        result = fit(X, 33, init="forgy", n_init=1, max_iter=15, weights=weights)
        costs = cdist(X, result.centers, metric)
        own = costs[range(len(X)), result.labels]
        np.testing.assert_allclose(own, costs.min(axis=1), rtol=1e-13)
        assert result.inertia == pytest.approx(own @ weights) and result.sizes.all()


@pytest.mark.parametrize("d", [3, 80])
@pytest.mark.parametrize("metric", ["euclidean", "cityblock"])
def test_the_first_centre_wins_a_tie(d, metric):
    X = np.random.default_rng(0).integers(0, 3, (2000, d))
    expected = cdist(X, X[:20], metric).argmin(axis=1)
    np.testing.assert_array_equal(nearest(X, X[:20], metric), expected)


@pytest.mark.parametrize("d", [2, 64])
@pytest.mark.parametrize("far", [1.7e9, 1e30])
def test_a_distant_group_does_not_blur_the_others(d, far):
    X = blobs(1500, d)
    X[-1] = far
    start = X[[0, 1, 2, 3, 4, -1]]
    labels, centres = plain_lloyd(X, start, 8)
    result = agglo.kmeans(X, 6, init=start, max_iter=8)
    np.testing.assert_array_equal(result.labels, labels)
    np.testing.assert_allclose(result.centers, centres, atol=1e-12)


@pytest.mark.parametrize("d", [3, 64])
def test_hartigan_leaves_no_single_move_that_helps(d):
    X, w = blobs(300, d), np.random.default_rng(1).uniform(0.5, 2, 300)
    options = {"init": X[:25], "weights": w}
    result = agglo.kmeans(X, 25, algorithm="hartigan", **options)
    assert result.converged
    assert result.inertia < agglo.kmeans(X, 25, algorithm="lloyd", **options).inertia
    costs, own = cdist(X, result.centers, "sqeuclidean"), (range(300), result.labels)
    mass = result.weights[result.labels]
    saving = costs[own] * mass / np.maximum(mass - w, 1e-9)
    price = costs * result.weights / (result.weights + w[:, None])
    price[own] = np.inf
    assert (price.min(axis=1) >= saving * (1 - 1e-9)).all()


@pytest.mark.parametrize("unit", [1, 1e-150, 1e90])
@pytest.mark.parametrize("dtype", DTYPES)
def test_few_long_rows_find_their_groups(unit, dtype):
    X = blobs(60, 900).astype(dtype) * (unit if dtype is np.float64 else 1)
    result = agglo.kmeans(X, 6, weights=np.arange(1, 61))
    assert len(set(zip(result.labels, np.arange(60) % 6, strict=True))) == 6
    members = result.labels == 0
    mean = np.average(X[members], axis=0, weights=np.arange(1, 61)[members])
    np.testing.assert_allclose(result.centers[0], mean, rtol=1e-9)


@pytest.mark.parametrize("sentinel", [-9999, 1e7, -1e12, 1e30])
def test_a_sentinel_hides_no_group_among_few_long_rows(sentinel):
    X = blobs(61, 900)
    X[0] = sentinel
    labels = agglo.kmeans(X, 7).labels
    assert len(set(zip(labels[1:], np.arange(60) % 6, strict=True))) == 6


@pytest.mark.parametrize("fit", [agglo.kmeans, agglo.kmedians])
def test_whole_weights_act_as_repeated_rows(fit):
    X, w = blobs(200, 3), np.random.default_rng(0).integers(1, 4, 200)
    weighted = fit(X, 9, init=X[:9], weights=w)
    repeated = fit(X.repeat(w, axis=0), 9, init=X[:9])
    np.testing.assert_array_equal(weighted.labels.repeat(w), repeated.labels)
    np.testing.assert_allclose(weighted.centers, repeated.centers, atol=1e-14)
    np.testing.assert_allclose(weighted.withinss, repeated.withinss)
    np.testing.assert_array_equal(weighted.weights, repeated.sizes)
    assert weighted.totss == pytest.approx(repeated.totss)


def test_kmedians_adds_cityblock_distances():
    X = blobs(400, 3).round()
    result = agglo.kmedians(X, 4)
    for c, centre in enumerate(result.centers):
        np.testing.assert_array_equal(centre, np.median(X[result.labels == c], axis=0))
    assert result.inertia == np.abs(X - result.centers[result.labels]).sum()
    assert result.totss == np.abs(X - np.median(X, axis=0)).sum()


@pytest.mark.parametrize(
    ("fit", "d", "options"),
    [
        (agglo.kmeans, 4, {}),
        (agglo.kmeans, 4, {"n_init": 2, "algorithm": "hartigan"}),
        (agglo.kmeans, 64, {"init": "forgy", "max_iter": 10}),
        (agglo.kmedians, 4, {}),
    ],
)
def test_a_seed_gives_the_same_bits_for_any_thread_count(fit, d, options):
    X = blobs(20_000, d)
    one, many = (fit(X, 9, n_jobs=jobs, **options) for jobs in (1, 3))
    for field in ["labels", "centers", "withinss", "totss", "n_iter"]:
        np.testing.assert_array_equal(getattr(one, field), getattr(many, field))


@pytest.mark.parametrize("fit", [agglo.kmeans, agglo.kmedians])
@pytest.mark.parametrize(
    "X", [PAIRS + 1.7e9, (PAIRS + 1e5).astype(np.float32), PAIRS * 1e-190, PAIRS * 1e90]
)
def test_neither_origin_nor_unit_matters(fit, X):
    result = fit(X, 2)
    a, b, c, d = result.labels
    assert a == b != c == d
    np.testing.assert_array_equal(result.predict(X), result.labels)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("fit", [agglo.kmeans, agglo.kmedians])
@pytest.mark.parametrize("start", [[0, 10, 100], [5, 5, 5], [-1e90, 1e50, 3]])
def test_no_cluster_ends_empty(fit, start, dtype):
    result = fit(PAIRS.astype(dtype), 3, init=np.c_[start])
    assert sorted(result.sizes) == [1, 1, 2]


@pytest.mark.parametrize("init", ["k-means++", "forgy"])
def test_rare_rows_of_a_large_table_get_their_clusters(init):
    X = np.full((50_000, 2), 0.1)
    X[[7, 30_000, 49_999], 0] = [1, 2, 3]
    result = agglo.kmeans(X, 4, init=init)
    assert sorted(result.sizes) == [1, 1, 1, 49_997] and result.inertia == 0
    with pytest.raises(ValueError, match="only 4 distinct rows"):
        agglo.kmeans(X, 5, init=init)


def test_a_small_distant_group_survives_sampling():
    X = blobs(200_000, 2, groups=1)
    X[100:105] += 1000
    for seed in range(3):
        assert 5 in agglo.kmeans(X, 3, random_state=seed, max_iter=5).sizes


def test_float32_rows_are_neither_copied_nor_changed():
    X = blobs(200_000, 30).astype(np.float32)
    X.flags.writeable = False
    tracemalloc.start()
    agglo.kmeans(X, 5, max_iter=3).predict(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.nbytes / 2


@needs_fork
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_can_fit():
    X = blobs(20_000, 3)
    inertia = agglo.kmeans(X, 4, n_jobs=2).inertia
    if (child := os.fork()) == 0:
        os._exit(agglo.kmeans(X, 4, n_jobs=2).inertia != inertia)
    assert os.waitpid(child, 0)[1] == 0


def test_predict_matches_columns_by_name():
    table = load_iris(as_frame=True).data
    result = agglo.kmeans(table, 3)
    np.testing.assert_array_equal(result.predict(table.iloc[:, ::-1]), result.labels)
    with pytest.raises(ValueError, match=r"lacks.*sepal length"):
        result.predict(table.iloc[:, 1:])


def test_predict_checks_its_rows():
    result = agglo.kmeans(PAIRS, 2, init=[[0], [10]])
    assert result.predict([[-1e12], [1e12]]).tolist() == [0, 1]
    for bad, message in [(np.nan, "NaN.*row 1"), (-np.inf, "infinity at row 1")]:
        with pytest.raises(ValueError, match=message):
            result.predict([[0], [bad]])
    with pytest.raises(ValueError, match="2 columns"):
        result.predict([[0, 1]])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"X": [[0], [np.nan]]}, "row 1, column 0"),
        ({"X": PAIRS * 1e200}, "overflow"),
        ({"X": [[1], [1], [1]]}, "only 1 distinct row"),
        ({"k": 5}, "no more than 4"),
        ({"k": 0}, "k must be at least 1"),
        ({"k": 2.5}, "whole number"),
        ({"init": "random"}, "init must be one of"),
        ({"init": [[0]]}, "init has 1 centres"),
        ({"init": [[0, 0], [1, 1]]}, "init has 2"),
        ({"algorithm": "elkan"}, "algorithm must be one of"),
        ({"weights": [1, 1, 0, 1]}, "row 2"),
        ({"n_init": 0}, "n_init"),
        ({"max_iter": 0}, "max_iter"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        agglo.kmeans(**{"X": PAIRS, "k": 2} | arguments)


def test_group_means_are_exact():
    X = np.array([[1e20], [1.0], [-1e20], [2.0], [0.1], [0.1], [0.1]])
    means, totals = group_means(X, [0, 0, 0, 0, 1, 1, 1])
    assert means.tolist() == [[0.75], [0.1]] and totals.tolist() == [4, 3]


def test_starting_centres_are_matched_to_columns_by_name():
    X = pd.DataFrame({"a": [0, 1, 10, 11], "b": [10, 11, 0, 1]})
    result = agglo.kmeans(X, 2, init=X.iloc[[0, 2], ::-1])
    assert result.labels.tolist() == [0, 0, 1, 1]


def test_medians_of_large_clusters_are_exact_even_if_a_sample_misleads():
    rng, n = np.random.default_rng(0), 12_000
    misleading = np.where(np.arange(n) % 20, rng.random(n), 9)
    X = np.c_[rng.normal(size=n), rng.integers(3, size=n), np.arange(n) % 2, misleading]
    for weights in (np.ones(n, int), rng.integers(1, 4, n), 1 + 9000 * (X[:, 0] > 3.5)):
        centre = agglo.kmedians(X, 1, init=X[:1], weights=weights).centers[0]
        np.testing.assert_array_equal(centre, np.median(X.repeat(weights, 0), axis=0))
