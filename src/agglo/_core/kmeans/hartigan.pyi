from agglo._core.kmeans.lloyd import Assignment
from agglo._core.kmeans.points import ScaledRows
from agglo._core.runtime.threads import Team

def find_transfers(
    points: ScaledRows, assignment: Assignment, team: Team
) -> list[tuple[int, int]]: ...
