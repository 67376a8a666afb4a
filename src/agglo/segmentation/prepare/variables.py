"""How each clustered column becomes numbers: learnt once, applied to any rows."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from agglo.tables.columns import Column, read_as, read_levels
from agglo.tables.kinds import Kind
from agglo.tables.parsing.levels import find_levels

POOL = "(rare levels)"


@dataclass(frozen=True)
class Number:
    """A number, date or duration: clipped to [low, high], centred and scaled."""

    name: str
    kind: str
    mean: float
    scale: float
    low: float
    high: float
    # The fitted column had words among its numbers, so new words are missing too.
    lenient: bool
    # The decimal mark or the order of day and month, if that column was text.
    convention: str | None = None

    def read(self, series: pd.Series) -> Column:
        return read_as(
            self.name, series, Kind(self.kind), self.lenient, self.convention
        )

    def reach(self) -> float:
        """Return the largest size that a scaled value can have."""
        return max(self.high - self.mean, self.mean - self.low) / self.scale

    def standardise(self, column: Column, rows: slice, out: np.ndarray) -> None:
        """Write the scaled values to `out`; a missing value stands at the mean."""
        out[:] = column.data[rows]
        out.clip(self.low, self.high, out=out)
        out -= self.mean
        out /= self.scale
        out[np.isnan(out)] = 0


@dataclass(frozen=True)
class Category:
    """A category, and each level's share. A level with no share counts as missing."""

    name: str
    levels: tuple[str, ...]
    shares: tuple[float, ...]
    kind: str = "category"

    def read(self, series: pd.Series) -> Column:
        return match_levels(read_levels(self.name, series), self.levels)


Variable = Number | Category


def match_levels(column: Column, levels: tuple[str, ...]) -> Column:
    """Recode to `levels`: by spelling, else loosely, else as a rare level."""
    codes = find_levels(column.levels, levels)
    if POOL in levels:
        codes[codes < 0] = levels.index(POOL)
    return column.recode(codes, levels)
