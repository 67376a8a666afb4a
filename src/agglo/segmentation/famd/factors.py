"""One decomposition that is PCA for numbers, MCA for categories and FAMD for both.

Each column is scaled as in Pagès, "Analyse factorielle de données mixtes" (2004),
and the axes are the eigenvectors of the weighted covariance of the result.
"""

from dataclasses import dataclass

import numpy as np

from agglo._base.checks import as_count
from agglo._base.work import serial_blas
from agglo._core.table import table_geometry
from agglo.segmentation.famd.design import Design, by_type, noise_edge, row_blocks
from agglo.segmentation.prepare.variables import Category, Variable
from agglo.segmentation.threads import interruptibly
from agglo.tables.columns import Column

# The most axes kept unasked is the count of variables, within these bounds.
_MOST_AXES = (20, 50)
_FEW_LEVELS = 3
# What a category adds to some axes, where a standardised number adds at most 1.
_FAINT_PART, _REAL_PART = 0.1, 0.4
_KEPT_VARIANCE = 0.95
# Two groups may differ only on a weak axis, and so few axes cost little.
_FEWEST_AXES = 5
# An axis of categories stands alone if it holds this many times what the next does.
_LONE_AXIS = 2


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
            if category.shares @ self.loadings[j] ** 2 @ variance < _FAINT_PART
        ]

    def project(self, columns: list[Column]) -> np.ndarray:
        """Return the coordinates of rows, given a column for each variable."""
        numbers, categories = by_type(self.variables)
        axes = len(self.variances)
        # A row of zeros leads each category's levels, for the code -1.
        parts = [self.loadings[j] for j in numbers]
        parts += [np.pad(self.loadings[j], ((1, 0), (0, 0))) for j in categories]
        firsts = np.cumsum([1] + [len(part) for part in parts])[len(numbers) :]
        loadings = np.pad(
            np.vstack(parts), ((0, 0), (0, -axes % table_geometry.PADDING))
        )
        out = np.empty((len(columns[0].data), axes), self.dtype)
        for rows in row_blocks(len(out), len(columns)):
            scaled = np.empty((len(numbers), rows.stop - rows.start))
            for line, (j, number) in zip(scaled, numbers.items(), strict=True):
                number.standardise(columns[j], rows, line)
            levels = np.empty((len(categories), scaled.shape[1]), np.int32)
            for line, j, first in zip(levels, categories, firsts, strict=False):
                np.add(columns[j].data[rows], np.int32(first), out=line)
            table_geometry.project(scaled, levels, loadings, out[rows])
        return out


def _choose_axes(
    design: Design, values: np.ndarray, axes: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the variances and axes that `n_components="auto"` keeps.

    Every level is a perfect cluster on an axis of its own, so levels that go with
    nothing else would drown the real groups. Categories therefore count only on
    axes above the noise (the Marchenko-Pastur edge). Numbers can form groups
    without any correlation, so what they hold on the other axes is kept too, as is
    the rest of a category that has few levels and a real part in the first axes.
    """
    most = np.clip(len(design.spans), *_MOST_AXES)
    signal = np.count_nonzero(values > design.unit * noise_edge(design.n, len(values)))
    # With no structure anywhere else, the levels are the best segments there are.
    if design.indicators and signal < len(values) and (signal or design.has_lumps()):
        if not design.numbers:
            # A weak first axis is helped by a second; a strong one is only blurred.
            fewest = 1 if values[0] > _LONE_AXIS * values[1] else 2
            return values[: np.clip(signal, fewest, most)], axes
        lines = [design.spans[j].start for j in design.numbers]
        held = np.square(axes[:, :signal]) @ values[:signal]
        for j in design.indicators:
            span = design.spans[j]
            if span.stop - span.start <= _FEW_LEVELS and held[span].sum() > _REAL_PART:
                lines += range(span.start, span.stop)
        # The directions of the other axes that lie mostly in those lines.
        parts = axes[lines, signal:]
        squared_cosines, basis = np.linalg.eigh(parts @ parts.T)
        near = squared_cosines > 0.25
        basis = parts.T @ basis[:, near] / np.sqrt(squared_cosines[near])
        rest, turn = np.linalg.eigh(basis.T * values[signal:] @ basis)
        values = np.concatenate([values[:signal], rest[::-1]])
        axes = np.hstack([axes[:, :signal], axes[:, signal:] @ basis @ turn[:, ::-1]])
    enough = np.searchsorted(np.cumsum(values), _KEPT_VARIANCE * values.sum()) + 1
    return values[: np.clip(enough, _FEWEST_AXES, most)], axes


def fit_factors(
    variables: list[Variable],
    columns: list[Column],
    weights: np.ndarray | None,
    n_components: int | str | None,
    dtype: str,
) -> Factors:
    """Find the axes of a table. `weights` have a mean of 1."""
    design = Design(variables, columns, weights)
    with serial_blas:
        eigenvalues, axes = design.decompose()
        if n_components == "auto":
            variances, axes = interruptibly(_choose_axes, design, eigenvalues, axes)
        elif n_components is None:
            variances = eigenvalues
        else:
            variances = eigenvalues[: as_count(n_components, "n_components")]
        axes = axes[:, : len(variances)]
        axes = axes * np.where(axes.sum(axis=0) < 0, -1, 1)
        loadings = [axes[span] for span in design.spans]
        for j, table in design.indicators.items():
            loadings[j] = table[:-1] @ loadings[j]
    return Factors(variables, loadings, eigenvalues, variances, dtype)
