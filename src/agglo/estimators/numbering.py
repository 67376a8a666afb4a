"""Order the children of a tree, and number its clusters, as scikit-learn does."""

import heapq

import numpy as np

from agglo._core.tree import walks
from agglo.tree.flat import undo_merges


def label_clusters(
    Z: np.ndarray, children: np.ndarray, k: int, is_full: bool
) -> np.ndarray:
    """Undo the last k - 1 merges, and return each observation's cluster.

    The clusters are numbered in the order of their nodes. If scikit-learn would build
    the full tree, that is the order of its heap. Otherwise it is ascending order.
    """
    n, labels = len(Z) + 1, undo_merges(Z, [k])[:, 0]
    heap = [-(2 * n - 2)]  # negated, so that the latest node is on top
    for first, second in (-children[n - k :][::-1]).tolist():
        heapq.heappush(heap, first)
        heapq.heappushpop(heap, second)
    nodes = -np.array(heap) if is_full else np.sort(np.negative(heap))
    inner = np.arange(k)
    while len(inner := inner[nodes[inner] >= n]):  # find one leaf of each cluster
        nodes[inner] = Z[nodes[inner] - n, 0]
    return np.argsort(labels[nodes])[labels]


def order_by_edges(Z: np.ndarray, ends: np.ndarray, from_first: bool) -> np.ndarray:
    """Return the children of a single linkage tree, in the order of their edges' ends.

    `ends` comes from `link_with_edges`. An edge starts at its lower end. With
    `from_first`, it starts at the end that Prim's algorithm reaches first from row 0.
    """
    if from_first:
        is_flipped = walks.entered_from_right(Z, ends)
    else:
        (a, b), places = ends.T, walks.leaf_starts(Z)
        is_flipped = (a < b) != (places[a] < places[b])
    children = Z[:, :2].astype(np.intp)
    return np.where(is_flipped[:, np.newaxis], children[:, ::-1], children)
