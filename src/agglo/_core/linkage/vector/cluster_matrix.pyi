from typing import Any

from agglo._core.linkage.vector.centroids import Clusters
from agglo._core.linkage.vector.inexact_space import InexactSpace

class ClusterMatrix(InexactSpace):
    def __init__(self, clusters: Clusters, method: Any, is_exact: bool) -> None: ...
