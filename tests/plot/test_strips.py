"""Annotations are read by their type, and coloured without ambiguity."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from matplotlib.colors import to_hex

from agglo import plot
from agglo.plot.annotations import read_annotations
from agglo.plot.free_colors import cielab
from agglo.plot.palette import MISSING
from agglo.plot.strips import ColorBar, color_strips, legend_entries

N = 60
AGE = np.random.default_rng(0).integers(18, 80, N)
STAGES = ["low", "medium", "high"]


def strips(groups, colors=None, reserved=()):
    return color_strips(read_annotations(groups, N, None, "groups"), colors, reserved)


def hexes(strip):
    return list(map(to_hex, strip.rgba))


def test_cielab_gives_the_published_values():
    expected = [[100, 0, 0], [53.24, 80.09, 67.20], [32.30, 79.19, -107.86]]
    np.testing.assert_allclose(cielab(["white", "red", "blue"]), expected, atol=0.1)


@pytest.mark.parametrize(
    "values",
    [AGE, AGE / 7, list(AGE), pd.array(AGE), AGE.astype("M8[D]"), AGE.astype("m8[h]")],
)
def test_a_measurement_darkens_as_it_grows(values):
    (strip,) = strips(values)
    assert isinstance(strip.legend, ColorBar)
    lightness = cielab(strip.rgba)[np.argsort(AGE), 0]
    assert (np.diff(lightness) <= 0).all() and lightness[0] > lightness[-1] + 50


@pytest.mark.parametrize(
    "stage",
    [
        pd.Categorical(STAGES[::-1] * 20, [*STAGES, "unused"], ordered=True),
        pl.DataFrame({"stage": pl.Series(STAGES[::-1] * 20, dtype=pl.Enum(STAGES))}),
    ],
)
def test_ordered_levels_keep_their_order_and_darken(stage):
    (strip,) = strips(stage)
    assert strip.legend.names == STAGES
    assert hexes(strip)[:3] == strip.legend.colors[::-1]
    assert (np.diff(cielab(strip.legend.colors)[:, 0]) < -20).all()


def test_words_are_sorted_by_the_numbers_in_them_and_nan_is_missing():
    (strip,) = strips(["T10", "T2", np.nan] * 20)
    assert legend_entries([strip])[0] == ["Group", "T2", "T10", "missing"]
    assert hexes(strip)[:3] == [*strip.legend.colors[::-1], MISSING]


def test_a_level_that_names_a_colour_has_it():
    named, coded = strips({"a": ["red", "Blue", "b"] * 20, "b": [(0, 0.2, 1)] * N})
    assert hexes(named)[:2] == ["#ff0000", "#0000ff"] != hexes(named)[::2][:2]
    assert set(hexes(coded)) == {"#0033ff"} and not coded.legend.names


def test_cluster_numbers_keep_their_colours_unless_those_are_used():
    first, second = strips({"a": np.arange(N) % 12, "b": np.arange(N) % 2})
    assert first.legend.colors == list(map(plot.cluster_color, range(12)))
    assert not {*first.legend.colors} & {*second.legend.colors}


@pytest.mark.parametrize("values", [np.arange(N) % 18 + 1, np.arange(N) % 18 * 1.0])
def test_the_ages_of_children_are_not_taken_for_clusters(values):
    assert isinstance(strips(values)[0].legend, ColorBar)


def test_an_infinite_measurement_has_the_colour_of_the_nearest_end():
    colors = hexes(strips([np.inf, -np.inf, *AGE[2:]])[0])
    assert colors[:2] == [colors[2 + AGE[2:].argmax()], colors[2 + AGE[2:].argmin()]]


def test_the_colours_that_seaborn_accepts_are_used_as_colours():
    letters, named = strips({"a": list("rbg") * 20, "b": ["tab:blue"] * N})
    assert hexes(letters)[:3] == ["#ff0000", "#0000ff", "#008000"]
    assert hexes(named)[0] == "#1f77b4"


def test_a_strip_of_many_levels_leaves_the_clearest_colours_to_short_ones():
    _, sex = strips({"site": [f"s{i % 15}" for i in range(N)], "sex": ["F", "M"] * 30})
    assert sex.legend.colors == list(plot.PALETTE[:2])


def test_no_colour_has_two_meanings():
    groups = {f"s{i}": [f"v{j % (2 + i)}" for j in range(N)] for i in range(7)}
    groups |= {f"o{i}": np.arange(N) % 3 * 10 for i in range(3)} | {"age": AGE}
    made = strips(groups, {"s0": {"v1": plot.PALETTE[2]}}, plot.PALETTE[:2])
    colors = [color for strip in made[:-1] for color in strip.legend.colors]
    lab = cielab([*colors, *plot.PALETTE[:2], MISSING])
    apart = np.linalg.norm(lab[:, None] - lab, axis=2)[np.triu_indices(len(lab), 1)]
    assert apart.min() > 10
    assert not {*colors} & {*hexes(made[-1])}


def test_a_thousand_levels_have_a_thousand_colours():
    names = [f"id{i}" for i in range(1000)]
    (strip,) = color_strips(read_annotations(names, 1000, None, "groups"))
    assert len(set(hexes(strip))) == 1000


def test_colours_are_chosen_by_dict_list_or_map():
    groups = {"a": [True, False] * 30, "b": ["x", "y"] * 30, "c": AGE, "d": AGE}
    chosen = {"a": {True: "k"}, "b": ["r", "b"], "c": "gray", "d": ["white", "red"]}
    a, b, c, d = map(hexes, strips(groups, chosen))
    assert a[0] == "#000000" != a[1] and b[:2] == ["#ff0000", "#0000ff"]
    assert (c[AGE.argmin()], d[AGE.argmax()]) == ("#000000", "#ff0000")


@pytest.mark.parametrize(
    ("colors", "message"),
    [
        ({"sx": "gray"}, "'sx', which is not a strip. The strips are 'sex'"),
        ({"sex": {"F": "bleu"}}, "'bleu', which is not a colour"),
        ({"sex": {"female": "red"}}, "none of the levels"),
        ({"sex": ["red"]}, "1 colours, but there are 2 levels"),
        ({"sex": "red"}, "not a colour map"),
        (["red"], "must be a dict"),
    ],
)
def test_a_bad_choice_of_colours_is_named(colors, message):
    with pytest.raises(ValueError, match=message):
        strips({"sex": ["F", "M"] * 30}, colors)
