"""Compare k-means for several k."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from agglo._base.checks import as_count, as_rows
from agglo._base.sparse import as_sparse_rows, is_sparse
from agglo._base.work import start_team
from agglo.partition.flat import kmeans
from agglo.partition.options import as_seed
from agglo.partition.silhouettes import silhouette
from agglo.tables.frames import refuse_dask

_MOST_TRIED = 10


@dataclass(frozen=True, eq=False)
class Elbow:
    """How well k-means does for each of several k.

    Attributes
    ----------
    ks : ndarray
    inertia : ndarray
        The sum of squares within clusters. Look for the k after which it decreases only
        slowly.
    calinski_harabasz : ndarray
        The variance between clusters, divided by the variance within them. Higher is
        better. It is NaN for one cluster.
    silhouette : ndarray
        The mean silhouette width. Higher is better. It is NaN for one cluster.
    n, sample_size : int
        The rows in the table, and how many of them the silhouettes are from.
    """

    ks: np.ndarray
    inertia: np.ndarray
    calinski_harabasz: np.ndarray
    silhouette: np.ndarray
    n: int
    sample_size: int

    def __repr__(self) -> str:
        lines = [f"{'k':>4}{'inertia':>14}{'Calinski-Harabasz':>20}{'silhouette':>13}"]
        columns = self.ks, self.inertia, self.calinski_harabasz, self.silhouette
        for k, inertia, ratio, width in zip(*columns, strict=True):
            lines.append(f"{k:>4}{inertia:>14.6g}{ratio:>20.6g}{width:>13.3f}")
        if self.sample_size < self.n:
            lines.append(
                f"Silhouettes use a random {self.sample_size:,} of {self.n:,} rows."
            )
        return "\n".join(lines)


def _count_distinct(rows: Any, most: int) -> int:
    """Count the distinct rows, up to `most`. The first few rows are usually enough."""
    seen: set[bytes] = set()
    for row in rows:
        parts = (row.indices, row.data) if is_sparse(row) else (row + 0.0,)  # no -0.0
        seen.add(b"".join(part.tobytes() for part in parts))
        if len(seen) == most:
            break
    return len(seen)


def elbow(
    X: ArrayLike,
    ks: Iterable[int] | None = None,
    *,
    sample_size: int | None = 5000,
    random_state: Any = 0,
    n_jobs: int | None = None,
    progress: bool | None = None,
    **kmeans_options: Any,
) -> Elbow:
    """Run `kmeans` for each k, and return three measures of each result.

    Parameters
    ----------
    X : array_like or sparse matrix, shape (n, d)
    ks : iterable of int, optional
        By default 1 to 10, or to the number of distinct rows if that is less.
    sample_size : int or None
        With more rows than this, silhouettes are from one random sample, the same
        for every k. None uses every row.
    random_state, n_jobs, progress, **kmeans_options
        As for `kmeans`, except that there are no `weights`.

    Returns
    -------
    Elbow
        It prints as a table, and `agglo.plot.elbow` draws it.

    Notes
    -----
    For each k, takes the time of `kmeans` and O(d · sample_size²). The variance
    ratio is that of Caliński and Harabasz (1974).

    Examples
    --------
    >>> found = elbow([[0], [1], [10], [11]], [1, 2, 3])
    >>> found.inertia.tolist(), int(found.ks[np.nanargmax(found.silhouette)])
    ([101.0, 1.0, 0.5], 2)
    """
    refuse_dask(X, "elbow")
    if kmeans_options.get("weights") is not None:
        raise ValueError("elbow takes no weights: two of its measures count rows.")
    rows = as_sparse_rows(X).to_scipy() if is_sparse(X) else as_rows(X)
    metric = kmeans_options.get("metric", "euclidean")
    n, seed = rows.shape[0], as_seed(random_state)
    if ks is None:
        ks = range(1, _count_distinct(rows, _MOST_TRIED) + 1)
    counts = (
        [as_count(k, "Each k", 1, n) for k in ks] if isinstance(ks, Iterable) else []
    )
    if not counts:
        raise ValueError(
            f"ks must list the k to try, such as range(1, 11), not {ks!r}."
        )
    size = n if sample_size is None else min(as_count(sample_size, "sample_size", 2), n)
    sample = np.sort(np.random.default_rng(seed).choice(n, size, replace=False))
    quiet: dict[str, Any] = {"n_jobs": n_jobs, "progress": False}
    inertia, between, width = np.full((3, len(counts)), np.nan)
    with start_team("elbow", 1, progress) as team:
        for i, k in enumerate(counts):
            result = kmeans(rows, k, random_state=seed, **quiet, **kmeans_options)
            inertia[i], between[i] = result.inertia, result.betweenss
            if np.ptp(labels := result.labels[sample]):
                width[i] = silhouette(rows[sample], labels, metric, **quiet).mean()
            team.report((i + 1) / len(counts))
    all_k = np.array(counts)
    with np.errstate(divide="ignore", invalid="ignore"):
        ratio = np.where(
            all_k > 1, between / (all_k - 1) * (n - all_k) / inertia, np.nan
        )
    return Elbow(all_k, inertia, ratio, width, n, size)
