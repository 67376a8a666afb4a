import numpy as np

from agglo._core.runtime.threads import Team

def bytes_needed(n: int, edges: int) -> int: ...
def merge(
    low: np.ndarray,
    high: np.ndarray,
    distances: np.ndarray,
    averages: bool,
    sizes: np.ndarray | None,
    merges: np.ndarray,
    team: Team,
    ceiling: float,
) -> int: ...
