"""The distances between rows in a batch of bootstrap samples of their columns."""

from dataclasses import replace
from typing import Any, Protocol

import numpy as np

from agglo._base.distances import as_points
from agglo._base.incomplete import UndefinedDistance
from agglo._base.metrics import BOOLEAN_METRICS
from agglo._base.observations import Observations
from agglo._base.points import FAST_METRICS, Points
from agglo._base.scipy_metrics import ScipyMetric
from agglo._core.distance import resampled_columns
from agglo._core.runtime.threads import Team
from agglo.tables.pairwise import pdist

# A batch has at most this many samples. Its distances and counts take at most 64 MB.
_LARGEST_BATCH, _MOST_VALUES = 128, 2**23
# A batch shares each column's terms among its samples. In a smaller batch, that saves
# no time.
_SMALLEST_SHARED = 64
# A row is constant if centring leaves only this share of its sum of squares.
_CONSTANT = 1e-12
# These metrics add up a term for each column. Each maps to the metric of its terms.
_SUMS = {
    **{name: name for name in BOOLEAN_METRICS},
    **{name: name for name in ("cosine", "hamming", "canberra")},
    **{
        prefix + name: name
        for name in ("euclidean", "sqeuclidean", "cityblock")
        for prefix in ("", "weighted ")
    },
    "seuclidean": "euclidean",
    "braycurtis": "cityblock",
}
# The options that hold a value for each column.
_BY_COLUMN = ("w", "V")


class ColumnSamples(Protocol):
    """A table and a metric. `batch` is the most samples to ask for at a time."""

    batch: int

    def distances(self, drawn: np.ndarray, team: Team) -> np.ndarray:
        """Return condensed distances, in any unit, for each row of drawn columns.

        Where a distance is undefined, at least one of that sample's is NaN.
        """


class OneByOne:
    """Any metric, through a copy of the drawn columns."""

    def __init__(self, given: Observations, batch: int) -> None:
        if given.metric == "minkowski":  # `pdist` would let its powers overflow
            scaled = ScipyMetric(given.values, given.metric, given.options).rows
            given = replace(given, values=scaled)
        self.given, self.batch = given, batch

    def distances(self, drawn: np.ndarray, team: Team) -> np.ndarray:
        given = self.given
        found = np.empty((len(drawn), given.n * (given.n - 1) // 2))
        options: dict[str, Any] = dict(given.options, n_jobs=team.size, progress=False)
        for columns, out in zip(drawn, found, strict=True):
            for name in _BY_COLUMN:
                if np.shape(given.options.get(name, 0)) == given.values.shape[1:]:
                    options[name] = np.asarray(given.options[name])[columns]
            try:
                with np.errstate(invalid="ignore", divide="ignore"):
                    pdist(
                        given.values.take(columns, 1), given.metric, out=out, **options
                    )
            except UndefinedDistance:
                out[:] = np.nan
            team.report(0)  # which looks for Ctrl-C
        return found


class ByCounts:
    """A metric that adds up terms. A sample is then a count for each column."""

    def __init__(self, given: Observations, points: Points, batch: int) -> None:
        self.batch, self.kind, self.n = batch, points.metric, given.n
        self.code = FAST_METRICS.index(_SUMS[points.metric])
        self.centres = given.metric == "correlation"
        self.weights = points.weights
        if self.weights is not None and self.kind == "seuclidean":
            self.weights = 1 / self.weights
        rows = _about_medians(given.values) if self.centres else points.rows
        # A row of ones is appended. The product of any row with it is that row's sum.
        self.columns = np.ones((rows.shape[1], self.n + 1))
        self.columns[:, :-1] = rows.T
        self.pairs = [side.astype(np.intc) for side in np.triu_indices(self.n, 1)]

    def distances(self, drawn: np.ndarray, team: Team) -> np.ndarray:
        (samples, size), d = drawn.shape, len(self.columns)
        padded = samples + -samples % resampled_columns.TILE
        cells = drawn + d * np.arange(samples)[:, None]
        counts = np.bincount(cells.ravel(), minlength=padded * d).reshape(padded, d)
        counts = counts * (1.0 if self.weights is None else self.weights)

        def total(code: int, first: np.ndarray, second: np.ndarray) -> np.ndarray:
            out = np.empty((padded, len(first)))
            resampled_columns.total_terms(
                code, self.columns, first, second, counts, out, team
            )
            return out[:samples]

        products, each = FAST_METRICS.index("cosine"), np.arange(self.n, dtype=np.intc)
        totals = total(self.code, *self.pairs)
        sums = total(products, each, np.full_like(each, self.n))
        norms, offsets = sums, None
        if self.kind == "cosine":
            squares = total(products, each, each)
            offsets = sums / np.sqrt(size) if self.centres else None
            spread = squares if offsets is None else squares - offsets * offsets
            is_constant = spread <= _CONSTANT * squares
            norms = np.sqrt(np.where(is_constant, 1, spread))
        resampled_columns.finish_totals(self.code, totals, size, norms, offsets)
        if self.kind == "cosine":
            totals[is_constant.any(axis=1), 0] = np.nan
        elif self.kind == "braycurtis":
            with np.errstate(invalid="ignore"):
                totals /= sums[:, self.pairs[0]] + sums[:, self.pairs[1]]
        return totals


def _about_medians(rows: np.ndarray) -> np.ndarray:
    """Shift and scale each row, so that centring any sample of it loses few digits.

    The median is used, because an outlier moves the mean far from the values of the
    samples that do not contain that outlier.
    """
    rows = np.ldexp(
        rows, -np.frexp(abs(rows).max(axis=1, keepdims=True))[1], dtype=float
    )
    return rows - np.median(rows, axis=1, keepdims=True)


def open_columns(given: Observations, team: Team) -> ColumnSamples:
    """Choose how to compute the distances of dense rows that `linkage` has accepted."""
    if "missing" in given.options and not (
        callable(given.metric) or np.isnan(given.values).any()
    ):
        given = replace(given, options={})
    pairs = given.n * (given.n - 1) // 2
    # For each column, a sample holds about four numbers as it is drawn and counted.
    batch = min(_MOST_VALUES // (pairs + 4 * given.values.shape[1]), _LARGEST_BATCH)
    # Ranks change with the sample, although their distance is a cosine.
    points = None if given.metric == "spearman" else as_points(given, team)
    if points and points.metric in _SUMS and pairs * _SMALLEST_SHARED <= _MOST_VALUES:
        return ByCounts(given, points, max(batch, resampled_columns.TILE))
    return OneByOne(given, max(batch, 1))
