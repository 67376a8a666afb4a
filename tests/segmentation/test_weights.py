"""Row weights count at every step: rows of almost no weight change nothing."""

import numpy as np
import pandas as pd
import pytest

from agglo import load, segment
from agglo.cli import main
from support.segments import same_partition


def six_groups(n, layout, seed=0):
    rng, group = np.random.default_rng(seed), np.arange(n) % 6
    centres = {
        "simplex": 14 * np.eye(6),
        "ring": 30 * np.array([[np.cos(a), np.sin(a)] for a in np.arange(6) * 1.047]),
        "line": 12.0 * np.array([[0, 0], [2, 0], [4, 0], [1, 0], [3, 0], [5, 0]]),
    }[layout]
    return centres[group] + rng.normal(size=(n, centres.shape[1])), group


@pytest.mark.parametrize("light", [1e-9, 1e-4])
@pytest.mark.parametrize("n", [240, 3000, 24_000])
@pytest.mark.parametrize("layout", ["simplex", "ring", "line"])
def test_groups_of_almost_no_weight_get_no_segment(layout, n, light):
    rows, group = six_groups(n, layout)
    result = segment(rows, weights=np.where(group < 3, 1, light))
    assert result.k == 3
    assert same_partition(result.labels[group < 3], group[group < 3])


@pytest.mark.parametrize("seed", range(3))
def test_groups_of_unequal_but_real_weight_each_get_one(seed):
    rows, group = six_groups(900, "ring", seed)
    weights = np.random.default_rng(seed).lognormal(size=900) * (1 + group)
    assert same_partition(segment(rows, weights=weights).labels, group)


def test_light_rows_between_groups_do_not_hide_them():
    rng = np.random.default_rng(0)
    group, rows = rng.integers(7, size=5000), rng.normal(size=(5000, 6))
    rows[:, 0] += 10 * group
    rows[1000:, 0] = rng.uniform(0, 60, 4000)
    result = segment(rows, weights=np.where(np.arange(5000) < 1000, 1, 1e-9))
    assert same_partition(result.labels[:1000], group[:1000])


def test_the_preparation_is_that_of_the_table_without_its_light_rows():
    rng, heavy = np.random.default_rng(0), np.arange(6000) < 300
    table = pd.DataFrame(six_groups(6000, "ring")[0], columns=["x", "y"])
    table.loc[0, "x"] = (
        5000  # a typing error, which light rows around it do not make a group
    )
    table.loc[300:400, "x"] = rng.uniform(4000, 6000, 101)
    table["shop"] = rng.choice(list("abc"), 6000)
    table.loc[[1, 2, *range(500, 900)], "shop"] = "rare"
    weighted = segment(table, weights=np.where(heavy, 1, 1e-12))
    alone = segment(table[heavy])
    for ours, theirs in zip(
        *(x.factors.variables for x in (weighted, alone)), strict=True
    ):
        for name, value in vars(theirs).items():
            if name in ("mean", "scale", "low", "high", "shares"):
                value = pytest.approx(value, rel=1e-6, abs=1e-6)
            assert getattr(ours, name) == value
    assert same_partition(weighted.labels[heavy], alone.labels)


def test_light_rows_do_not_hide_that_one_category_lies_within_another():
    rng, heavy = np.random.default_rng(0), np.arange(4000) < 2000
    table = pd.DataFrame(six_groups(4000, "ring")[0], columns=["x", "y"])
    code = rng.integers(45, size=4000)
    town = np.where(heavy, code // 3, rng.integers(15, size=4000))
    table["town"], table["area"] = pd.Categorical(town), pd.Categorical(code)
    assert "area" in segment(table).columns
    assert "area" not in segment(table, weights=np.where(heavy, 1, 1e-9)).columns


def test_the_command_weighs_rows_too(tmp_path):
    rows, group = six_groups(600, "ring")
    table = pd.DataFrame(rows, columns=["x", "y"]).assign(
        w=np.where(group < 3, 1, 1e-9)
    )
    table.to_csv(path := tmp_path / "table.csv", index=False)
    assert main(["segment", str(path), "--weights", "w", "-o", str(tmp_path)]) == 0
    assert load(tmp_path / "model.agglo").k == 3
