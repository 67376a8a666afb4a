"""Draw a tree's links and leaf labels in any of the four orientations."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.collections import EllipseCollection, LineCollection

from agglo.plot.lazy_ticks import make_ticks_lazy
from agglo.plot.style import (
    POINTS_PER_INCH,
    page_of,
    plain_text,
    text_inches,
    write_ticks,
)
from agglo.tree.layout import SPACING, Layout, strokes

_LEAF_SIDE = {"top": "bottom", "bottom": "top", "left": "right", "right": "left"}
# In points. A line of text is `_LEADING` times as high as its font's size.
FONT_SIZE, _SMALLEST_FONT, _LEADING = 9.0, 6.0, 1.15
LEAST_PITCH = _SMALLEST_FONT * _LEADING


class TreeAxes:
    """A wrapper of axes with one axis for the leaves and one for the heights.

    `root` is the side on which the root is drawn. A tip is a leaf, or a contracted
    subtree that is drawn as one leaf. Heights are measured from the leaves, which are
    drawn at `floor` on the axis.
    """

    def __init__(self, ax: Axes, root: str, floor: float = 0.0) -> None:
        self.ax, self.root, self.floor, self.top = ax, root, floor, 1.0
        make_ticks_lazy(ax)
        self.tips = 1
        self.depth = 0.0  # how far strips reach below the leaves, as a height
        self.upright = root in ("top", "bottom")
        self.leaf_side = _LEAF_SIDE[root]
        self.leaf_axis: Any = ax.xaxis if self.upright else ax.yaxis
        self.height_axis: Axis = ax.yaxis if self.upright else ax.xaxis

    def points(self, places: Any, heights: Any) -> np.ndarray:
        """Turn places and heights into (x, y) pairs."""
        heights = np.add(heights, self.floor)
        return np.stack([places, heights] if self.upright else [heights, places], -1)

    def room(self) -> float:
        """Return the length of the leaves' axis, in points."""
        pixels = self.ax.bbox.width if self.upright else self.ax.bbox.height
        return pixels / self.ax.figure.dpi * POINTS_PER_INCH

    def expect_labels(self, texts: Sequence[Any]) -> None:
        """Record the labels that will be drawn, if they change the `room`."""

    def margin(self) -> float:
        """Return the inches between the leaves and the edge of the figure."""
        figure = page_of(self.ax)
        side = ("left", "bottom", "right", "top").index(self.leaf_side)
        return abs(self.ax.bbox.extents[side] - figure.bbox.extents[side]) / figure.dpi

    def frame(self, tips: int, highest: float, depth: float = 0.0) -> float:
        """Set the limits and return the top one.

        The strips get `depth` times the top limit.
        """
        self.tips, self.top = tips, highest + highest * 0.05 or 1.0
        self.depth = depth * self.top
        self._set_limits()
        return self.top

    def _set_limits(self) -> None:
        heights = (-self.depth, self.top)[:: 1 if self.root in ("top", "right") else -1]
        limits = self.points((0, SPACING * self.tips), heights)
        self.ax.set_xlim(*limits[:, 0])
        self.ax.set_ylim(*limits[:, 1])

    def draw_lines(self, places: Any, heights: Any, color: Any, **style: Any) -> None:
        """Draw a line through each row of `places` and `heights`."""
        lines: Any = self.points(places, heights)
        self.ax.add_collection(LineCollection(lines, colors=color, **style), False)

    def draw_links(
        self,
        layout: Layout,
        colors: Sequence[str],
        last: str,
        widths: np.ndarray | None = None,
    ) -> None:
        """Draw a collection of links for each colour, with `last` on top."""
        places, heights, links = strokes(layout, self.top)
        lines: dict[str, list[int]] = {}
        for line, link in enumerate(links.tolist()):
            lines.setdefault(colors[link], []).append(line)
        for color in sorted(lines, key=lambda color: color == last):
            chosen = lines[color]
            width = None if widths is None else widths[links[chosen]]
            self.draw_lines(places[chosen], heights[chosen], [color], linewidths=width)

    def draw_level(self, level: float, **style: Any) -> None:
        """Draw a line across the tree at a height."""
        line = self.ax.axhline if self.upright else self.ax.axvline
        line(level + self.floor, **style)

    def draw_marks(self, marks: np.ndarray, top: float) -> None:
        """Draw a dot at each (place, height)."""
        width, height = (1.0, top / 100) if self.upright else (top / 100, 1.0)
        dots = EllipseCollection(
            width,
            height,
            0,
            units="xy",
            offsets=self.points(*marks.T),
            offset_transform=self.ax.transData,
            facecolors="k",
            edgecolors="k",
            alpha=0.5,
        )
        self.ax.add_collection(dots, False)

    def label_tips(self, labels: Sequence[Any], step: int, **params: Any) -> None:
        """Write every `step`-th label at its tip."""
        self.leaf_axis.set_ticks_position(self.leaf_side)
        places = SPACING * (np.arange(0, len(labels), step) + 0.5)
        texts = [str(label) for label in labels[::step]]
        write_ticks(self.leaf_axis, places, texts, **{self.leaf_side: False}, **params)

    def name_leaves(self, texts: Sequence[Any], step: int, size: float) -> None:
        """Write every `step`-th text at its tip, rotated if it is too wide."""
        pitch = self.room() / self.tips
        turned = (
            self.upright and text_inches(texts, size) * POINTS_PER_INCH > 0.75 * pitch
        )
        self.label_tips(texts, step, labelsize=size, labelrotation=90 * turned)

    def name_axes(self, note: str) -> None:
        """Label the height axis, put any note by the leaves, and remove the frame."""
        self.height_axis.set_label_text("Height")
        if note:
            self.leaf_axis.set_label_position(self.leaf_side)
            self.leaf_axis.set_label_text(note)
        for side, spine in self.ax.spines.items():
            spine.set_visible(side == ("left" if self.upright else "bottom"))
        self.ax.grid(False)
        if self.depth:  # the scale stops at the leaves
            low, high = self.floor, self.floor + self.top
            ticks = self.height_axis.get_majorticklocs()
            self.height_axis.set_ticks(ticks[(low <= ticks) & (ticks <= high)])
            self.ax.spines["left" if self.upright else "bottom"].set_bounds(low, high)

    def name_strip(self, title: str, height: float) -> None:
        """Write a strip's title after its last leaf."""
        self.ax.annotate(
            title,
            self.points(SPACING * self.tips, height).tolist(),
            (3, 0) if self.upright else (0, 3),
            textcoords="offset points",
            annotation_clip=False,
            rotation=0 if self.upright else 90,
            ha="left" if self.upright else "center",
            va="center" if self.upright else "bottom",
            size=8,
            **plain_text(),
        )

    def legend_place(self) -> dict[str, Any]:
        """Return the placement that keeps a legend away from the leaves' labels."""
        if self.root == "bottom" and self.depth:  # and from the strips' titles
            return {"loc": "lower left", "bbox_to_anchor": (1, 0)}
        left = {"loc": "upper right", "bbox_to_anchor": (0, 1)}
        return left if self.leaf_side == "right" else {}


def legible_step(count: int, room: float, font_size: float) -> int:
    """Return the step at which `count` labels fit side by side in `room` points."""
    return max(math.ceil(count * font_size * _LEADING / room), 1)


def font_for(pitch: float) -> tuple[float, int]:
    """Return the font size and the step for labels of tips `pitch` points apart."""
    size = min(max(pitch / _LEADING, _SMALLEST_FONT), FONT_SIZE)
    return size, legible_step(1, pitch * 1.001, size)


def width_for(pitch: Any) -> Any:
    """Return a line width that leaves space between lines `pitch` points apart."""
    return np.clip(pitch / 3, 0.3, 1.2)
