"""Which of a file's columns `agglo tree` clusters on, and as what numbers."""

import re
from argparse import Namespace
from collections.abc import Container

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from agglo._base.metrics import BOOLEAN_METRICS
from agglo.cli.headings import heads_identifiers
from agglo.cli.layouts import column_text
from agglo.tables.io import Table
from agglo.tables.parsing.text import option, shown

_TRUTHS = {"true": 1, "t": 1, "yes": 1, "y": 1, "false": 0, "f": 0, "no": 0, "n": 0}
_GAPS = dict.fromkeys(("na", "nan", "n/a"), np.nan)
# A vector that was saved as text, such as [0.1, 0.2] or [0.1 0.2].
_VECTOR = re.compile(r"\[ ?[-+.\d][-+.\deE]*(,? ?[-+.\d][-+.\deE]*)++ ?\]")


def split_vectors(table: Table, names: list[str]) -> dict[str, pd.DataFrame]:
    """Return a column for each element of those columns whose cells are vectors."""
    found = {}
    for name in names:
        if (lists := _as_lists(table, name)) is None:
            continue
        lengths = pc.list_value_length(lists).fill_null(0).to_numpy()
        size, is_filled = int(lengths[np.argmax(lengths > 0)]), lengths > 0
        if (is_odd := is_filled & (lengths != size)).any():
            row = int(is_odd.argmax())
            raise ValueError(
                f"Column {shown(name)} has a vector of {lengths[row]} numbers in row "
                f"{table.rows[row]}, but its first has {size}. Make them alike, or "
                f"pass {option('--ignore', name)}."
            )
        rows = np.full((len(lengths), size), np.nan)
        numbers = pc.list_flatten(lists).cast(pa.float64(), safe=False).to_numpy()
        rows[is_filled] = numbers.reshape(is_filled.sum(), size)
        if np.isinf(rows).any():
            row = table.rows[np.isinf(rows).any(axis=1).argmax()]
            raise ValueError(
                f"Column {shown(name)} has an infinite value in row {row}."
            )
        headings = [f"{name}[{position}]" for position in range(size)]
        found[name] = pd.DataFrame(rows, table.rows, headings, copy=False)
    return found


def _as_lists(table: Table, name: str) -> pa.ChunkedArray | None:
    column = table.typed[name] if name in table.typed else table.cells[name]
    if pa.types.is_nested(column.type):
        inner = getattr(column.type, "value_type", pa.null())
        tests = pa.types.is_floating, pa.types.is_integer, pa.types.is_boolean
        return column if any(test(inner) for test in tests) else None
    first = column[0].as_py()
    if not isinstance(first, str) or not first.startswith("["):
        return None
    cells = column_text(table, name)
    if not all(map(_VECTOR.fullmatch, filter(None, cells))):
        return None
    lists = [cell.strip("[]").replace(",", " ").split() for cell in cells]
    try:
        return pa.chunked_array([pa.array(lists).cast(pa.list_(pa.float64()))])
    except pa.ArrowInvalid:  # such as the dots with which NumPy shortens a long one
        return None


def read_flags(frame: pd.DataFrame, metric: str) -> pd.DataFrame:
    """Turn TRUE and FALSE into 1 and 0, if the metric is for them or nothing else is.

    Otherwise they stay categories.
    """
    if metric == "gower":
        return frame
    flags = {}
    for name in frame.select_dtypes(["category", "bool", "boolean"]):
        column = frame[name].astype("category").cat
        known = _TRUTHS | _GAPS
        numbers = [known.get(str(level).lower()) for level in column.categories]
        if numbers and None not in numbers:
            flags[name] = np.array([*numbers, np.nan])[column.codes]
    # One column of numbers may count the rows.
    is_alone = len(flags) > 1 and frame.iloc[:, 1:].select_dtypes("number").empty
    if flags and (is_alone or metric in (*BOOLEAN_METRICS, "hamming")):
        return pd.DataFrame({**dict(frame.items()), **flags}, frame.index, copy=False)
    return frame


def find_identifier(
    frame: pd.DataFrame,
    aside: Container[str],
    args: Namespace,
    compares_columns: bool,
    notes: list[str],
) -> str | None:
    """Return the first column of numbers, if its heading says that it names the rows.

    If it only could, add a note, or ask if it would decide the tree: under a metric
    that `compares_columns` as they stand, beside columns that are all numbered.
    """
    numeric = [name for name in frame.select_dtypes("number") if name not in aside]
    if args.columns or len(numeric) < 2:
        return None
    first = numeric[0]
    values = frame[first].dropna().to_numpy()
    count = len(np.unique(values))
    if (values % 1).any() or 2 * count <= len(frame):
        return None
    if heads_identifiers(first):
        return first
    if count < len(frame) or args.names or first != frame.columns[0]:
        return None
    stems = [re.sub(r"\d+", "0", name) for name in numeric]
    if stems[0] in stems[1:]:
        return None
    doubt = (
        f"Column {shown(first)} holds distinct whole numbers, as an identifier does."
    )
    advice = f"If it names the rows, pass {option('--names', first)}."
    are_numbered = len(stems) > 2 and all("0" in stem for stem in stems[1:])
    if compares_columns and are_numbered and "0" not in stems[0]:
        raise ValueError(
            f"{doubt} {advice} To cluster on it, list it with the others in --columns."
        )
    notes.append(f"{doubt} It is clustered on. {advice}")
    return None
