"""A tree with its cut, and the evidence for where to cut it."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike

from agglo._base.checks import as_count, as_weights, check_choice
from agglo.plot.branches import TreeAxes, legible_step
from agglo.plot.dendrograms import ORIENTATIONS, name_tips
from agglo.plot.palette import NEUTRAL, PALETTE, caption, cluster_color
from agglo.plot.style import (
    POINTS_PER_INCH,
    add_legend,
    axes_or_new,
    keep_inside,
    open_frame,
    text_inches,
)
from agglo.tree.flat import as_number, cut
from agglo.tree.forests import count_parts, highest_link, linked
from agglo.tree.layout import (
    Layout,
    from_floor,
    lay_out,
    leaf_order,
    link_clusters,
    strokes,
)
from agglo.tree.statistics import peak_heights
from agglo.tree.suggest import Suggestion, suggest_k
from agglo.tree.validate import as_leaf_labels, as_linkage

_FONT_SIZE, _SMALLEST_FONT = 9.0, 6.0
# A new figure grows to show this many named leaves; a larger tree is truncated.
_MOST_NAMED_LEAVES, _MOST_LEAVES, _TRUNCATED_TIPS = 150, 60, 30


def tree(
    Z: ArrayLike,
    k: int | None = None,
    *,
    height: float | None = None,
    labels: Any = None,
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
    labels : sequence of length n, optional
        The leaves' names, taken by position.
    p : int, optional
        Show only the last `p` clusters, each labelled with its size in brackets.
        By default a tree is truncated if its leaves would not be legible.
    orientation : {"top", "bottom", "left", "right"}
        The side on which the root stands.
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
    check_choice(orientation, "orientation", ORIENTATIONS)
    names = None if labels is None else as_leaf_labels(labels, n)
    masses = np.ones(n) if weights is None else as_weights(weights, n)
    clusters, level, fewest_tips = _cut(merges, k, height)
    ids = _cluster_ids(cluster_ids, 0 if clusters is None else clusters.max() + 1)

    if p is not None:
        tips = min(as_count(p, "p"), n)
    elif ax is None:
        most = _MOST_LEAVES if names is None else _MOST_NAMED_LEAVES
        tips = n if n <= most else _TRUNCATED_TIPS
    else:
        fitting = int(_room(TreeAxes(ax, orientation), level) / _SMALLEST_FONT / 1.15)
        tips = n if n <= fitting else min(_TRUNCATED_TIPS, fitting * 3 // 4)
    # Each tree of a forest takes a tip, and by default none of the others' room.
    parts = count_parts(merges)
    tips = tips + parts - 1 if p is None else max(tips, parts)
    layout = lay_out(merges, max(tips, fewest_tips))
    order, starts = leaf_order(merges)
    tip_sizes = np.add.reduceat(masses[order], starts[layout.tips])
    texts = name_tips(layout, n, names, tip_sizes)

    ax = axes_or_new(ax, _figure_size(texts, orientation))
    canvas = TreeAxes(ax, orientation, floor)
    top = canvas.frame(len(texts), max(highest_link(merges), level or 0))
    if clusters is None or level is None:
        canvas.draw_lines(*strokes(layout, top)[:2], "#444444", linewidths=1.2)
    else:
        owners = link_clusters(merges, layout, clusters[order], starts)
        _draw_clusters(canvas, layout, *owners, list(map(cluster_color, ids)), level)
        if k is None or _is_cut_by(merges, level, n - len(ids)):
            line = canvas.ax.axhline if canvas.upright else canvas.ax.axvline
            line(level + floor, color="#222222", linestyle="--", linewidth=0.9)
        _add_sizes(canvas, ids, np.bincount(clusters, masses))
    _annotate(canvas, texts, _room(canvas, level), truncated=len(texts) < n)
    return canvas.ax


def _cut(
    merges: np.ndarray, k: Any, height: Any
) -> tuple[np.ndarray | None, float | None, int]:
    """Return the leaves' clusters, the cut's height, and the tips that show it."""
    n = len(merges) + 1
    if k is None and height is None:
        return None, None, 2
    if k is None:
        level = np.clip(as_number(height, "height"), 0, highest_link(merges) * 1.05)
        clusters = cut(merges, height=height)
        undone = np.flatnonzero(peak_heights(merges) > height)
        made = int(undone[0]) if len(undone) else n - 1
    else:
        made = n - as_count(k, "k", 1, n)
        clusters = cut(merges, n - made, height=height)
        below = merges[:made, 2].max(initial=0)
        is_top = made == len(linked(merges))
        above = below * 1.1 if is_top else peak_heights(merges)[made:].min()
        level = below / 2 + above / 2
    return clusters, float(level), max(n - made, 2)


def _is_cut_by(merges: np.ndarray, level: float, made: int) -> bool:
    """Say whether a level from `_cut` parts the first merges from the rest, or ties."""
    below = merges[:made, 2].max(initial=0)
    return bool(below < level or (merges[made:, 2] >= below).all())


def _cluster_ids(given: Sequence[int] | None, count: int) -> list[int]:
    if given is not None and len(given) != count:
        raise ValueError(
            f"cluster_ids has {len(given)} numbers, but the cut has {count} clusters."
        )
    ids = range(count) if given is None else given
    return [as_count(number, "cluster_ids", 0) for number in ids]


def _draw_clusters(
    canvas: TreeAxes,
    layout: Layout,
    of_link: np.ndarray,
    of_child: np.ndarray,
    colors: list[str],
    level: float,
) -> None:
    """Draw the links in their clusters' colours."""
    links = [NEUTRAL if cluster < 0 else colors[cluster] for cluster in of_link]
    canvas.draw_links(layout, links, NEUTRAL, linewidths=1.2)
    # A cluster's stem is coloured up to the cut, so that a lone leaf shows too.
    link, side = np.nonzero((of_child >= 0) & (of_link < 0)[:, None])
    foot, head = layout.heights[link, 3 * side], layout.heights[link, 1]
    head = np.clip(level, np.minimum(foot, head), np.maximum(foot, head))
    places = np.repeat(layout.places[link, 3 * side, None], 2, axis=1)
    stems = [colors[cluster] for cluster in of_child[link, side]]
    canvas.draw_lines(places, np.column_stack([foot, head]), stems, linewidths=1.4)


def _add_sizes(canvas: TreeAxes, ids: list[int], sizes: np.ndarray) -> None:
    listed = np.argsort(ids)
    captions = [caption(ids[cluster], sizes[cluster]) for cluster in listed]
    colors = [cluster_color(ids[cluster]) for cluster in listed]
    # The legend keeps away from the leaves' labels.
    left = {"loc": "upper right", "bbox_to_anchor": (0, 1)}
    placement: dict[str, Any] = left if canvas.leaf_side == "right" else {}
    add_legend(canvas.ax, captions, colors, "Cluster", **placement)


def _room(canvas: TreeAxes, level: float | None) -> float:
    """Return the points left for the leaves once a legend has taken its share."""
    return canvas.room() * (0.88 if canvas.upright and level is not None else 1)


def _figure_size(texts: list[Any], orientation: str) -> tuple[float, float]:
    along = min(len(texts), 2 * _MOST_NAMED_LEAVES) * 0.16
    across = text_inches(texts, _FONT_SIZE)
    if orientation in ("top", "bottom"):
        return max(along + 2, 7), 4.2 + across
    return 6.5 + across, max(along + 1, 4)


def _annotate(canvas: TreeAxes, texts: list[Any], room: float, truncated: bool) -> None:
    pitch = room / len(texts)
    size = float(np.clip(pitch / 1.15, _SMALLEST_FONT, _FONT_SIZE))
    crowded = text_inches(texts, size) * POINTS_PER_INCH > 0.85 * pitch
    step = legible_step(len(texts), room * 1.001, size)
    canvas.label_tips(
        texts,
        step,
        labelsize=size,
        labelrotation=90 if canvas.upright and crowded else 0,
    )
    canvas.height_axis.set_label_text("Height")
    if truncated:
        canvas.leaf_axis.set_label_position(canvas.leaf_side)
        canvas.leaf_axis.set_label_text(
            f"The last {len(texts)} clusters (sizes in brackets)"
        )
    for side, spine in canvas.ax.spines.items():
        spine.set_visible(side == ("left" if canvas.upright else "bottom"))
    canvas.ax.grid(False)
    keep_inside(canvas.ax)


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
        A Ward tree, or a result of ``suggest_k(Z, "inertia", ...)``.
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
    if found.rule != "inertia":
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
