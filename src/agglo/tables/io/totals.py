"""Tell a row that sums up a table from a row of data. The arithmetic must agree."""

import re

import numpy as np
import pyarrow as pa

from agglo.tables.parsing.numbers import read_numbers
from agglo.tables.parsing.text import as_text, matches

_SUMS = "(grand |sub)?totals?|sum|gesamt|summe|totale|totaal|итого|всего|合計|合计"
_MEANS = "average|mean"
# Enough columns to judge by, and the rows that a total with no name needs above it.
_MOST_CHECKED, _FEWEST_ROWS = 3, 10
# Rounded cells do not quite add up to their rounded total.
_TOLERANCE = 1e-3


def _pattern(words: str) -> str:
    return rf"(?i)^\s*({words})[\s.:*]*$"


def summary_word(cells: list[str]) -> str | None:
    """Return the cell, such as Total or Average, by which a row may be a summary."""
    return next(filter(re.compile(_pattern(f"{_SUMS}|{_MEANS}")).match, cells), None)


def is_total(
    grid: pa.Table, above: np.ndarray, cells: list[str], has_missing: bool
) -> bool:
    """Say whether `cells` are the sums or means of the rows that `above` flags.

    Its name is not enough: Total is also a company, and Average a rating.
    """
    word = summary_word(cells)
    if word is None and (not has_missing or len(above) < _FEWEST_ROWS):
        return False
    own = read_numbers(as_text(cells), [])
    if word is None and own.words.any():
        return False
    grid = grid[: len(above)]
    is_mean = word is not None and bool(re.match(_pattern(_MEANS), word))
    if word is not None:
        labels = grid.column(cells.index(word))
        if is_mean and (above & matches(labels, _pattern(_MEANS))).any():
            return False  # the word is one of that column's levels
        above = above & ~matches(labels, _pattern(f"{_SUMS}|{_MEANS}"))
    positions = np.flatnonzero(~np.isnan(own.values["."]))[:_MOST_CHECKED].tolist()
    agree = []
    for position in positions:
        column = read_numbers(grid.column(position).filter(above), [])
        rounding = _rounding(cells[position], is_alone=len(positions) == 1)
        agree.append(
            any(
                _agrees(values, own.values[mark][position], is_mean, rounding)
                for mark, values in column.values.items()
            )
        )
    if word is None or is_mean:
        return len(agree) > (word is None) and all(agree)
    return any(agree)  # beside its sums, a total may show means


def _rounding(cell: str, is_alone: bool) -> float:
    """Return half a unit in the last place that a cell shows."""
    decimals = re.search(r"[.,](\d+)\D*$", cell)
    if not decimals and is_alone:
        return 0  # one whole number is too likely to lie near a mean by chance
    return 0.5 / 10 ** ((len(decimals[1]) if decimals else 0) + 2 * ("%" in cell))


def _agrees(values: np.ndarray, stated: float, is_mean: bool, rounding: float) -> bool:
    values = values[np.isfinite(values)]
    if np.count_nonzero(values) < 2:
        return False
    if is_mean:
        return bool(np.isclose(values.mean(), stated, 1e-9, rounding))
    return bool(np.isclose(values.sum(), stated, _TOLERANCE))
