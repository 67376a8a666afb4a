"""With no argument but the table, `segment` finds the groups that were planted."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import adjusted_rand_score

from agglo import segment
from support.planted import classes, planted
from support.segments import same_partition


@pytest.mark.parametrize("k", range(2, 9))
@pytest.mark.parametrize(
    ("make", "n", "seed"),
    [
        *((planted, n, seed) for n in (200, 1500) for seed in range(5)),
        *((classes, 600, seed) for seed in range(2)),
        (planted, 25_000, 0),
    ],
)
def test_planted_groups_are_found(make, n, seed, k):
    table, group = make(seed, n, k)
    result = segment(table)
    assert result.k == k
    assert adjusted_rand_score(result.labels, group) > 0.9


def test_planted_groups_are_found_in_a_large_table_with_gaps():
    table, group = planted(1, 100_000, 7, gaps=0.02)
    result = segment(table)
    assert result.k == 7
    assert adjusted_rand_score(result.labels, group) > 0.9


def test_groups_in_one_column_are_found_among_five_of_noise():
    rng = np.random.default_rng(0)
    group, rows = rng.integers(7, size=1000), rng.normal(size=(1000, 6))
    rows[:, 0] += 10 * group
    assert same_partition(segment(rows).labels, group)


def test_numbers_are_rescaled_only_where_noise_would_hide_their_groups():
    rng = np.random.default_rng(0)
    group = rng.integers(6, size=900)
    table = pd.DataFrame({"size": 9 * group + rng.normal(size=900)})
    assert segment(table).choices.empty
    table["noise"] = rng.normal(size=900)
    result = segment(table)
    assert same_partition(result.labels, group)
    assert result.choices[["column", "action"]].values.tolist() == [["size", "scaled"]]
    assert result.predict(table).equals(result.labels)
    assert segment(table, 6).labels.equals(result.labels)


@pytest.mark.parametrize("draw", ["normal", "uniform", "lognormal", "poisson"])
@pytest.mark.parametrize("shape", [(100, 2), (200, 30), (1500, 3)])
def test_a_table_without_groups_is_only_standardised(draw, shape):
    result = segment(getattr(np.random.default_rng(0), draw)(size=shape))
    assert "scaled" not in set(result.choices["action"])


@pytest.mark.parametrize(("n", "columns", "levels"), [(800, 6, 3), (400, 5, 2)])
def test_two_groups_of_categories_are_two_segments(n, columns, levels):
    rng = np.random.default_rng(0)
    group = rng.integers(2, size=(n, 1))
    noise = rng.integers(levels, size=(n, columns))
    codes = np.where(rng.random((n, columns)) < 0.85, group, noise)
    result = segment(pd.DataFrame(np.array(list("abc"))[codes]))
    assert result.k == 2
    assert adjusted_rand_score(result.labels, group[:, 0]) > 0.95


@pytest.mark.parametrize("share", [0.5, 0.1])
def test_two_groups_that_differ_in_one_column_are_two_segments(share):
    rng = np.random.default_rng(0)
    group, rows = rng.random(600) < share, rng.normal(size=(600, 2))
    rows[group, 0] += 12
    assert same_partition(segment(rows).labels, group)


def test_groups_that_differ_only_on_a_weak_axis_stay_apart():
    rng = np.random.default_rng(0)
    centres = np.array([[-40, -40], [40, 40], [-5, 5], [5, -5]])
    group = rng.integers(4, size=600)
    result = segment(centres[group] + rng.normal(size=(600, 2)), 4)
    assert same_partition(result.labels, group)


def shoppers(n):
    rng = np.random.default_rng(0)
    group = rng.integers(3, size=n)
    centres = np.array([[25, 20, 200], [45, 5, 300], [65, 12, 250]])
    rows = centres[group] + rng.normal(size=(n, 3)) * [3, 1.5, 30]
    return pd.DataFrame(rows, columns=["age", "visits", "spend"]), group


@pytest.mark.parametrize(("n", "few"), [(5000, 12), (30_000, 25)])
def test_a_dozen_big_spenders_get_a_segment_however_large_the_table(n, few):
    table, _ = shoppers(n)
    table.loc[: few - 1, "spend"] = np.linspace(4000, 6000, few)
    result = segment(table)
    assert np.flatnonzero(result.labels == result.labels[0]).tolist() == [*range(few)]
    assert result.outliers[:few].all()


@pytest.mark.parametrize("wild", [np.full(12, 999_999), 3.0 ** np.arange(8, 20)])
def test_a_dozen_codes_or_slips_get_none(wild):
    table, group = shoppers(5000)
    table.loc[:11, "spend"] = wild
    result = segment(table)
    assert result.k == 3
    assert adjusted_rand_score(result.labels, group) > 0.95


def test_a_generator_can_be_the_random_state():
    table, _ = shoppers(200)
    first, second = (
        segment(table, random_state=np.random.default_rng(1)).rules() for _ in range(2)
    )
    assert first.equals(second)


def test_postcodes_beside_their_towns_do_not_make_a_segment_of_each_town():
    table, group = shoppers(2000)
    postcode = np.random.default_rng(1).integers(45, size=2000)
    table["town"], table["postcode"] = (
        pd.Categorical(x) for x in (postcode // 3, postcode)
    )
    result = segment(table)
    assert adjusted_rand_score(result.labels, group) > 0.95
    assert "postcode" not in result.columns
    assert "postcode" in set(result.profile["variable"])
    assert "postcode" in segment(table, columns=list(table)).columns


def test_document_numbers_issued_by_the_year_are_no_groups():
    table, group = shoppers(300)
    table["docno"] = np.arange(300) % 6 * 1000 + np.arange(300) + 78_000
    result = segment(table)
    assert "docno" not in result.columns
    assert adjusted_rand_score(result.labels, group) > 0.95
