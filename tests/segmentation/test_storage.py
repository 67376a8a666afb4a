import contextlib
import copy
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from agglo import load, segment
from support.segments import customers, penguins, same_partition, signed

FIXTURE = Path(__file__).parent / "penguins-version-1.agglo"


@pytest.mark.parametrize("n", [300, 21_000])
def test_a_saved_model_predicts_and_explains_as_the_result_does(tmp_path, n):
    table = customers(n)[0]
    result = segment(table, 5)
    result.save(tmp_path / "model")
    model = load(tmp_path / "model")
    assert model.predict(table).equals(result.labels)
    assert model.summary() == result.summary()
    for name in ("profile", "ranking", "choices", "evidence"):
        pd.testing.assert_frame_equal(getattr(model, name), getattr(result, name))
    model.save(tmp_path / "again")
    assert (tmp_path / "again").read_bytes() == (tmp_path / "model").read_bytes()


@pytest.mark.parametrize("sensitive", ["segment", "number"])
@pytest.mark.parametrize("seed", range(4))
@pytest.mark.filterwarnings("ignore:Column")
def test_a_model_with_sensitive_figures_predicts_new_rows_alike(
    tmp_path, sensitive, seed
):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.normal(size=(60, 3)), columns=["a", "b", "c"])
    table["plan"] = rng.choice(["x", "y"], 60)
    table.loc[:28, "a"] += 9
    table.loc[58:, "b"] += 12
    if sensitive == "number":
        table.loc[2:28, "c"] = np.nan
    fitted = segment(table, 3, outliers=None)
    assert fitted.sizes[2] == 2
    new = pd.DataFrame(rng.uniform(-5, 15, (5000, 3)), columns=["a", "b", "c"])
    new["plan"] = rng.choice(["x", "y"], 5000)
    for result in fitted, fitted.recut(2), fitted.recut(5):
        result.save(tmp_path / "model")
        model = load(tmp_path / "model")
        assert model.transform(new).equals(result.transform(new))
        assert model.predict(new).equals(result.predict(new))
        assert model.predict(table).equals(result.labels)


def test_the_file_holds_no_row(tmp_path):
    table = customers(3000)[0]
    table.loc["row-7", ["region", "income"]] = ["Smallville", 987_654_321.5]
    segment(table, supplementary=["email", "region"]).save(tmp_path / "model")
    text = (tmp_path / "model").read_text("utf-8")
    cells = [*table["income"].dropna(), *table["spend"]]
    secrets = ["example.org", "called us", "row-", "Smallville", *map(repr, cells)]
    assert [secret for secret in secrets if secret in text] == []
    assert len(text) < 20_000


@pytest.mark.parametrize("weights", [None, np.linspace(1, 3, 300)])
def test_a_segment_of_one_row_is_saved_without_its_values(tmp_path, weights):
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(300, 2)))
    table.iloc[-1] = 98_765.25, -4321.75
    options = {"outliers": None, "min_share": 0, "weights": weights}
    # Segment 0 has one observed value of this column, and segment 1 has two.
    table["note"] = np.nan
    result = segment(table, 3, supplementary="note", **options)
    members = [np.flatnonzero(result.labels == number) for number in (0, 1)]
    table.loc[[members[0][0], *members[1][:2]], "note"] = 777.125, 1000.5, 2000.5
    result = segment(table, 3, supplementary="note", **options)
    assert result.sizes[2] == 1
    result.save(tmp_path / "model")

    text, model = (tmp_path / "model").read_text("utf-8"), load(tmp_path / "model")
    assert not any(cell in text for cell in ("98765.2", "4321.7", "777.12"))
    assert "note" not in set(model.profile["variable"])
    assert np.linalg.norm(model.centers[2] - result.coordinates.iloc[-1]) > 1
    assert model.predict(table).equals(result.labels)
    assert "Segment 2: 1 row" in model.summary()
    assert 98_765.25 in result.profile["in_segment"].round(6).to_numpy()


def subtractions(model, name):
    """Yield what each total in a file, less the figures shown, leaves of a column."""
    n, lines = (
        model.n_rows,
        model.profile[model.profile["variable"] == name].dropna(subset="in_segment"),
    )
    place = list(model.columns).index(name)
    number, loadings = model.factors.variables[place], model.factors.loadings[place]
    means, sds = lines["in_segment"], lines["sd_in_segment"]
    total, squares = lines["count"] @ means, lines["count"] @ (means**2 + sds**2)
    for mean, sd in [
        lines[["overall", "overall_sd"]].iloc[0],
        (number.mean, number.scale),
        ((number.low + number.high) / 2, (number.high - number.low) / 2e6),
    ]:
        yield n * mean - total
        yield abs(n * (mean**2 + sd**2) - squares) ** 0.5
    # The centres of all the segments balance at the origin.
    sizes = model.sizes.to_numpy()
    for centre in model.centers[-1], -sizes[:-1] @ model.centers[:-1]:
        yield number.mean + number.scale * (loadings[0] @ centre)


@pytest.mark.parametrize("n", [12, 300, 5000])
def test_no_subtraction_gives_back_a_segment_of_one_row(tmp_path, n):
    misses = []
    for seed in range(8):
        rng = np.random.default_rng(seed)
        table = pd.DataFrame(rng.normal(50, 1, (n, 2)), columns=["pay", "age"])
        table.loc[: n // 2, "age"] += 9
        table.loc[n - 1, "pay"] = secret = 50 + 4 * n**0.5
        result = segment(table, 3, outliers=None, min_share=0)
        assert result.sizes[2] == 1
        result.save(tmp_path / "model")
        model = load(tmp_path / "model")
        assert model.predict(table).equals(result.labels)
        misses.append([abs(x - secret) for x in subtractions(model, "pay")])
    assert np.median(misses, axis=0).min() > 0.25


def test_no_subtraction_gives_back_the_one_value_that_a_segment_has(tmp_path):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"age": np.repeat([20, 60], [120, 80]) + rng.normal(size=200)})
    table["years"], table["pay"] = table["age"] / 2, rng.normal(50, 5, 200)
    table.loc[120:, "pay"] = [57.25, *[np.nan] * 79]
    result = segment(table, 2)
    result.save(tmp_path / "model")
    model = load(tmp_path / "model")
    assert model.predict(table).equals(result.labels)
    lines = model.profile[model.profile["variable"] == "pay"]
    assert lines["overall"].to_numpy() == pytest.approx(table["pay"][:120].mean())
    assert lines["in_segment"].isna().tolist() == [False, True]
    pay = model.factors.variables[2]
    assert abs(121 * pay.mean - table["pay"][:120].sum() - 57.25) > 1


def test_a_model_of_nothing_but_lone_rows_still_opens(tmp_path):
    table = {"spend": [3.25, 80.5], "plan": ["a", "b"]}
    segment(table, 2).save(tmp_path / "model")
    model = load(tmp_path / "model")
    assert model.predict(table).tolist() == [0, 1]
    assert model.profile.empty
    assert "2 segments" in model.summary()


@pytest.mark.parametrize("n", [12, 25, 300])
def test_the_baselines_hold_no_value_of_a_row(tmp_path, n):
    values = np.random.default_rng(0).lognormal(8, 2, (n, 3))
    segment(values, 2).save(tmp_path / "model")
    variables = json.loads((tmp_path / "model").read_text("utf-8"))["model"][
        "variables"
    ]
    for column, variable in zip(values.T, variables, strict=True):
        baseline = variable["baseline"]
        assert min(baseline["counts"]) >= 3
        for figure in baseline["edges"] + baseline["magnitudes"]:
            assert figure == float(f"{figure:.4g}") and figure not in column


def test_a_file_of_version_1_still_opens():
    table, model = penguins(), load(FIXTURE)
    assert same_partition(model.predict(table), table["species"])
    assert model.sizes.tolist() == [152, 124, 68]
    assert "species = Gentoo" in model.summary()


def test_only_the_users_choice_is_supplementary_in_any_file(tmp_path):
    rng, path = np.random.default_rng(0), tmp_path / "model"
    street = rng.integers(20, size=400)
    table = pd.DataFrame({"street": street, "town": street // 5}).astype("category")
    table["spend"], table["paid: net"] = rng.normal(size=(2, 400))
    result = segment(table, 2, supplementary="paid: net")
    result.save(path)

    assert list(result.choices["action"]).count("supplementary") == 2
    assert result.supplementary == load(path).supplementary == ["paid: net"]
    envelope = json.loads(path.read_bytes())
    del envelope["model"]["supplementary"]
    path.write_text(signed(envelope), "utf-8")
    assert load(path).supplementary == ["paid: net"]


def as_version_1(result, path):
    """Save and load a model as a file of version 1, which ignores the newer fields."""
    result.save(path)
    path.write_text(json.dumps(json.loads(path.read_bytes()) | {"version": 1}), "utf-8")
    return load(path)


@pytest.mark.filterwarnings("ignore:Column", "ignore:No value is known")
def test_a_model_of_version_1_reads_text_as_agglo_1_0_did(tmp_path):
    table = {"plan": ["a b", "pro"] * 10, "fee": ["n/a", *map(str, [90, 10] * 9), "95"]}
    result, path = segment(table, 2), tmp_path / "model"
    as_version_1(result, path).save(path)
    model = load(path)

    def point(model, plan, fee):
        return model.transform({"plan": [plan], "fee": [fee]}).to_numpy().tolist()

    assert point(model, "PRO", " 90") == point(result, "pro", 90)
    for plan, level in ("pro.", "pro"), ("a  b", "a b"):
        assert point(model, plan, "$90") == point(result, None, None)
        assert point(result, plan, "$90") == point(result, level, 90)


def test_a_mostly_zero_column_gives_no_warning_under_version_1(tmp_path):
    rng = np.random.default_rng(0)
    table = {"refund": rng.exponential(300, 3000) * (rng.random(3000) < 0.05)}
    model = as_version_1(segment(table, 2, transform=None), tmp_path / "model")
    assert model.drift(table).problems == []


def test_a_newer_file_asks_for_an_upgrade(tmp_path):
    (tmp_path / "new").write_text('{"format": "agglo-model", "version": 3}', "utf-8")
    with pytest.raises(ValueError, match="version 3, from a newer agglo"):
        load(tmp_path / "new")


def test_damaged_bytes_are_refused_or_change_nothing(tmp_path):
    rng, whole, path = np.random.default_rng(0), FIXTURE.read_bytes(), tmp_path / "bad"
    for content in [b"", b"{}", b"[]", b'{"a":' * 10**5, b"\x80\x04K\x01.", whole[:-9]]:
        path.write_bytes(content)
        with pytest.raises(ValueError, match=r"bad is (damaged|not an agglo model)"):
            load(path)
    load(FIXTURE).save(path)
    expected = path.read_bytes()
    for place in rng.integers(len(whole), size=300):
        content = bytearray(whole)
        content[place] ^= 1 << rng.integers(8)
        path.write_bytes(content)
        with contextlib.suppress(ValueError):
            load(path).save(path)
            assert path.read_bytes() == expected


@pytest.mark.filterwarnings("ignore:Column", "ignore:No value is known")
@pytest.mark.parametrize("version", [1, 2])
def test_a_wrong_field_is_refused_or_harmless(tmp_path, version):
    rng, path, table = np.random.default_rng(0), tmp_path / "bad", penguins()[:5]
    segment(penguins(), 3).split(0, 2).merge([1, 2]).rename({0: "A"}).save(path)
    source = FIXTURE if version == 1 else path
    original, columns, refused = (
        json.loads(source.read_text("utf-8")),
        load(source).columns,
        0,
    )
    junk = [
        None,
        True,
        -1,
        0,
        10**400,
        1e308,
        -1e308,
        float("nan"),
        "date",
        [],
        {},
        [[1]],
    ]
    for _ in range(100):
        envelope = copy.deepcopy(original)
        parent, key = envelope, "model"
        while isinstance(parent[key], dict | list) and (
            key == "model" or (parent[key] and rng.random() < 0.8)
        ):
            parent = parent[key]
            keys = list(parent) if isinstance(parent, dict) else range(len(parent))
            key = keys[rng.integers(len(keys))]
        parent[key] = junk[rng.integers(len(junk))]
        path.write_text(signed(envelope), "utf-8")
        try:
            model = load(path)
        except ValueError as error:
            assert "bad is damaged" in str(error)
            refused += 1
            continue
        assert "segment" in model.summary()
        # A changed name or kind makes a sound model of another table.
        if model.columns == columns:
            assert model.predict(table).between(0, 2).all()
            assert "new rows" in repr(model.drift(table))
    assert refused > 60
