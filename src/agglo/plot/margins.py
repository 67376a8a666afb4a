"""What stands along one side of a heatmap: a tree, colour strips and names."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba_array

from agglo._base.checks import as_count
from agglo._base.metrics import metric_name
from agglo._base.points import undefined_rows
from agglo._base.wording import list_names
from agglo.plot.branches import TreeAxes, legible_step
from agglo.plot.palette import NEUTRAL, Groups, as_groups, cluster_color
from agglo.plot.style import POINTS_PER_INCH, text_inches, write_ticks
from agglo.tables.alignment import align
from agglo.tables.frames import column_names, is_dask, row_index, to_pandas
from agglo.tree.flat import cut
from agglo.tree.forests import highest_link
from agglo.tree.layout import from_floor, lay_out, leaf_order, link_clusters, strokes
from agglo.tree.validate import as_linkage

FONT_SIZE = 8
IMAGE_STYLE: dict[str, Any] = {
    "aspect": "auto",
    "interpolation": "none",
    "origin": "upper",
}
# In inches.
_TREE, _STRIP, _LINE = 1.1, 0.18, 0.14
# A new figure grows to name this many rows or columns; of more, it names a few.
_MOST_NAMES, _FEW_NAMES = 120, 25


class Margin:
    """The tree, colour strips and names of the rows, or of the columns."""

    def __init__(self, kind: str, count: int, names: Any) -> None:
        self.kind, self.count = kind, count
        self.index = names
        self.names = None if names is None else list(names)
        self.root = "left" if kind == "row" else "top"
        self.order = self.starts = np.arange(count)
        self.tree: np.ndarray | None = None
        self.clusters: np.ndarray | None = None
        self.strips: list[tuple[str, Groups]] = []

    def arrange(self, given: Any, table: np.ndarray, options: dict[str, Any]) -> None:
        """Take the tree that was given, or build one, or do without."""
        if given is False or (given is True and self.count < 2):
            return
        if given is True or given is None:
            from agglo.builders import linkage

            self._check_directions(table, metric_name(options["metric"]))
            try:
                given = linkage(table, **options)
            except ValueError as error:
                if self.kind == "column":
                    error.add_note("In the tree of the columns, y is X transposed.")
                raise
        self.tree = as_linkage(given, f"{self.kind}_linkage", negated=True)
        if len(self.tree) + 1 != self.count:
            raise ValueError(
                f"{self.kind}_linkage has {len(self.tree) + 1} leaves, but X has "
                f"{self.count} {self.kind}s."
            )
        self.order, self.starts = leaf_order(self.tree)

    def _check_directions(self, table: np.ndarray, metric: str) -> None:
        """Refuse by name a constant row or column, which correlates with nothing."""
        flags, how = undefined_rows(table, metric)
        if not (undefined := np.flatnonzero(flags).tolist()):
            return
        names = undefined if self.names is None else [self.names[i] for i in undefined]
        many = len(names) > 1
        raise ValueError(
            f"The {metric} distance is undefined for {self.kind}{'s' * many} "
            f"{list_names(names, 5)} of X, whose values are all "
            f"{how}. Drop {'them' if many else 'it'}, choose another metric, or pass "
            f"{self.kind}_linkage=False."
        )

    def cut(self, k: int) -> None:
        """Colour the tree by `k` clusters, and add their strip."""
        if self.tree is None:
            raise ValueError(f"k needs a tree of the {self.kind}s, but there is none.")
        self.clusters = cut(self.tree, as_count(k, "k", 1, self.count))
        self.strips.append(("Cluster", as_groups(self.clusters, self.count, "k")))

    def add_strips(self, groups: Any, first_color: int) -> int:
        """Add a strip for each labelling; return the next unused colour."""
        if groups is None:
            return first_color
        argument = f"{self.kind}_groups"
        if column_names(groups) is not None:
            groups = _columns_of(groups, argument)
        elif not isinstance(groups, Mapping):
            title = getattr(groups, "name", None)
            groups = {"Group" if title in (None, "") else title: groups}
        for title, labels in groups.items():
            labels = align(labels, self.index, argument, self.kind)
            strip = as_groups(labels, self.count, argument, first_color)
            self.strips.append((str(title), strip))
            first_color += len(strip.names)
        return first_color

    def bands(self) -> list[float]:
        """Return the thickness of the tree and of the strips, those that exist."""
        sizes = [_TREE * (self.tree is not None), _STRIP * len(self.strips)]
        return [size for size in sizes if size]

    def name_inches(self) -> float:
        """Return the room that the names need across this margin."""
        return text_inches(self.names or [self.count], FONT_SIZE)

    def inches(self, usual: float) -> float:
        """Return the length that the image needs along this margin."""
        named = self.names is not None and self.count <= _MOST_NAMES
        return max(self.count * _LINE, min(self.count * 0.5, usual)) if named else usual

    def draw(self, panels: list[Axes]) -> None:
        """Fill the axes that match `bands`."""
        if self.tree is not None:
            self._draw_tree(TreeAxes(panels[0], self.root), from_floor(self.tree)[0])
        if self.strips:
            self._draw_strips(TreeAxes(panels[-1], self.root))

    def _draw_tree(self, canvas: TreeAxes, tree: np.ndarray) -> None:
        layout = lay_out(tree)
        top = canvas.frame(self.count, highest_link(tree))
        places, heights, links = strokes(layout, top)
        owners = np.full(len(tree), -1)
        if self.clusters is not None:
            in_order = self.clusters[self.order]
            owners, _ = link_clusters(tree, layout, in_order, self.starts)
        # One broken line for each colour is much faster to draw than a line a link.
        points = np.full((len(links), 5, 2), np.nan)
        points[:, :4] = canvas.points(places, heights)
        palette = np.array([*map(cluster_color, range(owners.max() + 1)), NEUTRAL])
        colors, width = palette[owners[links]], 0.9 if self.count < 300 else 0.5
        for color in np.unique(colors):
            line = points[colors == color].reshape(-1, 2).T
            canvas.ax.plot(*line, color=color, linewidth=width)
        canvas.leaf_axis.set_inverted(not canvas.upright)
        canvas.ax.set_axis_off()

    def _draw_strips(self, canvas: TreeAxes) -> None:
        titles = [title for title, _ in self.strips]
        image = np.array(
            [to_rgba_array(g.colors)[g.codes[self.order]] for _, g in self.strips]
        )
        image = image if canvas.upright else image.swapaxes(0, 1)
        canvas.ax.imshow(image, **IMAGE_STYLE)
        canvas.leaf_axis.set_ticks([])
        _name_ticks(canvas.ax, not canvas.upright, range(len(titles)), titles)

    def label(self, ax: Axes, inches: float) -> None:
        """Name as many rows or columns of the image as can be read."""
        step = legible_step(self.count, inches * POINTS_PER_INCH, FONT_SIZE)
        if step > 1 and self.names is None:
            places = range(0)  # some of the row numbers would tell the reader nothing
        elif step > 2:
            places = range(0, self.count, max(step, self.count // _FEW_NAMES))
        else:
            places = range(0, self.count, step)
        names = range(self.count) if self.names is None else self.names
        texts = [str(names[self.order[place]]) for place in places]
        _name_ticks(ax, self.kind == "column", places, texts)


def _columns_of(groups: Any, argument: str) -> dict[Any, Any]:
    """Return a table's columns, with its index only if it has one of its own."""
    columns = to_pandas(groups, argument).items()
    if row_index(groups) is None and not is_dask(groups):
        return {title: series.to_numpy() for title, series in columns}
    return dict(columns)


def _name_ticks(ax: Axes, below: bool, places: range, texts: list[str]) -> None:
    if not below:
        ax.yaxis.tick_right()
    axis = ax.xaxis if below else ax.yaxis
    write_ticks(
        axis, places, texts, length=0, labelsize=FONT_SIZE, labelrotation=90 * below
    )
    ax.set_frame_on(False)
    ax.grid(False)
