from agglo._core.merge.history import History
from agglo._core.merge.index import Index
from agglo._core.merge.space import Space

class Geometry(Space):
    def __init__(
        self, index: Index, history: History | None, relative: float, absolute: float
    ) -> None: ...
