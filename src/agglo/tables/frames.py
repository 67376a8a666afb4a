"""The names, index and values of pandas, polars, Arrow, xarray and Dask tables.

A library is recognised by the module of an object's class. So a plain array imports
nothing, and costs one cached look-up.
"""

from enum import Enum
from functools import lru_cache
from typing import Any

import numpy as np


class Library(Enum):
    """A library of tables, by the name of its package."""

    PANDAS = "pandas"
    POLARS = "polars"
    ARROW = "pyarrow"
    XARRAY = "xarray"
    DASK = "dask"


_BY_PACKAGE = {library.value: library for library in Library}


@lru_cache(maxsize=256)
def _library_of_class(cls: type) -> Library | None:
    packages = (base.__module__.partition(".")[0] for base in cls.__mro__)
    return next(filter(None, map(_BY_PACKAGE.get, packages)), None)


def library_of(X: Any) -> Library | None:
    """Return the library of the class of `X`, or of a base class; else None."""
    return _library_of_class(X.__class__)


def is_dask(X: Any) -> bool:
    """Recognise a Dask collection."""
    return library_of(X) is Library.DASK


def refuse_dask(X: Any, what: str) -> None:
    """Refuse a Dask collection, instead of loading all of it into memory."""
    if is_dask(X):
        raise ValueError(
            f"{what} cannot run on Dask. Call .compute() on the data or a sample of it."
        )


def column_names(X: Any) -> list[Any] | None:
    """Return the names of a table's columns, or None if it has none."""
    if (library := library_of(X)) is None:
        return None
    if library is Library.XARRAY:
        if _is_dataset(X):
            return list(X.data_vars)
        names = X.indexes.get(X.dims[1]) if X.ndim == 2 else None
        return None if names is None else names.tolist()
    if library is Library.ARROW:
        if not hasattr(X, "column_names"):
            return None
        index = stored_index(X.schema)
        return [name for name in X.column_names if name not in index]
    # Ask the class, because a pandas Series can have a value labelled "columns".
    if not hasattr(type(X), "columns"):
        return None
    return X.columns.tolist() if library is Library.PANDAS else list(X.columns)


def stored_index(schema: Any) -> list[str]:
    """Return the fields of an Arrow schema that hold the index of a pandas frame."""
    fields = (schema.pandas_metadata or {}).get("index_columns", ())
    return [name for name in fields if name in schema.names]


def row_index(X: Any) -> Any:
    """Return the labels of a table's or a vector's rows as a pandas Index, or None."""
    if (library := library_of(X)) is None:
        return None
    if library is Library.PANDAS:
        return getattr(X, "index", None)
    if library is Library.XARRAY and X.dims:
        return X.indexes.get(next(iter(X.dims)))
    if library is Library.ARROW and hasattr(X, "column_names"):
        index = stored_index(X.schema)
        return X.select(index).to_pandas().index if index else None
    return None


def take_rows(X: Any, positions: np.ndarray) -> Any:
    """Return some rows of a table or vector that has a `row_index`."""
    if library_of(X) is Library.XARRAY:
        return X.isel({next(iter(X.dims)): positions})
    return X.take(positions)


def select_columns(X: Any, names: list[Any]) -> Any:
    """Return these columns, in this order, of a table that has `column_names`."""
    if (library := library_of(X)) is Library.ARROW:
        return X.select(names)
    if library is Library.XARRAY and not _is_dataset(X):
        return X.sel({X.dims[1]: names})
    return X.loc[:, names] if library is Library.PANDAS else X[names]


def to_pandas(X: Any, name: str) -> Any:
    """Convert a library's table or vector to pandas, with NumPy's types.

    Anything else is returned unchanged. A Dask frame is computed.
    """
    if (library := library_of(X)) is None:
        return X
    if library is Library.POLARS:
        _refuse_lazy(X, name)
        converted = to_pandas(_within_64_bits(X).to_arrow(), name)
        return converted if converted.ndim == 2 else converted.rename(X.name)
    if library is Library.DASK:
        return to_pandas(X.compute(), name)
    if library is Library.XARRAY:
        if len(X.dims) > (1 if _is_dataset(X) else 2):
            raise ValueError(
                f"{name} has the dimensions {list(X.dims)}, and so is not a table. "
                "Select or stack some of them."
            )
        X = X.to_pandas()[list(X.data_vars)] if _is_dataset(X) else X.to_pandas()
    elif library is Library.ARROW:
        X = _from_arrow(X)
    return _without_arrow(X)


def to_numpy(X: Any, name: str) -> np.ndarray:
    """Return the values of a library's table or vector; a missing number is NaN."""
    if (library := library_of(X)) is Library.POLARS:
        _refuse_lazy(X, name)
        dtypes = X.dtypes if hasattr(X, "dtypes") else []
        if all(dtype.is_float() or dtype.is_integer() for dtype in dtypes):
            return X.to_numpy()  # this does not need pandas
    elif library is Library.XARRAY and not _is_dataset(X):
        return np.asarray(X)
    if library is not Library.PANDAS:
        X = to_pandas(X, name)
    if not hasattr(X, "iloc"):
        return np.asarray(X)
    dtypes = _distinct_dtypes(X)
    if not all(isinstance(dtype, np.dtype) for dtype in dtypes):
        dtypes = _distinct_dtypes(X := _without_arrow(X))
    if len(dtypes) == 1 and isinstance(next(iter(dtypes)), np.dtype):
        return X.to_numpy()
    # pandas would give an object array for mixed booleans and numbers, or nullables.
    if not dtypes or any(dtype.kind not in "biuf" for dtype in dtypes):
        return np.asarray(X)
    dtype = np.result_type(np.float32, *(each.type for each in dtypes))
    return X.to_numpy(dtype, na_value=np.nan)


def plain_arrow(column: Any) -> Any:
    """Return an Arrow column in a type that Arrow's functions and NumPy both know."""
    import pyarrow as pa

    dtype = column.type
    if pa.types.is_decimal(dtype):
        # Arrow's direct cast can miss the nearest float, as with 1.10.
        return column.cast(pa.string()).cast(pa.float64())
    if pa.types.is_time(dtype):  # which is a duration since midnight
        nanoseconds = column.cast(pa.time64("ns")).cast(pa.int64())
        return nanoseconds.cast(pa.duration("ns"))
    if pa.types.is_string_view(dtype):
        return column.cast(pa.large_string())
    if pa.types.is_dictionary(dtype):
        is_view = pa.types.is_string_view(dtype.value_type)
        values = pa.large_string() if is_view else dtype.value_type
        return column.cast(pa.dictionary(pa.int32(), values, dtype.ordered))
    return column


def _distinct_dtypes(X: Any) -> set[Any]:
    return set(X.dtypes.to_numpy()) if X.ndim == 2 else {X.dtype}


def _is_dataset(X: Any) -> bool:
    return hasattr(type(X), "data_vars")


def _refuse_lazy(X: Any, name: str) -> None:
    if hasattr(X, "collect"):
        raise ValueError(f"{name} is a lazy frame. Pass {name}.collect().")


def _within_64_bits(X: Any) -> Any:
    """Turn polars' 128-bit integers, which Arrow lacks, into floats."""
    if hasattr(X, "dtype"):
        return X.cast(float) if str(X.dtype).endswith("Int128") else X
    wide = [name for name, dtype in X.schema.items() if str(dtype).endswith("Int128")]
    return X.cast(dict.fromkeys(wide, float)) if wide else X


def _from_arrow(X: Any) -> Any:
    import pyarrow as pa

    if hasattr(X, "column_names"):
        columns = list(map(plain_arrow, X.columns))
        X = pa.table(columns, X.column_names, metadata=X.schema.metadata)
    else:
        X = plain_arrow(X)
    return X.to_pandas(date_as_object=False)


def _without_arrow(X: Any) -> Any:
    """Convert the Arrow-backed columns of a pandas frame or Series."""
    import pandas as pd

    if isinstance(X, pd.Series) and isinstance(X.dtype, pd.ArrowDtype):
        import pyarrow as pa

        return _from_arrow(pa.array(X)).set_axis(X.index).rename(X.name)
    if not isinstance(X, pd.DataFrame):
        return X
    backed = [i for i, dtype in enumerate(X.dtypes) if isinstance(dtype, pd.ArrowDtype)]
    if backed:
        X = X.copy(deep=False)
        for position in backed:
            X.isetitem(position, _without_arrow(X.iloc[:, position]).array)
    return X
