from agglo._core.partition.assignment import Assignment
from agglo._core.partition.points import Points
from agglo._core.team import Team

def find_transfers(
    points: Points, assignment: Assignment, team: Team
) -> list[tuple[int, int]]: ...
