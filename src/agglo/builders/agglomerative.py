"""`linkage`: check the arguments, take a route, and assemble Z."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from agglo._base import distances
from agglo._base.checks import as_weights, check_choice
from agglo._base.metrics import Metric, metric_name
from agglo._base.observations import Observations, read_observations
from agglo._base.work import start_team
from agglo._core.linkage.assemble import assemble
from agglo._core.runtime.threads import Team
from agglo.builders import matrix, routes
from agglo.builders.methods import GEOMETRIC, INVERTING, METHODS, WEIGHABLE
from agglo.tables.alignment import align_rows


def linkage(
    y: ArrayLike,
    method: str = "single",
    metric: Metric | None = None,
    optimal_ordering: bool = False,
    *,
    weights: ArrayLike | None = None,
    algorithm: str = "auto",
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
    method : str
        "single", "complete", "average", "weighted", "ward", "centroid" or
        "median". The last three need Euclidean distances.
    metric : str or callable, optional
        Any metric of `scipy.spatial.distance.pdist`, or "precomputed". It is
        ignored for a condensed matrix. The default is "euclidean", but a table that
        is plainly a square matrix of distances is refused unless a metric is named.
    optimal_ordering : bool
        Flip branches so that neighbouring leaves are as close as they can be.
    weights : array_like, optional
        A positive weight for each observation, which counts as that many copies
        of it. Only "average", "centroid" and "ward" depend on it. A Series is
        matched with a DataFrame by its index.
    algorithm : {"auto", "matrix", "tree", "lists"}
        The route. "matrix" looks at every distance. "tree" (few columns) and
        "lists" (many) need linear memory. "auto" chooses from a sample.
    n_jobs : int, optional
        How many threads to use; by default, every allowed core. The result does
        not depend on it.
    progress : bool, optional
        By default a bar appears after two seconds, on a terminal or in a notebook.
    **metric_options
        Passed to the metric, such as ``p=3`` for "minkowski".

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

    Distances of a few Euclidean columns are recognised, and take the same routes
    as the rows would.

    The matrix route takes O(n²) time, and at most two thirds of a float64
    condensed matrix in memory. On few columns the tree route takes about
    O(n log n) time, or O(n²) for "average" and "weighted" above two columns.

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
    metric_options.pop("preserve_input", None)  # fastcluster's; it is always preserved
    given = read_observations(y, metric, metric_options)
    if weights is not None and given.values.ndim == 2:
        weights = align_rows(weights, y, "weights")
    return build_tree(
        given, method, optimal_ordering, weights, algorithm, n_jobs, progress
    )


def link_as_scipy(
    y: ArrayLike,
    name: str,
    /,
    method: str,
    metric: Metric,
    optimal_ordering: bool = False,
    *,
    weights: ArrayLike | None = None,
    algorithm: str = "auto",
    n_jobs: int | None = None,
    progress: bool | None = None,
    preserve_input: bool = True,
    **metric_options: Any,
) -> np.ndarray:
    """Do as `linkage` does, but read any table as rows, as the other libraries do."""
    given = read_observations(y, metric, metric_options, name, True)
    return build_tree(
        given, method, optimal_ordering, weights, algorithm, n_jobs, progress
    )


def build_tree(
    given: Observations,
    method: str,
    optimal_ordering: bool = False,
    weights: ArrayLike | None = None,
    algorithm: str = "auto",
    n_jobs: int | None = None,
    progress: bool | None = None,
) -> np.ndarray:
    """Do the work of `linkage`, for every entry to it. `weights` go by position."""
    check_choice(method, "method", METHODS)
    if algorithm != "auto":
        check_choice(algorithm, "algorithm", routes.ALGORITHMS)
    n, squared = given.n, method in GEOMETRIC
    sizes, weight_exponent = _prepare_weights(weights, n, method)

    if optimal_ordering:
        from agglo.tree import ordering

        ordering.check_room(n)
    # Counting the cores would take a good part of a small call.
    is_tiny = n < 300 and given.values.size < 50_000 and not callable(given.metric)
    is_plain = is_tiny and n_jobs is None and not progress

    with Team() if is_plain else start_team("linkage", n_jobs, progress) as team:
        if given.are_distances:
            routes.check_route(algorithm, "precomputed")
            matrix.check_room(n, method, store=False)
            source = distances.open_stored(given, team, squared, not squared)
            Z = routes.merge_stored(source, method, sizes, algorithm, team)
            exponent = source.exponent
        else:
            Z, exponent = _merge_rows(given, method, sizes, algorithm, team)
        assemble(Z, method not in INVERTING, team)
        if exponent or weight_exponent:
            distances.unscale(Z[:, 2], exponent + weight_exponent)
        if optimal_ordering:
            return ordering.reorder_leaves(Z, distances.condensed(given, team), team)
    return Z


def _merge_rows(
    given: Observations,
    method: str,
    sizes: np.ndarray | None,
    algorithm: str,
    team: Team,
) -> tuple[np.ndarray, int]:
    """Return the merges, and the power of two by which their heights are scaled."""
    n, squared = given.n, method in GEOMETRIC
    if n < 2:
        raise ValueError(
            f"At least two observations are needed, but {given.name} has {n}."
        )
    if squared and metric_name(given.metric) != "euclidean":
        raise ValueError(
            f"method={method!r} requires the distance metric to be Euclidean, "
            f"not {metric_name(given.metric)!r}."
        )
    if points := distances.as_points(given, team):
        merges = routes.merge_points(points, method, sizes, algorithm, team)
        return merges, points.exponent
    routes.check_route(algorithm, metric_name(given.metric))
    matrix.check_room(n, method, store=True)
    source = distances.open_by_scipy(given, team, squared, not squared)
    return matrix.merge_source(source, method, sizes, team), source.exponent


def _prepare_weights(
    weights: ArrayLike | None, n: int, method: str
) -> tuple[np.ndarray | None, int]:
    """Return weights near 1, and the power of two that this puts on the heights."""
    if weights is None:
        return None, 0
    sizes = as_weights(weights, n)
    if method not in WEIGHABLE or (sizes == 1).all():
        return None, 0
    least, most = float(sizes.min()), float(sizes.max())
    if most > 1e30 * least:
        raise ValueError(
            f"weights run from {least} (row {sizes.argmin()}) to {most} (row "
            f"{sizes.argmax()}), but may differ by a factor of 1e30 at most."
        )
    half = -(math.frexp(most)[1] // 2)
    return np.ldexp(sizes, 2 * half), half if method == "ward" else 0
