import numpy as np

from agglo._core.linkage.vector.index import Index

def span(index: Index, merges: np.ndarray) -> None: ...
