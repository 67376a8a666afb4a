import numpy as np

from agglo._core.runtime.threads import Team

def distinct_edges(
    n: int, rows: np.ndarray, columns: np.ndarray, team: Team
) -> tuple[np.ndarray, np.ndarray]: ...
def locate(
    indptr: np.ndarray,
    indices: np.ndarray,
    rows: np.ndarray,
    columns: np.ndarray,
    team: Team,
) -> np.ndarray: ...
