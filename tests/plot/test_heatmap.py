"""A heatmap shows the right values, in the order of the right trees."""

import io

import numpy as np
import pandas as pd
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.text import Text
from numpy.testing import assert_allclose, assert_array_equal
from scipy.cluster import hierarchy as scipy
from scipy.spatial.distance import pdist, squareform

from agglo import plot

pytestmark = pytest.mark.filterwarnings("error")

RNG = np.random.default_rng(0)
ROWS = RNG.normal(size=(18, 12))
TABLE = pd.DataFrame(ROWS, [f"g{i}" for i in range(18)], [f"s{i}" for i in range(12)])


def draw(X=TABLE, *args, **options):
    return plot.heatmap(X, *args, figure=Figure((5, 4)), **options)


def pixels_at(drawn, points):
    """Return the colours that are really drawn at points of the image's axes."""
    canvas = FigureCanvasAgg(drawn.figure)
    canvas.draw()
    x, y = drawn.ax.transData.transform(points).astype(int).T
    return np.asarray(canvas.buffer_rgba())[::-1][y, x]


def gaps(drawn):
    """Return the rows, as shown, before which there is white space."""
    return (np.flatnonzero(np.diff(drawn.ax.get_yticks()) > 1.001) + 1).tolist()


def texts(drawn):
    return [text.get_text() for text in drawn.figure.findobj(Text)]


def test_each_axis_has_its_own_method_metric_and_k():
    drawn = draw(
        ROWS, "ward", k=3, column_method="single", column_metric="cosine", column_k=4
    )
    assert_allclose(drawn.row_linkage, rows := scipy.ward(ROWS))
    assert_allclose(drawn.column_linkage, columns := scipy.single(pdist(ROWS.T, "cos")))
    assert_array_equal(drawn.row_clusters, scipy.cut_tree(rows, 3).ravel())
    assert_array_equal(drawn.column_clusters, scipy.cut_tree(columns, 4).ravel())
    changes = np.flatnonzero(np.diff(drawn.row_clusters[drawn.row_order])) + 1
    assert gaps(drawn) == changes.tolist()
    assert gaps(draw(k=3, row_split=False)) == []


def test_each_cell_is_drawn_at_its_names_and_the_space_between_blocks_is_white():
    table = TABLE.mask(TABLE > 1.5)
    trees = {"row_linkage": scipy.ward(ROWS), "column_linkage": scipy.ward(ROWS.T)}
    drawn = draw(table, k=3, column_k=2, missing_color="lime", **trees)
    ax = drawn.ax
    rows, columns = (
        [t.get_text() for t in a.get_ticklabels()] for a in (ax.yaxis, ax.xaxis)
    )
    values = table.loc[rows, columns].to_numpy().ravel()
    shares = (values - np.nanmin(values)) / (np.nanmax(values) - np.nanmin(values))
    expected = ax.images[0].cmap(np.nan_to_num(shares), bytes=True)
    expected[np.isnan(values)] = 0, 255, 0, 255
    points = [(x, y) for y in ax.get_yticks() for x in ax.get_xticks()]
    between = [(0, ax.get_yticks()[i - 1 : i + 1].mean()) for i in gaps(drawn)]
    found = pixels_at(drawn, points + between)
    assert_array_equal(found, [*expected, [255] * 4, [255] * 4])
    assert "missing" in texts(drawn)


def test_a_pixel_of_many_rows_shows_their_mean():
    # Picking one row for each pixel would give black or white stripes.
    table = np.arange(20_000)[:, None] % 2 * [1.0, 1.0]
    table[10_000:, 1] = 1
    drawn = draw(table, row_linkage=False, column_linkage=False, cmap="gray")
    found = pixels_at(drawn, [(0, 500), (0, 15_000), (1, 9000), (1, 11_000)])
    assert_allclose(found[:, 0], [128, 128, 128, 255], atol=5)


@pytest.mark.parametrize("metric", ["pearson", "spearman"])
def test_missing_cells_give_trees_of_pairwise_distances(metric):
    table = TABLE.mask(np.random.default_rng(1).random(ROWS.shape) < 0.1)
    drawn = draw(table, metric=metric, scale="rows")
    scaled = ((table.T - table.mean(axis=1)) / table.std(axis=1, ddof=0)).T
    for tree, frame in (drawn.row_linkage, scaled.T), (drawn.column_linkage, scaled):
        distances = squareform(1 - frame.corr(metric), checks=False)
        assert_allclose(tree[:, 2], scipy.average(distances)[:, 2])
    shown = drawn.ax.images[0].get_array().filled(np.nan)
    assert_allclose(shown, scaled.iloc[drawn.row_order, drawn.column_order])


def test_an_empty_column_is_drawn_last_under_any_metric():
    with pytest.warns(scipy.ClusterWarning, match="all missing: 's0'"):
        assert draw(TABLE.assign(s0=np.nan), "ward").column_order[-1] == 0


def test_a_pair_with_nothing_in_common_is_named():
    table = TABLE.copy()
    table.iloc[:9, 3] = table.iloc[9:, 5] = np.nan
    with pytest.raises(ValueError, match="columns 's3' and 's5'"):
        draw(table)


@pytest.mark.parametrize("metric", ["correlation", "spearman"])
def test_constant_and_empty_rows_are_reported_and_drawn_last(metric):
    table = TABLE.copy()
    table.iloc[2], table.iloc[5], table.iloc[2, 0] = 7, np.nan, np.nan
    with pytest.warns(scipy.ClusterWarning, match="2 rows of X.*: 'g2', 'g5'"):
        drawn = draw(table, metric=metric, k=3, column_linkage=False)
    rest = np.delete(np.arange(18), [2, 5])
    alone = draw(TABLE.iloc[rest], metric=metric, k=3, column_linkage=False)
    assert drawn.row_order.tolist() == [*rest[alone.row_order], 2, 5]
    assert_array_equal(drawn.row_clusters[rest], alone.row_clusters)
    assert drawn.row_clusters[[2, 5]].tolist() == [-1, -1]


@pytest.mark.parametrize("method", ["average", "centroid"])
def test_a_grouping_makes_blocks_with_trees_of_their_own(method):
    stage = pd.Categorical(
        ["late", "early"] * 8 + ["mid", None], ["early", "mid", "late"]
    )
    drawn = draw(TABLE, method, row_groups={"stage": stage}, row_split="stage")
    early, late = np.arange(1, 16, 2), np.arange(0, 16, 2)
    early, late = (
        g[scipy.leaves_list(scipy.linkage(ROWS[g], method))] for g in (early, late)
    )
    assert drawn.row_order.tolist() == [*early, 16, *late, 17]
    assert gaps(drawn) == [8, 9, 17]
    assert scipy.is_valid_linkage(drawn.row_linkage)
    shuffled = pd.Series(stage, TABLE.index)[::-1]
    unclustered = draw(row_split=shuffled, row_linkage=False).row_order
    assert unclustered.tolist() == [*sorted(early), 16, *sorted(late), 17]


def test_a_distance_table_has_one_tree_for_both_axes():
    square = pd.DataFrame(squareform(pdist(ROWS)), TABLE.index, TABLE.index)
    for X in (square.iloc[:, ::-1], pdist(ROWS)):
        drawn = draw(X, metric="precomputed", k=3)
        assert_allclose(drawn.row_linkage, scipy.average(ROWS))
        assert_array_equal(drawn.column_clusters, drawn.row_clusters)
        assert not drawn.ax.images[0].get_array().diagonal().any()


def test_the_limits_are_centred_and_for_z_scores_robust():
    X = np.random.default_rng(2).normal(size=(500, 40))
    X[0, 0] = 1e6

    def norm(**options):
        return draw(X, row_linkage=False, **options).ax.images[0].norm

    # 1% of a normal distribution is above 2.33.
    for robust in norm(scale="columns"), norm(robust=True, center=0):
        assert -robust.vmin == robust.vmax == pytest.approx(2.33, abs=0.1)
    assert norm(scale="columns", robust=False).vmax == pytest.approx(499**0.5)
    assert_allclose(norm(center=1, vmax=3)([-1, 1, 3]), [0, 0.5, 1])
    assert_allclose(norm(center=1, vmin=0, vmax=5)([0, 1, 5]), [0, 0.5, 1])


def test_values_are_printed_in_their_cells_in_a_colour_that_shows():
    fixed = {"row_linkage": scipy.single([[0], [9], [1]]), "column_linkage": False}
    X = [[0.5, np.nan], [-1, 2], [3, 0.25]]

    def printed(**options):
        found = draw(X, cmap="gray", **fixed, **options).ax.texts
        return {t.get_position(): (t.get_text(), to_hex(t.get_color())) for t in found}

    assert printed()[0, 0] == ("\N{MINUS SIGN}1.00", "#ffffff")
    assert printed(values=".1f")[0, 2] == ("3.0", "#000000")
    assert len(printed()) == 5 and not printed(values=False) and not draw().ax.texts
    assert printed(values=[["", ""], ["", "*"], [None, ""]]).keys() == {(1, 0)}


def test_leader_lines_join_chosen_rows_with_their_names():
    table = pd.DataFrame(RNG.normal(size=(400, 3))).rename(index="g{}".format)
    chosen = [0, 1, 2, 200, 201, 399]
    drawn = draw(table, row_linkage=False, row_labels=table.index[chosen[::-1]])
    assert [t.get_text() for t in drawn.ax.get_yticklabels()] == [
        f"g{i}" for i in chosen
    ]
    (lines,) = drawn.figure.findobj(lambda artist: hasattr(artist, "get_segments"))
    to_rows = lines.get_transform() - drawn.ax.transData
    ends = np.array(
        [to_rows.transform(line)[[0, -1], 1] for line in lines.get_segments()]
    )
    assert_allclose(ends, np.column_stack([chosen, drawn.ax.get_yticks()]), atol=1e-6)


def test_a_mask_chooses_the_rows_to_label():
    is_high = TABLE.s0 > 0.5
    for mask in is_high[::-1], is_high.to_numpy(), is_high.tolist():
        found = draw(row_labels=mask, row_linkage=False).ax.get_yticklabels()
        assert [text.get_text() for text in found] == list(TABLE.index[is_high])


def test_dates_and_names_of_two_levels_are_written_plainly():
    pairs = pd.MultiIndex.from_product([["wt"], [1, 2]])
    drawn = draw(pd.DataFrame(ROWS[:2, :2], pd.date_range("2020", periods=2), pairs))
    assert {t.get_text() for t in drawn.ax.get_xticklabels()} == {"wt, 1", "wt, 2"}
    assert drawn.ax.get_yticklabels()[0].get_text() == "2020-01-01"


def test_a_tree_ends_at_its_rows_and_has_its_heights_to_scale():
    drawn = draw(k=3, column_linkage=False)
    lines = drawn.figure.artists[0].findobj(Line2D)
    to_cells = lines[0].get_transform() - drawn.ax.transData
    points = to_cells.transform(np.vstack([line.get_xydata() for line in lines]))
    x, y = points[~np.isnan(points[:, 0])].T
    assert_allclose(np.sort(y[x == x.max()]), drawn.ax.get_yticks(), atol=1e-6)
    heights = scipy.average(ROWS)[:, 2]
    assert_allclose(np.unique(x.max() - x)[1:] / np.ptp(x), heights / heights[-1])


def test_ticks_that_the_user_sets_are_kept_in_a_new_layout():
    drawn, names = draw(k=3), list("abcdefghijklmnopqr")
    drawn.ax.set_yticklabels(names)
    drawn.ax.tick_params("x", labelrotation=45)
    for each in drawn, (untouched := draw(k=3)):
        each.figure.set_size_inches(4, 6)
        each.figure.suptitle("Title")
        each.figure.draw_without_rendering()
    assert [text.get_text() for text in drawn.ax.get_yticklabels()] == names
    assert_allclose(drawn.ax.get_yticks(), untouched.ax.get_yticks())
    assert {text.get_rotation() for text in drawn.ax.get_xticklabels()} == {45}


def test_the_axes_can_be_cleared_and_used_again():
    drawn = draw()
    drawn.ax.clear()
    drawn.ax.set_xlabel("Samples")
    drawn.ax.axhspan(0, 1, color="red")
    assert pixels_at(drawn, [(0.5, 0.5)]).tolist() == [[255, 0, 0, 255]]


def test_the_limits_of_a_constant_table_may_be_equal():
    assert draw(np.ones((2, 2)), vmin=1, vmax=1).ax.images[0].norm(1) == 0


def test_what_has_no_room_is_reported():
    X = RNG.normal(size=(200, 3))
    with pytest.warns(UserWarning, match="too small for their values"):
        draw(X, values=True)
    with pytest.warns(UserWarning, match="of the 150 row_labels fit"):
        draw(X, row_labels=range(150))


@pytest.mark.parametrize("X", [[[1.0]], np.zeros((3, 3)) + 5, [[1e-9, 1e12]]])
def test_the_smallest_and_flattest_tables_are_drawn(X):
    drawn = draw(X)
    drawn.savefig(io.BytesIO())
    assert len(drawn.ax.texts) == np.size(X)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"X": TABLE.assign(log=-np.inf)}, "infinity at row 0, column 12 .'log'"),
        ({"X": TABLE.assign(a=np.nan), "metric": "canberra"}, "in row 'g0', which"),
        ({"column_k": 13}, "column_k must be from 1 to 12"),
        ({"k": 2, "row_linkage": False}, "needs a tree"),
        ({"k": 2, "row_split": np.arange(18) % 3}, "k must be from 3 to 18"),
        ({"row_split": 3}, "pass k=3"),
        ({"row_split": "sex"}, "not a strip of row_groups"),
        (
            {"row_split": [0, 1] * 9, "row_linkage": scipy.ward(ROWS)},
            "mixes the groups",
        ),
        ({"row_labels": ["g1", "TP53"]}, "no row 'TP53'"),
        ({"row_labels": [True, False]}, "must have 18 values"),
        ({"row_groups": {"g0": "a", "g1": "b"}}, "as a pandas Series"),
        ({"metric": "precomputed"}, "square"),
        ({"metric": "precomputed", "scale": "rows"}, "Omit scale"),
        ({"vmin": 1, "vmax": 0}, "vmin must be below vmax"),
        ({"center": 2, "vmax": 1}, "center must be between"),
        ({"values": "%.1f"}, "not a format"),
        ({"values": [[1]]}, r"shape \(18, 12\)"),
        ({"cmap": "virdis"}, "not a colour map"),
        ({"figsize": (3, 3)}, "not both"),
        ({"font_size": -1}, "font_size must be"),
    ],
)
def test_bad_arguments_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        draw(**options)
