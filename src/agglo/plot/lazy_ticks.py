"""Draw an axis with one `Tick` object, until a program asks for the others.

A Tick holds three lines and two texts. Making and updating these takes longer than
drawing them. matplotlib makes each Tick as a copy of the first. So the picture is the
same if the first Tick is moved to each place and drawn there. A program that reads or
restyles ticks makes matplotlib create them all, and matplotlib then draws them itself.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from matplotlib.artist import allow_rasterization
from matplotlib.axes import Axes
from matplotlib.axis import Axis, Tick, Ticker, XAxis, YAxis
from matplotlib.spines import Spine
from matplotlib.text import Text
from matplotlib.ticker import FixedFormatter, FixedLocator, NullLocator
from matplotlib.transforms import Bbox

# A tick's place and its text.
Mark = tuple[float, str]
# matplotlib draws a tick that is outside the axis by this share of the axis' length.
_TOLERANCE = 1e-10


def make_ticks_lazy(ax: Axes) -> None:
    """Speed up the ticks of `ax`. Special kinds of axis, such as polar, are skipped."""
    for part in (ax.xaxis, ax.yaxis, *ax.spines.values()):
        part.__class__ = _LAZY_CLASSES.get(type(part), type(part))
    for ticks in (ax.xaxis.majorTicks, ax.yaxis.majorTicks):
        # In matplotlib 3.9, a new axis starts with two blank ticks.
        if len(ticks) == 2 and not ticks[1].label1.get_text():
            ticks.pop()


class _OneTick(Ticker):
    """A locator and a formatter that give a single tick."""

    def __init__(self, mark: Mark, offset: str) -> None:
        super().__init__()
        self.locator = FixedLocator([mark[0]])
        self.formatter = formatter = FixedFormatter([mark[1]])
        formatter.set_offset_string(offset)


class _LazyAxis(Axis):
    major: Ticker
    # What `_outermost` last measured, and its result.
    _measured: tuple[Any, list[int]] = None, []

    def marks(self) -> list[Mark]:
        """Return the ticks that are in view, if the first Tick can stand for all."""
        if (
            not self.get_visible()
            or len(self.majorTicks) != 1
            or isinstance(self.major, _OneTick)
            or not isinstance(self.get_minor_locator(), NullLocator)
            or self.get_scale() != "linear"
        ):
            return []
        places: Any = self.get_majorticklocs()
        texts = self.get_major_formatter().format_ticks(places)
        low, high = sorted(self.get_view_interval())
        slack = (high - low) * _TOLERANCE
        marks = zip(places, texts, strict=False)
        return [mark for mark in marks if low - slack <= mark[0] <= high + slack]

    @contextmanager
    def showing_only(self, mark: Mark) -> Iterator[None]:
        """Hide all other ticks from matplotlib's own methods."""
        ticker = self.major
        self.major = _OneTick(mark, self.get_major_formatter().get_offset())
        try:
            yield
        finally:
            self.major = ticker

    def get_major_ticks(self, numticks: int | None = None) -> list[Tick]:
        had_one = len(self.majorTicks) == 1
        ticks = super().get_major_ticks(numticks)
        if numticks is None and had_one and len(ticks) > 1:
            self.get_majorticklabels()  # gives the new ticks their places and texts
        return ticks

    def get_tightbbox(self, renderer: Any = None, **options: Any) -> Bbox | None:
        if renderer is None or not (marks := self.marks()):
            return super().get_tightbbox(renderer, **options)
        outermost = self._outermost(marks, renderer)
        with self.showing_only(outermost[0]):
            box = super().get_tightbbox(renderer, **options)
        if box is None:
            return None
        return Bbox.union([box, *self._label_boxes(outermost[1:], renderer)])

    @allow_rasterization
    def draw(self, renderer: Any) -> None:
        if not (marks := self.marks()):
            return super().draw(renderer)
        tick: Any = self.majorTicks[0]

        def draw_all(renderer: Any) -> None:
            for mark in marks:
                type(tick).draw(self._move(mark), renderer)

        # matplotlib puts the axis' label and offset beyond the one tick that it sees.
        is_needed = self.get_label_text() or self.get_major_formatter().get_offset()
        shown = self._outermost(marks, renderer) if is_needed else marks
        tick.draw = draw_all
        try:
            with self.showing_only(shown[0]):
                super().draw(renderer)
        finally:
            del tick.draw

    def _move(self, mark: Mark) -> Tick:
        tick = self.majorTicks[0]
        tick.update_position(mark[0])
        tick.label1.set_text(mark[1])
        tick.label2.set_text(mark[1])
        return tick

    def _labels(self) -> list[Text]:
        tick = self.majorTicks[0]
        return [each for each in (tick.label1, tick.label2) if each.get_visible()]

    def _label_boxes(self, marks: list[Mark], renderer: Any) -> list[Bbox]:
        labels, boxes = self._labels(), []
        for mark in marks if labels else ():
            self._move(mark)
            boxes.append(Bbox.union([x.get_window_extent(renderer) for x in labels]))
        return boxes

    def _outermost(self, marks: list[Mark], renderer: Any) -> list[Mark]:
        """Return the ticks whose labels reach farthest: outward, and to the two ends.

        A layout asks several times, but all labels are measured only once.
        """
        styles = [
            (hash(x.get_fontproperties()), x.get_rotation()) for x in self._labels()
        ]
        state = marks, styles, type(renderer), self.figure.dpi
        if state != self._measured[0]:
            found = [0]
            if boxes := self._label_boxes(marks, renderer):
                # The indexes are the label, its lower or upper corner, and x or y.
                corners = np.array([box.get_points() for box in boxes])
                along = int(isinstance(self, YAxis))
                depths = np.ptp(corners[:, :, 1 - along], axis=1)
                starts, ends = corners[:, :, along].T
                found = [depths.argmax(), starts.argmin(), ends.argmax()]
            self._measured = state, list(dict.fromkeys(found))
        return [marks[index] for index in self._measured[1]]


class _LazyXAxis(_LazyAxis, XAxis):
    pass


class _LazyYAxis(_LazyAxis, YAxis):
    pass


class _LazySpine(Spine):
    """A side of the frame. Its extent includes the length of the tick lines."""

    def get_window_extent(self, renderer: Any = None) -> Bbox:
        axis = self.axis
        if not (isinstance(axis, _LazyAxis) and (marks := axis.marks())):
            return super().get_window_extent(renderer)
        with axis.showing_only(marks[0]):
            return super().get_window_extent(renderer)


_LAZY_CLASSES: dict[type, type] = {
    XAxis: _LazyXAxis,
    YAxis: _LazyYAxis,
    Spine: _LazySpine,
}
