"""Write a table's rows as text, as a workbook or as Parquet. Text stays text."""

import csv
import datetime
import io
import re
from collections.abc import Collection, Iterable
from contextlib import suppress
from decimal import Decimal
from typing import Any, BinaryIO
from uuid import UUID

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from agglo.tables.frames import plain_arrow
from agglo.tables.io.duplicate_codes import encode_marked
from agglo.tables.io.table import Table
from agglo.tables.parsing.guessing import SAMPLE, sample_of
from agglo.tables.parsing.numbers import find_code, read_numbers
from agglo.tables.parsing.text import (
    SELECTORS,
    Text,
    any_byte,
    as_text,
    matches,
    may_start_with,
    null_unless,
    shown,
)

# Rows are written in batches of about this many cells, to limit the memory.
_BATCH_CELLS = 10**6
# In a spreadsheet, these signs and their full-width forms start a formula.
_SIGNS = "-+=@\uff0d\uff0b\uff1d\uff20"
_FORMULA = rf"^([\s\pZ]*[{_SIGNS}]|[\t\r])"
# agglo reads -inf and -EUR5 as numbers, but a spreadsheet sees a name and a cell.
_NAME_AFTER_SIGN = r"^[^\d]*[a-zA-Z∞]"
# Cells that a number would change: 008.45, a phone number with a plus sign, and more
# digits than a float keeps.
_CODE = r"^\s*(0\d|\+[\d ]{8,}$|-?\d{16}(\d|\s*$))"
# Excel's limits on rows, columns and the letters in a cell.
_SHEET_ROWS, _SHEET_COLUMNS, _CELL_LETTERS = 2**20, 2**14, 2**15 - 1
_ADVICE = "Write a .csv or .parquet file."
# Characters that XML cannot hold, and text that looks like the escape of one.
_UNWRITABLE = re.compile("[\0-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")


def write_text(
    file: BinaryIO,
    header: list[str],
    columns: list[Any],
    numeric: Collection[int],
    separator: str,
    encoding: str,
) -> int:
    """Write delimited text. Return how many cells were escaped as possible formulas.

    `numeric` lists the columns that are known to hold nothing but numbers.
    """
    is_utf8 = encoding.startswith("utf-8")
    titles, escaped = _escape_formulas(as_text(header))
    line = io.StringIO()
    csv.writer(line, delimiter=separator).writerow(titles.to_pylist())
    top = line.getvalue()[:-2] + "\n"
    file.write(top.encode(encoding) if is_utf8 else encode_marked(top, encoding))

    whole = pa.table(columns, list(map(str, range(len(columns)))))
    unchecked = [
        position
        for position, column in enumerate(columns)
        if column.type == pa.string()
        and (position not in numeric or any_byte(column, lambda b: b.max() > ord("9")))
    ]
    step = max(_BATCH_CELLS // len(columns), 1000)
    for start in range(0, len(whole), step):
        cells = whole.slice(start, step).columns
        for position in unchecked:
            cells[position], count = _escape_formulas(cells[position])
            escaped += count
        text = _as_csv(pa.table(cells, whole.column_names), separator)
        file.write(text if is_utf8 else encode_marked(str(text, "utf-8"), encoding))
    return escaped


def _escape_formulas(text: Text) -> tuple[Text, int]:
    """Put an apostrophe before each cell that looks like a formula, and count them."""
    risky = may_start_with(text, f"{_SIGNS} \t\r\n\xa0\u3000")
    if risky.any():
        risky[risky] = matches(text.filter(risky), _FORMULA)
    if not risky.any():
        return text, 0
    suspects = text.filter(risky)
    risky[risky] = read_numbers(suspects, []).words | matches(
        suspects, _NAME_AFTER_SIGN
    )
    quoted = pc.binary_join_element_wise("'", text, "")
    return pc.if_else(risky, quoted, text), int(risky.sum())


def _as_csv(rows: pa.Table, separator: str) -> pa.Buffer:
    def write(quoting: str) -> pa.Buffer:
        sink = pa.BufferOutputStream()
        options = pyarrow.csv.WriteOptions(
            include_header=False, delimiter=separator, quoting_style=quoting
        )
        pyarrow.csv.write_csv(rows, sink, options)
        return sink.getvalue()

    # Arrow quotes all text or none of it.
    try:
        return write("none")
    except pa.ArrowInvalid:
        return write("needed")


def typed_column(table: Table, name: str, decimal: str | None) -> Any:
    """Return a column as numbers or dates if that loses nothing, and else as text."""
    if name in table.typed:
        column = table.typed[name]
        is_text = pa.types.is_dictionary(column.type) and name not in table.kinds
        return column.cast(column.type.value_type) if is_text else column
    text = table.cells[name]
    if table.code_page:
        text = pc.replace_substring_regex(text, f"[{SELECTORS}]", "")
    if (numbers := _plain_numbers(text, table.stored.get(name), decimal)) is not None:
        with suppress(pa.ArrowInvalid):
            return numbers.cast(pa.int64())
        return numbers
    filled = null_unless(pc.not_equal(text, ""), text)
    for moment in (pa.date32(), pa.timestamp("us")):
        with suppress(pa.ArrowInvalid):
            filled[:100].cast(moment)  # a cast that fails is slow
            return filled.cast(moment)
    return filled


def _plain_numbers(text: Text, stored: np.ndarray | None, decimal: str | None) -> Any:
    """Return cells as floats, or None if that would lose anything."""
    # Reading many different words is slow, and one word is enough to decide.
    if len(text) > SAMPLE and read_numbers(sample_of(text), []).words.any():
        return None
    numbers = read_numbers(text, [])
    is_plain = not (numbers.words.any() or numbers.missing_words or any(numbers.units))
    is_sure = decimal is not None or not len(numbers.doubtful())
    if not (is_plain and is_sure):
        return None
    if find_code(text, numbers.values["."], _CODE) is not None:
        return None
    values = numbers.values[next(iter(numbers.marks), decimal or ".")]
    if stored is not None:
        values = np.where(np.isnan(stored), values, stored)
    if len(numbers.marks) > 1 or np.isinf(values).any():
        return None
    return pa.array(values, from_pandas=True)


def write_parquet(file: BinaryIO, names: list[str], columns: list[Any]) -> None:
    import pyarrow.parquet as pq

    pq.write_table(pa.table(columns, names), file)


def check_sheet(rows: int, columns: int, advice: str = _ADVICE) -> None:
    """Refuse a table that one sheet of a workbook cannot hold."""
    if rows > _SHEET_ROWS or columns > _SHEET_COLUMNS:
        raise ValueError(
            f"A workbook holds {_SHEET_ROWS:,} rows of {_SHEET_COLUMNS:,} columns, but "
            f"the result has {rows:,} rows of {columns:,} columns. {advice}"
        )


def write_workbook(file: BinaryIO, header: list[str], columns: list[Any]) -> None:
    """Write one sheet, in which no cell is a formula."""
    from openpyxl import Workbook

    check_sheet(len(columns[0]) + 1, len(columns))
    cells = [_for_sheet(*each) for each in zip(header, columns, strict=True)]
    book = Workbook(write_only=True)
    append_rows(book.create_sheet(), zip(*cells, strict=True))
    book.save(file)


def append_rows(sheet: Any, rows: Iterable[Iterable[Any]]) -> None:
    for row in rows:
        sheet.append([text_cell(sheet, x) if isinstance(x, str) else x for x in row])


def text_cell(sheet: Any, text: str) -> Any:
    """Return a cell that stays text, whatever it says."""
    from openpyxl.cell import WriteOnlyCell

    cell = WriteOnlyCell(sheet, _UNWRITABLE.sub(_escape, text))
    cell.data_type = "s"  # openpyxl takes =1+1 for a formula, and #N/A for an error
    return cell


def _escape(letter: re.Match) -> str:
    return f"_x{ord(letter[0]):04X}_"


def _for_sheet(title: str, column: Any) -> list[Any]:
    """Return a title and a column as values that a sheet can hold."""
    if not pa.types.is_decimal(column.type):  # a float would lose a long one's digits
        column = plain_arrow(column)
    if pa.types.is_timestamp(column.type):  # in UTC, since a sheet has no zones
        column = column.cast(pa.timestamp("us"), safe=False)
    title = title.translate(dict.fromkeys(map(ord, SELECTORS)))
    return sheet_column(title, column.to_pylist())


def sheet_column(title: str, cells: Iterable[Any], advice: str = _ADVICE) -> list[Any]:
    """Return a title and Python's values as those that a sheet can hold."""
    values = [title, *map(sheet_value, cells)]
    if any(type(value) is str and len(value) > _CELL_LETTERS for value in values):
        raise ValueError(
            f"Column {shown(title)} has a cell of over {_CELL_LETTERS:,} characters, "
            f"which a workbook cannot hold. {advice}"
        )
    return values


def sheet_value(value: Any) -> Any:
    """Return a value unchanged if a sheet can hold it, and else as text.

    A sheet's numbers are finite, and have 15 digits. Its dates start in 1900.
    """
    if type(value) is float and not np.isfinite(value):
        return None if np.isnan(value) else str(value)
    if type(value) is int:
        is_text = abs(value) >= 10**15
    elif type(value) is Decimal:
        is_text = value.adjusted() >= 15
    elif isinstance(value, datetime.date):
        is_text = value.year < 1900
    else:
        is_text = isinstance(value, list | dict | bytes | UUID)
    return str(value) if is_text else value
