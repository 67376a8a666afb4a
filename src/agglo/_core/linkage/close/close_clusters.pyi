from typing import Any

import numpy as np

from agglo._core.distance.source import Source
from agglo._core.linkage.space import Space
from agglo._core.linkage.vector.centroids import Clusters
from agglo._core.linkage.vector.work import Work
from agglo._core.runtime.threads import Team

class BetweenPoints(Source):
    def __init__(self, clusters: Clusters) -> None: ...

class CloseClusters(Space):
    def __init__(
        self,
        source: Source,
        low: np.ndarray,
        high: np.ndarray,
        distances: np.ndarray,
        method: Any,
        sizes: np.ndarray | None,
        ceiling: float,
        pair_cost: float,
        work: Work,
        team: Team,
    ) -> None: ...
