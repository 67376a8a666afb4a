"""Open a file, tell its format from its first bytes, and return its grid."""

import mmap
import sys
from pathlib import Path
from typing import BinaryIO

import pyarrow as pa
import pyarrow.compute as pc

from agglo._base.work import map_columns
from agglo.tables.io.delimited import Content, Rewrite, read_delimited
from agglo.tables.io.settings import Settings
from agglo.tables.io.table import MOST_BYTES, Grid, check_bytes, check_shape
from agglo.tables.io.workbook import read_workbook
from agglo.tables.parsing.text import as_text

_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
# By their first bytes: the compressions that Arrow unpacks, and xz, which it does not.
_CODECS = {b"\x1f\x8b": "gzip", b"BZh91": "bz2", b"\x28\xb5\x2f\xfd": "zstd"}
_PACKED = (*_CODECS, b"\xfd7zXZ")
_BLOCK_BYTES = 2**24


def read_grid(path: str, settings: Settings, rewrite: Rewrite | None = None) -> Grid:
    """Read a text file, a workbook or a Parquet file; "-" is standard input."""
    data = _unpack(_read_bytes(path))
    start = data[:1000]
    if start.startswith(_WORKBOOKS):
        return read_workbook(bytes(data), settings.sheet)
    if start.startswith(_PACKED):
        raise ValueError("The file is compressed: unpack it first.")
    if settings.sheet is not None:
        raise ValueError("--sheet is for workbooks, and this file is not one.")
    if start.startswith(b"PAR1") and b"\0" in start:
        return _read_parquet(data)
    return read_delimited(data, settings.encoding, settings.sep, rewrite)


def _read_bytes(path: str) -> Content:
    size = 0 if path == "-" else Path(path).stat().st_size
    check_bytes(size, MOST_BYTES, "The file")
    if size > _BLOCK_BYTES:  # mapping saves a copy
        with open(path, "rb") as file:
            return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    with sys.stdin.buffer if path == "-" else open(path, "rb") as stream:
        return _read_stream(stream)


def _read_stream(stream: BinaryIO) -> bytes:
    """Read what does not know its size, such as a pipe."""
    blocks = []
    while block := stream.read(_BLOCK_BYTES):
        blocks.append(block)
        check_bytes(sum(map(len, blocks)), MOST_BYTES, "The input so far")
    return b"".join(blocks)


def _unpack(data: Content) -> Content:
    for start, codec in _CODECS.items():
        if data[: len(start)] == start:
            try:
                return _read_stream(pa.input_stream(pa.py_buffer(data), codec))
            except OSError as error:
                raise ValueError(f"The {codec} file is damaged: {error}") from None
    return data


def _read_parquet(data: Content) -> Grid:
    import pyarrow.parquet as pq

    try:
        file = pq.ParquetFile(pa.BufferReader(data))
        about = file.metadata
        check_shape(about.num_rows, about.num_columns)
        groups = map(about.row_group, range(about.num_row_groups))
        unpacked = sum(group.total_byte_size for group in groups)
        check_bytes(unpacked, MOST_BYTES, "Unpacked, the file")
        table = file.read()
        table.validate(full=True)
    except (pa.ArrowException, OSError) as error:
        raise ValueError(f"The Parquet file is damaged: {error}") from None
    cells = pa.table(map_columns(_spell, table.columns, len(table)), table.column_names)
    stored = {}
    for position, column in enumerate(table.columns):
        if pa.types.is_integer(column.type) or pa.types.is_float64(column.type):
            stored[position] = column.cast(pa.float64(), safe=False).to_numpy()
        elif pa.types.is_floating(column.type) or pa.types.is_decimal(column.type):
            # Through the text, so that a float32's 0.1 is the 0.1 of a CSV file.
            text = pc.if_else(column.is_valid(), cells.column(position), None)
            stored[position] = text.cast(pa.float64()).to_numpy()
    # pandas stores an index that has no name under this one.
    names = ["" if n.startswith("__index_level_") else n for n in table.column_names]
    return Grid(cells, stored=stored, names=names)


def _spell(column: pa.ChunkedArray) -> pa.ChunkedArray:
    try:
        text = pc.cast(column, pa.string())
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):  # lists, records, bytes
        text = as_text(None if v is None else str(v) for v in column.to_pylist())
    if pa.types.is_timestamp(column.type):
        text = pc.replace_substring_regex(text, r"( 00:00:00)?(\.0+)?$", "")
    return pc.fill_null(text, "")
