"""Decide which spellings are one level, within a column and against a model."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow.compute as pc

from agglo.tables.parsing.text import (
    Text,
    any_byte,
    as_valid_text,
    distinct,
    fold,
    shown,
    tidy,
)

_MOST_EXAMPLES = 3
# Pairs of alleles: Aa, AaBb, A/a.
_GENOTYPE = re.compile(r"(([a-z])[/|]?\2)+", re.IGNORECASE)
# A capital right after a lower-case letter, in a short code: mW, aB3x.
_CODE = re.compile(r"(?=.*[a-z]\d*[A-Z])(\w{2,3}|\w*\d\w*)")


class Joined(NamedTuple):
    """Levels in the order of their keys, so that spelling does not affect the order."""

    # For each spelling, its level; and for each level, its commonest spelling.
    level_of: np.ndarray
    commonest: np.ndarray
    # Which spellings were joined to another, in words; empty if none was.
    summary: str


def level_text(value: Any) -> str:
    """Return a level as text. NaN turns integers into floats, so 3.0 becomes 3."""
    if isinstance(value, float | np.floating) and float(value).is_integer():
        return str(int(value))
    return str(value).strip()


def join_spellings(cells: Text, counts: np.ndarray, keep_case: bool = False) -> Joined:
    """Join `cells` that differ only in case, spaces, a full stop or Unicode form."""
    keys, key_of = distinct(_key(cells, keep_case))
    if len(keys) == len(cells):
        order = pc.sort_indices(keys).to_numpy().astype(np.intp)
        return Joined(np.argsort(order), order, "")
    if len(keys) == 1 or _case_matters(cells, key_of):
        keys, key_of = distinct(_key(cells, keep_case=True))
    by_count = np.argsort(-counts, kind="stable")
    commonest = by_count[np.unique(key_of[by_count], return_index=True)[1]]
    order = pc.sort_indices(keys).to_numpy()

    spellings = tidy(cells)
    standard = spellings.take(commonest[key_of])
    variants = np.flatnonzero(pc.not_equal(spellings, standard).to_numpy(False))
    summary = ", ".join(
        f"{shown(spellings[i].as_py())} as {shown(standard[i].as_py())}"
        for i in variants[:_MOST_EXAMPLES]
    )
    if len(variants) > _MOST_EXAMPLES:
        summary += f" and {len(variants) - _MOST_EXAMPLES:,} more like these"
    return Joined(np.argsort(order)[key_of], commonest[order], summary)


def _case_matters(cells: Text, key_of: np.ndarray) -> bool:
    """Say whether cells that differ only in case are genotypes or codes."""
    shared = tidy(cells.filter(np.bincount(key_of)[key_of] > 1)).to_pylist()
    are_mixed = (not (cell.islower() or cell.isupper()) for cell in shared)
    are_genotypes = all(map(_GENOTYPE.fullmatch, shared)) and any(are_mixed)
    return are_genotypes or any(map(_CODE.fullmatch, shared))


def find_levels(spellings: Sequence[str], levels: Sequence[str]) -> np.ndarray:
    """Return the position of each spelling's nearest match in `levels`, or -1."""
    found = _find(spellings, levels)
    if not (found < 0).any():
        return found
    cells = as_valid_text([*spellings, *levels])
    key = _key(cells, keep_case=False)
    for keys in (_key(cells, keep_case=True), key, _as_digits(key)):
        words = keys.to_pylist()
        looser = _find(words[: len(spellings)], words[len(spellings) :])
        found = np.where(found < 0, looser, found)
    return found


def _find(words: Sequence[str], among: Sequence[str]) -> np.ndarray:
    first = {word: position for position, word in reversed(list(enumerate(among)))}
    return np.array([first.get(word, -1) for word in words], np.intp)


def _key(cells: Text, keep_case: bool) -> Text:
    key = fold(cells, keep_case)
    if not any_byte(key, lambda x: ((x == ord(".")) | (x == ord(","))).any()):
        return key  # compiling the patterns takes longer than this test
    # A spreadsheet, or a missing value in the column, turns the level 4 into 4.0.
    key = pc.replace_substring_regex(key, r"^(-?\d+)[.,]0$", r"\1")
    return pc.replace_substring_regex(key, r"([A-Za-z]|[^[:ascii:]])\.$", r"\1")


def _as_digits(key: Text) -> Text:
    """Allow for changes made by saving: drop leading zeros, and turn True into 1."""
    for spelt, digits in (("^true$", "1"), ("^false$", "0"), (r"^0+(\d+)$", r"\1")):
        key = pc.replace_substring_regex(key, spelt, digits)
    return key
