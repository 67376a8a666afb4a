"""Reduce a short, wide table to a few columns, and keep its distances.

n rows span at most n - 1 dimensions, and k-means sees only their distances. So starts
can be tried on n columns, however many the table has.
"""

import numpy as np

from agglo._base import distances
from agglo._base.points import Points
from agglo._core.kmeans.points import scale_for
from agglo._core.runtime.threads import Team
from agglo.partition.backend import LARGEST_VALUE

# Three starts on the whole table cost about 300nd steps. The distances cost n²d/2, and
# their factorisation about 10n³. Within these limits, rotating saves a third or more.
_MOST_ROWS, _FEWEST_COLUMNS, _SQUARED_ROWS_PER_COLUMN = 200, 300, 8
# Less than this share of a row's squared length is rounding error.
_ROUNDING = 1e-13


def is_worth_rotating(n: int, d: int) -> bool:
    """Say whether a dense table is so wide that `rotate` makes its starts faster."""
    enough = max(n * n // _SQUARED_ROWS_PER_COLUMN, _FEWEST_COLUMNS)
    return 2 < n <= _MOST_ROWS and d >= enough


def rotate(rows: np.ndarray, largest: float, team: Team) -> np.ndarray:
    """Return at most n coordinates for each row, with the same distances but scaled.

    They are the pivoted Cholesky factor of the inner products about a central row.
    LAPACK is not used, because its rounding depends on the CPU.
    """
    n = len(rows)
    scale = scale_for(largest)
    if largest < 1 / LARGEST_VALUE:  # squares could underflow, so scale the rows first
        rows, scale = rows * np.float64(scale), 1
    points = Points(rows.astype(np.float64, copy=False), "sqeuclidean", 0)
    condensed = np.empty(n * (n - 1) // 2)
    distances.pack(points, team).condense(condensed, team, 0)
    squares = np.zeros((n, n))
    squares[np.triu_indices(n, 1)] = condensed * scale * scale
    squares += squares.T
    lengths = squares[np.median(squares, axis=1).argmin()]
    products = (lengths + lengths[:, np.newaxis] - squares) / 2
    columns = [np.zeros(n)]
    while (left := products.diagonal() - _ROUNDING * lengths).max() > 0:
        pivot = left.argmax()
        columns.append(products[pivot] / np.sqrt(products[pivot, pivot]))
        products -= np.outer(columns[-1], columns[-1])
        products[pivot] = products[:, pivot] = 0
    return np.column_stack(columns)
