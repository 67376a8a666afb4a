"""The cells of a heatmap: their values, their colour scale and their texts."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.colors import Colormap, Normalize, TwoSlopeNorm, to_hex

from agglo._base.checks import (
    as_array,
    as_floats,
    check_choice,
    check_finite,
    check_table,
    in_bands,
)
from agglo._base.observations import read_observations
from agglo._base.wording import one_line
from agglo.plot.strips import ColorBar, round_ticks
from agglo.plot.style import MINUS
from agglo.tables.alignment import align, align_columns
from agglo.tables.frames import column_names, row_index
from agglo.tree.flat import as_number
from agglo.tree.labellings import find_missing

# Robust limits leave out this share of the values at each end.
_TAIL = 0.01
# The limits of a larger table are found in a fixed random sample of this size.
_SAMPLE = 200_000
# Values are printed by default in a table of up to _FEW_CELLS cells, and on request in
# a table of up to _MOST_CELLS.
_FEW_CELLS, _MOST_CELLS = 100, 10_000
_BAND = 2**17  # values that are scaled at a time, and stay in the cache


@dataclass(frozen=True)
class Cells:
    """The table in the order shown, and its colour scale."""

    values: np.ndarray
    texts: np.ndarray | None
    limits: tuple[float, float]  # the lowest and the highest value
    cmap: Colormap
    norm: Any  # a Normalize whose limits are set
    label: str
    has_missing: bool  # here or in a strip

    def color_bar(self) -> ColorBar:
        low, high = self.limits
        beyond = low < self.norm.vmin, high > self.norm.vmax
        missing = to_hex(self.cmap(np.nan)) if self.has_missing else None
        return ColorBar(self.label, self.cmap, round_ticks(self.norm), beyond, missing)


def read_table(X: Any, metric: Any, scale: str | None) -> np.ndarray:
    """Return the table, or the square distance matrix. It may have missing values."""
    if metric == "precomputed":
        table = read_observations(X, "precomputed", {}, "X").values
        if table.ndim == 1:
            from scipy.spatial.distance import squareform

            table = squareform(table, checks=False)
        return table
    check_table(table := as_floats(X, "X"), "X")
    # A callable metric may handle infinite values.
    if (scale is not None or not callable(metric)) and np.isinf(table).any():
        check_finite(np.where(np.isnan(table), 0, table), "X", column_names(X))
    return table if scale is None else _standardise(table, scale)


def _standardise(table: np.ndarray, scale: str) -> np.ndarray:
    """Give each row or column mean 0 and standard deviation 1.

    A constant row or column becomes 0.
    """
    check_choice(scale, "scale", ("columns", "rows"))
    if scale == "rows":
        return in_bands(lambda band: _standardise(band.T, "columns").T, table)
    # Subtracting the minimum, not the mean, makes a constant column exactly 0.
    lowest = np.fmin.reduce(table).astype(np.float64)
    span = np.fmax.reduce(table) - lowest
    divisor = np.where(span > 0, span, 1)
    values = in_bands(lambda band: (band - lowest) / divisor, table)
    bands = np.array_split(values, min(values.size // _BAND + 1, len(values)))
    counts = np.maximum(sum((~np.isnan(band)).sum(axis=0) for band in bands), 1)
    means = sum(np.nansum(band, axis=0) for band in bands) / counts
    squares = sum(np.nansum((band - means) ** 2, axis=0) for band in bands)
    deviations = np.where(span > 0, np.sqrt(squares / counts), 1)
    for band in bands:
        band -= means
        band /= deviations
    return values


def reorder(table: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Return a copy of the table, with its rows and columns in these orders."""
    sources = np.broadcast_to(rows[:, np.newaxis], table.shape)
    return in_bands(
        lambda band: table[band[:, 0]].take(columns, 1), sources, table.dtype.type
    )


def value_range(table: np.ndarray) -> tuple[float, float]:
    """Return the lowest and highest finite value, or else zeros."""
    ends = np.fmin.reduce(table, None), np.fmax.reduce(table, None)
    if np.isinf(ends).any():
        return value_range(np.where(np.isinf(table), np.nan, table))
    return (0.0, 0.0) if np.isnan(ends[0]) else (float(ends[0]), float(ends[1]))


def color_norm(
    table: np.ndarray, vmin: Any, vmax: Any, center: Any, robust: bool, scaled: bool
) -> Normalize:
    """Choose the values at the ends, and in the middle, of the colour map."""
    vmin, vmax, center = map(_finite, (vmin, vmax, center), ("vmin", "vmax", "center"))
    above, below = (
        -math.inf if vmin is None else vmin,
        math.inf if vmax is None else vmax,
    )
    if above > below:
        raise ValueError(f"vmin must be below vmax, but they are {vmin} and {vmax}.")
    if center is None and scaled and above < 0 < below:
        center = 0.0
    low, high = _robust_range(table) if robust else value_range(table)
    if center is None:
        low, high = low if vmin is None else vmin, high if vmax is None else vmax
        if low < high:
            return Normalize(low, high)
        if vmax is None or vmin == vmax:
            return Normalize(low, low + max(abs(low), 1))
        return Normalize(high - max(abs(high), 1), high)
    if not above < center < below:
        raise ValueError(f"center must be between vmin and vmax, but is {center}.")
    if vmin is not None and vmax is not None:
        return TwoSlopeNorm(center, vmin, vmax)
    reach = min(center - above, below - center)
    if reach == math.inf:
        reach = max(high - center, center - low) or max(abs(center), 1)
    return Normalize(center - reach, center + reach)


def _finite(value: Any, name: str) -> float | None:
    if value is not None and not math.isfinite(value := as_number(value, name)):
        raise ValueError(f"{name} must be finite, not {value}.")
    return value


def _robust_range(table: np.ndarray) -> tuple[float, float]:
    values = table.ravel()
    if values.size > _SAMPLE:
        values = values[np.random.default_rng(0).integers(values.size, size=_SAMPLE)]
    if len(values := values[np.isfinite(values)]):
        low = np.quantile(values, _TAIL, method="lower")
        high = np.quantile(values, 1 - _TAIL, method="higher")
        if low < high:
            return float(low), float(high)
    return value_range(table)


def cell_texts(values: Any, table: np.ndarray, X: Any) -> np.ndarray | None:
    """Return the text to print in each cell, as the argument `values` asks."""
    if values is False or (values is None and table.size > _FEW_CELLS):
        return None
    if table.size > _MOST_CELLS:
        raise ValueError(
            f"values can be printed in {_MOST_CELLS:,} cells, but X has {table.size:,}."
        )
    shown, pattern = table, values if isinstance(values, str) else None
    if not isinstance(values, str | bool | None):
        matched = align_columns(align(values, row_index(X), "values"), X)
        if (shown := as_array(matched, "values")).shape != table.shape:
            raise ValueError(
                f"values must be True, a format such as '.1f', or a table of shape "
                f"{table.shape}, but has shape {shown.shape}."
            )
    flat = shown.ravel()
    present = ~find_missing(flat)
    texts = np.full(flat.shape, "", object)
    if flat.dtype.kind == "f":
        texts[present] = _write_numbers(flat[present], pattern)
    else:
        texts[present] = [one_line(str(value)) for value in flat[present]]
    return texts.reshape(table.shape)


def _write_numbers(numbers: np.ndarray, pattern: str | None) -> list[str]:
    if pattern is None:
        largest = np.abs(numbers).max(initial=0)
        if largest >= 1e6 or 0 < largest < 0.01:
            pattern = ".2g"
        elif (numbers == numbers.round()).all():
            pattern = ".0f"
        else:  # three digits of the largest
            pattern = f"z.{2 if largest < 10 else 1 if largest < 100 else 0}f"
    try:
        listed = numbers.tolist()
        if pattern.endswith("d"):
            listed = list(map(round, listed))
        return [format(number, pattern).replace("-", MINUS) for number in listed]
    except ValueError:
        raise ValueError(
            f"values is {pattern!r}, which is not a format such as '.1f'."
        ) from None
