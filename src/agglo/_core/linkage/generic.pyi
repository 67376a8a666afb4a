import numpy as np

from agglo._core.linkage.space import Space

def merge_closest(space: Space, merges: np.ndarray, ceiling: float = ...) -> None: ...
