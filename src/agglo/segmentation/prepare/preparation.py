"""Decide what to do with each column, and keep a record of every decision."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_string_dtype

from agglo._base.wording import count_of, show_value
from agglo.segmentation.prepare.actions import Action
from agglo.segmentation.prepare.codes import is_flag, is_named_as_code, may_be_code
from agglo.segmentation.prepare.nesting import find_nested
from agglo.segmentation.prepare.numbers import learn_number, rescale
from agglo.segmentation.prepare.outliers import flag_rows, smallest_group
from agglo.segmentation.prepare.steering import read_column_weights, read_transforms
from agglo.segmentation.prepare.variables import (
    POOL,
    Category,
    Number,
    Variable,
    match_levels,
)
from agglo.segmentation.prepare.weights import weight_of_a_row
from agglo.tables.arguments import (
    cells_by_name,
    check_names,
    is_name,
    name_text,
    read_weights,
)
from agglo.tables.columns import (
    Cells,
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
from agglo.tables.parsing.text import as_valid_text, option

_RARE_SHARE = 0.005
# A level of share f is at a distance of 1 / √f from the rest, so rare flags would make
# the segments. A level is scaled as if it had at least this part of an equal share.
_LEAST_PART = 0.5
_FUNCTIONS = {"log": "logarithm", "sqrt": "square root"}


@dataclass
class Preparation:
    """The columns that are clustered or described, and what was done to them."""

    weights: np.ndarray | None
    scale: bool
    deviations: float | None
    # The weight that counts as one row.
    row_weight: float
    # Each row's largest absolute z-score, or 0 if that is within the limit.
    distances: np.ndarray
    # The transform of most numbers, and the transforms and weights given by name.
    transform: str | None
    transforms: dict[str, str | None]
    column_weights: dict[str, float]
    variables: list[Variable] = field(default_factory=list)
    columns: dict[str, Column] = field(default_factory=dict)
    choices: list[tuple[str, Action, str]] = field(default_factory=list)
    set_aside: dict[str, Reason] = field(default_factory=dict)
    # The columns that the user chose to describe, but not to cluster on.
    supplementary: list[str] = field(default_factory=list)
    # The columns with a missing value, and the numbers with a value beyond a limit.
    incomplete: set[str] = field(default_factory=set)
    clipped: set[str] = field(default_factory=set)
    # The columns of whole numbers that were read as levels.
    codes: list[str] = field(default_factory=list)

    @property
    def clustered(self) -> list[Column]:
        return [self.columns[variable.name] for variable in self.variables]

    @cached_property
    def flagged(self) -> tuple[np.ndarray, float | None]:
        """The rows that are outliers, and the limit that they exceed."""
        if self.deviations is None:
            return np.zeros(len(self.distances), bool), None
        numbers = sum(isinstance(x, Number) for x in self.variables)
        return flag_rows(self.distances, self.deviations, numbers)

    def add(
        self, name: str, series: Cells, usual: Usual, active: bool, chosen: bool
    ) -> None:
        """Add one column, or set it aside. `chosen` columns were asked for."""
        recorded = len(self.choices)
        try:
            column = read_informative(name, series, usual)
            if column.kind is Kind.CATEGORY and is_string_dtype(series.dtype):
                column = self._join_spellings(column)
            least, greatest, missing = column.extent()
            if missing == len(column.data):
                raise Unusable(Reason.EMPTY)
            if column.kind is Kind.NUMBER and not chosen and is_named_as_code(column):
                column = self._read_codes(name, series)
            self._record_reading(column)
            if active and len(column.levels) > 2 and _is_ordered(series):
                column, least, greatest = column.as_ranks(), least + 1, greatest + 1
            elif active and self._is_flag(column, least, greatest):
                column = column.as_two_levels(least)
            if column.kind is Kind.CATEGORY:
                column = self._pool(column)
            if active:
                self._learn(column, (least, greatest))
        except Unusable as unusable:
            self.set_aside[name] = unusable.reason
            self.choices[recorded:] = [(name, Action.SET_ASIDE, str(unusable))]
            return
        self.columns[name] = column
        if missing:
            self.incomplete.add(name)
        if not active:
            self.supplementary.append(name)
            self._record(column, Action.SUPPLEMENTARY, "described, but not clustered")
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
        nested = {x: y for x, y in nested.items() if x not in self.column_weights}
        self.variables = [x for x in self.variables if x.name not in nested]
        self.choices = [
            x for x in self.choices if x[0] not in nested or x[1] != Action.FILLED
        ]
        for name, other in nested.items():
            why = (
                f"described, but not clustered: its levels lie within those of {other}"
            )
            self.choices.append((name, Action.SUPPLEMENTARY, why))

    def reweighted(self, weights: np.ndarray) -> list[Variable]:
        """Return the variables, with the numbers standardised under other weights."""
        return [
            rescale(x, self.columns[x.name], weights, self.scale)
            if isinstance(x, Number)
            else x
            for x in self.variables
        ]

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

    def _read_codes(self, name: str, series: Cells) -> Column:
        column = read_levels(name, series)
        refuse_identifiers(column)
        self.codes.append(name)
        self._record(
            column, Action.CONVERTED, "codes read as levels, going by the name"
        )
        return column

    def _is_flag(self, column: Column, least: float, greatest: float) -> bool:
        """Say whether a number is to be clustered as a boolean would be."""
        is_plain = self.scale and self.transforms.get(column.name) in (None, "auto")
        return (
            is_plain and column.kind is Kind.NUMBER and is_flag(column, least, greatest)
        )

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
        if self.deviations is None or round(len(self.distances) / unit) < 20:
            return 0
        return max(
            smallest_group(round(observed / unit)) * unit, _RARE_SHARE * observed
        )

    def _learn(self, column: Column, extent: tuple[float, float]) -> None:
        name, variable = column.name, self._learn_variable(column, extent)
        if (weight := self.column_weights.get(name, 1)) != 1:
            variable = replace(variable, weight=weight)
            self._record(column, Action.WEIGHTED, f"it counts {weight:g} times")
        self.variables.append(variable)

    def _learn_variable(self, column: Column, extent: tuple[float, float]) -> Variable:
        asked = self.transforms.get(column.name, self.transform)
        if column.kind in (Kind.NUMBER, Kind.DURATION):
            return self._learn_number(column, extent, asked)
        if self.transforms.get(column.name) in _FUNCTIONS:
            raise ValueError(
                f"transform names {column.name!r}, which is of the kind {column.kind}. "
                "Only numbers and durations can be transformed."
            )
        if column.kind is Kind.CATEGORY:
            return self._learn_category(column)
        return self._learn_number(column, extent, None)

    def _learn_category(self, column: Column) -> Category:
        counts = column.counts(self.weights)
        # A pool that is itself very rare would be far from every other row.
        counts[counts < self._fewest_rows(counts)] = 0
        if np.count_nonzero(counts) < 2:
            is_nearly = np.count_nonzero(column.counts()) > 1
            raise Unusable(Reason.NEARLY_CONSTANT if is_nearly else Reason.CONSTANT)
        shares = tuple((counts / counts.sum()).tolist())
        least = self.deviations and _LEAST_PART / int(np.count_nonzero(counts))
        return Category(column.name, column.levels, shares, least_share=least)

    def _learn_number(
        self, column: Column, extent: tuple[float, float], asked: str | None
    ) -> Number:
        in_rows = None if self.weights is None else self.weights / self.row_weight
        number, capped, caps = learn_number(
            column, extent, in_rows, self.deviations, asked, self.distances
        )
        if extent[0] < number.low or extent[1] > number.high:
            self.clipped.add(column.name)
        if number.transform:
            why = "it has a long tail, so " if asked == "auto" else ""
            detail = f"{why}its {_FUNCTIONS[number.transform]} is clustered"
            if extent[0] < number.low == 0:
                detail += ", with values below zero as zero"
            self._record(column, Action.TRANSFORMED, detail)
        if capped:
            limits = " or ".join(show_value(x, column.kind) for x in caps)
            detail = f"{count_of(capped, 'extreme value')}, clustered as {limits}"
            self._record(column, Action.CAPPED, detail)
        if column.kind is Kind.NUMBER and may_be_code(column, *extent):
            retype = option("--type", f"{column.name}=category")
            detail = (
                f"it holds only the whole numbers from {extent[0]:g} to {extent[1]:g}, "
                "and was clustered as a number; if they are codes, convert it with "
                f'astype("category"), or pass {retype}'
            )
            self._record(column, Action.MAY_BE_CATEGORY, detail)
        return number if self.scale else replace(number, scale=1.0)


def _is_ordered(series: Cells) -> bool:
    return isinstance(series.dtype, pd.CategoricalDtype) and bool(series.dtype.ordered)


def prepare(
    table: pd.DataFrame,
    columns: Any,
    supplementary: Any,
    weights: Any,
    scale: bool,
    deviations: float | None,
    transform: Any = None,
    column_weights: Any = None,
) -> Preparation:
    """Learn how to encode `table`; the arguments are those of `segment`."""
    named = cells_by_name(table)
    extra = [] if supplementary is None else supplementary
    described = set(check_names(extra, "supplementary", named))
    chosen = set() if columns is None else set(check_names(columns, "columns", named))
    usual_transform, transforms = read_transforms(transform, named)
    if usual_transform == "auto" and (deviations is None or not scale):
        usual_transform = None
    by_column = read_column_weights(column_weights, named)
    described |= {name for name, weight in by_column.items() if weight == 0}
    row_weights = read_weights(weights, table)
    found = Preparation(
        row_weights,
        scale,
        deviations,
        weight_of_a_row(row_weights),
        np.zeros(len(table)),
        usual_transform,
        transforms,
        by_column,
    )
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
