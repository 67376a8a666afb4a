"""Forests and malformed trees, through every function that reads a Z."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.cluster import hierarchy as scipy
from scipy.spatial.distance import pdist, squareform

import agglo
from agglo import hierarchy
from support import METHODS
from support.fuzzing import pick, seeded, some_count, some_table
from support.readers import READERS, SLOW_READERS
from support.trees import branches, random_tree

pytestmark = pytest.mark.filterwarnings(
    "error", "ignore::scipy.cluster.hierarchy.ClusterWarning"
)
HIGH = 1e9  # stands for infinity in SciPy
WRONG = [np.nan, np.inf, -np.inf, -1, 0, 0.5, 1, 2**31, 2**32, 2.0**63, 1e300, 5e-324]


def some_forest(rng, least=2):
    """Return Z and its rows. It may have ties, inversions, and one part or many."""
    X = some_table(rng, n := some_count(rng, least, 25), (2, 3), ["normal", "ratings"])
    Z = scipy.linkage(X, pick(rng, METHODS)) if rng.integers(4) else random_tree(n, rng)
    Z[pick(rng, [n, n - 2, 0, *rng.integers(n, size=5)]) :, 2] = np.inf
    return Z, X


def is_linkage(Z):
    """Decide by the definition."""
    n, rows = len(Z) + 1, Z.tolist()
    sizes = dict.fromkeys(range(n), 1)
    for node, (a, b, height, count) in enumerate(rows, n):
        if a == b or a not in sizes or b not in sizes or not height >= 0:
            return False
        sizes[node] = sizes.pop(a) + sizes.pop(b)
        if count != sizes[node]:
            return False
    return not any(a[2] == np.inf > b[2] for a, b in itertools.pairwise(rows))


@seeded(3)
def test_a_forest_reads_as_scipys_tree_with_a_very_high_top(rng):
    Z, X = some_forest(rng)
    n, high, finite = len(X), np.minimum(Z, HIGH), Z[:, 2] < np.inf
    parts, sets = n - finite.sum(), branches(Z)
    implied, t = scipy.cophenet(high), rng.uniform(0, 3)
    assert_array_equal(np.minimum(hierarchy.cophenet(Z), HIGH), implied)
    assert_array_equal(hierarchy.leaves_list(Z), scipy.leaves_list(high))
    assert_array_equal(np.minimum(hierarchy.maxdists(Z), HIGH), scipy.maxdists(high))
    assert_allclose(
        hierarchy.inconsistent(Z)[finite, :3],
        scipy.inconsistent(high)[finite, :3],
        atol=1e-6,
    )
    for rule in (t, "distance"), (rng.integers(1, n + 1), "maxclust"):
        assert_array_equal(agglo.fcluster(Z, *rule), scipy.fcluster(high, *rule))
    assert hierarchy.is_isomorphic(
        agglo.cut(Z, height=t), scipy.fcluster(high, t, "distance")
    )
    labels = agglo.cut(Z, k := rng.integers(parts, n + 1))
    live = set(range(2 * n - k)) - set(Z[: n - k, :2].flat)
    assert {frozenset(np.flatnonzero(labels == c)) for c in range(k)} == {
        sets[node] for node in live
    }
    assert agglo.to_newick(Z).count(";") == parts
    assert len(agglo.dendrogram(Z, no_plot=True)["dcoord"]) == finite.sum()
    branch, leaves = agglo.subtree(Z, node := rng.integers(n, 2 * n - 1))
    assert set(leaves) == sets[node]
    within = squareform(squareform(implied)[np.ix_(leaves, leaves)])
    assert_array_equal(scipy.cophenet(np.minimum(branch, HIGH)), within)
    ordered = hierarchy.optimal_leaf_ordering(Z, pdist(X))
    assert_array_equal(hierarchy.cophenet(ordered), hierarchy.cophenet(Z))

    # No cluster may hold rows of two parts.
    part = agglo.cut(Z, parts)
    for labels in (
        agglo.dynamic_cut(Z, pdist(X), min_size=2),
        agglo.cut(Z, height=t, min_size=2),
    ):
        assert all(np.ptp(part[labels == c]) == 0 for c in set(labels) - {-1})

    other = scipy.linkage(rng.random(len(implied)), "average")
    found, linked = agglo.compare(Z, other), implied < HIGH
    if (
        linked.any()
        and np.ptp(implied[linked]) > 1e-9
        and np.ptp(scipy.cophenet(other)[linked])
    ):
        expected = np.corrcoef(implied[linked], scipy.cophenet(other)[linked])[0, 1]
        assert found.cophenetic == pytest.approx(expected, abs=1e-6)


def read(reader, Z, X):
    """A valid tree is read without a warning, or refused for a stated reason."""
    try:
        reader(Z, X)
    except ValueError as error:
        if "no merge at a finite height" not in str(error):
            raise


@seeded(1)
def test_every_function_takes_a_forest_and_leaves_it_unchanged(rng):
    Z, X = some_forest(rng, 4)
    Z.flags.writeable = False
    for reader in READERS.values():
        read(reader, Z, X)
    if rng.integers(2) == 0:
        read(pick(rng, list(SLOW_READERS.values())), Z, X)


@seeded(3, reaches=["valid", "malformed"])
def test_a_changed_cell_gives_a_valid_tree_or_is_named(rng):
    Z, X = some_forest(rng, 4)
    for _ in range(pick(rng, [1, 1, 2])):
        value = pick(rng, [*WRONG, *rng.integers(2 * len(X), size=8)])
        Z[rng.integers(len(Z)), rng.integers(4)] = value
    is_valid = is_linkage(Z)
    assert hierarchy.is_valid_linkage(Z) == is_valid
    if is_valid:
        for reader in READERS.values():
            read(reader, Z, X)
    elif not is_linkage(np.where([0, 0, 1, 0] & (np.inf > Z), -Z, Z)):  # not negated
        for name, reader in READERS.items():
            if name != "correspond":
                with pytest.raises(ValueError, match=r"row \d+, column \d"):
                    reader(Z, X)
    return ["valid" if is_valid else "malformed"]
