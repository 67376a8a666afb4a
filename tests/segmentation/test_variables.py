"""Ranks, transforms, flags and column weights: how columns become coordinates."""

import numpy as np
import pandas as pd
import pytest

import agglo
from agglo import segment
from agglo.cli import main
from support.segments import same_partition

SCALE = ["Never", "Rarely", "Sometimes", "Often", "Always"]


def survey():
    rng = np.random.default_rng(0)
    trait = rng.choice([1.0, 3.0], (400, 1))
    codes = (trait + rng.normal(0, 0.8, (400, 4))).round().clip(0, 4).astype(int)
    codes[::40, 0] = -1
    return pd.DataFrame(
        {
            name: pd.Categorical.from_codes(values, SCALE, ordered=True)
            for name, values in zip("abcd", codes.T, strict=True)
        }
    )


def test_ordered_categories_are_clustered_as_their_ranks(tmp_path):
    table = survey()
    ranks = table.apply(lambda x: (x.cat.codes + 1).where(x.notna()))
    result = segment(table, 2)
    result.save(tmp_path / "model")

    assert result.labels.equals(segment(ranks, 2).labels)
    assert (
        agglo.load(tmp_path / "model")
        .predict(table.astype(object))
        .equals(result.labels)
    )


def test_a_rule_on_ranks_names_levels_and_means_what_it_says():
    table = survey()[["b"]]
    result = segment(table, 2)

    for line in result.rules().itertuples():
        name, sign, level = line.rule.split()
        matched = {">=": table[name] >= level, "<=": table[name] <= level}[sign]
        assert (matched == (result.labels == line.segment)).all()


def test_the_command_line_takes_an_order_and_asks_for_a_missing_one(tmp_path, capsys):
    table = survey()
    table.assign(d=table["d"].cat.codes).to_csv(path := tmp_path / "t.csv", index=False)
    command = ["segment", str(path), "-k", "2-3", "-o", str(tmp_path), "--type"]

    assert main([*command, "a=ordinal"]) != 0
    assert "a=ordinal:" in capsys.readouterr().err
    assert main([*command, "a=ordinal:Never,Often"]) != 0
    assert "'Always'" in capsys.readouterr().err
    assert (
        main([*command, f"a,b,c=ordinal:{','.join(SCALE)}", "--type", "d=ordinal"]) == 0
    )
    assert (
        main(["predict", str(tmp_path), str(path), "-o", str(tmp_path / "p.csv")]) == 0
    )
    for name in "labels.csv", "p.csv":
        labels = pd.read_csv(tmp_path / name)["segment"]
        assert labels.equals(segment(table, (2, 3)).labels)


def amounts():
    rng = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "age": rng.uniform(20, 70, 1500),
            "orders": rng.geometric(0.2, 1500) - 1,
            "spend": rng.lognormal(5, 1.3, 1500),
        }
    )


def test_long_tails_are_compressed_inside_the_model(tmp_path):
    table = amounts()
    result = segment(table, 5)
    result.save(tmp_path / "model")
    transformed = result.choices.query("action == 'transformed'")["column"]
    means = result.profile.query("variable == 'spend'")["in_segment"]

    assert transformed.tolist() == ["orders", "spend"]
    assert result.shares.min() > 0.1
    np.testing.assert_allclose(means, table["spend"].groupby(result.labels).mean())
    assert agglo.load(tmp_path / "model").predict(table).equals(result.labels)
    assert segment(table * [1, 7, 1e-3], 5).labels.equals(result.labels)
    assert np.isfinite(result.transform(-1e300 * table)).all(axis=None)


@pytest.mark.parametrize("shift", [0, -200])
def test_a_column_takes_the_transform_that_is_asked_for(shift, tmp_path):
    table = amounts()[["spend"]] + shift
    result = segment(table, 3, transform={"spend": "sqrt"}, outliers=None)
    result.save(tmp_path / "model")
    # The least value is just above -200, and so the floor is -200 too.
    roots = np.sqrt(table - shift)

    np.testing.assert_allclose(
        result.coordinates, (roots - roots.mean()) / roots.std(ddof=0)
    )
    assert agglo.load(tmp_path / "model").predict(table).equals(result.labels)


@pytest.mark.parametrize("name", ["spend", "plan"])
def test_a_weight_counts_a_column_that_many_times(name):
    table = amounts().assign(plan=list("aabbc") * 300)
    weighted = segment(table, 4, column_weights={name: 3}, n_components=None)
    repeated = segment(table.assign(x=table[name], y=table[name]), 4, n_components=None)

    np.testing.assert_allclose(weighted.eigenvalues, repeated.eigenvalues[:5])
    assert same_partition(weighted.labels, repeated.labels)
    assert name not in segment(table, 2, column_weights={name: 0}).columns


def test_the_command_line_steers_as_python_does(tmp_path):
    table = amounts()
    table.to_csv(path := tmp_path / "t.csv", index=False)
    options = "-k 4 --transform none --transform spend=log --column-weight age,orders=2"
    command = ["segment", str(path), *options.split(), "--min-share", "20%"]
    expected = segment(
        table,
        4,
        transform={"orders": None, "spend": "log"},
        column_weights={"age": 2, "orders": 2},
        min_share=0.2,
    )

    assert main([*command, "-o", str(tmp_path)]) == 0
    assert pd.read_csv(tmp_path / "labels.csv")["segment"].equals(expected.labels)


@pytest.mark.parametrize(
    "store",
    [
        lambda x: x * 1,
        lambda x: x + 1.0,
        lambda x: x.map({False: "no", True: "yes"}.get),
    ],
)
def test_rare_flags_make_no_segments_however_they_are_stored(store):
    table = amounts()
    flags = pd.DataFrame(np.random.default_rng(1).random((1500, 3)) < 0.035)
    result = segment(table.join(flags), 4)

    assert result.shares.min() > 0.1
    assert segment(table.join(store(flags)), 4).labels.equals(result.labels)


def test_a_column_coded_from_1_to_3_is_said_to_be_perhaps_a_category():
    table = amounts().assign(region=[1, 2, 3] * 500)
    (line,) = (
        segment(table, 2).choices.query("action == 'may be a category'").itertuples()
    )
    assert line.column == "region" and "--type region=category" in line.detail


def test_a_count_whose_highest_value_is_rare_is_not_taken_for_a_category():
    table = amounts().assign(
        adults=np.repeat([1, 2, 3, 4], [350, 1050, 90, 10]),
        half_baths=np.repeat([0, 1, 2], [940, 545, 15]),
        region=np.repeat([1, 2, 3], [1100, 250, 150]),
    )
    noted = segment(table, 2).choices.query("action == 'may be a category'")
    assert noted["column"].tolist() == ["region"]
