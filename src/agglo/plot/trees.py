"""A tree with its cut, and the evidence for where to cut it."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike

from agglo._base.checks import as_count, as_weights, check_choice
from agglo.partition import suggest_k
from agglo.plot.branches import FONT_SIZE, LEAST_PITCH, TreeAxes, font_for
from agglo.plot.circular import CircularAxes
from agglo.plot.cuts import Cut, draw_cut, list_sizes, make_cut
from agglo.plot.dendrograms import ORIENTATIONS, name_tips
from agglo.plot.leaf_strips import draw_strips, join_legends, read_strips, strips_depth
from agglo.plot.palette import PALETTE
from agglo.plot.style import (
    add_legend,
    axes_or_new,
    keep_inside,
    open_frame,
    text_inches,
)
from agglo.plot.support import write_support
from agglo.tree.flat import as_number
from agglo.tree.forests import count_parts, highest_link
from agglo.tree.layout import from_floor, lay_out, leaf_order
from agglo.tree.subtrees import take_branch
from agglo.tree.suggest import Suggestion
from agglo.tree.validate import as_leaf_labels, as_linkage, as_support

# A new figure grows to show this many named leaves; a larger tree is truncated.
_MOST_NAMED_LEAVES, _MOST_LEAVES, _TRUNCATED_TIPS = 150, 60, 30
# A circle of the same width holds this many times as many.
_CIRCLE_GAIN = 2
# Strips are read beside the whole tree. Past this many tips, more links add only ink.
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
        A linkage matrix. The trees of a forest stand side by side.
    k : int, optional
        The number of clusters. They are numbered and coloured as `agglo.cut`
        numbers them, a dashed line shows the cut, and a legend gives their sizes.
        There is no line if, through inversions, no height gives these clusters.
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
        Draw a strip of colour under the leaves for each, as `heatmap` does. The tree is
        then shown whole, up to 20,000 leaves. Groups go by position, unless both they
        and `labels` have an index.
    colors : dict, optional
        Other colours for the strips, as in `heatmap`.
    support : result of `agglo.support`, or array_like of shape (n - 1,), optional
        Numbers to write at the merges. A result gives its ``au`` and ``bp``.
    p : int, optional
        Show only the last `p` clusters, each labelled with its size in brackets.
        By default a tree is truncated if its leaves would not be legible. More are
        shown if the cut needs them. If the cut has too many clusters to draw, each
        branch is labelled with the number that it holds.
    orientation : {"top", "bottom", "left", "right", "circular"}
        The side on which the root stands. In a circle it stands in the middle.
    weights : array_like, shape (n,), optional
        How many observations each leaf stands for, in the sizes shown.
    cluster_ids : sequence of int, optional
        Other numbers, and so colours, for clusters 0, 1, 2... of the cut.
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
    leaves = np.arange(n)
    if root is not None:
        merges, leaves, rows = take_branch(merges, root, "root")
        if (n := len(leaves)) < 2:
            raise ValueError(
                f"root is leaf {leaves[0]}, which has no branches to draw."
            )
        names = leaves.tolist() if names is None else [names[leaf] for leaf in leaves]
        masses, values = masses[leaves], [column[rows] for column in values]
        cut = cut and cut.within(merges, leaves, rows)

    given = None if ax is None else _canvas(ax, orientation, floor)
    usual, most = _legible_tips(given, orientation, labels is not None, cut)
    if strips and p is None:
        p = n if n <= _MOST_STRIPED_TIPS else _TRUNCATED_TIPS
    layout = lay_out(merges, _count_tips(merges, cut, p, usual, most))
    order, starts = leaf_order(merges)
    tip_starts, tips = starts[layout.tips], len(layout.tips)
    texts = name_tips(layout, n, names, np.add.reduceat(masses[order], tip_starts))
    note = f"The last {tips:,} clusters (sizes in brackets)" * (tips < n)
    if cut and tips < n - cut.made:
        texts = _add_counts(texts, cut.clusters[order], tip_starts)
        note = f"The top {tips:,} branches (sizes in brackets)"
    if strips and tips == n > most:
        texts = []  # a few of the names would tell the reader nothing

    if (canvas := given) is None:
        size = _figure_size(texts, orientation, bool(values), len(strips))
        canvas = _canvas(axes_or_new(None, size), orientation, floor)
        if orientation == "circular":  # its labels are inside, so it needs no margins
            canvas.ax.set_position((0.02, 0.02, 0.96, 0.96))
            canvas.ax.set_in_layout(True)
    canvas.expect_labels(texts)
    highest = max(highest_link(merges), cut.level if cut else 0)
    canvas.frame(tips, highest, strips_depth(strips))
    pitch = _room(canvas, cut) / tips
    seen = draw_cut(canvas, merges, layout, cut, order, starts, pitch)
    if strips:
        draw_strips(canvas, strips, leaves[order], tip_starts)
    if entries := join_legends(list_sizes(cut, seen, masses) if cut else [], strips):
        title = None if strips else entries.pop(0)[0]
        captions, swatches = zip(*entries, strict=True)
        add_legend(canvas.ax, captions, swatches, title, **canvas.legend_place())
    font, step = font_for(pitch)
    canvas.name_leaves(texts, step, font)
    canvas.name_axes(note)
    if values:
        write_support(canvas, layout, values)
    keep_inside(canvas.ax)
    return canvas.ax


def _canvas(ax: Axes, orientation: str, floor: float) -> TreeAxes:
    if orientation == "circular":
        return CircularAxes(ax, floor)
    return TreeAxes(ax, orientation, floor)


def _room(canvas: TreeAxes, cut: Cut | None) -> float:
    """Return the points left for the leaves once a legend has taken its share."""
    return canvas.room() * (0.88 if canvas.upright and cut else 1)


def _legible_tips(
    canvas: TreeAxes | None, orientation: str, named: bool, cut: Cut | None
) -> tuple[int, int]:
    """Count the leaves to show without truncating, and the most that can be named."""
    if canvas is not None:
        fitting = int(_room(canvas, cut) / LEAST_PITCH)
        return fitting, fitting
    gain = _CIRCLE_GAIN if orientation == "circular" else 1
    usual = _MOST_NAMED_LEAVES if named else _MOST_LEAVES
    return gain * usual, gain * _MOST_NAMED_LEAVES


def _count_tips(
    merges: np.ndarray, cut: Cut | None, p: Any, usual: int, most: int
) -> int:
    """Decide how many leaves and contracted subtrees to show."""
    n, parts = len(merges) + 1, count_parts(merges)
    if p is not None:
        tips = max(min(as_count(p, "p"), n), parts)
    else:
        # Each tree of a forest takes a tip, and none of the others' room.
        tips = (n if n <= usual else min(_TRUNCATED_TIPS, usual * 3 // 4)) + parts - 1
    if cut is not None and cut.count() <= max(most, _MOST_LEAVES):
        tips = max(tips, n - cut.made)
    return max(tips, 2)


def _add_counts(
    texts: list[Any], in_order: np.ndarray, starts: np.ndarray
) -> list[Any]:
    """Add the number of clusters to the text of each tip that holds several."""
    is_first = (np.diff(in_order, prepend=-1) != 0) & (in_order >= 0)
    counts = np.add.reduceat(is_first, starts, dtype=np.intp)
    return [
        f"{count:,} clusters {text}" if count > 1 else text
        for text, count in zip(texts, counts, strict=True)
    ]


def _figure_size(
    texts: list[Any], orientation: str, has_support: bool, strips: int
) -> tuple[float, float]:
    """Return the inches of a new figure, with room for the labels and any legend."""
    pitch = 0.24 if has_support else 0.16
    along = min(len(texts), 2 * _MOST_NAMED_LEAVES) * pitch if texts else 7
    across, legend = text_inches(texts, FONT_SIZE) + 0.2 * strips, 1.5 * bool(strips)
    if orientation == "circular":
        side = max(along / 3.8, 5) + 2 * across + 0.5
        return side + 1.5 + legend, side
    if orientation in ("top", "bottom"):
        return max(along + 2, 7) + legend, 4.2 + across
    return 6.5 + across + legend, max(along + 1, 4)


def inertia(
    Z: ArrayLike | Suggestion,
    min_k: int = 2,
    max_k: int = 10,
    *,
    ax: Axes | None = None,
) -> Axes:
    """Draw the inertia that each further cluster gains, and mark the suggested k.

    Parameters
    ----------
    Z : array_like or Suggestion
        A Ward tree, or its suggestion by the rule "inertia" or "auto".
    min_k, max_k : int
        The candidates for a tree, as in `agglo.suggest_k`.
    ax : matplotlib.axes.Axes, optional
        By default a new figure is made.

    Returns
    -------
    matplotlib.axes.Axes

    Notes
    -----
    Takes O(n) time.

    Examples
    --------
    >>> from matplotlib.figure import Figure
    >>> Z = [[0, 1, 1.0, 2], [2, 3, 2.0, 2], [4, 5, 8.0, 4]]
    >>> ax = inertia(Z, ax=Figure().add_subplot())
    >>> [float(bar.get_height()) for bar in ax.patches]
    [8.0]
    """
    found = Z if isinstance(Z, Suggestion) else suggest_k(Z, "inertia", min_k, max_k)
    if "gain" not in found.evidence:
        raise ValueError('Pass a tree, or the result of suggest_k(Z, "inertia").')
    counts, gains = found.evidence["k"], found.evidence["gain"]
    chosen = counts == found.k
    within, between = (
        found.evidence[name][chosen][0] for name in ("within", "between")
    )

    ax = axes_or_new(ax, (6, 4))
    # Parting the trees of a forest gains infinitely much, so that bar tops the others.
    is_infinite = gains == np.inf
    tallest = 1.5 * gains.max(initial=0, where=~is_infinite) or 1
    colors = np.where(chosen, PALETTE[0], "#bbbbbb")
    bars = ax.bar(counts, np.where(is_infinite, tallest, gains), color=colors)
    if is_infinite.any():
        ax.bar_label(bars, np.where(is_infinite, "infinite", ""))
    note = f"Suggested: k = {found.k}"
    if 0 < between < np.inf:
        note += f"\n{between / (within + between):.0%} of inertia is between clusters"
    add_legend(ax, [note], [PALETTE[0]], loc="upper right")
    ax.xaxis.set_major_locator(MaxNLocator(15, integer=True, min_n_ticks=1))
    ax.set(xlabel="Number of clusters, k", ylabel="Inertia gained from k - 1 clusters")
    ax.set_xlim(counts[0] - 0.7, counts[-1] + 0.7)
    ax.margins(y=0.2)
    open_frame(ax)
    keep_inside(ax)
    return ax
