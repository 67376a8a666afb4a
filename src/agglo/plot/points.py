"""Observations as points, coloured by cluster."""

from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba_array
from matplotlib.figure import FigureBase
from matplotlib.lines import Line2D
from numpy.typing import ArrayLike

from agglo._base.checks import as_count, as_rows
from agglo.plot.lazy_ticks import make_ticks_lazy
from agglo.plot.palette import NEUTRAL, Groups, as_groups
from agglo.plot.style import (
    add_legend,
    figure_or_new,
    fill_steps,
    keep_inside,
    legend_inches,
    open_frame,
    plain_text,
    text_inches,
)
from agglo.tables.alignment import align_columns, align_rows
from agglo.tables.frames import column_names, to_pandas
from agglo.tree.labellings import find_unassigned

_MARKERS = "os^Dv<>p*h"
_MOST_PAIRED_COLUMNS = 12
# Above this many, points are stored as one image in an SVG or PDF file.
_MOST_VECTOR_POINTS = 5000


@dataclass
class _Cloud:
    """The rows to draw, with their clusters and known classes."""

    rows: np.ndarray
    names: list[str]
    centers: np.ndarray
    clusters: Groups
    classes: Groups | None
    shown: np.ndarray

    def draw(
        self, ax: Axes, x: int, y: int, groups: Groups, shapes: Groups | None = None
    ) -> None:
        """Draw columns `x` and `y`, coloured by `groups`."""
        make_ticks_lazy(ax)
        rows, codes = self.rows[self.shown][:, [x, y]], groups.codes[self.shown]
        kinds = np.zeros(len(rows), int) if shapes is None else shapes.codes[self.shown]
        inches = ax.bbox.width / ax.figure.dpi
        style: dict[str, Any] = {
            "s": np.clip(60 * inches / len(rows) ** 0.5, 2, 24),
            "linewidths": 0,
            "alpha": 0.8,
            "rasterized": len(rows) > _MOST_VECTOR_POINTS,
        }
        # Drawing a cluster at a time would hide the first ones under the last.
        colors = to_rgba_array(groups.colors)[codes]
        for kind in np.unique(kinds):
            chosen = kinds == kind
            marker = _MARKERS[kind]
            ax.scatter(*rows[chosen].T, color=colors[chosen], marker=marker, **style)
        if groups is self.clusters:
            xs, ys = self.centers[:, [x, y]].T
            # The label -1 comes first, and may have no centre.
            fills = groups.colors[len(groups.colors) - len(xs) :]
            ax.scatter(xs, ys, s=110, c=fills, marker="X", edgecolors="black")
        open_frame(ax)

    def add_key(self, owner: Any, groups: Groups, **options: Any) -> None:
        """Add the legend of the clusters or of the classes."""
        title, extra = "Known class", options.pop("extra", [])
        if groups is self.clusters:
            title, extra = "Cluster", [_key("centre", "X"), *extra]
        if len(self.shown) < len(self.rows):
            title += f"\n({len(self.shown):,} points drawn)"
        add_legend(owner, groups.captions(), groups.colors, title, extra, **options)


def _key(name: str, marker: str) -> Line2D:
    return Line2D([], [], linestyle="", marker=marker, color=NEUTRAL, label=name)


def _positions(columns: Sequence[Any], names: list[Any]) -> list[int]:
    """Find columns by name, or else by position."""
    for column in columns:
        is_position = isinstance(column, Integral) and 0 <= int(column) < len(names)
        if column not in names and not is_position:
            raise ValueError(f"X has no column {column!r}. Its columns are {names}.")
    return [names.index(column) if column in names else column for column in columns]


def _read(
    X: Any, labels: Any, columns: Any, centers: Any, classes: Any, max_points: Any
) -> _Cloud:
    given = column_names(X)
    table: Any = as_rows(X) if given is None else to_pandas(X, "X")
    names = list(range(table.shape[1])) if given is None else given
    picked = range(len(names)) if columns is None else _positions(columns, names)
    rows = table[:, picked] if given is None else as_rows(table.iloc[:, picked])
    n = len(rows)
    labels = align_rows(labels, X, "labels")
    clusters = as_groups(labels, n, "labels")
    skipped = int(
        clusters.names[0] == "-1" and find_unassigned(np.asarray(labels)).any()
    )
    count = len(clusters.names) - skipped
    if centers is None:
        sums = [np.bincount(clusters.codes, column) for column in rows.T]
        middles = (sums / np.bincount(clusters.codes)).T[skipped:]
    else:
        middles = as_rows(align_columns(centers, X), "centers")
        if len(middles) not in (count, count + skipped) or middles.shape[1] != len(
            names
        ):
            raise ValueError(
                f"centers must have a row for each of the {count} "
                f"clusters and {len(names)} columns, but has shape {middles.shape}."
            )
        middles = middles[:, picked]
    known = None
    if classes is not None:
        classes = align_rows(classes, X, "classes")
        known = as_groups(classes, n, "classes", first_color=len(clusters.names))
    shown = np.arange(n)
    if max_points is not None and as_count(max_points, "max_points") < n:
        shown = np.random.default_rng(0).choice(n, max_points, replace=False)
    titles = [f"Column {i}" if given is None else str(names[i]) for i in picked]
    if len(titles) < 2:
        raise ValueError(f"At least two columns are needed, but got {len(titles)}.")
    return _Cloud(rows, titles, middles, clusters, known, shown)


def _project(cloud: _Cloud) -> None:
    """Replace the shown rows' columns with their first two principal components."""
    mean = cloud.rows.mean(axis=0, dtype=np.float64)
    centred = cloud.rows[cloud.shown] - mean
    sample = centred / (np.abs(centred).max() or 1)
    if len(sample) > sample.shape[1]:
        sample = np.linalg.qr(sample, mode="r")
    # Two rows of zeros make sure that there are two axes.
    padded = np.vstack([sample, np.zeros((2, sample.shape[1]))])
    _, spreads, axes = np.linalg.svd(padded, full_matrices=False)
    axes = axes[:2].T * np.where(axes[:2].sum(axis=1) < 0, -1, 1)
    shares = spreads[:2] ** 2 / (np.sum(spreads**2) or 1)
    cloud.rows = np.zeros((len(cloud.rows), 2))
    cloud.rows[cloud.shown] = centred @ axes
    cloud.centers = (cloud.centers - mean) @ axes
    cloud.names = [f"Principal component {i + 1} ({shares[i]:.0%})" for i in range(2)]


def scatter(
    X: ArrayLike,
    labels: ArrayLike,
    *,
    columns: Sequence[Any] | None = None,
    centers: ArrayLike | None = None,
    classes: ArrayLike | None = None,
    max_points: int | None = 50_000,
    ax: Any = None,
) -> Any:
    """Draw the observations in the colours of their clusters, with the centres.

    Parameters
    ----------
    X : array_like or DataFrame, shape (n, d)
        The observations.
    labels : array_like, shape (n,)
        Their clusters. A Series is matched with a DataFrame by its index.
    columns : sequence, optional
        The columns to show, by name or position; by default all. With more than two
        columns, the plot shows their first two principal components.
    centers : array_like, shape (k, d), optional
        The centres, in the order of the sorted labels. The default is the means.
        The label -1 marks rows in no cluster, and needs no centre.
    classes : array_like, shape (n,), optional
        Known classes, drawn in a second panel, or as shapes if `ax` is one axes.
    max_points : int or None
        Draw a fixed random sample of at most this many rows, and note the sample in the
        legend. Centres and sizes always come from all rows.
    ax : matplotlib.axes.Axes, or a pair of them, optional
        By default a new figure is made.

    Returns
    -------
    matplotlib.axes.Axes, or an array of two if there are two panels

    Notes
    -----
    Takes O(n d) time, and O(n d²) for principal components.

    Examples
    --------
    >>> from matplotlib.figure import Figure
    >>> X = [[0, 0], [2, 0], [9, 9]]
    >>> ax = scatter(X, [0, 0, 1], ax=Figure().add_subplot())
    >>> ax.collections[-1].get_offsets().tolist()
    [[1.0, 0.0], [9.0, 9.0]]
    """
    cloud = _read(X, labels, columns, centers, classes, max_points)
    if len(cloud.names) > 2:
        _project(cloud)
    groupings = [cloud.clusters] + ([] if cloud.classes is None else [cloud.classes])
    if ax is None:
        width = sum(5.4 + text_inches(groups.captions(), 9) for groups in groupings)
        figure = figure_or_new(None, (width, 4.5))
        ax = figure.subplots(1, len(groupings), sharex=True, sharey=True)
    panels = np.array(ax, dtype=object).ravel()
    if not 1 <= len(panels) <= len(groupings):
        raise ValueError("ax must be one axes, or two if classes are given.")

    shapes = cloud.classes if len(panels) == 1 else None
    keys = [] if shapes is None else shapes.captions()
    if len(keys) > len(_MARKERS):
        raise ValueError(
            f"One panel can show {len(_MARKERS)} classes by shape, but there are "
            f"{len(keys)}. Pass two axes."
        )
    for panel, groups in zip(panels, groupings, strict=False):
        cloud.draw(panel, 0, 1, groups, shapes)
        extra = list(map(_key, keys, _MARKERS))
        cloud.add_key(panel, groups, extra=extra)
        panel.set_xlabel(cloud.names[0], **plain_text(cloud.names[0]))
        panel.set_ylabel(cloud.names[1], **plain_text(cloud.names[1]))
        keep_inside(panel)
    return panels[0] if len(panels) == 1 else panels


def pairs(
    X: ArrayLike,
    labels: ArrayLike,
    *,
    columns: Sequence[Any] | None = None,
    centers: ArrayLike | None = None,
    classes: ArrayLike | None = None,
    max_points: int | None = 10_000,
    figure: FigureBase | None = None,
) -> FigureBase:
    """Draw the clusters for every pair of columns, with histograms on the diagonal.

    Parameters
    ----------
    X, labels, centers, max_points
        As in `scatter`.
    columns : sequence, optional
        At most 12 columns, by name or position; by default all.
    classes : array_like, shape (n,), optional
        Known classes, drawn above the diagonal.
    figure : matplotlib.figure.Figure or SubFigure, optional
        An empty figure to fill. By default a new one is made.

    Returns
    -------
    matplotlib.figure.Figure

    Notes
    -----
    Takes O(n d) time, and draws d² panels.

    Examples
    --------
    >>> from matplotlib.figure import Figure
    >>> figure = pairs([[0, 0], [2, 1], [9, 9]], [0, 0, 1], figure=Figure())
    >>> figure.axes[2].get_xlabel()
    'Column 0'
    """
    cloud = _read(X, labels, columns, centers, classes, max_points)
    if (count := len(cloud.names)) > _MOST_PAIRED_COLUMNS:
        raise ValueError(
            f"pairs draws at most {_MOST_PAIRED_COLUMNS} columns, but got {count}. "
            "Choose some with columns=[...], or use scatter."
        )
    side = count * max(1.9, text_inches(cloud.names, 10) + 0.2)
    captions = cloud.clusters.captions()
    captions += [] if cloud.classes is None else cloud.classes.captions()
    side = max(side, legend_inches(len(captions)) + 0.5)
    figure = figure_or_new(figure, (side + 1.5 + text_inches(captions, 9), side + 0.6))
    grid = figure.subplots(count, count, sharex="col", squeeze=False)
    for (y, x), ax in np.ndenumerate(grid):
        if x == y:
            _draw_histogram(ax, cloud, x)
        else:
            above = cloud.classes if x > y else None
            cloud.draw(ax, x, y, above or cloud.clusters)
        ax.tick_params(labelsize="small", labelleft=x == 0)
    for i, name in enumerate(cloud.names):
        grid[-1, i].set_xlabel(name, **plain_text(name))
        grid[i, 0].set_ylabel(name, **plain_text(name))
        for ax in grid[i]:
            ax.set_ylim(grid[0, i].get_xlim())
    cloud.add_key(figure, cloud.clusters, loc="outside right lower")
    if cloud.classes is not None:
        cloud.add_key(figure, cloud.classes, loc="outside right upper")
    return figure


def _draw_histogram(ax: Axes, cloud: _Cloud, column: int) -> None:
    """Draw each cluster's histogram, scaled to the panel's height."""
    make_ticks_lazy(ax)
    values, groups = cloud.rows[:, column], cloud.clusters
    bins = (np.arange(len(groups.names) + 1), np.histogram_bin_edges(values, 20))
    counts, _, edges = np.histogram2d(groups.codes, values, bins)
    ax.update_datalim(np.column_stack([edges, edges]), updatey=False)
    for heights, color in zip(counts / counts.max() * 0.95, groups.colors, strict=True):
        fill_steps(
            ax, heights, edges, color, alpha=0.6, transform=ax.get_xaxis_transform()
        )
    open_frame(ax)
