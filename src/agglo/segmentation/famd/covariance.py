"""The covariance matrix of a design, in the form that is cheapest to decompose."""

import numpy as np
import scipy  # which loads `sparse` on first use

from agglo._base.limits import require_memory
from agglo._base.linear_algebra import (
    Eigenpairs,
    eigenpairs,
    eigenvalues,
    gram,
    multiply,
)
from agglo.segmentation.famd.design import Design
from agglo.segmentation.famd.eigen import SMALL_ORDER, leading_eigenpairs

# A product with the covariance matrix can use the matrix itself, or the table twice.
# One cell of the table then costs as much time as this many cells of the matrix.
_TABLE_CELL_COST = 8


class Covariance:
    """The covariance matrix, stored either as itself or as the design matrix.

    The design is kept in two parts: its `dense` lines, and sparse `indicators` for the
    categories of many levels. With `count`, only that many eigenpairs will be needed.
    """

    def __init__(self, design: Design, count: int | None) -> None:
        n, width = design.n, design.width
        self.design, self.matrix, self.indicators = design, None, None
        self.count = count if min(n, width) > SMALL_ORDER else None
        is_cheap = width**2 <= _TABLE_CELL_COST * n * len(design.variables)
        with np.errstate(over="ignore", invalid="ignore"):
            if width <= n and (is_cheap or self.count is None):
                self._require(width**2)
                self.matrix = design.cross_product() / n
                self.diagonal = self.matrix.diagonal()
            else:
                self._keep_design()
            self.trace = float(self.diagonal.sum())
        if not 1e-150 < self.trace * n < 1e150:
            raise ValueError(
                "The values are too large or small to square. Use scale=True."
            )

    def _require(self, cells: int) -> None:
        """Raise MemoryError if this many cells and their decomposition do not fit."""
        design = self.design
        order = min(design.n, design.width) if self.count is None else 0
        require_memory(
            8 * (2 * cells + 3 * order * design.width),
            f"Reducing {design.width:,} numbers and levels",
            "Choose fewer with columns=.",
        )

    def _keep_design(self) -> None:
        design, n = self.design, self.design.n
        counted = [] if self.count is None else design.counted
        multiplied = design.multiplied if counted else list(range(len(design.spans)))
        self.dense, self.dense_lines = np.empty((0, n)), np.empty(0, int)
        if multiplied:
            narrow, self.dense_lines = design.part(multiplied)
            self._require(n * narrow.width)
            self.dense = narrow.block(slice(0, n))
        self.diagonal = np.empty(design.width)
        self.diagonal[self.dense_lines] = np.einsum("ij,ij->i", self.dense, self.dense)
        if counted:
            # Each category has a column for each level, and one for a missing value.
            sizes = [design.codings[j].levels + 1 for j in counted]
            self.starts = np.cumsum([0, *sizes])
            codes = np.empty((n, len(counted)), np.int32)
            for place, j in enumerate(counted):
                column = design.columns[j]
                codes[:, place] = column.data.astype(np.int32) % sizes[place]
                counts = column.counts(design.weights)
                self.diagonal[design.spans[j]] = design.codings[j].squares(counts)
            codes += self.starts[:-1]
            roots = np.ones(n) if design.weights is None else np.sqrt(design.weights)
            rows = np.arange(n + 1) * len(counted)
            self.indicators = scipy.sparse.csr_array(
                (roots.repeat(len(counted)), codes.ravel(), rows), (n, self.starts[-1])
            )
        self.diagonal /= n

    def times(self, vectors: np.ndarray) -> np.ndarray:
        """Multiply some column vectors by the matrix."""
        if self.matrix is not None:
            return multiply(self.matrix, vectors)
        design, product = self.design, np.empty_like(vectors)
        scores = multiply(self.dense.T, vectors[self.dense_lines])
        if self.indicators is not None:
            parts = [(design.codings[j], design.spans[j]) for j in design.counted]
            by_level = [coding.to_levels(vectors[span]) for coding, span in parts]
            scores += self.indicators @ np.vstack(by_level)
            sums = np.split(self.indicators.T @ scores, self.starts[1:-1])
            for (coding, span), part in zip(parts, sums, strict=True):
                product[span] = coding.to_lines(part)
        product[self.dense_lines] = multiply(self.dense, scores)
        return product / design.n

    def eigenpairs(self, converge: bool = True) -> Eigenpairs:
        """Return the positive eigenpairs. A large matrix gives only the first ones."""
        n, width = self.design.n, self.design.width
        if self.count is not None:
            values, axes = leading_eigenpairs(self.times, width, self.count, converge)
        else:
            values, axes = eigenpairs(self._smaller_product())
        values = self._positive(values)
        axes = axes[:, : len(values)]
        if self.count is None and self.matrix is None:
            axes = multiply(self.dense, axes) / np.sqrt(values * n)
        return values, axes

    def eigenvalues(self) -> np.ndarray:
        """Return all the positive eigenvalues. `count` must be None."""
        return self._positive(eigenvalues(self._smaller_product()))

    def _smaller_product(self) -> np.ndarray:
        """Return the matrix, or that of rows with rows, which has its eigenvalues."""
        return (
            gram(self.dense.T) / self.design.n if self.matrix is None else self.matrix
        )

    def _positive(self, values: np.ndarray) -> np.ndarray:
        # Rounding leaves a few units in the last place for each row or line.
        order = min(self.design.n, self.design.width)
        return values[values > values[0] * order * 1e-15]
