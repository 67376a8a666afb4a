"""Contraction: shrink a distance matrix in passes that read it in order.

One pass lists each point's nearest neighbours. The lists prove about half of the
merges. A second pass reduces the matrix to the clusters that are left, and the same
is done to that. The nearest-neighbour chain finishes on the last, small matrix.

SciPy's chain would make the proved merges too, and none of them depends on an unproved
merge. So the last chain meets the other merges in SciPy's order, and settles their ties
as SciPy does. If a tie involves a proved merge, the points of that merge are *pinned*:
no proof may merge them. The work is then repeated from the first lists.
"""

from typing import NamedTuple

import numpy as np

from agglo._base.forms import Range
from agglo._core.distance import precomputed
from agglo._core.distance.source import Source
from agglo._core.linkage import nn_chain
from agglo._core.linkage.contraction import doubts, neighbours, reduce, rounds
from agglo._core.linkage.matrix import lazy_rows
from agglo._core.runtime.threads import Team
from agglo.builders.methods import Method

# Below this many points the matrix stays in the cache, and the chain is as quick.
_FEWEST = 3000
# The limit is lower for a reduced matrix, since the threads and memory are ready.
_FEWEST_AGAIN = 700
# Each distance is read twice. If it is computed from more columns than this, that is
# slower than the chain.
_DEEPEST = 16
# Distances closer than this, relatively, may be in either order in SciPy's arithmetic.
# Its sums and ours differ by about 1e-15, and by 1e-14 where Ward's formula cancels.
_MARGIN = 1e-12
# A matrix is reduced only if at most this share of its points is left. The new one and
# the chain's rows then take less memory than the chain's rows alone could have.
_MOST_LEFT = 0.6
# If a higher share of a row's distances is equal, too few merges can be proved.
_MOST_EQUAL = 0.1
# One attempt finds the tied heights, and the next may find a tied choice that they hid.
_ATTEMPTS = 3


class _Level(NamedTuple):
    """Clusters, as the points of `source`. For Ward, these are their centroids."""

    source: Source
    weights: np.ndarray | None
    slots: np.ndarray  # the highest observation in each
    pinned: np.ndarray


def suits(method: Method, n: int, depth: int = 0) -> bool:
    """Say whether to contract n points, if each distance reads `depth` columns."""
    uses_chain = method.reducible and not method.spanning
    return uses_chain and n >= _FEWEST and depth <= _DEEPEST


class Contraction:
    """The first pass over a source, whose distances need not have been checked.

    `range` is the range of the distances, as from `scan.survey`, or None if the pass
    did not find it.
    """

    route = "contraction"

    def __init__(
        self, source: Source, method: Method, weights: np.ndarray | None, team: Team
    ) -> None:
        slots, pinned = np.arange(source.n, dtype=np.intc), np.zeros(source.n, np.uint8)
        self.first = _Level(source, weights, slots, pinned)
        self.method, self.team = method, team
        self.lists, self.range = None, None
        if not _has_many_ties(source):
            self.lists, self.range = self._find_lists(self.first)

    def merge(self) -> np.ndarray | None:
        """Return merges that sort into SciPy's tree, or None if too few are proved."""
        n = self.first.source.n
        for _ in range(_ATTEMPTS):
            history = doubts.History(n)
            if not self._attempt(history):
                break
            tied = _are_tied(history.merges[:, 2])
            if not (doubted := history.doubted | history.inexact & tied).any():
                return history.merges
            self.first.pinned[doubts.find_members(history.merges, doubted, n)] = True
        return None

    def _attempt(self, history: doubts.History) -> bool:
        """Contract while that saves time, then run the chain.

        False if it never does.
        """
        level, lists = self.first, self.lists
        while lists is not None and (smaller := self._contract(level, lists, history)):
            level = smaller
            lists = (
                self._find_lists(level)[0] if level.source.n >= _FEWEST_AGAIN else None
            )
        if level is self.first:
            return False
        space = lazy_rows.LazyRows(level.source, self.method, level.weights, self.team)
        # A maximum is the same in any order, so only sums put a choice in doubt.
        margin = _MARGIN if self.method.averages or self.method.euclidean else 0
        watched = doubts.Watched(space, history, level.slots, margin)
        nn_chain.follow_chain(watched, np.empty((level.source.n - 1, 4)))
        return True

    def _find_lists(self, level: _Level) -> tuple[np.ndarray | None, Range | None]:
        weights = level.weights if self.method.grows_with_size else None
        return neighbours.find_lists(level.source, weights, self.team)

    def _contract(
        self, level: _Level, lists: np.ndarray, history: doubts.History
    ) -> _Level | None:
        """Record the proved merges. Return the clusters left, or None if too many."""
        source, n = level.source, level.source.n
        weights = np.ones(n) if level.weights is None else level.weights
        while True:
            merges, slots, shares, variances = rounds.prove_merges(
                source, lists, self.method, weights, level.pinned, _MARGIN, self.team
            )
            tied = _are_tied(merges[:, 2]).view(np.uint8)
            level.pinned[doubts.find_members(merges, tied, n)] = True
            left, pinned = n - len(merges), np.count_nonzero(level.pinned)
            # Pinned points count three times, since they make a second attempt likely.
            if not 1 < left < n or left + 2 * pinned > _MOST_LEFT * n:
                return None
            if not tied.any():
                break
        history.add(merges, level.slots)
        is_left = slots == np.arange(n)
        labels = (np.cumsum(is_left, dtype=np.intc) - 1)[slots]
        values = reduce.reduce_matrix(
            source, self.method, labels, shares, variances[is_left], self.team
        )
        self.team.report(1 - (1 - self.team.done) * (left / n) ** 2)
        return _Level(
            precomputed.Precomputed(values, left),
            np.bincount(labels, weights),
            level.slots[is_left],
            level.pinned[is_left],
        )


def _has_many_ties(source: Source) -> bool:
    """Say whether one point has so many equal distances that many heights will tie."""
    source.row(source.n // 2, 0, row := np.empty(source.n))
    row.sort()
    return float(np.mean(row[1:] == row[:-1])) > _MOST_EQUAL


def _are_tied(heights: np.ndarray) -> np.ndarray:
    """Flag the heights that are within the margin of another."""
    ordered = np.sort(heights)
    is_close = np.diff(ordered) <= _MARGIN * np.abs(ordered[1:])
    if not is_close.any():
        return np.zeros(len(heights), bool)
    return np.isin(heights, [ordered[1:][is_close], ordered[:-1][is_close]])
