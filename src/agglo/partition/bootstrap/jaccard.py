"""How well each cluster is found again in bootstrap samples of the rows.

The measure is that of Hennig, Computational Statistics & Data Analysis 52 (2007). A row
that is drawn several times is used once.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from agglo._base.metrics import Metric
from agglo._base.work import start_team
from agglo._core.runtime.threads import Team
from agglo.partition.bootstrap.replicates import run_replicates
from agglo.partition.bootstrap.subsets import Clusterer, open_clusterer

# These bound the cost of a check that the user has not asked for.
BOUNDED_REPLICATES, BOUNDED_ROWS = 20, 2000


def _best_matches(
    labels: np.ndarray, k: int, found: np.ndarray, weights: np.ndarray | None
) -> np.ndarray:
    """Return each cluster's greatest Jaccard index with a `found` one.

    It is NaN for a cluster with no row here. Rows labelled -1 are in no cluster.
    """
    pairs = (labels + 1) * (k + 1) + found + 1
    if k * k < len(pairs):
        cells = np.flatnonzero(shared := np.bincount(pairs, weights))
        shared = shared[cells]
    else:  # a whole table of the pairs would be larger than the rows
        cells, places = np.unique(pairs, return_inverse=True)
        shared = np.bincount(places, weights)
    ours, theirs = np.divmod(cells, k + 1)
    either = np.bincount(ours, shared)[ours] + np.bincount(theirs, shared)[theirs]
    best = np.full(k + 1, np.nan)
    np.fmax.at(best, ours, (theirs > 0) * shared / (either - shared))
    return best[1:]


def resample_jaccard(
    clusterer: Clusterer,
    labels: np.ndarray,
    n_boot: int,
    draws: int,
    seed: int,
    team: Team,
    weights: np.ndarray | None = None,
) -> list[np.ndarray]:
    """For each column of `labels`, return the Jaccard indexes by replicate and cluster.

    A cluster of which no row was drawn has NaN.
    """
    columns = np.ascontiguousarray(labels.T, np.int64)
    ks: Sequence[int] = (columns.max(axis=1) + 1).tolist()
    indexes = [np.empty((n_boot, k)) for k in ks]

    def replicate(i: int, own: Team) -> None:
        rng = np.random.default_rng([seed, i])
        is_drawn = np.zeros(clusterer.n, bool)
        is_drawn[rng.integers(clusterer.n, size=draws)] = True
        # In the table's order, ties would always be broken in the same way. The
        # resulting clusters would seem stable.
        sample = rng.permutation(np.flatnonzero(is_drawn))
        found = clusterer.label(sample, ks, int(rng.integers(2**63)), own)
        drawn = None if weights is None else weights[sample]
        for j, k in enumerate(ks):
            indexes[j][i] = _best_matches(columns[j, sample], k, found[:, j], drawn)

    run_replicates(replicate, n_boot, team, clusterer.need)
    return indexes


def bounded_jaccard(
    X: Any,
    labels: np.ndarray,
    method: str = "ward",
    metric: Metric | None = "euclidean",
    *,
    weights: np.ndarray | None = None,
    n_boot: int = BOUNDED_REPLICATES,
    seed: int = 0,
    n_jobs: int | None = None,
    **options: Any,
) -> list[np.ndarray]:
    """Return each cluster's mean Jaccard index, in a time that is nearly constant.

    `X`, `method`, `metric` and `options` are as for `stability`. `labels` has a label
    from 0 for each row, or a column of them for each of several k. The result has an
    array for each column. Pass `weights` if each row represents many observations, as a
    centre does.

    Each replicate draws at most BOUNDED_ROWS rows. A replicate counts for a cluster
    only if it has drawn some of that cluster's rows. A cluster gets NaN if no replicate
    has.
    """
    with start_team("stability", n_jobs, False) as team:
        clusterer = open_clusterer(
            X, method, metric, options, team, weights, BOUNDED_ROWS
        )
        columns = labels.reshape(clusterer.n, -1)
        draws = min(clusterer.n, BOUNDED_ROWS)
        found = resample_jaccard(clusterer, columns, n_boot, draws, seed, team, weights)
    with np.errstate(invalid="ignore"):
        return [np.nansum(each, 0) / np.isfinite(each).sum(0) for each in found]
