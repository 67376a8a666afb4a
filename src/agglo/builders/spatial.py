"""The routes that need no matrix: Euclidean geometry behind a tree or lists."""

import math
from functools import cached_property

import numpy as np

from agglo._base.limits import require_memory
from agglo._base.metrics import Points, unit_rows
from agglo._core.linkage.assemble import rename
from agglo._core.linkage.mst import boruvka
from agglo._core.linkage.vector import members
from agglo._core.linkage.vector.centroids import Clusters
from agglo._core.linkage.vector.duplicates import first_twins
from agglo._core.linkage.vector.index import Index
from agglo._core.linkage.vector.kdtree import kd_tree
from agglo._core.linkage.vector.knn import float32_bounds
from agglo._core.linkage.vector.knn.candidate_lists import Lists
from agglo._core.linkage.vector.ledger import Ledger
from agglo._core.linkage.vector.repeats import Repeats
from agglo._core.linkage.vector.tie_replay import TieReplay
from agglo._core.linkage.vector.vector_space import VectorSpace
from agglo._core.runtime.threads import Team
from agglo.builders.methods import INVERTING, METHODS, agglomerate
from agglo.builders.recovery import Recovered

METRICS = ("euclidean", "sqeuclidean", "cosine")
# Distances this close might come in either order in SciPy's arithmetic.
_NEAR_TIE = 1e-10


class Layout:
    """Rows as Euclidean points, ready for either index.

    If the job need not be `faithful` to SciPy's ties, identical rows are merged
    here and the rest may be reordered; `kept` then maps points back to rows.
    If the rows were `recovered` from distances, those distances settle the ties.
    """

    def __init__(
        self,
        points: Points,
        method: str,
        sizes: np.ndarray | None,
        team: Team,
        faithful: bool = False,
        recovered: Recovered | None = None,
    ) -> None:
        self.points, self.method, self.sizes, self.team = points, method, sizes, team
        self.faithful, self.recovered = faithful, recovered
        self.is_one_sided = faithful and method in INVERTING
        self.noise = self._noise()
        self.rows = _embed(points)
        # On a line, clusters do not overlap, so a mean distance is that of the means.
        is_mean = method in ("average", "weighted") and points.metric == "euclidean"
        self.by_members = method == "complete" or (is_mean and self.rows.shape[1] > 1)
        self.first = first_twins(self.rows, team)
        self.kept: np.ndarray | None = None
        self.zero_merges = np.empty((0, 4))
        self.tree: kd_tree.KdTree | None = None
        if self.first is not None and not self.faithful:
            self._merge_twins(self.first)
        # Whether SciPy's rounding decides so many merges that a matrix is quicker.
        self.is_noisy = faithful and self.noise > 0 and self._is_noisy()

    @cached_property
    def shape(self) -> tuple[int, int]:
        """Count the points that an index holds, and their columns."""
        n, d = self.rows.shape
        return n if self.first is None else int((self.first == np.arange(n)).sum()), d

    def _require(self, bytes_per_row: float) -> None:
        n, d = self.points.rows.shape
        job = f"Linkage on {n:,} rows of {d:,} columns"
        require_memory(n * bytes_per_row, job, "Use a sample, or agglo.mixed.")

    def _require_index(self, per_column: int, per_row: int = 0) -> None:
        d = self.rows.shape[1]
        members_bytes = 350 + 56 * min(d, members.EXACT_COLUMNS)
        self._require(230 + per_row + per_column * d + self.by_members * members_bytes)

    def probe(self, count: int) -> np.ndarray:
        """Return about `count` evenly spaced rows, in float64."""
        return self.rows[:: max(len(self.rows) // count, 1)].astype(np.float64)

    @cached_property
    def gaps(self) -> np.ndarray:
        """Give some rows' squared distances to each other, each row's in order."""
        sample = self.probe(24)
        return np.sort([((sample - row) ** 2).sum(axis=1) for row in sample])

    def _middle(self) -> np.ndarray:
        sample = self.probe(31)
        return np.sort(sample, axis=0)[len(sample) // 2]

    def _noise(self) -> float:
        """Bound how far SciPy's distances are from an index's, however small."""
        rows = self.points.rows
        if self.recovered:
            return self.recovered.error
        if self.is_one_sided:  # the tree rounds its centroids
            return (
                2e-15 * float(np.ptp(rows.T.astype(float, "C"), axis=1).sum()) + 1e-150
            )
        return 1e-15 * (rows.shape[1] + 4) if self.points.metric == "cosine" else 0.0

    def _is_noisy(self) -> bool:
        if self.first is not None:
            copies = np.bincount(self.first).astype(np.float64)
            if copies @ copies > 50 * len(self.rows):
                return True
            # In SciPy even identical rows may be a rounding error apart.
            self.first = None
        blurred = self._blurred() ** (1 if self.points.metric == "cosine" else 2)
        return bool(np.mean(self.gaps[:, 1:] < blurred) > 0.05)

    def _blurred(self) -> float:
        """Return the height below which the noise could pass a relative 1e-9."""
        return min(2e9 * self.noise, 1e-5 if self.points.metric == "cosine" else np.inf)

    def _merge_twins(self, first: np.ndarray) -> None:
        is_first = first == np.arange(len(first))
        later = np.flatnonzero(~is_first)
        self.zero_merges = np.zeros((len(later), 4))
        self.zero_merges[:, 0], self.zero_merges[:, 1] = later, first[later]
        self.sizes = np.bincount(first, self.sizes, len(first)).astype(np.float64)
        self.first = None
        self._select(np.flatnonzero(is_first))

    def _select(self, chosen: np.ndarray) -> None:
        self.rows = self.rows.take(chosen, axis=0)
        self.sizes = None if self.sizes is None else self.sizes.take(chosen)
        self.kept = chosen if self.kept is None else self.kept.take(chosen)

    def _clusters(self, for_good: bool = True) -> Clusters:
        squared = self.points.metric != "euclidean"
        kind = members.Members if self.by_members and for_good else Clusters
        code = METHODS[self.method].formula
        clusters = kind(self.rows, code, squared, self.sizes, self.first, self.team)
        if self.is_one_sided:
            clusters.give_reach()
        return clusters

    def sample(self, size: int) -> "Layout":
        """Return evenly spaced rows, to try a tree on."""
        points = Points(self.probe(size), "euclidean", 0)
        return Layout(points, "single", None, self.team)

    def plant_tree(self) -> kd_tree.KdTree:
        """Return the k-d tree, which is built only once."""
        if self.tree is None:
            self._require_index(42)
            clusters = self._clusters(for_good=self.faithful)
            self.tree = kd_tree.KdTree(clusters, self._middle())
        return self.tree

    def wants_ledger(self, effort: float) -> bool:
        """Say whether a tree that takes `effort` to search bounds members loosely."""
        d = self.shape[1]
        return d > members.EXACT_COLUMNS or (d >= 16 and effort > 15)

    def _tree_index(self) -> Index:
        tree = self.plant_tree()
        if not self.faithful:
            # With near points in near slots, the work stays in the cache.
            self._select(tree.order())
            tree.adopt(self._clusters())
        if self.method == "ward":
            return Repeats(tree)
        if self.by_members and self.wants_ledger(tree.effort(24)):
            return Ledger(tree, self._ledger_lines(8), METHODS[self.method])
        return tree

    def _lists_index(self) -> Index:
        self.tree = None
        # The dearer a screen is, the longer the lists that put it off.
        length = min(10 + self.shape[1] // 12, 16 if self.method == "single" else 64)
        self._require_index(8, 32 * length)
        # Scale by the bulk of the rows: a wild value must not push them out of range.
        origin = self._middle()
        spreads = np.abs(self.probe(31) - origin).max(axis=1)
        spread = np.sort(spreads)[len(spreads) * 3 // 4] or spreads.max()
        factor = math.ldexp(1, min(4 - math.frexp(spread)[1], 500))
        lines = self._ledger_lines(2) if self.by_members else 0
        lists = Lists(
            float32_bounds.Float32Bounds(self._clusters(), origin, factor), length
        )
        return Ledger(lists, lines, METHODS[self.method]) if lines else lists

    def _ledger_lines(self, shrinking: int) -> int:
        """Count the clusters that fit in 256 MB, or in twice the size of the rows."""
        n, d = self.shape
        lines = min(math.isqrt(max(2**26, 4 * n * d)), n // shrinking)
        self._require_index(8, 2100 + 7 * lines**2 // n)
        return lines

    def merge(self, route: str) -> np.ndarray:
        """Return the merges, found through a "tree" or "lists"."""
        if len(self.rows) == 1:
            return self.zero_merges
        index = self._tree_index() if route == "tree" else self._lists_index()
        if self.method == "single":
            merges = np.empty((len(self.rows) - 1, 4))
            boruvka.span(index, merges)
        elif self.faithful:
            merges = self._follow_scipy(index)
        else:
            merges = agglomerate(VectorSpace(index, None, 0, 0), self.method, False)
        del index
        self.tree = None
        if self.kept is not None:
            rename(merges, self.kept.astype(np.intc, copy=False), self.team)
        if len(self.zero_merges):
            merges = np.concatenate([self.zero_merges, merges])
        if self.method == "single" and self.points.metric == "cosine":
            self._history().correct_edges(merges, self._blurred())
        return merges

    def _history(self) -> TieReplay:
        return TieReplay(
            self.points.rows,
            METHODS[self.method].formula,
            self.points.code,
            self.first,
            self.recovered.source if self.recovered else None,
            self.team,
        )

    def _follow_scipy(self, index: Index) -> np.ndarray:
        is_narrow = self.rows.shape[1] <= members.EXACT_COLUMNS
        if self.method == "complete" and is_narrow and not self.noise:
            return agglomerate(VectorSpace(index, None, _NEAR_TIE, 0), self.method)
        history = self._history()
        space = VectorSpace(index, history, _NEAR_TIE, 2 * self.noise)
        merges = agglomerate(space, self.method)

        # Heights that nearly tie must be SciPy's too, for the sort and for cuts.
        order = np.argsort(merges[:, 2])
        heights = merges[order, 2]
        tied = np.diff(heights) <= _NEAR_TIE * heights[1:] + 8 * self.noise
        doubtful = heights < self._blurred()
        doubtful[1:] |= tied
        doubtful[:-1] |= tied
        history.correct(merges, np.sort(order[doubtful]))
        return merges


def _embed(points: Points) -> np.ndarray:
    """Return rows whose Euclidean distances, squared unless the metric is, are its."""
    rows = points.rows
    if points.metric == "cosine":
        return unit_rows(rows, shrinking=2)
    if rows.shape[1] <= kd_tree.WIDEST:  # constant columns would only slow a tree
        constant = (rows[:: max(len(rows) // 16, 1)] == rows[0]).all(axis=0)
        for k in np.flatnonzero(constant):
            constant[k] = (rows[:, k] == rows[0, k]).all()
        if 0 < constant.sum() < len(constant):
            return rows.compress(~constant, axis=1)
    return rows
