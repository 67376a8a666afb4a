"""The options of a metric, and the metrics that SciPy lacks, in the estimators."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist, squareform
from sklearn.base import clone

import agglo
from agglo import AgglomerativeClustering, FeatureAgglomeration

PAIRWISE = {"missing": "pairwise"}
RNG = np.random.default_rng(0)
COMPLETE = RNG.normal(size=(90, 20))
INCOMPLETE = np.where(RNG.random(COMPLETE.shape) < 0.2, np.nan, COMPLETE)
CASES = [
    (INCOMPLETE, "correlation", PAIRWISE),
    (INCOMPLETE, "spearman", PAIRWISE),
    (INCOMPLETE, "manhattan", PAIRWISE),
    (INCOMPLETE, "nan_euclidean", None),
    (COMPLETE, "cosine", PAIRWISE),
    (COMPLETE, "spearman", None),
    (COMPLETE, "minkowski", {"p": 3}),
    (COMPLETE[:, :2] / 3, "haversine", None),
]


@pytest.mark.parametrize(("X", "metric", "params"), CASES)
@pytest.mark.parametrize("linkage", ["single", "average"])
def test_fit_and_predict_use_the_options(X, metric, params, linkage):
    model = AgglomerativeClustering(
        9, metric=metric, metric_params=params, linkage=linkage
    )
    model = clone(model).fit(X[:50])
    square = squareform(agglo.pdist(X, metric, **params or {}))
    wanted = agglo.linkage(square[:50, :50], linkage, "precomputed")
    assert_allclose(model.distances_, wanted[:, 2])
    nearest = square[50:, :50].argmin(axis=1)
    assert_array_equal(model.predict(X[50:]), model.labels_[nearest])


@pytest.mark.parametrize(("X", "metric", "params"), CASES)
def test_the_parts_of_a_graph_are_joined_under_the_same_metric(X, metric, params):
    graph = np.diag(np.arange(89) % 30 != 29, 1)
    options = {"linkage": "complete", "connectivity": graph}
    square = squareform(agglo.pdist(X, metric, **params or {}))
    model = AgglomerativeClustering(metric=metric, metric_params=params, **options)
    with pytest.warns(UserWarning, match="connected components"):
        found = model.fit(X)
        wanted = AgglomerativeClustering(metric="precomputed", **options).fit(square)
    assert_allclose(found.distances_, wanted.distances_)


def test_a_new_row_needs_a_distance_to_only_one_fitted_row():
    fitted = pd.DataFrame({"a": [0, 1, 9], "b": [None, 1, 9]}, dtype="Int64")
    model = AgglomerativeClustering(metric_params=PAIRWISE).fit(fitted)
    new = pd.DataFrame({"a": [None, None], "b": [8, None]}, dtype="Int64")
    assert model.predict(new[:1]) == model.labels_[2]
    with pytest.raises(ValueError, match="no distance for row 1"):
        model.predict(new)
    with pytest.raises(ValueError, match="infinity at row 0"):
        model.predict(new.astype(float).fillna(np.inf))


def test_columns_are_compared_on_the_rows_that_both_have():
    options = {"metric": "pearson", "metric_params": PAIRWISE, "linkage": "average"}
    model = FeatureAgglomeration(**options).fit(INCOMPLETE)
    d = squareform(1 - pd.DataFrame(INCOMPLETE).corr(), checks=False)
    assert_allclose(model.linkage_matrix_, agglo.linkage(d, "average"))


def test_a_function_is_given_the_options():
    def metric(a, b=None, *, p):
        return cdist(a, a if b is None else b, "minkowski", p=p)

    options = {"metric": metric, "metric_params": {"p": 1}, "linkage": "average"}
    model = AgglomerativeClustering(**options).fit(COMPLETE)
    assert_allclose(model.linkage_matrix_, agglo.linkage(COMPLETE, "average", "l1"))
    assert_array_equal(model.predict(COMPLETE), model.labels_)


def test_missing_values_and_bad_metric_params_are_refused():
    with pytest.raises(ValueError, match=r'pass metric_params=."missing": "pairwise"'):
        AgglomerativeClustering().fit(INCOMPLETE)
    with pytest.raises(ValueError, match="must be a dict"):
        AgglomerativeClustering(metric_params="pairwise").fit(COMPLETE)
    with pytest.raises(TypeError, match="max_height"):
        AgglomerativeClustering(metric_params={"max_height": 1}).fit(COMPLETE)
