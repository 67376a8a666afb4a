import numpy as np

from agglo._core.kmeans.points import ScaledRows
from agglo._core.runtime.threads import Team

def unit_values(points: ScaledRows, team: Team) -> tuple[np.ndarray, np.ndarray]: ...
