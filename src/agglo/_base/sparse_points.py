"""Sparse rows made ready for the metrics that agglo computes on them."""

import math
from typing import Any

import numpy as np

from agglo._base.limits import require_memory
from agglo._base.metrics import Metric, metric_name, scaling_power
from agglo._base.points import (
    SAFE,
    Points,
    check_range,
    refuse_undefined,
    safe_exponent,
    simplify,
)
from agglo._base.sparse import SparseRows, as_sparse_rows
from agglo._core.distance import from_sparse
from agglo._core.runtime.threads import Team

_METRICS = ("euclidean", "sqeuclidean", "cosine", "cityblock", "jaccard")
# An entry takes 12 bytes by row and 12 by column, and a dense cell takes 8. So the
# dense form of a column or table is smaller if this share of its cells is not zero.
_FULL_SHARE = 1 / 3
# The rows without their frequent columns, the index, and NumPy's temporary arrays.
_BYTES_PER_ENTRY = 48


def read_sparse_rows(
    X: Any, name: str, metric: Metric, options: dict[str, Any], keeps_nan: bool = False
) -> tuple[SparseRows | np.ndarray, str]:
    """Check a sparse matrix and its metric. Return its smaller form, and the metric."""
    kind, left = simplify(metric_name(metric), options)
    if kind == "precomputed":
        raise ValueError(
            f'{name} is a sparse matrix with metric="precomputed", which is a graph. '
            "Only linkage accepts a graph. This function needs all the distances."
        )
    if callable(metric) or kind not in _METRICS or left:
        what = "a function" if callable(metric) else f"metric {kind!r}"
        what += f" with the options {sorted(left)}" if left else ""
        raise ValueError(
            f"{name} is a sparse matrix, whose metric must be one of "
            f"{', '.join(_METRICS)}, without options, not {what}. If it fits in "
            f"memory, pass {name}.toarray()."
        )
    rows = as_sparse_rows(X, name, compact=True, keeps_nan=keeps_nan)
    if len(rows.values) < _FULL_SHARE * math.prod(X.shape):
        return rows, kind
    if rows.shape != X.shape:
        rows = as_sparse_rows(X, name, keeps_nan=keeps_nan)
    return rows.to_scipy().toarray(), kind


def unchecked_sparse_points(rows: SparseRows, kind: str) -> Points:
    """Make rows ready without checks. As in SciPy, distances may be NaN or inf."""
    if kind == "jaccard":
        rows = rows.with_values(np.ones(len(rows.values)))
    return Points(rows, kind, 0)


def prepare_sparse_rows(rows: SparseRows, kind: str, name: str) -> Points:
    """Like `prepare_rows`: refuse undefined distances, and scale the rows."""
    if kind == "cosine":
        refuse_undefined(rows.counts == 0, "zero", kind, name)
    if kind == "jaccard" or not len(rows.values):
        return unchecked_sparse_points(rows, kind)
    sizes, power = np.abs(rows.values), scaling_power(kind) or 0
    tiniest = float(sizes.min())
    exponent = safe_exponent(float(sizes.max()), tiniest, SAFE // max(power, 1))
    if not exponent:
        return Points(rows, kind, 0)
    if kind == "cosine":
        shifts = np.frexp(np.maximum.reduceat(sizes, rows.starts[:-1]))[1]
        values = np.ldexp(rows.values, -shifts.repeat(rows.counts))
        return Points(rows.with_values(values), kind, 0)

    def largest() -> str:
        row = rows.starts.searchsorted(at := sizes.argmax(), "right") - 1
        return f"{rows.values[at]} in row {row}"

    check_range(tiniest, exponent, kind, name, largest)
    values = np.ldexp(rows.values, exponent)
    return Points(rows.with_values(values), kind, power * exponent)


def unit_sparse_rows(rows: SparseRows) -> SparseRows:
    """Return rows of length 1. None may be empty."""
    squares = np.bincount(rows.owners, rows.values * rows.values)
    return rows.with_values(rows.values / np.sqrt(squares).repeat(rows.counts))


def split_frequent(rows: SparseRows) -> tuple[SparseRows, np.ndarray]:
    """Return the rows without their frequent columns, and those columns as an array.

    Vector instructions read the array several times faster than they read an index.
    """
    n, need = len(rows), _BYTES_PER_ENTRY * len(rows.values)
    require_memory(need, "An index of these sparse rows", "Use a sample.")
    is_frequent = rows.frequencies >= _FULL_SHARE * n
    frequent = np.zeros((np.count_nonzero(is_frequent), n))
    if not len(frequent):
        return rows, frequent
    moves = is_frequent[rows.columns]
    numbers = (np.cumsum(is_frequent) - 1)[rows.columns[moves]]
    frequent[numbers, rows.owners[moves]] = rows.values[moves]
    starts = np.append(0, np.cumsum(stays := ~moves))[rows.starts]
    rest = SparseRows(rows.values[stays], rows.columns[stays], starts, rows.shape)
    return rest, frequent


def pack_sparse(points: Points, team: Team) -> from_sparse.FromSparse:
    """Index sparse rows, so that the kernels can compute their distances."""
    cost = 0.05 * points.depth  # nanoseconds
    return from_sparse.FromSparse(*split_frequent(points.rows), points.code, cost, team)
