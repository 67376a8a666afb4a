"""Choose the number of segments, from the tree's heights and the rows' density."""

import numpy as np

from agglo.partition import group_means
from agglo.segmentation.hcpc.hierarchy import Hierarchy
from agglo.segmentation.hcpc.separation import SeparatedGroups
from agglo.tree import cut

# Two clusters stand apart if a stretch of the way between their centres holds less
# than a share of the smaller one's weight. Seen from ordinary rows, a long tail is
# densest in the first half; one group cut in two is densest in the middle.
_FIRST_HALF, _OUTLYING_SHARE = (0.3, 0.55), 0.2
_MIDDLE, _EVEN_SHARE = (0.4, 0.6), 0.07
# Two groups are plain if they stand apart, and gain this many times what a third does.
_PLAIN_GAIN = 5
# A cluster of outliers has more than this share of flagged rows.
_MOSTLY = 0.75


def count_segments(tree: Hierarchy, separated: SeparatedGroups | None) -> int:
    """Choose as `mixed` does, then heed the separation that heights do not show."""
    k = min(tree.suggestion.k, tree.most)
    while k > 2 and _count_tiny(tree, k) > _count_tiny(tree, k - 1):
        k -= 1
    if k > 2 and _has_two_groups(tree, k):
        k = 2
    last = min(tree.suggestion.evidence["k"][-1], tree.most)
    if separated:
        k = min(separated.count if separated.are_all else max(k, separated.count), last)
    if tree.outlying_weights.any() and k < last:
        known = _weigh_groups_apart(tree, k)
        for deeper in range(k + 1, last + 1):
            # Halving a group that has its segment already is no reason to go on.
            if (found := _weigh_groups_apart(tree, deeper)) > known + tree.row_weight:
                k, known = deeper, found
    return k


def _count_tiny(tree: Hierarchy, k: int) -> int:
    """Count the clusters of one row, or of under half a group."""
    totals = np.bincount(tree.cut_leaves(k).labels, tree.leaf_weights)
    return int(np.count_nonzero(totals < max(tree.fewest / 2, 1.5 * tree.row_weight)))


def _has_two_groups(tree: Hierarchy, k: int) -> bool:
    """Say whether only the first of the splits into k clusters is well separated."""
    gains = tree.suggestion.evidence["gain"]
    if gains[0] < _PLAIN_GAIN * gains[1]:
        return False
    coarse = np.zeros(len(tree.leaf_centers), int)
    for count in range(2, k + 1):
        fine = cut(tree.Z, count)
        centers = group_means(tree.leaf_centers, fine, tree.leaf_weights)[0]
        parents = coarse[np.unique(fine, return_index=True)[1]]
        pair = np.flatnonzero(np.bincount(parents)[parents] == 2)
        between = _weigh_between(tree, centers[pair], np.isin(fine, pair), _MIDDLE)
        share = between / np.bincount(fine, tree.leaf_weights)[pair].min()
        if (share < _EVEN_SHARE) != (count == 2):
            return False
        coarse = fine
    return True


def _weigh_groups_apart(tree: Hierarchy, k: int) -> float:
    """Weigh the clusters of outliers that are well separated from ordinary rows."""
    clusters, centers, _ = tree.cut_leaves(k)
    outlying, total = tree.outlying_shares(clusters) > _MOSTLY, 0.0
    for cluster in np.flatnonzero(outlying) if not outlying.all() else []:
        distances = np.square(centers - centers[cluster]).sum(axis=1)
        other = np.where(outlying, np.inf, distances).argmin()
        near = outlying[clusters] | (clusters == other)
        weight = tree.leaf_weights[clusters == cluster].sum()
        between = _weigh_between(tree, centers[[other, cluster]], near, _FIRST_HALF)
        if between < _OUTLYING_SHARE * weight:
            total += weight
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
