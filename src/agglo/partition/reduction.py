"""One pass over a Dask collection: map its chunks, and join the results in a tree."""

import uuid
from collections.abc import Callable
from itertools import groupby
from typing import Any

from dask.delayed import Delayed
from dask.highlevelgraph import HighLevelGraph
from dask.system import CPU_COUNT
from dask.task_spec import Alias, DataNode, List, Task, TaskRef

# The number of results that one task joins. It is high, so that few tasks are added.
_FAN_IN = 24
# Chunks share tasks only while each thread keeps this many tasks, for an even load.
_TASKS_PER_THREAD = 4


def reduce_chunks(
    task: Callable[..., Any], join: Any, *arguments: list[Any], in_order: bool = True
) -> Any:
    """Map `task` over lists of arguments, and `join` its results.

    A list holds plain values, or the delayed chunks of one collection. The first list
    holds chunks. The results may be grouped in any way. Unless they are joined
    `in_order`, they may also be reordered.

    The graph is built directly, because `dask.delayed` would add a third to the cost
    of each task.
    """
    name = f"agglo-{uuid.uuid4().hex}"
    # The chunks of a collection share one graph, so the first chunk is enough.
    inputs: list[Any] = [v[0] for v in arguments if isinstance(v[0], Delayed)]
    columns = [_nodes_of(v) if isinstance(v[0], Delayed) else v for v in arguments]
    groups = _group(columns[0], in_order)
    columns = [
        list(map(_as_argument, values, nodes))
        for values, nodes in zip(arguments, columns, strict=True)
    ]
    level = []
    for at, group in enumerate(groups):
        lists = (List(*(column[i] for i in group)) for column in columns)
        level.append(Task((name, at), _map_and_join, task, join, *lists))
    layer = {node.key: node for node in level}
    while len(level) > 1:
        parts = [node.ref() for node in level]
        level = [
            Task((name, len(layer) + at), join, List(*some))
            for at, some in enumerate(_split(parts, _FAN_IN))
        ]
        layer |= {node.key: node for node in level}
    graph = HighLevelGraph.from_collections(name, layer, inputs)
    return Delayed(level[0].key, graph, layer=name).compute()


def _map_and_join(task: Callable[..., Any], join: Any, *arguments: list[Any]) -> Any:
    results = list(map(task, *arguments))
    return join(results) if len(results) > 1 else results[0]


def _split(items: list[Any], size: int) -> list[list[Any]]:
    return [items[first : first + size] for first in range(0, len(items), size)]


def _nodes_of(chunks: list[Delayed]) -> list[Any]:
    """Return what the graph has for each chunk: its data, a future, or a task."""
    graph = dict(chunks[0].dask)
    nodes = [graph.get(chunk.key) for chunk in chunks]
    nodes = [graph.get(x.target) if isinstance(x, Alias) else x for x in nodes]
    return [DataNode(None, x) if hasattr(x, "shape") else x for x in nodes]


def _as_argument(value: Any, node: Any) -> Any:
    """Inline a chunk's data or the task that loads it, or else refer to the chunk.

    A chunk that is loaded by the task which uses it never waits in memory, is never
    spilled to disk, and is never sent to another worker. The last tasks of a shuffle
    between workers must keep their own keys.
    """
    if not isinstance(value, Delayed):
        return value
    if isinstance(node, TaskRef):  # a future
        return TaskRef(node.key)
    loads = isinstance(node, Task) and not any(map(_is_barrier, node.dependencies))
    return node if loads or isinstance(node, DataNode) else TaskRef(value.key)


def _is_barrier(key: Any) -> bool:
    return isinstance(key, str) and key.startswith("shuffle-barrier-")


def _group(nodes: list[Any], in_order: bool) -> list[list[int]]:
    """Return the positions of the chunks that each task takes.

    Scheduling a task takes longer than the work on a small chunk. So chunks share a
    task, but only if one process already holds them all.
    """
    holders, threads = _find_holders(nodes)
    size = min(max(len(nodes) // (_TASKS_PER_THREAD * threads), 1), _FAN_IN)
    positions = list(range(len(nodes)))
    if not in_order:
        positions.sort(key=holders.__getitem__)
    runs = groupby(positions, holders.__getitem__)
    return [x for holder, run in runs for x in _split(list(run), size if holder else 1)]


def _find_holders(nodes: list[Any]) -> tuple[list[str], int]:
    """Name the process that holds each chunk, or give "". Count the threads too."""
    client = getattr(nodes[0], "client", None)  # only a future has one
    # With a few chunks, asking the scheduler takes longer than it saves.
    if client is None or len(nodes) <= _FAN_IN:
        return ["client" * isinstance(node, DataNode) for node in nodes], CPU_COUNT
    held = client.who_has([node for node in nodes if hasattr(node, "client")])
    keys = (getattr(node, "key", None) for node in nodes)
    holders = [min(held.get(key, ()), default="") for key in keys]
    return holders, max(sum(client.nthreads().values()), 1)
