import datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

from agglo import segment
from support.segments import customers, same_partition

RNG = np.random.default_rng(0)
N = 200
GROUP = np.arange(N) % 2
SPEND = 10 * GROUP + RNG.normal(size=N)
COUNTS = RNG.integers(1, 90, N)
DAYS = pd.Series(pd.Timestamp("2021-01-01") + pd.to_timedelta(COUNTS, "D"))


def actions(result, column):
    return set(result.choices.query("column == @column")["action"])


def test_a_raw_table_is_prepared_and_every_choice_is_listed():
    table, group = customers()
    before = table.copy()
    result = segment(table)
    assert same_partition(result.labels, group)
    aside = result.choices.query("action == 'set aside'").set_index("column")["detail"]
    assert list(aside.index) == ["customer_id", "email", "comment", "country"]
    assert "free text" in aside["comment"] and "identifier" in aside["email"]
    assert actions(result, "income") == actions(result, "plan") == {"filled"}
    assert actions(result, "joined") == {"converted"}
    assert actions(result, "region") == {"muted"}
    pd.testing.assert_frame_equal(table, before)


@pytest.mark.parametrize(
    ("name", "values", "kind"),
    [
        ("salary", RNG.permutation(N) + 1, "number"),
        ("paid", RNG.permutation(N) * 7, "number"),
        ("year", np.arange(1800, 2000), "number"),
        ("number_of_calls", RNG.permutation(N), "number"),
        ("x", np.arange(N), None),
        ("CustomerID", RNG.permutation(N) * 3, None),
        ("Unnamed: 0", RNG.permutation(N) * 3.0, None),
        ("store_id", COUNTS % 4, "category"),
        ("x", [str(100_000 + 7 * i) for i in range(N)], None),
        ("x", [f"{count % 12:05}" for count in COUNTS], "category"),
        ("x", RNG.choice(["None", "NA", "Some"], N), "category"),
        ("x", pd.Categorical(COUNTS % 20), "category"),
        ("x", pd.array([None, *(COUNTS[1:] > 40)], "boolean"), "category"),
        ("x", [[count] for count in COUNTS], None),
        ("x", COUNTS * 1j, None),
        pytest.param(
            "x",
            pd.Series([10**400, *COUNTS[1:]], dtype=object),
            None,
            marks=pytest.mark.skipif(
                np.lib.NumpyVersion(pd.__version__) < "2.3.3",
                reason="older pandas cannot factorize such an integer",
            ),
        ),
        ("x", [None] * N, None),
        ("x", [0.3, 0.1 + 0.2] * (N // 2), None),
        ("x", pd.to_timedelta(COUNTS, "h"), "duration"),
    ],
)
def test_columns_are_taken_for_what_they_are(name, values, kind):
    table = pd.DataFrame({"spend": SPEND, name: values})
    result = segment(table, 2)
    assert result.columns.get(name) == kind
    assert ("set aside" in actions(result, name)) == (kind is None)
    assert result.predict(table).equals(result.labels)


@pytest.mark.parametrize(
    "values",
    [
        COUNTS.astype(np.uint8),
        COUNTS * 1e200,
        COUNTS * 1e-200,
        COUNTS + 1.7e9,
        pd.array(COUNTS, "Int64"),
        pd.array(COUNTS, "int32[pyarrow]"),
        pd.arrays.SparseArray(COUNTS),
        COUNTS.astype(object),
        [Decimal(int(count)) for count in COUNTS],
        [f" {count}" for count in COUNTS],
        DAYS,
        DAYS.dt.as_unit("s"),
        DAYS.dt.tz_localize("Asia/Tokyo"),
        DAYS.dt.date,
        DAYS.dt.to_period("D"),
        DAYS.astype(str),
        DAYS.astype("timestamp[us][pyarrow]"),
        DAYS.dt.date.astype("date32[pyarrow]"),
        [datetime.timedelta(days=int(count)) for count in COUNTS],
    ],
)
def test_the_form_of_a_number_does_not_matter(values):
    expected = segment({"spend": SPEND, "x": COUNTS}, 3)
    table = pd.DataFrame({"spend": SPEND, "x": values})
    result = segment(table, 3)
    np.testing.assert_allclose(
        result.coordinates.abs(), expected.coordinates.abs(), atol=1e-6
    )
    assert result.predict(table).equals(result.labels)
    assert "Rule" in result.summary()


@pytest.mark.parametrize(
    "spell", [lambda i: f"{'$€'[i % 2]}{i * 99:,}", lambda i: f"{i % 28}/{i % 11}/2020"]
)
def test_local_spellings_are_not_called_identifiers(spell):
    result = segment({"spend": SPEND, "x": list(map(spell, range(N)))})
    assert "looks like dates or amounts" in result.choices["detail"][0]


@pytest.mark.filterwarnings("ignore:No value is known")
def test_infinities_and_words_become_missing_and_are_listed():
    table = pd.DataFrame({"a": [np.inf, *SPEND[1:]], "b": ["?", *map(str, SPEND[1:])]})
    result = segment(table, 2)
    assert result.choices["detail"].str.contains("1 value read as missing").sum() == 2
    assert result.coordinates.iloc[0].abs().max() == 0
    assert result.predict(table).equals(result.labels)


def test_rare_levels_are_pooled_unless_outliers_is_none():
    plan = np.array(["a", "b"], object)[GROUP]
    plan[:4] = ["x", "y", "y", "B"]
    table = pd.DataFrame({"spend": SPEND, "plan": plan})
    result = segment(table, 2)
    assert set(result.profile["level"].dropna()) == {"a", "b", "(rare levels)"}
    assert same_partition(result.labels, GROUP)
    assert result.transform(table).equals(result.coordinates)
    assert segment(table, 2, outliers=None).profile["level"].nunique() == 5


def test_supplementary_columns_are_described_but_not_clustered():
    table = customers()[0]
    result = segment(table, columns=["age", "income"], supplementary="plan")
    assert result.labels.equals(segment(table[["age", "income"]]).labels)
    assert set(result.profile["variable"]) == {"age", "income", "plan"}
    assert result.predict(table[["income", "age"]]).equals(result.labels)


def test_a_number_that_is_asked_for_is_no_identifier():
    assert list(segment({"id": np.arange(N)}, 2, columns=["id"]).columns) == ["id"]


@pytest.mark.parametrize("extreme", [[1e9], [1e4, 1e6, -1e8], [5e3] * 4])
@pytest.mark.parametrize("k", [None, 3])
def test_a_few_extreme_values_take_no_segment(extreme, k):
    table, group = customers()
    table.iloc[: len(extreme), table.columns.get_loc("spend")] = extreme
    table.iloc[9, table.columns.get_loc("income")] = 1e12
    result = segment(table, k)
    assert same_partition(result.labels[10:], group[10:])
    assert result.outliers.iloc[[*range(len(extreme)), 9]].all()
    assert result.predict(table).equals(result.labels)


def test_a_row_that_is_extreme_in_every_column_takes_no_segment():
    values = np.random.default_rng(0).normal(size=(60, 30))
    values[0], values[1] = 500, -500
    assert segment(values, 3).sizes.min() > 2
    assert segment(values, 3, outliers=None, min_share=0).sizes.min() == 1


def test_few_rows_of_a_wide_table_are_outliers():
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(400, 300)))
    table.iloc[7, 20] = 9
    result = segment(table, 2)
    farthest = ((table - table.mean()) / table.std(ddof=0)).abs().max(axis=1)
    assert result.outliers[7] and result.outliers.mean() <= 0.05 < (farthest > 3).mean()
    assert result.outliers.tolist() == (farthest > result.outlier_limit).tolist()


def test_outliers_are_the_rows_beyond_the_limit():
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(1000, 4)))
    far = ((table - table.mean()).abs() > 2.5 * table.std(ddof=0)).any(axis=1)
    table["flag"] = (np.arange(1000) < 30) * 1
    assert segment(table, 2, outliers=2.5).outliers.tolist() == far.tolist()
    assert not segment(table, 2, outliers=None).outliers.any()


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        ("data.csv", {}, "not a file name"),
        ({"a": [1]}, {}, "at least two rows"),
        ({"a": [1, 1, 1], "b": list("xyz")}, {}, "'a' is set aside .constant"),
        (pd.DataFrame([[1, 2], [3, 4]], columns=["a", "a"]), {}, "2 columns named 'a'"),
        ({"a": [1, 1, 2, 2]}, {"k": 3}, "only 2 distinct rows"),
        ({"a": SPEND}, {"k": 0}, "k must be"),
        ({"a": SPEND}, {"k": (5, 3)}, "a pair such as"),
        ({"a": SPEND}, {"k": range(2, 9, 2)}, "a pair such as"),
        ({"a": SPEND}, {"min_share": 3}, "min_share must be"),
        ({"a": SPEND}, {"transform": "ln"}, "transform must be"),
        ({"a": SPEND}, {"transform": {"b": "log"}}, "transform names 'b'"),
        ({"a": DAYS}, {"transform": {"a": "log"}}, "Only numbers and durations"),
        ({"a": SPEND}, {"column_weights": [1]}, "must be a dict"),
        ({"a": SPEND}, {"column_weights": {"a": -1}}, "must be 0, or a number"),
        ({"a": SPEND}, {"sample": 50}, "for a Dask DataFrame"),
        ({"a": SPEND}, {"columns": ["b"]}, "columns names 'b'"),
        ({"a": SPEND}, {"supplementary": ["a"]}, "No column is left"),
        ({"a": SPEND}, {"n_components": 0.9}, "n_components"),
        ({"a": SPEND}, {"outliers": True}, "outliers must be"),
        ({"a": SPEND}, {"scale": "no"}, "scale must be"),
        ({"a": SPEND}, {"weights": GROUP}, "row 0 has 0"),
        ({"a": SPEND * 1e200}, {"scale": False}, "scale=True"),
    ],
)
def test_bad_input_is_named(table, options, message):
    with pytest.raises(ValueError, match=message):
        segment(table, **options)
