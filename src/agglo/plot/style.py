"""What all plots share: figures, fonts, legends and room for labels."""

import math
from bisect import bisect
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure, FigureBase
from matplotlib.font_manager import FontProperties, fontManager
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.legend import Legend
from matplotlib.patches import Patch, StepPatch
from matplotlib.textpath import text_to_path
from matplotlib.ticker import FixedFormatter, FixedLocator
from matplotlib.transforms import Bbox

from agglo.plot.lazy_ticks import make_ticks_lazy
from agglo.plot.saving import replace_savefig

# Tried in turn for each character that the user's own font lacks.
FALLBACK_FONTS = (
    "DejaVu Sans",
    "Noto Sans CJK JP",
    "Noto Sans JP",
    "Source Han Sans",
    "Hiragino Sans",
    "Yu Gothic",
    "Meiryo",
    "IPAexGothic",
    "IPAGothic",
    "Microsoft YaHei",
    "Malgun Gothic",
    "WenQuanYi Zen Hei",
    "Noto Sans Devanagari",
    "Noto Sans Thai",
    "Arial Unicode MS",
)
POINTS_PER_INCH = 72
MINUS = "\N{MINUS SIGN}"
# Font hinting aligns small letters with the pixels, which can make a text this much
# wider.
_HINTING = 1.1
_LEGEND_ROWS, LEGEND_ENTRIES = 15, 30


def font_families() -> list[str]:
    """Return the user's font, then those of `FALLBACK_FONTS` that are installed."""
    installed = {font.name for font in fontManager.ttflist}
    fallbacks = [name for name in FALLBACK_FONTS if name in installed]
    return [*mpl.rcParams["font.family"], *fallbacks]


def plain_text(text: str | None = None) -> dict[str, Any]:
    """Return the properties that show a user's text as it is, in any script.

    Pass them wherever text is set: ``ax.set_xlabel(name, **plain_text(name))``. Each
    font in the list makes drawing slower, so ASCII `text` gets no fallback fonts.
    """
    fonts = (
        {} if text is not None and text.isascii() else {"fontfamily": font_families()}
    )
    return {"parse_math": False, "usetex": False, **fonts}


def write_ticks(axis: Axis, places: Any, texts: list[str], **params: Any) -> None:
    """Label `places` with users' `texts`. `params` go to ``set_tick_params``."""
    joined = "".join(texts)
    if not joined.isascii():
        params["labelfontfamily"] = font_families()
    axis.set_tick_params(**params)
    if "$" not in joined and not mpl.rcParams["text.usetex"]:
        # Ticks are slow to make and to style, so leave them until they are drawn.
        axis.set_major_locator(FixedLocator(places))
        axis.set_major_formatter(FixedFormatter(texts))
    else:
        axis.set_ticks(places, texts, **plain_text())


@lru_cache(maxsize=4096)
def _ems(character: str, families: tuple[str, ...], bold: bool) -> float:
    """Return the advance width of a character, for a font of size 1."""
    weight = "bold" if bold else None
    font = FontProperties(family=list(families), weight=weight, size=1)
    # matplotlib measures only the visible shape, so put the character between two bars.
    with_it, without = (
        text_to_path.get_text_width_height_descent(text, font, ismath=False)[0]
        for text in (f"|{character}|", "||")
    )
    return with_it - without


class Ruler:
    """Measures lines of text in ems, which are multiples of the font size."""

    def __init__(self) -> None:
        self.families = tuple(font_families())
        self.known: dict[tuple[str, bool], float] = {}

    def ems(self, text: str, bold: bool = False) -> float:
        """Return the width of `text`, or a little more."""
        if (width := self.known.get((text, bold))) is None:
            width = sum(_ems(character, self.families, bold) for character in text)
            width = self.known[text, bold] = width * _HINTING
        return width

    def shorten(self, text: str, room: float, bold: bool = False) -> str:
        """Fit `text` into `room` by leaving out its middle.

        The start and the end are kept, because names usually differ there.
        """
        if self.ems(text, bold) <= room * 1.001:
            return text

        def keep(count: int) -> str:
            tail = count // 3
            return f"{text[: count - tail]}…{text[len(text) - tail :]}"

        fits = bisect(range(len(text)), room, key=lambda n: self.ems(keep(n), bold))
        return keep(fits - 1) if fits else ""


def text_inches(texts: Iterable[Any], size: float | str) -> float:
    """Return the approximate width of the widest of `texts` at a font size."""
    lines = {line for text in texts for line in str(text).splitlines()}
    widest = max(map(Ruler().ems, lines), default=0)
    return widest * FontProperties(size=size).get_size() / POINTS_PER_INCH


def page_of(owner: Any) -> Figure:
    """Return the whole figure that holds some axes or a subfigure."""
    return owner.figure.figure


def figure_or_new(
    figure: FigureBase | None, size: tuple[float, float], pad: float = 0.05
) -> FigureBase:
    """Return `figure`, or a new pyplot figure of `size` inches.

    An empty figure without a layout engine gets one, with `pad` inches around axes.
    """
    engine = ConstrainedLayoutEngine(w_pad=pad, h_pad=pad)
    if figure is None:
        from matplotlib import pyplot

        figure = pyplot.figure(figsize=size, layout=engine)
    if not (page := page_of(figure)).axes and page.get_layout_engine() is None:
        page.set_layout_engine(engine)
    replace_savefig(page)
    return figure


def axes_or_new(ax: Axes | None, size: tuple[float, float] = (7, 4.5)) -> Axes:
    """Return `ax`, or the axes of a new pyplot figure of `size` inches."""
    ax = figure_or_new(None, size).add_subplot() if ax is None else ax
    make_ticks_lazy(ax)
    return ax


def open_frame(ax: Axes) -> None:
    """Remove the top and right sides of the frame."""
    ax.spines[["top", "right"]].set_visible(False)


def fill_steps(ax: Axes, values: Any, edges: Any, color: Any, **style: Any) -> None:
    """Draw filled ``ax.stairs``, without its slow update of the axes' limits."""
    ax.add_artist(StepPatch(values, edges, facecolor=color, linewidth=0, **style))


def legend_inches(entries: int) -> float:
    """Return the approximate height of a legend in one column."""
    return 0.2 * min(entries, LEGEND_ENTRIES) + 0.5


def add_legend(
    owner: Axes | FigureBase,
    names: Sequence[str],
    colors: Sequence[str | None],
    title: str | None = None,
    extra: Sequence[Any] = (),
    **placement: Any,
) -> Legend:
    """Add a legend of colours, then of the labelled artists in `extra`.

    A name whose colour is None is a heading. The legend is placed to the right of
    `owner` unless `placement` says otherwise.
    """
    entries = list(zip(names, colors, strict=True))
    if (unlisted := len(entries) - LEGEND_ENTRIES) > 0:
        entries[LEGEND_ENTRIES - 1 :] = [(f"and {unlisted + 1:,} more", "none")]
    columns = math.ceil(len(entries) / _LEGEND_ROWS) or 1
    while columns > 1:
        # If the first column ends with a heading, blank lines move it to the second.
        last = math.ceil((len(entries) + len(extra)) / columns) - 1
        if last >= len(entries) or entries[last][1] is not None:
            break
        entries.insert(last, ("", "none"))
    handles = [*(Patch(facecolor=color or "none") for _, color in entries), *extra]
    texts = [*(name for name, _ in entries), *(artist.get_label() for artist in extra)]
    options = {
        "ncols": columns,
        "fontsize": "small",
        "frameon": False,
        "alignment": "left",
        "handlelength": 1.0,
        **(placement or {"loc": "upper left", "bbox_to_anchor": (1, 1)}),
    }
    # The texts are set afterward: matplotlib drops labels that start with "_".
    legend = owner.legend(handles, [" "] * len(handles), title=title, **options)
    style = plain_text("".join([title or "", *texts]))
    # The title is not bold, because a second font makes a PDF file slow to write.
    legend.get_title().set(size="small", **style)
    for artist, text in zip(legend.get_texts(), texts, strict=True):
        artist.set(text=text, **style)
    for artist, (_, color) in zip(legend.get_texts(), entries, strict=False):
        artist.set_fontweight("bold" if color is None else "normal")
    return legend


def keep_inside(ax: Axes) -> None:
    """Shrink `ax` if its labels extend outside a figure that has no layout engine."""
    figure = page_of(ax)
    if figure.get_layout_engine() is not None or (drawn := ax.get_tightbbox()) is None:
        return
    inside = figure.bbox.padded(-2)
    low = ax.bbox.min + np.subtract(inside.min, drawn.min).clip(0)
    high = ax.bbox.max - np.subtract(drawn.max, inside.max).clip(0)
    if (high > low).all() and (high - low + 1 < ax.bbox.size).any():
        ax.set_position(
            Bbox([low, high]).transformed(ax.figure.transSubfigure.inverted())
        )
        ax.set_in_layout(True)
