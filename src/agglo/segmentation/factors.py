"""One decomposition that is PCA for numbers, MCA for categories and FAMD for both.

Each column is scaled as in Pagès, "Analyse factorielle de données mixtes" (2004),
and the axes are the eigenvectors of the weighted covariance of the result.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from agglo._base.checks import as_count
from agglo._base.limits import require_memory
from agglo._base.work import serial_blas
from agglo._core.table import table_geometry
from agglo.segmentation.columns import Column
from agglo.segmentation.variables import Category, Number, Variable

# The most axes kept unasked is the count of variables, within these bounds.
_MOST_AXES = (20, 50)
# The index is 1/3 for a normal column, 5/9 for a uniform one, and 1 for two points.
_LUMPY = 0.62
_FEW_LEVELS = 3
# What a category adds to some axes, where a standardised number adds at most 1.
_FAINT_PART, _REAL_PART = 0.1, 0.4
_KEPT_VARIANCE = 0.95
# Two groups may differ only on a weak axis, and so few axes cost little.
_FEWEST_AXES = 5
# An axis must hold a quarter more than one unrelated level would.
_LEAST_SIGNAL = 1.25
# An axis of categories stands alone if it holds this many times what the next does.
_LONE_AXIS = 2
_BLOCK_CELLS = 2**18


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
            for j, category in _by_type(self.variables)[1].items()
            if category.shares @ self.loadings[j] ** 2 @ variance < _FAINT_PART
        ]

    def project(self, columns: list[Column]) -> np.ndarray:
        """Return the coordinates of rows, given a column for each variable."""
        numbers, categories = _by_type(self.variables)
        axes = len(self.variances)
        # A row of zeros leads each category's levels, for the code -1.
        parts = [self.loadings[j] for j in numbers]
        parts += [np.pad(self.loadings[j], ((1, 0), (0, 0))) for j in categories]
        firsts = np.cumsum([1] + [len(part) for part in parts])[len(numbers) :]
        loadings = np.pad(
            np.vstack(parts), ((0, 0), (0, -axes % table_geometry.PADDING))
        )
        out = np.empty((len(columns[0].data), axes), self.dtype)
        for rows in _blocks(len(out), len(columns)):
            scaled = np.empty((len(numbers), rows.stop - rows.start))
            for line, (j, number) in zip(scaled, numbers.items(), strict=True):
                number.standardise(columns[j], rows, line)
            levels = np.empty((len(categories), scaled.shape[1]), np.int32)
            for line, j, first in zip(levels, categories, firsts, strict=False):
                np.add(columns[j].data[rows], np.int32(first), out=line)
            table_geometry.project(scaled, levels, loadings, out[rows])
        return out


def _by_type(
    variables: list[Variable],
) -> tuple[dict[int, Number], dict[int, Category]]:
    return (
        {j: each for j, each in enumerate(variables) if isinstance(each, Number)},
        {j: each for j, each in enumerate(variables) if isinstance(each, Category)},
    )


def _blocks(n: int, width: int) -> Iterator[slice]:
    # Lines whose length is a power of two would compete for one set of the cache.
    step = max(_BLOCK_CELLS // width, 1024) | 8
    return (slice(start, min(start + step, n)) for start in range(0, n, step))


class Design:
    """The scaled and weighted table, made a block of rows at a time."""

    def __init__(
        self,
        variables: list[Variable],
        columns: list[Column],
        weights: np.ndarray | None,
    ) -> None:
        self.columns, self.weights = columns, weights
        self.numbers, categories = _by_type(variables)
        # MCA shares one unit of variance among its variables.
        self.unit = 1.0 if self.numbers else 1 / len(categories)
        self.indicators = {
            j: category.indicators() * math.sqrt(self.unit)
            for j, category in categories.items()
        }
        widths = [1] * len(variables)
        for j, table in self.indicators.items():
            widths[j] = table.shape[1]
        ends = np.cumsum(widths).tolist()
        self.spans = [slice(end - w, end) for end, w in zip(ends, widths, strict=True)]
        self.n, self.width = len(columns[0].data), ends[-1]

    def block(self, rows: slice) -> np.ndarray:
        """Return these rows, transposed."""
        out = np.empty((self.width, rows.stop - rows.start))
        for j, number in self.numbers.items():
            number.standardise(self.columns[j], rows, out[self.spans[j].start])
        for j, table in self.indicators.items():
            codes = self.columns[j].data[rows]
            table.T.take(codes, axis=1, out=out[self.spans[j]], mode="wrap")
        if self.weights is not None:
            out *= np.sqrt(self.weights[rows])
        return out

    def has_lumps(self) -> bool:
        """Say whether some number falls into groups, by Sarle's bimodality index."""
        for j, number in self.numbers.items():
            sums = np.zeros(4)
            for rows in _blocks(self.n, 4):
                values = np.empty(rows.stop - rows.start)
                number.standardise(self.columns[j], rows, values)
                values /= number.reach()
                weights = 1.0 if self.weights is None else self.weights[rows]
                seen = weights * ~self.columns[j].gaps(rows)
                squares = seen * values * values
                sums += seen.sum(), squares.sum(), squares @ values, squares @ values**2
            # The moments are central, since the values' weighted mean is 0.
            second, third, fourth = sums[1:] / sums[0]
            index = (third**2 / second**3 + 1) / (fourth / second**2)
            if index > _LUMPY and not self.columns[j].is_flag():
                return True
        return False

    def decompose(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the eigenvalues above zero, largest first, and their axes."""
        size = min(self.n, self.width)
        require_memory(
            8 * size * (3 * self.width + 2 * size),
            f"Reducing {self.width:,} numbers and levels",
            "Choose fewer with columns=.",
        )
        # The smaller of the two products has the same eigenvalues.
        whole = self.block(slice(0, self.n)) if self.width > self.n else None
        with np.errstate(over="ignore", invalid="ignore"):
            if whole is None:
                blocks = map(self.block, _blocks(self.n, self.width))
                product = sum((b @ b.T for b in blocks), np.zeros((size, size)))
            else:
                product = whole.T @ whole
        if not 1e-150 < np.trace(product) < 1e150:
            raise ValueError(
                "The values are too large or small to square. Use scale=True."
            )
        values, axes = np.linalg.eigh(product)
        real = np.flatnonzero(values > values[-1] * size * 1e-15)[::-1]
        values, axes = values[real], axes[:, real]
        if whole is not None:
            axes = whole @ axes / np.sqrt(values)
        return values / self.n, axes


def noise_edge(n: int, width: int) -> float:
    """Return the eigenvalue above which n rows of standardised columns go together."""
    return max((1 + math.sqrt(width / n)) ** 2, _LEAST_SIGNAL)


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
        basis, cosines, _ = np.linalg.svd(axes[lines, signal:].T, full_matrices=False)
        basis = basis[:, cosines > 0.5]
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
            variances, axes = _choose_axes(design, eigenvalues, axes)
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
