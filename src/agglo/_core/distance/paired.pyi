import numpy as np

from agglo._core.runtime.threads import Team

def to_angles(chords: np.ndarray) -> None: ...
def paired_distances(
    rows: np.ndarray,
    metric: int,
    weights: np.ndarray | None,
    first: np.ndarray,
    second: np.ndarray,
    team: Team,
) -> np.ndarray: ...
