"""A figure's `savefig` keeps text as text, and leaves matplotlib's settings alone."""

import io
import pickle

import matplotlib as mpl
import pytest
from matplotlib import pyplot
from matplotlib.backends.backend_pdf import PdfPages

from agglo import plot

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture
def figure():
    yield plot.heatmap([[1, 2], [3, 5]], label="Level").figure
    pyplot.close("all")


def test_every_way_to_ask_for_svg_keeps_the_text(figure, tmp_path):
    pyplot.savefig(tmp_path / "a.SVG", bbox_inches="tight")
    pickle.loads(pickle.dumps(figure)).savefig(fname=str(tmp_path / "b.svg"))
    with mpl.rc_context({"savefig.format": "svg"}):
        figure.savefig(tmp_path / "c")
    kept = [b">Level</text>" in file.read_bytes() for file in tmp_path.iterdir()]
    assert kept == [True] * 3


def test_a_png_changes_no_setting_even_while_it_is_drawn(figure):
    settings, seen = dict(mpl.rcParams), []
    figure.canvas.mpl_connect("draw_event", lambda _: seen.append(dict(mpl.rcParams)))
    figure.savefig(io.BytesIO())
    assert seen == [settings]


@pytest.mark.parametrize("name", ["a.svg", "a.pdf"])
def test_the_settings_are_restored_after_an_error(figure, tmp_path, name):
    settings = dict(mpl.rcParams)
    with pytest.raises(FileNotFoundError):
        figure.savefig(tmp_path / "absent" / name)
    assert dict(mpl.rcParams) == settings


def test_a_pdf_of_many_pages_is_written_as_matplotlib_writes_it(figure):
    # Its fonts are written after savefig, so savefig must not change the font type.
    files = []
    for save in (figure.savefig, figure.canvas.print_figure):
        with PdfPages(file := io.BytesIO(), metadata={"CreationDate": None}) as pages:
            save(pages, format="pdf")
        files.append(file.getvalue())
    assert files[0] == files[1]


def test_a_figure_with_a_layout_is_drawn_once_and_as_matplotlib_draws_it():
    files, passes = [], []
    for save in (lambda page: page.savefig, lambda page: page.canvas.print_figure):
        page = plot.silhouette([0.8, 0.7, 0], [0, 0, 1]).figure
        page.canvas.mpl_connect("draw_event", lambda _: passes.append(len(files)))
        save(page)(file := io.BytesIO(), format="png", dpi=50)
        files.append(file.getvalue())
        pyplot.close(page)
    assert files[0] == files[1]
    assert passes == [0, 1, 1]


@pytest.mark.usefixtures("close_figures")
def test_an_eps_file_holds_the_picture():
    plot.silhouette([0.8, 0.7, 0], [0, 0, 1]).figure.savefig(
        file := io.BytesIO(), format="eps"
    )
    assert b"glyphshow" in file.getvalue().partition(b"%%EndProlog")[2]


@pytest.mark.usefixtures("close_figures")
def test_a_text_follows_axes_of_a_fixed_shape():
    files = []
    for save in (lambda page: page.savefig, lambda page: page.canvas.print_figure):
        ax = plot.silhouette([0.8, 0.7, 0], [0, 0, 1])
        ax.set_box_aspect(2)
        ax.figure.text(0, 1, "A", transform=ax.transAxes, zorder=-1)
        save(ax.figure)(file := io.BytesIO(), format="png", dpi=50)
        files.append(file.getvalue())
    assert files[0] == files[1]


@pytest.mark.usefixtures("close_figures")
def test_a_pdf_with_a_legend_embeds_one_font():
    plot.silhouette([0.8, 0.7, 0], [0, 0, 1]).figure.savefig(
        file := io.BytesIO(), format="pdf"
    )
    assert file.getvalue().count(b"/FontFile2") == 1
