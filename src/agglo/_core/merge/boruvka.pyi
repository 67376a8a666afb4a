import numpy as np

from agglo._core.merge.index import Index

def span(index: Index, merges: np.ndarray) -> None: ...
