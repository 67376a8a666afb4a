"""An image of cells grouped in blocks, made at the resolution of the output."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba
from matplotlib.image import AxesImage
from matplotlib.transforms import Affine2D, Bbox

from agglo.plot.heatmaps.cells import value_range
from agglo.plot.style import page_of

# In a PDF or SVG file, the image has at least this many pixels per inch. It has more if
# that is needed to give each cell a pixel, up to _MOST_PIXELS on a side.
_VECTOR_DPI, _MOST_PIXELS = 300, 4000


class CellImage(AxesImage):
    """Cells of side 1 around given centres, with the page's colour between them.

    A pixel that covers several numbers shows their mean. Colours are never mixed.
    """

    def __init__(self, ax: Axes, cells: np.ndarray, **options: Any) -> None:
        super().__init__(ax, interpolation="none", origin="upper", **options)
        # set_data copies its argument, which is slow and cannot be stopped by Ctrl-C.
        # matplotlib itself needs only the range of the values.
        self.set_data([value_range(cells)] if cells.ndim == 2 else cells)
        self.cells: Any = np.ma.masked_invalid(cells, copy=False)
        self.set_clip_path(ax.patch)
        ax.add_image(self)

    def set_data(self, A: Any) -> None:
        super().set_data(A)
        self.cells = super().get_array()

    def get_array(self) -> Any:
        return self.cells

    def get_shape(self) -> Any:
        return self.cells.shape

    def set_centers(self, rows: np.ndarray, columns: np.ndarray) -> None:
        """Place the cells, and make the axes show exactly them."""
        self.centers = rows, columns
        extent = -0.5, columns[-1] + 0.5, rows[-1] + 0.5, -0.5
        self.set_extent(extent)
        self.axes.set(xlim=extent[:2], ylim=extent[2:])

    def make_image(
        self, renderer: Any, magnification: float = 1.0, unsampled: bool = False
    ) -> Any:
        """Return the pixels, from the bottom row up, and where they go."""
        box, page = self.axes.bbox, page_of(self.axes)
        if unsampled:  # a vector format, which scales the pixels itself
            dpi = max(_VECTOR_DPI, page.dpi * renderer.get_image_magnification())
            cells = np.minimum([len(each) for each in self.centers[::-1]], _MOST_PIXELS)
            size = np.maximum(np.ceil(np.multiply(box.size, dpi / page.dpi)), cells)
        else:
            corners = np.round(box.get_points() * magnification)
            box, size = Bbox(corners / magnification), corners[1] - corners[0]
        width, height = np.maximum(size, 1).astype(int)
        (left, bottom), (right, top) = self.axes.viewLim.get_points()
        values = np.asarray(self.get_array())
        values, down = self._reduce(values, 0, np.linspace(bottom, top, height + 1))
        values, across = self._reduce(values, 1, np.linspace(left, right, width + 1))
        # A last row and column hold the colour between the blocks.
        colors = np.empty((values.shape[0] + 1, values.shape[1] + 1, 4), np.uint8)
        colors[:] = np.multiply(to_rgba(page.get_facecolor()), 255).round()
        is_rgba = values.ndim == 3
        colors[:-1, :-1] = (
            (255 * values).round() if is_rgba else self.to_rgba(values, bytes=True)
        )
        pixels = colors.view(np.uint32).take(across, 1).take(down, 0).view(np.uint8)
        stretch = Affine2D().scale(box.width / width, box.height / height)
        return pixels, box.x0, box.y0, stretch

    def _reduce(
        self, values: np.ndarray, axis: int, edges: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return at most a row for each pixel, and each pixel's row or else -1."""
        centers = self.centers[axis]
        middles = (edges[1:] + edges[:-1]) / 2
        cells = (np.searchsorted(centers - 0.5, middles, "right") - 1).clip(0)
        is_inside = np.abs(middles - centers[cells]) <= 0.5 + 1e-9
        if len(centers) <= len(middles):
            return values, np.where(is_inside, cells, -1)
        reduced = values.take(cells, axis)
        if values.ndim == 2 and abs(edges[1] - edges[0]) > 1:
            step = 1 if edges[0] < edges[-1] else -1
            bounds = np.searchsorted(centers, edges[::step])
            means = self._means(values.swapaxes(0, axis), bounds)[::step]
            # A pixel is missing if its middle cell is, so the share of missing values
            # stays about the same.
            reduced = np.where(np.isnan(reduced), np.nan, means.swapaxes(0, axis))
        return reduced, np.where(is_inside, np.arange(len(middles)), -1)

    def _means(self, rows: np.ndarray, bounds: np.ndarray) -> np.ndarray:
        """Average the rows between consecutive bounds, ignoring missing values."""
        limits: Any = self.get_clim()
        rows = rows[: max(bounds[-1], 1)].clip(*limits)
        starts = bounds[:-1].clip(max=len(rows) - 1)
        if (missing := np.isnan(rows)).any():
            rows[missing] = 0
            counts = np.add.reduceat(~missing, starts, dtype=np.intp)
        else:
            counts = np.diff(starts, append=len(rows))[:, None]
        return np.add.reduceat(rows, starts, dtype=np.float64) / counts.clip(1)
