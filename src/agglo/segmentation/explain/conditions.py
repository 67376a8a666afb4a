"""The tests that rules are made of. Each means exactly what it prints."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import compress
from typing import Any

import numpy as np

from agglo._base.wording import show_date
from agglo.segmentation.prepare.variables import POOL
from agglo.tables.columns import Column
from agglo.tables.kinds import Kind

# The most levels that a test can list and still be read at a glance.
SHORT_LIST = 5
# Parts of a day that a date may be rounded to: day, hour, minute, second, and less.
_DAY_PARTS = (1, 24, 1440, 86_400, 86_400_000)


@dataclass(frozen=True)
class Between:
    """low <= value < high."""

    column: Column
    low: float = -math.inf
    high: float = math.inf

    def test(self, rows: slice | np.ndarray) -> np.ndarray:
        values = self.column.numbers(rows)
        return (values >= self.low) & (values < self.high)

    def narrow(self, other: "Between") -> "Between":
        return replace(
            self, low=max(self.low, other.low), high=min(self.high, other.high)
        )

    def simpler(self) -> Iterator["Between"]:
        """Yield this test with one bound dropped or rounded."""
        if self.high - self.low < math.inf:
            yield replace(self, low=-math.inf)
            yield replace(self, high=math.inf)
        yield from (replace(self, low=bound) for bound in self._rounder(self.low))
        yield from (replace(self, high=bound) for bound in self._rounder(self.high))

    def _rounder(self, bound: float) -> set[float]:
        if math.isinf(bound) or self.column.kind == Kind.ORDINAL:
            return set()
        if self.column.kind == Kind.DATE:
            return {float(round(bound))} - {bound}
        digits = range(2, min(_count_digits(bound), 7))
        return {float(f"{bound:.{count}g}") for count in digits}

    def length(self) -> float:
        """Return how hard this is to read. The simplest test counts 1."""
        bounds = [bound for bound in (self.low, self.high) if math.isfinite(bound)]
        if self.column.kind == Kind.DATE:
            extra = [2 * (bound % 1 > 0) for bound in bounds]
        else:
            extra = [min(max(_count_digits(bound) - 2, 0), 4) for bound in bounds]
        return 0.5 + len(bounds) / 2 + 0.2 * sum(extra)

    def __str__(self) -> str:
        name = self.column.name
        if self.column.is_flag():
            return f"{name} = {int(self.low > 0)}"
        if self.column.kind == Kind.ORDINAL:
            return self._show_levels()
        if self._is_one_count():
            return f"{name} = {self._show(self.high - 1)}"
        if self.low == -math.inf:
            return f"{name} < {self._show(self.high)}"
        if self.high == math.inf:
            return f"{name} >= {self._show(self.low)}"
        return f"{self._show(self.low)} <= {name} < {self._show(self.high)}"

    def _is_one_count(self) -> bool:
        """Say whether only one whole number passes, as 0 does in `children < 1`."""
        if self.column.kind != Kind.NUMBER or not self.high.is_integer():
            return False
        passing = self.column.numbers(self.test(slice(None)))
        return len(passing) > 0 and bool((passing == self.high - 1).all())

    def _show_levels(self) -> str:
        name, levels = self.column.name, self.column.levels
        first, *rest = (
            x for rank, x in enumerate(levels, 1) if self.low <= rank < self.high
        )
        if not rest:
            return f"{name} = {first}"
        if first == levels[0]:
            return f"{name} <= {rest[-1]}"
        if rest[-1] == levels[-1]:
            return f"{name} >= {first}"
        return f"{first} <= {name} <= {rest[-1]}"

    def _show(self, bound: float) -> str:
        if self.column.kind == Kind.DATE:
            return show_date(bound)
        unit = " days" if self.column.kind == Kind.DURATION else ""
        return repr(bound + 0.0).removesuffix(".0") + unit


@dataclass(frozen=True, eq=False)
class Among:
    """The level is one of those allowed."""

    column: Column
    allowed: np.ndarray

    def test(self, rows: slice | np.ndarray) -> np.ndarray:
        return np.append(self.allowed, False).take(self.column.data[rows])

    def narrow(self, other: "Among") -> "Among":
        return replace(self, allowed=self.allowed & other.allowed)

    def simpler(self) -> Iterator["Among"]:
        negated, listed = self._listed()
        if 1 < len(listed) <= 2 * SHORT_LIST:
            for level in np.flatnonzero(self.allowed != negated):
                toggled = np.arange(len(self.allowed)) == level
                yield replace(self, allowed=self.allowed ^ toggled)

    def length(self) -> float:
        """Return how hard this is to read. The simplest test counts 1."""
        listed = len(self._listed()[1])
        return 0.5 + listed / 2 + max(listed - SHORT_LIST, 0)

    def __str__(self) -> str:
        negated, levels = self._listed()
        if negated and not levels:
            return f"{self.column.name} is not missing"
        if len(levels) == 1:
            return f"{self.column.name} {'!=' if negated else '='} {levels[0]}"
        listed = ", ".join(f'"{x}"' if "," in x else x for x in levels)
        return f"{self.column.name} {'not in' if negated else 'in'} ({listed})"

    def _listed(self) -> tuple[bool, list[str]]:
        """Choose the levels to list: the set without the pool, or else the shorter."""
        levels = self.column.levels
        inside = list(compress(levels, self.allowed))
        outside = list(compress(levels, ~self.allowed))
        negated = POOL in inside or (POOL not in outside and len(outside) < len(inside))
        return negated, outside if negated else inside


Test = Between | Among


@dataclass(frozen=True)
class Condition:
    """A test, which a missing value passes only if `or_missing`."""

    check: Any  # a Test, always of the same type for one column
    or_missing: bool

    def test(self, rows: slice | np.ndarray) -> np.ndarray:
        passed = self.check.test(rows)
        return (
            passed | self.check.column.is_missing(rows) if self.or_missing else passed
        )

    def narrow(self, other: "Condition") -> "Condition":
        both = self.or_missing and other.or_missing
        return Condition(self.check.narrow(other.check), both)

    def simpler(self) -> Iterator["Condition"]:
        if self.or_missing:
            yield Condition(self.check, False)
        yield from (Condition(x, self.or_missing) for x in self.check.simpler())

    def length(self) -> float:
        return self.check.length() + self.or_missing

    def __str__(self) -> str:
        if isinstance(self.check, Among) and not self.check.allowed.any():
            return f"{self.check.column.name} is missing"
        return f"({self.check} or missing)" if self.or_missing else str(self.check)


def _count_digits(value: float) -> int:
    return len(repr(value).partition("e")[0].replace(".", "").strip("-0"))


def round_threshold(below: float, above: float, kind: str) -> float:
    """Return a round number t near the middle, with below < t <= above."""
    middle, reach = below / 2 + above / 2, above / 4 - below / 4
    if above - below == 1 and above.is_integer():
        return above
    if kind == Kind.DATE:
        candidates = [round(middle * parts) / parts for parts in _DAY_PARTS]
    else:
        first = -math.floor(math.log10(max(abs(below), abs(above))))
        candidates = [round(middle, digits) for digits in range(first, first + 17)]
    near = (t for t in candidates if abs(t - middle) <= reach and below < t <= above)
    return float(next(near, above))
