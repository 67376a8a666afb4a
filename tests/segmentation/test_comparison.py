"""Traits, the comparison, its picture and its workbook."""

import html

import numpy as np
import openpyxl
import pandas as pd
import pytest
from matplotlib import pyplot
from matplotlib.figure import Figure

from agglo import load, segment
from support.segments import customers

TABLE, GROUP = customers()
RNG = np.random.default_rng(0)
TABLE["churn"] = np.where(
    RNG.random(600) < np.array([0.4, 0.1, 0.2])[GROUP], "Yes", "No"
)
TABLE["revenue"] = RNG.lognormal(GROUP + 3).round(2)
TABLE.loc[::9, "revenue"] = np.nan


@pytest.fixture(scope="module")
def result():
    return segment(TABLE, 3, supplementary=["churn", "revenue"])


def test_the_comparison_is_that_of_groupby(result):
    found, groups = result.comparison(), TABLE.groupby(result.labels)
    assert set(found.index[:3]) == {"revenue", "churn = Yes", "churn = No"}
    revenue, means = found.loc["revenue"].astype(float), groups["revenue"].mean()
    np.testing.assert_allclose(revenue["value"], [*means, TABLE["revenue"].mean()])
    np.testing.assert_allclose(revenue["index"], 100 * means / TABLE["revenue"].mean())
    totals = groups["revenue"].sum()
    np.testing.assert_allclose(revenue["share"], totals / totals.sum())
    churned = (TABLE["churn"] == "Yes").groupby(result.labels)
    churn = found.loc["churn = Yes"].astype(float)
    np.testing.assert_allclose(churn["value"][:3], churned.mean())
    np.testing.assert_allclose(churn["share"], churned.sum() / churned.sum().sum())
    joined = found.loc["joined"]
    assert joined["value", 1] == groups["joined"].mean()[1].round("s")
    assert joined[["index", "share"]].isna().all()


def test_a_total_counts_row_weights():
    weights = np.linspace(1, 5, 600)
    result = segment(TABLE, 3, supplementary="revenue", weights=weights)
    totals = (TABLE["revenue"] * weights).groupby(result.labels).sum()
    shares = result.comparison()["share"].loc["revenue"]
    np.testing.assert_allclose(shares, totals / totals.sum())


def test_supplementary_columns_are_the_headline(result):
    rate = (TABLE["churn"] == "Yes")[result.labels == 0].mean()
    top = result.summary().partition("Segment 0:")[0]
    assert "churn = Yes" in top and f"{rate:.0%}" in top
    assert "churn = Yes" in result.report().partition("</header>")[0]
    assert set(result.traits(0)["trait"][:2]) == {"churn = Yes", "low revenue"}
    assert "churn" not in " ".join(result.names)


def test_one_fact_is_shown_once_from_its_plainest_column(tmp_path):
    rng, offline = np.random.default_rng(0), np.arange(500) < 150
    table = pd.DataFrame({"bill": rng.normal(np.where(offline, 20, 80), 3)})
    for extra in "backup", "tv", "support":
        answers = rng.choice(["Yes", "No"], 500)
        table[extra] = np.where(offline, "No internet service", answers)
    table["internet"] = np.where(offline, "No", rng.choice(["DSL", "Fibre"], 500))
    table["bill in cents"] = table["bill"] * 100
    segment(table, 2).save(tmp_path / "model")
    model = load(tmp_path / "model")
    assert sorted(model.traits(1)["trait"]) == ["internet = No", "low bill"]
    assert model.names[0] == "internet != No, high bill"
    assert "No internet service" not in model.summary()


def test_a_flag_has_the_figures_of_the_value_that_it_names():
    table = pd.DataFrame({"paid": [0] * 30 + [1] * 20, "x": np.arange(50) // 30 * 9.5})
    line = segment(table, 2, supplementary="paid").traits(0).iloc[0]
    assert line[:3].tolist() == ["paid = 0", "100%", "60%"] and line["v_test"] > 0


def test_the_mean_of_a_centred_column_is_zero():
    values = np.random.default_rng(0).normal(size=99).astype(np.float32)
    result = segment({"x": values - values.mean()}, 2)
    assert result.traits(0)["overall"].tolist() == ["0"]


def test_an_ordinal_is_shown_on_its_own_scale():
    words, codes = ["Bad", "Fair", "Good"], np.repeat([0, 1, 2], [30, 5, 25])
    table = {
        "view": pd.Categorical.from_codes(codes, words, ordered=True),
        "score": pd.Categorical.from_codes(codes, [0, 5, 10], ordered=True),
    }
    result = segment(table, 3)
    assert result.traits(1)["in_segment"].tolist() == ["Good (3.0)", "10.00"]
    assert result.comparison()["value"].loc["score"].tolist()[:3] == [0, 10, 5]


def test_the_maps_axes_name_the_variables_that_grow_along_them():
    rng = np.random.default_rng(0)
    a, b = rng.normal(size=(2, 300))
    table = pd.DataFrame({"size": a, "price": rng.normal(a, 0.7), "age": b})
    result = segment(table, 3)
    ax = result.plot_map(Figure().add_subplot())
    signs = np.where(table.corrwith(result.coordinates["axis 1"]) > 0, "high", "low")
    assert f"{signs[0]} size" in ax.get_xlabel() and "age" not in ax.get_xlabel()
    assert "age" in ax.get_ylabel() and "price" not in ax.get_ylabel()


def test_the_slide_has_the_figures_and_no_text_overlaps(result):
    ax = result.rename(
        {0: "$a_b$ and a name that goes on for a while"}
    ).plot_comparison()
    pyplot.close(ax.figure)
    ax.figure.draw_without_rendering()
    assert np.divide(*ax.figure.get_size_inches()) == pytest.approx(16 / 9)
    texts = [text.get_text() for text in ax.texts]
    ages = TABLE["age"].groupby(result.labels).mean()
    assert texts[texts.index("age") + 1 :][:3] == [f"{age:.1f}" for age in ages]
    assert texts.index("churn = Yes") < texts.index("age")
    boxes = [text.get_window_extent() for text in ax.texts]
    assert all(box.count_overlaps(boxes) == 1 for box in boxes)
    assert not any(text.get_parse_math() for text in ax.texts)


def test_the_workbook_has_the_results_and_no_formula(tmp_path):
    table = TABLE.rename(columns={"age": "=1+1"}).replace({"plan": {"pro": "=A1\x01"}})
    table["segment"], table["seen"] = (
        "#N/A",
        table["joined"].dt.tz_localize("Asia/Tokyo"),
    )
    result = segment(table, 3, supplementary="revenue").rename({0: "=SUM(A:A)"})
    result.to_excel(path := tmp_path / "book.xlsx")

    book = openpyxl.load_workbook(path)
    assert book.sheetnames == ["Segments", "Comparison", "Rules", "Rows"]
    kinds = {cell.data_type for sheet in book for row in sheet for cell in row}
    assert kinds.isdisjoint("fe")
    first = [cell.value for cell in book["Comparison"][4]]
    assert first[1:] == pytest.approx(result.comparison().loc[first[0]].tolist())
    assert [cell.value for cell in book["Rules"]["C"][1:]] == [
        rule.replace("\x01", "_x0001_") for rule in result.rules()["rule"]
    ]
    rows = pd.DataFrame(
        list(book["Rows"].values)[1:], columns=next(book["Rows"].values)
    )
    assert rows["segment_2"].tolist() == result.labels.tolist()
    assert rows["segment_name"].tolist() == result.names[result.labels].tolist()
    assert rows["index"].tolist() == table.index.tolist()
    assert rows["joined"].tolist() == table["joined"].tolist()

    result.save(tmp_path / "model")
    load(tmp_path / "model").to_excel(path)
    assert "Rows" not in openpyxl.load_workbook(path).sheetnames


def test_the_verdict_stability_and_niches_come_first_and_are_saved(tmp_path):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {"age": rng.normal(45, 9, 900), "spend": rng.normal(50, 9, 900)}
    )
    table.loc[:14, "spend"] = rng.normal(900, 20, 15)
    result = segment(table, 3)
    result.save(tmp_path / "model")
    model = load(tmp_path / "model")
    assert (model.verdict, model.reason) == ("none", result.reason)
    assert model.stability.equals(result.stability)
    assert model.niches["size"].tolist() == [15] and "rows" not in model.niches
    tops = model.summary().split("Segment 0:"), result.report().split("</header>")
    for top, *_ in tops:
        text = " ".join(html.unescape(top).split())
        assert "no evidence of natural groups" in text and result.reason in text
        assert f"{result.stability[2]:.2f}" in text and result.niches["rule"][0] in text
