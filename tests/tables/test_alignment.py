"""A Series or frame beside a table is matched with it by index, in every function."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import xarray as xr
from matplotlib.figure import Figure
from scipy.cluster import hierarchy
from scipy.spatial.distance import pdist, squareform

import agglo
from agglo.partition import group_means

RNG = np.random.default_rng(0)
N = 30
GROUP = np.arange(N) % 3
VALUES = RNG.normal(size=(N, 3)) + 4 * GROUP[:, None]
WEIGHTS = RNG.uniform(1, 9, N)
SHUFFLE = RNG.permutation(N)
NAMES = pd.Index([f"s{i}" for i in range(N)])


def colours(figure):
    images = [image.get_array() for ax in figure.axes for image in ax.images]
    dots = [each.get_facecolors() for ax in figure.axes for each in ax.collections]
    return np.concatenate([np.ravel(each) for each in images + dots])


def square(table):
    return pd.DataFrame(squareform(pdist(table)), table.index, table.index)


def new_axes():
    return Figure().add_subplot()


# Each takes a table, its rows' groups and their weights.
CALLS = {
    "linkage": lambda t, g, w: agglo.linkage(t, "ward", weights=w),
    "linkage of distances": lambda t, g, w: agglo.linkage(
        square(t), "average", "precomputed", weights=w
    ),
    "kmeans": lambda t, g, w: agglo.kmeans(t, 3, weights=w).centers,
    "kmedians": lambda t, g, w: agglo.kmedians(t, 3, weights=w).centers,
    "mixed": lambda t, g, w: agglo.mixed(t, 3, weights=w).centers,
    "group_means": lambda t, g, w: group_means(t, g, w)[0],
    "silhouette": lambda t, g, w: agglo.silhouette(t, g),
    "segment": lambda t, g, w: agglo.segment(t, 3, weights=w).centers,
    "describe": lambda t, g, w: agglo.describe(t, g, weights=w)["in_segment"],
    "rank_variables": lambda t, g, w: agglo.rank_variables(t, g, weights=w)["strength"],
    "heatmap rows": lambda t, g, w: colours(
        agglo.plot.heatmap(t, row_groups=g, figure=Figure()).figure
    ),
    "heatmap columns": lambda t, g, w: colours(
        agglo.plot.heatmap(t.T, column_groups={"g": g}, figure=Figure()).figure
    ),
    "scatter": lambda t, g, w: colours(
        agglo.plot.scatter(t, g, classes=g, ax=new_axes()).figure
    ),
}
INDEXES = {
    "names": NAMES,
    "sorted rows": pd.Index(SHUFFLE[::-1]),
    "pairs": pd.MultiIndex.from_arrays([GROUP, NAMES]),
}


@pytest.mark.parametrize("index", INDEXES)
@pytest.mark.parametrize("call", CALLS)
def test_the_same_labels_in_another_order_are_matched(call, index):
    table = pd.DataFrame(VALUES, INDEXES[index], list("abc"))
    beside = (pd.Series(x, table.index).sort_index() for x in (GROUP, WEIGHTS))
    np.testing.assert_array_equal(
        CALLS[call](table, *beside), CALLS[call](table, GROUP, WEIGHTS)
    )


@pytest.mark.parametrize("call", CALLS)
def test_other_labels_are_refused(call):
    other = NAMES.str.replace("s7", "t7")
    beside = (pd.Series(x, other) for x in (GROUP, WEIGHTS))
    with pytest.raises(ValueError, match=r"has nothing for the (row|column) 's7'"):
        CALLS[call](pd.DataFrame(VALUES, NAMES), *beside)


def weighted_mean(table, weights):
    return agglo.kmeans(table, 1, weights=weights).centers[0]


MEAN = np.average(VALUES, axis=0, weights=WEIGHTS)


@pytest.mark.parametrize(
    ("of_table", "of_weights"),
    [(GROUP, GROUP), (NAMES, None), (None, NAMES), (GROUP, None), (SHUFFLE + 1, None)],
)
def test_identical_and_default_indexes_go_by_position(of_table, of_weights):
    table, weights = pd.DataFrame(VALUES, of_table), pd.Series(WEIGHTS, of_weights)
    np.testing.assert_allclose(weighted_mean(table, weights), MEAN)


@pytest.mark.parametrize(
    ("table", "weights", "words"),
    [
        (pd.DataFrame(VALUES, GROUP), pd.Series(WEIGHTS, GROUP[::-1]), "repeats 0"),
        (pd.DataFrame(VALUES)[1:], pd.Series(WEIGHTS), "the table has no row 0"),
        (pd.DataFrame(VALUES)[1:], pd.Series(WEIGHTS)[:-1][::-1], "for the row 29"),
    ],
)
def test_repeats_and_partial_matches_are_refused(table, weights, words):
    with pytest.raises(ValueError, match=words):
        weighted_mean(table, weights)


@pytest.mark.parametrize("convert", [xr.DataArray, xr.Dataset, pa.Table.from_pandas])
def test_other_libraries_indexes_are_matched_too(convert):
    table = convert(pd.DataFrame(VALUES, NAMES, list("abc")))
    weights = pd.Series(WEIGHTS, NAMES).iloc[SHUFFLE]
    for given in (weights, xr.DataArray(weights)):
        np.testing.assert_allclose(weighted_mean(table, given), MEAN)


def test_a_frame_of_groups_is_matched_with_the_heatmaps_columns():
    table = pd.DataFrame(VALUES.T, columns=NAMES)
    meta = pd.DataFrame({"g": GROUP, "h": GROUP > 0}, NAMES)
    ordered, shuffled, unindexed = (
        colours(agglo.plot.heatmap(table, column_groups=x, figure=Figure()).figure)
        for x in (meta, meta.iloc[SHUFFLE], pa.table(meta.to_dict("list")))
    )
    np.testing.assert_array_equal(shuffled, ordered)
    np.testing.assert_array_equal(unindexed, ordered)


def test_estimators_take_weights_by_position():
    table, weights = pd.DataFrame(VALUES, NAMES), pd.Series(WEIGHTS, NAMES[SHUFFLE])
    model = agglo.KMeans(1).fit(table, sample_weight=weights)
    np.testing.assert_allclose(model.cluster_centers_[0], MEAN)


@pytest.mark.parametrize(
    ("names", "weights"),
    [
        ([1, 0], pd.Series([1.0, 3.0])),
        ([1, 0], {0: 1, 1: 3}),
        (["a", "b"], pd.Series([3.0, 1.0])),
        (["a", "b"], pd.Series({"b": 1, "a": 3})),
        (["a", "b"], pd.Series({"a": 3})),
    ],
)
def test_gowers_weights_follow_the_columns_names(names, weights):
    table = pd.DataFrame([[0, 0], [1, 0], [0, 1]], columns=names)
    assert agglo.gower(table, weights=weights) == pytest.approx([0.75, 0.25, 1])


@pytest.mark.parametrize("build", [agglo.linkage, agglo.linkage_vector])
def test_a_metrics_options_follow_the_columns_names(build):
    table = pd.DataFrame(VALUES * [1, 5, 30], columns=list("abc"))
    inverse = pd.DataFrame(np.linalg.inv(table.cov()), table.columns, table.columns)
    for metric, name, given, turned in (
        ("seuclidean", "V", table.var(), table.var()[::-1]),
        ("mahalanobis", "VI", inverse, inverse.iloc[::-1, [1, 0, 2]]),
    ):
        expected = hierarchy.linkage(pdist(table, metric, **{name: given.to_numpy()}))
        found = build(table, "single", metric, **{name: turned})
        np.testing.assert_allclose(found, expected)


def test_a_frame_of_distances_may_have_its_columns_in_another_order():
    condensed, names = [0.1, 0.8, 0.9, 0.7, 0.8, 0.2], ["ant", "bee", "cat", "dog"]
    square = pd.DataFrame(squareform(condensed), names, names).iloc[:, [2, 0, 3, 1]]

    found = agglo.linkage(square, "average", "precomputed")
    np.testing.assert_allclose(found, hierarchy.linkage(condensed, "average"))
    with pytest.raises(ValueError, match="precomputed"):
        agglo.linkage(square, "average")
