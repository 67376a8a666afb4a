import numpy as np

from agglo._core.merge.clusters import Clusters
from agglo._core.merge.screen import Screen

class Rough(Screen):
    def __init__(
        self, clusters: Clusters, origin: np.ndarray, factor: float
    ) -> None: ...
