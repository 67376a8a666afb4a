"""The ways in which `agglo tree` can find a table in a file's cells.

A matrix may lack a header, repeat a name, or have rows of every length. A table of
samples may have two header rows. A table for `agglo segment` has none of these.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from agglo.cli.headings import Corner, find_numbered_header, read_corner, settle_header
from agglo.tables.io import Settings, Table
from agglo.tables.io.layout import find_table
from agglo.tables.io.table import Grid
from agglo.tables.io.typed import spell
from agglo.tables.parsing.numbers import read_numbers
from agglo.tables.parsing.text import Text, as_text, fold_words, list_rows, tidy


def column_text(table: Table, name: str, most: int | None = None) -> list[str]:
    """Return a column's tidy cells, or the first few."""
    return tidy_column(table, name, most).to_pylist()


def tidy_column(table: Table, name: str, most: int | None = None) -> Text:
    is_typed = name in table.typed
    return tidy(
        spell(table.typed[name][:most]) if is_typed else table.cells[name][:most]
    )


def name_by_number(rows: np.ndarray) -> pd.Index:
    """Return names such as "row 2". Arrow writes numbers faster than pandas does."""
    return "row " + pd.Index(pa.array(rows).cast(pa.string()).to_pandas())


def worded_columns(cells: np.ndarray, missing: Sequence[str]) -> list[bool]:
    """Say, for each column of `cells`, whether it holds a word."""
    return [bool(column.any()) for column in find_words(cells, missing).T]


def probe(table: Table, names: list[str]) -> np.ndarray:
    """Return the text of some columns in the first, middle and last rows."""
    rows = sorted({0, len(table.rows) // 2, len(table.rows) - 1})
    columns = [table.typed[n] if n in table.typed else table.cells[n] for n in names]
    cells = [[column[row].as_py() for column in columns] for row in rows]
    return np.array(
        [["" if x is None else str(x).strip() for x in row] for row in cells], object
    )


def find_words(cells: np.ndarray, missing: Sequence[str]) -> np.ndarray:
    """Flag the cells that are neither numbers nor missing values."""
    if not cells.size:
        return np.zeros(cells.shape, bool)
    words = read_numbers(as_text(cells.ravel()), fold_words(missing)).words
    return words.reshape(cells.shape)


def are_numbers(cells: list[str]) -> bool:
    return not np.isnan(read_numbers(as_text(cells), []).values["."]).any()


class Layouts:
    """A file's cells, with any header of several rows joined into one."""

    def __init__(self, grid: Grid, settings: Settings, may_join: bool) -> None:
        if may_join and grid.names is None and settings.header is None:
            grid, settings = settle_header(grid, settings)
        self.grid, self.settings = grid, settings
        self._tables: dict[str, Table | ValueError] = {}

    def table(self) -> Table:
        """Return the table that the options describe, or raise the reader's error."""
        if isinstance(found := self._find(self.settings), Table):
            return found
        row = find_numbered_header(self._corner) if self._is_open else None
        if row is None or (table := self.attempt(header=row + 1)) is None:
            raise found
        return table

    def attempt(self, **changes: Any) -> Table | None:
        found = self._find(replace(self.settings, **changes))
        return found if isinstance(found, Table) else None

    def with_header(self) -> Iterator[Table]:
        """Yield the table with its usual header, and with its first row as header."""
        if self.settings.header == 0:
            return
        if usual := self._lenient():
            yield usual
        if self._is_open and (row := self._first_wide_row) is not None:
            other = self._lenient(header=row + 1)
            if other and not (usual and usual.rows[0] == other.rows[0]):
                yield other

    def without_header(self) -> Iterator[Table]:
        """Yield the table with no header and no titles, and then with the last title.

        The first row of a lower triangle holds only a name, so it looks like a title.
        """
        if self.settings.header == 0 and (table := self._lenient()):
            yield table
        if not self._is_open or (wide := self._first_wide_row) is None:
            return
        rows, cells = self._corner
        is_named = find_words(cells[rows == wide], ()).any()
        is_title = (rows < wide) & (find_words(cells, ()).any(axis=1) | is_named)
        titles = rows[is_title].tolist()
        for count in range(len(titles), max(len(titles) - 2, -1), -1):
            skipped = [range(row + 1, row + 2) for row in titles[:count]]
            skipped += self.settings.skip_rows
            if table := self._lenient(header=0, skip_rows=skipped):
                notes = [note for note in table.notes if "as asked" not in note]
                if count:
                    notes.append(f"Left out {list_rows(np.add(titles[:count], 1))}.")
                yield replace(table, notes=notes)

    @property
    def _is_open(self) -> bool:
        """Say whether neither the file nor the user has said where the header is."""
        return self.grid.names is None and self.settings.header is None

    def _find(self, settings: Settings) -> Table | ValueError:
        if (key := repr(settings)) not in self._tables:
            try:
                self._tables[key] = find_table(self.grid, settings)
            except ValueError as error:
                self._tables[key] = error
        return self._tables[key]

    def _lenient(self, **changes: Any) -> Table | None:
        return (
            self.attempt(**changes)
            or self.attempt(**changes, number_repeats=True)
            or self.attempt(
                **changes, number_repeats=True, ragged=self.settings.ragged or "fill"
            )
        )

    @cached_property
    def _corner(self) -> Corner:
        return read_corner(self.grid, self.settings)

    @cached_property
    def _first_wide_row(self) -> int | None:
        rows, cells = self._corner
        wide = rows[(cells != "").sum(axis=1) > 1]
        return int(wide[0]) if len(wide) else None
