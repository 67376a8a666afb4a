from agglo._core.linkage.vector.index import Index
from agglo._core.linkage.vector.knn.screen import Screen

class Lists(Index):
    def __init__(self, screen: Screen, length: int) -> None: ...
