"""A table as a matrix of scaled numbers and levels, and that matrix's eigenvectors."""

import math
from collections.abc import Iterator

import numpy as np

from agglo._base.limits import require_memory
from agglo._core.table import table_sums
from agglo.segmentation.prepare.variables import Category, Number, Variable
from agglo.segmentation.threads import interruptibly
from agglo.tables.columns import Column

# The index is 1/3 for a normal column, 5/9 for a uniform one, and 1 for two points.
_LUMPY = 0.62
# An axis must hold a quarter more than one unrelated level would.
_LEAST_SIGNAL = 1.25
_BLOCK_CELLS = 2**18
# Past this many levels, counting is quicker than multiplying their indicators.
_MANY_LEVELS = 16


def by_type(
    variables: list[Variable],
) -> tuple[dict[int, Number], dict[int, Category]]:
    return (
        {j: each for j, each in enumerate(variables) if isinstance(each, Number)},
        {j: each for j, each in enumerate(variables) if isinstance(each, Category)},
    )


def row_blocks(n: int, width: int) -> Iterator[slice]:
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
        unit: float | None = None,
    ) -> None:
        self.variables, self.columns, self.weights = variables, columns, weights
        self.numbers, categories = by_type(variables)
        # MCA shares one unit of variance among its variables.
        self.unit = unit or (1.0 if self.numbers else 1 / len(categories))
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
            for rows in row_blocks(self.n, 4):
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

    def _cross_product(self) -> np.ndarray:
        """Return the product of the whole matrix with its transpose."""
        counted = [j for j, x in self.indicators.items() if x.shape[1] > _MANY_LEVELS]
        others = [j for j in range(len(self.spans)) if j not in counted]
        lines = np.arange(self.width)
        product = np.zeros((self.width, self.width))
        if others:
            narrow = Design(
                [self.variables[j] for j in others],
                [self.columns[j] for j in others],
                self.weights,
                self.unit,
            )
            own = np.concatenate([lines[self.spans[j]] for j in others])
            blocks = map(narrow.block, row_blocks(self.n, narrow.width))
            product[np.ix_(own, own)] = sum(block @ block.T for block in blocks)
        for j in counted:
            for other in others + counted[counted.index(j) :]:
                part = self._count_against(j, other)
                product[self.spans[j], self.spans[other]] = part
                product[self.spans[other], self.spans[j]] = part.T
        return product

    def _count_against(self, category: int, other: int) -> np.ndarray:
        """Return one block of the cross product, from sums by level."""
        # A gap's indicators are 0, so the sums may skip gaps.
        levels, column = self.indicators[category][:-1], self.columns[category]
        if other in self.numbers:
            values = np.empty(self.n)
            self.numbers[other].standardise(self.columns[other], slice(None), values)
            values *= 1 if self.weights is None else self.weights
            return levels.T @ column.counts(values)[:, None]
        # Here they get a last line of their own.
        theirs = self.indicators[other]
        groups = self.columns[other].data.astype(np.int32) % np.int32(len(theirs))
        cells = table_sums.cross_table(
            column.data, len(levels), self.weights, groups, len(theirs)
        )
        return levels.T @ cells.T @ theirs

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
            product = self._cross_product() if whole is None else whole.T @ whole
        if not 1e-150 < np.trace(product) < 1e150:
            raise ValueError(
                "The values are too large or small to square. Use scale=True."
            )
        values, axes = interruptibly(np.linalg.eigh, product)
        real = np.flatnonzero(values > values[-1] * size * 1e-15)[::-1]
        values, axes = values[real], axes[:, real]
        if whole is not None:
            axes = whole @ axes / np.sqrt(values)
        return values / self.n, axes


def noise_edge(n: int, width: int) -> float:
    """Return the eigenvalue above which n rows of standardised columns go together."""
    return max((1 + math.sqrt(width / n)) ** 2, _LEAST_SIGNAL)
