"""Variables by segments: the whole table, and the few lines that fit on a page."""

from itertools import chain, islice, zip_longest
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from agglo.segmentation.explain.lines import in_units, show_figure
from agglo.segmentation.explain.traits import Repeats, distinct_lines, notable_lines
from agglo.segmentation.prepare.variables import POOL
from agglo.tables.kinds import Kind

WHOLE = "all"
_LEVELS_PER_VARIABLE = 3


def _grid(lines: pd.DataFrame, labels: list[str], k: int, figure: str) -> np.ndarray:
    """Return a figure of the lines for each label (rows) and segment (columns)."""
    rows = pd.Index(labels, dtype=object).get_indexer(lines["label"])
    # The row for the code -1 takes the labels that are not wanted.
    grid = np.full((len(labels) + 1, k), np.nan)
    grid[rows, lines["segment"].to_numpy()] = lines[figure].to_numpy()
    return grid[:-1]


def in_order(lines: pd.DataFrame, ranking: pd.DataFrame) -> list[Any]:
    """Return a line for each label: the supplementary first, then by strength."""
    place = {name: position for position, name in enumerate(ranking["variable"])}
    return sorted(
        lines.drop_duplicates("label").itertuples(),
        key=lambda x: (not x.leads, place.get(x.variable, 0), -x.overall, x.label),
    )


def compare(lines: pd.DataFrame, shown: list[Any], headings: list) -> pd.DataFrame:
    """Return the frame of `Model.comparison`, for the labels of the lines `shown`."""
    labels, k = [line.label for line in shown], len(headings)
    means, counts = (_grid(lines, labels, k, x) for x in ("in_segment", "count"))
    values = np.column_stack([means, [line.overall for line in shown]])
    for row, line in zip(values, shown, strict=True):
        if line.ranks:
            row[:] = [in_units(line, figure) for figure in row]
    kinds = np.array([line.kind for line in shown], str)
    # A ratio says nothing about dates, or about values on both sides of zero.
    has_index = (kinds != Kind.DATE) & ~(values < 0).any(axis=1) & (values[:, k] > 0)
    has_total = has_index & (kinds != Kind.ORDINAL)
    with np.errstate(all="ignore"):
        index = 100 * values[:, :k] / values[:, k:]
        totals = np.where((kinds == Kind.CATEGORY)[:, None], counts, counts * index)
        shares = np.nan_to_num(totals) / np.nansum(totals, axis=1, keepdims=True)
    index[~has_index], shares[~has_total] = np.nan, np.nan
    cells = values.astype(object) if Kind.DATE.value in kinds else values
    for row in np.flatnonzero(kinds == Kind.DATE):
        seconds = np.round(values[row] * 86_400).astype("datetime64[s]")
        cells[row] = list(map(pd.Timestamp, seconds))
    rows = pd.Index(labels, name="variable")
    parts = {
        "value": pd.DataFrame(cells, rows, [*headings, WHOLE]),
        "index": pd.DataFrame(index, rows, headings),
        "share": pd.DataFrame(shares, rows, headings),
    }
    return pd.concat(parts, axis=1, names=["measure", "segment"])


class Highlight(NamedTuple):
    """A variable or a level in every segment, as text."""

    label: str
    figures: list[str]
    overall: str
    # The differences from the whole, in overall deviations.
    effects: np.ndarray
    leads: bool


def highlights(
    lines: pd.DataFrame, repeats: Repeats, k: int, n: int, most_leading: int
) -> list[Highlight]:
    """Return at most `n` lines: supplementary ones, then the strongest traits."""
    first = _leading_lines(lines)[: min(n, most_leading)]
    rest = _strongest_lines(lines, repeats, k, n - len(first))
    labels = [line.label for line in first + rest]
    means, effects = (_grid(lines, labels, k, x) for x in ("in_segment", "effect"))
    # Keep together the variables that are highest in the same segment.
    known = np.nan_to_num(effects)
    peaks: dict[str, tuple[int, float, str]] = {}
    for line, row in zip(first + rest, known, strict=True):
        peaks.setdefault(line.variable, (row.argmax(), -row.max(), line.variable))
    found = list(zip(first + rest, means, effects, strict=True))
    found.sort(key=lambda x: (not x[0].leads, peaks[x[0].variable]))
    return [
        Highlight(
            line.label,
            [show_figure(line, figure) for figure in figures],
            show_figure(line, line.overall),
            differences,
            line.leads,
        )
        for line, figures, differences in found
    ]


def _take_turns(groups: list[list[Any]]) -> list[Any]:
    return [x for x in chain.from_iterable(zip_longest(*groups)) if x is not None]


def _leading_lines(lines: pd.DataFrame) -> list[Any]:
    """Return the supplementary lines that differ most. The variables take turns."""
    lines = lines[lines["leads"] & (lines["level"] != POOL)]
    order = np.argsort(-np.abs(lines["v_test"].to_numpy()), kind="stable")
    groups = []
    for _, part in lines.take(order).groupby("variable", sort=False):
        levels = list(part.drop_duplicates("label").itertuples())
        # One of two levels is enough. The rarer one, such as churn, usually matters.
        if len(levels) == 2:
            levels = [min(levels, key=lambda line: (line.overall, line.label))]
        groups.append(levels[:_LEVELS_PER_VARIABLE])
    return _take_turns(groups)


def _strongest_lines(lines: pd.DataFrame, repeats: Repeats, k: int, n: int) -> list:
    """Return distinct traits. The segments take turns to name their strongest."""
    if not n:
        return []
    notable = (notable_lines(lines, segment, False) for segment in range(k))
    groups = [list(islice(distinct_lines(part, repeats), n)) for part in notable]
    fact_of = {label: group[0] for group in repeats for label in group}
    facts: dict[str, Any] = {}
    for line in _take_turns(groups):
        facts.setdefault(fact_of.get(line.label, line.label), line)
    return list(facts.values())[:n]
