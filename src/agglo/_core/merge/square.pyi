import numpy as np

from agglo._core.distances import Source
from agglo._core.merge.space import Space
from agglo._core.team import Team

class Square(Space):
    def __init__(
        self, source: Source, method: int, weights: np.ndarray | None, team: Team
    ) -> None: ...
