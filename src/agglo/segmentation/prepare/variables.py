"""How each clustered column becomes numbers: learnt once, applied to any rows."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from agglo._core.table import table_geometry
from agglo.tables.columns import Cells, Column, read_as, read_levels
from agglo.tables.kinds import Kind
from agglo.tables.parsing.levels import find_levels

POOL = "(rare levels)"
TRANSFORMS = {"log": table_geometry.LOG, "sqrt": table_geometry.SQRT}


@dataclass(frozen=True)
class Number:
    """A number, date, duration or rank.

    It is clipped to [low, high], transformed, centred and scaled, in that order. So
    `low` and `high` are in the column's units, and `mean` and `scale` are not.
    """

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
    # A key of TRANSFORMS. That function is applied to the value less `origin`.
    transform: str | None = None
    origin: float | None = None
    # An ordinal's levels, in order. Their ranks are 1, 2, 3 and so on.
    levels: tuple[str, ...] | None = None
    # What the column's variance is multiplied by. The loadings include it already.
    weight: float = 1.0

    def read(self, series: Cells) -> Column:
        if self.levels:
            return match_levels(read_levels(self.name, series), self.levels).as_ranks()
        return read_as(
            self.name, series, Kind(self.kind), self.lenient, self.convention
        )

    def transformed(self, values: np.ndarray) -> np.ndarray:
        """Apply the transform to some clipped values, in place."""
        if self.transform:
            values -= self.origin
            table_geometry.apply_transform(values, TRANSFORMS[self.transform])
        return values

    def limits(self) -> list[float]:
        """Return `low` and `high` after the transform."""
        return self.transformed(np.array([self.low, self.high])).tolist()

    def reach(self) -> float:
        """Return the largest size that a scaled value can have."""
        low, high = self.limits()
        return max(high - self.mean, self.mean - low) / self.scale


@dataclass(frozen=True)
class Category:
    """A category, and each level's share. A level with no share counts as missing."""

    name: str
    levels: tuple[str, ...]
    shares: tuple[float, ...]
    kind: str = "category"
    # As for a number.
    weight: float = 1.0
    # A rarer level is scaled as if it had this share. The loadings include that too.
    least_share: float | None = None

    def read(self, series: Cells) -> Column:
        return match_levels(read_levels(self.name, series), self.levels)


Variable = Number | Category


class Scaler:
    """Scales some numbers, which are given by the positions of their columns."""

    def __init__(self, numbers: Mapping[int, Number]) -> None:
        self.positions = list(numbers)
        figures: list[float] = []
        for x in numbers.values():
            kind = TRANSFORMS[x.transform] if x.transform else table_geometry.IDENTITY
            figures += x.low, x.high, kind, x.origin or 0.0, x.mean, x.scale
        self.figures = np.array(figures).reshape(-1, 6)

    def apply(self, columns: list[Column], rows: slice | np.ndarray) -> np.ndarray:
        """Return a line of scaled values for each number. A missing value is 0."""
        if isinstance(rows, slice):
            first, stop, _ = rows.indices(len(columns[0].data))
            data = [columns[j].data for j in self.positions]
        else:
            first, stop = 0, len(rows)
            data = [columns[j].data[rows] for j in self.positions]
        out = np.empty((len(data), stop - first))
        table_geometry.standardise(data, first, self.figures, out)
        return out


def standardise(
    numbers: Mapping[int, Number], columns: list[Column], rows: slice | np.ndarray
) -> np.ndarray:
    return Scaler(numbers).apply(columns, rows)


def match_levels(column: Column, levels: tuple[str, ...]) -> Column:
    """Recode to `levels`: by exact spelling, then by loose spelling, then as rare."""
    codes = find_levels(column.levels, levels)
    if POOL in levels:
        codes[codes < 0] = levels.index(POOL)
    return column.recode(codes, levels)
