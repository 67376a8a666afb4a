"""The routes that need no matrix: coordinates behind a k-d tree or candidate lists."""

import math

import numpy as np

from agglo._base.limits import require_memory
from agglo._core.distance.source import Source
from agglo._core.linkage import generic
from agglo._core.linkage.mst import boruvka
from agglo._core.linkage.nn_chain import Chain
from agglo._core.linkage.vector import cluster_matrix, members
from agglo._core.linkage.vector.duplicates import Duplicates
from agglo._core.linkage.vector.scipy_ties import ScipyTies
from agglo._core.linkage.vector.tie_replay import TieReplay
from agglo._core.linkage.vector.vector_space import VectorSpace
from agglo._core.linkage.vector.work import Work
from agglo._core.runtime.threads import Team
from agglo.builders import indexes
from agglo.builders.coordinates import Coordinates, embed
from agglo.builders.indexes import Indexed
from agglo.builders.plan import Plan
from agglo.builders.problem import Problem
from agglo.builders.stopping import ceiling, unmerged

# Distances this close, relatively, might come in either order in SciPy's arithmetic.
# An update rounds by about 1e-16, and the errors add up along a branch of the tree,
# which has at most 50,000 merges: 1e-11 in all. The multipole series is as exact. The
# margin is ten times that, and a tenth of the 1e-9 within which heights are promised.
_NEAR_TIE = 1e-10


def merge(
    problem: Problem, plan: Plan, work: Work, team: Team, stored: Source | None = None
) -> np.ndarray:
    """Return the merges by a "tree" or "lists" plan, or raise `OverBudget`.

    If the coordinates were recovered, the `stored` distances settle the ties.
    """
    assert plan.coordinates is not None
    indexed = _index(plan.coordinates, problem, plan, work, team)
    if plan.scipy_ties:
        return _merge_as_scipy(indexed, problem, plan, work, team, stored)
    method, coordinates = problem.method, indexed.coordinates
    m, top = len(coordinates.rows), ceiling(problem, coordinates.points.exponent)
    merges = unmerged(m) if top < math.inf else np.empty((m - 1, 4))
    if method.spanning:
        boruvka.grow_tree(indexed.search, merges)
    elif not method.reducible:
        generic.merge_closest(VectorSpace(indexed.search), merges, top)
    else:
        chain, last = Chain(merges, True, top), _count_last(indexed, problem, plan)
        chain.advance(VectorSpace(indexed.search), len(merges) + 1 - last)
        if not chain.is_done:
            chain.advance(
                cluster_matrix.ClusterMatrix(indexed.clusters, method, False), last
            )
    merges = coordinates.of_observations(merges, team)
    if method.spanning and coordinates.error:
        replay = _replay(coordinates._replace(first=None), problem, work, team)
        replay.correct_edges(merges, _imprecise_below(coordinates))
    return merges


def _index(
    coordinates: Coordinates, problem: Problem, plan: Plan, work: Work, team: Team
) -> Indexed:
    if plan.route == "lists":
        return indexes.index_by_lists(coordinates, problem.method, work, team)
    tree = plan.tree if coordinates is plan.coordinates else None
    return indexes.index_by_tree(coordinates, problem.method, tree, work, team)


def _count_last(indexed: Indexed, problem: Problem, plan: Plan) -> int:
    """Count the clusters that are left for a `ClusterMatrix`; 1 if none is needed."""
    m, d = indexed.coordinates.rows.shape
    if not indexed.coordinates.are_scored_by_members(problem.method) or (
        plan.route == "tree" and d <= members.EXACT_COLUMNS
    ):
        return 1
    # As many as fit in 256 MB, or in twice the size of the rows. On wide rows, a merge
    # from the members is so dear that 1 GB pays.
    entries = max(2**26, 4 * m * d, min(14 * m * d, 2**28))
    last = max(min(math.isqrt(entries), m // 2), 1)
    require_memory(
        7 * last**2 + 100 * m,  # the matrix, with its lazy rows
        f"{problem.method.name.capitalize()} linkage on {m:,} rows of {d:,} columns",
        "Use a sample, or Ward's method.",
    )
    return last


def _merge_as_scipy(
    indexed: Indexed,
    problem: Problem,
    plan: Plan,
    work: Work,
    team: Team,
    stored: Source | None,
) -> np.ndarray:
    """Run the chain in SciPy's order, and settle ties in its arithmetic."""
    method = problem.method
    if (apart := _doubtful_copies(indexed)) is not None:
        coordinates = embed(problem, True, team, apart)
        indexed = _index(coordinates, problem, plan, work, team)
    coordinates = indexed.coordinates
    n, d, error = problem.given.n, coordinates.rows.shape[1], coordinates.error
    # A longest distance is one of SciPy's own, if it is summed in the same order.
    can_be_exact = not (method.averages or method.euclidean or error)
    is_narrow = d <= members.EXACT_COLUMNS
    space = VectorSpace(indexed.search, can_be_exact and is_narrow)
    rows = Duplicates(space, method, coordinates.slots())
    replay = _replay(coordinates, problem, work, team, stored)
    merges = np.empty((n - 1, 4))
    chain, last = Chain(merges, in_sweeps=False), _count_last(indexed, problem, plan)

    ties = ScipyTies(rows, replay, _NEAR_TIE, 2 * error)
    while space.live > last:
        chain.advance(ties, space.live - last)
    inexact = 0 if space.is_exact else n - rows.live if can_be_exact else n
    if last > 1:
        rows.switch_to(
            cluster_matrix.ClusterMatrix(indexed.clusters, method, can_be_exact)
        )
        ties = ScipyTies(rows, replay, _NEAR_TIE, 2 * error)
    chain.advance(ties, n)
    if inexact:
        steps = _doubtful_heights(merges[:, 2], coordinates)
        replay.correct(merges, steps[steps < inexact])
    return merges


def _doubtful_copies(indexed: Indexed) -> np.ndarray | None:
    """Mark the copies that SciPy's rounding might join to another row first.

    That takes a metric under which even copies are not quite 0 apart.
    """
    coordinates = indexed.coordinates
    if not coordinates.error or coordinates.first is None:
        return None
    slots = coordinates.slots()
    counts = np.bincount(slots)
    repeated = np.flatnonzero(counts > 1).astype(np.intc)
    nearest = np.empty(len(repeated))
    VectorSpace(indexed.search).nearest_distances(repeated, nearest)
    doubtful = repeated[nearest <= 4 * coordinates.error]
    return np.isin(slots, doubtful) if len(doubtful) else None


def _doubtful_heights(heights: np.ndarray, coordinates: Coordinates) -> np.ndarray:
    """List the merges whose heights must be SciPy's own, for the sort and for cuts."""
    order = np.argsort(heights)
    heights = heights[order]
    tied = np.diff(heights) <= _NEAR_TIE * heights[1:] + 8 * coordinates.error
    doubtful = heights < _imprecise_below(coordinates)
    doubtful[1:] |= tied
    doubtful[:-1] |= tied
    return np.sort(order[doubtful])


def _imprecise_below(coordinates: Coordinates) -> float:
    """Return the height below which the error could pass a relative 1e-9."""
    height = 2e9 * coordinates.error
    # A cosine's roundings mostly cancel, and stay under 1e-14 however many they are.
    return min(height, 1e-5) if coordinates.points.metric == "cosine" else height


def _replay(
    coordinates: Coordinates,
    problem: Problem,
    work: Work,
    team: Team,
    stored: Source | None = None,
) -> TieReplay:
    points, first = coordinates.points, coordinates.first
    return TieReplay(
        points.rows, problem.method, points.code, first, stored, team, work
    )
