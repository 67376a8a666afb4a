"""All that the summary, the report and the workbook say about segments."""

from dataclasses import dataclass

import numpy as np

from agglo._base.wording import count_of
from agglo.segmentation.explain.comparison import Highlight, highlights
from agglo.segmentation.explain.traits import Trait, find_traits
from agglo.segmentation.model.details import Details
from agglo.segmentation.model.record import Record


@dataclass(frozen=True, eq=False)
class Description:
    details: Details
    names: list[str]

    @property
    def record(self) -> Record:
        return self.details.record

    @property
    def k(self) -> int:
        return len(self.names)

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
