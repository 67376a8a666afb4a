"""Matplotlib's artists for a heatmap's trees, legends, titles and printed values."""

from collections.abc import Iterator
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.artist import Artist
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.lines import Line2D
from matplotlib.text import Text

from agglo.plot.free_colors import cielab
from agglo.plot.heatmaps.dimensions import Dimension
from agglo.plot.heatmaps.layout import Layout
from agglo.plot.heatmaps.legends import SWATCH, Bar, Label, Swatch
from agglo.plot.heatmaps.names import PAD
from agglo.plot.heatmaps.sides import STRIP_GAP
from agglo.plot.palette import NEUTRAL
from agglo.plot.style import POINTS_PER_INCH, plain_text
from agglo.tree.layout import SPACING, from_floor, lay_out, leaf_order, link_clusters

# In points: leader lines and outlines, and the thinnest and thickest tree.
_HAIRLINE, _THINNEST, _THICKEST = 0.4, 0.35, 0.8
# A colour bar is drawn in this many steps.
_STEPS = 128
# Black text is easier to read than white on a colour of at least this lightness.
_LIGHT = 55


def tree_lines(layout: Layout, side: Dimension, upright: bool) -> Iterator[Line2D]:
    """Yield the tree of one side, if it has one, placed in inches."""
    ordering, colors = side.ordering, side.cluster_colors
    if ordering.tree is None:
        return
    centers, box = (
        (layout.columns if upright else layout.rows).centers,
        layout.tree_box(upright),
    )
    start, edge, _, depth = box if upright else np.take(box, [1, 0, 3, 2])
    tree = from_floor(ordering.tree)[0]
    links = lay_out(tree)
    owners = np.full(len(tree), -1)
    if ordering.clusters is not None and colors:
        in_order = ordering.clusters[ordering.order]
        owners, _ = link_clusters(tree, links, in_order, leaf_order(tree)[1])
    # One broken line for each colour is much faster to draw than one line per link.
    points = np.full((len(tree), 5, 2), np.nan)
    leaves = links.places / SPACING - 0.5
    points[:, :4, 0] = start + np.interp(leaves, np.arange(len(centers)), centers)
    is_drawn = links.heights[:, 1] < np.inf
    highest = links.heights[is_drawn].max(initial=0) or 1
    points[:, :4, 1] = edge + depth * (1 - links.heights / highest)
    width = np.clip(centers[0] * POINTS_PER_INCH / 2, _THINNEST, _THICKEST)
    palette = [*colors, NEUTRAL if colors else mpl.rcParams["text.color"]]
    for owner in range(-1, len(colors)):
        xy = points[is_drawn & (owners == owner)].reshape(-1, 2).T
        x, y = xy if upright else xy[::-1]
        style: Any = {"linestyle": "-", "marker": "", "solid_joinstyle": "miter"}
        yield Line2D(x, y, linewidth=width, color=palette[owner], **style)


def printed_values(texts: np.ndarray, image: Any, font: float) -> Iterator[Text]:
    """Yield each cell's text, in black or white to stand out from the cell."""
    colors = image.to_rgba(image.get_array()).reshape(-1, 4)
    text_colors = _text_color(colors).reshape(texts.shape)
    rows, columns = image.centers
    style = {"size": font, "ha": "center", "va": "center", **plain_text()}
    for (i, j), text in np.ndenumerate(texts):
        if text:
            yield Text(columns[j], rows[i], text, color=str(text_colors[i, j]), **style)


def _text_color(colors: Any) -> np.ndarray:
    """Return black or white, whichever stands out from each colour."""
    return np.where(cielab(colors)[:, 0] >= _LIGHT, "black", "white")


def strip_texts(layout: Layout, upright: bool) -> Iterator[Text]:
    """Yield the titles and captions of one side's strips, placed in inches."""
    margin, box = layout.columns if upright else layout.rows, layout.strips_box(upright)
    start, edge, length, depth = box if upright else np.take(box, [1, 0, 3, 2])
    count = len(margin.titles)
    thickness = depth / (count * (1 + STRIP_GAP) - STRIP_GAP)
    style: Any = {"size": margin.bands.font, "va": "center", **plain_text()}
    style |= {"rotation": 0 if upright else 90, "rotation_mode": "anchor"}

    def write(strip: int, place: float, text: str, **more: Any) -> Text:
        along, across = (
            start + place,
            edge + thickness * (strip * (1 + STRIP_GAP) + 0.5),
        )
        x, y = (along, across) if upright else (across, along)
        return Text(x, y, text, **style, **more)

    place = -PAD if margin.titles_first else length + PAD
    side = "right" if margin.titles_first == upright else "left"
    for strip, title in enumerate(margin.titles):
        yield write(strip, place, title, ha=side)
    for strip, place, text, color in margin.captions:
        yield write(strip, place, text, ha="center", color=_text_color(color)[0])


def leader_lines(layout: Layout) -> Iterator[LineCollection]:
    """Yield the lines from cells to their names, placed in inches."""
    left, top, width, height = layout.cells
    for margin, upright in ((layout.rows, False), (layout.columns, True)):
        if (names := margin.lettering).has_leaders:
            ends = np.column_stack([margin.centers[names.shown], names.places])
            along = ends.repeat(2, axis=1) + (left if upright else top)
            # A line leaves its cell straight, bends, and arrives straight.
            away = np.array([0, 0.2, 0.8, 1]) * (names.offset - PAD / 2)
            away = away + (top + height if upright else left + width) + 0 * along
            lines: Any = np.stack([along, away] if upright else [away, along], -1)
            color = mpl.rcParams["text.color"]
            yield LineCollection(lines, linewidths=_HAIRLINE, colors=color)


def legend_artists(layout: Layout) -> Iterator[Artist]:
    """Yield the legends, placed in inches."""
    em, corner = layout.legends_font / POINTS_PER_INCH, np.array(layout.legends_corner)
    style = {"size": layout.legends_font, "va": "center", **plain_text()}
    shapes: list[tuple[Any, Any, Any]] = []  # corners, fill and outline
    for mark in layout.legends.marks:
        if isinstance(mark, Label):
            x, y = corner + em * np.array(mark[:2])
            yield Text(
                x, y, mark.text, weight="bold" if mark.bold else "normal", **style
            )
        elif isinstance(mark, Swatch):
            outline = NEUTRAL if cielab(mark.color)[0, 0] > 95 else "none"  # of white
            shapes.append((_band(mark.x, mark.x + SWATCH, mark.y), mark.color, outline))
        else:
            shapes += _bar_shapes(mark)
    if shapes:
        corners, fills, outlines = zip(*shapes, strict=True)
        yield PolyCollection(
            [corner + em * np.array(each) for each in corners],
            facecolors=fills,
            edgecolors=outlines,
            linewidths=_HAIRLINE,
            snap=False,
        )


def _band(left: float, right: float, y: float) -> list[tuple[float, float]]:
    top, bottom = y - SWATCH / 2, y + SWATCH / 2
    return [(left, top), (right, top), (right, bottom), (left, bottom)]


def _bar_shapes(bar: Bar) -> Iterator[tuple[Any, Any, Any]]:
    x, y, length, legend = bar
    colors = legend.cmap(np.linspace(0, 1, _STEPS))
    for end, is_open in enumerate(legend.open_ends):
        if is_open:  # a pointed end says that some values are out of range
            base, outward = x + end * length, 2 * end - 1
            inner = _band(base - outward * SWATCH, base, y)
            tip = base + outward * SWATCH * 0.8, y
            yield [*inner[:2], tip, *inner[2:]], colors[-end], "none"
    # The steps overlap, or viewers would show seams between them.
    for i, color in enumerate(colors):
        right = x + length * min((i + 4) / _STEPS, 1)
        yield _band(x + length * i / _STEPS, right, y), color, "none"
    for place, _ in legend.ticks:
        tick = [(x + place * length, y + SWATCH * share) for share in (0.5, 0.75)]
        yield tick, "none", mpl.rcParams["text.color"]
