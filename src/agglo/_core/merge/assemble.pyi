import numpy as np

from agglo._core.team import Team

def assemble(merges: np.ndarray, sort: bool, team: Team) -> None: ...
