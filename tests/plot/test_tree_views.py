"""Branches, circles, strips and support in `plot.tree`, and tanglegrams."""

from itertools import product
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from matplotlib.collections import LineCollection, QuadMesh
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from scipy.cluster import hierarchy as scipy

from agglo import cut, plot, subtree, to_newick
from agglo.plot.annotations import Kind, read_annotations
from agglo.tree.layout import swap_children
from agglo.tree.untangling import untangle_trees
from support.trees import branches, chain, random_tree

pytestmark = pytest.mark.filterwarnings("error")

ROWS = np.random.default_rng(0).normal(size=(24, 3)) + np.arange(24)[:, None] % 3 * 6
Z = scipy.ward(ROWS)
ORDER = scipy.leaves_list(Z)
PAIRS = np.array([[0, 1, 1.0, 2], [2, 3, 2.0, 2], [4, 5, 4.0, 4]])


def draw(*args, **options):
    return plot.tree(*args, ax=Figure().add_subplot(), **options)


def texts(artists):
    return [artist.get_text() for artist in artists]


def strip_colors(ax):
    (mesh,) = (each for each in ax.collections if isinstance(each, QuadMesh))
    return [to_hex(color) for color in mesh.get_array()[0]]


def test_a_branch_keeps_the_numbers_of_its_leaves_and_clusters():
    leaves, labels = subtree(Z, 45)[1], cut(Z, 3)
    ax = draw(Z, 3, root=45)
    assert texts(ax.get_xticklabels()) == [str(i) for i in ORDER if i in leaves]
    expected = [f"{c} (n = 8)" for c in np.unique(labels[leaves])]
    assert texts(ax.get_legend().get_texts()) == expected
    assert len(expected) == 2


def test_rows_in_no_cluster_are_counted_in_the_legend():
    Z = scipy.average(np.vstack([ROWS, [[99, 0, 0]]]))
    found = texts(draw(Z, 3, min_size=2).get_legend().get_texts())
    assert found == ["-1 (n = 1)", "0 (n = 8)", "1 (n = 8)", "2 (n = 8)"]


def test_a_cut_into_thousands_is_summed_up_by_branch():
    ax = draw(random_tree(5000, np.random.default_rng(0)), 2000)
    found = texts(ax.get_xticklabels())
    counts = [int(text.split()[0]) if "clusters" in text else 1 for text in found]
    assert (len(counts), sum(counts)) == (30, 2000)
    assert ax.get_legend().get_title().get_text() == "2,000 clusters"


def test_outliers_and_small_trees_that_would_fill_the_picture_are_left_out():
    rng = np.random.default_rng(0)
    Z = scipy.single(np.vstack([ROWS, rng.normal(size=(300, 3)) * 1e4]))
    ax = draw(Z, height=4, min_size=8)
    assert sorted(map(int, texts(ax.get_xticklabels()))) == list(range(24))
    assert ax.get_xlabel() == "Not drawn: 300 leaves in no cluster"
    Z[23:, 2] = np.inf
    assert draw(Z).get_xlabel().endswith("Not drawn: 271 smaller trees")


def test_support_is_written_at_its_merge():
    ax = draw(PAIRS, support=[0.25, np.nan, 1])
    assert {t.get_text(): t.get_position() for t in ax.texts} == {
        "0.25": (10, 1),
        "1": (20, 4),
    }
    result = SimpleNamespace(Z=PAIRS, au=np.array([0.9, 0.8, 1]), bp=np.full(3, 0.5))
    assert texts(draw(PAIRS, support=result, root=5).texts)[:2] == ["80", "50"]
    newick = to_newick(PAIRS[:, [1, 0, 2, 3]], support=result, scale=0.5)
    assert newick == "((3:1.0,2:1.0)0.8:1.0,(1:0.5,0:0.5)0.9:1.5)1;"
    assert to_newick(PAIRS, support=[np.nan, 70, np.nan]).count("):") == 1


def test_a_circle_has_its_leaves_on_the_rim_in_order():
    ax = draw(Z, orientation="circular", labels=[f"${i}$" for i in range(24)])
    assert texts(ax.texts)[:24] == [f"${i}$" for i in ORDER]
    assert not any(text.get_parse_math() for text in ax.texts[:24])
    x, y = np.transpose([text.get_position() for text in ax.texts[:24]])
    assert (np.diff(np.arctan2(x, y) % (2 * np.pi)) > 0).all()
    radii = [np.hypot(*line.T) for line in ax.collections[0].get_segments()]
    assert sum(np.isclose(each[[0, -1]], 1).sum() for each in radii) == 24
    depths = np.sort([1 - each[1:-1].mean() for each in radii])
    assert_allclose(depths / depths[-1], Z[:, 2] / Z[-1, 2])


@pytest.mark.parametrize("orientation", ["top", "left", "circular"])
def test_a_strip_follows_the_leaves_and_is_matched_by_index(orientation):
    kinds = pd.Series(["red", "blue"] * 12, [f"row {i}" for i in range(24)])
    ax = draw(Z, groups=kinds[::-1], labels=kinds.index, orientation=orientation)
    cells = strip_colors(ax)
    assert cells[:: len(cells) // 24] == [to_hex(kinds.iloc[i]) for i in ORDER]


def test_a_contracted_subtree_shows_the_shares_of_its_groups():
    ax = draw(chain(5), p=2, groups=list("abbbb"), colors={"Group": ["red", "blue"]})
    cells = np.reshape(strip_colors(ax), (2, -1))
    assert (cells == "#ff0000").mean(axis=1).tolist() == [0, 0.25]


def test_many_clusters_are_categories_but_ages_are_not():
    rng = np.random.default_rng(0)
    groups = {
        "cut": cut(random_tree(900, rng), 50, min_size=3),
        "by size": rng.permutation(np.arange(900) % 50),
        "age": np.sort(rng.integers(0, 50, 900)),
    }
    kinds = [each.kind for each in read_annotations(groups, 900, None, "groups")]
    assert kinds == [Kind.CATEGORICAL, Kind.CATEGORICAL, Kind.CONTINUOUS]
    ax = draw(chain(900), groups=groups["cut"], p=5)
    assert to_hex(ax.get_legend().get_patches()[1].get_fc()) == plot.cluster_color(-1)


def crossings(Z1, Z2):
    a, b = (np.argsort(scipy.leaves_list(Z)) for Z in (Z1, Z2))
    return int(((a[:, None] < a) & (b[:, None] > b)).sum())


def with_leaves_in_order(Z):
    places = np.append(np.argsort(scipy.leaves_list(Z)), len(Z) + 1 + np.arange(len(Z)))
    return np.column_stack([places[Z[:, :2].astype(int)], Z[:, 2:]])


def test_trees_that_can_be_drawn_without_a_crossing_get_none():
    rng = np.random.default_rng(0)
    for n in (2, 3, 10, 60, 200):
        trees = [with_leaves_in_order(random_tree(n, rng)) for _ in range(2)]
        tangled = [swap_children(Z, rng.random(n - 1) < 0.5) for Z in trees]
        found = untangle_trees(*tangled)
        assert crossings(*found) == 0
        assert list(map(branches, found)) == list(map(branches, trees))


def test_small_trees_get_the_fewest_crossings():
    turns = np.array(list(product([False, True], repeat=4)))
    for seed in range(5):
        rng = np.random.default_rng(seed)
        Z1, Z2 = random_tree(5, rng), random_tree(5, rng)
        drawings = product(*([swap_children(Z, t) for t in turns] for Z in (Z1, Z2)))
        fewest = min(crossings(*pair) for pair in drawings)
        assert crossings(*untangle_trees(Z1, Z2)) == fewest


def test_a_tanglegram_joins_the_two_leaves_of_each_observation():
    forest = scipy.single(ROWS[::-1])
    forest[-1, 2] = np.inf
    left, middle, right = plot.tanglegram(Z, forest, 3, figure=Figure()).axes
    (lines,) = (c for c in middle.collections if isinstance(c, LineCollection))
    for side, ax in enumerate((left, right)):
        names = dict(zip(ax.get_yticks(), texts(ax.get_yticklabels()), strict=True))
        ends = [names[line[side, 1]] for line in lines.get_segments()]
        assert ends == list(map(str, range(24)))
        assert ax.get_ylim() == middle.get_ylim()
    colors = list(map(to_hex, lines.get_color()))
    assert_array_equal(colors, np.array(plot.PALETTE)[cut(Z, 3)])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: draw(Z, root=3), "root is leaf 3"),
        (lambda: draw(Z, min_size=3), "needs a cut"),
        (lambda: draw(Z, groups=[1, 2]), "groups must have 24"),
        (lambda: draw(Z, support=[1, 2]), "each of the 23 merges"),
        (
            lambda: draw(chain(4), support=SimpleNamespace(Z=PAIRS, au=0, bp=0)),
            "another",
        ),
        (lambda: to_newick(Z, scale=0), "scale must be positive"),
        (lambda: plot.tanglegram(Z, Z, titles="ab"), "must be a pair"),
        (lambda: plot.tanglegram(chain(10_001), chain(10_001)), "untangle=False"),
    ],
)
def test_bad_arguments_are_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()


@pytest.mark.parametrize("levels", [9, 10, 11])
def test_a_strips_heading_stays_in_the_legend_column_of_its_levels(levels):
    ax = draw(Z, 9, groups={"Kind": [f"kind {i % levels}" for i in range(24)]})
    ax.figure.draw_without_rendering()
    left = {t.get_text(): t.get_window_extent().x0 for t in ax.get_legend().get_texts()}
    assert left["Cluster"] < left["Kind"] == pytest.approx(left["kind 0"])


def test_untangling_shows_a_bar_if_asked(capsys):
    plot.tanglegram(chain(3000), chain(3000), progress=True, figure=Figure())
    assert "untangling" in capsys.readouterr().err
