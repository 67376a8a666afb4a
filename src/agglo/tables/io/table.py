"""A file's cells before and after its header is found, and the limits on them."""

import mmap
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from agglo._base.limits import require_memory
from agglo._base.wording import list_names
from agglo.tables.io.typed import LazyText
from agglo.tables.kinds import Kind
from agglo.tables.parsing.text import fold_words, shown

Content = bytes | mmap.mmap

MOST_BYTES = 16 * 2**30
MOST_WORKBOOK_BYTES = 2 * 2**30
MOST_COLUMNS = 50_000
MOST_CELLS = 2 * 10**9
# In a column with fewer rows, the overhead of a call is greater than its work.
SHORT = 10_000
# A cell's text, its offset and its number.
_BYTES_PER_CELL = 20


def check_bytes(size: int, most: int, what: str) -> None:
    """Refuse a file that exceeds a limit, or that would not fit in memory."""
    if size > most:
        raise ValueError(
            f"{what} is {size / 2**30:,.1f} GiB, and the limit is {most // 2**30} GiB. "
            "Use a sample of its rows."
        )
    require_memory(3 * size, "Reading the file", "Use a sample of its rows.")


def check_shape(rows: int, columns: int) -> None:
    """Refuse a table that exceeds a limit, or that would not fit in memory."""
    if columns > MOST_COLUMNS or rows * columns > MOST_CELLS:
        raise ValueError(
            f"The file has {columns:,} columns and at least {rows:,} rows. "
            f"The limits are {MOST_COLUMNS:,} columns and {MOST_CELLS:,} cells."
        )
    need = rows * columns * _BYTES_PER_CELL
    require_memory(need, "Reading the file", "Use a sample of its rows.")


@dataclass
class Grid:
    """Every cell of a file. Row i is a spreadsheet's row i + 1.

    Cells are text, and never null. Only the cells of a Parquet file keep their types.
    """

    cells: pa.Table
    notes: list[str] = field(default_factory=list)
    # The cells that a workbook stores as numbers (NaN elsewhere) and as durations.
    stored: dict[int, np.ndarray] = field(default_factory=dict)
    durations: dict[int, pa.Array] = field(default_factory=dict)
    # Only Parquet states its header, its kinds, and the columns of pandas' index.
    names: list[str] | None = None
    kinds: dict[int, Kind] = field(default_factory=dict)
    index: list[int] = field(default_factory=list)
    # Only text has these. `lengths` counts each row's fields, if they differ.
    # `code_page` is None for any form of Unicode.
    separator: str | None = None
    lengths: np.ndarray | None = None
    code_page: str | None = None


@dataclass
class Table:
    """The data rows of a file, as they were written."""

    # The header as it was written, and tidy, distinct names for the same columns.
    header: list[str]
    names: list[str]
    cells: Mapping[str, pa.ChunkedArray]
    stored: dict[str, np.ndarray]
    # Each row's number in the file, from 1.
    rows: np.ndarray
    separator: str | None
    notes: list[str]
    code_page: str | None = None
    # The columns that have a type in the file, and the kinds that those types imply.
    typed: dict[str, pa.ChunkedArray] = field(default_factory=dict)
    kinds: dict[str, Kind] = field(default_factory=dict)
    # The columns that were the index of a pandas frame.
    index: list[str] = field(default_factory=list)

    @cached_property
    def _by_key(self) -> dict[str, str]:
        return dict(zip(fold_words(self.names[::-1]), self.names[::-1], strict=True))

    def match(self, name: str) -> str | None:
        """Return the column of this name, ignoring letter case and spaces."""
        return name if name in self.cells else self._by_key.get(fold_words([name])[0])

    def find(self, name: str, asker: str) -> str:
        """Return the column of this name. The error says that `asker` needs it."""
        if (found := self.match(name)) is None:
            raise ValueError(
                f"{asker} needs the column {shown(name)}, which the file lacks. "
                f"It has {list_names(self.names)}."
            )
        return found

    def find_all(self, lists: Iterable[str], asker: str) -> list[str]:
        """Find the columns in comma-separated lists. A list may also be one name."""
        split = ([each] if self.match(each) else each.split(",") for each in lists)
        return [self.find(name, asker) for names in split for name in names]

    def renamed(self, new: dict[str, str]) -> "Table":
        """Return the same table, with other names for some columns."""

        def rename(columns: Mapping[str, Any]) -> dict[str, Any]:
            return {new.get(name, name): value for name, value in columns.items()}

        is_lazy = isinstance(self.cells, LazyText)
        return replace(
            self,
            names=[new.get(name, name) for name in self.names],
            cells=LazyText(rename(self.typed)) if is_lazy else rename(self.cells),
            stored=rename(self.stored),
            typed=rename(self.typed),
            kinds=rename(self.kinds),
            index=[new.get(name, name) for name in self.index],
        )

    def place(self, name: str, index: int) -> str:
        """Return the start of a message about one cell."""
        cell = shown(self.cells[name][index].as_py())
        return f"Column {shown(name)} has {cell} in row {self.rows[index]}"
