"""Recognise and check a square table of distances."""

import math
from argparse import Namespace

import numpy as np
import pandas as pd

from agglo.cli.inputs import settings_of
from agglo.tables.columns import list_names
from agglo.tables.io import Table, Values, read_values
from agglo.tables.kinds import Kind
from agglo.tables.parsing.text import fold_words, shown, tidy

# Distances that were typed or rounded twice may differ by this share.
_ROUNDING = 1e-9
# Beside the distances there may be a few columns of names and remarks.
_MOST_OTHERS = 5


def find_square(table: Table) -> list[str] | None:
    """Return the column of each row, if the table holds distances between its rows."""
    n = len(table.rows)
    if not 0 <= (others := len(table.names) - n) <= _MOST_OTHERS:
        return None
    for name in table.names[: others + 1] + table.names[n:]:
        if others and (named := _columns_named_in(table, name)):
            # Rows and columns that are merely numbered share their names too.
            is_numbered = others > 1 and all(map(str.isdecimal, named))
            if not is_numbered or _look_like_distances(table, named):
                return named
    # The names may be missing, or spelt differently along the top.
    runs = (table.names[start : start + n] for start in range(others, -1, -1))
    return next(
        (run for run in runs if n > 2 and _look_like_distances(table, run)), None
    )


def _columns_named_in(table: Table, name: str) -> list[str] | None:
    """Return the columns that this one's cells name, if each names its own."""
    cells, rest = tidy(table.cells[name]).to_pylist(), set(table.names) - {name}
    if not rest.issuperset(cells):
        by_key = dict(zip(fold_words(ordered := sorted(rest)), ordered, strict=True))
        cells = [by_key.get(key) for key in fold_words(cells)]
    return cells if len(rest.intersection(cells)) == len(cells) else None


def _roughly_read(cell: str) -> float | str:
    """Return a bare number's value, and any other cell as text."""
    try:
        return float(cell.replace(",", "."))
    except ValueError:
        return cell.strip()


def _mirror(one: float | str, other: float | str) -> bool:
    """Say whether two cells give one distance. Either may be blank."""
    if isinstance(one, float) and isinstance(other, float):
        return math.isclose(one, other, rel_tol=_ROUNDING)
    return len({one, other} - {""}) == 1


def _look_like_distances(table: Table, names: list[str]) -> bool:
    """Say whether the diagonal is 0, and the first row mirrors the first column."""

    def cell(row: int, name: str) -> float | str:
        return _roughly_read(table.cells[name][row].as_py())

    if not all(cell(row, name) in (0, "", "-") for row, name in enumerate(names)):
        return False
    pairs = [(cell(0, names[i]), cell(i, names[0])) for i in range(1, len(names))]
    # Counts and flags do both by chance, but have zeros everywhere else too.
    beside = set(table.names[1:]) - set(names)
    return (
        all(_mirror(*pair) for pair in pairs)
        and 2 * sum(0 in pair for pair in pairs) <= len(pairs)
        and all(cell(row, name) != 0 for name in beside for row in range(len(names)))
    )


def read_distances(
    args: Namespace, table: Table, names: list[str] | None
) -> tuple[pd.DataFrame, Values]:
    """Return the checked distances in the columns `names`, and how they were read."""
    n = len(table.rows)
    if names is None and len(table.names) != n:
        raise ValueError(
            "A table of distances has the same names along its top and down its first "
            f"column, but this has {n:,} rows and {len(table.names):,} columns, "
            f"starting with {list_names(table.names, 3)}."
        )
    for option in ("scale", "gaps", "names", "columns", "ignore"):
        if getattr(args, option) and getattr(args, option) != "none":
            raise ValueError(
                f"--{option} is for rows of values, but this is a table of distances. "
                "To read it as rows, name a --metric."
            )
    names = names or table.names
    numbers = dict.fromkeys(names, Kind.NUMBER)
    values = read_values(table, names, settings_of(args), expected=numbers)
    given = values.frame.to_numpy()
    # One triangle is enough, and the diagonal may be blank.
    square = np.where(np.isnan(given), given.T, given)
    np.fill_diagonal(square, np.nan_to_num(square.diagonal()))
    slack = _ROUNDING * np.abs(np.nan_to_num(square)).max()
    for wrong, why in (
        (np.isnan(square), "but a distance is needed there"),
        (np.diag(abs(square.diagonal()) > slack), "but a distance to itself is 0"),
        (given < -slack, "but a distance cannot be negative"),
        (abs(square - square.T) > slack, "but the distance back is {back:g}"),
    ):
        if wrong.any():
            row, column = map(int, np.unravel_index(wrong.argmax(), wrong.shape))
            raise ValueError(
                f"{table.place(names[column], row)} ({shown(names[row])}), "
                f"{why.format(back=square[column, row])}. If these are not "
                "distances, name a --metric, such as --metric euclidean."
            )
    square = np.triu(square.clip(0), 1)
    frame = pd.DataFrame(square + square.T, names, names, copy=False)
    if others := [name for name in table.names[1:] if name not in numbers]:
        values.notes.append(f"Set aside {list_names(others)}: not distances.")
    return frame, values
