"""The metrics that SciPy or a user's function computes."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from agglo._base.forms import condensed_index
from agglo._base.metrics import Metric, metric_name, minkowski_order, scaling_power
from agglo._base.points import SAFE, column_variances
from agglo._core.runtime.threads import Team

# Pairs times columns in one call of SciPy, which Ctrl-C cannot interrupt.
_WORK = 2**22
# A band of a condensed matrix also computes a triangle that is not needed.
_TALLEST_BAND = 32
# The functions that `agglo.patch` has replaced, by their full names.
ORIGINALS: dict[str, Callable[..., np.ndarray]] = {}


def scipy_pdist(rows: np.ndarray, metric: Metric, **options: Any) -> np.ndarray:
    """Call SciPy's own `pdist`, whether or not it is patched."""
    from scipy.spatial.distance import pdist

    return ORIGINALS.get("scipy.spatial.distance.pdist", pdist)(rows, metric, **options)


class ScipyMetric:
    """Distances to checked `rows`, computed a band at a time so that Ctrl-C works.

    The distances are scaled by 2 ** exponent. The scale is also safe for any `queries`.
    Options such as seuclidean's variances are estimated from the rows alone.

    With `as_scipy`, nothing is scaled, a constant column gives NaN, and a function gets
    the rows in their own type.
    """

    def __init__(
        self,
        rows: np.ndarray,
        metric: Metric,
        options: dict[str, Any],
        queries: np.ndarray | None = None,
        as_scipy: bool = False,
    ) -> None:
        kind, d = metric_name(metric), rows.shape[1]
        self.metric = metric if callable(metric) else kind
        tables = [rows] if queries is None else [rows, queries]
        shift, self.exponent = (
            (0, 0) if as_scipy else _choose_scale(tables, self.metric, options)
        )
        self.rows = _scaled(rows, shift, as_scipy and callable(metric))
        self.queries = self.rows if queries is None else _scaled(queries, shift)
        self.options = _estimate_options(self.rows, kind, options, as_scipy)
        # SciPy loops over these in Python, and a function may not be thread-safe.
        self.is_serial = callable(metric) or (
            kind in ("cosine", "correlation") and "w" in options
        )
        self.pairs = max(_WORK // (d * d if kind == "mahalanobis" else d), 1)
        self.band = 1 if self.is_serial else max(self.pairs // len(rows), 1)

    def block(self, queries: Any, rows: Any) -> np.ndarray:
        """Return the distances from some queries to some rows, given as indexes."""
        from scipy.spatial.distance import cdist

        tables = self.queries[queries], self.rows[rows]
        return cdist(*tables, self.metric, **self.options)

    def each_band(self, use: Callable[[int, np.ndarray], None], team: Team) -> None:
        """Call `use` with each band's first query and its distances to all rows."""
        n, count = len(self.rows), len(self.queries)

        def visit(piece: int) -> None:
            band = slice(top := piece * self.band, top + self.band)
            parts = [
                self.block(band, slice(left, left + self.pairs))
                for left in range(0, n, self.pairs)
            ]
            use(top, parts[0] if len(parts) == 1 else np.hstack(parts))
            team.done = top / count

        self._run(visit, math.ceil(count / self.band), team)

    def condense(self, out: np.ndarray, team: Team, share: float) -> None:
        """Write what `pdist` gives into `out`, in that `share` of the call's time."""
        n, band = len(self.rows), min(self.band, _TALLEST_BAND)
        across = math.ceil(n / self.pairs)

        def write(piece: int) -> None:
            top = piece // across * band
            if (left := top + 1 + piece % across * self.pairs) >= n:
                return
            block = self.block(slice(top, top + band), slice(left, left + self.pairs))
            for i, row in enumerate(block, top):
                skipped = max(i + 1 - left, 0)
                place = condensed_index(n, i, left)
                out[place + skipped : place + len(row)] = row[skipped:]
            team.done = share * (1 - (1 - top / n) ** 2)

        if n * n <= self.pairs and not self.is_serial:
            out[:] = scipy_pdist(self.rows, self.metric, **self.options)
        else:
            self._run(write, math.ceil(n / band) * across, team)

    def paired(self, first: np.ndarray, second: np.ndarray, team: Team) -> np.ndarray:
        """Return the distances of pairs of rows, which are sorted by the `first`."""
        found = np.empty(count := len(first))
        start = 0
        for i, degree in enumerate(np.bincount(first).tolist()):
            end = start + degree
            while start < end:
                part = slice(start, start := min(start + self.pairs, end))
                found[part] = self.block(slice(i, i + 1), second[part])[0]
                team.report(start / count)
        return found

    def _run(self, work: Callable[[int], None], count: int, team: Team) -> None:
        if not self.is_serial:
            team.each(work, count)
            return
        for piece in range(count):
            work(piece)
            team.report(team.done)


def _choose_scale(
    tables: list[np.ndarray], metric: Metric, options: dict[str, Any]
) -> tuple[int, int]:
    """Return the powers of two by which the rows, and so the distances, are scaled."""
    if callable(metric) or (power := scaling_power(metric)) is None:
        return 0, 0
    order = max(minkowski_order(options), 2) if metric == "minkowski" else 2
    order *= 2 if metric in ("cosine", "correlation") else 1  # a product of squares
    if order == math.inf or any(options.get(name) is not None for name in ("V", "VI")):
        return 0, 0
    size = math.frexp(max(max(-float(t.min()), float(t.max())) for t in tables))[1]
    # 2 ** 960 leaves room for a sum over the columns.
    if -SAFE <= size * order <= 960 - order:
        return 0, 0
    # Scale up as far as is safe, so that small differences do not underflow.
    shift = math.floor(960 / order) - 1 - size
    return shift, power * shift


def _scaled(rows: np.ndarray, shift: int, keep_type: bool = False) -> np.ndarray:
    """Return float64 rows that a user's function cannot change."""
    rows = rows if keep_type else rows.astype(np.float64, copy=False)
    rows = np.ldexp(rows, shift) if shift else rows.view()
    rows.flags.writeable = False
    return rows


def _estimate_options(
    rows: np.ndarray, kind: str, options: dict[str, Any], as_scipy: bool
) -> dict[str, Any]:
    """Add the options that `pdist` would estimate from all the rows."""
    if kind == "seuclidean" and options.get("V") is None:
        variances = column_variances(rows)
        if not (as_scipy or variances.all()):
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
                "singular. Drop columns that are constant or are linear combinations "
                "of others, use more rows than columns, or pass VI."
            ) from None
        return options | {"VI": inverse.T.copy()}
    if kind == "mahalanobis" and np.shape(options["VI"]) != (d := rows.shape[1], d):
        raise ValueError(
            f"VI must have shape {(d, d)}, for {d} columns, "
            f"but has shape {np.shape(options['VI'])}."
        )
    return options
