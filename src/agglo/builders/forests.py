"""Build a Z that may be a forest, whose trees merge last at an infinite height."""

import math

import numpy as np
from numpy.typing import ArrayLike

from agglo._base.checks import check_choice
from agglo._base.infinite import condensed_with_stand_in
from agglo._base.observations import Observations
from agglo._base.sparse import is_sparse
from agglo._base.work import start_team
from agglo.builders import infinite
from agglo.builders.edges import Edges
from agglo.builders.methods import Method
from agglo.builders.plan import ALGORITHMS, make_plan
from agglo.builders.problem import pose
from agglo.builders.run import Outcome, finish, run


def build_forest(
    given: Observations,
    edges: Edges | None,
    method: Method,
    optimal_ordering: bool,
    weights: ArrayLike | None,
    algorithm: str,
    n_jobs: int | None,
    progress: bool | None,
    max_height: float = math.inf,
) -> np.ndarray:
    """Do the work of `linkage` on a graph, or on distances that include +inf."""
    check_choice(algorithm, "algorithm", ALGORITHMS)
    if optimal_ordering:
        from agglo.tree import ordering

        if given.are_distances and is_sparse(given.values):
            raise ValueError(
                "optimal_ordering needs the distance of every pair, but "
                f"{given.name} is a sparse matrix. Pass the rows, with the graph as "
                "connectivity."
            )
        ordering.check_room(given.n)
    with start_team("linkage", n_jobs, progress) as team:
        problem = pose(given, method, weights, team)
        problem = problem._replace(edges=edges, max_height=max_height)
        if edges is None:
            outcome = Outcome(*infinite.merge(problem, algorithm, team), "stand-in")
        else:
            outcome = run(problem, make_plan(problem, algorithm, team), team)
        Z = finish(problem, outcome, team)
        if optimal_ordering:
            pairs = condensed_with_stand_in(given, team)[0]
            return ordering.reorder_leaves(Z, pairs, team)
    return Z
