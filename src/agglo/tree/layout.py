"""Where the leaves and links of a dendrogram go. `agglo.plot` draws them."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from agglo._core.tree import outline, walks
from agglo.tree.validate import as_linkage

# Tips are drawn at 5, 15, 25 and so on, as in SciPy.
SPACING = 10


class Layout(NamedTuple):
    """The part of a tree that is shown. Links come children first."""

    tips: np.ndarray  # leaves and contracted subtrees, from left to right
    rows: np.ndarray  # each link's row of Z
    places: np.ndarray  # each link's four corners along the leaves' axis
    heights: np.ndarray  # and their heights; a tip is at 0
    left_to_right: np.ndarray  # the link between each tip and the next
    link_of_tip: np.ndarray


def lay_out(
    tree: np.ndarray, tips: int | None = None, levels: int | None = None
) -> Layout:
    """Lay out a checked tree, or only its last `tips` clusters or top `levels`."""
    n = len(tree) + 1
    first_row = 0 if tips is None else n - min(max(tips, 1), n)
    nodes = outline.post_order(tree, first_row, n if levels is None else min(levels, n))
    return Layout(*outline.draw_links(tree, nodes))


def strokes(layout: Layout, top: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the places and heights of the lines to draw, and the link of each.

    A link of infinite height is not drawn. Each tree under it gets a stem to `top`.
    """
    is_drawn = layout.heights[:, 1] < np.inf
    if is_drawn.all():
        return layout.places, layout.heights, np.arange(len(is_drawn))
    link, side = np.nonzero((layout.heights[:, ::3] < np.inf) & ~is_drawn[:, None])
    places = np.repeat(layout.places[link, 3 * side, None], 4, axis=1)
    heights = np.full(places.shape, top)
    heights[:, 0] = layout.heights[link, 3 * side]
    return (
        np.concatenate([layout.places[is_drawn], places]),
        np.concatenate([layout.heights[is_drawn], heights]),
        np.concatenate([np.flatnonzero(is_drawn), link]),
    )


def swap_children(tree: np.ndarray, swapped: np.ndarray) -> np.ndarray:
    """Return a copy of `tree` with the children exchanged in the rows marked True."""
    result = tree.copy()
    result[:, :2] = np.where(swapped[:, None], tree[:, 1::-1], tree[:, :2])
    return result


def node_sizes(tree: np.ndarray, nodes: np.ndarray) -> np.ndarray:
    """Count the leaves under each of `nodes`."""
    rows = nodes - len(tree) - 1
    return np.where(rows < 0, 1, tree[np.maximum(rows, 0), 3]).astype(np.intp)


def child_sizes(tree: np.ndarray) -> np.ndarray:
    """Count the leaves under the left and the right child of each row."""
    return node_sizes(tree, tree[:, :2].astype(np.intp))


def node_heights(tree: np.ndarray, nodes: np.ndarray) -> np.ndarray:
    """Return the height of each of `nodes`; a leaf's is 0."""
    rows = nodes - len(tree) - 1
    return np.where(rows < 0, 0.0, tree[np.maximum(rows, 0), 2])


def leaf_order(tree: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return a checked tree's leaves from left to right, and where each node starts."""
    n, starts = len(tree) + 1, walks.leaf_starts(tree)
    order = np.empty(n, np.int32)
    order[starts[:n]] = np.arange(n, dtype=np.int32)
    return order, starts


def hidden_merges(tree: np.ndarray, layout: Layout) -> np.ndarray:
    """Return (place, height) for each merge below the top of a contracted subtree."""
    n, starts = len(tree) + 1, walks.leaf_starts(tree)
    hidden = np.ones(2 * n - 1, bool)
    hidden[:n] = hidden[layout.tips] = hidden[n + layout.rows] = False
    hidden[n:] &= tree[:, 2] < np.inf
    tip = np.searchsorted(starts[layout.tips], starts[hidden], side="right") - 1
    return np.column_stack([SPACING * (tip + 0.5), tree[hidden[n:], 2]])


def link_clusters(
    tree: np.ndarray, layout: Layout, clusters: np.ndarray, starts: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the cluster of each link and of its two children; -1 if it spans several.

    `clusters` labels the leaves from left to right; `starts` is from `leaf_order`.
    """
    children = tree[layout.rows, :2].astype(np.intp)
    first = clusters[starts[children]]
    last = clusters[starts[children] + node_sizes(tree, children) - 1]
    links = np.where(first[:, 0] == last[:, 1], first[:, 0], -1)
    return links, np.where(first == last, first, -1)


def color_runs(layout: Layout, threshold: float) -> np.ndarray:
    """Number each unbroken run of links below `threshold`; the others get -1."""
    below = layout.heights[layout.left_to_right, 1] < threshold
    ended = np.zeros(len(below), np.intp)
    np.cumsum(below[:-1] & ~below[1:], out=ended[1:])
    runs = np.empty_like(ended)
    runs[layout.left_to_right] = np.where(below, ended, -1)
    return runs


def from_floor(tree: np.ndarray) -> tuple[np.ndarray, float]:
    """Return the tree with heights measured from the floor, and the floor.

    The floor is the height at which the leaves are drawn. It is usually 0. For negated
    similarities, it is below the lowest merge by a tenth of the range of the heights.
    """
    if (lowest := float(tree[:, 2].min())) >= 0:
        return tree, 0.0
    span = float(tree[tree[:, 2] < np.inf, 2].max()) - lowest
    floor = lowest - 0.1 * (span or -lowest)
    return tree - [0, 0, floor, 0], floor


def leaves_list(Z: ArrayLike) -> np.ndarray:
    """Return the leaves of the linkage matrix `Z` from left to right, in O(n) time.

    Examples
    --------
    >>> leaves_list([[0, 1, 1.0, 2], [2, 3, 2.0, 3]])
    array([2, 0, 1], dtype=int32)
    """
    return leaf_order(as_linkage(Z))[0]
