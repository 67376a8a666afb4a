"""Strips of colour under the leaves of `plot.tree`."""

from typing import Any

import numpy as np

from agglo.plot.annotations import read_annotations
from agglo.plot.branches import TreeAxes
from agglo.plot.cuts import Cut, Entries
from agglo.plot.palette import CLUSTER_COLORS, cluster_color
from agglo.plot.strips import Strip, color_strips, legend_entries
from agglo.plot.style import LEGEND_ENTRIES
from agglo.tables.frames import row_index
from agglo.tree.layout import SPACING

# A strip's thickness as a share of the tree's height, and the space before it as a
# share of that thickness.
_THICKNESS, _SPACE = 0.055, 0.15
# A strip is drawn in at most this many cells, which is finer than a printed page.
_MOST_CELLS = 6000


def read_strips(
    groups: Any, colors: Any, n: int, labels: Any, cut: Cut | None
) -> list[Strip]:
    """Colour the `groups` of `n` leaves, with colours that the cut does not use."""
    index = labels if hasattr(labels, "get_indexer") else row_index(labels)
    annotations = read_annotations(groups, n, index, "groups", "observation")
    used = [] if cut is None else [*map(cluster_color, cut.ids[:CLUSTER_COLORS])]
    return color_strips(annotations, colors, used)


def strips_depth(strips: list[Strip]) -> float:
    """Return the room that the strips need, as a share of the tree's height."""
    return _THICKNESS * len(strips)


def draw_strips(
    canvas: TreeAxes, strips: list[Strip], leaves: np.ndarray, tip_starts: np.ndarray
) -> None:
    """Draw strips for the `leaves`, which are listed from left to right.

    The leaves of a contracted subtree share its width. They are sorted by colour, so
    that the reader sees each group's share.
    """
    n, tips = len(leaves), len(tip_starts)
    bounds = np.append(tip_starts, n)
    # Narrow cells also let a strip follow a circle.
    per_tip = _MOST_CELLS // tips if tips < n else 360 // tips + 1
    edges = np.linspace(0, tips, min(tips * max(per_tip, 1), _MOST_CELLS) + 1)
    shown = np.interp((edges[1:] + edges[:-1]) / 2, np.arange(tips + 1), bounds)
    tip_of = np.repeat(np.arange(tips), np.diff(bounds))
    thickness = _THICKNESS * canvas.top
    for number, strip in enumerate(strips):
        ordered = leaves[np.lexsort((strip.codes[leaves], tip_of))]
        cells = strip.rgba[ordered[shown.astype(np.intp)]]
        heights = -thickness * np.array([number + _SPACE, number + 1])
        corners = canvas.points(*np.meshgrid(SPACING * edges, heights))
        canvas.ax.pcolormesh(*np.moveaxis(corners, 2, 0), cells[None], rasterized=True)
        canvas.name_strip(strip.title, heights.mean())


def join_legends(first: Entries, strips: list[Strip]) -> Entries:
    """List a cut's entries and then the strips'. Long lists share the room equally."""
    parts = [list(zip(*legend_entries([strip]), strict=True)) for strip in strips]
    parts = [part for part in (first, *parts) if part]
    most = max(map(len, parts), default=0)
    # A useful list has at least a heading, one level, and the count of the others.
    while most > 3 and sum(min(len(part), most) for part in parts) > LEGEND_ENTRIES:
        most -= 1
    joined: Entries = []
    for part in parts:
        rest = (f"and {len(part) - most + 1:,} more", "none")
        joined += part if len(part) <= most else [*part[: most - 1], rest]
    return joined
