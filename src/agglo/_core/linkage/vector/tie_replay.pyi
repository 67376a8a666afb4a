from typing import Any

import numpy as np

from agglo._core.distance.source import Source
from agglo._core.linkage.vector.work import Work
from agglo._core.runtime.threads import Team

class TieReplay:
    def __init__(
        self,
        rows: np.ndarray,
        method: Any,
        metric: int,
        first: np.ndarray | None,
        stored: Source | None,
        team: Team,
        work: Work,
    ) -> None: ...
    def correct_edges(self, edges: np.ndarray, below: float) -> None: ...
    def correct(self, merges: np.ndarray, steps: np.ndarray) -> None: ...
