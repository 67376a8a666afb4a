"""Guess from a column's cells whether it holds numbers, dates or levels."""

from contextlib import suppress

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from agglo.tables.parsing.dates import Dates, are_seasons, read_dates
from agglo.tables.parsing.numbers import GAP_WORDS, Numbers, find_code, read_numbers
from agglo.tables.parsing.text import Text, among, matches, shown

SAMPLE, _RUN = 2000, 100
# With more different words than this, one cell in ten is no slip of the hand.
_STRAY_WORDS = 10


def sample_of(text: pa.ChunkedArray) -> Text:
    """Return cells from the top and from evenly spaced places below it."""
    if len(text) <= SAMPLE:
        return text
    starts = np.linspace(0, len(text) - _RUN, SAMPLE // _RUN).astype(int).tolist()
    runs = [text[start : start + _RUN] for start in starts]
    return pa.concat_arrays([chunk for run in runs for chunk in run.chunks])


def guess_kind(text: Text, missing: list[str]) -> str:
    """Name the type that most of a column's filled cells have."""
    sample = sample_of(text)
    with suppress(pa.ArrowInvalid):  # the usual case, which wide tables need quickly
        pc.cast(sample[:5], pa.float64())  # a cast that fails is slow
        if np.isfinite(pc.cast(sample, pa.float64())).all():
            return "number"
    if len(sample) < len(text) and not matches(sample, r"\d").any():
        is_blank = among(sample, GAP_WORDS)
        if is_blank.mean() > 0.9:  # the few values may all lie between the samples
            sample = sample_of(text.filter(pc.not_equal(text, "")))
    if not matches(sample, r"\d|[\x{ff10}-\x{ff19}]").any() or are_seasons(sample):
        return "category"
    for kind, read in (("number", read_numbers), ("date", read_dates)):
        column = read(sample, missing)
        values = next(iter(column.values.values()))
        if np.count_nonzero(~pd.isna(values)) > column.words.sum():
            return kind
    return "category"


def why_text(text: Text, column: Numbers | Dates) -> str | None:
    """Return the reason, if any, why what looked like numbers or dates is not."""
    values = next(iter(column.values.values()))
    if isinstance(column, Numbers):
        # Among fractions, a rare padded cell is a slip and no code.
        rows = slice(SAMPLE if column.marks else None)
        if (code := find_code(text[rows], values[rows])) is not None:
            return f"codes such as {shown(text[code].as_py())} are levels, not numbers."
    words = np.count_nonzero(column.words)
    is_wordy = words and 9 * words > np.count_nonzero(~pd.isna(values))
    if is_wordy and pc.count_distinct(text.filter(column.words)).as_py() > _STRAY_WORDS:
        return "read as text, since it mixes figures with many different words."
    return None


def are_abbreviations(text: Text) -> bool:
    """Say whether a column holds codes such as FR, NA and EMEA."""
    cells = pc.unique(text.filter(matches(text, r"\S")))
    return len(cells) > 1 and bool(matches(cells, r"^\s*[A-Z]{2,5}\s*$").all())
