"""Find a list of pairs: two columns of the same names, and a column of numbers."""

import re
import unicodedata
from argparse import Namespace
from dataclasses import replace
from itertools import combinations

import numpy as np
import pandas as pd

from agglo._base.forms import Form
from agglo.cli.distances.matrix import AS_ROWS, Matrix, is_asked_for, resemblance
from agglo.cli.inputs import choose_columns
from agglo.cli.layouts import (
    Layouts,
    are_numbers,
    column_text,
    probe,
    tidy_column,
    worded_columns,
)
from agglo.tables.io import Settings, Table, read_values
from agglo.tables.kinds import Kind
from agglo.tables.parsing.text import distinct, shown

# The names are in two of the first columns. Tools may add a few columns of statistics.
_NAME_COLUMNS, _MOST_COLUMNS = 4, 16
# This many rows show whether the pairs differ and the names repeat.
_TOP_ROWS = 2000
# A list may repeat a few pairs. Two columns of categories would repeat most pairs.
_MOST_REPEATED = 0.1
_DISTANCE = re.compile(r"dist|dissim|diverg|^d$", re.IGNORECASE)
_SIMILARITY = re.compile(
    r"simil|ident|correl|tanimoto|affinity|score|weight|^(sim|ani|corr?|r|rho)$",
    re.IGNORECASE,
)


def find_pairs(layouts: Layouts, args: Namespace) -> Matrix | None:
    """Return the matrix that a list of pairs gives."""
    if layouts.grid.cells.num_columns > _MOST_COLUMNS and not args.columns:
        return None
    table = layouts.attempt() or next(layouts.without_header(), None)
    if table is None or len(table.rows) < 3:
        return None
    columns = choose_columns(args, table, [])
    tops = {
        name: column_text(table, name, _TOP_ROWS) for name in columns[:_NAME_COLUMNS]
    }
    doubtful = None
    for naming in combinations(tops, 2):
        if _may_be_pairs(*(tops[name] for name in naming)):
            rest = columns[columns.index(naming[1]) + 1 :]
            rest = rest or [name for name in columns if name not in naming]
            has_words = worded_columns(probe(table, rest), layouts.settings.missing)
            numeric = [n for n, bad in zip(rest, has_words, strict=True) if not bad]
            if numeric and (
                matrix := _read(table, [*naming], numeric, layouts.settings, args)
            ):
                if matrix.is_sure or not matrix.refusal:
                    return matrix
                doubtful = doubtful or matrix
    return doubtful


def _may_be_pairs(first: list[str], second: list[str]) -> bool:
    names, pairs = {*first, *second}, set(zip(first, second, strict=True))
    return (
        "" not in (first[0], second[0])
        and len(pairs) >= (1 - _MOST_REPEATED) * len(first)
        and len(names) < len(pairs) + 2
        and (all(map(str.isdecimal, names)) or not are_numbers(list(names)))
    )


def _read(
    table: Table,
    naming: list[str],
    numeric: list[str],
    settings: Settings,
    args: Namespace,
) -> Matrix | None:
    codes, names = _number_names(table, naming)
    (first, second), n = codes, len(names)
    sides = pd.unique(first), pd.unique(second)
    # With three names and each pair listed once, only one name is in both columns.
    if n < 3 or 3 * len(np.intersect1d(*sides)) < max(map(len, sides)):
        return None
    keys = pd.unique(np.minimum(first, second) * n + np.maximum(first, second))
    keys = keys[keys // n != keys % n]
    is_complete = len(keys) == n * (n - 1) // 2
    # Columns of whole numbers can also overlap by chance, like x and y in a grid.
    is_numbered = are_numbers(names)
    headed = [x for kind in (_DISTANCE, _SIMILARITY) for x in numeric if kind.search(x)]
    if is_numbered and not (is_complete or headed or is_asked_for(args)):
        return None

    used = (headed or numeric)[0]
    settings = replace(settings, keeps_infinity=True)
    values = read_values(table, [used], settings, expected={used: Kind.NUMBER})
    numbers = values.frame[used].to_numpy(dtype=float)

    def locate(i: int, j: int) -> tuple[str, int] | None:
        rows = np.flatnonzero((first == i) & (second == j))
        return (used, int(rows[-1])) if len(rows) else None

    square = np.full((n, n) if is_complete else (0, 0), np.nan)
    matrix = Matrix(square, names, table, values, naming, [used], locate)
    matrix.is_headed_similarity = bool(headed) and not _DISTANCE.search(used)
    if not is_complete:
        matrix.is_sure = len(numeric) == 1 and not is_numbered
        matrix.refusal = _name_missing_pair(keys, matrix.names)
        return matrix

    square[first, second] = numbers
    clashes = ~np.isnan(numbers) & (square[first, second] != numbers)
    if clashes.any():
        row = int(clashes.argmax())
        matrix.refusal = (
            f"{matrix.place(first[row], second[row])}, but row {table.rows[row]} gives "
            f"that pair another number. Keep one of them. {AS_ROWS}"
        )
    form = resemblance(square)
    if is_numbered and form is Form.ROWS and not is_asked_for(args):
        return None
    has_own_zeros = form is Form.DISTANCES and (square.diagonal() == 0).all()
    is_plain = len(numeric) == 1 and form is not Form.ROWS
    matrix.is_sure = bool(headed or has_own_zeros or is_plain)
    return matrix


def _number_names(table: Table, naming: list[str]) -> tuple[np.ndarray, list[str]]:
    """Return both columns as positions among the names, in the order of the file."""
    known: dict[str, int] = {}
    sides = []
    for name in naming:
        words, codes = distinct(tidy_column(table, name))
        texts = [unicodedata.normalize("NFC", word) for word in words.to_pylist()]
        sides.append(np.array([known.setdefault(x, len(known)) for x in texts])[codes])
    codes, order = pd.factorize(np.column_stack(sides).ravel())
    names = list(known)
    return codes.reshape(-1, 2).T, [names[position] for position in order]


def _name_missing_pair(keys: np.ndarray, names: list[str]) -> str:
    n = len(names)
    ends = np.array(np.divmod(keys, n))
    i = int(np.bincount(ends.ravel(), minlength=n).argmin())
    j = np.setdiff1d(np.arange(n), [i, *ends[:, (ends == i).any(axis=0)].ravel()])[0]
    lacking = n * (n - 1) // 2 - len(keys)
    return (
        f"The file lists pairs of {n:,} names, but lacks {lacking:,} of the pairs, "
        f"such as {shown(names[i])} and {shown(names[j])}. A tree needs the distance "
        f"of every pair. {AS_ROWS}"
    )
