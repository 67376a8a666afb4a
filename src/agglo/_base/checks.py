"""Check users' arguments, and turn them into arrays that are safe for the kernels."""

import operator
import reprlib
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from agglo._base.limits import require_memory
from agglo._core.distance import scan
from agglo._core.runtime.threads import Team
from agglo.tables.frames import column_names, library_of, to_numpy

# Large arrays are converted in bands of this many values, so that Ctrl-C works.
_BAND = 2**21
_FLOATS = (np.dtype(np.float64), np.dtype(np.float32))
_BRIEF = reprlib.Repr()
_BRIEF.maxstring = _BRIEF.maxother = 60


def as_floats(values: ArrayLike, name: str) -> np.ndarray:
    """Return `values` as a C-contiguous float32 or float64 array.

    An array that already has this form is not copied.
    """
    if type(values) is np.ndarray and _is_ready(values):
        return values
    array = as_array(values, name)
    if array.dtype.kind in "OUS":
        return _parse_numbers(array, name, column_names(values))
    if array.dtype.kind not in "biuf":
        raise ValueError(f"{name} must hold real numbers, not {array.dtype}.")
    dtype = np.float32 if array.dtype == np.float32 else np.float64
    return array if _is_ready(array) else in_bands(lambda band: band, array, dtype)


def as_array(values: Any, name: str) -> np.ndarray:
    """Return any library's values as a NumPy array of their own type."""
    if isinstance(values, np.ma.MaskedArray):
        return np.ma.filled(values.astype(np.float64), np.nan)
    if hasattr(values, "toarray"):
        raise ValueError(f"{name} is a sparse matrix. Pass {name}.toarray().")
    if library_of(values) is not None:
        return to_numpy(values, name)
    try:
        return np.asarray(values)
    except ValueError as error:
        raise ValueError(f"{name} must have rows of equal length: {error}") from None


def _is_ready(array: np.ndarray) -> bool:
    return (
        array.dtype in _FLOATS and (flags := array.flags).c_contiguous and flags.aligned
    )


def in_bands(
    convert: Callable[[np.ndarray], np.ndarray], array: np.ndarray, dtype: type = float
) -> np.ndarray:
    """Fill a new array of the same shape a few rows at a time, so that Ctrl-C works."""
    if array.size < _BAND:
        return np.array(convert(array), dtype=dtype, order="C")
    size = array.size * np.dtype(dtype).itemsize
    require_memory(size, "A floating-point copy of the input", "Use a sample.")
    result: np.ndarray = np.empty(array.shape, dtype)
    step = max(_BAND * len(array) // array.size, 1)
    for top in range(0, len(array), step):
        result[top : top + step] = convert(array[top : top + step])
    return result


def _parse_numbers(array: np.ndarray, name: str, columns: Any) -> np.ndarray:
    """Convert text and Python objects, or name the first that is not a number."""
    with suppress(TypeError, ValueError, OverflowError):
        return array.astype(np.float64, order="C")
    if array.ndim == 0:
        raise ValueError(
            f"{name} must be an array of numbers, but its type is "
            f"{type(array.item()).__name__}."
        )
    numbers = np.empty(array.shape)
    for index, value in np.ndenumerate(array):
        if isinstance(value, np.ndarray | list | tuple):
            whole = name if array.ndim == 1 else "that column"
            raise ValueError(
                f"{name} has a vector at {describe_place(index, columns)}, where a "
                f"number is needed. To make each vector a row, call numpy.stack on "
                f"{whole}."
            )
        try:
            # Recognise pandas' NA by its name, to avoid importing pandas.
            is_missing = value is None or type(value).__name__ == "NAType"
            numbers[index] = np.nan if is_missing else float(value)
        except (TypeError, ValueError, OverflowError):
            shown = _BRIEF.repr(value.item() if array.dtype.kind in "US" else value)
            raise ValueError(
                f"{name} has {shown} at {describe_place(index, columns)}, "
                "which is not a number."
            ) from None
    return numbers


def describe_place(index: tuple[int, ...], columns: Any = None) -> str:
    """Name a cell of a table, or a position in a vector."""
    if len(index) != 2:
        return f"position {', '.join(map(str, index))}"
    label = "" if columns is None else f" ({columns[index[1]]!r})"
    return f"row {index[0]}, column {index[1]}{label}"


def check_finite(
    rows: np.ndarray,
    name: str,
    columns: Any = None,
    first_row: int = 0,
    if_missing: str = "",
) -> float:
    """Refuse missing and infinite values; return the largest magnitude.

    `rows` comes from `as_floats`. If it is a chunk of a larger table, `first_row` is
    its offset. `if_missing` is added to the message about a missing value.
    """
    lowest, highest, _, bad = scan.survey(rows.reshape(-1), Team())
    if bad >= 0:
        row, *rest = map(int, np.unravel_index(bad, rows.shape))
        place = first_row + row, *rest
        message = describe_non_finite(value := rows.flat[bad], name, place, columns)
        raise ValueError(message + if_missing if np.isnan(value) else message)
    return max(-lowest, highest)


def describe_non_finite(
    value: float, name: str, place: tuple[int, ...], columns: Any = None
) -> str:
    """Return the error message for a missing or infinite value."""
    kind = "a missing value (NaN)" if np.isnan(value) else "infinity"
    return (
        f"{name} has {kind} at {describe_place(place, columns)}. Values must be "
        "finite: drop or fill it."
    )


def as_rows(X: ArrayLike, name: str = "X") -> np.ndarray:
    """Return a finite, non-empty table of observations, as `as_floats` does."""
    rows = as_floats(X, name)
    check_table(rows, name)
    check_finite(rows, name, column_names(X))
    return rows


def check_table(rows: Any, name: str) -> None:
    """Refuse an array that is not a table with at least one row and column."""
    if rows.ndim != 2:
        raise ValueError(
            f"{name} must be a 2-D table with a row for each observation, but has "
            f"shape {rows.shape}. For one variable, pass {name}.reshape(-1, 1)."
        )
    if 0 in rows.shape:
        raise ValueError(f"{name} is empty: its shape is {rows.shape}.")


def as_weights(weights: ArrayLike, n: int, name: str = "weights") -> np.ndarray:
    """Return one positive, finite float64 weight for each of `n` rows."""
    array = as_floats(weights, name).astype(np.float64, copy=False)
    if array.shape != (n,):
        raise ValueError(
            f"{name} must have one value for each of the {n} rows, "
            f"but has shape {array.shape}."
        )
    valid = (array > 0) & (array < np.inf)
    if not valid.all():
        row = int(np.argmin(valid))
        raise ValueError(
            f"{name} must be positive and finite, but row {row} has {array[row]}."
        )
    return array


def as_count(value: Any, name: str, least: int = 1, most: int | None = None) -> int:
    """Return a whole number from `least` to `most`."""
    try:
        count = operator.index(value)
    except TypeError:
        raise ValueError(f"{name} must be a whole number, not {value!r}.") from None
    if count < least or (most is not None and count > most):
        allowed = f"at least {least}" if most is None else f"from {least} to {most}"
        raise ValueError(f"{name} must be {allowed}, not {count}.")
    return count


def check_choice(value: Any, name: str, choices: tuple[str, ...]) -> None:
    """Refuse anything but one of the strings in `choices`."""
    if not isinstance(value, str) or value not in choices:
        listed = ", ".join(map(repr, choices))
        raise ValueError(f"{name} must be one of {listed}, not {value!r}.")
