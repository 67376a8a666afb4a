import numpy as np

from agglo._core.kmeans.points import Points
from agglo._core.runtime.threads import Team

def total_costs(
    points: Points,
    labels: np.ndarray,
    centres: np.ndarray,
    middle: np.ndarray,
    team: Team,
) -> np.ndarray: ...
def row_costs(
    points: Points, labels: np.ndarray, centres: np.ndarray, team: Team
) -> np.ndarray: ...
def distances(points: Points, centres: np.ndarray, team: Team) -> np.ndarray: ...
