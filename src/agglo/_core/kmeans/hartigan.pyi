from agglo._core.kmeans.lloyd import Assignment
from agglo._core.kmeans.points import Points
from agglo._core.runtime.threads import Team

def find_transfers(
    points: Points, assignment: Assignment, team: Team
) -> list[tuple[int, int]]: ...
