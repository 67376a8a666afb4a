"""`heatmap` and its result."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import is_color_like
from matplotlib.figure import Figure, FigureBase
from numpy.typing import ArrayLike

from agglo._base.checks import as_floats
from agglo._base.limits import require_memory
from agglo._base.observations import warn_at_caller, warn_if_distances
from agglo._base.wording import count_of
from agglo.plot.heatmaps import cells
from agglo.plot.heatmaps.dimensions import read_dimensions
from agglo.plot.heatmaps.drawing import Drawing
from agglo.plot.heatmaps.ordering import Request
from agglo.plot.palette import MISSING
from agglo.plot.saving import remove_engine
from agglo.plot.strips import as_colormap
from agglo.plot.style import figure_or_new, page_of
from agglo.tables.alignment import align_square
from agglo.tables.frames import column_names, row_index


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
        The trees. The trees of separate groups, and rows outside the tree, are
        joined at an infinite height.
    row_clusters, column_clusters : ndarray or None
        The cluster of each row or column, in the table's order, if `k` or
        `column_k` was given. It is -1 for those outside the tree.
    """

    figure: FigureBase
    ax: Axes
    row_order: np.ndarray
    column_order: np.ndarray
    row_linkage: np.ndarray | None
    column_linkage: np.ndarray | None
    row_clusters: np.ndarray | None
    column_clusters: np.ndarray | None

    def __repr__(self) -> str:
        rows, columns = len(self.row_order), len(self.column_order)
        return f"<Heatmap of {count_of(rows, 'row')} and {count_of(columns, 'column')}>"

    def savefig(self, *args: Any, **options: Any) -> None:
        """Save the figure, with the arguments of matplotlib's method."""
        page_of(self.figure).savefig(*args, **options)


def heatmap(
    X: ArrayLike,
    method: str = "average",
    metric: Any = "euclidean",
    *,
    k: int | None = None,
    column_method: str | None = None,
    column_metric: Any = None,
    column_k: int | None = None,
    scale: str | None = None,
    optimal_ordering: bool = False,
    row_linkage: ArrayLike | bool = True,
    column_linkage: ArrayLike | bool = True,
    row_groups: Any = None,
    column_groups: Any = None,
    row_split: Any = True,
    column_split: Any = True,
    colors: Mapping[Any, Any] | None = None,
    cmap: Any = None,
    vmin: float | None = None,
    vmax: float | None = None,
    center: float | None = None,
    robust: bool | None = None,
    missing_color: Any = MISSING,
    label: str | None = None,
    values: Any = None,
    row_labels: Any = True,
    column_labels: Any = True,
    font_size: float | None = None,
    figsize: tuple[float, float] | None = None,
    figure: FigureBase | None = None,
) -> Heatmap:
    """Draw a table with its rows and columns clustered.

    Parameters
    ----------
    X : array_like or DataFrame, shape (n, d)
        The table. A DataFrame's index and columns name the rows and columns. If
        values are missing, distances use ``missing="pairwise"``.
    method, metric, optimal_ordering
        Passed to `agglo.linkage` for both trees. With ``metric="precomputed"``,
        `X` holds distances, and the columns follow the rows.
    k, column_k : int, optional
        Cut the rows' or the columns' tree into this many clusters, and colour them.
    column_method, column_metric : optional
        Another method or metric for the columns' tree.
    scale : {None, "columns", "rows"}
        First give each column, or row, mean 0 and standard deviation 1.
    row_linkage, column_linkage : bool or array_like
        True to build the tree, False to keep the table's order, or a tree to use.
    row_groups, column_groups : array_like, dict or DataFrame, optional
        A label or number for each row or column, shown as a strip of colour. A dict
        or DataFrame gives several strips. A Series or DataFrame is matched by its
        index.
    row_split, column_split : bool, str or array_like
        Where to split the table into blocks, with white space between them. True splits
        between the clusters of a cut, and False does not split. You can also pass a
        strip's title, or a label for each row or column. Then each group becomes a
        block with its own tree.
    colors : dict, optional
        Maps a strip's title to its colours. Each value is a dict from levels to
        colours, a list of colours, or a colour map.
    cmap : str, Colormap or list of colours, optional
        The default is blue to red if there is a centre, else viridis.
    vmin, vmax : float, optional
        The values at the ends of the colour bar.
    center : float, optional
        The value in the middle of the colour bar. It is 0 for a scaled table.
    robust : bool, optional
        Let the colour bar leave out the lowest and highest 1% of the values. This
        is the default for a scaled table.
    missing_color : colour
        For missing values, in the table and in the strips.
    label : str, optional
        The title of the colour bar.
    values : bool, str or array_like, optional
        Print the values in the cells: True, a format such as ``".1f"``, or a table
        of other texts. By default the values are printed if the table has at most 100
        cells and they fit.
    row_labels, column_labels : bool or sequence
        True shows all the names that fit, and False shows none. To show only some, pass
        a list of names, or a Boolean for each row or column. Lines then join those
        names to their cells.
    font_size : float, optional
        In points. The default is 6 at a width of 3.5 inches, and 8 from 7 inches.
    figsize : (float, float), optional
        The width and height of a new figure, in inches. By default it fits the names.
    figure : matplotlib.figure.Figure or SubFigure, optional
        An empty figure to fill, instead of a new one.

    Returns
    -------
    Heatmap
        The ``figure``, the image's ``ax``, and the orders, trees and clusters.

    Warns
    -----
    scipy.cluster.hierarchy.ClusterWarning
        If the distances of a row or column are undefined. For example, a constant row
        has no correlation. Such a row or column is drawn last, outside the tree.

    Notes
    -----
    Takes O(n d) time and memory, in addition to building the trees.

    Examples
    --------
    >>> from matplotlib.figure import Figure
    >>> drawn = heatmap([[0, 1], [9, 7], [1, 1]], k=2, figure=Figure())
    >>> drawn.row_order.tolist(), drawn.row_clusters.tolist()
    ([1, 0, 2], [0, 1, 0])
    """
    _check_appearance(missing_color, font_size, figsize, figure)
    are_distances = _are_distances(metric, column_metric, scale)
    X = align_square(X) if are_distances else X
    table = cells.read_table(X, metric, scale)
    # The cells are copied to put them in order, and again to average them in pixels.
    job = f"A heatmap of {table.size:,} cells"
    require_memory(2 * table.nbytes, job, "Draw fewer rows or columns.")
    # `linkage` itself warns under any other metric.
    if row_linkage is True and metric == "euclidean" and scale is None:
        warn_if_distances(table, "X")
    scaled = scale is not None
    robust = scaled if robust is None else robust
    norm = cells.color_norm(table, vmin, vmax, center, robust, scaled)
    if cmap is None:
        cmap = "RdBu_r" if scaled or center is not None else "viridis"
    cmap = as_colormap(cmap, "cmap").with_extremes(bad=missing_color)
    if label is None:
        label = "z-score" if scaled else "Distance" if are_distances else ""
    texts = cells.cell_texts(values, table, X)

    index, names = row_index(X), column_names(X)
    of_rows = Request(
        noun="row",
        count=table.shape[0],
        index=names if are_distances and index is None else index,
        linkage=row_linkage,
        method=method,
        metric=metric,
        optimal_ordering=optimal_ordering,
        k=k,
        groups=row_groups,
        split=row_split,
        labels=row_labels,
    )
    of_columns = Request(
        noun="column",
        count=table.shape[1],
        index=names,
        linkage=column_linkage,
        method=column_method or method,
        metric=column_metric or metric,
        optimal_ordering=optimal_ordering,
        k=column_k,
        groups=column_groups,
        split=column_split,
        labels=column_labels,
    )
    rows, columns = read_dimensions(table, of_rows, of_columns, colors, missing_color)
    down, across = rows.ordering, columns.ordering
    is_strip_missing = any(strip.has_missing for strip in rows.strips + columns.strips)
    shown = cells.Cells(
        values=cells.reorder(table, down.order, across.order),
        texts=None if texts is None else texts[np.ix_(down.order, across.order)],
        limits=cells.value_range(table),
        cmap=cmap,
        norm=norm,
        label=str(label),
        has_missing=is_strip_missing or bool(np.isnan(table).any()),
    )
    drawing = Drawing(shown, rows, columns, font_size)
    figure = _fill(drawing, figure, figsize)
    _report_omissions(drawing, values)
    return Heatmap(
        figure=figure,
        ax=drawing.ax,
        row_order=down.order,
        column_order=across.order,
        row_linkage=down.tree,
        column_linkage=across.tree,
        row_clusters=down.clusters,
        column_clusters=across.clusters,
    )


def _check_appearance(
    missing_color: Any, font_size: Any, figsize: Any, figure: Any
) -> None:
    if not is_color_like(missing_color):
        raise ValueError(f"missing_color is {missing_color!r}, which is not a colour.")
    for name, given, shape, kind in (
        ("font_size", font_size, (), "a number of points, at least 1"),
        ("figsize", figsize, (2,), "a width and a height, of at least 1 inch each"),
    ):
        if given is not None:
            sizes = as_floats(given, name)
            if np.shape(given) != shape or not ((sizes >= 1) & (sizes < np.inf)).all():
                raise ValueError(f"{name} must be {kind}, not {given!r}.")
    if figsize is not None and figure is not None:
        raise ValueError("Pass figsize or figure, not both.")
    if figure is not None and not isinstance(figure, FigureBase):
        raise ValueError(
            f"figure must be a Figure or a SubFigure, not {type(figure).__name__}. "
            "For one panel of a figure, pass one of figure.subfigures(...)."
        )


def _are_distances(metric: Any, column_metric: Any, scale: Any) -> bool:
    are_distances = metric == "precomputed"
    if column_metric is not None and (column_metric == "precomputed") != are_distances:
        raise ValueError(
            'For a table of distances, pass metric="precomputed" and no column_metric.'
        )
    if are_distances and scale is not None:
        raise ValueError('With metric="precomputed", X holds distances. Omit scale.')
    return are_distances


def _fill(drawing: Drawing, figure: Any, figsize: Any) -> FigureBase:
    """Put the drawing on `figure`, or on a new one."""
    if figure is None and figsize is None:
        figsize = drawing.content.natural_size(drawing.cell_ems)
    figure = figure_or_new(figure, figsize)
    if isinstance(figure, Figure):
        # An engine would have nothing to move, and makes savefig draw twice.
        remove_engine(figure)
    drawing.attach(figure)
    return figure


def _report_omissions(drawing: Drawing, values: Any) -> None:
    """Warn if values or labels that the user asked for do not fit."""
    layout, advice = drawing.layout, "Make the figure larger."
    if values is not None and values is not False and not drawing.has_values:
        warn_at_caller(f"The cells are too small for their values. {advice}")
    margins = {"row": layout.rows, "column": layout.columns}
    for (noun, margin), each in zip(margins.items(), drawing.dimensions, strict=True):
        chosen, shown = each.names.chosen, len(margin.lettering.shown)
        if chosen is not None and shown < len(chosen):
            warn_at_caller(
                f"Only {shown} of the {len(chosen)} {noun}_labels fit. {advice}"
            )
