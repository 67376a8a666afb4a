"""Where each part of a heatmap goes, in inches from the figure's top left corner.

From left to right, the parts are the rows' tree, their strips, the cells and the rows'
names. The columns have the same parts from top to bottom. The legends go on the right
or at the bottom, whichever leaves out less. A pair of lengths is (across, down).
"""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from agglo.plot.heatmaps.legends import Legend, Panel, fit_legends
from agglo.plot.heatmaps.names import LINE, PAD, SMALLEST_FONT, Lettering
from agglo.plot.heatmaps.sides import USUAL_SIDE, Bands, Margin, Side
from agglo.plot.style import POINTS_PER_INCH

# The least share of the width, and of the height, that the cells get.
_CELLS_SHARE = 0.44
# The names may use this share of the space that is left for names and legends.
_NAMES_SHARE = 0.55
# The space before the legends, in inches.
_LEGEND_GAP = 0.12
# Readers look for legends on the right, so the bottom must be better by this factor.
_BESIDE_BONUS = 1.2
# In points: the text of a wide figure, and of one as narrow as a journal's column.
_FONT, _NARROW_FONT = 8.0, 6.0


class Box(NamedTuple):
    left: float
    top: float
    width: float
    height: float


class Titles(NamedTuple):
    """The room that the user's own titles need."""

    figure: float
    cells: float
    x_axis: float
    y_axis: float


class Layout(NamedTuple):
    """A whole heatmap that is laid out."""

    page: Box  # the figure, within its edges and under its titles
    cells: Box
    rows: Margin
    columns: Margin
    legends: Panel
    legends_corner: tuple[float, float]
    legends_font: float
    font: float

    def tree_box(self, upright: bool) -> Box:
        if upright:
            return self.cells._replace(
                top=self.page.top, height=self.columns.bands.tree
            )
        return self.cells._replace(left=self.page.left, width=self.rows.bands.tree)

    def strips_box(self, upright: bool) -> Box:
        bands = (self.columns if upright else self.rows).bands
        start = bands.depth - PAD - bands.strips
        if upright:
            return self.cells._replace(top=self.page.top + start, height=bands.strips)
        return self.cells._replace(left=self.page.left + start, width=bands.strips)


@dataclass(frozen=True)
class Content:
    """Everything that the layout must place."""

    rows: Side
    columns: Side
    legends: list[Legend]
    font: float | None

    def natural_size(self, cell_ems: float) -> tuple[float, float]:
        """Return the size of a figure that shows everything at full size.

        `cell_ems` is the width of the text in a cell, or 0.
        """
        font = self.font or _FONT
        em = font / POINTS_PER_INCH
        cell = np.array([cell_ems + 0.6, LINE]) * em * bool(cell_ems)
        sides = zip((self.columns, self.rows), cell, strict=True)
        cells = np.array([side.natural_length(font, least) for side, least in sides])
        left, top = (side.bands(math.inf, font) for side in (self.rows, self.columns))
        after, _ = self._names(cells, np.full(2, math.inf), font, left, top)
        around = after + [left.depth, top.depth] + 3 * PAD
        # The legends may make the figure as tall as usual, before they are wrapped.
        room = 4 * USUAL_SIDE, max(cells[1] + around[1] - 3 * PAD, USUAL_SIDE)
        panel, _ = fit_legends(self.legends, self.rows.ruler, room, font, beside=True)
        around[0] += _LEGEND_GAP + panel.width * em
        width, height = np.maximum(cells + around, around / (1 - _CELLS_SHARE))
        return width, max(height, panel.height * em + 3 * PAD)

    def lay_out(self, size: tuple[float, float], titles: Titles) -> Layout:
        """Fill a figure of `size`."""
        font = self.font or float(np.interp(size[0], (3.5, 7), (_NARROW_FONT, _FONT)))
        top = PAD + titles.figure + titles.cells
        page = Box(PAD, top, size[0] - 2 * PAD, size[1] - top - PAD)
        layouts = {
            at: self._place_fewest(page, font, titles, at) for at in (True, False)
        }
        return layouts[min(layouts, key=lambda at: self._cost(layouts[at], at))]

    def _cost(self, layout: Layout, beside: bool) -> tuple[float, float]:
        """Rank layouts by what they leave out, then by the size of the rest."""
        # A colour without a legend is worse than a row without a name.
        is_tiny = layout.legends_font < min(layout.font, SMALLEST_FONT)
        loss = 2 * (layout.legends.loss + is_tiny)
        size = layout.cells.width * layout.cells.height * layout.legends_font
        for side, margin in (self.rows, layout.rows), (self.columns, layout.columns):
            names = margin.lettering
            loss += names.loss + (len(names.shown) < side.names.wanted())
            size *= names.font if len(names.shown) else layout.font
        return round(loss, 1), -size * (_BESIDE_BONUS if beside else 1)

    def _place_fewest(
        self, page: Box, font: float, titles: Titles, beside: bool
    ) -> Layout:
        """Leave out the legends of strips on which the levels' names can be written."""
        sides = self.rows, self.columns
        needless = [
            strip.legend
            for side in sides
            for strip in side.strips
            if side.names_blocks(strip)
        ]
        while True:
            legends = [each for each in self.legends if each not in needless]
            layout = replace(self, legends=legends)._place(page, font, titles, beside)
            written = [
                side.strips[caption.strip].legend
                for side, margin in zip(
                    sides, (layout.rows, layout.columns), strict=True
                )
                for caption in margin.captions
            ]
            if all(each in written for each in needless):
                return layout
            needless = [each for each in needless if each in written]

    def _place(self, page: Box, font: float, titles: Titles, beside: bool) -> Layout:
        left = self.rows.bands(page.width, font)
        top = self.columns.bands(page.height, font)
        size = np.array(page[2:])
        before = np.array([left.depth, top.depth])
        fixed = np.add(before, [titles.y_axis, titles.x_axis])
        # What the names and the legends may take.
        available = np.maximum(size * (1 - _CELLS_SHARE) - fixed, PAD)
        free = np.maximum(size - fixed, 2 * PAD)

        axis = 0 if beside else 1
        claimed, _ = self._names(free, available * _NAMES_SHARE, font, left, top)
        room = size.copy()
        room[axis] = available[axis] - claimed[axis] - _LEGEND_GAP
        panel, legends_font = fit_legends(
            self.legends, self.rows.ruler, (room[0], room[1]), font, beside
        )
        extent = np.array(panel[:2]) * legends_font / POINTS_PER_INCH
        if panel.marks:
            free[axis] -= extent[axis] + _LEGEND_GAP
            available[axis] -= extent[axis] + _LEGEND_GAP

        # The rows' names decide the room for the columns' names, and the reverse.
        cells = free
        for _ in range(3):
            after, _ = self._names(cells, available, font, left, top)
            cells = np.maximum(free - after, PAD)
        _, (of_rows, of_columns) = self._names(cells, after, font, left, top)
        row_first, column_first = _in_corner(left, top)
        rows = self.rows.margin(
            left, cells[1], of_rows, None if row_first else after[1]
        )
        columns = self.columns.margin(
            top, cells[0], of_columns, None if column_first else after[0]
        )
        box = Box(*(before + page[:2]), *cells)
        corner = size + page[:2] - extent
        # The legends line up with the cells, if there is room for that.
        corner[1 - axis] = min(corner[1 - axis], box[1 - axis])
        return Layout(
            page, box, rows, columns, panel, tuple(corner), legends_font, font
        )

    def _names(
        self, cells: np.ndarray, room: np.ndarray, font: float, left: Bands, top: Bands
    ) -> tuple[np.ndarray, tuple[Lettering, Lettering]]:
        """Fit the names into `room`. Return what they and the strips' titles take."""
        rows = self.rows.lettering(cells[1], room[0], font)
        columns = self.columns.lettering(cells[0], room[1], font)
        row_first, column_first = _in_corner(left, top)
        titles = top.titles * (not column_first), left.titles * (not row_first)
        taken = np.maximum([rows.depth, columns.depth], np.minimum(titles, room))
        return taken, (rows, columns)


def _in_corner(left: Bands, top: Bands) -> tuple[bool, bool]:
    """Say whether the rows' or the columns' strip titles go in the top left corner."""
    has_rows = 0 < left.titles <= top.depth
    return has_rows, not has_rows and top.titles <= left.depth
