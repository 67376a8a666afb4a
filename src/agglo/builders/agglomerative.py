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
from agglo._core.runtime.threads import Team
from agglo.builders.edges import read_graph
from agglo.builders.forests import build_forest
from agglo.builders.matrix import merge_source
from agglo.builders.methods import Method, find_method
from agglo.builders.notice import warn_if_long
from agglo.builders.plan import ALGORITHMS, make_plan
from agglo.builders.problem import pose
from agglo.builders.run import as_tree, finish, run
from agglo.builders.stopping import as_max_height
from agglo.tables.alignment import align_rows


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
    y : array_like
        A condensed distance matrix, a table with a row for each observation, or
        a square distance matrix with ``metric="precomputed"``. It is not changed.
        A sparse distance matrix is a graph: each stored value is an edge. Any other
        sparse matrix holds rows, under the euclidean, sqeuclidean, cosine, cityblock
        or jaccard metric.
    method : str
        "single", "complete", "average", "weighted", "ward", "centroid",
        "median" or "flexible". Ward, centroid and median linkage need Euclidean
        distances. Flexible linkage takes ``beta``, from -1 up to 1; by default -0.25.
    metric : str or callable, optional
        Any metric of `scipy.spatial.distance.pdist`, or "precomputed". There are
        also "spearman", "nan_euclidean", and "haversine" for latitudes and longitudes
        in radians. The metric is ignored for a condensed matrix. The default is
        "euclidean", but a table that is plainly a square matrix of distances is
        refused unless a metric is named.
    optimal_ordering : bool
        Flip branches so that neighbouring leaves are as close as they can be.
    connectivity : sparse matrix or array_like of shape (n, n), optional
        Only adjacent clusters merge, by scikit-learn's rules for "single",
        "complete", "average" and "ward". Two observations are adjacent if their
        entry is not 0 in either direction.
    weights : array_like, optional
        A positive weight for each observation, which counts as that many copies
        of it. Only "average", "centroid" and "ward" depend on it. A Series is
        matched with a DataFrame by its index.
    max_height : float, optional
        Make only the merges up to and at this height, which can take far less time
        and memory. The trees that are left merge last, at an infinite height. A tree
        with inversions stops at its first merge above it. Ties may be settled
        otherwise than in the whole tree.
    algorithm : {"auto", "matrix", "tree", "lists", "approximate"}
        The route. "matrix" looks at every distance. "tree" (few columns) and
        "lists" (many) need linear memory. "auto" chooses from the input alone.
        "approximate", which it never chooses, is for very many rows of many columns.
        It gives true heights, but may miss a closest pair, so heights may fall. It
        takes "ward", "centroid", "single", and "average" under the cosine,
        correlation or sqeuclidean metric.
    n_probes : int, optional
        For "approximate": the number of k-means buckets, from 1 to 32, in which a
        cluster looks for its nearest. The default is 7. More take longer, and miss
        fewer pairs.
    n_jobs : int, optional
        How many threads to use; by default, every allowed core. The result does
        not depend on it.
    progress : bool, optional
        By default a bar appears after two seconds, on a terminal or in a notebook.
    **metric_options
        Passed to the metric, such as ``p=3`` for "minkowski".
        ``missing="pairwise"`` compares each two rows on the columns that both have,
        under the correlation, spearman, cosine, euclidean, sqeuclidean and cityblock
        metrics. The distances of rows with missing values are stored.

    Returns
    -------
    Z : ndarray of shape (n - 1, 4)
        Row i joins clusters ``Z[i, 0]`` and ``Z[i, 1]``, at height ``Z[i, 2]``,
        into cluster ``n + i`` of ``Z[i, 3]`` observations.

    Notes
    -----
    The result is SciPy's, ties included, with heights within a relative 1e-9.
    For rows of observations, exact ties may be settled in another valid way above
    50,000 rows, or above 2,000 for "single", "centroid" and "median", unless
    ``algorithm="matrix"``.

    The matrix route takes O(n²) time, and at most three fifths of a float64
    condensed matrix in memory. On few columns the tree route takes about
    O(n log n) time, or O(n²) for "average" and "weighted" above two columns.

    Sparse rows need no matrix under "single" and "ward", or "average" with the cosine
    or sqeuclidean metric. Their ties may be settled in another valid way.

    On a graph of m edges, memory is O(m), and time O(m log m) except for "ward",
    where a merge takes time in proportion to the union's neighbours. Parts that no
    edge joins, or that given distances of +inf keep apart, merge last at an infinite
    height.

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
        metric_options.pop("preserve_input", None)  # fastcluster's; it always holds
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
    """Read the input, and build a tree, or a forest if some pairs are barred."""
    record = find_method(method, options)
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
                hint = "Only single, complete, average and weighted linkage take +inf."
                raise NotDistances(f"{error} {hint}", error.fault, error.pair) from None
    settings = optimal_ordering, weights, algorithm, n_jobs, progress, top
    return build_forest(given, edges, record, *settings)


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
    """Do the work of `linkage`, where no pair is barred. `weights` go by position."""
    if algorithm != "auto":
        check_choice(algorithm, "algorithm", ALGORITHMS)
    n = given.n
    if optimal_ordering:
        from agglo.tree import ordering

        ordering.check_room(n)
    # Counting the cores would take a good part of a small call.
    is_tiny = n < 300 and given.values.size < 50_000 and not callable(given.metric)
    is_plain = is_tiny and n_jobs is None and not progress
    has_options = weights is not None or optimal_ordering or algorithm != "auto"
    stops = max_height < math.inf
    if is_plain and not has_options and not stops and given.are_distances:
        # The plan would choose the matrix, and take a quarter of the call.
        source = distances.open_stored(
            given, team := Team(), method.euclidean, method.takes_similarities
        )
        merges = merge_source(source, method, None, team)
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
