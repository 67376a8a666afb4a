"""Guess from a column's cells whether it holds numbers, dates or levels."""

import re
from contextlib import suppress

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from agglo.tables.kinds import Kind
from agglo.tables.parsing.dates import Dates, are_seasons, read_dates
from agglo.tables.parsing.numbers import (
    CURRENCY_CODES,
    MISSING_WORDS,
    Numbers,
    find_code,
    read_numbers,
)
from agglo.tables.parsing.text import Text, among, matches

# The type is guessed from a sample of rows, which is taken in runs of this length.
SAMPLE, _RUN = 2000, 100
DIGIT = r"\d|[\x{ff10}-\x{ff19}]"
# More different words than this, in over a tenth of the cells, are not typing errors.
_MOST_TYPOS = 10
# Numbers that are stored as text are levels, if there are no more than this.
_MOST_GRADES = 10
# Quick tests that rule out a column such as "plan 1", "plan 2". A number starts with a
# digit or a unit. A date has two numbers or a year. Non-ASCII text passes both tests.
_MAY_BE = {
    Kind.NUMBER: rf"(?i)^[^a-z]*({CURRENCY_CODES}|kr)?[^a-z]*\d|\$|[^\x00-\x7f]",
    Kind.DATE: r"\d\D+\d|\d{4}|[^\x00-\x7f]",
}
_ANY_DIGIT, _ANY_FIGURE = re.compile(r"\d"), list(map(re.compile, _MAY_BE.values()))
_FEW_CELLS = 200


def sample_rows(n: int) -> np.ndarray:
    """Return runs of rows from the top and from evenly spaced places below it."""
    if n <= SAMPLE:
        return np.arange(n)
    starts = np.linspace(0, n - _RUN, SAMPLE // _RUN).astype(int)
    return np.add.outer(starts, np.arange(_RUN)).ravel()


def sample_of(text: Text) -> Text:
    """Return the cells of `sample_rows`. Arrow's `take` would copy all the others."""
    if len(text) <= SAMPLE:
        return text
    whole = text if isinstance(text, pa.ChunkedArray) else pa.chunked_array([text])
    runs = [whole[start : start + _RUN] for start in sample_rows(len(text))[::_RUN]]
    return pa.concat_arrays([chunk for run in runs for chunk in run.chunks])


def may_hold_figures(cells: Text) -> bool:
    """Say whether some cell could be a number or a date."""
    if len(cells) > _FEW_CELLS:
        return bool(matches(cells, DIGIT).any())
    # Arrow compiles a pattern at every call, which is slow for so few cells.
    return any(
        _ANY_DIGIT.search(cell) and any(x.search(cell) for x in _ANY_FIGURE)
        for cell in cells.to_pylist()
    )


def guess_kind(text: Text, missing: list[str]) -> Kind:
    """Name the type that most of a column's filled cells have."""
    sample = sample_of(text)
    with suppress(pa.ArrowInvalid):  # the usual case, which wide tables need quickly
        pc.cast(sample[:5], pa.float64())  # a cast that fails is slow
        if np.isfinite(pc.cast(sample, pa.float64())).all():
            return Kind.NUMBER
    if len(sample) < len(text) and not matches(sample, r"\d").any():
        is_blank = among(sample, MISSING_WORDS)
        if is_blank.mean() > 0.9:  # the sample may have missed the few values
            sample = sample_of(text.filter(pc.not_equal(text, "")))
    if not matches(sample, DIGIT).any() or are_seasons(sample):
        return Kind.CATEGORY
    for kind, read in ((Kind.NUMBER, read_numbers), (Kind.DATE, read_dates)):
        if not matches(sample, _MAY_BE[kind]).any():
            continue
        column = read(sample, missing)
        values = next(iter(column.values.values()))
        if np.count_nonzero(~pd.isna(values)) > column.words.sum():
            return kind
    return Kind.CATEGORY


def first_code(text: Text, column: Numbers) -> int | None:
    """Return a cell, such as 00123, which shows that a column holds codes."""
    # Among fractions, a rare cell with leading zeros is a typing error, not a code.
    rows = slice(SAMPLE if column.marks else None)
    return find_code(text[rows], column.values["."][rows])


def is_wordy(text: Text, column: Numbers | Dates) -> bool:
    """Say whether a column mixes numbers or dates with many different words."""
    values, words = next(iter(column.values.values())), np.count_nonzero(column.words)
    if not words or 9 * words <= np.count_nonzero(~pd.isna(values)):
        return False
    return pc.count_distinct(text.filter(column.words)).as_py() > _MOST_TYPOS


def are_labels(cells: Text, column: Numbers, rows: int) -> bool:
    """Say whether numbers that a typed table stores as text are grades or postcodes.

    They are not if they have units or words such as NA, which explain the text type.
    """
    if not matches(cells.filter(~column.words), r"^\s*[-+]?(\d+(\.\d+)?)?\s*$").all():
        return False
    cells = pc.unique(cells.filter(matches(cells, r"\S")))
    if len(cells) <= min(_MOST_GRADES, rows / 2):
        return True
    lengths = pc.count_distinct(pc.binary_length(cells)).as_py()
    return lengths == 1 and bool(matches(cells, r"^\d{5,}$").all())


def are_abbreviations(text: Text) -> bool:
    """Say whether a column holds codes such as FR, NA and EMEA."""
    cells = pc.unique(text.filter(matches(text, r"\S")))
    return len(cells) > 1 and bool(matches(cells, r"^\s*[A-Z]{2,5}\s*$").all())
