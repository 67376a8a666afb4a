"""Gower's distance between the rows of a table of mixed columns."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from agglo._base.checks import as_floats, check_choice
from agglo._base.limits import require_memory
from agglo._base.wording import list_names
from agglo._base.work import start_team
from agglo._core.table import table_geometry
from agglo.tables.alignment import align
from agglo.tables.arguments import as_table, by_name, check_names
from agglo.tables.columns import read_as, read_column, read_levels, usual_in
from agglo.tables.frames import row_index, to_pandas
from agglo.tables.kinds import Kind, Unusable
from agglo.tables.parsing.inference import Usual

_TYPES = ("numeric", "ordinal", "nominal", "symmetric", "asymmetric")
# Numbers that are stored as text are read as levels, if there are no more than this.
_MOST_CODES = 10


def gower(
    table: Any,
    other: Any = None,
    *,
    weights: Any = None,
    types: Mapping[Any, str] | None = None,
    n_jobs: int | None = None,
    progress: bool | None = None,
) -> np.ndarray:
    """Compute Gower's distances, for numbers, categories and missing values together.

    Parameters
    ----------
    table : DataFrame, or anything that converts to one
        Every column is used, so drop identifiers first.
    other : DataFrame, optional
        A second table with the same columns, in any order. Each row of `table` is then
        compared with each row of `other`. A column's range is taken over both tables.
    weights : sequence or mapping, optional
        A weight of 0 or more for each column, in order or by name. A Series is
        matched with the columns by its index. The default is 1.
    types : mapping, optional
        The types of some columns, by name:

        - ``"numeric"`` and ``"ordinal"``: the distance is the difference divided by
          the column's range. This is the default for numbers, dates and ordered
          categories.
        - ``"nominal"`` and ``"symmetric"``: the distance is 1 if the values differ,
          and otherwise 0. This is the default for all other columns.
        - ``"asymmetric"``: for 0 and 1, or booleans. If both rows have 0, the column
          is not counted for that pair.
    n_jobs : int, optional
        The number of threads. By default, all available cores are used.
    progress : bool, optional
        Whether to show a progress bar. By default, it is shown only for slow work on
        a terminal or in a notebook.

    Returns
    -------
    ndarray
        Condensed distances from 0 to 1, for `linkage` and `divisive`. Each is the
        weighted mean over the columns that both rows have, or NaN if there is none.
        With `other`, the shape is ``(len(table), len(other))``.

    Notes
    -----
    From Gower, "A general coefficient of similarity and some of its properties"
    (1971), as in R's ``cluster::daisy``. For n rows and p columns, it takes O(n² p)
    time and 4 n² bytes of memory.

    Examples
    --------
    >>> gower({"age": [20, 30, 40], "plan": ["a", "a", None]})
    array([0.25, 1.  , 0.5 ])
    >>> gower({"age": [20, 30]}, {"age": [20, 40, 60]})
    array([[0.  , 0.5 , 1.  ],
           [0.25, 0.25, 0.75]])
    """
    table, split = as_table(table), 0
    if other is not None:
        table, split = _stack(table, as_table(other, "other")), len(table)
    named, n = by_name(table), len(table)
    if n < 2 or not named:
        raise ValueError(
            f"table needs two rows and a column, but has shape {table.shape}."
        )
    if types is not None and not isinstance(types, Mapping):
        raise ValueError(f"types must map column names to types, not {types!r}.")
    type_of = _by_column(types or {}, "types", named)
    weight_of = _column_weights(weights, table.columns, named)
    pairs = split * (n - split) if split else n * (n - 1) // 2
    require_memory(
        8 * pairs,
        f"gower on {n:,} rows",
        "Take a sample, or use segment, which needs no distance matrix.",
    )
    usual = usual_in(named)
    lines = np.array(
        [_scale(name, named[name], type_of.get(name), usual) for name in weight_of]
    )
    floors = np.array(
        [0.0 if type_of.get(x) == "asymmetric" else -1.0 for x in weight_of]
    )
    partial = np.isnan(lines).any(axis=1) | (floors == 0)
    order = np.argsort(partial, kind="stable")
    shares = np.array(list(weight_of.values()))[order]
    out = np.empty(pairs)
    with start_team("gower", n_jobs, progress) as team:
        complete = len(lines) - int(partial.sum())
        table_geometry.gower(
            lines[order], shares, floors[order], complete, split, out, team
        )
    return out.reshape(split, -1) if split else out


def _stack(table: pd.DataFrame, other: pd.DataFrame) -> pd.DataFrame:
    """Put two tables into one, so that each column is read and scaled once."""
    first, second = by_name(table), by_name(other, "other")
    for argument, part in ("table", table), ("other", other):
        if part.empty:
            raise ValueError(f"{argument} is empty: its shape is {part.shape}.")
    if unmatched := sorted(first.keys() ^ second.keys()):
        raise ValueError(
            "table and other must have the same columns, but only one of them has "
            f"{list_names(unmatched)}."
        )
    columns = [_stack_column(name, first[name], second[name]) for name in first]
    stacked = pd.concat(columns, axis=1).set_axis(table.columns, axis=1)
    return stacked.set_axis([*table.index, *(f"{row} of other" for row in other.index)])


def _stack_column(name: str, *parts: pd.Series) -> pd.Series:
    """Join two columns. If either is categorical, so is the result, in its order."""
    dtypes = [x.dtype for x in parts if isinstance(x.dtype, pd.CategoricalDtype)]
    if ordered := [dtype for dtype in dtypes if dtype.ordered]:
        dtype = max(ordered, key=lambda dtype: len(dtype.categories))
        places = [dtype.categories.get_indexer(x.categories) for x in ordered]
        agree = all((np.diff(each, prepend=-1) > 0).all() for each in places)
        if not (agree and all(x.dropna().isin(dtype.categories).all() for x in parts)):
            raise ValueError(
                f"Column {name!r} is ordered, but table and other differ in its levels "
                "or their order. Give both the same categories."
            )
    elif dtypes:
        dtype = "category"
    else:
        # A column with only missing values takes the type of the other column.
        filled = [x for x in parts if x.notna().any()]
        if len(filled) != 1:
            return pd.concat(parts, ignore_index=True)
        top = 0 if filled[0] is parts[0] else len(parts[0])
        placed = filled[0].set_axis(range(top, top + len(filled[0])))
        return placed.reindex(range(sum(map(len, parts))))
    return pd.concat([x.astype(object) for x in parts], ignore_index=True).astype(dtype)


def _by_column(given: Any, argument: str, named: dict[str, Any]) -> dict[str, Any]:
    names = check_names(list(given.keys()), argument, named)
    return {name: value for name, (_, value) in zip(names, given.items(), strict=True)}


def _column_weights(
    weights: Any, names: pd.Index, named: dict[str, Any]
) -> dict[str, float]:
    """Return the weights above zero, the largest being 1."""
    index = row_index(weights)
    if index is not None and len(index) < len(names) and index.is_unique:
        weights = dict(to_pandas(weights, "weights").items())  # the others get 1
    if weights is None or isinstance(weights, Mapping):
        given = {} if weights is None else _by_column(weights, "weights", named)
        weights = [given.get(name, 1) for name in named]
    weights = align(weights, names, "weights", "column")
    values = as_floats(weights, "weights")
    if values.shape != (len(named),):
        raise ValueError(
            f"weights must have one value for each of the {len(named)} columns, "
            f"but has shape {values.shape}."
        )
    weight_of = dict(zip(named, values.tolist(), strict=True))
    for name, weight in weight_of.items():
        if not 0 <= weight < np.inf:
            raise ValueError(
                f"weights must be finite and 0 or more: {name!r} has {weight}."
            )
    if not (largest := float(values.max())):
        raise ValueError("weights are all 0. Give some column a positive weight.")
    return {name: weight / largest for name, weight in weight_of.items() if weight}


def _scale(name: str, series: pd.Series, given: str | None, usual: Usual) -> np.ndarray:
    """Return a column as numbers from 0 to 1, or as whole codes; NaN if missing."""
    if given is not None:
        check_choice(given, f"types[{name!r}]", _TYPES)
    try:
        as_levels = given in ("nominal", "symmetric")
        column = (
            read_levels(name, series) if as_levels else read_column(name, series, usual)
        )
    except Unusable as reason:
        raise ValueError(f"Column {name!r} has no distance: {reason}.") from None
    if given is None and column.from_text and series.nunique() <= _MOST_CODES:
        column = read_levels(name, series)
    if column.kind is Kind.CATEGORY:
        has_order = isinstance(series.dtype, pd.CategoricalDtype) and (
            given == "ordinal" or (given is None and series.dtype.ordered)
        )
        if has_order or given is None or as_levels:
            codes = np.where(column.data < 0, np.nan, column.data.astype(np.float64))
            return _over_range(codes) if has_order else codes
        if given == "ordinal" and not all(map(str.isdecimal, column.levels)):
            raise ValueError(
                f"Column {name!r} has no order. Make it an ordered pandas Categorical."
            )
        column = read_as(name, series, Kind.NUMBER)
    if column.unreadable:
        what = f"values that are not {column.kind}s" if column.from_text else "infinity"
        row = series.index[np.argmax(np.isnan(column.data) & series.notna().to_numpy())]
        raise ValueError(f"Column {name!r} has {what}, first in row {row}.")
    values = column.numbers()
    if given != "asymmetric":
        return _over_range(values)
    if not np.isin(values[~np.isnan(values)], (0, 1)).all():
        raise ValueError(
            f"Column {name!r} is asymmetric, so it must hold only 0 and 1."
        )
    return values


def _over_range(values: np.ndarray) -> np.ndarray:
    # Halve the values, because the range itself can overflow.
    above = values / 2 - np.fmin.reduce(values) / 2
    return above / (np.fmax.reduce(above) or 1)
