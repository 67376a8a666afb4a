import numpy as np

from agglo._core.kmeans.points import ScaledRows
from agglo._core.runtime.threads import Team

def total_costs(
    points: ScaledRows,
    labels: np.ndarray,
    centres: np.ndarray,
    middle: np.ndarray,
    team: Team,
) -> np.ndarray: ...
def row_costs(
    points: ScaledRows, labels: np.ndarray, centres: np.ndarray, team: Team
) -> np.ndarray: ...
def distances(points: ScaledRows, centres: np.ndarray, team: Team) -> np.ndarray: ...
