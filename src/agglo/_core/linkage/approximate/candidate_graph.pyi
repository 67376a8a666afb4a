from typing import Any

import numpy as np

from agglo._core.runtime.threads import Team

class CandidateGraph:
    parents: np.ndarray
    merges: np.ndarray
    made: int
    def __init__(
        self,
        rows: np.ndarray,
        method: Any,
        is_cosine: bool,
        sizes: np.ndarray | None,
        team: Team,
    ) -> None: ...
    def centroids(self, slots: np.ndarray) -> np.ndarray: ...
