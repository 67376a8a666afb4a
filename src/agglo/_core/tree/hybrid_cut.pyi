from collections.abc import Callable

import numpy as np

from agglo._core.distance.source import Source
from agglo._core.runtime.threads import Team

class FromFunction(Source):
    def __init__(
        self, function: Callable[[int, np.ndarray], np.ndarray], n: int
    ) -> None: ...
    def check(self) -> None: ...

class Branches:
    clusters: np.ndarray
    small: np.ndarray
    composite: np.ndarray
    def __init__(
        self,
        Z: np.ndarray,
        heights: np.ndarray,
        source: Source,
        min_size: int,
        max_scatter: float,
        min_gap: float,
        min_height: float,
        cut_height: float,
        team: Team,
    ) -> None: ...

def nearest_clusters(
    source: Source,
    members: np.ndarray | None,
    starts: np.ndarray,
    began: np.ndarray,
    points: np.ndarray,
    groups: np.ndarray,
    ranges: np.ndarray,
    team: Team,
) -> tuple[np.ndarray, np.ndarray]: ...
