"""Write a table with added columns, in the format that the file's suffix names."""

import itertools
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa

from agglo._base.work import map_columns
from agglo.tables.io import Table, Values, writing

# These formats are not written. They are refused, so that no such file holds CSV.
_UNWRITTEN = (
    *(".xls", ".xlsb", ".xlsm", ".ods", ".feather", ".arrow", ".json", ".pdf"),
    *(".gz", ".bz2", ".xz", ".zst", ".zip", ".npy"),
)


def check_format(target: str) -> None:
    """Refuse, before any work, a file name whose format agglo cannot write."""
    if (suffix := Path(target).suffix.lower()) in _UNWRITTEN:
        raise ValueError(
            f"Rows cannot be written as {suffix}. "
            "Name a .csv, .tsv, .xlsx or .parquet file."
        )


def free_name(table: Table, name: str) -> str:
    """Return `name`, numbered if the table has such a column already."""
    numbered = (f"{name}_{number}" for number in itertools.count(2))
    return next(n for n in itertools.chain([name], numbered) if not table.match(n))


def number_columns(table: Table, more: Mapping[str, np.ndarray]) -> dict[str, pa.Array]:
    """Return columns for `write_rows` to add, with unused names. NaN is left empty."""
    return {free_name(table, x): pa.array(y, from_pandas=True) for x, y in more.items()}


def write_labels(
    file: BinaryIO,
    table: Table,
    values: Values,
    name: str,
    labels: np.ndarray,
    target: str,
    more: Mapping[str, np.ndarray] | None = None,
) -> list[str]:
    """Write the rows, their labels (-1 is none) and `more` columns; return notes."""
    added = {free_name(table, name): pa.array(labels, mask=labels < 0)}
    added |= number_columns(table, more or {})
    notes = [
        f"The file has a {title} column, so the new one is {heading}."
        for title, heading in zip([name, *(more or {})], added, strict=True)
        if heading != title
    ]
    return notes + write_rows(file, table, values, target, added)


def write_rows(
    file: BinaryIO,
    table: Table,
    values: Values,
    target: str,
    added: dict[str, pa.Array],
    chosen: np.ndarray | None = None,
) -> list[str]:
    """Write all rows or those `chosen`, with the `added` columns; return notes."""

    def collect(column_of: Callable[[str], Any]) -> list[Any]:
        columns = map_columns(column_of, table.names, len(table.rows))
        taken = (each if chosen is None else each.take(chosen) for each in columns)
        return [*taken, *added.values()]

    header, suffix = [*table.header, *added], Path(target).suffix.lower()
    notes: list[str] = []
    decimal = values.habits.decimal
    if suffix in (".xlsx", ".parquet"):
        columns = collect(lambda name: writing.typed_column(table, name, decimal))
        if suffix == ".xlsx":
            writing.write_workbook(file, header, columns)
        else:
            writing.write_parquet(file, [*table.names, *added], columns)
        return notes

    # A spreadsheet that writes decimal commas expects semicolons between fields.
    separator = ";" if table.separator == ";" or decimal == "," else ","
    # Excel recognises UTF-8 only by its byte-order mark.
    encoding = table.code_page or ("utf-8" if target == "-" else "utf-8-sig")
    escaped = writing.write_text(
        file,
        header,
        collect(table.cells.__getitem__),
        {i for i, each in enumerate(table.names) if each in values.numeric},
        "\t" if suffix == ".tsv" else separator,
        encoding,
    )
    if escaped:
        notes.append(
            "Cells that a spreadsheet would run as formulas are written after an "
            f"apostrophe ({escaped:,} of them)."
        )
    return notes
