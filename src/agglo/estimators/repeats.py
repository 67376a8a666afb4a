"""Merge and sort equal rows, so that a fit depends on neither repeats nor order."""

from itertools import pairwise
from typing import Any

import numpy as np


def merge_repeats(rows: Any, weights: Any) -> tuple[Any, np.ndarray]:
    """Return the distinct rows, sorted by their dense bytes, and their weights."""
    if isinstance(rows, np.ndarray):
        rows = rows + 0.0  # -0.0 has other bytes than 0.0
        keys = rows.view(f"V{rows[0].nbytes}").ravel()
    else:
        keys = _sparse_keys(rows)
    _, first, inverse = np.unique(keys, return_index=True, return_inverse=True)
    return rows[first], np.bincount(inverse, weights)


def _sparse_keys(rows: Any) -> np.ndarray:
    """Return bytes that sort canonical CSR rows as their dense bytes would.

    A zero's bytes are the lowest. So of two rows, that with an entry in the earlier
    column comes later, and the column is written to count down.
    """
    entries = np.empty(rows.nnz, [("column", ">u4"), ("value", rows.dtype)])
    entries["column"], entries["value"] = 2**31 - 1 - rows.indices, rows.data
    keys = [entries[start:stop].tobytes() for start, stop in pairwise(rows.indptr)]
    return np.array(keys, object)
