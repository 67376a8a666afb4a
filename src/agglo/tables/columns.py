"""Read a table's columns as numbers or as coded levels, whatever their dtypes."""

import re
from collections import Counter
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from pandas.api import types

from agglo._base.checks import as_weights
from agglo._core.table import table_sums

KINDS = ("number", "date", "duration", "category")
MOST_LEVELS = 1000
_SAMPLE = 5000
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_CODE = re.compile(r"\d{5,}")
# Dates such as 31/12/2020, and amounts such as $1,200 or 4,5%.
_SPELT_LOCALLY = re.compile(
    r"\d\d?[/.-]\w{1,3}[/.-]\d{2,4}[ \d:]*|(?=.*[$€£¥%,])[-$€£¥%\d., ]+"
)
_PADDED = re.compile(r"0\d")


class Unusable(ValueError):
    """A column that says nothing about groups of rows; the message tells why."""


@dataclass(frozen=True, eq=False)
class Column:
    """The observed values of one column.

    For a category, `data` indexes `levels`, and -1 is a gap. Otherwise it holds
    numbers, often as a view of the table, and NaN is a gap. Dates are days since
    1970 and durations are days.
    """

    name: str
    kind: str
    data: np.ndarray
    levels: tuple[str, ...] = ()
    from_text: bool = False
    # How many words or infinities were read as gaps.
    unreadable: int = 0

    def numbers(self, rows: slice | np.ndarray = slice(None)) -> np.ndarray:
        """Return values that the caller must not write to."""
        return np.ascontiguousarray(self.data[rows], dtype=np.float64)

    def counts(self, weights: np.ndarray | None = None) -> np.ndarray:
        """Count each level's rows."""
        return table_sums.cross_table(self.data, len(self.levels), weights)[0]

    def gaps(self, rows: slice | np.ndarray = slice(None)) -> np.ndarray:
        values = self.data[rows]
        return values < 0 if self.kind == "category" else np.isnan(values)

    def is_flag(self) -> bool:
        """Say whether this is a number that is only ever 0 or 1."""
        values = self.data
        if self.kind != "number" or np.fmax.reduce(values) != 1:
            return False
        return not ((values < 1) & (values != 0)).any()

    def recode(self, new_codes: np.ndarray, levels: tuple[str, ...]) -> "Column":
        """Send each level to a new one, or to -1."""
        lookup = np.append(new_codes, -1).astype(np.min_scalar_type(-len(levels) - 1))
        return replace(self, data=lookup[self.data], levels=levels)


def as_table(table: Any) -> pd.DataFrame:
    """Return `table` as a DataFrame, without copying one."""
    if isinstance(table, pd.DataFrame):
        return table
    if isinstance(table, str | bytes) or hasattr(table, "__fspath__"):
        raise ValueError(
            "table must be a DataFrame, not a file name. Read the file first, "
            "for example with pandas.read_csv."
        )
    if hasattr(table, "toarray"):
        raise ValueError("table is a sparse matrix. Pass table.toarray().")
    try:
        return pd.DataFrame(table.to_pandas() if hasattr(table, "to_pandas") else table)
    except (TypeError, ValueError) as error:
        raise ValueError(f"table does not convert to a DataFrame: {error}") from None


def by_name(table: pd.DataFrame) -> dict[str, pd.Series]:
    """Return the columns under the text of their names."""
    named = {str(name): series for name, series in table.items()}
    if len(named) < table.shape[1]:
        name, count = Counter(map(str, table.columns)).most_common(1)[0]
        raise ValueError(f"table has {count} columns named {name!r}. Rename them.")
    return named


def check_names(names: Any, argument: str, known: dict[str, Any]) -> list[str]:
    """Return the text of one name or of several, all of which must be `known`."""
    wanted = [str(name) for name in (names if types.is_list_like(names) else [names])]
    if absent := [name for name in wanted if name not in known]:
        raise ValueError(
            f"{argument} names {list_names(absent)}, which the table lacks. "
            f"It has {list_names(list(known))}."
        )
    return wanted


def list_names(names: list[str], most: int = 12) -> str:
    """Quote the first few names."""
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(map(repr, names[:most])) + rest


def read_weights(weights: Any, table: pd.DataFrame) -> np.ndarray | None:
    """Return row weights, given as values or as a column's name, with a mean of 1."""
    if weights is None:
        return None
    if isinstance(weights, str):
        named = by_name(table)
        weights = named[check_names(weights, "weights", named)[0]]
    values = as_weights(weights, len(table))
    if values.min() == values.max():
        return None
    values = values / values.max()
    return values / values.mean()


def read_column(name: str, series: pd.Series) -> Column:
    """Read a column as the kind that its dtype or its values show.

    Text that holds numbers or ISO dates is read as those. A column of dtype
    `category` is always a category.
    """
    dtype = series.dtype
    if isinstance(dtype, pd.CategoricalDtype) or types.is_bool_dtype(dtype):
        return read_levels(name, series)
    if column := _read_typed(name, series):
        return column
    codes, values = _factorize(series)
    if types.is_object_dtype(dtype) and (column := _read_objects(name, values)):
        return replace(column, data=np.append(column.data, np.nan)[codes])
    text = _name_levels(name, codes, values)
    return _read_text(text) or text


def read_informative(name: str, series: pd.Series) -> Column:
    """Read a column, or raise Unusable for identifiers and free text."""
    if len(series) > 4 * _SAMPLE and types.is_string_dtype(series.dtype):
        # A sample shows too many levels, and saves coding a million strings.
        sample = read_column(name, series.iloc[:: len(series) // _SAMPLE])
        if len(sample.levels) > MOST_LEVELS:
            refuse_identifiers(sample)
    column = read_column(name, series)
    refuse_identifiers(column)
    return column


def refuse_identifiers(column: Column) -> None:
    """Raise Unusable if a category's levels are too many to describe groups."""
    if column.kind != "category":
        return
    counts = column.counts()
    distinct, observed = np.count_nonzero(counts), counts.sum()
    if distinct > observed / 2 and distinct >= max(min(observed, 10), 3):
        if all(map(_SPELT_LOCALLY.fullmatch, column.levels[:_SAMPLE])):
            raise Unusable(
                "text that looks like dates or amounts: convert it to use it"
            )
        words = np.mean([len(level.split()) for level in column.levels[:_SAMPLE]])
        kind = "an identifier" if distinct > 0.9 * observed else "too many levels"
        kind = "free text" if words > 4 else kind
        raise Unusable(f"{kind}: most of its values are distinct")
    if distinct > MOST_LEVELS:
        raise Unusable(f"too many levels: over {MOST_LEVELS:,}")


def read_levels(name: str, series: pd.Series) -> Column:
    """Read any column as a category."""
    if not isinstance(series.dtype, pd.CategoricalDtype):
        return _name_levels(name, *_factorize(series))
    codes = series.cat.codes.to_numpy()
    return _name_levels(name, codes, series.cat.categories, sort=False)


def read_as(name: str, series: pd.Series, kind: str, lenient: bool = False) -> Column:
    """Read a column as the given kind; what does not fit is an error or a gap."""
    if kind == "category":
        return read_levels(name, series)
    column = _read_typed(name, series)
    if column is not None and column.kind == kind:
        return column
    codes, values = _factorize(series)
    column = _read_objects(name, values)
    if column is not None and column.kind == kind:
        numbers = column.data
    else:
        texts = [level_text(value) for value in values]
        numbers = _parse(texts, kind)
        wrong = np.isnan(numbers) & np.array([bool(text) for text in texts], bool)
        if wrong.any() and not lenient:
            first = int(np.argmax(wrong))
            row = series.index[int(np.argmax(codes == first))]
            raise ValueError(
                f"Column {name!r} has {texts[first]!r} in row {row}, "
                f"which is not a {kind}."
            )
    return _without_infinities(Column(name, kind, np.append(numbers, np.nan)[codes]))


def level_text(value: Any) -> str:
    """Spell a level. Gaps turn whole numbers into floats, so 3.0 is spelt 3."""
    if isinstance(value, float | np.floating) and float(value).is_integer():
        return str(int(value))
    return str(value).strip()


def _factorize(series: pd.Series) -> tuple[np.ndarray, pd.Index]:
    try:
        return series.factorize()
    except (TypeError, NotImplementedError):
        raise Unusable("its cells hold lists or other collections") from None


def _name_levels(
    name: str, codes: np.ndarray, values: pd.Index, sort: bool = True
) -> Column:
    texts = [level_text(value) for value in values.tolist()]
    distinct = dict.fromkeys(filter(None, texts))
    levels = tuple(sorted(distinct) if sort else distinct)
    position = {level: code for code, level in enumerate(levels)}
    new_codes = np.array([position.get(text, -1) for text in texts], np.intp)
    return Column(name, "category", codes).recode(new_codes, levels)


def _read_typed(name: str, series: pd.Series) -> Column | None:
    """Read a column whose dtype is for numbers, dates or durations."""
    if isinstance(series.dtype, pd.PeriodDtype):
        series = series.dt.to_timestamp()
    if (letter := series.dtype.kind) in "Mm":
        kind = "date" if letter == "M" else "duration"
        return Column(name, kind, _days(series))
    if letter == "c":
        raise Unusable("it holds complex numbers")
    if letter not in "biuf":
        return None
    if isinstance(series.dtype, np.dtype):
        return _without_infinities(Column(name, "number", series.to_numpy()))
    numbers = series.to_numpy(np.float64, na_value=np.nan)
    return _without_infinities(Column(name, "number", numbers))


def _read_objects(name: str, values: pd.Index) -> Column | None:
    """Read Python objects that are all numbers, all dates or all durations."""
    found = types.infer_dtype(values)
    if found in ("integer", "floating", "mixed-integer-float", "decimal"):
        try:
            return _read_typed(name, pd.Series(values.astype(np.float64)))
        except OverflowError:
            raise Unusable("it holds a number too large for a float") from None
    if found in ("date", "datetime", "datetime64"):
        dates = pd.to_datetime(values, utc=True, errors="coerce")
        return _read_typed(name, pd.Series(dates))
    if found in ("timedelta", "timedelta64"):
        return _read_typed(name, pd.Series(pd.to_timedelta(values)))
    return None


def _days(times: pd.Series) -> np.ndarray:
    if times.dtype.kind == "m":
        ticks = pd.TimedeltaIndex(times).to_numpy()
    else:
        dates = pd.DatetimeIndex(times)
        ticks = (dates if dates.tz is None else dates.tz_convert(None)).to_numpy()
    # Microseconds first, so that a value does not depend on its column's unit.
    ticks = ticks.astype(f"{ticks.dtype.kind}8[us]").view("m8[us]")
    return ticks / np.timedelta64(1, "D")


def _without_infinities(column: Column) -> Column:
    if column.data.dtype.kind != "f" or not (infinite := np.isinf(column.data)).any():
        return column
    data = np.where(infinite, np.nan, column.data)
    return replace(column, data=data, unreadable=int(infinite.sum()))


def _parse(texts: list[str], kind: str) -> np.ndarray:
    """Return NaN for each text that is not of this kind."""
    series = pd.Series(texts, dtype=object)
    if kind == "number":
        return pd.to_numeric(series, errors="coerce").to_numpy(np.float64)
    if kind == "duration":
        # pandas would take a bare number for nanoseconds.
        series = series.where(np.isnan(_parse(texts, "number")))
        return _days(pd.to_timedelta(series, errors="coerce"))
    series = series.where([bool(_ISO_DATE.match(text)) for text in texts])
    return _days(pd.to_datetime(series, format="ISO8601", utc=True, errors="coerce"))


def _read_text(text: Column) -> Column | None:
    """Read levels as numbers or dates, if nine rows in ten are such."""
    levels, counts = list(text.levels), text.counts()
    kind = "date" if any(map(_ISO_DATE.match, levels[:10])) else "number"
    if kind == "number" and _are_codes(levels, int(counts.sum())):
        return None
    numbers = _parse(levels, kind)
    words = int(counts[~np.isfinite(numbers)].sum())
    if words > counts.sum() / 10:
        return None
    data = np.append(np.where(np.isfinite(numbers), numbers, np.nan), np.nan)
    return Column(text.name, kind, data[text.data], from_text=True, unreadable=words)


def _are_codes(levels: list[str], rows: int) -> bool:
    """Say whether digits kept as text are labels, such as grades or postcodes."""
    return (
        not levels
        or len(levels) <= min(10, rows / 2)
        or any(map(_PADDED.match, levels))
        or (all(map(_CODE.fullmatch, levels)) and len(set(map(len, levels))) == 1)
    )
