"""What k-means and k-medians return."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from agglo.partition.backend import Backend, unscale
from agglo.partition.driver import Run
from agglo.partition.groups import nearest
from agglo.tables.frames import column_names, select_columns

_SHOWN_CLUSTERS, _SHOWN_COLUMNS = 20, 10
# For each metric, what to call the method, its centres and what it sums.
_WORDS = {
    "euclidean": ("k-means", "means", "squares"),
    "cityblock": ("k-medians", "medians", "cityblock distances"),
    "cosine": ("Spherical k-means", "directions", "cosine distances"),
}


@dataclass(eq=False, repr=False)
class Partition:
    """Rows divided among k clusters, numbered from 0.

    Attributes
    ----------
    labels : ndarray of int32, shape (n,)
        Each row's cluster. For Dask input, a lazy collection aligned with it.
    centers : ndarray of float64, shape (k, d)
    sizes : ndarray of int64, shape (k,)
        The number of rows in each cluster.
    weights : ndarray, shape (k,)
        The total weight of each cluster. Without weights, it equals `sizes`.
    withinss : ndarray, shape (k,)
        Each cluster's weighted sum of squared distances to its centre. For
        k-medians, this and the other sums add cityblock distances instead, and for
        spherical k-means, cosine distances.
    totss : float
        That sum for the whole table as one cluster.
    n_iter : int
        The steps that the best start took over all the rows.
    converged : bool
        False if the run was stopped by `max_iter`. Each row has its nearest centre even
        then, but the centres are those of the step before.
    columns : list or None
        The column names of a DataFrame.
    metric : {"euclidean", "cityblock", "cosine"}
    """

    labels: Any
    centers: np.ndarray
    sizes: np.ndarray
    weights: np.ndarray
    withinss: np.ndarray
    totss: float
    n_iter: int
    converged: bool
    columns: list[Any] | None
    metric: str

    @classmethod
    def of(cls, table: Backend, run: Run) -> Self:
        """Describe where a run on `table` ended."""
        costs = unscale(run.costs, table.reach, table.cityblock)
        if table.metric == "cosine":
            costs /= 2
        return cls(
            run.labels,
            run.centres,
            run.sums.counts(),
            run.sums.weights(),
            costs[:-1],
            float(costs[-1]),
            run.n_iter,
            run.converged,
            None if table.columns is None else list(table.columns),
            table.metric,
        )

    @property
    def k(self) -> int:
        """The number of clusters."""
        return len(self.centers)

    @property
    def inertia(self) -> float:
        """The sum of `withinss`: what the method minimises."""
        return float(self.withinss.sum())

    @property
    def betweenss(self) -> float:
        """The sum between the clusters: `totss` minus `inertia`."""
        return max(self.totss - self.inertia, 0.0)

    def predict(self, X: Any, *, n_jobs: int | None = None) -> Any:
        """Return the cluster of each new row, lazily for Dask input.

        After a fit to a DataFrame, a DataFrame's columns are matched by name.
        """
        return nearest(self._match(X), self.centers, self.metric, n_jobs=n_jobs)

    def _match(self, X: Any) -> Any:
        names = column_names(X)
        if self.columns is None or names is None or names == self.columns:
            return X
        if missing := [name for name in self.columns if name not in names]:
            raise ValueError(f"X lacks columns that the fit used: {missing}.")
        return select_columns(X, self.columns)

    def _title(self) -> str:
        return _WORDS[self.metric][0]

    def __repr__(self) -> str:
        _, centres, sums = _WORDS[self.metric]
        names = self.columns or range(self.centers.shape[1])
        lines = [
            f"{self._title()} with {self.k} cluster{'s' * (self.k > 1)} of sizes "
            + _listed(map(str, self.sizes), ", "),
            "",
            f"Cluster {centres}:",
            *_tabulate(self.centers, names),
            "",
            f"Sum of {sums} within each cluster:",
            _listed(_figures(self.withinss), "  "),
        ]
        if self.totss > 0:
            lines.append(f"(between / total = {self.betweenss / self.totss:.1%})")
        if not self.converged:
            lines.append(
                f"Not converged: max_iter stopped it after {self.n_iter} steps."
            )
        return "\n".join(lines)


def _listed(items: Iterable[str], separator: str) -> str:
    texts = list(items)
    return separator.join(
        texts[:_SHOWN_CLUSTERS] + ["..."] * (len(texts) > _SHOWN_CLUSTERS)
    )


def _figures(values: np.ndarray) -> list[str]:
    """Format numbers in one style, with five significant digits for their range."""
    largest = np.abs(values).max()
    if largest and not 1e-4 < largest < 1e15:
        return [f"{value:.4e}" for value in values]
    scale = np.ptp(values) or largest or 1
    decimals = int(np.clip(4 - np.floor(np.log10(scale)), 0, 8))
    return [f"{value:.{decimals}f}" for value in values]


def _tabulate(centres: np.ndarray, names: Sequence[Any]) -> list[str]:
    k, d = centres.shape
    shown, places = centres[:_SHOWN_CLUSTERS], np.arange(min(d, _SHOWN_COLUMNS))
    if 2 * np.count_nonzero(shown) < shown.size:  # the first columns would show little
        peaks = np.abs(shown).max(axis=0)
        places = np.sort(np.argsort(-peaks, kind="stable")[:_SHOWN_COLUMNS])
    shown = shown[:, places]
    columns = [["", *map(str, range(len(shown)))]]
    for place, values in zip(places.tolist(), shown.T, strict=True):
        columns.append([str(names[place]), *_figures(values)])
    padded = [[cell.rjust(max(map(len, cells))) for cell in cells] for cells in columns]
    lines = ["  ".join(row) for row in zip(*padded, strict=True)]
    if shown.shape != (k, d):
        lines.append(f"... part of the {k} x {d} table in .centers")
    return lines
