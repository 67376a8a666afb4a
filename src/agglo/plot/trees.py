"""A tree with its cut, its labels and what else is known about it."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from agglo._base.checks import as_weights, check_choice
from agglo.plot.branches import FONT_SIZE, LEAST_PITCH, TreeAxes, font_for
from agglo.plot.circular import CircularAxes
from agglo.plot.cuts import Cut, draw_cut, list_sizes, make_cut
from agglo.plot.dendrograms import ORIENTATIONS
from agglo.plot.leaf_strips import draw_strips, join_legends, read_strips, strips_depth
from agglo.plot.style import (
    add_legend,
    axes_or_new,
    keep_inside,
    text_inches,
)
from agglo.plot.support import write_support
from agglo.plot.views import View
from agglo.tree.flat import as_number
from agglo.tree.forests import highest_link
from agglo.tree.layout import from_floor, lay_out, leaf_order
from agglo.tree.subtrees import take_branch
from agglo.tree.validate import as_leaf_labels, as_linkage, as_support

# A new figure grows to show this many named leaves; a larger tree is truncated.
_MOST_NAMED_LEAVES, _MOST_LEAVES = 150, 60
# A circular tree of the same width holds this many times as many leaves.
_CIRCLE_GAIN = 2
# With strips, the whole tree is drawn, up to this many tips. More could not be seen.
_MOST_STRIPED_TIPS = 20_000


def tree(
    Z: ArrayLike,
    k: int | None = None,
    *,
    height: float | None = None,
    min_size: int = 1,
    labels: Any = None,
    root: ArrayLike | None = None,
    groups: Any = None,
    colors: Any = None,
    support: Any = None,
    p: int | None = None,
    orientation: str = "top",
    weights: ArrayLike | None = None,
    cluster_ids: Sequence[int] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw a tree, with the clusters of a cut in colour.

    Parameters
    ----------
    Z : array_like, shape (n - 1, 4)
        A linkage matrix. The trees of a forest are drawn side by side.
    k : int, optional
        The number of clusters. They are numbered and coloured as `agglo.cut`
        numbers them, a dashed line shows the cut, and a legend gives their sizes.
        There is no line if no height gives these clusters, which can happen with
        inversions.
    height : float, optional
        Cut at this height instead.
    min_size : int
        The fewest observations in a cluster, as in `agglo.cut`. Smaller branches
        are grey.
    labels : sequence of length n, optional
        The leaves' names, taken by position.
    root : int, or list of int, optional
        Draw only this branch, given as in `agglo.subtree`. The other arguments still
        describe the whole tree, so leaves and clusters keep their numbers.
    groups : array_like of shape (n,), or a dict or DataFrame of several, optional
        Draw a strip of colour under the leaves for each grouping, as `heatmap` does.
        The tree is then shown whole, up to 20,000 leaves. Groups are matched with the
        leaves by position, unless both `groups` and `labels` have an index.
    colors : dict, optional
        Other colours for the strips, as in `heatmap`.
    support : result of `agglo.support`, or array_like of shape (n - 1,), optional
        Numbers to write at the merges. For a result, ``au`` and ``bp`` are shown.
    p : int, optional
        Show only the last `p` clusters, each labelled with its size in brackets.
        By default a tree is truncated if its leaves would not be legible. More than `p`
        are shown if the cut needs them. If the cut has too many clusters to draw, each
        branch is labelled with its number of clusters.
    orientation : {"top", "bottom", "left", "right", "circular"}
        The side on which the root is drawn. In a circle, the root is in the middle.
    weights : array_like, shape (n,), optional
        How many observations each leaf represents, in the sizes shown.
    cluster_ids : sequence of int, optional
        New numbers for clusters 0, 1, 2... of the cut. The colours follow the new
        numbers.
    ax : matplotlib.axes.Axes, optional
        By default a new figure is made, sized to the labels.

    Returns
    -------
    matplotlib.axes.Axes

    Notes
    -----
    Takes O(n) time; only the links shown are drawn.

    Examples
    --------
    >>> from matplotlib.figure import Figure
    >>> Z = [[0, 1, 1.0, 2], [2, 3, 2.0, 3]]
    >>> ax = tree(Z, k=2, labels=["a", "b", "c"], ax=Figure().add_subplot())
    >>> [text.get_text() for text in ax.get_legend().get_texts()]
    ['0 (n = 2)', '1 (n = 1)']
    """
    merges, floor = from_floor(as_linkage(Z, negated=True))
    if floor and height is not None:
        height = as_number(height, "height") - floor
    n = len(merges) + 1
    check_choice(orientation, "orientation", (*ORIENTATIONS, "circular"))
    names = None if labels is None else as_leaf_labels(labels, n)
    masses = np.ones(n) if weights is None else as_weights(weights, n)
    values = [] if support is None else as_support(support, merges)
    cut = make_cut(merges, k, height, min_size, cluster_ids)
    strips = read_strips(groups, colors, n, labels, cut)
    view = View(merges, np.arange(n), np.arange(n - 1), cut)
    if root is not None:
        view = view.part(*take_branch(merges, root, "root"))
        if not len(view.tree):
            raise ValueError(f"root is leaf {view.leaves[0]}, which has no branches.")
    legend_cut, legend_masses = view.cut, masses[view.leaves]

    given = None if ax is None else _canvas(ax, orientation, floor)
    usual, most = _legible_tips(given, orientation, labels is not None, cut)
    if (
        is_whole := bool(strips)
        and p is None
        and len(view.leaves) <= _MOST_STRIPED_TIPS
    ):
        p = len(view.leaves)
    view, omission = (view, "") if is_whole else view.without_clutter(most)
    merges, leaves, rows, cut = view
    layout = lay_out(merges, view.count_tips(p, usual, most))
    order, starts = leaf_order(merges)
    tip_starts, tips = starts[layout.tips], len(layout.tips)
    texts, note = view.name_tips(layout, names, masses, order, tip_starts)
    if is_whole and tips > (usual if given else most):
        texts = []  # a few of the names would tell the reader nothing

    if (canvas := given) is None:
        size = _figure_size(texts, orientation, bool(values), len(strips))
        canvas = _canvas(axes_or_new(None, size), orientation, floor)
        if orientation == "circular":  # its labels are inside, so it needs no margins
            canvas.ax.set_position((0.02, 0.02, 0.96, 0.96))
            canvas.ax.set(in_layout=True, anchor="W")
    canvas.expect_labels(texts)
    highest = max(highest_link(merges), cut.level if cut else 0)
    canvas.frame(tips, highest, strips_depth(strips))
    pitch = _room(canvas, cut) / tips
    seen = draw_cut(canvas, merges, layout, cut, order, starts, pitch)
    if strips:
        draw_strips(canvas, strips, leaves[order], tip_starts)
    sizes = list_sizes(legend_cut, seen, legend_masses) if legend_cut else []
    if entries := join_legends(sizes, strips):
        title = None if strips else entries.pop(0)[0]
        captions, swatches = zip(*entries, strict=True)
        add_legend(canvas.ax, captions, swatches, title, **canvas.legend_place())
    font, step = font_for(pitch)
    canvas.name_leaves(texts, step, font)
    canvas.name_axes(f"{note}\n{omission}".strip())
    if values:
        write_support(canvas, layout, [column[rows] for column in values])
    keep_inside(canvas.ax)
    return canvas.ax


def _canvas(ax: Axes, orientation: str, floor: float) -> TreeAxes:
    if orientation == "circular":
        return CircularAxes(ax, floor)
    return TreeAxes(ax, orientation, floor)


def _room(canvas: TreeAxes, cut: Cut | None) -> float:
    """Return the length in points that is left for the leaves beside a legend."""
    return canvas.room() * (0.88 if canvas.upright and cut else 1)


def _legible_tips(
    canvas: TreeAxes | None, orientation: str, named: bool, cut: Cut | None
) -> tuple[int, int]:
    """Count the leaves to show without truncating, and the most that can be named."""
    if canvas is not None:
        fitting = int(_room(canvas, cut) / LEAST_PITCH)
        return fitting, max(fitting, _MOST_LEAVES)
    gain = _CIRCLE_GAIN if orientation == "circular" else 1
    usual = _MOST_NAMED_LEAVES if named else _MOST_LEAVES
    return gain * usual, gain * _MOST_NAMED_LEAVES


def _figure_size(
    texts: list[Any], orientation: str, has_support: bool, strips: int
) -> tuple[float, float]:
    """Return the inches of a new figure, with room for the labels and any legend."""
    pitch = 0.24 if has_support else 0.16
    along = min(len(texts), 2 * _MOST_NAMED_LEAVES) * pitch if texts else 7
    across, legend = text_inches(texts, FONT_SIZE) + 0.2 * strips, 1.5 * bool(strips)
    if orientation == "circular":
        side = max(along / 3.8, 5) + 2 * across + 0.5
        return side + 1.7 + legend, side
    if orientation in ("top", "bottom"):
        return max(along + 2, 7) + legend, 4.2 + across
    return 6.5 + across + legend, max(along + 1, 4)
