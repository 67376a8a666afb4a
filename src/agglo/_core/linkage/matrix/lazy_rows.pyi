import numpy as np

from agglo._core.distance.source import Source
from agglo._core.linkage.space import Space
from agglo._core.runtime.threads import Team

def room_needed(n: int) -> int: ...

class LazyRows(Space):
    def __init__(
        self,
        source: Source,
        method: object,
        weights: np.ndarray | None,
        team: Team,
        room: np.ndarray | None = None,
    ) -> None: ...
