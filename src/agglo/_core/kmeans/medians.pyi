import numpy as np
from numpy.typing import ArrayLike

from agglo._core.kmeans.points import ScaledRows
from agglo._core.runtime.threads import Team

def update_medians(
    points: ScaledRows,
    labels: np.ndarray,
    clusters: ArrayLike,
    centres: np.ndarray,
    team: Team,
) -> np.ndarray: ...
