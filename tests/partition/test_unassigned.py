"""The label -1, which marks the rows that are in no cluster."""

import numpy as np
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array
from scipy.spatial.distance import pdist, squareform
from sklearn.metrics import silhouette_samples

from agglo import describe, medoids, plot, silhouette

X = np.random.default_rng(0).random((120, 4))
LABELS = np.arange(120) % 4 - 1
KEPT = np.flatnonzero(LABELS >= 0)


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "jensenshannon"])
def test_they_have_no_medoid(metric):
    square = squareform(pdist(X[KEPT], metric))
    central = KEPT[medoids(square, LABELS[KEPT], "precomputed")]
    forms = [(X, metric), (pdist(X, metric), None), (csr_array(X), metric)]
    for y, name in forms[: 2 if metric == "jensenshannon" else 3]:
        assert_array_equal(medoids(y, LABELS, name), central)


def test_a_silhouette_counts_them_as_a_cluster_as_scikit_learn_does():
    assert_allclose(silhouette(X, LABELS), silhouette_samples(X, LABELS))


def test_minus_one_and_one_are_two_classes():
    assert len(medoids(X, np.where(LABELS > 0, 1, -1))) == 2


def test_labels_with_no_cluster_at_all():
    assert len(medoids(X, np.full(120, -1))) == 0


def test_they_are_described_but_have_no_centre():
    assert set(describe({"x": X[:, 0]}, LABELS)["segment"]) == {-1, 0, 1, 2}
    means = [X[np.equal(LABELS, c), :2].mean(axis=0) for c in range(3)]
    for centers in (None, means):
        ax = plot.scatter(X[:, :2], LABELS, centers=centers, ax=Figure().add_subplot())
        assert_allclose(ax.collections[-1].get_offsets(), means)
