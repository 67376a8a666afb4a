"""Build the indexes that find near clusters: a k-d tree, or lists of candidates."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np

from agglo._base.limits import require_memory
from agglo._base.row_view import is_large
from agglo._core.linkage.vector import members
from agglo._core.linkage.vector.centroids import Clusters
from agglo._core.linkage.vector.index import Index
from agglo._core.linkage.vector.kdtree import kd_tree
from agglo._core.linkage.vector.knn import int16_bounds
from agglo._core.linkage.vector.knn.candidate_lists import CandidateLists
from agglo._core.linkage.vector.work import Work
from agglo._core.runtime.threads import Team
from agglo.builders import estimates
from agglo.builders.coordinates import Coordinates
from agglo.builders.methods import Method

# Rows that are looked at to find the middle and the spread of a table.
_SAMPLE = 31


class Indexed(NamedTuple):
    """Points, a cluster for each in the same order, and an index of those."""

    coordinates: Coordinates
    clusters: Clusters
    search: Index

    def count_last(self, method: Method) -> int:
        """Count the clusters left for a `ClusterMatrix`; 1 if none is needed."""
        m, d = self.coordinates.rows.shape
        if not self.coordinates.are_scored_by_members(method) or (
            not isinstance(self.search, CandidateLists) and d <= members.EXACT_COLUMNS
        ):
            return 1
        # As many as fit in 256 MB, or in twice the size of the rows. On wide rows, a
        # merge from the members is so slow that up to 1 GB is used.
        entries = max(2**26, 4 * m * d, min(14 * m * d, 2**28))
        last = max(min(math.isqrt(entries), m // 2), 1)
        require_memory(
            7 * last**2 + 100 * m,  # the matrix, with its lazy rows
            f"{method.name.capitalize()} linkage on {m:,} rows of {d:,} columns",
            "Use a sample, or Ward's method.",
        )
        return last

    def suits_rounds(self, method: Method) -> bool:
        """Say whether to make the proved merges first, since new lists are slow."""
        by_members = self.coordinates.are_scored_by_members(method)
        return by_members and isinstance(self.search, CandidateLists)

    @contextmanager
    def without_renewal(self) -> Iterator[None]:
        """Make a search give up where its list would have to be rebuilt."""
        assert isinstance(self.search, CandidateLists)
        self.search.renews = False
        yield
        self.search.renews = True


def build_kd_tree(
    coordinates: Coordinates, method: Method, team: Team
) -> kd_tree.KdTree:
    """Return a tree that can be probed, or given to `index`."""
    rows, squared, d = coordinates.rows, coordinates.squared, coordinates.rows.shape[1]
    if d > kd_tree.WIDEST:
        raise ValueError(
            f'algorithm="tree" takes at most {kd_tree.WIDEST} columns, not {d:,}. '
            'Use algorithm="lists".'
        )
    _require_room(coordinates, method, 38 * d)  # entries, boxes, and reordered rows
    clusters = Clusters(rows, method, squared, coordinates.sizes, team, Work(d))
    return kd_tree.KdTree(clusters)


def may_prune(
    coordinates: Coordinates, method: Method, work: float, team: Team
) -> bool:
    """Say whether a k-d tree might take less than this work.

    A tree copies its rows, so a large table is tried on an eighth of them first. A
    search among all would take no less.
    """
    if not is_large(coordinates.rows):
        return True
    sample = coordinates.take(np.arange(0, len(coordinates.rows), 8))
    search = build_kd_tree(sample, method, team).probe(24)
    return estimates.by_tree(coordinates, method, search) < work


def index(
    coordinates: Coordinates,
    method: Method,
    route: str,
    tree: kd_tree.KdTree | None,
    work: Work,
    team: Team,
) -> Indexed:
    """Index the points by lists, or by a k-d tree that may have been built already."""
    if route == "lists":
        return _index_by_lists(coordinates, method, work, team)
    tree = tree or build_kd_tree(coordinates, method, team)
    # With near points in near slots, the work stays in the cache.
    coordinates = coordinates.take(tree.order())
    tree.adopt(clusters := _make_clusters(coordinates, method, work, team))
    return Indexed(coordinates, clusters, tree)


def _index_by_lists(
    coordinates: Coordinates, method: Method, work: Work, team: Team
) -> Indexed:
    rows, d = coordinates.rows, coordinates.rows.shape[1]
    # The slower a list is to rebuild, the longer it should be. A spanning tree's
    # components soon take in their neighbours, however many are listed.
    length = min(10 + d // 12, 16 if method.spanning else 64)
    if coordinates.are_scored_by_members(method):
        length = max(length, min(d // 3, 128))  # a new list looks from every member
    _require_room(coordinates, method, 2 * d + 32 * length)
    clusters = _make_clusters(coordinates, method, work, team)
    bounds = int16_bounds.Int16Bounds(clusters, *find_frame(rows))
    return Indexed(coordinates, clusters, CandidateLists(bounds, length))


def find_frame(rows: np.ndarray) -> tuple[np.ndarray, float]:
    """Return an origin among the rows, and a power of two to scale them by."""
    sample = rows[:: max(len(rows) // _SAMPLE, 1)].astype(np.float64)
    origin = np.sort(sample, axis=0)[len(sample) // 2]
    # Scale by the typical rows, so that an outlier cannot push them out of the range of
    # float32.
    spreads = np.sort(np.abs(sample - origin).max(axis=1))
    spread = spreads[len(spreads) * 3 // 4] or spreads[-1]
    return origin, math.ldexp(1, min(4 - math.frexp(spread)[1], 500))


def _make_clusters(
    coordinates: Coordinates, method: Method, work: Work, team: Team
) -> Clusters:
    kind = members.Members if coordinates.are_scored_by_members(method) else Clusters
    rows, squared = coordinates.rows, coordinates.squared
    return kind(rows, method, squared, coordinates.sizes, team, work)


def _require_room(coordinates: Coordinates, method: Method, extra: float) -> None:
    """Check the memory for the clusters, plus `extra` bytes for each point."""
    m, d = coordinates.rows.shape
    each = 230 + 4 * d + extra
    if coordinates.are_scored_by_members(method):
        each += 350 + 88 * min(d, members.EXACT_COLUMNS)
    job = f"Linkage on {len(coordinates.points.rows):,} rows of {d:,} columns"
    require_memory(m * each, job, "Use a sample, or agglo.mixed.")
