import numpy as np
import pandas as pd
import pytest
from scipy import stats

from agglo import describe
from agglo.segmentation import rank_variables
from support import reference, reference_file


def assert_agree(ours, theirs, names):
    for our_name, their_name in names.items():
        scale = 100 if their_name.startswith("pct") else 1
        np.testing.assert_allclose(
            ours[our_name] * scale,
            theirs[their_name],
            rtol=1e-7,
            atol=0 if our_name == "p_value" else 1e-9,
        )


@pytest.mark.parametrize("name", ["numeric", "categorical", "mixed"])
def test_figures_are_those_of_catdes(name):
    case = reference("catdes")["cases"][name]
    table = pd.read_csv(reference_file(case["input"]))[case["columns"]]
    profile = describe(table, case["group"])
    names = profile["variable"] + ("=" + profile["level"].astype("str")).where(
        profile["level"].notna(), ""
    )
    profile.index = profile["segment"].astype(str) + "/" + names
    ranking = rank_variables(table, case["group"]).set_index("variable")
    tests = {"v_test": "v_test", "p_value": "p_value"}

    def lines(part):
        keys = zip(part["group"], part["name"], strict=True)
        return profile.loc[[f"{group}/{name}" for group, name in keys]]

    means = {"in_segment": "mean_in_group", "overall": "overall_mean"}
    spreads = {"sd_in_segment": "sd_in_group", "overall_sd": "overall_sd"}
    assert_agree(lines(case["numeric"]), case["numeric"], tests | means | spreads)
    eta2 = case["eta2"]
    assert_agree(
        ranking.loc[eta2["name"]], eta2, {"eta2": "eta2", "p_value": "p_value"}
    )
    if levels := case["categorical"]:
        shares = {
            "in_segment": "pct_of_group_with_level",
            "overall": "pct_overall",
            "share_of_level": "pct_of_level_in_group",
        }
        assert_agree(lines(levels), levels, tests | shares)
        figures = {"chi2": "statistic", "df": "df", "p_value": "p_value"}
        assert_agree(ranking.loc[case["chi2"]["name"]], case["chi2"], figures)


def test_mid_p_is_hypergeometric_on_random_tables():
    rng = np.random.default_rng(0)
    for n in rng.integers(12, 300, 25):
        level, group = rng.random(n) < rng.uniform(0.2, 0.8), np.arange(n) % 3
        for line in describe({"x": level}, group).itertuples():
            draws = stats.hypergeom(
                n,
                np.sum(level.astype(str) == line.level),
                np.sum(group == line.segment),
            )
            a = line.count
            expected = 2 * min(draws.cdf(a - 1), draws.sf(a)) + draws.pmf(a)
            assert line.p_value == pytest.approx(expected, rel=1e-9)


def test_missing_values_are_not_counted():
    rng = np.random.default_rng(1)
    table = pd.DataFrame({"x": rng.normal(size=90), "c": rng.choice(list("abc"), 90)})
    labels, gaps = rng.integers(3, size=90), rng.random(90) < 0.3
    expected = describe(table[~gaps], labels[~gaps])
    pd.testing.assert_frame_equal(
        describe(table.mask(np.column_stack([gaps, gaps])), labels), expected
    )
    unlabelled = pd.Series(labels, dtype="Int64").mask(gaps)
    pd.testing.assert_frame_equal(
        describe(table, unlabelled), expected, check_dtype=False
    )


def test_a_segment_that_owns_a_level_has_a_finite_v_test():
    labels = np.arange(20_000) % 2
    profile = describe({"plan": np.array(["a", "b"])[labels]}, labels)
    # The log p of the one most extreme table, and the normal tail that matches it.
    log_p = stats.hypergeom.logpmf(10_000, 20_000, 10_000, 10_000)
    assert stats.norm.logsf(profile["v_test"].abs()) == pytest.approx(log_p - np.log(2))


@pytest.mark.parametrize(("scale", "offset"), [(1e200, 0), (1e-200, 0), (1, 1.7e9)])
def test_v_tests_do_not_depend_on_units(scale, offset):
    values, labels = np.array([0.0, 1, 10, 11, 3]), [0, 0, 1, 1, 0]
    expected = describe({"x": values}, labels)["v_test"]
    found = describe({"x": values * scale + offset}, labels)["v_test"]
    np.testing.assert_allclose(found, expected, rtol=1e-6)


def test_labels_go_by_position_or_by_column_and_identifiers_are_listed():
    table = pd.DataFrame(
        {"name": list("uvwxyz"), "x": [1, 1, 1, 5, 5, 5], "team": list("aaabbb")},
        index=range(6, 0, -1),
    )
    profile = describe(table, "team")
    assert profile[["segment", "in_segment"]].values.tolist() == [["a", 1], ["b", 5]]
    assert list(profile.attrs["skipped"]) == ["name"]
    assert profile.equals(describe(table[["x"]], pd.Series(list("aaabbb"))))
    with pytest.raises(ValueError, match="each of the 6 rows"):
        describe(table, [0, 1])


def test_weighted_means_and_shares():
    table = {"x": [1, 3, 10, 20], "c": list("abaa"), "w": [3, 1, 1, 1]}
    first = describe(table, [0, 0, 1, 1], weights="w").query("segment == 0")
    assert sorted(first["in_segment"]) == pytest.approx([0.25, 0.75, 1.5])
    assert sorted(first["overall"]) == pytest.approx([1 / 6, 5 / 6, 6])


def test_one_group_and_constants_differ_from_nothing():
    assert (
        describe({"x": [1, 2, 4], "c": list("aab")}, [0] * 3)["v_test"].abs().max()
        < 1e-7
    )
    assert describe({"x": [0.1] * 4}, [0, 0, 0, 1])["v_test"].tolist() == [0, 0]
