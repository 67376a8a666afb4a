"""Trees of every shape, built without agglo."""

from functools import cache

import numpy as np
from scipy.cluster import hierarchy

from support import METHODS


@cache
def sample_trees():
    """Return small trees of each method, with and without ties, and shuffled ones."""
    rng = np.random.default_rng(0)
    tables = [rng.normal(size=(n, 3)) for n in (2, 3, 9, 40)]
    tables += [rng.integers(0, 4, (n, 3)) for n in (12, 45)]
    trees = [hierarchy.linkage(X, method) for X in tables for method in METHODS]
    trees += [random_tree(n, rng) for n in (4, 11, 30, 31)]
    for tree in trees:
        tree.flags.writeable = False
    return trees


def random_tree(n, rng):
    """Join random clusters, children in any order; rows are not sorted by height."""
    live, sizes, heights, rows = list(range(n)), [1] * n, [0] * n, []
    for node in range(n, 2 * n - 1):
        a, b = (live.pop(rng.integers(len(live))) for _ in range(2))
        sizes.append(sizes[a] + sizes[b])
        heights.append(max(heights[a], heights[b]) + rng.integers(3))
        rows.append([a, b, heights[node], sizes[node]])
        live.append(node)
    return np.array(rows, dtype=float)


def chain(n):
    """Return the tree in which leaves 1, 2, 3... join leaf 0 at heights 1, 2, 3..."""
    steps = np.arange(1.0, n)
    tree = np.column_stack([steps, n + steps - 2, steps, steps + 1])
    tree[0, :2] = 0, 1
    return tree


def has_inversion(Z):
    return (hierarchy.maxdists(Z.copy()) != Z[:, 2]).any()


def branches(Z):
    """Return the set of leaves under each node."""
    sets = [frozenset([leaf]) for leaf in range(len(Z) + 1)]
    for a, b in Z[:, :2].astype(int):
        sets.append(sets[a] | sets[b])
    return sets
