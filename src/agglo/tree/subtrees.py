"""Take one branch of a tree, or some of its leaves, as a tree of its own."""

import numpy as np
from numpy.typing import ArrayLike

from agglo._base.checks import as_count
from agglo._core.tree import walks
from agglo.tree.layout import child_sizes, leaf_order
from agglo.tree.validate import as_linkage


def subtree(Z: ArrayLike, node: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    """Return the branch under a node as a linkage matrix, with its leaves.

    Parameters
    ----------
    Z : array_like, shape (n - 1, 4)
        A linkage matrix.
    node : int, or list of int
        Leaf i is node i, and row i of `Z` makes node n + i. A list of nodes, such as
        the observations of a cluster, gives the smallest branch that holds them all.

    Returns
    -------
    Z : ndarray, shape (m - 1, 4)
        The merges of the branch, in their old order and at their old heights. It has
        no rows if the node is a leaf.
    leaves : ndarray of int, shape (m,)
        The branch's observations, in ascending order. Leaf i of the new tree is
        observation ``leaves[i]``.

    Notes
    -----
    Takes O(n log n) time at most, and O(n) memory.

    Examples
    --------
    >>> branch, leaves = subtree([[1, 3, 1.0, 2], [0, 2, 2.0, 2], [4, 5, 4.0, 4]], 4)
    >>> branch.tolist(), leaves.tolist()
    ([[0.0, 1.0, 1.0, 2.0]], [1, 3])
    """
    branch, leaves, _ = take_branch(as_linkage(Z, negated=True), node, "node")
    return branch, leaves


def take_branch(
    tree: np.ndarray, node: ArrayLike, name: str
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the result of `subtree` for a checked tree, and the branch's old rows."""
    n, given = len(tree) + 1, np.atleast_1d(node)
    if given.ndim > 1 or not given.size or given.dtype.kind not in "iu":
        found = repr(node) if np.ndim(node) == 0 else f"{given.shape} of {given.dtype}"
        raise ValueError(
            f"{name} must be a node's number or a list of them, not {found}. For a "
            "cluster, pass numpy.flatnonzero(labels == cluster)."
        )
    for extreme in (given.min(), given.max()):
        as_count(extreme, name, 0, 2 * n - 2)
    # Each node covers a range of places in the drawing.
    starts = walks.leaf_starts(tree)
    stops = starts + np.append(np.ones(n), tree[:, 3])
    # Children come before parents, so the first node that covers all is the lowest.
    top = np.argmax((starts <= starts[given].min()) & (stops >= stops[given].max()))
    return prune(tree, (starts[:n] >= starts[top]) & (stops[:n] <= stops[top]))


def prune(
    tree: np.ndarray, is_kept: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return a checked tree with only some leaves, and its old leaves and rows."""
    n, (order, starts) = len(tree) + 1, leaf_order(tree)
    before = np.append(0, np.cumsum(is_kept[order]))
    children = tree[:, :2].astype(np.intp)
    sizes = before[starts[children] + child_sizes(tree)] - before[starts[children]]
    is_merge = (sizes[:, 0] > 0) & (sizes[:, 1] > 0)
    leaves, rows = np.flatnonzero(is_kept), np.flatnonzero(is_merge)
    # A node with kept leaves on only one side is replaced by that child.
    lower = np.arange(2 * n - 1)
    passed = np.flatnonzero((sizes[:, 0] > 0) != (sizes[:, 1] > 0))
    lower[n + passed] = children[passed, sizes[passed].argmax(axis=1)]
    for _ in range(len(passed).bit_length()):  # each round doubles the steps taken
        lower[n + passed] = lower[lower[n + passed]]
    numbers = np.cumsum(np.append(is_kept, is_merge)) - 1
    columns = numbers[lower[children[rows]]], tree[rows, 2], sizes[rows].sum(axis=1)
    return np.column_stack(columns), leaves, rows
