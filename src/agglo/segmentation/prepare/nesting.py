"""Find categories that repeat another in finer levels, as postcodes do towns.

Each shared level would count twice, and so get its own axis above the noise.
"""

import numpy as np

from agglo._core.table import table_sums
from agglo.segmentation.prepare.variables import POOL
from agglo.tables.columns import Column
from agglo.tables.kinds import Kind

# Categories of fewer levels may agree because they mark the same groups.
_MANY_LEVELS = 12
# Knowing the finer level leaves at most this share of the errors in guessing the other.
_ERRORS_LEFT = 0.05
# Most pairs are ruled out on the first sample. The second settles the others. A small
# sample overestimates λ, so it can only reject a pair. Its margin is for chance.
_FIRST_SAMPLE, _SECOND_SAMPLE, _MARGIN = 500, 20_000, 4


def find_nested(columns: list[Column], weights: np.ndarray | None) -> dict[str, str]:
    """Return the coarser category that each such category repeats, by their names."""
    categories = [
        x for x in reversed(columns) if x.kind is Kind.CATEGORY and len(x.levels) > 2
    ]
    nested: dict[str, str] = {}
    if not any(len(x.levels) > _MANY_LEVELS for x in categories):
        return nested
    sample = _Sample(categories, weights, _FIRST_SAMPLE)
    for place, fine in enumerate(categories):
        if len(fine.levels) <= _MANY_LEVELS:
            continue
        for other in np.flatnonzero(sample.predicted_by(place, _MARGIN)):
            coarse = categories[other]
            if other == place or coarse.name in nested:
                continue
            if _Sample([fine, coarse], weights, _SECOND_SAMPLE).predicted_by(0, 1)[1]:
                nested[fine.name] = coarse.name
                break
    return nested


class _Sample:
    """At most `size` evenly spaced rows of some categories."""

    def __init__(
        self, columns: list[Column], weights: np.ndarray | None, size: int
    ) -> None:
        rows = slice(None, None, len(columns[0].data) // size + 1)
        self.columns, self.levels = columns, max(len(x.levels) for x in columns)
        self.codes = np.array([x.data[rows] for x in columns], np.int32)
        count = self.codes.shape[1]
        self.weights = np.ones(count) if weights is None else weights[rows].copy()

    def predicted_by(self, place: int, margin: float) -> np.ndarray:
        """Flag the categories that one of them predicts (Goodman-Kruskal λ)."""
        groups, levels = self.codes[place], self.columns[place].levels
        pool = levels.index(POOL) if POOL in levels else -1
        rows = np.flatnonzero((groups >= 0) & (groups != pool))
        rows = rows[groups[rows].argsort(kind="stable")]
        left, before = table_sums.guessing_errors(
            self.codes, groups, rows, self.weights, self.levels
        )
        return left < margin * _ERRORS_LEFT * before
