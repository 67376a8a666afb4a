"""The split of a decision tree's node, against scikit-learn's."""

import numpy as np
import pytest
from sklearn.tree import DecisionTreeClassifier

from agglo.segmentation.explain.splits import best_split


@pytest.mark.parametrize("n, d, least", [(30, 3, 1), (200, 8, 40), (3000, 40, 25)])
@pytest.mark.parametrize("seed", range(4))
def test_the_split_is_that_of_scikit_learn(n, d, least, seed):
    rng = np.random.default_rng(seed)
    ranks = rng.integers(rng.integers(2, n, (d, 1)), size=(d, n)).astype(np.uint16)
    inside, weights = rng.random(n) < 0.3, rng.lognormal(size=n)
    stump = DecisionTreeClassifier(max_depth=1, min_samples_leaf=least)
    tree = stump.fit(ranks.T, inside, weights).tree_

    column, rank = best_split(ranks, inside, weights, least)

    expected = ranks[tree.feature[0]] <= tree.threshold[0]
    assert (ranks[column] <= rank).tolist() in (expected.tolist(), (~expected).tolist())


@pytest.mark.parametrize(
    "ranks, inside, least",
    [
        ([0, 1, 2, 3], [1, 1, 1, 1], 1),
        ([5, 5, 5, 5], [0, 0, 1, 1], 1),
        ([0, 1, 1, 1], [0, 1, 1, 1], 2),
        ([0, 1, 2, 3], [0, 0, 1, 1], 3),
    ],
)
def test_a_pure_constant_or_small_node_is_not_split(ranks, inside, least):
    node = np.array([ranks], np.uint8), np.array(inside, bool), np.ones(4)
    assert best_split(*node, least) is None
