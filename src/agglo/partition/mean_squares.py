"""Mean squared distances to a cluster, in linear time.

A point's mean squared distance to a cluster's rows is its squared distance to their
centroid, plus their variance. This also gives mean cosine distances, which are half the
squared distances between rows of length 1.
"""

from typing import Any, NamedTuple

import numpy as np

from agglo._base.points import unit_rows
from agglo._core.runtime.threads import Team

# The number of values that are copied at a time. They fit in the CPU's cache.
_BAND = 2**16


class Moments(NamedTuple):
    """The centroids and variances of some clusters."""

    centroids: np.ndarray
    variances: np.ndarray
    # Each member's total squared distance to the members of its own cluster.
    totals: np.ndarray


def count_together(d: int) -> int:
    """Return how many rows or centroids of d columns to hold at a time."""
    return _BAND // d + 1


def find_moments(
    rows: Any, members: np.ndarray, sizes: np.ndarray, as_units: bool, team: Team
) -> Moments:
    """Measure clusters of these `sizes`, whose `members` are listed one after another.

    The rows are read in bands. With `as_units`, each is scaled to length 1.
    """

    def read(band: np.ndarray) -> np.ndarray:
        team.report(team.done)
        values = np.asarray(rows.take(band, axis=0), np.float64)
        return unit_rows(values) if as_units else values

    def read_offsets(band: slice) -> np.ndarray:
        values = read(members[band])
        values -= origins.take(codes[band], axis=0)
        return values

    codes, step = np.repeat(np.arange(len(sizes)), sizes), count_together(rows.shape[1])
    bands = [slice(top, top + step) for top in range(0, len(members), step)]
    # Sums are taken around each cluster's first row, so that no digits are lost.
    origins = read(members[np.cumsum(sizes) - sizes])
    means, squares = np.zeros_like(origins), np.empty(len(members))
    for band in bands:
        starts = np.flatnonzero(np.diff(codes[band], prepend=-1))
        means[codes[band][starts]] += np.add.reduceat(read_offsets(band), starts)
    means /= sizes[:, None]
    for band in bands:
        offsets = read_offsets(band)
        offsets -= means.take(codes[band], axis=0)
        squares[band] = np.einsum("ij,ij->i", offsets, offsets)
    variances = np.bincount(codes, squares) / sizes
    totals = (squares + variances[codes]) * sizes[codes]
    return Moments(origins + means, variances, totals)
