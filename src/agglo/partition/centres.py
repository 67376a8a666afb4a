"""Check centres, and label or measure rows by them once."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from agglo._base.checks import as_floats, check_finite, check_table
from agglo._base.limits import require_memory
from agglo._base.sparse import SparseRows, as_sparse_rows, is_sparse
from agglo._core.kmeans import costs, lloyd, sparse_labels
from agglo._core.kmeans.points import ScaledRows
from agglo._core.runtime.threads import Team
from agglo.partition.backend import check_magnitude, unscale
from agglo.partition.rows import Rows, as_dense, survey_rows
from agglo.partition.sparse import check_room

# The squares of smaller values could underflow, unless they are first scaled up.
_TINY, _SCALE_UP = 2.0**-400, 2.0**700


def as_centres(centres: ArrayLike, name: str) -> tuple[np.ndarray, float]:
    """Return a checked float64 copy of `centres`, and its largest magnitude."""
    if is_sparse(centres):  # such as a few of the rows
        centres = as_dense(as_sparse_rows(centres, name))
    table = as_floats(centres, name).astype(np.float64)
    check_table(table, name)
    return table, check_magnitude(check_finite(table, name), name)


def check_width(d: int, centres: np.ndarray, name: str) -> None:
    """Refuse centres that do not have the rows' d columns."""
    if centres.shape[1] != d:
        raise ValueError(f"X has {d} columns, but {name} has {centres.shape[1]}.")


def _labeller(
    points: ScaledRows, centres: np.ndarray, team: Team
) -> sparse_labels.Labeller:
    check_room(len(centres), centres.shape[1], 1)
    return sparse_labels.Labeller(points, len(centres), team.size)


def label_once(
    points: ScaledRows, centres: np.ndarray, team: Team
) -> np.ndarray | None:
    """Return each row's nearest centre, or None if a distance is not finite."""
    if isinstance(points.rows, SparseRows):
        return _labeller(points, centres, team).labels(centres, team)
    state = lloyd.Assignment(points, len(centres), 0, None, team.size)
    return state.labels if state.assign(points, centres, team) else None


def _label(
    rows: Rows, centres: np.ndarray, cityblock: bool, team: Team, columns: Any
) -> tuple[np.ndarray, float]:
    """Return the labels, and a magnitude by which the rows can be scaled."""
    reach = _reach(rows, centres, cityblock)
    labels = label_once(ScaledRows(rows, None, reach, cityblock), centres, team)
    while labels is None:
        reach = _largest(rows, columns)
        labels = label_once(ScaledRows(rows, None, reach, cityblock), centres, team)
    return labels, reach


def _reach(rows: Rows, centres: np.ndarray, cityblock: bool) -> float:
    """Return the magnitude to scale by. For dense rows it is that of the centres."""
    reach = float(max(-centres.min(), centres.max()))
    if not isinstance(rows, SparseRows):
        return reach
    if cityblock:
        raise ValueError("k-medians takes no sparse matrix. Pass X.toarray().")
    return max(reach, _largest(rows, None))


def _largest(rows: Rows, columns: Any) -> float:
    return check_magnitude(survey_rows(rows, Team(), columns), "X")


def label_rows(
    rows: Rows,
    centres: np.ndarray,
    cityblock: bool,
    team: Team,
    columns: Any = None,
) -> np.ndarray:
    """Label unchecked rows. A value that is not finite is found while labelling."""
    return _label(rows, centres, cityblock, team, columns)[0]


def least_costs(
    rows: Rows, centres: np.ndarray, cityblock: bool, team: Team, columns: Any
) -> np.ndarray:
    """Return each row's squared or cityblock distance to its nearest centre."""
    labels, reach = _label(rows, centres, cityblock, team, columns)
    found = costs.row_costs(
        ScaledRows(rows, None, reach, cityblock), labels, centres, team
    )
    return unscale(found, reach, cityblock)


def all_distances(
    rows: Rows, centres: np.ndarray, cityblock: bool, team: Team, columns: Any
) -> np.ndarray:
    """Return each row's distance to each centre."""
    require_memory(
        len(rows) * len(centres) * getattr(rows, "itemsize", 8),
        f"A table of {len(rows):,} x {len(centres):,} distances",
        "Pass fewer rows at a time.",
    )
    if isinstance(rows, SparseRows):
        points = ScaledRows(rows, None, _reach(rows, centres, cityblock))
        return _labeller(points, centres, team).distances(centres, team)
    if 0 < np.abs(centres).max() < _TINY and _largest(rows, columns) < _TINY:
        scaled = rows.astype(np.float64) * _SCALE_UP, centres * _SCALE_UP
        return all_distances(*scaled, cityblock, team, columns) / _SCALE_UP
    found = costs.distances(ScaledRows(rows, None, 1, cityblock), centres, team)
    if not np.isfinite(found[:, 0]).all():
        _largest(rows, columns)
    return found
