"""One decomposition that is PCA for numbers, MCA for categories and FAMD for both.

Each column is scaled as in Pagès, "Analyse factorielle de données mixtes" (2004),
and the axes are the eigenvectors of the weighted covariance of the result.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from agglo._base.checks import as_count
from agglo._base.limits import require_memory
from agglo._base.work import map_columns
from agglo._core.table import table_geometry
from agglo.segmentation.famd.covariance import Covariance
from agglo.segmentation.famd.design import Design, by_type, row_blocks
from agglo.segmentation.famd.selection import most_axes, select_axes
from agglo.segmentation.prepare.variables import Category, Scaler, Variable
from agglo.tables.columns import Column

# A category is muted if it adds less than this variance to the kept axes. A
# standardised number adds at most 1.
_MUTED_VARIANCE = 0.1
# In a block of fewer rows, opening each column takes longer than the work on it.
_FEWEST_PROJECTED = 256


class _Packed(NamedTuple):
    """The axes, in the form that the kernel takes."""

    scaler: Scaler
    # The row of `loadings` for the first level of each category, by its position.
    firsts: dict[int, np.int32]
    loadings: np.ndarray


@dataclass(frozen=True)
class Factors:
    """The kept axes.

    `loadings[j]` has one row for a number, to multiply by its scaled value, and a
    row for each level of a category. A row's coordinates are the sum of these.
    """

    variables: list[Variable]
    loadings: list[np.ndarray]
    eigenvalues: np.ndarray
    # The variance along each kept axis.
    variances: np.ndarray
    dtype: str
    # The sum of all the eigenvalues, where only the leading ones were found.
    total_variance: float | None = None

    def shares(self) -> np.ndarray:
        """Return each kept axis's share of the whole table's variance."""
        return self.variances / (self.total_variance or self.eigenvalues.sum())

    @property
    def method(self) -> str:
        categories = [isinstance(variable, Category) for variable in self.variables]
        return "MCA" if all(categories) else "FAMD" if any(categories) else "PCA"

    def muted(self) -> list[str]:
        """Name the categories that have almost no part in the kept axes."""
        # MCA shrinks both the variances and the squared loadings by that count.
        count = len(self.variables) if self.method == "MCA" else 1
        variance = self.variances * count**2
        return [
            category.name
            for j, category in by_type(self.variables)[1].items()
            if np.einsum("i,ij,j", category.shares, self.loadings[j] ** 2, variance)
            < _MUTED_VARIANCE
        ]

    @cached_property
    def _packed(self) -> _Packed:
        numbers, categories = by_type(self.variables)
        axes, firsts, end = len(self.variances), {}, len(numbers)
        parts = [self.loadings[j] for j in numbers]
        for j in categories:
            # A row of zeros leads each category's levels, for the code -1.
            parts += np.zeros((1, axes)), self.loadings[j]
            firsts[j] = np.int32(end + 1)
            end += 1 + len(self.loadings[j])
        loadings = np.zeros((end, axes + -axes % table_geometry.PADDING))
        loadings[:, :axes] = np.concatenate(parts)
        return _Packed(Scaler(numbers), firsts, loadings)

    def project(self, columns: list[Column]) -> np.ndarray:
        """Return the coordinates of rows, given a column for each variable."""
        (scaler, firsts, loadings), axes = self._packed, len(self.variances)
        n = len(columns[0].data)
        need = n * axes * np.dtype(self.dtype).itemsize
        require_memory(need, f"Placing {n:,} rows on {axes:,} axes", "Use fewer rows.")
        out = np.empty((n, axes), self.dtype)

        def write(rows: slice) -> None:
            scaled = scaler.apply(columns, rows)
            levels = np.empty((len(firsts), scaled.shape[1]), np.int32)
            for line, (j, first) in zip(levels, firsts.items(), strict=True):
                np.add(columns[j].data[rows], first, out=line)
            table_geometry.project(scaled, levels, loadings, out[rows])

        # The kernel releases the GIL, and a row's bits do not depend on its block.
        blocks = list(row_blocks(n, len(columns), _FEWEST_PROJECTED))
        map_columns(write, blocks, len(out) * len(columns) * (len(blocks) > 1))
        return out


def fit_factors(
    variables: list[Variable],
    columns: list[Column],
    weights: np.ndarray | None,
    n_components: int | str | None,
    dtype: str,
) -> Factors:
    """Find the axes of a table. `weights` have a mean of 1."""
    design = Design(variables, columns, weights)
    is_auto = n_components == "auto"
    count = None
    if n_components is not None:
        count = most_axes(design) if is_auto else as_count(n_components, "n_components")
    covariance = Covariance(design, count)
    eigenvalues, axes = covariance.eigenpairs(converge=not is_auto)
    variances = eigenvalues[:count]
    if is_auto:
        variances, axes = select_axes(covariance, eigenvalues, axes)
    axes = axes[:, : len(variances)]
    axes = axes * np.where(axes.sum(axis=0) < 0, -1, 1)
    loadings = [axes[span] for span in design.spans]
    for j, number in design.numbers.items():
        loadings[j] = loadings[j] * math.sqrt(number.weight)
    for j, coding in design.codings.items():
        loadings[j] = coding.to_levels(loadings[j])[:-1]
    total = None if covariance.count is None else covariance.trace
    return Factors(variables, loadings, eigenvalues, variances, dtype, total)


def all_eigenvalues(
    variables: list[Variable], columns: list[Column], weights: np.ndarray | None
) -> np.ndarray:
    """Return every eigenvalue above zero, in cubic time."""
    return Covariance(Design(variables, columns, weights), None).eigenvalues()
