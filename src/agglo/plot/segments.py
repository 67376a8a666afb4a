"""Segments side by side: how each differs from the whole."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes

from agglo.plot.palette import NEUTRAL, caption, cluster_color
from agglo.plot.style import (
    add_legend,
    axes_or_new,
    keep_inside,
    open_frame,
    plain_text,
    text_inches,
)

_LONGEST_NAME = 40


def profiles(
    effects: np.ndarray, traits: Sequence[str], sizes: Sequence[int], ax: Axes | None
) -> Axes:
    """Draw a line for each trait, with a dot for each segment.

    `effects[i, j]` is how far segment j lies from the whole on trait i, in overall
    standard deviations.
    """
    names = [x if len(x) <= _LONGEST_NAME else f"{x[:20]}…{x[-19:]}" for x in traits]
    ax = axes_or_new(ax, (6.5 + text_inches(names, 10), 1.5 + 0.3 * max(len(names), 5)))
    lines, colors = np.arange(len(names)), list(map(cluster_color, range(len(sizes))))
    # Staggered, so that equal values do not hide each other.
    offsets = 0.4 * ((np.arange(len(sizes)) + 0.5) / len(sizes) - 0.5)
    for values, offset, color in zip(effects.T, offsets, colors, strict=True):
        ax.scatter(values, lines + offset, s=36, color=color, linewidths=0, zorder=3)
    ax.axvline(0, color=NEUTRAL, linewidth=1)
    ax.set_yticks(lines, names, **plain_text())
    ax.set_ylim(max(len(names), 1) - 0.4, -0.6)
    ax.grid(axis="y", color="#e6e6e6")
    ax.set_xlabel("Difference from the whole, in standard deviations")
    add_legend(ax, [caption(*pair) for pair in enumerate(sizes)], colors, "Segment")
    open_frame(ax)
    keep_inside(ax)
    return ax
