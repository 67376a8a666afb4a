"""What the k-means driver asks of a table, wherever its rows are kept."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import numpy as np

from agglo._base.limits import require_memory
from agglo._core.kmeans import lloyd
from agglo._core.kmeans.points import ScaledRows, are_identical, scale_for
from agglo._core.runtime.threads import Team

T = TypeVar("T")

# Up to this value, weighted sums of squares cannot overflow.
LARGEST_VALUE = 1e100
# A bound for each centre saves time if a row has many columns, and if comparing it with
# all centres takes this many products. Reading the row from memory takes as long as
# comparing it with 16 centres.
_MANY_COLUMNS, _MANY_PRODUCTS, _FETCH = 64, 12_000, 16
# Bounds may always take this much memory, even if the table takes less.
_SMALL_BOUNDS_BYTES = 2**26


def check_magnitude(largest: float, name: str) -> float:
    """Return `largest`, unless it is too large to square."""
    if largest > LARGEST_VALUE:
        raise ValueError(
            f"{name} has a value of size {largest:.3g}, and sums of squares could "
            f"overflow. Rescale it to below {LARGEST_VALUE:g}."
        )
    return largest


def unscale(costs: np.ndarray, reach: float, cityblock: bool) -> np.ndarray:
    """Bring the kernels' costs back to the table's units."""
    scale = scale_for(reach)
    return costs / scale if cityblock else costs / scale / scale


def track(points: ScaledRows, k: int, sums: Any, threads: int) -> lloyd.Assignment:
    """Return an assignment with the bounds that suit these rows."""
    n, d = points.rows.shape
    bounds_bytes = 4 * n * k
    each_centre = (
        d >= _MANY_COLUMNS
        and d * (k + _FETCH) >= _MANY_PRODUCTS
        and bounds_bytes <= max(points.rows.nbytes, _SMALL_BOUNDS_BYTES)
    )
    require_memory(
        8 * n + each_centre * (bounds_bytes + 2 * n * d) + 24 * k * d * (threads + 2),
        f"Clustering {n:,} rows around {k:,} centres",
        "Pass a Dask array with smaller chunks, or ask for fewer centres.",
    )
    return lloyd.Assignment(points, k, 2 if each_centre else 1, sums, threads)


class Steps(NamedTuple):
    """Where some steps ended. The rows have their nearest centres."""

    centres: np.ndarray
    sums: lloyd.Sums
    taken: int
    converged: bool


class Backend(ABC):
    """A checked table, and the labels of the current run on it.

    Costs are squared or cityblock distances, in the kernels' scaled units.
    """

    source: Any  # the array or the Dask collection
    n: int
    d: int
    largest: float  # the largest absolute value in the table
    reach: float  # the same, counting the starting centres too
    heaviest: float  # the largest weight, or 0 without weights
    columns: Any = None
    cityblock = False
    metric = "euclidean"
    hartigan = False  # whether the current run makes Hartigan's moves
    team: Team

    @property
    def given_columns(self) -> int:
        """Count the columns of the table as it was given, of which `d` are in use."""
        return self.d

    def widen(self, centres: np.ndarray) -> np.ndarray:
        """Return centres in the columns of the table as it was given."""
        return centres

    def widen_compactly(self, centres: np.ndarray) -> Any:
        """Return the result of `widen`, as a sparse matrix if it adds any columns."""
        return centres

    def narrow(self, centres: np.ndarray) -> np.ndarray:
        """Return the starting centres as a run takes them."""
        return centres

    def check_room(self, k: int) -> None:  # noqa: B027
        """Refuse k centres before any work, if they alone would not fit in memory."""

    def new_sums(self, k: int, threads: int = 1) -> lloyd.Sums:
        """Return empty sums for k clusters of this table."""
        return lloyd.Sums(k, self.n, self.d, self.largest, self.heaviest, threads)

    @abstractmethod
    def fold(self, task: Callable[..., T], join: Callable[[list[T]], T]) -> T:
        """Join the results of `task(points, first_row, team)` on pieces of the rows."""

    @abstractmethod
    def start(self, k: int) -> None:
        """Begin a run with k clusters."""

    @abstractmethod
    def assign(self, centres: np.ndarray) -> lloyd.Sums:
        """Give each row its nearest centre; return the sums of the clusters."""

    def update(self, sums: lloyd.Sums, centres: np.ndarray) -> np.ndarray:
        """Return the best centres for the current labels."""
        return sums.means(self.team)

    def transfer(self) -> bool:
        """Make Hartigan's moves, and say whether there were any."""
        raise NotImplementedError

    def advance(
        self, centres: np.ndarray, sums: lloyd.Sums, limit: int, least_shift: float
    ) -> Steps:
        """Take from 1 to `limit` steps of `iterate`. The last may empty a cluster."""
        moved = self.update(sums, centres)
        if are_identical(moved, centres):
            if not (self.hartigan and self.transfer()):
                return Steps(centres, sums, 1, True)
            moved = self.update(sums, centres)
        converged = False
        if least_shift:
            shifts = (moved - centres) * scale_for(self.reach)
            converged = bool(np.square(shifts, out=shifts).sum() <= least_shift)
        return Steps(moved, self.assign(moved), 1, converged)

    def middle(self, sums: lloyd.Sums) -> np.ndarray:
        """Return the best single centre for the whole table."""
        return sums.overall_mean()

    @abstractmethod
    def finish(self, centres: np.ndarray, middle: np.ndarray) -> tuple[Any, np.ndarray]:
        """End the run. Return its labels, and the costs as `total_costs` does."""
