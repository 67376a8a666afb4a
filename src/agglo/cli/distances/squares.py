"""Find a square or a triangle of numbers in a table, by its names or by its values."""

import re
from collections import defaultdict, deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from agglo._base.forms import Form
from agglo.cli.distances.matrix import Matrix, resemblance
from agglo.cli.layouts import Layouts, are_numbers, column_text, probe, worded_columns
from agglo.tables.io import Settings, Table, Values, read_values
from agglo.tables.kinds import Kind
from agglo.tables.parsing.text import as_text, fold_words, tidy

# Beside the distances there may be a few columns of numbers that are not distances.
_MOST_OTHERS = 5
# Titles, remarks and empty rows or columns can surround a square.
_MARGIN = 120
# The values on a constant diagonal differ by at most this share of the largest value.
_EVEN = 1e-4
# Marks for a cell that is left out, in addition to the usual missing values.
_CROSSES = ("x", "*")


def find_square(layouts: Layouts, is_asked: bool) -> Matrix | None:
    """Return the matrix between the table's rows. If `is_asked`, accept any square."""
    height, width = layouts.grid.cells.shape
    if not width - _MARGIN <= height <= 2 * width + _MARGIN:
        return None

    def sheets(tables: Iterator[Table], has_header: bool) -> Iterator[_Sheet]:
        for table in tables:
            if len(table.names) >= len(table.rows) - 1:
                yield _Sheet(table, layouts.settings, has_header)

    headed = []
    for sheet in sheets(layouts.with_header(), True):
        if matrix := _by_names(sheet, is_asked):
            return matrix
        headed.append(sheet)
    # A square without its first row can look like a matrix, so try no header first.
    bare = list(sheets(layouts.without_header(), False))
    for candidates in (bare, headed):
        uneven = None
        for sheet in candidates:
            with suppress(ValueError):  # reading it as rows will name the same cell
                matrix = _by_values(sheet)
                if matrix and _has_even_diagonal(matrix.square):
                    return matrix
                uneven = uneven or matrix
        if uneven:
            return uneven
    for sheet in headed + bare if is_asked else ():
        n = len(sheet.table.rows)
        if n + _MOST_OTHERS >= len(sheet.numeric) >= n > 1:
            columns = sheet.numeric[-n:]
            return sheet.matrix(*sheet.read(columns), columns)
    return None


def _has_even_diagonal(square: np.ndarray) -> bool:
    """Say whether the diagonal is blank or constant, allowing for rounding."""
    spread = np.ptp(np.nan_to_num(square.diagonal()))
    return bool(
        spread <= _EVEN * np.abs(square).max(initial=0, where=np.isfinite(square))
    )


@dataclass
class _Sheet:
    """A nearly square table."""

    table: Table
    settings: Settings
    has_header: bool

    @cached_property
    def _cells(self) -> np.ndarray:
        return probe(self.table, self.table.names)

    @cached_property
    def _missing(self) -> list[str]:
        seen = {cell.lower() for cell in self._cells[:, 1:].flat}
        return [*self.settings.missing, *seen.intersection(_CROSSES)]

    @cached_property
    def numeric(self) -> list[str]:
        """The columns that seem to hold only numbers and blanks."""
        has_words = worded_columns(self._cells, self._missing)
        return [
            n for n, bad in zip(self.table.names, has_words, strict=True) if not bad
        ]

    @cached_property
    def headings(self) -> dict[str, str]:
        """The text above each column. Unlike the columns' names, it may repeat."""
        names, header = self.table.names, tidy(as_text(self.table.header)).to_pylist()
        if header[0] and not header[-1] and names[0] not in self.numeric:
            header = ["", *header[:-1]]  # R writes nothing above the row names
        return dict(zip(names, header, strict=True))

    def read(self, columns: list[str]) -> tuple[Values, np.ndarray]:
        settings = replace(self.settings, missing=self._missing, keeps_infinity=True)
        numbers = dict.fromkeys(columns, Kind.NUMBER)
        values = read_values(self.table, columns, settings, expected=numbers)
        return values, values.frame.to_numpy(dtype=float)

    def matrix(
        self,
        values: Values,
        block: np.ndarray,
        columns: list[str],
        corner: tuple[int, int] = (0, 0),
        n: int | None = None,
        naming: str | None = None,
    ) -> Matrix:
        """Place the numbers of these columns at a `corner` of a square of side n."""
        (top, left), (height, width) = corner, block.shape
        n = n or height
        square = aligned = _aligned(block)
        if block.shape != (n, n):
            square = np.full((n, n), np.nan)
            square[top : top + height, left : left + width] = aligned
        is_in_place = aligned is block

        def locate(i: int, j: int) -> tuple[str, int] | None:
            is_inside = 0 <= i - top < height and 0 <= j - left < width
            return (columns[j - left], i - top) if is_inside and is_in_place else None

        naming = naming or self._choose_naming(columns)
        # Row names are preferred to column names, which R may have altered.
        names = [str(number + 1) for number in range(n)]
        if self.has_header:
            names[left : left + width] = [self.headings[name] for name in columns]
        if naming:
            names[top : top + height] = column_text(self.table, naming)
        beside = [naming] if naming else []
        return Matrix(
            square, names, self.table, values, beside, columns, locate, n == height
        )

    def _choose_naming(self, columns: list[str]) -> str | None:
        """Return the column that names the rows, unless the header has better names."""
        used = set(columns)
        others = [name for name in self.table.names if name not in used]
        for name in others:
            cells = column_text(self.table, name)
            if name not in self.numeric and len(set(cells)) == len(cells):
                return name
        has_names = self.has_header and not are_numbers([self.headings[columns[0]]])
        is_first = others[:1] == self.table.names[:1]
        return others[0] if is_first and not has_names else None


def _aligned(block: np.ndarray) -> np.ndarray:
    """Move an upper triangle to the right, if its rows all start at the left edge."""
    height, width = block.shape
    counts = np.count_nonzero(is_filled := ~np.isnan(block), axis=1)
    if counts[0] < 2 or counts[-1] > 1 or (np.diff(counts) != -1).any():
        return block
    if (is_filled != (np.arange(width) < counts[:, None])).any():
        return block
    return np.array([np.roll(block[i], width - counts[i]) for i in range(height)])


def _letters(names: list[str]) -> list[str]:
    """Undo R's `make.names`, which turns "1st site" into "X1st.site"."""
    return [re.sub(r"^x(?=\d)|[\W_]", "", name) for name in fold_words(names)]


def _by_names(sheet: _Sheet, is_asked: bool) -> Matrix | None:
    """Find a column in which each cell is the name of another column."""
    table, n = sheet.table, len(sheet.table.rows)
    if n < 2 or (others := len(table.names) - n) < 1:
        return None
    keys: tuple[Callable[[list[str]], list[str]], ...] = (list, fold_words, _letters)
    for naming in dict.fromkeys(
        table.names[:_MOST_OTHERS] + table.names[-_MOST_OTHERS:]
    ):
        cells = column_text(table, naming)
        rest = {name: text for name, text in sheet.headings.items() if name != naming}
        is_numbered = are_numbers(cells)
        if naming in sheet.numeric and not is_numbered and len(set(cells)) < n:
            continue  # the marks that fill a triangle match those of its first row
        for key in keys:
            if columns := _match(key(cells), key(list(rest.values())), list(rest)):
                break
        if not columns:
            continue
        if not is_numbered and others <= _MOST_OTHERS:
            values, block = sheet.read(columns)
            # An extra column may belong to a name whose empty row was left out.
            if len(sheet.numeric) == n + 1 and np.isnan(block.diagonal()).all():
                with suppress(ValueError):
                    if triangle := _find_triangle(sheet, *sheet.read(sheet.numeric)):
                        return triangle
            return sheet.matrix(values, block, columns, naming=naming)
        # Names also match if rows and columns are just numbered, or if they are the
        # first row and column of a square that has no names.
        is_corner_free = not are_numbers([sheet.headings[naming]])
        if not is_numbered or (is_corner_free and all(map(str.isdecimal, cells))):
            with suppress(ValueError):
                values, block = sheet.read(columns)
                if is_asked or resemblance(_aligned(block)) is not Form.ROWS:
                    return sheet.matrix(values, block, columns, naming=naming)
    return None


def _match(cells: list[str], headings: list[str], names: list[str]) -> list[str]:
    """Return the column that each cell names, or []. Repeats are matched in order."""
    waiting: dict[str, deque[str]] = defaultdict(deque)
    for heading, name in zip(headings, names, strict=True):
        waiting[heading].append(name)
    found = [waiting[cell].popleft() for cell in cells if cell and waiting[cell]]
    return found if len(found) == len(cells) else []


def _by_values(sheet: _Sheet) -> Matrix | None:
    """Find a run of columns that looks like a matrix, whatever they are called."""
    numeric, height = sheet.numeric, len(sheet.table.rows)
    if not max(height - 1, 2) <= len(numeric) <= height + _MOST_OTHERS:
        return None
    values, numbers = sheet.read(numeric)
    if triangle := _find_triangle(sheet, values, numbers):
        return triangle
    for start in range(len(numeric) - height, -1, -1) if height > 2 else ():
        run = slice(start, start + height)
        block, columns = numbers[:, run], numeric[run]
        if (order := _order_by_zeros(block)) is not None:
            block, columns = block[:, order], [columns[j] for j in order]
        headings = [sheet.headings[name] for name in columns]
        if sheet.has_header and are_numbers(headings):
            is_numbered = all(map(str.isdecimal, headings))
            if not is_numbered or len(set(headings)) < height:
                continue  # that row holds data, and is not a header
        if (form := resemblance(_aligned(block))) is not Form.ROWS:
            beside = np.delete(numbers, run, axis=1)
            if start and numeric[0] == sheet.table.names[0] and _are_ids(numbers[:, 0]):
                beside = beside[:, 1:]
            if not sheet.has_header and not np.isnan(beside).all():
                continue  # this is part of a larger matrix
            matrix = sheet.matrix(values, block, columns)
            return replace(matrix, is_sure=not _may_be_chance(block, form, beside))
    return None


def _order_by_zeros(block: np.ndarray) -> np.ndarray | None:
    """Return another order of the columns, if it makes a matrix of distances."""
    order = block.argmin(axis=1)
    is_moved = len(set(order)) == len(order) and (np.diff(order) != 1).any()
    if not is_moved or np.isnan(block).any():
        return None
    return order if resemblance(block[:, order]) is Form.DISTANCES else None


def _are_ids(column: np.ndarray) -> bool:
    is_whole = bool((column == np.floor(column)).all())
    return is_whole and len(np.unique(column)) == len(column)


def _may_be_chance(block: np.ndarray, form: Form, beside: np.ndarray) -> bool:
    """Say whether a square could be counts or flags, which have zeros everywhere."""
    if (beside == 0).any():
        return True
    if form in (Form.SIMILARITIES, Form.SYMMETRIC):
        return bool(np.isin(block, (0, 1)).all())
    zeros = np.count_nonzero((block == 0) & (block.T == 0)) - len(block)
    return bool(2 * zeros > len(block) * (len(block) - 1))


def _find_triangle(sheet: _Sheet, values: Values, numbers: np.ndarray) -> Matrix | None:
    """Find a triangle without its diagonal, whose empty row or column is left out."""
    height, count = numbers.shape
    if not np.isnan(numbers).any():
        return None
    # A first column of distinct whole numbers beside fractions, or 1, 2, 3, names rows.
    first = numbers[:, 0]
    start = int(
        _are_ids(first)
        and ((numbers > np.floor(numbers)).any() or (np.diff(first) == 1).all())
    )
    while not sheet.has_header and count > 1 and np.isnan(numbers[:, count - 1]).all():
        count -= 1
    block, columns = numbers[:, start:count], sheet.numeric[start:count]
    width, aligned = count - start, _aligned(block)
    n = max(height, width) if height != width else height + 1
    if n < 3 or min(height, width) != n - 1:
        return None
    for corner, is_filled in (
        ((n - height, 0), np.tri(n, k=-1, dtype=bool)[n - height :, :width]),
        ((0, n - width), np.tri(n, k=-1, dtype=bool).T[:height, n - width :]),
    ):
        if (np.isnan(aligned) == is_filled).any():
            continue
        matrix = sheet.matrix(values, block, columns, corner, n)
        if height == width:
            return matrix if _lacks_diagonal(sheet, matrix, aligned) else None
        # If either side has names, the side of full length must have them.
        has_names = sheet.has_header if width == n else bool(matrix.naming)
        if has_names or not (sheet.has_header or matrix.naming):
            return matrix
    return None


def _lacks_diagonal(sheet: _Sheet, matrix: Matrix, block: np.ndarray) -> bool:
    """Say whether a triangle lacks its diagonal, and so a row and a column."""
    if matrix.naming and sheet.has_header:  # R prints the names shifted by one
        left = column_text(sheet.table, matrix.naming[0])
        top = [sheet.headings[name] for name in matrix.used]
        return left[:-1] == top[1:] or left[1:] == top[:-1]
    if matrix.naming or sheet.has_header:
        return False
    return not _has_even_diagonal(block)
