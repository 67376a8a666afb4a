import numpy as np

from agglo._core.linkage.vector.centroids import Clusters
from agglo._core.linkage.vector.knn.brute_force import BruteForce

class Int16Bounds(BruteForce):
    def __init__(
        self, clusters: Clusters, origin: np.ndarray, magnify: float
    ) -> None: ...
