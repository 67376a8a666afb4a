"""Read one sheet of a workbook, with calamine."""

import datetime
import io
import math
import re
import zipfile
import zlib
from typing import Any

import numpy as np
import pyarrow as pa

from agglo._base.wording import list_names
from agglo.tables.dtypes import as_duration
from agglo.tables.io.table import MOST_WORKBOOK_BYTES, Grid, check_bytes, check_shape
from agglo.tables.parsing.text import as_text, fold_words, shown

# Number formats that show 123 as 00123. They are looked for in the first rows.
_PADDING_FORMAT = re.compile(rb'formatCode="00+"')
_STYLED_ROWS = 200
_DURATIONS = (datetime.timedelta, datetime.time)


def read_workbook(data: bytes, wanted: str | None) -> Grid:
    """Return the named sheet, or else the first that holds a table."""
    from python_calamine import CalamineError, CalamineWorkbook, PasswordError

    try:
        pads_codes = data.startswith(b"PK") and _inspect_archive(data)
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        sheet = _choose_sheet(book, wanted)
        check_shape(sheet.total_height, sheet.total_width)
        rows = sheet.to_python(skip_empty_area=False, preserve_errors=True)
    except PasswordError:
        raise ValueError("The workbook has a password. Save it without one.") from None
    except (CalamineError, zipfile.BadZipFile, zlib.error, EOFError) as error:
        raise ValueError(
            f"The file cannot be read as a workbook: {error}. If it is an archive of "
            "other files, unpack it first."
        ) from None
    if not rows:
        raise ValueError(f"The sheet {shown(sheet.name)} is empty.")

    digits = _padded_columns(data, sheet.name) if pads_codes else {}
    cells, stored, durations = {}, {}, {}
    for position, column in enumerate(zip(*rows, strict=True)):
        cells[str(position)] = _spell_column(column, digits.get(position, 0))
        numbers = [cell if type(cell) is float else math.nan for cell in column]
        stored[position] = np.array(numbers)
        if not set(map(type, column)).isdisjoint(_DURATIONS):
            lengths = [
                as_duration(x) if type(x) in _DURATIONS else None for x in column
            ]
            durations[position] = pa.array(lengths, pa.duration("us"))
    notes = []
    if wanted is None and len(book.sheet_names) > 1:
        others = list_names([name for name in book.sheet_names if name != sheet.name])
        notes = [f"The sheet {shown(sheet.name)} is read. For {others}, pass --sheet."]
    return Grid(pa.table(cells), notes, stored, durations)


def _inspect_archive(data: bytes) -> bool:
    """Refuse a workbook that is too large. Say whether it pads numbers with zeros."""
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        unpacked = sum(member.file_size for member in archive.infolist())
        check_bytes(unpacked, MOST_WORKBOOK_BYTES, "The unpacked workbook")
        # This also checks that each member has the size that it declares.
        if damaged := archive.testzip():
            raise zipfile.BadZipFile(f"{damaged} is damaged")
        styles = [name for name in archive.namelist() if name == "xl/styles.xml"]
        return any(_PADDING_FORMAT.search(archive.read(name)) for name in styles)


def _choose_sheet(book: Any, wanted: str | None) -> Any:
    from python_calamine import SheetVisibleEnum

    def load(name: str) -> Any:
        return book.get_sheet_by_name(name, load_merged_cells=False)

    if wanted is not None:
        names = book.sheet_names
        known = {str(number): name for number, name in enumerate(names, 1)}
        known.update(zip(fold_words(names), names, strict=True))
        if (name := known.get(fold_words([wanted])[0])) is None:
            raise ValueError(
                f"--sheet names {shown(wanted)}, but there are {list_names(names)}."
            )
        return load(name)
    fallback = None
    for about in book.sheets_metadata:
        if about.visible == SheetVisibleEnum.Visible:
            sheet = load(about.name)
            if sheet.width > 1 and sheet.height > 2:
                return sheet
            if fallback is None or sheet.height > fallback.height:
                fallback = sheet
    if fallback is None:
        raise ValueError("The workbook has no visible sheet. Name one with --sheet.")
    return fallback


def _padded_columns(data: bytes, sheet: str) -> dict[int, int]:
    """Count the digits of columns that show 123 as 00123. calamine hides formats."""
    from openpyxl import load_workbook

    rows = load_workbook(io.BytesIO(data), read_only=True)[sheet]
    return {
        cell.column - 1: len(cell.number_format)
        for row in rows.iter_rows(max_row=_STYLED_ROWS)
        for cell in row
        if cell.value is not None and re.fullmatch("00+", cell.number_format)
    }


def _spell_column(column: tuple, digits: int) -> pa.Array:
    # Converting a number to text is slow, and most columns repeat their numbers.
    numbers = {x: _spell(x, digits) for x in {x for x in column if type(x) is float}}
    return as_text([numbers[x] if type(x) is float else _spell(x, 0) for x in column])


def _spell(cell: Any, digits: int) -> str:
    if type(cell) is str:
        return cell
    if type(cell) is float:
        is_whole = cell.is_integer() and abs(cell) < 1e21
        return f"{int(cell):0{digits}}" if is_whole else repr(cell)
    if type(cell) is bool:
        return "TRUE" if cell else "FALSE"
    if isinstance(cell, datetime.datetime) and cell.time() == datetime.time():
        return str(cell.date())
    return str(getattr(cell, "value", cell))  # an error, such as #N/A, has a value
