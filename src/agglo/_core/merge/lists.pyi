from agglo._core.merge.index import Index
from agglo._core.merge.screen import Screen

class Lists(Index):
    def __init__(self, screen: Screen, length: int) -> None: ...
