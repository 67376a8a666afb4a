"""The matrix route: sifting or contraction where they apply, or else `matrix.py`."""

from collections.abc import Callable

import numpy as np

from agglo._base import distances
from agglo._core.distance import precomputed, scan
from agglo._core.distance.source import Source
from agglo._core.runtime.threads import Team
from agglo.builders import contraction, matrix, sifting, sparse
from agglo.builders.plan import Plan
from agglo.builders.problem import Problem
from agglo.builders.stopping import ceiling

_Begun = contraction.Contraction | sifting.Sifting
_Begin = Callable[[Source], _Begun]
# The merges, with heights 2 ** exponent too large, the exponent, and the route's name.
_Merged = tuple[np.ndarray, int, str]


def merge(problem: Problem, plan: Plan, team: Team, stored: Source | None) -> _Merged:
    """Merge by every distance. `stored` has them, if an earlier route opened them."""
    method, points, sizes = problem.method, problem.points, problem.sizes
    distinct = None if plan.scipy_ties else plan.coordinates
    if points and distinct and distinct.first is not None:
        points = points._replace(rows=points.rows.take(distinct.observations, axis=0))
        sizes = distinct.sizes if method.uses_sizes else None
    n = len(points.rows) if points else problem.given.n
    must_store = not (points or stored or problem.given.are_distances)
    if n > matrix.TRIVIAL:
        matrix.check_room(n, method, must_store, _way_out(problem, plan))
    try:
        begin = _first_pass(problem, plan, n, sizes, team)
        if points is None:
            return _by_source(problem, sizes, begin, stored, team)
        merges, exponent, route = np.empty((0, 4)), points.exponent, "matrix"
        if begin or stored:
            source = stored or matrix.open_rows(points, method, team)
            merges, exponent, route = _by_source(problem, sizes, begin, source, team)
        elif n > 1:
            top = ceiling(problem, exponent)
            merges = matrix.merge_points(points, method, sizes, team, top)
    except MemoryError as error:  # small needs are not checked in advance
        raise MemoryError(
            f"{matrix.describe(n, method)} ran out of memory. {_way_out(problem, plan)}"
        ) from error
    if distinct:
        merges = distinct.of_observations(merges, team)
    return merges, exponent, route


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
) -> _Merged:
    """Read the distances in order if possible, and otherwise as they are needed."""
    given, method = problem.given, problem.method
    begun: _Begun | None
    if begin and source is None and given.are_distances:
        source, begun = distances.open_by_pass(
            given, team, method.euclidean, method.takes_similarities, begin
        )
    else:
        source = source or open_distances(problem, team)
        begun = begin(source) if begin else None
    if begun and (merges := begun.merge()) is not None:
        return merges, source.exponent, begun.route
    del begun
    top = ceiling(problem, source.exponent)
    merges = matrix.merge_source(source, method, sizes, team, top)
    return merges, source.exponent, "matrix"


def open_distances(problem: Problem, team: Team) -> Source:
    """Check given distances, or those that SciPy computes."""
    given, method = problem.given, problem.method
    rules = method.euclidean, method.takes_similarities
    if not given.are_distances:
        return distances.open_by_scipy(given, team, *rules)
    # This thread reads them next, and another core may not share its last cache.
    checkers = Team() if given.values.nbytes <= precomputed.CACHE_BYTES else team
    found = scan.survey(given.values.reshape(-1), checkers)
    return distances.open_stored(given, team, *rules, found)


def _way_out(problem: Problem, plan: Plan) -> str:
    """Say why the matrix is needed, and how to do without it."""
    why = f"The matrix route is taken because {plan.reason}."
    if sparse.is_given(problem):
        if sparse.obstacle(problem):
            return f"{why} Use one of those methods, or a sample of the rows."
        return f'{why} algorithm="lists" needs far less memory.'
    if problem.points and plan.coordinates:
        return (
            f'{why} algorithm="tree" (for few columns) or "lists" (for many) needs far '
            "less memory."
        )
    return (
        f"{why} Rows of observations need no matrix if you use one of SciPy's methods, "
        'the Euclidean metric and algorithm="tree" or "lists". Or use agglo.mixed.'
    )
