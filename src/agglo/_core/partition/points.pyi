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
    def unscale(self, costs: np.ndarray) -> np.ndarray: ...

class Arena: ...
