"""From coordinates to segments: the tree, the choice of k, and the cut."""

from dataclasses import dataclass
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
# A group stands apart if the stretch of the way to it from its neighbour holds
# less than this share of its own weight. A long tail is denser there.
_STRETCH, _SPARSE = (0.3, 0.55), 0.2


class Cut(NamedTuple):
    """Segments. `branches` gives the segment of each cluster that the tree was cut to."""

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
        """Choose as `mixed` does, then go on until outlying groups have a segment."""
        k = min(self.suggestion.k, self.most)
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

    def _outlying_shares(self, clusters: np.ndarray) -> np.ndarray:
        return np.bincount(clusters, self.flagged) / np.bincount(clusters, self.masses)

    def _weigh_groups_apart(self, k: int) -> float:
        """Weigh the clusters of outliers that a gap parts from ordinary rows."""
        clusters, centers, _ = self._cut(k)
        outlying, total = self._outlying_shares(clusters) > 0.75, 0.0
        for cluster in np.flatnonzero(outlying) if not outlying.all() else []:
            distances = np.square(centers - centers[cluster]).sum(axis=1)
            distances[outlying] = np.inf
            other = distances.argmin()
            line = (centers[cluster] - centers[other]) / distances[other]
            way = self.rows @ line.astype(self.rows.dtype) - float(
                centers[other] @ line
            )
            between = np.flatnonzero((way > _STRETCH[0]) & (way < _STRETCH[1]))
            near = outlying | (np.arange(k) == other)
            between = between[near[clusters[self.leaves[between]]]]
            mass = len(between) if self.weights is None else self.weights[between].sum()
            own = self.masses[clusters == cluster].sum()
            total += own if mass < _SPARSE * own else 0
        return total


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
        options = {"consolidate": False, "weights": weights, "random_state": seed}
        count = min(max(_CENTRES, 4 * (k or 0)), len(rows))
        # Cutting at every leaf yields the leaves themselves.
        try:
            fit = mixed(rows, count, n_centers=count, **options)
        except TooFewRows as error:
            fit = mixed(rows, error.found, n_centers=error.found, **options)
        method, leaves, points = "mixed", fit.labels, fit.centers
        Z, leaf_inertia = fit.Z, fit.inertia / len(rows)
    masses = table_sums.cross_table(leaves, len(points), weights)[0]
    far_weights = None if weights is None else weights[outliers]
    flagged = table_sums.cross_table(leaves[outliers], len(points), far_weights)[0]
    suggestion = choose_k(Z, len(rows), leaf_inertia)
    return Hierarchy(
        rows, weights, method, Z, leaves, points, masses, flagged, suggestion
    )
