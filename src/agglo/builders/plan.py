"""Choose the route for a problem.

A plan depends only on the input and the arguments. It never depends on a clock, the
number of cores or the free memory, because routes round differently and may settle ties
differently.
"""

import math
from typing import NamedTuple

from agglo._base.metrics import metric_name
from agglo._core.linkage.vector.kdtree import kd_tree
from agglo._core.runtime.threads import Team
from agglo.builders import contraction, estimates, indexes, matrix, recovery, sparse
from agglo.builders.coordinates import METRICS, Coordinates, embed
from agglo.builders.problem import Problem

ALGORITHMS = ("auto", "matrix", "tree", "lists", "approximate")
# Up to this many rows the matrix stays in the cache, and takes about a millisecond.
# Ward's update is the slowest, so for that method the limit is half as high.
_FEW_ROWS = 1024
# Only the matrix follows SciPy's ties in Prim's and the generic algorithm. Up to this
# many rows it takes only milliseconds.
_SMALL = 2000
# The chain follows SciPy's ties up to this many rows, where SciPy needs 20 GB.
_SCIPY_ROWS = 50_000
# Where a route in linear memory exists, no plan starts with a larger matrix than this.
_MOST_MATRIX_BYTES = 3 * 2**30
# On sparse rows a matrix saves about half of the time, so its memory limit is lower.
_MOST_SPARSE_BYTES = 2**29
# The approximate search sums products of seven-bit numbers in 32 bits.
_WIDEST_APPROXIMATED = 100_000


class Plan(NamedTuple):
    """A route, the reason for it, and what was found out in choosing it."""

    route: str
    reason: str
    # The distinct points. The matrix route uses them only if ties need not follow
    # SciPy.
    coordinates: Coordinates | None = None
    # Whether a route without a matrix settles ties as SciPy does.
    scipy_ties: bool = True
    # After this much work, such a route hands over to the matrix.
    budget: float = math.inf
    # The k-d tree that was probed, so that it is not built twice.
    tree: kd_tree.KdTree | None = None
    # Whether the matrix is first contracted, which rounds differently from SciPy.
    contracts: bool = False
    # Whether the pairs within max_height are tried first, ahead of the route.
    tries_close_pairs: bool = False
    # The work that the route is expected to do, if that decided the choice.
    expected: float = 0


_ASKED = Plan("matrix", "the algorithm argument asks for it")
_ON_GRAPH = Plan("graph", "only adjacent clusters may merge")
_FEW = Plan("matrix", "there are few observations")
_FOR_TIES = Plan("matrix", "only it settles this method's ties as SciPy does")


def make_plan(problem: Problem, algorithm: str, team: Team) -> Plan:
    """Return the plan for one of ALGORITHMS, or raise if it cannot be used."""
    if problem.edges is not None:
        from agglo.builders import graph  # other calls need not load its kernels

        graph.check(problem, algorithm)
        return _ON_GRAPH
    plan = _choose_route(problem, algorithm, team)
    if problem.max_height < math.inf and algorithm == "auto" and plan is not _FEW:
        # A k-d tree skips distant pairs anyway.
        sees_all = problem.points is None or plan.route != "tree"
        plan = plan._replace(tries_close_pairs=sees_all and problem.method.reducible)
    if algorithm == "auto" and contraction.suits(problem.method, problem.given.n):
        return plan._replace(contracts=True)
    return plan


def _choose_route(problem: Problem, algorithm: str, team: Team) -> Plan:
    method, n = problem.method, problem.given.n
    if algorithm == "matrix":
        return _ASKED
    if algorithm == "approximate":
        if obstacle := obstacle_to_approximating(problem):
            raise ValueError(f"algorithm={algorithm!r} cannot be used: {obstacle}.")
        return Plan(algorithm, _ASKED.reason)
    if algorithm == "auto" and n <= _FEW_ROWS // (2 if method.grows_with_size else 1):
        return _FEW
    if sparse.is_given(problem):
        return _for_sparse_rows(problem, algorithm)
    uses_chain = method.reducible and not method.spanning
    if obstacle := _obstacle(problem):
        if algorithm != "auto":
            raise ValueError(f"algorithm={algorithm!r} cannot be used: {obstacle}.")
        if uses_chain and (recovered := recovery.recover(problem)):
            return _quickest(problem, recovered, True, team)
        return Plan("matrix", obstacle)
    if algorithm == "auto" and n <= _SMALL and not uses_chain:
        return _FOR_TIES
    scipy_ties = uses_chain and n <= _SCIPY_ROWS and problem.sizes is None
    scipy_ties &= problem.max_height == math.inf
    coordinates = embed(problem, scipy_ties, team)
    if algorithm != "auto":
        return Plan(algorithm, _ASKED.reason, coordinates, scipy_ties)
    return _quickest(problem, coordinates, scipy_ties, team)


def _for_sparse_rows(problem: Problem, algorithm: str) -> Plan:
    """Choose between the matrix and the inverted index, which "lists" asks for."""
    method, n = problem.method, problem.given.n
    obstacle = sparse.obstacle(problem)
    if algorithm == "tree":
        obstacle = 'a k-d tree needs dense rows. For sparse rows, use "lists"'
    if obstacle and algorithm != "auto":
        raise ValueError(f"algorithm={algorithm!r} cannot be used: {obstacle}.")
    if obstacle:
        return Plan("matrix", obstacle)
    if algorithm == "auto" and not method.spanning:
        depth = problem.given.values.depth
        pays = estimates.by_matrix(method, n, depth) < estimates.by_index(n, depth)
        if pays and matrix.bytes_needed(n, method, depth) <= _MOST_SPARSE_BYTES:
            return Plan("matrix", "it is expected to be faster than an inverted index")
    return Plan(sparse.ROUTE, "the rows are sparse")


def _obstacle(problem: Problem) -> str:
    """Say why the problem has no coordinates to work from, if so."""
    if not problem.method.from_coordinates:
        return f"{problem.method.name} linkage needs the distance matrix"
    if "missing" in problem.given.options:
        return "rows with missing values need the distance matrix"
    if problem.points is None or problem.points.metric not in METRICS:
        return (
            "the distance matrix can be avoided only for rows of observations, with no "
            "metric options and the euclidean, sqeuclidean, cosine or correlation "
            f"metric, not {metric_name(problem.given.metric)!r}"
        )
    return ""


def obstacle_to_approximating(problem: Problem) -> str:
    """Say why centroids or single rows do not give the method's heights, if so."""
    method, points = problem.method, problem.points
    if problem.given.are_distances or sparse.is_given(problem):
        return "it needs a dense table with a row for each observation"
    if not (method.spanning or method.uses_sizes):
        return f"it takes ward, centroid, single or average linkage, not {method.name}"
    if points is None or points.metric not in METRICS:
        return _obstacle(problem)
    if method.averages and points.metric == "euclidean":
        return "average linkage needs the cosine, correlation or sqeuclidean metric"
    if points.depth > _WIDEST_APPROXIMATED:
        return f"it takes at most {_WIDEST_APPROXIMATED:,} columns"
    return ""


def _quickest(
    problem: Problem, coordinates: Coordinates, scipy_ties: bool, team: Team
) -> Plan:
    """Take the route with the least expected work, and bound its true work."""
    method, (m, d) = problem.method, coordinates.rows.shape
    # To follow SciPy's ties, the matrix must hold the copies of a row too.
    n = problem.given.n if scipy_ties else m
    by_matrix = estimates.by_matrix(method, n, d if problem.points else 0)
    expected = {"lists": estimates.by_lists(coordinates, method)}
    # Recovered coordinates cost about half of that to check, which is not counted.
    budget = by_matrix if problem.points else by_matrix / 2
    if matrix.bytes_needed(n, method, d) <= _MOST_MATRIX_BYTES or not problem.points:
        expected["matrix"] = by_matrix
    elif n <= _SCIPY_ROWS:
        budget *= 4  # so large a matrix is used only to stay faster than SciPy
    else:
        budget = math.inf
    tree = None
    # A probe must not cost much, since the tree may well lose.
    least = min(expected.values())
    is_cheap = d <= kd_tree.WIDEST and 8 * estimates.building(m, d) < least
    if is_cheap and indexes.may_prune(coordinates, method, least, team):
        tree = indexes.build_kd_tree(coordinates, method, team)
        # Enough searches for a good mean, but less than 1% of those in a run.
        search = tree.probe(min(max(m // 150, 24), 400))
        expected["tree"] = estimates.by_tree(coordinates, method, search)
    route = min(expected, key=expected.__getitem__)
    if method.spanning:
        # Threads share a tree's searches, as they do Prim's steps. Most of the lists'
        # work is in making the first ones, which is not counted.
        budget *= 2 if route == "tree" else 1 / 3
    listed = ", ".join(f"{name} {work:.1e}" for name, work in expected.items())
    reason = f"it is expected to do the least work ({listed})"
    tree = tree if route == "tree" else None
    return Plan(
        route, reason, coordinates, scipy_ties, budget, tree, expected=expected[route]
    )
