"""Read a file's columns together, so that they share a decimal mark and date order."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from agglo._base.wording import count_of
from agglo._base.work import map_columns
from agglo.tables.io.columns import ColumnReader, missing_note
from agglo.tables.io.settings import Habits, Settings
from agglo.tables.io.table import SHORT, Table
from agglo.tables.io.wide import Block, read_block
from agglo.tables.kinds import Kind
from agglo.tables.parsing.conventions import agreed
from agglo.tables.parsing.dates import Dates
from agglo.tables.parsing.numbers import Numbers
from agglo.tables.parsing.text import fold_words

# From this many columns, a short table is read in blocks.
_WIDE = 50


@dataclass
class Values:
    """Typed columns, on an index of the file's row numbers."""

    frame: pd.DataFrame
    notes: list[str]
    habits: Habits
    # The columns in which every cell is a number or empty.
    numeric: set[str]


def read_values(
    table: Table,
    names: Sequence[str],
    settings: Settings,
    types: Mapping[str, Kind] | None = None,
    expected: Mapping[str, Kind] | None = None,
    earlier: Habits | None = None,
) -> Values:
    """Read the named columns as numbers, dates, durations or categories.

    `types` are set by the user. A cell that does not fit its type becomes missing.

    `expected` and `earlier` describe an earlier file. A cell that does not fit an
    `expected` type is refused. Levels of an `expected` column keep their spellings, so
    that a model can match them. `earlier` decides what is ambiguous in this file.
    """
    earlier = earlier or Habits()
    missing = fold_words([*settings.missing, *earlier.missing])
    keep_case = settings.keep_case or earlier.keep_case
    settings = replace(settings, missing=missing, keep_case=keep_case)
    reader = ColumnReader(table, settings, _as_read(types), _as_read(expected), earlier)
    return _read_columns(reader, names)


def _as_read(kinds: Mapping[str, Kind] | None) -> dict[str, Kind]:
    """Return the kinds in which to read columns. An ordinal's cells are levels."""
    return {
        name: Kind.CATEGORY if kind is Kind.ORDINAL else kind
        for name, kind in (kinds or {}).items()
    }


def _read_columns(reader: ColumnReader, names: Sequence[str]) -> Values:
    table, settings = reader.table, reader.settings
    rows = len(table.rows)
    block = _read_wide(reader, names)
    in_block = set(block.names)
    left = [name for name in names if name not in in_block]
    found = dict(zip(left, map_columns(reader.classify, left, rows), strict=True))
    marks = [c.marks for c in found.values() if isinstance(c, Numbers)]
    if not _confirms(reader, block, marks):
        found |= {name: reader.classify(name) for name in block.names}
        block = Block([], np.empty((0, rows)))
    numbers = {n: c for n, c in found.items() if isinstance(c, Numbers)}
    dates = {n: c for n, c in found.items() if isinstance(c, Dates)}
    missing_words = [
        *block.missing_words,
        *(word for c in numbers.values() for word in c.missing_words),
    ]
    spelt = set(fold_words(missing_words))
    rest = [name for name in found if name not in numbers and name not in dates]
    others = map_columns(lambda name: reader.as_other(name, spelt), rest, rows)
    values = dict(zip(rest, others, strict=True))
    decimal = settings.decimal or agreed(
        [block.marks, *(c.marks for c in numbers.values())]
    )
    order = settings.dates or agreed(c.orders for c in dates.values())
    values |= {n: reader.as_numbers(n, c, decimal) for n, c in numbers.items()}
    values |= {n: reader.as_dates(n, c, order) for n, c in dates.items()}
    index = pd.Index(table.rows, name="row")
    frame = _as_frame(names, values, block, index)
    notes = [f"{n}: {note}" for n in names for note in reader.notes.get(n, ())]
    if block.missing_words:
        note = missing_note(list(block.missing_words), block.missing_words.total())
        notes.append(f"Among {count_of(len(block.names), 'column')} of numbers: {note}")
    percentages = [name for name, column in numbers.items() if "%" in column.units]
    habits = Habits(
        decimal,
        order,
        settings.keep_case,
        list(settings.missing),
        reader.missing_words,
        percentages,
        [name for name in reader.types if name in numbers or name in dates],
        table.separator,
        table.code_page,
    )
    numeric = {n for n, c in numbers.items() if not (c.missing_words or c.words.any())}
    numeric.update(() if block.missing_words else block.names)
    return Values(frame, notes, habits, numeric)


def _read_wide(reader: ColumnReader, names: Sequence[str]) -> Block:
    table, rows = reader.table, len(reader.table.rows)
    is_text = not table.stored and not table.typed
    if len(names) < _WIDE or rows >= SHORT or reader.settings.missing or not is_text:
        return Block([], np.empty((0, rows)))
    wanted = {**reader.expected, **reader.types}
    likely = [n for n in names if wanted.get(n, Kind.NUMBER) == Kind.NUMBER]
    return read_block(table.cells, likely, rows)


def _confirms(reader: ColumnReader, block: Block, others: list[set[str]]) -> bool:
    """Say whether the block's columns would be read the same one by one."""
    asked, separator = reader.settings.decimal, reader.table.separator
    if not block.assumed:
        return True
    if not (marks := set(asked or "").union(block.marks, *others)):
        return separator != ";" and reader.earlier.decimal != ","
    # With decimal commas in a comma-separated file, each column needs its own note.
    return len(marks) == 1 and block.assumed == marks and separator not in marks


def _as_frame(
    names: Sequence[str], values: dict[str, Any], block: Block, index: pd.Index
) -> pd.DataFrame:
    others = pd.DataFrame(
        {n: values[n] for n in names if n in values}, index, copy=False
    )
    if not block.names:
        return others
    numbers = pd.DataFrame(block.values.T, index, block.names, copy=False)
    return pd.concat([others, numbers], axis=1).reindex(columns=names)
