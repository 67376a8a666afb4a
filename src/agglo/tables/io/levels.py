"""Read a column of text as levels, each of which may be spelt in several ways."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from agglo.tables.parsing.text import Text, among, as_text, distinct, fold, shown, tidy


@dataclass
class Levels:
    """A column as a category, and what was done to its spellings."""

    values: pd.Categorical
    # A few spellings that were joined to a commoner one, and how many there are.
    joined: list[str]
    joined_count: int
    # The words read as gaps, in lower case, and how many cells hold them.
    gaps: list[str]
    gap_count: int


def read_levels(
    text: Text, missing: Sequence[str], keep_case: bool, known: Sequence[str] = ()
) -> Levels:
    """Join the spellings of each level, under the `known` or else the commonest.

    Levels are sorted by their key, so that spelling cannot change their order.
    """
    cells, codes = distinct(text)
    counts = np.bincount(codes, minlength=len(cells))
    folded = fold(cells)
    is_gap = among(folded, ["", *missing])
    spellings = tidy(cells)
    keys, key_of = distinct(_key(cells, keep_case))

    by_count = np.argsort(-counts, kind="stable")
    commonest = by_count[np.unique(key_of[by_count], return_index=True)[1]]
    order = pc.sort_indices(keys).to_numpy()
    order = order[~is_gap[commonest[order]]]
    level_of = np.full(len(keys), -1, np.min_scalar_type(-len(keys) - 1))
    level_of[order] = np.arange(len(order))

    names = spellings.take(commonest[order]).to_pylist()
    names = [unicodedata.normalize("NFC", name) for name in names]
    if known:
        exact, their_keys = set(known), _key(as_text(known), keep_case).to_pylist()
        theirs = dict(zip(their_keys, known, strict=True))
        names = [
            name if name in exact else theirs.get(key, name)
            for name, key in zip(names, keys.take(order).to_pylist(), strict=True)
        ]

    standard = spellings.take(commonest[key_of])
    variants = np.flatnonzero(~is_gap & ~pc.equal(spellings, standard).to_numpy(False))
    spelt_gaps = is_gap & ~among(spellings, [""])
    return Levels(
        pd.Categorical.from_codes(level_of[key_of].take(codes), names, validate=False),
        [
            f"{shown(spellings[i].as_py())} as {shown(standard[i].as_py())}"
            for i in variants[:3]
        ],
        len(variants),
        sorted(set(folded.filter(spelt_gaps).to_pylist())),
        int(counts[spelt_gaps].sum()),
    )


def _key(cells: Text, keep_case: bool) -> Text:
    # A spreadsheet or a gap elsewhere in the column turns the level 4 into 4.0.
    key = pc.replace_substring_regex(fold(cells, keep_case), r"^(-?\d+)[.,]0$", r"\1")
    return pc.replace_substring_regex(key, r"([A-Za-z]|[^[:ascii:]])\.$", r"\1")
