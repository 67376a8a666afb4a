import numpy as np

from agglo._core.kmeans.points import ScaledRows
from agglo._core.runtime.threads import Team

def plus_plus(points: ScaledRows, k: int, seed: int, team: Team) -> np.ndarray: ...
def uniforms(seed: int, first: int, count: int) -> np.ndarray: ...
