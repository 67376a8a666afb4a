"""A cut as `plot.tree` shows it: coloured branches, a dashed line and a legend."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from agglo._base.checks import as_count
from agglo.plot.branches import TreeAxes, width_for
from agglo.plot.palette import NEUTRAL, caption, cluster_color
from agglo.tree.flat import as_number, cut, rows_below_cut
from agglo.tree.forests import highest_link, linked
from agglo.tree.layout import SPACING, Layout, link_clusters
from agglo.tree.statistics import peak_heights

# The names and colours of a legend. A heading has no colour.
Entries = list[tuple[str, str | None]]


class Cut(NamedTuple):
    """The clusters of a tree, and the height of the cut."""

    clusters: np.ndarray  # each leaf's cluster, or -1
    ids: np.ndarray  # the number shown for each cluster; the last is -1
    level: float
    has_line: bool  # False if no height gives these clusters
    made: int  # the number of merges before the first one that the cut undoes

    def within(self, branch: np.ndarray, leaves: np.ndarray, rows: np.ndarray) -> "Cut":
        """Restrict the cut to a result of `take_branch`."""
        level = min(self.level, highest_link(branch) * 1.1)
        has_line = self.has_line and level == self.level
        made = int(np.searchsorted(rows, self.made))
        return Cut(self.clusters[leaves], self.ids, level, has_line, made)

    def count_clusters(self) -> int:
        """Count the clusters."""
        return int(np.count_nonzero(np.bincount(self.clusters + 1)[1:]))


def make_cut(
    tree: np.ndarray, k: Any, height: Any, min_size: int, ids: Sequence[int] | None
) -> Cut | None:
    """Cut a validated tree for `plot.tree`.

    Return None if neither `k` nor `height` is given.
    """
    if k is None and height is None:
        if min_size != 1:
            raise ValueError("min_size needs a cut. Pass k or height too.")
        _cluster_ids(ids, 0)
        return None
    if k is None:
        level = np.clip(as_number(height, "height"), 0, highest_link(tree) * 1.05)
        clusters = cut(tree, height=height, min_size=min_size)
        undone = np.flatnonzero(peak_heights(tree) > height)
        made, has_line = int(undone[0]) if len(undone) else len(tree), True
    else:
        k = as_count(k, "k", 1, len(tree) + 1)
        clusters = cut(tree, k, height=height, min_size=min_size)
        (made,) = rows_below_cut(tree, [k], min_size)
        below = tree[:made, 2].max(initial=0)
        is_top = made == len(linked(tree))
        above = below * 1.1 if is_top else peak_heights(tree)[made:].min()
        level = below / 2 + above / 2
        if min_size > 1:  # a small cluster may have been kept whole above the level
            at_level = cut(tree, height=level, min_size=min_size)
            has_line = np.array_equal(at_level, clusters)
        else:  # if heights are tied, the line still shows about where the cut is
            has_line = bool(below < level or (tree[made:, 2] >= below).all())
    numbers = _cluster_ids(ids, clusters.max() + 1)
    return Cut(clusters, numbers, float(level), has_line, made)


def _cluster_ids(given: Sequence[int] | None, count: int) -> np.ndarray:
    if given is None:
        return np.append(np.arange(count), -1)
    if len(given) != count:
        raise ValueError(
            f"cluster_ids has {len(given)} numbers, but the cut has {count} clusters."
        )
    return np.array([*(as_count(number, "cluster_ids", 0) for number in given), -1])


def draw_cut(
    canvas: TreeAxes,
    tree: np.ndarray,
    layout: Layout,
    cut: Cut | None,
    order: np.ndarray,
    starts: np.ndarray,
    pitch: float,
) -> np.ndarray:
    """Draw the links in their clusters' colours; return the clusters that can be seen.

    `order` and `starts` are from `leaf_order`. The tips are `pitch` points apart.
    """
    # In a crowded tree only the wide links, which show its shape, have room to be bold.
    spans = (layout.places[:, 3] - layout.places[:, 0]) / SPACING
    widths = width_for(pitch * np.sqrt(spans))
    if cut is None:
        canvas.draw_links(layout, ["#444444"] * len(widths), NEUTRAL, widths)
        return np.empty(0, np.intp)
    of_link, of_child = link_clusters(tree, layout, cut.clusters[order], starts)
    seen = np.unique(of_child).tolist()
    colors = {cluster: cluster_color(cut.ids[cluster]) for cluster in (-1, *seen)}
    links = [colors[cluster] for cluster in of_link.tolist()]
    canvas.draw_links(layout, links, NEUTRAL, widths)
    # A cluster's stem is coloured up to the cut, so that a cluster of one leaf also
    # shows its colour.
    link, side = np.nonzero((of_child >= 0) & (of_link < 0)[:, None])
    foot, head = layout.heights[link, 3 * side], layout.heights[link, 1]
    head = np.clip(cut.level, np.minimum(foot, head), np.maximum(foot, head))
    places = np.repeat(layout.places[link, 3 * side, None], 2, axis=1)
    stems = [colors[cluster] for cluster in of_child[link, side].tolist()]
    heights = np.column_stack([foot, head])
    canvas.draw_lines(places, heights, stems, linewidths=widths[link] + 0.2)
    if cut.has_line:
        canvas.draw_level(cut.level, color="#222222", linestyle="--", linewidth=0.9)
    return np.array([cluster for cluster in seen if cluster >= 0], np.intp)


def list_sizes(cut: Cut, seen: np.ndarray, masses: np.ndarray) -> Entries:
    """List the clusters `seen` with their sizes, or a summary if some are hidden."""
    sizes = np.roll(np.bincount(cut.clusters + 1, masses, len(cut.ids)), -1)
    entries: Entries = [(caption(-1, sizes[-1]), NEUTRAL)] if sizes[-1] else []
    if len(seen) < (count := cut.count_clusters()):
        figures = np.quantile(sizes[:-1][sizes[:-1] > 0], [0, 0.5, 1])
        for name, size in zip(("Smallest", "Median", "Largest"), figures, strict=True):
            entries.append((caption(name, size), "none"))
        return [(f"{count:,} clusters", None), *entries]
    for cluster in seen[np.argsort(cut.ids[seen])].tolist():
        number = cut.ids[cluster]
        entries.append((caption(number, sizes[cluster]), cluster_color(number)))
    return [("Cluster", None), *entries]
