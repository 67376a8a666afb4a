import numpy as np

from agglo._core.distances import Source
from agglo._core.team import Team

BAND_ROWS: int

class Panels(Source):
    def __init__(
        self, rows: np.ndarray, metric: int, team: Team, order: np.ndarray | None = None
    ) -> None: ...
    def band(self, top: int, start: int, out: np.ndarray, team: Team) -> None: ...
    def condense(self, out: np.ndarray, team: Team, share: float) -> None: ...
