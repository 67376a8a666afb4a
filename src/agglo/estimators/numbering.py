"""Order the children of a tree, and number its clusters, as scikit-learn does."""

import heapq

import numpy as np
from scipy import sparse

from agglo.tree import cut
from agglo.tree.layout import leaves_list


def label_clusters(
    Z: np.ndarray, children: np.ndarray, k: int, is_full: bool
) -> np.ndarray:
    """Undo the last k - 1 merges, and return each observation's cluster.

    The clusters are numbered in the order of their nodes. If scikit-learn would build
    the full tree, that is the order of its heap. Otherwise it is ascending order.
    """
    n, labels = len(Z) + 1, cut(Z, k)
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
    n, children = len(Z) + 1, Z[:, :2].astype(np.intp)
    a, b = ends.T
    if from_first:
        tree = sparse.csr_array((np.ones(n - 1), (a, b)), (n, n))
        a_starts = sparse.csgraph.breadth_first_order(tree, 0, False)[1][b] == a
    else:
        a_starts = a < b
    places = np.empty(n, np.intp)
    places[leaves_list(np.abs(Z))] = np.arange(n)
    is_flipped = a_starts != (places[a] < places[b])
    children[is_flipped] = children[is_flipped, ::-1]
    return children
