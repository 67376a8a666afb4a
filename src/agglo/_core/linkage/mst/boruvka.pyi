import numpy as np

from agglo._core.linkage.vector.index import Index

def grow_tree(index: Index, merges: np.ndarray, ceiling: float) -> None: ...
