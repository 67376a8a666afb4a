import numpy as np

from agglo._core.kmeans.points import Points
from agglo._core.runtime.threads import Team

def split_all(points: Points, team: Team) -> np.ndarray: ...
