import numpy as np

from agglo._core.runtime.threads import Team

def first_copies(rows: np.ndarray, team: Team) -> np.ndarray | None: ...
