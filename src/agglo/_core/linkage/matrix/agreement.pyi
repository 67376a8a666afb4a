from agglo._core.distance.source import Source
from agglo._core.runtime.threads import Team

def agree(stored: Source, squares: Source, error: float, team: Team) -> bool: ...
