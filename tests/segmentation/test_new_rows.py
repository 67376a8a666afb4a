"""Broken rows are named, correct ones give no warning, and drift is measured."""

import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist

from agglo import load, segment
from support.segments import customers, penguins


def shoppers(n, seed):
    rng, (table, group) = np.random.default_rng(seed), customers(n, seed)
    towns = [*"ABC", *(f"village {i}" for i in range(100))]
    return table.assign(
        spend=rng.lognormal(3 + group, 1).round(2),
        refunds=rng.exponential(30, n) * (rng.random(n) < 0.3),
        balance=rng.normal(0, 50, n),
        town=rng.choice(towns, n, p=[0.3] * 3 + [0.001] * 100),
        rating=pd.Categorical(rng.choice(["low", "mid", "top"], n), ordered=True),
    )


TABLE, NEW = shoppers(1500, 0), shoppers(400, 1)


@pytest.fixture(scope="module")
def result():
    return segment(TABLE, 4)


@pytest.fixture(scope="module", params=["fitted", "loaded"])
def model(request, result, tmp_path_factory):
    if request.param == "fitted":
        return result
    result.save(path := tmp_path_factory.mktemp("model") / "file")
    return load(path)


def alarms(model, rows):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        model.predict(rows)
    assert all(each.filename == __file__ for each in caught)
    return [str(each.message) for each in caught]


@pytest.mark.parametrize(
    ("name", "change", "words"),
    [
        ("spend", lambda x: x * 100, "another unit"),
        ("spend", lambda x: x / 100, "another unit"),
        ("refunds", lambda x: x * 100, "another unit"),
        ("refunds", lambda x: x / 1000, "another unit"),
        ("balance", lambda x: x * 100, "another unit"),
        ("income", lambda x: x * 2.2, "another unit"),
        ("age", lambda x: x * 12, "another unit"),
        ("income", lambda x: x * np.nan, "is empty"),
        ("joined", lambda x: x.mask(x.notna()), "is empty"),
        ("plan", lambda x: "", "is empty"),
        ("age", lambda x: x.where(x > 60), "is missing in"),
        ("plan", lambda x: x.replace("pro", "premium"), "'premium'"),
        ("town", lambda x: x.replace("B", "Bree"), "No row has 'B'"),
        ("rating", lambda x: x.astype(str).replace("top", "best"), "'best'"),
    ],
)
def test_a_broken_column_is_named(model, name, change, words):
    broken = NEW.assign(**{name: change(NEW[name])})
    (message,) = alarms(model, broken)
    assert message.startswith(f"Column {name!r}") and words in message
    drift = model.drift(broken)
    assert (drift.moved, drift.problems) == ([name], [message])


def test_sound_rows_raise_no_alarm(model, result):
    batches = [NEW, TABLE, TABLE.nlargest(20, "spend"), TABLE.nsmallest(20, "spend")]
    batches += [rows for _, rows in TABLE.groupby(result.labels)]
    batches += [NEW[start : start + n] for n in (1, 2, 10) for start in range(0, 40, 5)]
    batches += [NEW[NEW["income"].isna()][:1], NEW[NEW["town"].str.len() > 1][:1]]
    batches += [NEW.assign(spend=NEW["spend"] * 1.1, joined=pd.Timestamp("2030-01-01"))]
    assert [alarms(model, rows) for rows in batches] == [[]] * len(batches)


def test_a_row_with_no_known_value_is_named_and_labelled(model):
    rows = NEW[:50].astype(object)
    rows.loc["row-7"] = None
    (message,) = alarms(model, rows)
    assert "No value is known in 1 row" in message and "row-7" in message
    with pytest.warns(UserWarning):
        label = model.predict(rows)["row-7"]
    assert label == np.linalg.norm(model.centers, axis=1).argmin()


def test_a_file_of_version_1_is_checked_too():
    model, table = load(Path(__file__).parent / "penguins-version-1.agglo"), penguins()
    assert alarms(model, table) == model.drift(table).moved == []
    kilograms = table.assign(body_mass_g=table["body_mass_g"] / 1000)
    assert "'body_mass_g' may be in another unit" in alarms(model, kilograms)[0]
    assert model.drift(kilograms).moved == ["body_mass_g"]


def test_the_stability_index_is_that_of_its_definition(model):
    rows = NEW[(NEW["age"] > 35) | (np.arange(len(NEW)) % 5 == 0)]
    drift = model.drift(rows)

    def index(old, new):
        old, new = (x.value_counts(normalize=True, dropna=False) for x in (old, new))
        return ((new - old) * np.log(new / old)).sum()

    assert drift.psi == pytest.approx(index(model.predict(TABLE), model.predict(rows)))
    assert drift.columns["psi"]["plan"] == pytest.approx(
        index(TABLE["plan"], rows["plan"])
    )
    assert drift.shares["rows"].sum() == len(rows)
    assert drift.has_moved and "age" in drift.moved and "region" not in drift.moved
    assert f"to {rows['age'].mean():.1f}" in repr(drift)


@pytest.mark.parametrize("n", [1, 15, 400])
def test_rows_like_the_fitted_ones_have_not_moved(model, n):
    drift = model.drift(NEW[:n])
    assert not drift.has_moved and drift.moved == []
    assert model.drift(TABLE).columns["psi"].max() == pytest.approx(0, abs=1e-12)


def test_distances_are_to_the_two_nearest_centres(model):
    offsets = model.transform(NEW).to_numpy()[:, None] - model.centers
    distances, found = np.linalg.norm(offsets, axis=2), model.distances(NEW)
    assert found.index.equals(NEW.index)
    assert (found[["segment", "runner_up"]] == distances.argsort()[:, :2]).all(
        axis=None
    )
    np.testing.assert_allclose(found.iloc[:, [1, 3]], np.sort(distances)[:, :2])


def test_the_runner_up_is_another_segment_in_every_block_of_rows():
    rows = np.random.default_rng(0).normal(size=(40_000, 6))
    plain = segment(rows[:500], 4)
    found = plain.merge([0, 3]).distances(rows)

    distances = cdist(plain.transform(rows), plain.centers)
    distances = np.column_stack([distances[:, [0, 3]].min(axis=1), distances[:, 1:3]])
    np.testing.assert_array_equal(found.iloc[:, [0, 2]], distances.argsort()[:, :2])
    np.testing.assert_allclose(found.iloc[:, [1, 3]], np.sort(distances)[:, :2])


def test_one_row_with_an_unknown_level_does_not_list_the_other_levels():
    result = segment({"plan": ["free", "pro"] * 20, "spend": [1, 9, 2, 8] * 10}, 2)
    (alarm,) = alarms(result, {"plan": "trial", "spend": 2})
    assert "has 'trial' in the row" in alarm
    assert "free" not in alarm
