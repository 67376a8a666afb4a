import numpy as np

from agglo._core.distances import Source
from agglo._core.team import Team

def grow_tree(
    source: Source, merges: np.ndarray, team: Team, squared: bool
) -> None: ...
