"""Recognise a row of totals or means. Its numbers must agree with the rows above."""

import re

import numpy as np
import pyarrow as pa

from agglo.tables.parsing.numbers import read_numbers
from agglo.tables.parsing.text import as_text, matches

_SUMS = "(grand |sub)?totals?|sum|gesamt|summe|totale|totaal|итого|всего|合計|合计"
_MEANS = "average|mean"
# Only the first few numbers of the row are checked.
_MOST_CHECKED = 3
# A total with no label needs this many rows above it.
_FEWEST_ROWS = 10
# Rounded cells do not quite add up to their rounded total.
_TOLERANCE = 1e-3


def _pattern(words: str) -> str:
    return rf"(?i)^\s*({words})[\s.:*]*$"


def summary_word(cells: list[str]) -> str | None:
    """Return the cell, such as Total or Average, that labels a row as a summary."""
    return next(filter(re.compile(_pattern(f"{_SUMS}|{_MEANS}")).match, cells), None)


def is_total(
    grid: pa.Table, above: np.ndarray, cells: list[str], has_missing: bool
) -> bool:
    """Say whether `cells` are the sums or means of the rows that `above` flags.

    The label alone is not enough: Total is also a company, and Average is a rating.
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
    return any(agree)  # a row of totals may have means in some columns


def _rounding(cell: str, is_alone: bool) -> float:
    """Return half a unit in the last place that a cell shows."""
    decimals = re.search(r"[.,](\d+)\D*$", cell)
    if not decimals and is_alone:
        return 0  # a single whole number can easily be near the mean by chance
    return 0.5 / 10 ** ((len(decimals[1]) if decimals else 0) + 2 * ("%" in cell))


def _agrees(values: np.ndarray, stated: float, is_mean: bool, rounding: float) -> bool:
    values = values[np.isfinite(values)]
    if np.count_nonzero(values) < 2:
        return False
    if is_mean:
        return bool(np.isclose(values.mean(), stated, 1e-9, rounding))
    return bool(np.isclose(values.sum(), stated, _TOLERANCE))
