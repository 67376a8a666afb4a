"""The query gives `predict`'s labels, in DuckDB and in SQLite."""

import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd
import pytest

from agglo import load, segment
from support.segments import customers, penguins

pytestmark = pytest.mark.filterwarnings("ignore:Column", "ignore:No value is known")


def in_sqlite(query, table, name):
    with closing(sqlite3.connect(":memory:")) as database:
        table.to_sql(name, database, index=False)
        return pd.read_sql(query, database)


def in_duckdb(query, table, name):
    with pytest.importorskip("duckdb").connect(config={"threads": 1}) as database:
        database.register(name, table)
        return database.sql(query).df()


@pytest.fixture(params=[in_sqlite, in_duckdb])
def run(request):
    def labels(model, table, name="customers", **options):
        table = table.reset_index(drop=True)
        found = request.param(model.to_sql(name, **options), table, name)
        assert list(found.columns) == [*table.columns, "segment"]
        return found["segment"].astype(object).tolist()

    labels.is_sqlite = request.param is in_sqlite
    return labels


def test_a_nested_model_labels_new_rows_with_missing_and_extreme_values(run, tmp_path):
    result = segment(customers(400)[0], 4).split(0, 3).merge([1, 4]).split(1, 2)
    result.save(tmp_path / "model")
    new = customers(500, seed=1)[0]
    new = new.mask(np.random.default_rng(0).random(new.shape) < 0.15)
    new.loc[new.index[:4], "spend"] = np.inf, -np.inf, 1e300, -5
    new.loc[new.index[4:40], "plan"] = "platinum"
    expected = result.predict(new).tolist()
    assert len(set(expected)) == result.k == 6
    assert run(load(tmp_path / "model"), new) == expected


@pytest.mark.parametrize("zone", [None, "Asia/Kolkata", "America/Lima"])
@pytest.mark.parametrize(("start", "days"), [("1890-01-01", 9e4), ("2024-02-28", 3)])
def test_dates_are_counted_in_days(run, zone, start, days):
    spans = pd.to_timedelta(np.random.default_rng(0).uniform(0, days, 300), "D")
    table = pd.DataFrame({"day": (pd.Timestamp(start) + spans).floor("s")})
    if zone:
        table["day"] = table["day"].dt.tz_localize("UTC").dt.tz_convert(zone)
    table.loc[0, "day"] = pd.NaT
    result = segment(table, 12)
    assert run(result, table) == result.predict(table).tolist()


def test_durations_need_a_type_that_sqlite_lacks(run):
    table = pd.DataFrame({"wait": pd.to_timedelta(np.arange(60.0) ** 1.2, "h")})
    result = segment(table, 4)
    if run.is_sqlite:
        with pytest.raises(pd.errors.DatabaseError, match="EPOCH"):
            run(result, table.astype(str))
    else:
        assert run(result, table) == result.labels.tolist()


def test_ordinals_and_long_tails(run):
    rng, levels = np.random.default_rng(0), ["Never", "Rarely", "Often", "Always"]
    table = pd.DataFrame(
        {
            "use": pd.Categorical(rng.choice([*levels, None], 500), levels, True),
            "spend": rng.lognormal(3, 1.5, 500),
            "orders": rng.geometric(0.2, 500) - 1,
        }
    )
    result = segment(table, 7)
    new = table.assign(spend=table["spend"] - 10, use=table["use"].str.upper())
    assert run(result, new) == result.predict(new).tolist()


def test_names_and_levels_stay_text(run):
    levels = ["O'Brien", "'); DROP TABLE x; --", '"a"', "%_\\", "é\nü", "-1.7e308", "?"]
    table = pd.DataFrame({'a" FROM "b': levels * 9, "select": np.arange(63) % 7.0})
    table["t.x0 -- /*"] = table["select"] ** 2
    result = segment(table, 7).rename({0: "it's; --"})
    expected = result.predict(table, names=True).tolist()
    assert run(result, table, 'my "table"; --', names=True) == expected


@pytest.mark.parametrize(
    ("fitted", "new"),
    [
        (
            ["New York", "Zürich", "Rio"],
            [" NEW  york\t", "ZÜRICH", "rio.", "Oslo", " "],
        ),
        (["AA", "Aa", "aa"], ["AA", "Aa", "aa", None]),
        ([True, False], [1, 0]),
        ([True, False], [True, False, None]),
        (["007", "012", "0"], [7.0, 12.0, 0.0, np.nan]),
    ],
)
def test_spellings_of_a_level(run, fitted, new):
    result = segment({"x": fitted * 10}, len(fitted))
    new = pd.DataFrame({"x": new})
    assert run(result, new) == result.predict(new).tolist()


def test_an_unseen_level_is_a_rare_one(run):
    table = pd.DataFrame({"x": [*"a" * 200, *"b" * 100, *"cdefghijkl" * 3]})
    new = pd.DataFrame({"x": ["a", "b", "c", "z", None]})
    assert run(segment(table, 3), new) == [0, 1, 2, 2, 0]


def test_text_that_the_query_cannot_read_gives_no_label(run):
    amounts = ["$1,200.50", "$15", "-3", " ", "$990"]
    days = ["2024-01-31", "2024-03-01", "2020-12-24", "2021-07-04", ""]
    table = pd.DataFrame({"spend": amounts * 8, "day": days * 8})
    result = segment(table, 4)
    assert run(result, table) == result.labels.tolist()
    odd = pd.DataFrame({"spend": ["(15)", "15"], "day": ["2024-01-31", "31/01/2024"]})
    assert pd.isna(run(result, odd)).all()


def test_a_table_of_over_a_thousand_columns_is_within_sqlites_limits():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(30, 1100))).add_prefix("x")
    result = segment(table, 3)
    found = in_sqlite(result.to_sql("wide"), table, "wide")
    assert found["segment"].tolist() == result.labels.tolist()


def test_what_sql_cannot_say_is_refused():
    result = segment(penguins().rename(columns={"sex": "Segment"}), 1)
    with pytest.raises(ValueError, match="already has a column 'segment'"):
        result.to_sql("t")
    assert 'FROM "a"."b" AS t' in result.to_sql(("a", "b"), column="group")
    with pytest.raises(ValueError, match="table_name must be a name"):
        result.to_sql(5)
    with pytest.raises(ValueError, match="cannot tell the columns 'a' and 'A' apart"):
        segment({"a": [1, 2, 9], "A": [3, 1, 8]}, 2).to_sql("t")
