"""Turn the numbers that a file gives for pairs into checked distances."""

from argparse import Namespace
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from agglo._base.distances import open_stored
from agglo._base.forms import Fault, Form, NotDistances, form_of
from agglo._base.observations import read_observations
from agglo._base.wording import list_names
from agglo._core.runtime.threads import Team
from agglo.tables.io import Table, Values
from agglo.tables.parsing.text import shown

AS_ROWS = "To cluster the rows as they are, pass --metric euclidean."
_ROW_OPTIONS = ("scale", "gaps", "transpose", "skip_constant")
# With more of its pairs missing, a table does not resemble a matrix.
_MOST_MISSING = 0.25


@dataclass
class Matrix:
    """The number that a file gives for each pair of names, or NaN."""

    square: np.ndarray
    names: list[str]
    table: Table
    values: Values
    # The columns of the table that give the names, and those that give the numbers.
    naming: list[str]
    used: list[str]
    # The column and row of the table's cell for a pair, if that is known.
    locate: Callable[[int, int], tuple[str, int] | None]
    has_row_for_each: bool = False
    # False if ordinary rows could look like this by chance.
    is_sure: bool = True
    is_headed_similarity: bool = False
    # An error message, if a fault was found before `square` was filled.
    refusal: str | None = None

    def place(self, i: int, j: int) -> str:
        """Return the start of a message about the number for a pair."""
        pair = f"{shown(self.names[i])} to {shown(self.names[j])}"
        if cell := self.locate(i, j):
            return f"{self.table.place(*cell)} ({pair})"
        value = self.square[i, j]
        return f"The file gives {'nothing' if np.isnan(value) else value} for {pair}"


def is_asked_for(args: Namespace) -> bool:
    """Say whether the options state that the file holds a matrix."""
    return args.metric == "precomputed" or args.similarities or args.symmetrize


def completed(square: np.ndarray) -> np.ndarray:
    """Return a copy with blanks filled from the other direction, or 0 on the diagonal.

    A triangle counts as blank if it is all 0, or all the same negative number.
    """
    whole, lacks_upper = square.copy(), _lacks_upper(square)
    if lacks_upper != _lacks_upper(square.T):
        _mirror_upper(whole.T if lacks_upper else whole)
    elif (is_blank := np.isnan(square)).any():
        whole[is_blank] = square.T[is_blank]
    np.fill_diagonal(whole, np.nan_to_num(whole.diagonal(), posinf=np.inf))
    return whole


def _finite(square: np.ndarray) -> np.ndarray:
    """Replace +inf by a value above all others, so that the matrix can be checked."""
    if not (is_infinite := square == np.inf).any():
        return square
    largest = np.abs(square).max(initial=0, where=np.isfinite(square))
    return np.where(is_infinite, 2 * largest or 1, square)


def _lacks_upper(square: np.ndarray) -> bool:
    if (square.diagonal(1) > 0).any():  # this usually saves a copy of the triangle
        return False
    most = np.fmax.reduce(triangle := square[~np.tri(len(square), dtype=bool)])
    return bool(np.isnan(most) or np.fmin.reduce(triangle) == most <= 0)


def _mirror_upper(square: np.ndarray) -> None:
    for i in range(1, len(square)):
        square[i, :i] = square[:i, i]


def resemblance(square: np.ndarray) -> Form:
    """Say what a square with blanks looks like."""
    whole = _finite(completed(square))
    if (is_missing := np.isnan(whole)).any():
        if is_missing.mean() > _MOST_MISSING:
            return Form.ROWS
        whole[is_missing] = np.nanmedian(whole)
    return form_of(whole)


def read_distances(matrix: Matrix, args: Namespace) -> pd.DataFrame:
    """Return the checked distances, and add to the notes how they were found."""
    _check_options(matrix, args)
    if matrix.refusal:
        raise ValueError(matrix.refusal)
    given, notes = completed(matrix.square), matrix.values.notes
    if np.isnan(given).any():
        i, j = divmod(int(np.isnan(given).argmax()), len(given))
        raise ValueError(f"{matrix.place(i, j)}, but a distance is needed. {AS_ROWS}")
    square = given
    if (is_infinite := np.isinf(given)).any() and args.similarities:
        i, j = divmod(int(is_infinite.argmax()), len(given))
        raise ValueError(f"{matrix.place(i, j)}, but a similarity must be finite.")
    if args.symmetrize:
        square = square / 2 + square.T / 2
        notes.append("The two directions of each pair are averaged.")
    is_negated = square.max() <= 0 and square.min() < 0
    if args.similarities or is_negated:
        highest = _highest_similarity(similar := -square if is_negated else square)
        square = highest - similar
        np.fill_diagonal(square, 0)
        kind = "plus its negated" if is_negated else "minus its"
        notes.append(f"A pair's distance is {highest:g} {kind} similarity.")
    elif matrix.is_headed_similarity and args.metric != "precomputed":
        raise ValueError(
            f"Column {shown(matrix.used[0])} may hold similarities. Pass "
            "--similarities to convert them, or --metric precomputed if they are "
            "distances."
        )
    elif np.isnan(matrix.square.diagonal()).all() and args.metric != "precomputed":
        notes.append("If these numbers are similarities, pass --similarities.")
    try:
        open_stored(read_observations(_finite(square), "precomputed", {}), Team())
    except NotDistances as error:
        raise ValueError(_explain(error, matrix, given)) from None

    known = {*matrix.naming, *matrix.used}
    if others := [name for name in matrix.table.names[1:] if name not in known]:
        notes.append(f"Set aside {list_names(others)}: not distances.")
    _mirror_upper(square.clip(0, out=square))
    np.fill_diagonal(square, 0)
    return pd.DataFrame(square, matrix.names, matrix.names, copy=False)


def _check_options(matrix: Matrix, args: Namespace) -> None:
    """Refuse options that would have no effect, or would drop part of the matrix."""
    table, known = matrix.table, {*matrix.naming, *matrix.used}
    wrong = [o for o in _ROW_OPTIONS if getattr(args, o) not in (None, False, "none")]
    if args.names and table.find(args.names, "--names") not in matrix.naming:
        wrong.append("names")
    if args.columns and not {*table.find_all(args.columns, "--columns")} >= {
        *matrix.used
    }:
        wrong.append("columns")
    if known.intersection(table.find_all(args.ignore, "--ignore")):
        wrong.append("ignore")
    if wrong:
        raise ValueError(
            f"--{wrong[0].replace('_', '-')} is for rows of values, but this is a "
            f"table of distances. {AS_ROWS}"
        )


def _highest_similarity(square: np.ndarray) -> float:
    """Return the similarity of an item to itself: 1, 100, or the highest given."""
    highest = float(square.max())
    if square.diagonal().any():
        return highest
    return next((top for top in (1, 100) if highest <= top), highest)


def _explain(error: NotDistances, matrix: Matrix, given: np.ndarray) -> str:
    if error.fault is not Fault.ASYMMETRY and form_of(given) is Form.SIMILARITIES:
        return (
            "The table looks like similarities, since its highest values, such as "
            f"{given[0, 0]:g}, are on its diagonal. Pass --similarities to convert "
            f"them to distances. {AS_ROWS}"
        )
    i, j = error.pair
    if matrix.square[i, j] != given[i, j]:  # it was taken from the other direction
        i, j = j, i
    if error.fault is Fault.ASYMMETRY:
        return (
            f"{matrix.place(i, j)}, but the other direction has {given[j, i]:.12g}. "
            f"Pass --symmetrize to average the two directions. {AS_ROWS}"
        )
    why = (
        "to itself must be 0" if error.fault is Fault.DIAGONAL else "cannot be negative"
    )
    return (
        f"{matrix.place(i, j)}, but a distance {why}. If these are similarities, pass "
        f"--similarities. {AS_ROWS}"
    )
