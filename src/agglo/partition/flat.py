"""k-means and k-medians."""

from typing import Any

from numpy.typing import ArrayLike

from agglo._base.checks import check_choice
from agglo._base.work import start_team
from agglo.partition.driver import fit
from agglo.partition.options import Options
from agglo.partition.result import Partition


def kmeans(
    X: Any,
    k: int,
    *,
    metric: str = "euclidean",
    init: str | ArrayLike = "k-means++",
    n_init: int | str = "auto",
    algorithm: str = "auto",
    max_iter: int = 300,
    tol: float = 0,
    weights: ArrayLike | None = None,
    random_state: Any = 0,
    n_jobs: int | None = None,
    progress: bool | None = None,
) -> Partition:
    """Divide rows into k clusters with a low sum of squares about their means.

    Parameters
    ----------
    X : array_like, sparse matrix or Dask collection, shape (n, d)
        Finite numbers, with at least k distinct rows. A C-contiguous float32 or
        float64 array is not copied. Sparse rows are never made dense.
    k : int
        The number of clusters. No cluster of the result is empty.
    metric : {"euclidean", "cosine"}
        "cosine" is spherical k-means (Dhillon and Modha 2001), which lowers the sum of
        cosine distances. Its centres have length 1. It takes Lloyd's steps on a copy
        of the rows, which must be in memory. No row may be all zeros.
    init : {"k-means++", "forgy"} or array_like, shape (k, d)
        Greedy k-means++, k random rows, or centres. Cluster j starts from
        ``init[j]`` and keeps that number, and there is then a single start. If both
        it and `X` are frames with the same columns, they are matched by name.
    n_init : int or "auto"
        How many starts to make on all the rows; the best is returned. "auto" makes
        3 to 10. On a large table it makes them on a weighted sample, and then continues
        the best one on all the rows.
    algorithm : {"auto", "lloyd", "hartigan"}
        "lloyd" takes Lloyd's steps until no label changes. "hartigan" then also
        moves single rows while that lowers the total. "auto" does so on small
        tables, where it is cheap, unless `init` gives the centres.
    max_iter : int
        The most steps that a start may take.
    tol : float
        A start also ends when the centres move little in one step. The sum of their
        squared moves must be at most `tol` times the columns' mean variance.
    weights : array_like, shape (n,), optional
        Positive weights. A weight of 2 counts a row twice. A Series is matched with a
        DataFrame by its index.
    random_state : int, numpy.random.Generator or None
        A seed gives exactly the same result for any number of threads. None picks a new
        seed.
    n_jobs : int, optional
        Threads; every allowed core by default. Each Dask task uses one.
    progress : bool, optional
        Whether to show a bar. By default one appears on a terminal after two seconds.

    Returns
    -------
    Partition
        With `labels`, `centers`, `sizes`, the sums of squares and `predict`.

    Notes
    -----
    A step takes at most O(nkd) time, but bounds skip most distances (Hamerly 2010;
    Elkan 2003). Extra memory is 8 bytes a row, or about 18 while seeding on all
    rows. From 64 columns, bounds add 4k bytes a row if that is no more memory than X
    takes. On sparse rows a step takes O(k(entries + d)) time, and the centres O(kd)
    memory.

    Examples
    --------
    >>> result = kmeans([[0], [1], [10], [11]], 2, init=[[0], [1]])
    >>> result.labels.tolist(), result.centers.tolist(), result.inertia
    ([0, 0, 1, 1], [[0.5], [10.5]], 1.0)
    """
    check_choice(metric, "metric", ("euclidean", "cosine"))
    options = Options(init, n_init, algorithm, max_iter, random_state, tol)
    with start_team("k-means", n_jobs, progress) as team:
        table = options.open(X, weights, team, metric)
        run = fit(table, options.count_centres(k, "k", table), options)
        return Partition.of(table, run._replace(centres=table.widen(run.centres)))


def kmedians(
    X: ArrayLike,
    k: int,
    *,
    init: str | ArrayLike = "k-means++",
    n_init: int | str = "auto",
    algorithm: str = "auto",
    max_iter: int = 300,
    tol: float = 0,
    weights: ArrayLike | None = None,
    random_state: Any = 0,
    n_jobs: int | None = None,
    progress: bool | None = None,
) -> Partition:
    """Divide rows into k clusters with a low sum of cityblock distances.

    Each centre is its cluster's median in every column, so outliers affect it less than
    they affect a mean. The arguments are those of `kmeans`, except that `X` must be
    dense and in memory, and there is no `metric` or ``algorithm="hartigan"``. `tol` is
    a share of the square of the mean absolute deviation.

    Returns
    -------
    Partition
        Its `withinss`, `inertia` and `totss` add cityblock distances.

    Notes
    -----
    A step takes at most O(nkd) time, and memory linear in n. The method is that of
    Bradley, Mangasarian and Street (1997).

    Examples
    --------
    >>> result = kmedians([[0], [1], [5], [20], [21]], 2, init=[[0], [20]])
    >>> result.centers.tolist(), result.inertia
    ([[1.0], [20.5]], 6.0)
    """
    check_choice(algorithm, "algorithm", ("auto", "lloyd"))
    options = Options(init, n_init, algorithm, max_iter, random_state, tol)
    with start_team("k-medians", n_jobs, progress) as team:
        table = options.open(X, weights, team, "cityblock")
        k = options.count_centres(k, "k", table)
        return Partition.of(table, fit(table, k, options))
