"""Ward's tree of the rows' coordinates, and its highest branches."""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from agglo._core.table import table_sums
from agglo.builders import linkage
from agglo.partition import mixed
from agglo.partition.driver import TooFewRows
from agglo.tree import cut
from agglo.tree.labellings import leaders

# Exact Ward takes about a second at worst on this many rows.
MOST_EXACT_ROWS = 20_000
_CENTRES = 200
# A cut is clear if its last split gains this many times what the next one does.
_CLEAR_GAIN = 3
# One cut of this depth serves the search for niches, and every k up to 10.
_USUAL_DEPTH = 70


class Split(NamedTuple):
    """A cluster's two parts, as lists of the clusters of a deeper cut."""

    left: list[int]
    right: list[int]


@dataclass(frozen=True, eq=False)
class Hierarchy:
    """Ward's tree of some rows. Each leaf is a row, or the centre of many."""

    rows: np.ndarray
    weights: np.ndarray | None
    method: str
    Z: np.ndarray
    leaves: np.ndarray
    leaf_centers: np.ndarray
    # The mean squared distance from a row to its leaf.
    leaf_inertia: float

    @cached_property
    def most(self) -> int:
        """The number of leaves that differ by more than rounding."""
        return 1 + int(np.count_nonzero(self.Z[:, 2] > 1e-10 * self.Z[-1, 2]))

    def clear_clusters(self, k: int, rows: np.ndarray) -> np.ndarray:
        """Return some rows' clusters in the cut into k, or zeros if it is unclear."""
        k, heights = min(k, self.most), np.append(self.Z[::-1, 2], 0)
        # Gains are in proportion to the squares of the heights.
        is_clear = heights[k - 2] > _CLEAR_GAIN**0.5 * heights[k - 1]
        return cut(self.Z, k if is_clear else 1)[self.leaves[rows]]

    def weigh_leaves(self, weights: np.ndarray | None) -> np.ndarray:
        """Return each leaf's sum of some row weights."""
        return table_sums.cross_table(self.leaves, len(self.leaf_centers), weights)[0]

    def top(self, depth: int) -> tuple[np.ndarray, list[Split]]:
        """Return each leaf's piece, and the splits into at most `depth` clusters.

        The pieces are the clusters of that cut, or of a deeper one.
        """
        pieces, splits = self._usual_top if depth <= _USUAL_DEPTH else self._top(depth)
        return pieces, splits[: depth - 1]

    @cached_property
    def _usual_top(self) -> tuple[np.ndarray, list[Split]]:
        return self._top(_USUAL_DEPTH)

    def _top(self, depth: int) -> tuple[np.ndarray, list[Split]]:
        depth, n = min(depth, self.most), len(self.leaf_centers)
        pieces, splits = cut(self.Z, depth), []
        nodes, numbers = leaders(self.Z, pieces)
        parts = {x: [y] for x, y in zip(nodes.tolist(), numbers.tolist(), strict=True)}
        merges = self.Z[n - depth :, :2].astype(int).tolist()
        for node, (left, right) in enumerate(merges, 2 * n - depth):
            splits.append(Split(parts[left], parts[right]))
            parts[node] = parts[left] + parts[right]
        return pieces, splits[::-1]


def build_hierarchy(
    rows: np.ndarray, weights: np.ndarray | None, most_k: int, seed: int
) -> Hierarchy:
    """Build exact Ward while that is quick, and the mixed method's tree beyond."""
    if len(rows) <= MOST_EXACT_ROWS:
        Z = linkage(rows, "ward", "euclidean", weights=weights)
        leaves = np.arange(len(rows), dtype=np.int32)
        return Hierarchy(rows, weights, "ward", Z, leaves, rows, 0.0)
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
    count = min(max(_CENTRES, 4 * most_k), len(rows))
    # Cutting at every leaf yields the leaves themselves.
    try:
        fit = build(count, n_centers=count)
    except TooFewRows as error:
        fit = build(error.found, n_centers=error.found)
    inertia = fit.inertia / len(rows)
    return Hierarchy(rows, weights, "mixed", fit.Z, fit.labels, fit.centers, inertia)
