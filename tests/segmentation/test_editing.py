"""Names, splits and merges."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

from agglo import describe, load, segment
from support.segments import customers, same_partition, signed

TABLE, GROUP = customers()
NEW = customers(1000, seed=1)[0]


@pytest.fixture(scope="module")
def result():
    return segment(TABLE, 3)


def test_a_split_finds_the_groups_that_a_segment_holds():
    coarse = segment(TABLE, 2)
    mixed = int(pd.Series(GROUP).groupby(coarse.labels.to_numpy()).nunique().idxmax())
    assert same_partition(coarse.split(mixed).labels, GROUP)


def test_a_split_moves_no_row_of_another_segment(result):
    finer = result.split(1, 3)
    for rows in TABLE, NEW:
        before, after = result.predict(rows), finer.predict(rows)
        assert set(after[before == 1]) == {1, 3, 4}
        assert after[before != 1].equals(before[before != 1])
    assert finer.predict(TABLE).equals(finer.labels) and result.k == 3
    assert finer.sizes[1] >= finer.sizes[3] >= finer.sizes[4]
    expected = describe(TABLE[list(finer.columns)], finer.labels)
    pd.testing.assert_frame_equal(finer.profile, expected)


def test_a_segment_of_three_rows_can_be_split():
    result = segment({"x": [1, 2, 4, 90, 95, 99]}, 2).split(1, 2)
    assert result.sizes.tolist() == [3, 2, 1]


def test_a_merge_is_the_union_of_its_segments(result):
    fine = result.recut(5).rename({4: "Last", 1: "Gone"})
    merged = fine.merge([3, "Gone"])
    expected = fine.predict(NEW).map({0: 0, 1: 1, 2: 2, 3: 1, 4: 3})
    assert merged.predict(NEW).equals(expected)
    assert merged.names[3] == "Last" and "Gone" not in set(merged.names)
    assert merged.stability[3] == pytest.approx(fine.stability[4])
    means = merged.coordinates.groupby(merged.labels).mean()
    np.testing.assert_allclose(merged.centers, means, atol=1e-9)


@pytest.mark.parametrize("seed", range(4))
def test_any_edits_give_one_model_that_saves_and_loads(tmp_path, seed):
    rng, table = np.random.default_rng(seed), TABLE[: (40, 600)[seed % 2]]
    weights = rng.uniform(1, 3, len(table)) if seed > 1 else None
    result = segment(table, 4, weights=weights)
    for _ in range(3):
        result = result.split(int(result.sizes.idxmax()), int(rng.integers(2, 4)))
        result = result.merge(rng.choice(result.k, 2, replace=False))
    result.save(tmp_path / "model")
    model = load(tmp_path / "model")
    assert model.predict(table).equals(result.labels)
    assert model.distances(NEW, names=True).equals(result.distances(NEW, names=True))
    assert model.edits == result.edits and len(model.edits) == 6
    assert pickle.loads(pickle.dumps(result)).merge([0, 1]).k == result.k - 1


def test_a_lone_row_stays_hidden_after_its_segment_is_merged(tmp_path):
    table = pd.DataFrame({"pay": np.random.default_rng(0).normal(50, 1, 200)})
    table.loc[:99, "pay"] += 20
    table.loc[199, "pay"] = 987.25
    result = segment(table, 3, outliers=None, min_share=0)
    assert result.sizes[2] == 1
    result.merge([1, 2]).save(tmp_path / "model")
    profile = load(tmp_path / "model").profile
    assert profile["overall"].to_numpy() == pytest.approx(table["pay"][:199].mean())


@pytest.mark.parametrize(
    "damage",
    [
        {"next_steps": [0, -1, -1, -1, -1]},
        {"next_steps": [2, -1, -1, -1, -1]},
        {"segments": [-1, 1, 2, 0, 9]},
        {"segments": [-1, 1, 2, 0, 0]},
        {"steps": [0, 0, 0, 2, 2]},
        {"steps": []},
        {"centers": [[0.0]]},
    ],
)
def test_damaged_nesting_is_refused(result, tmp_path, damage):
    result.split(0, 2).save(path := tmp_path / "model")
    envelope = json.loads(path.read_text("utf-8"))
    envelope["model"]["nesting"] |= damage
    path.write_text(signed(envelope), "utf-8")
    with pytest.raises(ValueError, match="is damaged"):
        load(path)


def test_names_are_suggested_and_distinct(result):
    assert "plan = basic" in " ".join(result.traits(0)["trait"])
    assert result.names[0].startswith(result.traits(0)["trait"][0])
    assert segment({"x": np.arange(100.0) % 50}, 9).names.is_unique


def test_a_name_has_no_level_that_most_of_the_segment_lacks():
    shop = ["outlet", "main", "main"] * 20 + ["main"] * 90
    result = segment({"spend": [9] * 60 + [1] * 90, "shop": shop}, 2)
    assert "shop = outlet" in set(result.traits(1)["trait"])
    assert result.names[1] == "high spend"


def test_names_reach_everything_but_the_labels(result, tmp_path):
    named = result.rename({1: "Big $pender$"}).split(0, 2)
    named.save(tmp_path / "model")
    model = load(tmp_path / "model")
    assert model.names.equals(named.names) and not result.is_named
    assert model.predict(TABLE).equals(named.labels)
    assert ((model.predict(TABLE, names=True) == "Big $pender$") == (GROUP == 1)).all()
    for text in model.summary(), model._repr_html_(), named.report():
        assert "Big $pender$" in text
    for draw in named.plot_map, named.plot_profiles, named.merge([0, 3]).plot_profiles:
        legend = draw(Figure().add_subplot()).get_legend()
        assert "Big $pender$" in legend.get_texts()[1].get_text()
    assert named.traits("Big $pender$").equals(named.traits(1))
    assert named.rename({1: None}).names[1] == result.names[1]


@pytest.mark.parametrize(
    ("edit", "words"),
    [
        (lambda x: x.rename({0: "A", 1: "A"}), "2 segments would be named 'A'"),
        (lambda x: x.rename({3: "A"}), "A key of names"),
        (lambda x: x.rename({0: 5}), "must be some text"),
        (lambda x: x.rename(["A", "B", "C"]), "must be a dict"),
        (lambda x: x.split("Loyal"), "no segment has that name"),
        (lambda x: x.split(0, 1), "k must be"),
        (lambda x: x.split(2, 500), "k is 500"),
        (lambda x: x.merge([1, 1]), "at least two different"),
        (lambda x: x.merge(1), "at least two different"),
        (lambda _: segment({"x": [*"ab" * 9]}, 2).split(0), "all alike"),
    ],
)
def test_a_wrong_edit_is_refused(result, edit, words):
    with pytest.raises(ValueError, match=words):
        edit(result)
