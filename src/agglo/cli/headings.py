"""Read the header of a table of samples. It may have several rows, or be numbers."""

import re
from dataclasses import replace
from itertools import islice, pairwise
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from agglo.tables.io import Settings
from agglo.tables.io.table import Grid
from agglo.tables.parsing.numbers import read_numbers
from agglo.tables.parsing.text import as_text, fold_words, list_rows

# The size of the corner in which headers and titles are looked for.
_TOP_ROWS, _LEFT_COLUMNS = 30, 40
# A header fills at least this share of the columns of numbers; a title does not.
_SPANNING = 0.7
# Common headings for the names of the rows, in a table of counts or measurements.
_THINGS = (
    "accession|animal|asv|barcode|case|cell|entrez|feature|gene|individual|isolate"
    "|item|label|locus|name|otu|participant|plot|probe|probeset|protein|record"
    "|respondent|sample|site|specimen|station|strain|taxon|transcript|well"
)
_IDENTIFIER = re.compile(
    rf"(ncbi|entrez)?(({_THINGS})(id|no|nr|num|number|name)?|(pm|c|tax|species)?id)"
)


class Corner(NamedTuple):
    """The first rows that are in use, numbered from 0, and their first cells."""

    rows: np.ndarray
    cells: np.ndarray


def heads_identifiers(heading: str) -> bool:
    """Say whether a heading, such as ENTREZID or Sample, marks a column of names."""
    return bool(_IDENTIFIER.fullmatch(re.sub(r"[\W_]", "", heading.lower())))


def read_corner(grid: Grid, settings: Settings) -> Corner:
    # Most of the first rows may be empty.
    columns = grid.cells[: 4 * _TOP_ROWS].columns[:_LEFT_COLUMNS]
    text = zip(*(column.to_pylist() for column in columns), strict=True)
    found = (
        (row, [cell.strip() for cell in cells])
        for row, cells in enumerate(text)
        if "".join(cells).strip(" -")
        and not any(row + 1 in rows for rows in settings.skip_rows)
    )
    kept = dict(islice(found, _TOP_ROWS))
    cells = np.array(list(kept.values()), object).reshape(len(kept), len(columns))
    return Corner(np.array(list(kept), np.intp), cells)


def find_numbered_header(corner: Corner) -> int | None:
    """Return the first row, if it holds sample numbers after a heading for names."""
    wide = np.flatnonzero((corner.cells != "").sum(axis=1) > 1)
    if len(wide) < 2:
        return None
    first, *rest = corner.cells[wide[0]]
    numbers = list(filter(None, rest))
    if len(set(numbers)) < len(numbers) or not all(map(str.isdecimal, numbers)):
        return None
    has_names = (
        not first and read_numbers(as_text(corner.cells[wide[1:], 0]), []).words.all()
    )
    return int(corner.rows[wide[0]]) if has_names or heads_identifiers(first) else None


def settle_header(grid: Grid, settings: Settings) -> tuple[Grid, Settings]:
    """Join a header of several rows. The joined header replaces each of those rows."""
    if not (rows := _header_rows(read_corner(grid, settings), settings)):
        return grid, settings
    cells = grid.cells
    text = [[column[row].as_py().strip() for column in cells.columns] for row in rows]
    # A merged cell has its text only in the first of its columns.
    for upper, lower in pairwise(text):
        for j in range(2, len(upper)):
            if not upper[j] and lower[j] and lower[j - 1]:
                upper[j] = upper[j - 1]
    parts = zip(*text, strict=True)
    names = [" ".join(dict.fromkeys(filter(None, each))) for each in parts]
    if not any(text[-1][2:]):  # the name of pandas' index
        names = [own or name for own, name in zip(text[-1], names, strict=True)]
    header = pa.table([as_text([name]) for name in names], schema=cells.schema)
    first, stop = rows[0], rows[-1] + 1
    cells = pa.concat_tables([cells[:first], *[header] * (stop - first), cells[stop:]])
    note = f"The column names are joined from {list_rows(np.add(rows, 1))}."
    grid = replace(grid, cells=cells, notes=[*grid.notes, note])
    return grid, replace(settings, header=first + 1)


def _header_rows(corner: Corner, settings: Settings) -> list[int]:
    """Return the rows of the header, if it has more than one."""
    rows, cells = corner
    if len(rows) < 4:
        return []
    parsed = read_numbers(as_text(cells.ravel()), fold_words(settings.missing))
    numbers = parsed.values["."].reshape(cells.shape)
    is_number, is_word = ~np.isnan(numbers), parsed.words.reshape(cells.shape)
    half = len(rows) // 2
    numeric = is_number[half:].sum(axis=0) > is_word[half:].sum(axis=0)
    # Even a first column of numbers may name the rows, under a partly empty heading.
    numeric[0] &= (cells[:half, 0] != "").all()
    has_numbers = is_number[:, numeric].any(axis=1)
    is_worded = is_word[:, numeric].any(axis=1) & ~has_numbers
    starts = np.flatnonzero(has_numbers & (is_worded.cumsum() > 0))
    if numeric.sum() < 2 or not len(starts):
        return []
    headings, data = cells[:, numeric], int(starts[0])
    # pandas gives the name of its index a row of its own, with nothing else in it.
    is_bare = np.append((headings == "").all(axis=1), False)
    last = int(np.flatnonzero(is_worded[:data])[-1])
    # Replicates may be numbered, in a row that has no row name.
    if (
        data == last + 1
        and not _tell_apart(headings[last : last + 1])
        and all(map(float.is_integer, numbers[data, numeric].tolist()))
        and (is_bare[data + 1] or (cells[data, ~numeric] == "").all())
        and not numeric.all()
    ):
        last = data
    first = last
    while first and is_worded[first - 1] and rows[first - 1] + 1 == rows[first]:
        # A row with few words is a title, unless it makes the names below it unique.
        is_filled = headings[first - 1] != ""
        is_needed = not _tell_apart(headings[first : last + 1]) and is_filled.sum() > 1
        if is_filled.mean() < _SPANNING and not is_needed:
            break
        first -= 1
    if (cells[first : last + 1] == cells[last]).all():
        return []
    return rows[first : last + 1 + is_bare[last + 1]].tolist()


def _tell_apart(headings: np.ndarray) -> bool:
    """Say whether these rows give each column a unique name."""
    names = ["".join(column) for column in headings.T]
    return all(names) and len(set(names)) == len(names)
