"""Two trees face to face, with a line for each observation."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import FigureBase
from numpy.typing import ArrayLike

from agglo._base.checks import as_count
from agglo.plot.branches import TreeAxes, font_for, width_for
from agglo.plot.cuts import draw_cut, make_cut
from agglo.plot.palette import NEUTRAL, cluster_color
from agglo.plot.style import figure_or_new, plain_text, text_inches
from agglo.tree.forests import highest_link
from agglo.tree.layout import SPACING, from_floor, lay_out, leaf_order
from agglo.tree.untangling import MOST_LEAVES, untangle_trees
from agglo.tree.validate import as_leaf_labels, as_two_trees

# A new figure is made large enough to name this many leaves. With more leaves, no names
# are shown.
_MOST_NAMED_LEAVES = 150


def tanglegram(
    Z1: ArrayLike,
    Z2: ArrayLike,
    k: int | None = None,
    *,
    labels: Any = None,
    titles: Sequence[str] | None = None,
    untangle: bool = True,
    progress: bool | None = None,
    figure: FigureBase | None = None,
) -> FigureBase:
    """Draw two trees face to face, and join each observation's two leaves by a line.

    Parameters
    ----------
    Z1, Z2 : array_like, shape (n - 1, 4)
        Linkage matrices. Leaf i must be the same observation in both.
    k : int, optional
        Colour the first tree and the lines by its `k` clusters. A dashed line shows
        the cut into `k` clusters in each tree.
    labels : sequence of length n, optional
        The leaves' names, taken by position. They are left out if they do not fit.
    titles : pair of str, optional
        A title for each tree.
    untangle : bool
        Flip branches so that few lines cross. This changes no cluster and no height.
        It works for at most 10,000 leaves.
    progress : bool, optional
        Show a progress bar while untangling, as in `agglo.linkage`.
    figure : matplotlib.figure.Figure or SubFigure, optional
        By default a new figure is made, sized to the labels.

    Returns
    -------
    matplotlib.figure.Figure
        Its axes hold the first tree, the lines and the second tree.

    See Also
    --------
    agglo.compare : Measures the agreement. Parallel lines alone do not prove it.

    Notes
    -----
    Untangling takes O(n²) time and memory. If a drawing with no crossing exists, it is
    found. Otherwise there may be a drawing with fewer crossings.

    Examples
    --------
    >>> from matplotlib.figure import Figure
    >>> Z1, Z2 = [[0, 1, 1.0, 2], [2, 3, 2.0, 3]], [[1, 2, 1.0, 2], [0, 3, 2.0, 3]]
    >>> figure = tanglegram(Z1, Z2, labels=["a", "b", "c"], figure=Figure())
    >>> [text.get_text() for text in figure.axes[0].get_yticklabels()]
    ['a', 'b', 'c']
    """
    trees = as_two_trees(Z1, Z2)
    n = len(trees[0]) + 1
    names = list(range(n)) if labels is None else as_leaf_labels(labels, n)
    k = None if k is None else as_count(k, "k", 1, n)
    if titles is not None and (isinstance(titles, str) or len(titles) != 2):
        raise ValueError(f"titles must be a pair, one for each tree, not {titles!r}.")
    if untangle and n > MOST_LEAVES:
        raise ValueError(
            f"The trees have {n:,} leaves, but at most {MOST_LEAVES:,} can be "
            "untangled. Pass untangle=False, or use trees of a sample."
        )
    if untangle:
        trees = untangle_trees(*trees, progress)
    if n <= _MOST_NAMED_LEAVES:
        size = 8 + 2 * text_inches(names, 9), max(0.15 * n + 1, 4)
    else:
        size = 9, 8
    figure = figure_or_new(figure, size)
    left, middle, right = figure.subplots(1, 3, width_ratios=[3, 2, 3])
    colors = _draw_side(left, "left", trees[0], names, k)
    _draw_side(right, "right", trees[1], names, k)
    for ax, title in zip((left, right), () if titles is None else titles, strict=False):
        ax.set_title(str(title), **plain_text())

    lines = np.empty((n, 2, 2))
    lines[:, :, 0] = 0, 1
    for side, tree in enumerate(trees):
        lines[:, side, 1] = SPACING * (leaf_order(tree)[1][:n] + 0.5)
    width = width_for(TreeAxes(middle, "left").room() / n)
    middle.add_collection(LineCollection(list(lines), colors=colors, linewidths=width))
    middle.set(xlim=(0, 1), ylim=left.get_ylim())
    middle.set_axis_off()
    return figure


def _draw_side(
    ax: Axes, side: str, tree: np.ndarray, names: list[Any], k: int | None
) -> list[str]:
    """Draw one of the trees, and return the colours of its leaves."""
    tree, floor = from_floor(tree)
    canvas, layout = TreeAxes(ax, side, floor), lay_out(tree)
    cut = make_cut(tree, k, None, 1, None)
    canvas.frame(len(names), max(highest_link(tree), cut.level if cut else 0))
    ax.invert_yaxis()  # to read from the top
    pitch, (order, starts) = canvas.room() / len(names), leaf_order(tree)
    if cut and side == "right":
        # The two cuts have different clusters, so one colour must not stand for both.
        cut = cut._replace(ids=np.full(len(cut.ids), -1))
    draw_cut(canvas, tree, layout, cut, order, starts, pitch)
    font, step = font_for(pitch)
    canvas.name_leaves([names[leaf] for leaf in order] if step == 1 else [], 1, font)
    canvas.name_axes("")
    if cut is None:
        return [NEUTRAL]
    colors = list(map(cluster_color, cut.ids))
    return [colors[cluster] for cluster in cut.clusters.tolist()]
