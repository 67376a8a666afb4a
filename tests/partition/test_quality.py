"""Silhouettes and the elbow table, against R and scikit-learn, and their plots."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy.spatial.distance import pdist, squareform
from sklearn import metrics
from sklearn.datasets import load_iris

import agglo
from agglo import plot
from support import reference, reference_file


def test_matches_r():
    found = reference("silhouette")
    X = pd.read_csv(reference_file(found["input"])).select_dtypes("float")
    for name, case in found["cases"].items():
        metric = "cityblock" if "manhattan" in name else "euclidean"
        widths = agglo.silhouette(X, case["labels"], metric)
        np.testing.assert_allclose(widths, case["width"], atol=1e-13)


@pytest.mark.parametrize(("n", "d", "k"), [(2300, 3, 2), (1100, 2, 600), (300, 900, 7)])
@pytest.mark.parametrize("metric", ["euclidean", "cosine", "canberra"])
def test_rows_and_distances_match_scikit_learn(n, d, k, metric):
    rng = np.random.default_rng(0)
    X, labels = rng.normal(size=(n, d)), rng.integers(0, k, n)
    square = squareform(pairs := pdist(X, metric))
    expected = metrics.silhouette_samples(square, labels, metric="precomputed")
    for y, name in [(X, metric), (pairs, "euclidean"), (square, "precomputed")]:
        widths = agglo.silhouette(y, labels, name, n_jobs=1)
        np.testing.assert_allclose(widths, expected, atol=1e-9)
    np.testing.assert_array_equal(
        *(agglo.silhouette(X, labels, metric, n_jobs=jobs) for jobs in (1, 3))
    )


@pytest.mark.parametrize("metric", ["euclidean", "sqeuclidean", "correlation"])
@pytest.mark.parametrize(("apart", "unit"), [(0, 1), (30, 1e-190), (1e9, 1e200)])
def test_wide_rows_lose_no_digits(metric, apart, unit):
    rng = np.random.default_rng(0)
    X, labels = rng.normal(size=(700, 150)), rng.integers(0, 6, 700)
    X[600:] = X[:100]
    if metric != "correlation":
        X += 1.7e9 + apart * (labels[:, None] % 2)
    # A power of two scales exactly.
    widths = agglo.silhouette(X * 2.0 ** np.frexp(unit)[1], labels, metric)
    square = squareform(pdist(X, metric))
    expected = metrics.silhouette_samples(square, labels, metric="precomputed")
    np.testing.assert_allclose(widths, expected, rtol=0, atol=1e-11)


def test_memory_is_linear():
    X = np.random.default_rng(0).normal(size=(6000, 2))
    tracemalloc.start()
    agglo.silhouette(X, np.arange(6000) // 2)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 700 * len(X)


@pytest.mark.parametrize(("unit", "origin"), [(1e200, 0), (1e-190, 0), (1, 1.7e9)])
def test_neither_unit_nor_origin_matters(unit, origin):
    X = np.array([[0], [2], [10]]) * unit + origin
    np.testing.assert_allclose(agglo.silhouette(X, pd.Series([*"aab"])), [0.8, 0.75, 0])


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize("n", [4, 99])
def test_equal_rows_have_no_width(n, metric):
    X = np.tile([0.1, 0.7, 3], (n, 1))
    assert not agglo.silhouette(X, np.arange(n) % 2, metric).any()


def test_cosine_widths_are_exact_when_a_cluster_starts_with_an_outlier():
    rng = np.random.default_rng(0)
    labels = np.arange(1500) % 3
    X = 1 + 0.02 * rng.normal(size=(1500, 5)) + 0.05 * np.eye(3, 5)[labels]
    X[0] *= -1
    expected = metrics.silhouette_samples(X, labels, metric="cosine")
    widths = agglo.silhouette(X, labels, "cosine")
    np.testing.assert_allclose(widths, expected, rtol=0, atol=1e-11)


@pytest.mark.parametrize(
    ("y", "labels", "metric", "message"),
    [
        ([[0], [1], [2]], [0, 0, 0], "euclidean", "two clusters"),
        ([[0], [1], [2]], [0, 1], "euclidean", "each of the 3"),
        ([[0], [1], [2]], ["a", None, "b"], "euclidean", "missing value at row 1"),
        ([[0], [np.nan], [2]], [1, 1, 0], "euclidean", "row 1, column 0"),
        ([-5, 1, 2], [0, 0, 1], "euclidean", "observations 0 and 1"),
        ([[1, 0], [0, 0], [0, 1]], [1, 1, 0], "cosine", "row 1"),
        ([[1, 0], [0, 0], [0, 0]], [1, 1, 0], "braycurtis", "rows 1 and 2"),
    ],
)
def test_bad_input_is_named(y, labels, metric, message):
    with pytest.raises(ValueError, match=message):
        agglo.silhouette(y, labels, metric)


def test_elbow_matches_scikit_learn():
    X = load_iris().data
    found = agglo.elbow(X, range(1, 5))
    assert found.inertia[2] == pytest.approx(78.85144) and found.sample_size == 150
    assert np.isnan([found.silhouette[0], found.calinski_harabasz[0]]).all()
    for i in range(1, 4):
        labels = agglo.kmeans(X, i + 1).labels
        ratio = metrics.calinski_harabasz_score(X, labels)
        assert found.calinski_harabasz[i] == pytest.approx(ratio)
        assert found.silhouette[i] == pytest.approx(metrics.silhouette_score(X, labels))


def test_elbow_states_its_sample():
    found = agglo.elbow(load_iris().data, [3, 2], sample_size=100)
    assert "100 of 150 rows" in repr(found)
    assert found.silhouette == pytest.approx([0.553, 0.681], abs=0.05)
    axes = plot.elbow(found, figure=Figure()).axes
    assert axes[0].lines[0].get_ydata().tolist() == found.inertia[::-1].tolist()
    assert axes[2].get_title() == "Mean silhouette of 100 rows\nbest at k = 2"


def test_silhouette_plot_ranks_each_cluster():
    ax = Figure().add_subplot()
    plot.silhouette([0.1, -0.2, 0.7, 0.4], ["$a$", "b", "$a$", "b"], ax=ax)
    drawn = [patch.get_data().values.tolist() for patch in ax.patches]
    assert drawn == [[0.7, 0.1], [0.4, -0.2]]
    assert ax.lines[0].get_xdata()[0] == pytest.approx(0.25)


@pytest.mark.parametrize(
    "missing", [np.float64("nan"), None, np.datetime64("NaT", "D")]
)
def test_every_kind_of_missing_label_is_refused(missing):
    with pytest.raises(ValueError, match="missing value at row 2"):
        agglo.silhouette([[0], [1], [2]], np.array([1, 2, missing], object))


def test_the_default_elbow_stops_at_the_distinct_rows():
    assert agglo.elbow([[0.0], [-0.0], [1], [5]] * 9).ks.tolist() == [1, 2, 3]
    assert agglo.elbow(np.arange(30)[:, None]).ks.tolist() == [*range(1, 11)]
