"""Segments side by side: how each differs from the whole."""

import re
import textwrap
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Rectangle
from matplotlib.ticker import MaxNLocator

from agglo.plot.palette import NEUTRAL, PALETTE, caption, cluster_color
from agglo.plot.style import (
    POINTS_PER_INCH,
    add_legend,
    axes_or_new,
    figure_or_new,
    keep_inside,
    open_frame,
    plain_text,
    text_inches,
    write_ticks,
)

_LONGEST_NAME, _LEGEND_WIDTH = 40, 28
_SLIDE = (40 / 3, 7.5)
# A difference of this many standard deviations gets the fullest shade.
_FULL_EFFECT = 1.5
_ORANGE, _BLUE = (0.9, 0.47, 0.16), (0.24, 0.55, 0.82)
_SHARES = "Segment size"
# The share of a box's width that text may take. Bold text is wider than measured.
_FILL = 0.85
_GREY = "#55616b"


def shade(effect: float) -> tuple[float, float, float]:
    """Return orange for above the whole and blue for below, light enough for text."""
    strength = 0.7 * min(abs(np.nan_to_num(effect)) / _FULL_EFFECT, 1)
    red, green, blue = (
        1 + strength * (x - 1) for x in (_ORANGE if effect > 0 else _BLUE)
    )
    return red, green, blue


def _wrap(text: str, width: int, most_lines: int) -> str:
    """Break text into lines after commas and at spaces, but never within a word."""
    options: dict[str, Any] = {"break_long_words": False, "break_on_hyphens": False}
    parts = [text] if len(text) <= width else re.split("(?<=,) ", text)
    # A line starts with an equals sign, and does not end with one.
    glued = (part.replace(" = ", " =\xa0") for part in parts)
    wrapped = (line for part in glued for line in textwrap.wrap(part, width, **options))
    lines = [line.replace("\xa0", " ") for line in wrapped]
    return "\n".join(lines[:most_lines]) + " …" * (len(lines) > most_lines)


def named_caption(numbered: str, name: str) -> str:
    """Put a segment's name under the caption that has its number and size."""
    return f"{numbered}\n{_wrap(name, _LEGEND_WIDTH, 2)}".rstrip()


def profiles(
    effects: np.ndarray,
    traits: Sequence[str],
    sizes: Sequence[int],
    segments: Sequence[str],
    ax: Axes | None,
) -> Axes:
    """Draw a line for each trait, with a dot for each segment.

    `effects[i, j]` is how much segment j differs from all rows on trait i, in overall
    standard deviations.
    """
    names = [_wrap(trait, _LONGEST_NAME, 2) for trait in traits]
    ax = axes_or_new(ax, (7.5 + text_inches(names, 10), 1.5 + 0.3 * max(len(names), 5)))
    lines, colors = np.arange(len(names)), list(map(cluster_color, range(len(sizes))))
    # Staggered, so that equal values do not hide each other.
    offsets = 0.4 * ((np.arange(len(sizes)) + 0.5) / len(sizes) - 0.5)
    for values, offset, color in zip(effects.T, offsets, colors, strict=True):
        ax.scatter(values, lines + offset, s=36, color=color, linewidths=0, zorder=3)
    ax.axvline(0, color=NEUTRAL, linewidth=1)
    write_ticks(ax.yaxis, lines, names)
    ax.set_ylim(max(len(names), 1) - 0.4, -0.6)
    ax.grid(axis="y", color="#e6e6e6")
    ax.set_xlabel("Difference from the whole, in standard deviations")
    numbered = (caption(*pair) for pair in enumerate(sizes))
    add_legend(ax, list(map(named_caption, numbered, segments)), colors, "Segment")
    open_frame(ax)
    keep_inside(ax)
    return ax


def evidence(
    counts: np.ndarray, widths: np.ndarray, best: int, ax: Axes | None
) -> Axes:
    """Draw a bar for the mean silhouette at each of `counts`, and mark the `best`."""
    ax = axes_or_new(ax, (6, 4))
    colors = np.where(counts == best, PALETTE[0], "#bbbbbb")
    ax.bar(counts, np.nan_to_num(widths), color=colors)
    add_legend(ax, [f"Suggested: k = {best}"], [PALETTE[0]], loc="upper right")
    ax.xaxis.set_major_locator(MaxNLocator(15, integer=True, min_n_ticks=1))
    ax.set(xlabel="Number of segments, k", ylabel="Mean silhouette")
    ax.margins(y=0.2)
    open_frame(ax)
    keep_inside(ax)
    return ax


def comparison(
    title: str,
    segments: Sequence[str],
    shares: Sequence[str],
    traits: Sequence[str],
    figures: Sequence[Sequence[str]],
    effects: np.ndarray,
    n_leading: int,
    ax: Axes | None,
) -> Axes:
    """Draw a shaded table of traits by segments, with a last column for all rows.

    The first `n_leading` traits are bold. The text shrinks to fit.
    """
    if ax is None:
        ax = figure_or_new(None, _SLIDE).add_subplot()
        # The sizes of the text depend on the axes' size, so fix that first.
        ax.set_position((0.025, 0.04, 0.95, 0.92))
    inches = np.array(ax.bbox.size) / ax.figure.dpi
    labels = [_wrap(trait, _LONGEST_NAME, 2) for trait in traits]
    # Lengths are shares of the axes, from the top left.
    left = float(np.clip(text_inches([*labels, _SHARES], 14) / _SLIDE[0], 0.1, 0.27))
    width, top, bottom = (1 - left) / (len(segments) + 0.7), 0.27, 0.95
    height = (bottom - top) / max(len(traits) + 0.3 * bool(n_leading), 6)
    style: dict[str, Any] = plain_text() | {
        "va": "center",
        "ha": "center",
        "in_layout": False,
    }

    def fitting(texts: Sequence[str], across: float, down: float) -> float:
        """Return the font size at which all `texts` fit a box, also in bold."""
        lines = max((text.count("\n") + 1 for text in texts), default=1)
        wide = _FILL * across * inches[0] / max(text_inches(texts, 1), 1e-9)
        tall = 0.75 * down * inches[1] * POINTS_PER_INCH / lines
        return float(max(min(wide, tall, 1.2 * inches[0]), 1))

    def write(x: float, y: float, text: str, size: float, **options: Any) -> None:
        ax.text(x, y, text, style | options, size=size)

    def box(x: float, y: float, across: float, down: float, color: Any) -> None:
        ax.add_patch(Rectangle((x, y), across, down, fc=color, ec="white", lw=1.5))

    middles = [left + width * (j + 0.5) for j in range(len(segments))]
    middles.append(1 - 0.35 * width)
    write(0, 0.03, title, 1.8 * inches[0], ha="left", weight="bold")
    # Break the names into lines in the way that allows the largest text.
    wrapped = ([_wrap(x, letters, 6) for x in segments] for letters in range(40, 9, -3))
    headings = max(
        wrapped, key=lambda x: fitting(x, width, 0.15) - "".join(x).count("…")
    )
    size = fitting(headings, width, 0.15)
    cell_size = fitting(["100%"], 0.8 * width, height)
    for j, (heading, share) in enumerate(zip(headings, shares, strict=True)):
        write(middles[j], 0.205, heading, size, va="bottom", weight="bold")
        box(left + width * j, 0.213, width, 0.014, cluster_color(j))
        write(middles[j], 0.249, share, cell_size, color=_GREY)
    write(middles[-1], 0.205, "All", size, va="bottom", weight="bold")
    label_size = fitting([*labels, _SHARES], left, 1.2 * height)
    write(0, 0.249, _SHARES, label_size, ha="left", color=_GREY)
    for i, (label, row) in enumerate(zip(labels, figures, strict=True)):
        y = top + height * (i + 0.3 * (0 < n_leading <= i))
        weight = "bold" if i < n_leading else "normal"
        write(0, y + height / 2, label, label_size, ha="left", weight=weight)
        for j, effect in enumerate(effects[i]):
            box(left + width * j, y, width, height, shade(effect))
        row_size = min(fitting(row, 0.9 * width, height), cell_size)
        for x, figure in zip(middles, row, strict=True):
            write(x, y + height / 2, figure, row_size, weight=weight)
    note = "Means, or shares of rows. Orange is above average, and blue is below."
    note += " Variables in bold were not used to make the segments." * bool(n_leading)
    write(0, 0.985, note, 0.8 * inches[0], ha="left", color=_GREY)
    ax.set(xlim=(0, 1), ylim=(1, 0))
    ax.set_axis_off()
    return ax
