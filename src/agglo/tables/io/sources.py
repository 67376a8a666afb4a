"""Open a file, detect its format from its first bytes, and return its grid."""

import mmap
import sys
from pathlib import Path
from typing import BinaryIO

import pyarrow as pa

from agglo.tables.io.delimited import Rewrite, read_delimited
from agglo.tables.io.parquet import read_parquet
from agglo.tables.io.settings import Settings
from agglo.tables.io.table import MOST_BYTES, Content, Grid, check_bytes
from agglo.tables.io.workbook import read_workbook

_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
# The first bytes of compressed files. Arrow unpacks these formats, but not xz.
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
        return read_parquet(data)
    return read_delimited(data, settings, rewrite)


def _read_bytes(path: str) -> Content:
    size = 0 if path == "-" else Path(path).stat().st_size
    check_bytes(size, MOST_BYTES, "The file")
    if size > _BLOCK_BYTES:  # mapping saves a copy
        with open(path, "rb") as file:
            return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    with sys.stdin.buffer if path == "-" else open(path, "rb") as stream:
        return _read_stream(stream)


def _read_stream(stream: BinaryIO) -> bytes:
    """Read a stream of unknown size, such as a pipe."""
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
