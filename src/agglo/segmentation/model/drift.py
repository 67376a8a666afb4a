"""How far new rows have moved from the fitted ones."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import scipy  # which loads `special` on first use

from agglo._base.wording import count_of, show_share
from agglo._core.table import table_sums
from agglo.segmentation.explain.lines import show_figure
from agglo.segmentation.model.baseline import Baseline, count_rows
from agglo.segmentation.model.layout import align, wrap
from agglo.segmentation.prepare.variables import Variable
from agglo.tables.columns import Column
from agglo.tables.kinds import Kind

# The usual limits of the index. A population is stable below the first limit.
_MODERATE, _LARGE = 0.1, 0.25
# Few rows give a high index by chance, so the p-value must also be below this.
_CHANCE = 0.001
_MOST_LISTED = 10


@dataclass(frozen=True, eq=False, repr=False)
class Drift:
    """New rows, compared with the fitted ones. Print it for a summary.

    Attributes
    ----------
    shares : DataFrame
        For each segment: its `name`, its `old` and `new` share of the rows, and its
        new `rows`.
    psi : float
        The population stability index of those shares.
    has_moved : bool
        Whether `psi` is at least 0.1, and too high for chance.
    columns : DataFrame
        For each clustered column, from the highest `psi` down: whether it has `moved`,
        by the same test, and its largest `change`, in words.
    problems : list of str
        The warnings that `predict` gives for these rows.
    """

    shares: pd.DataFrame
    psi: float
    has_moved: bool
    columns: pd.DataFrame
    problems: list[str]

    @property
    def moved(self) -> list[str]:
        """The names of the columns that have moved, the furthest first."""
        return self.columns.index[self.columns["moved"]].tolist()

    def summary(self, problems: bool = True) -> str:
        """Return the text that printing shows, with or without the `problems`."""
        rows = [["Segment", "Rows", "New", "Fitted", "Name"]]
        rows += [
            [str(x.Index), f"{x.rows:,}", show_share(x.new), show_share(x.old), x.name]
            for x in self.shares.itertuples()
        ]
        size = "a moderate shift" if self.psi < _LARGE else "a large shift"
        if not self.has_moved:
            size = "stable" if self.psi < _MODERATE else "too few rows to show a shift"
        lines = [
            f"{count_of(int(self.shares['rows'].sum()), 'new row')}, against the fit",
            *align(rows, "<>>><"),
            f"The population stability index (PSI) is {self.psi:.3f}: {size}.",
        ]
        moved = self.columns[self.columns["moved"]]
        lines.append("Columns that moved:" if len(moved) else "No column has moved.")
        lines += [
            wrap(f"{x.Index} (PSI {x.psi:.2f}): {x.change}", 2)
            for x in moved.head(_MOST_LISTED).itertuples()
        ]
        if len(moved) > _MOST_LISTED:
            lines.append(f"  and {len(moved) - _MOST_LISTED:,} more")
        lines += [wrap(f"Warning: {text}") for text in self.problems if problems]
        return "\n".join(lines)

    def __repr__(self) -> str:
        return self.summary()


class Tally(NamedTuple):
    """A column's observed rows by level or bin, its missing rows, and its mean."""

    counts: np.ndarray
    missing: int
    # 0 for a category, and for a column with no value.
    mean: float


def tally_column(column: Column, old: Baseline) -> Tally:
    counts, mean = count_rows(column, old.edges), 0.0
    if column.kind != Kind.CATEGORY and counts.any():
        mean = float(table_sums.moments(column.numbers())[1, 0])
    return Tally(counts, len(column.data) - int(counts.sum()), mean)


def join_tallies(parts: Sequence[Tally]) -> Tally:
    counts = np.sum([part.counts for part in parts], axis=0)
    observed = max(counts.sum(), 1)
    mean = sum(part.counts.sum() / observed * part.mean for part in parts)
    return Tally(counts, sum(part.missing for part in parts), float(mean))


def measure_drift(
    old_sizes: pd.Series,
    new_sizes: np.ndarray,
    names: pd.Series,
    columns: list[tuple[Variable, Tally]],
    numbers: pd.DataFrame,
    baseline: Callable[[str], Baseline],
    problems: list[str],
) -> Drift:
    """Compare new `columns` with the fit. `numbers` has their lines of the profile."""
    shares = {
        "name": names,
        "old": old_sizes / old_sizes.sum(),
        "new": new_sizes / new_sizes.sum(),
        "rows": new_sizes,
    }
    lines = {line.variable: line for line in numbers.itertuples()}
    found = pd.DataFrame(
        [_compare(x, new, baseline(x.name), lines.get(x.name)) for x, new in columns],
        pd.Index([x.name for x, _ in columns], name="column"),
        ["psi", "moved", "change"],
    ).sort_values("psi", ascending=False, kind="stable")
    psi, has_moved = _stability_index(old_sizes.to_numpy(), new_sizes)
    return Drift(pd.DataFrame(shares), psi, has_moved, found, problems)


def _stability_index(old: np.ndarray, new: np.ndarray) -> tuple[float, bool]:
    """Return the index of two sets of counts, and whether it shows a move."""
    used = old + new > 0
    old, new = old[used], new[used]
    if not old.any():
        return 0.0, False
    # An empty bin counts as half a row, but its share never exceeds the other set's.
    p, q = old / old.sum(), new / new.sum()
    p = np.where(p > 0, p, np.minimum(0.5 / old.sum(), q))
    q = np.where(q > 0, q, np.minimum(0.5 / new.sum(), p))
    psi = float((q - p) @ np.log(q / p))
    # Unlike Pearson's test, the likelihood-ratio test tolerates one row in a rare bin.
    table = np.array([old, new], float)  # products of large counts overflow int64
    expected = np.outer(table.sum(axis=1), table.sum(axis=0)) / table.sum()
    seen = table > 0
    statistic = 2 * np.sum(table[seen] * np.log(table[seen] / expected[seen]))
    return psi, new.sum() > 1 and _is_move(psi, statistic, len(old) - 1)


def _is_move(psi: float, chi2: float, df: int) -> bool:
    return bool(psi >= _MODERATE and scipy.special.chdtrc(df, chi2) < _CHANCE)


def _compare(column: Variable, new: Tally, old: Baseline, line: tuple | None) -> tuple:
    """Return a column's index, whether it has moved, and its largest change."""
    counts = new.counts
    before = np.append(old.counts, old.missing)
    after = np.append(counts, new.missing)
    psi, moved = _stability_index(before, after)
    p, q = before / max(before.sum(), 1), after / after.sum()
    largest = int(np.argmax(np.abs(q - p)))
    is_category = column.kind == Kind.CATEGORY
    if not is_category and abs(q - p)[-1] >= abs(q - p)[largest] * 0.99 > 0:
        largest = len(counts)
    shares = f"from {show_share(p[largest])} to {show_share(q[largest])} of the rows"
    if largest == len(counts) or not counts.any():
        unknown = "missing or unseen" if column.levels else "missing"
        shares = f"from {show_share(p[-1])} to {show_share(q[-1])} of the rows"
        return psi, moved, f"{unknown} values went {shares}"
    if is_category and column.levels:
        return psi, moved, f"{column.levels[largest]!r} went {shares}"
    return _compare_means(new, old, line, psi, moved)


def _compare_means(
    new: Tally, old: Baseline, line: Any, psi: float, moved: bool
) -> tuple:
    mean, observed = new.mean, int(new.counts.sum())
    if line is None:
        return psi, moved, "the fitted mean is not known"
    if not old.edges and line.overall_sd > 0:
        # Without bins, take the index of two normal distributions of equal spread.
        shift = min(abs(mean - line.overall) / line.overall_sd, 1e6) ** 2
        chi2 = shift / (1 / observed + 1 / max(sum(old.counts), 1))
        psi, moved = (
            psi + shift,
            moved or (observed > 1 and _is_move(shift, chi2, 1)),
        )
    before, after = (show_figure(line, figure) for figure in (line.overall, mean))
    return psi, moved, f"the mean went from {before} to {after}"
