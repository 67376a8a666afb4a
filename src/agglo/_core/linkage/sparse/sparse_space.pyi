from typing import Any

import numpy as np

from agglo._core.linkage.space import Space
from agglo._core.runtime.threads import Team

class SparseSpace(Space):
    def __init__(
        self,
        rows: Any,
        frequent: np.ndarray,
        sizes: np.ndarray,
        averages: bool,
        are_unit: bool,
        team: Team,
    ) -> None: ...
