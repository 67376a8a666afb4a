"""Find the fitted row that is nearest to each new one, by any metric."""

import math
from collections.abc import Callable
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.spatial import KDTree
from sklearn.metrics.pairwise import paired_distances
from sklearn.utils import gen_batches

from agglo._base.checks import as_floats, check_finite
from agglo._base.distances import as_source
from agglo._base.incomplete import IncompleteRows
from agglo._base.observations import Observations, read_observations
from agglo._base.points import prepare_rows, unit_rows
from agglo._base.scipy_metrics import ScipyMetric
from agglo._base.work import count_threads, start_team
from agglo._core.runtime.threads import Team
from agglo.partition import nearest

# A k-d tree is faster than a scan from this many fitted rows, doubled for each column.
# The two break ties differently, so the choice must not depend on the new rows.
_ROWS_FOR_TREE = 400
# The k-d tree takes the new rows in batches, so that Ctrl-C can stop it between them.
_QUERIES = 2048
# `nearest` takes values up to 1e100, which is a little over 2 ** 332.
_LARGEST_EXPONENT = 332
# Pairs times columns in one call of a user's function.
_CELLS = 2**22
# The metrics that have both a search and a function for pairs of rows.
_PAIRED = ("euclidean", "cityblock", "cosine")


class WithOptions(NamedTuple):
    """A named metric that has options."""

    name: str
    options: dict[str, Any]


def split_options(metric: Any) -> tuple[Any, dict[str, Any]]:
    """Return a metric and its options separately."""
    return metric if isinstance(metric, WithOptions) else (metric, {})


def nearest_rows(
    rows: Any, fitted: Any, metric: Any, n_jobs: int | None, first: bool = False
) -> np.ndarray:
    """Return the position of the nearest row of `fitted`, for each of `rows`.

    If `first` is true, a tie goes to the lowest position.

    `metric` is a name, with or without options, or a function of two tables that
    returns their distances. If it is "precomputed", `rows` holds the distances.
    """
    rows, fitted, metric = _simplified(rows, fitted, metric)
    if not first and _may_search(rows, fitted, metric):
        closest = _search_by_norm(rows, fitted, metric, n_jobs)
        if closest is not None:
            return closest
    return _scan(rows, fitted, metric, n_jobs)[0]


def least_distances(
    rows: Any, fitted: Any, metric: Any, n_jobs: int | None
) -> np.ndarray:
    """Return numbers that are ordered as the distances to the nearest fitted row."""
    rows, fitted, metric = _simplified(rows, fitted, metric)
    may_search = metric in _PAIRED and _may_search(rows, fitted, metric)
    if may_search and len(fitted) >= _ROWS_FOR_TREE:
        closest = fitted[nearest_rows(rows, fitted, metric, n_jobs)]
        return paired_distances(
            rows.astype(float), closest.astype(float), metric=metric
        )
    return _scan(rows, fitted, metric, n_jobs)[1]


def _simplified(rows: Any, fitted: Any, metric: Any) -> tuple[Any, Any, Any]:
    """Return tables and a SciPy metric that give the same nearest rows, if possible."""
    kind, options = split_options(metric)
    if "missing" in options or kind in ("spearman", "haversine"):
        rows = as_floats(rows, "X")  # refuses sparse rows, as `fit` does
        if np.isnan(rows.min()) or np.isnan(fitted.min()):
            return rows, fitted, metric
        metric = kind
    if kind in ("spearman", "haversine"):
        new, old = (prepare_rows(x, kind, {}, Team(), "X") for x in (rows, fitted))
        assert new and old
        return new.rows, old.rows, "cosine" if kind == "spearman" else "euclidean"
    return rows, fitted, metric


def _are_dense(rows: Any, fitted: Any) -> bool:
    return isinstance(rows, np.ndarray) and isinstance(fitted, np.ndarray)


def _may_search(rows: Any, fitted: Any, metric: Any) -> bool:
    return _are_dense(rows, fitted) and isinstance(metric, str)


def _scan(
    rows: Any, fitted: Any, metric: Any, n_jobs: int | None
) -> tuple[np.ndarray, np.ndarray]:
    """Compare all pairs. Return the nearest rows, and their scaled distances."""
    n = rows.shape[0]
    found, least = np.empty(n, np.intp), np.empty(n)

    def choose(top: int, distances: np.ndarray) -> None:
        band = slice(top, top + len(distances))
        found[band], least[band] = distances.argmin(axis=1), distances.min(axis=1)

    if fitted is None and sparse.issparse(rows):
        least[:] = np.nan  # for a row that stores no distance
        for i, (start, stop) in enumerate(pairwise(rows.indptr.tolist())):
            if stop > start:
                choose(i, rows.data[np.newaxis, start:stop])
                found[i] = rows.indices[start + found[i]]
    elif fitted is None:
        choose(0, rows)
    elif callable(metric):
        for batch in gen_batches(n, _CELLS // max(fitted.size, fitted.shape[0]) + 1):
            choose(batch.start, np.asarray(metric(rows[batch], fitted)))
    else:
        with start_team("predict", n_jobs, False) as team:
            kind, options = split_options(metric)
            if "missing" in options:
                _each_incomplete_band(rows, fitted, kind, choose, team)
            elif _are_dense(rows, fitted):
                ScipyMetric(fitted, kind, options, rows).each_band(choose, team)
            else:
                _each_sparse_row(rows, fitted, metric, choose, team)
    if (is_undefined := np.isnan(least)).any():
        raise ValueError(
            f"The metric gives no distance for row {is_undefined.argmax()} of X."
        )
    return found, least


def _each_incomplete_band(
    rows: Any, fitted: Any, kind: str, use: Callable[..., None], team: Team
) -> None:
    """Call `use` with the distances of each band of rows. Skip undefined distances."""

    def use_defined(top: int, distances: np.ndarray) -> None:
        is_undefined = np.isnan(distances)
        distances[is_undefined & ~is_undefined.all(axis=1, keepdims=True)] = np.inf
        use(top, distances)

    both = Observations(
        np.vstack([fitted, rows]), len(fitted) + len(rows), kind, {}, "X"
    )
    IncompleteRows(both, team, keeps_nan=True).each_band(use_defined, team, len(fitted))


def _each_sparse_row(
    rows: Any, fitted: Any, metric: Any, use: Callable[..., None], team: Team
) -> None:
    """Call `use` with each row's distances. The kernels need both tables in one."""
    both = sparse.vstack([sparse.csr_array(rows), sparse.csr_array(fitted)], "csr")
    source = as_source(read_observations(both, *split_options(metric), "X"), team)
    distances = np.empty((1, fitted.shape[0]))
    for i in range(n := rows.shape[0]):
        source.row(i, n, distances[0])
        use(i, distances)


def _search_by_norm(
    rows: np.ndarray, fitted: np.ndarray, metric: str, n_jobs: int | None
) -> np.ndarray | None:
    """Search without SciPy, if the metric ranks rows as a norm does."""
    new, old = (prepare_rows(x, metric, {}, Team(), "X") for x in (rows, fitted))
    if new and old:
        if new.metric == "cosine":
            return _closest(unit_rows(new.rows), unit_rows(old.rows), 2, True, n_jobs)
        if power := {"cityblock": 1, "euclidean": 2, "sqeuclidean": 2}.get(new.metric):
            return _closest(
                rows, fitted, power, not (new.exponent or old.exponent), n_jobs
            )
    return None


def _closest(
    rows: np.ndarray,
    fitted: np.ndarray,
    power: int,
    squares_fit: bool,
    n_jobs: int | None,
) -> np.ndarray:
    """Search by the cityblock or Euclidean distance, whose `power` is 1 or 2."""
    n, d = fitted.shape
    largest = max(check_finite(rows, "X"), check_finite(fitted, "X"))
    if (shift := _LARGEST_EXPONENT - math.frexp(largest)[1]) < 0:
        rows, fitted = (np.ldexp(x, shift, dtype=float) for x in (rows, fitted))
        squares_fit = False  # the squares of the smallest values may now underflow
    if not squares_fit or n >> d < _ROWS_FOR_TREE:
        return nearest(
            rows, fitted, "cityblock" if power == 1 else "euclidean", n_jobs=n_jobs
        )
    tree, cores = KDTree(fitted, 32, balanced_tree=False), count_threads(n_jobs)
    batches = gen_batches(len(rows), _QUERIES)
    return np.hstack([tree.query(rows[b], p=power, workers=cores)[1] for b in batches])
