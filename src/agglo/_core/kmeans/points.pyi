import numpy as np

from agglo._core.runtime.buffers import Buffers

class ScaledRows:
    rows: np.ndarray
    weights: np.ndarray | None
    def __init__(
        self,
        rows: np.ndarray,
        weights: np.ndarray | None,
        largest: float,
        cityblock: bool = False,
    ) -> None: ...

class Arena(Buffers): ...

def scale_for(largest: float) -> float: ...
