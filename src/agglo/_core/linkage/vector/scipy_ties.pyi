from agglo._core.linkage.space import Space
from agglo._core.linkage.vector.inexact_space import InexactSpace
from agglo._core.linkage.vector.tie_replay import TieReplay

class ScipyTies(Space):
    def __init__(
        self, inner: InexactSpace, replay: TieReplay, relative: float, absolute: float
    ) -> None: ...
