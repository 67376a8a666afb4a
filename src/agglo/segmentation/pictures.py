"""The pictures of a segmentation that need only its description."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from agglo._base.wording import one_line, show_share
from agglo.segmentation.model.description import Description

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def draw_profiles(description: Description, n: int, ax: "Axes | None") -> "Axes":
    from agglo.plot.segments import profiles

    lines = description.highlights(n, n // 3)
    effects = np.reshape([line.effects for line in lines], (-1, description.k))
    labels = [one_line(line.label) for line in lines]
    return profiles(
        effects, labels, description.record.sizes.tolist(), description.names, ax
    )


def draw_comparison(description: Description, n: int, ax: "Axes | None") -> "Axes":
    from agglo.plot.segments import comparison

    lines = description.highlights(n, (n + 2) // 3)
    return comparison(
        description.title,
        list(map(one_line, description.names)),
        list(map(show_share, description.record.shares)),
        [one_line(line.label) for line in lines],
        [list(map(one_line, [*line.figures, line.overall])) for line in lines],
        np.reshape([line.effects for line in lines], (-1, description.k)),
        sum(line.leads for line in lines),
        ax,
    )


def name_legend(ax: "Axes", title: str, names: Sequence[str]) -> None:
    """Give a legend a new title, and add a name to each numbered caption."""
    from agglo.plot.segments import named_caption

    if (legend := ax.get_legend()) is None:
        return
    heading = legend.get_title()
    heading.set_text(heading.get_text().replace("Cluster", title))
    for entry in legend.get_texts():
        if (number := entry.get_text().partition(" ")[0]).isdigit():
            entry.set_text(named_caption(entry.get_text(), names[int(number)]))
