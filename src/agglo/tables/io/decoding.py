"""Turn a text file's bytes into UTF-8, which is what Arrow reads."""

import codecs

import numpy as np
import pyarrow as pa

from agglo.tables.io.duplicate_codes import mark_codes
from agglo.tables.io.table import Content

_UNICODE = ("utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be")


def as_utf8(
    data: Content, encoding: str | None, earlier: str | None
) -> tuple[Content, str | None]:
    """Return the text, and its code page unless it is Unicode.

    If `encoding` is None, chardet detects it. If the code page of an `earlier` file is
    given, chardet may choose only that code page or Unicode.
    """
    if encoding is None and _is_utf8(data):
        return data, None
    data = bytes(data)
    if encoding is None:
        import chardet

        encoding = chardet.detect(
            data,
            max_bytes=len(data),
            encoding_era=chardet.EncodingEra.ALL
            if earlier
            else chardet.EncodingEra.MODERN_WEB,
            include_encodings=[*_UNICODE, earlier] if earlier else None,
            prefer_superset=True,
            no_match_encoding=None,
        )["encoding"]
    if encoding is None:
        raise ValueError(
            "The file is not a CSV, workbook or Parquet file. "
            "If it is text, pass its --encoding."
        )
    try:
        text = data.decode(encoding)
    except LookupError:
        raise ValueError(f"--encoding {encoding} is not a text encoding.") from None
    except UnicodeDecodeError as error:
        line = data[: error.start].decode(encoding, "replace").count("\n") + 1
        raise ValueError(
            f"Line {line} is not {encoding} text. Pass the correct --encoding."
        ) from None
    if codecs.lookup(encoding).name.startswith("utf"):
        return text.encode(), None
    return mark_codes(text, data, encoding).encode(), encoding


def _is_utf8(data: Content) -> bool:
    ends = pa.py_buffer(np.array([0, len(data)], np.int64))
    text = pa.LargeStringArray.from_buffers(1, ends, pa.py_buffer(data))
    try:
        text.validate(full=True)
    except pa.ArrowInvalid:
        return False
    return b"\0" not in data[:100]  # UTF-16 can be valid UTF-8, but has zero bytes
