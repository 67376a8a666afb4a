"""Read what is known about rows or leaves as categories, ordered levels or numbers."""

import re
from collections.abc import Mapping
from enum import Enum
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from matplotlib.colors import to_hex

from agglo.plot.palette import CLUSTER_COLORS, PALETTE, check_labels
from agglo.tables.alignment import align
from agglo.tables.frames import column_names, is_dask, row_index, to_pandas
from agglo.tree.labellings import find_missing

# Readers can distinguish about this many shades of one hue.
_MOST_SHADES = 6


class Kind(Enum):
    """How the values of an annotation relate to each other."""

    CATEGORICAL = "categorical"
    ORDERED = "ordered"
    CONTINUOUS = "continuous"


class Annotation(NamedTuple):
    """A value for each row."""

    title: str
    kind: Kind
    levels: np.ndarray  # the distinct values, in the order of the legend
    codes: np.ndarray  # each row's position in `levels`, or -1 if it is missing


def read_annotations(
    groups: Any, count: int, index: Any, argument: str, noun: str = "row"
) -> list[Annotation]:
    """Read None, one labelling, or a dict or table of several, for `count` rows.

    A Series or a frame is matched with `index`. Error messages call `groups` by the
    name `argument`.
    """
    if groups is None:
        return []
    if column_names(groups) is not None:
        frame = to_pandas(groups, argument)
        is_indexed = row_index(groups) is not None or is_dask(groups)
        columns = [(t, s if is_indexed else s.array) for t, s in frame.items()]
    elif isinstance(groups, Mapping):
        if groups and all(map(np.isscalar, groups.values())):
            raise ValueError(
                f"A dict in {argument} must map each strip's title to all its labels. "
                "If your dict maps names to labels, pass it as a pandas Series."
            )
        columns = list(groups.items())
    else:
        title = getattr(groups, "name", None)
        columns = [("Group" if title in (None, "") else title, groups)]
    return [
        _read(str(title), align(labels, index, argument, noun), count, argument)
        for title, labels in columns
    ]


def level_names(levels: np.ndarray) -> list[str]:
    """Write levels as a legend shows them."""
    if levels.dtype.kind == "M":
        return np.datetime_as_string(levels, "auto").tolist()
    if levels.dtype.kind == "f":
        rounded = [f"{x:.0f}" if 1e4 <= abs(x) < 1e15 else f"{x:.4g}" for x in levels]
        if len(set(rounded)) == len(rounded):
            return rounded
    return [str(level) for level in levels]


def are_clusters(levels: np.ndarray) -> bool:
    """Say whether sorted levels count up from -1, 0 or 1, as cluster numbers do.

    Many levels that start at 1, or that are floats, are more likely ages or months.
    """
    if levels.dtype.kind not in "iuf" or not len(levels) or levels[0] not in (-1, 0, 1):
        return False
    is_like_a_cut = levels.dtype.kind != "f" and levels[0] < 1
    most = CLUSTER_COLORS if is_like_a_cut else len(PALETTE)
    return len(levels) <= most and bool((np.diff(levels) == 1).all())


def _read(title: str, labels: Any, count: int, argument: str) -> Annotation:
    labels = to_pandas(labels, argument)
    dtype = getattr(labels, "dtype", None)
    if hasattr(dtype, "categories"):
        factor = getattr(labels, "array", labels).remove_unused_categories()
        check_labels(factor.codes, count, argument)
        kind = Kind.ORDERED if factor.ordered else Kind.CATEGORICAL
        levels = np.asarray(factor.categories)
        return Annotation(title, kind, levels, factor.codes.astype(np.intp))
    if getattr(dtype, "tz", None) is not None:
        labels = getattr(labels, "array", labels).tz_localize(None)
    # NumPy would turn the NaN in a list of words into the word "nan".
    values = np.asarray(labels, object if dtype is None else None)
    if values.ndim == 2 and all(_is_rgb(tuple(row)) for row in values):
        values = np.fromiter(map(tuple, values), object)
    check_labels(values, count, argument)
    missing = find_missing(values)
    present = _of_one_type(values[~missing])
    if present.dtype.kind == "m":
        title, present = f"{title} (days)", present / np.timedelta64(1, "D")
    levels, found = np.unique(present, return_inverse=True)
    if levels.dtype.kind == "U":
        order = sorted(range(len(levels)), key=lambda i: _natural(levels[i]))
        levels, found = levels[order], np.argsort(order)[found]
    codes = np.full(count, -1)
    codes[~missing] = found
    if (
        levels.dtype.kind not in "iufM"
        or are_clusters(levels)
        or _are_a_cut(levels, found)
    ):
        return Annotation(title, Kind.CATEGORICAL, levels, codes)
    kind = Kind.ORDERED if len(levels) <= _MOST_SHADES else Kind.CONTINUOUS
    return Annotation(title, kind, levels, codes)


def _are_a_cut(levels: np.ndarray, codes: np.ndarray) -> bool:
    """Say whether integers are numbered as `cut` or `dynamic_cut` numbers its clusters.

    They number from 0 and skip no number, in order of first appearance or of decreasing
    size.
    """
    if levels.dtype.kind != "i" or not 0 < len(levels) < len(codes):
        return False
    if levels[0] not in (-1, 0) or (np.diff(levels) != 1).any():
        return False
    _, firsts, sizes = np.unique(codes, return_index=True, return_counts=True)
    firsts, sizes = firsts[levels >= 0], sizes[levels >= 0]
    # Sorted measurements are also in order of first appearance, so exclude them.
    is_mixed = (np.diff(codes) < 0).any()
    by_appearance = is_mixed and (np.diff(firsts) > 0).all()
    return bool(by_appearance or (np.diff(sizes) <= 0).all())


def _of_one_type(values: np.ndarray) -> np.ndarray:
    """Turn objects into numbers if all are numbers, and otherwise into text."""
    if values.dtype.kind != "O":
        return values
    if all(isinstance(value, Real) for value in values):
        return np.array(values.tolist())
    return np.array([to_hex(v) if _is_rgb(v) else str(v) for v in values])


def _is_rgb(value: Any) -> bool:
    if not isinstance(value, tuple) or len(value) not in (3, 4):
        return False
    return all(isinstance(part, Real) and 0 <= float(part) <= 1 for part in value)


def _natural(text: str) -> list[Any]:
    """Return a key that sorts "T2" before "T10"."""
    parts = re.split(r"(\d+)", text.casefold())
    return [int(part) if i % 2 else part for i, part in enumerate(parts)]
