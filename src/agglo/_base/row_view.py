"""Rows that are converted as they are read, so that a large table is never copied."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from agglo._base.checks import in_bands

# A copy of a smaller table takes under 8 MB. Narrow rows are faster to read from a
# copy, and their copy is small compared with the other memory that each row needs.
_LEAST_SIZE, _LEAST_COLUMNS = 2**20, 33
_BAND = 2**17  # values that are converted at a time, and stay in the cache


def is_large(rows: Any) -> bool:
    """Say whether a table is worth reading in place."""
    return (
        rows.ndim == 2 and rows.size >= _LEAST_SIZE and rows.shape[1] >= _LEAST_COLUMNS
    )


@dataclass(frozen=True)
class RowView:
    """Row i is (values[j] - shifts[j]) * scales[j] in float64, where j = index[i].

    `values` is C-contiguous float16, float32 or float64. The other three are optional.
    Kernels read this through `_core/distance/rows.pxd`.
    """

    values: np.ndarray
    shifts: np.ndarray | None = None
    scales: np.ndarray | None = None
    index: np.ndarray | None = None

    ndim = 2

    def __len__(self) -> int:
        return len(self.values if self.index is None else self.index)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self), self.values.shape[1]

    @property
    def size(self) -> int:
        return len(self) * self.values.shape[1]

    @property
    def itemsize(self) -> int:
        return self.values.itemsize

    @property
    def dtype(self) -> np.dtype:
        """The narrowest type that holds the rows exactly, and that all kernels take."""
        is_plain = self.shifts is None and self.scales is None
        return np.dtype(np.float32 if is_plain and self.itemsize < 8 else np.float64)

    def __getitem__(self, which: slice | np.ndarray) -> np.ndarray:
        """Return a float64 copy of some rows."""
        which = which if self.index is None else self.index[which]
        rows = self.values[which].astype(np.float64)
        if self.shifts is not None:
            rows -= self.shifts[which, None]
        if self.scales is not None:
            rows *= self.scales[which, None]
        return rows

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        whole: Any = self
        return in_bands(lambda band: band[:], whole, self.dtype.type)

    def take(self, rows: np.ndarray, axis: int = 0) -> "RowView":
        index = rows if self.index is None else self.index[rows]
        return replace(self, index=index.astype(np.intc))

    def bands(self) -> list[slice]:
        step = _BAND // self.shape[1] + 1
        return [slice(top, top + step) for top in range(0, len(self), step)]

    def centred(self) -> "RowView":
        """Subtract each row's mean, rounded as in SciPy. Call this before any other."""
        sums = np.concatenate([self[band].sum(axis=1) for band in self.bands()])
        return replace(self, shifts=sums / self.shape[1])

    def with_squared_length(self, square: float) -> "RowView":
        """Scale the rows to the same length. Call this before any `take`."""
        bands = (self[band] for band in self.bands())
        squares = np.concatenate([np.square(b, out=b).sum(axis=1) for b in bands])
        return replace(self, scales=np.sqrt(square / squares))


def as_view(rows: np.ndarray | RowView) -> RowView:
    return rows if isinstance(rows, RowView) else RowView(rows)
