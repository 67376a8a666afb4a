import numpy as np

BINS: int

def cluster_means(
    points: np.ndarray, clusters: np.ndarray, weights: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]: ...
def are_separated(
    points: np.ndarray, clusters: np.ndarray, least_size: float, deviations: float
) -> bool: ...
def spanning_tree(centres: np.ndarray) -> np.ndarray: ...
def count_along(
    squares: np.ndarray,
    weights: np.ndarray,
    clusters: np.ndarray,
    centres: np.ndarray,
    edges: np.ndarray,
    tube: float,
) -> np.ndarray: ...
def score_valleys(
    counts: np.ndarray, valleys: np.ndarray, peaks: np.ndarray
) -> np.ndarray: ...
