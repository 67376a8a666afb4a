"""The metrics that SciPy or a user's function computes."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from agglo._base.metrics import (
    BOOLEAN_METRICS,
    SAFE,
    Metric,
    metric_name,
    minkowski_order,
    scaling_power,
)
from agglo._core.runtime.threads import Team

# Pairs times columns in one call of SciPy, which Ctrl-C cannot interrupt.
_WORK = 2**22


def scale_for_scipy(
    rows: np.ndarray, metric: Metric, options: dict[str, Any]
) -> tuple[np.ndarray, int]:
    """Scale rows whose powers would leave float64; give `Points.exponent` too."""
    kind = metric_name(metric)
    order = max(minkowski_order(options), 2) if kind == "minkowski" else 2
    order *= 2 if kind in ("cosine", "correlation") else 1  # a product of squares
    has_own_scale = (
        callable(metric)
        or kind in (*BOOLEAN_METRICS, "hamming")
        or any(options.get(name) is not None for name in ("V", "VI"))
    )
    if has_own_scale or order == math.inf:
        return rows, 0
    size = math.frexp(max(-float(rows.min()), float(rows.max())))[1]
    if -SAFE <= size * order <= 960 - order:
        return rows, 0
    # As large as is safe, which leaves the most room for small differences.
    exponent = math.floor(960 / order) - 1 - size
    return np.ldexp(rows, exponent, dtype=np.float64), scaling_power(kind) * exponent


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
    if kind == "mahalanobis" and np.shape(options["VI"]) != (d := rows.shape[1], d):
        raise ValueError(
            f"VI must have shape {(d, d)}, for {d} columns, "
            f"but has shape {np.shape(options['VI'])}."
        )
    return options


def scipy_condense(
    rows: np.ndarray,
    metric: Metric,
    options: dict[str, Any],
    out: np.ndarray,
    team: Team,
    share: float,
) -> None:
    """Write what `pdist` gives into `out`, a piece at a time so that Ctrl-C works."""
    from scipy.spatial.distance import cdist, pdist

    rows = rows.astype(np.float64, copy=False).view()
    rows.flags.writeable = False
    options = scipy_options(rows, metric, options)
    kind, (n, d) = metric_name(metric), rows.shape
    pairs = max(_WORK // (d * d if kind == "mahalanobis" else d), 1)
    # A band of rows also computes a triangle that is not needed, so it stays short.
    band = min(max(pairs // n, 1), 32)

    def ask(function: Callable[..., np.ndarray], *tables: np.ndarray) -> np.ndarray:
        try:
            return function(*tables, metric if callable(metric) else kind, **options)
        except TypeError as error:
            if callable(metric) or not options:
                raise
            raise TypeError(
                f"metric {metric!r} does not take the options {sorted(options)} "
                "as given."
            ) from error

    def write(top: int, height: int, left: int, width: int) -> None:
        block = ask(cdist, rows[top : top + height], rows[left : left + width])
        for i, row in enumerate(block, top):
            skipped, place = max(i + 1 - left, 0), i * (2 * n - i - 3) // 2 - 1 + left
            out[place + skipped : place + len(row)] = row[skipped:]
        team.done = share * (1 - (1 - top / n) ** 2)

    def write_piece(piece: int) -> None:
        top, left = piece // across * band, piece % across * pairs
        if top + 1 + left < n:
            write(top, band, top + 1 + left, pairs)

    # SciPy loops over these in Python, and a user's function may not be safe to share.
    if callable(metric) or (kind in ("cosine", "correlation") and "w" in options):
        for top in range(n - 1):
            write(top, 1, top + 1, n)
            team.report(team.done)
    elif n * n <= pairs:
        out[:] = ask(pdist, rows)
    else:
        across = math.ceil(n / pairs)
        team.each(write_piece, math.ceil(n / band) * across)
