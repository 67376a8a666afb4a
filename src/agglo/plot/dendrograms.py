"""SciPy's `dendrogram`. It imports matplotlib only to draw."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import compress
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from agglo._base.checks import check_choice
from agglo.tree.flat import as_number
from agglo.tree.forests import highest_link
from agglo.tree.layout import (
    Layout,
    color_runs,
    from_floor,
    hidden_merges,
    lay_out,
    node_heights,
    node_sizes,
    swap_children,
)
from agglo.tree.validate import as_leaf_labels, as_linkage

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from agglo.plot.branches import TreeAxes

ORIENTATIONS = ("top", "bottom", "left", "right")
_ORDERS = (True, "ascending", "descending")
_DEFAULT_LINK_COLORS = tuple(f"C{index}" for index in range(1, 10))
_link_colors = _DEFAULT_LINK_COLORS
# SciPy's defaults. Each key is the largest number of leaves for which its value is
# used.
_FONT_SIZES = {20: 12, 30: 10, 50: 8, 85: 6, np.inf: 5}
_ROTATIONS = {20: 0, 40: 45, np.inf: 90}
# matplotlib takes a millisecond or two for each label, even if the labels overlap.
_ALWAYS_LABELLED = 2000
_LABEL_PAD_INCHES = 0.15
# This many rows are converted to Python lists in about a millisecond.
_BAND = 10_000


def set_link_color_palette(palette: Sequence[str] | None) -> None:
    """Set the colours that later calls of `dendrogram` give to clusters.

    Parameters
    ----------
    palette : list or tuple of str, or None
        Matplotlib colours, used in turn. None restores the default.

    Examples
    --------
    >>> set_link_color_palette(["teal", "orange"])
    >>> dendrogram([[0, 1, 1.0, 2], [2, 3, 2.0, 3]], no_plot=True)["color_list"]
    ['teal', 'C0']
    >>> set_link_color_palette(None)
    """
    global _link_colors
    colors = _DEFAULT_LINK_COLORS if palette is None else palette
    if not isinstance(colors, list | tuple) or not all(
        isinstance(color, str) for color in colors
    ):
        raise TypeError(f"palette must be a list or tuple of strings, not {palette!r}.")
    if not colors:
        raise ValueError("palette is empty. Pass None to restore the default.")
    _link_colors = tuple(colors)


def dendrogram(
    Z: ArrayLike,
    p: int = 30,
    truncate_mode: str | None = None,
    color_threshold: float | str | None = None,
    get_leaves: bool = True,
    orientation: str = "top",
    labels: Any = None,
    count_sort: bool | str = False,
    distance_sort: bool | str = False,
    show_leaf_counts: bool = True,
    no_plot: bool = False,
    no_labels: bool = False,
    leaf_font_size: float | None = None,
    leaf_rotation: float | None = None,
    leaf_label_func: Callable[[int], Any] | None = None,
    show_contracted: bool = False,
    link_color_func: Callable[[int], str] | None = None,
    ax: Axes | None = None,
    above_threshold_color: str = "C0",
) -> dict[str, Any]:
    """Draw a tree, with the arguments and results of SciPy's function.

    Parameters
    ----------
    Z : array_like, shape (n - 1, 4)
        A linkage matrix.
    p : int
        How much to show, if `truncate_mode` is set.
    truncate_mode : {None, "lastp", "level"}
        Show only the last `p` clusters, or only `p` levels below the root.
    color_threshold : float, optional
        Each subtree below this height gets its own colour. The default is 0.7 of the
        greatest finite height.
    get_leaves : bool
        If False, the result's ``leaves`` is None.
    orientation : {"top", "bottom", "left", "right"}
        The side on which the root is drawn.
    labels : sequence of length n, optional
        The observations' names, taken by position and shown as plain text.
    count_sort, distance_sort : {False, True, "ascending", "descending"}
        Order each pair of children by size, or else by height.
    show_leaf_counts : bool
        Label a contracted subtree with its size.
    no_plot : bool
        Only compute the result. Matplotlib is then not imported.
    no_labels : bool
        Leave the labels out of the picture.
    leaf_font_size, leaf_rotation : float, optional
        In points and degrees. The defaults depend on the number of leaves.
    leaf_label_func : callable, optional
        Gives the label for the number of a leaf or contracted subtree.
    show_contracted : bool
        Mark the heights of the merges inside contracted subtrees.
    link_color_func : callable, optional
        Gives the colour, as a string, for the number of a link's cluster.
    ax : matplotlib.axes.Axes, optional
        The default is pyplot's current axes.
    above_threshold_color : str
        The colour of links at or above `color_threshold`.

    Returns
    -------
    dict of lists
        For each link, ``icoord`` and ``dcoord`` (its corners' places and heights)
        and ``color_list``. For each leaf from left to right, ``leaves`` (its
        number), ``ivl`` (its label) and ``leaves_color_list``. A forest's trees are
        drawn separately. Its links of infinite height are neither drawn nor listed.

    See Also
    --------
    agglo.plot.tree : Colours the clusters of a cut, and truncates if needed.

    Notes
    -----
    Takes O(n) time and memory, at any depth.

    Examples
    --------
    >>> Z = [[0, 1, 1.0, 2], [2, 3, 2.0, 3]]
    >>> dendrogram(Z, labels=["a", "b", "c"], no_plot=True)["ivl"]
    ['c', 'a', 'b']
    """
    check_choice(orientation, "orientation", ORIENTATIONS)
    if labels is not None and np.ndim(Z) == 2:
        labels = as_leaf_labels(labels, np.shape(Z)[0] + 1)
    tree, floor = from_floor(as_linkage(Z, negated=True))
    tree = _sort_children(tree, count_sort, distance_sort)
    layout = _truncate(tree, truncate_mode, p)
    highest = highest_link(tree)

    tips = layout.tips.tolist()
    if leaf_label_func is not None:
        texts = [leaf_label_func(tip) for tip in tips]
    else:
        sizes = node_sizes(tree, layout.tips) if show_leaf_counts else None
        texts = name_tips(layout, len(tree) + 1, labels, sizes)
    if link_color_func is not None:
        colors = [link_color_func(row + len(tree) + 1) for row in layout.rows.tolist()]
        if wrong := [color for color in colors if not isinstance(color, str)]:
            raise TypeError(f"link_color_func must return a string, not {wrong[0]!r}.")
    else:
        if floor and isinstance(color_threshold, Real):
            color_threshold = float(color_threshold) - floor
        colors = _color_links(layout, color_threshold, highest, above_threshold_color)

    if not no_plot:
        canvas = _tree_axes(ax, orientation, floor)
        top = canvas.frame(len(tips), highest)
        canvas.draw_links(layout, colors, above_threshold_color)
        if show_contracted:
            canvas.draw_marks(hidden_merges(tree, layout), top)
        _label(canvas, [] if no_labels else texts, leaf_font_size, leaf_rotation)
    drawn = layout.heights[:, 1] < np.inf
    return {
        "icoord": _as_lists(layout.places[drawn]),
        "dcoord": _as_lists(layout.heights[drawn] + floor),
        "ivl": texts,
        "leaves": tips if get_leaves else None,
        "color_list": list(compress(colors, drawn.tolist())),
        "leaves_color_list": (
            [colors[link] for link in layout.link_of_tip.tolist()] if colors else [None]
        ),
    }


def _as_lists(rows: np.ndarray) -> list[list[float]]:
    """Return `rows.tolist()`, converting a few rows at a time so that Ctrl-C works."""
    lists = []
    for top in range(0, len(rows), _BAND):
        lists += rows[top : top + _BAND].tolist()
    return lists


def name_tips(
    layout: Layout, n: int, labels: list[Any] | None, sizes: np.ndarray | None
) -> list[Any]:
    """Label leaves by name or number, and contracted subtrees by size or not at all."""
    tips = layout.tips.tolist()
    if labels is None:
        texts = [str(tip) for tip in tips]  # unlike map, Ctrl-C can stop this
    else:
        texts = [labels[tip] if tip < n else "" for tip in tips]
    for place in np.flatnonzero(layout.tips >= n):
        texts[place] = "" if sizes is None else f"({sizes[place]:.10g})"
    return texts


def _sort_children(tree: np.ndarray, by_count: Any, by_height: Any) -> np.ndarray:
    for name, order in (("count_sort", by_count), ("distance_sort", by_height)):
        if np.ndim(order) or order not in (None, False, *_ORDERS):
            raise ValueError(
                f'{name} must be False, True, "ascending" or "descending", '
                f"not {order!r}."
            )
    for order, measure in ((by_count, node_sizes), (by_height, node_heights)):
        if order in _ORDERS:
            left, right = measure(tree, tree[:, :2].astype(np.intp)).T
            return swap_children(tree, (left > right) != (order == "descending"))
    return tree


def _truncate(tree: np.ndarray, mode: str | None, p: Any) -> Layout:
    if not isinstance(p, Real):
        raise TypeError(f"p must be a number, not {p!r}.")
    if mode is not None:
        check_choice(mode, "truncate_mode", ("lastp", "level", "mtica", "none"))
    count = int(min(as_number(float(p), "p"), len(tree) + 1))
    if mode == "lastp" and count != 0:
        return lay_out(tree, tips=count)
    if mode in ("level", "mtica") and count > 0:
        return lay_out(tree, levels=count)
    return lay_out(tree)


def _color_links(
    layout: Layout, threshold: Any, highest: float, above: str
) -> list[str]:
    if threshold is None or (isinstance(threshold, str) and threshold == "default"):
        threshold = highest * 0.7
    runs = color_runs(layout, as_number(threshold, "color_threshold"))
    choices = [*_link_colors, above]
    picks = np.where(runs < 0, -1, runs % (len(choices) - 1))
    return [choices[pick] for pick in picks.tolist()]


def _tree_axes(ax: Axes | None, orientation: str, floor: float) -> TreeAxes:
    from agglo.plot.branches import TreeAxes

    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.gca()
    return TreeAxes(ax, orientation, floor)


def _label(
    canvas: TreeAxes, texts: list[Any], size: float | None, rotation: float | None
) -> None:
    from matplotlib.text import Text

    from agglo.plot.branches import legible_step
    from agglo.plot.style import keep_inside, text_inches

    def default(table: dict[float, int]) -> int:
        return next(value for most, value in table.items() if len(texts) <= most)

    size = default(_FONT_SIZES) if size is None else size
    if rotation is None:
        rotation = default(_ROTATIONS) if canvas.upright else 0
    rotation = Text(rotation=rotation).get_rotation()  # it may be "vertical"
    is_crowded = len(texts) > max(_ALWAYS_LABELLED, canvas.room())
    step = legible_step(len(texts), canvas.room(), default(_FONT_SIZES))
    step = step if is_crowded else 1
    canvas.label_tips(texts, step, labelsize=size, labelrotation=rotation)
    # Measuring every label is slow, and short labels always fit in the figure.
    if text_inches(texts[::step], size) + _LABEL_PAD_INCHES > canvas.margin():
        keep_inside(canvas.ax)
