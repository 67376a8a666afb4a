"""A forest is a Z whose last merges, between its parts, have an infinite height."""

import numpy as np


def linked(tree: np.ndarray) -> np.ndarray:
    """Return a view of a checked tree's rows of finite height."""
    if tree[-1, 2] < np.inf:
        return tree
    return tree[: np.count_nonzero(tree[:, 2] < np.inf)]


def count_parts(tree: np.ndarray) -> int:
    """Count the separate trees in a checked tree: 1, unless it is a forest."""
    return len(tree) + 1 - len(linked(tree))


def roots(tree: np.ndarray) -> np.ndarray:
    """Return the node at the top of each separate tree in a checked tree."""
    links = len(linked(tree))
    nodes = np.append(tree[links:, :2], 2 * len(tree)).astype(np.intp)
    return nodes[nodes <= len(tree) + links]


def highest_link(tree: np.ndarray) -> float:
    """Return the greatest finite height of a checked tree, but at least 0."""
    return float(linked(tree)[:, 2].max(initial=0))
