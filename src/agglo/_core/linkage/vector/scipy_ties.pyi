import numpy as np

from agglo._core.linkage.space import Space
from agglo._core.linkage.vector.inexact_space import InexactSpace
from agglo._core.linkage.vector.tie_replay import TieReplay

REORDERED: float

class TiedAboveFloor(Exception): ...

class ScipyTies(Space):
    def __init__(
        self,
        inner: InexactSpace,
        replay: TieReplay,
        relative: float,
        absolute: float,
        floor: float = ...,
        proves: bool = False,
    ) -> None: ...
    def find_nearest(self, slots: np.ndarray, distances: np.ndarray) -> None: ...
