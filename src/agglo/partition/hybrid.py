"""The mixed method: k-means to many centres, a Ward tree on them, then k-means."""

import copy
import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from agglo._base.checks import as_count
from agglo._base.sparse import SparseRows
from agglo._base.work import start_team
from agglo.builders import linkage
from agglo.partition.backend import Backend
from agglo.partition.choosing import choose_k
from agglo.partition.choosing.sample import SAMPLE_ROWS
from agglo.partition.driver import (
    Run,
    TooFewRows,
    fit,
    iterate,
    least_shift_for,
    too_few_rows,
)
from agglo.partition.groups import group_means, predict
from agglo.partition.options import Options, is_auto
from agglo.partition.result import Partition
from agglo.partition.sampling import draw_sample
from agglo.partition.sparse import expand
from agglo.tables.frames import is_dask
from agglo.tree import Suggestion, cut

# Fewer centres give a coarse tree, and more make the first k-means slow.
_FEWEST_CENTRES, _MOST_CENTRES = 30, 200


@dataclass(frozen=True)
class _FirstStage:
    """Many small clusters, their tree, and all that the second stage needs."""

    table: Backend
    options: Options
    n_jobs: int | None
    progress: bool | None
    # Rows belong to their nearest site, which is the mean once k-means has converged.
    sites: np.ndarray
    leaves: Partition  # with the means as centres, and without labels
    Z: np.ndarray
    fingerprint: Any

    @property
    def is_intact(self) -> bool:
        return _fingerprint(self.table) == self.fingerprint

    @cached_property
    def suggestion(self) -> Suggestion | None:
        """Apply the rule for k to a sample of the rows, which takes one more pass."""
        if self.leaves.k == 1 or not self.is_intact:
            return self.suggest()
        table = copy.copy(self.table)
        with start_team("choosing k", self.n_jobs, self.progress) as table.team:
            # The first k-means has used the streams from start 0 on.
            rows, weights = draw_sample(table, SAMPLE_ROWS, self.options.seed_for(-1))
        leaves = predict(rows, self.sites, False, None, self.n_jobs)
        y = rows.to_scipy() if isinstance(rows, SparseRows) else rows
        return self.suggest(y=y, metric="euclidean", weights=weights, leaves=leaves)

    def suggest(self, **sample: Any) -> Suggestion | None:
        if self.leaves.k == 1:
            return None
        # Weights in units of the average row, since the rule counts observations.
        n = self.table.n
        unit = self.leaves.weights.sum() / n
        return choose_k(
            self.Z / [1, 1, math.sqrt(unit), 1],
            n,
            self.leaves.inertia / unit / n,
            random_state=self.options.seed,
            n_jobs=self.n_jobs,
            progress=self.progress,
            **sample,
        )


def _fingerprint(table: Backend) -> Any:
    """Return a hash that changes if the array is scaled or sorted in place."""
    if not isinstance(rows := table.source, np.ndarray):
        return None
    return hash(rows[:: rows.size // 2**16 + 1].tobytes())


@dataclass(eq=False, repr=False)
class MixedPartition(Partition):
    """A `Partition` cut from a Ward tree whose leaves are small k-means clusters.

    Attributes
    ----------
    Z : ndarray, shape (m - 1, 4)
        The tree of the m leaves.
    leaf_centers : ndarray, shape (m, d)
        The points whose nearest rows make up each leaf.
    leaf_sizes : ndarray, shape (m,)
        The number of rows in each leaf.
    leaf_labels : ndarray, shape (m,)
        The cluster of each leaf in the cut.
    suggestion : Suggestion or None
        The k that `choose_k` takes, with its verdict, whether or not k was given. If k
        was given, it is computed on first use, from a sample of the fitted rows.
    consolidated : bool
        Whether k-means followed the cut. If not, a row has the cluster of its leaf.
    """

    Z: np.ndarray
    leaf_sizes: np.ndarray
    leaf_labels: np.ndarray
    consolidated: bool
    _sites: Any
    _stage: _FirstStage | None

    @cached_property
    def leaf_centers(self) -> np.ndarray:
        # Made on first use: for hashed features it is far larger than the rows.
        return expand(self._sites)

    @cached_property
    def suggestion(self) -> Suggestion | None:
        # A pickle has no stage, but holds the suggestion itself.
        return None if self._stage is None else self._stage.suggestion

    def predict(self, X: Any, *, n_jobs: int | None = None) -> Any:
        if self.consolidated:
            return super().predict(X, n_jobs=n_jobs)
        return predict(
            self._match(X), self.leaf_centers, False, self.leaf_labels, n_jobs
        )

    def recut(self, k: int, *, consolidate: bool | None = None) -> "MixedPartition":
        """Cut the same tree into k clusters. By default, consolidate as before.

        This reads the fitted rows again, which the result refers to but does not
        copy. A pickle does not contain the rows, so an unpickled result cannot recut.
        """
        if self._stage is None:
            raise ValueError("recut needs the fitted rows, which a pickle leaves out.")
        if not self._stage.is_intact:
            raise ValueError("X has been changed since the fit. Call mixed again.")
        again = self.consolidated if consolidate is None else consolidate
        return _second_stage(self._stage, k, again)

    def __getstate__(self) -> dict[str, Any]:
        stage = self._stage
        # Pickling must not start work on a Dask cluster, which may be closed by now.
        if stage and is_dask(stage.table.source) and "suggestion" not in vars(stage):
            suggestion = stage.suggest()
        else:
            suggestion = self.suggestion
        return vars(self) | {"_stage": None, "suggestion": suggestion}

    def _title(self) -> str:
        return f"Mixed method ({len(self.leaf_sizes)} centres)"


def _added_squares(centres: np.ndarray, leaves: Partition) -> np.ndarray:
    """Return the increase in each leaf's sum of squares if it had these centres."""
    return leaves.weights * np.square(centres - leaves.centers).sum(axis=1)


def count_leaves(n: int, k: int) -> int:
    """Return the value of n_centers="auto" for n rows and k clusters."""
    usual = min(max(2 * math.isqrt(n), _FEWEST_CENTRES), _MOST_CENTRES)
    return min(max(usual, 4 * k), n)


def _fit_leaves(table: Backend, options: Options, n_centers: Any, k: int) -> Run:
    """Run the first k-means, whose many clusters need not be the best."""
    if options.centres is not None and is_auto(n_centers):
        n_centers = len(options.centres)
    if not is_auto(n_centers):
        count = options.count_centres(n_centers, "n_centers", table)
        if k > count:
            raise ValueError(f"k is {k}, but n_centers is only {count}.")
        return fit(table, count, options, rough=True)
    try:
        return fit(table, count_leaves(table.n, k), options, rough=True)
    except TooFewRows as error:
        return fit(table, error.found, options, rough=True)


def _first_stage(
    table: Backend, options: Options, n_centers: Any, k: int
) -> tuple[np.ndarray, Partition, np.ndarray]:
    run = _fit_leaves(table, options, n_centers, k)
    leaves = Partition.of(table, run._replace(labels=None))
    means = run.sums.means()
    withinss = np.maximum(leaves.withinss - _added_squares(means, leaves), 0)
    leaves = replace(leaves, centers=means, withinss=withinss)
    if leaves.k == 1:
        return run.centres, leaves, np.empty((0, 4))
    # The progress bar of `mixed` covers this step too.
    threads = table.team.size
    Z = linkage(
        means,
        "ward",
        "euclidean",
        weights=leaves.weights,
        n_jobs=threads,
        progress=False,
    )
    return run.centres, leaves, Z


def _second_stage(stage: _FirstStage, k: int, consolidate: bool) -> MixedPartition:
    leaves = stage.leaves
    k = as_count(k, "k", 1, leaves.k)
    groups = (cut(stage.Z, k) if k > 1 else np.zeros(leaves.k)).astype(np.int32)
    centres, weights = group_means(leaves.centers, groups, leaves.weights)
    table = copy.copy(stage.table)
    with start_team("mixed method", stage.n_jobs, stage.progress) as table.team:
        if consolidate:
            hartigan = stage.options.algorithm == "hartigan"
            shift = least_shift_for(table, stage.options.tol)
            run = iterate(table, centres, stage.options.max_iter, hartigan, 1, shift)
            result = Partition.of(table, run)
        else:
            result = replace(
                leaves,
                labels=predict(table.source, stage.sites, False, groups, stage.n_jobs),
                centers=centres,
                sizes=np.bincount(groups, leaves.sizes).astype(np.int64),
                weights=weights,
                withinss=np.bincount(
                    groups, leaves.withinss + _added_squares(centres[groups], leaves)
                ),
                n_iter=0,
                converged=True,
            )
    result.centers = table.widen(result.centers)
    return MixedPartition(
        **vars(result),
        Z=stage.Z,
        leaf_sizes=leaves.sizes,
        leaf_labels=groups,
        consolidated=bool(consolidate),
        _sites=table.widen_compactly(stage.sites),
        _stage=stage,
    )


def mixed(
    X: Any,
    k: int | None = None,
    *,
    n_centers: int | str = "auto",
    consolidate: bool = True,
    weights: ArrayLike | None = None,
    n_jobs: int | None = None,
    progress: bool | None = None,
    **kmeans_options: Any,
) -> MixedPartition:
    """Cluster any number of rows by k-means, Ward's method and k-means again.

    k-means reduces the rows to many centres. Ward's method, weighted by their
    sizes, joins those into a tree. The tree is cut, and k-means runs from the means
    of the cut.

    Parameters
    ----------
    X : array_like, sparse matrix or Dask collection, shape (n, d)
    k : int, optional
        The number of clusters. By default `choose_k` chooses it.
    n_centers : int or "auto"
        The number of leaves of the tree. "auto" is 2√n, limited to the range from 30 to
        200, and then raised to at least 4k. It is never more than the number of
        distinct rows.
    consolidate : bool
        Whether k-means follows the cut.
    weights, n_jobs, progress
        As for `kmeans`.
    **kmeans_options
        `init`, `n_init` and `random_state` for the first k-means; `algorithm`,
        `max_iter` and `tol` for both. ``n_init="auto"`` makes one start. It fits a
        large table's centres to a weighted sample, then takes one step over all rows.

    Returns
    -------
    MixedPartition
        A `Partition` that also has the tree `Z`, the `suggestion` for k and `recut`.

    Notes
    -----
    Takes O(nd · n_centers) time and 8 bytes a row. The method is Wong's hybrid
    clustering (1982), with the consolidation of Lebart, Morineau and Piron.

    Examples
    --------
    >>> rows = np.random.default_rng(0).normal(size=(900, 2))
    >>> rows[:300, 0] += 12
    >>> rows[600:, 1] += 12
    >>> result = mixed(rows)
    >>> result.sizes.tolist(), sorted(result.recut(2).sizes.tolist())
    ([300, 300, 300], [300, 600])
    """
    options = Options(**kmeans_options)
    least = 2 if k is None else as_count(k, "k")
    with start_team("mixed method", n_jobs, progress) as team:
        table = options.open(X, weights, team)
        sites, leaves, Z = _first_stage(table, options, n_centers, least)
    if leaves.k < least:
        raise too_few_rows(least, leaves.k)
    stage = _FirstStage(
        table, options, n_jobs, progress, sites, leaves, Z, _fingerprint(table)
    )
    if k is None and stage.suggestion is not None:
        k = stage.suggestion.k
    return _second_stage(stage, k or least, consolidate)
