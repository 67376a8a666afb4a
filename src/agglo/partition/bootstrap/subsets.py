"""Cluster any subset of the observations, after checking and preparing them once."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Protocol

import numpy as np

from agglo._base import distances
from agglo._base.checks import as_count, as_rows, check_choice
from agglo._base.limits import require_memory
from agglo._base.metrics import Metric
from agglo._base.observations import Observations, read_observations
from agglo._base.sparse import SparseRows, as_sparse_rows, is_sparse
from agglo._core.distance.subset import Subset, write_square
from agglo._core.linkage.assemble import assemble
from agglo._core.runtime.threads import Team
from agglo.builders import matrix, matrix_route
from agglo.builders.methods import METHODS, Method, find_method
from agglo.builders.plan import make_plan
from agglo.builders.problem import Problem, pose
from agglo.builders.run import run
from agglo.partition.driver import TooFewRows, fit
from agglo.partition.options import Options
from agglo.partition.rows import take_observations
from agglo.tree.flat import count_range, cut, undo_merges

# A bootstrap sample holds about 1 - 1/e of the rows.
_DRAWN = 0.64
# Reading a distance from memory takes about as long as computing it from 32 columns.
_WIDE = 32
# The square matrix of this many rows takes 0.8 GB.
_MOST_STORED = 10_000
# No plan starts with a larger matrix than this, unless its method needs the matrix.
_MOST_PLANNED_BYTES = 3 * 2**30


class Clusterer(Protocol):
    """A method of clustering, bound to n observations."""

    n: int
    # The most bytes that one call of `label` takes for a bootstrap sample.
    need: float

    def label(
        self, sample: np.ndarray | None, ks: Sequence[int], seed: int, team: Team
    ) -> np.ndarray:
        """Return a column of labels for each k. A `sample` of None is every row.

        A sample that is too small for k clusters gets as many as it can have.
        """


def tree_of(problem: Problem, team: Team) -> np.ndarray:
    """Return the tree that `linkage` builds, but with heights in any unit."""
    Z = run(problem, make_plan(problem, "auto", team), team).merges
    assemble(Z, problem.method.reducible, team)
    return Z


class Trees:
    """Cuts of a tree. Distances that are slow to compute are computed once."""

    def __init__(
        self,
        given: Observations,
        method: Method,
        team: Team,
        weights: np.ndarray | None = None,
        draws: int | None = None,
        min_size: int = 1,
    ) -> None:
        self.min_size = as_count(min_size, "min_size", 1, max(given.n, 1))
        self.problem = problem = pose(given, method, weights, team)
        self.n = n = given.n
        points, draws = problem.points, min(draws or n, n)
        m, depth = int(_DRAWN * draws) + 1, points.depth if points else 0
        # Samples that are much smaller than the table share few of their distances.
        self.square = (
            _store(problem, team) if draws == n and _is_slow(problem, team) else None
        )
        if self.square is not None and points is None and not given.are_distances:
            # A slow metric is not computed again for the tree of all the rows.
            stored = Observations(self.square, n, "precomputed", {}, given.name)
            self.problem = problem._replace(given=stored)
        self.free_buffers: list[np.ndarray] = []
        if self.square is None:
            by_matrix = min(matrix.bytes_needed(m, method, depth), _MOST_PLANNED_BYTES)
            # The rows are copied for the sample, and again for an index.
            self.need = by_matrix + 24.0 * m * depth
        else:
            self.need = matrix.bytes_needed(m, method, 0)

    def label(
        self, sample: np.ndarray | None, ks: Sequence[int], seed: int, team: Team
    ) -> np.ndarray:
        if sample is None:
            return cut(tree_of(self.problem, team), ks, min_size=self.min_size)
        if len(sample) == 1:
            return np.zeros((1, len(ks)), np.int64)
        Z = self._tree(sample, team)
        # The clusters of a sample are smaller, in proportion.
        least = max(round(self.min_size * len(sample) / self.n), 1)
        _, most = count_range(Z, least)
        counts = [min(k, most) for k in ks]
        return cut(Z, counts, min_size=least) if least > 1 else undo_merges(Z, counts)

    def _tree(self, sample: np.ndarray, team: Team) -> np.ndarray:
        given, method, points, sizes = self.problem[:4]
        sizes = None if sizes is None else sizes[sample]
        if self.square is not None:
            return self._tree_of_stored(Subset(self.square, sample), sizes, team)
        if points is None:
            given = take_observations(given, sample)
            return tree_of(Problem(given, method, None, sizes), team)
        rows = points.rows  # for narrow rows, `take` is faster than indexing
        rows = (
            rows.take(sample) if isinstance(rows, SparseRows) else rows.take(sample, 0)
        )
        if sizes is None and method.uses_sizes:
            # The sample is in random order, so SciPy's order of ties means nothing.
            # Weights of 1 select the faster routes, which do not follow that order.
            sizes = np.ones(len(sample))
        given = replace(given, values=rows, n=len(sample))
        return tree_of(Problem(given, method, points._replace(rows=rows), sizes), team)

    def _tree_of_stored(
        self, source: Subset, sizes: np.ndarray | None, team: Team
    ) -> np.ndarray:
        method = self.problem.method
        try:
            room = self.free_buffers.pop()
        except IndexError:  # there is a margin for larger samples
            room = np.empty(matrix.bytes_needed(source.n * 11 // 10, method, 0) // 8)
        Z = matrix.merge_source(source, method, sizes, team, room=room)
        self.free_buffers.append(room)
        assemble(Z, method.reducible, team)
        return Z


def _is_slow(problem: Problem, team: Team) -> bool:
    """Say whether a sample's tree is quicker to build from stored distances."""
    if problem.points is None:
        return True
    is_wide = problem.points.depth > _WIDE and problem.given.n <= _MOST_STORED
    return is_wide and make_plan(problem, "auto", team).route != "tree"


def _store(problem: Problem, team: Team) -> np.ndarray:
    """Return the square matrix of the distances, in any unit."""
    n = problem.given.n
    require_memory(
        8 * n * n + matrix.bytes_needed(n, problem.method, 0),
        f"Resampling the distances of {n:,} observations",
        "Use a sample, or pass rows under the Euclidean, cosine or correlation metric.",
    )
    if problem.points:
        source = distances.open_points(problem.points, team)
    else:
        source = matrix_route.open_distances(problem, team)
    write_square(source, square := np.empty((n, n)), team)
    return square


class Means:
    """k-means, from new starts for each sample and each k."""

    def __init__(
        self, X: Any, metric: str, weights: np.ndarray | None, n_init: int | str
    ) -> None:
        self.rows = as_sparse_rows(X).to_scipy() if is_sparse(X) else as_rows(X)
        self.metric, self.weights, self.n_init = metric, weights, n_init
        self.n = self.rows.shape[0]
        self.need = 16.0 * self.rows.size + 32 * self.n

    def label(
        self, sample: np.ndarray | None, ks: Sequence[int], seed: int, team: Team
    ) -> np.ndarray:
        rows, weights = self.rows, self.weights
        if sample is not None:
            rows, weights = rows[sample], None if weights is None else weights[sample]
        options = Options(n_init=self.n_init, random_state=seed)
        table = options.open(rows, weights, team, self.metric)
        labels = np.empty((table.n, len(ks)), np.int64)
        for column, k in enumerate(ks):
            try:
                found = fit(table, min(k, table.n), options)
            except TooFewRows as error:
                if sample is None:
                    raise
                found = fit(table, error.found, options)
            labels[:, column] = found.labels
        return labels


def open_clusterer(
    X: Any,
    method: str,
    metric: Metric | None,
    options: dict[str, Any],
    team: Team,
    weights: np.ndarray | None = None,
    draws: int | None = None,
    min_size: int = 1,
) -> Clusterer:
    """Check the arguments. Samples will be of `draws` rows, or by default of n."""
    options = dict(options)
    check_choice(method, "method", (*METHODS, "kmeans"))
    if method != "kmeans":
        record = find_method(method, options)
        given = read_observations(X, metric, options, "X")
        return Trees(given, record, team, weights, draws, min_size)
    if min_size != 1:
        raise ValueError('min_size is for cutting a tree, not for method="kmeans".')
    n_init = options.pop("n_init", "auto")
    given = read_observations(X, metric, options, "X")
    if given.are_distances:
        raise ValueError(
            'method="kmeans" needs rows of observations, but X holds distances. Pass '
            "the rows, or use a method of linkage. For one variable, pass "
            "X.reshape(-1, 1)."
        )
    if given.metric not in ("euclidean", "cosine") or options:
        raise ValueError(
            'method="kmeans" takes only metric="euclidean" or "cosine", and no option '
            "but n_init."
        )
    return Means(X, str(given.metric), weights, n_init)
