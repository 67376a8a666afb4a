"""Noise that fills the empty space between the values of counts and categories.

Every category splits the rows perfectly. Such a split is not evidence of groups, but
on the axes it looks the same as a real one.
"""

from itertools import compress

import numpy as np

from agglo._base.linear_algebra import multiply, triangular_factor
from agglo.partition.choosing.coordinates import jitter
from agglo.segmentation.famd.design import by_type
from agglo.segmentation.famd.factors import Factors
from agglo.segmentation.prepare.preparation import Preparation
from agglo.segmentation.prepare.variables import standardise

# The noise's deviation, as a share of the distance between two levels. At 0.4, the
# density between them is within 12% of flat. Each further level adds noise of its own,
# so the share is reduced by a tenth for each, down to a minimum.
_LEVEL_NOISE, _DECAY, _LEAST_NOISE = 0.4, 0.9, 0.28
# A number with no repeated value in this many rows is taken to be continuous.
_TESTED_ROWS = 40
# Two values act like the levels of a flag if each has over a tenth of the rows, and
# together they have over half.
_EACH_SHARE, _JOINT_SHARE = 0.1, 0.5


def blur(
    factors: Factors, prepared: Preparation, rows: np.ndarray, seed: int
) -> np.ndarray:
    """Return the noise to add to the coordinates of some rows."""
    rng, columns = np.random.default_rng(seed), prepared.clustered
    numbers, categories = by_type(factors.variables)
    noise = np.zeros((len(rows), len(factors.variances)))
    first = rows[:_TESTED_ROWS]
    tested = np.sort([columns[j].data[first] for j in numbers]).reshape(-1, len(first))
    stepped = dict(compress(numbers.items(), (tested[:, 1:] == tested[:, :-1]).any(1)))
    if stepped:
        scaled = standardise(stepped, columns, rows)
        loadings = np.vstack([factors.loadings[j] for j in stepped])
        draws = jitter(scaled.T, rng)
        distances = np.array([_distance_of_modes(values) for values in scaled])
        if distances.any():
            draws += rng.normal(0, _LEVEL_NOISE * distances, draws.shape)
        noise += multiply(draws, loadings)
    for j, number in numbers.items():
        if number.name not in prepared.clipped:
            continue
        values = columns[j].numbers(rows)
        # Capping gives a whole tail one value, which would look like a group. Spread
        # those rows outward again.
        capped = np.flatnonzero((values < number.low) | (values > number.high))
        if len(capped):
            (caps,) = standardise({j: number}, columns, rows[capped])
            shifts = caps * rng.exponential(size=len(caps))
            noise[capped] += np.outer(shifts, factors.loadings[j])
    for j, category in categories.items():
        levels = factors.loadings[j][np.flatnonzero(category.shares)]
        # Independent noise on each level's indicator, drawn in fewer dimensions.
        root = triangular_factor(levels - levels.mean(axis=0))
        share = max(_LEVEL_NOISE * _DECAY ** (len(levels) - 2), _LEAST_NOISE)
        draws = rng.normal(0, share * 2**0.5, (len(rows), len(root)))
        noise += multiply(draws, root)
    return noise


def _distance_of_modes(values: np.ndarray) -> float:
    """Return the distance between the two commonest values, if they act like a flag.

    The two ends of a rating scale can do so. For adjacent values the result is 0,
    because the jitter already fills the space between them.
    """
    distinct, counts = np.unique(values, return_counts=True)
    if len(distinct) < 3:
        return 0.0
    second, first = np.argsort(counts, kind="stable")[-2:]
    shares = counts[[first, second]] / len(values)
    is_flag = shares[1] > _EACH_SHARE and shares.sum() > _JOINT_SHARE
    if not is_flag or abs(first - second) == 1:
        return 0.0
    return float(abs(distinct[first] - distinct[second]))
