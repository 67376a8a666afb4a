"""The route for a graph, on which only adjacent clusters may merge.

The rules are scikit-learn's, but parts that no edge joins merge at an infinite height.
"""

import numpy as np

from agglo._base.limits import require_memory
from agglo._core.linkage.forests import join_parts
from agglo._core.linkage.graph import (
    constrained_ward,
    edge_contraction,
    spanning_forest,
)
from agglo._core.runtime.threads import Team
from agglo.builders import sparse
from agglo.builders.edge_distances import edge_distances
from agglo.builders.edges import Edges
from agglo.builders.methods import METHODS
from agglo.builders.problem import Problem
from agglo.builders.stopping import ceiling

# For each observation, a row of Z; for each edge, its distance.
_ROW_BYTES, _EDGE_BYTES = 32, 8


def check(problem: Problem, algorithm: str) -> None:
    """Refuse the methods and options that have no meaning on a graph."""
    method = problem.method
    if not method.on_graphs:
        listed = ", ".join(repr(name) for name in METHODS if METHODS[name].on_graphs)
        raise ValueError(
            f"On a graph, method must be one of {listed}, not {method.name!r}."
        )
    if algorithm != "auto":
        raise ValueError(
            f"algorithm={algorithm!r} cannot be used on a graph. Remove the algorithm "
            "argument."
        )
    if method.euclidean and problem.given.are_distances:
        raise ValueError(
            f"On a graph, method={method.name!r} needs rows of observations, but "
            f"{problem.given.name} holds distances. Pass the rows, with the graph as "
            'connectivity, or use "average".'
        )
    if method.euclidean and "missing" in problem.given.options:
        raise ValueError(
            f"On a graph, method={method.name!r} computes means of the rows, so no "
            'value may be missing. Fill in the missing values, or use "average".'
        )
    if method.euclidean and (not problem.points or problem.points.weights is not None):
        raise ValueError(
            f"On a graph, method={method.name!r} takes no options of the metric. To "
            "weight the columns, multiply each by the square root of its weight."
        )


def merge(problem: Problem, edges: Edges, team: Team) -> tuple[np.ndarray, int]:
    """Return all merges, with heights times 2 ** exponent, and the exponent.

    The merges are in order, except under single linkage.
    """
    given, method, points = problem.given, problem.method, problem.points
    n, count, sizes = given.n, len(edges.low), problem.sizes
    if method.euclidean and points:
        # An entry of sparse rows takes as much room as 8 columns of one dense row.
        d = 8 * points.rows.size // n if sparse.is_given(problem) else points.depth
        _check_room(problem, count, constrained_ward.bytes_needed(n, count, d))
        merges, exponent = np.empty((n - 1, 4)), points.exponent
        top = ceiling(problem, exponent)
        made = constrained_ward.merge(*edges, points.rows, sizes, merges, team, top)
    else:
        kernel = spanning_forest if method.spanning else edge_contraction
        _check_room(problem, count, kernel.bytes_needed(n, count) + _EDGE_BYTES * count)
        found, exponent = edge_distances(given, points, edges, team)
        merges, top = np.empty((n - 1, 4)), ceiling(problem, exponent)
        if method.spanning:
            made = spanning_forest.merge(*edges, found, merges, team, top)
        else:
            made = edge_contraction.merge(
                *edges, found, method.averages, sizes, merges, team, top
            )
    join_parts(merges, made, team)
    return merges, exponent


def _check_room(problem: Problem, edges: int, need: int) -> None:
    n, name = problem.given.n, problem.method.name.capitalize()
    job = f"{name} linkage on a graph of {n:,} observations and {edges:,} edges"
    require_memory(need + _ROW_BYTES * n, job, "Use a graph with fewer edges.")
