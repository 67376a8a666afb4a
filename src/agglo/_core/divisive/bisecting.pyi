import numpy as np

from agglo._core.kmeans.points import ScaledRows
from agglo._core.runtime.threads import Team

def split_all(points: ScaledRows, team: Team) -> np.ndarray: ...
