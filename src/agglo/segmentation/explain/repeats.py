"""Find the traits that state one fact, as "no internet" does in several columns."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from agglo.segmentation.explain.lines import is_share
from agglo.segmentation.explain.traits import notable_lines
from agglo.tables.columns import Column
from agglo.tables.kinds import Kind

# Enough rows to know a correlation near 0.9 to within about 0.01.
SAMPLE = 2000
# Only the strongest traits are compared, since the work is quadratic in their number.
_TRAITS_PER_SEGMENT, _MOST_TRAITS = 40, 400
_LEAST_CORRELATION = 0.9
# Well-separated segments make all their traits correlate. So a number repeats another
# trait only if the two correlate within the segments too.
_LEAST_WITHIN = 0.7


def candidates(lines: pd.DataFrame) -> list[Any]:
    """Return one line for each trait that some segment may show."""
    segments = np.unique(lines["segment"]).tolist()
    most = min(_TRAITS_PER_SEGMENT, max(_MOST_TRAITS // max(len(segments), 1), 5))
    found = (notable_lines(lines, segment, False).head(most) for segment in segments)
    return list({x.label: x for part in found for x in part.itertuples()}.values())


def trait_values(
    traits: Sequence[Any], columns: Mapping[str, Column], rows: slice | np.ndarray
) -> np.ndarray:
    """Return a centred row of values for each trait. A level's values are 0 or 1."""
    found = []
    for line in traits:
        column = columns[line.variable]
        if column.kind == Kind.CATEGORY:
            values = column.data[rows] == column.levels.index(line.level)
            found.append(values - values.mean())
        else:
            # The limit keeps a few extreme values from deciding a correlation.
            with np.errstate(all="ignore"):
                values = (column.numbers(rows) - line.overall) / line.overall_sd
            values = np.nan_to_num(values).clip(-5, 5)
            found.append(values - values.mean())
    return np.array(found)


def correlate(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return the correlations of centred rows, or 0 where one is constant."""
    lengths = np.outer(*(np.linalg.norm(x, axis=1) for x in (first, second)))
    # Rounded, so that the order of a sum does not decide a comparison.
    return np.round(first @ second.T / np.maximum(lengths, 1e-6), 9)


def find_repeats(
    lines: pd.DataFrame,
    columns: Mapping[str, Column],
    labels: np.ndarray,
    rows: slice | np.ndarray,
) -> list[list[str]]:
    """Return groups of labels that state one fact, judged on some `rows`.

    Each group starts with the level of fewest words, or else the earliest column.
    """
    place = {name: position for position, name in enumerate(columns)}

    def plainness(line: Any) -> tuple[int, int]:
        is_level = line.kind == Kind.CATEGORY
        return len(line.level.split()) if is_level else 1, place[line.variable]

    if not (traits := sorted(candidates(lines), key=plainness)):
        return []
    values, labels = trait_values(traits, columns, rows), labels[rows]
    alike = np.abs(correlate(values, values)) >= _LEAST_CORRELATION
    for segment in np.unique(labels):
        inside = labels == segment
        values[:, inside] -= values[:, inside].mean(axis=1, keepdims=True)
    are_shares = np.array(list(map(is_share, traits)))
    within = np.abs(correlate(values, values)) >= _LEAST_WITHIN
    alike &= within | np.outer(are_shares, are_shares)
    left, groups = np.ones(len(traits), bool), []
    for leader in range(len(traits)):
        if left[leader] and len(group := np.flatnonzero(alike[leader] & left)) > 1:
            groups.append([traits[member].label for member in group])
            left[group] = False
        left[leader] = False
    return groups
