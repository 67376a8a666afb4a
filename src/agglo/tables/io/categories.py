"""Read a file's column as a category. Some words stand for a missing value."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np
import pandas as pd
import pyarrow as pa

from agglo._base.wording import list_names
from agglo._core.table import table_sums
from agglo.tables.columns import read_levels
from agglo.tables.parsing.levels import Joined, find_levels, join_spellings
from agglo.tables.parsing.text import among, fold, option, shown, tidy

# A number alone, or a number before a label. "2 years" is excluded: units may differ.
_GRADE = re.compile(r"-?\d+(\.\d+)?$|\d+(?=\s*[-=:.)(]\s*[^\W\d])")


@dataclass
class Levels:
    """A column as a category, and what was done to its spellings."""

    values: pd.Categorical
    # A description of the spellings that were replaced by a more common spelling.
    joined: str
    # The words read as missing, in lower case, and how many cells hold them.
    missing_words: list[str]
    missing_count: int


def read_category(
    cells: pa.Array,
    codes: np.ndarray,
    missing: Sequence[str],
    keep_case: bool,
    join: bool,
) -> Levels:
    """Read a column that is given as its distinct `cells` and each row's code."""
    counts = table_sums.cross_table(codes, len(cells), None)[0].astype(np.int64)
    folded = fold(cells)
    is_missing = among(folded, ["", *missing])
    kept = np.flatnonzero(~is_missing & (counts > 0))
    if join:
        joined = join_spellings(cells.take(kept), counts[kept], keep_case)
        tidied = tidy(cells.take(kept[joined.commonest])).to_pylist()
        names = [unicodedata.normalize("NFC", name) for name in tidied]
    else:
        joined = Joined(np.arange(len(kept)), kept, "")
        names = cells.take(kept).to_pylist()
    level_of = np.full(len(cells), -1, np.min_scalar_type(-len(names) - 1))
    level_of[kept] = joined.level_of
    spelt_missing = is_missing & ~among(folded, [""]) & (counts > 0)
    return Levels(
        pd.Categorical.from_codes(level_of.take(codes), names, validate=False),
        joined.summary,
        sorted(set(folded.filter(spelt_missing).to_pylist())),
        int(counts[spelt_missing].sum()),
    )


def as_ordered(name: str, series: pd.Series, order: list[str]) -> pd.Categorical:
    """Put a category's levels in `order`. If it is empty, they must be numbers."""
    if not order and series.dtype == "category" and series.cat.ordered:
        return series.array
    column = read_levels(name, series)
    used = list(compress(column.levels, column.counts()))
    order = order or _by_value(name, used)
    if len(set(order)) < len(order) or "" in order:
        raise ValueError(
            f"--type gives column {shown(name)} an empty or repeated level."
        )
    if unknown := list(compress(used, find_levels(used, order) < 0)):
        raise ValueError(
            f"Column {shown(name)} has {list_names(unknown, 5)}, but the order in "
            f"--type does not. Add it there, or pass {option('--missing', unknown[0])}."
        )
    column = column.recode(find_levels(column.levels, order), tuple(order))
    return pd.Categorical.from_codes(column.data, order, ordered=True)


def _by_value(name: str, levels: list[str]) -> list[str]:
    """Sort levels that are numbers, or that start with a grade, as "2 - Agree" does."""
    starts = [_GRADE.match(level) for level in levels]
    values = [float(start[0]) for start in starts if start]
    if len(set(values)) < len(levels):
        example = option("--type", f"{name}=ordinal:{','.join(levels[:7])}")
        raise ValueError(
            f"The order of the levels of column {shown(name)} is not clear. List them "
            f"from the lowest to the highest, in the form {example}."
        )
    return [level for _, level in sorted(zip(values, levels, strict=True))]
