"""An axis that is drawn with one Tick looks and behaves like matplotlib's own."""

import io
import pickle

import matplotlib as mpl
import numpy as np
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.text import Text

import agglo
from agglo import plot
from agglo.plot.lazy_ticks import make_ticks_lazy

pytestmark = pytest.mark.filterwarnings("error")

X = np.random.default_rng(0).random((8, 2))
Z = agglo.linkage(X, "ward")
NAMES = ["a", "a much longer name", "c", "d\nand e", "f", "g", "h", "i"]


def names_at_an_angle(ax):
    ax.set_xlim(-0.5, 7.5)
    ax.xaxis.set_major_locator(mpl.ticker.FixedLocator(range(8)))
    ax.xaxis.set_major_formatter(mpl.ticker.FixedFormatter(NAMES))
    ax.tick_params(axis="x", labelrotation=45)


def one_red_label(ax):
    ax.get_xticklabels()[1].set(color="red", size=20)


def long_names_at_the_end(ax):
    # The name that reaches farthest depends on the width of the axes.
    names = ["two\nlines", "i" * 50, "i" * 25]
    ax.set_xlim(-0.5, 7.5)
    ax.xaxis.set_major_locator(mpl.ticker.FixedLocator([0, 6, 7]))
    ax.xaxis.set_major_formatter(mpl.ticker.FixedFormatter(names))
    ax.figure.set_figwidth(9)
    ax.figure.savefig(io.BytesIO(), format="svg")
    ax.figure.set_figwidth(4)


def one_boxed_label_then_many(ax):
    ax.set_xticks([0.5], ["a"], bbox={"color": "yellow"})
    ax.xaxis.set_major_locator(mpl.ticker.AutoLocator())
    ax.xaxis.set_major_formatter("{x:.1f}")


def all_sides(ax):
    ax.tick_params(top=True, right=True, labeltop=True, labelright=True, length=9)
    ax.grid(True)
    ax.invert_yaxis()


def aligned_with_an_inset(ax):
    ax.figure.add_subplot(ax.get_subplotspec(), frame_on=False, ylim=(0, 0.001))
    ax.figure.align_ylabels()


CHANGES = [
    names_at_an_angle,
    one_red_label,
    long_names_at_the_end,
    one_boxed_label_then_many,
    all_sides,
    aligned_with_an_inset,
    lambda ax: ax.set(xlim=(1e9, 1e9 + 1), ylim=(0, 3e7), title="With offsets"),
    lambda ax: ax.set_yscale("function", functions=(np.cbrt, lambda y: y**3)),
    lambda ax: ax.set(xticks=[]),
    lambda ax: ax.twinx().minorticks_on(),
]


@pytest.mark.parametrize("change", CHANGES)
def test_the_file_is_the_same_as_with_all_ticks(change):
    files = []
    for prepare in (make_ticks_lazy, id):
        ax = Figure((4, 3), layout="constrained").add_subplot(xlabel="x", ylabel="y")
        prepare(ax)
        change(ax)
        with mpl.rc_context({"svg.hashsalt": "", "svg.fonttype": "none"}):
            ax.figure.savefig(
                file := io.BytesIO(), format="svg", metadata={"Date": None}
            )
        files.append(file.getvalue())
    assert files[0] == files[1]


def test_ticks_are_made_only_when_a_program_asks_for_them():
    figure = plot.tanglegram(Z, Z, labels=NAMES, untangle=False, figure=Figure())
    figure.savefig(io.BytesIO(), format="png")
    copy = pickle.loads(pickle.dumps(figure))
    assert len(figure.axes[0].yaxis.majorTicks) == 1
    expected = [NAMES[leaf] for leaf in agglo.hierarchy.leaves_list(Z)]
    ticks = figure.axes[0].yaxis.get_major_ticks()
    assert [tick.label2.get_text() for tick in ticks] == expected
    assert [text.get_text() for text in copy.axes[0].get_yticklabels()] == expected


def test_a_pickle_of_a_users_figure_needs_no_agglo():
    plot.dendrogram(Z, labels=NAMES, ax=(ax := Figure().add_subplot(xlabel="x")))
    ax.figure.savefig(expected := io.BytesIO(), format="png", dpi=50)
    pickled = pickle.dumps(ax.figure)
    assert b"agglo" not in pickled
    pickle.loads(pickled).savefig(found := io.BytesIO(), format="png", dpi=50)
    assert found.getvalue() == expected.getvalue()


@pytest.mark.parametrize("size", [(4, 4), (9, 5)])
def test_titles_that_are_added_later_stay_inside_the_figure(size):
    figure = plot.tanglegram(Z, Z, labels=["a long name"] * 8, figure=Figure())
    engine, canvas = figure.get_layout_engine(), FigureCanvasAgg(figure)
    figure.set_size_inches(size)
    figure.suptitle("A title\non two lines")
    figure.axes[0].set(title="First\ntree", xlabel="Height\nin metres")
    figure.savefig(io.BytesIO(), format="png")
    assert figure.get_layout_engine() is engine
    assert not figure.artists
    texts = [text for text in figure.findobj(Text) if "\n" in text.get_text()]
    boxes = [text.get_window_extent(canvas.get_renderer()) for text in texts]
    assert len(boxes) == 3
    for box in boxes:
        assert figure.bbox.contains(*box.min) and figure.bbox.contains(*box.max)
        assert box.count_overlaps(boxes) == 1
