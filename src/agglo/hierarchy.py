"""A replacement for `scipy.cluster.hierarchy`: ``from agglo import hierarchy``."""

from importlib import import_module
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from agglo._base.checks import as_floats
from agglo._base.metrics import Metric
from agglo._base.sparse import is_sparse
from agglo.builders.agglomerative import link_as_scipy
from agglo.plot.dendrograms import dendrogram, set_link_color_palette
from agglo.tree.cophenetic import cophenet, correspond
from agglo.tree.export import from_mlab_linkage, to_mlab_linkage
from agglo.tree.flat import cut_tree, fcluster
from agglo.tree.labellings import is_isomorphic, leaders
from agglo.tree.layout import leaves_list
from agglo.tree.nodes import ClusterNode, to_tree
from agglo.tree.ordering import optimal_leaf_ordering
from agglo.tree.statistics import inconsistent, maxdists, maxinconsts, maxRstat
from agglo.tree.validate import (
    is_monotonic,
    is_valid_im,
    is_valid_linkage,
    num_obs_linkage,
)

# SciPy's own objects, imported on first use.
ClusterWarning: type[UserWarning]
DisjointSet: type

__all__ = [
    "ClusterNode", "ClusterWarning", "DisjointSet", "average", "centroid", "complete",
    "cophenet", "correspond", "cut_tree", "dendrogram", "fcluster", "fclusterdata",
    "from_mlab_linkage", "inconsistent", "is_isomorphic", "is_monotonic",
    "is_valid_im", "is_valid_linkage", "leaders", "leaves_list", "linkage",
    "maxRstat", "maxdists", "maxinconsts", "median", "num_obs_linkage",
    "optimal_leaf_ordering", "set_link_color_palette", "single", "to_mlab_linkage",
    "to_tree", "ward", "weighted",
]  # fmt: skip


def __getattr__(name: str) -> Any:
    if name == "distance":  # not a public name of SciPy's module, but much used
        return import_module("scipy.spatial.distance")
    if name not in ("ClusterWarning", "DisjointSet"):
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module("scipy.cluster.hierarchy"), name)


def __dir__() -> list[str]:
    return __all__


def linkage(
    y: ArrayLike,
    method: str = "single",
    metric: Metric = "euclidean",
    optimal_ordering: bool = False,
    **options: Any,
) -> np.ndarray:
    """Build a hierarchical clustering, with SciPy's arguments and result.

    The arguments, time and memory are those of `agglo.linkage`. There is one
    difference: as in SciPy, a square matrix of distances is read as rows, with a
    `ClusterWarning`. To read it as distances, pass ``metric="precomputed"``.

    Examples
    --------
    >>> linkage([[0], [1], [5]], "average")[:, 2]
    array([1. , 4.5])
    """
    return link_as_scipy(y, "y", method, metric, optimal_ordering, **options)


def single(y: ArrayLike) -> np.ndarray:
    """Join clusters by their nearest pair of observations.

    Short for ``linkage(y, "single")``, where `y` is rows or condensed distances.

    Examples
    --------
    >>> print(single([[0], [1], [3]])[-1, 2].round(2))
    2.0
    """
    return linkage(y, "single")


def complete(y: ArrayLike) -> np.ndarray:
    """Join clusters by their farthest pair of observations.

    Short for ``linkage(y, "complete")``, where `y` is rows or condensed distances.

    Examples
    --------
    >>> print(complete([[0], [1], [3]])[-1, 2].round(2))
    3.0
    """
    return linkage(y, "complete")


def average(y: ArrayLike) -> np.ndarray:
    """Join clusters by their mean distance (UPGMA).

    Short for ``linkage(y, "average")``, where `y` is rows or condensed distances.

    Examples
    --------
    >>> print(average([[0], [1], [3]])[-1, 2].round(2))
    2.5
    """
    return linkage(y, "average")


def weighted(y: ArrayLike) -> np.ndarray:
    """Join clusters by the mean of their two parts' distances (WPGMA).

    Short for ``linkage(y, "weighted")``, where `y` is rows or condensed distances.

    Examples
    --------
    >>> print(weighted([[0], [1], [3]])[-1, 2].round(2))
    2.5
    """
    return linkage(y, "weighted")


def centroid(y: ArrayLike) -> np.ndarray:
    """Join clusters by the distance between their means (UPGMC).

    Short for ``linkage(y, "centroid")``, where `y` is rows or condensed distances.

    Examples
    --------
    >>> print(centroid([[0], [1], [3]])[-1, 2].round(2))
    2.5
    """
    return linkage(y, "centroid")


def median(y: ArrayLike) -> np.ndarray:
    """Join clusters by the distance between their midpoints (WPGMC).

    Short for ``linkage(y, "median")``, where `y` is rows or condensed distances.

    Examples
    --------
    >>> print(median([[0], [1], [3]])[-1, 2].round(2))
    2.5
    """
    return linkage(y, "median")


def ward(y: ArrayLike) -> np.ndarray:
    """Join the clusters whose merge increases the sum of squares least.

    Short for ``linkage(y, "ward")``, where `y` is rows or condensed distances.

    Examples
    --------
    >>> print(ward([[0], [1], [3]])[-1, 2].round(2))
    2.89
    """
    return linkage(y, "ward")


def fclusterdata(
    X: ArrayLike,
    t: float,
    criterion: str = "inconsistent",
    metric: Any = "euclidean",
    depth: int = 2,
    method: str = "single",
    R: ArrayLike | None = None,
    **metric_options: Any,
) -> np.ndarray:
    """Cluster the rows of `X`: `linkage`, then `fcluster`.

    Parameters
    ----------
    X : array_like or sparse matrix, shape (n, d)
        The observations.
    metric, method, **metric_options
        As in `linkage`. The time and memory are also those of `linkage`.
    t, criterion, depth, R
        As in `fcluster`.

    Returns
    -------
    ndarray of int32, shape (n,)
        Each observation's cluster, numbered from 1.

    Examples
    --------
    >>> fclusterdata([[0], [1], [9]], 2, "maxclust")
    array([1, 1, 2], dtype=int32)
    """
    rows: Any = X if is_sparse(X) else as_floats(X, "X")
    if rows.ndim != 2:
        raise TypeError(f"X must be a 2-D table, but has shape {rows.shape}.")
    Z = link_as_scipy(rows, "X", method, metric, **metric_options)
    return fcluster(Z, t, criterion, depth, R)
