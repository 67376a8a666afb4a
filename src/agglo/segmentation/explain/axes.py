"""Say which variables an axis of the map stands for."""

from collections.abc import Mapping
from itertools import islice

import numpy as np
import pandas as pd

from agglo._base.wording import one_line
from agglo.segmentation.explain.repeats import correlate, trait_values
from agglo.segmentation.explain.traits import Repeats, distinct_lines, name_trait
from agglo.segmentation.prepare.variables import POOL
from agglo.tables.columns import Column
from agglo.tables.kinds import Kind

_MOST_TRAITS = 3
# More characters than this do not fit beside the vertical axis.
_LINE = 42
# A trait is named if it correlates at least this much as strongly as the first.
_LEAST_RELATIVE = 0.6


def name_axis(
    lines: pd.DataFrame,
    repeats: Repeats,
    columns: Mapping[str, Column],
    rows: slice | np.ndarray,
    coordinates: np.ndarray,
) -> list[str]:
    """Return the traits that increase along an axis, the strongest first."""
    lines = lines[lines["variable"].isin(columns) & (lines["level"] != POOL)]
    lines = lines.drop_duplicates("label")
    axis = coordinates[rows].astype(float)
    values = trait_values(list(lines.itertuples()), columns, rows)
    r = correlate(axis[None] - axis.mean(), values)[0]
    # Of two levels that are each other's opposite, name the one that increases.
    is_level = (lines["kind"] == Kind.CATEGORY).to_numpy()
    strength = np.abs(r) - 1e-6 * (is_level & (r < 0))
    order = np.argsort(-strength, kind="stable")
    order = order[strength[order] >= _LEAST_RELATIVE * strength.max()]
    ranked = lines.assign(r=r).take(order).drop_duplicates("variable")
    chosen = islice(distinct_lines(ranked, repeats), _MOST_TRAITS)
    return [name_trait(x, x.r > 0) for x in chosen]


def axis_label(title: str, traits: list[str]) -> str:
    """Add an axis's traits to its title: the first, and others while they fit."""
    text = traits[0]
    for trait in traits[1:]:
        if len(longer := f"{text}, {trait}") <= _LINE:
            text = longer
    return f"{title}\n{one_line(text)} →"
