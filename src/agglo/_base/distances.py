"""Open rows or distances as a source for the kernels."""

import math
from collections.abc import Callable
from typing import Protocol, TypeVar

import numpy as np

from agglo._base.checks import in_bands
from agglo._base.forms import Range, check_distances, condensed_index
from agglo._base.incomplete import IncompleteRows
from agglo._base.limits import require_memory
from agglo._base.metrics import metric_name
from agglo._base.observations import Observations
from agglo._base.points import Points, prepare_rows, safe_exponent
from agglo._base.scipy_metrics import ScipyMetric
from agglo._base.sparse import SparseRows
from agglo._base.sparse_points import pack_sparse, prepare_sparse_rows
from agglo._core.distance import from_rows, from_sparse, precomputed, scan
from agglo._core.distance.source import Source
from agglo._core.runtime.threads import Team

# The progress bar assumes that computing the distances takes this share of a call.
_SHARE = 0.8
# A float64 copy of this many values, or 16 MB, is small enough not to matter.
_BLOCK_VALUES = 2**21


def open_stored(
    given: Observations,
    team: Team,
    squared: bool = False,
    negated: bool = False,
    found: Range | None = None,
) -> precomputed.Precomputed:
    """Check a condensed or square matrix, and read it in place.

    If the distances will be `squared`, refuse a range in which the squares would
    overflow or underflow. With `negated`, they may be negated similarities. A caller
    that has already `found` the range of the values saves a pass over them.
    """
    values, n = given.values, given.n
    flat = values if values.ndim == 1 else values.reshape(-1)
    lowest, highest, tiniest, _ = found = found or scan.survey(flat, team)
    clamp, symmetric = check_distances(values, n, found, team, given.name, negated)
    largest = highest if highest > -lowest else -lowest
    exponent = 0
    if squared or largest > 1e100:
        exponent = safe_exponent(largest, tiniest)
        if math.ldexp(tiniest, exponent) < (2.0**-500 if squared else 2.0**-1074):
            raise ValueError(
                f"The distances range from {tiniest} to {largest}. This range is too "
                "wide to compute with. Round the smallest distances to 0."
            )
    return precomputed.Precomputed(flat, n, exponent, clamp, symmetric)


class _Pass(Protocol):
    """Work that has read each distance once, and may have found their range."""

    @property
    def range(self) -> Range | None: ...


_Begun = TypeVar("_Begun", bound=_Pass)


def open_by_pass(
    given: Observations,
    team: Team,
    squared: bool,
    negated: bool,
    begin: Callable[[Source], _Begun],
) -> tuple[Source, _Begun]:
    """Like `open_stored`, but take the range from the pass that `begin` makes.

    `begin` is called again if the values need scaling or clamping.
    """
    begun = begin(precomputed.Precomputed(given.values.reshape(-1), given.n))
    found = begun.range
    if found and given.values.ndim == 2:
        # The lower triangle is checked against the upper one, but the diagonal is not.
        lowest, highest, _, bad = scan.survey(given.values.diagonal().copy(), team)
        lowest, highest = min(found[0], lowest), max(found[1], highest)
        found = (lowest, highest, *found[2:]) if bad < 0 else None
    source = open_stored(given, team, squared, negated, found)
    return source, begin(source) if source.is_corrected else begun


def _new_condensed(n: int, extra: int = 0) -> np.ndarray:
    """Allocate a condensed matrix, followed by some `extra` values."""
    if n < 2:
        raise ValueError("At least two observations are needed, but there is one.")
    require_memory(
        4 * n * n + 8 * extra,
        f"The distance matrix of {n:,} observations",
        "Use a sample, or a method and metric that need no matrix.",
    )
    return np.empty(n * (n - 1) // 2 + extra)


def pack(
    points: Points, team: Team, room: np.ndarray | None = None
) -> from_rows.FromRows | from_sparse.FromSparse:
    """Copy rows into the layout from which the kernels compute their distances."""
    if isinstance(points.rows, SparseRows):
        return pack_sparse(points, team)
    rows, weights = points.rows, points.weights
    return from_rows.FromRows(rows, points.code, team, None, weights, room)


def open_points(points: Points, team: Team, store: bool = False) -> Source:
    """Compute distances on demand, or all at once if asked to `store` them."""
    source: Source
    if store:
        source = precomputed.Precomputed(_condense(points, team), len(points.rows))
    else:
        source = pack(points, team)
    source.exponent = points.exponent
    return source


def _condense(points: Points, team: Team) -> np.ndarray:
    """Return the condensed matrix, without holding a large copy of the rows too."""
    n, depth = len(points.rows), points.depth
    if block := _rows_per_block(points):
        _condense_by_blocks(points, block, values := _new_condensed(n), team)
        return values
    pairs = n * (n - 1) // 2
    extra = from_rows.room_needed(n, depth) - pairs
    # The copy can use the part of the matrix that is not yet written.
    shares_room = 2 * extra < n * depth and not isinstance(points.rows, SparseRows)
    room = _new_condensed(n, extra if shares_room else 0)
    packed = pack(points, team, room if shares_room else None)
    packed.condense(values := room[:pairs], team, _SHARE)
    return values


def _rows_per_block(points: Points) -> int:
    """Count the rows to pack at a time, or 0 if a full copy is small enough."""
    n, d, band = len(points.rows), points.depth, from_rows.BAND_ROWS
    if n <= 3 * band or 2 * d < n or isinstance(points.rows, SparseRows):
        return 0
    block = max(_BLOCK_VALUES // (d * band), 1) * band
    return block if n > 3 * block else 0


def _condense_by_blocks(
    points: Points, block: int, out: np.ndarray, team: Team
) -> None:
    """Write the condensed matrix, with only two blocks of rows packed at a time."""
    n, band = len(points.rows), from_rows.BAND_ROWS
    for top in range(0, n - 1, block):
        # The pairs inside this block are computed with the next, which may be empty.
        for left in range(top + block, max(n, top + block + 1), block):
            order = np.r_[top : min(top + block, n), left : min(left + block, n)]
            packed = pack(points._replace(rows=points.rows.take(order, axis=0)), team)
            assert isinstance(packed, from_rows.FromRows)
            found, is_next = np.empty((band, len(order))), left == top + block
            for i in range(min(block, len(order) - 1)):
                start = i + 1 if is_next else block
                if i % band == 0:
                    packed.band(i, i if is_next else block, found, team)
                at = condensed_index(n, top + i, order[start])
                out[at : at + len(order) - start] = found[i % band, start:]
            del packed
        team.report(_SHARE * (1 - max(1 - (top + block) / n, 0) ** 2))


def as_points(given: Observations, team: Team) -> Points | None:
    """Check rows, and make them ready if their metric is a fast one."""
    if isinstance(given.values, SparseRows):
        return prepare_sparse_rows(given.values, str(given.metric), given.name)
    rows = given.values
    if rows.itemsize == 2:
        rows = in_bands(lambda band: band, rows, np.float32)
    return prepare_rows(
        rows, given.metric, given.options, team, given.name, given.columns
    )


def open_metric(
    given: Observations, team: Team, order: np.ndarray | None = None
) -> ScipyMetric | IncompleteRows:
    """Open rows for which `as_points` returned None. `order` can reorder them."""
    if "missing" in given.options and not callable(given.metric):
        return IncompleteRows(given, team, order)
    rows = given.values if order is None else given.values[order]
    return ScipyMetric(rows, given.metric, given.options)


def open_by_scipy(
    given: Observations, team: Team, squared: bool = False, negated: bool = False
) -> Source:
    """Compute and check all distances of rows for which `as_points` returned None.

    Only a function can give `negated` similarities. If a named metric is negative, its
    input was not valid for it.
    """
    values = _new_condensed(given.n)
    metric = open_metric(given, team)
    metric.condense(values, team, _SHARE)
    name = f"metric {metric_name(given.metric)!r}"
    stored = Observations(values, given.n, "precomputed", {}, name)
    source = open_stored(stored, team, squared, negated and callable(given.metric))
    source.exponent += metric.exponent
    return source


def as_source(given: Observations, team: Team) -> Source:
    """Check rows or distances, and open them. Only slow metrics store a matrix."""
    if given.are_distances:
        return open_stored(given, team)
    if points := as_points(given, team):
        return open_points(points, team)
    return open_by_scipy(given, team)


def condensed(given: Observations, team: Team) -> np.ndarray:
    """Return the checked float64 condensed distances of rows or distances."""
    source = as_source(given, team)
    if (
        isinstance(source, precomputed.Precomputed)
        and source.is_plain
        and not source.exponent
    ):
        return source.values
    values = _new_condensed(n := source.n)
    if isinstance(source, from_rows.FromRows | from_sparse.FromSparse):
        source.condense(values, team, 0)
    else:
        end = 0
        for i in range(n - 1):
            source.row(i, i + 1, values[end : (end := end + n - 1 - i)])
    return unscale(values, source.exponent)


def unscale(distances: np.ndarray, exponent: int) -> np.ndarray:
    """Divide by 2 ** exponent, in place."""
    if exponent and distances.size:
        with np.errstate(over="ignore", under="ignore"):
            np.ldexp(distances, -exponent, out=distances)
        if np.isinf(distances.max()) or np.isinf(distances.min()):
            raise ValueError(
                "The distances are too large for float64. Scale the data down."
            )
    return distances
