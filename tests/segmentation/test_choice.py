"""With no argument but the table, `segment` finds the groups that were planted."""

from functools import partial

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
        (partial(planted, gaps=0.02), 600, 0),
        (planted, 25_000, 0),
    ],
)
def test_planted_groups_are_found(make, n, seed, k):
    table, group = make(seed, n, k)
    result = segment(table)
    assert result.k == k
    assert adjusted_rand_score(result.labels, group) > 0.9


@pytest.mark.parametrize("seed", range(3))
def test_a_spike_of_zeros_and_the_ends_of_a_rating_are_no_strong_groups(seed):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.normal(size=(1000, 3)))
    assets = rng.lognormal(8, 1, 1000) * (rng.random(1000) < 0.6)
    rating = rng.choice(10, 1000, p=[0.55, *[0.025] * 8, 0.25])
    for column in assets, rating:
        result = segment(table.assign(column=column))
        assert result.verdict != "strong"
        assert "scaled" not in set(result.choices["action"])


def test_one_column_with_groups_does_not_hide_the_structure_of_the_others():
    rng = np.random.default_rng(0)
    group = rng.integers(2, size=600)
    table = pd.DataFrame(rng.normal(size=(600, 6)) + 3 * group[:, None])
    table["batch"] = 20 * rng.integers(2, size=600) + rng.normal(size=600)
    assert adjusted_rand_score(segment(table, 2).labels, group) > 0.95


def test_categories_and_counts_that_are_unrelated_are_no_groups():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.integers(3, size=(2000, 2))).astype("category")
    assert segment(table).verdict == "none"
    assert segment(rng.poisson(1.5, (2000, 2))).verdict == "none"


def test_planted_groups_are_found_in_a_large_table_with_missing_values():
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


def test_k_is_chosen_within_a_range():
    table, _ = shoppers(600)
    assert segment(table, (2, 6)).k == 3
    assert segment(table, range(4, 7)).evidence.index.tolist() == [4, 5, 6]
    assert 4 <= segment(table, (4, 6)).k <= 6
    assert segment(table, (5, 5)).k == 5


def test_groups_are_stable_and_strong_and_noise_is_neither():
    table, _ = shoppers(600)
    found, noise = (
        segment(table),
        segment(np.random.default_rng(0).normal(size=(600, 8))),
    )
    assert (found.verdict, noise.verdict) == ("strong", "none")
    assert found.stability.min() > 0.95 > 0.7 > noise.stability.max()


@pytest.mark.parametrize("extreme", [np.full(12, 999_999), 3.0 ** np.arange(8, 20)])
def test_a_dozen_codes_or_typing_errors_get_no_segment(extreme):
    table, group = shoppers(5000)
    table.loc[:11, "spend"] = extreme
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
