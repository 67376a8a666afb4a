from collections.abc import Callable

import numpy as np

from agglo._core.distances import Source
from agglo._core.team import Team

class Products(Source):
    def __init__(
        self,
        exact: Source,
        norms: np.ndarray,
        multiply: Callable[[int], np.ndarray],
        root: bool,
    ) -> None: ...

def own_and_other(
    source: Source,
    starts: np.ndarray,
    clusters: np.ndarray,
    order: np.ndarray | None,
    team: Team,
) -> np.ndarray: ...
