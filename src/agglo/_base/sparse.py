"""Rows in any format of `scipy.sparse`, checked and put into one form."""

import copy
import sys
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from agglo._base.checks import check_table, describe_non_finite
from agglo._base.limits import require_memory

_MOST_INDICES = np.iinfo(np.int32).max
# A copy in the input's format, one by rows, and the result, at 8 + 8 bytes at most.
_BYTES_PER_ENTRY = 48


@dataclass(frozen=True)
class SparseRows:
    """Compressed sparse rows (CSR), which `_core/distance/sparse_rows.pxd` reads.

    Row i has the entries starts[i] to starts[i + 1] - 1. Their columns ascend, and
    their values are finite and not zero. The arrays are never the user's own.
    """

    values: np.ndarray  # float64
    columns: np.ndarray  # int32
    starts: np.ndarray  # intp
    shape: tuple[int, int]

    ndim: ClassVar[int] = 2

    def __len__(self) -> int:
        return self.shape[0]

    @property
    def counts(self) -> np.ndarray:
        """Count each row's entries."""
        return np.diff(self.starts)

    @property
    def size(self) -> int:
        """Count the entries."""
        return len(self.values)

    @property
    def owners(self) -> np.ndarray:
        """Return each entry's row."""
        return np.arange(len(self)).repeat(self.counts)

    @cached_property
    def frequencies(self) -> np.ndarray:
        """Count each column's entries."""
        return np.bincount(self.columns, minlength=self.shape[1])

    @cached_property
    def depth(self) -> int:
        """Estimate the time of one distance, as an equivalent number of dense columns.

        A column that both rows have costs about 15, and a frequent column at most 2.
        Each entry's search of the index costs 0.5, and finishing a distance costs 8.
        """
        n = len(self)
        pairs = np.minimum(15 * self.frequencies.astype(float) ** 2, 2.0 * n * n)
        return 8 + int((pairs.sum() / n + self.size / 2) / n)

    def with_values(self, values: np.ndarray) -> "SparseRows":
        """Return rows that have other values in the same places."""
        return replace(self, values=values)

    def take(self, rows: np.ndarray) -> "SparseRows":
        """Return the rows that an array of indices or flags selects."""
        return _from_csr(self.to_scipy()[rows])

    def to_scipy(self) -> Any:
        """Return a `csr_array` that shares the values."""
        from scipy.sparse import csr_array

        return csr_array((self.values, self.columns, self.starts), self.shape)


def is_sparse(values: Any) -> bool:
    """Say whether `values` is a SciPy sparse matrix or array, without loading SciPy."""
    if type(values) is np.ndarray:
        return False
    module = sys.modules.get("scipy.sparse")
    return module is not None and module.issparse(values)


def checked_structure(X: Any, name: str) -> Any:
    """Return the matrix `X` without any cached flags, or refuse its index arrays.

    SciPy's constructors do not check every index, and the arrays can be edited later.
    Its conversions would then crash. The result may share the arrays of `X`.
    """
    try:
        if X.format == "lil":
            if list(map(len, X.rows)) != list(map(len, X.data)):
                raise ValueError("each row must have as many indices as values")
            X = X.tocsr()
        if X.format == "coo":
            return type(X)((X.data, X.coords), X.shape)
        if X.format == "dia":
            return type(X)((X.data, X.offsets), X.shape)
        if X.format != "dok":
            if (X.indptr[1:] < X.indptr[:-1]).any():
                raise ValueError("indptr must not decrease")
            X = copy.copy(X)
            if not _is_plain_csr(X):
                X.check_format(full_check=True)
            X.has_sorted_indices = X.has_canonical_format = False
    except (ValueError, OverflowError) as error:
        raise ValueError(f"{name} is not a valid sparse matrix: {error}.") from None
    return X


def _is_plain_csr(X: Any) -> bool:
    """Accept the usual valid matrix, which is much quicker than SciPy's check."""
    data, indices, starts = X.data, X.indices, X.indptr
    return (
        X.format == "csr"
        and X.ndim == 2
        and data.dtype.isnative
        and indices.dtype == starts.dtype
        and indices.dtype in (np.int32, np.int64)
        and max(X.shape) <= _MOST_INDICES
        and starts.shape == (X.shape[0] + 1,)
        and starts[0] == 0
        and data.shape == indices.shape == (starts[-1],)
        and 0 <= indices.min(initial=0) <= indices.max(initial=0) < X.shape[1]
    )


def as_sparse_rows(
    X: Any, name: str = "X", compact: bool = False, keeps_nan: bool = False
) -> SparseRows:
    """Check a sparse matrix or array, and copy the rows that `X.toarray()` has.

    With `compact`, columns without entries are dropped, so that their number does not
    slow down later work. The other columns keep their order, and at least one is left.
    Infinity is refused. NaN is refused too, unless `keeps_nan` is true.
    """
    check_table(X, name)
    if X.dtype.kind not in "biuf":
        raise ValueError(f"{name} must hold real numbers, not {X.dtype}.")
    if max(X.shape[: 1 if compact else 2]) > _MOST_INDICES:
        raise ValueError(
            f"{name} has shape {X.shape}, but at most {_MOST_INDICES:,} rows and "
            "columns are supported."
        )
    X = checked_structure(X, name)
    need = _BYTES_PER_ENTRY * X.nnz + 16 * X.shape[0]
    require_memory(need, f"A copy of {name}", "Use a sample.")
    matrix = X.tocsr(copy=True)
    matrix.sum_duplicates()
    matrix.data = matrix.data.astype(np.float64, copy=False)
    matrix.eliminate_zeros()
    is_bad = np.isinf(matrix.data) if keeps_nan else ~np.isfinite(matrix.data)
    if is_bad.any():
        at = int(is_bad.argmax())
        place = int(matrix.indptr.searchsorted(at, "right")) - 1, matrix.indices[at]
        raise ValueError(describe_non_finite(matrix.data[at], name, place))
    if not compact:
        return _from_csr(matrix)
    used, columns = _renumber(matrix.indices, matrix.shape[1])
    shape = matrix.shape[0], max(used, 1)
    return SparseRows(matrix.data, columns, matrix.indptr.astype(np.intp), shape)


def _from_csr(matrix: Any) -> SparseRows:
    columns = matrix.indices.astype(np.int32, copy=False)
    starts = matrix.indptr.astype(np.intp, copy=False)
    return SparseRows(matrix.data, columns, starts, matrix.shape)


def _renumber(columns: np.ndarray, d: int) -> tuple[int, np.ndarray]:
    """Count the distinct columns, and number them in order from 0."""
    if d > len(columns):  # as with hashed features: a table of them all is too large
        used, numbers = np.unique(columns, return_inverse=True)
        return len(used), numbers.astype(np.int32)
    ranks = np.cumsum(np.bincount(columns, minlength=d) > 0, dtype=np.int32)
    return int(ranks[-1]), (ranks - 1)[columns]
