"""Choose each segment's traits: the lines of its profile that differ most."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from agglo.segmentation.explain.lines import is_share, show_figure
from agglo.segmentation.prepare.variables import POOL
from agglo.tables.kinds import Kind

# A trait must be significant at the 5% level. It must also differ from all rows by a
# fifth of a standard deviation, or by half as much as the strongest trait does.
_LEAST_V = 1.96
_LEAST_EFFECT = 0.2
_TRAITS_PER_VARIABLE = 2
# An absent level needs a v-test this many times that of any present level.
_CLEARLY = 1.25

# Groups of lines' labels. A group states one fact, and its simplest label is first.
Repeats = Sequence[Sequence[str]]


class Trait(NamedTuple):
    """A line of a profile, as text."""

    trait: str
    in_segment: str
    overall: str
    v_test: float


def notable_lines(lines: pd.DataFrame, segment: int, leads: bool) -> pd.DataFrame:
    """Return a segment's lines that stand out, the strongest first.

    If `leads`, only supplementary variables are used. Otherwise they are left out.
    """
    lines = lines[lines["segment"].to_numpy() == segment]
    effect, rank = lines["effect"].to_numpy(), np.abs(lines["v_test"].to_numpy())
    # An absent level usually means that another is present. So absence counts only
    # if it is the strongest line of all, and clearly stronger than any present level.
    is_level = lines["kind"].to_numpy() == Kind.CATEGORY
    present = np.fmax.reduce(rank[is_level & (effect > 0)], initial=0)
    leading = rank >= max(0.99 * np.fmax.reduce(rank, initial=0), _CLEARLY * present)
    effect = np.where(is_level & ~leading, effect, np.abs(effect))
    least = min(_LEAST_EFFECT, np.fmax.reduce(effect, initial=0) / 2)
    notable = (effect >= least) & (lines["level"].to_numpy() != POOL)
    # In a tiny table nothing is significant, yet the segments still differ.
    if not (shown := notable & (rank >= _LEAST_V)).any():
        shown = notable & (effect >= 0.5)
    shown &= lines["leads"].to_numpy() == leads
    order = np.argsort(-rank, kind="stable")
    return lines.take(order[shown[order]])


def distinct_lines(lines: pd.DataFrame, repeats: Repeats) -> Iterator[Any]:
    """Yield the simplest line for each fact, in order of first appearance."""
    group_of = {label: group for group in repeats for label in group}
    left = {label: place for place, label in enumerate(lines["label"].tolist())}
    rows, seen = list(lines.itertuples()), Counter[str]()
    for label in list(left):
        if label in left:
            places = [left.pop(x) for x in group_of.get(label, [label]) if x in left]
            line = rows[places[0]]
            seen[line.variable] += 1
            if seen[line.variable] <= _TRAITS_PER_VARIABLE:
                yield line


def find_traits(
    lines: pd.DataFrame, repeats: Repeats, segment: int, n: int
) -> list[Trait]:
    """Return a segment's strongest traits. Supplementary variables come first."""
    first = list(distinct_lines(notable_lines(lines, segment, True), repeats))
    rest = distinct_lines(notable_lines(lines, segment, False), repeats)
    # They get only half the places, unless there are too few other traits.
    half = (n + 1) // 2
    others = list(islice(rest, n - min(len(first), half)))
    chosen = chain(first[: n - len(others)], others)
    return list(map(spell_trait, chosen))


def name_trait(line: Any, is_high: bool) -> str:
    """Say that a line's variable is high or low, or has the line's level or not."""
    if line.kind == Kind.CATEGORY:
        return line.label if is_high else f"{line.variable} != {line.level}"
    if line.is_flag:
        return f"{line.variable} = {int(is_high)}"
    low, high = ("early", "late") if line.kind == Kind.DATE else ("low", "high")
    return f"{high if is_high else low} {line.variable}"


def spell_trait(line: Any) -> Trait:
    figures, v_test = (line.in_segment, line.overall), line.v_test
    if is_share(line) and v_test < 0:
        # The trait is that of the other rows, so all three figures are about those.
        figures, v_test = (1 - line.in_segment, 1 - line.overall), -v_test
    in_segment, overall = (show_figure(line, figure) for figure in figures)
    return Trait(name_trait(line, line.v_test > 0), in_segment, overall, v_test)
