"""Merge and sort equal rows, so that their order and repetition cannot change a fit."""

from itertools import pairwise
from typing import Any

import numpy as np


def merge_repeats(rows: Any, weights: Any) -> tuple[Any, np.ndarray]:
    """Return the distinct rows, sorted by their dense bytes, and their weights."""
    if isinstance(rows, np.ndarray):
        rows = rows + 0.0  # turns -0.0 into 0.0, whose bytes differ
        keys = rows.view(f"V{rows[0].nbytes}").ravel()
    else:
        keys = _sparse_keys(rows)
    _, first, inverse = np.unique(keys, return_index=True, return_inverse=True)
    return rows[first], np.bincount(inverse, weights)


def _sparse_keys(rows: Any) -> np.ndarray:
    """Return bytes that sort canonical CSR rows as their dense bytes would.

    The bytes of a zero sort first. So the row whose entry is in an earlier column sorts
    later. For that reason the column numbers are written in descending order.
    """
    entries = np.empty(rows.nnz, [("column", ">u4"), ("value", rows.dtype)])
    entries["column"], entries["value"] = 2**31 - 1 - rows.indices, rows.data
    keys = [entries[start:stop].tobytes() for start, stop in pairwise(rows.indptr)]
    return np.array(keys, object)
