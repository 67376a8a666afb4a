"""The dynamic cut, which finds clusters by the shapes of a tree's branches."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from agglo._base import distances, infinite
from agglo._base.checks import as_count, as_floats
from agglo._base.forms import NotDistances
from agglo._base.limits import require_memory
from agglo._base.metrics import Metric, metric_name
from agglo._base.observations import Observations, read_observations
from agglo._base.scipy_metrics import ScipyMetric
from agglo._base.sparse import is_sparse
from agglo._base.work import Step, start_team
from agglo._core.distance.source import Source
from agglo._core.runtime.threads import Team
from agglo._core.tree import hybrid_cut
from agglo.tree.forests import count_parts
from agglo.tree.layout import leaf_order, node_sizes
from agglo.tree.statistics import peak_heights
from agglo.tree.validate import as_linkage

# The constants of R's dynamicTreeCut. The reference height is a low quantile of the
# heights. The cut's height is a share of the way from there to the top. The limits on
# scatter and gap are shares of the range between those two heights.
_REFERENCE_QUANTILE, _CUT_SHARE = 0.05, 0.99
_MAX_SCATTER = (0.64, 0.73, 0.82, 0.91, 0.95)  # by deep_split
_GAP_SHARE = 0.75  # of the range above the largest scatter
# In float32, rounding can make a distance such as 1 - cosine this much below 0.
_ROUNDING = 1e-6
# The arrays that describe the tree's nodes, as measured on a million leaves.
_BYTES_PER_LEAF = 140


def dynamic_cut(
    Z: ArrayLike,
    y: ArrayLike,
    metric: Metric | None = None,
    *,
    min_size: int = 20,
    deep_split: int = 1,
    n_jobs: int | None = None,
    progress: bool | None = None,
    **metric_options: Any,
) -> np.ndarray:
    """Find clusters by the shapes of the branches, each at its own height.

    A branch is a cluster if it is large enough, its first members are close to each
    other, and it joins the rest of the tree well above them. Other observations then
    go to the nearest cluster on their own branch, if it is near enough.

    Parameters
    ----------
    Z : array_like, shape (n - 1, 4)
        A linkage matrix. The method was designed for average linkage.
    y : array_like
        What the tree was built from: condensed or square distances, or rows.
    metric : str or callable, optional
        As for `linkage`, with any `metric_options`. It must be named if `y` is rows.
    min_size : int
        The fewest observations in a cluster.
    deep_split : int
        From 0 to 4. A higher value gives more and smaller clusters.
    n_jobs, progress
        As for `linkage`.

    Returns
    -------
    ndarray of int64, shape (n,)
        Each observation's cluster, or -1 if it has none. Clusters are numbered from 0,
        the largest first. These are the labels of R's ``cutreeHybrid``, minus 1.

    Notes
    -----
    Takes O(n²) time at most. No matrix of distances is made from rows. The method is
    the hybrid cut of Langfelder, Zhang and Horvath (2008). In a tree with inversions,
    a merge is given the greatest height in its branch.

    Examples
    --------
    >>> from agglo import linkage
    >>> X = np.array([[0], [1], [2], [3], [20], [21], [22], [100]])
    >>> dynamic_cut(linkage(X, "average"), X, "euclidean", min_size=3, deep_split=4)
    array([ 0,  0,  0,  0,  1,  1,  1, -1])
    """
    tree = as_linkage(Z)
    n = len(tree) + 1
    min_size = min(as_count(min_size, "min_size"), n + 1)
    scatter = _MAX_SCATTER[as_count(deep_split, "deep_split", 0, len(_MAX_SCATTER) - 1)]
    given = _read(y, metric, metric_options, n)
    job = f"The dynamic cut of {n:,} leaves"
    require_memory(_BYTES_PER_LEAF * n, job, "Cut one branch: see agglo.subtree.")
    with (
        start_team("dynamic cut", n_jobs, progress) as whole,
        Team(whole.size, step := Step(whole, 0, 0.5)) as team,
    ):
        reader = _Reader(given, count_parts(tree) > 1, team, step)
        heights = np.ldexp(peak_heights(tree), reader.source.exponent)
        if not len(finite := heights[heights < np.inf]):
            return np.full(n, -1, np.int64)
        rank = max(round(len(finite) * _REFERENCE_QUANTILE), 1) - 1
        reference = np.partition(finite, rank)[rank]
        cut_height = _CUT_SHARE * (finite.max() - reference) + reference
        span = cut_height - reference
        limits = reference + scatter * span, (1 - scatter) * _GAP_SHARE * span
        branches = hybrid_cut.Branches(
            tree, heights, reader.source, min_size, *limits, reference, cut_height, team
        )
        reader.check()
        step.start, step.stop = 0.5, 1
        team.report(0)
        return _label(tree, branches, reader, cut_height)


def _read(
    y: Any, metric: Metric | None, options: dict[str, Any], n: int
) -> Observations:
    if metric is None:
        # Guessing a metric would give wrong clusters if the tree had another one.
        shape = y.shape if hasattr(y, "shape") else as_floats(y, "y").shape
        if is_sparse(y) or (len(shape) == 2 and shape[0] != shape[1]):
            raise ValueError(
                f"y has shape {shape}, so it holds rows. Name the metric that the tree "
                'was built with, as in metric="correlation", or pass distances.'
            )
    given = read_observations(y, metric or "precomputed", options)
    if given.n != n:
        raise ValueError(
            f"Z has {n:,} leaves, but y has {given.n:,} observations. Pass the data "
            "that the tree was built from."
        )
    return given


class _Reader:
    """Checked distances or rows, opened so that no new matrix is stored."""

    def __init__(
        self, given: Observations, is_forest: bool, team: Team, step: Step
    ) -> None:
        self.given, self.team, self.step = given, team, step
        self.points = None if given.are_distances else distances.as_points(given, team)
        self.source: Source
        if given.are_distances:
            self.source = self._open_stored(is_forest)
        elif self.points:
            self.source = distances.open_points(self.points, team)
        else:
            self.metric = distances.open_metric(given, team)
            self.source = hybrid_cut.FromFunction(self._measure, given.n)
            self.source.exponent = self.metric.exponent
            self.team = Team(1, step)  # a user's function may not be safe to share

    def _open_stored(self, is_forest: bool) -> Source:
        try:
            return distances.open_stored(self.given, self.team)
        except NotDistances as error:
            if not (is_forest and infinite.is_cause(error, self.given)):
                raise
        copy, _, exponent = infinite.with_stand_in(
            self.given, self.given.n.bit_length()
        )
        with infinite.quoting(self.given):
            source = distances.open_stored(copy, self.team)
        source.exponent += exponent
        return source

    def _measure(self, point: int, others: np.ndarray) -> np.ndarray:
        if isinstance(self.metric, ScipyMetric):
            found = self.metric.block(slice(point, point + 1), others)[0]
        else:
            those = others.astype(np.intp)
            found = self.metric.paired(np.full_like(those, point), those, self.team)
        if (is_bad := ~((found >= -_ROUNDING) & (found < math.inf))).any():
            raise ValueError(
                "Distances must be finite and not negative, but metric "
                f"{metric_name(self.given.metric)!r} gives {found[is_bad][0]} for "
                f"observations {point} and {others[is_bad][0]}."
            )
        return found

    def check(self) -> None:
        """Raise any error that a metric met inside a kernel."""
        if isinstance(self.source, hybrid_cut.FromFunction):
            self.source.check()

    def nearest(
        self,
        members: np.ndarray,
        starts: np.ndarray,
        began: np.ndarray,
        points: np.ndarray,
        groups: np.ndarray,
        ranges: np.ndarray,
    ) -> tuple[np.ndarray, np.ndarray]:
        """Do as `hybrid_cut.nearest_clusters` does."""
        source = self.source
        listed: np.ndarray | None = members.astype(np.intc)
        if self.points:
            # Distances to adjacent rows are computed many at a time.
            rows, order = self.points.rows, np.append(members, points)
            rows = rows[order] if isinstance(rows, np.ndarray) else rows.take(order)
            source = distances.open_points(self.points._replace(rows=rows), self.team)
            listed, points = None, np.arange(len(members), len(order))
        points, groups, ranges = (a.astype(np.intc) for a in (points, groups, ranges))
        found = hybrid_cut.nearest_clusters(
            source, listed, starts, began, points, groups, ranges, self.team
        )
        self.check()
        return found


def _label(
    tree: np.ndarray, branches: hybrid_cut.Branches, reader: _Reader, cut_height: float
) -> np.ndarray:
    """Label the clusters' members, then the observations that are near enough."""
    n, (leaves, places) = len(tree) + 1, leaf_order(tree)
    labels = np.full(n, -1, np.int64)
    if not len(nodes := np.flatnonzero(branches.clusters >= 0)):
        return labels
    # From left to right, the clusters under any branch have consecutive numbers.
    nodes = nodes[np.argsort(places[nodes])]
    sizes, firsts, began = (
        node_sizes(tree, nodes),
        places[nodes],
        branches.clusters[nodes],
    )
    starts = np.append(0, np.cumsum(sizes))
    spread = np.arange(starts[-1]) + np.repeat(firsts - starts[:-1], sizes)
    labels[leaves[spread]] = np.repeat(np.arange(len(nodes)), sizes)
    members = np.argsort(labels, kind="stable")[n - starts[-1] :]

    # A branch that failed only the test of size is assigned as a whole. Other
    # observations are assigned one by one.
    points = np.flatnonzero((labels < 0) & (branches.composite[:n] >= 0))
    groups = np.where(branches.small[points] < 0, points, n + branches.small[points])
    order = np.lexsort((groups, branches.composite[points]))
    points, groups = points[order], groups[order]
    above = branches.composite[points].astype(np.intp)
    ends = np.column_stack([places[above], places[above] + node_sizes(tree, above)])
    ranges = np.searchsorted(firsts, ends)
    has_clusters = ranges[:, 0] < ranges[:, 1]
    points, groups, ranges = (a[has_clusters] for a in (points, groups, ranges))
    if len(points):
        nearest, means = reader.nearest(members, starts, began, points, groups, ranges)
        reader.step.start = 1  # the few diameters would each move the bar back
        limits = np.full(len(nodes), cut_height)
        for cluster in np.unique(nearest[means >= cut_height]):
            own = members[starts[cluster] : starts[cluster + 1]]
            limits[cluster] = max(cut_height, _diameter(own, reader))
        labels[points] = np.where(means < limits[nearest], nearest, -1)

    sizes = np.bincount(labels + 1)[1:]
    numbers = np.argsort(np.lexsort((began, -sizes)))
    return np.append(numbers, -1)[labels]


def _diameter(members: np.ndarray, reader: _Reader) -> float:
    """Return the greatest mean distance from a member of a cluster to the others."""
    count = len(members)
    starts, ranges = np.array([0, count]), np.tile([0, 1], (count, 1))
    means = reader.nearest(
        members, starts, np.zeros(1, np.intc), members, members, ranges
    )[1]
    return means.max() * count / (count - 1)
