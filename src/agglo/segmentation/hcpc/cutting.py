"""Cut the tree into segments of a minimum share, and consolidate them by k-means."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

import numpy as np

from agglo._core.table import table_sums
from agglo.builders import linkage
from agglo.partition import group_means, kmeans, nearest
from agglo.segmentation.hcpc.hierarchy import Hierarchy
from agglo.segmentation.prepare.weights import without
from agglo.tree import cut

# How much deeper than k the tree may be cut, to get past small branches.
_MOST_SMALL_BRANCHES = 60
# How often k-means starts again without the rows of a segment that it made too small.
_RESTARTS = 2
# After that, such a segment's centre moves toward a large one in steps of this share.
_STEP, _MOST_STEPS = 0.05, 200


class Cut(NamedTuple):
    """Labels and centres, and the label of each branch that the tree was cut into."""

    labels: np.ndarray
    centers: np.ndarray
    branches: np.ndarray


def cut_segments(
    tree: Hierarchy,
    k: int,
    least: float,
    consolidate: bool,
    weights: np.ndarray | None,
) -> Cut:
    """Return k segments, each with at least the weight `least` if possible."""
    if k > tree.most:
        what = "distinct rows" if tree.method == "ward" else "leaves in its tree"
        raise ValueError(
            f"k is {k}, but on the kept axes the table has only {tree.most} "
            f"{what}. Ask for at most {tree.most}."
        )
    if not consolidate:
        found = _cut_leaves(tree, k, least, tree.weights)
        return found._replace(labels=found.labels[tree.leaves])
    counted, tried = tree.weights, []
    for _ in range(1 + _RESTARTS):
        _, centers, branches = _cut_leaves(tree, k, least, counted)
        fit = kmeans(tree.rows, k, init=centers, weights=counted)
        found = Cut(fit.labels, fit.centers, branches)
        totals = weigh(found, weights)
        if totals.min() >= least:
            return found
        tried.append((totals.min(), found))
        counted = without(counted, (totals < least)[fit.labels])
    found = max(tried, key=lambda pair: pair[0])[1]
    is_possible = k * least <= len(tree.rows)
    return _widen_small(tree.rows, found, least, weights) if is_possible else found


def weigh(found: Cut, weights: np.ndarray | None) -> np.ndarray:
    """Return each segment's sum of the weights."""
    return table_sums.cross_table(found.labels, len(found.centers), weights)[0]


def _cut_leaves(
    tree: Hierarchy, k: int, least: float, weights: np.ndarray | None
) -> Cut:
    """Cut deep enough for k large clusters. A small one joins the nearest of them."""
    leaf_weights = tree.weigh_leaves(weights)
    depth = _find_depth(tree, k, least, leaf_weights)
    clusters = cut(tree.Z, depth)
    centers = group_means(tree.leaf_centers, clusters, leaf_weights)[0]
    if depth == k:
        return Cut(clusters, centers, np.arange(k))
    large = np.sort(np.argsort(-np.bincount(clusters, leaf_weights), kind="stable")[:k])
    owners = nearest(centers, centers[large])
    clusters = owners[clusters]
    return Cut(
        clusters, group_means(tree.leaf_centers, clusters, leaf_weights)[0], owners
    )


def count_large(tree: Hierarchy, least: float, most: int) -> int:
    """Return how many clusters of weight `least` or more one cut has, up to `most`."""
    found = 0
    for totals in _weigh_cuts(tree, most, tree.weigh_leaves(tree.weights)):
        if (found := max(found, int(np.count_nonzero(totals >= least)))) == most:
            break
    return found


def prune(tree: Hierarchy, least: float, most: int) -> tuple[Hierarchy, np.ndarray]:
    """Return the top of the tree, with each small branch joined to a large one.

    A branch under the weight `least` never becomes a segment, so it must not count
    toward k. The second result marks the rows of such branches.
    """
    # The split after the last candidate for k is needed to judge that candidate.
    k = count_large(tree, least, most + 1)
    clusters, centers, owners = _cut_leaves(tree, k or 1, least, tree.weights)
    if k < 2 or len(owners) == k:
        return tree, np.zeros(len(tree.rows), bool)
    leaf_weights, branches = tree.weigh_leaves(tree.weights), cut(tree.Z, len(owners))
    totals = np.bincount(clusters, leaf_weights)
    Z = linkage(centers, "ward", "euclidean", weights=totals)
    # A merge at height h adds h² / 2 to the inertia.
    within = (np.square(tree.Z[:, 2]).sum() - np.square(Z[:, 2]).sum()) / 2
    pruned = replace(
        tree,
        Z=Z,
        leaves=clusters[tree.leaves],
        leaf_centers=centers,
        leaf_inertia=tree.leaf_inertia + max(within, 0) / len(tree.rows),
    )
    is_small = np.bincount(branches, leaf_weights) < least
    return pruned, is_small[branches][tree.leaves]


def _find_depth(tree: Hierarchy, k: int, least: float, leaf_weights: np.ndarray) -> int:
    """Return the first cut with k clusters of weight `least`, or else the best cut."""
    kth = []
    for totals in islice(_weigh_cuts(tree, k, leaf_weights), k - 1, None):
        kth.append(min(np.sort(totals)[-k], least))
        if kth[-1] == least:
            break
    return k + int(np.argmax(kth))


def _weigh_cuts(
    tree: Hierarchy, k: int, leaf_weights: np.ndarray
) -> Iterator[np.ndarray]:
    """Yield the clusters' weights for each cut, from 1 cluster to well over k."""
    pieces, splits = tree.top(k + _MOST_SMALL_BRANCHES)
    totals = np.bincount(pieces, leaf_weights)
    clusters = np.zeros(len(totals), int)
    yield totals.sum(keepdims=True)
    for newest, split in enumerate(splits, 1):
        clusters[split.right] = newest
        yield np.bincount(clusters, totals)


def _widen_small(
    rows: np.ndarray, found: Cut, least: float, weights: np.ndarray | None
) -> Cut:
    """Move small segments' centres toward large ones, until they have enough rows."""
    centers, totals = found.centers.copy(), weigh(found, weights)
    for _ in range(_MOST_STEPS):
        small = totals.argmin()
        squares = np.square(centers - centers[small]).sum(axis=1)
        is_large = totals >= min(totals.mean(), totals.max())
        toward = np.where(is_large, squares, np.inf).argmin()
        centers[small] += _STEP * (centers[toward] - centers[small])
        moved = found._replace(labels=nearest(rows, centers), centers=centers)
        if (totals := weigh(moved, weights)).min() >= least:
            return moved
    return found
