from typing import Any

import numpy as np

from agglo._core.linkage.vector.work import Work
from agglo._core.runtime.threads import Team

class Clusters:
    n: int
    d: int
    def __init__(
        self,
        rows: np.ndarray,
        method: Any,
        squared: bool,
        sizes: np.ndarray | None,
        team: Team,
        work: Work,
    ) -> None: ...
