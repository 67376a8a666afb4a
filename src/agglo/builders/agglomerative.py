"""`linkage`: check the arguments, take a route, and assemble Z."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from agglo._base import distances
from agglo._base.checks import as_floats, as_weights, check_choice
from agglo._base.metrics import Metric, metric_name, prepare_rows
from agglo._base.work import start_team
from agglo._core.linkage.assemble import assemble
from agglo._core.runtime.threads import Team
from agglo.builders import matrix, routes
from agglo.builders.methods import GEOMETRIC, INVERTING, METHODS, WEIGHABLE


def linkage(
    y: ArrayLike,
    method: str = "single",
    metric: Metric = "euclidean",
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
    metric : str or callable
        Any metric of `scipy.spatial.distance.pdist`, or "precomputed". It is
        ignored for a condensed matrix.
    optimal_ordering : bool
        Flip branches so that neighbouring leaves are as close as they can be.
    weights : array_like, optional
        A positive weight for each observation, which counts as that many copies
        of it. Only "average", "centroid" and "ward" depend on it.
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
    check_choice(method, "method", METHODS)
    check_choice(algorithm, "algorithm", routes.ALGORITHMS)
    metric_options.pop("preserve_input", None)  # fastcluster's; it is always preserved
    values = as_floats(y, "y")
    given = distances.holds_distances(values, metric)
    n = distances.count_observations(values) if values.ndim == 1 else len(values)
    sizes, weight_exponent = _prepare_weights(weights, n, method)

    if optimal_ordering:
        from agglo.tree import ordering

        ordering.check_room(n)
    # Counting the cores would take a good part of a small call.
    is_tiny = n < 300 and values.size < 50_000 and not callable(metric)
    is_plain = is_tiny and n_jobs is None and not progress

    with Team() if is_plain else start_team("linkage", n_jobs, progress) as team:
        if given:
            _check_distance_call(algorithm, metric_options)
            matrix.check_room(n, method, store=False)
            source = distances.open_stored(values, team, squared=method in GEOMETRIC)
            Z = routes.merge_stored(source, method, sizes, algorithm, team)
            exponent = source.exponent
        else:
            _check_row_call(values, method, metric)
            columns = getattr(y, "columns", None)
            Z, exponent = _merge_rows(
                values, columns, method, metric, metric_options, sizes, algorithm, team
            )
        assemble(Z, method not in INVERTING, team)
        if exponent or weight_exponent:
            distances.unscale(Z[:, 2], exponent + weight_exponent)
        if optimal_ordering:
            pairs = distances.condensed(values, metric, team, **metric_options)
            return ordering.reorder_leaves(Z, pairs, team)
    return Z


def _merge_rows(
    rows: np.ndarray,
    columns: Any,
    method: str,
    metric: Metric,
    options: dict[str, Any],
    sizes: np.ndarray | None,
    algorithm: str,
    team: Team,
) -> tuple[np.ndarray, int]:
    """Return the merges, and the power of two by which their heights are scaled."""
    if points := prepare_rows(rows, metric, options, team, columns=columns):
        merges = routes.merge_points(points, method, sizes, algorithm, team)
        return merges, points.exponent
    routes.check_route(algorithm, metric_name(metric))
    matrix.check_room(len(rows), method, store=True)
    source = distances.open_by_scipy(rows, metric, options, team, method in GEOMETRIC)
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


def _check_distance_call(algorithm: str, options: dict[str, Any]) -> None:
    if options:
        raise TypeError(
            f"linkage got the unexpected arguments {sorted(options)}. Options of a "
            "metric apply only to rows of observations."
        )
    routes.check_route(algorithm, "precomputed")


def _check_row_call(rows: np.ndarray, method: str, metric: Metric) -> None:
    n, d = rows.shape
    if n < 2:
        raise ValueError(f"At least two observations are needed, but y has {n}.")
    if method in GEOMETRIC and metric_name(metric) != "euclidean":
        raise ValueError(
            f"method={method!r} requires the distance metric to be Euclidean, "
            f"not {metric_name(metric)!r}."
        )
    if n == d:
        distances.warn_if_square_distances(rows, stacklevel=4)
