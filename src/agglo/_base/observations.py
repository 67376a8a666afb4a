"""Read an argument that is either rows or distances. All functions use this module."""

import math
import sys
import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from agglo._base.checks import as_floats, in_bands
from agglo._base.forms import Form, form_of, form_of_sparse
from agglo._base.metrics import (
    MATRIX_BIT_METRICS,
    Metric,
    check_options,
    metric_name,
    read_missing,
)
from agglo._base.points import as_floats_or_bits
from agglo._base.row_view import is_large
from agglo._base.sparse import as_sparse_rows, is_sparse
from agglo._base.sparse_points import read_sparse_rows
from agglo.tables.alignment import align_options, align_square
from agglo.tables.frames import column_names, row_index

# The metrics under which large float16 rows are read without a copy.
_FLOAT16_METRICS = ("euclidean", "sqeuclidean", "cosine", "correlation")
_ROWS_OR_DISTANCES = (
    'If it holds distances, pass metric="precomputed". If it holds rows of '
    'observations, pass metric="euclidean".'
)
_DOUBTS = {
    Form.DISTANCES: (
        "looks suspiciously like an uncondensed distance matrix, but is read as rows "
        'of observations. If it holds distances, pass metric="precomputed".'
    ),
    Form.ASYMMETRIC: (
        "looks like distances that differ by direction or fill only one triangle, but "
        f"is read as rows. Distances must be symmetric. {_ROWS_OR_DISTANCES}"
    ),
    Form.SIMILARITIES: (
        "looks like a matrix of similarities, but is read as rows. Convert it to "
        f"distances, as in 1 - s. {_ROWS_OR_DISTANCES}"
    ),
}


@dataclass(slots=True)
class Observations:
    """`n` observations, whose values are checked only when they are opened."""

    # From `as_floats_or_bits`: rows, or a condensed or square matrix of distances.
    # Sparse rows are SparseRows, without their empty columns.
    values: Any
    n: int
    # A function, or a metric's main name. It is "precomputed" for any distances.
    metric: Metric
    # They include `missing` only if it is "pairwise", and a value is missing.
    options: dict[str, Any]
    # The argument's name and its column names, for messages.
    name: str = "y"
    columns: Any = None
    # The labels of rows that have missing values, if the table has an index.
    index: Any = None

    @property
    def are_distances(self) -> bool:
        return self.metric == "precomputed"


def read_observations(
    y: ArrayLike,
    metric: Metric | None,
    options: dict[str, Any],
    name: str = "y",
    as_scipy: bool = False,
    keeps_float16: bool = False,
) -> Observations:
    """Decide whether `y` is rows or distances, and check its shape and the options.

    A `metric` of None means Euclidean, but then a square matrix of distances is
    refused. With `as_scipy`, such a matrix only gets a warning.

    With `keeps_float16`, float16 rows stay float16 if `points_in_place` can read them.
    Other float16 rows become float32.
    """
    if metric is None:
        if type(y) is np.ndarray and y.ndim == 1 and not options:  # for tiny inputs
            values = as_floats(y, name)
            n = count_observations(values, name)
            return Observations(values, n, "precomputed", options, name)
        kind: Metric = "euclidean"
    else:
        kind = metric if callable(metric) else metric_name(metric)
    if not callable(kind) and ("missing" in options or kind == "nan_euclidean"):
        return _read_incomplete(y, metric, kind, options, name, as_scipy)
    if type(y) is not np.ndarray and is_sparse(y):
        return _read_sparse(y, kind, options, name, metric is None and not as_scipy)
    if type(y) is not np.ndarray and metric in (None, "precomputed") and not as_scipy:
        y = y if options else align_square(y)
    is_float16 = keeps_float16 and not options and not callable(kind) and _is_float16(y)
    if is_float16 and not (kind in _FLOAT16_METRICS and _can_stay(y)):
        y, is_float16 = in_bands(lambda band: band, np.asarray(y), np.float32), False
    if metric is not None and not options and kind in MATRIX_BIT_METRICS:
        values = as_floats_or_bits(y, name, kind, True)
    elif is_float16:
        values = np.asarray(y)
    else:
        values = as_floats(y, name)
    if values.ndim == 1:
        n, kind = count_observations(values, name), "precomputed"
    elif values.ndim != 2:
        raise ValueError(
            f"{name} must be a condensed matrix (1-D) or a table (2-D), "
            f"but has shape {values.shape}."
        )
    else:
        n, d = values.shape
        if kind == "precomputed" and (n != d or n < 2):
            raise ValueError(
                f'With metric="precomputed", {name} must be a square matrix of at '
                f"least two observations, but has shape {values.shape}."
            )
        if n == d and kind != "precomputed":
            if metric is None and not as_scipy:
                _doubt(form_of(values), n, name)
            elif as_scipy or kind != "euclidean":
                warn_if_distances(values, name)
    if options and kind == "precomputed":
        refuse_options(options)
    if not callable(kind) and kind != "precomputed":
        check_options(kind, options)
    columns = None if values is y else column_names(y)
    if columns is not None and not callable(kind):
        options = align_options(options, y)
    return Observations(values, n, kind, options, name, columns)


def _read_incomplete(
    y: Any,
    metric: Metric | None,
    kind: str,
    options: dict[str, Any],
    name: str,
    as_scipy: bool,
) -> Observations:
    """Read rows that may have missing values. Complete ones take the usual routes."""
    if kind == "precomputed" and options["missing"] is not None:
        refuse_options(options)
    kind, options = read_missing(kind, options)
    is_pairwise = options.pop("missing", None)
    if is_pairwise:
        check_dense(y, name)
    given = read_observations(y, metric and kind, options, name, as_scipy)
    if not is_pairwise or given.are_distances:
        return given
    if np.isnan(given.values.min(initial=0)):
        given.options, given.index = {"missing": "pairwise"}, row_index(y)
    return given


def check_dense(y: Any, name: str) -> None:
    """Refuse a sparse matrix under missing="pairwise"."""
    if is_sparse(y):
        raise ValueError(
            f'missing="pairwise" needs a dense table with NaN for each missing value, '
            f"but {name} is a sparse matrix, in which a value that is not stored is 0."
        )


def _is_float16(y: Any) -> bool:
    """Say whether this is a float16 table that is not square, and so holds rows."""
    if type(y) not in (np.ndarray, np.memmap) or y.itemsize != 2:
        return False
    return y.dtype == np.float16 and y.ndim == 2 and len(y) != y.shape[1]


def _can_stay(rows: Any) -> bool:
    return rows.flags.c_contiguous and rows.flags.aligned and is_large(rows)


def _read_sparse(
    y: Any, metric: Metric, options: dict[str, Any], name: str, doubts: bool
) -> Observations:
    """Read sparse rows. With `doubts`, they must not look like a graph's distances."""
    if options and not callable(metric):
        check_options(metric, options)
    rows, kind = read_sparse_rows(y, name, metric, options)
    if doubts and isinstance(rows, np.ndarray):
        _doubt(form_of(rows), len(rows), name)
    elif doubts and y.shape[0] == y.shape[1]:
        _doubt(form_of_sparse(as_sparse_rows(y, name)), len(rows), name)
    return Observations(rows, len(rows), kind, {}, name)


def refuse_options(options: dict[str, Any]) -> None:
    """Refuse the options of a metric when the input is distances."""
    raise TypeError(
        f"Got the unexpected arguments {sorted(options)}. Options of a metric "
        "apply only to rows of observations."
    )


def count_observations(condensed: np.ndarray, name: str = "y") -> int:
    """Return the n for which `condensed` holds all n(n-1)/2 pairs."""
    n = (1 + math.isqrt(1 + 8 * condensed.size)) // 2
    if n < 2:
        raise ValueError(f"{name} is empty: at least two observations are needed.")
    if n * (n - 1) // 2 != condensed.size:
        raise ValueError(
            f"{name} has {condensed.size} distances, but {n} observations have "
            f"{n * (n - 1) // 2} and {n + 1} have {n * (n + 1) // 2}. "
            "Pass the output of pdist, or a 2-D array of observations."
        )
    return n


def warn_if_distances(rows: np.ndarray, name: str) -> None:
    """Warn, as SciPy does, if rows from `as_floats` are a square distance matrix."""
    if form_of(rows) is Form.DISTANCES:
        warn_at_caller(f"{name} {_DOUBTS[Form.DISTANCES]}")


def _doubt(form: Form, n: int, name: str) -> None:
    # Two rows, such as (0, 1) and (1, 0), can easily have any form by chance.
    is_sure = n > 2
    if form is Form.DISTANCES and is_sure:
        raise ValueError(
            f"{name} is square and symmetric with a zero diagonal, like a matrix of "
            f"distances. {_ROWS_OR_DISTANCES}"
        )
    if form is Form.DISTANCES or (form in _DOUBTS and is_sure):
        warn_at_caller(f"{name} {_DOUBTS[form]}")


def warn_at_caller(message: str) -> None:
    """Give a `ClusterWarning` that points at the line which called agglo."""
    from scipy.cluster.hierarchy import ClusterWarning

    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_globals.get("__name__", "").startswith("agglo."):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, ClusterWarning, stacklevel=level)
