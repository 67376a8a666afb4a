"""Find the table in a grid: its header, its data rows and its columns."""

import re
import unicodedata
from collections import Counter
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from agglo.tables.io.header import TOP_ROWS, find_header
from agglo.tables.io.settings import Settings
from agglo.tables.io.table import Grid, Table
from agglo.tables.io.totals import is_total, summary_word
from agglo.tables.io.typed import LazyText
from agglo.tables.kinds import Kind
from agglo.tables.parsing.numbers import MISSING_WORDS
from agglo.tables.parsing.text import (
    Text,
    among,
    as_text,
    flags,
    fold,
    list_rows,
    may_start_with,
    pick,
    shown,
    tidy,
)

# A line of dashes under a header counts as an empty row.
_BLANK = " \t\r\n\x00\x1a\xa0-\u2013\u2014"
# Totals and remarks are looked for in this many of the last rows.
_BOTTOM_ROWS = 12
# If the kept rows form more slices than this, they are copied into one table.
_MOST_SLICES = 50
_REMARK = re.compile(r"# |[*`©]|[^\d:]{1,30}:( |$)")


def find_table(grid: Grid, settings: Settings) -> Table:
    """Return the data rows of `grid`, with notes on everything that is left out."""
    layout = _Layout(grid, np.ones(len(grid.cells), bool), list(grid.notes))
    skipped = np.zeros(len(grid.cells), bool)
    for rows in settings.skip_rows:
        skipped[rows.start - 1 : rows.stop - 1] = True
    layout.leave_out(np.flatnonzero(skipped), "as asked")
    if grid.names is not None:
        return layout.finish(grid.names, settings.number_repeats)

    layout.leave_out(layout.rows_like([""] * grid.cells.num_columns), "empty")
    if not layout.kept.any():
        raise ValueError("The file is empty.")
    row = _header_row(layout, settings.header)
    if row is None:
        header = [f"column {i + 1}" for i in range(grid.cells.num_columns)]
    else:
        header = layout.row(row)
        layout.leave_out(np.arange(row), "above the header", quote=True)
        layout.kept[row] = False
        if len(header) > 1:
            layout.leave_out(layout.rows_like(header), "the header again")
    layout.leave_out_footer(header)
    if grid.lengths is not None:
        usual = np.bincount(grid.lengths).argmax() if row is None else grid.lengths[row]
        header = layout.even_out(header, int(usual), settings.ragged)
    return layout.finish(header, settings.number_repeats)


def _header_row(layout: "_Layout", asked: int | None) -> int | None:
    if asked is None:
        rows = np.flatnonzero(layout.kept)[:TOP_ROWS]
        return find_header(layout.grid.cells, rows)
    if asked and not layout.kept[asked - 1 : asked].any():
        raise ValueError(f"--header names row {asked}, which is empty.")
    return asked - 1 if asked else None


def _is_like(text: Text, word: str) -> np.ndarray:
    if word.strip(_BLANK):
        return flags(pc.equal(text, word))
    # Most cells need no trimming, as their first byte shows.
    found = may_start_with(text, _BLANK)
    found[found] = among(pc.utf8_trim(text.filter(found), _BLANK), [""])
    return found


@dataclass
class _Layout:
    grid: Grid
    kept: np.ndarray
    notes: list[str]

    def row(self, row: int) -> list[str]:
        (batch,) = (
            each for each in self.grid.cells.slice(row, 1).to_batches() if len(each)
        )
        return pa.concat_arrays(batch.to_struct_array().flatten()).to_pylist()

    def rows_like(self, words: list[str]) -> np.ndarray:
        """Return the kept rows whose cells are these words."""
        cells = self.grid.cells
        rows = np.flatnonzero(_is_like(cells.column(0), words[0]) & self.kept)
        for position in range(1, len(words)):
            if not len(rows):
                break
            rows = rows[_is_like(pick(cells.column(position), rows), words[position])]
        return rows

    def leave_out(self, rows: np.ndarray, why: str, quote: bool = False) -> None:
        if len(rows := rows[self.kept[rows]]):
            self.kept[rows] = False
            if quote:
                why += f", with the text {shown(' '.join(self.row(rows[0])).strip())}"
            self.notes.append(f"Left out {list_rows(rows + 1)}: {why}.")

    def leave_out_footer(self, header: list[str]) -> None:
        """Leave out the totals and remarks that end a table."""
        width = sum(bool(name.strip()) for name in header)
        bottom = np.flatnonzero(self.kept)[2:][-_BOTTOM_ROWS:]
        found: dict[str, list[int]] = {"totals": [], "below the table": []}

        @cache
        def cells_of(row: int) -> list[str]:
            return list(map(str.strip, self.row(row)))

        # After the last full row, an empty row marks the end of the table.
        full = next((x for x in bottom[::-1] if sum(map(bool, cells_of(x))) > 1), None)
        for row in bottom[::-1]:
            cells = cells_of(row)
            filled = list(filter(None, cells))
            is_apart = full is not None and not self.kept[full:row].all()
            if len(filled) == 1 < width and (is_apart or _REMARK.match(filled[0])):
                found["below the table"].insert(0, row)
            elif is_total(self.grid.cells, self.kept[:row], cells, len(filled) < width):
                found["totals"].insert(0, row)
            else:
                if word := summary_word(cells):
                    self.notes.append(
                        f"Kept row {row + 1}, with the text {shown(word)}: its numbers "
                        "are not the totals or means of the rows above. To leave it "
                        f"out, pass --skip-rows {row + 1}."
                    )
                break
        for why, numbers in found.items():
            self.leave_out(np.array(numbers, np.intp), why, quote=True)

    def even_out(self, header: list[str], usual: int, ragged: str | None) -> list[str]:
        """Handle rows with more or fewer fields than `usual`. Return the header."""
        lengths = self.grid.lengths
        assert lengths is not None
        needed = max(
            i + 1 for i, name in enumerate(header[:usual]) if name.strip() or not i
        )
        long = np.flatnonzero(self.kept & (lengths > usual))
        spills = np.zeros(len(long), bool)
        for column in self.grid.cells.columns[needed:] if len(long) else ():
            spills |= ~_is_like(pick(column, long), "")
        if ragged is None and spills.any() and self._has_row_names(lengths, usual):
            self.notes.append("The header has no field for the first column.")
            return ["", *header[:-1]]
        rows = np.union1d(np.flatnonzero(self.kept & (lengths < needed)), long[spills])
        if len(rows) and ragged is None:
            others = f" ({len(rows):,} rows differ)" if len(rows) > 1 else ""
            raise ValueError(
                f"Row {rows[0] + 1} has {lengths[rows[0]]} fields, but the header has "
                f"{usual}{others}. Pass --ragged fill to keep such rows, with empty "
                "cells at the end, or --ragged skip to leave them out. If the "
                f"separator is not {self.grid.separator!r}, pass --sep."
            )
        if ragged == "skip":
            self.leave_out(rows, "too many or too few fields")
        elif len(rows):
            self.notes.append(
                f"Kept {list_rows(rows + 1)}: too many or too few fields."
            )
        return header

    def _has_row_names(self, lengths: np.ndarray, usual: int) -> bool:
        """Say whether each row starts with a name, as in files of R's `write.table`."""
        if usual < 2 or (lengths[self.kept] != usual + 1).any():
            return False
        first = self.grid.cells.column(0).filter(self.kept)
        return pc.count_distinct(first).as_py() == len(first)

    def finish(self, header: list[str], number_repeats: bool) -> Table:
        rows = np.flatnonzero(self.kept)
        if not len(rows):
            raise ValueError("The file has a header but no data rows.")
        runs = np.flatnonzero(np.diff(self.kept, prepend=False, append=False))
        if len(runs) > _MOST_SLICES:
            cells = self.grid.cells.filter(self.kept)
        else:  # slices copy nothing
            spans = runs.reshape(-1, 2).tolist()
            cells = pa.concat_tables(self.grid.cells[a:b] for a, b in spans)
        names = tidy(as_text(header)).to_pylist()
        is_typed = self.grid.names is not None
        used = [
            position
            for position, name in enumerate(names)
            if name or is_typed or not _is_like(cells.column(position), "").all()
        ]
        if unused := len(names) - len(used):
            self.notes.append(f"Left out {unused:,} empty column{'s' * (unused > 1)}.")
        by_position = _name_columns(names, used, number_repeats)
        every = cells.columns
        columns = {name: every[position] for position, name in by_position.items()}

        def named(given: dict[int, Any]) -> dict[str, Any]:
            return {by_position[i]: x for i, x in given.items() if i in by_position}

        typed, kinds = columns if is_typed else {}, named(self.grid.kinds)
        for name, lengths in named(self.grid.durations).items():
            lengths = pa.chunked_array([lengths.take(rows)])
            others = columns[name].filter(lengths.is_null())
            if len(others) < len(rows) and among(fold(others), MISSING_WORDS).all():
                typed[name], kinds[name] = lengths, Kind.DURATION
        return Table(
            [header[position] for position in used],
            list(columns),
            LazyText(columns) if is_typed else columns,
            {name: numbers[rows] for name, numbers in named(self.grid.stored).items()},
            rows + 1,
            self.grid.separator,
            self.notes,
            self.grid.code_page,
            typed,
            kinds,
            [by_position[position] for position in self.grid.index],
        )


def _name_columns(
    header: list[str], used: list[int], number_repeats: bool
) -> dict[int, str]:
    """Give each used column a unique name."""
    positions: dict[str, int] = {}
    seen: Counter[str] = Counter()
    for position in used:
        typed = unicodedata.normalize("NFC", header[position])
        name = stem = typed or f"Unnamed {position + 1}"
        if name in positions and not number_repeats:
            raise ValueError(
                f"Columns {positions[name] + 1} and {position + 1} are both named "
                f"{shown(name)}. Rename one, or pass --number-repeats to call the "
                f"second {shown(name + ' (2)')}."
            )
        while name in positions:
            seen[stem] += 1
            name = f"{stem} ({seen[stem] + 1})"
        positions[name] = position
    return {position: name for name, position in positions.items()}
