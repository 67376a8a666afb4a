"""Give more room to a number whose values fall into separate groups.

Standardising shrinks such a column, and leaves noise at full size. So it is scaled
by its pooled deviation within the groups, after Raymaekers and Zamar, "Pooled
variable scaling for cluster analysis", Bioinformatics 36 (2020).
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from agglo.segmentation.prepare.variables import Number, Variable
from agglo.segmentation.prepare.weights import draw_rows
from agglo.tables.columns import Column
from agglo.tables.kinds import Kind

_SAMPLE, _FEWEST_ROWS = 1000, 40
# Among more numbers than this, some would show a valley by chance.
_MOST_NUMBERS = 60
# In a valley, this share of the rows lies so many times more thinly than the rows on
# both sides of it do.
_VALLEY, _THINNER = 0.01, 5
# A side is measured on this share of the rows, and has at least a third of that.
_SIDE = 0.09
# Groups count if they hold this share of the deviation or less. The floor is for ties.
_MOST_SPREAD, _LEAST_SPREAD = 0.5, 0.02
# Clusters keep the groups apart if all but a few rows are with their own group.
_PURE = 0.98


def scale_within_groups(
    variables: list[Variable],
    columns: list[Column],
    weights: np.ndarray | None,
    clusters_of: Callable[[int, np.ndarray], np.ndarray],
) -> dict[int, Number]:
    """Return the numbers that have groups, rescaled, by their positions.

    `clusters_of` gives some rows' clusters in a cut into so many. Nothing is returned
    if that cut finds the groups already.
    """
    numbers = {
        j: each
        for j, each in enumerate(variables)
        if isinstance(each, Number) and each.kind != Kind.ORDINAL
    }
    if len(numbers) > _MOST_NUMBERS:
        return {}
    sample = draw_rows(weights, len(columns[0].data), _SAMPLE)
    rescaled, cells = {}, np.zeros(len(sample))
    for j, number in numbers.items():
        values = columns[j].numbers(sample)
        usable = (values >= number.low) & (values <= number.high)
        values = (number.transformed(values[usable]) - number.mean) / number.scale
        if len(values) < _FEWEST_ROWS or not len(valleys := _find_valleys(values)):
            continue
        groups = np.unique(np.searchsorted(valleys, values), return_inverse=True)[1]
        means = np.bincount(groups, values) / np.bincount(groups)
        spread, whole = (values - means[groups]).std(), values.std()
        if spread < _MOST_SPREAD * whole:
            share = max(float(spread / whole), _LEAST_SPREAD)
            rescaled[j] = replace(number, scale=number.scale * share)
            # Each row is numbered by its groups in all the columns so far.
            cells[~usable] = np.nan
            cells[usable] += groups * (np.nanmax(cells, initial=0) + 1)
            known = ~np.isnan(cells)
            cells[known] = np.unique(cells[known], return_inverse=True)[1]
    if not rescaled or not known.any():
        return {}
    groups = cells[known].astype(int)
    count = np.count_nonzero(np.bincount(groups) > (1 - _PURE) * len(groups))
    clusters = clusters_of(max(int(count), 2), sample[known])
    return rescaled if _purity(clusters, groups) < _PURE else {}


def _purity(clusters: np.ndarray, groups: np.ndarray) -> float:
    """Return the share of the rows that are in their cluster's commonest group."""
    cells = np.zeros((clusters.max() + 1, groups.max() + 1))
    np.add.at(cells, (clusters, groups), 1)
    return float(cells.max(axis=1).sum() / len(groups))


def _find_valleys(values: np.ndarray) -> np.ndarray:
    """Return a value in each nearly empty stretch, in order."""
    values, n = _untie(values), len(values)
    width, side = max(int(_VALLEY * n), 2), 3 * max(int(_SIDE * n / 3), 6)
    starts = np.arange(side // 3, n - width - side // 3)
    ends = starts + width
    before, after = (starts - side).clip(0), (ends + side).clip(max=n - 1)
    usual_steps = np.maximum(
        (values[starts] - values[before]) / (starts - before),
        (values[after] - values[ends]) / (after - ends),
    )
    in_valley = np.zeros(n, bool)
    steps = (values[ends] - values[starts]) / width
    in_valley[starts + width // 2] = steps > _THINNER * usual_steps
    # Each valley is cut at its widest step.
    valleys, cuts = np.flatnonzero(in_valley), []
    for run in np.split(valleys, np.flatnonzero(np.diff(valleys) > 1) + 1):
        if len(run):
            stretch = values[run[0] - width // 2 : run[-1] - width // 2 + width + 1]
            widest = np.diff(stretch).argmax()
            cuts.append(stretch[widest : widest + 2].mean())
    return np.unique(cuts)


def _untie(values: np.ndarray) -> np.ndarray:
    """Sort, and spread equal values as far as the next, so that counts are smooth."""
    distinct, counts = np.unique(values, return_counts=True)
    if len(distinct) in (1, len(values)):
        return np.sort(values)
    steps = np.diff(distinct)
    reach = np.minimum(np.append(steps[0], steps), np.append(steps, steps[-1]))
    middles = np.cumsum(counts) - (counts + 1) / 2
    offsets = np.arange(len(values)) - middles.repeat(counts)
    return np.sort(
        distinct.repeat(counts) + offsets * (2 * reach / counts).repeat(counts)
    )
