"""Read a file's column as a category, with some words as missing."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa

from agglo._core.table import table_sums
from agglo.tables.parsing.levels import Joined, join_spellings
from agglo.tables.parsing.text import among, fold, tidy


@dataclass
class Levels:
    """A column as a category, and what was done to its spellings."""

    values: pd.Categorical
    # Which spellings were joined to a commoner one, in words.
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
    """Read the rows whose `codes` index the distinct `cells`."""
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
