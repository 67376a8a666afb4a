"""The rows and the columns of a heatmap, each with its order, names and strips."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from matplotlib.colors import to_hex

from agglo._base.wording import list_names
from agglo.plot.annotations import Annotation, Kind, read_annotations
from agglo.plot.heatmaps.names import Names, read_names
from agglo.plot.heatmaps.ordering import Ordering, Request, arrange
from agglo.plot.heatmaps.sides import Side
from agglo.plot.palette import CLUSTER_COLORS
from agglo.plot.strips import Strip, color_strips
from agglo.plot.style import Ruler

# A grouping of numbers with more values than this is surely a measurement.
_MOST_NUMBERED_BLOCKS = 30


@dataclass(frozen=True)
class Dimension:
    """The rows, or the columns, with all that is shown of them."""

    ordering: Ordering
    names: Names
    strips: list[Strip]
    cluster_colors: list[str]

    def side(self, ruler: Ruler) -> Side:
        has_tree = self.ordering.tree is not None
        return Side(self.names, self.ordering.blocks, has_tree, self.strips, ruler)


def read_dimensions(
    table: np.ndarray, of_rows: Request, of_columns: Request, colors: Any, missing: Any
) -> tuple[Dimension, Dimension]:
    """Order the rows and the columns, and colour the strips of both together."""
    row_strips, row_groups = _read_groups(of_rows)
    column_strips, column_groups = _read_groups(of_columns)
    rows = arrange(table, of_rows, row_groups)
    if column_groups is None and _follow(of_columns, of_rows):
        columns = rows if of_columns.split else replace(rows, blocks=0 * rows.blocks)
    else:
        columns = arrange(table.T, of_columns, column_groups)
    # Two different cuts need two titles.
    is_one_cut = columns.clusters is rows.clusters or None in (of_rows.k, of_columns.k)
    titles = ["Cluster"] * 2 if is_one_cut else ["Row cluster", "Column cluster"]
    row_strips = _cluster_strip(rows, titles[0]) + row_strips
    column_strips = _cluster_strip(columns, titles[1]) + column_strips
    strips = color_strips(row_strips + column_strips, colors, (), missing)
    return (
        _dimension(of_rows, rows, strips[: len(row_strips)]),
        _dimension(of_columns, columns, strips[len(row_strips) :]),
    )


def _follow(columns: Request, rows: Request) -> bool:
    """Say whether this is a distance table whose columns use the rows' order."""
    is_alike = columns.method == rows.method and columns.k in (None, rows.k)
    return rows.metric == "precomputed" and columns.linkage is True and is_alike


def _dimension(request: Request, ordering: Ordering, strips: list[Strip]) -> Dimension:
    names = read_names(request, ordering.order)
    colors = []
    # The tree takes the colours of the first strip, if they are all different.
    if ordering.clusters is not None and ordering.clusters.max() < CLUSTER_COLORS:
        labels, members = np.unique(ordering.clusters, return_index=True)
        colors = list(map(to_hex, strips[0].rgba[members[labels >= 0]]))
    return Dimension(ordering, names, strips, colors)


def _read_groups(request: Request) -> tuple[list[Annotation], np.ndarray | None]:
    """Return a side's annotations, and each row's block if a grouping makes them."""
    noun, split = request.noun, request.split
    count, index = request.count, request.index
    annotations = read_annotations(request.groups, count, index, f"{noun}_groups", noun)
    if isinstance(split, bool | None):
        return annotations, None
    argument, titles = f"{noun}_split", [each.title for each in annotations]
    if isinstance(split, str):
        if split not in titles:
            raise ValueError(
                f"{argument} is {split!r}, which is not a strip of {noun}_groups. "
                f"Its strips are: {list_names(titles) or 'none'}."
            )
        groupings = [annotations[titles.index(split)]]
    elif np.isscalar(split):
        raise ValueError(
            f"{argument} must be True, False, a strip's title or labels. To cut the "
            f"tree, pass {'column_' * (noun == 'column')}k={split!s}."
        )
    else:
        groupings = read_annotations(split, count, index, argument, noun)
        # A grouping gets a strip, whose legend names the blocks.
        annotations += [
            each
            for each in groupings
            if not any(np.array_equal(each.codes, a.codes) for a in annotations)
        ]
    for title, kind, levels, _ in groupings:
        if kind is Kind.CONTINUOUS and len(levels) > _MOST_NUMBERED_BLOCKS:
            raise ValueError(
                f"{argument} has {len(levels):,} different numbers in {title!r}, which "
                "are measurements rather than groups. Bin them first."
            )
    if not groupings:
        return annotations, None
    # Rows whose group is missing come last.
    codes = [np.where(a.codes < 0, len(a.levels), a.codes) for a in groupings]
    return annotations, np.unique(codes, axis=1, return_inverse=True)[1].ravel()


def _cluster_strip(ordering: Ordering, title: str) -> list[Annotation]:
    """Return the annotation that shows a cut, if there is one."""
    if (clusters := ordering.clusters) is None:
        return []
    levels, codes = np.unique(clusters, return_inverse=True)
    return [Annotation(title, Kind.CATEGORICAL, levels, codes)]
