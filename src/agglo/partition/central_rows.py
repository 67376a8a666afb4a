"""The most central row of each cluster."""

from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from agglo._base import distances
from agglo._base.in_place import points_in_place
from agglo._base.metrics import Metric
from agglo._base.observations import Observations, read_observations
from agglo._base.points import Points, unit_rows
from agglo._base.sparse import SparseRows
from agglo._base.work import Step, start_team
from agglo._core.runtime.threads import Team
from agglo._core.scores import silhouette as widths
from agglo.partition.rows import take
from agglo.partition.silhouettes import SortedRows, totals_by_kernels, totals_by_scipy
from agglo.tables.alignment import align_rows
from agglo.tables.frames import refuse_dask

# A smaller relative difference between two totals is only rounding error.
_ROUNDING = 1e-12
# The number of values that are copied at a time. They fit in the CPU's cache.
_BAND = 2**17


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
    given = read_observations(y, metric, metric_options, keeps_halves=True)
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
        totals = np.zeros(given.n)
        with Team(team.size, step := Step(team)) as own:
            for cluster in np.flatnonzero(clusters.sizes > 2):  # two rows always tie
                span = slice(*clusters.starts[cluster : cluster + 2])
                step.start, step.stop = span.start / given.n, span.stop / given.n
                own.report(0)
                totals[span] = _totals(points, clusters.order[span], own)
    else:
        totals = totals_by_scipy(given, clusters, team)[0]
    least = np.minimum.reduceat(totals, starts)[clusters.codes]
    best = np.flatnonzero(totals <= least * (1 + _ROUNDING))
    found = places[best[np.searchsorted(best, starts)]]
    with suppress(TypeError):  # labels that cannot be sorted keep their first order
        found = found[np.argsort(np.asarray(labels)[found], kind="stable")]
    return found


def _totals(points: Points, members: np.ndarray, team: Team) -> np.ndarray:
    """Return values that increase with each member's total distance to the others."""
    rows, is_dense = points.rows, not isinstance(points.rows, SparseRows)
    if not (is_dense and points.metric in ("sqeuclidean", "cosine")):
        part = points._replace(rows=take(rows, members))
        together = SortedRows(np.zeros(len(members), int), len(members))
        return totals_by_kernels(part, together, team)[0]

    def read(band: np.ndarray) -> np.ndarray:
        team.report(team.done)
        values = rows[band].astype(np.float64)
        return unit_rows(values) if points.metric == "cosine" else values

    # A mean squared distance is the squared distance to the mean, plus the variance.
    step = _BAND // rows.shape[1] + 1
    bands = [members[top : top + step] for top in range(0, len(members), step)]
    origin = read(members[:1])
    mean = sum((read(band) - origin).sum(axis=0) for band in bands) / len(members)
    squares = np.concatenate(
        [((read(band) - origin - mean) ** 2).sum(axis=1) for band in bands]
    )
    return squares + squares.mean()
