import numpy as np

from agglo._core.distances import Source
from agglo._core.team import Team

def split_all(source: Source, team: Team) -> np.ndarray: ...
