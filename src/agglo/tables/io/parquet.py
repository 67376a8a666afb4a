"""Read a Parquet file, whose columns keep their types."""

from typing import Any

import pyarrow as pa

from agglo.tables.frames import plain_arrow, stored_index
from agglo.tables.io.table import MOST_BYTES, Content, Grid, check_bytes, check_shape
from agglo.tables.kinds import Kind

# Text that takes fewer bytes per row than this is stored as a small dictionary.
_CODED_BYTES = 2


def read_parquet(data: Content) -> Grid:
    """Return the columns, and the kind of each that is not text."""
    import pyarrow.parquet as pq

    try:
        file = pq.ParquetFile(pa.BufferReader(data))
        about, schema = file.metadata, file.schema_arrow
        check_shape(about.num_rows, about.num_columns)
        groups = list(map(about.row_group, range(about.num_row_groups)))
        unpacked = sum(group.total_byte_size for group in groups)
        check_bytes(unpacked, MOST_BYTES, "The unpacked file")
        coded = _coded_text(groups[0], schema) if groups else []
        file = pq.ParquetFile(
            pa.BufferReader(data), metadata=about, read_dictionary=coded
        )
        table = file.read()
        table.validate(full=True)
        index = stored_index(schema)
        columns = list(map(_as_known, schema, table.columns))
    except (pa.ArrowException, OSError) as error:
        raise ValueError(f"The Parquet file is damaged: {error}") from None
    kinds = {
        position: kind
        for position, column in enumerate(columns)
        if table.field(position).name not in coded and (kind := _kind_of(column.type))
    }
    # This is the name under which pandas stores an unnamed index.
    names = ["" if n.startswith("__index_level_") else n for n in table.column_names]
    return Grid(
        pa.table(columns, table.column_names),
        names=names,
        kinds=kinds,
        index=[i for i, name in enumerate(table.column_names) if name in index],
    )


def _coded_text(group: Any, schema: pa.Schema) -> list[str]:
    """Return the text columns that are faster to read as a dictionary and codes."""
    text = {f.name for f in schema if f.type in (pa.string(), pa.large_string())}
    chunks = map(group.column, range(group.num_columns)) if text else ()
    return [
        chunk.path_in_schema
        for chunk in chunks
        if chunk.path_in_schema in text
        and chunk.total_uncompressed_size < _CODED_BYTES * chunk.num_values
    ]


def _as_known(field: pa.Field, column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Turn pandas' periods into their start times."""
    # Arrow knows the type only after pandas has registered it.
    if getattr(column.type, "extension_name", None) == "pandas.period":
        periods = column.to_pandas()
    elif (field.metadata or {}).get(b"ARROW:extension:name") == b"pandas.period":
        import json

        import pandas as pd

        step = json.loads(field.metadata[b"ARROW:extension:metadata"])["freq"]
        ordinals = column.fill_null(pd.NaT.value).to_numpy()
        periods = pd.Series(pd.PeriodIndex.from_ordinals(ordinals, freq=step))
    else:
        return column if pa.types.is_decimal(column.type) else plain_arrow(column)
    return pa.chunked_array([pa.array(periods.dt.to_timestamp())])


def _kind_of(dtype: pa.DataType) -> Kind | None:
    types = pa.types
    if types.is_integer(dtype) or types.is_floating(dtype) or types.is_decimal(dtype):
        return Kind.NUMBER
    if types.is_timestamp(dtype) or types.is_date(dtype):
        return Kind.DATE
    if types.is_duration(dtype) or types.is_time(dtype):
        return Kind.DURATION
    return Kind.CATEGORY if types.is_dictionary(dtype) else None
