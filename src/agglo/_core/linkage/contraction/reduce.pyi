from typing import Any

import numpy as np

from agglo._core.distance.source import Source
from agglo._core.runtime.threads import Team

def reduce_matrix(
    source: Source,
    method: Any,
    labels: np.ndarray,
    shares: np.ndarray,
    variances: np.ndarray,
    team: Team,
) -> np.ndarray: ...
