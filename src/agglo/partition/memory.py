"""The backend for rows that are in memory."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from agglo._base.checks import as_weights
from agglo._base.sparse import SparseRows
from agglo._core.kmeans import costs, lloyd, medians
from agglo._core.kmeans.points import ScaledRows
from agglo._core.runtime.threads import Team
from agglo.partition.backend import Backend, Steps, T, check_magnitude, track
from agglo.partition.centres import check_width
from agglo.partition.rows import (
    Rows,
    as_directions,
    drop_empty_columns,
    normalise,
    read_directions,
    read_table,
    survey_rows,
)
from agglo.partition.sparse import CENTRE_COPIES, SparseAssignment, check_room, expand
from agglo.tables.alignment import align_rows
from agglo.tables.frames import column_names

# `fold` takes this many rows at a time, which limits the size of temporary arrays.
_PIECE = 2**17
# The progress bar moves after steps that compare about this many values with a centre.
_WORK_PER_REPORT = 2**26
_CHANGED = "X has been changed since its values were checked."


class InMemory(Backend):
    """Dense or sparse rows in memory, shared among the threads of `team`.

    Sparse rows keep only the columns that they or the starting `centres` use.
    """

    state: Any

    def __init__(
        self,
        X: Any,
        weights: ArrayLike | None,
        team: Team,
        reach: float = 0,
        centres: np.ndarray | None = None,
    ) -> None:
        self.team, self.columns = team, column_names(X)
        rows, self.largest = self._read(X)
        self.shape, self.kept = rows.shape, None
        if centres is not None:
            check_width(rows.shape[1], centres, "init")
        if isinstance(rows, SparseRows):
            rows, self.kept = drop_empty_columns(rows, centres)
        self.source, (self.n, self.d) = rows, rows.shape
        self.reach, self.heaviest = max(self.largest, reach), 0
        if weights is not None:
            weights = as_weights(align_rows(weights, X, "weights"), self.n)
            self.heaviest = check_magnitude(weights.max(), "weights")
        self.points = ScaledRows(rows, weights, self.reach, self.cityblock)

    def _read(self, X: Any) -> tuple[Rows, float]:
        """Return the checked rows, and their largest magnitude."""
        rows = read_table(X)
        return rows, check_magnitude(survey_rows(rows, self.team, self.columns), "X")

    @property
    def given_columns(self) -> int:
        return self.shape[1]

    def widen(self, centres: np.ndarray) -> np.ndarray:
        return expand(self.widen_compactly(centres))

    def widen_compactly(self, centres: np.ndarray) -> Any:
        if self.kept is None:
            return centres
        from scipy.sparse import csr_array

        rows, columns = centres.nonzero()
        entries = centres[rows, columns], (rows, self.kept[columns])
        return csr_array(entries, (len(centres), self.given_columns))

    def narrow(self, centres: np.ndarray) -> np.ndarray:
        return centres if self.kept is None else centres.take(self.kept, axis=1)

    def fold(self, task: Callable[..., T], join: Callable[[list[T]], T]) -> T:
        rows, weights = self.points.rows, self.points.weights
        if isinstance(rows, SparseRows):
            return join([task(self.points, 0, self.team)])
        joined: list[T] = []
        for first in range(0, self.n, _PIECE):
            piece = slice(first, first + _PIECE)
            share = None if weights is None else weights[piece]
            points = ScaledRows(rows[piece], share, self.reach, self.cityblock)
            joined = [join([*joined, task(points, first, self.team)])]
        return joined[0]

    def check_room(self, k: int) -> None:
        if isinstance(self.source, SparseRows):
            check_room(k, self.d, CENTRE_COPIES)

    @property
    def steps_in_kernel(self) -> bool:
        """Say whether `lloyd.Assignment` can take whole steps on these rows."""
        return self.metric != "cosine" and not isinstance(self.source, SparseRows)

    def new_assignment(self, k: int, hartigan: bool, threads: int) -> lloyd.Assignment:
        """Return the state of a run on dense rows."""
        state = track(self.points, k, self.new_sums(k, threads), threads)
        finder = medians.Medians(self.points, k, threads) if self.cityblock else None
        state.prepare(self.points, finder, hartigan, threads)
        return state

    def start(self, k: int) -> None:
        if isinstance(self.source, SparseRows):
            sums = self.new_sums(k, self.team.size)
            self.state = SparseAssignment(self.points, k, sums, self.team)
        else:
            self.state = self.new_assignment(k, self.hartigan, self.team.size)

    def assign(self, centres: np.ndarray) -> lloyd.Sums:
        if not self.state.assign(self.points, centres, self.team):
            raise ValueError(_CHANGED)
        return self.state.sums

    def transfer(self) -> bool:
        return self.state.transfer(self.points)

    def advance(
        self, centres: np.ndarray, sums: lloyd.Sums, limit: int, least_shift: float
    ) -> Steps:
        if not self.steps_in_kernel:
            return super().advance(centres, sums, limit, least_shift)
        limit = min(limit, _WORK_PER_REPORT // (self.n * centres.size) + 1)
        end = self.state.advance(limit, least_shift, self.team)
        if end is None:
            raise ValueError(_CHANGED)
        return Steps(end[0], sums, end[1], end[2])

    def finish(self, centres: np.ndarray, middle: np.ndarray) -> tuple[Any, np.ndarray]:
        labels = self.state.labels
        del self.state
        return labels, costs.total_costs(
            self.points, labels, centres, middle, self.team
        )


class InMemoryMedians(InMemory):
    """Rows in memory under the cityblock distance, for which centres are medians."""

    cityblock, metric = True, "cityblock"

    def middle(self, sums: lloyd.Sums) -> np.ndarray:
        return medians.overall_median(self.points, sums.overall_mean(), self.team)


class OnSphere(InMemory):
    """Spherical k-means (Dhillon and Modha 2001): rows and centres have length 1.

    A cost, which is a squared distance, is then twice the cosine distance.
    """

    metric = "cosine"

    def _read(self, X: Any) -> tuple[Rows, float]:
        return read_directions(X, self.team), 1

    def narrow(self, centres: np.ndarray) -> np.ndarray:
        return super().narrow(as_directions(centres, "init", self.team))

    def update(self, sums: lloyd.Sums, centres: np.ndarray) -> np.ndarray:
        moved, is_zero = normalise(sums.means(self.team), self.team)
        moved[is_zero] = centres[is_zero]  # a mean of 0 has no direction
        return moved

    def middle(self, sums: lloyd.Sums) -> np.ndarray:
        (direction,), (is_zero,) = normalise(sums.overall_mean()[np.newaxis], self.team)
        direction[0] += is_zero
        return direction
