"""Decide what to do with each column, and keep a record of every decision."""

import math
import re
import sys
from dataclasses import dataclass, field
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_string_dtype

from agglo._base.wording import count_of, show_value
from agglo._core.table import table_sums
from agglo.segmentation.prepare.actions import Action
from agglo.segmentation.prepare.nesting import find_nested
from agglo.segmentation.prepare.outliers import (
    FEWEST_ALIKE,
    Limits,
    find_limits,
    smallest_group,
)
from agglo.segmentation.prepare.variables import (
    POOL,
    Category,
    Number,
    Variable,
    match_levels,
)
from agglo.segmentation.prepare.weights import weight_of_a_row
from agglo.tables.arguments import (
    by_name,
    check_names,
    is_name,
    name_text,
    read_weights,
)
from agglo.tables.columns import (
    Column,
    read_informative,
    read_levels,
    refuse_identifiers,
    usual_in,
)
from agglo.tables.kinds import Kind, Reason, Unusable
from agglo.tables.parsing.conventions import CONVENTIONS
from agglo.tables.parsing.inference import Usual
from agglo.tables.parsing.levels import join_spellings
from agglo.tables.parsing.text import as_valid_text

_RARE_SHARE = 0.005
# New rows are held within this many deviations, so that nothing overflows.
_FARTHEST = 1e6
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|#")
_ENTITY = (
    "(client|cust|customer|employee|flight|invoice|member|patient|product|store"
    "|subject|ticket|user)"
)
_SERIAL = "(no|nr|num|number|#)"
_PAPER = "(account|acct|case|doc|invoice|order|rec|ref|seq|serial)"
# Names of whole numbers that always label, and of those that label if distinct.
_CODE_NAME = re.compile(
    r"^id\b|\b(id|uid|key|code|zip|zipcode|postcode|phone|ssn|sku)$"
    rf"|^{_ENTITY}(id| {_SERIAL})?$"
)
_TIME_NAME = re.compile(r"\b(age|year|month|week|day|hour|time)s?\b")
_SERIAL_NAME = re.compile(rf"(^| )({_PAPER}?{_SERIAL}|index|idx|row|rownames|unnamed)$")


@dataclass
class Preparation:
    """The columns that are clustered or described, and what was done to them."""

    weights: np.ndarray | None
    scale: bool
    deviations: float | None
    outliers: np.ndarray
    # The fewest outliers that deserve a segment.
    fewest: int
    # The weight that counts as one row.
    row_weight: float
    variables: list[Variable] = field(default_factory=list)
    columns: dict[str, Column] = field(default_factory=dict)
    choices: list[tuple[str, Action, str]] = field(default_factory=list)
    set_aside: dict[str, Reason] = field(default_factory=dict)
    # The columns of whole numbers that were read as levels.
    codes: list[str] = field(default_factory=list)

    @property
    def clustered(self) -> list[Column]:
        return [self.columns[variable.name] for variable in self.variables]

    def add(
        self, name: str, series: pd.Series, usual: Usual, active: bool, chosen: bool
    ) -> None:
        """Take one column in, or set it aside. `chosen` columns were asked for."""
        recorded = len(self.choices)
        try:
            column = read_informative(name, series, usual)
            if column.kind is Kind.CATEGORY and is_string_dtype(series.dtype):
                column = self._join_spellings(column)
            if column.kind is Kind.NUMBER and not chosen:
                column = self._screen_codes(column, series)
            if (missing := int(np.count_nonzero(column.is_missing()))) == len(series):
                raise Unusable(Reason.EMPTY)
            self._record_reading(column)
            if active and len(column.levels) > 2 and _is_ordered(series):
                column = column.as_ranks()
            if column.kind is Kind.CATEGORY:
                column = self._pool(column)
            if active:
                is_category = column.kind is Kind.CATEGORY
                learn = self._learn_category if is_category else self._learn_number
                self.variables.append(learn(column))
        except Unusable as unusable:
            self.set_aside[name] = unusable.reason
            self.choices[recorded:] = [(name, Action.SET_ASIDE, str(unusable))]
            return
        self.columns[name] = column
        if not active:
            self.choices.append(
                (name, Action.SUPPLEMENTARY, "described, but not clustered")
            )
        elif missing:
            filler = (
                "the levels' shares" if column.kind is Kind.CATEGORY else "the mean"
            )
            self._record(
                column,
                Action.FILLED,
                f"{count_of(missing, 'missing value')}, with {filler}",
            )

    def drop_nested(self) -> None:
        """Only describe a category that repeats another in finer levels."""
        nested = find_nested(self.clustered, self.weights)
        self.variables = [x for x in self.variables if x.name not in nested]
        self.choices = [
            x for x in self.choices if x[0] not in nested or x[1] != Action.FILLED
        ]
        for name, other in nested.items():
            why = (
                f"described, but not clustered: its levels lie within those of {other}"
            )
            self.choices.append((name, Action.SUPPLEMENTARY, why))

    def _record(self, column: Column, action: Action, detail: str) -> None:
        self.choices.append((column.name, action, detail))

    def _record_reading(self, column: Column) -> None:
        if column.kind in (Kind.DATE, Kind.DURATION):
            self._record(column, Action.CONVERTED, f"{column.kind}s counted in days")
        elif column.from_text:
            self._record(column, Action.CONVERTED, "text read as numbers")
        if column.convention and column.convention != ".":
            self._record(
                column, Action.CONVERTED, f"read with {CONVENTIONS[column.convention]}"
            )
        if column.doubt:
            self._record(
                column, Action.CONVERTED, f"text read as levels: {column.doubt}"
            )
        if column.unreadable:
            what = f"not {column.kind}s" if column.from_text else "infinite"
            values = count_of(column.unreadable, "value")
            self._record(column, Action.CONVERTED, f"{values} read as missing: {what}")

    def _join_spellings(self, column: Column) -> Column:
        """Make one level of Pro and PRO, as the reader of files does."""
        if self.deviations is None:
            return column
        joined = join_spellings(as_valid_text(column.levels), column.counts())
        if joined.summary:
            self._record(column, Action.JOINED, f"read {joined.summary}")
        levels = tuple(column.levels[position] for position in joined.commonest)
        if levels == column.levels:
            return column
        return column.recode(joined.level_of, levels)

    def _screen_codes(self, column: Column, series: pd.Series) -> Column:
        """Catch whole numbers that label rows or groups, and measure nothing."""
        words = " ".join(_WORD.findall(column.name)).lower()
        if _counts_rows(column.data) and not _TIME_NAME.search(words):
            raise Unusable(Reason.ROW_COUNT)
        is_code = _CODE_NAME.search(words)
        if not is_code and not _SERIAL_NAME.search(words):
            return column
        values = column.numbers()
        values = values[~np.isnan(values)]
        if not len(values) or (values != np.floor(values)).any():
            return column
        if len(pd.unique(values)) > 0.95 * len(values):
            raise Unusable(Reason.SERIAL_NUMBER)
        if not is_code:
            return column
        column = read_levels(column.name, series)
        refuse_identifiers(column)
        self.codes.append(column.name)
        self._record(
            column, Action.CONVERTED, "codes read as levels, going by the name"
        )
        return column

    def _pool(self, column: Column) -> Column:
        """Drop unused levels, and put the very rare ones together."""
        counts = column.counts(self.weights)
        rare = (counts > 0) & (counts < self._fewest_rows(counts))
        if counts[rare].sum() > counts.sum() / 2:
            if column.doubt:
                raise Unusable(Reason.AMBIGUOUS, column.doubt)
            raise Unusable(Reason.MOSTLY_RARE, np.count_nonzero(counts))
        kept = (counts > 0) & ~rare
        if kept.all():
            return column
        levels = tuple(x for x in compress(column.levels, kept) if x != POOL)
        if rare.any():
            rows = count_of(int(column.counts()[rare].sum()), "row")
            pooled = count_of(int(rare.sum()), "rare level")
            self._record(column, Action.POOLED, f"{pooled}, in {rows}")
        pooled_column = match_levels(column, (*levels, POOL))
        # Unused levels, and rare spellings of common ones, leave the pool empty.
        return (
            pooled_column
            if pooled_column.counts()[-1]
            else match_levels(column, levels)
        )

    def _fewest_rows(self, counts: np.ndarray) -> float:
        """Return the count below which a level is very rare."""
        observed, unit = counts.sum(), self.row_weight
        if self.deviations is None or round(len(self.outliers) / unit) < 20:
            return 0
        return max(
            smallest_group(round(observed / unit)) * unit, _RARE_SHARE * observed
        )

    def _learn_category(self, column: Column) -> Category:
        counts = column.counts(self.weights)
        # A pool that is itself very rare would stand far from every other row.
        counts[counts < self._fewest_rows(counts)] = 0
        if np.count_nonzero(counts) < 2:
            raise Unusable(_constant(int(np.count_nonzero(column.counts())) > 1))
        shares = tuple((counts / counts.sum()).tolist())
        return Category(column.name, column.levels, shares)

    def _learn_number(self, column: Column) -> Number:
        values = column.numbers()
        in_rows = None if self.weights is None else self.weights / self.row_weight
        low, high, spared = (
            Limits()
            if self.deviations is None
            else find_limits(values, in_rows, self.deviations)
        )
        if spared:
            self.fewest = min(self.fewest, FEWEST_ALIKE)
        wild = int(np.count_nonzero((values < low) | (values > high)))
        tame = values.clip(low, high) if wild else values
        _, mean, sd = table_sums.moments(tame, self.weights)[:, 0].tolist()
        # Sums such as 0.1 + 0.2 and 0.3 differ by rounding alone.
        if sd <= abs(mean) * 4 * sys.float_info.epsilon:
            raise Unusable(_constant(wild > 0))
        if self.deviations is not None:
            reach = self.deviations * sd
            far = (values < mean - reach) | (values > mean + reach)
            if far.any() and not column.is_flag():
                self.outliers |= far
        if wild:
            limits = [
                show_value(x, column.kind) for x in (low, high) if math.isfinite(x)
            ]
            detail = (
                f"{count_of(wild, 'extreme value')}, clustered as {' or '.join(limits)}"
            )
            self._record(column, Action.CAPPED, detail)
        return Number(
            column.name,
            column.kind.value,
            mean,
            sd if self.scale else 1.0,
            max(low, mean - _FARTHEST * sd, -sys.float_info.max),
            min(high, mean + _FARTHEST * sd, sys.float_info.max),
            column.from_text and column.unreadable > 0,
            column.convention,
            levels=column.levels or None,
        )


def _is_ordered(series: pd.Series) -> bool:
    return isinstance(series.dtype, pd.CategoricalDtype) and bool(series.dtype.ordered)


def _constant(nearly: bool) -> Reason:
    return Reason.NEARLY_CONSTANT if nearly else Reason.CONSTANT


def _counts_rows(values: np.ndarray) -> bool:
    """Say whether a column goes up by one a row, from where serial numbers start."""
    n, first = len(values), float(values[0])
    plausible = (first in (0, 1) and n >= 10) or (first >= 1000 and n >= 50)
    return (
        plausible
        and float(values[-1]) == first + n - 1
        and bool((np.diff(values) == 1).all())
    )


def prepare(
    table: pd.DataFrame,
    columns: Any,
    supplementary: Any,
    weights: Any,
    scale: bool,
    deviations: float | None,
) -> Preparation:
    """Learn how to encode `table`; the arguments are those of `segment`."""
    named = by_name(table)
    extra = [] if supplementary is None else supplementary
    described = set(check_names(extra, "supplementary", named))
    chosen = set() if columns is None else set(check_names(columns, "columns", named))
    flags = np.zeros(len(table), bool)
    row_weights = read_weights(weights, table)
    unit = weight_of_a_row(row_weights)
    fewest = smallest_group(round(len(table) / unit))
    found = Preparation(row_weights, scale, deviations, flags, fewest, unit)
    weighing = name_text(weights) if is_name(weights, named) else None
    usual = usual_in(named)
    for name, series in named.items():
        if name == weighing and name not in chosen:
            found.choices.append((name, Action.SET_ASIDE, "it holds the row weights"))
        elif columns is None or name in chosen or name in described:
            found.add(name, series, usual, name not in described, name in chosen)
    if not found.variables:
        reasons = [
            f"{name!r} is {action} ({why})" for name, action, why in found.choices
        ]
        causes = "; ".join(reasons[:8]) or "none was given"
        raise ValueError(f"No column is left to cluster on: {causes}.")
    return found
