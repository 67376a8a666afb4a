import numpy as np

from agglo._core.distance.source import Source
from agglo._core.runtime.threads import Team

class TieReplay:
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
