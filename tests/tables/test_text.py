"""Text in a data frame is read by the rules for a file's text."""

import numpy as np
import pandas as pd
import pytest

import agglo

RNG = np.random.default_rng(0)
N = 90
GROUP = np.arange(N) % 3
DAYS = pd.Series(
    pd.Timestamp("2020-01-01")
    + pd.to_timedelta(400 * GROUP + RNG.integers(90, size=N), "D")
)
EARLY_DAYS = DAYS - pd.to_timedelta(DAYS.dt.day - 1 - np.arange(N) % 12, "D")
SPEND = pd.Series(RNG.lognormal(7, 1, N).round(2))


def details(result):
    return " ".join(result.choices["detail"])


@pytest.mark.parametrize("dtype", [object, "string"])
@pytest.mark.parametrize(
    "layout", ["%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y", "%d %b %Y", "%d-%m-%Y 00:00"]
)
def test_dates_as_text_are_those_dates(layout, dtype):
    typed = pd.DataFrame({"joined": DAYS, "spend": SPEND})
    text = typed.assign(joined=DAYS.dt.strftime(layout).astype(dtype))
    np.testing.assert_array_equal(
        agglo.segment(text, 3).coordinates, agglo.segment(typed, 3).coordinates
    )
    pd.testing.assert_frame_equal(
        agglo.describe(text, GROUP), agglo.describe(typed, GROUP)
    )
    np.testing.assert_array_equal(agglo.gower(text), agglo.gower(typed))


@pytest.mark.parametrize("layout", ["%d/%m/%Y", "%m/%d/%Y"])
def test_a_saved_model_keeps_the_order_of_day_and_month(layout, tmp_path):
    agglo.segment({"joined": DAYS.dt.strftime(layout)}, 3).save(tmp_path / "model")
    model = agglo.load(tmp_path / "model")
    found = model.transform({"joined": EARLY_DAYS.dt.strftime(layout)})
    assert found.equals(model.transform({"joined": EARLY_DAYS}))


def test_an_unclear_order_is_settled_by_another_column_and_never_guessed():
    table = pd.DataFrame({"a": EARLY_DAYS.dt.strftime("%m/%d/%Y"), "spend": SPEND})
    alone = agglo.segment(table, 3)
    assert list(alone.columns) == ["spend"]
    assert "the day or the month first" in details(alone)

    both = agglo.segment(table.assign(b=DAYS.dt.strftime("%m/%d/%Y")), 3)
    typed = agglo.segment(table.assign(a=EARLY_DAYS, b=DAYS), 3)
    np.testing.assert_array_equal(both.coordinates, typed.coordinates)
    with pytest.raises(ValueError, match=r"'a' has .* the day or the month first"):
        typed.predict(table.assign(b=DAYS))


@pytest.mark.parametrize(
    "spell",
    [
        "${:,.2f}".format,
        lambda x: f"{x:,.2f} €".translate(str.maketrans(",.", ".,")),
        lambda x: x if x < 1000 else str(x).replace(".", ","),
    ],
)
def test_amounts_as_text_are_those_amounts(spell):
    found = agglo.describe({"spend": SPEND.map(spell)}, GROUP)
    pd.testing.assert_frame_equal(found, agglo.describe({"spend": SPEND}, GROUP))


def test_spellings_of_a_level_are_joined_unless_case_is_all_there_is():
    plans = np.array(["Free", "Pro", "Team"], object)[GROUP]
    messy = [[x, x, x.upper(), f" {x}."][i % 4] for i, x in enumerate(plans)]
    result = agglo.segment({"spend": SPEND, "plan": messy}, 3)
    clean = agglo.segment({"spend": SPEND, "plan": plans}, 3)
    np.testing.assert_array_equal(result.coordinates, clean.coordinates)
    assert "'FREE' as 'Free'" in details(result)
    assert result.predict({"spend": SPEND, "plan": messy}).equals(result.labels)

    kept = agglo.segment({"spend": SPEND, "plan": pd.Categorical(messy)}, 3)
    assert kept.profile["level"].nunique() == 9
    genes = agglo.segment({"gene": np.array(["AA", "Aa", "aa"])[GROUP]}, 3)
    assert genes.sizes.tolist() == [30, 30, 30]
