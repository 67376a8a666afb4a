"""Check a table of mixed columns, and the arguments that name its columns."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from pandas.api import types

from agglo._base.checks import as_weights
from agglo._base.wording import list_names
from agglo.tables.alignment import align_rows
from agglo.tables.frames import column_names, is_dask, refuse_dask, to_pandas

# In a table this wide and this short, it is faster to copy the columns together.
_WIDE, _SHORT = 50, 20_000


def as_table(table: Any, name: str = "table") -> pd.DataFrame:
    """Return `table` as a DataFrame, without copying one."""
    if isinstance(table, str | bytes) or hasattr(table, "__fspath__"):
        raise ValueError(
            f"{name} must be a DataFrame, not a file name. Read the file first, "
            "for example with pandas.read_csv."
        )
    if hasattr(table, "toarray"):
        raise ValueError(f"{name} is a sparse matrix. Pass {name}.toarray().")
    if is_dask(table) and column_names(table) is not None:
        refuse_dask(table, "This function")
    if isinstance(table := to_pandas(table, name), pd.DataFrame):
        return table
    try:
        return to_pandas(
            pd.DataFrame(table.to_pandas() if hasattr(table, "to_pandas") else table),
            name,
        )
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} does not convert to a DataFrame: {error}") from None


def name_text(name: Any) -> str:
    """Return a column's name as text. NumPy's numbers look like Python's."""
    if isinstance(name, tuple):
        name = tuple(x.item() if isinstance(x, np.number) else x for x in name)
    return str(name)


def by_name(table: pd.DataFrame, argument: str = "table") -> dict[str, pd.Series]:
    """Return the columns under the text of their names."""
    return _under_names(table, (series for _, series in table.items()), argument)


def cells_by_name(table: pd.DataFrame) -> dict[str, pd.Series | np.ndarray]:
    """Like `by_name`, but return the numbers of a short, wide table as arrays.

    In such a table, making a Series takes longer than the work on its values.
    """
    if table.shape[1] < _WIDE or len(table) > _SHORT:
        return {**by_name(table)}
    by_dtype: dict[Any, list[int]] = defaultdict(list)
    found: dict[int, Any] = {}
    for position, dtype in enumerate(table.dtypes.tolist()):
        is_plain = isinstance(dtype, np.dtype) and dtype.kind in "iuf"
        by_dtype[dtype if is_plain else None].append(position)
    for dtype, positions in by_dtype.items():
        # A slice is not copied.
        span = slice(positions[0], positions[-1] + 1)
        is_run = span.stop - span.start == len(positions)
        part = table.iloc[:, span if is_run else positions]
        if dtype is None:
            columns = [series for _, series in part.items()]
        else:
            columns = list(np.ascontiguousarray(part.to_numpy().T))
        found.update(zip(positions, columns, strict=True))
    return _under_names(table, map(found.get, range(table.shape[1])), "table")


def _under_names(
    table: pd.DataFrame, columns: Iterable[Any], argument: str
) -> dict[str, Any]:
    named = dict(zip(map(name_text, table.columns.tolist()), columns, strict=True))
    if len(named) < table.shape[1]:
        name, count = Counter(map(name_text, table.columns)).most_common(1)[0]
        raise ValueError(f"{argument} has {count} columns named {name!r}. Rename them.")
    return named


def is_name(value: Any, known: Mapping[str, Any]) -> bool:
    """Say whether an argument names a column, and is not a value for each row."""
    if isinstance(value, tuple):
        return name_text(value) in known
    return value is not None and types.is_scalar(value)


def check_names(names: Any, argument: str, known: dict[str, Any]) -> list[str]:
    """Return the text of one name or of several, all of which must be `known`."""
    is_one = not types.is_list_like(names) or is_name(names, known)
    wanted = [name_text(name) for name in ([names] if is_one else names)]
    if absent := [name for name in wanted if name not in known]:
        raise ValueError(
            f"{argument} names {list_names(absent)}, which the table lacks. "
            f"It has {list_names(list(known))}."
        )
    return wanted


def read_weights(weights: Any, table: pd.DataFrame) -> np.ndarray | None:
    """Return row weights, given as values or as a column's name, with a mean of 1."""
    if weights is None:
        return None
    if is_name(weights, named := cells_by_name(table)):
        weights = named[check_names(weights, "weights", named)[0]]
    values = as_weights(align_rows(weights, table, "weights"), len(table))
    if values.min() == values.max():
        return None
    values = values / values.max()
    return values / values.mean()
