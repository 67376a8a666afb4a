"""Write a table back as typed, with one more column, for a spreadsheet to open."""

import codecs
import csv
import io
import itertools
from typing import BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from agglo.tables.io import Table, Values
from agglo.tables.parsing.numbers import read_numbers
from agglo.tables.parsing.text import Text, as_text, matches, may_start_with

_BATCH_CELLS = 10**6
# A spreadsheet runs a cell that starts with one of these.
_FORMULA = r"^(\s*[-+=@]|[\t\r])"


def free_name(table: Table, name: str) -> str:
    """Return `name`, numbered if the table has such a column already."""
    numbered = (f"{name}_{number}" for number in itertools.count(2))
    return next(n for n in itertools.chain([name], numbered) if not table.match(n))


def write_labels(
    file: BinaryIO,
    table: Table,
    values: Values,
    name: str,
    labels: np.ndarray,
    marked: bool,
) -> list[str]:
    """Write the rows and their labels, of which -1 is none; return notes on it.

    `marked` adds the byte-order mark by which Excel knows UTF-8.
    """
    # A spreadsheet that writes decimal commas expects semicolons between fields.
    separator = ";" if table.separator == ";" or values.habits.decimal == "," else ","
    heading = free_name(table, name)
    header, defused = _defuse(as_text([*table.header, heading]))
    line = io.StringIO()
    csv.writer(line, delimiter=separator).writerow(header.to_pylist())
    file.write(codecs.BOM_UTF8 * marked + line.getvalue()[:-2].encode() + b"\n")

    columns = [*table.cells.values(), pa.array(labels, mask=labels < 0)]
    whole = pa.table(columns, [*table.names, heading])
    unchecked = [i for i, each in enumerate(table.names) if each not in values.numeric]
    step = max(_BATCH_CELLS // len(columns), 1000)
    for start in range(0, len(whole), step):
        cells = whole.slice(start, step).columns
        for position in unchecked:
            cells[position], count = _defuse(cells[position])
            defused += count
        file.write(_as_csv(pa.table(cells, whole.column_names), separator))

    notes = []
    if heading != name:
        notes.append(f"The file has a {name} column, so the new one is {heading}.")
    if defused:
        notes.append(
            "Cells that a spreadsheet would run as formulas are written after an "
            f"apostrophe ({defused:,} of them)."
        )
    return notes


def _defuse(text: Text) -> tuple[Text, int]:
    """Put an apostrophe before each cell that would be run; count those cells."""
    risky = may_start_with(text, "-+=@ \t\r\n")
    if not risky.any():
        return text, 0
    suspects = text.filter(risky)
    if not (words := read_numbers(suspects, []).words).any():
        return text, 0
    risky[risky] = words & matches(suspects, _FORMULA)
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
