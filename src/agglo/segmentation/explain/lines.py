"""Add to a profile what is needed to choose among its lines and to print them."""

import math
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
import pandas as pd

from agglo._base.wording import show_share, show_value
from agglo.tables.kinds import Kind


def annotate(
    profile: pd.DataFrame,
    supplementary: Collection[str],
    ordinals: Mapping[str, tuple[str, ...]],
) -> pd.DataFrame:
    """Return the profile with these further columns.

    `label` is the variable, with the level if there is one. `is_flag` marks a number
    that is only ever 0 or 1, and `leads` a supplementary variable. `effect` is the
    difference from the whole, in overall deviations. `ranks` holds an ordinal's levels.
    """
    variables, levels = profile["variable"].tolist(), profile["level"].tolist()
    mean, sd = profile["overall"].to_numpy(), profile["overall_sd"].to_numpy()
    with np.errstate(all="ignore"):
        of_a_share = np.sqrt(mean * (1 - mean))
        spread = np.where(np.isnan(sd), of_a_share, sd)
        difference = profile["in_segment"].to_numpy() - mean
        effect = difference / np.where(spread > 0, spread, np.nan)
        is_flag = (sd > 0) & np.isclose(sd, of_a_share, rtol=1e-9, atol=0)
    is_flag &= profile["kind"].to_numpy() == Kind.NUMBER
    names = pd.Series(
        [
            f"{variable} = {level}" if isinstance(level, str) else variable
            for variable, level in zip(variables, levels, strict=True)
        ],
        profile.index,
        object,
    )
    return profile.assign(
        label=names,
        is_flag=is_flag,
        leads=profile["variable"].isin(supplementary),
        effect=effect,
        ranks=pd.Series(list(map(ordinals.get, variables)), profile.index, object),
    )


def is_share(line: Any) -> bool:
    """Say whether a line's figures are shares of rows, rather than means."""
    return line.kind == Kind.CATEGORY or line.is_flag


def in_units(line: Any, figure: float) -> float:
    """Turn a mean rank into the levels' own scale, if they are numbers."""
    scale = _as_numbers(line.ranks or ())
    if scale is None:
        return figure
    return float(np.interp(figure, np.arange(1, len(scale) + 1), scale))


def show_figure(line: Any, figure: float) -> str:
    """Format a mean or a share of the line's variable."""
    if is_share(line):
        return show_share(figure)
    if line.ranks and _as_numbers(line.ranks) is None and math.isfinite(figure):
        nearest = min(max(round(figure), 1), len(line.ranks))
        return f"{line.ranks[nearest - 1]} ({figure:.1f})"
    return show_value(in_units(line, figure), line.kind, line.overall_sd)


def _as_numbers(levels: tuple[str, ...]) -> list[float] | None:
    try:
        numbers = list(map(float, levels))
    except ValueError:
        return None
    rises = numbers and np.isfinite(numbers).all() and (np.diff(numbers) > 0).all()
    return numbers if rises else None
