"""Every library's table is read as the same NumPy-backed pandas table would be."""

import datetime
import subprocess
import sys
from decimal import Decimal

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xarray as xr
from matplotlib.figure import Figure
from scipy.cluster import hierarchy

import agglo

RNG = np.random.default_rng(0)
N = 60
GROUP = np.arange(N) % 3
NUMBERS = pd.DataFrame(
    {"height": (RNG.normal(size=N) + 5 * GROUP).round(2), "visits": RNG.poisson(9, N)}
)
SIZES = ["small", "medium", "large"]
MIXED = NUMBERS.assign(
    size=pd.Categorical.from_codes(GROUP, SIZES, ordered=True),
    plan=np.array(["free", "pro"])[RNG.integers(2, size=N)],
    joined=pd.Timestamp("2020-01-01") + pd.to_timedelta(RNG.integers(900, size=N), "D"),
    waited=pd.to_timedelta(RNG.integers(900, size=N), "s"),
)


def in_arrow_types(frame):
    table = pa.Table.from_pandas(frame).replace_schema_metadata()
    columns = dict(zip(table.column_names, table.columns, strict=True))
    columns["height"] = pa.array([Decimal(f"{x:.2f}") for x in frame["height"]])
    if "plan" in columns:
        columns["plan"] = pa.array(frame["plan"].tolist(), pa.string_view())
        columns["joined"] = columns["joined"].cast(pa.date32())
    return pa.table(columns)


def arrow_backed(frame):
    table = in_arrow_types(frame)
    backed = map(pd.arrays.ArrowExtensionArray, table.columns)
    return pd.DataFrame(dict(zip(table.column_names, backed, strict=True)))


def as_polars(frame):
    table = pl.from_arrow(in_arrow_types(frame))
    return table.cast({"size": pl.Enum(SIZES)}) if "size" in frame else table


FORMS = {
    "arrow": in_arrow_types,
    "arrow batch": lambda frame: in_arrow_types(frame).to_batches()[0],
    "arrow-backed": arrow_backed,
    "nullable": pd.DataFrame.convert_dtypes,
    "polars": as_polars,
    "xarray dataset": xr.Dataset,
}
NUMERIC_FORMS = FORMS | {"xarray": xr.DataArray, "plain polars": pl.from_pandas}


@pytest.mark.parametrize("form", FORMS)
def test_mixed_columns_keep_their_types(form):
    table, expected = FORMS[form](MIXED), agglo.segment(MIXED, 3)
    result = agglo.segment(table, 3)
    assert result.columns == expected.columns
    np.testing.assert_array_equal(result.coordinates, expected.coordinates)
    assert expected.predict(table).tolist() == expected.labels.tolist()
    assert len(result.typical(0, 2)) == 2
    np.testing.assert_array_equal(agglo.gower(table), agglo.gower(MIXED))
    pd.testing.assert_frame_equal(
        agglo.describe(table, table["plan"]),
        agglo.describe(MIXED, MIXED["plan"]),
        check_dtype=False,
    )


@pytest.mark.parametrize("form", NUMERIC_FORMS)
def test_numbers_keep_their_values_and_names(form):
    convert = NUMERIC_FORMS[form]
    table = convert(NUMBERS)
    Z = agglo.linkage(table, "ward")
    np.testing.assert_allclose(Z, hierarchy.linkage(NUMBERS, "ward"))

    result = agglo.kmeans(table, 3)
    assert result.columns == ["height", "visits"] and "visits" in repr(result)
    turned = convert(NUMBERS[["visits", "height"]][:9])
    assert result.predict(turned).tolist() == result.labels[:9].tolist()
    assert list(agglo.KMeans(3).fit(table).feature_names_in_) == result.columns

    ax = agglo.plot.heatmap(table, figure=Figure()).ax
    assert {text.get_text() for text in ax.get_xticklabels()} == {"height", "visits"}
    ax = agglo.plot.scatter(table, GROUP, ax=Figure().add_subplot())
    assert ax.get_ylabel() == "visits"


def test_arrow_backed_integers_stay_integers():
    table = pd.DataFrame({"x": [2**60, 2**60 + 1, 2**60 + 3]}, dtype="int64[pyarrow]")
    assert agglo.pdist(table, lambda u, v: u[0] ^ v[0]).tolist() == [1, 3, 2]


CALLS = [
    agglo.linkage,
    agglo.linkage_vector,
    agglo.divisive,
    lambda X: agglo.kmeans(X, 2),
    lambda X: agglo.silhouette(X, GROUP),
]


@pytest.mark.parametrize("call", CALLS)
@pytest.mark.parametrize(
    "convert", [pd.DataFrame, pl.from_pandas, pa.table, xr.Dataset]
)
def test_a_date_or_a_missing_value_among_numbers_is_refused_by_name(call, convert):
    with pytest.raises(ValueError, match=r"column 1 \('joined'\), which is not a num"):
        call(convert(MIXED[["height", "joined"]]))
    incomplete = NUMBERS.astype({"visits": "Int64"})
    incomplete.loc[4, "visits"] = None
    with pytest.raises(ValueError, match=r"missing .* row 4, column 1 \('visits'\)"):
        call(convert(incomplete))


@pytest.mark.parametrize(
    "call", [agglo.segment, agglo.gower, lambda table: agglo.describe(table, "plan")]
)
def test_lazy_frames_are_refused(call):
    if call is not agglo.segment:
        with pytest.raises(ValueError, match=r"Dask. Call .compute\(\)"):
            call(dd.from_pandas(MIXED, 2))
    with pytest.raises(ValueError, match=r"table.collect\(\)"):
        call(pl.from_pandas(MIXED).lazy())


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: agglo.linkage(pd.Series(list(np.eye(300)))), "y has a vector"),
        (lambda: agglo.kmeans(pl.DataFrame({"v": [[1, 2]] * 2}), 1), "X has a vector"),
        (lambda: agglo.kmeans(NUMBERS, 2, weights=dict(enumerate(GROUP))), "weights"),
        (lambda: agglo.segment(NUMBERS, weights=dict(enumerate(GROUP))), "is dict"),
        (lambda: agglo.describe(NUMBERS, dict(enumerate(GROUP))), "labels must"),
        (lambda: agglo.linkage([[1, "x" * 999], [2, 3]]), "row 0, column 1"),
    ],
)
def test_a_wrong_kind_of_argument_gets_a_short_message(call, words):
    with pytest.raises(ValueError, match=words) as caught:
        call()
    assert len(str(caught.value)) < 180


@pytest.mark.parametrize(
    "names",
    [
        [2, 0, 1, 3],
        [("a", 1), ("a", 2), ("b", 1), ("b", 2)],
        pd.MultiIndex.from_product([["a", "b"], [1, 2]]),
    ],
)
def test_a_column_may_be_named_by_a_number_or_a_tuple(names):
    months = pd.period_range("2020-01", periods=N, freq="M")
    plain = pd.DataFrame(
        {"x": NUMBERS["height"], "m": months, "g": GROUP, "w": GROUP + 1}
    )
    table = plain.set_axis(names, axis=1)

    result = agglo.segment(table, 3, weights=names[3], supplementary=names[2])
    assert result.labels.equals(
        agglo.segment(plain, 3, weights="w", supplementary="g").labels
    )
    np.testing.assert_array_equal(
        agglo.describe(table, names[2], weights=names[3])["in_segment"],
        agglo.describe(plain, "g", weights="w")["in_segment"],
    )
    for row in range(4):
        assert result.predict(table.iloc[row]).item() == result.labels[row]
        assert result.predict(table.iloc[row].to_dict()).item() == result.labels[row]


@pytest.mark.parametrize(
    "waited",
    [
        pd.to_timedelta(NUMBERS["visits"], "ns"),
        pd.to_timedelta(NUMBERS["visits"], "h").dt.as_unit("s"),
        [datetime.time(0, int(minutes)) for minutes in NUMBERS["visits"]],
    ],
)
def test_durations_give_the_same_segments_in_any_unit(waited):
    result = agglo.segment(NUMBERS.assign(visits=waited), 3)
    assert result.columns["visits"] == "duration"
    assert result.labels.equals(agglo.segment(NUMBERS, 3).labels)


@pytest.mark.parametrize(
    ("metric", "turn", "words"),
    [
        ("correlation", False, "column of X, whose values are all equal: 'flat'"),
        ("cosine", False, "column of X, whose values are all zero: 'flat'"),
        ("correlation", True, "row of X, .*: 'flat'"),
    ],
)
def test_a_heatmap_names_a_constant_column(metric, turn, words):
    table = NUMBERS.assign(flat=0)
    with pytest.warns(UserWarning, match=words):
        agglo.plot.heatmap(table.T if turn else table, metric=metric, figure=Figure())


def test_plain_arrays_load_no_library_of_tables():
    code = (
        "import sys, agglo; X = [[0, 1], [2, 5], [9, 9]];"
        "agglo.linkage(X, 'ward', weights=[1, 2, 3]); agglo.kmeans(X, 2);"
        "print(*sys.modules)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"pandas", "pyarrow", "polars", "xarray", "dask"} & set(loaded)


@pytest.mark.parametrize("wrap", [pd.Series, pl.Series, pa.array, xr.DataArray])
def test_leaf_labels_may_be_any_librarys_vector(wrap):
    tree, names = [[0, 1, 1.0, 2], [2, 3, 2.0, 3]], wrap(["a", "b", "c"])
    assert agglo.dendrogram(tree, labels=names, no_plot=True)["ivl"] == ["c", "a", "b"]
    assert agglo.to_newick(tree, names) == "(c:2.0,(a:1.0,b:1.0):1.0);"


def test_integers_of_128_bits_are_numbers():
    table = pl.DataFrame({"x": [1, 2, 50, 51, 52]}, {"x": pl.Int128})
    assert agglo.segment(table, 2).labels.tolist() == [1, 1, 0, 0, 0]


def test_an_estimator_names_what_is_not_a_number():
    table = pl.DataFrame({"x": [1.0, 2.0], "day": datetime.datetime(2024, 1, 31)})
    with pytest.raises(ValueError, match=r"column 1 \('day'\)"):
        agglo.KMeans(1).fit(table)
    with pytest.raises(ValueError, match=r"numpy\.stack"):
        agglo.KMeans(1).fit(pd.Series(list(np.eye(3))))
    with pytest.raises(ValueError, match=r"sample_weight .* dict"):
        agglo.KMeans(1).fit(np.eye(2), sample_weight={0: 1, 1: 2})
