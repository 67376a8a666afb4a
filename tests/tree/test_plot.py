import io
import subprocess
import sys

import matplotlib as mpl
import numpy as np
import pandas as pd
import pytest
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from matplotlib.text import Text
from numpy.testing import assert_allclose, assert_array_equal
from scipy.cluster import hierarchy as scipy

from agglo import cut, plot, suggest_k
from agglo.plot.style import font_families
from support.trees import chain, sample_trees

pytestmark = [
    pytest.mark.usefixtures("close_figures"),
    pytest.mark.filterwarnings("error"),
]

NAMES = [r"$\nosuch$ and $5", "_hidden", "Санкт-Петербург и Ленинградская область"]
ROWS = np.random.default_rng(0).normal(size=(24, 3)) + np.arange(24)[:, None] % 3 * 6
TABLE = pd.DataFrame(ROWS, [f"{name} {i}" for i in range(8) for name in NAMES], NAMES)
Z = scipy.ward(ROWS)
LABELS = cut(Z, 3)
CLASSES = NAMES * 8


def axes():
    return Figure().add_subplot()


def legend_of(owner):
    legend = owner.legends[0] if isinstance(owner, Figure) else owner.get_legend()
    pairs = zip(legend.get_texts(), legend.get_patches(), strict=False)
    return {text.get_text(): to_hex(patch.get_facecolor()) for text, patch in pairs}


def tick_texts(axis):
    return [text.get_text() for text in axis.get_ticklabels()]


def tip_colors(ax):
    """Return the colour drawn last at each tip of an upright tree."""
    colors = {}
    for lines in ax.collections:
        each = np.broadcast_to(lines.get_color(), (len(lines.get_segments()), 4))
        for line, color in zip(lines.get_segments(), each, strict=True):
            colors |= {x: to_hex(color) for x, y in line[[0, -1]] if y == 0}
    return [colors[x] for x in ax.get_xticks()]


PICTURES = {
    "tree": lambda: plot.tree(Z, 3, labels=TABLE.index),
    "tree, given axes": lambda: plot.tree(Z, 3, labels=TABLE.index, ax=axes()),
    "tree, left": lambda: plot.tree(
        Z, 3, labels=TABLE.index, orientation="left", ax=axes()
    ),
    "dendrogram": lambda: (
        plot.dendrogram(Z, labels=TABLE.index, orientation="right", ax=(ax := axes()))
        and ax
    ),
    "heatmap": lambda: plot.heatmap(TABLE, k=3, row_groups={NAMES[0]: CLASSES}),
    "scatter": lambda: plot.scatter(TABLE, LABELS, columns=[0, 2], classes=CLASSES)[0],
    "pairs": lambda: plot.pairs(TABLE, LABELS, columns=NAMES[::2], classes=CLASSES),
}


@pytest.mark.parametrize("name", PICTURES)
def test_users_text_stays_text_and_inside_the_figure(name):
    settings = dict(mpl.rcParams)
    figure = PICTURES[name]().figure
    figure.savefig(io.BytesIO())
    texts = [text for text in figure.findobj(Text) if text.get_visible()]
    for expected in (NAMES[0], NAMES[2]):
        boxes = [t.get_window_extent() for t in texts if expected in t.get_text()]
        assert boxes
        for box in boxes:
            assert figure.bbox.padded(1).count_contains(box.corners()) == 4
    assert dict(mpl.rcParams) == settings


def test_japanese_labels_find_a_font():
    if "Noto Sans CJK JP" not in font_families():
        pytest.skip("no Japanese font is installed")
    ax = plot.tree(chain(2), labels=["東京", "大阪"], ax=axes())
    ax.figure.savefig(io.BytesIO())  # a missing glyph would warn
    assert tick_texts(ax.xaxis) == ["東京", "大阪"]


def test_given_figures_need_no_pyplot():
    script = """if True:
        import io, sys
        from matplotlib.figure import Figure
        from agglo import plot
        Z, X, labels = [[0, 1, 1, 2], [2, 3, 2, 3]], [[0, 0], [1, 0], [3, 1]], [0, 0, 1]
        parts = Figure(figsize=(15, 5)).subfigures(1, 3)
        plot.heatmap(X, figure=parts[0])
        plot.pairs(X, labels, figure=parts[1])
        axes = parts[2].subplots(4)
        plot.dendrogram(Z, ax=axes[0])
        plot.tree(Z, 2, ax=axes[1])
        plot.inertia(Z, ax=axes[2])
        plot.scatter(X, labels, ax=axes[3])
        parts[0].figure.savefig(io.BytesIO())
        print("matplotlib.pyplot" in sys.modules)
    """
    assert subprocess.check_output([sys.executable, "-c", script]).strip() == b"False"


def test_a_cluster_has_one_colour_in_every_plot():
    expected = {f"{c} (n = 8)": plot.PALETTE[c] for c in range(3)}
    assert legend_of(plot.tree(Z, 3)) == expected
    assert legend_of(plot.pairs(ROWS[:, :2], LABELS)) == expected
    ax = plot.scatter(ROWS[:, :2], LABELS)
    assert legend_of(ax) == expected
    points = ax.collections[0]
    assert_array_equal(points.get_offsets(), ROWS[:, :2])
    assert list(map(to_hex, points.get_facecolor())) == [
        plot.PALETTE[c] for c in LABELS
    ]
    drawn = plot.heatmap(ROWS, "ward", k=3)
    strip = drawn.figure.axes[1].images[0].get_array()[:, 0]
    assert list(map(to_hex, strip)) == [
        plot.PALETTE[c] for c in LABELS[drawn.row_order]
    ]
    assert len({plot.cluster_color(label) for label in range(-1, 30)}) == 31


def test_leaves_take_their_clusters_colours_even_with_inversions():
    for tree in sample_trees()[21:28]:
        ax = plot.tree(tree, 7)
        clusters = cut(tree, 7)[scipy.leaves_list(tree.copy())]
        assert tip_colors(ax) == [plot.PALETTE[cluster] for cluster in clusters]


def test_the_line_makes_the_cut_that_is_coloured():
    for ax in (plot.tree(Z, 3), plot.tree(Z, height=Z[-3, 2])):
        assert_array_equal(cut(Z, height=ax.lines[0].get_ydata()[0]), LABELS)


def test_a_large_tree_is_truncated_and_its_tips_add_up():
    ax = plot.tree(chain(5000), 2, weights=np.full(5000, 2), cluster_ids=[1, 0])
    assert tick_texts(ax.xaxis) == [*map(str, range(4999, 4970, -1)), "(9942)"]
    assert list(legend_of(ax)) == ["0 (n = 2)", "1 (n = 9,998)"]
    assert tip_colors(ax) == [plot.PALETTE[0]] + [plot.PALETTE[1]] * 29
    assert len(plot.tree(chain(5000), 40, p=5).get_xticks()) == 40


def test_inertia_marks_the_suggestion():
    suggestion, ax = suggest_k(Z, "inertia"), plot.inertia(Z)
    assert_allclose([bar.get_height() for bar in ax.patches], Z[:-10:-1, 2] ** 2 / 48)
    marked = [b for b in ax.patches if to_hex(b.get_facecolor()) == plot.PALETTE[0]]
    assert [bar.get_center()[0] for bar in marked] == [suggestion.k] == [3]


@pytest.mark.parametrize(("scale", "axis"), [("columns", 0), ("rows", 1)])
def test_a_heatmap_shows_the_scaled_table_in_its_trees_order(scale, axis):
    drawn = plot.heatmap(TABLE, scale=scale)
    scaled = (ROWS - ROWS.mean(axis, keepdims=True)) / ROWS.std(axis, keepdims=True)
    rows, columns = (scipy.leaves_list(scipy.average(t)) for t in (scaled, scaled.T))
    assert_allclose(drawn.ax.images[0].get_array(), scaled[rows][:, columns])
    assert tick_texts(drawn.ax.yaxis) == list(TABLE.index[rows])
    assert tick_texts(drawn.ax.xaxis) == list(TABLE.columns[columns])


def test_a_heatmap_takes_trees_or_none_and_constant_columns():
    table = np.column_stack([ROWS, np.full(24, 0.1)])
    drawn = plot.heatmap(table, scale="columns", row_linkage=Z, column_linkage=False)
    assert_array_equal(drawn.row_order, scipy.leaves_list(Z))
    assert not drawn.ax.images[0].get_array()[:, 3].any()
    assert plot.heatmap([[1, 2, 4]]).row_linkage is None


def test_scatter_shows_many_columns_by_their_principal_components():
    ax = plot.scatter(ROWS, np.zeros(24, int), centers=[ROWS[5]])
    left, spreads, _ = np.linalg.svd(ROWS - ROWS.mean(axis=0), full_matrices=False)
    points, centres = (np.array(c.get_offsets()) for c in ax.collections)
    assert_allclose(abs(points), abs(left * spreads)[:, :2])
    assert_allclose(centres, points[[5]])


def test_missing_classes_are_grey_but_a_class_called_none_is_not():
    classes = pd.Series(["None", None, "a", pd.NA, np.nan, "a"] * 4, dtype=object)
    assert legend_of(plot.scatter(ROWS, LABELS, classes=classes)[1]) == {
        "None (n = 4)": plot.PALETTE[3],
        "a (n = 8)": plot.PALETTE[4],
        "missing (n = 12)": plot.cluster_color(-1),
    }


def test_a_sample_is_declared_and_sizes_stay_whole():
    ax = plot.scatter(ROWS, LABELS, max_points=10)
    assert sum(len(points.get_offsets()) for points in ax.collections[:-1]) == 10
    assert "10 points" in ax.get_legend().get_title().get_text()
    assert "0 (n = 8)" in legend_of(ax)


@pytest.mark.parametrize(
    ("draw", "message"),
    [
        (lambda: plot.tree(Z, 25), "k must be from 1 to 24"),
        (lambda: plot.tree(Z, 2, height=1), "not both"),
        (lambda: plot.tree(Z, 2, cluster_ids=[0]), "2 clusters"),
        (lambda: plot.inertia(suggest_k(Z)), "inertia"),
        (lambda: plot.heatmap(ROWS, column_linkage=Z), "24 leaves, but X has 3 col"),
        (lambda: plot.heatmap(ROWS, row_groups=[1, 2]), "row_groups must have 24"),
        (lambda: plot.heatmap(TABLE.assign(log=np.inf)), "row 0, column 3 .'log'"),
        (lambda: plot.scatter(np.eye(40), np.arange(40) / 7), "measurements"),
        (lambda: plot.scatter(ROWS, [0, 1]), "labels must have 24"),
        (lambda: plot.scatter(TABLE, LABELS, columns=["x", 0]), "no column 'x'"),
        (lambda: plot.scatter(ROWS, LABELS, centers=ROWS), "each of the 3 clusters"),
        (lambda: plot.pairs(np.eye(24), LABELS), "at most 12 columns"),
    ],
)
def test_bad_arguments_are_named(draw, message):
    with pytest.raises(ValueError, match=message):
        draw()
