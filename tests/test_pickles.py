"""Pickles that version 1.0.0 made of fits to `TABLE` still load and work."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy.cluster import hierarchy
from sklearn.base import clone

from support import ROOT
from support.segments import same_partition

CORNERS = np.array([[0, 0], [10, 0], [0, 20]])
GROUPS = np.arange(12) // 4
SQUARE = np.array([[0, 0], [0, 1], [1, 0], [1, 1.0]])
TABLE = pd.DataFrame(np.tile(SQUARE, (3, 1)) + CORNERS[GROUPS], columns=["x", "y"])


def load(name):
    return pickle.loads((ROOT / "tests/pickles" / f"{name}.pickle").read_bytes())


@pytest.mark.parametrize(
    "name", ["kmeans_result", "kmedians_result", "mixed_result", "mixed_unconsolidated"]
)
def test_a_result_prints_and_predicts(name):
    result = load(name)
    assert same_partition(result.labels, GROUPS)
    np.testing.assert_array_equal(result.centers[result.labels], CORNERS[GROUPS] + 0.5)
    np.testing.assert_array_equal(
        result.predict(TABLE[["y", "x"]] + 0.1), result.labels
    )
    assert "3 clusters of sizes 4, 4, 4" in repr(result)
    assert not name.startswith("mixed") or result.suggestion.k == 3


@pytest.mark.parametrize(
    "name", ["KMeans", "KMedians", "MixedClustering", "AgglomerativeClustering"]
)
def test_an_estimator_predicts_and_fits_again(name):
    model = load(name)
    assert repr(model).startswith(name) and same_partition(model.labels_, GROUPS)
    np.testing.assert_array_equal(model.predict(TABLE + 0.1), model.labels_)
    if name != "AgglomerativeClustering":
        np.testing.assert_array_equal(model.transform(TABLE).argmin(1), model.labels_)
    for again in model, clone(model):
        assert same_partition(again.fit_predict(TABLE), GROUPS)


def test_a_tree_of_nodes_is_scipys():
    root, expected = load("ClusterNode"), hierarchy.to_tree(hierarchy.ward(TABLE))
    assert root.pre_order() == expected.pre_order()
    assert root.get_left().dist == pytest.approx(expected.get_left().dist)
