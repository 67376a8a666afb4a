"""Split a text file into cells: chardet, CleverCSV and Arrow do the work."""

import codecs
import csv
import io
from collections import Counter
from collections.abc import Iterable
from itertools import islice, zip_longest
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from agglo.cli.reading.table import Grid, check_shape
from agglo.cli.reading.text import as_text

_SAMPLE_ROWS = 200
_SNIFFED_LINES, _SNIFFED_LETTERS = 60, 20_000
# No row may be longer than one of Arrow's blocks.
_BLOCK_BYTES = 2**22


def read_delimited(data: bytes, encoding: str | None, separator: str | None) -> Grid:
    """Return the cells of a text file. Rows may differ in length."""
    data, notes = _as_utf8(data, encoding)
    if not data or data.isspace():
        raise ValueError("The file is empty.")
    separator = separator or _find_separator(data)
    csv.field_size_limit(2**31 - 1)
    sample = islice(filter(None, _records(_lines(data), separator)), _SAMPLE_ROWS)
    widths = Counter(map(len, sample))
    width = max(widths, key=lambda width: (widths[width], width))
    check_shape(widths.total(), width)
    try:
        cells, lengths = _parse(data, separator, width), None
    except pa.ArrowInvalid:
        cells, lengths = _parse_uneven(data, separator, width)
    if b'"' in data:
        cells = _check_quotes(cells, data, separator)
    return Grid(cells, notes, separator=separator, lengths=lengths)


def _as_utf8(data: bytes, encoding: str | None) -> tuple[bytes, list[str]]:
    if encoding is None and data.isascii() and b"\0" not in data[:1000]:
        return data, []
    notes = []
    if encoding is None:
        import chardet

        # Unicode and Windows' code pages: among DOS's, a euro sign looks like Hebrew.
        era = chardet.EncodingEra.MODERN_WEB
        found = chardet.detect(data, encoding_era=era, max_bytes=len(data))
        if (encoding := found["encoding"]) is None:
            raise ValueError(
                "The file is not a CSV, workbook or Parquet file. "
                "If it is text, name its --encoding."
            )
        if not encoding.lower().startswith(("utf", "ascii")):
            notes = [
                f"The text is read as {encoding}. To change that, pass --encoding."
            ]
    try:
        text = data.decode(encoding)
    except LookupError:
        raise ValueError(f"--encoding {encoding} is not a text encoding.") from None
    except UnicodeDecodeError as error:
        line = data[: error.start].decode(encoding, "replace").count("\n") + 1
        raise ValueError(
            f"Line {line} is not {encoding} text. Name the right --encoding."
        ) from None
    return text.encode().removeprefix(codecs.BOM_UTF8), notes


def _lines(data: bytes) -> Iterable[str]:
    return io.TextIOWrapper(io.BytesIO(data), "utf-8", newline="")


def _records(lines: Iterable[str], separator: str, strict: bool = False) -> Any:
    return csv.reader(
        lines, delimiter=separator, skipinitialspace=separator != " ", strict=strict
    )


def _find_separator(data: bytes) -> str:
    from clevercsv import Sniffer

    lines = list(islice(filter(str.strip, _lines(data)), _SNIFFED_LINES))
    sample = "".join(line.rstrip("\r\n") + "\n" for line in lines)[:_SNIFFED_LETTERS]
    dialect = Sniffer().sniff(sample.replace("\0", ""), delimiters=list(",;\t|"))
    found = (dialect and dialect.delimiter) or ","
    # Decimal commas, under headings such as "Price, EUR", can look like separators.
    for rival in ";\t" if found == "," else "":
        widths = {len(record) for record in _records(lines, rival)}
        if len(widths) == 1 and widths != {1}:
            raise ValueError(
                f"Both ',' and {rival!r} split the first rows evenly. "
                f"Pass --sep {rival!r} or --sep ','."
            )
    return found


def _parse(data: bytes, separator: str, width: int, on_uneven: Any = None) -> pa.Table:
    names = list(map(str, range(width)))
    return pyarrow.csv.read_csv(
        pa.BufferReader(data),
        pyarrow.csv.ReadOptions(
            column_names=names,
            block_size=_BLOCK_BYTES,
            # Arrow numbers the uneven rows only when it works in order.
            use_threads=on_uneven is None,
        ),
        pyarrow.csv.ParseOptions(
            delimiter=separator,
            newlines_in_values=b'"' in data,
            ignore_empty_lines=False,
            invalid_row_handler=on_uneven,
        ),
        pyarrow.csv.ConvertOptions(
            column_types=dict.fromkeys(names, pa.string()), check_utf8=False
        ),
    )


def _parse_uneven(
    data: bytes, separator: str, width: int
) -> tuple[pa.Table, np.ndarray]:
    """Parse rows of any length, filling the short ones; return their lengths too."""
    uneven: dict[int, list[str]] = {}

    def set_aside(row: Any) -> str:
        uneven[row.number - 1] = next(_records([row.text], separator))
        return "skip"

    try:
        even = _parse(data, separator, width, set_aside)
    except pa.ArrowInvalid as error:
        _refuse_open_quote(data, separator)
        raise ValueError(
            f"The file cannot be split into rows of at most {_BLOCK_BYTES >> 20} MiB: "
            f"{error}"
        ) from None
    lengths = np.full(len(even) + len(uneven), width)
    lengths[list(uneven)] = list(map(len, uneven.values()))
    check_shape(len(lengths), int(lengths.max()))
    columns = zip_longest(*uneven.values(), fillvalue="")
    rest = pa.table({str(i): as_text(column) for i, column in enumerate(columns)})
    both = pa.concat_tables([even, rest], promote_options="default")
    is_uneven = np.zeros(len(lengths), bool)
    is_uneven[list(uneven)] = True
    order = np.where(is_uneven, len(even) + is_uneven.cumsum(), (~is_uneven).cumsum())
    filled = [pc.fill_null(column, "") for column in both.take(order - 1).columns]
    return pa.table(filled, both.column_names), lengths


def _check_quotes(cells: pa.Table, data: bytes, separator: str) -> pa.Table:
    """Deal with the two kinds of quote that Arrow reads without complaint."""
    breaks = max(data.count(b"\n"), data.count(b"\r"))
    if breaks + (not data.endswith((b"\n", b"\r"))) > len(cells):
        _refuse_open_quote(data, separator)
    if f'{separator} "'.encode() not in data[:_BLOCK_BYTES]:
        return cells
    unquoted = [
        pc.replace_substring_regex(column, r'^ +"([^"]*)"$', r"\1")
        for column in cells.columns
    ]
    return pa.table(unquoted, cells.column_names)


def _refuse_open_quote(data: bytes, separator: str) -> None:
    """Refuse a quote that is never closed, and so swallows the rows after it."""
    reader = _records(_lines(data), separator, strict=True)
    while True:
        line = reader.line_num + 1
        try:
            if next(reader, None) is None:
                return
        except csv.Error:
            if reader.line_num > line:
                raise ValueError(
                    f'Line {line} opens a quote (") that is not closed properly. '
                    "Close it or remove it."
                ) from None
