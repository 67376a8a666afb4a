import copy
import pickle

import numpy as np
import pytest
from scipy.cluster import hierarchy as scipy

from agglo.tree.nodes import ClusterNode, to_tree
from support.trees import chain, random_tree, sample_trees


def describe(nodes):
    return [
        (node.get_id(), node.dist, node.get_count(), node.is_leaf() or node.left.id)
        for node in nodes
    ]


def by_pickle(value):
    return pickle.loads(pickle.dumps(value))


def test_nodes_are_scipys():
    for Z in sample_trees():
        (root, nodes), (other, expected) = to_tree(Z, True), scipy.to_tree(Z, True)
        assert describe(nodes) == describe(expected)
        assert describe(root.pre_order(lambda x: x)) == describe(
            other.pre_order(lambda x: x)
        )


def test_a_chain_of_100_000_leaves_is_pickled():
    root = to_tree(chain(100_000))
    assert by_pickle(root).pre_order() == [*range(99_999, 1, -1), 0, 1]


@pytest.mark.parametrize("duplicate", [by_pickle, copy.deepcopy])
def test_a_copy_keeps_shared_nodes_shared_and_extra_attributes(duplicate):
    for Z in (chain(4095), random_tree(500, np.random.default_rng(0))):
        root, nodes = to_tree(Z, rd=True)
        nodes[7].name = "seven"
        new_root, new_nodes = duplicate((root, nodes))
        assert describe(new_nodes) == describe(nodes)
        assert new_root is new_nodes[-1] is not root
        assert all(n.is_leaf() or n.right is new_nodes[n.right.id] for n in new_nodes)
        assert new_nodes[7].name == "seven"


def test_a_shallow_copy_shares_the_children():
    root = to_tree(chain(2000))
    twin = copy.copy(root)
    twin.dist = -1
    assert twin.right is root.right
    assert root.dist == 1999


@pytest.mark.parametrize(
    "arguments", [{"id": -1}, {"dist": -1}, {"count": 0}, {"left": ClusterNode(1)}]
)
def test_an_impossible_node_is_refused(arguments):
    with pytest.raises(ValueError, match=r"[Nn]ode"):
        ClusterNode(**{"id": 0} | arguments)
