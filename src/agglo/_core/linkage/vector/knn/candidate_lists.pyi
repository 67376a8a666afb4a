from agglo._core.linkage.vector.index import Index
from agglo._core.linkage.vector.knn.brute_force import BruteForce

class CandidateLists(Index):
    renews: bool
    def __init__(self, brute_force: BruteForce, length: int) -> None: ...
