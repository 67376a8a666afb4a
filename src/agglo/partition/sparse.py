"""The labels of sparse rows, kept up to date as the centres move."""

from typing import Any

import numpy as np

from agglo._base.limits import require_memory
from agglo._core.kmeans import lloyd, sparse_labels
from agglo._core.kmeans.points import ScaledRows
from agglo._core.runtime.threads import Team

# Dense copies of the centres in a run: the parts of the exact sums, the means, the
# centres of two steps, the transposed ones, and those of the best start so far.
CENTRE_COPIES = 10


def check_room(k: int, d: int, copies: int) -> None:
    """Refuse k centres if that many copies of them might not fit in memory."""
    require_memory(
        8 * copies * k * d,
        f"Clustering around {k:,} centres of {d:,} columns",
        "Ask for fewer centres, or drop the rarest columns.",
    )


def expand(centres: Any) -> np.ndarray:
    """Return centres as an array, whether or not they are held as a sparse matrix."""
    if isinstance(centres, np.ndarray):
        return centres
    k, d = centres.shape
    job = f"A table of {k:,} centres of {d:,} columns"
    require_memory(8 * k * d, job, "Drop the empty columns of X.")
    return centres.toarray()


class SparseAssignment:
    """The equivalent of `lloyd.Assignment` for sparse rows. It keeps no bounds.

    Sparse rows are nearly as far from one centre as from another, so a bound would
    rarely save any work.
    """

    def __init__(
        self, points: ScaledRows, k: int, sums: lloyd.Sums, team: Team
    ) -> None:
        self.labeller = sparse_labels.Labeller(points, k, team.size)
        self.sums, self.team = sums, team
        self.labels = np.full(len(points.rows), -1, np.int32)

    def assign(self, points: ScaledRows, centres: np.ndarray, team: Team) -> bool:
        self._relabel(points, self.labeller.labels(centres, team))
        return True

    def transfer(self, points: ScaledRows) -> bool:
        """Make Hartigan's moves, and say whether there were any."""
        old = self.labels
        self._relabel(points, self.sums.transfers(points, old, self.team))
        return not np.array_equal(old, self.labels)

    def _relabel(self, points: ScaledRows, labels: np.ndarray) -> None:
        self.sums.add(points, labels, self.team, self.labels)
        self.labels = labels
