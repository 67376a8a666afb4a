"""`audit`: check whether the merges of a tree join nearest neighbours."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from agglo._base import distances
from agglo._base.checks import as_count
from agglo._base.limits import require_memory
from agglo._base.metrics import Metric
from agglo._base.observations import read_observations
from agglo._base.work import start_team
from agglo.builders import brute_force
from agglo.builders.methods import find_method
from agglo.builders.problem import pose
from agglo.tree import as_linkage

# Heights within this relative difference count as equal, as `linkage` promises.
_ROUNDING = 1e-9
# A cosine is subtracted from 1, so its rounding error does not shrink with the
# distance.
_COSINE_ROUNDING = 1e-14
# The arrays that describe the tree's nodes, as measured on a million leaves.
_BYTES_PER_LEAF = 270


@dataclass(frozen=True, eq=False)
class Audit:
    """What `audit` found.

    Attributes
    ----------
    merges : ndarray
        The rows of Z that were checked, in order.
    heights : ndarray
        Their heights, computed again from the observations.
    ratios : ndarray
        Each height divided by the least distance from either of the two merged clusters
        to any cluster that existed then. It is 1 for an exact merge, and higher for
        any other merge.
    exact, within_5_percent : float
        The shares of the ratios that are 1, and that are at most 1.05.
    exact_bounds, within_5_percent_bounds : tuple of float
        95% confidence intervals (Clopper-Pearson) for those shares in the whole tree.
    """

    merges: np.ndarray
    heights: np.ndarray
    ratios: np.ndarray
    exact: float
    within_5_percent: float
    exact_bounds: tuple[float, float]
    within_5_percent_bounds: tuple[float, float]

    def __repr__(self) -> str:
        def show(share: float, bounds: tuple[float, float]) -> str:
            return f"{share:.1%} ({bounds[0]:.1%} to {bounds[1]:.1%})"

        return (
            f"Audit of {len(self.ratios):,} merges: "
            f"{show(self.exact, self.exact_bounds)} exact, "
            f"{show(self.within_5_percent, self.within_5_percent_bounds)} within 5%"
        )


def audit(
    Z: ArrayLike,
    X: ArrayLike,
    method: str,
    metric: Metric = "euclidean",
    *,
    n_samples: int = 1000,
    random_state: Any = 0,
    progress: bool | None = None,
    **metric_options: Any,
) -> Audit:
    """Check by brute force whether sampled merges of a tree join nearest neighbours.

    Parameters
    ----------
    Z : array_like of shape (n - 1, 4)
        A linkage matrix from any library. The order of its rows is taken as the order
        of the merges. Its heights are computed again from `X`. Merges at an infinite
        height are not checked.
    X : array_like
        The rows from which `Z` was built. Row weights are not supported. You may pass
        distances instead, as in `linkage`, except for "ward", "centroid" and "median".
    method, metric, **metric_options
        As given to `linkage`. Every method except "flexible" can be checked.
    n_samples : int
        The number of merges to check. If the tree has fewer, all are checked.
    random_state : int or numpy.random.Generator
        The seed that chooses the merges.
    progress : bool, optional
        As for `linkage`.

    Returns
    -------
    Audit
        `ratios` compares each checked merge with the best possible one. `exact` and
        `within_5_percent` summarise the ratios.

    Notes
    -----
    If the distances between clusters follow from their centroids, each sampled merge
    takes O(nd) time for n rows of d columns. That holds for "ward", "centroid" and
    "median". It also holds for "average" and "weighted" under the cosine, correlation
    or sqeuclidean metric. In all other cases, the audit reads the distances of every
    row in a sampled cluster. That takes up to O(n²d) time in total.

    Examples
    --------
    >>> audit([[0, 2, 5, 2], [1, 3, 1, 3]], [[0], [1], [5]], "single").ratios.tolist()
    [5.0, 1.0]
    """
    tree, record = as_linkage(Z), find_method(method, metric_options)
    n_samples = as_count(n_samples, "n_samples")
    if record.parameter is not None:
        raise ValueError(
            f"method={method!r} cannot be audited, because its distances depend on "
            "the order of all earlier merges."
        )
    given = read_observations(X, metric, metric_options, "X", keeps_float16=True)
    if given.n != len(tree) + 1:
        raise ValueError(
            f"Z has {len(tree) + 1:,} leaves, but X has {given.n:,} observations."
        )
    if not len(finite := np.flatnonzero(tree[:, 2] < np.inf)):
        raise ValueError("Z has no merge at a finite height, so none can be checked.")
    job = f"The audit of a tree of {given.n:,} leaves"
    require_memory(
        _BYTES_PER_LEAF * given.n, job, "Audit one branch: see agglo.subtree."
    )
    rng = np.random.default_rng(random_state)
    merges = np.sort(rng.choice(finite, min(n_samples, len(finite)), replace=False))

    with start_team("audit", None, progress) as team:
        problem = pose(given, record, None, team, in_place=True)
        heights, least, exponent = brute_force.measure(tree, merges, problem, team)
    slack = (
        _COSINE_ROUNDING if given.metric in ("cosine", "correlation", "spearman") else 0
    )
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        is_exact = heights <= least * (1 + _ROUNDING) + slack
        ratios = np.where(is_exact, 1.0, heights / least)
    is_close, is_whole = ratios <= 1.05, len(merges) == len(finite)
    return Audit(
        merges,
        distances.unscale(heights, exponent),
        ratios,
        float(is_exact.mean()),
        float(is_close.mean()),
        _bounds(is_exact, is_whole),
        _bounds(is_close, is_whole),
    )


def _bounds(passed: np.ndarray, is_whole: bool) -> tuple[float, float]:
    from scipy.special import betaincinv

    good, bad = int(passed.sum()), int((~passed).sum())
    if is_whole:
        return good / len(passed), good / len(passed)
    return (
        float(betaincinv(good, bad + 1, 0.025)) if good else 0.0,
        float(betaincinv(good + 1, bad, 0.975)) if bad else 1.0,
    )
