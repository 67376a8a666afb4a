"""Draw an axis with one `Tick` object, until a program asks for the others.

A Tick holds three lines and two texts. Making and updating these takes longer than
drawing them. matplotlib makes each Tick as a copy of the first. So the picture is the
same if the first Tick is moved to each place and drawn there. When a program reads or
restyles the ticks, the axis gets its matplotlib class back.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import wraps
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis, Tick, Ticker, XAxis, YAxis
from matplotlib.spines import Spine
from matplotlib.text import Text
from matplotlib.ticker import AutoLocator, FixedFormatter, FixedLocator, NullLocator
from matplotlib.transforms import Bbox

# A tick's place and its text.
Mark = tuple[float, str]
# matplotlib draws a tick that is outside the axis by this share of the axis' length.
_TOLERANCE = 1e-10


def make_ticks_lazy(ax: Axes) -> None:
    """Speed up each ordinary axis of `ax` whose ticks have not been chosen yet."""
    for axis, lazy in (ax.xaxis, _LazyXAxis), (ax.yaxis, _LazyYAxis):
        if type(axis) is lazy.plain and type(axis.get_major_locator()) is AutoLocator:
            axis.__class__, ticks = lazy, axis.majorTicks
            # In matplotlib 3.9, a new axis starts with two blank ticks.
            if len(ticks) == 2 and not ticks[1].label1.get_text():
                ticks.pop()
    for spine in ax.spines.values():
        if type(spine) is Spine:
            spine.__class__ = _LazySpine


class _Lazy:
    """An artist that is pickled as its `plain` class, so it loads without agglo."""

    plain: type

    def __reduce__(self) -> tuple[Any, ...]:
        state: Any = self.__getstate__()
        state.pop("_measured", None)
        return object.__new__, (self.plain,), state


class _OneTick(Ticker):
    """A locator and a formatter that give a single tick."""

    def __init__(self, mark: Mark, offset: str) -> None:
        super().__init__()
        self.locator = FixedLocator([mark[0]])
        self.formatter = formatter = FixedFormatter([mark[1]])
        formatter.set_offset_string(offset)


class _LazyAxis(_Lazy, Axis):
    major: Ticker
    # The labels that `_outermost` last measured, and their corners.
    _measured: tuple[Any, Any] = None, None

    def marks(self) -> list[Mark]:
        """Return the ticks that are in view, if the first Tick can stand for all."""
        if (
            not self.get_visible()
            or len(self.majorTicks) != 1
            or isinstance(self.major, _OneTick)
            or not isinstance(self.get_minor_locator(), NullLocator)
            or self.get_scale() != "linear"
            # In other modes, the largest label need not reach farthest.
            or any(x.get_rotation_mode() != "default" for x in self._labels())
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
        if isinstance(self.major, _OneTick):
            return super().get_major_ticks(numticks)
        self.__class__ = self.plain
        vars(self).pop("_measured", None)
        if numticks is None:
            self.get_majorticklabels()  # gives the new ticks their places and texts
        return self.get_major_ticks(numticks)

    def get_tightbbox(self, renderer: Any = None, **options: Any) -> Bbox | None:
        if renderer is None or not (marks := self.marks()):
            return super().get_tightbbox(renderer, **options)
        outermost = self._outermost(marks, renderer)
        with self.showing_only(outermost[0]):
            box = super().get_tightbbox(renderer, **options)
        if box is None:
            return None
        return Bbox.union([box, *self._label_boxes(outermost[1:], renderer)])

    @wraps(Axis.draw)  # tells matplotlib that the axis can be rasterized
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
        if not (labels := self._labels()):
            return marks[:1]
        along = int(isinstance(self, YAxis))
        first, last = self.get_view_interval()
        pixels = np.array([place - first for place, _ in marks], float)
        pixels *= self.axes.bbox.size[along] / (last - first)
        styles = [(hash(x.get_fontproperties()), x.get_rotation()) for x in labels]
        state = marks, styles, type(renderer), self.figure.dpi
        if state != self._measured[0]:
            # The indexes are the label, its lower or upper corner, and x or y.
            corners = np.array(self._label_boxes(marks, renderer))
            # A layout moves the ticks, so keep each label's position from its tick.
            corners[:, :, along] -= pixels[:, None]
            self._measured = state, corners
        corners = self._measured[1]
        depths = np.ptp(corners[:, :, 1 - along], axis=1)
        starts, ends = corners[:, :, along].T + pixels
        found = depths.argmax(), starts.argmin(), ends.argmax()
        return [marks[index] for index in dict.fromkeys(found)]


class _LazyXAxis(_LazyAxis, XAxis):
    plain = XAxis


class _LazyYAxis(_LazyAxis, YAxis):
    plain = YAxis


class _LazySpine(_Lazy, Spine):
    """A side of the frame. Its extent includes the length of the tick lines."""

    plain = Spine

    def get_window_extent(self, renderer: Any = None) -> Bbox:
        axis = self.axis
        if not (isinstance(axis, _LazyAxis) and (marks := axis.marks())):
            return super().get_window_extent(renderer)
        with axis.showing_only(marks[0]):
            return super().get_window_extent(renderer)
