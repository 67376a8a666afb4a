"""How a clustered column was distributed in the fit, to compare new rows with.

A baseline is saved, so it holds only counts and round numbers, and no row's value.
"""

import math
from dataclasses import dataclass

import numpy as np

from agglo.segmentation.explain.conditions import round_threshold
from agglo.segmentation.model.disclosure import FEWEST_SHOWN
from agglo.tables.columns import Column
from agglo.tables.kinds import Kind

# This many rows give each bin's share to within about 0.3 percentage points.
_SAMPLE = 10_000
# Deciles are the usual bins of the population stability index.
_MOST_BINS, _ROWS_PER_BIN = 10, 10
# The usual range is widened by this factor before it is rounded outward.
_MARGIN = 1.1


@dataclass(frozen=True)
class Baseline:
    """Counts of fitted rows, or of a sample of them."""

    # The rows with each level, or in each bin. A bin includes its lower edge.
    counts: tuple[int, ...]
    missing: int
    edges: tuple[float, ...] = ()
    # For the absolute values above zero: a lower bound, the rounded median, an upper
    # bound and the count. Fewer than FEWEST_SHOWN are beyond each bound. May be empty.
    magnitudes: tuple[float, ...] = ()


def sample_rows(n: int, size: int) -> slice | np.ndarray:
    """Return all of `n` rows if they are few, and else a fixed sample of `size`."""
    # Subtracting a sample of nearly all rows from a total would reveal the other rows.
    if n <= 2 * size:
        return slice(None)
    return np.sort(np.random.default_rng(0).choice(n, size, replace=False))


def magnitudes_of(values: np.ndarray) -> np.ndarray:
    """Return the absolute values above zero, in order."""
    sizes = np.abs(values)
    return np.sort(sizes[sizes > 0])


def count_rows(column: Column, edges: tuple[float, ...]) -> np.ndarray:
    """Count the observed rows with each level, or in each bin."""
    if column.kind == Kind.CATEGORY:
        return column.counts().astype(int)
    values = column.numbers()
    # For ten bins, a comparison with each edge is faster than a search for each value.
    above = [np.count_nonzero(values >= edge) for edge in (-math.inf, *edges)]
    return -np.diff(above, append=0)


def learn_baseline(column: Column, hidden: np.ndarray) -> Baseline:
    """Describe a column without its `hidden` rows."""
    rows = sample_rows(len(hidden), _SAMPLE)
    data = column.data[rows][~hidden[rows]]
    column = Column(column.name, column.kind, data, column.levels)
    missing = column.is_missing()
    edges: tuple[float, ...] = ()
    magnitudes: tuple[float, ...] = ()
    if column.kind != Kind.CATEGORY:
        values = np.sort(column.numbers(~missing))
        edges = _find_edges(values, column.kind)
        if column.kind in (Kind.NUMBER, Kind.DURATION):
            magnitudes = _usual_range(magnitudes_of(values))
    counts = tuple(count_rows(column, edges).tolist())
    return Baseline(counts, int(missing.sum()), edges, magnitudes)


def _find_edges(values: np.ndarray, kind: Kind) -> tuple[float, ...]:
    """Return round numbers that cut sorted values into nearly equal bins."""
    n = len(values)
    bins = min(_MOST_BINS, n // _ROWS_PER_BIN)
    cuts = np.flatnonzero(values[1:] > values[:-1]) + 1
    if bins < 2 or not len(cuts):
        return ()
    targets = np.arange(1, bins) * n / bins
    # An edge may move by a quarter of a bin, to reach a round number.
    reach, edges, last = n // (4 * bins), [], 0
    for cut in np.unique(cuts[np.abs(cuts - targets[:, None]).argmin(axis=1)]):
        below, above = values[max(cut - reach, 0)], values[min(cut + reach, n - 1)]
        edge = round_threshold(float(below), float(above), kind)
        position = int(np.searchsorted(values, edge))
        if last + FEWEST_SHOWN <= position <= n - FEWEST_SHOWN:
            edges.append(edge)
            last = position
    return tuple(edges)


def _usual_range(sizes: np.ndarray) -> tuple[float, ...]:
    if len(sizes) < _ROWS_PER_BIN or not 1e-300 < sizes[0] <= sizes[-1] < 1e300:
        return ()
    low, high = sizes[FEWEST_SHOWN - 1] / _MARGIN, sizes[-FEWEST_SHOWN] * _MARGIN
    steps = [10.0 ** (math.floor(math.log10(bound)) - 1) for bound in (low, high)]
    rounded = (
        math.floor(low / steps[0]) * steps[0],
        sizes[len(sizes) // 2],
        math.ceil(high / steps[1]) * steps[1],
    )
    return (*(float(f"{figure:.2g}") for figure in rounded), float(len(sizes)))


def assume_baseline(
    n: int, observed: int, shares: tuple[float, ...], mean: float, sd: float
) -> Baseline:
    """Estimate a baseline from the profile, since a file of version 1 has none."""
    counts = tuple(round(share * observed) for share in shares) or (observed,)
    magnitudes: tuple[float, ...] = ()
    if not shares and 0 < sd < math.inf:
        # By Chebyshev's inequality, at most 4% of the rows are beyond five deviations.
        size = abs(mean)
        magnitudes = max(size - 5 * sd, 0), max(size, sd / 2), size + 5 * sd, observed
    return Baseline(counts, max(n - observed, 0), (), magnitudes)
