"""The most central row of each cluster."""

from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from agglo._base import distances
from agglo._base.in_place import points_in_place
from agglo._base.metrics import Metric
from agglo._base.observations import Observations, read_observations
from agglo._base.points import Points
from agglo._base.sparse import SparseRows
from agglo._base.work import Step, start_team
from agglo._core.runtime.threads import Team
from agglo._core.scores import silhouette as widths
from agglo.partition.mean_squares import Moments, rows_per_band
from agglo.partition.rows import take
from agglo.partition.silhouettes import SortedRows, totals_by_kernels, totals_by_scipy
from agglo.tables.alignment import align_rows
from agglo.tables.frames import refuse_dask

# A smaller relative difference between two totals is only rounding error.
_ROUNDING = 1e-12


def medoids(
    y: ArrayLike,
    labels: ArrayLike,
    metric: Metric | None = None,
    *,
    n_jobs: int | None = None,
    progress: bool | None = None,
    **metric_options: Any,
) -> np.ndarray:
    """Find the row of each cluster with the least total distance to its other rows.

    Parameters
    ----------
    y : array_like
        Rows of observations, dense or sparse, a condensed matrix of distances, or a
        square one with ``metric="precomputed"``.
    labels : array_like, shape (n,)
        Each row's cluster: numbers or text. A Series is matched with a DataFrame by
        its index.
    metric : str or callable, optional
        As for `linkage`, with any `metric_options`.
    n_jobs, progress
        As for `linkage`.

    Returns
    -------
    ndarray of int, shape (k,)
        A row's position for each cluster, in the sorted order of the labels. If rows
        tie, the first is chosen. If the labels count from 0, as those of `cut` do, -1
        marks the rows in no cluster. They get no medoid.

    Notes
    -----
    Dense rows take O(nd) time under the cosine, correlation and sqeuclidean metrics.
    Otherwise a cluster of m rows takes O(m²d). A function, or a metric that only SciPy
    computes, takes O(n²d) in all.

    Examples
    --------
    >>> medoids([[0], [2], [3], [10]], ["a", "a", "a", "b"]).tolist()
    [1, 3]
    """
    refuse_dask(y, "medoids")
    given = read_observations(y, metric, metric_options, keeps_float16=True)
    if given.values.ndim == 2:
        labels = align_rows(labels, y, "labels")
    with start_team("medoids", n_jobs, progress) as team:
        return find_medoids(given, labels, team)


def find_medoids(given: Observations, labels: ArrayLike, team: Team) -> np.ndarray:
    """Do the work of `medoids`. `labels` go by position."""
    clusters = SortedRows(labels, given.n, skip_unassigned=True)
    starts, places = clusters.starts[:-1], clusters.order
    if not len(starts):
        return starts
    given = clusters.drop_unassigned(given, team)
    if given.are_distances:
        totals = widths.by_rows(distances.open_stored(given, team), clusters, team)[0]
    elif points := points_in_place(given, team) or distances.as_points(given, team):
        totals = _totals(points, clusters, team)
    else:
        totals = totals_by_scipy(given, clusters, team)[0]
    least = np.minimum.reduceat(totals, starts)[clusters.codes]
    best = np.flatnonzero(totals <= least * (1 + _ROUNDING))
    found = places[best[np.searchsorted(best, starts)]]
    with suppress(TypeError):  # labels that cannot be sorted keep their first order
        found = found[np.argsort(np.asarray(labels)[found], kind="stable")]
    return found


def _totals(points: Points, clusters: SortedRows, team: Team) -> np.ndarray:
    """Return a multiple of each row's total distance to the others in its cluster."""
    rows, sizes, totals = points.rows, clusters.sizes, np.zeros(len(clusters.order))
    is_cosine, is_dense = points.metric == "cosine", not isinstance(rows, SparseRows)
    by_moments = is_dense and (is_cosine or points.metric == "sqeuclidean")
    count = rows_per_band(rows.shape[1]) if by_moments else 1
    with Team(team.size, step := Step(team)) as own:
        for first in range(0, len(sizes), count):
            some = sizes[first : first + count]
            if some.max() <= 2:  # two rows always tie
                continue
            span = slice(clusters.starts[first], clusters.starts[first + len(some)])
            step.start, step.stop = span.start / len(totals), span.stop / len(totals)
            own.report(0)
            members = clusters.order[span]
            if by_moments:
                totals[span] = Moments(rows, members, some, is_cosine, own).totals()
            else:
                part = points._replace(rows=take(rows, members))
                together = SortedRows(np.zeros(len(members), int), len(members))
                totals[span] = totals_by_kernels(part, together, own)[0]
    return totals
