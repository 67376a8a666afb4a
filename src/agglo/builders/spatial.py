"""The routes that need no matrix: coordinates behind a k-d tree or candidate lists."""

import math

import numpy as np

from agglo._core.distance.source import Source
from agglo._core.linkage import generic
from agglo._core.linkage.mst import boruvka
from agglo._core.linkage.nn_chain import Chain
from agglo._core.linkage.vector import cluster_matrix
from agglo._core.linkage.vector.vector_space import VectorSpace
from agglo._core.linkage.vector.work import Work
from agglo._core.runtime.threads import Team
from agglo.builders import indexes, scipy_order
from agglo.builders.plan import Plan
from agglo.builders.problem import Problem
from agglo.builders.stopping import ceiling, unmerged


def merge(
    problem: Problem, plan: Plan, work: Work, team: Team, stored: Source | None = None
) -> np.ndarray:
    """Return the merges by a "tree" or "lists" plan, or raise `OverBudget`.

    If the coordinates were recovered, the `stored` distances settle the ties.
    """
    if plan.scipy_ties:
        return scipy_order.merge(problem, plan, work, team, stored)
    assert plan.coordinates is not None
    method = problem.method
    indexed = indexes.index(plan.coordinates, method, plan.route, plan.tree, work, team)
    coordinates, clusters = indexed.coordinates, indexed.clusters
    m, top = len(coordinates.rows), ceiling(problem, coordinates.points.exponent)
    merges = unmerged(m) if top < math.inf else np.empty((m - 1, 4))
    if method.spanning:
        boruvka.grow_tree(indexed.search, merges, top + coordinates.error)
    elif not method.reducible:
        generic.merge_closest(VectorSpace(indexed.search), merges, top)
    else:
        chain, last = Chain(merges, True, top), indexed.count_last(method)
        space = VectorSpace(indexed.search)
        if indexed.suits_rounds(method):
            with indexed.without_renewal():
                chain.merge_in_rounds(space, m - last // 2 - 1, -math.inf)
        chain.advance(space, max(space.live - last, 0))
        del indexed, space
        if not chain.is_done:
            chain.advance(cluster_matrix.ClusterMatrix(clusters, method, False), last)
    merges = coordinates.of_observations(merges, team)
    if method.spanning and coordinates.error:
        apart = coordinates._replace(first=None)
        replay = scipy_order.make_replay(apart, problem, work, team)
        replay.correct_edges(merges, scipy_order.imprecise_below(coordinates))
    return merges
