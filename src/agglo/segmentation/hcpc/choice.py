"""Choose the number of segments, from the tree's heights and the gaps in the rows."""

import numpy as np

from agglo.partition import group_means
from agglo.segmentation.hcpc.hierarchy import Hierarchy
from agglo.segmentation.hcpc.separation import Islands
from agglo.tree import cut

# Two clusters stand apart if a stretch of the way between their centres holds less
# than a share of the smaller one's weight. Seen from ordinary rows, a long tail is
# densest in the first half; one group cut in two is densest in the middle.
_FIRST_HALF, _OUTLYING_GAP = (0.3, 0.55), 0.2
_MIDDLE, _EVEN_GAP = (0.4, 0.6), 0.07
# Two groups are plain if they stand apart, and gain this many times what a third does.
_PLAIN_GAIN = 5


def count_segments(tree: Hierarchy, islands: Islands | None) -> int:
    """Choose as `mixed` does, then heed the gaps that a tree's heights hide."""
    k = min(tree.suggestion.k, tree.most)
    while k > 2 and _count_tiny(tree, k) > _count_tiny(tree, k - 1):
        k -= 1
    if k > 2 and _has_two_groups(tree, k):
        k = 2
    last = min(tree.suggestion.evidence["k"][-1], tree.most)
    if islands:
        k = min(islands.count if islands.are_all else max(k, islands.count), last)
    if tree.flagged.any() and k < last:
        known = _weigh_groups_apart(tree, k)
        for deeper in range(k + 1, last + 1):
            # Halving a group that has its segment already is no reason to go on.
            if (found := _weigh_groups_apart(tree, deeper)) > known + 1:
                k, known = deeper, found
    return k


def _count_tiny(tree: Hierarchy, k: int) -> int:
    """Count the clusters of one row, or of under half a group."""
    masses = np.bincount(tree.cut_leaves(k).labels, tree.masses)
    return int(np.count_nonzero(masses < max(tree.fewest / 2, 1.5)))


def _has_two_groups(tree: Hierarchy, k: int) -> bool:
    """Say whether, of the splits down to k clusters, only the first is at a gap."""
    gains = tree.suggestion.evidence["gain"]
    if gains[0] < _PLAIN_GAIN * gains[1]:
        return False
    coarse = np.zeros(len(tree.points), int)
    for count in range(2, k + 1):
        fine = cut(tree.Z, count)
        centers = group_means(tree.points, fine, tree.masses)[0]
        parents = coarse[np.unique(fine, return_index=True)[1]]
        pair = np.flatnonzero(np.bincount(parents)[parents] == 2)
        between = _weigh_between(tree, centers[pair], np.isin(fine, pair), _MIDDLE)
        share = between / np.bincount(fine, tree.masses)[pair].min()
        if (share < _EVEN_GAP) != (count == 2):
            return False
        coarse = fine
    return True


def _weigh_groups_apart(tree: Hierarchy, k: int) -> float:
    """Weigh the clusters of outliers that a gap parts from ordinary rows."""
    clusters, centers, _ = tree.cut_leaves(k)
    outlying, total = tree.outlying_shares(clusters) > 0.75, 0.0
    for cluster in np.flatnonzero(outlying) if not outlying.all() else []:
        distances = np.square(centers - centers[cluster]).sum(axis=1)
        other = np.where(outlying, np.inf, distances).argmin()
        near = outlying[clusters] | (clusters == other)
        mass = tree.masses[clusters == cluster].sum()
        between = _weigh_between(tree, centers[[other, cluster]], near, _FIRST_HALF)
        if between < _OUTLYING_GAP * mass:
            total += mass
    return total


def _weigh_between(
    tree: Hierarchy, ends: np.ndarray, near: np.ndarray, stretch: tuple[float, float]
) -> float:
    """Weigh the `near` leaves' rows on a stretch of the way between two centres."""
    start, end = ends
    line = (end - start) / np.square(end - start).sum()
    way = tree.rows @ line.astype(tree.rows.dtype) - float(start @ line)
    between = np.flatnonzero((way > stretch[0]) & (way < stretch[1]))
    between = between[near[tree.leaves[between]]]
    return len(between) if tree.weights is None else tree.weights[between].sum()
