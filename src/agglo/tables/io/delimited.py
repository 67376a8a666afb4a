"""Split a text file into cells: CleverCSV and Arrow do the work."""

import codecs
import csv
import io
from collections import Counter
from collections.abc import Callable, Iterable
from contextlib import suppress
from itertools import islice, pairwise, zip_longest
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from agglo.tables.io.decoding import as_utf8
from agglo.tables.io.settings import Settings
from agglo.tables.io.table import Content, Grid, check_shape
from agglo.tables.parsing.text import as_text

# Turns UTF-8 text of some other layout into tab-separated text, or returns None.
Rewrite = Callable[[Content], bytes | None]

# The usual number of fields is found from the first rows, and a footer from the end.
_TOP_ROWS, _BOTTOM_BYTES = 200, 10_000
# If the rows are very long, a few of them are enough.
_TOP_CELLS, _FEWEST_ROWS = 20_000, 5
# CleverCSV is slow, so it detects the separator from a small sample.
_SNIFFED_LINES, _SNIFFED_LETTERS = 30, 6000
# No row may be longer than the smallest of Arrow's blocks.
_BLOCK_BYTES = 2**22
# Each block takes a fixed time for each column, so wide tables get larger blocks.
_BYTES_PER_COLUMN = 4096


def read_delimited(
    data: Content, settings: Settings, rewrite: Rewrite | None = None
) -> Grid:
    """Return the cells of a text file. Rows may differ in length."""
    data, code_page = as_utf8(data, settings.encoding, settings.code_page)
    notes = []
    if code_page and not settings.encoding:
        notes = [f"The text is read as {code_page}. To change that, pass --encoding."]
    _refuse_long_line(data)
    separator = settings.sep
    if rewrite and separator in (None, " ") and (rewritten := rewrite(data)):
        data, separator = rewritten, "\t"
    csv.field_size_limit(2**31 - 1)
    separator = separator or _find_separator(data)
    top_rows = _count_fields(data, separator)
    if not (widths := Counter(length for _, length in top_rows)):
        raise ValueError("The file is empty.")
    width = max(widths, key=lambda width: (widths[width], width))
    check_shape(widths.total(), width)

    # Titles and footers are parsed separately, so that the rest goes at full speed.
    lines = max((line for line, length in top_rows if length != width), default=0)
    top = sum(len(line.encode()) for line in islice(_lines(data), lines))
    top += len(codecs.BOM_UTF8) * (top > 0 and data[:3] == codecs.BOM_UTF8)
    cuts = sorted({0, top, _find_footer(data, top, separator, width), len(data)})
    parts = [_parse_part(data, *span, separator, width) for span in pairwise(cuts)]
    lengths = np.concatenate([lengths for _, lengths in parts])
    check_shape(len(lengths), int(lengths.max()))
    cells = _stack([cells for cells, _ in parts])
    if data.find(b'"', 0) >= 0:
        cells = _check_quotes(cells, data, separator)
    uneven = None if (lengths == width).all() else lengths
    return Grid(cells, notes, separator=separator, lengths=uneven, code_page=code_page)


def _count_fields(data: Content, separator: str) -> list[tuple[int, int]]:
    """Return the last line number and field count of the first non-empty rows."""
    reader, found, cells = _records(_lines(data), separator), [], 0
    for row in islice(filter(None, reader), _TOP_ROWS):
        found.append((reader.line_num, len(row)))
        if (cells := cells + len(row)) > max(_TOP_CELLS, _FEWEST_ROWS * len(row)):
            break
    return found


def _find_footer(data: Content, top: int, separator: str, width: int) -> int:
    """Return the offset of the last lines if their lengths differ, or else the end."""
    start = data.find(b"\n", max(top, len(data) - _BOTTOM_BYTES)) + 1
    if not start or data.find(b'"', start) >= 0:  # that line may end within quotes
        return len(data)
    counts = {line.count(separator.encode()) for line in data[start:].splitlines()}
    return len(data) if counts <= {width - 1} else start


def _too_long(line: int) -> ValueError:
    return ValueError(
        f"The row at line {line} is longer than the limit of {_BLOCK_BYTES >> 20} MiB."
    )


def _refuse_long_line(data: Content) -> None:
    """Enforce the limit on a row's length. Arrow would do so only at some offsets."""
    start = 0
    while (stop := start + _BLOCK_BYTES) < len(data):
        end = data.rfind(b"\n", start, stop + 1)
        if (end := max(end, data.rfind(b"\r", max(start, end), stop + 1))) < 0:
            raise _too_long(len(data[:start].splitlines()) + 1)
        start = end + 1


def _lines(data: Content) -> Iterable[str]:
    return io.TextIOWrapper(pa.BufferReader(data), "utf-8-sig", newline="")


def _records(lines: Iterable[str], separator: str, strict: bool = False) -> Any:
    return csv.reader(
        lines, delimiter=separator, skipinitialspace=separator != " ", strict=strict
    )


def _find_separator(data: Content) -> str:
    from clevercsv import Sniffer

    lines = list(islice(filter(str.strip, _lines(data)), _SNIFFED_LINES))
    sample = "".join(line.rstrip("\r\n") + "\n" for line in lines)[:_SNIFFED_LETTERS]
    if "\n" not in sample:  # the start of one long line is enough
        sample = sample[: _SNIFFED_LETTERS // 6]
    sample = sample.replace("\0", "")
    dialect = Sniffer().sniff(sample, delimiters=list(",;\t|")) if sample else None
    found = (dialect.delimiter or "") if dialect else ""
    # Decimal commas, under headings such as "Price, EUR", can look like separators.
    for rival in {",": ";\t", "": " "}.get(found, ""):
        first, *rest = [len(record) for record in _records(lines, rival)] or [0]
        # R writes no heading over its row names.
        if first > 1 and any(set(rest) <= {first + more} for more in (0, rival == " ")):
            raise ValueError(
                f"The separator may be {rival!r}, which splits the first rows evenly, "
                f"or ','. Pass --sep {rival!r} or --sep ','."
            )
    return found or ","


def _parse_part(
    data: Content, start: int, stop: int, separator: str, width: int
) -> tuple[pa.Table, np.ndarray]:
    """Parse rows of any length, and pad the short rows. Return the lengths too."""
    names = list(map(str, range(width)))
    block = max(_BLOCK_BYTES, min(_BYTES_PER_COLUMN * width, 2**30))
    uneven: dict[int, list[str]] = {}

    def set_aside(row: Any) -> str:
        uneven[row.number - 1] = next(_records([row.text], separator))
        return "skip"

    def parse(on_uneven: Any) -> pa.Table:
        return pyarrow.csv.read_csv(
            pa.BufferReader(pa.py_buffer(data)[start:stop]),
            pyarrow.csv.ReadOptions(
                column_names=names,
                block_size=block,
                # Arrow numbers the uneven rows only when it works in order.
                use_threads=on_uneven is None and stop - start > block,
            ),
            pyarrow.csv.ParseOptions(
                delimiter=separator,
                newlines_in_values=data.find(b'"', start, stop) >= 0,
                ignore_empty_lines=False,
                invalid_row_handler=on_uneven,
            ),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.string()), check_utf8=False
            ),
        )

    with suppress(pa.ArrowInvalid):
        return (even := parse(None)), np.full(len(even), width, np.int32)
    try:
        even = parse(set_aside)
    except pa.ArrowInvalid as error:
        _refuse_open_quote(data, separator)
        raise ValueError(
            f"The file cannot be split into rows of at most {_BLOCK_BYTES >> 20} MiB: "
            f"{error}"
        ) from None
    lengths = np.full(len(even) + len(uneven), width, np.int32)
    lengths[list(uneven)] = list(map(len, uneven.values()))
    check_shape(len(lengths), int(lengths.max()))
    columns = zip_longest(*uneven.values(), fillvalue="")
    rest = pa.table({str(i): as_text(column) for i, column in enumerate(columns)})
    is_uneven = np.zeros(len(lengths), bool)
    is_uneven[list(uneven)] = True
    order = np.where(is_uneven, len(even) + is_uneven.cumsum(), (~is_uneven).cumsum())
    return _stack([even, rest]).take(order - 1), lengths


def _stack(tables: list[pa.Table]) -> pa.Table:
    """Join tables from top to bottom. Narrow tables get empty columns."""
    if len({table.num_columns for table in tables}) == 1:
        return pa.concat_tables(tables)
    whole = pa.concat_tables(tables, promote_options="default")
    filled = [pc.fill_null(c, "") if c.null_count else c for c in whole.columns]
    return pa.table(filled, whole.column_names)


def _check_quotes(cells: pa.Table, data: Content, separator: str) -> pa.Table:
    """Refuse an unclosed quote, and remove quotes after a space. Arrow does neither."""
    # Counting lines is quicker than looking for a line break in every column.
    if _count_lines(data) != len(cells):
        _refuse_open_quote(data, separator)
    if f'{separator} "'.encode() not in data[:_BLOCK_BYTES]:
        return cells
    unquoted = [
        pc.replace_substring_regex(column, r'^ +"([^"]*)"$', r"\1")
        for column in cells.columns
    ]
    return pa.table(unquoted, cells.column_names)


def _count_lines(data: Content) -> int:
    letters = np.frombuffer(data, np.uint8)
    end = ord("\n" if data.find(b"\n", 0) >= 0 else "\r")
    starts = range(0, len(letters), _BLOCK_BYTES)
    ends = sum(np.count_nonzero(letters[i : i + _BLOCK_BYTES] == end) for i in starts)
    return int(ends + (letters[-1] != end))


def _refuse_open_quote(data: Content, separator: str) -> None:
    """Refuse a quote that is never closed, or that holds too many lines."""
    reader = _records(_lines(data), separator, strict=True)
    while True:
        line = reader.line_num + 1
        try:
            if (row := next(reader, None)) is None:
                return
            if (
                reader.line_num > line
                and len(separator.join(row).encode()) > _BLOCK_BYTES
            ):
                raise _too_long(line)
        except csv.Error:
            if reader.line_num > line:
                raise ValueError(
                    f'Line {line} opens a quote (") that is not closed properly. '
                    "Close it or remove it."
                ) from None
