"""Mean squared distances to a cluster, in linear time.

A point's mean squared distance to a cluster's rows is its squared distance to their
centroid, plus their variance. This also gives mean cosine distances, which are half the
squared distances between rows of length 1.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from agglo._base.points import unit_rows
from agglo._core.runtime.threads import Team

# The number of values that are copied at a time. They fit in the CPU's cache.
_BAND = 2**16


def rows_per_band(d: int) -> int:
    """Return how many rows or centroids of d columns to hold at a time."""
    return _BAND // d + 1


class Moments:
    """The centroids and variances of some clusters, found in one pass over the rows.

    `members` lists the clusters' rows, one cluster after another. With `as_units`, each
    row is scaled to length 1.
    """

    def __init__(
        self,
        rows: Any,
        members: np.ndarray,
        sizes: np.ndarray,
        as_units: bool,
        team: Team,
    ) -> None:
        self._rows, self._members, self._sizes = rows, members, sizes
        self._as_units, self._team = as_units, team
        self._codes = codes = np.repeat(np.arange(len(sizes)), sizes)
        # Sums are taken around each cluster's first row, so that few digits are lost.
        self._origins = self._read(members[np.cumsum(sizes) - sizes])
        self._means = means = np.zeros_like(self._origins)
        squares = np.empty(len(members))
        for band, offsets in self._offsets():
            starts = np.flatnonzero(np.diff(codes[band], prepend=-1))
            means[codes[band][starts]] += np.add.reduceat(offsets, starts)
            squares[band] = _squared_lengths(offsets)
        means /= sizes[:, None]
        self.centroids = self._origins + means
        self.variances = np.bincount(codes, squares) / sizes - _squared_lengths(means)

    def totals(self) -> np.ndarray:
        """Return each member's total squared distance to the members of its cluster."""
        codes, squares = self._codes, np.empty(len(self._members))
        for band, offsets in self._offsets():
            offsets -= self._means.take(codes[band], axis=0)
            squares[band] = _squared_lengths(offsets)
        return (squares + self.variances[codes]) * self._sizes[codes]

    def _read(self, members: np.ndarray) -> np.ndarray:
        self._team.report(self._team.done)
        values = np.asarray(self._rows.take(members, axis=0), np.float64)
        return unit_rows(values) if self._as_units else values

    def _offsets(self) -> Iterator[tuple[slice, np.ndarray]]:
        """Yield bands of members, and their rows minus their clusters' first rows."""
        step = rows_per_band(self._rows.shape[1])
        for top in range(0, len(self._members), step):
            band = slice(top, top + step)
            offsets = self._read(self._members[band])
            offsets -= self._origins.take(self._codes[band], axis=0)
            yield band, offsets


def _squared_lengths(rows: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->i", rows, rows)
