"""From coordinates to segments: the tree, the choice of k, and the cut."""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from agglo._core.table import table_sums
from agglo.builders import linkage
from agglo.partition import choose_k, group_means, kmeans, mixed, nearest
from agglo.partition.driver import TooFewRows
from agglo.segmentation.extremes import smallest_group
from agglo.tree import Suggestion, cut

MOST_EXACT_ROWS = 20_000
_CENTRES = 200
_MOST_STRAY_CLUSTERS = 30
# Two clusters stand apart if a stretch of the way between their centres holds less
# than a share of the smaller one's weight. Seen from ordinary rows, a long tail is
# densest in the first half; one group cut in two is densest in the middle.
_OUTLYING_GAP, _EVEN_GAP = (0.3, 0.55, 0.2), (0.4, 0.6, 0.07)
# Two groups are plain if they stand apart, and gain this many times what a third does.
_PLAIN_GAIN = 5


class Cut(NamedTuple):
    """Labels and centres, and the label of each branch that the tree was cut into."""

    labels: np.ndarray
    centers: np.ndarray
    branches: np.ndarray


@dataclass(frozen=True, eq=False)
class Hierarchy:
    """Ward's tree of some rows. Each leaf is a row, or the centre of many."""

    rows: np.ndarray
    weights: np.ndarray | None
    method: str
    Z: np.ndarray
    leaves: np.ndarray
    # Each leaf's position, its weight, and the weight of its outliers.
    points: np.ndarray
    masses: np.ndarray
    flagged: np.ndarray
    suggestion: Suggestion

    @property
    def most(self) -> int:
        """The number of leaves that differ by more than rounding."""
        return 1 + int(np.count_nonzero(self.Z[:, 2] > 1e-10 * self.Z[-1, 2]))

    def evidence(self) -> pd.DataFrame:
        found = self.suggestion.evidence
        within, between = found["within"], found["between"]
        columns = {"within": within, "explained": between / (between + within)}
        index = pd.Index(found["k"], name="k")
        return pd.DataFrame(columns | {"ratio": found["ratio"]}, index)

    def choose_k(self) -> int:
        """Choose as `mixed` does, then heed the gaps that a tree's heights hide."""
        k = min(self.suggestion.k, self.most)
        while k > 2 and self._count_tiny(k) > self._count_tiny(k - 1):
            k -= 1
        if k > 2 and self._has_two_groups(k):
            k = 2
        last = min(self.suggestion.evidence["k"][-1], self.most)
        if self.flagged.any() and k < last:
            known = self._weigh_groups_apart(k)
            for deeper in range(k + 1, last + 1):
                # Halving a group that has its segment already is no reason to go on.
                if (found := self._weigh_groups_apart(deeper)) > known + 1:
                    k, known = deeper, found
        return k

    def partition(self, k: int, consolidate: bool) -> Cut:
        """Cut into k segments, numbered from the largest."""
        if k > self.most:
            points = "distinct rows" if self.method == "ward" else "leaves in its tree"
            raise ValueError(
                f"k is {k}, but on the kept axes the table has only {self.most} "
                f"{points}. Ask for at most {self.most}."
            )
        clusters, centers, branches = self._cut(k)
        if consolidate:
            fit = kmeans(self.rows, k, init=centers, weights=self.weights)
            centers, masses = fit.centers, fit.weights
        else:
            masses = np.bincount(clusters, self.masses)
        order = np.argsort(-masses, kind="stable")
        numbers, centers = np.argsort(order).astype(np.int32), centers[order]
        # Labelling as `predict` does settles ties the same way.
        labels = (
            nearest(self.rows, centers)
            if consolidate
            else numbers[clusters][self.leaves]
        )
        return Cut(labels, centers, numbers[branches])

    def _cut(self, k: int) -> Cut:
        """Put the leaves into k clusters, none of which is only a few outliers.

        Where such strays form a cluster, the tree is cut deeper, and they join the
        nearest real one.
        """
        fewest = smallest_group(len(self.rows))
        for depth in range(k, min(k + _MOST_STRAY_CLUSTERS, self.most) + 1):
            clusters = cut(self.Z, depth)
            tiny = np.bincount(clusters, self.masses) < fewest
            real = ~(tiny & (self._outlying_shares(clusters) > 0.5))
            if real.sum() == k:
                break
        else:
            clusters, real = cut(self.Z, k), np.ones(k, bool)
        centers = group_means(self.points, clusters, self.masses)[0]
        if real.all():
            return Cut(clusters, centers, np.arange(k))
        homes = nearest(centers, centers[real])
        clusters = homes[clusters]
        return Cut(clusters, group_means(self.points, clusters, self.masses)[0], homes)

    def _count_tiny(self, k: int) -> int:
        """Count the clusters of under half a group, such as one odd row with gaps."""
        masses = np.bincount(self._cut(k).labels, self.masses)
        return int(np.count_nonzero(masses < smallest_group(len(self.rows)) / 2))

    def _outlying_shares(self, clusters: np.ndarray) -> np.ndarray:
        return np.bincount(clusters, self.flagged) / np.bincount(clusters, self.masses)

    def _has_two_groups(self, k: int) -> bool:
        """Say whether, of the splits down to k clusters, only the first is at a gap."""
        gains = self.suggestion.evidence["gain"]
        if gains[0] < _PLAIN_GAIN * gains[1]:
            return False
        coarse = np.zeros(len(self.points), int)
        for count in range(2, k + 1):
            fine = cut(self.Z, count)
            centers = group_means(self.points, fine, self.masses)[0]
            parents = coarse[np.unique(fine, return_index=True)[1]]
            pair = np.flatnonzero(np.bincount(parents)[parents] == 2)
            masses = np.bincount(fine, self.masses)[pair]
            near, (start, end) = np.isin(fine, pair), centers[pair]
            if self._is_gap(start, end, near, masses.min(), _EVEN_GAP) != (count == 2):
                return False
            coarse = fine
        return True

    def _weigh_groups_apart(self, k: int) -> float:
        """Weigh the clusters of outliers that a gap parts from ordinary rows."""
        clusters, centers, _ = self._cut(k)
        outlying, total = self._outlying_shares(clusters) > 0.75, 0.0
        for cluster in np.flatnonzero(outlying) if not outlying.all() else []:
            distances = np.square(centers - centers[cluster]).sum(axis=1)
            other = np.where(outlying, np.inf, distances).argmin()
            near = outlying[clusters] | (clusters == other)
            mass = self.masses[clusters == cluster].sum()
            if self._is_gap(
                centers[other], centers[cluster], near, mass, _OUTLYING_GAP
            ):
                total += mass
        return total

    def _is_gap(
        self,
        start: np.ndarray,
        end: np.ndarray,
        near: np.ndarray,
        mass: float,
        gap: tuple[float, float, float],
    ) -> bool:
        """Say whether the rows of the `near` leaves thin out between two centres."""
        line = (end - start) / np.square(end - start).sum()
        way = self.rows @ line.astype(self.rows.dtype) - float(start @ line)
        between = np.flatnonzero((way > gap[0]) & (way < gap[1]))
        between = between[near[self.leaves[between]]]
        found = len(between) if self.weights is None else self.weights[between].sum()
        return bool(found < gap[2] * mass)


def build_hierarchy(
    rows: np.ndarray,
    weights: np.ndarray | None,
    outliers: np.ndarray,
    k: int | None,
    seed: int,
) -> Hierarchy:
    """Build exact Ward while that is quick, and the mixed method's tree beyond."""
    if len(rows) <= MOST_EXACT_ROWS:
        method, leaves, points = "ward", np.arange(len(rows), dtype=np.int32), rows
        Z, leaf_inertia = linkage(rows, "ward", weights=weights), 0.0
    else:
        # The leaves need only be small, so a few steps are enough.
        build = partial(
            mixed,
            rows,
            consolidate=False,
            weights=weights,
            algorithm="lloyd",
            max_iter=5,
            random_state=seed,
        )
        count = min(max(_CENTRES, 4 * (k or 0)), len(rows))
        # Cutting at every leaf yields the leaves themselves.
        try:
            fit = build(count, n_centers=count)
        except TooFewRows as error:
            fit = build(error.found, n_centers=error.found)
        method, leaves, points = "mixed", fit.labels, fit.centers
        Z, leaf_inertia = fit.Z, fit.inertia / len(rows)
    masses = table_sums.cross_table(leaves, len(points), weights)[0]
    far_weights = None if weights is None else weights[outliers]
    flagged = table_sums.cross_table(leaves[outliers], len(points), far_weights)[0]
    suggestion = choose_k(Z, len(rows), leaf_inertia)
    return Hierarchy(
        rows, weights, method, Z, leaves, points, masses, flagged, suggestion
    )
