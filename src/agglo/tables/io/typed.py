"""Get the values and the text of columns that have a type in their file."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from agglo.tables.frames import plain_arrow
from agglo.tables.parsing.text import as_text, distinct


class LazyText(Mapping[str, pa.ChunkedArray]):
    """Columns as text. Each column is converted when it is first used."""

    def __init__(self, columns: Mapping[str, pa.ChunkedArray]) -> None:
        self._columns = columns
        self._text: dict[str, pa.ChunkedArray] = {}

    def __getitem__(self, name: str) -> pa.ChunkedArray:
        if name not in self._text:
            self._text[name] = spell(self._columns[name])
        return self._text[name]

    def __contains__(self, name: object) -> bool:
        return name in self._columns

    def __iter__(self) -> Iterator[str]:
        return iter(self._columns)

    def __len__(self) -> int:
        return len(self._columns)


def spell(column: Any) -> pa.ChunkedArray:
    """Return a column as text, in which a null is empty."""
    if pa.types.is_duration(column.type):  # Arrow would give a count with no unit
        lengths, codes = distinct(column)
        text = as_text(None if v is None else str(v) for v in lengths.to_pylist())
        return pa.chunked_array([text.fill_null("").take(codes)])
    try:
        text = pc.cast(column, pa.string())
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):  # lists, records, bytes
        text = as_text(None if v is None else str(v) for v in column.to_pylist())
    if pa.types.is_timestamp(column.type):
        text = pc.replace_substring_regex(text, r"( 00:00:00)?(\.0+)?$", "")
    text = text.fill_null("") if text.null_count else text
    return text if isinstance(text, pa.ChunkedArray) else pa.chunked_array([text])


def distinct_text(column: pa.ChunkedArray) -> tuple[pa.Array, np.ndarray]:
    """Return `distinct` of a column's text. Each value is converted only once."""
    if pa.types.is_nested(column.type) or pa.types.is_null(column.type):
        return distinct(spell(column))
    values, codes = distinct(column)
    return spell(values).combine_chunks(), codes


def to_values(column: pa.ChunkedArray) -> Any:
    """Return a column as a NumPy array or a category. Times with a zone become UTC."""
    column = plain_arrow(column)
    if pa.types.is_dictionary(column.type):
        return column.to_pandas().array
    values = column.to_numpy()
    return values.astype("M8[s]") if values.dtype == np.dtype("M8[D]") else values
