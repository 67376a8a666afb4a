"""`stability`: cluster bootstrap samples of the rows, and compare the clusters."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from agglo._base.checks import as_count
from agglo._base.limits import require_memory
from agglo._base.metrics import Metric
from agglo._base.work import Step, start_team
from agglo._core.runtime.threads import Team
from agglo.partition.bootstrap.jaccard import resample_jaccard
from agglo.partition.bootstrap.subsets import Clusterer, open_clusterer
from agglo.partition.options import as_seed
from agglo.tables.frames import refuse_dask

# Hennig's guidelines for a mean Jaccard index. A cluster is stable at the first value
# or above. Below the second value, it should not be trusted.
STABLE, UNSTABLE = 0.75, 0.6
REPLICATES = 100


def judge(jaccard: float) -> str:
    """Put a cluster's mean Jaccard index into a word."""
    if jaccard >= STABLE:
        return "stable"
    return "doubtful" if jaccard >= UNSTABLE else "unstable"


@dataclass(frozen=True, eq=False)
class Stability:
    """How well each cluster is found again when the rows are resampled.

    Attributes
    ----------
    k : int or list of int
        As it was given.
    labels : ndarray of int64, shape (n,), or (n, len(k)) for a list
        The clusters of the whole table, numbered from 0.
    jaccard : ndarray, shape (k,), or a list of them for a list
        Each cluster's mean Jaccard index with its best match in a replicate. A cluster
        is stable at 0.75 or more, and should not be trusted below 0.6.
    n_boot : int
        The number of replicates.
    """

    k: Any
    labels: np.ndarray
    jaccard: Any
    n_boot: int

    def __repr__(self) -> str:
        if self.labels.ndim == 1:
            lines = [f"{'cluster':>7}{'rows':>11}{'Jaccard':>9}"]
            sizes = np.bincount(self.labels + 1)[1:]
            for i, (size, index) in enumerate(zip(sizes, self.jaccard, strict=True)):
                lines.append(f"{i:>7}{size:>11,}{index:>9.2f}  {judge(index)}")
        else:
            lines = [
                f"{'k':>4}{'mean Jaccard':>14}{'lowest':>8}{'stable clusters':>17}"
            ]
            for k, each in zip(self.k, self.jaccard, strict=True):
                stable = f"{(each >= STABLE).sum()} of {k}"
                lines.append(
                    f"{k:>4}{each.mean():>14.2f}{each.min():>8.2f}{stable:>17}"
                )
        return "\n".join(lines)


def stability(
    X: ArrayLike,
    k: ArrayLike,
    method: str = "ward",
    metric: Metric | None = None,
    *,
    min_size: int = 1,
    n_boot: int = REPLICATES,
    random_state: Any = 0,
    n_jobs: int | None = None,
    progress: bool | None = None,
    **options: Any,
) -> Stability:
    """Measure how well each of k clusters is found again when the rows are resampled.

    Each replicate draws n rows with replacement, drops the repeats, and divides the
    rest into k clusters. Each cluster of the whole table is then compared with its best
    match there. Their Jaccard index is the number of drawn rows in both, divided by
    the number in either. It is 0 if no row of the cluster was drawn.

    Parameters
    ----------
    X : array_like or sparse matrix
        Rows or finite distances, as for `linkage`.
    k : int or list of int
        The number of clusters. All the k of a list are cut from the same trees.
    method : str
        A method of `linkage`, or "kmeans".
    metric : str or callable, optional
        As for `linkage`, and so Euclidean by default. A square matrix of distances
        needs "precomputed". "kmeans" takes "euclidean" or "cosine".
    min_size : int
        The fewest rows in a cluster of a tree, as in `cut`. Other rows get the label
        -1. In a replicate, `min_size` is reduced in proportion to the rows that are
        drawn.
    n_boot : int
        The number of replicates.
    random_state : int, numpy.random.Generator or None
        A seed gives the same result for any number of threads. None picks a new seed.
    n_jobs, progress
        As for `linkage`.
    **options
        The options of the metric or the method, as for `linkage`. What a metric
        estimates, such as variances, comes from the whole table. "kmeans" takes
        `n_init`.

    Returns
    -------
    Stability
        With `labels`, and each cluster's mean `jaccard`. It prints as a table, and
        `agglo.plot.stability` draws it.

    Notes
    -----
    Takes the time of clustering 63% of the rows `n_boot` times, shared among the
    threads. Distances that are given, or slow to compute, are kept in a square matrix
    of 8n² bytes. The method is that of Hennig (2007), as in `clusterboot` of R's fpc.

    Examples
    --------
    >>> X = np.r_[0:10, 100:110].reshape(-1, 1)
    >>> stability(X, 2)
    cluster       rows  Jaccard
          0         10     1.00  stable
          1         10     1.00  stable
    """
    refuse_dask(X, "stability")
    n_boot, seed = as_count(n_boot, "n_boot"), as_seed(random_state)
    asked = np.array(k, dtype=object, ndmin=1)
    if not len(asked):
        raise ValueError("k is empty. Pass a number of clusters, or a list of them.")
    with start_team("stability", n_jobs, progress) as team:
        clusterer = open_clusterer(X, method, metric, options, team, min_size=min_size)
        ks = [as_count(each, "k", 1, clusterer.n) for each in asked]
        require_memory(
            8 * n_boot * sum(ks) + 24 * clusterer.n * len(ks),
            f"Keeping {n_boot:,} replicates of {sum(ks):,} clusters",
            "Ask for fewer.",
        )
        with Team(team.size, Step(team, 0, share := 1 / (n_boot + 1))) as own:
            labels = clusterer.label(None, ks, seed, own)
        team.report(share)
        jaccard = mean_jaccard(clusterer, labels, n_boot, seed, team)
    if np.ndim(k):
        return Stability(ks, labels, jaccard, n_boot)
    return Stability(ks[0], labels[:, 0], jaccard[0], n_boot)


def mean_jaccard(
    clusterer: Clusterer, labels: np.ndarray, n_boot: int, seed: int, team: Team
) -> list[np.ndarray]:
    """Return the means for each column of `labels`. An undrawn cluster scores 0."""
    found = resample_jaccard(clusterer, labels, n_boot, clusterer.n, seed, team)
    return [np.nansum(each, axis=0) / n_boot for each in found]
