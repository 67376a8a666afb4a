"""The variables of a model that was first saved in version 1 of the file format.

agglo 1.0 understood fewer ways to write a level, a number or a date. Such a model was
fitted with that reading, and must keep it in order to give the same labels.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from agglo.segmentation.prepare.variables import POOL, Category, Number, Variable
from agglo.tables.columns import Cells, Column, read_levels
from agglo.tables.kinds import Kind
from agglo.tables.parsing.levels import find_levels


@dataclass(frozen=True)
class Version1Number(Number):
    """In a column with words, only plain numbers and ISO dates are values."""

    version: int = 1

    def read(self, series: Cells) -> Column:
        if self.lenient and isinstance(series, pd.Series):
            texts = pd.Series(
                [x for x in series.unique() if isinstance(x, str)], dtype=object
            )
            if self.kind == Kind.DATE:
                is_value = texts.str.match(r"\s*\d{4}-\d\d-\d\d").astype(bool)
                series = series.mask(series.isin(texts[~is_value]))
            elif self.kind == Kind.NUMBER:
                is_value = pd.to_numeric(texts.str.strip(), errors="coerce").notna()
                series = series.mask(series.isin(texts[~is_value]))
        return super().read(series)


@dataclass(frozen=True)
class Version1Category(Category):
    """A level is matched exactly, and then ignoring only case and leading zeros."""

    version: int = 1

    def read(self, series: Cells) -> Column:
        column = read_levels(self.name, series)
        codes = find_fitted_levels(column.levels, self)
        if POOL in self.levels:
            codes[codes < 0] = self.levels.index(POOL)
        return column.recode(codes, self.levels)


def find_fitted_levels(spellings: Sequence[str], variable: Variable) -> np.ndarray:
    """Return each spelling's position among the levels of any variable, or -1."""
    levels = variable.levels or ()
    if not isinstance(variable, Version1Category):
        return find_levels(spellings, levels)
    exact = {level: code for code, level in enumerate(levels)}
    loose = {_key(level): code for level, code in reversed(exact.items())}
    return np.array([exact.get(x, loose.get(_key(x), -1)) for x in spellings], np.intp)


def _key(level: str) -> str:
    level = level.casefold()
    level = {"true": "1", "false": "0"}.get(level, level)
    return level.lstrip("0") if level.isdecimal() else level
