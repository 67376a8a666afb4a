"""Read a table's columns as numbers or as coded levels, whatever their dtypes."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from numbers import Real
from typing import TypeAlias

import numpy as np
import pandas as pd
from pandas.api import types

from agglo._core.table import table_sums
from agglo.tables.dtypes import as_days, from_objects, typed_numbers
from agglo.tables.kinds import Kind, Reason, Unusable
from agglo.tables.parsing import inference
from agglo.tables.parsing.conventions import Doubt, agreed
from agglo.tables.parsing.dates import Dates
from agglo.tables.parsing.inference import Usual
from agglo.tables.parsing.levels import level_text
from agglo.tables.parsing.numbers import Numbers
from agglo.tables.parsing.text import as_valid_text, shown

KINDS = tuple(kind.value for kind in Kind)
# A category with more levels than this is not used.
MOST_LEVELS = 1000
# The rows of a long column of text that are read to guess what it holds.
_SAMPLE = 5000

# A column of a table, as `cells_by_name` gives it. An array holds plain numbers.
Cells: TypeAlias = pd.Series | np.ndarray


@dataclass(frozen=True, eq=False)
class Column:
    """The observed values of one column.

    For a category, `data` indexes `levels`, and -1 is missing. Otherwise it holds
    numbers, often as a view of the table, and NaN is missing. Dates are days since
    1970 and durations are days. An ordinal's numbers are ranks: 1 for the first of its
    `levels`, 2 for the next, and so on.
    """

    name: str
    kind: Kind
    data: np.ndarray
    levels: tuple[str, ...] = ()
    from_text: bool = False
    # How many words or infinities were read as missing.
    unreadable: int = 0
    # The decimal mark, or the order of day and month, with which text was read.
    convention: str | None = None
    # Why text that looks like numbers or dates was read as levels.
    doubt: str | None = None

    def numbers(self, rows: slice | np.ndarray = slice(None)) -> np.ndarray:
        """Return values that the caller must not write to."""
        return np.ascontiguousarray(self.data[rows], dtype=np.float64)

    def counts(self, weights: np.ndarray | None = None) -> np.ndarray:
        """Count each level's rows."""
        return table_sums.cross_table(self.data, len(self.levels), weights)[0]

    def is_missing(self, rows: slice | np.ndarray = slice(None)) -> np.ndarray:
        values = self.data[rows]
        return values < 0 if self.kind == Kind.CATEGORY else np.isnan(values)

    def is_flag(self) -> bool:
        """Say whether this column holds only the numbers 0 and 1."""
        values = self.data
        if self.kind != Kind.NUMBER or np.fmax.reduce(values) != 1:
            return False
        return not ((values < 1) & (values != 0)).any()

    def recode(self, new_codes: np.ndarray, levels: tuple[str, ...]) -> "Column":
        """Send each level to a new one, or to -1."""
        lookup = np.append(new_codes, -1).astype(np.min_scalar_type(-len(levels) - 1))
        return replace(self, data=lookup[self.data], levels=levels)

    def extent(self) -> tuple[float, float, int]:
        """Return the least and greatest number or code, and how many are missing."""
        if self.kind != Kind.CATEGORY:
            return table_sums.extent(self.numbers())
        counts = self.counts()
        used = np.flatnonzero(counts).tolist() or [0]
        return used[0], used[-1], len(self.data) - int(counts.sum())

    def as_two_levels(self, least: float) -> "Column":
        """Turn a column whose only values are `least` and `least + 1` into levels."""
        codes = (self.data > least).astype(np.int8) - self.is_missing()
        levels = level_text(least), level_text(least + 1)
        return Column(self.name, Kind.CATEGORY, codes, levels)

    def as_ranks(self) -> "Column":
        """Return a category as an ordinal, whose order is that of the levels."""
        ranks = np.append(np.arange(1.0, len(self.levels) + 1), np.nan)
        return replace(self, kind=Kind.ORDINAL, data=ranks[self.data])


def usual_in(named: Mapping[str, Cells]) -> Usual:
    """Return a function that finds the conventions of a table's text, on demand."""

    @cache
    def parsed() -> list[Numbers | Dates | None]:
        found = []
        for series in named.values():
            with suppress(Unusable, Doubt):
                if types.is_string_dtype(series.dtype):
                    text = _Text(*_factorize(_sample(series)))
                    found.append(
                        inference.find_figures(text.cells, text.filled_codes())
                    )
        return found

    def usual(kind: Kind) -> str | None:
        if kind is Kind.DATE:
            return agreed(x.orders for x in parsed() if isinstance(x, Dates))
        return agreed(x.marks for x in parsed() if isinstance(x, Numbers))

    return usual


def read_column(name: str, series: Cells, usual: Usual = lambda _: None) -> Column:
    """Read a column as the kind that its dtype or its values show.

    Text that holds numbers or dates is read as those. A column of dtype `category`
    is always a category.
    """
    if isinstance(series, np.ndarray):
        return _without_infinities(Column(name, Kind.NUMBER, series))
    dtype = series.dtype
    if isinstance(dtype, pd.CategoricalDtype) or types.is_bool_dtype(dtype):
        return read_levels(name, series)
    if column := _read_typed(name, series):
        return column
    codes, values = _factorize(series)
    if types.is_object_dtype(dtype) and (
        column := _read_typed(name, from_objects(values))
    ):
        return replace(column, data=np.append(column.data, np.nan)[codes])
    text = _Text(codes, values)
    why = None
    try:
        if figures := inference.find_figures(text.cells, text.filled_codes()):
            return text.read(name, figures, usual)
    except Doubt as doubt:
        why = f"{shown(text.texts[doubt.row])} {doubt.cause.value}"
    return replace(_name_levels(name, codes, text.texts), doubt=why)


def read_informative(name: str, series: Cells, usual: Usual) -> Column:
    """Read a column, or raise Unusable for identifiers and free text."""
    if len(series) > 4 * _SAMPLE and types.is_string_dtype(series.dtype):
        # If a sample has too many levels, the whole column need not be encoded.
        sample = read_column(name, _sample(series), usual)
        if len(sample.levels) > MOST_LEVELS and not sample.doubt:
            refuse_identifiers(sample)
    column = read_column(name, series, usual)
    refuse_identifiers(column)
    return column


def refuse_identifiers(column: Column) -> None:
    """Raise Unusable if a category's levels are too many to describe groups."""
    if column.kind != Kind.CATEGORY:
        return
    counts = column.counts()
    distinct, observed = np.count_nonzero(counts), counts.sum()
    are_distinct = distinct > observed / 2 and distinct >= max(min(observed, 10), 3)
    if column.doubt and (are_distinct or distinct > MOST_LEVELS):
        raise Unusable(Reason.AMBIGUOUS, column.doubt)
    if are_distinct:
        if np.mean([len(level.split()) for level in column.levels[:_SAMPLE]]) > 4:
            raise Unusable(Reason.FREE_TEXT)
        is_unique = distinct > 0.9 * observed
        raise Unusable(Reason.IDENTIFIER if is_unique else Reason.MOSTLY_DISTINCT)
    if distinct > MOST_LEVELS:
        raise Unusable(Reason.TOO_MANY_LEVELS, MOST_LEVELS)


def read_levels(name: str, series: Cells) -> Column:
    """Read any column as a category."""
    if isinstance(series, np.ndarray):
        series = pd.Series(series)
    if not isinstance(series.dtype, pd.CategoricalDtype):
        codes, values = _factorize(series)
        return _name_levels(name, codes, _spell(values))
    codes = series.cat.codes.to_numpy()
    return _name_levels(name, codes, _spell(series.cat.categories), sort=False)


def read_as(
    name: str,
    series: Cells,
    kind: Kind,
    lenient: bool = False,
    convention: str | None = None,
) -> Column:
    """Read a column as the given kind.

    A cell that does not fit is an error, or is missing if `lenient` is true.
    `convention` is used for text whose own cells do not show one.
    """
    if isinstance(series, np.ndarray):
        if kind is Kind.NUMBER:
            return _without_infinities(Column(name, kind, series))
        series = pd.Series(series)
    if kind == Kind.CATEGORY:
        return read_levels(name, series)
    column = _read_typed(name, series)
    if column is not None and column.kind == kind:
        return column
    codes, values = _factorize(series)
    column = _read_typed(name, from_objects(values))
    if column is not None and column.kind == kind:
        return replace(column, data=np.append(column.data, np.nan)[codes])
    text = _Text(codes, values)

    def refusal(position: int, why: str) -> ValueError:
        row = series.index[int(np.argmax(codes == position))]
        cell = text.texts[position]
        return ValueError(f"Column {name!r} has {cell!r} in row {row}, which {why}.")

    if kind == Kind.DURATION:
        days = as_days(pd.Series(inference.parse_durations(text.texts)))
        column = Column(name, kind, np.append(days, np.nan)[codes])
        words = np.isnan(days) & text.is_filled
    else:
        figures = inference.parse(text.cells, kind)
        words = figures.words
        try:
            column = text.read(name, figures, lambda _: convention)
        except Doubt as doubt:
            raise refusal(doubt.row, f"{doubt.cause.value}. Convert it") from None
    if words.any() and not lenient:
        raise refusal(int(words.argmax()), f"is not a {kind}")
    return column


class _Text:
    """A column's distinct values as text, and each row's position among them."""

    def __init__(self, codes: np.ndarray, values: pd.Index) -> None:
        self.codes, self.values, self.texts = codes, values, _spell(values)
        self.cells = as_valid_text(self.texts)
        self.is_filled = np.array(list(map(bool, self.texts)), bool)

    def filled_codes(self) -> np.ndarray:
        is_filled = np.append(self.is_filled, False)
        if self.is_filled.all() and self.codes.min(initial=0) == 0:
            return self.codes
        return self.codes[is_filled[self.codes]]

    def read(self, name: str, parsed: Numbers | Dates, usual: Usual) -> Column:
        """Return the rows as numbers or dates, or raise Doubt."""
        if isinstance(parsed, Numbers) and self.values.dtype == object:
            # A cell that is already a number does not depend on the decimal mark.
            is_real = np.array([isinstance(x, Real) for x in self.values], bool)
            is_real &= ~parsed.words
            as_comma = np.where(is_real, parsed.values["."], parsed.values[","])
            parsed = replace(parsed, values=parsed.values | {",": as_comma})
        values, convention = inference.settle(self.cells, parsed, usual)
        kind = Kind.NUMBER if isinstance(parsed, Numbers) else Kind.DATE
        values = values if kind is Kind.NUMBER else as_days(pd.Series(values))
        is_read = np.isfinite(values)
        data = np.append(np.where(is_read, values, np.nan), np.nan)[self.codes]
        unread = np.append(self.is_filled & ~is_read, False)[self.codes]
        return Column(name, kind, data, (), True, int(unread.sum()), convention)


def _sample(series: pd.Series) -> pd.Series:
    return series.iloc[:: max(len(series) // _SAMPLE, 1)]


def _spell(values: pd.Index) -> list[str]:
    return [level_text(value) for value in values.tolist()]


def _factorize(series: pd.Series) -> tuple[np.ndarray, pd.Index]:
    try:
        return series.factorize()
    except (TypeError, NotImplementedError):
        raise Unusable(Reason.COLLECTIONS) from None


def _name_levels(
    name: str, codes: np.ndarray, texts: list[str], sort: bool = True
) -> Column:
    distinct = dict.fromkeys(filter(None, texts))
    levels = tuple(sorted(distinct) if sort else distinct)
    position = {level: code for code, level in enumerate(levels)}
    new_codes = np.array([position.get(text, -1) for text in texts], np.intp)
    return Column(name, Kind.CATEGORY, codes).recode(new_codes, levels)


def _read_typed(name: str, values: pd.Series | None) -> Column | None:
    found = None if values is None else typed_numbers(values)
    return found and _without_infinities(Column(name, *found))


def _without_infinities(column: Column) -> Column:
    if column.data.dtype.kind != "f":
        return column
    if not (count := np.count_nonzero(infinite := np.isinf(column.data))):
        return column
    data = np.where(infinite, np.nan, column.data)
    return replace(column, data=data, unreadable=int(count))
