import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy.cluster import hierarchy as scipy
from scipy.spatial.distance import pdist, squareform

from agglo._core.runtime.threads import Team
from agglo.tree.ordering import reorder_leaves
from support import METHODS
from support.trees import chain, random_tree


def reorder(Z, y, threads=1):
    with Team(threads) as team:
        return reorder_leaves(Z, y, team)


def path_length(Z, y):
    order = scipy.leaves_list(Z)
    return squareform(y)[order[:-1], order[1:]].sum()


def shortest_by_brute_force(Z, y):
    orders = [[(leaf,)] for leaf in range(len(Z) + 1)]
    for a, b in Z[:, :2].astype(int):
        pairs = [(left, right) for left in orders[a] for right in orders[b]]
        orders.append([a + b for a, b in pairs] + [b + a for a, b in pairs])
    every = np.array(orders[-1])
    return squareform(y)[every[:, :-1], every[:, 1:]].sum(axis=1).min()


def shortest_by_the_recurrence(Z, y):
    def min_plus(a, b):
        return np.array([(row[:, None] + b).min(axis=0) for row in a])

    D = squareform(y)
    nodes = [([leaf], np.zeros((1, 1))) for leaf in range(len(D))]
    for a, b in Z[:, :2].astype(int):
        (lefts, left), (rights, right) = nodes[a], nodes[b]
        across = min_plus(min_plus(left, D[np.ix_(lefts, rights)]), right)
        paths = np.block([[left + np.inf, across], [across.T, right + np.inf]])
        nodes.append((lefts + rights, paths))
    return nodes[-1][1].min()


def test_no_order_of_a_small_tree_is_shorter():
    rng = np.random.default_rng(0)
    for n in [*range(2, 11)] * 6:
        tied = rng.integers(0, 4, n * (n - 1) // 2).astype(float)
        for y in (tied, pdist(rng.normal(size=(n, 2)))):
            Z = random_tree(n, rng)
            best = reorder(Z, y)
            assert path_length(best, y) == pytest.approx(shortest_by_brute_force(Z, y))
            assert_array_equal(np.sort(best[:, :2]), np.sort(Z[:, :2]))
            assert_array_equal(best[:, 2:], Z[:, 2:])
            assert_array_equal(best[-1], Z[-1])


@pytest.mark.parametrize("method", METHODS)
def test_sifting_loses_nothing_on_any_thread_count(method):
    rng = np.random.default_rng(len(method))
    metric = pdist(rng.normal(size=(420, 6)))
    for y in (metric, pdist(rng.integers(0, 5, (333, 3))), rng.random(200 * 199 // 2)):
        Z = scipy.linkage(y, method)
        best = reorder(Z, y)
        expected = shortest_by_the_recurrence(Z, y)
        assert path_length(best, y) == pytest.approx(expected, rel=1e-12)
        assert_array_equal(reorder(Z, y, 3), best)


def test_small_clusters_that_join_a_long_chain_from_either_side():
    # Sizes on both sides of the one at which the kernel turns from rows to tiles.
    rng = np.random.default_rng(0)
    sizes = rng.integers(1, 20, 40)
    rows = np.repeat(1.2 ** np.arange(40), sizes) + rng.random(sizes.sum()) / 20
    Z, y = scipy.linkage(rows[:, None], "single"), rng.random(len(pdist(rows[:, None])))
    turned = rng.random(len(Z)) < 0.5
    Z[turned, :2] = Z[turned, 1::-1]
    expected = shortest_by_the_recurrence(Z, y)
    assert path_length(reorder(Z, y), y) == pytest.approx(expected, rel=1e-12)


@pytest.mark.parametrize("scale", [1, 4e307, 1e-290])
def test_the_path_that_scipy_misses_at_any_scale(scale):
    y = pdist([(2, 1), (2, 5), (2, 2), (4, 2)])
    best = reorder(scipy.linkage(y, "average"), y * scale)
    assert path_length(best, y) == pytest.approx(4 + 5**0.5)


def test_equal_distances_leave_the_order_alone():
    Z = random_tree(150, np.random.default_rng(0))
    assert_array_equal(reorder(Z, np.ones(150 * 149 // 2)), Z)


def test_a_deep_tree_of_points_on_a_line_is_sorted():
    order = scipy.leaves_list(reorder(chain(1100), pdist(np.arange(1100.0)[:, None])))
    assert order.tolist() == list(range(1099, -1, -1))
