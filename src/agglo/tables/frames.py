"""The names, index and values of pandas, polars, Arrow, xarray and Dask tables.

A library is recognised by the module of an object's class, and so is never imported.
"""

from enum import Enum
from functools import lru_cache
from typing import Any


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
    return _library_of_class(type(X))


def is_dask(X: Any) -> bool:
    """Recognise a Dask collection."""
    return library_of(X) is Library.DASK


def refuse_dask(X: Any, what: str) -> None:
    """Refuse a Dask collection, which would otherwise be gathered unasked."""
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
    elif library is Library.ARROW:
        names = getattr(X, "column_names", None)
    else:
        # A pandas Series would offer its value under the label "columns".
        names = X.columns if hasattr(type(X), "columns") else None
    return None if names is None else list(names)


def row_index(X: Any) -> Any:
    """Return the labels of a table's or a vector's rows as a pandas Index, or None."""
    if (library := library_of(X)) is Library.PANDAS:
        return getattr(X, "index", None)
    if library is Library.XARRAY and X.dims:
        return X.indexes.get(next(iter(X.dims)))
    return None


def take_rows(X: Any, positions: Any) -> Any:
    """Return some rows of a table or vector that has a `row_index`."""
    if library_of(X) is Library.XARRAY:
        return X.isel({next(iter(X.dims)): positions})
    return X.iloc[positions]


def select_columns(X: Any, names: list[Any]) -> Any:
    """Return these columns, in this order, of a table that has `column_names`."""
    if (library := library_of(X)) is Library.ARROW:
        return X.select(names)
    if library is Library.XARRAY and not _is_dataset(X):
        return X.sel({X.dims[1]: names})
    return X.loc[:, names] if library is Library.PANDAS else X[names]


def _is_dataset(X: Any) -> bool:
    return hasattr(type(X), "data_vars")
