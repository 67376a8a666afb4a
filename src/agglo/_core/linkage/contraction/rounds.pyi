from typing import Any

import numpy as np

from agglo._core.distance.source import Source
from agglo._core.runtime.threads import Team

def prove_merges(
    source: Source,
    lists: np.ndarray,
    method: Any,
    weights: np.ndarray,
    pinned: np.ndarray,
    margin: float,
    team: Team,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]: ...
