import numpy as np

from agglo._core.runtime.threads import Team

def keep_low(
    merges: np.ndarray, ceiling: float, limit: float, will_sort: bool
) -> int: ...
def join_parts(merges: np.ndarray, made: int, team: Team) -> None: ...
