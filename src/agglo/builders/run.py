"""Carry out a plan, and turn its merges into Z."""

import math
from typing import NamedTuple

import numpy as np

from agglo._base.distances import unscale
from agglo._core.distance import paired
from agglo._core.distance.source import Source
from agglo._core.linkage.assemble import assemble
from agglo._core.linkage.vector.work import OverBudget, Work
from agglo._core.runtime.threads import Team
from agglo.builders import matrix, matrix_route, recovery, sparse, spatial
from agglo.builders.plan import Plan
from agglo.builders.problem import Problem, is_by_chords
from agglo.builders.stopping import stop


class Outcome(NamedTuple):
    """Merges for `assemble`, whose heights are 2 ** exponent times too large."""

    merges: np.ndarray
    exponent: int
    # The route that finished, and the work counted on a route without a matrix.
    route: str
    work: float = 0
    # Whether the merges stay in the order made, even under a reducible method.
    keeps_order: bool = False


def run(problem: Problem, plan: Plan, team: Team) -> Outcome:
    """Take the plan's route. If it runs over its budget, start again on the matrix."""
    outcome = _take_route(problem, plan, team)
    if is_by_chords(problem.given, problem.method):
        heights = outcome.merges[:, 2]
        paired.to_angles(angles := heights.copy())
        np.copyto(heights, angles, where=heights < np.inf)
    return outcome


def _take_route(problem: Problem, plan: Plan, team: Team) -> Outcome:
    if problem.edges is not None:
        from agglo.builders import graph

        return Outcome(*graph.merge(problem, problem.edges, team), plan.route, 0, True)
    if plan.route == "approximate" and problem.points:
        from agglo.builders import approximate

        merges = approximate.merge(problem, team)
        return Outcome(merges, problem.points.exponent, plan.route, 0, True)
    stored = None
    if plan.tries_close_pairs:
        outcome, stored = _by_close_pairs(problem, plan, team)
        if outcome:
            return outcome
    if plan.route == sparse.ROUTE:
        return Outcome(*sparse.merge(problem, team), plan.route)
    if plan.route == "matrix" or plan.coordinates is None:
        return Outcome(*matrix_route.merge(problem, plan, team, stored))
    points = plan.coordinates.points
    if problem.points is None:
        stored = stored or matrix_route.open_distances(problem, team)
        if not recovery.is_true(plan.coordinates, stored, team):
            return Outcome(*matrix_route.merge(problem, plan, team, stored))
    if len(plan.coordinates.rows) == 1 and not plan.scipy_ties:
        merges = plan.coordinates.of_observations(np.empty((0, 4)), team)
        return Outcome(merges, points.exponent, plan.route)
    work = Work(plan.coordinates.rows.shape[1], plan.budget)
    try:
        merges = spatial.merge(problem, plan, work, team, stored)
        return Outcome(merges, points.exponent, plan.route, work.spent)
    except OverBudget:
        pass  # leaving the handler frees the route's memory
    team.report(0)
    plan = plan._replace(reason=f"the {plan.route!r} route was too slow on this data")
    return Outcome(*matrix_route.merge(problem, plan, team, stored), work.spent)


def finish(problem: Problem, outcome: Outcome, team: Team) -> np.ndarray:
    """Turn a run's merges into Z, in place."""
    (merges, exponent, route, _, keeps_order), method = outcome, problem.method
    sorts = method.spanning if keeps_order else method.reducible
    if problem.max_height < math.inf:
        stop(merges, problem, exponent, route, sorts, team)
    return as_tree(merges, exponent + problem.size_exponent, sorts, team)


def as_tree(merges: np.ndarray, exponent: int, sorts: bool, team: Team) -> np.ndarray:
    """Assemble Z in place, and divide its finite heights by 2 ** exponent."""
    assemble(merges, sorts, team)
    if exponent:
        unscale(merges[: np.count_nonzero(merges[:, 2] < np.inf), 2], exponent)
    return merges


def _by_close_pairs(
    problem: Problem, plan: Plan, team: Team
) -> tuple[Outcome | None, Source | None]:
    """Return the outcome unless the pairs are too many, and any source opened."""
    from agglo.builders import close_pairs

    points, source = problem.points, None
    if points is None:
        source = matrix_route.open_distances(problem, team)
    elif close_pairs.needs_source(points):
        source = matrix.open_rows(points, problem.method, team)
    exponent = source.exponent if source else points.exponent if points else 0
    merges = close_pairs.merge(problem, plan.coordinates, source, exponent, team)
    team.report(0.95 * (merges is not None))
    return None if merges is None else Outcome(merges, exponent, "close pairs"), source
