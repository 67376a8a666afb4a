import numpy as np

from agglo._core.linkage.approximate.candidate_graph import CandidateGraph

class Greedy:
    def __init__(self, graph: CandidateGraph, reducible: bool) -> None: ...
    def join_copies(self, first: np.ndarray) -> None: ...
    def merge(
        self,
        slots: np.ndarray,
        members: np.ndarray,
        starts: np.ndarray,
        home_of: np.ndarray,
        left: int,
        highest: float,
        exhaustive: bool,
        share: float,
    ) -> bool: ...
    def rescore(
        self, slots: np.ndarray, returns_edges: bool = False
    ) -> tuple[np.ndarray, np.ndarray]: ...
