"""The distances that a tree implies, and their agreement with the real ones."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from agglo._base.distances import condensed
from agglo._base.infinite import condensed_with_stand_in
from agglo._base.limits import require_memory
from agglo._base.observations import count_observations, read_observations
from agglo._base.work import start_team
from agglo._core.distance import scan
from agglo._core.tree import ultrametric, walks
from agglo.tree.forests import count_parts, highest_link
from agglo.tree.statistics import unit_near
from agglo.tree.validate import as_linkage, check_pairs

# For a tree with fewer leaves, starting a thread takes longer than the work itself.
_THREADED_LEAVES = 500


def correspond(Z: ArrayLike, Y: ArrayLike) -> bool:
    """Say whether a tree and a condensed matrix have equally many observations.

    Takes O(n) time: the distances themselves are not read.

    Examples
    --------
    >>> correspond([[0, 1, 1.0, 2], [2, 3, 2.0, 3]], [1.0, 3.0, 2.0])
    True
    """
    tree, distances = as_linkage(Z), np.asarray(Y)
    if distances.ndim != 1:
        raise ValueError(
            f"Y must be a condensed matrix (1-D), but has shape {distances.shape}."
        )
    return count_observations(distances, "Y") == len(tree) + 1


def cophenet(Z: ArrayLike, Y: ArrayLike | None = None) -> Any:
    """Return the height at which a tree first joins each pair of observations.

    Parameters
    ----------
    Z : array_like, shape (n - 1, 4)
        A linkage matrix.
    Y : array_like, optional
        The distances that the tree was built from, condensed or square.

    Returns
    -------
    c : float
        Only if `Y` is given: Pearson's correlation of `Y` with `d`, which is NaN
        if either is constant. For a forest, only pairs that are finite in both count.
    d : ndarray, shape (n (n - 1) / 2,)
        The cophenetic distances, in condensed form. They are infinite between the
        parts of a forest.

    Notes
    -----
    Takes O(n²) time, and O(n) memory beyond the result.

    Examples
    --------
    >>> c, d = cophenet([[0, 1, 1.0, 2], [2, 3, 2.0, 3]], [1.0, 3.0, 2.0])
    >>> print(round(c, 3), d)
    0.866 [1. 2. 2.]
    """
    tree = as_linkage(Z)
    n = len(tree) + 1
    require_memory(
        4 * n * n,
        f"The cophenetic matrix of {n:,} leaves",
        "Use a tree of a sample.",
    )
    with start_team("cophenet", None if n > _THREADED_LEAVES else 1, False) as team:
        starts = walks.leaf_starts(tree)
        if Y is None:
            return ultrametric.join_heights(tree, starts, team)
        read = read_observations(Y, "precomputed", {}, "Y")
        is_forest = count_parts(tree) > 1
        if is_forest:
            given, bound = condensed_with_stand_in(read, team)
        else:
            given = condensed(read, team)
        check_pairs(tree, given, "Y")
        implied = heights = ultrametric.join_heights(tree, starts, team)
        if is_forest:
            is_finite = (implied < np.inf) & (given <= bound)
            heights, given = implied[is_finite], given[is_finite]
            if not len(given):
                return np.float64(np.nan), implied
        highest = highest_link(tree), scan.survey(given, team)[1]
        scales = [1 / unit_near(value) for value in highest]
        r = ultrametric.correlation(heights, scales[0], given, scales[1], team)
    return np.float64(r), implied
