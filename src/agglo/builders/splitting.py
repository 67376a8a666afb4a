"""Trees built from the top down."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from agglo._base import distances
from agglo._base.checks import check_choice, check_finite, check_table
from agglo._base.limits import require_memory
from agglo._base.metrics import Metric
from agglo._base.observations import Observations, read_observations
from agglo._base.sparse import SparseRows
from agglo._base.work import start_team
from agglo._core.divisive import bisecting, diana
from agglo._core.kmeans.points import ScaledRows
from agglo._core.linkage.assemble import assemble
from agglo._core.runtime.threads import Team


def divisive(
    y: ArrayLike,
    method: str = "diana",
    metric: Metric | None = None,
    *,
    n_jobs: int | None = None,
    progress: bool | None = None,
    **metric_options: Any,
) -> np.ndarray:
    """Build a hierarchical clustering by splitting clusters in two.

    Parameters
    ----------
    y : array_like or sparse matrix
        A table with one row for each observation, or a condensed distance matrix, or
        a square distance matrix with ``metric="precomputed"``.
    method : {"diana", "bisect"}
        "diana" is R's ``cluster::diana``. To split a cluster, the member that is
        farthest from the others starts a new group. Other members move to that group
        as long as they are nearer to it on average. The height of a split is the
        cluster's diameter.

        "bisect" splits each cluster by k-means with k = 2. It needs rows and the
        Euclidean metric. The height of a split is the square root of twice the
        cluster's sum of squares. For two rows, that is their distance.
    metric : str or callable, optional
        As for `linkage`. Pass its options as keyword arguments.
    n_jobs : int, optional
        The number of threads. By default, every allowed core is used. The result does
        not depend on it.
    progress : bool, optional
        As for `linkage`.

    Returns
    -------
    Z : ndarray of shape (n - 1, 4)
        A linkage matrix without inversions.

    Notes
    -----
    "diana" (Kaufman and Rousseeuw 1990) takes 8n² bytes, and O(n²) time on typical
    data. "bisect" (Steinbach, Karypis and Kumar 2000) takes linear memory, and about
    O(nd log n) time for n rows of d columns.

    Examples
    --------
    >>> divisive([[0], [1], [5], [7]])
    array([[0., 1., 1., 2.],
           [2., 3., 2., 2.],
           [4., 5., 7., 4.]])
    """
    check_choice(method, "method", ("diana", "bisect"))
    given = read_observations(y, metric, metric_options)
    if given.n < 2:
        raise ValueError(f"At least two observations are needed, but y has {given.n}.")
    with start_team(f"divisive ({method})", n_jobs, progress) as team:
        split = _by_splinters if method == "diana" else _by_two_means
        Z, exponent = split(given, team)
        assemble(Z, True, team)
    distances.unscale(Z[:, 2], exponent)
    return Z


def _by_splinters(given: Observations, team: Team) -> tuple[np.ndarray, int]:
    source = distances.as_source(given, team)
    require_memory(
        8 * source.n**2, f"DIANA on {source.n:,} observations", 'Use method="bisect".'
    )
    return diana.split_all(source, team), source.exponent


def _by_two_means(given: Observations, team: Team) -> tuple[np.ndarray, int]:
    if given.metric != "euclidean" or given.options:
        raise ValueError(
            'method="bisect" computes means, so it needs rows of observations and the '
            'Euclidean metric without options. For other distances, use method="diana".'
        )
    check_table(rows := given.values, "y")
    values = rows.values if isinstance(rows, SparseRows) else rows
    largest, exponent = check_finite(values, "y", given.columns), 0
    if largest > 2.0**900:  # sums could overflow
        exponent = -124  # which brings the largest float64, 2 ** 1024, down to 2 ** 900
        values, largest = np.ldexp(values, exponent), largest * 2.0**exponent
        rows = rows.with_values(values) if isinstance(rows, SparseRows) else values
    return bisecting.split_all(ScaledRows(rows, None, largest), team), exponent
