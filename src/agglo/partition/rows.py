"""Operations on rows, which work for both dense and sparse tables."""

from dataclasses import replace
from typing import Any

import numpy as np

from agglo._base.checks import as_floats, check_finite, check_table
from agglo._base.observations import Observations
from agglo._base.sparse import SparseRows, as_sparse_rows, is_sparse
from agglo._core.distance import scan
from agglo._core.kmeans import directions
from agglo._core.kmeans.points import ScaledRows
from agglo._core.runtime.threads import Team
from agglo.tables.frames import column_names

Rows = np.ndarray | SparseRows


def read_table(X: Any) -> Rows:
    """Return a table that is not empty. Only a sparse one's values are checked."""
    if isinstance(X, SparseRows):
        return X
    if is_sparse(X):
        return as_sparse_rows(X)
    check_table(rows := as_floats(X, "X"), "X")
    return rows


def survey_rows(rows: Rows, team: Team, columns: Any = None) -> float:
    """Refuse missing and infinite values; return the largest magnitude."""
    if isinstance(rows, SparseRows):
        return float(max(-rows.values.min(initial=0), rows.values.max(initial=0)))
    lowest, highest, _, bad = scan.survey(rows.reshape(-1), team)
    if bad >= 0:
        check_finite(rows, "X", columns)
    return max(-lowest, highest)


def take(rows: Rows, positions: np.ndarray) -> Rows:
    """Return some rows, in the form that they have."""
    return rows.take(positions) if isinstance(rows, SparseRows) else rows[positions]


def take_observations(given: Observations, positions: np.ndarray) -> Observations:
    """Return some rows, or the condensed matrix of the distances among them."""
    if not given.are_distances:
        return replace(given, values=take(given.values, positions), n=len(positions))
    first, second = (positions[side] for side in np.triu_indices(len(positions), 1))
    i, j = np.minimum(first, second), np.maximum(first, second)
    if given.values.ndim == 2:
        values = given.values[i, j]
    else:
        values = given.values[given.n * i - i * (i + 3) // 2 + j - 1]
    return replace(given, values=values, n=len(positions))


def as_dense(rows: Rows) -> np.ndarray:
    """Return the few rows that are to be centres as an array."""
    return rows.to_scipy().toarray() if isinstance(rows, SparseRows) else rows


def drop_empty_columns(
    rows: SparseRows, centres: np.ndarray | None
) -> tuple[SparseRows, np.ndarray | None]:
    """Drop unused columns. Return the rows, and the kept columns if any was dropped.

    A centre has a value in each column, and hashed features leave most columns empty.
    """
    is_used = np.zeros(rows.shape[1], bool)
    is_used[rows.columns] = True
    if centres is not None and not is_used.all():
        is_used |= centres.any(axis=0)
    is_used[0] = True  # so that one is left
    if is_used.all():
        return rows, None
    kept = np.flatnonzero(is_used)
    numbers = np.zeros(len(is_used), np.int32)
    numbers[kept] = np.arange(len(kept))
    shape = len(rows), len(kept)
    return SparseRows(rows.values, numbers[rows.columns], rows.starts, shape), kept


def normalise(rows: Rows, team: Team) -> tuple[Any, np.ndarray]:
    """Divide finite rows by their lengths, and mark the rows whose length is 0."""
    values, is_zero = directions.unit_values(ScaledRows(rows, None, 1), team)
    return rows.with_values(values) if isinstance(rows, SparseRows) else values, is_zero


def as_directions(rows: Rows, name: str, team: Team) -> Any:
    """Divide finite rows by their lengths, or refuse a row of zeros."""
    units, is_zero = normalise(rows, team)
    if count := np.count_nonzero(is_zero):
        advice = f"the {count:,} such rows" if count > 1 else "that row"
        raise ValueError(
            f"The cosine distance is undefined for row {is_zero.argmax()} of {name}, "
            f"whose values are all zero. Drop {advice} or choose another metric."
        )
    return units


def read_directions(X: Any, team: Team) -> Rows:
    """Check a table, and return its rows divided by their lengths."""
    survey_rows(rows := read_table(X), team, column_names(X))
    return as_directions(rows, "X", team)
