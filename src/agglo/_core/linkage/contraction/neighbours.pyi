import numpy as np

from agglo._core.distance.source import Source
from agglo._core.runtime.threads import Team

def find_lists(
    source: Source, weights: np.ndarray | None, team: Team
) -> tuple[np.ndarray | None, tuple[float, float, float, int] | None]: ...
