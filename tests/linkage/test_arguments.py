"""Aliases, scales and misspelt arguments mean the same in every function."""

import numpy as np
import pandas as pd
import pytest
from scipy.cluster import hierarchy as scipy
from scipy.spatial import distance
from scipy.spatial.distance import cdist, pdist
from sklearn import cluster

import agglo
from agglo import divisive, hierarchy, linkage, linkage_vector, silhouette
from support.platforms import needs_x86_scipy
from support.tables import assert_same_tree, awkward

X = awkward("normal", 30, 4)
HALVES = np.arange(len(X)) % 2
ALIASES = {**distance._METRIC_ALIAS, "manhattan": None, "L1": None}
ALIASES.pop("kulczynski1", None)  # only older SciPy has it, and it is infinite here


@pytest.mark.parametrize("alias", ALIASES)
@needs_x86_scipy
def test_no_alias_or_scale_changes_a_result(alias):
    name = ALIASES[alias].canonical_name if ALIASES[alias] else "cityblock"
    rows, new = np.abs(X), np.abs(awkward("normal", 50, 4)[30:]) + 0.1
    powers = [0, -233, -900, 900]
    if name in [
        "dice",
        "jaccard",
        "rogerstanimoto",
        "russellrao",
        "sokalsneath",
        "yule",
    ]:
        rows, new, powers = rows >= np.median(rows, 1)[:, None], rows[:0], [0]
    elif name in ("sqeuclidean", "hamming"):
        powers = [0, -500, 500]
    pairs = pdist(rows, name)
    Z = scipy.linkage(pairs, "average")
    scales = {
        "seuclidean": {"V": np.var(rows, axis=0, ddof=1)},
        "mahalanobis": {"VI": np.linalg.pinv(np.cov(rows.T))},
    }
    nearest = cdist(new, rows, name, **scales.get(name, {})).argmin(axis=1)
    for power in powers:
        scaled = rows * 2.0**power
        model = agglo.AgglomerativeClustering(5, metric=alias, linkage="average")
        found = model.fit(scaled).linkage_matrix_
        np.testing.assert_array_equal(found[:, :2], Z[:, :2])
        np.testing.assert_array_equal(found, linkage(scaled, "average", name))
        np.testing.assert_allclose(
            silhouette(scaled, HALVES, alias), silhouette(pairs, HALVES), atol=1e-9
        )
        if len(new):
            predicted = model.predict(new * 2.0**power)
            np.testing.assert_array_equal(predicted, model.labels_[nearest])


@pytest.mark.parametrize("power", [0, -900, 900])
@pytest.mark.parametrize(
    ("alias", "name"), [("manhattan", "cityblock"), ("l2", "euclidean"), ("cos",) * 2]
)
def test_an_alias_takes_the_options_of_its_metric(alias, name, power):
    w = np.array([1.0, 2, 3, 4])
    expected = silhouette(pdist(X, name, w=w), HALVES)
    np.testing.assert_allclose(silhouette(X * 2.0**power, HALVES, alias, w=w), expected)


@pytest.mark.parametrize("metric", ["euclidean", "sqeuclidean", "cosine"])
@pytest.mark.parametrize(
    ("dtype", "power"), [("f8", -900), ("f8", 900), ("f4", -100), ("f4", 100)]
)
def test_wide_rows_have_one_silhouette_at_any_scale(metric, dtype, power):
    rows = awkward("normal", 30, 70).astype(dtype)
    expected = silhouette(pdist(rows, metric), HALVES)
    found = silhouette(np.ldexp(rows, power), HALVES, metric)
    np.testing.assert_allclose(found, expected, atol=1e-9)


@pytest.mark.parametrize("y", [X, pdist(X)])
@pytest.mark.parametrize(
    "call",
    [
        linkage,
        hierarchy.linkage,
        divisive,
        lambda y, **options: divisive(y, "bisect", **options),
        lambda y, **options: silhouette(y, HALVES, **options),
        lambda y, **options: hierarchy.optimal_leaf_ordering(linkage(X), y, **options),
        lambda y, **options: linkage_vector(X, metric="js", **options),
    ],
)
def test_a_misspelt_argument_is_not_ignored(call, y):
    with pytest.raises(TypeError, match="methd"):
        call(y, methd="bisect")


@pytest.mark.parametrize("name", ["count_sort", "distance_sort"])
def test_a_misspelt_order_is_refused(name):
    with pytest.raises(ValueError, match=f"{name} must be.*'descnding'"):
        agglo.dendrogram(linkage(X), no_plot=True, **{name: "descnding"})


@pytest.mark.parametrize("function", [hierarchy.linkage, linkage_vector])
def test_the_other_libraries_names_match_weights_by_index(function):
    table = pd.DataFrame(X).add_prefix("row ", axis=0)
    weights = pd.Series(np.arange(1, 31), table.index)
    expected = linkage(X, "ward", weights=weights.to_numpy())
    assert_same_tree(function(table, "ward", weights=weights[::-1]), expected)


def test_the_names_that_programs_use_exist():
    names = {}
    exec("from agglo import *", names)
    assert names["linkage"] is linkage
    assert set(names) - {"__builtins__"} == set(dir(agglo)) - {"__version__"}
    assert hierarchy.distance.pdist is pdist


@pytest.mark.parametrize(
    "kind", ["AgglomerativeClustering", "KMeans", "KMedians", "MixedClustering"]
)
def test_an_estimator_takes_weights_by_position(kind):
    model = getattr(agglo, kind)(2)
    rows, weights = [[0], [1], [10], [11], [500]], [1, 1, 1, 1, 0]
    labels = model.fit_predict(rows, None, weights)
    assert labels[0] == labels[1] != labels[2] == labels[3]
    if hasattr(model, "transform"):
        assert model.fit_transform(rows, None, weights)[:4].min(axis=1).max() == 0.5


@pytest.mark.parametrize(
    "read",
    [lambda Z: agglo.cut(Z, 2), agglo.dendrogram, agglo.plot.tree, hierarchy.to_tree],
)
def test_what_holds_a_tree_is_not_one(read):
    for holder, advice in [
        (agglo.AgglomerativeClustering().fit(X), "linkage_matrix_"),
        (cluster.AgglomerativeClustering().fit(X), "agglo.AgglomerativeClustering"),
        (agglo.mixed(X, 2), "attribute Z"),
    ]:
        with pytest.raises(ValueError, match=f"^Z must be a linkage.*{advice}"):
            read(holder)
