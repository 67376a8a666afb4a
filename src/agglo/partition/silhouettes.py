"""Silhouette widths, which show how well each row fits its cluster."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from agglo._base import distances
from agglo._base.forms import is_rounding
from agglo._base.limits import require_memory
from agglo._base.metrics import Metric, metric_name
from agglo._base.observations import Observations, read_observations
from agglo._base.points import Points, unit_rows
from agglo._base.sparse import SparseRows
from agglo._base.work import start_team
from agglo._core.kmeans.points import ScaledRows
from agglo._core.runtime.threads import Team
from agglo._core.scores import silhouette as widths
from agglo.partition.centres import all_distances
from agglo.partition.mean_squares import Moments
from agglo.partition.rows import take_observations
from agglo.tables.alignment import align_rows
from agglo.tables.frames import refuse_dask
from agglo.tree.labellings import as_codes, find_missing, find_unassigned

# From this many columns, matrix products are the faster way to get these distances.
_PRODUCT_METRICS, _PRODUCT_COLUMNS = ("euclidean", "sqeuclidean", "cosine"), 32
# Centroids save time if a cluster has this many rows on average.
_ROWS_PER_CENTROID = 16
# The number of distances to centroids that are held at a time.
_BAND = 2**18


class SortedRows:
    """Rows sorted by cluster: `order` lists them, and `codes` follows it.

    `assigned` has the rows that are listed. That is every row, unless `skip_unassigned`
    leaves out the rows that a cut has labelled -1.
    """

    def __init__(
        self, labels: ArrayLike, n: int, skip_unassigned: bool = False
    ) -> None:
        values = np.asarray(labels)
        if values.shape != (n,):
            raise ValueError(
                f"labels must have one value for each of the {n} observations, "
                f"but has shape {values.shape}."
            )
        if (missing := find_missing(values)).any():
            raise ValueError(f"labels has a missing value at row {missing.argmax()}.")
        self.assigned = np.flatnonzero(~(find_unassigned(values) & skip_unassigned))
        _, codes, self.sizes = np.unique(
            as_codes(values[self.assigned], "labels"),
            return_inverse=True,
            return_counts=True,
        )
        order = np.argsort(codes, kind="stable")
        self.order, self.codes = self.assigned[order], codes[order]
        self.starts = np.append(0, np.cumsum(self.sizes))

    def drop_unassigned(self, given: Observations, team: Team) -> Observations:
        """Return only the assigned rows, and renumber `order`. Distances are kept."""
        if given.are_distances or len(self.assigned) == given.n:
            return given
        distances.as_points(given, team)  # so that an error has the row's own number
        self.order = np.searchsorted(self.assigned, self.order)
        return take_observations(given, self.assigned)


def totals_by_kernels(points: Points, clusters: SortedRows, team: Team) -> np.ndarray:
    """Return each row's total distance in its cluster, and least mean to another.

    Both may be multiplied by the same factor. The rows are in the clusters' order.
    """
    rows, metric = points.rows, points.metric
    if isinstance(rows, SparseRows):
        in_order = points._replace(rows=rows.take(clusters.order))
        return widths.by_bands(distances.open_points(in_order, team), clusters, team)
    copies = rows.size * (2 if rows.dtype == bool else 16)
    require_memory(copies, "Summing the distances of these rows", "Use a sample.")
    if metric == "cosine" and len(clusters.sizes) * _ROWS_PER_CENTROID <= len(rows):
        return _totals_by_centroids(unit_rows(rows), clusters, team)
    if metric not in _PRODUCT_METRICS or rows.shape[1] < _PRODUCT_COLUMNS:
        in_order = points._replace(rows=rows[clusters.order])
        return widths.by_bands(distances.open_points(in_order, team), clusters, team)
    if metric == "cosine":
        rows = unit_rows(rows)
    origin = rows[:: len(rows) // 64 + 1].mean(axis=0, dtype=float)
    table, squared = ScaledRows(rows, None, 1), metric != "euclidean"
    return widths.by_products(table, origin, squared, clusters, team)


def _totals_by_centroids(
    units: np.ndarray, clusters: SortedRows, team: Team
) -> np.ndarray:
    """Return the result of `totals_by_kernels` for rows of length 1, in linear time."""
    order, codes, sizes = clusters.order, clusters.codes, clusters.sizes
    moments = Moments(units, order, sizes, False, team)
    labels, result = np.empty_like(codes), np.empty((2, len(units)))
    labels[order], step = codes, _BAND // len(sizes) + 1
    for top in range(0, len(units), step):
        band = slice(top, top + step)
        means = all_distances(units[band], moments.centroids, False, team, None) ** 2
        means += moments.variances
        own = np.arange(len(means)), labels[band]
        result[0, band], means[own] = means[own] * sizes[labels[band]], np.inf
        result[1, band] = means.min(axis=1)
        team.report(top / len(units))
    return result.take(order, axis=1)


def totals_by_scipy(
    given: Observations, clusters: SortedRows, team: Team
) -> np.ndarray:
    """Return the result of `totals_by_kernels` for a metric that has no kernel."""
    metric = distances.open_metric(given, team, clusters.order)
    result = np.empty((2, given.n))

    def add_up(top: int, block: np.ndarray) -> None:
        np.fill_diagonal(block[:, top:], 0)
        lowest, highest = block.min(), block.max()
        if not (highest < np.inf and is_rounding(-lowest, block.ravel(), highest)):
            worst = block.argmin() if highest < np.inf else block.argmax()
            i, j = divmod(int(worst), given.n)
            raise ValueError(
                f"Distances must be finite and not negative, but metric "
                f"{metric_name(given.metric)!r} gives {block[i, j]} for observations "
                f"{clusters.order[top + i]} and {clusters.order[j]}."
            )
        totals = np.add.reduceat(
            block.clip(0) if lowest < 0 else block, clusters.starts[:-1], axis=1
        )
        band = slice(top, top + len(block))
        own = np.arange(len(block)), clusters.codes[band]
        result[0, band], totals[own] = totals[own], np.inf
        result[1, band] = (totals / clusters.sizes).min(axis=1)

    metric.each_band(add_up, team)
    return result


def as_widths(own: np.ndarray, other: np.ndarray, n_others: np.ndarray) -> np.ndarray:
    """Return each row's silhouette width, which is 0 if it is alone in its cluster.

    `own` is its total distance to the others in its cluster, and `n_others` is their
    number or weight. `other` is its least mean distance to another cluster.
    """
    mean = own / np.where(n_others > 0, n_others, 1)
    larger = np.maximum(mean, other)
    has_width = (n_others > 0) & (larger > 0)
    return np.divide(other - mean, larger, out=np.zeros(len(own)), where=has_width)


def silhouette(
    y: ArrayLike,
    labels: ArrayLike,
    metric: Metric | None = None,
    *,
    n_jobs: int | None = None,
    progress: bool | None = None,
    **metric_options: Any,
) -> np.ndarray:
    """Return each row's silhouette width, from -1 (misplaced) to 1 (well placed).

    The width is (b - a) / max(a, b), where a is the row's mean distance to the
    others in its cluster, and b its least mean distance to another cluster. It is 0
    for a row that is alone in its cluster. As in scikit-learn, every label is a
    cluster, even -1. To ignore the rows that `cut` has labelled -1, leave them out.

    Parameters
    ----------
    y : array_like
        Rows of observations, dense or sparse, a condensed matrix of distances, or a
        square one with ``metric="precomputed"``.
    labels : array_like, shape (n,)
        Each row's cluster: numbers or text, with at least two values. A Series is
        matched with a DataFrame by its index.
    metric : str or callable, optional
        As for `linkage`, with any `metric_options`.
    n_jobs, progress
        As for `kmeans`.

    Returns
    -------
    ndarray, shape (n,)
        Their mean is the usual score of the whole partition.

    Notes
    -----
    Takes O(n²d) time and O(nd) memory. Under the cosine and correlation metrics,
    dense rows in k clusters take only O(nkd) time. The measure is Rousseeuw's (1987).
    From 32 columns, Euclidean distances come from matrix products. Any distance that
    loses four digits to cancellation is computed again directly.

    Examples
    --------
    >>> silhouette([[0], [2], [10]], ["a", "a", "b"]).tolist()
    [0.8, 0.75, 0.0]
    """
    refuse_dask(y, "silhouette")
    given = read_observations(y, metric, metric_options)
    if given.values.ndim == 2:
        labels = align_rows(labels, y, "labels")
    clusters = SortedRows(labels, given.n)
    if len(clusters.sizes) < 2:
        raise ValueError(
            "A silhouette needs at least two clusters, but labels has one."
        )
    with start_team("silhouette", n_jobs, progress) as team:
        if given.are_distances:
            source = distances.open_stored(given, team)
            own, other = widths.by_rows(source, clusters, team)
        elif points := distances.as_points(given, team):
            own, other = totals_by_kernels(points, clusters, team)
        else:
            own, other = totals_by_scipy(given, clusters, team)
    result = np.zeros(given.n)
    result[clusters.order] = as_widths(own, other, clusters.sizes[clusters.codes] - 1)
    return result
