"""No segment is tiny, and a small separate group is still found."""

import numpy as np
import pandas as pd
import pytest

from agglo import segment
from support.segments import customers, same_partition


def with_spenders(n, count):
    table, group = customers(n)
    rng, place = np.random.default_rng(1), table.columns.get_loc("spend")
    table.iloc[:count, place] = rng.normal(5000, 500, count)
    table.iloc[-1, place] = -1e7
    return table, group


@pytest.mark.parametrize(("n", "count"), [(600, 12), (3000, 20), (30_000, 100)])
def test_big_spenders_are_a_niche_and_leave_the_segments_as_they_were(n, count):
    table, group = with_spenders(n, count)
    result = segment(table, 3)
    (niche,) = result.niches.itertuples()

    assert niche.rows.equals(table.index[:count])
    assert table.query(niche.rule).index.equals(niche.rows)
    assert same_partition(result.labels[count:-1], group[count:-1])
    assert result.predict(table).equals(result.labels)


@pytest.mark.parametrize("k", [None, 4])
def test_without_a_least_share_a_niche_is_a_segment(k):
    table, group = with_spenders(3000, 20)
    result = segment(table, k, min_share=0)
    group = np.where(np.arange(3000) < 20, 3, group)

    assert same_partition(result.labels[:-1], group[:-1])
    assert result.niches.empty
    assert result.predict(table).equals(result.labels)


@pytest.mark.parametrize("draw", ["normal", "uniform", "lognormal", "poisson"])
@pytest.mark.parametrize("shape", [(300, 30), (2000, 3)])
def test_one_cloud_has_no_niche(draw, shape):
    rows = getattr(np.random.default_rng(0), draw)(size=shape)
    assert segment(rows, 3).niches.empty


@pytest.mark.parametrize(("k", "least"), [(5, 0.03), (8, 0.03), (4, 0.15)])
@pytest.mark.parametrize("is_weighted", [False, True])
def test_a_long_tail_gives_no_segment_under_the_least_share(k, least, is_weighted):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.lognormal(0, 1.2, (2000, 3)))
    options = {
        "transform": None,
        "weights": rng.uniform(1, 4, 2000) if is_weighted else None,
    }
    result = segment(table, k, min_share=least, **options)

    assert result.k == k
    assert (
        result.shares.min()
        >= least
        > segment(table, k, min_share=0, **options).shares.min()
    )
    assert result.predict(table).equals(result.labels)


def test_a_small_segment_stays_if_the_data_leaves_no_choice():
    table = {"spend": [10.5] * 120 + [20.5] * 78 + [35.5] * 2}
    assert segment(table, 3).sizes.tolist() == [120, 78, 2]


def test_the_rows_of_a_short_wide_table_are_not_all_outliers():
    rows = np.random.default_rng(0).normal(size=(30, 200))
    rows[:14] += 0.9
    result = segment(pd.DataFrame(rows).add_prefix("x"))
    assert (result.sizes.tolist(), result.verdict) == ([16, 14], "strong")


def test_capped_tails_are_no_groups():
    tables = np.random.default_rng(0).standard_cauchy((6, 500))
    assert [segment({"x": x}).verdict for x in tables] == ["none"] * 6
