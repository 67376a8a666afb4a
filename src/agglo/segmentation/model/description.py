"""Segments with their names: the source of the summary, the report and the labels."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from agglo._base.wording import count_of
from agglo.segmentation.explain.comparison import Highlight, highlights
from agglo.segmentation.explain.names import complete_names
from agglo.segmentation.explain.traits import Trait, find_traits
from agglo.segmentation.model.details import Details
from agglo.segmentation.model.record import Record


@dataclass(frozen=True, eq=False)
class Description:
    details: Details
    # For each segment, the name that the user gave, or None.
    given_names: tuple[str | None, ...]

    @cached_property
    def names(self) -> list[str]:
        # Only saved figures are used, so a loaded model suggests the same names.
        details = self.details
        return complete_names(self.given_names, details.saved_lines, details.repeats)

    @property
    def record(self) -> Record:
        return self.details.record

    @property
    def k(self) -> int:
        return len(self.given_names)

    @property
    def title(self) -> str:
        rows = count_of(int(self.record.sizes.sum()), "row")
        return f"{count_of(self.k, 'segment')} of {rows}"

    @property
    def is_weighted(self) -> bool:
        sizes = self.record.sizes
        return not np.allclose(self.record.shares * sizes.sum(), sizes)

    def traits(self, segment: int, n: int) -> list[Trait]:
        return find_traits(self.details.lines, self.details.repeats, segment, n)

    def highlights(self, n: int, most_leading: int) -> list[Highlight]:
        return highlights(
            self.details.lines, self.details.repeats, self.k, n, most_leading
        )
