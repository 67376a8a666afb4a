from typing import Any

import numpy as np

from agglo._core.distance.source import Source
from agglo._core.runtime.threads import Team

class FromSparse(Source):
    def __init__(
        self, rows: Any, frequent: np.ndarray, metric: int, cost: float, team: Team
    ) -> None: ...
    def condense(self, out: np.ndarray, team: Team, share: float) -> None: ...
    def paired(
        self, first: np.ndarray, second: np.ndarray, team: Team
    ) -> np.ndarray: ...
