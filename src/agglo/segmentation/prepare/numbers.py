"""Learn how a number is transformed, capped and scaled."""

import math
import sys
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from agglo._core.table import table_geometry, table_sums
from agglo.segmentation.prepare.outliers import Limits, find_limits, may_have_extreme
from agglo.segmentation.prepare.transforms import Transform, choose_transform
from agglo.segmentation.prepare.variables import TRANSFORMS, Number
from agglo.tables.columns import Column
from agglo.tables.kinds import Kind, Reason, Unusable

# New rows are held within this many deviations, so that nothing overflows.
_FARTHEST = 1e6
# A quick test that rules out a long tail in most columns. The range above the mean must
# be this many times the range below it, which ends at the least value or at zero.
_ASYMMETRY = 1.5
_LARGEST = sys.float_info.max


class Learnt(NamedTuple):
    """A standardised number, and what was found in its column."""

    number: Number
    # How many values were capped, and at which values.
    capped: int
    caps: list[float]


def learn_number(
    column: Column,
    extent: tuple[float, float],
    weights: np.ndarray | None,
    deviations: float | None,
    asked: str | None,
    distances: np.ndarray,
) -> Learnt:
    """Learn a column whose values span `extent`. A weight of 1 counts as one row.

    The `distances` of rows beyond `deviations` are raised to their absolute z-scores.
    """
    values, (least, greatest) = column.numbers(), extent
    count, mean, sd = table_sums.moments(values, weights)[:, 0].tolist()
    transform = None
    is_asymmetric = greatest - mean > _ASYMMETRY * (mean - max(least, 0)) > 0
    if asked and (asked != "auto" or is_asymmetric):
        transform = choose_transform(values, weights, asked, least)
    if transform:
        values = _apply(transform, values)
        least, greatest = _apply(transform, np.array(extent)).tolist()
        mean, sd = _moments(values, weights)
    # Distances are halved, since they can overflow.
    half_reach = max(greatest / 2 - mean / 2, mean / 2 - least / 2)
    # Ranks have no extreme values, however rare the end of the scale is.
    deviations = None if column.kind is Kind.ORDINAL else deviations
    (low, high), capped = Limits(), 0
    if deviations and (
        weights is not None
        or may_have_extreme(round(count), 2 * half_reach / (sd or 1), deviations)
    ):
        low, high = find_limits(values, weights, deviations)
        if capped := int(np.count_nonzero((values < low) | (values > high))):
            mean, sd = _moments(values.clip(low, high), weights)
    # Sums such as 0.1 + 0.2 and 0.3 differ by rounding alone.
    if sd <= abs(mean) * 4 * sys.float_info.epsilon:
        raise Unusable(Reason.NEARLY_CONSTANT if capped else Reason.CONSTANT)
    if deviations and 2 * half_reach > (reach := deviations * sd):
        table_sums.note_far_rows(values, mean, sd, reach, distances)
    caps = [limit for limit in (low, high) if math.isfinite(limit)]
    number = Number(
        column.name,
        column.kind.value,
        mean,
        sd,
        max(low, mean - _FARTHEST * sd, -_LARGEST),
        min(high, mean + _FARTHEST * sd, _LARGEST),
        column.from_text and column.unreadable > 0,
        column.convention,
        levels=column.levels or None,
    )
    if transform:
        caps = [_undo(transform, limit) for limit in caps]
        number = replace(
            number,
            low=_undo(transform, number.low),
            high=_undo(transform, number.high),
            transform=transform.name,
            origin=transform.origin,
        )
    return Learnt(number, capped, caps)


def rescale(number: Number, column: Column, weights: np.ndarray, scale: bool) -> Number:
    """Return a number that is centred, and perhaps scaled, under other row weights."""
    values = number.transformed(column.numbers().clip(number.low, number.high))
    mean, sd = _moments(values, weights)
    # A column may vary only in the rows that no longer count.
    is_scaled = scale and sd > 1e-2 * number.scale
    return replace(number, mean=mean, scale=sd if is_scaled else number.scale)


def _moments(values: np.ndarray, weights: np.ndarray | None) -> tuple[float, float]:
    _, mean, sd = table_sums.moments(values, weights)[:, 0].tolist()
    return mean, sd


def _apply(transform: Transform, values: np.ndarray) -> np.ndarray:
    shifted = np.maximum(values, transform.floor)
    shifted -= transform.origin
    table_geometry.apply_transform(shifted, TRANSFORMS[transform.name])
    return shifted


def _undo(transform: Transform, value: float) -> float:
    """Return the value in the column's units, and no lower than the floor."""
    if transform.name == "log":
        inverse = math.exp(min(value, math.log(_LARGEST / 1.5)))
    else:
        inverse = max(value, 0) * max(value, 0)
    return float(min(max(inverse + transform.origin, transform.floor), _LARGEST / 2))
