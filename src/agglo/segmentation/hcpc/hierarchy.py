"""From coordinates to segments: the tree and its cuts."""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from agglo._core.table import table_sums
from agglo.builders import linkage
from agglo.partition import choose_k, group_means, kmeans, mixed, nearest
from agglo.partition.driver import TooFewRows
from agglo.segmentation.prepare.preparation import Preparation
from agglo.tree import Suggestion, cut

# Exact Ward takes about a second at worst on this many rows.
MOST_EXACT_ROWS = 20_000
_CENTRES = 200
# How much deeper than k the tree may be cut, to get past clusters of a few outliers.
_MOST_OUTLYING_CLUSTERS = 30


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
    leaf_centers: np.ndarray
    leaf_weights: np.ndarray
    outlying_weights: np.ndarray
    suggestion: Suggestion
    # The least weight of outliers that deserves a segment.
    fewest: float
    # The weight that counts as one row.
    row_weight: float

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

    def partition(self, k: int, consolidate: bool) -> Cut:
        """Cut into k segments, numbered from the largest."""
        if k > self.most:
            what = "distinct rows" if self.method == "ward" else "leaves in its tree"
            raise ValueError(
                f"k is {k}, but on the kept axes the table has only {self.most} "
                f"{what}. Ask for at most {self.most}."
            )
        clusters, centers, branches = self.cut_leaves(k)
        if consolidate:
            fit = kmeans(self.rows, k, init=centers, weights=self.weights)
            centers, totals = fit.centers, fit.weights
        else:
            totals = np.bincount(clusters, self.leaf_weights)
        order = np.argsort(-totals, kind="stable")
        numbers, centers = np.argsort(order).astype(np.int32), centers[order]
        # Labelling as `predict` does settles ties the same way.
        labels = (
            nearest(self.rows, centers)
            if consolidate
            else numbers[clusters][self.leaves]
        )
        return Cut(labels, centers, numbers[branches])

    def cut_leaves(self, k: int) -> Cut:
        """Put the leaves into k clusters, none of which is only a few outliers.

        Where a few outliers form a cluster, the tree is cut deeper, and they join the
        nearest real one.
        """
        for depth in range(k, min(k + _MOST_OUTLYING_CLUSTERS, self.most) + 1):
            clusters = cut(self.Z, depth)
            tiny = np.bincount(clusters, self.leaf_weights) < self.fewest
            real = ~(tiny & (self.outlying_shares(clusters) > 0.5))
            if real.sum() == k:
                break
        else:
            clusters, real = cut(self.Z, k), np.ones(k, bool)
        centers = group_means(self.leaf_centers, clusters, self.leaf_weights)[0]
        if real.all():
            return Cut(clusters, centers, np.arange(k))
        homes = nearest(centers, centers[real])
        clusters = homes[clusters]
        return Cut(
            clusters,
            group_means(self.leaf_centers, clusters, self.leaf_weights)[0],
            homes,
        )

    def clusters_of(self, rows: np.ndarray, k: int) -> np.ndarray:
        """Return the clusters of some rows, in the cut into at most k."""
        return self.cut_leaves(min(k, self.most)).labels[self.leaves[rows]]

    def outlying_shares(self, clusters: np.ndarray) -> np.ndarray:
        """Return the share of each cluster of leaves that is flagged."""
        return np.bincount(clusters, self.outlying_weights) / np.bincount(
            clusters, self.leaf_weights
        )


def build_hierarchy(
    rows: np.ndarray, prepared: Preparation, k: int | None, seed: int
) -> Hierarchy:
    """Build exact Ward while that is quick, and the mixed method's tree beyond."""
    weights, outliers = prepared.weights, prepared.outliers
    if len(rows) <= MOST_EXACT_ROWS:
        method, leaves, leaf_centers = (
            "ward",
            np.arange(len(rows), dtype=np.int32),
            rows,
        )
        Z, leaf_inertia = linkage(rows, "ward", "euclidean", weights=weights), 0.0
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
        method, leaves, leaf_centers = "mixed", fit.labels, fit.centers
        Z, leaf_inertia = fit.Z, fit.inertia / len(rows)
    leaf_weights = table_sums.cross_table(leaves, len(leaf_centers), weights)[0]
    far_weights = None if weights is None else weights[outliers]
    outlying_weights = table_sums.cross_table(
        leaves[outliers], len(leaf_centers), far_weights
    )[0]
    suggestion = choose_k(Z, len(rows), leaf_inertia, max_k=8)
    unit = prepared.row_weight
    leaf_fields = leaves, leaf_centers, leaf_weights, outlying_weights
    return Hierarchy(
        rows, weights, method, Z, *leaf_fields, suggestion, prepared.fewest * unit, unit
    )
