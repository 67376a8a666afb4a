"""`medoids`, against the sums of SciPy's distances."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.spatial.distance import pdist, squareform

from agglo import medoids
from agglo.partition import mean_squares

RNG = np.random.default_rng(0)
LABELS = RNG.permutation(np.repeat([7, -1, 300, 2, 5], [1, 2, 3, 40, 90]))


def by_definition(X, labels, metric):
    D = squareform(pdist(X, metric))
    groups = [np.flatnonzero(labels == label) for label in np.unique(labels)]
    return [
        rows[D[np.ix_(rows, rows)].sum(axis=1).round(9).argmin()] for rows in groups
    ]


@pytest.mark.parametrize("d", [4, 70])
@pytest.mark.parametrize(
    "metric",
    [
        *("euclidean", "sqeuclidean", "cosine", "correlation", "cityblock"),
        *("seuclidean", "jensenshannon"),
    ],
)
def test_a_medoid_has_the_least_total_distance(metric, d, monkeypatch):
    monkeypatch.setattr(mean_squares, "_BAND", 500)
    X = np.random.default_rng(d).random((len(LABELS), d))
    expected = by_definition(X, LABELS, metric)
    assert medoids(X, LABELS, metric).tolist() == expected
    assert medoids(pdist(X, metric), LABELS).tolist() == expected


def test_fingerprints_and_sparse_rows_are_accepted():
    X = np.random.default_rng(0).random((len(LABELS), 900))
    bits, X[X < 0.98] = X > 0.7, 0
    assert medoids(bits, LABELS, "jaccard").tolist() == by_definition(
        bits, LABELS, "jaccard"
    )
    found = medoids(sparse.csr_array(X), LABELS, "cosine")
    assert found.tolist() == by_definition(X, LABELS, "cosine")


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_the_first_of_tied_rows_wins_in_a_single_cluster(metric):
    X = [[3, 1], [0.1, 0.1], [1, 3], [0.1, 0.1], [0.1, 0.1]]
    assert medoids(X, [0] * 5, metric).tolist() == [1]


def test_a_series_is_matched_by_index_and_text_is_sorted():
    table = pd.DataFrame({"x": [0, 1, 5, 9]}, list("pqrs"))
    labels = pd.Series(list("abbb"), list("srqp"))
    assert medoids(table, labels).tolist() == [3, 1]


def test_labels_of_another_length_are_refused():
    with pytest.raises(ValueError, match="one value for each of the 3"):
        medoids([[0], [1], [2]], [0, 1])
