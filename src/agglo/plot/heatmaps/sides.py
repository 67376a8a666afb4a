"""Lay out what belongs to the rows, or to the columns, in inches."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from agglo._base.wording import one_line
from agglo.plot.heatmaps.names import LINE, PAD, SMALLEST_FONT, Lettering, Names
from agglo.plot.strips import Strip, Swatches
from agglo.plot.style import POINTS_PER_INCH, Ruler

# The largest shares of the length for a tree, for all strips, and for all the white
# space between blocks.
_TREE_SHARE, _STRIPS_SHARE, _GAPS_SHARE = 0.09, 0.2, 0.15
# In inches: the deepest tree, the space between blocks, and the longest title.
_TREE, _BLOCK_GAP, _LONGEST_TITLE = 0.8, 0.035, 4.0
# A strip and the space after it, in ems, and that space as a share of the strip.
_STRIP_PITCH, STRIP_GAP = 1.35, 0.12
# A new figure grows to name this many rows or columns.
_MOST_NAMES = 120
# In inches: the usual side of the cells in a new figure, and the largest cell.
USUAL_SIDE, _LARGEST_CELL = 5.5, 0.5


class Bands(NamedTuple):
    """The thickness of a side's tree and of all its strips, and their text."""

    tree: float
    strips: float
    font: float
    titles: float  # the room that the strips' titles need

    @property
    def depth(self) -> float:
        return sum(band + PAD for band in (self.tree, self.strips) if band)


class Caption(NamedTuple):
    """The name of a level, written on its strip."""

    strip: int
    place: float
    text: str
    color: str  # of the strip there


class Margin(NamedTuple):
    """A side that is laid out."""

    bands: Bands
    centers: np.ndarray  # of the cells, from the start of the side
    lettering: Lettering
    titles: list[str]  # of the strips
    titles_first: bool  # whether they are before the strips, in the empty corner
    captions: list[Caption]


@dataclass(frozen=True)
class Side:
    """What the layout needs to know about the rows or the columns."""

    names: Names
    blocks: np.ndarray
    has_tree: bool
    strips: list[Strip]
    ruler: Ruler

    def centers(self, length: float) -> np.ndarray:
        """Return the middle of each cell, if all of them take up `length`."""
        gaps = int(self.blocks[-1])
        gap = min(_BLOCK_GAP, _GAPS_SHARE * length / max(gaps, 1))
        cell = (length - gaps * gap) / len(self.blocks)
        return cell * (np.arange(len(self.blocks)) + 0.5) + gap * self.blocks

    def natural_length(self, font: float, least_cell: float) -> float:
        """Return the length at which the names fit at full size."""
        count, names, line = len(self.blocks), self.names, LINE * font / POINTS_PER_INCH
        length = max(min(count * _LARGEST_CELL, USUAL_SIDE), count * least_cell)
        if names.chosen is not None:
            length = max(length, min(len(names.chosen), _MOST_NAMES) * line)
        elif names.names is not None and count <= _MOST_NAMES:
            length = max(length, count * line)
        return length + min(self.blocks[-1] * _BLOCK_GAP, _GAPS_SHARE * length)

    def bands(self, page: float, font: float) -> Bands:
        """Size the tree and the strips, on a page that measures `page` across them."""
        tree = min(_TREE_SHARE * page, _TREE) * self.has_tree
        if not (count := len(self.strips)):
            return Bands(tree, 0, font, 0)
        em = min(font / POINTS_PER_INCH, _STRIPS_SHARE * page / count / _STRIP_PITCH)
        strips = em * _STRIP_PITCH * (count - STRIP_GAP / (1 + STRIP_GAP))
        widest = max(self.ruler.ems(one_line(strip.title)) for strip in self.strips)
        titles = min(PAD + widest * em, _LONGEST_TITLE)
        return Bands(tree, strips, em * POINTS_PER_INCH, titles)

    def lettering(self, length: float, room: float, font: float) -> Lettering:
        return self.names.fit(self.ruler, self.centers(length), length, room, font)

    def margin(
        self,
        bands: Bands,
        length: float,
        lettering: Lettering,
        title_room: float | None,
    ) -> Margin:
        """Finish the side. With no `title_room`, the titles go in the corner."""
        room = bands.titles if title_room is None else title_room
        ems = (room - PAD) * POINTS_PER_INCH / bands.font
        titles = [self.ruler.shorten(one_line(s.title), ems) for s in self.strips]
        centers = self.centers(length)
        captions = [
            caption
            for i in range(len(self.strips))
            for caption in self._captions(i, centers, bands.font)
        ]
        return Margin(bands, centers, lettering, titles, title_room is None, captions)

    def names_blocks(self, strip: Strip) -> bool:
        """Say whether each level of a strip is one whole block."""
        legend, count = strip.legend, self.blocks[-1] + 1
        if not isinstance(legend, Swatches) or not 1 < count == len(legend.names):
            return False
        changes = np.diff(strip.codes[self.names.order]) != 0
        return np.array_equal(changes, np.diff(self.blocks))

    def _captions(self, i: int, centers: np.ndarray, font: float) -> list[Caption]:
        """Write each block's name on strip `i`, if all of them fit."""
        strip = self.strips[i]
        if font < SMALLEST_FONT or not self.names_blocks(strip):
            return []
        assert isinstance(strip.legend, Swatches)
        firsts = np.flatnonzero(np.diff(self.blocks, prepend=-1))
        lasts = np.append(firsts[1:], len(centers)) - 1
        captions = []
        for first, last in zip(firsts, lasts, strict=True):
            level = strip.codes[self.names.order[first]]
            text = one_line(strip.legend.names[level])
            room = centers[last] - centers[first] + 2 * centers[0]
            if (self.ruler.ems(text) + 0.2) * font / POINTS_PER_INCH > room:
                return []
            place = (centers[first] + centers[last]) / 2
            captions.append(Caption(i, place, text, strip.legend.colors[level]))
        return captions
