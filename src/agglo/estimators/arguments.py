"""Read scikit-learn's arguments."""

from numbers import Real
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils import check_array
from sklearn.utils.validation import validate_data

from agglo._base.checks import as_array, as_count, as_floats, as_weights
from agglo._base.sparse import as_sparse_rows, is_sparse
from agglo.partition.options import gather_weights
from agglo.tables.frames import (
    Library,
    column_names,
    library_of,
    refuse_dask,
    to_pandas,
)


class WeightedClusterMixin(ClusterMixin):
    """A `fit_predict` that also takes the weights by position, as `fit` does."""

    def fit_predict(self, X: Any, y: Any = None, sample_weight: Any = None) -> Any:
        """Fit, and return the cluster of each row."""
        return self.fit(X, y, sample_weight).labels_


def read_rows(
    estimator: BaseEstimator, X: Any, *, fitting: bool, keep_zeros: bool = False
) -> Any:
    """Return `X` as `as_floats` does. Record its columns, or compare them with the fit.

    Dense values are not checked here, because labelling finds a missing value at no
    cost. Sparse values are checked, and returned as a canonical CSR copy. The copy
    keeps its stored zeros if `keep_zeros` is true.
    """
    if not fitting and not hasattr(estimator, "labels_"):
        raise NotFittedError(f"This {type(estimator).__name__} is not fitted yet.")
    refuse_dask(X, f"The estimator {type(estimator).__name__}")
    if is_sparse(X):
        rows = _read_sparse(X, keep_zeros)
        validate_data(estimator, rows, reset=fitting, skip_check_array=True)
        return rows
    rows, library = X, library_of(X)
    if (names := column_names(X)) is not None:
        rows = X.to_numpy() if library is Library.PANDAS else as_array(X, "X")
    if library is not None and getattr(rows, "dtype", None) == np.dtype(object):
        rows = as_floats(X, "X")  # its error names the cell that is not a number
    # check_array is slower than most fits, so only unusual input goes through it.
    if not (
        type(rows) in (np.ndarray, np.ma.MaskedArray)
        and rows.ndim == 2
        and rows.size
        and rows.dtype.kind in "biuf"
    ):
        rows = check_array(
            X if names is None else to_pandas(X, "X"),
            dtype=[np.float64, np.float32],
            ensure_all_finite=False,
            estimator=estimator,
        )
    # scikit-learn can also read the names of other libraries' tables.
    is_known = library is not None or X is rows
    if not (is_known and _accept_columns(estimator, names, rows.shape[1], fitting)):
        table = X if names is None else to_pandas(X, "X")
        validate_data(estimator, table, reset=fitting, skip_check_array=True)
    return as_floats(rows, "X")


def _accept_columns(estimator: Any, names: Any, d: int, fitting: bool) -> bool:
    """Do the work of `validate_data`, which is slow, if it would not complain."""
    if not fitting:
        fitted = getattr(estimator, "feature_names_in_", None)
        expected = None if fitted is None else list(fitted)
        return d == estimator.n_features_in_ and names == expected
    if names is None:
        vars(estimator).pop("feature_names_in_", None)
    elif set(map(type, names)) == {str} and len(set(names)) == d:
        estimator.feature_names_in_ = np.array(names, object)
    else:
        return False
    estimator.n_features_in_ = d
    return True


def _read_sparse(X: Any, keep_zeros: bool) -> Any:
    rows = as_sparse_rows(X).to_scipy()  # this also checks the values
    if keep_zeros and X.format not in ("dia", "bsr"):  # these formats pad with zeros
        rows = type(rows)(X.tocsr(copy=True))
        rows.sum_duplicates()
    return rows.astype(np.float32 if X.dtype == np.float32 else float, copy=False)


def select_rows(rows: Any, kept: Any, square: bool = False) -> Any:
    """Select rows by an index from `read_weights`. If `square`, select columns too."""
    if isinstance(kept, slice):
        return rows
    return rows[kept][:, kept] if square else rows[kept]


def read_weights(sample_weight: Any, n: int) -> tuple[Any, np.ndarray | None]:
    """Return an index to the rows whose weight is not zero, and their weights."""
    if sample_weight is None:
        return slice(None), None
    sample_weight = gather_weights(sample_weight)
    if isinstance(sample_weight, dict):
        raise ValueError("sample_weight must be an array of numbers, not a dict.")
    weights = check_array(
        np.full(n, sample_weight) if isinstance(sample_weight, Real) else sample_weight,
        ensure_2d=False,
        dtype=np.float64,
        input_name="sample_weight",
    )
    as_weights(np.where(weights == 0, 1, weights), n, "sample_weight")
    if not weights.any():
        raise ValueError("sample_weight is all zero. Give some row a positive weight.")
    kept = slice(None) if weights.all() else np.flatnonzero(weights)
    return kept, weights[kept]


def count_clusters(n_clusters: Any, n: int) -> int:
    """Return `n_clusters`, if `n` rows are enough for it."""
    if (k := as_count(n_clusters, "n_clusters")) > n:
        raise ValueError(f"n_samples={n} is too few for n_clusters={k}.")
    return k
