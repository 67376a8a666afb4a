import numpy as np

from agglo._core.distance.source import Source

CACHE_BYTES: int

class Precomputed(Source):
    values: np.ndarray
    is_plain: bool
    is_corrected: bool
    def __init__(
        self,
        values: np.ndarray,
        n: int,
        exponent: int = 0,
        clamp: int = 0,
        symmetric: bool = False,
    ) -> None: ...
