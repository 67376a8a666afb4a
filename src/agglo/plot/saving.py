"""Save a figure in one drawing pass, with editable text in SVG and PDF files."""

import math
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from functools import cache, partial
from os import PathLike
from pathlib import Path
from typing import Any

import matplotlib as mpl
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.backend_bases import FigureCanvasBase
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties, findfont, get_font
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.offsetbox import TextArea
from matplotlib.text import Text

# matplotlib's number for fonts that are embedded as TrueType.
_TRUETYPE = 42
_SAVING = threading.RLock()


def replace_savefig(page: Figure) -> None:
    """Make the `savefig` of this one figure faster, and make it keep text as text."""
    page.savefig = partial(_save, page)  # type: ignore[method-assign]


def _save(page: Figure, fname: Any, **options: Any) -> None:
    settings: Any = mpl.rcParams
    kind = options.get("format")
    if not kind and isinstance(fname, str | PathLike):
        kind = Path(fname).suffix[1:]
    kind = (kind or settings["savefig.format"]).lower()
    wanted = _font_settings(page, fname, kind)
    # matplotlib has only global settings for this, so change them only during this
    # call.
    with _SAVING if wanted else nullcontext():
        before = {name: settings[name] for name in wanted}
        settings.update(wanted)
        try:
            is_enough = _one_pass_is_enough(page, kind, options)
            one_pass = _in_one_pass(page) if is_enough else nullcontext()
            with one_pass, _legends_measured_once(page):
                type(page).savefig(page, fname, **options)
        finally:
            settings.update(before)


class BeforeAxes(Artist):
    """An artist that calls `action` when the figure is drawn, before any axes are."""

    zorder = -math.inf

    def __init__(self, action: Callable[[], Any]) -> None:
        super().__init__()
        self.action = action
        self.set_in_layout(False)

    def draw(self, renderer: Any) -> None:
        self.action()


def _one_pass_is_enough(page: Figure, kind: str, options: dict[str, Any]) -> bool:
    """Say whether `_in_one_pass` saves a pass, and writes the same file."""
    canvas = page.canvas
    return (
        isinstance(page.get_layout_engine(), ConstrainedLayoutEngine)
        and not _has_default_engine()
        # A layout starts a second file to measure text. That would erase an EPS file.
        and kind in ("png", "svg", "pdf")
        and (isinstance(canvas, FigureCanvasAgg) or type(canvas) is FigureCanvasBase)
        and not options.get("backend")
        # To crop the figure, matplotlib needs a first pass in any case.
        and not (options.get("bbox_inches") or mpl.rcParams["savefig.bbox"])
        and bool(page.axes)
        and not any(map(_moves_when_drawn, page.axes))
    )


def _moves_when_drawn(ax: Axes) -> bool:
    """Say whether the start of a pass can move `ax` or its insets after a layout."""
    has_shape = ax.get_aspect() != "auto" or ax.get_box_aspect() is not None
    return has_shape or ax.get_axes_locator() is not None or bool(ax.child_axes)


@contextmanager
def _in_one_pass(page: Figure) -> Iterator[None]:
    """Run a constrained layout at the start of the pass that writes the file.

    If matplotlib sees a layout engine, it draws the whole figure one more time.
    """
    engine: Any = page.get_layout_engine()
    layout = page.add_artist(BeforeAxes(partial(engine.execute, page)))
    try:
        remove_engine(page)
        yield
    finally:
        layout.remove()
        page.set_layout_engine(engine)


@contextmanager
def _legends_measured_once(page: Figure) -> Iterator[None]:
    """Cache the sizes of the legends' texts. matplotlib asks for each about 7 times."""
    legends = filter(None, [*page.legends, *(ax.get_legend() for ax in page.axes)])
    areas: set[Any] = {area for each in legends for area in each.findobj(TextArea)}
    for area in areas:
        area.get_bbox = cache(area.get_bbox)
    try:
        yield
    finally:
        for area in areas:
            del area.get_bbox


def remove_engine(page: Figure) -> None:
    """Turn off the figure's layout engine."""
    # "none" leaves a placeholder engine, but None chooses the one in the rcParams.
    page.set_layout_engine("none" if _has_default_engine() else None)


def _has_default_engine() -> bool:
    settings = mpl.rcParams
    return settings["figure.autolayout"] or settings["figure.constrained_layout.use"]


def _font_settings(page: Figure, fname: Any, kind: str) -> dict[str, Any]:
    """Return the settings that this file needs, if it needs any."""
    if kind in ("svg", "svgz"):
        return {"svg.fonttype": "none"}
    # A PdfPages writes its fonts when it is closed, under the settings of that time.
    if kind == "pdf" and not hasattr(fname, "savefig") and _is_truetype(page):
        return {"pdf.fonttype": _TRUETYPE}
    return {}


def _is_truetype(page: Figure) -> bool:
    """Say whether the default font is TrueType, and has all the figure's characters.

    Other fonts, such as Noto Sans CJK, make a faulty PDF if embedded as TrueType.
    """
    path = findfont(FontProperties())
    characters = set("".join(_texts(page))) - {"\n"}
    has_all = all(get_font(path).get_char_index(ord(c)) for c in characters)
    return has_all and path.lower().endswith(".ttf")


def _texts(artist: Artist) -> Iterator[str]:
    """Yield the texts in an artist. Unlike `findobj`, this creates no ticks."""
    if isinstance(artist, Text):
        yield artist.get_text()
    elif isinstance(artist, Axis):
        yield artist.get_label_text()
        tickers: Any = artist.major, artist.minor
        for ticker in tickers:
            yield from map(str, ticker.formatter.format_ticks(ticker.locator()))
    else:
        for child in artist.get_children():
            yield from _texts(child)
