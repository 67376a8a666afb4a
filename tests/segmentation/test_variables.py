"""Ranks, transforms, flags and column weights: how columns become coordinates."""

import numpy as np
import pandas as pd

import agglo
from agglo import segment

SCALE = ["Never", "Rarely", "Sometimes", "Often", "Always"]


def survey():
    rng = np.random.default_rng(0)
    trait = rng.choice([1.0, 3.0], (400, 1))
    codes = (trait + rng.normal(0, 0.8, (400, 4))).round().clip(0, 4).astype(int)
    codes[::40, 0] = -1
    return pd.DataFrame(
        {
            name: pd.Categorical.from_codes(values, SCALE, ordered=True)
            for name, values in zip("abcd", codes.T, strict=True)
        }
    )


def test_ordered_categories_are_clustered_as_their_ranks(tmp_path):
    table = survey()
    ranks = table.apply(lambda x: (x.cat.codes + 1).where(x.notna()))
    result = segment(table, 2)
    result.save(tmp_path / "model")

    assert result.labels.equals(segment(ranks, 2).labels)
    assert (
        agglo.load(tmp_path / "model")
        .predict(table.astype(object))
        .equals(result.labels)
    )


def test_a_rule_on_ranks_names_levels_and_means_what_it_says():
    table = survey()[["b"]]
    result = segment(table, 2)

    for line in result.rules().itertuples():
        name, sign, level = line.rule.split()
        matched = {">=": table[name] >= level, "<=": table[name] <= level}[sign]
        assert (matched == (result.labels == line.segment)).all()
