import numpy as np

from agglo._core.merge.space import Space

def merge_closest(space: Space, merges: np.ndarray) -> None: ...
