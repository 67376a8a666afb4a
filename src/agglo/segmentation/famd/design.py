"""A table as a matrix of scaled numbers and level indicators: its design matrix.

The matrix is held transposed, so that each number and each level has a line.
"""

import math
from collections.abc import Iterator

import numpy as np

from agglo._base.linear_algebra import gram, multiply
from agglo._base.work import start_team
from agglo._core.table import table_sums
from agglo.segmentation.prepare.variables import Category, Number, Variable, standardise
from agglo.tables.columns import Column

# Sarle's coefficient is 1/3 for a normal column, 5/9 for a uniform one, and 1 for
# two points.
_BIMODAL = 0.62
# A block of rows has about this many cells, and so fits the second-level cache.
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


def row_blocks(n: int, width: int, fewest: int = 1024) -> Iterator[slice]:
    # Lines whose length is a power of two would compete for one set of the cache.
    step = max(_BLOCK_CELLS // width, fewest) | 8
    return (slice(start, min(start + step, n)) for start in range(0, n, step))


class Coding:
    """The matrix of (z - f) / √f, with a row for each level and a column for each line.

    z is 1 at the level's own line, and f is that level's share. A level with no share
    has no line, and a row of 0. The matrix is diagonal but for a term of rank one, so
    it is never formed.
    """

    def __init__(self, category: Category, variance: float) -> None:
        shares = np.array(category.shares)
        self.levels, self.used = len(shares), np.flatnonzero(shares)
        self.shares = shares[self.used]
        counted = self.shares.clip(category.least_share or 0)
        self.factors = np.sqrt(variance * category.weight / counted)[:, None]

    def to_levels(self, by_line: np.ndarray) -> np.ndarray:
        """Multiply by the matrix. A last row of 0 stands for a missing value."""
        scaled = by_line * self.factors
        by_level = np.zeros((self.levels + 1, by_line.shape[1]))
        by_level[self.used] = scaled - multiply(self.shares, scaled)
        return by_level

    def to_lines(self, by_level: np.ndarray) -> np.ndarray:
        """Multiply by its transpose."""
        used = by_level[self.used]
        return (used - self.shares[:, None] * used.sum(axis=0)) * self.factors

    def squares(self, counts: np.ndarray) -> np.ndarray:
        """Return each line's sum of squares, given the weight of each level."""
        used, f = counts[self.used], self.shares
        return (used * (1 - 2 * f) + used.sum() * f * f) * self.factors[:, 0] ** 2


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
        self.codings = {j: Coding(each, self.unit) for j, each in categories.items()}
        widths = [1] * len(variables)
        for j, coding in self.codings.items():
            widths[j] = len(coding.used)
        ends = np.cumsum(widths).tolist()
        self.spans = [slice(end - w, end) for end, w in zip(ends, widths, strict=True)]
        self.n, self.width = len(columns[0].data), ends[-1]
        # The categories that are summed by level, and the variables that are not.
        self.counted = [j for j in categories if widths[j] > _MANY_LEVELS]
        self.multiplied = [j for j, width in enumerate(widths) if width <= _MANY_LEVELS]

    def part(self, chosen: list[int]) -> tuple["Design", np.ndarray]:
        """Return the design of some of the variables, and their lines in this one."""
        if len(chosen) == len(self.variables):
            return self, np.arange(self.width)
        variables = [self.variables[j] for j in chosen]
        columns = [self.columns[j] for j in chosen]
        lines = np.arange(self.width)
        own = np.concatenate([lines[self.spans[j]] for j in chosen])
        return Design(variables, columns, self.weights, self.unit), own

    def block(self, rows: slice) -> np.ndarray:
        """Return these rows, transposed."""
        out = scaled = self._weighted(self.numbers, rows)
        if self.codings:
            out = np.empty((self.width, rows.stop - rows.start))
            out[[self.spans[j].start for j in self.numbers]] = scaled
        for j, coding in self.codings.items():
            matrix = coding.to_levels(np.eye(len(coding.used)))
            codes = self.columns[j].data[rows]
            matrix.T.take(codes, axis=1, out=out[self.spans[j]], mode="wrap")
        if self.weights is not None:
            out *= np.sqrt(self.weights[rows])
        return out

    def _weighted(self, numbers: dict[int, Number], rows: slice) -> np.ndarray:
        scaled = standardise(numbers, self.columns, rows)
        for i, number in enumerate(numbers.values()):
            if number.weight != 1:
                scaled[i] *= math.sqrt(number.weight)
        return scaled

    def has_bimodal_number(self) -> bool:
        """Say whether some number is bimodal, by Sarle's coefficient."""
        for j, number in self.numbers.items():
            sums = np.zeros(4)
            for rows in row_blocks(self.n, 4):
                values = standardise({j: number}, self.columns, rows)[0]
                values /= number.reach()
                weights = 1.0 if self.weights is None else self.weights[rows]
                seen = weights * ~self.columns[j].is_missing(rows)
                squares = seen * values * values
                sums += (
                    seen.sum(),
                    squares.sum(),
                    (squares * values).sum(),
                    (squares * values**2).sum(),
                )
            # The moments are central, since the values' weighted mean is 0.
            second, third, fourth = sums[1:] / sums[0]
            coefficient = (third**2 / second**3 + 1) / (fourth / second**2)
            if coefficient > _BIMODAL and not self.columns[j].is_flag():
                return True
        return False

    def cross_product(self) -> np.ndarray:
        """Return the product of the whole matrix with its transpose."""
        product = np.zeros((self.width, self.width))
        if self.multiplied:
            narrow, own = self.part(self.multiplied)
            inner = narrow._multiply_blocks()
            if not self.counted:
                return inner
            product[np.ix_(own, own)] = inner
        for place, j in enumerate(self.counted):
            for other in self.multiplied + self.counted[place:]:
                part = self.codings[j].to_lines(self._sum_by_level(j, other))
                product[self.spans[j], self.spans[other]] = part
                product[self.spans[other], self.spans[j]] = part.T
        return product

    def _multiply_blocks(self) -> np.ndarray:
        blocks = row_blocks(self.n, self.width)
        product = gram(self.block(next(blocks)))
        with start_team("segment", 1, None) as team:
            for rows in blocks:
                product += gram(self.block(rows))
                team.report(rows.stop / self.n)
        return product

    def _sum_by_level(self, category: int, other: int) -> np.ndarray:
        """Return the sums of another variable's lines over each level of a category."""
        column = self.columns[category]
        if other in self.numbers:
            values = self._weighted({other: self.numbers[other]}, slice(None))[0]
            values *= 1 if self.weights is None else self.weights
            return column.counts(values)[:, None]
        # The other's missing values get a last row of their own, which is not used.
        count = self.codings[other].levels + 1
        groups = self.columns[other].data.astype(np.int32) % np.int32(count)
        cells = table_sums.cross_table(
            column.data, len(column.levels), self.weights, groups, count
        )
        return self.codings[other].to_lines(cells).T


def noise_edge(n: float, width: int) -> float:
    """Return the highest eigenvalue expected of n rows of unrelated columns.

    This is the edge of Marchenko and Pastur (1967). It is raised to at least 1.25 times
    the variance of one standardised column.
    """
    return max((1 + math.sqrt(width / n)) ** 2, 1.25)
