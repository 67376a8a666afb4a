import numpy as np

from agglo._core.linkage.space import Space

class History:
    merges: np.ndarray
    inexact: np.ndarray
    doubted: np.ndarray
    count: int
    def __init__(self, n: int) -> None: ...
    def add(self, merges: np.ndarray, slots: np.ndarray) -> None: ...

def find_members(merges: np.ndarray, chosen: np.ndarray, n: int) -> np.ndarray: ...

class Watched(Space):
    def __init__(
        self, space: Space, history: History, slots: np.ndarray, margin: float
    ) -> None: ...
