import json

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy.cluster import hierarchy as scipy
from scipy.sparse import csr_array
from scipy.spatial.distance import pdist, squareform
from scipy.stats import zscore
from sklearn.datasets import load_breast_cancer

import agglo
from agglo import dynamic_cut
from support import REFERENCE
from support.trees import sample_trees

CASES = json.loads((REFERENCE / "dynamic_cut.json").read_text(encoding="utf-8"))[
    "cases"
]
X = zscore(load_breast_cancer().data, ddof=1)
FEW = X[:120, :6]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["call"][31:])
def test_the_labels_are_rs(case):
    y = pdist(X, case["metric"])
    Z = scipy.linkage(y, case["method"])
    options = {name: case[name] for name in ("min_size", "deep_split")}
    for found in (
        dynamic_cut(Z, y, **options),
        dynamic_cut(Z, squareform(y), n_jobs=1, **options),
        dynamic_cut(Z, X, case["metric"], n_jobs=3, **options),
    ):
        assert_array_equal(found + 1, case["labels"])


@pytest.mark.parametrize(
    ("metric", "options"),
    [
        ("seuclidean", {}),
        ("mahalanobis", {}),
        ("minkowski", {"p": 3}),
        ("cityblock", {"w": np.arange(1.0, 7)}),
        (lambda u, v: abs(u - v).max(), {}),
    ],
)
def test_rows_give_the_labels_of_their_distances(metric, options, monkeypatch):
    y = pdist(FEW, metric, **options)
    Z = scipy.complete(y)
    expected = dynamic_cut(Z, y, min_size=5, deep_split=3)
    assert expected.max() > 2
    monkeypatch.delattr("agglo._base.distances._new_condensed")  # no matrix is made
    found = dynamic_cut(Z, FEW, metric, min_size=5, deep_split=3, **options)
    assert_array_equal(found, expected)


def test_sparse_rows_other_scales_and_exchanged_children_change_nothing():
    rows = X.clip(0) + np.eye(len(X), 30)[::-1] + (np.arange(30) == 0)
    Z = agglo.linkage(rows, "average", "cosine")
    expected = dynamic_cut(Z, rows, "cosine", min_size=8)
    assert expected.max() > 2
    assert_array_equal(dynamic_cut(Z, csr_array(rows), "cosine", min_size=8), expected)
    exchanged = Z[:, [1, 0, 2, 3]]
    assert_array_equal(dynamic_cut(exchanged, rows, "cosine", min_size=8), expected)
    Z = scipy.ward(X)
    for scale in (2.0**-600, 2.0**600):
        found = dynamic_cut(Z * [1, 1, scale, 1], X * scale, "euclidean")
        assert_array_equal(found, dynamic_cut(Z, X, "euclidean"))


def test_no_cluster_spans_two_parts_of_a_forest():
    part = np.arange(len(X)) % 2
    square = np.where(part[:, None] == part, squareform(pdist(X, "cosine")), np.inf)
    labels = dynamic_cut(agglo.linkage(square, "average", "precomputed"), square)
    assert labels.max() > 2
    assert all(len(set(part[labels == c])) == 1 for c in range(labels.max() + 1))


def test_clusters_of_any_tree_are_large_enough_and_sorted_by_size():
    for Z in sample_trees():
        y = scipy.cophenet(Z.copy())
        for min_size in (1, 3, 10**12):
            labels = dynamic_cut(Z, y, min_size=min_size, deep_split=4)
            sizes = np.bincount(labels[labels >= 0])
            assert (sizes >= min_size).all()
            assert (np.diff(sizes) <= 0).all()


@pytest.mark.parametrize(
    ("y", "options", "error", "message"),
    [
        (FEW, {}, ValueError, "Name the metric"),
        (pdist(FEW[1:]), {}, ValueError, "120 leaves, but y has 119"),
        (pdist(FEW), {"deep_split": 5}, ValueError, "deep_split must be from 0 to 4"),
        (pdist(FEW), {"min_size": 0}, ValueError, "min_size must be at least 1"),
        (pdist(FEW), {"deepsplit": 2}, TypeError, "deepsplit"),
        (FEW, {"metric": lambda u, v: np.nan}, ValueError, "gives nan for obs"),
        (FEW, {"metric": lambda u, v: 1 / 0}, ZeroDivisionError, "division"),
    ],
)
def test_bad_arguments_are_named(y, options, error, message):
    with pytest.raises(error, match=message):
        dynamic_cut(scipy.ward(FEW), y, **options)
