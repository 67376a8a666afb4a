import numpy as np

from agglo._core.linkage.vector.index import Index
from agglo._core.linkage.vector.inexact_space import InexactSpace

class VectorSpace(InexactSpace):
    def __init__(self, index: Index, is_exact: bool = False) -> None: ...
    def nearest_distances(self, slots: np.ndarray, out: np.ndarray) -> None: ...
