"""Recognise rows, distances and similarities, and check distances within rounding."""

from enum import Enum, auto
from typing import Any

import numpy as np

from agglo._base.sparse import SparseRows
from agglo._core.distance import scan
from agglo._core.runtime.threads import Team

# By item size: the rounding error of a type, relative to the largest value.
_OWN_ROUNDING = {8: 1e-9, 4: 1e-5}
# A limit on that error, so that one huge distance does not hide real faults.
_MOST_ROUNDING = 1e-4
# The error of a float32 dot product of unit vectors: 32 units in the last place.
_FLOAT32_ROUNDING = 32 * 2.0**-23
# An error is small if it is at most this share of the typical distance.
_SMALL_SHARE = 0.05
# The two directions of a distance may also differ by this share of it.
MIRROR_SHARE = 1e-5
# The typical distance is estimated from a sample of this size.
_SAMPLE = 4096
# Counts and flags can have a zero diagonal by chance, but then have many other zeros.
_MOST_ZERO_PAIRS = 0.1
# The similarity of an observation to itself, as a fraction or a percentage.
_PERFECT = (1, 100)

# From `scan.survey`: the lowest value, the highest, the least magnitude above 0, and
# the index of the first value that is not finite, or -1.
Range = tuple[float, float, float, int]


class Form(Enum):
    """What a table of numbers looks like."""

    ROWS = auto()
    # Symmetric and not negative, with a zero diagonal.
    DISTANCES = auto()
    # The same, but the two directions differ, or one triangle is all zero.
    ASYMMETRIC = auto()
    # Each row's largest value is on the diagonal. Also, the table is symmetric, or its
    # diagonal is all 1 or all 100.
    SIMILARITIES = auto()
    # Symmetric, but none of these: covariances, or distances with a fault.
    SYMMETRIC = auto()


class Fault(Enum):
    """Why a matrix does not hold distances."""

    NOT_FINITE = auto()
    NEGATIVE = auto()
    DIAGONAL = auto()
    ASYMMETRY = auto()


class NotDistances(ValueError):
    """A matrix has a `fault` at the `pair` of observations."""

    def __init__(
        self, message: str, fault: Fault | None = None, pair: tuple[int, int] = (0, 0)
    ) -> None:
        super().__init__(message)
        self.fault, self.pair = fault, pair


def condensed_index(n: int, i: Any, j: Any) -> Any:
    """Return the position of the pair i < j in a condensed matrix of n observations."""
    return i * (2 * n - i - 3) // 2 - 1 + j


def value_at(values: np.ndarray, n: int, pair: tuple[int, int]) -> float:
    """Return the value of a pair in a condensed or square matrix."""
    return values[pair if values.ndim == 2 else condensed_index(n, *pair)]


def as_square(condensed: np.ndarray, n: int) -> np.ndarray:
    """Return what SciPy's `squareform` does, without its slow import."""
    square, is_upper = np.zeros((n, n), condensed.dtype), ~np.tri(n, dtype=bool)
    square[is_upper] = square.T[is_upper] = condensed
    return square


def _off_diagonal(values: np.ndarray) -> np.ndarray:
    """Return a 2-D view of a square matrix without its diagonal, or of a vector."""
    if values.ndim == 1:
        return values[None]
    n = len(values)
    return values.reshape(-1)[1:].reshape(n - 1, n + 1)[:, :-1]


def _typical(values: np.ndarray) -> float:
    """Return the upper quartile of the magnitudes. Zeros are not counted."""
    pairs = _off_diagonal(values)
    picks = np.linspace(0, pairs.size - 1, min(pairs.size, _SAMPLE)).astype(np.intp)
    sample = np.sort(np.abs(pairs[np.divmod(picks, pairs.shape[1])]))
    sample = sample[sample > 0]
    return float(sample[3 * (len(sample) - 1) // 4]) if len(sample) else 0.0


def is_rounding(error: float, values: np.ndarray, largest: float) -> bool:
    """Say whether rounding can explain this error in a condensed or square matrix.

    Distances such as 1 - cosine have the rounding error of values near 1. They were
    often computed in float32, even if their type is now float64.
    """
    if error <= min(_OWN_ROUNDING[values.itemsize] * largest, _MOST_ROUNDING):
        return True
    return error <= _FLOAT32_ROUNDING and error <= _SMALL_SHARE * _typical(values)


def has_zero_diagonal(square: np.ndarray, largest: float) -> bool:
    """Say whether the diagonal is 0, within the rounding error or its square root.

    The arc cosine, and the root of |x|² + |y|² - 2xy, leave such a square root there.
    """
    if is_rounding(error := float(np.abs(square.diagonal()).max()), square, largest):
        return True
    if error > _SMALL_SHARE * largest:
        return False
    root, typical = _FLOAT32_ROUNDING**0.5, _typical(square)
    return error <= max(root * typical, min(root, _SMALL_SHARE * typical))


def _find_asymmetry(
    square: np.ndarray, largest: float, team: Team
) -> tuple[float, tuple[int, int] | None]:
    """Return the largest asymmetry, and its pair unless it is only rounding."""
    error, i, j = scan.asymmetry(square, team)
    is_small = error <= MIRROR_SHARE * abs(float(square[i, j]))
    return error, None if is_small or is_rounding(error, square, largest) else (i, j)


def form_of(table: np.ndarray) -> Form:
    """Say what a table from `as_floats` looks like. Only a square one is read."""
    n, d = table.shape
    if n != d or n < 2:
        return Form.ROWS
    if table.dtype == bool:  # rows that are kept as bits for a named metric
        is_hollow = table.any() and not table.diagonal().any()
        return Form.DISTANCES if is_hollow and (table == table.T).all() else Form.ROWS
    lowest, highest, _, bad = scan.survey(table.reshape(-1), team := Team())
    largest = max(-lowest, highest)
    if bad >= 0 or largest == 0:
        return Form.ROWS
    is_symmetric = _find_asymmetry(table, largest, team)[1] is None
    if (
        not is_symmetric
        and table[0, 0] not in _PERFECT
        and not has_zero_diagonal(table, largest)
    ):
        return Form.ROWS
    pairs, diagonal = _off_diagonal(table), table.diagonal()
    least = float(pairs.min())
    if has_zero_diagonal(table, largest) and is_rounding(-least, table, largest):
        if is_symmetric:
            return Form.DISTANCES
        zero_pairs = np.count_nonzero((table == 0) & (table.T == 0)) - n
        return (
            Form.ASYMMETRIC
            if zero_pairs <= _MOST_ZERO_PAIRS * pairs.size
            else Form.ROWS
        )
    if least == pairs.max():  # an identity matrix is one-hot rows
        return Form.ROWS
    peaks = is_rounding(float((table.max(axis=1) - diagonal).max()), table, largest)
    if is_symmetric:
        return Form.SIMILARITIES if peaks else Form.SYMMETRIC
    # Flags can have a diagonal of ones too.
    is_graded = np.count_nonzero((pairs == highest) | (pairs == 0)) < pairs.size / 2
    is_perfect = (diagonal == highest).all() and highest in _PERFECT
    return Form.SIMILARITIES if is_perfect and is_graded else Form.ROWS


def form_of_sparse(rows: SparseRows) -> Form:
    """Say whether square sparse rows look like the distances on a graph's edges."""
    table = rows.to_scipy()
    if not rows.size or rows.values.min() < 0 or table.diagonal().any():
        return Form.ROWS
    if abs(table - table.T).max() <= MIRROR_SHARE * rows.values.max():
        return Form.DISTANCES
    # In a graph of nearest neighbours, all rows have the same number of entries.
    return Form.ASYMMETRIC if rows.counts.min() == rows.counts.max() > 2 else Form.ROWS


def check_distances(
    values: np.ndarray, n: int, found: Range, team: Team, name: str, negated: bool
) -> tuple[int, bool]:
    """Raise `NotDistances` unless a condensed or square matrix holds distances.

    `found` is the range of its values. With `negated`, they may instead all be 0 or
    less. Returns `clamp` and `symmetric`, as `Precomputed` takes them.
    """
    lowest, highest, _, bad = found
    if bad >= 0:
        raise refusal(Fault.NOT_FINITE, values, n, _pair_at(values, n, bad), name)
    if lowest >= 0 and values.ndim == 1:
        return 0, False
    largest, clamp, is_negated = max(-lowest, highest), 0, False
    if lowest < 0:
        if values.ndim == 2 and not is_rounding(-lowest, values, largest):
            lowest = float(_off_diagonal(values).min())
        if is_rounding(-lowest, values, largest):
            clamp = 1
        elif negated and is_rounding(highest, values, largest):
            clamp, is_negated = -int(highest > 0), True
        else:
            raise refusal(Fault.NEGATIVE, values, n, _lowest_pair(values, n), name)
    if values.ndim == 1:
        return clamp, False
    # The diagonal of a matrix of similarities is not 0, and is never read.
    if not is_negated and not has_zero_diagonal(values, largest):
        i = int(np.abs(values.diagonal()).argmax())
        raise refusal(Fault.DIAGONAL, values, n, (i, i), name)
    error, pair = _find_asymmetry(values, largest, team)
    if pair and not np.isfinite(values[pair[::-1]]):  # `found` may not have covered it
        raise refusal(Fault.NOT_FINITE, values, n, pair[::-1], name)
    if pair:
        raise refusal(Fault.ASYMMETRY, values, n, pair, name)
    return clamp, error == 0


def _pair_at(values: np.ndarray, n: int, index: int) -> tuple[int, int]:
    if values.ndim == 2:
        return divmod(index, n)
    ends = np.cumsum(np.arange(n - 1, 0, -1))
    i = int(np.searchsorted(ends, index, side="right"))
    return i, n - int(ends[i] - index)


def _lowest_pair(values: np.ndarray, n: int) -> tuple[int, int]:
    pairs = _off_diagonal(values)
    row = int(pairs.min(axis=1).argmin())
    # Row r of that view starts just after the diagonal's cell r.
    start = row * (n + 1) + 1 if values.ndim == 2 else 0
    return _pair_at(values, n, start + int(pairs[row].argmin()))


def refusal(
    fault: Fault, values: np.ndarray, n: int, pair: tuple[int, int], name: str
) -> NotDistances:
    """Return the error for a `fault` at a `pair` of observations."""
    (i, j), value = pair, value_at(values, n, pair)
    found = f"{name} gives {value} for observations {i} and {j}"
    if fault is Fault.NOT_FINITE:
        message = f"Distances must be finite, but {found}."
    elif fault is Fault.NEGATIVE:
        message = (
            f"Distances must not be negative, but {found}. Convert similarities to "
            "distances, as in 1 - s. Single, complete, average and weighted linkage "
            "also accept negated similarities, if none is above 0."
        )
    elif fault is Fault.DIAGONAL:
        message = (
            f"The diagonal of a distance matrix must be 0, but {name}[{i}, {i}] is "
            f"{value}. If it holds similarities, convert them to distances."
        )
    else:
        message = (
            f"A distance matrix must be symmetric, but {name}[{i}, {j}] is {value} and "
            f"{name}[{j}, {i}] is {values[j, i]}. To average the two directions, pass "
            "(D + D.T) / 2."
        )
    return NotDistances(message, fault, pair)
