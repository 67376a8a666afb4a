"""Read a data frame's text as numbers or dates, by the rules for a file's text.

For an ambiguous column, a file's reader raises an error that names an option. A frame
has no such options. So an ambiguous column stays text, and a few words among numbers
or dates become missing values. In names, "figures" means numbers or dates.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd

from agglo.tables.kinds import Kind
from agglo.tables.parsing.conventions import (
    Cause,
    Doubt,
    agreed,
    assume_point,
    check_units,
    choose_order,
)
from agglo.tables.parsing.dates import Dates, read_dates
from agglo.tables.parsing.guessing import (
    SAMPLE,
    are_labels,
    first_code,
    guess_kind,
    may_hold_figures,
    sample_rows,
)
from agglo.tables.parsing.numbers import Numbers, read_numbers
from agglo.tables.parsing.text import Text

# If more than this share of its rows are words, a column is not numbers or dates.
_MOST_WORDS = 0.1

# Returns the convention of the table's other columns of a kind, if they show one.
Usual = Callable[[Kind], str | None]


class Figures(NamedTuple):
    """Distinct cells as numbers or as dates."""

    values: np.ndarray
    # The decimal mark, or the order of day and month, if either is known.
    convention: str | None


def parse(cells: Text, kind: Kind) -> Numbers | Dates:
    """Read cells as numbers or as dates, under every convention."""
    return read_numbers(cells, []) if kind == Kind.NUMBER else read_dates(cells, [])


def find_figures(cells: Text, codes: np.ndarray) -> Numbers | Dates | None:
    """Parse the distinct `cells`, if the rows in `codes` are numbers or dates.

    Raises Doubt if too many of the dates are invalid.
    """
    if not len(codes) or (len(cells) <= SAMPLE and not may_hold_figures(cells)):
        return None
    kind = guess_kind(cells.take(codes[sample_rows(len(codes))]), [])
    if kind is Kind.CATEGORY:
        return None
    column = parse(cells, kind)
    if column.words[codes].mean() > _MOST_WORDS:
        if kind is Kind.DATE:
            raise Doubt(Cause.NO_DATE, int(column.words.argmax()))
        return None
    if isinstance(column, Numbers) and (
        are_labels(cells, column, len(codes)) or first_code(cells, column) is not None
    ):
        return None
    return column


def settle(cells: Text, column: Numbers | Dates, usual: Usual) -> Figures:
    """Choose among the readings of a column, or raise Doubt."""
    # Reading the other columns takes time, so do it only for an ambiguous column.
    is_doubtful = bool(len(column.doubtful()))
    if isinstance(column, Dates):
        order = agreed([column.orders]) or (usual(Kind.DATE) if is_doubtful else None)
        order = choose_order(cells, column, order)
        return Figures(column.values[order or "dmy"], order)
    check_units(column)
    mark = agreed([column.marks]) or (usual(Kind.NUMBER) if is_doubtful else None)
    if mark is None and is_doubtful:
        # Without a currency sign, 1.250 is read as Python reads it.
        if column.is_price:
            assume_point(cells, column, separator=",")
        mark = "."
    return Figures(column.values[mark or "."], mark)


def parse_durations(texts: list[str]) -> np.ndarray:
    """Read text such as "2 days 01:30:00"; anything else is NaT."""
    series = pd.Series(texts, dtype=object)
    # pandas would take a bare number for nanoseconds.
    series = series.where(pd.to_numeric(series, errors="coerce").isna())
    return pd.TimedeltaIndex(pd.to_timedelta(series, errors="coerce")).to_numpy()
