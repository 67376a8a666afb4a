"""A table as an image, with its rows and columns in the order of their trees."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import CenteredNorm, Normalize
from matplotlib.figure import FigureBase
from numpy.typing import ArrayLike

from agglo._base.checks import as_floats, as_rows, check_choice, check_table
from agglo._base.observations import warn_if_distances
from agglo.plot.margins import FONT_SIZE, IMAGE_STYLE, Margin
from agglo.plot.style import (
    add_legend,
    figure_or_new,
    legend_inches,
    page_of,
    text_inches,
)
from agglo.tables.frames import column_names, row_index

# In inches: the colour bar with its labels, and the space around the panels.
_BAR, _GAPS = 0.9, 0.3


@dataclass(frozen=True, eq=False)
class Heatmap:
    """What `heatmap` drew.

    Attributes
    ----------
    figure : matplotlib.figure.Figure
    ax : matplotlib.axes.Axes
        The axes that hold the image.
    row_order, column_order : ndarray
        Positions in the table, from top to bottom and from left to right.
    row_linkage, column_linkage : ndarray or None
        The trees.
    """

    figure: FigureBase
    ax: Axes
    row_order: np.ndarray
    column_order: np.ndarray
    row_linkage: np.ndarray | None
    column_linkage: np.ndarray | None

    def savefig(self, *args: Any, **options: Any) -> None:
        """Save the figure, with the arguments of matplotlib's method."""
        page_of(self.figure).savefig(*args, **options)


def _standardise(table: np.ndarray, axis: int) -> np.ndarray:
    """Give each row or column mean 0 and deviation 1; a constant one becomes 0."""
    # Measuring from a member keeps a constant exactly constant.
    values = table.astype(np.float64) - table.take([0], axis)
    largest = np.abs(values).max(axis, keepdims=True)
    values /= np.where(largest > 0, largest, 1)
    values -= values.mean(axis, keepdims=True)
    return values / np.where(largest > 0, values.std(axis, keepdims=True), 1)


def heatmap(
    X: ArrayLike,
    method: str = "average",
    metric: Any = "euclidean",
    *,
    k: int | None = None,
    scale: str | None = None,
    optimal_ordering: bool = False,
    row_linkage: ArrayLike | bool = True,
    column_linkage: ArrayLike | bool = True,
    row_groups: Any = None,
    column_groups: Any = None,
    cmap: Any = None,
    vmin: float | None = None,
    vmax: float | None = None,
    figure: FigureBase | None = None,
) -> Heatmap:
    """Draw a table with its rows and columns clustered.

    Parameters
    ----------
    X : array_like or DataFrame, shape (n, d)
        The table. A DataFrame's index and columns name the rows and columns.
    method, metric, optimal_ordering
        Passed to `agglo.linkage` for both trees.
    k : int, optional
        Cut the rows' tree into `k` clusters, and colour them.
    scale : {None, "columns", "rows"}
        First give each column, or row, mean 0 and standard deviation 1.
    row_linkage, column_linkage : bool or array_like
        True to build the tree, False to keep the table's order, or a tree to use.
    row_groups, column_groups : array_like, dict or DataFrame, optional
        A label for each row or column, shown as a strip of colour. A dict or
        DataFrame gives several strips. A Series or DataFrame is matched by its index.
    cmap : str or Colormap, optional
        The default is blue to red around 0 for a scaled table, else viridis.
    vmin, vmax : float, optional
        The values at the ends of the colour bar.
    figure : matplotlib.figure.Figure or SubFigure, optional
        An empty figure to fill. By default a new one is made, sized to the names.

    Returns
    -------
    Heatmap
        The ``figure``, the image's ``ax``, and the orders and trees.

    Notes
    -----
    Beyond building the trees, takes O(n d) time and memory.

    Examples
    --------
    >>> from matplotlib.figure import Figure
    >>> heatmap([[0, 1], [9, 7], [1, 1]], figure=Figure()).row_order.tolist()
    [1, 0, 2]
    """
    if callable(metric) and scale is None:  # a function may handle missing values
        check_table(table := as_floats(X, "X"), "X")
    else:
        table = as_rows(X)
    # `linkage` itself warns under any other metric.
    if row_linkage is True and metric == "euclidean":
        warn_if_distances(table, "X")
    if scale is not None:
        check_choice(scale, "scale", ("columns", "rows"))
        table = _standardise(table, 0 if scale == "columns" else 1)
    rows = Margin("row", len(table), row_index(X))
    columns = Margin("column", table.shape[1], column_names(X))
    options = {"method": method, "metric": metric, "optimal_ordering": optimal_ordering}
    rows.arrange(row_linkage, table, options)
    columns.arrange(column_linkage, table.T, options)
    if k is not None:
        rows.cut(k)
    columns.add_strips(column_groups, rows.add_strips(row_groups, int(k or 0)))

    figure, ax = _draw_margins(figure, rows, columns)
    centred = scale is not None and vmin is None and vmax is None
    image = ax.imshow(
        table[rows.order][:, columns.order],
        cmap=("viridis" if scale is None else "RdBu_r") if cmap is None else cmap,
        norm=CenteredNorm() if centred else Normalize(vmin, vmax),
        interpolation_stage="data",
        **IMAGE_STYLE,
    )
    label = "" if scale is None else "z-score"
    bar = figure.colorbar(image, ax=ax, shrink=0.3, aspect=12, pad=0.02, label=label)
    bar.ax.tick_params(labelsize=FONT_SIZE)
    return Heatmap(figure, ax, rows.order, columns.order, rows.tree, columns.tree)


def _draw_margins(
    figure: Any, rows: Margin, columns: Margin
) -> tuple[FigureBase, Axes]:
    """Draw everything around the image; return the figure and the image's axes."""
    names, colors = [], []
    for title, groups in rows.strips + columns.strips:
        names += [title, *groups.names]
        colors += [None, *groups.colors]
    left, above = rows.bands(), columns.bands()
    legend = text_inches(names, 9) + 0.5 if names else 0
    beside = sum(left) + rows.name_inches() + _BAR + legend + _GAPS
    around = np.array([beside, sum(above) + columns.name_inches() + _GAPS])
    least = 3.5, max(3.5, legend_inches(len(names)))
    size = np.maximum(around + np.array([columns.inches(6), rows.inches(6)]), least)
    figure = figure_or_new(figure, tuple(size), pad=0.02)
    whole = figure.bbox.size / figure.dpi
    width, height = np.maximum(whole - around, whole / 5)

    grid = figure.add_gridspec(
        len(above) + 1,
        len(left) + 1,
        width_ratios=[*left, width],
        height_ratios=[*above, height],
        wspace=0,
        hspace=0,
    )
    ax = figure.add_subplot(grid[-1, -1])
    rows.draw([figure.add_subplot(grid[-1, i]) for i in range(len(left))])
    columns.draw([figure.add_subplot(grid[i, -1]) for i in range(len(above))])
    rows.label(ax, height)
    columns.label(ax, width)
    if names:
        add_legend(figure, names, colors, loc="outside right upper", ncols=1)
    return figure, ax
