import numpy as np

from agglo._core.runtime.threads import Team

def join_parts(merges: np.ndarray, made: int, team: Team) -> None: ...
