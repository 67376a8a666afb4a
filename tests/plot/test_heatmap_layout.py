"""Nothing in a heatmap overlaps or is clipped, and its files keep text as text."""

import io
import pickle
import re
from xml.etree import ElementTree

import matplotlib as mpl
import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.text import Text

from agglo import plot

pytestmark = [
    pytest.mark.filterwarnings("error"),
    pytest.mark.usefixtures("close_figures"),
]

RNG = np.random.default_rng(0)


def table(n, d, row="GENE{}", column="S{}"):
    frame = pd.DataFrame(RNG.normal(size=(n, d)))
    return frame.rename(index=row.format, columns=column.format)


def levels(count, name="level {}"):
    return [name.format(i % count) for i in range(40)]


CLINIC = {
    "Sex": levels(2),
    "Age": RNG.uniform(20, 80, 40),
    "Site": [None, *levels(5)[1:]],
}
LONG = "HALLMARK_EPITHELIAL_MESENCHYMAL_TRANSITION_{}"
CASES = {
    "expression": (table(300, 40), {"k": 3, "column_k": 2, "column_groups": CLINIC}),
    "long names": (
        table(12, 40, LONG, LONG),
        {"column_groups": {LONG: levels(3, LONG)}},
    ),
    "many strips": (table(9, 40), {"column_groups": {i: levels(2) for i in range(12)}}),
    "many levels": (table(40, 9), {"row_groups": {"Patient": levels(40), **CLINIC}}),
    "one row": (table(1, 6), {}),
    "chosen": (
        table(200, 40),
        {
            "row_labels": [f"GENE{i}" for i in range(9)],
            "row_linkage": False,
            "column_labels": ["S1", "S2"],
            "column_split": levels(3),
        },
    ),
}


def assert_tidy(drawn):
    """Check the boxes of all texts, axes and swatches, as matplotlib measures them."""
    figure, page = drawn.figure, drawn.figure.figure
    renderer = FigureCanvasAgg(page).get_renderer()
    page.draw_without_rendering()
    hidden = {t for ax in figure.axes if not ax.axison for t in ax.findobj(Text)}
    texts = [t for t in figure.findobj(Text) if t.get_visible() and t.get_text()]
    boxes = {t: t.get_window_extent(renderer) for t in texts if t not in hidden}
    assert len(boxes) > 5
    for box in boxes.values():
        assert figure.bbox.padded(0.5).count_contains(box.corners()) == 4
    # Values and captions are meant to be on the cells and on the strips.
    on_top = {
        t
        for t in boxes
        if t.get_color() in ("black", "white") and t.get_ha() == "center"
    }
    shapes = [ax.bbox for ax in figure.axes]
    trees = figure.artists[0].findobj(Line2D)
    shapes += [line.get_window_extent() for line in trees if len(line.get_xdata())]
    for patches in figure.findobj(PolyCollection):
        shapes += [p.get_extents(patches.get_transform()) for p in patches.get_paths()]
    assert all(figure.bbox.count_contains(box.corners()) == 4 for box in shapes)
    for text, box in boxes.items():
        inner = box.padded(-0.5)
        assert inner.count_overlaps(list(boxes.values())) == 1, text
        is_inside = text in on_top and any(
            ax.bbox.padded(1).count_contains(box.corners()) == 4 for ax in figure.axes
        )
        assert is_inside or not inner.count_overlaps(shapes), text
    assert all(ax.bbox.count_overlaps(shapes) == 1 for ax in figure.axes)


@pytest.mark.parametrize("size", [(3.5, 4), (7, 5), None], ids=str)
@pytest.mark.parametrize("case", CASES)
def test_nothing_overlaps_and_the_cells_get_two_fifths_of_each_side(case, size):
    X, options = CASES[case]
    drawn = plot.heatmap(X, scale="rows", figsize=size, **options)
    drawn.figure.set_dpi(200)
    assert_tidy(drawn)
    assert (drawn.ax.bbox.size / drawn.figure.bbox.size >= 0.4).all()
    if size is None:
        assert not any("…" in text.get_text() for text in drawn.figure.findobj(Text))


def test_a_narrow_figure_lists_every_level_in_legible_text():
    X, options = CASES["expression"]
    drawn = plot.heatmap(X[:40], scale="rows", figsize=(3.5, 4.5), **options)
    texts = [text for text in drawn.figure.findobj(Text) if text.get_text()]
    assert {*levels(5), "missing"} <= {text.get_text() for text in texts}
    assert min(text.get_fontsize() for text in texts) >= 5


def test_the_layout_follows_a_new_size_and_new_titles():
    X, options = CASES["expression"]
    drawn = plot.heatmap(X, **options)
    drawn.figure.set_size_inches(3.5, 5)
    drawn.figure.suptitle("Figure 1")
    drawn.ax.set(title="Tumours", xlabel="Samples", ylabel="Genes")
    assert_tidy(drawn)
    assert drawn.ax.bbox.width >= 0.4 * drawn.figure.bbox.width


@pytest.mark.parametrize("place", ["left", "center"])
def test_a_title_from_pyplot_is_above_the_tree(place):
    drawn = plot.heatmap(table(5, 40), column_groups=CLINIC, figsize=(5, 4))
    title = pyplot.title("Tumours", loc=place)
    assert title.axes is drawn.ax
    assert_tidy(drawn)
    tree = drawn.figure.artists[0].findobj(Line2D)
    assert title.get_window_extent().y0 > max(x.get_window_extent().y1 for x in tree)


def test_a_heatmap_stays_within_its_subfigure_and_can_be_pickled():
    page = Figure((8, 4), layout="constrained")
    left, right = page.subfigures(1, 2)
    left.subplots().plot([0, 1])
    assert_tidy(plot.heatmap(table(10, 5), k=2, figure=right))
    pickle.loads(pickle.dumps(page)).savefig(io.BytesIO())


def test_a_tight_box_does_not_change_the_layout():
    drawn = plot.heatmap(table(10, 5), figsize=(3.5, 3))
    before = drawn.ax.get_position().bounds
    drawn.savefig(io.BytesIO(), format="svg", bbox_inches="tight")
    np.testing.assert_allclose(drawn.ax.get_position().bounds, before)


def test_vector_files_keep_text_and_hold_the_table_as_one_image():
    settings = dict(mpl.rcParams)
    X = table(2000, 4, column="${}_a$")
    figure = plot.heatmap(X, column_k=2, label="_$5", figure=Figure((3.5, 3))).figure
    figure.savefig(svg := io.BytesIO(), format="svg")
    figure.savefig(pdf := io.BytesIO(), format="pdf")
    assert dict(mpl.rcParams) == settings
    root = ElementTree.fromstring(svg.getvalue())
    assert {"$0_a$", "_$5"} <= {text.text for text in root.findall(".//{*}text")}
    # The other image is the strip of clusters.
    assert [
        int(image.get("height")) >= 2000 for image in root.findall(".//{*}image")
    ] == [True, False]
    assert len(re.findall(rb"/Subtype /Image", pdf.getvalue())) == 2
    assert b"/FontFile2" in pdf.getvalue() and b"/Type3" not in pdf.getvalue()
