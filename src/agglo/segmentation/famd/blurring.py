"""Coordinates in which the steps of counts and categories leave no empty space.

Every category splits the rows perfectly, and so does every flag. Such a split is not
evidence of groups, but on the axes it can no longer be told from one that is.
"""

import numpy as np

from agglo.partition.choosing.coordinates import jitter
from agglo.segmentation.famd.design import by_type
from agglo.segmentation.famd.factors import Factors
from agglo.segmentation.prepare.variables import standardise
from agglo.tables.columns import Column

# Normal noise of this share of the distance between two levels leaves the density
# between them within 12% of flat. Each further level adds noise of its own, and leaves
# fewer rows to show a valley. So the share falls by a tenth for each, to a floor.
_LEVEL_NOISE, _FALL, _LEAST_NOISE = 0.4, 0.9, 0.28
# A number with no tie among so many rows has no steps worth filling.
_TESTED_ROWS = 40


def blur(
    factors: Factors, columns: list[Column], rows: np.ndarray, seed: int
) -> np.ndarray:
    """Return the noise to add to the coordinates of some rows."""
    rng = np.random.default_rng(seed)
    numbers, categories = by_type(factors.variables)
    noise = np.zeros((len(rows), len(factors.variances)))
    first = rows[:_TESTED_ROWS]
    stepped = {j: x for j, x in numbers.items() if _has_ties(columns[j].data[first])}
    if stepped:
        scaled = standardise(stepped, columns, rows)
        loadings = np.vstack([factors.loadings[j] for j in stepped])
        noise += np.einsum("ij,jk", jitter(scaled.T, rng), loadings)
    for j, number in numbers.items():
        values = columns[j].numbers(rows)
        # Capping gives a whole tail one value, which would look like a group. Spread
        # those rows outward again.
        if len(
            capped := np.flatnonzero((values < number.low) | (values > number.high))
        ):
            (caps,) = standardise({j: number}, columns, rows[capped])
            shifts = caps * rng.exponential(size=len(caps))
            noise[capped] += np.outer(shifts, factors.loadings[j])
    for j, category in categories.items():
        levels = factors.loadings[j][np.flatnonzero(category.shares)]
        # Independent noise on each level's indicator, drawn in fewer dimensions.
        root = np.linalg.qr(levels - levels.mean(axis=0), "r")
        share = max(_LEVEL_NOISE * _FALL ** (len(levels) - 2), _LEAST_NOISE)
        draws = rng.normal(0, share * 2**0.5, (len(rows), len(root)))
        noise += np.einsum("ij,jk", draws, root)
    return noise


def _has_ties(values: np.ndarray) -> bool:
    return len(set(values.tolist())) < len(values)
