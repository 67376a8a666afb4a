"""`linkage`: check the arguments, make a plan, run it, and assemble Z."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from agglo._base import distances
from agglo._base.checks import check_choice
from agglo._base.forms import NotDistances
from agglo._base.infinite import is_cause
from agglo._base.metrics import Metric
from agglo._base.observations import Observations, read_observations
from agglo._base.sparse import is_sparse
from agglo._base.work import start_team
from agglo._core.distance import precomputed, scan
from agglo._core.linkage.assemble import assemble
from agglo._core.runtime.threads import Team
from agglo.builders.edges import read_graph
from agglo.builders.forests import build_forest
from agglo.builders.matrix import merge_source
from agglo.builders.methods import Method, find_method
from agglo.builders.notice import warn_if_long
from agglo.builders.plan import ALGORITHMS, make_plan
from agglo.builders.problem import Problem, pose
from agglo.builders.run import as_tree, finish, run
from agglo.builders.stopping import as_max_height, stop
from agglo.tables.alignment import align_rows

# Below this many observations and input values, a call is too short for threads.
_TINY, _TINY_VALUES = 300, 50_000
# The number of observations, by the shape of their condensed matrix.
_TINY_SHAPES = {(n * (n - 1) // 2,): n for n in range(2, _TINY)}
_FLOAT64 = np.dtype(np.float64)
# No method needs to scale the distances in this range.
_SMALLEST, _LARGEST = 1e-100, 1e100


def linkage(
    y: ArrayLike,
    method: str = "single",
    metric: Metric | None = None,
    optimal_ordering: bool = False,
    *,
    connectivity: Any = None,
    weights: ArrayLike | None = None,
    max_height: float | None = None,
    algorithm: str = "auto",
    n_probes: int | None = None,
    n_jobs: int | None = None,
    progress: bool | None = None,
    **metric_options: Any,
) -> np.ndarray:
    """Build a hierarchical clustering, as `scipy.cluster.hierarchy.linkage` does.

    Parameters
    ----------
    y : array_like or sparse matrix
        A table with one row for each observation, or a condensed distance matrix, or
        a square distance matrix with ``metric="precomputed"``. It is not changed.

        A sparse matrix with ``metric="precomputed"`` is a graph, in which each stored
        value is an edge. Any other sparse matrix is a table of rows. Its metric must
        be euclidean, sqeuclidean, cosine, cityblock or jaccard.
    method : str
        "single", "complete", "average", "weighted", "ward", "centroid", "median" or
        "flexible". Ward, centroid and median linkage need Euclidean distances.
        Flexible linkage takes the keyword ``beta``, which must be at least -1 and less
        than 1. Its default is -0.25.
    metric : str or callable, optional
        Any metric of `scipy.spatial.distance.pdist`, or "precomputed", "spearman",
        "nan_euclidean" or "haversine". Haversine takes latitudes and longitudes in
        radians. The metric is ignored for a condensed matrix.

        The default is "euclidean". But if `y` clearly is a square distance matrix, you
        must name a metric, so that it is not read as rows by mistake.
    optimal_ordering : bool
        Whether to flip branches so that adjacent leaves are as close as possible.
    connectivity : sparse matrix or array_like of shape (n, n), optional
        An adjacency matrix. Only adjacent clusters merge, by scikit-learn's rules. Two
        observations are adjacent if their entry is not 0 in either direction. The
        method must be "single", "complete", "average" or "ward".
    weights : array_like, optional
        A positive weight for each observation. An observation of weight w counts as w
        copies. Weights change only "average", "centroid" and "ward". If `y` is a
        DataFrame, a Series of weights is matched with it by index.
    max_height : float, optional
        Make only the merges at or below this height. This can take far less time and
        memory. The remaining clusters merge last, at an infinite height. A tree with
        inversions stops at its first merge above this height. Ties may be settled
        differently than in the whole tree.
    algorithm : {"auto", "matrix", "tree", "lists", "approximate"}
        How the tree is built. "matrix" uses every distance. "tree" is for few columns
        and "lists" is for many; both need only linear memory. "auto" chooses an exact
        algorithm, and its choice depends only on the input.

        "approximate" is for very many rows with many columns. Its heights are correct,
        but it may miss a closest pair, so the tree may have inversions. It works with
        "ward", "centroid" and "single". It also works with "average" under the cosine,
        correlation or sqeuclidean metric.
    n_probes : int, optional
        Only for "approximate". Each cluster looks for its nearest neighbour in this
        many k-means buckets, from 1 to 32. The default is 7. A higher number takes
        longer and misses fewer pairs.
    n_jobs : int, optional
        The number of threads. By default, every allowed core is used. The result does
        not depend on it.
    progress : bool, optional
        Whether to show a progress bar. By default, a bar appears after two seconds in
        a terminal or a notebook.
    **metric_options
        Options of the metric, such as ``p=3`` for "minkowski".

        With ``missing="pairwise"``, two rows are compared on the columns in which both
        have a value. This works for the correlation, spearman, cosine, euclidean,
        sqeuclidean and cityblock metrics. If any value is missing, all distances are
        stored in memory.

    Returns
    -------
    Z : ndarray of shape (n - 1, 4)
        The linkage matrix. Row i joins clusters ``Z[i, 0]`` and ``Z[i, 1]`` at height
        ``Z[i, 2]``. The new cluster has number ``n + i`` and ``Z[i, 3]`` observations.

    Notes
    -----
    The tree is the same as SciPy's, even where distances tie. Heights agree to a
    relative 1e-9. For a large table, ties may be settled in another valid way, unless
    ``algorithm="matrix"``. That applies above 2,000 rows for "single", "centroid" and
    "median", and above 50,000 rows for the other methods. The manual's page on linkage
    lists all such exceptions.

    "matrix" takes O(n²) time. It needs at most three fifths of the memory of a float64
    condensed matrix. On few columns, "tree" takes about O(n log n) time. But it takes
    O(n²) time for "average" and "weighted" on more than two columns.

    Sparse rows need no distance matrix for "single" and "ward", or for "average" with
    the cosine or sqeuclidean metric. Their ties may be settled in another valid way.

    A graph of m edges takes O(m) memory and O(m log m) time. The exception is "ward",
    where each merge takes time proportional to the new cluster's number of neighbours.
    Clusters that no edge joins merge last, at an infinite height. So do clusters that
    are kept apart by given distances of +inf.

    References
    ----------
    D. Müllner, "Modern hierarchical, agglomerative clustering algorithms",
    arXiv:1109.2378.

    Examples
    --------
    >>> linkage([[0], [1], [5]], "average")
    array([[0. , 1. , 1. , 2. ],
           [2. , 3. , 4.5, 3. ]])
    """
    if metric_options:
        # Fastcluster's option; y is never changed.
        metric_options.pop("preserve_input", None)
    return _link(
        y, "y", False, method, metric, metric_options,
        optimal_ordering, connectivity, weights, max_height, algorithm, n_probes,
        n_jobs, progress,
    )  # fmt: skip


def link_as_scipy(
    y: ArrayLike,
    name: str,
    /,
    method: str,
    metric: Metric,
    optimal_ordering: bool = False,
    *,
    connectivity: Any = None,
    weights: ArrayLike | None = None,
    max_height: float | None = None,
    algorithm: str = "auto",
    n_probes: int | None = None,
    n_jobs: int | None = None,
    progress: bool | None = None,
    preserve_input: bool = True,
    **metric_options: Any,
) -> np.ndarray:
    """Do as `linkage` does, but read any table as rows, as the other libraries do."""
    return _link(
        y, name, True, method, metric, metric_options,
        optimal_ordering, connectivity, weights, max_height, algorithm, n_probes,
        n_jobs, progress,
    )  # fmt: skip


def _link(
    y: Any,
    name: str,
    as_scipy: bool,
    method: str,
    metric: Metric | None,
    options: dict[str, Any],
    optimal_ordering: bool,
    connectivity: Any,
    weights: ArrayLike | None,
    max_height: float | None,
    algorithm: str,
    n_probes: int | None,
    n_jobs: int | None,
    progress: bool | None,
) -> np.ndarray:
    """Read the input, and build a tree, or a forest if some pairs cannot merge."""
    record = find_method(method, options)
    is_bare = not (options or optimal_ordering or progress) and algorithm == "auto"
    if is_bare and connectivity is weights is max_height is n_probes is n_jobs is None:
        is_default = metric is None or (type(metric) is str and metric == "euclidean")
        if is_default and (Z := _link_tiny(y, record)) is not None:
            return Z
    if connectivity is not None or (type(y) is not np.ndarray and is_sparse(y)):
        given, edges = read_graph(y, metric, options, connectivity, name, as_scipy)
    else:
        given, edges = read_observations(y, metric, options, name, as_scipy, True), None
    if weights is not None and given.values.ndim == 2:
        weights = align_rows(weights, y, "weights")
    if n_probes is not None and algorithm != "approximate":
        raise ValueError('n_probes applies only to algorithm="approximate".')
    top = math.inf if max_height is None else as_max_height(max_height)
    if edges is None:
        try:
            return build_tree(
                given, record, optimal_ordering, weights, algorithm, n_jobs, progress,
                top, n_probes,
            )  # fmt: skip
        except NotDistances as error:
            if as_scipy or not is_cause(error, given):
                raise
            if record.euclidean or not record.reducible:
                hint = "Only single, complete, average and weighted linkage allow +inf."
                raise NotDistances(f"{error} {hint}", error.fault, error.pair) from None
    settings = optimal_ordering, weights, algorithm, n_jobs, progress, top
    return build_forest(given, edges, record, *settings)


def _link_tiny(y: Any, method: Method) -> np.ndarray | None:
    """Return the tree of a tiny condensed matrix, or None for any other input.

    The usual checks would take about a quarter of a call on 20 observations. This skips
    them, so it accepts only distances that need no conversion, scaling or error.
    """
    if type(y) is not np.ndarray or y.dtype is not _FLOAT64:
        return None
    if not (n := _TINY_SHAPES.get(y.shape)) or not y.flags.carray:
        return None
    lowest, highest, tiniest, bad = scan.survey(y, team := Team())
    if bad >= 0 or lowest < 0 or tiniest < _SMALLEST or highest > _LARGEST:
        return None
    Z = merge_source(precomputed.Precomputed(y, n), method, None, team)
    assemble(Z, method.reducible, team)
    return Z


def build_tree(
    given: Observations,
    method: Method,
    optimal_ordering: bool = False,
    weights: ArrayLike | None = None,
    algorithm: str = "auto",
    n_jobs: int | None = None,
    progress: bool | None = None,
    max_height: float = math.inf,
    n_probes: int | None = None,
) -> np.ndarray:
    """Do the work of `linkage` if all pairs may merge. `weights` go by position."""
    if algorithm != "auto":
        check_choice(algorithm, "algorithm", ALGORITHMS)
    n = given.n
    if optimal_ordering:
        from agglo.tree import ordering

        ordering.check_room(n)
    # Counting the cores would take a good part of a small call.
    is_tiny = (
        n < _TINY and given.values.size < _TINY_VALUES and not callable(given.metric)
    )
    is_plain = is_tiny and n_jobs is None and not progress
    has_options = weights is not None or optimal_ordering or algorithm != "auto"
    stops = max_height < math.inf
    if is_plain and not has_options and given.are_distances:
        # The plan would choose the matrix, and take a quarter of the call.
        source = distances.open_stored(
            given, team := Team(), method.euclidean, method.takes_similarities
        )
        merges = merge_source(source, method, None, team)
        if stops:
            problem = Problem(given, method, max_height=max_height)
            stop(merges, problem, source.exponent, "matrix", method.reducible, team)
        return as_tree(merges, source.exponent, method.reducible, team)

    with Team() if is_plain else start_team("linkage", n_jobs, progress) as team:
        problem = pose(given, method, weights, team, not is_tiny)
        if stops or n_probes is not None:
            problem = problem._replace(max_height=max_height, n_probes=n_probes)
        plan = make_plan(problem, algorithm, team)
        if not is_tiny and progress is not False:
            warn_if_long(problem, plan, team.size)
        outcome = run(problem, plan, team)
        del plan
        Z = finish(problem, outcome, team)
        if optimal_ordering:
            return ordering.reorder_leaves(Z, distances.condensed(given, team), team)
    return Z
