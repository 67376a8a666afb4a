"""Find signs that new rows are broken: an empty column, a renamed level, a new unit.

Each sign must be too strong for chance, so that correct rows give no warning.
"""

import math
from collections.abc import Callable, Mapping
from itertools import compress, repeat
from typing import Any

import numpy as np
import pandas as pd
import scipy  # which loads `special` on first use

from agglo._base.wording import count_of, list_names, show_share, show_value
from agglo._core.table import table_geometry
from agglo.segmentation.model.baseline import Baseline, magnitudes_of, sample_rows
from agglo.segmentation.model.disclosure import FEWEST_SHOWN
from agglo.segmentation.model.new_rows import NewRows
from agglo.segmentation.model.version_1 import find_fitted_levels
from agglo.segmentation.prepare.variables import POOL, Variable
from agglo.tables.columns import Column, read_levels
from agglo.tables.kinds import Kind

# This many rows give a share to within about one percentage point.
CHECKED_ROWS = 2000
# A sign must be less likely than this in rows like the fitted ones.
_CHANCE = 1e-4
# The rise in the share of missing values that makes a column mostly empty.
_MORE_MISSING = 0.5
# Any new rows have a few unseen levels, so a smaller share than this is ignored.
_LEAST_UNSEEN = 0.005
# If the fit pooled rare levels, a warning needs one unseen level with the first share,
# or a rise of the second size in the share of all unseen levels.
_COMMON, _MORE_RARE = 0.05, 0.25
# The smallest change of unit to look for: a mile is 1.6 kilometres.
_LEAST_FACTOR = 1.5
# The share of the values that must leave the fitted range. Less is needed if they are
# 20 times smaller, because a range that starts near zero still holds most of them.
_LEAST_OUTSIDE, _FAR_SMALLER, _LEAST_OUTSIDE_IF_FAR_SMALLER = 0.1, 1 / 20, 0.02
_FEWEST_EXPECTED = 3
_MOST_PROBLEMS = 10


@np.errstate(all="ignore")
def find_problems(
    variables: list[Variable],
    new: NewRows,
    root_mean_squares: Mapping[str, float],
    baseline: Callable[[str], Baseline],
) -> list[str]:
    """Return a message for each sign in a column. Only suspects need a `baseline`."""
    if not (n := len(new.table)):
        return []
    rows, found = sample_rows(n, CHECKED_ROWS), []
    suspects = _suspect_numbers(new.columns, rows, root_mean_squares)
    for variable, column in zip(variables, new.columns, strict=True):
        name, problem = variable.name, None
        if levels := variable.levels:
            doubtful = column.is_missing(rows)
            if POOL in levels:
                doubtful = doubtful | (column.data[rows] == levels.index(POOL))
            if doubtful.any():
                given = read_levels(name, pd.Series(new.given[name]).iloc[rows])
                old = baseline(name)
                problem = _unseen(given, variable, old) or _empty(
                    given.is_missing(), old
                )
        elif name in suspects:
            values, old = column.numbers(rows), baseline(name)
            problem = _empty(np.isnan(values), old) or _unit(values, column, old)
        if problem:
            found.append((name, problem))
    messages = [f"Column {name!r} {problem}" for name, problem in found]
    if others := [name for name, _ in found[_MOST_PROBLEMS + 1 :]]:
        others.insert(0, found[_MOST_PROBLEMS][0])
        messages[_MOST_PROBLEMS:] = [f"Check the columns {list_names(others)} too."]
    return messages


def _suspect_numbers(
    columns: list[Column],
    rows: slice | np.ndarray,
    root_mean_squares: Mapping[str, float],
) -> set[str]:
    """Name the numbers that are often missing, or whose size has changed."""
    numbers = {x.name: x.data[rows] for x in columns if not x.levels}
    # One row is never enough for a sign.
    if (n := len(next(iter(numbers.values()), ()))) < 2:
        return set()
    squares, missing = table_geometry.measure_columns(list(numbers.values()), n)
    before = [root_mean_squares.get(name, math.nan) for name in numbers]
    change = np.sqrt(squares / (n - missing)) / before
    # The bounds are a little narrower than _LEAST_FACTOR. NaN is outside them.
    is_usual = (change > 0.75) & (change < 1.33) & (missing < _MORE_MISSING * n)
    return set(compress(numbers, (~is_usual).tolist()))


def _is_unlikely(count: int, n: int, share: float) -> bool:
    """Say whether `count` or more of `n` rows is too many, if `share` is usual."""
    return count > 1 and scipy.special.bdtrc(count - 1, n, min(share, 1)) < _CHANCE


def _empty(missing: np.ndarray, old: Baseline) -> str | None:
    count, n, fitted = int(missing.sum()), len(missing), old.missing + sum(old.counts)
    before = old.missing / max(fitted, 1)
    is_much = count == n or count / n >= before + _MORE_MISSING
    if not is_much or not _is_unlikely(count, n, (old.missing + 1) / (fitted + 2)):
        return None
    state = (
        "is empty" if count == n else f"is missing in {show_share(count / n)} of rows"
    )
    return (
        f"{state}, but had a value in {show_share(1 - before)} of the fitted rows. "
        "A missing value counts as average, so these labels may be wrong."
    )


def _unseen(given: Column, variable: Variable, old: Baseline) -> str | None:
    levels, all_counts = variable.levels or (), given.counts().astype(int)
    matches = find_fitted_levels(given.levels, variable)
    counts, n = all_counts * (matches < 0), len(given.data)
    if counts.sum() < _LEAST_UNSEEN * n:
        return None
    if POOL in levels:
        # The model keeps no names of rare levels, so some unseen ones are expected.
        # Each was rarer than every level that it does keep.
        shares = np.array(old.counts) / max(sum(old.counts), 1)
        pool = max(shares[levels.index(POOL)], _LEAST_UNSEEN)
        rare = min(pool, shares[shares > 0].min(initial=1))
        # Rare levels may gather in one part of a table, so ask for a large share too.
        tests = [(counts.sum(), pool)] * bool(counts.sum() / n > pool + _MORE_RARE)
        if counts.max() > min(_COMMON * n, rare * sum(old.counts)):
            tests.append((counts.max(), rare))
        # The fitted shares are estimates, so allow for half as much again.
        if not any(_is_unlikely(count, n, 1.5 * share) for count, share in tests):
            return None
    order = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
    names = list_names([given.levels[code] for code in order], 5)
    present = {POOL, *(levels[code] for code in matches[all_counts > 0] if code >= 0)}
    # Name an absent level only if several rows were expected to have it.
    expected = np.array(old.counts) * n / max(sum(old.counts), 1)
    common = expected >= _FEWEST_EXPECTED if len(expected) == len(levels) else repeat(1)
    absent = [level for level in compress(levels, common) if level not in present]
    where = f"{show_share(counts.sum() / n)} of the rows" if n > 1 else "the row"
    problem = (
        f"has {names} in {where}. The model has no "
        f"such level, and counts it as {'rare' if POOL in levels else 'missing'}."
    )
    return problem + f" No row has {list_names(absent, 5)}." * bool(absent)


def _unit(values: np.ndarray, column: Column, old: Baseline) -> str | None:
    sizes = magnitudes_of(values)
    if not old.magnitudes or column.kind == Kind.DATE or len(sizes) < FEWEST_SHOWN:
        return None
    low, typical, high, fitted = old.magnitudes
    median = float(sizes[len(sizes) // 2])
    factor = median / typical
    outside = int(np.count_nonzero(sizes > high if factor > 1 else sizes < low))
    least = _LEAST_OUTSIDE if factor > _FAR_SMALLER else _LEAST_OUTSIDE_IF_FAR_SMALLER
    # A baseline without bins may come from a file of version 1. Its range is that of
    # all values, zeros included.
    counted = len(sizes if old.edges else values)
    if (
        1 / _LEAST_FACTOR < factor < _LEAST_FACTOR
        or outside < max(least * counted, FEWEST_SHOWN)
        or _chance_outside(outside, len(sizes), int(fitted)) > _CHANCE
    ):
        return None
    now, before = (show_value(size, column.kind) for size in (median, typical))
    return (
        f"may be in another unit. Its typical size is {now}, but was about {before} "
        f"in the fitted rows, and {show_share(outside / len(sizes))} of its values "
        "are outside the usual range."
    )


def _chance_outside(count: int, new: int, fitted: int) -> float:
    """Return the chance that `count` of the new rows pass a bound of the fitted ones.

    If all rows are alike, the most extreme of them are a hypergeometric draw.
    """
    drawn = count + FEWEST_SHOWN - 1
    ways = sum(
        math.comb(fitted, old) * math.comb(new, drawn - old)
        for old in range(FEWEST_SHOWN)
    )
    return ways / max(math.comb(fitted + new, drawn), 1)


def find_blank_rows(new: NewRows) -> tuple[int, Any]:
    """Count the rows with no known value, and return the label of the first."""
    blank = np.flatnonzero(new.columns[0].is_missing())
    for column in new.columns[1:]:
        if not len(blank):
            break
        blank = blank[column.is_missing(blank)]
    return len(blank), new.table.index[blank[0]] if len(blank) else None


def describe_blank_rows(count: int, first: Any) -> list[str]:
    if not count:
        return []
    return [
        f"No value is known in {count_of(count, 'row')}: all the model's "
        "columns are missing or unknown there. Such rows get the segment nearest to "
        f"the average. The first is row {first}."
    ]
