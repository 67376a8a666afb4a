import numpy as np

from agglo._core.linkage.space import Space

def follow_chain(space: Space, merges: np.ndarray, in_sweeps: bool) -> None: ...
