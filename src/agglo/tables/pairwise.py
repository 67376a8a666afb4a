"""`pdist`: the distances between all pairs of rows."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from agglo._base.checks import as_array, as_floats, check_table
from agglo._base.distances import as_points, pack, unscale
from agglo._base.forms import condensed_index
from agglo._base.incomplete import IncompleteRows
from agglo._base.limits import require_memory
from agglo._base.metrics import (
    BIT_METRICS,
    Metric,
    check_options,
    metric_name,
    read_missing,
)
from agglo._base.observations import Observations, check_dense
from agglo._base.points import as_floats_or_bits, unchecked_points
from agglo._base.scipy_metrics import ScipyMetric, scipy_pdist
from agglo._base.sparse import SparseRows, is_sparse
from agglo._base.sparse_points import read_sparse_rows, unchecked_sparse_points
from agglo._base.work import start_team
from agglo._core.runtime.threads import Team
from agglo.tables.alignment import align_options
from agglo.tables.frames import column_names, row_index

# Under this many pairs times columns, a call takes about as long as starting a thread.
_TINY = 100_000
# The kernels pad the rows to a panel of up to 16. With very few rows and very many
# columns, the padding costs more than the kernels gain.
_FEW_ROWS, _MANY_COLUMNS = 12, 1500


def pdist(
    X: ArrayLike,
    metric: Metric = "euclidean",
    *,
    out: np.ndarray | None = None,
    n_jobs: int | None = None,
    progress: bool | None = None,
    **options: Any,
) -> np.ndarray:
    """Return the distance of each pair of rows, as `scipy.spatial.distance.pdist` does.

    Parameters
    ----------
    X : array_like or sparse matrix of shape (n, d)
        A table with a row for each observation. It is not changed.
    metric : str or callable
        Any metric of SciPy's `pdist`, or a function of two rows. As in `linkage`, it
        can also be "spearman", "nan_euclidean" or "haversine".
    out : ndarray, optional
        A C-contiguous float64 vector of n(n - 1)/2 values, to hold the result.
    n_jobs, progress
        As for `linkage`.
    **options
        Passed to the metric, such as ``p=3`` for "minkowski", or the weights `w`.
        ``missing="pairwise"`` compares two rows on the columns that both have.

    Returns
    -------
    ndarray of shape (n(n - 1)/2,)
        The condensed matrix, in float64: pairs (0, 1), (0, 2), ..., (1, 2), and so on.

    Notes
    -----
    The result equals SciPy's bit for bit. Unlike `linkage`, this function accepts
    missing values and undefined distances. They give NaN or infinity, as in SciPy. With
    ``missing="pairwise"``, however, a pair that shares too few columns is an error.

    Sparse rows must not hold infinity. Their metric must be euclidean, sqeuclidean,
    cosine, cityblock or jaccard. The result equals that of dense rows, within rounding.

    It takes O(n²d) time, and memory for the result and one or two copies of `X`.

    Examples
    --------
    >>> pdist([[0, 0], [3, 4], [3, 0]])
    array([5., 3., 4.])
    """
    if options:  # SciPy accepts None for these arrays under any metric
        absent = [name for name in ("w", "V", "VI") if options.get(name, 0) is None]
        options = {name: options[name] for name in options if name not in absent}
    kind = metric_name(metric)
    is_function = callable(metric)
    if not is_function and ("missing" in options or kind == "nan_euclidean"):
        keeps_nan = options.get("missing") is None  # as scikit-learn's metric does
        kind, options = read_missing(kind, options)
        if "missing" in options:
            with start_team("pdist", n_jobs, progress) as team:
                return _on_shared_columns(X, kind, out, keeps_nan, team)
    if is_sparse(X):
        (rows, kind), options = read_sparse_rows(X, "X", metric, options, True), {}
        if isinstance(rows, SparseRows):
            out = _check_or_make(out, len(rows))
            with start_team("pdist", n_jobs, progress) as team:
                if len(out):
                    _condense_sparse(rows, kind, out, team)
            return out
    elif is_function:
        rows = as_array(X, "X")  # the function may need text or integers
    else:
        check_options(kind, options)
        options = align_options(options, X)
        rows = as_floats_or_bits(X, "X", kind, kind in BIT_METRICS and not options)
    if rows.ndim != 2:
        raise ValueError(
            "X must be a 2-D table with a row for each observation, but has shape "
            f"{rows.shape}. For one variable, pass X.reshape(-1, 1)."
        )
    n, d = rows.shape
    out = _check_or_make(out, n)
    is_mostly_padding = n < _FEW_ROWS and d > _MANY_COLUMNS and rows.dtype != bool
    if kind in ("spearman", "haversine") and not is_function:  # which SciPy lacks
        if n < 2:
            return out
        check_table(rows, "X")
    elif n < 2 or d == 0 or is_mostly_padding:
        return scipy_pdist(rows, metric if is_function else kind, out=out, **options)

    points = (
        None if is_function else unchecked_points(rows, kind, options, column_names(X))
    )
    # Counting the cores would take much of the time of a small call.
    is_tiny = len(out) * d < _TINY and not (is_function or progress) and n_jobs is None
    if is_tiny and not points:
        return scipy_pdist(rows, kind, out=out, **options)
    with Team() if is_tiny else start_team("pdist", n_jobs, progress) as team:
        if points:
            pack(points, team).condense(out, team, 1)
        else:
            ScipyMetric(rows, metric, options, as_scipy=True).condense(out, team, 1)
    return out


def _condense_sparse(rows: SparseRows, kind: str, out: np.ndarray, team: Team) -> None:
    """Write the distances. A row with NaN gets NaN, but Jaccard reads NaN as 1."""
    incomplete, n = [], len(rows)
    if kind != "jaccard" and (is_nan := np.isnan(rows.values)).any():
        incomplete = np.unique(rows.owners[is_nan]).tolist()
        rows = rows.with_values(np.where(is_nan, 1, rows.values))
    pack(unchecked_sparse_points(rows, kind), team).condense(out, team, 1)
    offsets = condensed_index(n, np.arange(n), 0)
    for i in incomplete:
        out[offsets[:i] + i] = out[offsets[i] + i + 1 : offsets[i] + n] = np.nan


def _on_shared_columns(
    X: Any, kind: str, out: Any, keeps_nan: bool, team: Team
) -> np.ndarray:
    """Compute the distances under missing="pairwise"."""
    check_dense(X, "X")
    check_table(rows := as_floats(X, "X"), "X")
    given = Observations(rows, len(rows), kind, {}, "X", column_names(X), row_index(X))
    if not len(out := _check_or_make(out, given.n)):
        return out
    if np.isnan(rows.min()):
        metric = IncompleteRows(given, team, keeps_nan=keeps_nan)
        metric.condense(out, team, 1)
        return unscale(out, metric.exponent)
    points = as_points(given, team)
    assert points is not None
    pack(points, team).condense(out, team, 1)
    return unscale(out, points.exponent)


def _check_or_make(out: Any, n: int) -> np.ndarray:
    """Check `out`, or make an array, for the distances of n rows."""
    pairs = n * (n - 1) // 2
    if out is None:
        require_memory(
            8 * pairs,
            f"The distance matrix of {n:,} observations",
            "Use a sample, or pass the rows themselves to linkage.",
        )
        return np.empty(pairs)
    if not isinstance(out, np.ndarray):
        raise TypeError(f"out must be a NumPy array, not {type(out).__name__}.")
    if out.shape != (pairs,):
        raise ValueError(
            f"out must have shape {(pairs,)}, for {n} rows, but has shape {out.shape}."
        )
    if out.dtype != np.float64:
        raise ValueError(f"out must hold float64, not {out.dtype}.")
    if not out.flags.carray:
        raise ValueError("out must be C-contiguous, aligned and writable.")
    return out
