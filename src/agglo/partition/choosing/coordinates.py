"""A few coordinates for each observation of a sample, in which to look for valleys."""

import numpy as np

from agglo._base.linear_algebra import eigenpairs, multiply, orthonormal_basis
from agglo.partition.choosing.sample import Sample

# With fewer rows for each axis, a tree finds a direction that splits even pure noise.
_ROWS_PER_AXIS = 10
_FEWEST_AXES, _MOST_AXES = 2, 20
# Subspace iteration: the number of extra axes that it uses, and of its steps.
_EXTRA_AXES, _STEPS = 6, 3
# Normal noise of this deviation makes a lattice of step 1 flat to within 4%.
_LATTICE_NOISE = 0.45
# A value in this many rows could look like a group. Another value is about as frequent
# if it is at most this many times rarer.
_FREQUENT, _SIMILAR_COUNT = 8, 4


def embed(sample: Sample, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Return the leading principal coordinates, without and with jitter.

    Counts, ratings and flags leave empty space between their values. That space does
    not separate groups, so the jitter fills it.
    """
    rows, weights = sample.rows, sample.weights
    count = int(np.clip(weights.sum() // _ROWS_PER_AXIS, _FEWEST_AXES, _MOST_AXES))
    if not sample.square.any():
        return np.zeros((len(weights), 1)), np.zeros((len(weights), 1))
    if rows is not None and rows.shape[1] <= count:
        return rows, rows + jitter(rows, rng)
    points = _principal_coordinates(sample, count, rng)
    if rows is None:
        deviation = _LATTICE_NOISE * _lattice_step(sample.square)
        return points, points + rng.normal(0, deviation, points.shape)
    loadings = multiply(rows.T * weights, points, threads=1)
    loadings /= multiply(weights, np.square(points))
    return points, points + multiply(jitter(rows, rng), loadings, threads=1)


def _principal_coordinates(
    sample: Sample, count: int, rng: np.random.Generator
) -> np.ndarray:
    """Do Gower's (1966) classical scaling. For Euclidean rows it equals PCA."""
    shares, squares = sample.weights / sample.weights.sum(), np.square(sample.square)
    roots = np.sqrt(shares)[:, np.newaxis]

    def inner_products_times(vectors: np.ndarray) -> np.ndarray:
        weighted = roots * vectors
        centred = weighted - np.outer(shares, weighted.sum(axis=0))
        product = multiply(squares, centred, threads=1)
        return (multiply(shares, product) - product) / 2

    product = rng.normal(size=(len(shares), count + _EXTRA_AXES))
    for _ in range(_STEPS + 1):
        basis = orthonormal_basis(roots * product)
        product = inner_products_times(basis)
    variances, axes = eigenpairs(multiply(basis.T, roots * product), count)
    # Other axes are rounding errors, or come from distances that are not Euclidean.
    kept = np.flatnonzero(variances > 1e-12 * variances[0])[::-1]
    return multiply(product, axes[:, kept] / np.sqrt(variances[kept]))


def jitter(rows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return noise that spreads each repeated value halfway to the values beside it."""
    noise = np.zeros_like(rows)
    ordered = np.sort(rows, axis=0)
    has_ties = (ordered[1:] == ordered[:-1]).any(axis=0) & (ordered[0] < ordered[-1])
    for j in np.flatnonzero(has_ties):
        values, codes, counts = np.unique(
            rows[:, j], return_inverse=True, return_counts=True
        )
        steps = values[1:] - values[:-1]
        below = np.concatenate([steps[:1], steps])
        above = np.concatenate([steps, steps[-1:]])
        # Some values may be rounded more coarsely than the rest. Each of these is
        # spread toward the next value that is about as frequent, if that one is near.
        if len(frequent := np.flatnonzero(counts >= _FREQUENT)):
            is_similar = counts * _SIMILAR_COUNT >= counts[frequent, np.newaxis]
            offsets, deviation = values - values[frequent, np.newaxis], rows[:, j].std()
            for side, lengths in (below, -offsets), (above, offsets):
                nearest = np.where(is_similar & (lengths > 0), lengths, np.inf).min(1)
                side[frequent] = np.where(nearest <= deviation, nearest, side[frequent])
        # A step far longer than the one on the other side is real empty space.
        longest = 2 * np.minimum(below, above) * (counts > 1)
        below, above = np.minimum(below, longest), np.minimum(above, longest)
        noise[:, j] = (
            rng.random(len(rows)) * (below + above)[codes] - below[codes]
        ) / 2
    return noise


def _lattice_step(square: np.ndarray) -> float:
    """Return the usual distance to the nearest distinct observation, on a lattice.

    Observations lie on a lattice if most of those distances are repeated. If not,
    return 0.
    """
    # The largest distance is 1. Differences below this are rounding errors.
    rounding = 1e-7
    nearest = np.sort(square.min(axis=1, where=square > rounding, initial=1))
    # Two observations that are each other's nearest always share a distance.
    is_repeated = nearest[2:] - nearest[:-2] < rounding
    is_lattice = 2 * is_repeated.sum() > len(is_repeated)
    return float(np.median(nearest)) if is_lattice else 0.0
