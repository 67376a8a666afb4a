"""Cuts with a least size, and single branches."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.cluster import hierarchy as scipy
from scipy.spatial.distance import squareform

from agglo import cut, subtree
from agglo.tree import as_linkage
from agglo.tree.subtrees import prune
from support.trees import branches, chain, sample_trees


def trees_and_forests():
    for Z in sample_trees()[7::2]:
        yield Z
        forest = Z.copy()
        forest[-3:, 2] = np.inf
        yield forest


def clusters_of(labels):
    return {frozenset(np.flatnonzero(labels == c)) for c in range(labels.max() + 1)}


def cuts_from_the_top(Z, min_size):
    """Undo one row at a time, and return the first set of clusters of each count."""
    sets, n = branches(Z), len(Z) + 1
    live, found = {sets[-1]}, {}
    for row in reversed(range(len(Z))):
        large = {each for each in live if len(each) >= min_size}
        if Z[row, 2] < np.inf:
            found.setdefault(len(large), large)
        sides = {sets[int(child)] for child in Z[row, :2]}
        if sets[n + row] in live and (
            Z[row, 2] == np.inf or max(map(len, sides)) >= min_size
        ):
            live = live - {sets[n + row]} | sides
    large = {each for each in live if len(each) >= min_size}
    return {len(large): large} | found


def test_outliers_do_not_take_the_places_of_clusters():
    rng = np.random.default_rng(0)
    blobs = rng.normal(size=(600, 4)) + 12 * np.eye(4).repeat(150, axis=0)
    Z = scipy.average(np.vstack([blobs, rng.normal(size=(6, 4)) * 80]))
    assert np.bincount(cut(Z, 4))[0] >= 600
    assert_array_equal(
        cut(Z, 4, min_size=10), np.repeat([0, 1, 2, 3, -1], [150] * 4 + [6])
    )


@pytest.mark.parametrize("min_size", [1, 2, 5])
def test_k_clusters_are_found_from_the_top_or_refused(min_size):
    for Z in trees_and_forests():
        expected = cuts_from_the_top(Z, min_size)
        for k in range(1, len(Z) + 2):
            if k in expected:
                assert clusters_of(cut(Z, k, min_size=min_size)) == expected[k]
            else:
                with pytest.raises(ValueError, match=f"k is {k}, but Z"):
                    cut(Z, k, min_size=min_size)


def test_a_cut_at_a_height_drops_its_small_clusters():
    for Z in trees_and_forests():
        heights = [0.5, 1, 2]
        for plain, found in zip(
            cut(Z, height=heights).T, cut(Z, height=heights, min_size=3).T, strict=True
        ):
            assert clusters_of(found) == {c for c in clusters_of(plain) if len(c) >= 3}
            seen = list(dict.fromkeys(found[found >= 0]))
            assert seen == list(range(len(seen)))


@pytest.mark.parametrize("min_size", [1, 3])
def test_clusters_can_be_numbered_from_left_to_right(min_size):
    for Z in sample_trees()[21:28]:
        labels = cut(Z, [3, 6], min_size=min_size, order="leaves")[:, 1]
        assert clusters_of(labels) == clusters_of(cut(Z, 6, min_size=min_size))
        in_order = labels[scipy.leaves_list(Z.copy())]
        assert (np.diff(in_order[in_order >= 0]) >= 0).all()


def test_a_subtree_is_the_tree_of_its_leaves():
    X = np.random.default_rng(0).normal(size=(40, 3))
    Z = scipy.average(X)
    for node, members in enumerate(branches(Z)):
        branch, leaves = subtree(Z, node)
        assert leaves.tolist() == sorted(members)
        assert_allclose(
            branch, scipy.average(X[leaves]) if node >= 40 else np.empty((0, 4))
        )


def test_pruning_keeps_the_heights_between_the_other_leaves():
    rng = np.random.default_rng(0)
    for Z in [*sample_trees()[21::2], chain(200)]:
        is_kept = rng.permutation(len(Z) + 1) < 4
        pruned = as_linkage(prune(Z, is_kept)[0])
        expected = squareform(scipy.cophenet(Z.copy()))[is_kept][:, is_kept]
        assert_array_equal(squareform(scipy.cophenet(pruned)), expected)


def test_several_nodes_give_the_smallest_branch_that_holds_them():
    for Z in sample_trees()[14::3]:
        holding = min((each for each in branches(Z) if each >= {1, 3}), key=len)
        assert subtree(Z, [3, 1])[1].tolist() == sorted(holding)
    assert_array_equal(subtree(chain(50_000), [0, 39_999])[0], chain(40_000))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda Z: cut(Z, 2, min_size=2), "at most 1 separate cluster of at least 2"),
        (lambda Z: cut(Z, 2, min_size=0.5), "min_size must be a whole number"),
        (lambda Z: cut(Z, 2, order="size"), "order must be one of"),
        (lambda Z: subtree(Z, 9), "node must be from 0 to 8, not 9"),
        (lambda Z: subtree(Z, -1), "node must be from 0 to 8, not -1"),
        (lambda Z: subtree(Z, [True, False]), "flatnonzero"),
        (lambda Z: subtree(Z, 6.5), "not 6.5"),
    ],
)
def test_bad_arguments_are_named(call, message):
    with pytest.raises(ValueError, match=message):
        call(chain(5))
