import numpy as np

from agglo._core.runtime.threads import Team

def bytes_needed(n: int, edges: int, d: int) -> int: ...
def merge(
    low: np.ndarray,
    high: np.ndarray,
    rows: np.ndarray,
    sizes: np.ndarray | None,
    merges: np.ndarray,
    team: Team,
    ceiling: float,
) -> int: ...
