"""The axes that `n_components="auto"` keeps.

Every level is a perfect cluster on an axis of its own. So a category that is unrelated
to the other columns would hide the real groups, and categories count only on the axes
above the noise. Numbers can form groups without any correlation, so their remaining
variance is kept too. So is that of a category with few levels, if it contributes
clearly to the first axes.
"""

import numpy as np

from agglo._base.linear_algebra import Eigenpairs, eigenpairs, gram, multiply
from agglo.segmentation.famd.covariance import Covariance
from agglo.segmentation.famd.design import Design, noise_edge
from agglo.segmentation.famd.eigen import leading_eigenpairs
from agglo.segmentation.prepare.weights import effective_size

# The most axes kept is the count of variables, within these bounds.
_MOST_AXES = (20, 50)
# Two groups may differ only on a weak axis, and so few axes cost little.
_FEWEST_AXES = 5
_KEPT_VARIANCE = 0.95
_FEW_LEVELS = 3
# A category contributes clearly if it adds this variance to the first axes. A
# standardised number adds at most 1.
_CLEAR_VARIANCE = 0.4
# One axis of categories is enough if it has this many times the next one's variance.
_LONE_AXIS = 2
# A direction is dropped if the first axes leave less than this share of it.
_LEAST_LEFT = 0.25


def most_axes(design: Design) -> int:
    return int(np.clip(len(design.spans), *_MOST_AXES))


def select_axes(
    covariance: Covariance, values: np.ndarray, axes: np.ndarray
) -> Eigenpairs:
    """Return the variances and axes to keep, given at least the leading eigenpairs."""
    design, total = covariance.design, covariance.trace
    most, rank = most_axes(design), len(values)
    # The edge rises with the columns, even where the rows or `count` limit the rank.
    if design.width >= design.n or (covariance.count and rank >= covariance.count):
        rank = design.width - len(design.codings)
    edge = design.unit * noise_edge(effective_size(design.weights, design.n), rank)
    signal = int(np.count_nonzero(values > edge))
    has_noise = design.codings and signal < len(values)
    # With no structure anywhere else, the levels are the best segments there are.
    if has_noise and (signal or design.has_bimodal_number()):
        if not design.numbers:
            # A second axis helps a weak first one, but only adds noise to a strong one.
            fewest = 1 if values[0] > _LONE_AXIS * values[1] else 2
            return values[: np.clip(signal, fewest, most)], axes
        values, axes = values[:signal], axes[:, :signal]
        rest, further, left = _remainder(covariance, values, axes)
        total = values.sum() + left
        values, axes = np.concatenate([values, rest]), np.hstack([axes, further])
    enough = np.searchsorted(np.cumsum(values), _KEPT_VARIANCE * total) + 1
    return values[: np.clip(enough, _FEWEST_AXES, most)], axes


def _remainder(
    covariance: Covariance, values: np.ndarray, axes: np.ndarray
) -> tuple[np.ndarray, np.ndarray, float]:
    """Return the principal axes of what is left of the numbers, and its variance."""
    design, held = covariance.design, multiply(values, np.square(axes).T)
    lines = [design.spans[j].start for j in design.numbers]
    for j in design.codings:
        span = design.spans[j]
        if span.stop - span.start <= _FEW_LEVELS and held[span].sum() > _CLEAR_VARIANCE:
            lines += range(span.start, span.stop)
    # Taking out `axes` shortens these directions among the lines, and no others.
    # Each is stretched back to length 1, or dropped if too little is left.
    shown = axes[lines]
    squares, turn = eigenpairs(gram(shown.T))
    # The squared length of each direction is the share of it that `axes` take.
    directions = multiply(shown, turn)
    left = np.sqrt((1 - squares).clip(_LEAST_LEFT))
    is_kept = 1 - squares > _LEAST_LEFT
    change = np.where(is_kept, 1 / (left + left * left), -1 / squares.clip(_LEAST_LEFT))

    def stretch(vectors: np.ndarray) -> np.ndarray:
        return vectors + multiply(directions * change, multiply(directions.T, vectors))

    def as_axes(vectors: np.ndarray) -> np.ndarray:
        whole = np.zeros((design.width, vectors.shape[1]))
        whole[lines] = stretch(vectors)
        return whole - multiply(axes, multiply(axes.T, whole))

    def times(vectors: np.ndarray) -> np.ndarray:
        product = covariance.times(as_axes(vectors))
        return stretch(product[lines] - multiply(shown, multiply(axes.T, product)))

    most = most_axes(design)
    rest, turn = leading_eigenpairs(times, len(lines), most, False, values.sum())
    is_whole = len(rest) == len(lines)
    total = rest.sum() if is_whole else (covariance.diagonal - held)[lines].sum()
    count = np.count_nonzero(rest[:most] > covariance.trace * len(lines) * 1e-15)
    return rest[:count], as_axes(turn[:, :count]), float(total)
