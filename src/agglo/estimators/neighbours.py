"""Find the fitted row that is nearest to each new one, by any metric."""

import math
from typing import Any

import numpy as np
from scipy.spatial import KDTree
from sklearn.utils import gen_batches

from agglo._base.checks import check_finite
from agglo._base.limits import allowed_cores
from agglo._base.points import prepare_rows, unit_rows
from agglo._base.scipy_metrics import ScipyMetric
from agglo._base.work import start_team
from agglo._core.runtime.threads import Team
from agglo.partition import nearest

# A k-d tree beats a scan from this many fitted rows, doubled for each column.
# The two break ties differently, so the number of new rows must not choose.
_ROWS_FOR_TREE = 400
_QUERIES = 2048
# `nearest` takes values up to 1e100, which is a little over 2 ** 332.
_LARGEST_EXPONENT = 332
# Pairs times columns in one call of a user's function.
_CELLS = 2**22


def nearest_rows(rows: np.ndarray, fitted: np.ndarray, metric: Any) -> np.ndarray:
    """Return a position in `fitted` for each of `rows`.

    `metric` is a name, or a function of two tables that returns their distances.
    """
    found = np.empty(len(rows), np.intp)

    def choose(top: int, distances: np.ndarray) -> None:
        is_undefined = np.isnan(distances).any(axis=1)
        best = np.where(is_undefined, -1, distances.argmin(axis=1))
        found[top : top + len(distances)] = best

    if callable(metric):
        for batch in gen_batches(len(rows), _CELLS // fitted.size + 1):
            choose(batch.start, np.asarray(metric(rows[batch], fitted)))
    elif (closest := _search_by_norm(rows, fitted, metric)) is not None:
        return closest
    else:
        with start_team("predict", None, False) as team:
            ScipyMetric(fitted, metric, {}, rows).each_band(choose, team)
    if found.min() < 0:
        raise ValueError(f"The metric gives no distance for row {found.argmin()} of X.")
    return found


def _search_by_norm(
    rows: np.ndarray, fitted: np.ndarray, metric: str
) -> np.ndarray | None:
    """Search without SciPy, if the metric ranks rows as a norm does."""
    new, old = (prepare_rows(x, metric, {}, Team(), "X") for x in (rows, fitted))
    if new and old:
        if new.metric == "cosine":
            return _closest(unit_rows(new.rows), unit_rows(old.rows), 2, True)
        if power := {"cityblock": 1, "euclidean": 2, "sqeuclidean": 2}.get(new.metric):
            return _closest(rows, fitted, power, not (new.exponent or old.exponent))
    return None


def _closest(
    rows: np.ndarray, fitted: np.ndarray, power: int, squares_fit: bool
) -> np.ndarray:
    """Search by the cityblock or Euclidean distance, whose `power` is 1 or 2."""
    n, d = fitted.shape
    largest = max(check_finite(rows, "X"), check_finite(fitted, "X"))
    if (shift := _LARGEST_EXPONENT - math.frexp(largest)[1]) < 0:
        rows, fitted = (np.ldexp(x, shift, dtype=float) for x in (rows, fitted))
        squares_fit = False  # those of the smallest values may now vanish
    if not squares_fit or n >> d < _ROWS_FOR_TREE:
        return nearest(rows, fitted, "cityblock" if power == 1 else "euclidean")
    tree, cores = KDTree(fitted, 32, balanced_tree=False), allowed_cores()
    batches = gen_batches(len(rows), _QUERIES)
    return np.hstack([tree.query(rows[b], p=power, workers=cores)[1] for b in batches])
