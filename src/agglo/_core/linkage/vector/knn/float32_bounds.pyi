import numpy as np

from agglo._core.linkage.vector.centroids import Clusters
from agglo._core.linkage.vector.knn.screen import Screen

class Float32Bounds(Screen):
    def __init__(
        self, clusters: Clusters, origin: np.ndarray, factor: float
    ) -> None: ...
