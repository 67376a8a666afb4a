"""Find categories that repeat another in finer levels, as postcodes do towns.

Each shared level would count twice, and so get its own axis above the noise.
"""

from itertools import permutations

import numpy as np

from agglo._core.table import table_sums
from agglo.segmentation.prepare.variables import POOL
from agglo.tables.columns import Column
from agglo.tables.kinds import Kind

# Categories of fewer levels may agree because they mark the same groups.
_MANY_LEVELS = 12
# Knowing the finer level leaves at most this share of the errors in guessing the other.
_ERRORS_LEFT = 0.05
# Most pairs are ruled out on the first sample. The second settles the others.
_SAMPLES = 500, 20_000


def find_nested(columns: list[Column], weights: np.ndarray | None) -> dict[str, str]:
    """Return the coarser category that each such category repeats, by their names."""
    categories = [
        x for x in reversed(columns) if x.kind is Kind.CATEGORY and len(x.levels) > 2
    ]
    nested: dict[str, str] = {}
    for fine, coarse in permutations(categories, 2):
        is_open = fine.name not in nested and coarse.name not in nested
        if (
            is_open
            and len(fine.levels) > _MANY_LEVELS
            and _determines(fine, coarse, weights)
        ):
            nested[fine.name] = coarse.name
    return nested


def _determines(fine: Column, coarse: Column, weights: np.ndarray | None) -> bool:
    """Say whether one category's level predicts another's (Goodman-Kruskal λ)."""
    # A small sample overestimates λ, so it can only reject a pair. It is given a wide
    # margin for chance.
    for size, margin in zip(_SAMPLES, (4, 1), strict=True):
        rows = slice(None, None, len(fine.data) // size + 1)
        k, codes = len(fine.levels) + 1, np.ascontiguousarray(coarse.data[rows])
        groups = fine.data[rows].astype(np.int32) + 1
        shares = None if weights is None else np.ascontiguousarray(weights[rows])
        cells = table_sums.cross_table(codes, len(coarse.levels), shares, groups, k)[1:]
        if POOL in fine.levels:
            cells[fine.levels.index(POOL)] = 0
        totals = cells.sum(axis=0)
        errors = totals.sum() - cells.max(axis=1).sum()
        if errors >= margin * _ERRORS_LEFT * (totals.sum() - totals.max()):
            return False
    return True
