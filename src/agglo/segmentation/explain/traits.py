"""Pick from a profile what most sets each segment apart."""

import math
from collections import Counter
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from agglo._base.wording import show_share, show_value
from agglo.segmentation.prepare.variables import POOL
from agglo.tables.kinds import Kind

# A trait is significant, and differs from the whole by a fifth of a deviation, or
# by half as much as the strongest does.
_LEAST_V = 1.96
_LEAST_EFFECT = 0.2
_TRAITS_A_VARIABLE = 2


def effect_sizes(profile: pd.DataFrame) -> np.ndarray:
    """Return each line's difference from the whole, in overall deviations."""
    overall, sd = profile["overall"].to_numpy(), profile["overall_sd"].to_numpy()
    with np.errstate(all="ignore"):
        spread = np.where(np.isnan(sd), np.sqrt(overall * (1 - overall)), sd)
        difference = profile["in_segment"].to_numpy() - overall
        return difference / np.where(spread > 0, spread, np.nan)


def effect_grid(profile: pd.DataFrame, n: int) -> pd.DataFrame:
    """Return the effect sizes of about `n` traits (rows) in each segment (columns).

    The segments take turns to name their strongest.
    """
    lines = profile.assign(effect=effect_sizes(profile), rank=profile["v_test"].abs())
    is_level = lines["kind"] == Kind.CATEGORY
    levels = lines["variable"] + " = " + lines["level"].astype(str)
    lines["trait"] = lines["variable"].where(~is_level, levels)
    named = lines[~is_level | (lines["effect"] >= 0)]
    least = min(_LEAST_EFFECT, named["effect"].abs().max()) / 2
    named = named[~(named["effect"].abs() < least)].sort_values(
        "rank", ascending=False, kind="stable"
    )
    turns = named.groupby("segment").cumcount().sort_values(kind="stable")
    traits = named.loc[turns.index, "trait"].drop_duplicates().head(n)
    grid = lines.groupby(["trait", "segment"])["effect"].first().unstack().loc[traits]
    # Traits that peak in the same segment stand together.
    peaks = grid.fillna(0).to_numpy()
    return grid.iloc[np.lexsort((-peaks.max(axis=1), peaks.argmax(axis=1)))]


class Trait(NamedTuple):
    """A line of a profile, spelt out."""

    trait: str
    in_segment: str
    overall: str
    v_test: float


def find_traits(profile: pd.DataFrame, segment: int, n: int) -> list[Trait]:
    """Return what most sets a segment apart."""
    lines = profile[profile["segment"].to_numpy() == segment]
    effect, rank = effect_sizes(lines), np.abs(lines["v_test"].to_numpy())
    # That a level is absent mostly repeats that another is present.
    effect = np.where(lines["kind"].to_numpy() == Kind.CATEGORY, effect, np.abs(effect))
    least = min(_LEAST_EFFECT, np.fmax.reduce(effect, initial=0) / 2)
    notable = (effect >= least) & (lines["level"].to_numpy() != POOL)
    # In a tiny table nothing is significant, yet the segments still differ.
    if not (shown := notable & (rank >= _LEAST_V)).any():
        shown = notable & (effect >= 0.5)
    order = np.argsort(-rank, kind="stable")
    traits: list[Trait] = []
    seen: Counter[str] = Counter()
    for line in lines.take(order[shown[order]]).itertuples():
        seen[line.variable] += 1
        if seen[line.variable] <= _TRAITS_A_VARIABLE and len(traits) < n:
            traits.append(_spell_trait(line))
    return traits


def _spell_trait(line: Any) -> Trait:
    figures = line.in_segment, line.overall
    if line.kind == Kind.CATEGORY:
        trait, shown = f"{line.variable} = {line.level}", map(show_share, figures)
    elif _is_flag(line.overall, line.overall_sd):
        value = int(line.v_test > 0)
        trait = f"{line.variable} = {value}"
        shown = map(show_share, [x if value else 1 - x for x in figures])
    else:
        low, high = ("early", "late") if line.kind == Kind.DATE else ("low", "high")
        trait = f"{high if line.v_test > 0 else low} {line.variable}"
        shown = map(show_value, figures, [line.kind] * 2, [line.overall_sd] * 2)
    in_segment, overall = shown
    return Trait(trait, in_segment, overall, line.v_test)


def _is_flag(mean: float, sd: float) -> bool:
    """Say whether these are the moments of a number that is only ever 0 or 1."""
    return 0 < mean < 1 and math.isclose(sd * sd, mean * (1 - mean), rel_tol=1e-9)
