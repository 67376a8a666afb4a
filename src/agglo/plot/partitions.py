"""How well a partition fits: each row's silhouette, and the measures for each k."""

from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import FigureBase
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike

from agglo._base.checks import as_floats, check_finite
from agglo.plot.lazy_ticks import make_ticks_lazy
from agglo.plot.palette import NEUTRAL, PALETTE, as_groups
from agglo.plot.style import (
    add_legend,
    axes_or_new,
    figure_or_new,
    fill_steps,
    keep_inside,
    open_frame,
)
from agglo.tables.alignment import align_rows

if TYPE_CHECKING:
    from agglo.partition import Elbow

# A cluster's outline has at most this many steps, which is finer than a screen.
_STEPS = 1000


def silhouette(widths: ArrayLike, labels: ArrayLike, *, ax: Axes | None = None) -> Axes:
    """Draw each cluster's silhouette widths, widest first, and mark their mean.

    Parameters
    ----------
    widths : array_like, shape (n,)
        The result of `agglo.silhouette`.
    labels : array_like, shape (n,)
        The labels that were passed to it, in the order of the table's rows. A Series is
        matched by its index only if `widths` is also a Series.
    ax : matplotlib.axes.Axes, optional
        By default a new figure is made.

    Returns
    -------
    matplotlib.axes.Axes

    Notes
    -----
    Takes O(n log n) time. The plot follows Rousseeuw (1987).

    Examples
    --------
    >>> from matplotlib.figure import Figure
    >>> ax = silhouette([0.8, 0.7, 0], [0, 0, 1], ax=Figure().add_subplot())
    >>> ax.get_legend().get_texts()[0].get_text()
    '0 (n = 2): 0.75'
    """
    values = as_floats(widths, "widths")
    if values.ndim != 1 or not values.size or check_finite(values, "widths") > 1:
        raise ValueError(
            "widths must be one number from -1 to 1 for each row: "
            "pass agglo.silhouette(X, labels)."
        )
    groups = as_groups(align_rows(labels, widths, "labels"), len(values), "labels")
    sizes = np.bincount(groups.codes)
    # NumPy sorts short integers in linear time.
    codes = groups.codes.astype(np.min_scalar_type(len(sizes)))
    grouped = np.split(values[np.argsort(codes, kind="stable")], np.cumsum(sizes)[:-1])
    clusters = [np.sort(cluster)[::-1] for cluster in grouped]

    ax = axes_or_new(ax)
    spacing = top = len(values) * min(0.02, 0.3 / len(sizes))
    for cluster, color in zip(clusters, groups.colors, strict=True):
        steps = min(len(cluster), _STEPS)
        shown = cluster[np.linspace(0, len(cluster) - 1, steps).round().astype(int)]
        edges = top + np.linspace(0, len(cluster), steps + 1)
        fill_steps(ax, shown, edges, color, orientation="horizontal")
        top = edges[-1] + spacing
    mean = values.mean()
    line = ax.axvline(
        mean, color=NEUTRAL, linestyle="--", label=f"All rows: {mean:.2f}"
    )
    names = [
        f"{caption}: {cluster.mean():.2f}"
        for caption, cluster in zip(groups.captions(), clusters, strict=True)
    ]
    add_legend(ax, names, groups.colors, "Cluster: mean width", extra=[line])
    ax.set(xlim=(min(values.min(), 0) - 0.03, 1), ylim=(top, 0), yticks=[])
    ax.set(xlabel="Silhouette width", ylabel="Rows, by cluster")
    open_frame(ax)
    keep_inside(ax)
    return ax


def elbow(found: "Elbow", *, figure: FigureBase | None = None) -> FigureBase:
    """Draw inertia, the Calinski-Harabasz ratio and the silhouette against k.

    The best k is marked for the Calinski-Harabasz ratio and for the silhouette.

    Parameters
    ----------
    found : Elbow
        The result of `agglo.elbow`.
    figure : matplotlib.figure.Figure or SubFigure, optional
        By default a new figure is made.

    Returns
    -------
    matplotlib.figure.Figure or SubFigure

    Examples
    --------
    >>> import agglo
    >>> from matplotlib.figure import Figure
    >>> found = agglo.elbow([[0], [1], [10], [11]], [1, 2, 3])
    >>> len(elbow(found, figure=Figure()).axes)
    3
    """
    if not hasattr(found, "calinski_harabasz"):
        raise ValueError("Pass the result of agglo.elbow(X, ks).")
    sampled = f" of {found.sample_size:,} rows" if found.sample_size < found.n else ""
    panels = {
        "Inertia": found.inertia,
        "Calinski-Harabasz": found.calinski_harabasz,
        f"Mean silhouette{sampled}": found.silhouette,
    }
    order = np.argsort(found.ks)
    figure = figure_or_new(figure, (10, 3.3), pad=0.1)
    axes = figure.subplots(1, 3, sharex=True)
    for ax, (title, values) in zip(axes, panels.items(), strict=True):
        make_ticks_lazy(ax)
        ax.plot(found.ks[order], values[order], "o-", color=PALETTE[0], markersize=4)
        if ax is axes[0]:
            ax.set_ylim(bottom=0)
        elif not np.isnan(values).all():
            best = np.nanargmax(values)
            ax.plot(found.ks[best], values[best], "o", color=PALETTE[1], markersize=9)
            title += f"\nbest at k = {found.ks[best]}"
        # Without y, matplotlib measures the ticks again to place the title.
        ax.set_title(title, size="medium", y=1)
        ax.set_xlabel("Number of clusters, k")
        ax.xaxis.set_major_locator(MaxNLocator(10, integer=True, min_n_ticks=1))
        open_frame(ax)
    return figure
