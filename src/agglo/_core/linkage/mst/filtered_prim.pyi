import numpy as np

from agglo._core.distance.source import Source
from agglo._core.runtime.threads import Team

def bytes_needed(n: int) -> int: ...
def grow_tree(source: Source, merges: np.ndarray, team: Team) -> bool: ...
