"""Find the close pairs of sparse rows by prefix filtering (Bayardo and others 2007).

Each row's entries are sorted from the rarest column to the most common. Every entry
before the first column that two rows share adds to their distance. So each entry gets
a *key*, which is computed from the entries before it. Two rows can be close only if
their keys in some column add up to 0 or less. Few entries of common columns pass.
"""

import math

import numpy as np

from agglo._base.limits import require_memory
from agglo._base.sparse import SparseRows
from agglo._core.distance import from_sparse
from agglo._core.runtime.threads import Team

# Keys are rounded down to multiples of 1 / _STEPS. Their sums are then exact.
_STEPS = 2**29
# Far more than the relative rounding error of any distance, and than the absolute error
# of a cosine.
_MARGIN = 1e-9
_BATCH = 2**19  # candidates that are listed at a time
_BYTES_PER_ENTRY = 100


class PrefixPairs:
    """The pairs of `rows` within `limit`, which is under 1 for cosine and Jaccard.

    `source` has their distances. `work` counts the candidates of a whole search.
    """

    def __init__(
        self,
        rows: SparseRows,
        metric: str,
        source: from_sparse.FromSparse,
        limit: float,
        team: Team,
    ) -> None:
        n = len(rows)
        need = _BYTES_PER_ENTRY * (rows.size + n)
        require_memory(need, "An index of these sparse rows", "Use a sample.")
        self.source, self.limit, self.team = source, limit, team
        rows = _by_rarity(rows)
        keys = _keys(rows, metric, max(limit, 0))
        team.report(0)
        kept = np.flatnonzero(keys <= -keys.min())
        self.owners, keys = rows.owners[kept], keys[kept]
        # Sorted by column and then by key, an entry's candidates are one run.
        columns = rows.columns[kept].astype(np.int64) << 32
        order = np.argsort(columns + keys)
        postings, self.listed = (columns + keys)[order], self.owners[order]
        self.first, self.counts = np.empty_like(order), np.empty_like(order)
        self.first[order] = first = postings.searchsorted(columns[order] - 2**31)
        ends = postings.searchsorted((columns - keys)[order], "right")
        self.counts[order] = ends - first
        self.before = np.append(0, np.cumsum(self.counts))
        self.starts = self.owners.searchsorted(np.arange(n + 1))
        self.work = int(self.before[-1])

    def search(self, top: int, bottom: int, room: int) -> tuple[int, list[np.ndarray]]:
        """Search as `ClosePairs.search` does, but without the limit of `room`."""
        starts, parts = self.starts[top : bottom + 1], []
        before, done = self.before[starts], 0
        while done < len(starts) - 1:
            stop = max(before.searchsorted(before[done] + _BATCH) - 1, done + 1)
            parts.append(self._measure(slice(starts[done], starts[stop])))
            done = int(stop)
            self.team.report(self.team.done)
        found = [np.concatenate(column) for column in zip(*parts, strict=True)]
        return len(found[0]), found

    def _measure(self, entries: slice) -> tuple[np.ndarray, ...]:
        """Return the close pairs whose lower row has one of these entries."""
        counts = self.counts[entries]
        places = (self.first[entries] - (np.cumsum(counts) - counts)).repeat(counts)
        high = self.listed[places + np.arange(len(places))]
        low = self.owners[entries].repeat(counts)
        pairs = np.sort((low << 32 | high)[low < high])
        pairs = pairs[np.diff(pairs, prepend=-1) > 0]
        low, high = (pairs >> 32).astype(np.intc), (pairs & 2**32 - 1).astype(np.intc)
        distances = self.source.paired(low, high, self.team)
        is_close = distances <= self.limit
        return low[is_close], high[is_close], distances[is_close]


def can_filter(metric: str, limit: float) -> bool:
    """Say whether rows with no column in common may be further apart than the limit."""
    return metric not in ("cosine", "jaccard") or limit < 1 - 2 * _MARGIN


def _by_rarity(rows: SparseRows) -> SparseRows:
    """Number the columns from the rarest. Add a last column with a stored 0."""
    n, d = rows.shape
    ranks = np.empty(d, np.int32)
    ranks[np.argsort(rows.frequencies, kind="stable")] = np.arange(d)
    ends = rows.starts[1:]
    values = np.insert(rows.values, ends, 0)
    columns = np.insert(ranks[rows.columns], ends, d)
    starts = rows.starts + np.arange(n + 1)
    table = SparseRows(values, columns, starts, (n, d + 1)).to_scipy()
    table.sort_indices()
    return SparseRows(table.data, table.indices, starts, table.shape)


def _keys(rows: SparseRows, metric: str, limit: float) -> np.ndarray:
    """Return each entry's key, as a whole number under 2 ** 31 in size."""
    counts = rows.counts

    def earlier(shares: np.ndarray) -> np.ndarray:
        """Sum a row's shares before each entry, rounded down. Each counts at most 2."""
        steps = (np.minimum(shares, 2) * _STEPS).astype(np.int64)
        sums = np.cumsum(steps) - steps
        return (sums - sums[rows.starts[:-1]].repeat(counts)) / _STEPS

    with np.errstate(divide="ignore", over="ignore", under="ignore"):
        if metric == "jaccard":
            # Close rows differ in at most h / (2 - h) of their entries. And a share of
            # at most h of one row's entries is missing from the other row.
            sizes, limit = (counts - 1).repeat(counts), limit + _MARGIN
            before = np.arange(rows.size) - rows.starts[:-1].repeat(counts)
            keys = (before - limit / (2 - limit) * sizes) / counts.max()
            keys[before > limit * sizes] = 2
        elif metric == "cosine":
            # The cosine is at most the product of the lengths of the remaining entries.
            squares = rows.values**2
            squares /= np.add.reduceat(squares, rows.starts[:-1]).repeat(counts)
            left = np.maximum(1 - earlier(squares), 0) + _MARGIN
            keys = np.log(left) / math.log(1 - limit - _MARGIN) - 1
        else:
            sizes = np.abs(rows.values) if metric == "cityblock" else rows.values**2
            most = limit * limit if metric == "euclidean" else limit
            keys = earlier(sizes / max(most * (1 + _MARGIN), 1e-300)) - 0.5
    return np.floor(keys.clip(-1, 2) * _STEPS).astype(np.int64)
