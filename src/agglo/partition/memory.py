"""The backend for rows that are in memory."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from agglo._base.checks import as_floats, as_weights, check_finite, check_table
from agglo._core.distance import scan
from agglo._core.kmeans import costs, hartigan, lloyd, medians
from agglo._core.kmeans.points import ScaledRows
from agglo._core.runtime.threads import Team
from agglo.partition.backend import Backend, T, check_magnitude, track
from agglo.tables.alignment import align_rows
from agglo.tables.frames import column_names

# Rows in a piece of a fold, which bounds the size of its temporary arrays.
_PIECE = 2**17


class InMemory(Backend):
    """Rows in one array, shared among the threads of `team`."""

    def __init__(
        self, X: ArrayLike, weights: ArrayLike | None, team: Team, reach: float = 0
    ) -> None:
        rows = as_floats(X, "X")
        check_table(rows, "X")
        self.team, self.columns = team, column_names(X)
        self.source, (self.n, self.d) = rows, rows.shape
        lowest, highest, _, bad = scan.survey(rows.reshape(-1), team)
        if bad >= 0:
            check_finite(rows, "X", self.columns)
        self.largest = check_magnitude(max(-lowest, highest), "X")
        self.reach, self.heaviest = max(self.largest, reach), 0
        if weights is not None:
            weights = as_weights(align_rows(weights, X, "weights"), self.n)
            self.heaviest = check_magnitude(weights.max(), "weights")
        self.points = ScaledRows(rows, weights, self.reach, self.cityblock)

    def fold(self, task: Callable[..., T], join: Callable[[list[T]], T]) -> T:
        rows, weights = self.points.rows, self.points.weights
        joined: list[T] = []
        for first in range(0, self.n, _PIECE):
            piece = slice(first, first + _PIECE)
            share = None if weights is None else weights[piece]
            points = ScaledRows(rows[piece], share, self.reach, self.cityblock)
            joined = [join([*joined, task(points, first, self.team)])]
        return joined[0]

    def start(self, k: int) -> None:
        threads = self.team.size
        self.state = track(self.points, k, self.new_sums(k, threads), threads)

    def assign(self, centres: np.ndarray) -> lloyd.Sums:
        if not self.state.assign(self.points, centres, self.team):
            raise ValueError("X has been changed since its values were checked.")
        return self.state.sums

    def transfer(self) -> bool:
        moves = hartigan.find_transfers(self.points, self.state, self.team)
        self.state.transfer(self.points, moves)
        return bool(moves)

    def finish(self, centres: np.ndarray, middle: np.ndarray) -> tuple[Any, np.ndarray]:
        labels = self.state.labels
        del self.state
        return labels, costs.total_costs(
            self.points, labels, centres, middle, self.team
        )


class InMemoryMedians(InMemory):
    """The same with cityblock distance, whose best centres are medians."""

    cityblock = True

    def start(self, k: int) -> None:
        super().start(k)
        self.previous_labels = np.full(self.n, -1, np.int32)

    def update(self, sums: lloyd.Sums, centres: np.ndarray) -> np.ndarray:
        labels, previous = self.state.labels, self.previous_labels
        moved = np.flatnonzero(labels != previous)
        touched = np.zeros(len(centres) + 1, bool)
        touched[labels[moved]] = touched[previous[moved]] = True
        previous[moved] = labels[moved]
        return medians.update_medians(
            self.points, labels, np.flatnonzero(touched[:-1]), centres, self.team
        )

    def middle(self, sums: lloyd.Sums) -> np.ndarray:
        together = np.zeros(self.n, np.int32)
        guess = super().middle(sums)[np.newaxis]
        return medians.update_medians(self.points, together, [0], guess, self.team)[0]
