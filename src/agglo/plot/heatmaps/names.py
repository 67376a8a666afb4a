"""Fit the names of rows or columns into the room beside the cells, in inches."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, NamedTuple

import numpy as np

from agglo._base.wording import list_names, one_line
from agglo.plot.heatmaps.ordering import Request
from agglo.plot.palette import check_labels
from agglo.plot.style import POINTS_PER_INCH, Ruler
from agglo.tables.alignment import align

# The distance between lines of text, as a multiple of the font size.
LINE = 1.15
# In points. Journals accept no smaller text.
SMALLEST_FONT = 5.0
# In inches: between cells and their names, a leader line, and the longest name.
PAD, _LEADER, _LONGEST = 0.04, 0.16, 4.0
# If not all names fit, at most this many are shown.
_FEW = 25


class Lettering(NamedTuple):
    """The names that are shown along one side."""

    shown: np.ndarray  # which rows, counted in the order drawn
    texts: list[str]
    places: np.ndarray  # of the texts, from the start of the side
    font: float
    across: bool  # whether the texts run away from the cells, or along them
    offset: float  # from the cells to the texts; leader lines cross it
    depth: float  # from the cells to the far end of the texts
    loss: float  # the share of the letters that are left out

    @property
    def has_leaders(self) -> bool:
        return self.offset > PAD


_NOTHING = Lettering(np.empty(0, int), [], np.empty(0), 1, True, PAD, 0, 0)


@dataclass(frozen=True)
class Names:
    """The names of all the rows, and which of them are asked for."""

    names: Sequence[Any] | None  # in the table's order; None stands for numbers
    order: np.ndarray
    chosen: np.ndarray | None  # counted in the order drawn; None is all that fit
    may_turn: bool  # columns' names are written along the cells if they fit

    def wanted(self) -> int:
        """Count the names that the user would like to see."""
        if self.chosen is not None:
            return len(self.chosen)
        return 0 if self.names is None else len(self.order)

    def fit(
        self, ruler: Ruler, centers: np.ndarray, length: float, room: float, font: float
    ) -> Lettering:
        """Place names for cells at `centers`, along `length` and within `room`."""
        count = len(self.order)
        pitch = 2 * centers[0]
        largest = pitch * POINTS_PER_INCH / LINE
        least = min(font, SMALLEST_FONT)
        if self.chosen is None and largest >= least:
            shown, offset = np.arange(count), PAD
        elif self.chosen is None and self.names is None:
            return _NOTHING  # some of the row numbers would tell the reader nothing
        else:
            lines = int(length * POINTS_PER_INCH / LINE / least)
            if self.chosen is None:
                lines = min(int(lines * least / font), _FEW)
            shown = np.arange(count) if self.chosen is None else self.chosen
            if not lines or not len(shown):
                return _NOTHING
            step = math.ceil(len(shown) / lines)
            shown = shown[(step - 1) // 2 :: step]
            offset = _LEADER / 2 if self.chosen is None else _LEADER
            largest = length / len(shown) * POINTS_PER_INCH / LINE
        names = range(count) if self.names is None else self.names
        texts = [_as_text(names[i]) for i in self.order[shown].tolist()]
        widest = max(map(ruler.ems, texts)) / POINTS_PER_INCH
        places = centers[shown]
        if self.may_turn and offset == PAD and widest * font < 0.85 * pitch:
            depth = PAD + font * LINE / POINTS_PER_INCH
            return Lettering(shown, texts, places, font, False, PAD, depth, 0)
        if (room := min(room - offset, _LONGEST)) <= 0:
            return _NOTHING
        font = min(font, largest, max(room / (widest or 1), least))
        whole = texts
        texts = [ruler.shorten(text, room * POINTS_PER_INCH / font) for text in whole]
        if offset > PAD:
            places = _spread(places, font * LINE / POINTS_PER_INCH, length)
        depth = offset + min(widest * font, room)
        loss = share_lost(whole, texts)
        return Lettering(shown, texts, places, font, True, offset, depth, loss)


def _as_text(name: Any) -> str:
    """Write a name.

    A name from a MultiIndex is a tuple. A date at midnight is written without its time.
    """
    if isinstance(name, tuple):
        return ", ".join(map(_as_text, name))
    text = one_line(str(name))
    return text.removesuffix(" 00:00:00") if isinstance(name, datetime) else text


def share_lost(whole: list[str], shortened: list[str]) -> float:
    """Return the share of the letters that shortening has left out."""
    letters = sum(map(len, whole))
    return 1 - sum(map(len, shortened)) / letters if letters else 0


def read_names(request: Request, order: np.ndarray) -> Names:
    """Read the argument `row_labels` or `column_labels`."""
    labels, names, noun, chosen = request.labels, request.names, request.noun, None
    if _is_mask(labels):
        mask = np.asarray(align(labels, request.index, f"{noun}_labels", noun))
        check_labels(mask, len(order), f"{noun}_labels")
        chosen = np.flatnonzero(mask[order])
    elif labels is not True and labels is not None:
        wanted = [] if labels is False else [labels] if np.isscalar(labels) else labels
        wanted = dict.fromkeys(getattr(wanted, "tolist", lambda: wanted)())
        known = range(len(order)) if names is None else names
        held = set(known) if wanted else set()
        if unknown := [name for name in wanted if name not in held]:
            raise ValueError(
                f"{noun}_labels chooses among the {noun}s of X, which has no {noun} "
                f"{list_names(unknown, 5)}. To name the {noun}s, pass a DataFrame."
            )
        chosen = np.flatnonzero(np.array([name in wanted for name in known])[order])
    return Names(names, order, chosen, noun == "column")


def _is_mask(labels: Any) -> bool:
    is_filled = isinstance(labels, Collection) and len(labels) > 0
    return is_filled and all(isinstance(each, bool | np.bool_) for each in labels)


def _spread(places: np.ndarray, pitch: float, length: float) -> np.ndarray:
    """Move sorted places at least `pitch` apart, and no further than is needed."""
    steps = pitch * np.arange(len(places))
    slack = places - steps
    # Crowded names are pushed forward, then backward, and the two positions are
    # averaged.
    forward = np.maximum.accumulate(slack)
    backward = np.minimum.accumulate(slack[::-1])[::-1]
    last = length - steps[-1] - pitch / 2
    return steps + np.clip((forward + backward) / 2, pitch / 2, last)
