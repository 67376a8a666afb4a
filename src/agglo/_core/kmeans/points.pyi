from typing import Any

import numpy as np

from agglo._core.runtime.buffers import Buffers

class ScaledRows:
    rows: Any
    weights: np.ndarray | None
    def __init__(
        self,
        rows: Any,
        weights: np.ndarray | None,
        largest: float,
        cityblock: bool = False,
    ) -> None: ...

class Arena(Buffers): ...

def are_identical(a: np.ndarray, b: np.ndarray) -> bool: ...
def scale_for(largest: float) -> float: ...
