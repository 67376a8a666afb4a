"""The segment of each fitted row, after the tree's cut and any splits and merges."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from agglo.partition import group_means
from agglo.segmentation.model.classifier import NONE, Classifier


@dataclass(frozen=True, eq=False)
class Partition:
    """The exact centres, and the centre that each fitted row has in each step."""

    classifier: Classifier
    # For each step, each row's centre in it, or NONE if the row skips that step.
    visits: tuple[np.ndarray, ...]
    # The segment of each branch that the tree was cut into.
    branches: np.ndarray
    # A sentence for each split and merge.
    edits: tuple[str, ...] = ()

    @property
    def k(self) -> int:
        return int(self.classifier.segments.max()) + 1

    @cached_property
    def last_centers(self) -> np.ndarray:
        return np.max(self.visits, axis=0) if len(self.visits) > 1 else self.visits[0]

    @cached_property
    def labels(self) -> np.ndarray:
        return self.classifier.segments.astype(np.int32)[self.last_centers]

    @cached_property
    def paths(self) -> np.ndarray:
        """A number for each row, shared by rows with the same centre in every step."""
        paths, count = self.visits[0], len(self.classifier.centers) + 1
        for visit in self.visits[1:]:
            pairs = paths.astype(np.int64) * count + visit
            paths = np.unique(pairs, return_inverse=True)[1]
        return paths

    @cached_property
    def path_sizes(self) -> np.ndarray:
        return np.bincount(self.paths)

    def segment_centers(
        self, classifier: Classifier, weights: np.ndarray | None
    ) -> np.ndarray:
        """Return one centre for each segment: the weighted mean, if it has several."""
        if classifier.is_plain:
            return classifier.centers
        masses = np.bincount(self.last_centers, weights, len(classifier.centers))
        last = (classifier.segments != NONE) & (masses > 0)
        centers, segments = classifier.centers[last], classifier.segments[last]
        return group_means(centers, segments, masses[last])[0]

    def split(
        self, segment: int, parts: np.ndarray, centers: np.ndarray, edit: str
    ) -> "Partition":
        """Divide a segment. `parts` holds the row of `centers` for each of its rows."""
        visit = np.full(len(self.labels), NONE, np.int32)
        visit[self.labels == segment] = len(self.classifier.centers) + parts
        classifier = self.classifier.split(segment, centers)
        visits = (*self.visits, visit)
        return Partition(classifier, visits, self.branches, (*self.edits, edit))

    def renumber(self, numbers: np.ndarray, edit: str) -> "Partition":
        """Give segment i the number `numbers[i]`. Equal numbers merge segments."""
        classifier, edits = self.classifier.renumber(numbers), (*self.edits, edit)
        return Partition(classifier, self.visits, numbers[self.branches], edits)
