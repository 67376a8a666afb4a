"""Rows made ready for the metrics that agglo computes."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from agglo._base.checks import (
    as_array,
    as_floats,
    check_finite,
    check_table,
    describe_place,
    in_bands,
)
from agglo._base.metrics import (
    BIT_METRICS,
    BOOLEAN_METRICS,
    MATRIX_BIT_METRICS,
    Metric,
    advice_on_missing,
    metric_name,
    minkowski_order,
    scaling_power,
)
from agglo._base.places import unit_vectors
from agglo._base.ranks import centred_ranks
from agglo._base.row_view import RowView
from agglo._base.sparse import SparseRows
from agglo._core.distance import scan
from agglo._core.runtime.threads import Team

_PLAIN_METRICS = (
    *("euclidean", "sqeuclidean", "cityblock", "chebyshev", "hamming"),
    *("canberra", "braycurtis", "cosine"),
)
# In the order of the enum in _core/distance/metrics.pxd.
FAST_METRICS = (
    *(*_PLAIN_METRICS, *BOOLEAN_METRICS, "seuclidean"),
    *("weighted euclidean", "weighted sqeuclidean", "weighted cityblock"),
    "haversine",
)
# These divide by the norm of each row, or by a sum over each pair of rows.
_NEED_NONZERO_ROWS = ("cosine", "correlation", "spearman", "jensenshannon")
_NEED_NONZERO_PAIRS = ("braycurtis", "dice", "sokalsneath")
_MAY_BE_UNDEFINED = {*_NEED_NONZERO_ROWS, *_NEED_NONZERO_PAIRS}
_MINKOWSKI = {1: "cityblock", 2: "euclidean", math.inf: "chebyshev"}
# Magnitudes from 2 ** -SAFE to 2 ** SAFE can be squared, weighted and summed.
SAFE = 400
_TINIEST, _LARGEST = 2.0**-SAFE, 2.0**SAFE
# Those squares can still be weighted by any factor from 1 / this to this.
_SAFE_WEIGHT = 2.0**100
# From this many values, a view is faster than a centred copy, which needs new memory.
_FEWEST_VIEWED = 2**14


class Points(NamedTuple):
    """Rows made ready for a fast metric. Distances are scaled by 2 ** exponent.

    Boolean rows are packed as bits. `weights` has each column's weight or variance.
    """

    rows: Any  # an array, or SparseRows
    metric: str
    exponent: int
    weights: np.ndarray | None = None

    @property
    def code(self) -> int:
        return FAST_METRICS.index(self.metric)

    @property
    def depth(self) -> int:
        """Count the steps of one distance: one per column, or per 64 Boolean ones."""
        if isinstance(self.rows, SparseRows):
            return self.rows.depth
        d = self.rows.shape[1]
        return math.ceil(d / 64) if self.rows.dtype == bool else d


def safe_exponent(largest: float, tiniest: float, safe: int = SAFE) -> int:
    """Return the power of two to scale by, so that squares do not overflow.

    It keeps small values as large as possible. The scaling is exact, so ties remain.
    """
    if largest <= 2.0**safe and tiniest >= 2.0**-safe:
        return 0
    return safe - math.frexp(largest)[1]


def as_floats_or_bits(
    values: ArrayLike, name: str, metric: Metric, wants_bits: bool
) -> np.ndarray:
    """Like `as_floats`, but return a table of zeros and ones as Boolean rows."""
    if wants_bits:
        array = as_array(values, name)
        if array.dtype.kind in "biu" and array.ndim == 2:
            bits = _as_booleans(array, metric_name(metric))
            if bits is not None:
                return bits
        if array.dtype.kind in "biuf":  # other types' errors name the table's columns
            values = array
    return as_floats(values, name)


def _as_booleans(rows: np.ndarray, kind: str) -> np.ndarray | None:
    """Return zeros and ones as Boolean rows. Jaccard reads any other value as a one."""
    if rows.dtype == bool:
        return np.ascontiguousarray(rows)
    if kind != "jaccard" and rows.size and rows.item(0) not in (0, 1):
        return None
    bits = np.not_equal(rows, 0, order="C")
    is_binary = kind == "jaccard" or np.count_nonzero(rows == 1) == np.count_nonzero(
        bits
    )
    return bits if is_binary else None


def simplify(kind: str, options: dict[str, Any]) -> tuple[str, dict[str, Any]]:
    """Drop weights of None, and give Minkowski's special cases their own names."""
    if options.get("w", 0) is None:
        options = {key: value for key, value in options.items() if key != "w"}
    if kind == "minkowski" and (special := _MINKOWSKI.get(minkowski_order(options))):
        return special, {key: value for key, value in options.items() if key != "p"}
    return kind, options


def _bit_points(rows: np.ndarray, kind: str) -> Points | None:
    if (bits := _as_booleans(rows, kind)) is None:
        return None
    # On zeros and ones, Bray-Curtis is Dice's distance.
    return Points(bits, "dice" if kind == "braycurtis" else kind, 0)


def _weighted_points(
    rows: np.ndarray, kind: str, options: dict[str, Any]
) -> Points | None:
    """Return None unless the option is clearly valid. SciPy then reports any fault."""
    if kind == "seuclidean" and len(rows) > 1:
        given = options.get("V")
        weights = column_variances(rows) if given is None else np.asarray(given)
    elif (kind := f"weighted {kind}") in FAST_METRICS:
        weights = np.asarray(options.get("w"))
    else:
        return None
    if weights.shape != rows.shape[1:] or weights.dtype.kind not in "biuf":
        return None
    weights = np.ascontiguousarray(weights, np.float64)
    used = weights if kind == "seuclidean" else weights[weights != 0]
    is_safe = used.size and 1 / _SAFE_WEIGHT <= used.min() <= used.max() <= _SAFE_WEIGHT
    return Points(rows, kind, 0, weights) if is_safe else None


def column_variances(rows: np.ndarray) -> np.ndarray:
    """Return the variances that seuclidean divides by, rounded as in SciPy."""
    return np.var(rows.astype(np.float64, copy=False), axis=0, ddof=1)


def unchecked_points(
    rows: np.ndarray, kind: str, options: dict[str, Any], columns: Any = None
) -> Points | None:
    """Make rows ready for a fast metric. As in SciPy, distances may be NaN or inf.

    `rows` come from `as_floats_or_bits`, and are not empty.
    """
    kind, options = simplify(kind, options)
    if options or kind == "seuclidean":
        return _weighted_points(rows, kind, options)
    if kind in BIT_METRICS and (points := _bit_points(rows, kind)):
        return points
    if kind == "correlation":
        is_viewed = rows.size >= _FEWEST_VIEWED
        centred = RowView(rows).centred() if is_viewed else in_bands(_centre, rows)
        return Points(centred, "cosine", 0)
    if kind == "spearman":
        return Points(centred_ranks(rows), "cosine", 0)
    if kind == "haversine":
        return Points(unit_vectors(rows, "X", columns), kind, 0)
    return Points(rows, kind, 0) if kind in _PLAIN_METRICS else None


def prepare_rows(
    rows: np.ndarray,
    metric: Metric,
    options: dict[str, Any],
    team: Team,
    name: str = "y",
    columns: Any = None,
) -> Points | None:
    """Check rows from `as_floats_or_bits`, and make them ready for a fast metric.

    Unlike `unchecked_points`, this refuses undefined distances, and scales the rows.
    """
    check_table(rows, name)
    if callable(metric):  # it may handle missing values: its distances are checked
        return None
    if "missing" in options:  # `IncompleteRows` checks them
        return None
    if rows.dtype != bool:
        lowest, highest, tiniest, bad = scan.survey(rows.reshape(-1), team)
        if bad >= 0:
            check_finite(rows, name, columns, 0, advice_on_missing(metric_name(metric)))
        # A shortcut for the usual call, where the steps below take a tenth of the time.
        is_moderate = -_LARGEST <= lowest <= highest <= _LARGEST and tiniest >= _TINIEST
        if is_moderate and metric == "euclidean" and not options:
            return Points(rows, "euclidean", 0)
    kind, options = simplify(metric_name(metric), options)
    if not options and kind in _MAY_BE_UNDEFINED:
        refuse_undefined(*undefined_rows(rows, kind), kind, name)
    if not options and kind in MATRIX_BIT_METRICS and (bits := _bit_points(rows, kind)):
        return bits
    if kind == "spearman":
        return Points(centred_ranks(rows), "cosine", 0)
    if kind == "haversine":
        return Points(unit_vectors(rows, name, columns), kind, 0)
    power = scaling_power(kind) or 0
    exponent = safe_exponent(max(-lowest, highest), tiniest, SAFE // max(power, 1))
    if options or kind == "seuclidean":
        return None if exponent else _weighted_points(rows, kind, options)
    if kind in ("cosine", "correlation"):
        return Points(_directions(rows, kind, bool(exponent)), "cosine", 0)
    # Under Bray-Curtis, any pair's sums might cancel if there are negative values.
    if kind not in _PLAIN_METRICS or (kind == "braycurtis" and lowest < 0):
        return None
    if kind == "hamming":
        return Points(rows, kind, 0)

    def largest() -> str:
        place = divmod(int(np.abs(rows).argmax()), rows.shape[1])
        return f"{rows[place]} at {describe_place(place, columns)}"

    check_range(tiniest, exponent, kind, name, largest)
    return Points(
        np.ldexp(rows, exponent) if exponent else rows, kind, power * exponent
    )


def check_range(
    tiniest: float, exponent: int, kind: str, name: str, largest: Callable[[], str]
) -> None:
    """Refuse values that would underflow on scaling. `largest` names the largest."""
    least = 2.0**-450 if kind in ("euclidean", "sqeuclidean") else 2.0**-970
    if exponent < 0 and math.ldexp(tiniest, exponent) < least:
        raise ValueError(
            f"{name} has {largest()}, and values as small as {tiniest}. This range is "
            "too wide to compute with. If the large value marks a missing value, drop "
            "or fill it."
        )


def undefined_rows(rows: np.ndarray, kind: str) -> tuple[np.ndarray, str | None]:
    """Flag the rows that have an undefined distance, and say what their values are.

    The values are all "equal" or all "zero". It is None if the metric has no such rows.
    """
    if kind in ("correlation", "spearman"):
        return np.asarray((rows == rows[:, :1]).all(axis=1)), "equal"
    if kind not in _MAY_BE_UNDEFINED:
        return np.zeros(len(rows), bool), None
    is_zero = ~np.asarray(rows.any(axis=1))
    return is_zero & (kind in _NEED_NONZERO_ROWS or is_zero.sum() > 1), "zero"


def refuse_undefined(flags: np.ndarray, how: str | None, kind: str, name: str) -> None:
    """Raise an error if `undefined_rows` has flagged any."""
    if not len(found := np.flatnonzero(flags)):
        return
    if kind in _NEED_NONZERO_PAIRS:
        where = f"between rows {found[0]} and {found[1]}"
    else:
        where = f"for row {found[0]}"
    advice = f"the {len(found):,} such rows" if len(found) > 1 else "that row"
    raise ValueError(
        f"The {kind} distance is undefined {where} of {name}, whose values are all "
        f"{how}. Drop {advice} or choose another metric."
    )


def _directions(rows: np.ndarray, kind: str, rescale: bool) -> np.ndarray:
    """Return rows whose cosine distances are those of `kind`."""
    if rescale:
        rows = np.ldexp(rows, -np.frexp(np.abs(rows).max(axis=1, keepdims=True))[1])
    return in_bands(_centre, rows) if kind == "correlation" else rows


def unit_rows(rows: np.ndarray, shrinking: float = 1) -> np.ndarray:
    """Return rows of length 1, whose squared distances are twice the cosine ones.

    Squared lengths and distances are then divided by `shrinking`.
    """

    def shorten(band: np.ndarray) -> np.ndarray:
        squares = np.einsum("ij,ij->i", band, band, dtype=float)
        return band / np.sqrt(shrinking * squares)[:, None]

    return in_bands(shorten, rows)


def _centre(rows: np.ndarray) -> np.ndarray:
    """Subtract each row's mean, as SciPy does.

    NumPy adds up a contiguous row pairwise, in an order that depends on length alone.
    """
    rows = np.ascontiguousarray(rows, np.float64)
    return rows - rows.sum(axis=1, keepdims=True) / rows.shape[1]
