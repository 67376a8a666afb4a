import numpy as np

from agglo._core.distance.source import Source
from agglo._core.linkage.space import Space
from agglo._core.runtime.threads import Team

class Square(Space):
    def __init__(
        self, source: Source, method: object, weights: np.ndarray | None, team: Team
    ) -> None: ...

def merge_each(
    distances: np.ndarray, method: object, merges: np.ndarray, team: Team
) -> None: ...
