"""Check centres, and label rows by them once."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from agglo._base.checks import as_floats, check_finite, check_table
from agglo._core.partition import assignment
from agglo._core.partition.points import Points
from agglo._core.team import Team
from agglo.partition.backend import check_magnitude


def as_centres(centres: ArrayLike, name: str) -> tuple[np.ndarray, float]:
    """Return a checked float64 copy of `centres`, and its largest magnitude."""
    table = as_floats(centres, name).astype(np.float64)
    check_table(table, name)
    return table, check_magnitude(check_finite(table, name), name)


def check_width(d: int, centres: np.ndarray, name: str) -> None:
    """Refuse centres that do not have the rows' d columns."""
    if centres.shape[1] != d:
        raise ValueError(f"X has {d} columns, but {name} has {centres.shape[1]}.")


def label_once(points: Points, centres: np.ndarray, team: Team) -> np.ndarray | None:
    """Return each row's nearest centre, or None if a distance is not finite."""
    state = assignment.Assignment(points, len(centres), 0, None, team.size)
    return state.labels if state.assign(points, centres, team) else None


def label_rows(
    rows: np.ndarray,
    centres: np.ndarray,
    cityblock: bool,
    team: Team,
    columns: Any = None,
) -> np.ndarray:
    """Label rows not yet known to be finite: the labelling itself finds out."""
    reach = float(np.abs(centres).max())
    labels = label_once(Points(rows, None, reach, cityblock), centres, team)
    while labels is None:
        reach = check_magnitude(check_finite(rows, "X", columns), "X")
        labels = label_once(Points(rows, None, reach, cityblock), centres, team)
    return labels
