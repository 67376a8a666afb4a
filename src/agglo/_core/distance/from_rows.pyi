from typing import Any

import numpy as np

from agglo._core.distance.source import Source
from agglo._core.runtime.threads import Team

BAND_ROWS: int

def room_needed(n: int, depth: int) -> int: ...

class FromRows(Source):
    def __init__(
        self,
        rows: Any,
        metric: int,
        team: Team,
        order: np.ndarray | None = None,
        weights: np.ndarray | None = None,
        room: np.ndarray | None = None,
    ) -> None: ...
    def band(self, top: int, start: int, out: np.ndarray, team: Team) -> None: ...
    def condense(self, out: np.ndarray, team: Team, share: float) -> None: ...
