import inspect
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.cluster import hierarchy as scipy
from scipy.spatial.distance import pdist, squareform

import agglo
from agglo import hierarchy, plot
from support import METHODS, ROOT
from support.platforms import needs_x86_scipy
from support.trees import chain, sample_trees


def statistics(Z):
    return np.ones((len(Z), 4))


# Every function that reads a Z, except those with a result of quadratic size.
READERS = {
    "cut": lambda Z: agglo.cut(Z, 2),
    "suggest_k": agglo.suggest_k,
    "to_hclust": agglo.to_hclust,
    "to_newick": agglo.to_newick,
    "plot.tree": lambda Z: plot.tree(Z, 2),
    "plot.inertia": plot.inertia,
    "correspond": lambda Z: hierarchy.correspond(Z, [1.0]),
    "cut_tree": lambda Z: hierarchy.cut_tree(Z, 2),
    "dendrogram": lambda Z: hierarchy.dendrogram(Z, 5, "lastp", no_plot=True),
    "fcluster": lambda Z: hierarchy.fcluster(Z, 1),
    "inconsistent": hierarchy.inconsistent,
    "is_monotonic": hierarchy.is_monotonic,
    "is_valid_linkage": lambda Z: hierarchy.is_valid_linkage(Z, throw=True),
    "leaders": lambda Z: hierarchy.leaders(Z, np.arange(len(Z) + 1)),
    "leaves_list": hierarchy.leaves_list,
    "maxRstat": lambda Z: hierarchy.maxRstat(Z, statistics(Z), 0),
    "maxdists": hierarchy.maxdists,
    "maxinconsts": lambda Z: hierarchy.maxinconsts(Z, statistics(Z)),
    "num_obs_linkage": hierarchy.num_obs_linkage,
    "to_mlab_linkage": hierarchy.to_mlab_linkage,
    "to_tree": hierarchy.to_tree,
}
QUADRATIC_READERS = [
    hierarchy.cophenet,
    lambda Z: hierarchy.optimal_leaf_ordering(Z, [1.0, 2.0, 3.0]),
    lambda Z: plot.heatmap(np.eye(3), row_linkage=Z),
]


@pytest.mark.parametrize(
    ("Z", "message"),
    [
        ([[0, 1e9, 1, 2]], "row 0, column 1 has 1000000000, but only clusters 0 to 1"),
        ([[0, 1, np.nan, 2]], "row 0, column 2 has nan"),
        ([[0, 1, np.inf, 2], [2, 3, 1, 3]], "row 1, column 2 has 1, but only infinite"),
        ([[0, 1, -np.inf, 2]], "row 0, column 2 has -inf"),
        ([[0, 1, -1, 2], [2, 3, 1, 3]], "not negative"),
        ([[0, 1, 1, 2], [2, 3, 2, 2]], "row 1, column 3 has 2, but .* hold 3"),
        ([[0, 1, 1, 9], [2, 3, 2, 3]], "excessive observations"),
        ([[0, 1, 1, 2], [1, 3, 2, 3]], "more than once"),
        ([[0, 0, 1, 2]], "more than once"),
        ([[0, 3, 1, 2], [1, 2, 2, 3]], "formed by then"),
        ([[0.5, 1, 1, 2]], "whole numbers"),
        ([[np.nan, 1, 1, 2]], "whole numbers"),
        ([[0, 1, 1]], "4 columns"),
        (np.empty((0, 4)), "at least two"),
    ],
)
def test_every_reader_refuses_a_malformed_tree(Z, message):
    Z = np.array(Z, dtype=float)
    assert hierarchy.is_valid_linkage(Z) is False
    with pytest.warns(scipy.ClusterWarning, match=message):
        hierarchy.is_valid_linkage(Z, warning=True)
    for read in [*READERS.values(), *QUADRATIC_READERS]:
        with pytest.raises(ValueError, match=message):
            read(Z)


@pytest.mark.usefixtures("close_figures")
def test_every_reader_takes_a_read_only_chain_of_100_000_leaves():
    Z = chain(100_000)
    Z.flags.writeable = False
    results = {name: read(Z) for name, read in READERS.items()}
    assert results["cut"].sum() == 1
    assert results["to_newick"].count("(") == 99_999
    assert results["to_tree"].count == 100_000
    assert_array_equal(results["maxdists"], Z[:, 2])
    assert_array_equal(hierarchy.from_mlab_linkage(results["to_mlab_linkage"]), Z)


@pytest.mark.parametrize("column", range(4))
@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf, -1])
def test_statistics_are_finite_and_only_the_coefficient_is_negative(column, value):
    R = np.ones((2, 4))
    R[1, column] = value
    if (column, value) == (3, -1):
        assert hierarchy.is_valid_im(R)
    else:
        with pytest.raises(ValueError, match=f"row 1, column {column}"):
            hierarchy.maxinconsts(chain(3), R)


def test_all_33_names_take_scipys_arguments():
    assert set(hierarchy.__all__) == {*scipy.__all__, "ClusterWarning"}
    for name in set(scipy.__all__) - {"ClusterWarning"}:
        ours, theirs = (
            [(p.name, p.default) for p in inspect.signature(f).parameters.values()]
            for f in (getattr(hierarchy, name), getattr(scipy, name))
        )
        assert ours[: len(theirs)] == theirs


def test_scipys_own_tests_pass():
    pytest.importorskip("scipy", "1.17")  # the tests use its private helpers
    command = [sys.executable, ROOT / "tests/scipy_suite.py", "agglo.hierarchy", "-q"]
    run = subprocess.run(command, capture_output=True, text=True)
    assert run.returncode == 0, run.stdout


@needs_x86_scipy
def test_results_are_scipys_to_the_bit():
    for tree in sample_trees():
        Z = tree.copy()
        R = scipy.inconsistent(Z, 3)
        calls = [(name, Z) for name in ("cophenet", "leaves_list", "maxdists")]
        calls += [("is_monotonic", Z), ("to_mlab_linkage", Z), ("maxinconsts", Z, R)]
        calls += [("from_mlab_linkage", scipy.to_mlab_linkage(Z))]
        calls += [("inconsistent", Z, depth) for depth in (0, 1, 2, 3.0, 50)]
        calls += [("maxRstat", Z, R, column) for column in range(4)]
        calls += [("leaders", Z, scipy.fcluster(Z, k, "maxclust")) for k in (1, 4, 50)]
        for name, *arguments in calls:
            ours, theirs = (getattr(m, name)(*arguments) for m in (hierarchy, scipy))
            assert_array_equal(ours, theirs, name, strict=True)


@pytest.mark.parametrize("method", METHODS)
def test_shorthands_build_scipys_trees(method):
    X = np.random.default_rng(0).normal(size=(30, 3))
    assert_allclose(getattr(hierarchy, method)(pdist(X)), getattr(scipy, method)(X))
    options = {"criterion": "maxclust", "method": method}
    expected = scipy.fclusterdata(X, 4, **options)
    assert_array_equal(hierarchy.fclusterdata(X, 4, **options), expected)


@pytest.mark.parametrize("scale", [1, 2.0**700, 2.0**-700])
@needs_x86_scipy
def test_statistics_hold_at_any_scale(scale):
    y = pdist(np.random.default_rng(0).normal(size=(1100, 3)))
    Z = scipy.average(y)
    scaled = Z * [1, 1, scale, 1]
    expected = scipy.inconsistent(Z) * [scale, scale, 1, 1]
    assert_array_equal(hierarchy.inconsistent(scaled), expected)
    correlation, distances = scipy.cophenet(Z, y)
    assert hierarchy.cophenet(scaled, y * scale)[0] == pytest.approx(correlation)
    assert_array_equal(hierarchy.cophenet(scaled), distances * scale)


@pytest.mark.parametrize("function", ["cophenet", "optimal_leaf_ordering"])
@pytest.mark.parametrize(
    ("y", "message"),
    [([1.0], "3 leaves"), ([1, np.nan, 2], "0 and 2"), ([-5, 1, 2], "0 and 1")],
)
def test_distances_are_checked_beside_the_tree(function, y, message):
    with pytest.raises(ValueError, match=message):
        getattr(hierarchy, function)(chain(3), y)


def test_results_too_large_for_memory_are_refused():
    for function in (hierarchy.cophenet, hierarchy.cut_tree):
        with pytest.raises(MemoryError, match="1,000,000"):
            function(chain(1_000_000))


def test_leaf_ordering_takes_rows_or_distances():
    X = np.random.default_rng(0).normal(size=(40, 3))
    y = pdist(X, "cityblock")
    Z = scipy.average(y)
    best = hierarchy.optimal_leaf_ordering(Z, y)
    assert (best != Z).any()
    assert_array_equal(hierarchy.optimal_leaf_ordering(Z, X, "cityblock"), best)
    square = squareform(y)
    assert_array_equal(hierarchy.optimal_leaf_ordering(Z, square, "precomputed"), best)
    assert_allclose(hierarchy.linkage(y, "average", optimal_ordering=True), best)


def test_labellings_are_isomorphic_when_they_pair_the_same_rows():
    assert not hierarchy.is_isomorphic([1, 2, 3, 4], [1, 2, 1, 2])
    assert not hierarchy.is_isomorphic([1, 2, 1, 2], [1, 2, 3, 4])
    rng = np.random.default_rng(0)
    for a, b in rng.integers(0, 3, (300, 2, 4)):
        expected = np.array_equal(a[:, None] == a, b[:, None] == b)
        for renamed in (b, b - 1, b * 10**12, b.astype(str), b / 2):
            assert hierarchy.is_isomorphic(a, renamed) == expected


def test_leaders_takes_any_integer_labels_that_are_a_cut():
    nodes, labels = hierarchy.leaders(chain(4), [-1, -1, 7, 0])
    assert dict(zip(labels, nodes, strict=True)) == {-1: 4, 7: 2, 0: 3}
    with pytest.raises(ValueError, match="cluster 1 is split between nodes"):
        hierarchy.leaders(chain(4), [1, 2, 2, 1])


def test_a_malformed_matlab_tree_is_refused():
    for Z in ([[0, 1, 1.0]], [[1, 2, 1.0], [3, 1e9, 2.0]], [[1, 2, 1.0, 2]]):
        with pytest.raises(ValueError, match="column"):
            hierarchy.from_mlab_linkage(Z)


@pytest.mark.usefixtures("close_figures")
def test_scipy_and_seaborn_accept_our_trees():
    seaborn = pytest.importorskip("seaborn")
    X = np.random.default_rng(0).normal(size=(20, 3))
    Z = hierarchy.linkage(X, "ward", optimal_ordering=True)
    assert scipy.is_valid_linkage(Z, throw=True)
    grid = seaborn.clustermap(X, row_linkage=Z, col_cluster=False)
    assert grid.dendrogram_row.reordered_ind == hierarchy.leaves_list(Z).tolist()
