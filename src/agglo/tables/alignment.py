"""Match a Series or a frame with another table, by their indexes."""

from typing import Any

import numpy as np

from agglo.tables.frames import (
    column_names,
    is_dask,
    library_of,
    row_index,
    select_columns,
    take_rows,
)


def align_rows(values: Any, table: Any, name: str) -> Any:
    """Return `values` in the order of the rows of `table`; see `align`."""
    if library_of(values) is None:
        return values
    if is_dask(table) and (is_dask(values) or row_index(values) is not None):
        # After a shuffle, each computation can put the rows in another order.
        raise ValueError(
            f"{name} cannot be matched with the rows of a Dask table here. Call "
            ".compute() on one table that holds both."
        )
    return align(values, row_index(table), name)


def align_columns(frame: Any, table: Any) -> Any:
    """If both have the same column names, put those of `frame` in the table's order."""
    names, wanted = column_names(frame) or [], column_names(table) or []
    is_shuffled = names != wanted and {*names} == {*wanted}
    return select_columns(frame, wanted) if is_shuffled else frame


def align_square(frame: Any) -> Any:
    """If a frame's columns have its rows' labels, put them in the order of the rows."""
    if (names := column_names(frame)) is None or (index := row_index(frame)) is None:
        return frame
    if len(index) != len(names) or is_default(index) or not index.is_unique:
        return frame
    labels = index.tolist()
    is_shuffled = names != labels and {*names} == {*labels}
    return select_columns(frame, labels) if is_shuffled else frame


def align_options(options: dict[str, Any], table: Any) -> dict[str, Any]:
    """Match a metric's options, such as `w` and `VI`, with the table's columns."""
    if not options or (names := column_names(table)) is None:
        return options
    return {
        name: align_columns(align(value, names, name, "column"), table)
        for name, value in options.items()
    }


def align(values: Any, labels: Any, name: str, noun: str = "row") -> Any:
    """Return the argument `name` in the order of `labels`, a table's index or names.

    Indexes that hold the same labels are matched by label. Values are matched by
    position if either side has no labels, or if the indexes are identical. The same is
    done if one side has the default index 0 to n - 1 and the other has different
    labels. Anything else is refused.
    """
    if is_dask(values):
        values = values.compute()
    if labels is None or (own := row_index(values)) is None:
        return values
    import pandas as pd  # loaded already, since `own` is its Index

    labels = labels if isinstance(labels, pd.Index) else pd.Index(list(labels))
    if own.equals(labels):
        return values
    if len(own) == len(labels):
        if own.is_unique and labels.is_unique and own.nlevels == labels.nlevels:
            positions = own.get_indexer(labels)
            if positions.min() >= 0:
                return take_rows(values, positions)
        if is_default(own) or is_default(labels):
            return values
    raise ValueError(
        f"{name} cannot be matched with the table's {noun}s by its index: "
        f"{_mismatch(own, labels, name, noun)}. Give both the same labels, or pass "
        "a NumPy array to match by position."
    )


def is_default(index: Any) -> bool:
    """Say whether an index counts from 0 to n - 1."""
    is_whole = index.dtype.kind in "iu" and not index.hasnans
    return is_whole and np.array_equal(index, np.arange(len(index)))


def _mismatch(own: Any, labels: Any, name: str, noun: str) -> str:
    """Describe one label that prevents the match."""
    for index, owner in ((labels, "the table"), (own, name)):
        if not index.is_unique:
            return f"{owner} repeats {index[index.duplicated()].tolist()[0]!r}"
    ours, theirs = own.tolist(), labels.tolist()
    for wanted, held, lack in (
        (theirs, set(ours), f"{name} has nothing for the {noun}"),
        (ours, set(theirs), f"the table has no {noun}"),
    ):
        if absent := [label for label in wanted if label not in held]:
            others = f" and {len(absent) - 1:,} more" if len(absent) > 1 else ""
            return f"{lack} {absent[0]!r}{others}"
    return f"its labels are {own.dtype}, and the table's are {labels.dtype}"
