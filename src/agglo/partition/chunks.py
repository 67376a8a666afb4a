"""Read a Dask array or DataFrame as runs of whole rows, and label them."""

import re
import uuid
from collections.abc import Callable
from functools import partial
from types import SimpleNamespace
from typing import Any

import dask.array as da
import numpy as np
from dask.delayed import Delayed
from dask.highlevelgraph import HighLevelGraph
from dask.task_spec import Task, TaskRef

from agglo._base.checks import as_floats, check_table
from agglo._core.runtime.threads import Team
from agglo.partition.centres import check_width, label_rows
from agglo.tables.frames import column_names, is_dask

# How Dask names the first tasks of its shuffles on disk and between workers. Both
# deliver rows in the order of their arrival.
_SHUFFLES = ("zpartd-", "shuffle-transfer-", "hash-join-transfer-")


def whole_rows(X: Any) -> tuple[Any, int]:
    """Return a collection in which no chunk splits a row, and its number of columns."""
    shape: tuple[float, ...]
    if hasattr(X, "columns"):
        shape = (np.nan, len(X.columns))
    elif isinstance(X, da.Array):
        shape = X.shape
    elif hasattr(X, "to_frame"):
        shape = (np.nan,)
    else:
        raise ValueError(
            f"X must be a Dask array or DataFrame, not {type(X).__name__}."
        )
    check_table(SimpleNamespace(ndim=len(shape), shape=shape), "X")
    if np.isnan(shape[1]):
        raise ValueError(
            "The number of columns of X is unknown. Call X.compute_chunk_sizes()."
        )
    if isinstance(X, da.Array) and X.numblocks[1] > 1:
        X = X.rechunk({1: -1})
    return X, int(shape[1])


def chunks_of(collection: Any) -> list[Delayed]:
    """Return the chunks of a collection in which no chunk splits a row."""
    if not isinstance(collection, da.Array):
        return collection.to_delayed()
    # One layer has nothing to fuse, and optimising would drop its futures.
    has_layers = len(collection.dask.layers) > 1
    return list(collection.to_delayed(optimize_graph=has_layers).ravel())


def shuffles_in(collection: Any) -> set[str]:
    """Name the shuffles that computing a collection would run, if it is one."""
    if not is_dask(collection):
        return set()
    is_array = isinstance(collection, da.Array)
    graph = collection.dask if is_array else chunks_of(collection)[0].dask
    names = {key[0] if isinstance(key, tuple) else key for key in graph}
    return {name for name in names if str(name).startswith(_SHUFFLES)}


def map_chunks(task: Callable[[Any], Any], chunks: list[Any]) -> list[Delayed]:
    """Return `task` of each chunk of a collection, lazily and in one graph."""
    name = f"agglo-{uuid.uuid4().hex}"
    layer: dict[Any, Task] = {
        (name, at): Task((name, at), task, TaskRef(chunk.key))
        for at, chunk in enumerate(chunks)
    }
    graph = HighLevelGraph.from_collections(name, layer, chunks[:1])
    return [Delayed(key, graph, layer=name) for key in layer]


def in_whole_table(error: ValueError, first_row: int) -> ValueError:
    """Return a chunk's error, with its row counted from the top of the table."""

    def shift(row: re.Match[str]) -> str:
        return str(first_row + int(row[0]))

    return ValueError(
        re.sub(r"(?<= row )\d+(?=, column| has)", shift, str(error), count=1)
    )


def _label_chunk(
    centres: np.ndarray,
    cityblock: bool,
    groups: np.ndarray | None,
    chunk: Any,
    number: int,
    first_row: float,
) -> np.ndarray:
    """`first_row` is NaN if the sizes of the chunks before this one are unknown."""
    try:
        rows, columns = as_floats(chunk, "X"), column_names(chunk)
        # Centres that came in a message may not be aligned in memory, but a copy is.
        labels = label_rows(rows, centres.copy(), cityblock, Team(), columns)
    except ValueError as error:
        if np.isnan(first_row):
            raise ValueError(f"In chunk {number}, {error}") from None
        raise in_whole_table(error, int(first_row)) from None
    return labels if groups is None else groups[labels]


def _label_block(
    label: Any, starts: np.ndarray, block: Any, block_id: Any = None
) -> np.ndarray:
    return label(block, block_id[0], starts[block_id[0]])


def _label_partition(label: Any, frame: Any, partition_info: Any = None) -> Any:
    import pandas as pd

    number = partition_info["number"]
    labels = label(frame, number, np.nan if number else 0)
    return pd.Series(labels, frame.index, name="cluster")


def label_lazily(
    X: Any, centres: np.ndarray, cityblock: bool, groups: np.ndarray | None
) -> Any:
    """Return labels as a Dask array with X's chunks, or a Series on X's index."""
    X, d = whole_rows(X)
    check_width(d, centres, "each centre")
    label = partial(_label_chunk, centres, cityblock, groups)
    if not isinstance(X, da.Array):
        return X.map_partitions(
            partial(_label_partition, label), meta=("cluster", np.int32)
        )
    starts = np.cumsum([0, *X.chunks[0]])
    return X.map_blocks(
        partial(_label_block, label, starts), drop_axis=1, meta=np.empty(0, np.int32)
    )
