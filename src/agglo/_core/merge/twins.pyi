import numpy as np

from agglo._core.team import Team

def first_twins(rows: np.ndarray, team: Team) -> np.ndarray | None: ...
