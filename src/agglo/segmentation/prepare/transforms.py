"""Compress a long tail, so that a few large amounts do not make all the segments."""

import math
from typing import NamedTuple

import numpy as np

from agglo._core.table import table_geometry
from agglo.segmentation.prepare.weights import draw_rows

# The shape of a column is judged on this many rows at most, and on no fewer than 20.
_SAMPLE, _FEWEST_ROWS = 5000, 20
# Beyond this skewness a distribution is called highly skewed (Bulmer 1979).
_HIGHLY_SKEWED = 1.0
# The top of the sample is clipped, so that typing errors and niches are not taken for a
# tail. The same share may be below zero, as refunds are.
_CLIPPED = 0.02
# The logarithm is taken of the value plus this share of the geometric mean. So it
# accepts zeros, does not stretch the smallest values, and is the same in any unit.
_OFFSET = 0.25


class Transform(NamedTuple):
    """A function of max(x, floor) - origin."""

    name: str
    floor: float
    origin: float


def choose_transform(
    values: np.ndarray, weights: np.ndarray | None, asked: str, least: float
) -> Transform | None:
    """Return the transform that was `asked` for. "auto" gives one for a long tail."""
    if weights is not None or len(values) > _SAMPLE:
        values = values[draw_rows(weights, len(values), _SAMPLE)]
    sample = values[~np.isnan(values)]
    if asked == "auto":
        return _for_long_tail(sample)
    floor = 0.0 if least >= 0 else _round_down(least)
    offset = _offset(sample - floor) if asked == "log" else 0.0
    return Transform(asked, floor, floor - offset)


def _for_long_tail(sample: np.ndarray) -> Transform | None:
    if len(sample) < _FEWEST_ROWS or np.count_nonzero(sample < 0) > _CLIPPED * len(
        sample
    ):
        return None
    top = int((1 - _CLIPPED) * len(sample))
    sample = sample.clip(0, np.partition(sample, top)[top])
    if _skewness(sample) < _HIGHLY_SKEWED:
        return None
    return Transform("log", 0.0, -_offset(sample))


def _offset(amounts: np.ndarray) -> float:
    logs = amounts[amounts > 0]
    table_geometry.apply_transform(logs, table_geometry.LOG)
    return _OFFSET * math.exp(logs.mean()) if len(logs) else 1.0


def _skewness(amounts: np.ndarray) -> float:
    if amounts.min() == amounts.max():
        return 0.0
    offsets = amounts / amounts.max()
    offsets -= offsets.mean()
    squares = offsets * offsets
    return float((squares * offsets).mean() / squares.mean() ** 1.5)


def _round_down(negative: float) -> float:
    """Return a lower number of one digit, to keep the row's value out of a model."""
    unit = 10.0 ** math.floor(math.log10(-negative))
    return (math.ceil(negative / unit) - 1) * unit
