"""Keep each weight with its row, when Dask holds the rows or the weights.

A shuffle, as in a merge or a sort, can put the rows in a different order each time that
it is computed. Weights stay with such rows only if one computation yields both.
"""

from typing import Any

import dask.array as da
import numpy as np
from dask.delayed import Delayed
from dask.highlevelgraph import HighLevelGraph

from agglo._base.checks import as_weights
from agglo.partition.chunks import chunks_of, map_chunks, shuffles_in
from agglo.partition.reduction import reduce_chunks
from agglo.tables.alignment import align, is_default
from agglo.tables.frames import is_dask, row_index

_COLUMN = "agglo-weights"


def split_together(X: Any, weights: Any) -> tuple[list[Delayed], list[Delayed]] | None:
    """Return chunks of rows and of weights, if one computation can yield both."""
    if weights is None or not (hasattr(X, "expr") and hasattr(X, "columns")):
        return None
    from dask.dataframe.dask_expr._expr import are_co_aligned

    is_together = _is_series(weights) and are_co_aligned(X.expr, weights.expr)
    if not is_together and (weights := _look_up(weights, X)) is None:
        return None
    both = chunks_of(X.assign(**{_COLUMN: weights}))
    return (
        map_chunks(lambda frame: frame.iloc[:, :-1], both),
        map_chunks(lambda frame: frame.iloc[:, -1], both),
    )


def _look_up(weights: Any, X: Any) -> Any:
    """Find weights by the labels that rows keep through a shuffle, if they have any."""
    is_series = _is_series(weights) or (hasattr(weights, "iloc") and weights.ndim == 1)
    if not is_series:
        return None
    shuffles = shuffles_in(X), shuffles_in(weights)
    if shuffles[0] == shuffles[1]:
        return None
    weights = weights.compute() if is_dask(weights) else weights
    indexes = X.index.compute(), weights.index
    for index, shuffle in zip(indexes, shuffles, strict=True):
        # A merge gives its rows a new index, in the order in which they arrive.
        is_fresh = shuffle and index.name is None and is_default(index)
        if is_fresh or not index.is_unique:
            return None
    if len(weights) != len(indexes[0]) or not indexes[0].isin(weights.index).all():
        return None
    return X.map_partitions(
        lambda rows: weights.reindex(rows.index), meta=(None, float)
    )


def in_row_order(weights: Any, X: Any) -> Any:
    """Return separate weights in the order of the rows, or refuse if there is none."""
    if shuffles_in(X) != shuffles_in(weights):
        raise ValueError(
            "weights cannot be matched with the rows of X, since a shuffle (a merge, "
            "a sort or a groupby) can reorder the rows at each computation. Pass "
            "columns of one Dask DataFrame T, as in T[['x', 'y']] and weights=T['w'], "
            "or take both from T.persist() or T.compute()."
        )
    if is_dask(weights) and weights.ndim != 1:
        raise ValueError(
            f"weights must have one value for each row, but has {weights.ndim} axes."
        )
    if not is_dask(X) or isinstance(X, da.Array):
        return weights
    if _is_series(weights):
        if _digest(weights.index) == _digest(X.index):
            return weights
        weights = weights.compute()
    if row_index(weights) is None:
        return weights
    return align(weights, X.index.compute(), "weights")


def _is_series(values: Any) -> bool:
    return is_dask(values) and hasattr(values, "to_frame")


def _digest(index: Any) -> tuple[int, int, int]:
    """Return a checksum of a Dask index. It depends on the order, not on the chunks."""
    return reduce_chunks(_digest_chunk, _join_digests, chunks_of(index))


def _digest_chunk(index: Any) -> tuple[int, int, int]:
    """Return the count, the sum of hashes, and that of each hash times its position."""
    from pandas.util import hash_pandas_object

    hashes = hash_pandas_object(index).to_numpy()
    positions = np.arange(len(hashes), dtype=np.uint64)
    return len(hashes), int(hashes.sum()), int((hashes * positions).sum())


def _join_digests(parts: list[tuple[int, int, int]]) -> tuple[int, int, int]:
    n = total = moment = 0
    for count, part_total, part_moment in parts:
        moment += part_moment + n * part_total
        n, total = n + count, total + part_total
    return n, total % 2**64, moment % 2**64


def cut_like(chunks: list[Delayed], own: list[int], wanted: list[int]) -> list[Delayed]:
    """Rechunk the weights, from their `own` lengths to those `wanted`."""
    if own == wanted:
        return chunks
    if sum(own) != sum(wanted):
        raise ValueError(
            f"weights must have one value for each of the {sum(wanted)} rows, "
            f"but has shape {(sum(own),)}."
        )
    arrays = map_chunks(lambda chunk: as_weights(chunk, len(chunk)), chunks)
    graph: HighLevelGraph = arrays[0].dask
    array = da.Array(graph, arrays[0].key[0], (tuple(own),), dtype=np.float64)
    return chunks_of(array.rechunk((tuple(wanted),), method="tasks"))
