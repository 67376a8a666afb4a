"""The ranks of the values within each row, for Spearman's correlation."""

import numpy as np

from agglo._base.checks import in_bands
from agglo._core.distance import from_incomplete


def sorting_order(rows: np.ndarray) -> np.ndarray:
    """Return the order of each row's values. Missing ones come last."""
    # NumPy sorts several times faster without NaN. Only unchecked rows have infinity.
    if np.isnan(rows).any() and not np.isposinf(rows).any():
        rows = np.where(np.isnan(rows), np.inf, rows)
    return rows.argsort(axis=1)


def centred_ranks(rows: np.ndarray) -> np.ndarray:
    """Return each value's rank minus the mean rank. Ties get their average rank.

    A row with a missing value becomes NaN.
    """

    def rank(band: np.ndarray) -> np.ndarray:
        band, ranks = np.ascontiguousarray(band, np.float64), np.empty(band.shape)
        from_incomplete.centre_ranks(band, sorting_order(band), ranks)
        ranks[np.isnan(band).any(axis=1)] = np.nan
        return ranks

    return in_bands(rank, rows)
