"""Metrics on rows of observations: the fast ones, and the rest through SciPy."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from agglo._base.checks import check_finite, check_table, in_bands
from agglo._core import scan
from agglo._core.team import Team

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
# Scaling the rows by s scales these distances by s to this power, and others by s.
_POWERS = {
    "sqeuclidean": 2,
    **dict.fromkeys(["canberra", "braycurtis", "cosine", "correlation"], 0),
    **dict.fromkeys(["jensenshannon", "seuclidean", "mahalanobis"], 0),
}
_ALIASES = {
    "chebyshev": "chebychev cheby cheb ch",
    "cityblock": "cblock cb c",
    "correlation": "co",
    "cosine": "cos",
    "euclidean": "euclid eu e",
    "hamming": "matching hamm ha h",
    "jaccard": "jacc ja j",
    "mahalanobis": "mahal mah",
    "minkowski": "mi m pnorm",
    "seuclidean": "se s",
    "sqeuclidean": "sqe sqeuclid",
}
_NAMES = {alias: name for name, short in _ALIASES.items() for alias in short.split()}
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
    if callable(metric):
        return getattr(metric, "__name__", "a function")
    if not isinstance(metric, str):
        raise ValueError(f"metric must be a name or a function, not {metric!r}.")
    return _NAMES.get(name := metric.lower(), name)


def safe_exponent(largest: float, tiniest: float, safe: int = SAFE) -> int:
    """Return the power of two to scale by, so that squares neither overflow nor vanish.

    Such scaling is exact, so it changes no tie.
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
    lowest, highest, tiniest, bad = scan.survey(rows.reshape(-1), team)
    if bad >= 0:
        check_finite(rows, name, columns)
    kind = metric_name(metric)
    if kind == "minkowski" and options.keys() <= {"p"}:
        kind, options = _MINKOWSKI.get(float(options.get("p", 2)), kind), {}
    if options or callable(metric) or kind not in (*FAST_METRICS, "correlation"):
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
    power = _POWERS.get(kind, 1)
    exponent = safe_exponent(max(-lowest, highest), tiniest, SAFE // max(power, 1))
    if kind in ("cosine", "correlation"):
        return Points(_directions(rows, kind, bool(exponent), name), "cosine", 0)
    return Points(
        np.ldexp(rows, exponent) if exponent else rows, kind, power * exponent
    )


def _check_one_zero_row(rows: np.ndarray, kind: str, name: str) -> None:
    if len(zero := np.flatnonzero(~rows.any(axis=1))) > 1:
        raise ValueError(
            f"The {kind} distance is undefined between rows {zero[0]} and {zero[1]} of "
            f"{name}, whose values are all zero. Drop them or choose another metric."
        )


def _directions(rows: np.ndarray, kind: str, rescale: bool, name: str) -> np.ndarray:
    """Return rows whose cosine distances are those of `kind`."""
    if rescale:
        rows = np.ldexp(rows, -np.frexp(np.abs(rows).max(axis=1, keepdims=True))[1])
    centred = kind == "correlation"
    defined = (rows != rows[:, :1] if centred else rows).any(axis=1)
    if not defined.all():
        raise ValueError(
            f"The {kind} distance is undefined for row {np.argmin(defined)} of {name}, "
            f"whose values are all {'equal' if centred else 'zero'}. "
            "Drop that row or choose another metric."
        )
    return in_bands(_centre, rows) if centred else rows


def _centre(rows: np.ndarray) -> np.ndarray:
    rows = rows.astype(np.float64, copy=False)
    return rows - rows.mean(axis=1, keepdims=True)


def scale_for_scipy(
    rows: np.ndarray, metric: Metric, options: dict[str, Any]
) -> tuple[np.ndarray, int]:
    """Bring rows whose powers would leave float64 near 1; give `Points.exponent`."""
    kind = metric_name(metric)
    order = float(options.get("p", 2)) if kind == "minkowski" else 2
    exponent = -math.frexp(max(-float(rows.min()), float(rows.max())))[1]
    has_own_scale = (
        callable(metric)
        or kind in (*BOOLEAN_METRICS, "hamming")
        or any(options.get(name) is not None for name in ("V", "VI"))
    )
    if has_own_scale or order == math.inf or abs(exponent) * order <= SAFE:
        return rows, 0
    return np.ldexp(rows, exponent, dtype=np.float64), _POWERS.get(kind, 1) * exponent


def scipy_options(
    rows: np.ndarray, metric: Metric, options: dict[str, Any]
) -> dict[str, Any]:
    """Add the options that `pdist` would estimate from all the rows."""
    kind = metric_name(metric)
    if kind == "seuclidean" and options.get("V") is None:
        variances = np.var(rows, axis=0, ddof=1, dtype=np.float64)
        if not variances.all():
            raise ValueError(
                f"The seuclidean distance is undefined: column {np.argmin(variances)} "
                "is constant. Drop that column."
            )
        return options | {"V": variances}
    if kind == "mahalanobis" and options.get("VI") is None:
        try:
            if len(rows) <= rows.shape[1]:
                raise np.linalg.LinAlgError
            inverse = np.linalg.inv(np.atleast_2d(np.cov(rows.T)))
        except np.linalg.LinAlgError:
            raise ValueError(
                "The mahalanobis distance is undefined: the covariance matrix is "
                "singular. Drop columns that are constant or follow from the others, "
                "use more rows than columns, or pass VI."
            ) from None
        return options | {"VI": inverse.T.copy()}
    return options


def scipy_condense(
    rows: np.ndarray,
    metric: Metric,
    options: dict[str, Any],
    out: np.ndarray,
    team: Team,
    share: float,
) -> None:
    """Write what `pdist` gives into `out`, a few rows at a time so Ctrl-C works."""
    from concurrent.futures import ThreadPoolExecutor

    from scipy.spatial.distance import cdist, pdist

    rows = rows.astype(np.float64, copy=False).view()
    rows.flags.writeable = False
    options = scipy_options(rows, metric, options)
    n, d = rows.shape
    row_work = n * (d * d if metric_name(metric) == "mahalanobis" else d)
    band = 1 if callable(metric) else max(2**22 // row_work, 1)

    def ask(function: Callable[..., np.ndarray], *tables: np.ndarray) -> np.ndarray:
        try:
            return function(*tables, metric, **options)
        except TypeError as error:
            if callable(metric) or not options:
                raise
            raise TypeError(
                f"metric {metric!r} does not take the options {sorted(options)} "
                "as given."
            ) from error

    def write_band(top: int) -> int:
        end = top * (2 * n - top - 1) // 2
        for i, row in enumerate(ask(cdist, rows[top : top + band], rows[top + 1 :])):
            out[end : (end := end + len(row) - i)] = row[i:]
        return end

    if band >= n:
        out[:] = ask(pdist, rows)
        return
    band = min(band, 32)  # each band also computes a triangle that is not needed
    # SciPy's own metrics release the GIL. A user's function may not be safe to share.
    is_shared = team.size > 1 and not callable(metric)
    pool = ThreadPoolExecutor(team.size)
    try:
        for end in (pool.map if is_shared else map)(write_band, range(0, n - 1, band)):
            team.report(share * end / len(out))
    finally:
        pool.shutdown(cancel_futures=True)
