"""The rule for k, and its verdict on whether the data has groups."""

import pickle

import numpy as np
import pytest
from scipy.sparse import csr_array
from scipy.spatial.distance import pdist, squareform
from sklearn.datasets import load_iris, make_circles
from sklearn.metrics import calinski_harabasz_score, silhouette_score

import agglo
from agglo import plot
from agglo.partition import choose_k
from support.segments import same_partition


def blobs(centres, sizes, seed=0):
    groups = np.repeat(np.arange(len(centres)), sizes)
    noise = np.random.default_rng(seed).normal(size=(len(groups), len(centres[0])))
    return np.asarray(centres)[groups] + noise, groups


def judge(X, method="ward", metric="euclidean", **options):
    Z = agglo.linkage(X, method, metric)
    return agglo.suggest_k(Z, "auto", y=X, method=method, metric=metric, **options)


def correlated(r, n, d):
    return r.normal(size=(n, 1)) + r.normal(size=(n, d)) / 2


CLOUDS = {
    "normal": lambda r, n, d: r.normal(size=(n, d)),
    "uniform": lambda r, n, d: r.random((n, d)),
    "correlated": correlated,
    "skewed": lambda r, n, d: np.exp(correlated(r, n, d)),
    "ratings": lambda r, n, d: r.binomial(4, 0.6, (n, d)),
    "flags": lambda r, n, d: r.integers(2, size=(n, d)),
}
SHAPES = [(40, 3), (50, 300), (150, 1), (200, 8), (300, 2), (1500, 4)]
THREE, GROUPS = blobs(9 * np.eye(3), 40)


@pytest.mark.parametrize("as_distances", [False, True])
def test_one_cloud_seldom_has_groups_and_never_strong_ones(as_distances):
    r, verdicts = np.random.default_rng(0), []
    for X in (make(r, n, d) for make in CLOUDS.values() for n, d in SHAPES):
        y = pdist(X) if as_distances else X
        verdicts.append(choose_k(agglo.linkage(X, "ward"), y=y).verdict)
    assert "strong" not in verdicts and verdicts.count("none") >= 0.9 * len(verdicts)


@pytest.mark.parametrize(
    ("centres", "sizes"),
    [
        ([[0], [9]], 30),
        ([[0, 0], [10, 0]], [970, 30]),
        ([[0, 0], [12, 0], [200, 0]], 50),  # the silhouette alone would take 2
        (10 * np.indices((4, 4)).reshape(2, -1).T, 40),
        (np.kron(np.eye(3), np.full(200, 1.5)), 20),
    ],
)
def test_separated_groups_are_counted_and_strong(centres, sizes):
    found = judge(blobs(centres, sizes)[0])
    assert (found.k, found.verdict) == (len(centres), "strong")
    assert f"has {len(centres)} well separated groups" in found.reason


@pytest.mark.parametrize("columns", [1, 3, 10])
def test_two_groups_with_a_few_rows_between_them_are_strong(columns):
    # A deep cut has small clusters in the valley. They must not connect the groups.
    centres = np.outer([0, 5.5], np.eye(columns)[0])
    tables = [blobs(centres, 300, seed)[0] for seed in range(3)]
    assert [judge(X).verdict for X in tables] == ["strong"] * 3


def test_values_that_are_mostly_rounded_are_no_groups():
    tables = np.random.default_rng(0).normal(0, [3, 0.5], (5, 1000, 2))
    tables[:, :900, 0] = tables[:, :900, 0].round()
    tables[:, 900:, 0] = tables[:, 900:, 0].round(1)
    assert [judge(X).verdict for X in tables].count("none") >= 4


def test_a_single_outlier_beside_separated_groups_is_no_cluster():
    X = np.vstack([THREE, [[9, -14, 0]]])
    found = judge(X)
    assert found.k == 3 and found.evidence["silhouette"].argmax() == 2  # at k = 4


def test_groups_that_overlap_are_weak():
    assert judge(blobs([[0, 0], [3.6, 0]], 500)[0]).verdict == "weak"


def test_rings_are_well_separated():
    found = judge(
        make_circles(800, noise=0.03, factor=0.3, random_state=0)[0], "single"
    )
    assert (found.k, found.verdict) == (2, "strong")


def test_the_cut_goes_past_outliers_to_keep_the_groups_apart():
    X = np.vstack([THREE, 60 * np.eye(3), -60 * np.eye(3)])
    labels = agglo.cut(agglo.linkage(X, "average"), judge(X, "average").k)
    assert same_partition(labels[: len(THREE)], GROUPS)


@pytest.mark.parametrize(
    ("method", "metric"), [("ward", "euclidean"), ("average", "cityblock")]
)
def test_the_silhouettes_are_scikit_learns(method, metric):
    X = load_iris().data
    found, Z = judge(X, method, metric), agglo.linkage(X, method, metric)
    cuts = agglo.cut(Z, found.evidence["k"]).T
    expected = [silhouette_score(X, labels, metric=metric) for labels in cuts]
    np.testing.assert_allclose(found.evidence["silhouette"], expected)
    assert f"k = {found.k} has the highest mean silhouette" in found.reason


def test_every_form_of_the_data_gives_the_same_evidence():
    X = blobs(9 * np.eye(3), 400)[0]  # more than are sampled
    Z, expected = agglo.linkage(X, "ward"), judge(X)
    for y, options in [
        (pdist(X), {}),
        (squareform(pdist(X)), {"metric": "precomputed"}),
        (csr_array(X), {}),
        (X * 1e-200, {"n_jobs": 1}),
        (X, {"metric": "minkowski", "p": 2}),
    ]:
        found = choose_k(Z, y=y, **options)
        assert (found.k, found.verdict) == (3, "strong")
        np.testing.assert_allclose(
            found.evidence["silhouette"], expected.evidence["silhouette"]
        )


@pytest.mark.parametrize("size", [40, 400])
def test_rows_that_weigh_nothing_are_no_group(size):
    X, groups = blobs(12 * np.eye(6), size)
    weights = np.where(groups < 3, 1, 1e-9)
    found = choose_k(agglo.linkage(X, "ward", weights=weights), y=X, weights=weights)
    assert (found.k, found.verdict) == (3, "strong")


def test_the_range_is_kept_and_the_reason_says_what_it_costs():
    found = judge(THREE, max_k=2)
    assert found.k == 2 and "joins some of them" in found.reason
    assert judge(THREE, min_k=12).evidence["k"].tolist() == [12]


def test_heights_alone_give_no_verdict():
    found = choose_k(agglo.linkage(THREE, "ward"))
    assert (found.k, found.verdict) == (3, None)
    assert choose_k(agglo.linkage(THREE, "average"), method="average").k == 3
    Z = agglo.linkage(X := load_iris().data, "ward")
    found = choose_k(Z)
    expected = [calinski_harabasz_score(X, agglo.cut(Z, k)) for k in range(2, 11)]
    np.testing.assert_allclose(found.evidence["calinski_harabasz"], expected)
    assert found.k == 2 + np.argmax(expected)


@pytest.mark.parametrize("X", [[[0], [1]], [[0], [1], [5]], np.ones((40, 3))])
def test_tiny_and_constant_tables_have_no_groups(X):
    found = judge(X)
    assert (found.k, found.verdict) == (2, "none")


def test_a_forest_is_cut_into_its_parts():
    Z = agglo.linkage(THREE, "single", max_height=4)
    assert choose_k(Z, y=THREE, method="single").k == 3


def test_a_suggestion_prints_and_plots():
    found = judge(THREE)
    assert "Evidence of groups: strong" in repr(found)
    assert len(plot.inertia(found).patches) == len(found.evidence["k"])


def test_mixed_finds_a_far_group_that_the_sample_misses():
    X = blobs([[0, 0], [30, 0], [15, 200]], [30_000, 30_000, 20])[0]
    assert sorted(agglo.mixed(X).sizes) == [20, 30_000, 30_000]


def test_mixed_with_k_given_reads_the_rows_only_when_asked():
    X = THREE.copy()
    result, unread = agglo.mixed(X, 2), agglo.mixed(X, 2)
    copied = pickle.loads(pickle.dumps(result))
    assert (copied.suggestion.k, copied.suggestion.verdict) == (3, "strong")
    X *= 2
    assert result.suggestion.verdict == "strong"
    assert (unread.suggestion.k, unread.suggestion.verdict) == (3, None)


def test_dask_gives_the_suggestion_of_the_same_rows_in_memory():
    array = pytest.importorskip("dask.array")
    X = blobs(9 * np.eye(4), 600)[0]
    found = agglo.mixed(array.from_array(X, chunks=(900, 4))).suggestion
    assert (found.k, found.reason) == (4, agglo.mixed(X).suggestion.reason)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"rule": "gap", "y": THREE}, TypeError, 'rule="auto"'),
        ({"y": THREE[1:]}, ValueError, "120 leaves, but y has 119"),
        ({"y": THREE, "methd": "ward"}, TypeError, "methd"),
        ({"weights": GROUPS + 1}, TypeError, "without y"),
        ({"y": THREE, "leaves": GROUPS - 1}, ValueError, "leaves must"),
        ({"y": THREE * [1, 1, np.nan]}, ValueError, "NaN"),
        ({"y": pdist(THREE) * np.nan}, ValueError, "observations 0 and 1"),
    ],
)
def test_bad_arguments_are_named(options, error, message):
    with pytest.raises(error, match=message):
        agglo.suggest_k(agglo.linkage(THREE, "ward"), **{"rule": "auto"} | options)
