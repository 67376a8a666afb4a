"""`stability`, against R's fpc and against its definition."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.cluster import hierarchy
from scipy.spatial.distance import pdist, squareform

import agglo
from agglo.partition.bootstrap.jaccard import bounded_jaccard
from support import METHODS, reference, reference_file


def blobs(n, d=3, spread=3.0):
    rng = np.random.default_rng(n)
    classes = np.arange(n) % 3
    return rng.normal(size=(n, d)) + spread * np.eye(3, d)[classes], classes


def by_definition(y, labels, method, n_boot):
    """Repeat the samples of seed 0 with SciPy's trees and Python's sets."""
    square, n, k = squareform(y), len(labels), labels.max() + 1
    totals = np.zeros(k)
    for i in range(n_boot):
        sample = np.unique(np.random.default_rng([0, i]).integers(n, size=n))
        Z = hierarchy.linkage(squareform(square[np.ix_(sample, sample)]), method)
        found = dict(enumerate({row} for row in sample))
        for step, (a, b) in enumerate(Z[: len(sample) - k, :2], len(sample)):
            found[step] = found.pop(a) | found.pop(b)
        for cluster in range(k):
            ours = set(sample[labels[sample] == cluster])
            totals[cluster] += max(
                len(ours & each) / len(ours | each) for each in found.values()
            )
    return totals / n_boot


@pytest.mark.parametrize(
    "name", ["ward", "average", "complete", "single", "cityblock", "kmeans"]
)
def test_the_means_are_those_of_fpc_within_sampling_error(name):
    case = reference("clusterboot")["cases"][name]
    X = pd.read_csv(reference_file(case["input"].split(",")[0])).iloc[:, :4]
    how = ("average", name) if name == "cityblock" else (name,)
    found = agglo.stability(X, len(case["jaccard"]), *how, n_boot=300)

    assert hierarchy.is_isomorphic(found.labels, case["labels"])
    error = np.array(case["sd"]) * np.sqrt(1 / 500 + 1 / 300)
    theirs = np.array(case["labels"])[np.unique(found.labels, return_index=True)[1]] - 1
    difference = found.jaccard - np.array(case["jaccard"])[theirs]
    assert (abs(difference) <= 3.5 * error[theirs] + 0.002).all()


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("d", [3, 40])
def test_every_method_follows_the_definition(method, d):
    X, _ = blobs(70, d)
    found = agglo.stability(X, 9, method, n_boot=5)
    assert_array_equal(found.labels, agglo.cut(agglo.linkage(X, method), 9))
    assert_allclose(found.jaccard, by_definition(pdist(X), found.labels, method, 5))


@pytest.mark.parametrize("method", ["ward", "single", "average"])
def test_larger_tables_and_their_distances_follow_the_definition(method):
    X, _ = blobs(1700)
    found = agglo.stability(X, 4, method, n_boot=2)
    expected = by_definition(y := pdist(X), found.labels, method, 2)
    assert_allclose(found.jaccard, expected)
    assert_allclose(agglo.stability(y, 4, method, n_boot=2).jaccard, expected)


@pytest.mark.parametrize(
    ("metric", "options"),
    [
        ("correlation", {}),
        ("minkowski", {"p": 3}),
        ("cityblock", {"w": np.arange(1, 6)}),
        ("seuclidean", {}),
        ("mahalanobis", {}),
        (lambda u, v: abs(u - v).max(), {}),
    ],
)
def test_a_metric_and_its_options_give_what_its_distances_give(metric, options):
    X, _ = blobs(50, 5)
    found = agglo.stability(X, 4, "average", metric, n_boot=5, **options)
    y = pdist(X, metric, **options)
    assert_allclose(found.jaccard, by_definition(y, found.labels, "average", 5))
    square = agglo.stability(squareform(y), 4, "average", "precomputed", n_boot=5)
    assert_array_equal(square.jaccard, found.jaccard)


@pytest.mark.parametrize("method", ["ward", "kmeans"])
def test_a_list_of_k_threads_and_sparse_rows_change_nothing(method):
    X, _ = blobs(90)
    many = agglo.stability(X, [5, 2], method, n_boot=9, n_jobs=3)
    for j, k in enumerate([5, 2]):
        one = agglo.stability(sparse.csr_array(X), k, method, n_boot=9, n_jobs=1)
        assert_array_equal(one.labels, many.labels[:, j])
        assert_array_equal(one.jaccard, many.jaccard[j])
    other = agglo.stability(X, 5, method, n_boot=9, random_state=1)
    assert not np.array_equal(other.jaccard, many.jaccard[0])


def test_the_labels_of_kmeans_are_those_of_the_function():
    X, _ = blobs(200)
    found = agglo.stability(X, 6, "kmeans", "cosine", n_boot=1, random_state=3)
    expected = agglo.kmeans(X, 6, metric="cosine", random_state=3)
    assert_array_equal(found.labels, expected.labels)


@pytest.mark.parametrize("method", ["ward", "kmeans"])
def test_a_cluster_of_one_row_scores_only_when_it_is_drawn(method):
    found = agglo.stability([[0], [1], [5]], 3, method, n_boot=400)
    assert_allclose(found.jaccard, 1 - (2 / 3) ** 3, atol=0.08)


def test_clusters_that_only_ties_decide_are_not_stable():
    assert agglo.stability(np.ones((60, 2)), 2, "complete").jaccard.min() < 0.5


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        ((0,), {}, "k must be from 1 to 20"),
        (([],), {}, "k is empty"),
        ((2.5,), {}, "k must be a whole number"),
        ((2,), {"n_boot": 0}, "n_boot must be at least 1"),
        ((2, "means"), {}, "method must be one of .*'kmeans'"),
        ((2, "ward", "cosine"), {}, "Euclidean"),
        ((2, "kmeans", "cityblock"), {}, "takes only"),
    ],
)
def test_bad_arguments_are_named(arguments, options, message):
    with pytest.raises(ValueError, match=message):
        agglo.stability(blobs(20)[0], *arguments, **options)


def test_distances_are_not_mistaken_for_rows():
    y = pdist(blobs(20)[0])
    with pytest.raises(ValueError, match="precomputed"):
        agglo.stability(squareform(y), 2)
    with pytest.raises(ValueError, match="needs rows"):
        agglo.stability(y, 2, "kmeans")


def test_the_bounded_measure_tells_groups_from_slices_of_a_cloud():
    X, classes = blobs(20_000, spread=12)
    slices = np.where(classes == 0, 3 * (X[:, 1] > 0), classes)
    groups, sliced = bounded_jaccard(X, np.c_[classes, slices], n_boot=5)
    assert groups.min() > 0.99
    assert sliced[[0, 3]].max() < 0.75


def test_the_bounded_measure_takes_distances_and_slow_metrics_alike():
    X, classes = blobs(2050)
    expected = bounded_jaccard(X, classes, "average", "minkowski", n_boot=1, p=1)
    condensed = pdist(X, "cityblock")
    for y in condensed, squareform(condensed):
        found = bounded_jaccard(y, classes, "average", "precomputed", n_boot=1)
        assert_array_equal(found, expected)


def test_weights_count_in_the_bounded_measure():
    X = np.r_[0:20, 100:120].reshape(-1, 1)
    labels = np.r_[[1] * 5, [0] * 15, [1] * 20]  # five rows are in the wrong cluster
    light = np.r_[[1e-6] * 5, [1] * 35]
    assert bounded_jaccard(X, labels)[0].max() < 0.9
    assert bounded_jaccard(X, labels, weights=light)[0].min() > 0.999


def test_outliers_do_not_take_the_places_of_clusters_under_min_size():
    X, classes = blobs(120, spread=9)
    X = np.r_[X, 100 * np.eye(3)]
    found = agglo.stability(X, 3, "average", min_size=10, n_boot=20)
    assert_array_equal(found.labels, [*classes, -1, -1, -1])
    assert found.jaccard.min() > 0.99
    assert repr(found).count("40     1.00  stable") == 3


@pytest.mark.parametrize("k", [3, [4, 2, 3]])
def test_the_plot_has_a_dot_for_each_cluster_and_a_line_of_means(k):
    found = agglo.stability(blobs(40)[0], k, n_boot=5)
    ax = agglo.plot.stability(found, ax=Figure().add_subplot())
    by_k = sorted(found.jaccard, key=len) if np.ndim(k) else [found.jaccard]
    places, heights = ax.collections[0].get_offsets().T
    assert_array_equal(heights, np.concatenate(by_k))
    assert places.round().tolist() == [len(each) for each in by_k for _ in each]
    assert_allclose(ax.lines[0].get_ydata(), [each.mean() for each in by_k])
