"""Any sparse matrix is read as the rows that its `toarray` gives."""

import pickle

import numpy as np
import pytest
import scipy.sparse as sp

from agglo._base.sparse import as_sparse_rows


def untidy(dtype):
    """Unsorted columns, a repeat, a stored zero, an empty row and an empty column."""
    values = np.array([3, 1, 2, 0, 5, 4], dtype)
    return sp.csr_array((values, [4, 0, 4, 1, 3, 0], [0, 3, 3, 6]), (3, 5))


@pytest.mark.parametrize("form", ["csr", "csc", "coo", "lil", "dok", "bsr", "dia"])
@pytest.mark.parametrize("kind", ["array", "matrix"])
@pytest.mark.parametrize("dtype", [bool, np.uint8, int, np.float32, float])
def test_any_format_gives_the_dense_rows_and_is_left_alone(form, kind, dtype):
    X = getattr(sp, f"{form}_{kind}")(untidy(dtype))
    before = pickle.dumps(X)
    rows = as_sparse_rows(X)
    assert pickle.dumps(X) == before
    dense = untidy(dtype).toarray()
    assert rows.columns.tolist() == dense.nonzero()[1].tolist()
    assert (rows.to_scipy().toarray() == dense).all()
    compact = as_sparse_rows(X, compact=True).to_scipy().toarray()
    assert (compact == dense[:, dense.any(axis=0)]).all()


def test_the_place_of_a_missing_value_is_named():
    X = untidy(float)
    X.data[4] = np.nan
    with pytest.raises(ValueError, match=r"missing value \(NaN\) at row 2, column 3"):
        as_sparse_rows(X, compact=True)


@pytest.mark.parametrize("make", [sp.csr_array, sp.csc_array])
def test_an_index_out_of_range_is_refused(make):
    with pytest.raises(ValueError, match="not a valid sparse matrix"):
        as_sparse_rows(make(([1.0, 2.0], [0, 70], [0, 1, 2]), (2, 2)))
