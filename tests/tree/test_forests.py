"""Every reader of a Z on forests, and on the inversions of Ward on a graph."""

import numpy as np
import pytest
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.cluster import hierarchy as scipy
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import pdist, squareform

import agglo
from agglo import hierarchy, plot
from support.graphs import connected

pytestmark = pytest.mark.filterwarnings("error")

INF = np.inf
# The parts are {0, 2, 4}, {1} and {3, 5}.
SMALL = np.array(
    [[0, 2, 1, 2], [3, 5, 2, 2], [4, 6, 4, 3], [1, 8, INF, 4], [7, 9, INF, 6]]
)
UNLINKED = np.array([[0, 1, INF, 2], [2, 3, INF, 3]])


@pytest.fixture(params=["ward", "average"])
def forest(request):
    """Return Z, the rows and the parts of three paths and a lone row, shuffled."""
    rng = np.random.default_rng(0)
    X, order = rng.normal(size=(37, 2)), rng.permutation(37)
    path = connected("path", X[:12], rng)
    graph = sparse.block_diag([path, path, path, [[0]]]).toarray()[order][:, order]
    Z = agglo.linkage(X, request.param, connectivity=graph)
    assert hierarchy.is_monotonic(Z) == (request.param == "average")
    return Z, X, connected_components(graph)[1]


def test_a_forest_is_valid_and_converts_without_loss(forest):
    Z = forest[0]
    assert hierarchy.is_valid_linkage(Z)
    assert hierarchy.num_obs_linkage(Z) == 37
    assert_array_equal(hierarchy.from_mlab_linkage(hierarchy.to_mlab_linkage(Z)), Z)
    assert_array_equal(agglo.to_hclust(Z)["height"], Z[:, 2])
    assert_array_equal(hierarchy.leaves_list(Z), scipy.leaves_list(Z))
    assert_array_equal(hierarchy.maxdists(Z), scipy.maxdists(Z))
    assert hierarchy.to_tree(Z).dist == INF
    assert hierarchy.to_tree(Z).pre_order() == scipy.leaves_list(Z).tolist()


def test_cut_keeps_the_parts_apart_or_names_their_number(forest):
    Z, _, parts = forest
    assert_array_equal(agglo.cut(Z, 4), parts)
    assert_array_equal(agglo.cut(Z, height=1e300), parts)
    assert_array_equal(hierarchy.cut_tree(Z, 4)[:, 0], parts)
    assert_array_equal(hierarchy.cut_tree(Z).max(axis=0), np.arange(37)[::-1])
    assert agglo.cut(Z, [5, 20]).max(axis=0).tolist() == [4, 19]
    for refused in (lambda: agglo.cut(Z, [9, 3]), lambda: plot.tree(Z, 3)):
        with pytest.raises(ValueError, match="k is 3, but Z is a forest of 4 parts"):
            refused()


def test_a_forest_of_negated_similarities_can_be_cut():
    Z = SMALL - [0, 0, 5, 0]
    assert agglo.cut(Z, 3).tolist() == [0, 1, 0, 2, 0, 2]
    assert agglo.suggest_k(Z).k == 3


@pytest.mark.parametrize("t", [1, 2, 4, 7, 20])
@pytest.mark.parametrize("criterion", ["distance", "maxclust"])
def test_fcluster_is_scipys(forest, criterion, t):
    high = np.minimum(forest[0], 1e9)
    labels = hierarchy.fcluster(forest[0], t, criterion)
    assert_array_equal(labels, scipy.fcluster(high, t, criterion))


def test_joining_parts_is_infinitely_inconsistent(forest):
    Z, _, parts = forest
    R, expected = hierarchy.inconsistent(Z), scipy.inconsistent(np.minimum(Z, 1e9))
    assert_allclose(R[:-3], expected[:-3])
    assert_array_equal(R[:, 2], expected[:, 2])
    assert (R[-3:, [0, 1, 3]] == INF).all()
    assert hierarchy.is_valid_im(R)
    for labels in (
        hierarchy.fcluster(Z, 100),
        hierarchy.fcluster(Z, 100, R=R),
        hierarchy.fcluster(Z, 100, "monocrit", monocrit=hierarchy.maxinconsts(Z, R)),
    ):
        assert hierarchy.is_isomorphic(labels, parts)
    assert len(hierarchy.leaders(Z, labels)[0]) == 4


def test_the_cophenetic_correlation_is_over_the_finite_pairs(forest):
    Z, X, parts = forest
    d, is_finite = pdist(X), pdist(parts[:, None]) == 0
    for _ in range(2):
        c, implied = hierarchy.cophenet(Z, d)
        assert_array_equal(implied, scipy.cophenet(Z))
        assert c == pytest.approx(np.corrcoef(d[is_finite], implied[is_finite])[0, 1])
        d[::3], is_finite[::3] = INF, False
    assert np.isnan(hierarchy.cophenet(UNLINKED, [1, 2, 3])[0])


def test_the_best_order_crosses_infinity_as_seldom_as_it_can(forest):
    Z, X, parts = forest
    d = np.where(pdist(parts[:, None]) == 0, pdist(X), INF)
    order = hierarchy.leaves_list(hierarchy.optimal_leaf_ordering(Z, d))
    steps = squareform(d)[order[1:], order[:-1]]
    assert np.isinf(steps).sum() == 3
    high = hierarchy.optimal_leaf_ordering(np.minimum(Z, 1e9), np.minimum(d, 1e3))
    best = hierarchy.leaves_list(high)
    assert_allclose(np.sort(steps), np.sort(squareform(d)[best[1:], best[:-1]]))


@pytest.mark.parametrize("rule", ["gap", "inertia"])
def test_the_suggestion_is_the_number_of_parts_unless_more_are_asked(forest, rule):
    Z = forest[0]
    found = agglo.suggest_k(Z, rule)
    assert found.k == found.evidence["k"][0] == 4
    assert not np.isnan(list(found.evidence.values())).any()
    high = np.minimum(Z, 1e3)
    assert agglo.suggest_k(Z, rule, 5).k == agglo.suggest_k(high, rule, 5).k
    assert agglo.suggest_k(Z, rule, max_k=3).k == 4
    assert agglo.suggest_k(UNLINKED, rule).k == 3


def test_newick_has_a_line_for_each_tree():
    text = agglo.to_newick(SMALL, list("abcdef"))
    assert text == "(d:2.0,f:2.0);\nb;\n(e:4.0,(a:1.0,c:1.0):3.0);"
    assert agglo.to_newick(UNLINKED) == "2;\n0;\n1;"


def crossbars(ax):
    """Return the heights of the lines that run along the leaves, and check limits."""
    lines = [line for group in ax.collections for line in group.get_segments()]
    lines += [line.get_xydata() for line in ax.lines if line.get_linestyle() == "-"]
    assert np.isfinite([ax.get_xlim(), ax.get_ylim()]).all()
    assert not np.isinf(np.concatenate(lines)).any()
    bars = [line[:-1][np.abs(np.diff(line[:, 0])) > 0] for line in lines]
    return sorted(np.concatenate(bars)[:, 1])


@pytest.mark.parametrize("Z", [SMALL, UNLINKED])
def test_plots_draw_the_separate_trees(Z):
    finite, n = Z[Z[:, 2] < INF, 2].tolist(), len(Z) + 1
    result = hierarchy.dendrogram(Z, ax=(ax := Figure().add_subplot()))
    assert crossbars(ax) == sorted(link[1] for link in result["dcoord"]) == finite
    assert len(result["color_list"]) == len(result["icoord"]) == len(finite)
    assert result["leaves"] == scipy.leaves_list(Z).tolist()
    assert len(result["leaves_color_list"]) == n
    for cut in ({}, {"k": 3}, {"k": n}, {"height": 3}, {"height": INF}):
        assert crossbars(plot.tree(Z, ax=Figure().add_subplot(), **cut)) == finite
    drawn = plot.heatmap(
        np.eye(n), k=3, row_linkage=Z, column_linkage=False, figure=Figure()
    )
    lines = drawn.figure.artists[0].findobj(Line2D)
    corners = np.concatenate([line.get_xdata() for line in lines])
    assert np.isfinite(corners).sum() == 4 * len(finite)
    ax = plot.inertia(Z, ax=Figure().add_subplot())
    assert np.isfinite([bar.get_height() for bar in ax.patches]).all()
    assert ax.texts[0].get_text() == "infinite"


def test_truncation_shows_every_part(forest):
    Z = forest[0]
    assert len(plot.tree(Z, p=2, ax=Figure().add_subplot()).get_xticks()) == 4
    ax = Figure().add_subplot()
    result = hierarchy.dendrogram(Z, 2, "lastp", show_contracted=True, ax=ax)
    assert result["dcoord"] == []
    assert np.isfinite(ax.collections[-1].get_offsets()).all()


def test_a_dashed_line_is_drawn_only_where_a_height_gives_the_cut(forest):
    Z = forest[0]
    for k in range(4, 20):
        lines = plot.tree(Z, k, ax=Figure().add_subplot()).lines
        counts = agglo.cut(Z, height=Z[:-3, 2]).max(axis=0) + 1
        assert len(lines) == (k in counts)
        for line in lines:
            assert_array_equal(
                agglo.cut(Z, height=line.get_ydata()[0]), agglo.cut(Z, k)
            )
