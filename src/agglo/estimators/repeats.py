"""Merge and sort equal rows, so that their order and repetition cannot change a fit."""

from itertools import pairwise
from typing import Any

import numpy as np


def merge_repeats(rows: Any, weights: Any) -> tuple[Any, np.ndarray | None, np.ndarray]:
    """Return the distinct rows, sorted by their dense bytes, and their weights.

    The weights are None if all are 1. The third result is each row's new position.
    """
    if isinstance(rows, np.ndarray):
        rows = rows + 0.0  # turns -0.0 into 0.0, whose bytes differ
        order = rows.view(f"V{rows[0].nbytes}").ravel().argsort(kind="stable")
        rows = keys = rows.take(order, axis=0)
    else:
        keys = _sparse_keys(rows)
        order = keys.argsort(kind="stable")
        rows, keys = rows[order], keys[order, np.newaxis]
    is_new = np.ones(len(order), bool)
    (keys[1:] != keys[:-1]).any(axis=1, out=is_new[1:])
    positions = np.empty_like(order)
    positions[order] = is_new.cumsum() - 1
    totals = np.bincount(positions, weights)
    distinct = rows if len(totals) == len(order) else rows[is_new]
    return distinct, None if (totals == 1).all() else totals, positions


def _sparse_keys(rows: Any) -> np.ndarray:
    """Return bytes that sort canonical CSR rows as their dense bytes would.

    The bytes of a zero sort first. So the row whose entry is in an earlier column sorts
    later. For that reason the column numbers are written in descending order.
    """
    entries = np.empty(rows.nnz, [("column", ">u4"), ("value", rows.dtype)])
    entries["column"], entries["value"] = 2**31 - 1 - rows.indices, rows.data
    keys = [entries[start:stop].tobytes() for start, stop in pairwise(rows.indptr)]
    return np.array(keys, object)
