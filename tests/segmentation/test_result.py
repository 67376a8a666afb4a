import pickle
import re

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from sklearn.metrics import adjusted_rand_score

from agglo import cut, describe, segment
from support.segments import customers, penguins, same_partition

TABLE, GROUP = customers()


@pytest.fixture(scope="module")
def result():
    return segment(TABLE)


def test_labels_are_on_the_index_and_numbered_from_the_largest(result):
    assert result.labels.index.equals(TABLE.index)
    assert result.labels.tolist() == GROUP.tolist()
    assert result.sizes.tolist() == np.bincount(GROUP).tolist()
    assert result.evidence.loc[3:, "ratio"].idxmin() == result.k == 3
    assert (result.tree_method, len(result.Z)) == ("ward", len(TABLE) - 1)


def test_penguins_are_segmented_by_species():
    table = penguins()
    assert same_partition(segment(table).labels, table["species"] == "Gentoo")
    assert same_partition(segment(table, 3).labels, table["species"])


def test_two_groups_are_found_beside_a_column_of_noise():
    rows = np.random.default_rng(0).normal(size=(400, 3))
    assert segment(rows[:, [0, 0, 1]] + rows / 5).verdict == "none"
    rows[:200, :2] += 7
    assert segment(rows).labels.tolist() == [0] * 200 + [1] * 200


def test_one_blank_row_is_no_reason_for_another_segment():
    assert segment({"answer": [*"abc" * 40, None]}).sizes.tolist() == [41, 40, 40]


def test_the_profile_is_that_of_describe(result):
    expected = describe(TABLE[list(result.columns)], result.labels)
    pd.testing.assert_frame_equal(result.profile, expected)


def test_typical_rows_are_the_complete_ones_nearest_the_centre(result):
    members = result.coordinates[result.labels == 1]
    distances = ((members - members.mean()) ** 2).sum(axis=1)
    complete = distances[TABLE.notna().all(axis=1)]
    assert result.typical(1, 3).equals(TABLE.loc[complete.nsmallest(3).index])


@pytest.mark.parametrize("consolidate", [True, False])
def test_a_recut_is_a_fit_at_that_k_even_if_the_table_has_changed(consolidate):
    table = TABLE.copy()
    first, expected = (segment(table, k, consolidate=consolidate) for k in (2, 6))
    table.iloc[:, 3:6] = 0.0
    again = first.recut(6)
    assert (
        again.labels.equals(expected.labels) and again.summary() == expected.summary()
    )
    assert first.k == 2
    assert consolidate or same_partition(again.labels, cut(first.Z, 6))


@pytest.mark.parametrize("width", [3, 300])
def test_frames_that_are_made_on_first_use_describe_the_table_as_it_was(width):
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(60, width)))
    result, expected = segment(table, 3), segment(table.copy(), 3)
    table.iloc[:30] = 0.0
    for name in "profile", "ranking", "evidence":
        pd.testing.assert_frame_equal(getattr(result, name), getattr(expected, name))


def test_predict_applies_the_fits_scaling_to_any_rows_in_any_order(result):
    fine = result.recut(7)
    rows = TABLE.sample(40, random_state=0).iloc[:, ::-1].assign(extra=1)
    assert fine.predict(rows).equals(fine.labels[rows.index])
    assert fine.predict(rows.astype(str).where(rows.notna())).equals(
        fine.labels[rows.index]
    )
    assert fine.predict(TABLE.iloc[5]).tolist() == [fine.labels.iloc[5]]
    assert fine.predict(TABLE[:0]).empty


@pytest.mark.filterwarnings("ignore:Column")
def test_predict_copes_with_missing_values_unseen_levels_and_extreme_values(result):
    rows = TABLE[:60].assign(plan="platinum", region=None, spend=np.nan)
    assert (result.predict(rows) == GROUP[:60]).mean() > 0.95
    shouted = TABLE.assign(plan=" " + TABLE["plan"].str.upper())
    assert result.transform(shouted).equals(result.coordinates)
    assert result.predict(rows.assign(age=1e308)).tolist() == [2] * 60


def test_predict_reads_levels_as_a_file_may_respell_them():
    table = pd.DataFrame({"member": [True, False] * 6, "shop": ["007", "012", "0"] * 4})
    result = segment(table, 2)
    assert result.transform(table.astype(int)).equals(result.coordinates)


def test_predict_names_what_is_wrong(result):
    with pytest.raises(ValueError, match="lack the column 'income'"):
        result.predict(TABLE.drop(columns="income"))
    with pytest.raises(ValueError, match="'age' has 'old' in row row-0"):
        result.predict(TABLE.assign(age="old"))
    with pytest.raises(ValueError, match=r"'joined' has '5'.*not a date"):
        result.predict(TABLE.assign(joined=5))


def matches(table, rule):
    """Apply a rule as a reader would, from its text alone."""
    found = pd.Series(True, table.index)
    for test in rule.split(" and "):
        name = re.search(r"[a-z]+", test)[0]
        gaps_pass, test = "missing" in test, re.sub(r"\((.*) or missing\)", r"\1", test)
        if test.endswith("is missing"):
            passed = False
        elif listed := re.fullmatch(r"\w+ (=|!=|in|not in) \(?(.*?)\)?", test):
            among = table[name].astype(str).isin(listed[2].split(", "))
            passed = among == (listed[1] in ("=", "in"))
        else:
            passed = table.eval(re.sub(r"(\d{4}-\d\d-\d\d)", r"'\1'", test))
        found &= np.where(table[name].isna(), gaps_pass, passed)
    return found


@pytest.mark.parametrize("k", [3, 8])
@pytest.mark.parametrize(
    "columns", [None, ["joined", "spend"], ["region", "plan"], ["income"]]
)
def test_rules_mean_what_they_say(k, columns):
    result = segment(TABLE, k, columns=columns)
    rules = result.rules()
    assert set(rules["segment"]) == set(range(k))
    for rule in rules.itertuples():
        found, inside = matches(TABLE, rule.rule), result.labels == rule.segment
        assert found[inside].mean() == pytest.approx(rule.coverage)
        assert rule.rule in repr(rules)
    assert rules["precision"].median() > 0.8


def test_precision_is_measured_on_rows_that_the_tree_never_saw():
    from agglo.segmentation.explain.rules import find_rules
    from agglo.tables.columns import Column

    rng = np.random.default_rng(0)
    noise = [Column(f"x{j}", "number", rng.normal(size=400)) for j in range(30)]
    rules = find_rules(noise, np.arange(400) % 10, None, 0)
    assert rules["precision"].mean() < 0.2


def test_a_large_table_takes_the_mixed_method():
    table, group = customers(25_000)
    result = segment(table)
    assert result.tree_method == "mixed" and "mixed method" in result.summary()
    assert adjusted_rand_score(result.labels, group) > 0.999
    assert result.leaves.max() == len(result.Z)
    assert result.recut(6).predict(table).equals(segment(table, 6).labels)


def test_a_large_table_of_few_distinct_rows():
    group = np.arange(30_000) % 3
    assert same_partition(
        segment({"plan": np.array(list("abc"))[group]}, 3).labels, group
    )


@pytest.mark.parametrize("seed", range(40))
def test_any_small_table_gives_a_whole_result(seed):
    rng = np.random.default_rng(seed)
    table = customers(int(rng.integers(2, 40)), seed)[0]
    table = table.loc[:, rng.random(table.shape[1]) < 0.5]
    table = table.mask(rng.random(table.shape) < 0.2).assign(x=rng.random(len(table)))
    result = segment(table, rng.choice([None, 1, 2]))
    assert result.predict(table).equals(result.labels)
    assert result.sizes.min() > 0
    assert f"of {len(table)} rows" in result.summary()


def test_users_text_stays_text():
    name, level = "<b>$x^$</b>\x1b[2J", "<script>_$\\frac$"
    result = segment({name: [level] * 5 + ["plain"] * 4})
    assert (
        "<script>" not in result._repr_html_() and "&lt;script" in result._repr_html_()
    )
    assert "\x1b" not in result.summary()
    ax = result.plot_profiles(Figure().add_subplot())
    assert not any(label.get_parse_math() for label in ax.get_yticklabels())


def test_plots_show_the_segments(result):
    tree = result.plot_tree(Figure().add_subplot())
    captions = [f"{label} (n = {size})" for label, size in result.sizes.items()]
    assert [text.get_text() for text in tree.get_legend().get_texts()] == captions
    centres = result.plot_map(Figure().add_subplot()).collections[-1].get_offsets()
    np.testing.assert_allclose(centres, result.centers[:, :2], atol=1e-9)
    ax = result.plot_profiles(Figure().add_subplot())
    line = [label.get_text() for label in ax.get_yticklabels()].index("age")
    ages = TABLE["age"]
    expected = (ages[GROUP == 2].mean() - ages.mean()) / ages.std(ddof=0)
    assert ax.collections[2].get_offsets()[line, 0] == pytest.approx(expected)
    bars = result.plot_evidence(Figure().add_subplot()).patches
    assert [bar.get_height() for bar in bars] == result.evidence["silhouette"].tolist()


def test_the_report_is_written_where_asked(result, tmp_path):
    page = result.report(tmp_path / "report.html")
    assert "plan = pro" in page and "example.org" not in page
    assert (tmp_path / "report.html").read_text("utf-8") == page


def test_a_result_can_go_to_another_process(result):
    assert (
        pickle.loads(pickle.dumps(result))
        .recut(4)
        .labels.equals(result.recut(4).labels)
    )


def test_the_summary_says_what_no_groups_means_and_how_to_get_more_segments():
    cloud = np.random.default_rng(0).normal(size=(300, 2)) @ [[1, 1], [0.2, -0.2]]
    chosen, asked = segment(cloud, (2, 3)), segment(cloud, 5)
    assert chosen.verdict == "none"
    for text in str(chosen), chosen._repr_html_():
        assert "as age bands" in text
        assert "For more segments, pass k=5" in text
    assert "as age bands" in str(asked)
    assert "For more segments" not in str(asked)


def test_a_verdict_of_groups_is_not_claimed_for_a_k_that_was_asked_for():
    assert "the verdict is about the table" in str(segment(penguins(), 7))
    assert "the verdict is about the table" not in str(segment(penguins()))
