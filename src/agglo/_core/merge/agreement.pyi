from agglo._core.distances import Source
from agglo._core.team import Team

def agree(stored: Source, squares: Source, error: float, team: Team) -> bool: ...
