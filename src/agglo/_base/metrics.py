"""The names of metrics, and rows made ready for those that agglo computes."""

import math
from collections.abc import Callable
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from agglo._base.checks import check_finite, check_table, describe_place, in_bands
from agglo._core.distance import scan
from agglo._core.runtime.threads import Team

Metric = str | Callable[..., float]

BOOLEAN_METRICS = (
    "jaccard",
    "dice",
    "rogerstanimoto",
    "russellrao",
    "sokalsneath",
    "yule",
)
# In the order of the enum in _core/metrics.pxd.
FAST_METRICS = (
    *("euclidean", "sqeuclidean", "cityblock", "chebyshev", "hamming"),
    *("canberra", "braycurtis", "cosine", *BOOLEAN_METRICS),
)


class _Facts(NamedTuple):
    """What is known of one of SciPy's metrics."""

    aliases: str = ""
    # A distance grows by s ** power when the rows grow by s. None if rows that are
    # scaled would give another distance altogether.
    power: int | None = None
    options: tuple[str, ...] = ("w",)


_METRICS = {
    "braycurtis": _Facts("", 0),
    "canberra": _Facts("", 0),
    "chebyshev": _Facts("chebychev cheby cheb ch", 1),
    "cityblock": _Facts("cblock cb c manhattan l1", 1),
    "correlation": _Facts("co", 0, ("w", "centered")),
    "cosine": _Facts("cos", 0),
    "dice": _Facts(),
    "euclidean": _Facts("euclid eu e l2", 1),
    "hamming": _Facts("matching hamm ha h"),
    "jaccard": _Facts("jacc ja j"),
    "jensenshannon": _Facts("js", 0, ()),
    "mahalanobis": _Facts("mahal mah", 0, ("VI",)),
    "minkowski": _Facts("mi m pnorm", 1, ("p", "w")),
    "rogerstanimoto": _Facts(),
    "russellrao": _Facts(),
    "seuclidean": _Facts("se s", 0, ("V",)),
    "sokalsneath": _Facts(),
    "sqeuclidean": _Facts("sqe sqeuclid", 2),
    "yule": _Facts(),
}
_NAMES = {
    alias: name
    for name, facts in _METRICS.items()
    for alias in (name, *facts.aliases.split())
}
_MINKOWSKI = {1: "cityblock", 2: "euclidean", math.inf: "chebyshev"}
# Magnitudes from 2 ** -SAFE to 2 ** SAFE can be squared, weighted and summed.
SAFE = 400


class Points(NamedTuple):
    """Rows made ready for a fast metric. Distances come out 2 ** exponent too large."""

    rows: np.ndarray
    metric: str
    exponent: int

    @property
    def code(self) -> int:
        return FAST_METRICS.index(self.metric)


def metric_name(metric: Metric) -> str:
    """Return SciPy's full name for a metric, or the name of a function."""
    if isinstance(metric, str):
        return _NAMES.get(metric) or _NAMES.get(name := metric.lower(), name)
    if not callable(metric):
        raise ValueError(f"metric must be a name or a function, not {metric!r}.")
    return getattr(metric, "__name__", "a function")


def scaling_power(kind: str) -> int | None:
    """Return the power of s by which a distance grows when the rows grow by s."""
    return _METRICS[kind].power if kind in _METRICS else None


def check_options(kind: str, options: dict[str, Any]) -> None:
    """Refuse what a named metric does not take, such as a misspelt argument."""
    if kind not in _METRICS:  # SciPy's other versions have a few more
        return
    taken = _METRICS[kind].options
    if unknown := sorted(options.keys() - set(taken)):
        raise TypeError(
            f"Got the unexpected arguments {unknown}, which metric {kind!r} does not "
            f"take. It takes {' and '.join(taken) or 'no options'}."
        )


def minkowski_order(options: dict[str, Any]) -> float:
    """Return the option `p`."""
    if not isinstance(p := options.get("p", 2), Real) or not float(p) > 0:
        raise ValueError(f"p must be a positive number, not {p!r}.")
    return float(p)


def safe_exponent(largest: float, tiniest: float, safe: int = SAFE) -> int:
    """Return the power of two to scale by, so that squares do not overflow.

    It leaves small values as much room as it can. It is exact, and changes no tie.
    """
    if largest <= 2.0**safe and tiniest >= 2.0**-safe:
        return 0
    return safe - math.frexp(largest)[1]


def prepare_rows(
    rows: np.ndarray,
    metric: Metric,
    options: dict[str, Any],
    team: Team,
    name: str = "y",
    columns: Any = None,
) -> Points | None:
    """Check rows from `as_floats`, and make them ready if the metric is a fast one."""
    check_table(rows, name)
    if callable(metric):  # it may handle missing values: its distances are checked
        return None
    lowest, highest, tiniest, bad = scan.survey(rows.reshape(-1), team)
    if bad >= 0:
        check_finite(rows, name, columns)
    kind = metric_name(metric)
    if options.get("w", 0) is None:
        options = {key: value for key, value in options.items() if key != "w"}
    if kind == "minkowski" and options.keys() <= {"p"}:
        kind, options = _MINKOWSKI.get(minkowski_order(options), kind), {}
    if options or (kind not in FAST_METRICS and kind != "correlation"):
        return None
    if kind in ("braycurtis", "dice", "sokalsneath"):
        _check_one_zero_row(rows, kind, name)
    if kind in BOOLEAN_METRICS:
        is_boolean = kind == "jaccard" or (lowest >= 0 and highest <= 1 <= tiniest)
        return Points((rows != 0).astype(np.float32), kind, 0) if is_boolean else None
    if kind == "hamming":
        return Points(rows, kind, 0)
    if kind == "braycurtis" and lowest < 0:  # then any pair's sums might cancel
        return None
    power = scaling_power(kind) or 0
    exponent = safe_exponent(max(-lowest, highest), tiniest, SAFE // max(power, 1))
    if kind in ("cosine", "correlation"):
        return Points(_directions(rows, kind, bool(exponent), name), "cosine", 0)
    least = 2.0**-450 if kind in ("euclidean", "sqeuclidean") else 2.0**-970
    if exponent < 0 and math.ldexp(tiniest, exponent) < least:
        place = divmod(int(np.abs(rows).argmax()), rows.shape[1])
        raise ValueError(
            f"{name} has {rows[place]} at {describe_place(place, columns)}, and values "
            f"as small as {tiniest}: too wide a range to compute with. If the large "
            "one marks a missing value, drop or fill it."
        )
    return Points(
        np.ldexp(rows, exponent) if exponent else rows, kind, power * exponent
    )


def _check_one_zero_row(rows: np.ndarray, kind: str, name: str) -> None:
    if len(zero := np.flatnonzero(~rows.any(axis=1))) > 1:
        raise ValueError(
            f"The {kind} distance is undefined between rows {zero[0]} and {zero[1]} of "
            f"{name}, whose values are all zero. Drop them or choose another metric."
        )


def undefined_rows(rows: np.ndarray, kind: str) -> np.ndarray:
    """Return the rows that have no direction, if the metric `kind` needs one."""
    if kind not in ("correlation", "cosine"):
        return np.empty(0, np.intp)
    varied = rows != rows[:, :1] if kind == "correlation" else rows
    return np.flatnonzero(~varied.any(axis=1))


def _directions(rows: np.ndarray, kind: str, rescale: bool, name: str) -> np.ndarray:
    """Return rows whose cosine distances are those of `kind`."""
    if rescale:
        rows = np.ldexp(rows, -np.frexp(np.abs(rows).max(axis=1, keepdims=True))[1])
    centred = kind == "correlation"
    if len(undefined := undefined_rows(rows, kind)):
        raise ValueError(
            f"The {kind} distance is undefined for row {undefined[0]} of {name}, "
            f"whose values are all {'equal' if centred else 'zero'}. "
            "Drop that row or choose another metric."
        )
    return in_bands(_centre, rows) if centred else rows


def unit_rows(rows: np.ndarray, shrinking: float = 1) -> np.ndarray:
    """Return rows of length 1, whose squared distances are twice the cosine ones.

    Squared lengths and distances are then divided by `shrinking`.
    """

    def shorten(band: np.ndarray) -> np.ndarray:
        squares = np.einsum("ij,ij->i", band, band, dtype=float)
        return band / np.sqrt(shrinking * squares)[:, None]

    return in_bands(shorten, rows)


def _centre(rows: np.ndarray) -> np.ndarray:
    rows = rows.astype(np.float64, copy=False)
    return rows - rows.mean(axis=1, keepdims=True)
