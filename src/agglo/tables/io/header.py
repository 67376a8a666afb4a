"""Find a table's header row, among the titles above it and the data below it."""

import numpy as np
import pyarrow as pa

from agglo.tables.parsing.numbers import read_numbers
from agglo.tables.parsing.text import matches, tidy

# The header is found from this many of the first rows and columns.
TOP_ROWS, _LEFT_COLUMNS = 100, 40


def find_header(cells: pa.Table, rows: np.ndarray) -> int:
    """Return the header's row, given the first rows that are not empty.

    A header fills the width of the table, and a title does not. We look for a run of
    full rows that starts with words in the columns of numbers. Its first row is the
    header. If there is no such run, the first full row is the header.
    """
    left = cells.select(range(min(cells.num_columns, _LEFT_COLUMNS)))
    columns = left[: rows[-1] + 1].take(rows).columns
    text = tidy(pa.concat_arrays([chunk for each in columns for chunk in each.chunks]))
    parsed = read_numbers(text, [])

    def by_row(cells: np.ndarray) -> np.ndarray:
        return cells.reshape(len(columns), len(rows)).T

    filled, words = by_row(matches(text, ".")), by_row(parsed.words)
    values = by_row(parsed.values["."])
    is_number = ~np.isnan(values)
    lower = slice(len(rows) // 2, None)
    is_numeric = is_number[lower].sum(0) > words[lower].sum(0)
    # A column with only one filled cell does not count.
    used = filled[lower].sum(0) >= min(2, len(rows[lower]) / 2)
    full = np.flatnonzero(_spans_table(filled, used))
    if not len(full):
        full = np.array([filled.sum(1).argmax()])

    is_worded = words[:, is_numeric].all(1) & is_numeric.any()
    for step, row in enumerate(full[:-1]):
        after = full[step + 1]
        starts_run = step == 0 or rows[full[step - 1]] < rows[row] - 1
        leads = rows[after] == rows[row] + 1 or not is_worded[after]
        if starts_run and is_worded[row] and leads:
            return int(rows[row])
        if step == 0 and (words[row] & is_numeric).any() and not is_worded[after]:
            break  # names and years together, right above the data
    row = full[0]
    is_flag = by_row(matches(text, "(?i)^(true|false)$"))
    if is_flag[row].any() and (is_flag[row] == is_flag[-1]).all():
        raise _no_names(rows[row] + 1, "TRUE or FALSE")
    if is_numeric.any() and not (words[row] & is_numeric).any():
        numbers = values[row, is_number[row]]
        below = values[row + 1 :, is_number[row]]
        if len(numbers) and not _are_names(numbers, len(numbers) < len(columns), below):
            raise _no_names(rows[row] + 1, "numbers")
    return int(rows[row])


def _no_names(row: int, found: str) -> ValueError:
    return ValueError(
        f"Row {row} holds {found} where column names are expected. "
        f"Pass --header {row} if it is the header, or --header 0 if there is none."
    )


def _spans_table(filled: np.ndarray, used: np.ndarray) -> np.ndarray:
    """Flag the rows that fill most used columns, or all of them except the first."""
    filled = filled[:, used]
    count = filled.sum(1)
    most = (count >= 0.7 * used.sum()) & (count >= 3)
    return most | (filled[:, 1:].all(1) & (count > 0))


def _are_names(numbers: np.ndarray, has_corner: bool, below: np.ndarray) -> bool:
    """Say whether a row's numbers are years, column numbers or sample numbers."""
    if len(numbers) < 2 or not np.isfinite(numbers).all() or (numbers % 1).any():
        return False
    steps, has_fraction = np.diff(numbers), np.floor(below) < below
    # If the other rows hold fractions, a row of distinct whole numbers is not data.
    is_distinct = len(np.unique(numbers)) == len(numbers)
    if is_distinct and min(below.shape) >= 3 and has_fraction.mean() >= 0.9:
        return True
    are_years = ((numbers > 1800) & (numbers < 2200)).all()
    if are_years and ((steps > 0).all() or (steps < 0).all()):
        return True
    return bool((steps == 1).all() and (has_corner or numbers[0] == 0))
