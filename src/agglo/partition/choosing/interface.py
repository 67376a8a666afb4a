"""`suggest_k` and `choose_k`."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from agglo._base.checks import as_count, as_weights, check_choice
from agglo._base.metrics import Metric
from agglo._base.observations import read_observations
from agglo.builders.methods import find_method
from agglo.partition.choosing.rule import apply_rule
from agglo.partition.options import as_seed
from agglo.tables.alignment import align_rows
from agglo.tables.frames import refuse_dask
from agglo.tree import Suggestion
from agglo.tree.suggest import suggest_by_heights
from agglo.tree.validate import as_linkage


def suggest_k(
    Z: ArrayLike,
    rule: str = "gap",
    min_k: int = 2,
    max_k: int | None = None,
    *,
    total_weight: float | None = None,
    leaf_inertia: float = 0.0,
    y: ArrayLike | None = None,
    **options: Any,
) -> Suggestion:
    """Suggest how many clusters to cut a tree into.

    Parameters
    ----------
    Z : array_like, shape (n - 1, 4)
        A linkage matrix.
    rule : {"gap", "inertia", "auto"}
        ``"gap"`` cuts the longest branches: it takes the k that the widest range of
        heights gives. ``"inertia"``, for Ward trees, takes the k with the least
        W(k) / W(k - 1), where W is the inertia within clusters. ``"auto"`` is the rule
        of `agglo.partition.choose_k`. With `y` it is the best of the three, and it also
        gives a verdict on whether the data has groups.
    min_k, max_k : int
        The candidates, by default from 2 to 10. The first two rules often choose 2, and
        R's HCPC uses ``min_k=3``. Unless `min_k` is higher, the candidates stop at
        n - 1. For inertia they stop at half the observations, because after that the
        ratio decreases for any data. For a forest they start at its number of parts,
        and every rule chooses that number. A higher `min_k` splits the parts.
    total_weight : float, optional
        For a tree built with weights, their sum. Inertia is a sum of squares
        divided by this, or by n.
    leaf_inertia : float
        If each leaf is the centre of a group of rows, the inertia within those
        groups, which the tree cannot show. It is added to W.
    y : array_like, optional
        For ``"auto"``: the rows or the distances that the tree was built from.
    **options
        For ``"auto"``: `method`, `metric` and its options, `weights`, `random_state`,
        `n_jobs` and `progress`, as for `agglo.partition.choose_k`.

    Returns
    -------
    Suggestion
        The chosen `k`, the lowest if several tie, with the `reason`, the `verdict`
        and the `evidence` for each k.

    Notes
    -----
    Takes O(n) time. The ratio is that of FactoMineR's ``HCPC``.

    Examples
    --------
    >>> Z = [[0, 1, 1.0, 2], [2, 3, 2.0, 2], [4, 5, 9.0, 4]]
    >>> suggestion = suggest_k(Z)
    >>> suggestion.k, suggestion.evidence["gap"]
    (2, array([7., 1.]))
    """
    check_choice(rule, "rule", ("gap", "inertia", "auto"))
    if rule == "auto":
        return choose_k(
            Z, total_weight, leaf_inertia, y=y, min_k=min_k, max_k=max_k, **options
        )
    if unused := ["y"] * (y is not None) + sorted(options):
        raise TypeError(
            f"The {rule} rule reads only the heights, so it takes no "
            f'{", ".join(unused)}. Pass rule="auto" to use the data.'
        )
    tree = as_linkage(Z, negated=rule == "gap")
    return suggest_by_heights(tree, rule, min_k, max_k, total_weight, leaf_inertia)


def choose_k(
    Z: ArrayLike,
    total_weight: float | None = None,
    leaf_inertia: float = 0.0,
    *,
    y: ArrayLike | None = None,
    method: str = "ward",
    metric: Metric | None = None,
    weights: ArrayLike | None = None,
    leaves: ArrayLike | None = None,
    min_k: int = 2,
    max_k: int | None = None,
    random_state: Any = 0,
    n_jobs: int | None = None,
    progress: bool | None = None,
    **metric_options: Any,
) -> Suggestion:
    """Choose the number of clusters, and say whether the data has groups at all.

    This is the rule of `mixed`, `segment` and ``agglo tree``. It looks for well
    separated groups, which have a deep valley in the density between them. If it finds
    some, it takes the first cut that keeps them apart, and then raises k while the mean
    silhouette rises. If it finds none, it takes the cut with the highest mean
    silhouette.

    Parameters
    ----------
    Z : array_like, shape (n - 1, 4)
        A linkage matrix.
    total_weight, leaf_inertia : float, optional
        As for `agglo.suggest_k`. `total_weight` is by default the sum of `weights`.
    y : array_like, optional
        The rows, dense or sparse, or the distances that the tree was built from.
        Without it only the heights are used, and the verdict is None.
    method, metric : str, optional
        The method and metric that the tree was built with, with any `metric_options`.
    weights : array_like, optional
        A positive weight for each observation of `y`. Only their proportions count.
    leaves : array_like of int, optional
        If each leaf represents many observations, the leaf of each one in `y`.
    min_k, max_k : int, optional
        The candidates. By default they end at 10. If the data has many well
        separated groups, they go further, but not past 50.
    random_state : int, numpy.random.Generator or None
        The seed of the sample, and of the noise that is added to discrete values.
    n_jobs, progress : optional
        As for `linkage`.

    Returns
    -------
    Suggestion
        The chosen `k`, the `reason`, the `verdict` and the `evidence` for each k.

    Notes
    -----
    It reads at most 1,000 observations of d columns, so it takes O(n + d) time.

    Examples
    --------
    >>> import agglo
    >>> rows = np.random.default_rng(0).normal(size=(200, 3))
    >>> choose_k(agglo.linkage(rows, "ward"), y=rows).verdict
    'none'
    >>> rows[:100] += 8
    >>> found = choose_k(agglo.linkage(rows, "ward"), y=rows)
    >>> found.k, found.verdict
    (2, 'strong')
    """
    record = find_method(method, metric_options)
    tree = as_linkage(Z, negated=not record.grows_with_size)
    n, given = len(tree) + 1, None
    min_k = as_count(min_k, "min_k", 2, n)
    max_k = None if max_k is None else as_count(max_k, "max_k", min_k)
    if y is not None:
        refuse_dask(y, "choose_k")
        given = read_observations(y, metric, metric_options)
        leaves = _as_leaves(leaves, given.n, n)
        if weights is not None:
            weights = as_weights(align_rows(weights, y, "weights"), given.n)
        if total_weight is None:
            total_weight = given.n if weights is None else weights.sum()
    elif metric_options or weights is not None or leaves is not None:
        unused = min(metric_options, default="leaves" if weights is None else "weights")
        raise TypeError(f"Got the argument {unused!r}, which has no use without y.")
    return apply_rule(
        tree,
        record,
        given,
        weights=weights,
        leaves=leaves,
        min_k=min_k,
        max_k=max_k,
        total_weight=total_weight,
        leaf_inertia=leaf_inertia,
        seed=as_seed(random_state),
        n_jobs=n_jobs,
        progress=progress,
    )


def _as_leaves(leaves: Any, observations: int, n: int) -> Any:
    """Check that each observation has one of the tree's n leaves."""
    if leaves is None:
        if observations != n:
            raise ValueError(
                f"Z has {n:,} leaves, but y has {observations:,} observations. Pass "
                "the rows or distances that the tree was built from."
            )
        return None
    leaves = np.asarray(leaves)
    is_valid = leaves.shape == (observations,) and leaves.dtype.kind in "iu"
    if not (is_valid and 0 <= leaves.min() <= leaves.max() < n):
        raise ValueError(
            f"leaves must have a whole number from 0 to {n - 1} for each of the "
            f"{observations:,} observations of y."
        )
    return leaves
