"""The nearest-centre classifier that turns coordinates into segments.

A plain model has one step, with a centre for each segment. A split adds a step for the
rows of one segment, and a merge gives several centres the same segment.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from agglo.partition import nearest
from agglo.segmentation.famd.design import row_blocks

NONE = -1


class Distances(NamedTuple):
    """Each row's distance to its centre, and to the nearest other segment."""

    own: np.ndarray
    runner_up: np.ndarray
    to_runner_up: np.ndarray


@dataclass(frozen=True, eq=False)
class Classifier:
    """Centres in the order of their steps. Every row starts at step 0."""

    centers: np.ndarray
    # Each centre belongs to one step. Its rows either go on to a later step or get a
    # segment. So either its next step or its segment is NONE.
    steps: np.ndarray
    next_steps: np.ndarray
    segments: np.ndarray

    @classmethod
    def plain(cls, centers: np.ndarray) -> "Classifier":
        k = len(centers)
        return cls(centers, np.zeros(k, int), np.full(k, NONE), np.arange(k))

    @property
    def is_plain(self) -> bool:
        return np.array_equal(self.segments, np.arange(len(self.centers)))

    @property
    def n_steps(self) -> int:
        return int(self.steps[-1]) + 1

    def last_centers(self, rows: np.ndarray) -> np.ndarray:
        """Return the position of the centre at which each row ends."""
        if not len(rows):
            return np.zeros(0, int)
        found = nearest(rows, self.centers[self.steps == 0])
        for step in range(1, self.n_steps):
            in_step = np.flatnonzero(self.steps == step)
            if (going := self.next_steps[found] == step).any():
                found[going] = in_step[nearest(rows[going], self.centers[in_step])]
        return found

    def distances(self, rows: np.ndarray, last: np.ndarray) -> Distances:
        """Measure rows, given the position of the centre at which each one ends."""
        n = len(rows)
        found = Distances(np.empty(n), np.empty(n, int), np.empty(n))
        for block in row_blocks(n, rows.shape[1] + len(self.centers)):
            part, own = rows[block].astype(np.float64), last[block]
            squares = np.empty((len(self.centers), len(own)))
            places = np.arange(len(own))
            for center, line in zip(self.centers, squares, strict=True):
                offsets = part - center
                np.einsum("ij,ij->i", offsets, offsets, out=line)
            found.own[block] = np.sqrt(squares[own, places])
            squares[self.segments == NONE] = np.inf
            squares[self.segments[:, np.newaxis] == self.segments[own]] = np.inf
            second = squares.argmin(axis=0)
            least = squares[second, places]
            found.runner_up[block] = np.where(
                least < np.inf, self.segments[second], NONE
            )
            found.to_runner_up[block] = np.where(least < np.inf, np.sqrt(least), np.nan)
        return found

    def split(self, segment: int, centers: np.ndarray) -> "Classifier":
        """Add a step. Its first centre keeps the segment, and the rest get new ones."""
        inside, count = self.segments == segment, len(centers)
        added = self.segments.max() + np.arange(1, count)
        return Classifier(
            np.vstack([self.centers, centers]),
            np.append(self.steps, [self.n_steps] * count),
            np.append(np.where(inside, self.n_steps, self.next_steps), [NONE] * count),
            np.concatenate([np.where(inside, NONE, self.segments), [segment], added]),
        )

    def renumber(self, numbers: np.ndarray) -> "Classifier":
        """Give segment i the number `numbers[i]`. Equal numbers merge segments."""
        return replace(self, segments=np.append(numbers, NONE)[self.segments])
