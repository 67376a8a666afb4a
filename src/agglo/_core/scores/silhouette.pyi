from typing import Protocol

import numpy as np

from agglo._core.distance.source import Source
from agglo._core.kmeans.points import ScaledRows
from agglo._core.runtime.threads import Team

class _Clusters(Protocol):
    starts: np.ndarray
    codes: np.ndarray
    order: np.ndarray

def by_rows(source: Source, clusters: _Clusters, team: Team) -> np.ndarray: ...
def by_bands(source: Source, clusters: _Clusters, team: Team) -> np.ndarray: ...
def by_products(
    points: ScaledRows,
    origin: np.ndarray,
    squared: bool,
    clusters: _Clusters,
    team: Team,
) -> np.ndarray: ...
