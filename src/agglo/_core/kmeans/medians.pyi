import numpy as np

from agglo._core.kmeans.points import ScaledRows
from agglo._core.kmeans.starts import MedianFinder
from agglo._core.runtime.threads import Team

class Medians(MedianFinder):
    def __init__(self, points: ScaledRows, k: int, threads: int) -> None: ...

def overall_median(points: ScaledRows, guess: np.ndarray, team: Team) -> np.ndarray: ...
