"""The backend for rows that Dask holds.

A pass sends the centres to the tasks that read the chunks, and adds up the results in
a tree. Each task is a pure function of its chunks, so Dask may repeat it anywhere.
Arrays that were sent between workers may not be aligned in memory, so the kernels are
given copies.
"""

import uuid
import weakref
from collections.abc import Callable
from copy import deepcopy
from functools import partial
from itertools import compress
from typing import Any, NamedTuple

import dask.array as da
import numpy as np
from dask.delayed import Delayed

from agglo._base.checks import as_floats, as_weights, check_finite, check_table
from agglo._core.kmeans import costs, lloyd
from agglo._core.kmeans.points import ScaledRows
from agglo._core.runtime.threads import Team
from agglo.partition.backend import Backend, T, check_magnitude, track
from agglo.partition.chunks import (
    chunks_of,
    in_whole_table,
    label_lazily,
    whole_rows,
)
from agglo.partition.reduction import reduce_chunks
from agglo.partition.weighting import cut_like, in_row_order, split_together
from agglo.tables.frames import column_names, is_dask

# In a worker: the labels and bounds of a chunk's last step, by the chunk's id and first
# row. They are kept while the chunk exists. They only save work, and the sums are the
# same without them.
_progress: dict[tuple[int, int], tuple[weakref.ref, str, lloyd.Assignment]] = {}


class _RunInfo(NamedTuple):
    """What a task needs to know of the run that it belongs to."""

    name: str
    reach: float
    sums: tuple[int, int, int, float, float]  # the arguments of Sums


def _survey_chunk(check: Any, chunk: Any) -> list[tuple[int, float | ValueError]]:
    try:
        return [(len(chunk), check(chunk))]
    except ValueError as error:
        return [(len(chunk), error)]


def _check_rows(chunk: Any) -> float:
    return check_finite(as_floats(chunk, "X"), "X", column_names(chunk))


def _check_weights(chunk: Any) -> float:
    return float(as_weights(chunk, len(chunk)).max(initial=0))


def _chain(parts: list[list[T]]) -> list[T]:
    return [item for part in parts for item in part]


def _survey(check: Any, chunks: list[Delayed], name: str) -> tuple[list[int], float]:
    """Return the chunks' lengths and largest value, or raise the first one's error."""
    found = reduce_chunks(partial(_survey_chunk, check), _chain, chunks)
    lengths = [length for length, _ in found]
    for number, (_, outcome) in enumerate(found):
        if isinstance(outcome, ValueError):
            raise in_whole_table(outcome, sum(lengths[:number]))
    return lengths, check_magnitude(max(largest for _, largest in found), name)


def _as_points(chunk: Any, weights: Any, reach: float) -> ScaledRows:
    shares = None if weights is None else as_weights(weights, len(chunk))
    return ScaledRows(as_floats(chunk, "X"), shares, reach)


def _fold_chunk(
    task: Any, reach: float, chunk: Any, weights: Any, first_row: int
) -> Any:
    return deepcopy(task)(_as_points(chunk, weights, reach), first_row, Team())


def _assign(
    run: _RunInfo, centres: np.ndarray, key: tuple[int, int], points: ScaledRows
) -> lloyd.Assignment:
    """Label a chunk. If the state of its last step is cached, use it and remove it."""
    _, name, state = _progress.pop(key, (None, None, None))
    if state is None or name != run.name:
        state = track(points, len(centres), lloyd.Sums(*run.sums), 1)
    state.assign(points, centres.copy(), Team())
    return state


def _step_chunk(
    run: _RunInfo, centres: np.ndarray, chunk: Any, weights: Any, first_row: int
) -> tuple[np.ndarray, np.ndarray]:
    key = id(chunk), first_row
    state = _assign(run, centres, key, _as_points(chunk, weights, run.reach))
    exported = state.sums.export()
    watch = weakref.ref(chunk, lambda _: _progress.pop(key, None))
    _progress[key] = watch, run.name, state
    return exported


def _finish_chunk(
    run: _RunInfo,
    centres: np.ndarray,
    middle: np.ndarray,
    chunk: Any,
    weights: Any,
    first_row: int,
) -> list[np.ndarray]:
    points = _as_points(chunk, weights, run.reach)
    labels = _assign(run, centres, (id(chunk), first_row), points).labels
    return [costs.total_costs(points, labels, centres.copy(), middle.copy(), Team())]


def _load(run: _RunInfo, parts: list[Any]) -> lloyd.Sums:
    sums = lloyd.Sums(*run.sums)
    for counts, limbs in parts:
        sums.load(counts.copy(), limbs.copy())
    return sums


def _add_sums(run: _RunInfo, parts: list[Any]) -> tuple[np.ndarray, np.ndarray]:
    return _load(run, parts).export()


class OnDask(Backend):
    """A Dask array or DataFrame, on whichever scheduler is active."""

    def __init__(self, X: Any, weights: Any, team: Team, reach: float = 0) -> None:
        self.source, self.d = whole_rows(X)
        self.team, self.columns = team, column_names(X)
        together = split_together(self.source, weights)
        chunks, shares = together or (chunks_of(self.source), None)
        if weights is not None and not together:
            weights = in_row_order(weights, self.source)
        lengths, self.largest = _survey(_check_rows, chunks, "X")
        self.n, self.reach, self.heaviest = sum(lengths), max(self.largest, reach), 0
        check_table(np.broadcast_to(0, (self.n, self.d)), "X")
        if weights is not None:
            if not is_dask(weights):
                weights = da.from_array(as_weights(weights, self.n), (tuple(lengths),))
            shares = shares or chunks_of(weights)
            own, self.heaviest = _survey(_check_weights, shares, "weights")
            shares = cut_like(shares, own, lengths)
        firsts = np.cumsum([0, *lengths[:-1]]).tolist()
        per_chunk: list[Any] = [chunks, shares or [None] * len(chunks), firsts]
        self.pieces = [
            list(compress(values, lengths))  # which leaves out the empty chunks
            for values in per_chunk
        ]

    def fold(self, task: Callable[..., T], join: Callable[[list[T]], T]) -> T:
        return reduce_chunks(partial(_fold_chunk, task, self.reach), join, *self.pieces)

    def start(self, k: int) -> None:
        arguments = k, self.n, self.d, self.largest, self.heaviest
        self.run = _RunInfo(uuid.uuid4().hex, self.reach, arguments)

    def assign(self, centres: np.ndarray) -> lloyd.Sums:
        step = partial(_step_chunk, self.run, centres)
        add = partial(_add_sums, self.run)  # which is exact, in any order
        return _load(self.run, [reduce_chunks(step, add, *self.pieces, in_order=False)])

    def finish(self, centres: np.ndarray, middle: np.ndarray) -> tuple[Any, np.ndarray]:
        task = partial(_finish_chunk, self.run, centres, middle)
        # Add them here, so that the rounding does not depend on how tasks are grouped.
        totals = np.sum(reduce_chunks(task, _chain, *self.pieces), axis=0)
        return label_lazily(self.source, centres, False, None), totals
