import numpy as np

from agglo._core.partition.points import Points
from agglo._core.team import Team

def split_all(points: Points, team: Team) -> np.ndarray: ...
