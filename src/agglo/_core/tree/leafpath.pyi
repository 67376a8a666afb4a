import numpy as np

from agglo._core.runtime.threads import Team

def choose_swaps(
    Z: np.ndarray,
    distances: np.ndarray,
    leaves: np.ndarray,
    starts: np.ndarray,
    team: Team,
) -> np.ndarray: ...
