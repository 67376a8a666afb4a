"""Find the fitted row that is nearest to each new one, by any metric."""

from functools import partial
from typing import Any

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist
from sklearn.utils import gen_batches

from agglo._base.limits import allowed_cores
from agglo._base.metrics import prepare_rows, unit_rows
from agglo._base.scipy_metrics import scipy_options
from agglo._core.runtime.threads import Team
from agglo.partition import nearest

# A k-d tree beats a scan from this many fitted rows, doubled for each column.
# The two break ties differently, so the number of new rows must not choose.
_ROWS_FOR_TREE = 400
_QUERIES = 2048


def nearest_rows(rows: np.ndarray, fitted: np.ndarray, metric: Any) -> np.ndarray:
    """Return a position in `fitted` for each of `rows`.

    `metric` is a name, or a function of two tables that returns their distances.
    """
    if callable(metric):
        return _scan(rows, fitted, metric)
    new, old = (prepare_rows(x, metric, {}, Team(), "X") for x in (rows, fitted))
    if new and old:
        if new.metric == "cosine":
            return _closest(unit_rows(new.rows), unit_rows(old.rows), 2, True)
        if power := {"cityblock": 1, "euclidean": 2, "sqeuclidean": 2}.get(new.metric):
            return _closest(rows, fitted, power, not (new.exponent or old.exponent))
    # Left to itself, SciPy would estimate a metric's scales from the new rows too.
    options = scipy_options(fitted, metric, {})
    return _scan(rows, fitted, partial(cdist, metric=metric, **options))


def _scan(rows: np.ndarray, fitted: np.ndarray, measure: Any) -> np.ndarray:
    found = np.empty(len(rows), np.intp)
    for batch in gen_batches(len(rows), 2**22 // fitted.size + 1):
        distances = np.asarray(measure(rows[batch], fitted))
        if (undefined := np.isnan(distances).any(axis=1)).any():
            row = batch.start + undefined.argmax()
            raise ValueError(f"The metric gives no distance for row {row} of X.")
        found[batch] = distances.argmin(axis=1)
    return found


def _closest(
    rows: np.ndarray, fitted: np.ndarray, power: int, squares_fit: bool
) -> np.ndarray:
    """Search by the cityblock or Euclidean distance, whose `power` is 1 or 2."""
    n, d = fitted.shape
    if not squares_fit or n >> d < _ROWS_FOR_TREE:
        return nearest(rows, fitted, "cityblock" if power == 1 else "euclidean")
    tree, cores = KDTree(fitted, 32, balanced_tree=False), allowed_cores()
    batches = gen_batches(len(rows), _QUERIES)
    return np.hstack([tree.query(rows[b], p=power, workers=cores)[1] for b in batches])
