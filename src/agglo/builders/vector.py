"""`linkage_vector`, which replaces fastcluster's function of that name."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from agglo._base.checks import check_choice, check_finite, check_table
from agglo._base.metrics import (
    BOOLEAN_METRICS,
    MATRIX_BIT_METRICS,
    Metric,
    advice_on_missing,
    metric_name,
)
from agglo._base.points import as_floats_or_bits
from agglo._base.sparse import as_sparse_rows, is_sparse
from agglo.builders.agglomerative import link_as_scipy
from agglo.builders.methods import METHODS
from agglo.tables.alignment import align_options, align_rows
from agglo.tables.frames import column_names

_EXTRA_ARGUMENTS = {"minkowski": "p", "seuclidean": "V", "mahalanobis": "VI"}


def linkage_vector(
    X: ArrayLike,
    method: str = "single",
    metric: Metric = "euclidean",
    extraarg: Any = None,
    **options: Any,
) -> np.ndarray:
    """Cluster rows of observations, with the signature of fastcluster's function.

    This calls `linkage`, which needs no distance matrix for Euclidean rows. Unlike
    fastcluster's function, it accepts every method and settles ties as SciPy does.

    Parameters
    ----------
    X : array_like or sparse matrix of shape (n, d)
        A table with one row for each observation.
    method, metric
        As for `linkage`. "matching" and the other Boolean metrics treat every value
        other than zero as true, as they do in fastcluster.
    extraarg : optional
        `p` for "minkowski", the variances for "seuclidean", or the inverse
        covariance matrix for "mahalanobis".
    **options
        The keyword arguments of `linkage`.

    Returns
    -------
    Z : ndarray of shape (n - 1, 4)
        The linkage matrix. See `linkage` for its format, time and memory.

    Examples
    --------
    >>> linkage_vector([[0, 0], [3, 4]], metric="minkowski", extraarg=1)
    array([[0., 1., 7., 2.]])
    """
    check_choice(method, "method", tuple(METHODS))
    if extraarg is not None:
        if metric_name(metric) not in _EXTRA_ARGUMENTS:
            raise ValueError(f"metric {metric!r} takes no extraarg.")
        if (option := _EXTRA_ARGUMENTS[metric_name(metric)]) in options:
            raise TypeError(f"Pass extraarg or {option}, but not both.")
        options[option] = extraarg
    if is_sparse(X):
        if np.shape(X)[0] == 1 == len(as_sparse_rows(X, compact=True)):
            return np.empty((0, 4))
        return link_as_scipy(X, "X", method, metric, **options)
    kind = None if callable(metric) else metric_name(metric)
    wants_bits = kind in MATRIX_BIT_METRICS
    check_table(rows := as_floats_or_bits(X, "X", metric, wants_bits), "X")
    takes_nan = kind == "nan_euclidean" or options.get("missing") is not None
    if kind is not None and rows.dtype != bool and not takes_nan:
        check_finite(rows, "X", column_names(X), 0, advice_on_missing(kind))
    weights = options.pop("weights", None)
    if not callable(metric):
        options = align_options(options, X)
    if weights is not None:
        options["weights"] = align_rows(weights, X, "weights")
    if len(rows) == 1:
        return np.empty((0, 4))
    if isinstance(metric, str) and metric.lower() in ("matching", "sokalmichener"):
        rows, metric = rows != 0, "hamming"
    elif kind in BOOLEAN_METRICS:
        rows = rows != 0
    return link_as_scipy(rows, "X", method, metric, **options)
