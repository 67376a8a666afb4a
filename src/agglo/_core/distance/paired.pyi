import numpy as np

from agglo._core.runtime.threads import Team

def paired_distances(
    rows: np.ndarray,
    metric: int,
    weights: np.ndarray | None,
    first: np.ndarray,
    second: np.ndarray,
    team: Team,
) -> np.ndarray: ...
