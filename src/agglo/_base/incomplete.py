"""Distances under `missing="pairwise"`, between rows that have missing values."""

import math
from collections.abc import Callable

import numpy as np

from agglo._base.checks import describe_non_finite, describe_place, in_bands
from agglo._base.limits import require_memory
from agglo._base.metrics import PAIRWISE_METRICS, scaling_power
from agglo._base.observations import Observations
from agglo._base.points import SAFE, check_range, safe_exponent
from agglo._base.ranks import sorting_order
from agglo._base.wording import count_of
from agglo._core.distance import from_incomplete
from agglo._core.runtime.threads import Team

# Pairs times columns in one call of the kernel, which takes a few milliseconds.
_WORK = 2**24
# Blocks are made taller only while there are enough to even out the threads' load.
_LEAST_BLOCKS = 32
# This many values are prepared at a time, or this many distances are held at a time.
_BAND = 2**17
# The kernel's copies take up to 24 bytes for each value, and a float64 table 8 more.
# Under Spearman's metric, each thread also needs 1 KB for each column.
_BYTES_PER_VALUE, _BYTES_PER_COLUMN = 32, 1024
# Under these metrics, a row whose values are all equal, or all zero, has no distance.
_DEGENERATE = {"correlation": "equal", "spearman": "equal", "cosine": "zero"}


class UndefinedDistance(ValueError):
    """One or two rows have too few values. `describe` can give them other names."""

    def __init__(
        self, message: str, rows: tuple[int, ...] = (), form: str = ""
    ) -> None:
        super().__init__(message)
        # The form is a template, with fields for the names and for `row` and `of`.
        self.rows, self._form = rows, form

    def describe(self, names: list[str], noun: str = "row", table: str = "") -> str:
        """Return the message, given a name for each of `rows`."""
        return self._form.format(*names, row=noun, of=table and f" of {table}")


class IncompleteRows:
    """The distances of rows on the columns that they share, with `ScipyMetric`'s API.

    The distances are scaled by 2 ** exponent. The rows are taken in the given `order`.
    An undefined distance raises an error, or is NaN if `keeps_nan` is true.
    """

    def __init__(
        self,
        given: Observations,
        team: Team,
        order: np.ndarray | None = None,
        keeps_nan: bool = False,
    ) -> None:
        self.given, self.kind = given, str(given.metric)
        self.order, self.keeps_nan = order, keeps_nan
        (n, d), strip = given.values.shape, from_incomplete.STRIP_ROWS
        need = _BYTES_PER_VALUE * (n + strip) * d
        need += (self.kind == "spearman") * _BYTES_PER_COLUMN * d * team.size
        require_memory(need, "Comparing rows with missing values", "Use a sample.")
        shift = self._check()
        self.exponent = shift * (scaling_power(self.kind) or 0)
        rows = given.values if order is None else given.values[order]
        if shift or rows.dtype != np.float64:
            rows = in_bands(lambda band: np.ldexp(band, shift, dtype=float), rows)
        self.kernel = from_incomplete.FromIncomplete(
            rows, PAIRWISE_METRICS.index(self.kind)
        )
        height = _whole_strips(_BAND // d)

        def pack(piece: int) -> None:
            top, bottom = piece * height, min((piece + 1) * height, n)
            is_ranked = self.kind == "spearman"
            ascending = sorting_order(rows[top:bottom]) if is_ranked else None
            self.kernel.pack(top, bottom, ascending)

        team.each(pack, math.ceil(n / height))
        self.width = _whole_strips(_WORK // (strip * d))

    def condense(self, out: np.ndarray, team: Team, share: float) -> None:
        """Write the condensed matrix into `out`, in that `share` of the call's time."""
        n, d = self.given.values.shape
        # Tall blocks keep two threads from waiting for the same new page of `out`.
        height = _whole_strips(min(4 * _WORK // (n * d), n // _LEAST_BLOCKS))
        across = math.ceil(n / self.width)

        def write(piece: int) -> None:
            top = piece // across * height
            if (left := top + piece % across * self.width) < n:
                block = top, min(top + height, n), left, min(left + self.width, n)
                self._refuse(self.kernel.write(*block, out, True))
                team.done = share * (1 - (1 - top / n) ** 2)

        team.each(write, math.ceil(n / height) * across)

    def each_band(
        self, use: Callable[[int, np.ndarray], None], team: Team, split: int = 0
    ) -> None:
        """Call `use` with each band's first row and its distances to all rows.

        With a `split`, the rows after it are compared only with those before it, and
        are numbered from 0.
        """
        n, d = self.given.values.shape
        count = split or n
        height = _whole_strips(min(_WORK // d, _BAND) // count)

        def visit(piece: int) -> None:
            top = split + piece * height
            bottom, parts = min(top + height, n), []
            for left in range(0, count, self.width):
                right = min(left + self.width, count)
                parts.append(part := np.empty((bottom - top, right - left)))
                block = top, bottom, left, right
                self._refuse(self.kernel.write(*block, part.ravel(), False))
            use(top - split, parts[0] if len(parts) == 1 else np.hstack(parts))
            team.done = top / n

        team.each(visit, math.ceil((n - split) / height))

    def paired(self, first: np.ndarray, second: np.ndarray, team: Team) -> np.ndarray:
        """Return the distance of each row in `first` from that in `second`."""
        first, second = (np.ascontiguousarray(x, np.intc) for x in (first, second))
        found, step = np.empty(len(first)), 8 * _BAND // self.given.values.shape[1] + 1

        def measure(piece: int) -> None:
            part = slice(piece * step, (piece + 1) * step)
            self.kernel.paired(first[part], second[part], found[part])

        team.each(measure, math.ceil(len(found) / step))
        for at in np.flatnonzero(np.isnan(found))[:1]:
            self._refuse((first[at], second[at]))
        return found

    def _check(self) -> int:
        """Refuse infinity and rows that have no distance. Return a safe exponent."""
        given, rows = self.given, self.given.values
        lowest, highest = np.fmin.reduce(rows, axis=1), np.fmax.reduce(rows, axis=1)
        largest = float(np.fmax.reduce(np.fmax(-lowest, highest), initial=0))

        def place_of_largest() -> tuple[int, int]:
            return divmod(int(np.nanargmax(np.abs(rows))), rows.shape[1])

        if largest == math.inf:
            at = place_of_largest()
            raise ValueError(
                describe_non_finite(largest, given.name, at, given.columns)
            )
        if not self.keeps_nan:
            self._refuse_rows(np.isnan(lowest), "missing")
            self._refuse_rows(*_degenerate(lowest, highest, self.kind))
        if self.kind in _DEGENERATE:
            return 0  # the kernel scales each row
        sizes = np.abs(rows)
        tiniest = float(sizes.min(initial=math.inf, where=sizes > 0))
        shift = safe_exponent(largest, tiniest, SAFE // (scaling_power(self.kind) or 1))

        def name_largest() -> str:
            at = place_of_largest()
            return f"{rows[at]} at {describe_place(at, given.columns)}"

        check_range(tiniest, shift, self.kind, given.name, name_largest)
        return shift

    def _refuse_rows(self, flags: np.ndarray, how: str | None) -> None:
        if count := np.count_nonzero(flags):
            which = f"the {count:,} such {{row}}s" if count > 1 else "that {row}"
            raise self._error(
                f"for {{row}} {{0}}{{of}}, whose values are all {how}. Drop {which}"
                f"{'' if how == 'missing' else ' or choose another metric'}.",
                (int(flags.argmax()),),
            )

    def _refuse(self, pair: tuple[int, int] | None) -> None:
        """Raise an error if the kernel has found a pair that has no distance."""
        if pair is None or self.keeps_nan:
            return
        i, j = sorted(map(int, pair if self.order is None else self.order[list(pair)]))
        both = self.given.values[[i, j]]
        first, _ = both = both[:, ~np.isnan(both).any(axis=0)]
        how, shared = _DEGENERATE.get(self.kind), count_of(len(first), "value")
        if not len(first):
            why = "no value is present in both"
        elif how == "equal" and len(first) == 1:
            why = "only one value is present in both, and two are needed"
        else:
            is_first = (first == (first[0] if how == "equal" else 0)).all()
            why = (
                f"they overlap in {shared}, and those of {{row}} "
                f"{{{int(not is_first)}}} are all {how}"
            )
        raise self._error(
            f"between {{row}}s {{0}} and {{1}}{{of}}: {why}. Drop the {{row}}s that "
            "have the most missing values, or fill those values in.",
            (i, j),
        )

    def _error(self, rest: str, rows: tuple[int, ...]) -> UndefinedDistance:
        form, labels = f"The {self.kind} distance is undefined {rest}", self.given.index
        names = [str(row) for row in rows]
        if labels is not None and len(labels) == self.given.n:
            for at, label in enumerate(labels[list(rows)].tolist()):
                names[at] += "" if label == rows[at] else f" ({label!r})"
        message = form.format(*names, row="row", of=f" of {self.given.name}")
        return UndefinedDistance(message, rows, form)


def undefined_incomplete_rows(
    rows: np.ndarray, kind: str
) -> tuple[np.ndarray, str | None]:
    """Like `undefined_rows`, but ignore the missing values."""
    lowest, highest = np.fmin.reduce(rows, axis=1), np.fmax.reduce(rows, axis=1)
    flags, how = _degenerate(lowest, highest, kind)
    if how and (is_empty := np.isnan(lowest)).any():
        return flags | is_empty, f"{how} or missing"
    return flags, how


def _degenerate(
    lowest: np.ndarray, highest: np.ndarray, kind: str
) -> tuple[np.ndarray, str | None]:
    if (how := _DEGENERATE.get(kind)) is None:
        return np.zeros(len(lowest), bool), None
    return (lowest == highest) & ((lowest == 0) | (how == "equal")), how


def _whole_strips(rows: int) -> int:
    return max(rows // from_incomplete.STRIP_ROWS, 1) * from_incomplete.STRIP_ROWS
