"""Carry out a plan."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from agglo._base import distances
from agglo._core.distance.source import Source
from agglo._core.linkage.vector.work import OverBudget, Work
from agglo._core.runtime.threads import Team
from agglo.builders import contraction, matrix, recovery, sifting, sparse, spatial
from agglo.builders.plan import Plan
from agglo.builders.problem import Problem

_Begun = contraction.Contraction | sifting.Sifting
_Begin = Callable[[Source], _Begun]


class Outcome(NamedTuple):
    """Merges for `assemble`, whose heights are 2 ** exponent times too large."""

    merges: np.ndarray
    exponent: int
    # The route that finished, and the work counted on a route without a matrix.
    route: str
    work: float = 0


def run(problem: Problem, plan: Plan, team: Team) -> Outcome:
    """Take the plan's route. If it runs over its budget, start again on the matrix."""
    if problem.edges is not None:
        from agglo.builders import graph

        return Outcome(*graph.merge(problem, problem.edges, team), plan.route)
    if plan.route == sparse.ROUTE:
        return Outcome(*sparse.merge(problem, team), plan.route)
    if plan.route == "approximate" and problem.points:
        from agglo.builders import approximate

        merges = approximate.merge(problem, team)
        return Outcome(merges, problem.points.exponent, plan.route)
    stored = None
    if plan.tries_close_pairs:
        outcome, stored = _by_close_pairs(problem, plan, team)
        if outcome:
            return outcome
    if plan.route == "matrix" or plan.coordinates is None:
        return _by_matrix(problem, plan, team, stored)
    points = plan.coordinates.points
    if problem.points is None:
        stored = stored or _open_distances(problem, team)
        if not recovery.is_true(plan.coordinates, stored, team):
            return _by_matrix(problem, plan, team, stored)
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
    plan = plan._replace(reason=f"the {plan.route!r} route proved slow on them")
    return _by_matrix(problem, plan, team, stored)._replace(work=work.spent)


def _by_close_pairs(
    problem: Problem, plan: Plan, team: Team
) -> tuple[Outcome | None, Source | None]:
    """Return the outcome unless the pairs are too many, and any source opened."""
    from agglo.builders import close_pairs

    points, source = problem.points, None
    if points is None:
        source = _open_distances(problem, team)
    elif close_pairs.needs_source(points):
        source = matrix.open_rows(points, problem.method, team)
    exponent = source.exponent if source else points.exponent if points else 0
    merges = close_pairs.merge(problem, plan.coordinates, source, exponent, team)
    team.report(0.95 * (merges is not None))
    return None if merges is None else Outcome(merges, exponent, "close pairs"), source


def _by_matrix(
    problem: Problem, plan: Plan, team: Team, stored: Source | None = None
) -> Outcome:
    method, points, sizes = problem.method, problem.points, problem.sizes
    distinct = None if plan.scipy_ties else plan.coordinates
    if points and distinct and distinct.first is not None:
        points = points._replace(rows=points.rows.take(distinct.observations, axis=0))
        sizes = distinct.sizes if method.uses_sizes else None
    n = len(points.rows) if points else problem.given.n
    if n > matrix.TRIVIAL:
        is_computed = not (points or problem.given.are_distances)
        matrix.check_room(n, method, is_computed, _way_out(problem, plan))
    begin = _first_pass(problem, plan, n, sizes, team)
    if points is None:
        return _by_source(problem, sizes, begin, stored, team)
    outcome = Outcome(np.empty((0, 4)), points.exponent, "matrix")
    if begin or stored:
        source = stored or matrix.open_rows(points, method, team)
        outcome = _by_source(problem, sizes, begin, source, team)
    elif n > 1:
        outcome = outcome._replace(
            merges=matrix.merge_points(points, method, sizes, team)
        )
    if distinct:
        return outcome._replace(merges=distinct.of_observations(outcome.merges, team))
    return outcome


def _first_pass(
    problem: Problem, plan: Plan, n: int, sizes: np.ndarray | None, team: Team
) -> _Begin | None:
    """Return the start of a way that reads the distances in order, if one suits."""
    method, points = problem.method, problem.points
    is_stored = points is None or matrix.is_wide(n, points.depth)
    if is_stored and sifting.suits(method, n):
        return lambda source: sifting.Sifting(source, team)
    depth = 0 if points is None or is_stored else points.depth
    if plan.contracts and contraction.suits(method, n, depth):
        return lambda source: contraction.Contraction(source, method, sizes, team)
    return None


def _by_source(
    problem: Problem,
    sizes: np.ndarray | None,
    begin: _Begin | None,
    source: Source | None,
    team: Team,
) -> Outcome:
    """Read the distances in order if that serves, and otherwise as they are needed."""
    given, method = problem.given, problem.method
    begun: _Begun | None
    if begin and source is None and given.are_distances:
        source, begun = distances.open_by_pass(
            given, team, method.euclidean, method.takes_similarities, begin
        )
    else:
        source = source or _open_distances(problem, team)
        begun = begin(source) if begin else None
    if begun and (merges := begun.merge()) is not None:
        return Outcome(merges, source.exponent, begun.route)
    del begun
    merges = matrix.merge_source(source, method, sizes, team)
    return Outcome(merges, source.exponent, "matrix")


def _open_distances(problem: Problem, team: Team) -> Source:
    """Check given distances, or those that SciPy computes."""
    given, method = problem.given, problem.method
    opener = distances.open_stored if given.are_distances else distances.open_by_scipy
    return opener(given, team, method.euclidean, method.takes_similarities)


def _way_out(problem: Problem, plan: Plan) -> str:
    """Say why the matrix is needed, and how to do without it."""
    why = f"The matrix route is taken because {plan.reason}."
    if sparse.is_given(problem):
        if sparse.obstacle(problem):
            return f"{why} Use one of those, or a sample."
        return f'{why} algorithm="lists" needs far less memory.'
    if problem.points and plan.coordinates:
        return (
            f'{why} algorithm="tree" (for few columns) or "lists" (for many) needs far '
            "less memory."
        )
    return (
        f"{why} Rows of observations need no matrix with one of SciPy's methods, the "
        "Euclidean metric and the default algorithm. Or use agglo.mixed."
    )
