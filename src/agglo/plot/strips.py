"""The colours and legends of annotation strips. Each colour has only one meaning."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import matplotlib as mpl
import numpy as np
from matplotlib.colors import (
    CSS4_COLORS,
    Colormap,
    LinearSegmentedColormap,
    Normalize,
    is_color_like,
    to_hex,
    to_rgba_array,
)
from matplotlib.ticker import MaxNLocator

from agglo._base.wording import list_names
from agglo.plot.annotations import Annotation, Kind, are_clusters, level_names
from agglo.plot.free_colors import FreeColors
from agglo.plot.palette import MISSING, NEUTRAL, PALETTE, cluster_color
from agglo.plot.style import MINUS
from agglo.tree.labellings import find_unassigned

# A colour map of up to this many colours, such as "Set2", is a list for categories.
_SHORT_MAP = 20
# matplotlib's colours of one letter. White would look like no strip at all.
_LETTERS = set("bgrcmyk")


class ColorBar(NamedTuple):
    """The legend of numbers."""

    title: str
    cmap: Colormap
    ticks: list[tuple[float, str]]  # a place from 0 to 1, and its text
    open_ends: tuple[bool, bool] = (False, False)  # whether values exceed each end
    missing: str | None = None  # the colour of missing values, if the bar shows it


class Swatches(NamedTuple):
    """The legend of levels."""

    title: str
    names: list[str]
    colors: list[str]


class Strip(NamedTuple):
    """An annotation, ready to draw."""

    title: str
    rgba: np.ndarray  # each row's colour, shape (n, 4)
    legend: ColorBar | Swatches
    codes: np.ndarray  # each row's level, or -1 if it is missing

    @property
    def has_missing(self) -> bool:
        return bool((self.codes < 0).any())


def color_strips(
    annotations: Sequence[Annotation],
    colors: Mapping[Any, Any] | None = None,
    reserved: Sequence[str] = (),
    missing_color: Any = MISSING,
) -> list[Strip]:
    """Colour all the strips of one figure, which already uses the `reserved` colours.

    `colors` maps a title to a dict from levels to colours, a list of colours, or a
    colour map. An annotation that appears twice has the same colours both times.
    """
    chosen = _by_title(colors, [each.title for each in annotations])
    keys = list(map(_meaning, annotations))
    distinct = dict(zip(keys, annotations, strict=True))
    free = FreeColors([*reserved, to_hex(missing_color)])
    # Colours that the user or the data ask for are assigned first. Then come the
    # colours of clusters, then ramps, and then the rest. A strip with more levels than
    # the palette has colours comes last.
    asked = {
        key: _asked_colors(each, chosen.get(each.title), free)
        for key, each in distinct.items()
    }
    for key, each in distinct.items():
        if (
            not asked[key]
            and each.kind is Kind.CATEGORICAL
            and are_clusters(each.levels)
        ):
            own = list(map(cluster_color, each.levels))
            asked[key] = dict(enumerate(own)) if free.claim(own) else {}
    painted = {}
    for key in sorted(distinct, key=lambda key: _color_order(distinct[key])):
        painted[key] = _paint(distinct[key], asked[key], free)
    strips = []
    for key, each in zip(keys, annotations, strict=True):
        of_level, legend = painted[key]
        rgba = np.vstack([of_level, to_rgba_array(missing_color)])[each.codes]
        strips.append(Strip(each.title, rgba, legend, each.codes))
    return strips


def legend_entries(strips: Sequence[Strip]) -> tuple[list[str], list[str | None]]:
    """Return the names and colours that `style.add_legend` takes, with headings."""
    entries: list[tuple[str, str | None]] = []
    for strip in strips:
        if isinstance(key := strip.legend, ColorBar):
            own = [(text, to_hex(key.cmap(place))) for place, text in key.ticks]
        else:
            own = list(zip(key.names, key.colors, strict=True))
        entries += [(strip.title, None), *own] if own else []
        entries += [("missing", MISSING)] * strip.has_missing
    return [name for name, _ in entries], [color for _, color in entries]


def as_colormap(cmap: Any, argument: str) -> Colormap:
    """Read a colour map, its name, or a list of colours to blend."""
    if isinstance(cmap, Colormap):
        return cmap
    if isinstance(cmap, str):
        if cmap not in mpl.colormaps:
            raise ValueError(
                f"{argument} is {cmap!r}, which is not a colour map of matplotlib. "
                'Pass a name such as "viridis", or a list of colours.'
            )
        return mpl.colormaps[cmap]
    stops = [_as_color(color, argument) for color in cmap] if np.iterable(cmap) else []
    if len(stops) < 2:
        raise ValueError(f"{argument} needs a colour map, or at least two colours.")
    return LinearSegmentedColormap.from_list("blend", stops)


def round_ticks(norm: Any) -> list[tuple[float, str]]:
    """Return a few round values within a norm's range: their places and texts."""
    values = np.asarray(
        MaxNLocator(5, steps=[1, 2, 5, 10], min_n_ticks=3).tick_values(
            norm.vmin, norm.vmax
        )
    )
    slack = 1e-9 * (norm.vmax - norm.vmin)  # for the rounding of a value at an end
    values = values[(norm.vmin - slack <= values) & (values <= norm.vmax + slack)]
    # Six digits are enough unless the range is small relative to its values.
    for digits in (6, 12):
        texts = [f"{value + 0:,.{digits}g}".replace("-", MINUS) for value in values]
        if len(set(texts)) == len(texts):
            break
    places = np.asarray(norm(values.clip(norm.vmin, norm.vmax))).tolist()
    return list(zip(places, texts, strict=True))


def _meaning(annotation: Annotation) -> tuple[str, bytes, bytes]:
    """Return a key that is equal for annotations whose colours should agree."""
    title, _, levels, codes = annotation
    # Equal words have the same meaning. Equal cluster numbers may come from different
    # clusterings, so their rows are compared too.
    rows = codes.tobytes() if are_clusters(levels) else b""
    return title, levels.astype(str).tobytes(), rows


def _color_order(annotation: Annotation) -> tuple[bool, bool]:
    """Return a key that sorts annotations into the order in which they get colours."""
    is_categorical = annotation.kind is Kind.CATEGORICAL
    return is_categorical, is_categorical and len(annotation.levels) > len(PALETTE)


def _by_title(colors: Any, titles: list[str]) -> dict[str, Any]:
    if colors is None:
        return {}
    example = 'as in colors={"Sex": {"F": "teal", "M": "gold"}}'
    if not isinstance(colors, Mapping):
        raise ValueError(f"colors must be a dict keyed by strip title, {example}.")
    chosen = {str(title): value for title, value in colors.items()}
    if unknown := [title for title in chosen if title not in titles]:
        known = list_names(titles, 10) if titles else "none"
        raise ValueError(
            f"colors names {unknown[0]!r}, which is not a strip. The strips are "
            f"{known}. Name the strip first, {example}."
        )
    return chosen


def _as_color(color: Any, argument: str) -> str:
    if not is_color_like(color):
        raise ValueError(f"{argument} has {color!r}, which is not a colour.")
    return to_hex(color)


def _is_color_code(name: str) -> bool:
    is_hex = name.startswith("#") and len(name) in (7, 9)
    return (is_hex or name.startswith(("tab:", "xkcd:"))) and is_color_like(name)


def _asked_colors(
    annotation: Annotation, choice: Any, free: FreeColors
) -> Colormap | dict[int, str]:
    """Return the colour map asked for, or the colours of some levels by position."""
    argument, levels = f"colors[{annotation.title!r}]", annotation.levels
    is_list = not isinstance(choice, str | Colormap | Mapping | None)
    is_blend = is_list and (
        annotation.kind is Kind.CONTINUOUS
        or (annotation.kind is Kind.ORDERED and len(choice) < len(levels))
    )
    if is_blend or isinstance(choice, str | Colormap):
        cmap = as_colormap(choice, argument)
        free.take(cmap(np.linspace(0, 1, 9)))
        return cmap
    if annotation.kind is Kind.CONTINUOUS and choice is None:
        return {}
    names = level_names(levels)
    if is_list and len(choice) < len(names):
        raise ValueError(
            f"{argument} has {len(choice)} colours, but there are {len(names)} levels."
        )
    wanted = dict(zip(names, choice, strict=False)) if is_list else dict(choice or {})
    asked, are_letters = {}, _LETTERS.issuperset(names)
    for i, (level, name) in enumerate(zip(levels, names, strict=True)):
        if level in wanted or name in wanted:
            asked[i] = _as_color(wanted.get(level, wanted.get(name)), argument)
        elif are_letters or name.lower() in CSS4_COLORS or _is_color_code(name):
            asked[i] = to_hex(name.lower())
    if wanted and names and not any(key in wanted for key in (*levels, *names)):
        raise ValueError(
            f"{argument} names none of the levels, which are {list_names(names, 10)}."
        )
    free.take(list(asked.values()))
    return asked


def _paint(
    annotation: Annotation, asked: Colormap | dict[int, str], free: FreeColors
) -> tuple[np.ndarray, ColorBar | Swatches]:
    """Return the colour of each level, and the legend."""
    title, kind, levels, _ = annotation
    if isinstance(asked, Colormap):
        is_range = levels.dtype.kind in "iufM" and np.isfinite(levels).sum() > 1
        if is_range and asked.N > _SHORT_MAP:
            return _blend(title, levels, asked)
        is_list = len(levels) <= asked.N <= _SHORT_MAP
        places = np.arange(len(levels)) if is_list else np.linspace(0, 1, len(levels))
        colors = list(map(to_hex, asked(places)))
    elif kind is Kind.CONTINUOUS and not asked:
        return _blend(title, levels, free.ramp())
    else:
        if len(asked) == len(levels):
            colors = []
        elif kind is Kind.ORDERED:
            shades = free.ramp()(np.linspace(1, 0, len(levels))[::-1])
            colors = list(map(to_hex, shades))
        else:
            # The label -1 of a cut, for rows in no cluster, is grey in every plot.
            colors = [NEUTRAL] * int(find_unassigned(levels)[:1].any())
            colors += free.pick(len(levels) - len(colors))
        colors = [asked.get(i) or colors[i] for i in range(len(levels))]
    names = level_names(levels)
    if all(map(_is_color_code, names)):  # colour codes need no legend
        return to_rgba_array(colors), Swatches(title, [], [])
    return to_rgba_array(colors), Swatches(title, names, colors)


def _blend(
    title: str, levels: np.ndarray, cmap: Colormap
) -> tuple[np.ndarray, ColorBar]:
    numbers = levels.astype(np.float64)
    finite = numbers[np.isfinite(numbers)]
    norm = Normalize(finite.min(), finite.max(), clip=True)
    if levels.dtype.kind == "M":
        ends = np.array([levels.min(), levels.max()])
        days = ends.astype("datetime64[D]")
        texts = level_names(days if days[0] < days[1] else ends)
        ticks = list(zip((0.0, 1.0), texts, strict=True))
    else:
        ticks = round_ticks(norm)
    return cmap(norm(numbers)), ColorBar(title, cmap, ticks)
