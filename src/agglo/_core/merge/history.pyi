import numpy as np

from agglo._core.distances import Source
from agglo._core.team import Team

class History:
    def __init__(
        self,
        rows: np.ndarray,
        method: int,
        metric: int,
        first: np.ndarray | None,
        stored: Source | None,
        team: Team,
    ) -> None: ...
    def correct_edges(self, edges: np.ndarray, below: float) -> None: ...
    def correct(self, merges: np.ndarray, steps: np.ndarray) -> None: ...
