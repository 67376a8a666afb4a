import numpy as np

from agglo._core.kmeans.points import ScaledRows
from agglo._core.kmeans.starts import Seeder
from agglo._core.runtime.threads import Team

class PlusPlus(Seeder):
    def __init__(self, points: ScaledRows, k: int, threads: int) -> None: ...

def plus_plus(points: ScaledRows, k: int, seed: int, team: Team) -> np.ndarray: ...
def uniforms(seed: int, first: int, count: int) -> np.ndarray: ...
