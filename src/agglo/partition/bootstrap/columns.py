"""`support`: build trees from bootstrap samples of the columns, and count clusters."""

import math
import warnings
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from agglo._base.checks import as_array, as_count
from agglo._base.limits import require_memory
from agglo._base.metrics import Metric
from agglo._base.observations import Observations, read_observations
from agglo._base.points import SAFE
from agglo._base.sparse import is_sparse
from agglo._base.work import start_team
from agglo._core.linkage.matrix import square
from agglo._core.runtime.threads import Team
from agglo._core.tree import walks
from agglo.builders import matrix
from agglo.builders.agglomerative import build_tree
from agglo.builders.methods import Method, find_method
from agglo.builders.problem import Problem
from agglo.partition.bootstrap.column_samples import open_columns
from agglo.partition.bootstrap.multiscale import FEWEST_SCALES, fit_scales
from agglo.partition.bootstrap.replicates import run_replicates
from agglo.partition.bootstrap.subsets import tree_of
from agglo.partition.options import as_seed
from agglo.tables.frames import refuse_dask, row_index
from agglo.tree.flat import as_number

# The sizes of the samples, in tenths of the number of columns, as in pvclust.
_TENTHS = range(5, 15)
# A scale is left out if fewer than this share of its replicates have all distances.
_FEWEST_DEFINED = 0.1
# The usual level of significance, 5%.
SUPPORTED = 0.95
REPLICATES = 1000
# Fewer columns cannot give samples of three sizes.
FEWEST_COLUMNS = 3
# These metrics have no meaning once some columns are repeated and others left out.
UNFIT_METRICS = ("mahalanobis", "haversine")
_MOST_PRINTED, _MOST_MEMBERS = 20, 4


@dataclass(frozen=True, eq=False)
class Support:
    """A tree, and how strongly the data support each of its clusters.

    Attributes
    ----------
    Z : ndarray, shape (n - 1, 4)
        The tree of the whole table, as `linkage` gives it.
    au : ndarray, shape (n - 1,)
        The approximately unbiased p-value of the cluster that each row of `Z` makes.
        At 0.95 or more, the cluster is supported at the 5% level.
    bp : ndarray, shape (n - 1,)
        The bootstrap probability: how often the cluster is found in samples that are
        as large as the table. It is read from the curve fitted to all the scales.
    au_error : ndarray, shape (n - 1,)
        The standard error of `au` that comes from the limited number of replicates.
    scales : ndarray
        The size of the samples at each scale, divided by the number of columns.
    frequencies : ndarray, shape (n - 1, len(scales))
        The share of the replicates at each scale that have the cluster.
    names : list or None
        The index of a data frame.
    """

    Z: np.ndarray
    au: np.ndarray
    bp: np.ndarray
    au_error: np.ndarray
    scales: np.ndarray
    frequencies: np.ndarray
    names: list[Any] | None = None

    def pick(self, min_au: float = SUPPORTED) -> np.ndarray:
        """Label the rows by the largest clusters whose `au` is at least `min_au`.

        Clusters are numbered from 0 by first appearance, and other rows get -1. The
        root does not count, since every tree has it. This is pvclust's `pvpick`.
        """
        if not 0 <= (least := as_number(min_au, "min_au")) <= 1:
            raise ValueError(f"min_au must be from 0 to 1, not {min_au!r}.")
        n = len(self.Z) + 1
        tops = np.full(2 * n - 1, -1)  # the highest supported node above each node
        for step in range(n - 3, -1, -1):
            if tops[n + step] < 0 and self.au[step] >= least:
                tops[n + step] = n + step
            tops[self.Z[step, :2].astype(int)] = tops[n + step]
        numbers = {-1: -1}
        return np.array([numbers.setdefault(t, len(numbers) - 1) for t in tops[:n]])

    def headline(self) -> str:
        """Say how many clusters are supported."""
        return (
            f"Clusters with au of {SUPPORTED} or more: "
            f"{(self.au[:-1] >= SUPPORTED).sum():,} of the {len(self.Z) - 1:,} below "
            "the root."
        )

    def __repr__(self) -> str:
        n = len(self.Z) + 1
        members = [[str(name)] for name in self.names or range(n)]
        for a, b in self.Z[:, :2].astype(int):
            members.append((members[a] + members[b])[:_MOST_MEMBERS])
        lines = [
            self.headline(),
            f"{'merge':>6}{'rows':>7}{'au':>6}{'bp':>6}  members",
        ]
        for step in range(n - 3, -1, -1)[:_MOST_PRINTED]:
            size, au, bp = int(self.Z[step, 3]), self.au[step], self.bp[step]
            listed = ", ".join(members[n + step]) + ", ..." * (size > _MOST_MEMBERS)
            lines.append(f"{step:>6}{size:>7,}{au:>6.2f}{bp:>6.2f}  {listed}")
        if n - 2 > _MOST_PRINTED:
            lines.append(f"and {n - 2 - _MOST_PRINTED:,} lower merges")
        return "\n".join(lines)


def support(
    X: ArrayLike,
    method: str = "average",
    metric: Metric = "correlation",
    *,
    n_boot: int = REPLICATES,
    random_state: Any = 0,
    n_jobs: int | None = None,
    progress: bool | None = None,
    **options: Any,
) -> Support:
    """Build the tree of the rows, and test each cluster by resampling the columns.

    Each replicate draws columns with replacement, and builds a tree from them. The
    samples have ten sizes, or scales, from 0.5 to 1.4 times the number of columns. How
    a cluster's frequency changes with the scale gives its p-value.

    Parameters
    ----------
    X : array_like, shape (n, d)
        A row for each item to cluster, and a column for each measurement. The columns
        should be many, and of one kind, such as genes. pvclust takes the transpose.
    method, metric
        As for `linkage`. `X` cannot be distances, because they have no columns to draw.
    n_boot : int
        The number of replicates at each scale.
    random_state : int, numpy.random.Generator or None
        A seed gives the same result for any number of threads. None picks a new seed.
    n_jobs, progress
        As for `linkage`.
    **options
        The options of the metric or the method, such as ``missing="pairwise"``. The
        options `w` and `V` are drawn along with their columns.

    Returns
    -------
    Support
        With `Z`, and `au` and `bp` for each merge. Pass it as `support=` to
        `agglo.plot.tree` or `to_newick`.

    Notes
    -----
    Takes O(n_boot · n²d) time, shared among the threads, and O(n²) memory for each
    thread. A replicate in which a distance is undefined is left out, with a warning.
    The method is the multiscale bootstrap of Shimodaira (2002), as in R's pvclust.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(2, 50)).repeat(3, axis=0) + rng.normal(0, 0.5, (6, 50))
    >>> support(X, n_boot=100).pick()
    array([0, 0, 0, 1, 1, 1])
    """
    refuse_dask(X, "support")
    n_boot, seed = as_count(n_boot, "n_boot"), as_seed(random_state)
    record = find_method(method, options)
    given = read_observations(
        as_array(X, "X") if is_sparse(X) else X, metric, options, "X"
    )
    found = find_support(given, record, n_boot, seed, n_jobs, progress)
    index = row_index(X)
    return found if index is None else replace(found, names=index.tolist())


def find_support(
    given: Observations,
    method: Method,
    n_boot: int,
    seed: int,
    n_jobs: int | None,
    progress: bool | None,
    Z: np.ndarray | None = None,
) -> Support:
    """Do the work of `support`. A caller may have the tree already."""
    sizes = _sample_sizes(given)
    if Z is None:
        Z = build_tree(given, method, n_jobs=n_jobs, progress=progress)
    # A user's function may not be safe to call from several threads.
    with start_team(
        "support", 1 if callable(given.metric) else n_jobs, progress
    ) as team:
        counts, defined = _count_clusters(given, method, Z, sizes, n_boot, seed, team)
    is_kept = defined >= _FEWEST_DEFINED * n_boot
    _report_undefined(given, defined, n_boot, int(is_kept.sum()))
    counts, defined = counts[is_kept].T, defined[is_kept]
    scales = np.array(sizes)[is_kept] / given.values.shape[1]
    bp, au, au_error = fit_scales(counts, defined, scales)
    return Support(Z, au, bp, au_error, scales, counts / defined)


def _sample_sizes(given: Observations) -> list[int]:
    """Return the number of columns to draw at each scale, or refuse the input."""
    if given.are_distances:
        raise ValueError(
            "support resamples the columns of a table, but X holds distances. Pass the "
            "table, or use stability, which resamples the rows."
        )
    if given.metric in UNFIT_METRICS:
        raise ValueError(
            f"support cannot use the {given.metric} distance, which has no meaning "
            "once some columns are repeated and others left out."
        )
    if (d := given.values.shape[1]) < FEWEST_COLUMNS:
        raise ValueError(
            f"support resamples the columns, and needs at least {FEWEST_COLUMNS}, but "
            f"X has {d}. Use stability, which resamples the rows."
        )
    return sorted({d * tenths // 10 for tenths in _TENTHS})


def _count_clusters(
    given: Observations,
    method: Method,
    Z: np.ndarray,
    sizes: list[int],
    n_boot: int,
    seed: int,
    team: Team,
) -> tuple[np.ndarray, np.ndarray]:
    """For each scale, count the replicates with each cluster, and with any tree."""
    n, d = given.values.shape
    # A batch's distances, the clusters of one tree, and a few copies of the table.
    need = max(4.0 * n * n, 2**26) + matrix.bytes_needed(n, method, 0) + 32.0 * n * d
    require_memory(need, f"A replicate of {n:,} rows", "Use fewer rows.")
    samples = open_columns(given, team)
    batches = math.ceil(n_boot / samples.batch)
    found: list[tuple[int, int]] = []
    counts = np.zeros((len(sizes), n - 1), np.int64)

    def run_batch(job: int, own: Team) -> None:
        # Large and small samples take turns, so that the progress is even.
        batch, scale = divmod(job, len(sizes))
        count = min(samples.batch, n_boot - batch * samples.batch)
        rng = np.random.default_rng([seed, scale, batch])
        distances = samples.distances(rng.integers(d, size=(count, sizes[scale])), own)
        distances = _defined_and_scaled(distances)
        walks.count_clusters(Z, _trees_of(distances, n, method, own), counts[scale])
        found.append((scale, len(distances)))

    run_replicates(run_batch, batches * len(sizes), team, need)
    return counts, np.bincount(*np.transpose(found))


def _defined_and_scaled(distances: np.ndarray) -> np.ndarray:
    """Keep the rows that are finite, in a unit in which no update overflows."""
    largest = np.maximum(distances.max(axis=1), -distances.min(axis=1))
    if not (is_defined := np.isfinite(largest)).all():
        distances, largest = distances[is_defined], largest[is_defined]
    exponents = np.frexp(largest)[1]
    if (abs(exponents) > SAFE).any():
        np.ldexp(distances, (SAFE - exponents)[:, None], out=distances)
    return distances


def _trees_of(distances: np.ndarray, n: int, method: Method, team: Team) -> np.ndarray:
    """Return the merges for each row of condensed distances."""
    merges = np.empty((len(distances), n - 1, 4))
    if method.reducible and n <= matrix.CACHED:
        square.merge_each(distances, method, merges, team)
        return merges
    for values, out in zip(distances, merges, strict=True):
        out[:] = tree_of(
            Problem(Observations(values, n, "precomputed", {}), method), team
        )
    return merges


def _report_undefined(
    given: Observations, defined: np.ndarray, n_boot: int, scales: int
) -> None:
    if not (lost := int(n_boot * len(defined) - defined.sum())):
        return
    fault = (
        f"In {lost:,} of {n_boot * len(defined):,} samples of the columns, some "
        "distance is undefined, as when a row's drawn values are all equal or missing."
    )
    if scales < FEWEST_SCALES:
        raise ValueError(
            f"{fault} Too few samples are left. Drop the rows that are almost constant "
            "or empty, or choose another metric."
        )
    warnings.warn(f"{fault} Those samples are left out.", RuntimeWarning, stacklevel=4)
