from agglo._core.linkage.space import Space
from agglo._core.linkage.vector.index import Index
from agglo._core.linkage.vector.tie_replay import TieReplay

class VectorSpace(Space):
    def __init__(
        self, index: Index, history: TieReplay | None, relative: float, absolute: float
    ) -> None: ...
