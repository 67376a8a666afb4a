"""Put a heatmap on a figure, and lay it out again when the figure changes."""

from dataclasses import replace
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.text import Text
from matplotlib.transforms import Affine2D, Bbox, ScaledTranslation

from agglo.plot.heatmaps import artists
from agglo.plot.heatmaps.cells import Cells
from agglo.plot.heatmaps.dimensions import Dimension
from agglo.plot.heatmaps.image import CellImage
from agglo.plot.heatmaps.layout import Box, Content, Layout, Titles
from agglo.plot.heatmaps.legends import Legend
from agglo.plot.heatmaps.names import LINE, PAD
from agglo.plot.heatmaps.sides import STRIP_GAP, Margin
from agglo.plot.heatmaps.ticks import NameTicks
from agglo.plot.lazy_ticks import make_ticks_lazy
from agglo.plot.saving import BeforeAxes
from agglo.plot.strips import ColorBar
from agglo.plot.style import POINTS_PER_INCH, Ruler, page_of

# The smallest font for the cells' values, in points. Below it, no values are printed.
_SMALLEST_VALUE = 4.0


class Drawing(Artist):
    """The parts of a heatmap. It draws the parts that belong to no axes."""

    zorder = 1  # above the strips, on which it writes

    def __init__(
        self,
        cells: Cells,
        rows: Dimension,
        columns: Dimension,
        font: float | None,
    ) -> None:
        super().__init__()
        self.cells, self.dimensions, ruler = cells, (rows, columns), Ruler()
        legends: list[Legend] = [cells.color_bar()]
        for legend in (strip.legend for strip in rows.strips + columns.strips):
            if legend not in legends and (isinstance(legend, ColorBar) or legend.names):
                legends.append(legend)
        self.content = Content(rows.side(ruler), columns.side(ruler), legends, font)
        texts: Any = [] if cells.texts is None else cells.texts.flat
        self.cell_ems = max(map(ruler.ems, texts), default=0)
        self.state: Any = None
        self.own: list[Artist] = []
        self.printed: list[Text] = []

    def attach(self, figure: Any) -> None:
        """Make the axes, and lay them out."""
        self.owner = figure
        figure.add_artist(self)
        figure.add_artist(BeforeAxes(self.refresh))
        self.ax = ax = figure.add_axes((0, 0, 1, 1), frame_on=False, label="cells")
        make_ticks_lazy(ax)
        ax.grid(False)
        ax.minorticks_off()
        ax.yaxis.tick_right()
        ax.yaxis.set_label_position("right")
        cells = self.cells
        self.image = CellImage(ax, cells.values, cmap=cells.cmap, norm=cells.norm)
        # The only texts of empty axes are their left, middle and right titles.
        self.titles = [each for each in ax.get_children() if isinstance(each, Text)]
        self.ticks = NameTicks(ax.yaxis), NameTicks(ax.xaxis)
        self.strips = [self._add_strips(upright) for upright in (False, True)]
        figure.sca(ax)  # for pyplot.title and the like
        self.refresh()

    def _add_strips(self, upright: bool) -> CellImage | None:
        if not (each := self.dimensions[upright]).strips:
            return None
        noun = "column" if upright else "row"
        ax = self.owner.add_axes((0, 0, 1, 1), label=f"{noun} strips")
        ax.set_axis_off()
        rgba = np.array([strip.rgba[each.ordering.order] for strip in each.strips])
        return CellImage(ax, rgba if upright else rgba.swapaxes(0, 1))

    def get_children(self) -> list[Artist]:
        return list(self.own)

    def get_window_extent(self, renderer: Any = None) -> Bbox:
        return self.owner.bbox

    def draw(self, renderer: Any) -> None:
        for artist in self.own:
            artist.draw(renderer)

    def refresh(self) -> None:
        """Lay everything out, unless nothing that matters has changed."""
        if self.image.axes is None:  # the user has cleared the axes
            return
        # While a figure is saved with bbox_inches="tight", its bbox is the cropped one.
        page = Bbox.unit().transformed(self.owner.transSubfigure)
        width, height = (page.size / self.owner.dpi).round(3).tolist()
        title = self.owner.get_suptitle()
        titles = [text for text in self.owner.texts if text.get_text() == title]
        kept = Titles(
            # matplotlib puts the top of a figure's title at 98% of its height.
            _inches(titles[0]) + 0.02 * height if title else 0,
            max(map(_inches, self.titles)),
            _inches(self.ax.xaxis.label),
            _inches(self.ax.yaxis.label),
        )
        cells = replace(self.cells, cmap=self.image.cmap, norm=self.image.norm)
        state = (width, height), kept, cells.color_bar()
        if state != self.state:
            self.state, self.size = state, (width, height)
            self.content.legends[0] = state[2]
            self.layout = self.content.lay_out(self.size, kept)
            self._place(self.layout)
        # Each call of set_title puts the titles back on the cells, under the tree.
        rise = self.layout.cells.top - self.layout.page.top + 2 * PAD
        above = self.ax.transAxes + ScaledTranslation(
            0, rise, page_of(self.ax).dpi_scale_trans
        )
        for text in self.titles:
            text.set_transform(above)

    def _place(self, layout: Layout) -> None:
        self._move(self.ax, layout.cells)
        margins = layout.rows, layout.columns
        self.image.set_centers(*(_in_cells(m, m.centers) for m in margins))
        for upright, margin in zip((False, True), margins, strict=True):
            self._place_strips(margin, upright)
            self._write_names(margin, upright)
        self._write_values(layout)
        rows, columns = self.dimensions
        self.own = [
            *artists.tree_lines(layout, rows, upright=False),
            *artists.tree_lines(layout, columns, upright=True),
            *artists.strip_texts(layout, upright=False),
            *artists.strip_texts(layout, upright=True),
            *artists.leader_lines(layout),
            *artists.legend_artists(layout),
        ]
        inches = Affine2D().scale(1 / self.size[0], -1 / self.size[1]).translate(0, 1)
        for artist in self.own:
            artist.set(figure=self.owner, transform=inches + self.owner.transSubfigure)

    def _move(self, ax: Any, box: Box) -> None:
        bottom = self.size[1] - box.top - box.height
        bounds = np.divide([box.left, bottom, box.width, box.height], self.size * 2)
        ax.set_position(bounds)
        ax.set_in_layout(True)

    def _place_strips(self, margin: Margin, upright: bool) -> None:
        if (strips := self.strips[upright]) is not None:
            self._move(strips.axes, self.layout.strips_box(upright))
            along = _in_cells(margin, margin.centers)
            across = np.arange(len(margin.titles)) * (1 + STRIP_GAP)
            strips.set_centers(*((across, along) if upright else (along, across)))

    def _write_names(self, margin: Margin, upright: bool) -> None:
        names, box = margin.lettering, self.layout.cells
        axis = self.ax.xaxis if upright else self.ax.yaxis
        # To place the axis' label, matplotlib would measure all the names again.
        beyond = (names.depth + PAD) / (box.height if upright else box.width)
        axis.set_label_coords(*((0.5, -beyond) if upright else (1 + beyond, 0.5)))
        self.ticks[upright].write(
            _in_cells(margin, margin.centers),
            _in_cells(margin, names.places),
            names.texts,
            length=0,
            **{"bottom" if upright else "right": False},
            pad=names.offset * POINTS_PER_INCH,
            labelsize=names.font,
            labelrotation=90 * (upright and names.across),
        )

    def _write_values(self, layout: Layout) -> None:
        for text in self.printed:
            text.remove()
        self.printed, self.has_values = [], False
        if self.cells.texts is None:
            return
        height, width = (
            2 * margin.centers[0] * POINTS_PER_INCH
            for margin in (layout.rows, layout.columns)
        )
        font = min(layout.font, height / LINE, width / (self.cell_ems + 0.5))
        if font >= min(_SMALLEST_VALUE, layout.font):
            texts = artists.printed_values(self.cells.texts, self.image, font)
            self.printed += map(self.ax.add_artist, texts)
            self.has_values = True


def _in_cells(margin: Margin, inches: np.ndarray) -> np.ndarray:
    """Turn inches along a side into the image's units, with the first cell at 0."""
    return (inches / (2 * margin.centers[0]) - 0.5).round(9)


def _inches(title: Text) -> float:
    """Return the height that a title needs."""
    if not (lines := len(title.get_text().splitlines())):
        return 0
    return lines * LINE * float(title.get_fontsize()) / POINTS_PER_INCH + 2 * PAD
