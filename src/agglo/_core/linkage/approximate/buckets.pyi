import numpy as np

from agglo._core.linkage.approximate.candidate_graph import CandidateGraph

PROBES_LIMIT: int

class Buckets:
    def __init__(self, graph: CandidateGraph, magnify: float) -> None: ...
    def find_nearest(
        self,
        members: np.ndarray,
        centres: np.ndarray,
        origin: np.ndarray,
        n_probes: int,
        share: float,
    ) -> np.ndarray: ...
    def move_centres(
        self, members: np.ndarray, starts: np.ndarray, centres: np.ndarray
    ) -> None: ...
    def compare(
        self,
        members: np.ndarray,
        starts: np.ndarray,
        homes: np.ndarray,
        centres: np.ndarray,
        share: float,
    ) -> None: ...

def fill(slots: np.ndarray, nearest: np.ndarray, starts: np.ndarray) -> np.ndarray: ...
