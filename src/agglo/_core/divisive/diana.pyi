import numpy as np

from agglo._core.distance.source import Source
from agglo._core.runtime.threads import Team

def split_all(source: Source, team: Team) -> np.ndarray: ...
