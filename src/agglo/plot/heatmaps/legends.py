"""Fit a heatmap's legends into a box. Lengths are in ems, with y pointing down."""

import math
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from agglo._base.wording import one_line
from agglo.plot.heatmaps.names import SMALLEST_FONT, share_lost
from agglo.plot.strips import ColorBar, Swatches
from agglo.plot.style import POINTS_PER_INCH, Ruler

Legend = ColorBar | Swatches

# The height of a line, the side of a swatch, and the indent of its name.
_LINE, SWATCH, _INDENT = 1.35, 0.9, 1.25
# Between the columns of a legend, and between legends across and down.
_COLUMN_GAP, _GAP_ACROSS, _GAP_DOWN = 0.8, 1.6, 0.6
_BAR, _SHORTEST_BAR, _LONGEST_NAME = 7.0, 4.0, 36.0
# The most levels that a legend lists. Each is tried in turn, until the legends fit.
_LISTED = (60, 30, 20, 12, 8, 4, 2)


class Label(NamedTuple):
    """A text that starts at x, and is centred on y."""

    x: float
    y: float
    text: str
    bold: bool = False


class Swatch(NamedTuple):
    """A square of colour that starts at x, and is centred on y."""

    x: float
    y: float
    color: str


class Bar(NamedTuple):
    """A colour bar that starts at x, and is centred on y."""

    x: float
    y: float
    length: float
    legend: ColorBar


class Panel(NamedTuple):
    """One legend, or several side by side."""

    width: float
    height: float
    marks: list[Label | Swatch | Bar]
    loss: float  # the shares of the levels and of the texts that are left out


def fit_legends(
    legends: Sequence[Legend],
    ruler: Ruler,
    room: tuple[float, float],
    font: float,
    beside: bool,
) -> tuple[Panel, float]:
    """Return the fullest panel that fits `room`, in inches, and its font size.

    If `beside` is true, the panel goes beside the cells and is as narrow as possible.
    Otherwise it goes below them and is as low as possible.
    """
    for listed, size in _compromises(font):
        width, height = (inches * POINTS_PER_INCH / size for inches in room)
        if beside:
            # One column is easiest to read. If it does not fit, try wider layouts.
            widths = [_BAR * 1.3**i for i in range(1, 10) if _BAR * 1.3**i < width]
            shapes = [(width, listed), *((each, 1) for each in [*widths, width])]
        else:
            shapes = [(width, rows) for rows in (6, 4, 3, 2, 1)]
        fitting = []
        for across, rows in shapes:
            panels = [
                _panel(each, ruler, width, across, rows, listed) for each in legends
            ]
            panel = _pack_in_lines(panels, 0 if beside and rows > 1 else across)
            if panel.width <= width and panel.height <= height:
                fitting.append(panel)
                if beside:
                    break
        if fitting:
            return min(fitting, key=lambda panel: panel.height), size
    return Panel(0, 0, [], math.inf), font  # the figure is too small for any legend


def _compromises(font: float) -> Iterator[tuple[int, float]]:
    """Yield the levels to list and the font size, from the best pair to the worst."""
    least = min(font, SMALLEST_FONT)
    legible = dict.fromkeys([font, max(0.8 * font, least), least])
    yield from ((listed, size) for listed in _LISTED for size in legible)
    # Text that is too small for a journal is still better than no legend.
    yield from ((listed, least * part) for part in (0.8, 0.6) for listed in _LISTED)


def _pack_in_lines(panels: list[Panel], width: float) -> Panel:
    """Put each panel on the first line that has room for it within `width`."""
    lines: list[list[Panel]] = []
    for panel in panels:
        for line in lines:
            if sum(each.width + _GAP_ACROSS for each in line) + panel.width <= width:
                line.append(panel)
                break
        else:
            lines.append([panel])
    marks = []
    y = right = 0.0
    for line in lines:
        x = 0.0
        for panel in line:
            marks += [m._replace(x=m.x + x, y=m.y + y) for m in panel.marks]
            right = max(right, x + panel.width)
            x += panel.width + _GAP_ACROSS
        y += max(panel.height for panel in line) + _GAP_DOWN
    return Panel(right, y - _GAP_DOWN, marks, sum(panel.loss for panel in panels))


def _panel(
    legend: Legend, ruler: Ruler, widest: float, wrap: float, rows: int, listed: int
) -> Panel:
    """Lay out one legend under its title. Levels fill columns up to a width `wrap`."""
    longest = min(widest, _LONGEST_NAME)
    top = _LINE if legend.title else 0
    if isinstance(legend, ColorBar):
        body = _bar(legend, ruler, top, widest)
    else:
        body = _levels(legend, ruler, top, longest, wrap, rows, listed)
    if not legend.title:
        return body
    title = ruler.shorten(whole := one_line(legend.title), longest, bold=True)
    return Panel(
        max(body.width, ruler.ems(title, bold=True)),
        body.height,
        [Label(0, _LINE / 2, title, True), *body.marks],
        body.loss + 1 - len(title) / len(whole),
    )


def _bar(legend: ColorBar, ruler: Ruler, top: float, widest: float) -> Panel:
    usual = min(_BAR, max(widest - 2.5 * SWATCH, _SHORTEST_BAR))
    ticks = [(place, text, ruler.ems(text) / 2) for place, text in legend.ticks]

    def needed() -> float:
        pairs = pairwise(ticks)
        return max(((a[2] + b[2] + 0.5) / (b[0] - a[0]) for a, b in pairs), default=0)

    while len(ticks) > 2 and needed() > usual:
        ticks = ticks[::2]
    length = max(usual, needed())
    tips = [SWATCH * is_open for is_open in legend.open_ends]
    left = max([tips[0], *(half - place * length for place, _, half in ticks)])
    right = max(
        [length + tips[1], *(place * length + half for place, _, half in ticks)]
    )
    kept = legend._replace(ticks=[tick[:2] for tick in ticks])
    marks: list[Label | Swatch | Bar] = [Bar(left, top + _LINE / 2, length, kept)]
    marks += [
        Label(left + place * length - half, top + 1.6 * _LINE, text)
        for place, text, half in ticks
    ]
    width, height = left + right, top + 2.1 * _LINE
    if legend.missing is not None:
        y = height + _LINE / 2
        marks += [Swatch(0, y, legend.missing), Label(_INDENT, y, "missing")]
        height += _LINE
    return Panel(width, height, marks, 0)


def _levels(
    legend: Swatches,
    ruler: Ruler,
    top: float,
    longest: float,
    wrap: float,
    rows: int,
    listed: int,
) -> Panel:
    total = len(legend.names)
    count = total if total <= listed else listed - 1
    whole = [one_line(name) for name in legend.names[:count]]
    names = [ruler.shorten(name, longest - _INDENT) for name in whole]
    loss = 1 - count / total + share_lost(whole, names)
    widths = [_INDENT + ruler.ems(name) for name in names]
    if count < total:
        names.append(f"and {total - count:,} more")
        widths.append(ruler.ems(names[-1]))
    for columns in range(math.ceil(len(names) / rows), 0, -1):
        rows = math.ceil(len(names) / columns)
        starts = [0.0]
        for first in range(0, len(names), rows):
            starts.append(starts[-1] + max(widths[first : first + rows]) + _COLUMN_GAP)
        if starts[-1] - _COLUMN_GAP <= wrap:
            break
    marks: list[Label | Swatch | Bar] = []
    for i, name in enumerate(names):
        x, y = starts[i // rows], top + (i % rows + 0.5) * _LINE
        if i < count:
            marks.append(Swatch(x, y, legend.colors[i]))
        marks.append(Label(x + _INDENT * (i < count), y, name))
    return Panel(starts[-1] - _COLUMN_GAP, top + rows * _LINE, marks, loss)
