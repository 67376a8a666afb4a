"""Check distances in any form, and open them as a source for the kernels."""

import math
import warnings
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from agglo._base.checks import as_floats
from agglo._base.limits import require_memory
from agglo._base.metrics import Metric, Points, metric_name, prepare_rows, safe_exponent
from agglo._base.scipy_metrics import scale_for_scipy, scipy_condense
from agglo._core.distance import from_rows, precomputed, scan
from agglo._core.distance.source import Source
from agglo._core.runtime.threads import Team

# By item size: the rounding that a negative distance, and an asymmetry, may be put
# down to, beside the largest distance. One huge distance must not excuse everything.
_ROUNDING = {8: (1e-12, 1e-9), 4: (1e-6, 1e-5)}
_MOST_ROUNDING = 1e-4
# The share of a call's time that computing its distances is taken to be.
_SHARE = 0.8


def count_observations(condensed: np.ndarray, name: str = "y") -> int:
    """Return the n for which `condensed` holds all n(n-1)/2 pairs."""
    n = (1 + math.isqrt(1 + 8 * condensed.size)) // 2
    if n < 2:
        raise ValueError(f"{name} is empty: at least two observations are needed.")
    if n * (n - 1) // 2 != condensed.size:
        raise ValueError(
            f"{name} has {condensed.size} distances, but {n} observations have "
            f"{n * (n - 1) // 2} and {n + 1} have {n * (n + 1) // 2}. "
            "Pass the output of pdist, or a 2-D array of observations."
        )
    return n


def holds_distances(values: np.ndarray, metric: Metric, name: str = "y") -> bool:
    """Tell a condensed or square matrix of distances from rows of observations."""
    if values.ndim not in (1, 2):
        raise ValueError(
            f"{name} must be a condensed matrix (1-D) or a table (2-D), "
            f"but has shape {values.shape}."
        )
    return values.ndim == 1 or (
        not callable(metric) and metric_name(metric) == "precomputed"
    )


def warn_if_square_distances(rows: np.ndarray, stacklevel: int) -> None:
    """Warn, as SciPy does, if observations look like a square distance matrix."""
    if (
        1 < len(rows) == rows.shape[1]
        and np.allclose(rows.diagonal(), 0)
        and rows.min() >= 0
        and all(map(np.allclose, rows, rows.T))
    ):
        from scipy.cluster.hierarchy import ClusterWarning

        warnings.warn(
            "y looks suspiciously like an uncondensed distance matrix, but is read as "
            'rows of observations. If it holds distances, pass metric="precomputed".',
            ClusterWarning,
            stacklevel=stacklevel,
        )


def _describe(values: np.ndarray, n: int, index: int, name: str) -> str:
    if values.ndim == 2:
        i, j = divmod(index, n)
    else:
        ends = np.cumsum(np.arange(n - 1, 0, -1))
        i = int(np.searchsorted(ends, index, side="right"))
        j = n - int(ends[i] - index)
    return f"{name} gives {values.flat[index]} for observations {i} and {j}"


def open_stored(
    values: np.ndarray, team: Team, name: str = "y", squared: bool = False
) -> Source:
    """Check a condensed or square matrix from `as_floats`, and read it in place.

    If the distances will be `squared`, refuse a range that no scaling can hold.
    """
    n = count_observations(values, name) if values.ndim == 1 else len(values)
    if values.ndim == 2 and (values.shape != (n, n) or n < 2):
        raise ValueError(
            f'With metric="precomputed", {name} must be a square matrix of at least '
            f"two observations, but has shape {values.shape}."
        )
    flat = values.reshape(-1)
    lowest, highest, tiniest, bad = scan.survey(flat, team)
    if bad >= 0:
        raise ValueError(
            f"Distances must be finite, but {_describe(values, n, bad, name)}."
        )
    if lowest < 0 and -lowest > _allowance(values, 0, highest):
        place = _describe(values, n, int(np.argmin(flat)), name)
        raise ValueError(f"Distances must not be negative, but {place}.")
    exponent = safe_exponent(highest, tiniest) if squared or highest > 1e100 else 0
    if math.ldexp(tiniest, exponent) < (2.0**-500 if squared else 2.0**-1074):
        raise ValueError(
            f"The distances run from {tiniest} to {highest}, too wide a range to "
            "compute with. Round the smallest to 0."
        )
    symmetric = values.ndim == 2 and _check_square(values, highest, team, name)
    return precomputed.Precomputed(flat, n, exponent, lowest < 0, symmetric)


def _allowance(values: np.ndarray, kind: int, highest: float) -> float:
    return min(_ROUNDING[values.itemsize][kind] * highest, _MOST_ROUNDING)


def _check_square(square: np.ndarray, highest: float, team: Team, name: str) -> bool:
    """Refuse a matrix that is not hollow and symmetric; say if it is exactly so."""
    rounding = _allowance(square, 1, highest)
    i = int(np.argmax(square.diagonal()))
    # Distances from |x|² + |y|² - 2xy leave the root of a rounding error here.
    if square[i, i] > rounding and square[i, i] > 1e-6 * np.median(square[i]):
        raise ValueError(
            f"The diagonal of a distance matrix must be 0, but {name}[{i}, {i}] is "
            f"{square[i, i]}. If it holds similarities, convert them to distances."
        )
    gap, i, j = scan.asymmetry(square, team)
    if gap > max(rounding, _ROUNDING[square.itemsize][1] * square[i, j]):
        raise ValueError(
            f"A distance matrix must be symmetric, but {name}[{i}, {j}] is "
            f"{square[i, j]} and {name}[{j}, {i}] is {square[j, i]}."
        )
    return gap == 0


def _new_condensed(n: int) -> np.ndarray:
    if n < 2:
        raise ValueError("At least two observations are needed, but there is one.")
    require_memory(
        4 * n * n,
        f"The distance matrix of {n:,} observations",
        "Use a sample, or a method and metric that need no matrix.",
    )
    return np.empty(n * (n - 1) // 2)


def open_points(points: Points, team: Team, store: bool = False) -> Source:
    """Compute distances on demand, or all at once if asked to `store` them."""
    source: Source
    source = packed = from_rows.FromRows(points.rows, points.code, team)
    if store:
        values = _new_condensed(packed.n)
        packed.condense(values, team, _SHARE)
        source = precomputed.Precomputed(values, packed.n)
    source.exponent = points.exponent
    return source


def open_by_scipy(
    rows: np.ndarray,
    metric: Metric,
    options: dict[str, Any],
    team: Team,
    squared: bool = False,
) -> Source:
    """Compute and check every distance of a metric that is not a fast one."""
    values = _new_condensed(len(rows))
    rows, exponent = scale_for_scipy(rows, metric, options)
    scipy_condense(rows, metric, options, values, team, _SHARE)
    source = open_stored(values, team, f"metric {metric_name(metric)!r}", squared)
    source.exponent += exponent
    return source


def as_source(
    y: ArrayLike, metric: Metric, team: Team, name: str = "y", **options: Any
) -> Source:
    """Check rows or distances, and open them. Only slow metrics store a matrix."""
    values = as_floats(y, name)
    if holds_distances(values, metric, name):
        return open_stored(values, team, name)
    columns = getattr(y, "columns", None)
    if points := prepare_rows(values, metric, options, team, name, columns):
        return open_points(points, team)
    return open_by_scipy(values, metric, options, team)


def condensed(y: ArrayLike, metric: Metric, team: Team, **options: Any) -> np.ndarray:
    """Return the checked float64 condensed distances of rows or distances."""
    source = as_source(y, metric, team, **options)
    if (
        isinstance(source, precomputed.Precomputed)
        and source.is_plain
        and not source.exponent
    ):
        return source.values
    values = _new_condensed(n := source.n)
    if isinstance(source, from_rows.FromRows):
        source.condense(values, team, 0)
    else:
        end = 0
        for i in range(n - 1):
            source.row(i, i + 1, values[end : (end := end + n - 1 - i)])
    return unscale(values, source.exponent)


def unscale(distances: np.ndarray, exponent: int) -> np.ndarray:
    """Divide by 2 ** exponent, in place."""
    if exponent:
        with np.errstate(over="ignore", under="ignore"):
            np.ldexp(distances, -exponent, out=distances)
        if np.isinf(distances.max()):
            raise ValueError(
                "The distances are too large for float64. Scale the data down."
            )
    return distances
