import numpy as np

class Points:
    rows: np.ndarray
    weights: np.ndarray | None
    def __init__(
        self,
        rows: np.ndarray,
        weights: np.ndarray | None,
        largest: float,
        cityblock: bool = False,
    ) -> None: ...

class Arena: ...

def scale_for(largest: float) -> float: ...
