"""Go from centres to labels, and from labels to centres."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from agglo._base.checks import check_choice
from agglo._base.work import start_team
from agglo._core.runtime.threads import Team
from agglo.partition.centres import as_centres, check_width, label_rows
from agglo.partition.memory import InMemory
from agglo.partition.rows import as_directions, read_directions, read_table
from agglo.tables.alignment import align_rows
from agglo.tables.frames import column_names, is_dask, refuse_dask


def nearest(
    X: Any, centers: ArrayLike, metric: str = "euclidean", *, n_jobs: int | None = None
) -> Any:
    """Return the number of each row's nearest centre, the lowest in a tie.

    Parameters
    ----------
    X : array_like, sparse matrix or Dask collection, shape (n, d)
    centers : array_like, shape (k, d)
    metric : {"euclidean", "cityblock", "cosine"}
        Sparse rows cannot use "cityblock", and Dask cannot use "cosine".
    n_jobs : int, optional
        Threads; every allowed core by default.

    Returns
    -------
    ndarray of int32, shape (n,)
        For Dask input, a lazy collection aligned with `X`.

    Notes
    -----
    Takes O(nkd) time and no memory beyond the result.

    Examples
    --------
    >>> nearest([[1], [9]], [[10], [0]]).tolist()
    [1, 0]
    """
    check_choice(metric, "metric", ("euclidean", "cityblock", "cosine"))
    centres, _ = as_centres(centers, "centers")
    if metric == "cosine":
        refuse_dask(X, 'metric="cosine"')
        with start_team("predict", n_jobs, False) as team:
            X = read_directions(X, team)
            centres = _as_unit_centres(centres, team)
    return predict(X, centres, metric == "cityblock", None, n_jobs)


def _as_unit_centres(centres: np.ndarray, team: Team) -> np.ndarray:
    """Normalise centres, but keep fitted ones exact, so that ties go as in the fit."""
    units = as_directions(centres, "centers", team)
    return centres if np.abs(units - centres).max() < 1e-14 else units


def predict(
    X: Any,
    centres: np.ndarray,
    cityblock: bool,
    groups: np.ndarray | None,
    n_jobs: int | None,
) -> Any:
    """Return each row's nearest centre, or that centre's entry in `groups`."""
    if is_dask(X):
        from agglo.partition.chunks import label_lazily

        return label_lazily(X, centres, cityblock, groups)
    rows = read_table(X)
    check_width(rows.shape[1], centres, "each centre")
    with start_team("predict", n_jobs, False) as team:
        labels = label_rows(rows, centres, cityblock, team, column_names(X))
    return labels if groups is None else groups[labels]


def group_means(
    X: ArrayLike, labels: ArrayLike, weights: ArrayLike | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Return the weighted mean and the total weight of each group of rows.

    Parameters
    ----------
    X : array_like, shape (n, d)
    labels : array_like of int, shape (n,)
        Groups from 0 to k - 1. One with no rows has weight 0 and a mean of NaN.
    weights : array_like, shape (n,), optional

    Returns
    -------
    means : ndarray, shape (k, d)
    totals : ndarray, shape (k,)

    Notes
    -----
    Takes O(nd) time. The sums are exact, so the order of the rows does not matter.

    Examples
    --------
    >>> means, totals = group_means([[0], [4], [9]], [0, 0, 1], weights=[3, 1, 1])
    >>> means.tolist(), totals.tolist()
    ([[1.0], [9.0]], [4.0, 1.0])
    """
    labels = align_rows(labels, X, "labels")
    table = InMemory(X, weights, Team())
    groups = np.asarray(labels)
    if groups.shape != (table.n,) or groups.dtype.kind not in "iu":
        raise ValueError(
            f"labels must be {table.n} whole numbers, one for each row, but has "
            f"shape {groups.shape} and type {groups.dtype}."
        )
    if groups.min() < 0 or groups.max() >= table.n:
        raise ValueError(f"labels must be from 0 to {table.n - 1}.")
    sums = table.new_sums(int(groups.max()) + 1)
    sums.add(table.points, np.ascontiguousarray(groups, np.int32), table.team)
    means = table.widen(sums.means())
    means[sums.empty()] = np.nan
    return means, sums.weights()
