"""How well a partition fits: silhouettes, and a comparison of several k."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from agglo._base import distances
from agglo._base.checks import as_count, as_floats, as_rows
from agglo._base.metrics import Metric, metric_name, prepare_rows, scipy_options
from agglo._base.work import start_team
from agglo._core.partition import widths
from agglo._core.team import Team
from agglo.partition.backend import refuse_dask
from agglo.partition.flat import kmeans
from agglo.partition.options import as_seed
from agglo.partition.products import open_in_bands


class _Clusters:
    """Rows sorted by cluster: `order` lists them, and `codes` follows it."""

    def __init__(self, labels: ArrayLike, n: int) -> None:
        values = np.asarray(labels)
        if values.shape != (n,):
            raise ValueError(
                f"labels must have one value for each of the {n} observations, "
                f"but has shape {values.shape}."
            )
        if values.dtype.kind in "fO":
            for row, text in enumerate(map(repr, values.tolist())):
                if text in ("nan", "None", "<NA>", "NaT"):
                    raise ValueError(f"labels has a missing value at row {row}.")
        if values.dtype.kind == "O":
            seen: dict[Any, int] = {}
            values = np.array([seen.setdefault(value, len(seen)) for value in values])
        _, codes, self.sizes = np.unique(
            values, return_inverse=True, return_counts=True
        )
        if len(self.sizes) < 2:
            raise ValueError(
                "A silhouette needs at least two clusters, but labels has one."
            )
        self.order = np.argsort(codes, kind="stable")
        self.codes = codes[self.order]
        self.starts = np.append(0, np.cumsum(self.sizes))


def _by_scipy(
    rows: np.ndarray, clusters: _Clusters, metric: Metric, options: Any, team: Team
) -> np.ndarray:
    """Do as `own_and_other` does, for a metric that only SciPy has."""
    from scipy.spatial.distance import cdist

    options, (n, d) = scipy_options(rows, metric, options), rows.shape
    rows, result = rows[clusters.order].astype(np.float64), np.empty((2, n))
    band = 1 if callable(metric) else max(2**19 // (n * d), 1)
    for top in range(0, n, band):
        block = cdist(rows[top : top + band], rows, metric, **options)
        np.fill_diagonal(block[:, top:], 0)
        if not (valid := (block > -1e-9) & (block < np.inf)).all():
            i, j = np.argwhere(~valid)[0]
            raise ValueError(
                f"Distances must be finite and not negative, but metric "
                f"{metric_name(metric)!r} gives {block[i, j]} for observations "
                f"{clusters.order[top + i]} and {clusters.order[j]}."
            )
        totals = np.add.reduceat(block, clusters.starts[:-1], axis=1)
        own = np.arange(len(block)), clusters.codes[top : top + band]
        result[0, top : top + band], totals[own] = totals[own], np.inf
        result[1, top : top + band] = (totals / clusters.sizes).min(axis=1)
        team.report(top / n)
    return result


def silhouette(
    y: ArrayLike,
    labels: ArrayLike,
    metric: Metric = "euclidean",
    *,
    n_jobs: int | None = None,
    progress: bool | None = None,
    **metric_options: Any,
) -> np.ndarray:
    """Return each row's silhouette width, from -1 (misplaced) to 1 (well placed).

    The width is (b - a) / max(a, b), where a is the row's mean distance to the
    others in its cluster, and b its least mean distance to another cluster. It is 0
    for a row that is alone in its cluster.

    Parameters
    ----------
    y : array_like
        Rows of observations, a condensed matrix of distances, or a square one with
        ``metric="precomputed"``.
    labels : array_like, shape (n,)
        Each row's cluster, by position: numbers or text, with at least two values.
    metric : str or callable
        As for `linkage`, with any `metric_options`.
    n_jobs, progress
        As for `kmeans`.

    Returns
    -------
    ndarray, shape (n,)
        Their mean is the usual score of the whole partition.

    Notes
    -----
    Takes O(n²d) time and linear memory. The measure is Rousseeuw's (1987). From 64
    columns, Euclidean and cosine distances come from matrix products, and any that
    lose four digits to cancellation are computed again directly.

    Examples
    --------
    >>> silhouette([[0], [2], [10]], ["a", "a", "b"]).tolist()
    [0.8, 0.75, 0.0]
    """
    refuse_dask(y, "silhouette")
    values = as_floats(y, "y")
    with start_team("silhouette", n_jobs, progress) as team:
        if distances.holds_distances(values, metric):
            if metric_options:
                raise TypeError(
                    f"Distances take no options, such as {[*metric_options]}."
                )
            source = distances.open_stored(values, team)
            clusters = _Clusters(labels, source.n)
            own, other = widths.own_and_other(
                source, clusters.starts, clusters.codes, clusters.order, team
            )
        else:
            columns = getattr(y, "columns", None)
            points = prepare_rows(values, metric, metric_options, team, columns=columns)
            clusters = _Clusters(labels, len(values))
            if points is None:
                own, other = _by_scipy(values, clusters, metric, metric_options, team)
            else:
                points = points._replace(rows=points.rows[clusters.order])
                with open_in_bands(points, team) as source:
                    own, other = widths.own_and_other(
                        source, clusters.starts, clusters.codes, None, team
                    )
    fellows = clusters.sizes[clusters.codes] - 1
    own /= np.maximum(fellows, 1)
    larger = np.maximum(own, other)
    result = np.zeros(len(own))
    np.divide(other - own, larger, out=result, where=(fellows > 0) & (larger > 0))
    result[clusters.order] = result.copy()
    return result


@dataclass(frozen=True, eq=False)
class Elbow:
    """How well k-means does for each of several k.

    Attributes
    ----------
    ks : ndarray
    inertia : ndarray
        The sum of squares within clusters. Look for the k past which it levels off.
    calinski_harabasz : ndarray
        The variance between clusters over that within; higher is better.
    silhouette : ndarray
        The mean width; higher is better. Like the last, it is NaN for one cluster.
    n, sample_size : int
        The rows in the table, and how many of them the silhouettes are from.
    """

    ks: np.ndarray
    inertia: np.ndarray
    calinski_harabasz: np.ndarray
    silhouette: np.ndarray
    n: int
    sample_size: int

    def __repr__(self) -> str:
        lines = [f"{'k':>4}{'inertia':>14}{'Calinski-Harabasz':>20}{'silhouette':>13}"]
        columns = self.ks, self.inertia, self.calinski_harabasz, self.silhouette
        for k, inertia, ratio, width in zip(*columns, strict=True):
            lines.append(f"{k:>4}{inertia:>14.6g}{ratio:>20.6g}{width:>13.3f}")
        if self.sample_size < self.n:
            lines.append(
                f"Silhouettes use a random {self.sample_size:,} of {self.n:,} rows."
            )
        return "\n".join(lines)


def elbow(
    X: ArrayLike,
    ks: Iterable[int] = range(1, 11),
    *,
    sample_size: int | None = 5000,
    random_state: Any = 0,
    n_jobs: int | None = None,
    progress: bool | None = None,
    **kmeans_options: Any,
) -> Elbow:
    """Run `kmeans` for each k, and return three measures of each result.

    Parameters
    ----------
    X : array_like, shape (n, d)
    ks : iterable of int
    sample_size : int or None
        With more rows than this, silhouettes are from one random sample, the same
        for every k. None uses every row.
    random_state, n_jobs, progress, **kmeans_options
        As for `kmeans`, except that there are no `weights`.

    Returns
    -------
    Elbow
        It prints as a table, and `agglo.plot.elbow` draws it.

    Notes
    -----
    For each k, takes the time of `kmeans` and O(d · sample_size²). The variance
    ratio is that of Caliński and Harabasz (1974).

    Examples
    --------
    >>> found = elbow([[0], [1], [10], [11]], [1, 2, 3])
    >>> found.inertia.tolist(), int(found.ks[np.nanargmax(found.silhouette)])
    ([101.0, 1.0, 0.5], 2)
    """
    refuse_dask(X, "elbow")
    if kmeans_options.get("weights") is not None:
        raise ValueError("elbow takes no weights: two of its measures count rows.")
    rows = as_rows(X)
    n, seed = len(rows), as_seed(random_state)
    counts = (
        [as_count(k, "Each k", 1, n) for k in ks] if isinstance(ks, Iterable) else []
    )
    if not counts:
        raise ValueError(
            f"ks must list the k to try, such as range(1, 11), not {ks!r}."
        )
    size = n if sample_size is None else min(as_count(sample_size, "sample_size", 2), n)
    sample = np.sort(np.random.default_rng(seed).choice(n, size, replace=False))
    quiet: dict[str, Any] = {"n_jobs": n_jobs, "progress": False}
    inertia, between, width = np.full((3, len(counts)), np.nan)
    with start_team("elbow", 1, progress) as team:
        for i, k in enumerate(counts):
            result = kmeans(rows, k, random_state=seed, **quiet, **kmeans_options)
            inertia[i], between[i] = result.inertia, result.betweenss
            if np.ptp(labels := result.labels[sample]):
                width[i] = silhouette(rows[sample], labels, **quiet).mean()
            team.report((i + 1) / len(counts))
    all_k = np.array(counts)
    with np.errstate(divide="ignore", invalid="ignore"):
        ratio = np.where(
            all_k > 1, between / (all_k - 1) * (n - all_k) / inertia, np.nan
        )
    return Elbow(all_k, inertia, ratio, width, n, size)
