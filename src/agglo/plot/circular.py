"""Draw a tree in a circle, with the root in the middle."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.ticker import MaxNLocator

from agglo.plot.branches import FONT_SIZE, TreeAxes
from agglo.plot.style import POINTS_PER_INCH, plain_text, text_inches
from agglo.tree.layout import SPACING

# The leaves are at radius 1, and the greatest height is at this radius.
_HUB = 0.04
# The angle left open at the top for the scale, and the longest chord of an arc.
_OPENING, _CHORD = math.radians(16), math.radians(1.5)
_PAD_INCHES = 0.04
# The tree keeps at least this share of the radius, however long the labels are.
_LEAST_SHARE = 0.25


class CircularAxes(TreeAxes):
    """Ordinary axes on which places run clockwise and heights run inward."""

    def __init__(self, ax: Axes, floor: float = 0.0) -> None:
        if ax.name != "rectilinear":
            raise ValueError(
                f"A circular tree is drawn on ordinary axes, but ax is {ax.name}."
            )
        super().__init__(ax, "top", floor)
        self.label_inches = self._inches() / 3  # until the labels are known

    def _angles(self, places: Any) -> np.ndarray:
        """Return radians, clockwise from the top."""
        shares = np.divide(places, SPACING * self.tips)
        return _OPENING / 2 + shares * (2 * np.pi - _OPENING)

    def _radii(self, heights: Any) -> Any:
        return 1 - np.divide(heights, self.top) * (1 - _HUB)

    def points(self, places: Any, heights: Any) -> np.ndarray:
        angles, radii = self._angles(places), self._radii(heights)
        return np.stack([radii * np.sin(angles), radii * np.cos(angles)], -1)

    def _inches(self) -> float:
        """Return the radius of the largest circle in the axes."""
        return min(self.ax.bbox.size) / self.ax.figure.dpi / 2

    def expect_labels(self, texts: Sequence[Any]) -> None:
        self.label_inches = text_inches(texts, FONT_SIZE)

    def room(self) -> float:
        inches = max(self._inches() - self.label_inches, self._inches() * _LEAST_SHARE)
        return inches * (2 * np.pi - _OPENING) * POINTS_PER_INCH

    def _set_limits(self) -> None:
        self.ax.set(xlim=(-1, 1), ylim=(-1, 1), aspect="equal")
        self.ax.set_axis_off()

    def draw_lines(self, places: Any, heights: Any, color: Any, **style: Any) -> None:
        """Draw links or stems. The middle part of a link becomes an arc."""
        if places.shape[1] != 4:
            return super().draw_lines(places, heights, color, **style)
        spans = np.abs(np.diff(self._angles(places[:, 1:3])))[:, 0]
        counts = np.ceil(spans / _CHORD).astype(np.intp).clip(1) + 3
        link = np.repeat(np.arange(len(counts)), counts)
        ends = np.cumsum(counts)
        # A link's points are its first lower end, its arc, and its other lower end.
        step = np.arange(len(link)) - (ends - counts)[link] - 1
        share = (step / (counts[link] - 3)).clip(0, 1)
        along = places[link, 1] + share * (places[link, 2] - places[link, 1])
        up = heights[link, 1]
        up[ends - counts], up[ends - 1] = heights[:, 0], heights[:, 3]
        lines = np.split(self.points(along, up), ends[:-1])
        self.ax.add_collection(LineCollection(lines, colors=color, **style), False)

    def draw_level(self, level: float, **style: Any) -> None:
        places = np.linspace(0, SPACING * self.tips, math.ceil(2 * np.pi / _CHORD))
        self.ax.plot(*self.points(places, level).T, scalex=False, scaley=False, **style)

    def name_leaves(self, texts: Sequence[Any], step: int, size: float) -> None:
        """Write every `step`-th text along its radius, and make room for them."""
        outer = self._radii(-self.depth)
        labels = text_inches(texts[::step], size) + 3 * _PAD_INCHES
        limit = outer / max(1 - labels / self._inches(), _LEAST_SHARE)
        self.ax.set(xlim=(-limit, limit), ylim=(-limit, limit))
        radius = outer + _PAD_INCHES * limit / self._inches()
        style = {
            "size": size,
            "va": "center",
            "rotation_mode": "anchor",
            **plain_text("".join(map(str, texts))),
        }
        for tip in range(0, len(texts), step):
            angle = float(self._angles(SPACING * (tip + 0.5)))
            is_right = angle < np.pi
            self.ax.text(
                radius * math.sin(angle),
                radius * math.cos(angle),
                str(texts[tip]),
                rotation=(90 if is_right else 270) - math.degrees(angle),
                ha="left" if is_right else "right",
                **style,
            )

    def name_strip(self, title: str, height: float) -> None:
        """Write a strip's title in the opening."""
        radius = self._radii(height)
        self.ax.text(0, radius, title, size=6, ha="center", va="center", **plain_text())

    def name_axes(self, note: str) -> None:
        """Write the scale of heights in the opening, and the note below the circle."""
        # Nearer to the middle, the opening is too narrow for a number.
        low, high = self.floor, self.floor + 0.6 * self.top
        for height in MaxNLocator(4).tick_values(low, high):
            if low <= height <= high:
                radius = self._radii(height - low)
                self.ax.text(
                    0,
                    radius,
                    f"{height:.4g}",
                    size=7,
                    ha="center",
                    va="top",
                    c="#555555",
                )
        if note:
            self.ax.text(
                0.5, 0, note, transform=self.ax.transAxes, ha="center", va="top"
            )
