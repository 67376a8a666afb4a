"""The distances among wide rows, by matrix products, for silhouettes."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import numpy as np

from agglo._base.distances import open_points
from agglo._base.metrics import Points
from agglo._base.work import serial_blas
from agglo._core.distances import Source
from agglo._core.partition import widths
from agglo._core.team import Team

_METRICS = ("euclidean", "sqeuclidean", "cosine")
_FEWEST_COLUMNS, _FEWEST_TERMS = 64, 2**26
# Tiles do not depend on the number of threads, so neither does their rounding.
_HEIGHT, _WIDTH = 256, 256


def _centred(points: Points) -> np.ndarray:
    """Return rows about the origin whose (squared) distances are the metric's."""
    rows = points.rows.astype(np.float64)
    if points.metric == "cosine":
        rows /= np.sqrt(2 * np.einsum("ij,ij->i", rows, rows))[:, None]
    rows -= rows.mean(axis=0)
    return rows


@contextmanager
def open_in_bands(points: Points, team: Team) -> Iterator[Source]:
    """Yield the quickest source for `own_and_other` on sorted points."""
    exact, (n, d) = open_points(points, team), points.rows.shape
    if (
        points.metric not in _METRICS
        or d < _FEWEST_COLUMNS
        or n * n * d < _FEWEST_TERMS
    ):
        yield exact
        return
    rows, products = _centred(points), np.empty((_HEIGHT, n))

    def multiply(top: int) -> np.ndarray:
        band = rows[top : top + _HEIGHT]

        def fill_tile(left: int) -> None:
            tile = rows[left : left + _WIDTH]
            out = products[: len(band), left - top : left - top + len(tile)]
            np.matmul(band, tile.T, out=out)

        list(pool.map(fill_tile, range(top, n, _WIDTH)))
        return products[: len(band)]

    norms = np.einsum("ij,ij->i", rows, rows)
    with serial_blas, ThreadPoolExecutor(team.size) as pool:
        yield widths.Products(exact, norms, multiply, points.metric == "euclidean")
