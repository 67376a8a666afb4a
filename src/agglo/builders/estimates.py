"""The work that each route is expected to do, in the units of `Work`.

These are counts of steps, times the cost of a step. They need not be close: a route
that runs over its budget hands over to the matrix.
"""

from agglo._core.linkage.vector.work import Work
from agglo.builders.coordinates import Coordinates
from agglo.builders.methods import Method
from agglo.builders.problem import Problem


def by_matrix(problem: Problem, n: int, d: int) -> float:
    return n * n / 2 * (3 + 0.04 * d)


def by_lists(coordinates: Coordinates, method: Method) -> float:
    m, d = coordinates.rows.shape
    return m * m * Work(d).costs["product"] + 3000 * m


def building(m: int, d: int) -> float:
    return m * (60 + 10 * d)


def count_probes(m: int) -> int:
    return min(max(m // 150, 24), 400)


def by_tree(coordinates: Coordinates, method: Method, search: float) -> float:
    m, d = coordinates.rows.shape
    return m * (500 + 3 * search)
