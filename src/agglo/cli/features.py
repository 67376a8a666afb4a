"""Choose the columns that `agglo tree` uses, and turn them into numbers."""

import re

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from agglo._base.metrics import BOOLEAN_METRICS
from agglo._base.places import LIMITS, has_longitude_first
from agglo._base.wording import list_names
from agglo.cli.headings import heads_identifiers
from agglo.cli.layouts import column_text
from agglo.segmentation.prepare.preparation import prepare
from agglo.tables.columns import read_column
from agglo.tables.io import Table
from agglo.tables.kinds import Reason
from agglo.tables.parsing.text import option, shown

_TRUTHS = {"true": 1, "t": 1, "yes": 1, "y": 1, "false": 0, "f": 0, "no": 0, "n": 0}
_MISSING = dict.fromkeys(("na", "nan", "n/a"), np.nan)
# A column this many times larger than another has 99% of their sum of squares.
_DOMINANT = 10
# A vector that was saved as text, such as [0.1, 0.2] or [0.1 0.2].
_VECTOR = re.compile(r"\[ ?[-+.\d][-+.\deE]*(,? ?[-+.\d][-+.\deE]*)++ ?\]")


def split_vectors(table: Table, names: list[str]) -> dict[str, pd.DataFrame]:
    """Split each column of vectors into one column for each element."""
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
                f"{table.rows[row]}, but its first vector has {size}. Give them the "
                f"same length, or pass {option('--ignore', name)}."
            )
        is_narrow = lists.type.value_type in (pa.float16(), pa.float32())
        kind = pa.float32() if is_narrow else pa.float64()
        numbers = pc.list_flatten(lists).cast(kind, safe=False).to_numpy()
        rows = np.full((len(lengths), size), np.nan, numbers.dtype)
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
    except pa.ArrowInvalid:  # for example, NumPy prints "..." in a long vector
        return None


def read_flags(frame: pd.DataFrame, metric: str) -> pd.DataFrame:
    """Turn TRUE and FALSE into 1 and 0, if the metric is Boolean.

    This is also done if the table has no numbers. Otherwise they stay categories.
    """
    if metric == "gower":
        return frame
    flags = {}
    for name in frame.select_dtypes(["category", "bool", "boolean"]):
        column = frame[name].astype("category").cat
        known = _TRUTHS | _MISSING
        numbers = [known.get(str(level).lower()) for level in column.categories]
        if numbers and None not in numbers:
            flags[name] = np.array([*numbers, np.nan])[column.codes]
    # The first column may hold row numbers.
    is_alone = len(flags) > 1 and frame.iloc[:, 1:].select_dtypes("number").empty
    if flags and (is_alone or metric in (*BOOLEAN_METRICS, "hamming")):
        return pd.DataFrame({**dict(frame.items()), **flags}, frame.index, copy=False)
    return frame


def set_aside(frame: pd.DataFrame, chosen: bool, metric: str) -> dict[str, str]:
    """Return the columns that are left out of the clustering, each with its reason."""
    aside = dict.fromkeys(frame.columns[frame.isna().all()], "empty")
    if not chosen:
        # A constant column stays: it counts in a correlation or a cosine.
        prepared = prepare(frame, None, None, None, True, None)
        aside |= {
            name: why
            for name, _, why in prepared.choices
            if prepared.set_aside.get(name, Reason.CONSTANT) is not Reason.CONSTANT
        }
        aside |= {
            name: "codes" for name in prepared.codes if name not in prepared.set_aside
        }
    text = frame.select_dtypes(exclude=["number", "datetime"]).columns
    if metric == "gower":
        return {name: why for name, why in aside.items() if why != "codes"}
    words = [name for name in text if name not in aside]
    if chosen and words:
        raise ValueError(
            f"--columns names {list_names(words)}, but {metric} needs numbers. "
            "Pass --metric gower to use categories."
        )
    return aside | dict.fromkeys(words, "categories, which only --metric gower uses")


def find_identifiers(frame: pd.DataFrame) -> list[str]:
    """Return the columns of numbers whose headings show that they are identifiers."""
    numeric = list(frame.select_dtypes("number"))
    found = [
        name
        for name in numeric
        if heads_identifiers(name) and 2 * _count_whole(frame[name]) > len(frame)
    ]
    return found if len(found) < len(numeric) else []


def doubt_first_column(frame: pd.DataFrame, is_unscaled: bool) -> list[str]:
    """Return a note if the first column is clustered, but could be an identifier.

    Raise an error instead if that column would dominate the tree. That is so if it is
    not scaled, and the other columns are numbered samples or have much smaller values.
    """
    first, *rest = (re.sub(r"\d+", "0", name) for name in frame.columns)
    name = frame.columns[0]
    if not rest or first in rest or frame[name].dtype.kind not in "iuf":
        return []
    if _count_whole(frame[name]) < len(frame):
        return []
    doubt = f"Column {shown(name)} holds distinct whole numbers, as an identifier does."
    advice = f"If it names the rows, pass {option('--names', name)}."
    are_numbered = len(rest) > 1 and all("0" in stem for stem in rest)
    sizes = frame.select_dtypes("number").abs().median().to_numpy()
    is_dominant = len(sizes) > 2 and sizes[0] > _DOMINANT * np.nanmax(sizes[1:])
    if is_unscaled and (is_dominant or (are_numbered and "0" not in first)):
        raise ValueError(
            f"{doubt} {advice} To use it as data, list it with the others in --columns."
        )
    return [f"{doubt} It is used as data. {advice}"]


def _count_whole(column: pd.Series) -> int:
    """Count the distinct values, or return 0 unless all are whole numbers."""
    values = column.dropna().to_numpy()
    return 0 if (values % 1).any() else len(pd.unique(values))


def _are_floats(frame: pd.DataFrame) -> bool:
    return all(isinstance(t, np.dtype) and t.kind == "f" for t in set(frame.dtypes))


def as_numbers(frame: pd.DataFrame) -> np.ndarray:
    """Return a float64 copy, with dates as numbers and NaN for a missing value."""
    if _are_floats(frame):
        return np.array(frame, np.float64, order="C")
    return np.column_stack([read_column(*item).numbers() for item in frame.items()])


def scaled(frame: pd.DataFrame, scale: str) -> pd.DataFrame:
    """Apply `--scale` to each column. Missing values are ignored."""
    if scale == "none" and _are_floats(frame):  # embeddings are too large to copy
        return frame
    rows = as_numbers(frame)
    if scale != "none":
        # Scaling by a power of two is exact, and keeps the squares from overflowing.
        rows = np.ldexp(rows, -np.frexp(np.fmax.reduce(abs(rows), initial=0))[1])
        lowest = np.fmin.reduce(rows)
        extent = np.fmax.reduce(rows) - lowest
        is_standard = scale == "standard"
        counted = ~np.isnan(rows) | np.isnan(lowest) if np.isnan(rows.min()) else True
        rows -= rows.mean(axis=0, where=counted) if is_standard else lowest
        spread = rows.std(axis=0, where=counted) if is_standard else extent
        rows /= np.where(extent > 0, spread, np.inf)
    return pd.DataFrame(rows, frame.index, frame.columns, copy=False)


def as_places(frame: pd.DataFrame, are_degrees: bool) -> pd.DataFrame:
    """Return latitudes and longitudes in radians, for the haversine metric."""
    if frame.shape[1] != 2:
        raise ValueError(
            "--metric haversine needs two columns, latitude and longitude, but the "
            f"columns are {list_names(list(frame.columns))}. Pass --columns."
        )
    frame = frame.iloc[:, ::-1] if has_longitude_first(frame.columns) else frame
    given = as_numbers(frame)
    rows = np.radians(given) if are_degrees else given
    for row, column in np.argwhere(abs(rows) > LIMITS)[:1]:
        angle = ("latitude", "longitude")[column]
        unit = "degrees" if are_degrees else "radians. For degrees, pass --degrees"
        raise ValueError(
            f"Column {shown(frame.columns[column])} has {given[row, column]:g} for "
            f"{shown(frame.index[row])}, which is not a {angle} in {unit}."
        )
    return pd.DataFrame(rows, frame.index, frame.columns, copy=False)
