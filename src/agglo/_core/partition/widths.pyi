import numpy as np

from agglo._core.distances import Source
from agglo._core.team import Team

def own_and_other(
    source: Source,
    starts: np.ndarray,
    clusters: np.ndarray,
    order: np.ndarray | None,
    team: Team,
) -> np.ndarray: ...
