import numpy as np

from agglo._core.distance.source import Source
from agglo._core.runtime.threads import Team

class Subset(Source):
    def __init__(self, square: np.ndarray, points: np.ndarray) -> None: ...

def write_square(source: Source, out: np.ndarray, team: Team) -> None: ...
