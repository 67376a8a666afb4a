import numpy as np

from agglo._core.runtime.threads import Team

class Clusters:
    n: int
    d: int
    def __init__(
        self,
        rows: np.ndarray,
        method: int,
        squared: bool,
        weights: np.ndarray | None,
        first: np.ndarray | None,
        team: Team,
    ) -> None: ...
    def give_reach(self) -> None: ...
