"""Check centres, and label or measure rows by them once."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from agglo._base.checks import as_floats, check_finite, check_table
from agglo._base.limits import require_memory
from agglo._core.kmeans import costs, lloyd
from agglo._core.kmeans.points import ScaledRows
from agglo._core.runtime.threads import Team
from agglo.partition.backend import check_magnitude, unscale

# The squares of smaller values could vanish, unless they are first raised.
_TINY, _RAISE = 2.0**-400, 2.0**700


def as_centres(centres: ArrayLike, name: str) -> tuple[np.ndarray, float]:
    """Return a checked float64 copy of `centres`, and its largest magnitude."""
    table = as_floats(centres, name).astype(np.float64)
    check_table(table, name)
    return table, check_magnitude(check_finite(table, name), name)


def check_width(d: int, centres: np.ndarray, name: str) -> None:
    """Refuse centres that do not have the rows' d columns."""
    if centres.shape[1] != d:
        raise ValueError(f"X has {d} columns, but {name} has {centres.shape[1]}.")


def label_once(
    points: ScaledRows, centres: np.ndarray, team: Team
) -> np.ndarray | None:
    """Return each row's nearest centre, or None if a distance is not finite."""
    state = lloyd.Assignment(points, len(centres), 0, None, team.size)
    return state.labels if state.assign(points, centres, team) else None


def _label(
    rows: np.ndarray, centres: np.ndarray, cityblock: bool, team: Team, columns: Any
) -> tuple[np.ndarray, float]:
    """Return the labels, and a magnitude by which the rows can be scaled."""
    reach = float(np.abs(centres).max())
    labels = label_once(ScaledRows(rows, None, reach, cityblock), centres, team)
    while labels is None:
        reach = _largest(rows, columns)
        labels = label_once(ScaledRows(rows, None, reach, cityblock), centres, team)
    return labels, reach


def _largest(rows: np.ndarray, columns: Any) -> float:
    return check_magnitude(check_finite(rows, "X", columns), "X")


def label_rows(
    rows: np.ndarray,
    centres: np.ndarray,
    cityblock: bool,
    team: Team,
    columns: Any = None,
) -> np.ndarray:
    """Label rows not yet known to be finite: the labelling itself finds out."""
    return _label(rows, centres, cityblock, team, columns)[0]


def least_costs(
    rows: np.ndarray, centres: np.ndarray, cityblock: bool, team: Team, columns: Any
) -> np.ndarray:
    """Return each row's squared or cityblock distance to its nearest centre."""
    labels, reach = _label(rows, centres, cityblock, team, columns)
    found = costs.row_costs(
        ScaledRows(rows, None, reach, cityblock), labels, centres, team
    )
    return unscale(found, reach, cityblock)


def all_distances(
    rows: np.ndarray, centres: np.ndarray, cityblock: bool, team: Team, columns: Any
) -> np.ndarray:
    """Return each row's distance to each centre."""
    require_memory(
        len(rows) * len(centres) * rows.itemsize,
        f"A table of {len(rows):,} x {len(centres):,} distances",
        "Pass fewer rows at a time.",
    )
    if 0 < np.abs(centres).max() < _TINY and _largest(rows, columns) < _TINY:
        raised = rows.astype(np.float64) * _RAISE, centres * _RAISE
        return all_distances(*raised, cityblock, team, columns) / _RAISE
    found = costs.distances(ScaledRows(rows, None, 1, cityblock), centres, team)
    if not np.isfinite(found[:, 0]).all():
        _largest(rows, columns)
    return found
