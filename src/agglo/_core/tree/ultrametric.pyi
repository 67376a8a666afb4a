import numpy as np

from agglo._core.runtime.threads import Team

def join_heights(Z: np.ndarray, starts: np.ndarray, team: Team) -> np.ndarray: ...
def correlation(
    x: np.ndarray, x_scale: float, y: np.ndarray, y_scale: float, team: Team
) -> float: ...
