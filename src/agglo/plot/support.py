"""Write the support of each merge beside its link."""

from typing import Any

import numpy as np
from matplotlib.transforms import offset_copy

from agglo.plot.branches import TreeAxes
from agglo.plot.style import POINTS_PER_INCH, page_of
from agglo.tree.layout import Layout

_FONT_SIZE = 6.5
# The width of a digit and the height of a line, as shares of the font's size.
_DIGIT, _LINE = 0.64, 1.05
_COLORS = ("#b2182b", "#2166ac")
# More numbers than this cannot be read in any figure, and each takes a millisecond.
_MOST_LINKS = 1000


def write_support(canvas: TreeAxes, layout: Layout, values: list[np.ndarray]) -> None:
    """Write a result of `as_support`.

    If two labels would overlap, only the label of the higher merge is written.
    The first number is on one side of the link's stem. A second number, if there is
    one, is on the other side.
    """
    is_result = len(values) == 2
    links = np.flatnonzero(layout.heights[:, 1] < np.inf)
    links = links[~np.isnan(values[0][layout.rows[links]])]
    links = links[np.argsort(-layout.heights[links, 1], kind="stable")][:_MOST_LINKS]
    shown = np.column_stack(values)[layout.rows[links]].tolist()
    texts = [[_format(value, is_result) for value in row] for row in shown]
    points = canvas.points(layout.places[links].mean(axis=1), layout.heights[links, 1])

    ax, figure = canvas.ax, page_of(canvas.ax)
    # Each number's shift in points, and its alignment.
    if canvas.upright:
        up, edge = (1, "bottom") if canvas.root == "top" else (-1.5, "top")
        sides = [(-1.5, up, "right", edge), (1.5, up, "left", edge)]
    else:
        right, edge = (2, "left") if canvas.root == "right" else (-2, "right")
        sides = [(right, 0.5, edge, "bottom"), (right, -1.5, edge, "top")]
    longest = max((len(text) for row in texts for text in row), default=0)
    box = _FONT_SIZE * np.array([_DIGIT * longest, _LINE])
    box[0 if canvas.upright else 1] *= len(values)
    ax.apply_aspect()
    on_page = ax.transData.transform(points) / figure.dpi * POINTS_PER_INCH
    written = _without_overlap(on_page, box)
    for column, (x, y, ha, va) in enumerate(sides[: len(values)]):
        shifted = offset_copy(ax.transData, figure, x, y, "points")
        style: dict[str, Any] = {
            "size": _FONT_SIZE,
            "color": _COLORS[column],
            "transform": shifted,
        }
        for link in written:
            at_x, at_y = points[link]
            text = ax.text(at_x, at_y, texts[link][column], ha=ha, va=va, **style)
            text.set_in_layout(False)
    if is_result:
        _add_key(canvas)


def _format(value: float, as_percentage: bool) -> str:
    if as_percentage:
        return "" if np.isnan(value) else f"{100 * value:.0f}"
    return f"{round(value, 2):g}" if 0.01 <= abs(value) < 1e6 else f"{value:.2g}"


def _without_overlap(points: np.ndarray, box: np.ndarray) -> list[int]:
    """Choose, in order, the points whose boxes overlap none chosen before."""
    is_free, chosen = np.ones(len(points), bool), []
    for index, point in enumerate(points):
        if is_free[index]:
            chosen.append(index)
            is_free &= (np.abs(points - point) >= box).any(axis=1)
    return chosen


def _add_key(canvas: TreeAxes) -> None:
    """Add a legend for the colours of the AU and BP values."""
    for name, color, x in zip(("AU %", "BP %"), _COLORS, (0, 30), strict=True):
        canvas.ax.annotate(
            name,
            (0, 0 if canvas.root == "bottom" else 1),
            (x + 4, -10 if canvas.root == "bottom" else 4),
            xycoords="axes fraction",
            textcoords="offset points",
            size=8,
            color=color,
        )
