import numpy as np

from agglo._core.distance.source import Source
from agglo._core.runtime.threads import Team

BAND_ROWS: int

def round_rows(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]: ...
def count_sampled(
    source: Source, these: np.ndarray, those: np.ndarray, limit: float
) -> int: ...

class ClosePairs:
    def __init__(
        self, source: Source | None, n: int, limit: float, team: Team
    ) -> None: ...
    def use_sketches(
        self,
        sketches: np.ndarray,
        base: np.ndarray,
        factor: np.ndarray | None,
        threshold: float,
        order: np.ndarray,
        ends: np.ndarray,
    ) -> None: ...
    def search(
        self, top: int, bottom: int, room: int
    ) -> tuple[int, list[np.ndarray]]: ...
