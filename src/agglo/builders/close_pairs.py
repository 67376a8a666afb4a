"""The route for `max_height`: find the pairs within that height, and use only those.

It works for the reducible methods. Under them, two clusters are within a height only if
two of their points are. The route gives up if there are so many close pairs that
another route is faster. That decision depends only on the input.
"""

import math
from typing import NamedTuple

import numpy as np

from agglo._base.limits import require_memory
from agglo._base.points import Points
from agglo._base.sparse import SparseRows
from agglo._base.sparse_points import pack_sparse
from agglo._core.distance import from_rows
from agglo._core.distance.source import Source
from agglo._core.linkage.close import close_pairs
from agglo._core.linkage.close.close_clusters import BetweenPoints, CloseClusters
from agglo._core.linkage.graph import spanning_forest
from agglo._core.linkage.nn_chain import Chain
from agglo._core.linkage.vector.centroids import Clusters
from agglo._core.linkage.vector.work import OverBudget, Work
from agglo._core.runtime.threads import Team
from agglo.builders import estimates, prefixes, sketches, sparse
from agglo.builders.coordinates import METRICS, Coordinates, embed, with_copies
from agglo.builders.problem import Problem
from agglo.builders.stopping import ceiling, unmerged

# For each close pair: the work of merging on it, which is a few cache misses in its two
# clusters' lists, and the most memory that it takes.
_EDGE_COST, _EDGE_BYTES = 100, 48
# Where another route needs only linear memory, so does this one: 12 kB for each row.
_MOST_PAIRS_PER_ROW = 256
_MOST_PAIRS = 2**30 - 1  # each has two links, which are numbered in 32 bits
# Listing a pair of sparse rows from one of its ends takes about one cache miss.
_CANDIDATE_COST = 50
# The route allows about 1% of the pairs, which is 40 of these. So the sample's count is
# right to about a sixth.
_SAMPLED_PAIRS = 4096
# Merging may take this many times the work of the other route before it gives up, since
# that route then starts from nothing. Above _MANY_ROWS, a matrix takes over 1.6 GB, and
# much more work is better than that.
_PATIENCE, _PATIENCE_IF_MANY, _MANY_ROWS = 2, 20, 20_000
_STEPS = 32  # of the pass, between which the pairs are counted


class _Search(NamedTuple):
    """Distinct points, and what is needed to find their close pairs."""

    source: Source
    pairs: close_pairs.ClosePairs | prefixes.PrefixPairs
    most_pairs: float
    # In the units of `Work`: measuring one pair, and the whole of another route.
    pair_cost: float
    budget: float
    sizes: np.ndarray | None
    # As in `Coordinates`.
    observations: np.ndarray | None = None
    first: np.ndarray | None = None


def needs_source(points: Points) -> bool:
    """Say whether `merge` needs a source, from which it reads every distance."""
    is_sparse = isinstance(points.rows, SparseRows)
    return not (is_sparse or points.metric in METRICS or _are_bits(points))


def _are_bits(points: Points) -> bool:
    return points.rows.dtype == bool and points.metric in sketches.ALLOWANCES


def merge(
    problem: Problem,
    coordinates: Coordinates | None,
    source: Source | None,
    exponent: int,
    team: Team,
) -> np.ndarray | None:
    """Return n - 1 merges for `stop`, or None if another route must be taken."""
    points, method = problem.points, problem.method
    top = limit = ceiling(problem, exponent)
    if method.grows_with_size and problem.sizes is not None:
        # A weight below 1 shortens Ward's distance.
        limit /= math.sqrt(problem.sizes.min())
    if source:
        search = _among_all(problem, source, limit, team)
    elif points and sparse.is_given(problem):
        search = _among_sparse(problem, points, limit, team)
    elif points and _are_bits(points):
        search = _among_bits(problem, points, limit, team)
    else:
        coordinates = coordinates or embed(problem, False, team)
        search = _among_points(problem, coordinates, limit, team)
    if search is None or (edges := _find_pairs(search, problem, team)) is None:
        return None
    low, high, distances = edges
    merges = unmerged(search.source.n)
    if method.spanning and len(low):
        # Ties go by the order of the edges, which threads found in any order.
        order = np.argsort(low.astype(np.int64) << 32 | high)
        spanning_forest.merge(low[order], high[order], distances[order], merges, team)
    elif len(low):
        work = Work(0, search.budget)
        settings = method, search.sizes, top, search.pair_cost, work, team
        space = CloseClusters(search.source, low, high, distances, *settings)
        try:
            Chain(merges, True, top).advance(space, len(merges))
        except OverBudget:
            return None
    if search.observations is None:
        return merges
    return with_copies(merges, search.observations, search.first, team)


def _among_all(
    problem: Problem, source: Source, limit: float, team: Team, most: float = math.inf
) -> _Search | None:
    n, depth = source.n, problem.points.depth if problem.points else 0
    # This route reads the distances too, so only the rest of the other's work is saved.
    budget = estimates.by_matrix(problem.method, n, 0)
    most = min(budget / _EDGE_COST, most)
    share = most / math.comb(n, 2)
    these, steps = (
        np.random.default_rng(0).integers(0, [n, n - 1], (_SAMPLED_PAIRS, 2)).T
    )
    low, high = np.sort([these, (these + 1 + steps) % n], axis=0).astype(np.intc)
    if close_pairs.count_sampled(source, low, high, limit) > share * _SAMPLED_PAIRS:
        return None
    pairs = close_pairs.ClosePairs(source, n, limit, team)
    pair_cost = _cost_of_pair(depth)
    return _Search(source, pairs, most, pair_cost, _PATIENCE * budget, problem.sizes)


def _cost_of_pair(depth: int) -> int:
    """Return the work of one distance: a call, and then steps that use no vectors."""
    return 10 + 2 * depth


def _among_sparse(
    problem: Problem, points: Points, limit: float, team: Team
) -> _Search | None:
    """Filter the pairs by their rare columns, unless another way is quicker."""
    first = sparse.first_copies(points.rows)
    observations, sizes = sparse.distinct(first, problem.sizes)
    if (m := len(observations)) < 2 or not prefixes.can_filter(points.metric, limit):
        return None
    rows = points.rows.take(observations)
    source = pack_sparse(points._replace(rows=rows), team)
    most = math.inf if sparse.obstacle(problem) else _MOST_PAIRS_PER_ROW * m
    if (search := _among_all(problem, source, limit, team, most)) is None:
        return None
    pairs = prefixes.PrefixPairs(rows, points.metric, source, limit, team)
    # A pair takes two lookups, and then a step for each entry of either row.
    pair_cost = 20 + 4 * rows.size / m
    # A pair may be listed from both ends, but is measured only once.
    filtering = pairs.work * (_CANDIDATE_COST + pair_cost / 2)
    reading = m * m / 2 * source.cost
    # One search of the inverted index from each row takes a step for each product.
    has_index = not (problem.method.spanning or sparse.obstacle(problem))
    if has_index and np.square(rows.frequencies, dtype=float).sum() < min(
        filtering, reading
    ):
        return None
    if filtering < reading:
        search = search._replace(pairs=pairs)
    return search._replace(
        pair_cost=pair_cost, sizes=sizes, observations=observations, first=first
    )


def _among_bits(
    problem: Problem, points: Points, limit: float, team: Team
) -> _Search | None:
    n, d = points.rows.shape
    # The packed rows are copied as they are sorted, sketched and measured.
    job = f"Finding the close pairs among {n:,} rows"
    require_memory(n * (40 * points.depth + 100), job, "Use a sample.")
    packed = np.zeros((n, 8 * points.depth), np.uint8)
    packed[:, : math.ceil(d / 8)] = np.packbits(points.rows, axis=1)
    whole_rows = packed.view(f"V{packed.shape[1]}")[:, 0]
    _, where, which = np.unique(whole_rows, return_index=True, return_inverse=True)
    observations, sizes = sparse.distinct(first := where[which], problem.sizes)

    # The other route is the matrix, which holds the copies too. Counting the bits of a
    # word takes about as long as 8 columns of numbers.
    budget = estimates.by_matrix(problem.method, n, 8 * points.depth)
    pair_cost = _cost_of_pair(points.depth)
    most = budget / (_EDGE_COST + pair_cost)
    words = packed.view(np.uint64)[observations]
    share = most / math.comb(len(sizes) + 1, 2)
    found = sketches.of_bits(words, points.metric, d, limit, share, pair_cost, team)
    if found is None:
        return None
    source = from_rows.FromRows(points.rows, points.code, team, observations)
    pairs = found.open(source, limit, team)
    budget *= _PATIENCE_IF_MANY if n > _MANY_ROWS else _PATIENCE
    return _Search(source, pairs, most, pair_cost, budget, sizes, observations, first)


def _among_points(
    problem: Problem, coordinates: Coordinates, limit: float, team: Team
) -> _Search | None:
    method, (m, d) = problem.method, coordinates.rows.shape
    work, sizes = Work(d), coordinates.sizes
    budget, pair_cost = estimates.by_lists(coordinates, method), work.costs["centroids"]
    # Half of that route's work is in its first pass, and this route needs a pass too.
    most = min(budget / 2 / (_EDGE_COST + pair_cost), _MOST_PAIRS_PER_ROW * m)
    share = most / math.comb(m + 1, 2)
    found = sketches.of_coordinates(coordinates, limit, share, pair_cost, team)
    if found is None:
        return None
    rows, squared = coordinates.rows, coordinates.squared
    source = BetweenPoints(Clusters(rows, method, squared, None, team, work))
    pairs = found.open(source, limit, team)
    copies = coordinates.observations, coordinates.first
    return _Search(source, pairs, most, pair_cost, budget, sizes, *copies)


def _find_pairs(search: _Search, problem: Problem, team: Team) -> list | None:
    """Return the pairs' points and distances, or None if there are too many pairs."""
    n, bands = search.source.n, close_pairs.BAND_ROWS
    # A step has at least 16 bands, for the threads to share.
    step = max(n // (_STEPS * bands), 16) * bands
    parts, total, room = [], 0, 4 * step
    for top in range(0, n, step):
        count, found = search.pairs.search(top, top + step, room)
        # `most_pairs` was tested on a sample, so the true count may be somewhat higher.
        if (total := total + count) > min(2 * search.most_pairs, _MOST_PAIRS):
            return None
        job = f"Linkage on {total:,} or more pairs within {problem.max_height:g}"
        require_memory(_EDGE_BYTES * total, job, "Lower max_height.")
        if count > len(found[0]):
            found = search.pairs.search(top, top + step, count)[1]
        parts.append(found)
        room = max(room, 2 * count)
        team.report(0.9 * (1 - max(1 - (top + step) / n, 0) ** 2))
    return [np.concatenate(column) for column in zip(*parts, strict=True)]
