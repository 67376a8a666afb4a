"""Run the chain on coordinates in SciPy's order, and settle ties in its arithmetic."""

import math

import numpy as np

from agglo._core.distance.source import Source
from agglo._core.linkage.nn_chain import Chain
from agglo._core.linkage.vector import cluster_matrix, members
from agglo._core.linkage.vector.duplicates import Duplicates
from agglo._core.linkage.vector.scipy_ties import REORDERED, ScipyTies, TiedAboveFloor
from agglo._core.linkage.vector.tie_replay import TieReplay
from agglo._core.linkage.vector.vector_space import VectorSpace
from agglo._core.linkage.vector.work import Work
from agglo._core.runtime.threads import Team
from agglo.builders import indexes
from agglo.builders.coordinates import Coordinates, embed
from agglo.builders.indexes import Indexed
from agglo.builders.plan import Plan
from agglo.builders.problem import Problem

# Distances within this relative difference might come in either order in SciPy's
# arithmetic. An update rounds by about 1e-16, and the errors add up along a branch of
# the tree, which has at most 50,000 merges: 1e-11 in all. The multipole series is as
# exact. The margin is ten times that, and a tenth of the 1e-9 within which heights are
# promised.
_NEAR_TIE = 1e-10


def merge(
    problem: Problem, plan: Plan, work: Work, team: Team, stored: Source | None
) -> np.ndarray:
    """Return SciPy's merges. Any `stored` distances settle the ties."""
    try:
        return _merge(problem, plan, work, team, stored, may_reorder=True)
    except TiedAboveFloor:
        pass  # leaving the handler frees the first run's memory
    return _merge(problem, plan, work, team, stored, may_reorder=False)


def _merge(
    problem: Problem,
    plan: Plan,
    work: Work,
    team: Team,
    stored: Source | None,
    may_reorder: bool,
) -> np.ndarray:
    assert plan.coordinates is not None
    method, n = problem.method, problem.given.n
    indexed = indexes.index(plan.coordinates, method, plan.route, plan.tree, work, team)
    if (apart := _doubtful_copies(indexed)) is not None:
        coordinates = embed(problem, True, team, apart)
        indexed = indexes.index(coordinates, method, plan.route, None, work, team)
    coordinates, clusters = indexed.coordinates, indexed.clusters
    # A longest distance is one of SciPy's own, if it is summed in the same order.
    can_be_exact = not (method.averages or method.euclidean or coordinates.error)
    is_exact = can_be_exact and coordinates.rows.shape[1] <= members.EXACT_COLUMNS
    space = VectorSpace(indexed.search, is_exact)
    rows = Duplicates(space, method, coordinates.slots())
    replay = make_replay(coordinates, problem, work, team, stored)
    merges = np.empty((n - 1, 4))
    chain, last = Chain(merges, in_sweeps=False), indexed.count_last(method)

    margin, floor = (_NEAR_TIE, 2 * coordinates.error), math.inf
    if may_reorder and indexed.suits_rounds(method):
        ties = ScipyTies(rows, replay, *margin, proves=True)
        with indexed.without_renewal():
            if (floor := _floor_of_ties(ties, coordinates)) < math.inf:
                chain.merge_in_rounds(ties, space.live - last // 2 - 1, floor)
                can_be_exact = is_exact  # without ties, dot products are quicker
    ties = ScipyTies(rows, replay, *margin, floor)
    while space.live > last:
        chain.advance(ties, space.live - last)
    inexact = 0 if is_exact else n - rows.live if can_be_exact else n
    if last > 1:
        del indexed, space, ties
        rows.switch_to(None)  # that frees the index
        rows.switch_to(cluster_matrix.ClusterMatrix(clusters, method, can_be_exact))
        ties = ScipyTies(rows, replay, *margin, floor)
    chain.advance(ties, n)
    if inexact:
        steps = _doubtful_heights(merges[:, 2], coordinates)
        replay.correct(merges, steps[steps < inexact])
    if floor < math.inf and _highest_tie(merges[:, 2]) > floor:
        raise TiedAboveFloor
    return merges


def _highest_tie(heights: np.ndarray) -> float:
    """Return the highest value that equals another but for rounding, or else 0."""
    heights = np.sort(heights)
    return heights[1:][np.diff(heights) <= REORDERED * heights[1:]].max(initial=0)


def _floor_of_ties(ties: ScipyTies, coordinates: Coordinates) -> float:
    """Return a height above which no tie is expected, or infinity if ties are common.

    That is judged by the distance from each observation to its nearest.
    """
    own = np.arange(ties.n)
    nearest, distances = np.empty_like(own), np.empty(ties.n)
    ties.find_nearest(nearest, distances)
    has_rival = (nearest < 0) & (distances < np.inf)
    # The two ends of a reciprocal pair give its distance only once.
    is_counted = (nearest >= 0) & ((nearest[nearest] != own) | (nearest > own))
    counted = distances[is_counted & (distances > 0)]
    if 4 * len(counted) < ties.n:  # too few to judge by, or to gain from
        return math.inf
    highest = max(_highest_tie(counted), distances[has_rival].max(initial=0))
    floor = max(2 * highest, imprecise_below(coordinates))
    return floor if floor < np.median(counted) else math.inf


def _doubtful_copies(indexed: Indexed) -> np.ndarray | None:
    """Mark the copies that SciPy's rounding might join to another row first.

    This happens only if the metric gives copies a distance slightly above 0.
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
    doubtful = heights < imprecise_below(coordinates)
    doubtful[1:] |= tied
    doubtful[:-1] |= tied
    return np.sort(order[doubtful])


def imprecise_below(coordinates: Coordinates) -> float:
    """Return the height below which the error could pass a relative 1e-9."""
    height = 2e9 * coordinates.error
    # A cosine's roundings mostly cancel, and stay under 1e-14 however many they are.
    return min(height, 1e-5) if coordinates.points.metric == "cosine" else height


def make_replay(
    coordinates: Coordinates,
    problem: Problem,
    work: Work,
    team: Team,
    stored: Source | None = None,
) -> TieReplay:
    """Return an object that recomputes a distance as SciPy rounds it."""
    points, first = coordinates.points, coordinates.first
    return TieReplay(
        points.rows, problem.method, points.code, first, stored, team, work
    )
